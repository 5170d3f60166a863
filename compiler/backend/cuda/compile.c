// The CUDA back end from end to end: passes, plans, launches, files.
#include "backend/cuda/step_file.h"
#include "backend/model_file.h"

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
    bool halves = options->precision == PRECISION_BF16;
    if (halves)
        graph = copy_conv_weights(graph);
    Plan *plan = form_stages(context, graph, !options->no_fuse);
    form_kernels(context, plan, !options->no_fuse);
    if (halves)
        halve_values(plan);
    Stage **carriers = place_riders(plan, !options->no_fuse);
    separate_large_stages(plan, !options->no_fuse);
    Lowering *lowerings = lower_for_cuda(plan, carriers, options);
    plan_memory(plan, !options->no_reuse);

    CudaFile file = {context->program, plan, plan_launches(context->session, plan, lowerings),
                     .training = training};
    file.fixed_workspace_bytes = fixed_workspace_bytes(&file);
    return file;
}

Emitted compile_for_cuda(Session *session, Program *program, const BackendOptions *options) {
    Arena *arena = session->arena;
    PassContext context = {.session = session,
                           .program = program,
                           .rules = &cuda_rules,
                           .across_ranks = options->mpi,
                           .observe = options->observe,
                           .observer = options->observer};
    uint64_t digest = program_digest(arena, program);
    Emitted emitted = {.state_bytes = run_passes(&context)};
    CudaFile step = plan_step(&context, options, true);
    CudaFile evaluate = plan_step(&context, options, false);
    emitted.workspace_bytes = larger(step.plan->workspace_bytes, evaluate.plan->workspace_bytes);
    FOR_EACH (launch, step.launches)
        emitted.thread_bytes = larger(emitted.thread_bytes, launch->block_bytes);
    FOR_EACH (launch, evaluate.launches)
        emitted.thread_bytes = larger(emitted.thread_bytes, launch->block_bytes);
    emitted.step_kernels = step.launches.count;

    Outline of_evaluation;
    const char *step_text = print_cuda_file(arena, &step, &emitted.step);
    const char *model = print_model_file(arena, program, &emitted, digest, 0, NULL);
    PUSH(arena, emitted.files, (EmittedFile){"model.c", model});
    PUSH(arena, emitted.files, (EmittedFile){"step.cu", step_text});
    PUSH(arena, emitted.files,
         (EmittedFile){"evaluate.cu", print_cuda_file(arena, &evaluate, &of_evaluation)});
    add_kernel_headers(arena, &emitted, "cuda");
    return emitted;
}
