// The CPU back end from end to end: passes, plans, templates, files.
#include "backend/backend.h"
#include "backend/cpu/packing.h"
#include "backend/cpu/step_file.h"
#include "backend/model_file.h"

static StepFile plan_step(const PassContext *context, const BackendOptions *options,
                          bool training) {
    Graph *graph = training ? context->program->train : context->program->evaluate;
    Plan *plan = form_stages(context, graph, !options->no_fuse);
    form_kernels(context, plan, !options->no_fuse);
    bool *assigned = NEW_ARRAY(graph->arena, bool, context->program->tensors.count);
    FOR_EACH (node, graph->nodes)
        if (node->op == OP_ASSIGN)
            assigned[node->attr.tensor->index] = true;
    Lowering *lowerings = NEW_ARRAY(graph->arena, Lowering, plan->stages.count);
    FOR_EACH (stage, plan->stages)
        lowerings[stage->position] = lower_stage(plan, stage, &options->cpu, assigned);
    share_packed_weights(plan, lowerings);
    Ownership ownership = find_ownership(plan, lowerings);
    plan_memory(plan, !options->no_reuse);
    return (StepFile){context->program, &options->cpu,    plan, lowerings, ownership, 0,
                      training,         options->in_parts};
}

static int useful_threads(const Plan *plan) {
    enum { LEAST_WORK_A_KERNEL = 100000, MOST_THREADS = 1024 }; // about a barrier's time
    int64_t work = 0;
    FOR_EACH (stage, plan->stages)
        work += stage_work(stage);
    return (int)clamp(work / plan->kernels.count / LEAST_WORK_A_KERNEL, 1, MOST_THREADS);
}

static int64_t room_for(int64_t a, int64_t b) {
    return (a > b ? a : b) + OVERREAD_BYTES;
}

Emitted compile_for_cpu(Session *session, Program *program, const BackendOptions *options) {
    Arena *arena = session->arena;
    CpuRules rules = cpu_rules(options->cpu);
    PassContext context = {.session = session,
                           .program = program,
                           .rules = &rules.rules,
                           .across_ranks = options->mpi,
                           .observe = options->observe,
                           .observer = options->observer};
    uint64_t digest = program_digest(arena, program);
    Emitted emitted = {.state_bytes = run_passes(&context) + OVERREAD_BYTES};
    StepFile step = plan_step(&context, options, true),
             evaluate = plan_step(&context, options, false);
    emitted.workspace_bytes = room_for(step.plan->workspace_bytes, evaluate.plan->workspace_bytes);
    emitted.thread_bytes = room_for(step.plan->thread_bytes, evaluate.plan->thread_bytes);
    step.thread_bytes = evaluate.thread_bytes = emitted.thread_bytes;
    emitted.step_kernels = step.plan->kernels.count;

    add_step_files(arena, &step, &emitted);
    add_step_files(arena, &evaluate, &emitted);
    const char *model = print_model_file(arena, program, &emitted, digest,
                                         useful_threads(step.plan), options->cpu.features);
    PUSH(arena, emitted.files, (EmittedFile){"model.c", model});
    add_kernel_headers(arena, &emitted, "cpu");
    return emitted;
}
