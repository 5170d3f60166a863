#include "backend/state_tables.h"

#include "backend/literals.h"
#include "backend/names.h"

#include <inttypes.h>
#include <math.h>

static void print_tensor(Text *out, const Tensor *tensor, const char *name) {
    static const char *const roles[] = {"GC_PARAMETER", "GC_BUFFER", "GC_OPTIMIZER_STATE"};
    Arena *arena = out->arena;
    Layout layout = tensor->layout;
    if (!layout.split.rank)
        layout = (Layout){.split = SHAPE(shape_elements(tensor->shape))};
    Shape stored = shape_permute(layout.split, layout.order);
    int64_t strides[MAX_RANK];
    for (int i = 0; i < stored.rank; i++)
        strides[layout.order[i]] = shape_product(stored, i + 1, stored.rank);
    text_printf(out, "    {%s, %s, %" PRId64 ",\n     %d, %s, %d, %s, %s, %s},\n",
                string_literal(arena, name), roles[tensor->role], tensor->offset,
                tensor->shape.rank, list_literal(arena, tensor->shape.dims, tensor->shape.rank),
                stored.rank, list_literal(arena, layout.split.dims, stored.rank),
                list_literal(arena, strides, stored.rank), bool_literal(tensor->is_count));
}

const bool *lasting_steps(Arena *arena, const Program *program) {
    bool *lasts = NEW_ARRAY(arena, bool, program->init.count);
    bool *replaced = NEW_ARRAY(arena, bool, program->tensors.count);
    for (int at = program->init.count - 1; at >= 0; at--) {
        InitStep step = program->init.items[at];
        lasts[at] = step.tensor && !replaced[step.tensor->index];
        if (lasts[at] && step.kind != INIT_AFFINE && step.kind != INIT_NEW_HEAD)
            replaced[step.tensor->index] = true;
    }
    return lasts;
}

// The assembler copies the file into the program.
static void print_pack(Text *out, const Program *program) {
    FOR_EACH (step, program->init) {
        if (step.kind != INIT_LOAD || !step.source->pack)
            continue;
        text_printf(out,
                    "// The values that the model file loads, as row-major floats.\n"
                    "__asm__(\".pushsection .rodata.loaded, \\\"a\\\"\\n.balign 64\\n\"\n"
                    "        \"gc_loaded: .incbin \\\"%s\\\"\\n.popsection\");\n"
                    "extern const float gc_loaded[];\n\n",
                    step.source->pack);
        return;
    }
}

static void print_values(Text *out, InitStep step) {
    text_puts(out, ", .values = (const float[]){");
    for (int64_t i = 0; i < step.count; i++) {
        float value = step.values[i];
        text_printf(out, "%s%s,", i % 6 ? " " : "\n        ",
                    isfinite(value) ? text_of_real(out->arena, value, false)
                    : isnan(value)  ? "NAN"
                    : value > 0     ? "INFINITY"
                                    : "-INFINITY");
    }
    text_puts(out, "}");
}

static void print_step(Text *out, InitStep step, int entry, uint64_t run_seed) {
    static const char *const kinds[] = {"SEED",   "REWIND",       "CONSTANT",   "UNIFORM",
                                        "NORMAL", "TRUNC_NORMAL", "ORTHOGONAL", "AFFINE",
                                        "VALUES", "LOAD",         "NEW_HEAD"};
    Arena *arena = out->arena;
    text_printf(out, "    {.kind = GC_INIT_%s, .tensor = %d", kinds[step.kind], entry);
    if (step.kind == INIT_SEED)
        text_printf(out, ", .seed = %" PRIu64 "u", step.seed - run_seed);
    if (step.kind >= INIT_CONSTANT && step.kind <= INIT_AFFINE)
        text_printf(out, ", .count = %" PRId64 ", .a = %s, .b = %s", step.count,
                    double_literal(arena, step.a), double_literal(arena, step.b));
    if (step.kind == INIT_TRUNC_NORMAL)
        text_printf(out, ", .low = %s, .high = %s", double_literal(arena, step.low),
                    double_literal(arena, step.high));
    if (step.kind == INIT_ORTHOGONAL)
        text_printf(out, ", .rows = %" PRId64, step.rows);
    if (step.norms)
        text_printf(out, ", .norms = %" PRId64, step.norms);
    if (step.kind == INIT_VALUES)
        print_values(out, step);
    if (step.kind == INIT_LOAD && step.source->pack)
        text_printf(out, ", .values = gc_loaded + %" PRId64, step.source->position);
    text_puts(out, "},\n");
}

void print_state_tables(Text *out, const Program *program) {
    int *entry = NEW_ARRAY(out->arena, int, program->tensors.count), entries = 0;
    text_puts(out, "// Name, role, offset; the shape in files; how that is split, and its strides; "
                   "whether it counts.\n"
                   "static const GcTensor tensors[] = {\n");
    FOR_EACH (tensor, program->tensors) {
        entry[tensor->index] = entries;
        entries += tensor->names.count;
        FOR_EACH (name, tensor->names)
            print_tensor(out, tensor, name);
    }
    text_puts(out, "    {0},\n};\n\n");
    print_pack(out, program);
    text_puts(out, "static const GcInitStep init[] = {\n");
    const bool *lasts = lasting_steps(out->arena, program);
    for (int at = 0; at < program->init.count; at++) {
        InitStep step = program->init.items[at];
        if (lasts[at] || step.kind <= INIT_REWIND || init_draws(step.kind))
            print_step(out, step, lasts[at] ? entry[step.tensor->index] : -1, program->recipe.seed);
    }
    text_puts(out, "    {0},\n};\n\n");
}
