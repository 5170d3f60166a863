#include "backend/outline.h"

#include <inttypes.h>

Outline outline_create(Arena *arena, const Plan *plan) {
    Outline outline = {plan, NEW_ARRAY(arena, StageOutline, plan->stages.count),
                       NEW_ARRAY(arena, KernelOutline, plan->kernels.count),
                       NEW_ARRAY(arena, const char *, plan->graph->nodes.count)};
    Names names = {.arena = arena};
    FOR_EACH (stage, plan->stages)
        outline.stages[stage->position] =
            (StageOutline){.stage = stage, .name = unique_name(&names, stage_label(arena, stage))};
    FOR_EACH (kernel, plan->kernels)
        outline.kernels[kernel_at].kernel = kernel;
    return outline;
}

const char *kernel_function(const Outline *outline, int kernel) {
    int same_as = outline->kernels[kernel].same_as;
    return outline->kernels[same_as ? same_as - 1 : kernel].name;
}

int64_t stage_flops(const Stage *stage) {
    return stage->anchor ? node_flops(stage->feeder ? stage->feeder : stage->anchor) : 0;
}

int64_t stage_bytes(const Stage *stage) {
    int64_t bytes = 0;
    FOR_EACH (value, stage->reads)
        bytes += node_bytes(value);
    FOR_EACH (value, stage->writes)
        bytes += node_bytes(value);
    return bytes;
}

void print_outline(Text *out, const Outline *outline) {
    const Plan *plan = outline->plan;
    if (!plan) {
        text_puts(out, "static const GcOutline outline = {NULL, 0, NULL, 0};\n\n");
        return;
    }
    text_puts(out, "// The step, for --profile: each stage's algorithm, FLOPs and bytes.\n"
                   "static const GcStageOutline stages[] = {\n");
    FOR_EACH (stage, plan->stages) {
        const StageOutline *seen = &outline->stages[stage->position];
        text_printf(out, "    {\"%s\", \"%s\", %" PRId64 ".0, %" PRId64 ".0},\n", seen->name,
                    seen->main->template_name, stage_flops(stage), stage_bytes(stage));
    }
    text_puts(out, "};\n\nstatic const GcKernelOutline kernels[] = {\n");
    FOR_EACH (kernel, plan->kernels)
        text_printf(out, "    {\"%s\", %d},\n", outline->kernels[kernel_at].name,
                    kernel->stages.count);
    text_printf(out, "};\n\nstatic const GcOutline outline = {kernels, %d, stages, %d};\n\n",
                plan->kernels.count, plan->stages.count);
}
