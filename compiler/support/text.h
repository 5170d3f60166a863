// A growing string in an arena. Start one with `Text text = {.arena = arena};`.
#ifndef GRADCC_SUPPORT_TEXT_H
#define GRADCC_SUPPORT_TEXT_H

#include "support/arena.h"

typedef struct {
    Arena *arena;
    char *bytes;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *bytes, size_t length);
void text_puts(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vprintf(Text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

// Terminated and never null; valid until the next append.
const char *text_string(const Text *text);

#endif
