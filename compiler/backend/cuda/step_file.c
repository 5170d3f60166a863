#include "backend/cuda/step_file.h"

#include "backend/exchange_text.h"
#include "backend/model_file.h"
#include "backend/printer.h"
#include "ir/print.h"

#include <assert.h>
#include <inttypes.h>

typedef struct {
    Printer printer;      // first, so that callbacks can find the rest
    Text fields, setters; // of the struct Values
    Text launches;
    int64_t most_tickets;

    // Of the kernel being printed.
    const Launch *launch;
    bool uses_values;
    int64_t tickets;
    Text tilings, calls;
    LIST(const char *) tiling_names;
} CudaPrinter;

// Something that the host works out once a step.
static const char *step_value(CudaPrinter *cuda, const char *type, const char *label,
                              const char *text) {
    Printer *p = &cuda->printer;
    const char *name = find_definition(p->scalars, text);
    if (!name) {
        name = unique_name(&p->names, arena_printf(p->arena, "%s_now", label));
        PUSH(p->arena, p->scalars, (Definition){text, name});
        text_printf(&cuda->fields, "    %s%s;\n", type, name);
        text_printf(&cuda->setters, "    values->%s = %s;\n", name, text);
    }
    cuda->uses_values = true;
    return arena_printf(p->arena, "values->%s", name);
}

// Moves a pointer to the whole batch on to a chain's sample.
static const char *at_sample(Printer *p, const char *pointer, int64_t sample_elements) {
    if (!p->kernel->band)
        return pointer;
    if (sample_elements == 1)
        return arena_printf(p->arena, "%s + sample", pointer);
    return arena_printf(p->arena, "%s + sample * %" PRId64, pointer, sample_elements);
}

// `memory` is the Buffer or the Tensor.
static const char *offset_text(Printer *p, const void *memory, int64_t offset) {
    const Launch *launch = ((CudaPrinter *)p)->launch;
    return launch->takes_offsets
               ? arena_printf(p->arena, "step.offsets[%d]", slot_of_memory(launch, memory))
               : arena_printf(p->arena, "%" PRId64, offset);
}

static const char *scratch_pointer(Printer *p, const Buffer *buffer) {
    return arena_printf(p->arena, "(float *)(step.workspace + %s)",
                        offset_text(p, buffer, buffer->offset));
}

static const char *value_pointer(Printer *p, const Node *value) {
    if (value->op == OP_SAMPLES || value->op == OP_LABELS)
        return arena_printf(p->arena, "%sbatch.%s",
                            value->dtype == DTYPE_F32 ? "(const float *)" : "",
                            op_table[value->op].name);
    if (value->op == OP_RESULT && value->attr.result != RESULT_OUTPUT)
        return arena_printf(p->arena, "&batch.result->%s", result_name(value->attr.result));
    if (value->op == OP_RESULT)
        return at_sample(p, "batch.outputs", shape_sample_elements(value->shape));

    const char *name = value_name(p, value), *type = stored_type(value);
    const Buffer *buffer = p->plan->buffer[value->id];
    bool is_own = buffer && buffer->space == SPACE_TEAM;
    if (value->op != OP_TABLE && is_new_in_kernel(p, name))
        text_printf(&p->pointers, "    %s *%s = (%s *)(%s + %s);\n", type, name, type,
                    is_own   ? "own_memory"
                    : buffer ? "step.workspace"
                             : "step.state",
                    buffer ? offset_text(p, buffer, buffer->offset)
                           : offset_text(p, value->attr.tensor, value->attr.tensor->offset));
    bool whole_batch = value->shape.batched && !is_own;
    return whole_batch ? at_sample(p, name, shape_sample_elements(value->shape)) : name;
}

static const char *argument_value(Printer *p, Argument argument) {
    const Node *node = argument.node;
    switch (argument.kind) {
    case ARGUMENT_SCALAR:
        return step_value(
            (CudaPrinter *)p, argument.type, argument.name,
            arena_printf(p->arena, "(float)%s", scalar_text(p->arena, node->attr.scalar)));
    case ARGUMENT_RANDOM_KEY:
        return step_value((CudaPrinter *)p, argument.type, "key",
                          key_for_rank(p->plan, node,
                                       arena_printf(p->arena, "random_key(seed, clock->step, %d)",
                                                    node->attr.stream),
                                       "clock->"));
    case ARGUMENT_SCRATCH:
        return scratch_pointer(p, argument.scratch);
    case ARGUMENT_INDICES:
        return at_sample(p, "batch.indices", 1);
    case ARGUMENT_FIRST:
        return p->kernel->band ? "sample" : "0";
    default:
        assert(argument.kind == ARGUMENT_READ || argument.kind == ARGUMENT_WRITE);
        return value_pointer(p, node);
    }
}

// Returns the name of the type, which takes the variant's number.
static const char *print_tilings(CudaPrinter *cuda, const Lowering *lowering, const char *label,
                                 int variants) {
    Printer *p = &cuda->printer;
    const char *name = unique_name(&p->names, arena_printf(p->arena, "%s_tiles", label));
    text_printf(&cuda->tilings, "template <int V> using %s = OneOf<V", name);
    for (int v = 0; v < variants; v++)
        text_printf(&cuda->tilings, ",\n    %s", tiling_type(p->arena, lowering->tilings[v]));
    text_puts(&cuda->tilings, ">;\n");
    PUSH(p->arena, cuda->tiling_names, name);
    return name;
}

static void print_chained_call(CudaPrinter *cuda, Lowering *lowering) {
    Printer *p = &cuda->printer;
    const Stage *stage = lowering->stage;
    const char *name = print_routine(p, stage, &lowering->routine, stage_label(p->arena, stage));
    text_printf(&cuda->calls, "%s    %s(", cuda->calls.length ? "    block_barrier();\n" : "",
                name);
    print_arguments(p, &cuda->calls, 4, &lowering->routine, argument_value);
    text_puts(&cuda->calls, ", one_sample());\n");
}

static const char *print_rider(Printer *p, Lowering *total) {
    const char *label = arena_printf(p->arena, "%s_rider", stage_label(p->arena, total->stage));
    return print_routine(p, total->stage, &total->rider, label);
}

// Each rider takes the next as its last argument.
static void print_riders(CudaPrinter *cuda, const Lowering *lowering) {
    Printer *p = &cuda->printer;
    if (lowering->riders.count && lowering->useful_tilings && !lowering->parts)
        text_puts(&cuda->calls, ", {}");
    FOR_EACH (total, lowering->riders) {
        text_printf(&cuda->calls, ", %s(", print_rider(p, total));
        print_arguments(p, &cuda->calls, 8, &total->rider, argument_value);
    }
    for (int i = 0; i < lowering->riders.count; i++)
        text_puts(&cuda->calls, ")");
}

static void print_shared_call(CudaPrinter *cuda, Lowering *lowering, int variants) {
    Printer *p = &cuda->printer;
    Text *out = &cuda->calls;
    Routine *routine = &lowering->routine;
    const char *label = stage_label(p->arena, lowering->stage);
    const char *name = print_routine(p, lowering->stage, routine, label);
    text_printf(out, "    %sif (blocks.take(", out->length ? "else " : "");
    if (lowering->useful_tilings) {
        const char *tiles = print_tilings(cuda, lowering, label, variants);
        text_printf(out, "%s<V>::BLOCKS))\n        %s<%s<V>>(", tiles, name, tiles);
    } else {
        text_printf(out, "%" PRId64 "))\n        %s(", lowering->blocks, name);
    }
    print_arguments(p, out, 8, routine, argument_value);
    if (routine->rows_without_batch)
        text_printf(out, ", blocks.band(%" PRId64 ")", routine->rows_without_batch);
    else
        text_puts(out, ", blocks.band(batch.rows)");
    if (lowering->parts)
        text_printf(out, ", {%s, step.tickets + %" PRId64 "}", scratch_pointer(p, lowering->parts),
                    cuda->tickets);
    print_riders(cuda, lowering);
    text_puts(out, ");\n");
    cuda->tickets += lowering->tickets;
}

static void print_head(CudaPrinter *cuda, const Launch *launch, const char *name, int number) {
    Text *out = &cuda->printer.code;
    text_printf(out, "\n// ==== Kernel %d: %s.\n", number,
                launch->kernel->band
                    ? "each block takes one sample through these stages"
                    : "each stage takes a range of blocks; none depends on another");
    if (!cuda->tiling_names.count) {
        text_printf(out, "__global__ void __launch_bounds__(THREADS, 2) %s(Step step) {\n", name);
        return;
    }
    text_printf(out,
                "// Tile rows, columns and depth; a warp's rows and columns; stages, splits, "
                "blocks, teams.\n"
                "%stemplate <int V> using kernel%d_needs = Needs<",
                text_string(&cuda->tilings), number);
    FOR_EACH (tiles, cuda->tiling_names)
        text_printf(out, "%s%s%s<V>", tiles_at ? "," : "",
                    cuda->tiling_names.count > 1 ? "\n    " : "", tiles);
    text_printf(out,
                ">;\n\ntemplate <int V>\n"
                "__global__ void __launch_bounds__(THREADS, kernel%d_needs<V>::RESIDENT_BLOCKS)\n"
                "%s(Step step) {\n",
                number, name);
}

static void print_body(CudaPrinter *cuda, const Launch *launch) {
    Printer *p = &cuda->printer;
    Text *out = &p->code;
    const char *calls = text_string(&cuda->calls);
    if (launch->kernel->band || mentions(calls, "batch"))
        text_puts(out, "    const Batch batch = *step.batch;\n");
    if (cuda->uses_values)
        text_puts(out, "    const Values *values = (const Values *)step.values;\n");
    if (launch->shared_bytes)
        text_puts(out, "    char *own_memory = shared_memory();\n");
    if (launch->block_bytes)
        text_printf(
            out, "    char *own_memory = step.block_memory + (size_t)blockIdx.x * %" PRId64 ";\n",
            launch->block_bytes);
    text_printf(out, "%s\n%s%s}\n", text_string(&p->pointers),
                launch->kernel->band ? "    unsigned sample = blockIdx.x;\n"
                                       "    if (sample >= (unsigned)batch.rows)\n        return;\n"
                                     : "    Ranges blocks;\n",
                calls);
}

// "64x64x32 split 4, 32x32x64"
static const char *variant_name(Arena *arena, const Launch *launch, int variant) {
    enum { MOST_NAMED = 2 };
    Text name = {.arena = arena};
    for (int i = 0; i < launch->stages.count && i < MOST_NAMED; i++) {
        Tiling t = launch->stages.items[i]->tilings[variant];
        if (launch->stages.items[i]->useful_tilings)
            text_printf(&name, "%s%dx%dx%d", i ? ", " : "", t.rows, t.columns, t.depth);
        if (t.splits > 1)
            text_printf(&name, " split %d", t.splits);
    }
    return name.length ? text_string(&name) : "untiled";
}

static void print_variants(CudaPrinter *cuda, const Launch *launch, const char *name, int number) {
    Arena *arena = cuda->printer.arena;
    Text *out = &cuda->printer.code;
    const char *shared = arena_printf(arena, "%" PRId64, launch->shared_bytes);
    FOR_EACH (lowering, launch->stages)
        if (lowering->uses_shared_memory)
            shared = "TOTALS_BYTES";
    text_printf(out, "\nconst Variant kernel%d_variants[] = {\n", number);
    for (int v = 0; v < launch->variants; v++) {
        const char *kernel = name;
        if (cuda->tiling_names.count) {
            kernel = arena_printf(arena, "%s<%d>", name, v);
            shared = arena_printf(arena, "kernel%d_needs<%d>::SHARED_BYTES", number, v);
        }
        text_printf(out, "    {\"%s\", %s,%s{%" PRId64 ", 1, 1}, THREADS, %s, %" PRId64 "},\n",
                    variant_name(arena, launch, v), kernel, kernel == name ? " " : "\n     ",
                    launch->blocks[v], shared, launch->block_bytes);
    }
    text_puts(out, "};\n");
}

static void print_kernel(CudaPrinter *cuda, const Launch *launch, const char *name) {
    Printer *p = &cuda->printer;
    int number = launch->number;
    cuda->launch = launch;
    cuda->uses_values = false;
    cuda->tickets = cuda->tiling_names.count = 0;
    cuda->tilings = cuda->calls = (Text){.arena = p->arena};
    FOR_EACH (lowering, launch->stages) {
        if (launch->kernel->band)
            print_chained_call(cuda, lowering);
        else
            print_shared_call(cuda, lowering, launch->variants);
    }
    print_head(cuda, launch, name, number);
    print_body(cuda, launch);
    print_variants(cuda, launch, name, number);
    if (cuda->tickets > cuda->most_tickets)
        cuda->most_tickets = cuda->tickets;
}

// For a launch that runs an earlier one's kernel. Its routines are printed already; this notes
// them.
static void print_repeat(Printer *p, const Launch *launch) {
    FOR_EACH (lowering, launch->stages) {
        print_routine(p, lowering->stage, &lowering->routine, "");
        FOR_EACH (total, lowering->riders)
            print_rider(p, total);
    }
    p->outline.kernels[launch->number - 1].same_as = launch->original->number;
    text_printf(&p->code, "\n// ==== Kernel %d is kernel %d, on other memory.\n", launch->number,
                launch->original->number);
}

static void outline_launch(Printer *p, const Launch *launch) {
    FOR_EACH (lowering, launch->stages) {
        Tiling t = lowering->tilings[0];
        if (lowering->useful_tilings)
            p->outline.stages[lowering->stage->position].tile =
                arena_printf(p->arena, "%dx%dx%d%s, %s", t.rows, t.columns, t.depth,
                             t.splits > 1 ? arena_printf(p->arena, ", split %d", t.splits) : "",
                             lowering->precision);
    }
    p->outline.kernels[launch->number - 1].launch = arena_printf(
        p->arena, "%" PRId64 " blocks of %d threads%s", launch->blocks[0], BLOCK_THREADS,
        launch->variants > 1 ? arena_printf(p->arena, "; %d variants", launch->variants) : "");
}

static void print_launch(CudaPrinter *cuda, const Launch *launch) {
    Printer *p = &cuda->printer;
    start_kernel(p, launch->kernel);
    const char *name = kernel_name(p, launch->number);
    if (launch->original)
        print_repeat(p, launch);
    else
        print_kernel(cuda, launch, name);
    outline_launch(p, launch);
    text_printf(&cuda->launches, "    {\"%s\", kernel%d_variants, %d", name,
                (launch->original ? launch->original : launch)->number, launch->variants);
    if (launch->takes_offsets) {
        text_printf(&p->code, "const size_t kernel%d_offsets[] = {", launch->number);
        FOR_EACH (slot, launch->slots)
            text_printf(&p->code, "%s%" PRId64 ",", slot_at % 8 ? " " : "\n    ", slot.offset);
        text_puts(&p->code, "\n};\n");
        text_printf(&cuda->launches, ", kernel%d_offsets, %d", launch->number, launch->slots.count);
    }
    text_puts(&cuda->launches, "},\n");
}

// A parameter's name, if the function's body uses it.
static const char *parameter(const char *body, const char *name) {
    return mentions(body, name) ? name : "";
}

static void print_host_functions(Text *out, const CudaPrinter *cuda, const Scalar *rate) {
    const char *setters = text_string(&cuda->setters);
    if (*setters)
        text_printf(out,
                    "\n// What changes from step to step. The host works it out, in double.\n"
                    "struct Values {\n%s};\n\n"
                    "void set_values(const GcClock *%s, uint64_t%s%s, void *to) {\n"
                    "    Values *values = (Values *)to;\n%s}\n",
                    text_string(&cuda->fields), parameter(setters, "clock"),
                    mentions(setters, "seed") ? " " : "", parameter(setters, "seed"), setters);
    if (rate) {
        const char *text = scalar_text(out->arena, rate);
        text_printf(out, "\ndouble learning_rate(const GcClock *%s) {\n    return %s;\n}\n",
                    parameter(text, "clock"), text);
    }
}

// That of the largest product; null if there is none.
static const char *main_precision(const CudaFile *file) {
    const Lowering *largest = NULL;
    FOR_EACH (launch, file->launches)
        FOR_EACH (lowering, launch->stages)
            if (lowering->precision &&
                (!largest || stage_flops(lowering->stage) > stage_flops(largest->stage)))
                largest = lowering;
    return largest ? largest->precision : NULL;
}

const char *print_cuda_file(Arena *arena, const CudaFile *file, Outline *outline) {
    const Program *program = file->program;
    Dialect dialect = {"templates/cuda/$0.cu", "DEVICE_TABLE", 0, CUDA_VECTORS};
    CudaPrinter cuda = {printer_create(arena, dialect, program, file->plan), .fields.arena = arena,
                        .setters.arena = arena, .launches.arena = arena};
    FOR_EACH (launch, file->launches)
        print_launch(&cuda, launch);
    *outline = cuda.printer.outline;

    const char *space = file->training ? "training" : "evaluation";
    const Scalar *rate = file->training && program->recipe.groups.count
                             ? group_rate(arena, &program->recipe.groups.items[0])
                             : NULL;
    Text out = {.arena = arena};
    text_printf(&out,
                "// %s, from %s: %s. Generated by gradcc for CUDA, sm_80 and later.\n"
                "// Start from the launches, at the end. Images are channels-last, and N is the "
                "batch.\n"
                "#include \"host/launch_plan.h\"\n#include \"kernels/kernels.cuh\"\n\n"
                "namespace %s {\n",
                comment_text(arena, program->name), comment_text(arena, program->file_name),
                file->training ? "one training step" : "evaluation", space);
    print_host_functions(&out, &cuda, rate);
    text_puts(&out, text_string(&cuda.printer.constants));
    text_puts(&out, text_string(&cuda.printer.code));
    text_printf(&out,
                "\nconst Launch launches[] = {\n%s};\n\n} // namespace %s\n\n"
                "const LaunchPlan gc_%s_plan = {\n"
                "    .launches = %s::launches,\n    .launch_count = %d,\n    .batch = %d,\n"
                "    .ticket_count = %" PRId64 ",\n    .workspace_bytes = %" PRId64 ",\n"
                "    .fixed_workspace_bytes = %" PRId64 ",\n",
                text_string(&cuda.launches), space, file->training ? "step" : "evaluate", space,
                file->launches.count, file->plan->graph->batch, cuda.most_tickets,
                file->plan->workspace_bytes, file->fixed_workspace_bytes);
    text_puts(&out, text_substitute(arena,
                                    cuda.setters.length
                                        ? "    .values_bytes = sizeof($0::Values),\n"
                                          "    .set_values = $0::set_values,\n"
                                        : "    .values_bytes = 0,\n    .set_values = nullptr,\n",
                                    &space));
    text_printf(&out, "    .lr = %s,\n    .digest = \"%016" PRIx64 "\",\n",
                rate ? "training::learning_rate" : "nullptr", text_digest(&cuda.printer.code));
    const char *precision = file->training ? main_precision(file) : NULL;
    if (precision)
        text_puts(
            &out,
            text_substitute(
                arena,
                "    .busy_kernel = {\"busy\", busy_kernel<$0, Step>, {1, 1, 1}, THREADS, 0, 0},\n"
                "    .busy_flops = BUSY_FLOPS<$0>,\n",
                &precision));
    text_puts(&out, "};\n");
    return text_string(&out);
}
