#include "backend/state_tables.h"

#include "backend/literals.h"
#include "backend/names.h"

#include <inttypes.h>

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

void print_state_tables(Text *out, const Program *program) {
    static const char *const kinds[] = {"SEED", "CONSTANT", "UNIFORM", "NORMAL"};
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
    text_puts(out, "    {0},\n};\n\n// Kind, tensor, count, two parameters, seed.\n"
                   "static const GcInitStep init[] = {\n");
    FOR_EACH (step, program->init)
        text_printf(out, "    {GC_INIT_%s, %d, %" PRId64 ", %s, %s, %" PRIu64 "u},\n",
                    kinds[step.kind], step.tensor ? entry[step.tensor->index] : -1, step.count,
                    double_literal(out->arena, step.a), double_literal(out->arena, step.b),
                    step.kind == INIT_SEED ? step.seed - program->recipe.seed : 0);
    text_puts(out, "    {0},\n};\n\n");
}
