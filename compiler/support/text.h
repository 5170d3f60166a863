// A growing string in an arena. Start one with `Text text = {.arena = arena};`.
#ifndef GRADCC_SUPPORT_TEXT_H
#define GRADCC_SUPPORT_TEXT_H

#include "support/arena.h"

#include <stdbool.h>

typedef struct {
    Arena *arena;
    char *bytes;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *bytes, size_t length);
void text_puts(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vprintf(Text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

// Replaces "$0", "$1", ... in `pattern`.
const char *text_substitute(Arena *arena, const char *pattern, const char *const *arguments);
// The shortest C floating literal, without a suffix, that reads back as the finite `value`.
const char *text_of_real(Arena *arena, double value, bool as_float);

// Terminated and never null; valid until the next append.
const char *text_string(const Text *text);

#endif
