#include "backend/model_file.h"

#include "backend/names.h"
#include "ir/print.h"
#include "support/resources.h"

#include <inttypes.h>
#include <string.h>

static const char *yes_no(bool value) {
    return value ? "true" : "false";
}

static const char *real(Arena *arena, double value) {
    return scalar_text(arena, scalar_constant(arena, value));
}

static const char *numbers(Arena *arena, const int64_t *values, int count) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%" PRId64, i ? ", " : "", values[i]);
    return arena_printf(arena, "{%s}", count ? text_string(&text) : "0");
}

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
    text_printf(out, "    {%s, %s, %" PRId64 ",\n     %d, %s, %d, %s, %s},\n",
                string_literal(arena, name), roles[tensor->role], tensor->offset,
                tensor->shape.rank, numbers(arena, tensor->shape.dims, tensor->shape.rank),
                stored.rank, numbers(arena, layout.split.dims, stored.rank),
                numbers(arena, strides, stored.rank));
}

static void print_tables(Text *out, const Program *program) {
    static const char *const kinds[] = {"SEED", "CONSTANT", "UNIFORM", "NORMAL"};
    int *entry = NEW_ARRAY(out->arena, int, program->tensors.count), entries = 0;
    text_puts(out,
              "// Name, role, offset; the shape in files; how that is split, and its strides.\n"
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
                    real(out->arena, step.a), real(out->arena, step.b),
                    step.kind == INIT_SEED ? step.seed - program->recipe.seed : 0);
    text_puts(out, "    {0},\n};\n\n");
}

static void print_cpu_check(Text *out, const char *const *features) {
    text_puts(out, "static const char *missing_cpu_feature(void) {\n");
    for (; *features; features++)
        text_printf(out, "    if (!__builtin_cpu_supports(\"%s\"))\n        return \"%s\";\n",
                    *features, *features);
    text_puts(out, "    return NULL;\n}\n\n");
}

static void print_step_limit(Text *out, const Recipe *recipe) {
    text_printf(out,
                "static double step_limit(const GcClock *clock) {\n"
                "    (void)clock;\n    return %s;\n}\n\n",
                recipe->step_limit ? scalar_text(out->arena, recipe->step_limit) : "INFINITY");
}

static void print_split(Text *out, const char *field, const Split *split) {
    text_printf(out,
                "    .%s = {.present = %s, .dataset = %s, .root = %s,\n"
                "        .train_files = %s, .shuffle = %s, .drop_last = %s},\n",
                field, yes_no(split->present), string_literal(out->arena, split->dataset),
                string_literal(out->arena, split->root), yes_no(split->train_files),
                yes_no(split->shuffle), yes_no(split->drop_last));
}

uint64_t text_digest(const Text *text) {
    uint64_t digest = UINT64_C(0xCBF29CE484222325); // FNV-1a
    for (size_t i = 0; i < text->length; i++)
        digest = (digest ^ (unsigned char)text->bytes[i]) * UINT64_C(0x100000001B3);
    return digest;
}

uint64_t program_digest(Arena *arena, const Program *program) {
    Text text = {.arena = arena};
    text_printf(&text, "%s%a", graph_text(program->train), program->recipe.max_grad_norm);
    FOR_EACH (node, program->train->nodes)
        for (int64_t i = 0; node->op == OP_TABLE && i < shape_elements(node->shape); i++)
            text_printf(&text, " %a", node->attr.table[i]);
    FOR_EACH (tensor, program->tensors)
        text_printf(&text, " %d", tensor->requires_grad ? tensor->group : -1);
    FOR_EACH (group, program->recipe.groups)
        text_printf(&text, " %s %s %a %a %a %a %d%d%d%d", scalar_text(arena, group.lr),
                    scalar_text(arena, group.momentum), group.square_decay, group.eps,
                    group.weight_decay, group.dampening, group.nesterov, group.amsgrad,
                    group.centered, group.maximize);
    return text_digest(&text);
}

static bool schedule_uses_epochs(const Recipe *recipe) {
    FOR_EACH (group, recipe->groups)
        if (scalar_uses(group.lr, SCALAR_EPOCHS) || scalar_uses(group.momentum, SCALAR_EPOCHS))
            return true;
    return false;
}

const char *print_model_file(Arena *arena, const Program *program, const Emitted *sizes,
                             uint64_t digest, int useful_threads, const char *const *features) {
    const Recipe *recipe = &program->recipe;
    Text out = {.arena = arena};
    text_printf(&out,
                "// %s, from %s: its tensors, how they start, and its recipe.\n"
                "// Generated by gradcc.%s\n"
                "#include \"runtime/core/model.h\"\n\n#include <math.h>\n\n",
                comment_text(arena, program->name), comment_text(arena, program->file_name),
                features ? " Compile it without the target's flags: it checks the CPU." : "");
    print_tables(&out, program);
    if (features)
        print_cpu_check(&out, features);
    print_step_limit(&out, recipe);
    text_printf(
        &out,
        "const GcModel gc_model = {\n"
        "    .name = %s,\n    .optimizer = \"%s\",\n"
        "    .tensors = tensors,\n    .tensor_count = sizeof tensors / sizeof *tensors - 1,\n"
        "    .init = init,\n    .init_count = sizeof init / sizeof *init - 1,\n",
        string_literal(arena, program->name), optimizer_name(recipe->optimizer));
    text_printf(&out, "    .state_bytes = %" PRId64 ",\n    .workspace_bytes = %" PRId64 ",\n",
                sizes->state_bytes, sizes->workspace_bytes);
    if (features)
        text_printf(&out, "    .thread_bytes = %" PRId64 ",\n    .useful_threads = %d,\n",
                    sizes->thread_bytes, useful_threads);
    text_printf(&out,
                "    .sample_rank = %d,\n    .sample_shape = %s,\n    .classes = %d,\n"
                "    .loss_is_sum = %s,\n    .train_batch = %d,\n    .evaluate_batch = %d,\n",
                recipe->sample.rank, numbers(arena, recipe->sample.dims, recipe->sample.rank),
                recipe->classes, yes_no(recipe->loss_is_sum), program->train->batch,
                program->evaluate->batch);
    text_printf(&out,
                "    .compiler = \"gradcc " GRADCC_VERSION "\",\n    .digest = \"%016" PRIx64
                "\",\n"
                "    .schedule_uses_epochs = %s,\n",
                digest, yes_no(schedule_uses_epochs(recipe)));
    print_split(&out, "train", &recipe->train);
    print_split(&out, "test", &recipe->test);
    text_printf(&out,
                "    .epochs = %d,\n    .epochs_fixed_by = %s,\n    .seed = %" PRIu64 "u,\n"
                "    .nominal_lr = %s,\n    .step_limit = step_limit,\n",
                recipe->epochs, string_literal(arena, recipe->epochs_fixed_by), recipe->seed,
                real(arena, recipe->nominal_lr));
    text_puts(&out, features
                        ? "    .missing_cpu_feature = missing_cpu_feature,\n"
                          "    .step = gc_model_step,\n    .evaluate = gc_model_evaluate,\n};\n"
                        : "    .accelerator = &gc_cuda,\n};\n");
    return text_string(&out);
}

void add_kernel_headers(Arena *arena, Emitted *emitted, const char *target) {
    const char *folders[] = {"templates/common/",
                             arena_printf(arena, "templates/%s/kernels/", target)};
    for (int i = 0; i < resource_count; i++) {
        for (int f = 0; f < COUNT_OF(folders); f++) {
            size_t length = strlen(folders[f]);
            if (strncmp(resources[i].path, folders[f], length) == 0)
                PUSH(arena, emitted->files,
                     (EmittedFile){arena_printf(arena, "kernels/%s", resources[i].path + length),
                                   resources[i].text});
        }
    }
}
