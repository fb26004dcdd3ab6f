/* Subscriptions, and when each gets an update. Updates are made between ticks, a slice at a time,
 * and only for those who have taken the last. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/connection.h"
#include "view/view.h"

enum { SUBSCRIPTIONS_MAX = 64, PLAYER_SUBSCRIPTIONS_MAX = 8, USUAL_RATE = 10 };
constexpr uint64_t SLICE_NSEC = NSEC_PER_SEC / 1000;
constexpr uint64_t FLUSH_SIZE = 128 * KIB;
constexpr usec_t STALL_MAX = 30 * USEC_PER_SEC;

struct subscription {
    struct connection *connection;
    uint64_t id;
    size_t place; /* In its carrier's feed. */
    struct frame request;
    struct view *view; /* Null after a change of schema. */
    usec_t period, due;
};

static int open_view(struct subscription *s, struct error *err)
{
    struct connection *c = s->connection;
    SCOPED(filter) struct filter filter = { .player = c->player };
    int r = filter_read(&filter, &c->daemon->schema, s->request.root, c->carrier->rules.root, err);
    if (r >= 0)
        s->view = view_new(&c->daemon->atlas, &filter);
    return r;
}

static void subscription_free(struct subscription *s)
{
    view_free(s->view);
    frame_cleanup(&s->request);
    free(s);
}

static void end(struct subscription *s)
{
    struct connection *c = s->connection;
    struct feed *feed = &c->carrier->feed;
    for (ptrdiff_t i = arrlen(c->subscriptions) - 1; i >= 0; i--)
        if (c->subscriptions[i] == s)
            arrdel(c->subscriptions, i);
    arrlast(feed->all)->place = s->place;
    feed->next_due = MIN(feed->next_due, arrlast(feed->all)->due);
    arrdelswap(feed->all, s->place);
    subscription_free(s);
    if (!--c->daemon->subscriptions)
        atlas_cleanup(&c->daemon->atlas);
}

void subscriptions_end(struct connection *c)
{
    while (arrlen(c->subscriptions))
        end(arrlast(c->subscriptions));
    arrfree(c->subscriptions);
}

void subscriptions_drop_views(struct daemon *d)
{
    EACH (c, d->server.connections)
        EACH (s, (*c)->feed.all)
            view_free(TAKE((*s)->view));
    atlas_cleanup(&d->atlas);
}

static int read_period(const struct request *request, usec_t *period, struct error *err)
{
    const struct connection *c = request->connection;
    uint64_t limit = object_get_uint(c->carrier->rules.root, "update_rate");
    uint64_t most = !c->player ? UPDATE_RATE_MAX : limit ? limit : USUAL_RATE;
    uint64_t rate = c->player ? most : USUAL_RATE;
    if (parameter_count(request->parameters, "rate", 1, UPDATE_RATE_MAX, &rate, err) < 0)
        return -EINVAL;
    *period = USEC_PER_SEC / MIN(rate, most);
    return 0;
}

void method_subscribe(struct request *request)
{
    struct connection *c = request->connection;
    struct feed *feed = &c->carrier->feed;
    struct error err;
    int most = c->player ? PLAYER_SUBSCRIPTIONS_MAX : SUBSCRIPTIONS_MAX;
    struct subscription *s = xcalloc(1, sizeof *s);
    *s = (struct subscription){ .connection = c,
                                .place = arrlenu(feed->all),
                                .request = frame_copy(request->parameters) };
    int r = arrlen(c->subscriptions) < most
                ? read_period(request, &s->period, &err)
                : error_invalid(&err, "a connection has at most %d subscriptions", most);
    if (r < 0 || open_view(s, &err) < 0) {
        subscription_free(s);
        request_fail(request, RPC_BAD_REQUEST, "%s", err.message);
        return;
    }
    /* A player gains nothing by subscribing again and again. */
    s->due = c->player ? round_up(clock_usec(), s->period) : 0;
    s->id = ++c->subscriptions_made;
    arrput(c->subscriptions, s);
    arrput(feed->all, s);
    feed->due = MIN(feed->due, s->due);
    c->daemon->subscriptions++;
    pack_map(&request->result, nullptr);
    pack_uint(&request->result, "subscription", s->id);
    pack_end(&request->result);
    request_reply(request);
}

void method_unsubscribe(struct request *request)
{
    uint64_t id = object_uint(request_get(request, "subscription"));
    EACH (s, request->connection->subscriptions) {
        if ((*s)->id == id) {
            end(*s);
            request_reply(request);
            return;
        }
    }
    request_fail(request, RPC_FAILED, "there is no subscription %" PRIu64, id);
}

/* Returns false if that was the end of it. */
static bool update(struct subscription *s)
{
    static struct pack p;
    struct error err;
    bool fits = s->view || open_view(s, &err) >= 0;
    ARRAY_CLEAR(p.data);
    rpc_begin_notification(&p, fits ? "update" : "unsubscribed");
    pack_uint(&p, "subscription", s->id);
    pack_uint(&p, "tick", s->connection->daemon->ticker.clock.tick);
    if (!fits)
        pack_text(&p, "reason", err.message);
    bool news = !fits || view_update(s->view, &p);
    rpc_end(&p);
    if (news)
        connection_send(s->connection, &p);
    if (!fits)
        end(s);
    else if (view_has_more(s->view))
        s->due = 0;
    return fits;
}

static size_t backlog(const struct connection *c)
{
    return uv_stream_get_write_queue_size((const uv_stream_t *)c->pipe);
}

static void prefetch_after(const struct feed *feed)
{
    if (feed->cursor + 2 >= arrlenu(feed->all))
        return;
    const struct subscription *next = feed->all[feed->cursor + 1];
    __builtin_prefetch(feed->all[feed->cursor + 2]);
    __builtin_prefetch(next->connection);
    __builtin_prefetch(&next->connection->number);
    for (size_t line = 0; next->view && line < 6; line++)
        __builtin_prefetch((const char *)next->view + line * CACHE_LINE);
}

/* All are due at multiples of their period, so that they share the atlas's work. */
static void sweep(struct connection *c, usec_t now, uint64_t slice)
{
    struct feed *feed = &c->feed;
    uint64_t until = 0;
    if (!feed->cursor)
        feed->next_due = USEC_INFINITY;
    while (feed->cursor < arrlenu(feed->all)) {
        struct subscription *s = feed->all[feed->cursor];
        if (s->due <= now) {
            if (arrlenu(c->outbox.data) > FLUSH_SIZE)
                connection_flush(c);
            if (c->closed || backlog(c) || (until && clock_nsec() > until))
                return;
            prefetch_after(feed);
            s->due = round_up(now + 1, s->period);
            if (!s->connection->held && !update(s))
                continue;
            until = until ? until : clock_nsec() + slice;
        }
        feed->next_due = MIN(feed->next_due, s->due);
        feed->cursor++;
    }
    feed->cursor = 0;
    feed->due = feed->next_due;
}

static void watch_stall(struct connection *c, usec_t now)
{
    struct feed *feed = &c->feed;
    if (!feed->stalled_since || backlog(c) < feed->stalled_size)
        feed->stalled_since = now;
    feed->stalled_size = backlog(c);
    if (now - feed->stalled_since < STALL_MAX)
        return;
    journal_say(c->daemon, nullptr, LEVEL_WARNING,
                "dropping a subscriber that has read nothing for %s",
                label_duration(STALL_MAX).text);
    connection_close(c);
}

bool subscriptions_advance(struct daemon *d)
{
    if (!d->subscriptions || migration_holds_world(d))
        return false;
    usec_t now = clock_usec();
    bool moved = false;
    for (ptrdiff_t i = arrlen(d->server.connections) - 1; i >= 0; i--) {
        struct connection *c = d->server.connections[i];
        if (!arrlen(c->feed.all) || now < c->feed.due)
            continue;
        if (backlog(c)) {
            watch_stall(c, now);
            continue;
        }
        c->feed.stalled_since = 0;
        /* A world that cannot keep up still gives them a third of its time. */
        sweep(c, now, MAX(SLICE_NSEC, d->ticker.last_nsec / 2));
        moved = true;
    }
    return moved;
}

usec_t subscriptions_deadline(const struct daemon *d)
{
    usec_t next = USEC_INFINITY;
    EACH (c, d->subscriptions && !migration_holds_world(d) ? d->server.connections : nullptr)
        if (arrlen((*c)->feed.all))
            next = MIN(next, (*c)->feed.stalled_since && backlog(*c)
                                 ? (*c)->feed.stalled_since + STALL_MAX
                                 : (*c)->feed.due);
    return next;
}
