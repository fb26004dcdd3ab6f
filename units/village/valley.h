/* The lie of the land, which the village's services share. */
#pragma once

enum { VALLEY_SIZE = 256, RAIN_CELLS = 16, RAIN_CELL_SIZE = VALLEY_SIZE / RAIN_CELLS };

/* NaN gives `least`. */
static inline float clamp(float value, float least, float most)
{
    return value > most ? most : value > least ? value : least;
}

/* The entry of Rainfall.map for a place. */
static inline int rain_cell(float x, float y)
{
    return (int)clamp(y / RAIN_CELL_SIZE, 0, RAIN_CELLS - 1) * RAIN_CELLS +
           (int)clamp(x / RAIN_CELL_SIZE, 0, RAIN_CELLS - 1);
}
