// Bytes to SourceFile: valid UTF-8 with no NUL, no byte order mark and only '\n' line endings.
#include "frontend/syntax/parser.h"

#include <errno.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uniconv.h>
#include <unistr.h>

static bool starts_with(const char *bytes, size_t length, const char *prefix) {
    return length >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

static const SourceFile *source_from_bytes(Session *session, const char *path, const char *bytes,
                                           size_t length) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (length > MAX_SOURCE_BYTES)
        fail_at(session, (Span){0}, "%s is larger than the limit of %d MiB for Python source", path,
                MAX_SOURCE_BYTES >> 20);
    if (starts_with(bytes, length, "\xFF\xFE") || starts_with(bytes, length, "\xFE\xFF"))
        fail_at(session, (Span){0}, "%s is saved as UTF-16; save it as UTF-8", path);

    char *text = arena_alloc(session->arena, length + 1);
    SourceFile *file = NEW(session->arena, SourceFile);
    file->path = arena_strndup(session->arena, path, strlen(path));
    file->text = text;
    size_t first = starts_with(bytes, length, byte_order_mark) ? strlen(byte_order_mark) : 0;
    for (size_t at = first; at < length; at++) {
        if (bytes[at] != '\r')
            text[file->length++] = bytes[at];
        else if (at + 1 == length || bytes[at + 1] != '\n')
            text[file->length++] = '\n';
    }

    int before_nul = (int)strlen(text);
    const uint8_t *invalid = u8_check((const uint8_t *)text, (size_t)before_nul);
    if (invalid) {
        int offset = (int)(invalid - (const uint8_t *)text), byte = *invalid;
        text[offset] = '\0'; // the quoted line must itself be valid text
        fail_at(session, (Span){file, offset, 0},
                "byte 0x%02X is not valid UTF-8; save the file as UTF-8", byte);
    }
    if (before_nul < file->length)
        fail_at(session, (Span){file, before_nul, 0},
                "NUL byte in Python source, which must be UTF-8 text");
    return file;
}

const SourceFile *source_from_text(Session *session, const char *name, const char *text) {
    return source_from_bytes(session, name, text, strlen(text));
}

// What a comment on one of the first two lines declares, as iconv spells it; or null.
static const char *declared_encoding(Arena *arena, const char *text) {
    regex_t pattern;
    regmatch_t parts[3];
    if (regcomp(&pattern,
                "^([ \t\f\r]*#?[^\n]*\n)?[ \t\f]*#[^\n]*coding[:=][ \t]*([-_.a-zA-Z0-9]+)",
                REG_EXTENDED) != 0)
        return NULL;
    bool found =
        regexec(&pattern, arena_printf(arena, "%.512s", text), COUNT_OF(parts), parts, 0) == 0;
    regfree(&pattern);
    if (!found)
        return NULL;
    char *name =
        arena_strndup(arena, text + parts[2].rm_so, (size_t)(parts[2].rm_eo - parts[2].rm_so));
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    return strstr(name, "atin-1") ? "ISO-8859-1" : name;
}

// Text that is not UTF-8 is converted, if it declares an encoding that fits it.
static void convert_to_utf8(Text *contents) {
    const char *bytes = text_string(contents);
    if (contents->length > MAX_SOURCE_BYTES || !u8_check((const uint8_t *)bytes, contents->length))
        return;
    const char *encoding = declared_encoding(contents->arena, bytes);
    size_t length = 0;
    uint8_t *converted = encoding ? u8_conv_from_encoding(encoding, iconveh_error, bytes,
                                                          contents->length, NULL, NULL, &length)
                                  : NULL;
    if (!converted)
        return;
    *contents = (Text){.arena = contents->arena};
    text_append(contents, (const char *)converted, length);
    free(converted);
}

const SourceFile *read_source_file(Session *session, const char *path) {
    FILE *stream = fopen(path, "rb");
    if (!stream)
        fail_at(session, (Span){0}, "cannot read %s: %s", path, strerror(errno));
    Text contents = {.arena = session->arena};
    char chunk[8192];
    while (contents.length <= MAX_SOURCE_BYTES && !feof(stream) && !ferror(stream))
        text_append(&contents, chunk, fread(chunk, 1, sizeof chunk, stream));
    int error = ferror(stream) ? errno : 0;
    fclose(stream);
    if (error)
        fail_at(session, (Span){0}, "cannot read %s: %s", path, strerror(error));
    convert_to_utf8(&contents);
    return source_from_bytes(session, path, text_string(&contents), contents.length);
}
