#include "worker/agenda.h"

static bool earlier(const struct appointment *a, const struct appointment *b)
{
    return a->due != b->due ? a->due < b->due : a->tie < b->tie;
}

static void sift_down(struct appointment *heap, size_t at)
{
    struct appointment moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < arrlenu(heap); at = child) {
        child += child + 1 < arrlenu(heap) && earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], &moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void heap_push(struct agenda *agenda, struct appointment entry)
{
    arrput(agenda->heap, entry);
    size_t at = arrlenu(agenda->heap) - 1;
    for (; at && earlier(&entry, &agenda->heap[(at - 1) / 2]); at = (at - 1) / 2)
        agenda->heap[at] = agenda->heap[(at - 1) / 2];
    agenda->heap[at] = entry;
}

/* An entry that is out of order sends the last in line to the heap too, so that one with a far
 * date does not close the line to all others. */
void agenda_push(struct agenda *agenda, struct appointment entry)
{
    if (arrlenu(agenda->line) == agenda->served || !earlier(&entry, &arrlast(agenda->line))) {
        arrput(agenda->line, entry);
        return;
    }
    heap_push(agenda, arrpop(agenda->line));
    heap_push(agenda, entry);
}

const struct appointment *agenda_first(const struct agenda *agenda)
{
    const struct appointment *line =
        agenda->served < arrlenu(agenda->line) ? &agenda->line[agenda->served] : nullptr;
    return arrlen(agenda->heap) && (!line || earlier(agenda->heap, line)) ? agenda->heap : line;
}

void agenda_pop(struct agenda *agenda)
{
    if (agenda_first(agenda) == agenda->heap) {
        arrdelswap(agenda->heap, 0);
        if (arrlen(agenda->heap))
            sift_down(agenda->heap, 0);
    } else if (++agenda->served * 4 > arrlenu(agenda->line)) {
        arrdeln(agenda->line, 0, agenda->served);
        agenda->served = 0;
    }
    if (!arrlen(agenda->line) && arrcap(agenda->line) > 4096)
        arrfree(agenda->line);
}

void agenda_filter(struct agenda *agenda,
                   bool (*wanted)(const void *context, const struct appointment *entry),
                   const void *context)
{
    SCOPED(array) struct appointment *heap = agenda->heap;
    SCOPED(array) struct appointment *line = agenda->line;
    size_t served = agenda->served;
    *agenda = (struct agenda){};
    for (size_t i = served; i < arrlenu(line); i++)
        if (wanted(context, &line[i]))
            arrput(agenda->line, line[i]);
    EACH (entry, heap)
        if (wanted(context, entry))
            heap_push(agenda, *entry);
}
