// Prints a stage's element-wise work as the hooks that its template calls.
#ifndef GRADCC_BACKEND_HOOKS_H
#define GRADCC_BACKEND_HOOKS_H

#include "backend/routine.h"

typedef struct {
    int lanes;
    // As on a GPU: a load reads only its own lanes and is aligned, so a row that `lanes` doesn't
    // divide goes an element at a time. Indices have 32 bits.
    bool exact;
} Vectors;

// The lanes in which a row is walked.
static inline int lanes_for(Vectors vectors, int64_t columns) {
    return vectors.exact && columns % vectors.lanes ? 1 : vectors.lanes;
}

// The text for the template's hooks region. Adds what the hooks need to the routine's arguments.
const char *print_hooks(Arena *arena, const Stage *stage, Routine *routine, Vectors vectors);

// The longest rows in which a map can walk the stage with whole vectors for every operand.
int64_t choose_map_columns(Arena *arena, const Stage *stage, Vectors vectors);
// The same, for rows that lie within the axes from `first_axis` on.
int64_t choose_columns(Arena *arena, const Stage *stage, Vectors vectors, int first_axis);

#endif
