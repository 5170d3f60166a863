#include "inspect/document.h"

#include "support/resources.h"

#include <string.h>
#include <unistr.h>

static Arena *json_arena; // Jansson's allocator takes no argument

static void *allocate(size_t bytes) {
    return arena_alloc(json_arena, bytes);
}

static void leave(void *block) {
    (void)block;
}

void keep_json_in(Arena *arena) {
    json_arena = arena;
    json_set_alloc_funcs(allocate, leave);
}

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    char *copy = arena_strndup(json_arena, text, strlen(text));
    const char *end = copy + strlen(copy);
    for (char *at = copy; (at = (char *)u8_check((uint8_t *)at, (size_t)(end - at)));)
        *at = '?';
    return json_string(copy);
}

static int append(const char *bytes, size_t length, void *text) {
    text_append(text, bytes, length);
    return 0;
}

const char *document_text(Arena *arena, const json_t *value) {
    Text out = {.arena = arena};
    bool whole = json_dump_callback(value, append, &out, JSON_REAL_PRECISION(9)) == 0;
    return whole ? text_string(&out) : NULL;
}

// With no "<" in it, no name in the model can end the script element that holds it.
static void append_as_script(Text *out, const char *json) {
    for (size_t length; *json; json += length + (json[length] != '\0')) {
        length = strcspn(json, "<");
        text_append(out, json, length);
        text_puts(out, json[length] ? "\\u003c" : "");
    }
}

// The page's own files hold "/* insert PATH */" where each goes.
const char *page_text(Arena *arena, const char *name, const json_t *document) {
    static const char opening[] = "/* insert ", closing[] = " */";
    const char *rest = resource_text(arena_printf(arena, "compiler/inspect/pages/%s.html", name));
    Text out = {.arena = arena};
    for (const char *at; (at = strstr(rest, opening));) {
        text_append(&out, rest, (size_t)(at - rest));
        const char *start = at + strlen(opening), *end = strstr(start, closing);
        const char *path = arena_strndup(arena, start, (size_t)(end - start));
        if (strcmp(path, "document") == 0)
            append_as_script(&out, document_text(arena, document));
        else
            text_puts(&out, resource_text(path));
        rest = end + strlen(closing);
    }
    text_puts(&out, rest);
    return text_string(&out);
}
