#include "backend/literals.h"

#include "ir/scalar.h"
#include "support/text.h"

#include <inttypes.h>

const char *bool_literal(bool value) {
    return value ? "true" : "false";
}

const char *double_literal(Arena *arena, double value) {
    return scalar_text(arena, scalar_constant(arena, value));
}

const char *list_literal(Arena *arena, const int64_t *values, int count) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%" PRId64, i ? ", " : "", values[i]);
    return arena_printf(arena, "{%s}", count ? text_string(&text) : "0");
}
