/* Which rows a system's terms select. */
#include "worker/worker.h"

uint64_t match_block_word(const wd *w, const struct system *system, uint32_t word)
{
    uint64_t blocks = UINT64_MAX;
    EACH_TERM (term, system)
        if (term_required(term) && term_on_rows(term))
            blocks &= draft_block_word(w->draft, term_component(term), word) &
                      (term_watches(term) ? watch_block_word(w, term, word) : UINT64_MAX);
    return blocks;
}

const struct mask *match_rows(const wd *w, const struct system *system, uint32_t block,
                              struct mask *spare)
{
    const struct mask *rows = &mask_all;
    const struct component *last = nullptr;
    EACH_TERM (term, system) {
        bool required = term_required(term);
        if (term_watches(term)) {
            if (rows != spare)
                *spare = *rows;
            mask_and(spare, watch_rows(w, term, block));
            rows = spare;
        }
        if (!term_on_rows(term) || term->access == WD_ACCESS_OPTIONAL ||
            (required && term_component(term) == last))
            continue;
        last = required ? term_component(term) : nullptr;
        struct mask own;
        const struct mask *has = draft_rows(w->draft, term_component(term), block, &own);
        if (has == (required ? &mask_all : &mask_none))
            continue;
        if (has == (required ? &mask_none : &mask_all))
            return &mask_none;
        if (rows != spare)
            *spare = *rows;
        rows = spare;
        if (required)
            mask_and(spare, has);
        else
            mask_remove(spare, has);
    }
    return rows;
}

bool match_resources(const wd *w, const struct system *system)
{
    EACH_TERM (term, system) {
        if (!term_component(term) || term_on_rows(term) || term->access == WD_ACCESS_OPTIONAL)
            continue;
        if (draft_has(w->draft, ENTITY_WORLD, term_component(term)) != term_required(term))
            return false;
    }
    return true;
}
