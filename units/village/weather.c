/* Weather. The month's climate, from SQL, sets the temperature, the wind and how often fronts
 * form. Fronts form upwind, swell and fade as they cross the valley, and make all of the rain.
 * Each day goes into the table history, from which it knows each month's record. */
#include <math.h>
#include <string.h>
#include <worldd.h>

#include "valley.h"

enum { MONTHS = 12, FIRST_MONTH = 3, CENTRE = VALLEY_SIZE / 2 };
enum { SHOWER_MM = 1, STORM_MM = 30, DAYS_KEPT = 3600 };

WD_FIELDS(WD_WRITE(double, Calendar, day), WD_WRITE(double, Calendar, days_per_second),
          WD_WRITE(uint8_t, Calendar, month), WD_WRITE(uint8_t, Calendar, season),
          WD_WRITE(uint8_t, Weather, sky), WD_WRITE(uint8_t, WeatherChanged, sky),
          WD_WRITE(float, Weather, rain), WD_WRITE(float, Weather, temperature),
          WD_WRITE(float[2], Weather, wind),
          WD_WRITE(float[RAIN_CELLS * RAIN_CELLS], Rainfall, map));
WD_FIELDS(WD_WRITE(double, Front, x), WD_WRITE(double, Front, y), WD_WRITE(float, Front, radius),
          WD_WRITE(float, Front, strength), WD_WRITE(float, Front, chill),
          WD_WRITE(float, Front, lifetime));
WD_FIELDS(WD_WRITE(double, Today, rain), WD_WRITE(float, Today, coldest),
          WD_WRITE(float, Today, warmest));

/* The columns of the table `climate`, after the month. */
enum { TEMPERATURE, DAILY_RANGE, FRONTS_PER_DAY, FRONT_RAIN, WIND_EAST, WIND_NORTH, NORMALS };

static double climate[MONTHS][NORMALS];
static double wettest[MONTHS + 1]; /* A cache of the history: each month's most rain in a day. */
static double days_per_second, days_per_month;
static uint8_t clear, rain, storm;
static float chill_in_village; /* Summed anew in each turn. */

static const char climate_table[] =
    "CREATE TABLE climate (month INTEGER PRIMARY KEY, temperature REAL, daily_range REAL,"
    "  fronts_per_day REAL, front_rain REAL, wind_east REAL, wind_north REAL);"
    "INSERT INTO climate VALUES"
    "  (1, 1, 4, 2.2, 22, 260, -60), (2, 2, 5, 2.0, 20, 250, -50), (3, 6, 7, 1.9, 22, 220, -10),"
    "  (4, 10, 9, 1.9, 26, 190, 20), (5, 14, 10, 1.6, 32, 160, 40), (6, 17, 11, 1.2, 42, 140, 50),"
    "  (7, 20, 12, 0.8, 55, 120, 50), (8, 19, 11, 0.9, 52, 130, 40), (9, 15, 9, 1.5, 36, 170, 20),"
    "  (10, 10, 7, 2.2, 32, 220, 0), (11, 5, 5, 2.6, 28, 260, -30), (12, 2, 4, 2.4, 24, 270, -50)";

WD_PASS(drift, WD_ID(front), WD_WRITE(double, Front, x), WD_WRITE(double, Front, y),
        WD_WRITE(double, Front, age), WD_READ(float, Front, lifetime),
        WD_READ(float[2], Weather, wind))
{
    double days = rows.dt * days_per_second;
    for (int i = 0; i < rows.count; i++) {
        x[i] += (*wind)[0] * days;
        y[i] += (*wind)[1] * days;
        age[i] += days;
        if (!(age[i] < lifetime[i]))
            wd_despawn(w, front[i]);
    }
}

/* 1 at a front's centre, falling smoothly to 0 at its edge. */
static float nearness(double east, double north, float radius)
{
    float inside = clamp(1 - (float)(east * east + north * north) / (radius * radius), 0, 1);
    return inside * inside;
}

WD_PASS(pour, WD_READ(double, Front, x), WD_READ(double, Front, y), WD_READ(float, Front, radius),
        WD_READ(float, Front, strength), WD_READ(float, Front, chill), WD_READ(double, Front, age),
        WD_READ(float, Front, lifetime), WD_WRITE(float[RAIN_CELLS * RAIN_CELLS], Rainfall, map))
{
    for (int i = 0; i < rows.count; i++) {
        float lived = (float)age[i] / lifetime[i], swell = 4 * lived * (1 - lived);
        for (int north = 0; north < RAIN_CELLS; north++)
            for (int east = 0; east < RAIN_CELLS; east++)
                (*map)[north * RAIN_CELLS + east] +=
                    strength[i] * swell *
                    nearness((east + 0.5) * RAIN_CELL_SIZE - x[i],
                             (north + 0.5) * RAIN_CELL_SIZE - y[i], radius[i]);
        chill_in_village +=
            chill[i] * swell * nearness(CENTRE - x[i], CENTRE - y[i], radius[i] * 1.5f);
    }
}

/* Moves the calendar on, and blends the climates of the two nearest months into `normals`. */
static double advance_calendar(wd *w, double *normals)
{
    double day = *wd_edit(w, WD_WORLD, Calendar, day) += wd_dt(w) * days_per_second;
    double months = FIRST_MONTH + (day > 0 ? fmod(day / days_per_month, MONTHS) : 0);
    int before = (int)(months - 0.5), month = (int)months % MONTHS;
    double blend = months - 0.5 - before;
    for (int i = 0; i < NORMALS; i++)
        normals[i] =
            climate[before % MONTHS][i] * (1 - blend) + climate[(before + 1) % MONTHS][i] * blend;
    wd_set(w, WD_WORLD, Calendar, days_per_second, days_per_second);
    wd_set(w, WD_WORLD, Calendar, month, (uint8_t)(month + 1));
    wd_set(w, WD_WORLD, Calendar, season, (uint8_t)((month + 1) % MONTHS / 3));
    return day - floor(day);
}

static double between(wd *w, double least, double most)
{
    return least + (most - least) * wd_random(w);
}

/* The wind wanders, and is drawn back to the month's usual one. */
static void blow(wd *w, const double *normals, double days)
{
    float *wind = *wd_edit(w, WD_WORLD, Weather, wind);
    for (int axis = 0; axis < 2; axis++)
        wind[axis] += (float)((normals[WIND_EAST + axis] - wind[axis]) * fmin(2 * days, 1) +
                              between(w, -150, 150) * sqrt(days));
}

/* `lead` is the share of its life that it takes to reach a point in the valley. */
static void form_front(wd *w, const double *normals, double lead)
{
    wd_entity front = wd_spawn(w, "Front");
    double lifetime = between(w, 1.5, 3);
    wd_set(w, front, Front, x, between(w, 0, VALLEY_SIZE) - normals[WIND_EAST] * lifetime * lead);
    wd_set(w, front, Front, y, between(w, 0, VALLEY_SIZE) - normals[WIND_NORTH] * lifetime * lead);
    wd_set(w, front, Front, radius, (float)between(w, 50, 130));
    wd_set(w, front, Front, strength, (float)(normals[FRONT_RAIN] * between(w, 0.4, 1.6)));
    wd_set(w, front, Front, chill, (float)between(w, 1, 6));
    wd_set(w, front, Front, lifetime, (float)lifetime);
}

static void observe(wd *w, const double *normals, double time_of_day)
{
    float falling = (*wd_peek(w, WD_WORLD, Rainfall, map))[rain_cell(CENTRE, CENTRE)];
    double height_of_sun = 1 - 2 * fabs(time_of_day - 0.5);
    double warmth = height_of_sun * height_of_sun * (3 - 2 * height_of_sun) - 0.5;
    wd_set(w, WD_WORLD, Weather, rain, falling);
    uint8_t sky = falling > STORM_MM ? storm : falling > SHOWER_MM ? rain : clear;
    if (sky != wd_get(w, WD_WORLD, Weather, sky))
        wd_set(w, wd_emit(w, "WeatherChanged", 0), WeatherChanged, sky, sky);
    wd_set(w, WD_WORLD, Weather, sky, sky);
    wd_set(w, WD_WORLD, Weather, temperature,
           (float)(normals[TEMPERATURE] + normals[DAILY_RANGE] * warmth) - chill_in_village);
}

static void end_day(wd *w, int64_t day, uint8_t month)
{
    double fallen = wd_get(w, WD_WORLD, Today, rain);
    if (wettest[month] > 0 && fallen > wettest[month])
        wd_log(w, "%.1f mm of rain, the most on record for month %d", fallen, month);
    wettest[month] = fmax(wettest[month], fallen);
    wd_batch(w, nullptr, 0);
    wd_queue(w, "REPLACE INTO history VALUES (?, ?, ?, ?, ?)", day, month, fallen,
             wd_get(w, WD_WORLD, Today, coldest), wd_get(w, WD_WORLD, Today, warmest));
    wd_queue(w, "DELETE FROM history WHERE day <= ?", day - DAYS_KEPT);
    wd_set(w, WD_WORLD, Today, rain, 0);
    wd_set(w, WD_WORLD, Today, coldest, 100);
    wd_set(w, WD_WORLD, Today, warmest, -100);
}

static void keep_history(wd *w, double days)
{
    float temperature = wd_get(w, WD_WORLD, Weather, temperature);
    double day_before = floor(*wd_published(w, WD_WORLD, Calendar, day));
    *wd_edit(w, WD_WORLD, Today, rain) += wd_get(w, WD_WORLD, Weather, rain) * days;
    wd_set(w, WD_WORLD, Today, coldest, fminf(wd_get(w, WD_WORLD, Today, coldest), temperature));
    wd_set(w, WD_WORLD, Today, warmest, fmaxf(wd_get(w, WD_WORLD, Today, warmest), temperature));
    if (wd_get(w, WD_WORLD, Calendar, day) >= day_before + 1)
        end_day(w, (int64_t)day_before, *wd_published(w, WD_WORLD, Calendar, month) % (MONTHS + 1));
}

static void recall_records(wd *w)
{
    wd_migrate(w, 2,
               "CREATE TABLE history (day INTEGER PRIMARY KEY, month INTEGER, rain REAL,"
               "  coldest REAL, warmest REAL)");
    wd_table records = wd_sql(
        w, "SELECT month, max(rain) FROM history WHERE month BETWEEN 1 AND 12 GROUP BY month");
    for (size_t row = 0; row < records.rows; row++)
        wettest[wd_cell(w, records, row, 0).integer] = wd_cell(w, records, row, 1).real;
    wd_log(w, "the history has records for %zu months", records.rows);
}

void wd_provision(wd *w)
{
    double day_length = wd_config_seconds(w, "DayLengthSec", 20);
    days_per_month = wd_config_number(w, "DaysPerMonth", 3);
    if (day_length < 0.001)
        wd_config_reject(w, "DayLengthSec", "a day lasts at least 1ms");
    if (days_per_month < 1)
        wd_config_reject(w, "DaysPerMonth", "a month has at least 1 day");
    days_per_second = 1 / day_length;
    clear = wd_enum(w, "Weather.sky", "clear");
    rain = wd_enum(w, "Weather.sky", "rain");
    storm = wd_enum(w, "Weather.sky", "storm");

    wd_migrate(w, 1, climate_table);
    wd_table table =
        wd_sql(w,
               "SELECT temperature, daily_range, fronts_per_day, front_rain, wind_east, wind_north "
               "FROM climate WHERE month BETWEEN ? AND ? ORDER BY month",
               1, MONTHS);
    if (table.rows != MONTHS)
        wd_fail(w, "the table climate has %zu of the %d months", table.rows, MONTHS);
    for (size_t month = 0; month < MONTHS; month++)
        for (size_t column = 0; column < NORMALS; column++)
            climate[month][column] = wd_cell(w, table, month, column).real;
    recall_records(w);
}

/* A new world starts with rain on the way. */
void wd_populate(wd *w)
{
    for (int i = 0; i < 3; i++)
        form_front(w, climate[FIRST_MONTH], 0.15 * i);
}

void wd_turn(wd *w)
{
    double normals[NORMALS], days = wd_dt(w) * days_per_second;
    double time_of_day = advance_calendar(w, normals);
    blow(w, normals, days);
    if (wd_random(w) < normals[FRONTS_PER_DAY] * days)
        form_front(w, normals, 0.5);
    wd_run(w, &drift);

    memset(wd_edit(w, WD_WORLD, Rainfall, map), 0, sizeof(float[RAIN_CELLS * RAIN_CELLS]));
    chill_in_village = 0;
    wd_run(w, &pour);
    observe(w, normals, time_of_day);
    keep_history(w, days);
}
