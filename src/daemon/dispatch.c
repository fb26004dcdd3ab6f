/* A transaction that sends or receives. Nothing reaches a backlog unless the world has changed to
 * match. */
#include <inttypes.h>

#include "base/text.h"
#include "daemon/peers.h"
#include "daemon/sql.h"

enum { LETTERS_MAX = 10000 };

static void dispatch_cleanup(struct dispatch *x)
{
    arrfree(x->records);
    pack_cleanup(&x->items);
    arrfree(x->labels);
    arrfree(x->travellers);
    arrfree(x->rows);
}

void dispatch_item(struct dispatch *x, struct peer *peer)
{
    size_t start = arrlen(x->labels) ? arrlast(x->labels).end : 0, end = arrlenu(x->items.data);
    if (peer)
        arrput(x->labels, ((struct label_of_item){ peer, end }));
    else if (x->items.data)
        arrsetlen(x->items.data, start);
}

static void write_text(char *place, const struct field *f, const char *text)
{
    snprintf(place, f->size, "%s", text);
    utf8_repair(place);
}

static void announce(struct dispatch *x, const char *world, const char *type, entity_t target,
                     entity_t was, const char *why)
{
    const struct component *event = x->daemon->schema.components[BUILTIN_SEND_FAILED];
    const struct field *f = &event->fields[QUEUED_HEADER];
    char *payload = record_payload(records_add(&x->records, event, target));
    write_text(payload + f[0].packed, &f[0], world);
    memcpy(payload + f[1].packed, &was, sizeof was);
    write_text(payload + f[2].packed, &f[2], type);
    write_text(payload + f[3].packed, &f[3], why);
    if (x->failures++)
        return;
    if (*type)
        error_format(&x->first_failure, "%s did not reach %s: %s", type, world, why);
    else
        error_format(&x->first_failure, "entity %" PRIu64 " did not reach %s: %s", target, world,
                     why);
}

void dispatch_fail_entity(struct dispatch *x, const char *world, entity_t e, entity_t was,
                          const char *why)
{
    announce(x, world, "", e, was, why);
}

static bool bury(struct dispatch *x, const char *world, const struct record *record,
                 const char *why)
{
    const struct daemon *d = x->daemon;
    const struct component *event = d->schema.components[record->component],
                           *held = schema_held(&d->schema, event),
                           *letter = d->schema.components[BUILTIN_LETTER];
    if (x->refusal || d->world.index->tables[BUILTIN_LETTER].rows + x->letters++ >= LETTERS_MAX)
        return false;
    entity_t e = draft_spawn(x->draft, private_kind(realm_of(LETTER_TO_WORLD), letter));
    if (!e || !draft_add(x->draft, e, letter) || !draft_add(x->draft, e, held))
        return false;
    SCOPED(memory) char *addressee = xasprintf(LETTER_TO_WORLD "%s", world);
    const struct field *f = letter->fields;
    write_text(draft_write(x->draft, e, letter, &f[LETTER_SERVICE]), &f[LETTER_SERVICE], addressee);
    write_text(draft_write(x->draft, e, letter, &f[LETTER_ERROR]), &f[LETTER_ERROR], why);
    *(uint64_t *)draft_write(x->draft, e, letter, &f[LETTER_TICK]) = d->ticker.clock.tick;
    *(uint8_t *)draft_write(x->draft, e, held, &held->fields[HELD_ROLE]) = ROLE_LETTER;
    *(entity_t *)draft_write(x->draft, e, held, &held->fields[HELD_TARGET]) = record->target;
    for (ptrdiff_t i = QUEUED_HEADER; i < arrlen(event->fields); i++)
        memcpy(draft_write(x->draft, e, held, &held->fields[i - QUEUED_HEADER + HELD_HEADER]),
               record_payload(record) + event->fields[i].packed, event->fields[i].size);
    return true;
}

void dispatch_fail_event(struct dispatch *x, const char *world, const char *type,
                         const struct record *event, const char *why)
{
    x->lost += !event || !bury(x, world, event, why);
    announce(x, world, type, 0, 0, why);
}

static void report(struct dispatch *x)
{
    struct peers *peers = &x->daemon->peers;
    peers->failures += x->failures;
    peers->lost += x->lost;
    if (x->lost && peers->lost == x->lost)
        journal_say(x->daemon, nullptr, LEVEL_ERROR,
                    "some of what did not reach another world cannot be kept; "
                    "svcctl status counts it");
    if (x->failures && clock_allows(&peers->failures_quiet_until, USEC_PER_SEC / 10))
        journal_say(x->daemon, nullptr, LEVEL_WARNING, "%s (failed sends so far: %" PRIu64 ")",
                    x->first_failure.message, peers->failures);
}

/* A wait hears events from now on, though its service has yet to see it. */
static void hand_to_service(struct daemon *d, entity_t row)
{
    struct abroad *abroad = &d->world.index->abroad;
    abroad->arrived[abroad->arrivals++ % ARRIVALS_KEPT] = row;
    struct service *s = service_of(d, row);
    if (!s)
        return;
    struct component_set subscriptions = s->subscriptions;
    EACH (held, d->schema.components)
        if ((*held)->sort == SORT_HELD && world_has(&d->world, row, *held))
            component_set_add(&subscriptions, (*held)->id - 1);
    post_subscribe(d, s, &subscriptions);
    s->wake_nsec = 0;
}

static void follow_through(struct dispatch *x)
{
    struct daemon *d = x->daemon;
    size_t start = 0;
    EACH (label, x->labels) {
        peer_add(d, label->peer, x->items.data + start, label->end - start);
        start = label->end;
    }
    EACH (traveller, x->travellers)
        passport_stamp(d, traveller);
    EACH (row, x->rows)
        hand_to_service(d, *row);
    if (x->revives)
        sql_take_revived(d, x->records);
    report(x);
    peers_settle(d);
    d->saver.owed = true;
}

/* Returns 1 if the world had no room. */
static int attempt(struct daemon *d, dispatch_work *work, const void *context, const char *refusal,
                   struct error *err)
{
    int r = editor_begin(&d->editor, ++d->stamp, err);
    SCOPED(dispatch)
    struct dispatch x = { .daemon = d, .draft = d->editor.draft, .refusal = refusal };
    if (r < 0 || (r = work(&x, context, err)) < 0)
        return r;
    if (commit_edit(d, x.records, err) < 0)
        return 1;
    follow_through(&x);
    return 0;
}

int dispatch_run(struct daemon *d, dispatch_work *work, const void *context, struct error *err)
{
    int r = attempt(d, work, context, nullptr, err);
    if (r <= 0)
        return r;
    struct error refusal = *err;
    r = attempt(d, work, context, refusal.message, err);
    return r <= 0 ? r : -ENOSPC;
}
