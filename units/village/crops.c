/* Crops. Rain wets the soil and warmth dries it; crops grow with both, ripen, and go to seed. */
#include <worldd.h>

#include "valley.h"

enum { FIELD_SIDE = 8, PLANT_SPACING = 2, DAYS_RIPE = 3 };
#define SODDEN_MM 25.0f

WD_FIELDS(WD_WRITE(float, Position, x), WD_WRITE(float, Position, y), WD_WRITE(double, Ripe, since),
          WD_READ(uint8_t, WeatherChanged, sky), WD_READ(uint8_t, Plant, kind),
          WD_READ(float, Plant, x), WD_READ(float, Plant, y));

static double growth_per_day;
static int64_t fields;
static uint8_t barley, storm;

WD_SYSTEM(soak, WD_WRITE(float, Soil, water), WD_READ(float, Position, x),
          WD_READ(float, Position, y), WD_READ(float[RAIN_CELLS * RAIN_CELLS], Rainfall, map),
          WD_READ(float, Weather, temperature), WD_READ(double, Calendar, days_per_second))
{
    float days = (float)(rows.dt * *days_per_second), drying = clamp(*temperature, 2, 40) / 60;
    for (int i = 0; i < rows.count; i++) {
        float rain = (*map)[rain_cell(x[i], y[i])] / SODDEN_MM;
        water[i] = clamp(water[i] + (rain - drying * water[i]) * days, 0, 1);
    }
}

/* Nothing grows in a frost. Barley needs less water than wheat. */
WD_SYSTEM(grow, WD_WRITE(double, Crop, growth), WD_READ(uint8_t, Crop, kind),
          WD_READ(float, Soil, water), WD_WITHOUT(Ripe), WD_READ(float, Weather, temperature),
          WD_READ(double, Calendar, days_per_second))
{
    double best = growth_per_day * rows.dt * *days_per_second * clamp(*temperature / 15, 0, 1);
    for (int i = 0; i < rows.count; i++)
        growth[i] += best * clamp(water[i] * (kind[i] == barley ? 1.5f : 1.1f), 0, 1);
}

WD_PASS(ripen, WD_ID(plant), WD_READ(double, Crop, growth), WD_WITHOUT(Ripe),
        WD_READ(double, Calendar, day))
{
    for (int i = 0; i < rows.count; i++) {
        if (growth[i] >= 1) {
            wd_add(w, plant[i], "Ripe");
            wd_set(w, plant[i], Ripe, since, *day);
        }
    }
}

WD_PASS(reseed, WD_ID(plant), WD_WRITE(double, Crop, growth), WD_READ(double, Ripe, since),
        WD_READ(double, Calendar, day))
{
    for (int i = 0; i < rows.count; i++) {
        if (*day - since[i] > DAYS_RIPE) {
            growth[i] = 0;
            wd_remove(w, plant[i], "Ripe");
        }
    }
}

/* A storm flattens what stands tall, which costs it a tenth of its growth. */
WD_SYSTEM(flatten, WD_WRITE(double, Crop, growth), WD_WITHOUT(Ripe))
{
    for (int i = 0; i < rows.count; i++)
        growth[i] *= growth[i] > 0.5 ? 0.9 : 1;
}

static void on_weather(wd *w, const wd_event *change)
{
    if (wd_get(w, change->id, WeatherChanged, sky) == storm)
        wd_run(w, &flatten);
}

static wd_entity sow(wd *w, const char *crop, float x, float y)
{
    wd_entity plant = wd_spawn(w, crop);
    wd_set(w, plant, Position, x, x);
    wd_set(w, plant, Position, y, y);
    return plant;
}

static void on_plant(wd *w, const wd_event *order)
{
    float x = wd_get(w, order->id, Plant, x), y = wd_get(w, order->id, Plant, y);
    if (x == clamp(x, 0, VALLEY_SIZE) && y == clamp(y, 0, VALLEY_SIZE))
        wd_reply(w, order,
                 sow(w, wd_get(w, order->id, Plant, kind) == barley ? "barley" : "wheat", x, y));
    else
        wd_refuse(w, order, "that is outside the valley, which is %d metres square", VALLEY_SIZE);
}

void wd_provision(wd *w)
{
    storm = wd_enum(w, "WeatherChanged.sky", "storm");
    wd_on(w, "WeatherChanged", on_weather);
    wd_on(w, "Plant", on_plant);
    growth_per_day = wd_config_number(w, "GrowthPerDay", 0.25);
    fields = wd_config_integer(w, "Fields", 12);
    barley = wd_enum(w, "Crop.kind", "barley");
    wd_each(w, &soak);
    wd_each(w, &grow);
    wd_each(w, &ripen);
    wd_each(w, &reseed);
}

static void sow_field(wd *w, const char *crop)
{
    uint64_t side = (uint64_t)FIELD_SIDE * PLANT_SPACING;
    uint64_t west = wd_random_below(w, VALLEY_SIZE / side) * side,
             south = wd_random_below(w, VALLEY_SIZE / side) * side;
    for (uint64_t north = 0; north < side; north += PLANT_SPACING)
        for (uint64_t east = 0; east < side; east += PLANT_SPACING)
            sow(w, crop, (float)(west + east), (float)(south + north));
}

void wd_populate(wd *w)
{
    for (int64_t i = 0; i < fields; i++)
        sow_field(w, i % 3 ? "wheat" : "barley");
}
