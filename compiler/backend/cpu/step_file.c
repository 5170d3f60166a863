#include "backend/cpu/step_file.h"

#include "backend/exchange_text.h"
#include "backend/printer.h"
#include "ir/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A printer is the first member of one of these.
typedef struct {
    Printer printer;
    const StepFile *file;
} CpuPrinter;

static const StepFile *file_of(const Printer *p) {
    return ((const CpuPrinter *)p)->file;
}

static const char *scalar_call(Printer *p, const char *label, const Scalar *scalar) {
    const char *text = scalar_text(p->arena, scalar);
    if (scalar->kind == SCALAR_CONSTANT)
        return text;
    const char *name = find_definition(p->scalars, text);
    if (!name) {
        name = unique_name(&p->names, arena_printf(p->arena, "%s_now", label));
        PUSH(p->arena, p->scalars, (Definition){text, name});
        text_printf(&p->constants,
                    "\nstatic double %s(const GcClock *clock) {\n    return %s;\n}\n", name, text);
    }
    return arena_printf(p->arena, "%s(&step->clock)", name);
}

static const char *address(Printer *p, const char *type, const char *memory, int64_t offset) {
    return arena_printf(p->arena, "(%s *)(step->%s + %" PRId64 ")", type, memory, offset);
}

static const char *const memories[] = {
    [SPACE_WORKSPACE] = "workspace", [SPACE_TEAM] = "team_memory", [SPACE_WORKER] = "own_memory"};

static void declare_pointer(Printer *p, const Node *value, const char *name) {
    if (!is_new_in_kernel(p, name))
        return;
    const Buffer *buffer = p->plan->buffer[value->id];
    const char *type = c_type(value->dtype), *memory = buffer ? memories[buffer->space] : "state";
    if (value->attr.partial && p->plan->producer[value->id]->kernel != p->kernel)
        memory = "first_memory";
    const char *at = address(p, type, memory, buffer ? buffer->offset : value->attr.tensor->offset);
    FOR_EACH (owned, file_of(p)->ownership.tensors)
        if (owned.tensor == value->attr.tensor)
            at = arena_printf(p->arena, "owned_floats(step, owned[%d])", owned_at);
    text_printf(&p->pointers, "    %s *%s = %s;\n", type, name, at);
}

// Moves a pointer to the whole batch on to the band.
static const char *at_band(Printer *p, const char *pointer, int64_t sample_elements) {
    if (!p->kernel->band)
        return pointer;
    if (sample_elements == 1)
        return arena_printf(p->arena, "%s + chain.first", pointer);
    return arena_printf(p->arena, "%s + chain.first * %" PRId64, pointer, sample_elements);
}

static const char *value_pointer(Printer *p, const Node *value) {
    if (value->op == OP_SAMPLES || value->op == OP_LABELS)
        return arena_printf(p->arena, "%sstep->%s",
                            value->dtype == DTYPE_F32 ? "(const float *)" : "",
                            op_table[value->op].name);
    if (value->op == OP_RESULT && value->attr.result != RESULT_OUTPUT)
        return arena_printf(p->arena, "&step->result->%s", result_name(value->attr.result));
    if (value->op == OP_RESULT)
        return at_band(p, "step->outputs", shape_sample_elements(value->shape));
    const char *name = value_name(p, value);
    if (value->op != OP_TABLE)
        declare_pointer(p, value, name);
    bool whole_batch = value->shape.batched && p->plan->buffer[value->id]->space == SPACE_WORKSPACE;
    return whole_batch ? at_band(p, name, shape_sample_elements(value->shape)) : name;
}

static const char *argument_value(Printer *p, Argument argument) {
    const Buffer *scratch = argument.scratch;
    switch (argument.kind) {
    case ARGUMENT_READ:
    case ARGUMENT_WRITE:
        return value_pointer(p, argument.node);
    case ARGUMENT_SCRATCH:
        return scratch ? address(p, "float", memories[scratch->space], scratch->offset) : NULL;
    case ARGUMENT_SCALAR:
        return arena_printf(p->arena, "(float)%s",
                            scalar_call(p, argument.name, argument.node->attr.scalar));
    case ARGUMENT_RANDOM_KEY:
        return key_for_rank(p->plan, argument.node,
                            arena_printf(p->arena, "random_key(step->seed, step->clock.step, %d)",
                                         argument.node->attr.stream),
                            "step->clock.");
    case ARGUMENT_INDICES:
        return at_band(p, "step->indices", 1);
    case ARGUMENT_FIRST:
        return p->kernel->band ? "chain.first" : "0";
    case ARGUMENT_IS_FIRST:
        return "chain.band.is_first";
    case ARGUMENT_PARTS:
        return "step->parts";
    case ARGUMENT_PART_BYTES:
        return "THREAD_BYTES";
    }
    return NULL;
}

static void print_call(Printer *p, Text *out, int indent, const Stage *stage, Routine *routine,
                       const char *label) {
    const char *name = print_routine(p, stage, routine, label);
    bool in_band = p->kernel->band && !routine->rows_without_batch;
    text_printf(out, "%*s%s((%s_args)", indent, "", name, name);
    print_arguments(p, out, indent, routine, argument_value);
    text_puts(out, ", ");
    if (in_band)
        text_puts(out, "chain.band);\n");
    else if (routine->rows_without_batch)
        text_printf(out, "whole(step, %" PRId64 "));\n", routine->rows_without_batch);
    else
        text_puts(out, "whole(step, step->rows));\n");
}

// 0 if the routine has no such constant.
static long constant_of(const Routine *routine, const char *name) {
    const char *at = strstr(text_string(&routine->constants), name);
    return at ? strtol(at + strlen(name), NULL, 10) : 0;
}

// The part of the result that the innermost loop holds in registers.
static const char *tile_text(Printer *p, const Routine *routine) {
    long rows = constant_of(routine, " TILE_ROWS = "),
         columns = constant_of(routine, " TILE_VECTORS = ") * file_of(p)->cpu->lanes;
    if (!columns)
        columns = constant_of(routine, " TILE_COLUMNS = ");
    return columns ? arena_printf(p->arena, "%ldx%ld", rows ? rows : 1, columns) : NULL;
}

static const char *condition_text(Printer *p, const Lowering *lowering) {
    const char *terms[] = {value_pointer(p, lowering->stage->inputs.items[0]),
                           p->kernel->band ? "chain.band.rows" : "step->rows"};
    return text_substitute(p->arena, lowering->condition, terms);
}

static void print_prepare(Printer *p, Text *out, Lowering *lowering, const char *label) {
    bool is_conditional = weight_is_constant(lowering) || lowering->condition;
    if (is_conditional)
        text_printf(out, "    if (!%s)\n",
                    weight_is_constant(lowering) ? "step->is_packed" : condition_text(p, lowering));
    print_call(p, out, is_conditional ? 8 : 4, lowering->stage, &lowering->prepare,
               arena_printf(p->arena, "%s_pack", label));
    text_printf(out, "    lap(step, %d, GC_LAP_PACKING);\n", lowering->stage->position);
}

static void print_stage(Printer *p, Text *out, Lowering *lowering, const char *label) {
    const Stage *stage = lowering->stage;
    int indent = p->kernel->band ? 8 : 4;
    if (lowering->condition) {
        text_printf(out, "%*sif (%s)\n", indent, "", condition_text(p, lowering));
        print_call(p, out, indent + 4, stage, &lowering->main, label);
        text_printf(out, "%*selse\n", indent, "");
        print_call(p, out, indent + 4, stage, &lowering->fallback,
                   arena_printf(p->arena, "%s_dense", label));
    } else {
        print_call(p, out, indent, stage, &lowering->main, label);
    }
    StageOutline *seen = &p->outline.stages[stage->position];
    seen->main = &lowering->main;
    seen->fallback = lowering->fallback.template_name;
    seen->tile = tile_text(p, &lowering->main);
    if (p->kernel->band)
        text_printf(out, "        end_stage(step, %d, chain);\n", stage->position);
    else
        text_printf(out, "    lap(step, %d, GC_LAP_WORK);\n", stage->position);
}

static const char *print_kernel(Printer *p, const Kernel *kernel, int number) {
    start_kernel(p, kernel);
    Text prepare = {.arena = p->arena}, calls = {.arena = p->arena};
    FOR_EACH (stage, kernel->stages) {
        Lowering *lowering = &file_of(p)->lowerings[stage->position];
        const char *label = stage_label(p->arena, stage);
        if (lowering->prepare.template_name)
            print_prepare(p, &prepare, lowering, label);
        print_stage(p, &calls, lowering, label);
    }

    const char *name = kernel_name(p, number);
    Text *out = &p->code;
    if (kernel->band)
        text_printf(out,
                    "\n// ==== Kernel %d: each worker takes its samples through these stages, %d "
                    "at a time.\n",
                    number, kernel->band);
    else
        text_printf(out,
                    "\n// ==== Kernel %d: the workers share each stage; none depends on another.\n",
                    number);
    text_printf(out, "KERNEL void %s(const Step *step) {\n%s\n", name, text_string(&p->pointers));
    if (prepare.length)
        text_printf(out, "%s    wait_for_all(step, %d);\n", text_string(&prepare),
                    kernel->stages.items[0]->position);
    if (kernel->band)
        text_printf(out,
                    "    for (Chain chain = first_band(step, %d); chain.band.rows; chain = "
                    "next_band(chain)) {\n"
                    "%s    }\n}\n",
                    kernel->band, text_string(&calls));
    else
        text_printf(out, "%s}\n", text_string(&calls));
    return name;
}

static void print_run_step(Printer *p, const char *steps) {
    const StepFile *file = file_of(p);
    const Recipe *recipe = &file->program->recipe;
    text_printf(&p->code, "\nKERNEL void run_step(const Step *step) {\n%s", steps);
    if (file->training && recipe->groups.count)
        text_printf(
            &p->code,
            "    if (step->team.rank + 1 == step->team.size)\n        step->result->lr = %s;\n",
            scalar_call(p, "lr", group_rate(p->arena, &recipe->groups.items[0])));
    text_puts(&p->code, "}\n\n");
}

static void print_entry(Printer *p) {
    const StepFile *file = file_of(p);
    const Recipe *recipe = &file->program->recipe;
    int count = file->ownership.tensors.count;
    const char *owned = arena_printf(p->arena, "%s, %d", count ? "owned" : "NULL", count);
    text_printf(&p->code,
                "void gc_model_%s(const GcContext *context, const GcSamples *samples,\n"
                "    GcBatchResult *results%s) {\n"
                "    StepFunction function = {run_step, BATCH, THREAD_BYTES, %d, %d, %s, %s};\n"
                "    run_batches(function, context, samples, results, %s);\n}\n",
                file->training ? "step" : "evaluate", file->training ? "" : ", float *outputs",
                recipe->classes,
                (int)(shape_elements(recipe->sample) *
                      dtype_bytes(recipe->sample_is_float ? DTYPE_F32 : DTYPE_U8)),
                file->training ? "true" : "false", owned, file->training ? "NULL" : "outputs");
}

static void print_owned(const Printer *p, Text *out) {
    const Ownership *ownership = &file_of(p)->ownership;
    if (!ownership->tensors.count)
        return;
    text_puts(out, "\nstatic const Owned owned[] = {\n");
    FOR_EACH (each, ownership->tensors)
        text_printf(out, "    {%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 ", %d},\n",
                    each.tensor->offset, each.copy->offset, each.shape.dims[0], each.shape.dims[1],
                    each.unit);
    text_puts(out, "};\n");
}

static const char *whole_text(const Printer *p) {
    Arena *arena = p->arena;
    const StepFile *file = file_of(p);
    Text out = {.arena = arena};
    text_printf(
        &out,
        "// %s, from %s: %s. Generated by gradcc for %s.\n"
        "// Start from run_step, at the end. Images are channels-last, and N is the batch.\n"
        "#define LANES %d\n",
        comment_text(arena, file->program->name), comment_text(arena, file->program->file_name),
        file->training ? "one training step" : "evaluation", file->cpu->name, file->cpu->lanes);
    text_printf(&out,
                "#include \"kernels/kernels.h\"\n\nenum { BATCH = %d };\n#define THREAD_BYTES "
                "((size_t)%" PRId64 ")\n",
                p->plan->graph->batch, file->thread_bytes);
    print_owned(p, &out);
    text_puts(&out, text_string(&p->constants));
    text_puts(&out, text_string(&p->code));
    return text_string(&out);
}

// A kernel's lines in run_step, and how much code stands before its own.
typedef struct {
    const char *calls;
    size_t code_before;
} KernelCall;

static int part_count(const Printer *p) {
    enum { BYTES_OF_A_PART = 300000, MOST_PARTS = 8 }; // each part parses the whole file
    int64_t most = clamp(p->plan->kernels.count, 1, MOST_PARTS);
    return file_of(p)->in_parts ? (int)clamp((int64_t)p->code.length / BYTES_OF_A_PART, 1, most)
                                : 1;
}

// Each part calls a run of kernels. All else is static, so the C compiler drops what a part does
// not reach. Returns the lines that call the parts.
static const char *print_parts(Printer *p, const char *stem, const KernelCall *kernels, int parts) {
    size_t total = p->code.length;
    Text calls = {.arena = p->arena};
    text_printf(
        &p->code,
        "\n// This file is compiled in parts, at the same time: %s_2.c includes it for part 2.\n"
        "#ifndef PART\n#define PART 1\n#endif\n",
        stem);
    for (int part = 1, at = 0; part <= parts; part++) {
        const char *name = arena_printf(p->arena, "gc_%s_part_%d", stem, part);
        text_printf(&calls, "    %s(step);\n", name);
        text_printf(&p->code,
                    "\nvoid %s(const Step *step);\n#if PART == %d\nvoid %s(const Step *step) {\n",
                    name, part, name);
        int end = p->plan->kernels.count - (parts - part); // leaves a kernel for each later part
        do
            text_puts(&p->code, kernels[at++].calls);
        while (at < end && kernels[at].code_before < total * (size_t)part / (size_t)parts);
        text_puts(&p->code, "}\n#endif\n");
    }
    return text_string(&calls);
}

static void print_barrier(Text *out, const StepFile *file, int index) {
    const Kernel *kernel = file->plan->kernels.items[index];
    if (file->ownership.saves_barriers && index + 1 == file->plan->kernels.count)
        return;
    if (file->ownership.saves_barriers && index == 0)
        text_puts(
            out,
            "    if (step->parts < step->team.size) // else each goes on with its own rows\n    ");
    text_printf(out, "    wait_for_all(step, %d);\n",
                kernel->stages.items[kernel->stages.count - 1]->position);
}

void add_step_files(Arena *arena, const StepFile *file, Emitted *emitted) {
    const Plan *plan = file->plan;
    Dialect dialect = {
        "templates/cpu/$0.c", "static const", OVERREAD_BYTES / 4, {file->cpu->lanes, false}};
    CpuPrinter cpu = {printer_create(arena, dialect, file->program, plan), file};
    Printer *p = &cpu.printer;
    KernelCall *kernels = NEW_ARRAY(arena, KernelCall, plan->kernels.count);
    Text steps = {.arena = arena};
    FOR_EACH (kernel, plan->kernels) {
        size_t code_before = p->code.length;
        Text calls = {.arena = arena};
        text_printf(&calls, "    %s(step);\n", print_kernel(p, kernel, kernel_at + 1));
        print_barrier(&calls, file, kernel_at);
        print_exchange(&calls, plan, kernel_at);
        kernels[kernel_at] = (KernelCall){text_string(&calls), code_before};
        text_puts(&steps, text_string(&calls));
    }
    const char *stem = file->training ? "step" : "evaluate";
    int parts = part_count(p);
    print_run_step(p, parts > 1 ? print_parts(p, stem, kernels, parts) : text_string(&steps));
    text_puts(&p->code, parts > 1 ? "#if PART == 1\n" : "");
    print_entry(p);
    text_puts(&p->code, parts > 1 ? "#endif\n" : "");
    if (file->training)
        emitted->step = p->outline;

    PUSH(arena, emitted->files, (EmittedFile){arena_printf(arena, "%s.c", stem), whole_text(p)});
    for (int part = 2; part <= parts; part++)
        PUSH(
            arena, emitted->files,
            (EmittedFile){arena_printf(arena, "%s_%d.c", stem, part),
                          arena_printf(arena, "#define PART %d\n#include \"%s.c\"\n", part, stem)});
}
