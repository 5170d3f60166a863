// What `gradcc data stats` and `show` make of open data.
#ifndef GRADCC_DRIVER_DATA_VIEWS_H
#define GRADCC_DRIVER_DATA_VIEWS_H

#include "runtime/data/data.h"
#include "runtime/io/locate.h"
#include "support/arena.h"

// ---- data_stats.c

// Reads every sample. Null on failure.
json_t *measure_data(Arena *arena, GcData *data, GcTask task, GcError *error);
const char *stats_text(Arena *arena, json_t *stats);

// ---- data_sheet.c

// A grid of training samples, each above its label. Returns how many; 0 on failure.
int draw_samples(GcImage *sheet, GcData *data, GcTask task, GcError *error);

#endif
