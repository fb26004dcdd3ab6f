/* One connection to NATS, with the stream and the subjects that docs/zones.md lists. */
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/text.h"
#include "bridge/bridge.h"

enum { WAIT_MSEC = 2000, NAME_WAIT_MSEC = 500, STORED_PER_PAIR = 1024 };
constexpr int64_t PAYLOAD_LEAST = 768 * KIB;
constexpr int64_t STORED_NSEC = 3600 * NSEC_PER_SEC;

struct broker {
    const struct settings *settings;
    const char *world;
    void (*receive)(const char *data, size_t size);
    natsOptions *options;
    jsCtx *jetstream;
    natsSubscription **subscriptions;
    int alarm;

    pthread_mutex_t lock; /* For the rest, which callbacks use. */
    natsConnection *connection;
    struct error failure;
};

static int explain(natsStatus status, struct error *err)
{
    const char *detail = nats_GetLastError(nullptr),
               *colon = detail ? strstr(detail, "): ") : nullptr;
    if (status == NATS_OK)
        return 0;
    if (status == NATS_NO_SERVER || status == NATS_TIMEOUT)
        return error_set(err, -EIO, "it is unreachable, or does not answer");
    return error_set(err, -EIO, "%s", colon ? colon + 3 : natsStatus_GetText(status));
}

/* Callbacks of an earlier connection may still come. */
static void raise_alarm(struct broker *b, const natsConnection *connection, const char *why)
{
    pthread_mutex_lock(&b->lock);
    if (connection == b->connection && !*b->failure.message) {
        error_format(&b->failure, "%s", why);
        eventfd_write(b->alarm, 1);
    }
    pthread_mutex_unlock(&b->lock);
}

static void on_closed(natsConnection *connection, void *broker)
{
    raise_alarm(broker, connection, "the connection was lost");
}

static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *broker)
{
    const char *detail = nullptr;
    (void)subscription;
    natsConnection_GetLastError(connection, &detail);
    if (status != NATS_SLOW_CONSUMER)
        raise_alarm(broker, connection, detail && *detail ? detail : natsStatus_GetText(status));
}

static void on_not_stored(jsCtx *jetstream, jsPubAckErr *failure, void *broker)
{
    struct broker *b = broker;
    SCOPED(memory) char *why = xasprintf("it did not store a message: %s", failure->ErrText);
    (void)jetstream;
    pthread_mutex_lock(&b->lock);
    const natsConnection *connection = b->connection;
    pthread_mutex_unlock(&b->lock);
    raise_alarm(b, connection, why);
}

/* An empty reply acknowledges a stored message, and tells another world that a name is taken. */
static void on_message(natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                       void *broker)
{
    const struct broker *b = broker;
    (void)subscription;
    if (natsMsg_GetDataLength(message))
        b->receive(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    if (natsMsg_GetReply(message))
        natsConnection_Publish(connection, natsMsg_GetReply(message), nullptr, 0);
    natsMsg_Destroy(message);
}

struct broker *broker_new(const struct settings *settings, const char *world,
                          void (*receive)(const char *data, size_t size))
{
    struct broker *b = xcalloc(1, sizeof *b);
    *b = (struct broker){ .settings = settings,
                          .world = world,
                          .receive = receive,
                          .options = options_from(settings),
                          .alarm = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                          .lock = PTHREAD_MUTEX_INITIALIZER };
    natsOptions_SetName(b->options, world);
    natsOptions_SetClosedCB(b->options, on_closed, b);
    natsOptions_SetErrorHandler(b->options, on_error, b);
    return b;
}

static char *subject_of(const struct broker *b, const char *kind, const char *world)
{
    return xasprintf("%s.%s.%s", b->settings->cluster, kind, world);
}

static int subscribe(struct broker *b, const char *kind, const char *world, struct error *err)
{
    SCOPED(memory) char *subject = subject_of(b, kind, world);
    natsSubscription *subscription = nullptr;
    int r = explain(natsConnection_Subscribe(&subscription, b->connection, subject, on_message, b),
                    err);
    if (r >= 0)
        arrput(b->subscriptions, subscription);
    return r;
}

/* Two worlds with one name would share out what is sent to it. */
static int claim_name(struct broker *b, struct error *err)
{
    SCOPED(memory) char *subject = subject_of(b, "name", b->world);
    natsMsg *reply = nullptr;
    int r = subscribe(b, "name", b->world, err);
    if (r < 0 || natsConnection_Request(&reply, b->connection, subject, nullptr, 0,
                                        NAME_WAIT_MSEC) != NATS_OK)
        return r;
    natsMsg_Destroy(reply);
    return error_set(err, -EEXIST,
                     "another world is connected as %s; give each its own World=", b->world);
}

/* One that exists is left as its operator has set it. */
static int make_stream(struct broker *b, struct error *err)
{
    SCOPED(memory) char *subjects = subject_of(b, "parcel", "*.*");
    jsStreamConfig config;
    jsErrCode code = 0;
    jsStreamConfig_Init(&config);
    config.Name = b->settings->cluster;
    config.Subjects = (const char **)&subjects;
    config.SubjectsLen = 1;
    config.Retention = js_WorkQueuePolicy;
    config.MaxMsgsPerSubject = STORED_PER_PAIR;
    config.MaxAge = STORED_NSEC;
    config.Replicas = (int64_t)b->settings->replicas;
    natsStatus status = js_AddStream(nullptr, b->jetstream, &config, nullptr, &code);
    if (status == NATS_NO_RESPONDERS)
        return error_set(err, -EIO, "it has no JetStream; start nats-server with --jetstream");
    return code == JSStreamNameExistErr ? 0 : explain(status, err);
}

static int make_consumer(struct broker *b, struct error *err)
{
    SCOPED(memory) char *senders = xasprintf("%s.*", b->world);
    SCOPED(memory) char *filter = subject_of(b, "parcel", senders);
    SCOPED(memory) char *inbox = subject_of(b, "inbox", b->world);
    jsConsumerConfig config;
    jsConsumerConfig_Init(&config);
    config.Durable = b->world;
    config.FilterSubject = filter;
    config.DeliverSubject = inbox;
    config.AckPolicy = js_AckExplicit;
    return explain(
        js_AddConsumer(nullptr, b->jetstream, b->settings->cluster, &config, nullptr, nullptr),
        err);
}

static int listen_for_others(struct broker *b, struct error *err)
{
    int r = subscribe(b, "note", b->world, err);
    if (r < 0 || (r = subscribe(b, "note", "all", err)) < 0 ||
        (r = subscribe(b, "inbox", b->world, err)) < 0)
        return r;
    return explain(natsConnection_FlushTimeout(b->connection, WAIT_MSEC), err);
}

static int open_connection(struct broker *b, struct error *err)
{
    natsConnection *connection = nullptr;
    jsOptions options;
    int r = explain(natsConnection_Connect(&connection, b->options), err);
    if (r < 0)
        return r;
    pthread_mutex_lock(&b->lock);
    b->connection = connection;
    pthread_mutex_unlock(&b->lock);
    if (natsConnection_GetMaxPayload(connection) < PAYLOAD_LEAST)
        return error_invalid(err, "its max_payload is below %s", label_size(PAYLOAD_LEAST).text);
    jsOptions_Init(&options);
    options.Wait = WAIT_MSEC;
    options.PublishAsync.ErrHandler = on_not_stored;
    options.PublishAsync.ErrHandlerClosure = b;
    if ((r = explain(natsConnection_JetStream(&b->jetstream, connection, &options), err)) < 0 ||
        (r = claim_name(b, err)) < 0 || (r = make_stream(b, err)) < 0 ||
        (r = make_consumer(b, err)) < 0)
        return r;
    return listen_for_others(b, err);
}

/* Returns whether a callback has had something to tell. */
static bool take_failure(struct broker *b, struct error *err)
{
    pthread_mutex_lock(&b->lock);
    bool failed = *b->failure.message;
    if (failed)
        *err = b->failure;
    pthread_mutex_unlock(&b->lock);
    return failed;
}

/* A request that is not permitted only times out, and a callback has the reason. */
int broker_connect(struct broker *b, struct error *err)
{
    int r = open_connection(b, err);
    return take_failure(b, err) ? -EIO : r;
}

void broker_disconnect(struct broker *b)
{
    eventfd_t unused;
    pthread_mutex_lock(&b->lock);
    natsConnection *connection = TAKE(b->connection);
    pthread_mutex_unlock(&b->lock);
    natsConnection_Close(connection);
    EACH (subscription, b->subscriptions)
        natsSubscription_Destroy(*subscription);
    arrfree(b->subscriptions);
    jsCtx_Destroy(TAKE(b->jetstream));
    natsConnection_Destroy(connection);
    pthread_mutex_lock(&b->lock);
    *b->failure.message = 0;
    eventfd_read(b->alarm, &unused);
    pthread_mutex_unlock(&b->lock);
}

int broker_post(struct broker *b, const char *world, bool stored, const char *data, size_t size,
                struct error *err)
{
    SCOPED(memory) char *pair = stored ? xasprintf("%s.%s", world, b->world) : nullptr;
    SCOPED(memory)
    char *subject =
        stored ? subject_of(b, "parcel", pair) : subject_of(b, "note", world ? world : "all");
    return explain(stored ? js_PublishAsync(b->jetstream, subject, data, (int)size, nullptr)
                          : natsConnection_Publish(b->connection, subject, data, (int)size),
                   err);
}

int broker_alarm(const struct broker *b)
{
    return b->alarm;
}

/* The stream or the consumer may be deleted with no word to a client. */
int broker_check(struct broker *b, struct error *err)
{
    jsConsumerInfo *info = nullptr;
    if (take_failure(b, err))
        return -EIO;
    natsStatus status =
        js_GetConsumerInfo(&info, b->jetstream, b->settings->cluster, b->world, nullptr, nullptr);
    jsConsumerInfo_Destroy(info);
    return status == NATS_NOT_FOUND ? error_set(err, -ENOENT, "its stream or consumer is gone")
                                    : explain(status, err);
}
