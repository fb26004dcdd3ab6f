/* Events and entities between two worlds, beside a bare JetStream publisher and consumer. */
#include <nats/nats.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "../zones.h"
#include "bench.h"
#include "rpc/rpc.h"

enum { ROUNDS = 3, SAMPLES = 256, BARE_MESSAGES = 150000, RPC_EVENTS = 50000 };

static const char schema[] =
    "[Resource Trade]\nevents=i32\nentities=i32\nevery=i32\ngot=i64\nsent=i64\ndisorders=i64\n"
    "waits=i64[256]\n[Event Offer]\nnumber=i64\nat=i64\n[Component Crate]\nnumber=i64\nat=i64\n"
    "[Component Place]\nx=f32\ny=f32\n";

static struct {
    natsConnection *publisher, *consumer;
    jsCtx *out;
    _Atomic uint64_t got;
    double waits[SAMPLES];
} bare;

static void require(natsStatus status)
{
    if (status != NATS_OK)
        give_up("NATS: %s", nats_GetLastError(nullptr));
}

static void on_bare_message(natsConnection *connection, natsSubscription *subscription,
                            natsMsg *message, void *unused)
{
    uint64_t body[2];
    (void)connection, (void)subscription, (void)unused;
    memcpy(body, natsMsg_GetData(message), sizeof body);
    bare.waits[bare.got % SAMPLES] = (double)(clock_nsec() - body[1]) / 1e6;
    bare.got++;
    natsMsg_Destroy(message);
}

/* The same kind of stream as the bridge's, with a message for each event. */
static void open_bare(int port)
{
    jsStreamConfig stream;
    jsOptions options;
    jsSubOptions reading;
    jsCtx *in;
    natsSubscription *subscription;
    const char *url = xasprintf("nats://127.0.0.1:%d", port), *subject = "bare";
    jsOptions_Init(&options);
    options.PublishAsync.MaxPending = 4096;
    options.PublishAsync.StallWait = 10000;
    jsStreamConfig_Init(&stream);
    stream.Name = subject;
    stream.Retention = js_WorkQueuePolicy;
    jsSubOptions_Init(&reading);
    reading.Config.MaxAckPending = 16384;
    reading.Config.Durable = subject;
    require(natsConnection_ConnectTo(&bare.publisher, url));
    require(natsConnection_ConnectTo(&bare.consumer, url));
    require(natsConnection_JetStream(&bare.out, bare.publisher, &options));
    require(natsConnection_JetStream(&in, bare.consumer, nullptr));
    require(js_AddStream(nullptr, bare.out, &stream, nullptr, nullptr));
    require(js_Subscribe(&subscription, in, subject, on_bare_message, nullptr, nullptr, &reading,
                         nullptr));
}

static double bare_rate(void)
{
    uint64_t started = clock_nsec(), until = bare.got + BARE_MESSAGES;
    for (uint64_t i = 0; i < BARE_MESSAGES; i++)
        require(js_PublishAsync(bare.out, "bare", (uint64_t[]){ i, 0 }, 16, nullptr));
    WAIT_UNTIL(bare.got == until);
    double rate = BARE_MESSAGES * 1e9 / (double)(clock_nsec() - started);
    /* Its acknowledgements must not be left for the next measurement. */
    for (jsStreamInfo *info = nullptr; !info || info->State.Msgs; usleep(10000))
        require(js_GetStreamInfo(&info, bare.out, "bare", nullptr, nullptr));
    return rate;
}

static double *bare_waits(void)
{
    double *waits = nullptr;
    for (uint64_t i = 0; i < SAMPLES; i++) {
        uint64_t until = bare.got + 1;
        require(js_Publish(nullptr, bare.out, "bare", (uint64_t[]){ i, clock_nsec() }, 16, nullptr,
                           nullptr));
        WAIT_UNTIL(bare.got == until);
        arrput(waits, bare.waits[(until - 1) % SAMPLES]);
    }
    return waits;
}

static json_t *trade_in(const char *zone)
{
    zone_enter(zone);
    return json_object_get(ctl("get world"), "Trade");
}

static void order(const char *what)
{
    zone_enter("west");
    must("svcctl set world Trade.events=0 Trade.entities=0 Trade.every=0 && svcctl set world Trade "
         "%s",
         what);
}

static void finish(void)
{
    order("");
    int64_t sent = number_in(trade_in("west"), "sent");
    WAIT_UNTIL(!zone_backlog("west") && number_in(trade_in("east"), "got") == sent);
    if (number_in(trade_in("east"), "disorders"))
        give_up("something came twice, or out of order");
}

static double rate_of(const char *what)
{
    order(what);
    usleep(500000);
    int64_t before = number_in(trade_in("east"), "got");
    uint64_t started = clock_nsec();
    usleep(2000000);
    int64_t got = number_in(trade_in("east"), "got") - before;
    double rate = (double)got * 1e9 / (double)(clock_nsec() - started);
    finish();
    return rate;
}

static double *waits_of(const char *what)
{
    double *waits = nullptr;
    int64_t until = number_in(trade_in("east"), "got") + SAMPLES;
    order(what);
    while (number_in(trade_in("east"), "got") < until)
        usleep(500000);
    finish();
    const json_t *all = json_object_get(trade_in("east"), "waits");
    for (size_t i = 0; i < SAMPLES; i++)
        arrput(waits, (double)json_integer_value(json_array_get(all, i)) / 1e6);
    return waits;
}

static double rpc_rate(void)
{
    struct error err;
    int64_t first = number_in(trade_in("west"), "sent");
    SCOPED(rpc_client) struct rpc_client client = RPC_CLIENT(socket_connect("socket", &err));
    must("svcctl set world Trade.sent=%ld", first + RPC_EVENTS);
    uint64_t started = clock_nsec();
    for (int i = 0; i < RPC_EVENTS + 1000; i++) {
        SCOPED(pack) struct pack p = {};
        SCOPED(rpc_reply) struct rpc_reply reply = {};
        pack_map(&p, nullptr);
        pack_text(&p, "event", "Offer");
        pack_text(&p, "world", "east");
        pack_map(&p, "fields");
        pack_uint(&p, "number", (uint64_t)(first + i));
        pack_end(&p);
        pack_end(&p);
        if ((i < RPC_EVENTS && rpc_send(&client, "emit", &p, &err) < 0) ||
            (i >= 1000 && rpc_receive(&client, &reply, &err) < 0))
            give_up("%s", err.message);
    }
    finish();
    return RPC_EVENTS * 1e9 / (double)(clock_nsec() - started);
}

static void use_module(const char *file)
{
    put("w/trader.service",
        "[Service]\nModule=%s\nAutoStart=yes\nWrites=Trade Crate Place\nWatchdogSec=10s\n", file);
}

static void start_both(int port, int rate, int *pids)
{
    static const char *const names[] = { "east", "west" };
    for (size_t i = 0; i < COUNT(names); i++) {
        zone_enter(names[i]);
        put("w/trade.schema", "%s", schema);
        put("w/world.conf", "[World]\nBacklogMax=4M\nTickRate=%d\n", rate);
        must("cp \"$BUILD/tests/modules/trader.so\" \"$SOURCE/tests/modules/trader.lua\" w");
        use_module("trader.so");
        put_bridge(names[i], port, "");
        pids[i] = world_start("%s", "");
    }
    WAIT_UNTIL(zone_knows("west", "east"));
}

static void print_rates(void)
{
    static const char *const rows[][3] = {
        { "events, C", "trader.so", "Trade.events=40000" },
        { "hand-offs, C", "trader.so", "Trade.entities=25000" },
        { "events, Lua", "trader.lua", "Trade.events=40000" },
        { "hand-offs, Lua", "trader.lua", "Trade.entities=25000" },
        { "events, pipelined RPC", "trader.so", nullptr },
    };
    double *ours[COUNT(rows)] = {}, *theirs = nullptr;
    for (int round = 0; round < ROUNDS; round++) {
        arrput(theirs, bare_rate());
        for (size_t i = 0; i < COUNT(rows); i++) {
            zone_enter("west");
            use_module(rows[i][1]);
            must("svcctl daemon-reload && svcctl restart trader");
            arrput(ours[i], rows[i][2] ? rate_of(rows[i][2]) : rpc_rate());
        }
    }
    puts("A second, beside bare JetStream's messages");
    print_pair_titles();
    for (size_t i = 0; i < COUNT(rows); i++)
        print_pair(rows[i][0], ours[i], theirs, true);
}

void bench_main(void)
{
    scratch_enter();
    int port = spare_port(), broker = broker_start(port, ""), pids[2];
    open_bare(port);
    for (int rate = 60; rate <= 1000; rate += 940) {
        start_both(port, rate, pids);
        if (rate == 60) {
            print_rates();
            printf("\nMilliseconds from send to handler\nbare JetStream: %s\n",
                   spread(bare_waits()).text);
        }
        int every = rate / 60;
        printf("at %d Hz: event %s, ", rate,
               spread(waits_of(xasprintf("Trade.events=1 Trade.every=%d", every))).text);
        printf("hand-off %s\n",
               spread(waits_of(xasprintf("Trade.entities=1 Trade.every=%d", every))).text);
        world_stop(pids[0]);
        world_stop(pids[1]);
    }
    kill(broker, SIGKILL);
    reap(broker);
}
