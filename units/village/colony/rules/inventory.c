#include "inventory.h"

static int place_of(const struct inventory *inventory, const struct name *good)
{
    int at = 0;
    while (at < inventory->count && !name_equal(&inventory->items[at].good, good))
        at++;
    return at;
}

static int up_to(int wanted, int most)
{
    return wanted < 0 || most < 0 ? 0 : wanted < most ? wanted : most;
}

int inventory_count(const struct inventory *inventory, const struct name *good)
{
    int at = place_of(inventory, good);
    return at < inventory->count ? inventory->items[at].count : 0;
}

int inventory_room(const struct inventory *inventory, const struct name *good, int capacity)
{
    int room = capacity - inventory_count(inventory, good);
    return room > 0 && place_of(inventory, good) < GOODS_MAX ? room : 0;
}

int inventory_take(struct inventory *from, const struct name *good, int most)
{
    int count = up_to(most, inventory_count(from, good));
    if (count)
        from->items[place_of(from, good)].count -= count;
    return count;
}

int inventory_put(struct inventory *to, const struct name *good, int most, int capacity)
{
    int count = up_to(most, inventory_room(to, good, capacity)), at = place_of(to, good);
    if (count && at == to->count)
        to->items[to->count++] = (struct amount){ *good, 0 };
    if (count)
        to->items[at].count += count;
    return count;
}

bool inventory_empty(const struct inventory *inventory)
{
    for (int i = 0; i < inventory->count; i++)
        if (inventory->items[i].count)
            return false;
    return true;
}

int recipe_needs(const struct recipe *recipe, const struct name *good)
{
    for (int i = 0; i < recipe->inputs.count; i++)
        if (name_equal(&recipe->inputs.items[i].good, good))
            return recipe->inputs.items[i].count;
    return 0;
}

const struct amount *recipe_obstacle(const struct recipe *recipe, const struct inventory *inventory,
                                     int capacity)
{
    const struct amount *inputs = recipe->inputs.items, *output = &recipe->output;
    for (int i = 0; i < recipe->inputs.count; i++)
        if (inventory_count(inventory, &inputs[i].good) < inputs[i].count)
            return &inputs[i];
    return output->count > inventory_room(inventory, &output->good, capacity) ? output : nullptr;
}

bool recipe_run(const struct recipe *recipe, struct inventory *inventory, int capacity)
{
    if (recipe_obstacle(recipe, inventory, capacity))
        return false;
    for (int i = 0; i < recipe->inputs.count; i++)
        inventory_take(inventory, &recipe->inputs.items[i].good, recipe->inputs.items[i].count);
    inventory_put(inventory, &recipe->output.good, recipe->output.count, capacity);
    return true;
}
