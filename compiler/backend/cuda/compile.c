// The CUDA back end from end to end: passes, plans, launches, files.
#include "backend/cuda/step_file.h"
#include "backend/model_file.h"

#include <assert.h>

enum { MOST_CHAIN_SHARED_BYTES = 48 << 10 };

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static void plan_chain(Launch *launch, const Plan *plan) {
    StageList stages = launch->kernel->stages;
    int64_t bytes = 0;
    FOR_EACH (stage, stages) {
        FOR_EACH (value, stage->writes) {
            const Buffer *buffer = plan->buffer[value->id];
            if (buffer && buffer->space == SPACE_TEAM)
                bytes = larger(bytes, buffer->offset + buffer->bytes);
        }
    }
    *(bytes <= MOST_CHAIN_SHARED_BYTES ? &launch->shared_bytes : &launch->block_bytes) = bytes;
    launch->blocks[0] = plan->graph->batch;
}

// About how long one of its blocks runs. Those that run longest must start first.
static double block_cycles(const Lowering *lowering) {
    Tiling best = lowering->tilings[0];
    if (!lowering->useful_tilings)
        return lowering->parts != NULL;
    return best.cycles / (double)divide_up(best.tiles * best.splits, MULTIPROCESSORS);
}

static void plan_ranges(Session *session, Launch *launch) {
    Lowering **stages = launch->stages.items;
    assert(launch->stages.count > 0);
    for (int i = 0; i < launch->stages.count; i++) {
        Lowering *next = stages[i];
        int at = i;
        for (; at > 0 && block_cycles(stages[at - 1]) < block_cycles(next); at--)
            stages[at] = stages[at - 1];
        stages[at] = next;
    }
    launch->variants = (int)larger(1, stages[0]->useful_tilings);
    for (int v = 0; v < launch->variants; v++) {
        FOR_EACH (lowering, launch->stages) {
            Tiling t = lowering->tilings[v];
            launch->blocks[v] += lowering->useful_tilings ? t.tiles * t.splits : lowering->blocks;
            if (launch->blocks[v] > INT32_MAX)
                fail_at(session, lowering->stage->origin->call,
                        "%s needs more than a GPU's %d blocks in one launch; use a smaller batch",
                        lowering->stage->origin->name, INT32_MAX);
        }
    }
}

// The most that is in use at once of the buffers whose size the batch doesn't set, and room for the
// parts of split sums, of which a smaller batch may have more.
static int64_t fixed_workspace_bytes(const CudaFile *file) {
    enum { SPLIT_ALLOWANCE = 16 << 20 };
    const Plan *plan = file->plan;
    int64_t *change = NEW_ARRAY(plan->graph->arena, int64_t, plan->stages.count + 1);
    FOR_EACH (node, plan->graph->nodes) {
        const Buffer *buffer = plan->buffer[node->id];
        if (buffer && !node->shape.batched) {
            change[buffer->first] += buffer->bytes;
            change[buffer->last + 1] -= buffer->bytes;
        }
    }
    int64_t in_use = 0, most = 0;
    for (int position = 0; position < plan->stages.count; position++)
        most = larger(most, in_use += change[position]);
    return most + SPLIT_ALLOWANCE;
}

static CudaFile plan_step(const PassContext *context, const BackendOptions *options,
                          bool training) {
    Graph *graph = training ? context->program->train : context->program->evaluate;
    Arena *arena = graph->arena;
    Plan *plan = form_stages(context, graph, !options->no_fuse);
    form_kernels(context, plan, !options->no_fuse);
    Lowering *lowerings = NEW_ARRAY(arena, Lowering, plan->stages.count);
    FOR_EACH (stage, plan->stages)
        lowerings[stage->position] = lower_for_cuda(plan, stage, options);
    plan_memory(plan, !options->no_reuse);

    CudaFile file = {context->program, plan, .training = training};
    FOR_EACH (kernel, plan->kernels) {
        Launch launch = {kernel, .variants = 1};
        FOR_EACH (stage, kernel->stages)
            PUSH(arena, launch.stages, &lowerings[stage->position]);
        if (kernel->band)
            plan_chain(&launch, plan);
        else
            plan_ranges(context->session, &launch);
        PUSH(arena, file.launches, launch);
    }
    file.fixed_workspace_bytes = fixed_workspace_bytes(&file);
    return file;
}

Emitted compile_for_cuda(Session *session, Program *program, const BackendOptions *options) {
    Arena *arena = session->arena;
    PassContext context = {.session = session, .program = program, .rules = &cuda_rules};
    uint64_t digest = program_digest(arena, program);
    Emitted emitted = {.state_bytes = run_passes(&context)};
    CudaFile step = plan_step(&context, options, true);
    CudaFile evaluate = plan_step(&context, options, false);
    emitted.workspace_bytes = larger(step.plan->workspace_bytes, evaluate.plan->workspace_bytes);
    FOR_EACH (launch, step.launches)
        emitted.thread_bytes = larger(emitted.thread_bytes, launch.block_bytes);
    FOR_EACH (launch, evaluate.launches)
        emitted.thread_bytes = larger(emitted.thread_bytes, launch.block_bytes);
    emitted.step_kernels = step.launches.count;

    const char *model = print_model_file(arena, program, &emitted, digest, 0, NULL);
    PUSH(arena, emitted.files, (EmittedFile){"model.c", model});
    PUSH(arena, emitted.files, (EmittedFile){"step.cu", print_cuda_file(arena, &step)});
    PUSH(arena, emitted.files, (EmittedFile){"evaluate.cu", print_cuda_file(arena, &evaluate)});
    add_kernel_headers(arena, &emitted, "cuda");
    return emitted;
}
