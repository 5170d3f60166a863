// Values as C spells them in model.c's tables.
#ifndef GRADCC_BACKEND_LITERALS_H
#define GRADCC_BACKEND_LITERALS_H

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>

const char *bool_literal(bool value);
const char *double_literal(Arena *arena, double value);
// "{1, 28, 28}"
const char *list_literal(Arena *arena, const int64_t *values, int count);

#endif
