#include "service/stages.h"

int stages_assign(const struct links *links, const struct component_set *const *writes, int *stages)
{
    /* The first stage that is open to those ordered after a unit, and to a component's writers. */
    SCOPED(memory) int *after_unit = xcalloc(arrlenu(links->of), sizeof *after_unit);
    int after_writer[COMPONENTS_MAX] = {}, count = 0;

    EACH (at, links->order) {
        int stage = 0;
        EACH (other, links->of[*at].after)
            stage = MAX(stage, after_unit[*other]);
        after_unit[*at] = stage;
        if (!writes[*at])
            continue;
        for (unsigned id = 0; id < COMPONENTS_MAX; id++)
            if (component_set_has(writes[*at], id))
                stage = MAX(stage, after_writer[id]);
        for (unsigned id = 0; id < COMPONENTS_MAX; id++)
            if (component_set_has(writes[*at], id))
                after_writer[id] = stage + 1;
        stages[*at] = stage;
        after_unit[*at] = stage + 1;
        count = MAX(count, stage + 1);
    }
    return count;
}
