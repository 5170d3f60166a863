// metrics.jsonl as curves for a page, thinned to a fixed size however long the run is.
#ifndef GRADCC_RUNTIME_PROGRAM_CURVES_H
#define GRADCC_RUNTIME_PROGRAM_CURVES_H

#include <jansson.h>

// {"step": CURVES, "epoch": CURVES}, or null on failure. CURVES holds:
//   "points"  for each field of that event's rows, an array of means over `rows` rows
//   "rows"    a power of two
//   "count"   how many rows there were
//   "last"    the last of them, or null
json_t *gc_read_curves(const char *path);

#endif
