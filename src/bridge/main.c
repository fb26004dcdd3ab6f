/* Settings, and the loop between worldd and the broker. */
#include <ctype.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "bridge/bridge.h"

enum { CHECK_MSEC = 5000, FIRST_DELAY_MSEC = 50, LONGEST_DELAY_MSEC = 2000 };

static struct settings settings;
static struct rpc_client world;
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

static const struct program_setting table[] = {
    { "Url", "nats://127.0.0.1:4222", .text = &settings.url },
    { "World", nullptr, .text = &settings.world },
    { "Cluster", "worldd", .text = &settings.cluster },
    { "Address", nullptr, .text = &settings.address },
    { "Replicas", "1", .count = &settings.replicas, .least = 1, .most = 5 },
    { "Credentials", nullptr, .text = &settings.credentials },
    { "User", nullptr, .text = &settings.user },
    { "PasswordFile", nullptr, .text = &settings.password_file },
    { "TokenFile", nullptr, .text = &settings.token_file },
    { "Authority", nullptr, .text = &settings.authority },
    { "Certificate", nullptr, .text = &settings.certificate },
    { "Key", nullptr, .text = &settings.key },
    {},
};

static void write_to_world(const struct pack *message)
{
    pthread_mutex_lock(&writing);
    if (file_write_all(world.fd, message->data, arrlenu(message->data)) < 0)
        program_fail("cannot write to worldd: %s", strerror(errno));
    pthread_mutex_unlock(&writing);
}

static void deliver(const char *data, size_t size)
{
    SCOPED(pack) struct pack p = {};
    if (size > RPC_REQUEST_MAX / 2)
        return;
    rpc_begin_notification(&p, "deliver");
    pack_binary(&p, "data", data, size);
    rpc_end(&p);
    write_to_world(&p);
}

/* Returns the world's name as worldd spells it. Posts that come first are from before, and worldd
 * makes them again. */
static char *join(const char *trouble)
{
    SCOPED(pack) struct pack p = {};
    SCOPED(pack) struct pack request = {};
    SCOPED(frame) struct frame frame = {};
    struct error err;
    pack_map(&p, nullptr);
    pack_text(&p, "world", settings.world);
    pack_text(&p, "address", settings.address);
    pack_text(&p, "trouble", trouble);
    pack_end(&p);
    rpc_pack_request(&request, ++world.last_id, "join", &p);
    write_to_world(&request);
    do
        if (inbox_receive(&world.inbox, world.fd, &frame, &err) < 0)
            program_fail("%s", err.message);
    while (object_uint(object_at(frame.root, 0)) != RPC_RESPONSE);
    SCOPED(memory) char *refusal = object_text(object_get(object_at(frame.root, 2), "message"));
    if (refusal && object_equals(object_get(object_at(frame.root, 2), "code"), RPC_BAD_REQUEST))
        program_refuse("%s", refusal);
    if (refusal)
        program_fail("%s", refusal);
    return object_text(object_get(object_at(frame.root, 3), "world"));
}

static void read_from_world(void)
{
    static char buffer[256 * KIB];
    ssize_t got = read(world.fd, buffer, sizeof buffer);
    if (got <= 0 && (!got || errno != EINTR))
        program_fail("worldd closed the connection");
    inbox_add(&world.inbox, buffer, (size_t)MAX(got, 0));
}

static int post_all(struct broker *broker, struct error *err)
{
    SCOPED(frame) struct frame frame = {};
    int r;
    while ((r = inbox_next(&world.inbox, &frame, err)) > 0) {
        msgpack_object post = object_at(object_at(frame.root, 2), 0);
        SCOPED(memory) char *to = object_text(object_get(post, "world"));
        msgpack_object_bin data = object_get(post, "data").via.bin;
        if ((r = broker_post(broker, to, object_true(object_get(post, "stored")), data.ptr,
                             data.size, err)) < 0)
            break;
    }
    return r;
}

/* Returns when something has failed. */
static void carry(struct broker *broker, struct error *err)
{
    struct pollfd inputs[] = { { world.fd, POLLIN, 0 }, { broker_alarm(broker), POLLIN, 0 } };
    usec_t checked_at = clock_usec();
    while (post_all(broker, err) >= 0) {
        if (poll(inputs, COUNT(inputs), CHECK_MSEC) > 0 && inputs[0].revents)
            read_from_world();
        if (!inputs[1].revents && clock_usec() - checked_at < CHECK_MSEC * USEC_PER_MSEC)
            continue;
        checked_at = clock_usec();
        if (broker_check(broker, err) < 0)
            return;
    }
}

static void check_settings(void)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    if (!settings.world)
        program_refuse("World: give this world a name, such as World=east");
    if (settings.cluster[strspn(settings.cluster, allowed)] || strlen(settings.cluster) > 63)
        program_refuse("Cluster: a name is up to 63 letters, digits, - and _");
    for (char *letter = (char *)settings.cluster; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
}

int main(void)
{
    world = program_begin(table);
    check_settings();
    const char *name = join("the bridge is connecting"), *url = options_shown_url(&settings);
    struct broker *broker = broker_new(&settings, name, deliver);
    for (unsigned delay = FIRST_DELAY_MSEC;; delay = MIN(2 * delay, LONGEST_DELAY_MSEC)) {
        struct error err;
        if (broker_connect(broker, &err) >= 0) {
            usec_t connected_at = clock_usec();
            free(join(nullptr));
            program_status("Connected to %s as %s, in the cluster %s", url, name, settings.cluster);
            carry(broker, &err);
            if (clock_usec() - connected_at > LONGEST_DELAY_MSEC * USEC_PER_MSEC)
                delay = FIRST_DELAY_MSEC;
        }
        broker_disconnect(broker);
        error_prefix(&err, "waiting for the broker at %s", url);
        free(join(err.message));
        program_status("%s", err.message);
        poll(nullptr, 0, (int)(delay / 2 + clock_nsec() / 1000 % delay));
    }
}
