#include "inspect/machine_code.h"

#include "inspect/format.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// The number before `unit` in ptxas's report, such as "128 registers"; 0 if there is none.
static int figure(const char *report, const char *unit) {
    const char *at = strstr(report, unit);
    if (!at)
        return 0;
    while (at > report && isdigit((unsigned char)at[-1]))
        at--;
    return (int)strtol(at, NULL, 10);
}

// From `start` up to `ending`, or to the end if there is none.
static const char *text_until(Arena *arena, const char *start, const char *ending) {
    const char *end = strstr(start, ending);
    return arena_strndup(arena, start, end ? (size_t)(end - start) : strlen(start));
}

// A mangled name holds the function's after its length, and then a template's argument as "ILi0E".
static json_t *entry_json(Arena *arena, const char *entry, const char *log, const char *symbol,
                          const char *name, const char *after_name) {
    const char *report = strstr(log, arena_printf(arena, "Function properties for %s\n", symbol));
    report = report ? text_until(arena, report, "Compiling entry") : "";
    bool is_variant = strncmp(after_name, "ILi", 3) == 0;
    return json_pack("{s:s, s:i, s:i, s:i, s:i, s:i, s:s}", "function", name, "variant",
                     is_variant ? (int)strtol(after_name + 3, NULL, 10) : 0, "registers",
                     figure(report, " registers"), "shared_bytes", figure(report, " bytes smem"),
                     "stack_bytes", figure(report, " bytes stack frame"), "spill_bytes",
                     figure(report, " bytes spill stores"), "code",
                     arena_printf(arena, "%s\n}\n", text_until(arena, entry, "\n}\n")));
}

json_t *split_ptx(Session *session, const char *text, const json_t *names) {
    static const char keyword[] = ".entry ";
    Arena *arena = session->arena;
    const char *log = strstr(text, "\nptxas ");
    json_t *found = json_array();
    for (const char *entry = text; log && (entry = strstr(entry, keyword)); entry++) {
        const char *symbol = text_until(arena, entry + strlen(keyword), "(");
        for (size_t i = 0; i < json_array_size(names); i++) {
            const char *name = json_string_value(json_array_get(names, i));
            const char *mangled = arena_printf(arena, "%zu%s", strlen(name), name);
            const char *at = strstr(symbol, mangled);
            if (at)
                json_array_append_new(
                    found, entry_json(arena, entry, log, symbol, name, at + strlen(mangled)));
        }
    }
    return found;
}

static const char *count_at(Arena *arena, const json_t *object, const char *key) {
    return json_object_get(object, key) ? grouped(arena, (int64_t)number_at(object, key)) : "";
}

const char *machine_code_text(Arena *arena, const json_t *functions) {
    bool is_ptx = json_object_get(json_array_get(functions, 0), "registers");
    Text out = {.arena = arena};
    Table table = {.arena = arena, .alignments = is_ptx ? "lrrrrrr" : "lrrrrr"};
    if (is_ptx)
        ADD_ROW(&table, "kernel", "variant", "registers", "static shared", "dynamic shared",
                "stack", "spills");
    else
        ADD_ROW(&table, "function", "instructions", "in hot loop (>)", "vector bits", "FMAs",
                "spills");
    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *at = json_array_get(functions, i), *loop = json_object_get(at, "hot_loop");
        const char *name = text_at(at, "function");
        text_printf(&out, "%s:\n%s\n", name, text_at(at, "code"));
        if (is_ptx)
            ADD_ROW(&table, name, count_at(arena, at, "variant"), count_at(arena, at, "registers"),
                    count_at(arena, at, "shared_bytes"),
                    count_at(arena, at, "dynamic_shared_bytes"), count_at(arena, at, "stack_bytes"),
                    count_at(arena, at, "spill_bytes"));
        else
            ADD_ROW(&table, name, count_at(arena, at, "instructions"),
                    count_at(arena, loop, "instructions"), count_at(arena, loop, "vector_bits"),
                    count_at(arena, loop, "fma"), count_at(arena, loop, "spills"));
    }
    print_table(&out, &table);
    return text_string(&out);
}
