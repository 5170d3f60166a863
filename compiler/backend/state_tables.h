// model.c's arrays `tensors` and `init`.
#ifndef GRADCC_BACKEND_STATE_TABLES_H
#define GRADCC_BACKEND_STATE_TABLES_H

#include "ir/program.h"
#include "support/text.h"

void print_state_tables(Text *out, const Program *program);

// For each step of the initialisation, whether it writes a tensor that no later step replaces.
const bool *lasting_steps(Arena *arena, const Program *program);

#endif
