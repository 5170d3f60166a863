// Prints a stage's element-wise work as the hooks that its template calls.
#ifndef GRADCC_BACKEND_HOOKS_H
#define GRADCC_BACKEND_HOOKS_H

#include "backend/routine.h"

// The text for the template's hooks region. Adds what the hooks need to the routine's arguments.
const char *print_hooks(Arena *arena, const Stage *stage, Routine *routine, int lanes);

// The longest rows in which a map can walk the stage with whole vectors for every operand.
int64_t choose_map_columns(Arena *arena, const Stage *stage, int lanes);

#endif
