#include "backend/template.h"

#include "support/text.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

static const char *find(const char *text, const char *marker) {
    const char *found = strstr(text, marker);
    assert(found);
    return found;
}

static const char *after(const char *text, const char *marker) {
    return find(text, marker) + strlen(marker);
}

static void copy_until(Text *out, const char *from, const char *marker) {
    text_append(out, from, (size_t)(find(from, marker) - from));
}

const char *specialise_template(Arena *arena, const char *source, const char *hooks,
                                const char *constants) {
    Text out = {.arena = arena};
    text_printf(&out, "%s\n", hooks);
    copy_until(&out, source, "#include");
    copy_until(&out, after(source, "// END hooks\n\n"), "    // BEGIN constants\n");
    text_puts(&out, constants);
    const char *body = after(source, "// END constants\n"),
               *end = strstr(body, "\n// BEGIN sample");
    text_append(&out, body, end ? (size_t)(end - body) : strlen(body));
    return text_string(&out);
}

const char *name_instance(Arena *arena, const char *code, const char *name) {
    static const char placeholder[] = "instance";
    Text out = {.arena = arena};
    const char *rest = code;
    for (const char *at; (at = strstr(rest, placeholder)); rest = at + strlen(placeholder)) {
        bool starts_word = at == code || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');
        text_append(&out, rest, (size_t)(at - rest));
        text_puts(&out, starts_word ? name : placeholder);
    }
    text_puts(&out, rest);
    return text_string(&out);
}
