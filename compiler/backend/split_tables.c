#include "backend/split_tables.h"

#include "backend/literals.h"
#include "backend/names.h"

#include <inttypes.h>

enum { INDICES_PER_LINE = 12 };

static void print_count(Text *out, const char *name, int count) {
    if (count)
        text_printf(out, ", .%s = %d", name, count);
}

static void print_transform(Text *out, const GcTransform *step) {
#define ROW(kind, is_random) #kind,
    static const char *const kinds[] = {GC_TRANSFORM_KINDS(ROW)};
#undef ROW
    static const char *const filters[] = {"NEAREST", "LANCZOS", "BILINEAR",
                                          "BICUBIC", "BOX",     "HAMMING"};
    static const char *const paddings[] = {"CONSTANT", "EDGE", "REFLECT", "SYMMETRIC"};
    text_printf(out, "    {.kind = GC_%s, .chance = %s", kinds[step->kind],
                double_literal(out->arena, step->chance));
    print_count(out, "height", step->height);
    print_count(out, "width", step->width);
    print_count(out, "channels", step->channels);
    print_count(out, "members", step->members);
    print_count(out, "longest", step->longest);
    print_count(out, "pads_if_needed", step->pads_if_needed);
    print_count(out, "effect", (int)step->effect);
    if (step->filter)
        text_printf(out, ", .filter = GC_%s", filters[step->filter]);
    if (step->padding)
        text_printf(out, ", .padding = GC_PAD_%s", paddings[step->padding]);
    const int *edges = step->edges;
    if (edges[0] || edges[1] || edges[2] || edges[3])
        text_printf(out, ", .edges = {%d, %d, %d, %d}", edges[0], edges[1], edges[2], edges[3]);
    if (step->fill[0] || step->fill[1] || step->fill[2])
        text_printf(out, ", .fill = {%d, %d, %d}", step->fill[0], step->fill[1], step->fill[2]);
    int ranges = GC_RANGES;
    while (ranges && step->ranges[ranges - 1][0] == 0 && step->ranges[ranges - 1][1] == 0)
        ranges--;
    for (int at = 0; at < ranges; at++)
        text_printf(out, "%s{%s, %s}", at ? ", " : ",\n     .ranges = {",
                    double_literal(out->arena, step->ranges[at][0]),
                    double_literal(out->arena, step->ranges[at][1]));
    text_puts(out, ranges ? "}},\n" : "},\n");
}

// Prints the function, and adds the field that names it to the subset's row.
static void print_bound(Text *out, Text *row, const char *subset, const char *name, GcBound bound) {
    if (!bound.of)
        return;
    text_printf(out,
                "static double %s_%s(const void *context, double count) {\n"
                "    const GcClock *clock = &(GcClock){.train_samples = count};\n"
                "    (void)context, (void)clock;\n    return %s;\n}\n\n",
                subset, name, scalar_text(out->arena, bound.context));
    text_printf(row, ",\n     .%s = {.of = %s_%s}", name, subset, name);
}

static void print_subset(Text *out, Text *row, const char *name, const GcSubset *subset) {
    text_printf(row, "    {.permutes = %s, .seed = %" PRIu64 "u, .skipped_words = %" PRId64,
                bool_literal(subset->permutes), subset->seed, subset->skipped_words);
    if (subset->index_count) {
        text_printf(out, "static const int32_t %s_indices[] = {", name);
        for (int at = 0; at < subset->index_count; at++)
            text_printf(out, "%s%d,", at % INDICES_PER_LINE ? " " : "\n    ", subset->indices[at]);
        text_puts(out, "\n};\n\n");
        text_printf(row, ",\n     .indices = %s_indices, .index_count = %d", name,
                    subset->index_count);
    }
    print_bound(out, row, name, "first", subset->first);
    print_bound(out, row, name, "end", subset->end);
    print_bound(out, row, name, "total", subset->total);
    text_puts(row, "},\n");
}

void print_split_tables(Text *out, const char *field, const Split *split) {
    Text rows = {.arena = out->arena};
    for (int at = 0; at < split->subsets.count; at++)
        print_subset(out, &rows, arena_printf(out->arena, "%s_subset_%d", field, at),
                     &split->subsets.items[at]);
    if (split->subsets.count)
        text_printf(out, "static const GcSubset %s_subsets[] = {\n%s};\n\n", field,
                    text_string(&rows));
    if (!split->transforms.count)
        return;
    text_printf(out, "static const GcTransform %s_transforms[] = {\n", field);
    FOR_EACH (step, split->transforms)
        print_transform(out, &step);
    text_puts(out, "};\n\n");
}

void print_split(Text *out, const char *field, const Split *split) {
    text_printf(out,
                "    .%s = {.present = %s, .dataset = %s, .root = %s,\n"
                "        .train_files = %s, .shuffle = %s, .drop_last = %s",
                field, bool_literal(split->present), string_literal(out->arena, split->dataset),
                string_literal(out->arena, split->root), bool_literal(split->train_files),
                bool_literal(split->shuffle), bool_literal(split->drop_last));
    print_count(out, "classes", split->classes);
    if (split->subsets.count)
        text_printf(out, ",\n        .subsets = %s_subsets, .subset_count = %d", field,
                    split->subsets.count);
    if (split->transforms.count)
        text_printf(out, ",\n        .transforms = %s_transforms, .transform_count = %d", field,
                    split->transforms.count);
    text_puts(out, "},\n");
}
