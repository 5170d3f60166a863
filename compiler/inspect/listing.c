#include "inspect/listing.h"

#include "inspect/format.h"

#include <string.h>

enum { WIDTH = 100, INDENT = 13 };

// A labelled list whose items flow from line to line.
typedef struct {
    Text *out;
    const char *label, *separator;
    int column; // 0 before the first item
} Field;

static void add_item(Field *field, const char *item) {
    int width = screen_width(item);
    if (!field->column) {
        text_printf(field->out, "    %-*s", INDENT - 4, field->label);
        field->column = INDENT;
    } else if (field->column + width + 3 > WIDTH) {
        text_printf(field->out, "%s\n%*s", field->separator, INDENT, "");
        field->column = INDENT;
    } else {
        text_printf(field->out, "%s ", field->separator);
        field->column += 1 + (int)strlen(field->separator);
    }
    text_puts(field->out, item);
    field->column += width;
}

static void end_field(const Field *field) {
    text_puts(field->out, field->column ? "\n" : "");
}

static void print_sentence(Text *out, const char *label, const char *text) {
    Field field = {out, label, "", 0};
    for (size_t length; text && *text; text += length + strspn(text + length, " ")) {
        length = strcspn(text, " ");
        add_item(&field, arena_strndup(out->arena, text, length));
    }
    end_field(&field);
}

static void print_values(Text *out, const json_t *stage, const char *key, bool in_chain) {
    Field field = {out, key, ",", 0};
    FOR_EACH_IN (value, stage, key) {
        const char *layout = text_at(value, "layout");
        bool is_plain = strcmp(layout, "row-major") == 0;
        bool is_own = in_chain && strcmp(text_at(value, "memory"), "thread") == 0;
        add_item(&field, arena_printf(out->arena, "%s %s%s%s%s", text_at(value, "name"),
                                      *layout == '[' ? "" : text_at(value, "shape"),
                                      is_plain || *layout == '[' ? "" : " ", is_plain ? "" : layout,
                                      is_own ? " (local)" : ""));
    }
    end_field(&field);
}

static const char *cost_text(Arena *arena, const json_t *object) {
    const char *bytes = amount_text(arena, number_at(object, "bytes"), "B");
    double flops = number_at(object, "flops");
    return flops > 0 ? arena_printf(arena, "%s, %s", amount_text(arena, flops, "FLOP"), bytes)
                     : bytes;
}

static void print_stage(Text *out, const json_t *stage, bool in_chain) {
    const char *tile = text_at(stage, "tile"), *fallback = text_at(stage, "fallback");
    text_printf(out, "\n  %s: %s%s%s%s; %s\n", text_at(stage, "name"), text_at(stage, "algorithm"),
                tile ? ", tile " : "", tile ? tile : "",
                fallback ? arena_printf(out->arena, ", or %s if too few are zero", fallback) : "",
                cost_text(out->arena, stage));
    FOR_EACH_IN (line, stage, "lines")
        text_printf(out, "    %-*s%s:%.0f  %s\n", INDENT - 4, line_at ? "" : "model",
                    text_at(line, "file"), number_at(line, "line"), text_at(line, "text"));
    Field ops = {out, "ops", " +", 0};
    FOR_EACH_IN (op, stage, "ops")
        add_item(&ops, json_string_value(op));
    end_field(&ops);
    print_values(out, stage, "reads", in_chain);
    print_values(out, stage, "writes", in_chain);
    if (strcmp(text_at(stage, "anchor"), "map") == 0) // an anchor always starts a stage
        print_sentence(out, "alone", text_at(stage, "why_not_fused"));
}

static void print_kernel(Text *out, const json_t *kernel) {
    int band = (int)number_at(kernel, "band");
    text_printf(out, "\n==== %s: ", text_at(kernel, "name"));
    if (band)
        text_printf(out, "a chain, %d sample%s at a time", band, band > 1 ? "s" : "");
    else
        text_puts(out, "shared stages");
    text_printf(out, "; %s\n", cost_text(out->arena, kernel));
    print_sentence(out, "launch", text_at(kernel, "launch"));
    const char *why = text_at(kernel, "why_not_fused");
    if (why)
        print_sentence(
            out, "apart",
            arena_printf(out->arena, "from kernel %.0f: %s", number_at(kernel, "number") - 1, why));
    FOR_EACH_IN (stage, kernel, "stages")
        print_stage(out, stage, band);
}

const char *step_listing(Arena *arena, const json_t *description) {
    Text out = {.arena = arena};
    size_t stages = 0, kernels = json_array_size(json_object_get(description, "kernels"));
    text_printf(&out, "%s, from %s: one training step for %s, with N = %.0f samples\n",
                text_at(description, "model"), text_at(description, "file"),
                text_at(description, "target"), number_at(description, "batch"));
    FOR_EACH_IN (kernel, description, "kernels") {
        print_kernel(&out, kernel);
        stages += json_array_size(json_object_get(kernel, "stages"));
    }
    text_printf(&out, "\nkernels: %zu, stages: %zu; --kernel NAME prints the source of either\n",
                kernels, stages);
    return text_string(&out);
}
