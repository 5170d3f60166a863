#include "support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void text_append(Text *text, const char *bytes, size_t length) {
    if (!length)
        return;
    if (text->length + length >= text->capacity) {
        text->capacity = 2 * (text->length + length) + 16;
        char *grown = arena_alloc(text->arena, text->capacity);
        memcpy(grown, text_string(text), text->length);
        text->bytes = grown;
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_puts(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_vprintf(Text *text, const char *format, va_list arguments) {
    text_puts(text, arena_vprintf(text->arena, format, arguments));
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    return text->bytes ? text->bytes : "";
}

const char *text_substitute(Arena *arena, const char *pattern, const char *const *arguments) {
    Text text = {.arena = arena};
    for (const char *at = pattern; *at; at++) {
        if (*at == '$')
            text_puts(&text, arguments[*++at - '0']);
        else
            text_append(&text, at, 1);
    }
    return text_string(&text);
}

const char *text_of_real(Arena *arena, double value, bool as_float) {
    char digits[32];
    if (as_float)
        value = (float)value;
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if ((as_float ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
            break;
    }
    return arena_printf(arena, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}
