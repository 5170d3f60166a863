#include "inspect/boundaries.h"

#include "inspect/format.h"
#include "ir/print.h"

static const char *name_of(const Outline *outline, const Stage *stage) {
    return outline->stages[stage->position].name;
}

// The last stage that it must wait for, of `kernel` unless that is null.
static const Stage *last_awaited(const Stage *stage, const Kernel *kernel) {
    const Stage *last = NULL;
    FOR_EACH (earlier, stage->after)
        if ((!kernel || earlier->kernel == kernel) && (!last || earlier->position > last->position))
            last = earlier;
    return last;
}

// A value that `stage` reads and `earlier` writes; one for the whole batch, if there is one.
static const Node *value_passed(const Plan *plan, const Stage *earlier, const Stage *stage) {
    const Node *passed = NULL;
    FOR_EACH (value, stage->reads)
        if (plan->producer[value->id] == earlier && (!passed || !value->shape.batched))
            passed = value;
    return passed;
}

static bool assigns(const Stage *stage) {
    FOR_EACH (write, stage->writes)
        if (write->op == OP_ASSIGN)
            return true;
    return false;
}

static const char *why_it_waits(Arena *arena, const Outline *outline, const Stage *stage,
                                const Stage *earlier) {
    const char *name = name_of(outline, stage), *other = name_of(outline, earlier);
    const Node *value = value_passed(outline->plan, earlier, stage);
    if (!value && assigns(stage))
        return arena_printf(arena, "%s overwrites a tensor that %s must read first", name, other);
    if (!value)
        return arena_printf(arena, "%s must wait for %s", name, other);
    if (value->attr.partial)
        return arena_printf(arena, "%s adds up every worker's part of %s", name, other);
    return arena_printf(arena, "%s reads the result of %s, which %s", name, other,
                        earlier->kernel->band ? "each worker makes for its own samples"
                                              : "all the workers make together");
}

static const char *why_not_in_bands(Arena *arena, const Outline *outline, const Stage *stage) {
    const char *name = name_of(outline, stage);
    const Node *anchor = stage->feeder ? stage->feeder : stage->anchor;
    if (anchor && anchor->op == OP_SUM_PARTS)
        return arena_printf(arena, "%s adds up all the workers' partial sums", name);
    if (anchor && !anchor->shape.batched && anchor->operands[0]->shape.batched)
        return arena_printf(arena, "%s sums over the whole batch", name);
    if (!stage->shape.batched)
        return arena_printf(arena, "%s has no batch axis to divide among the workers", name);
    if (outline->kernels[0].launch && anchor && node_flops(anchor))
        return arena_printf(arena, "%s is tiled over the whole batch, to fill the GPU", name);
    if (anchor && node_flops(anchor) && !node_weight(anchor)->shape.batched)
        return arena_printf(
            arena,
            "%s would read its %s of weights again for every few samples, so all the "
            "workers share it over the whole batch",
            name, amount_text(arena, (double)node_bytes(node_weight(anchor)), "B"));
    return arena_printf(
        arena, "%s touches %s for each sample, which is shared among the workers instead", name,
        amount_text(arena, (double)stage_bytes(stage) / outline->plan->graph->batch, "B"));
}

const char *why_new_kernel(Arena *arena, const Outline *outline, int number) {
    const Plan *plan = outline->plan;
    const Kernel *kernel = plan->kernels.items[number], *before = plan->kernels.items[number - 1];
    const Stage *first = kernel->stages.items[0], *awaited = last_awaited(first, before);
    if (before->band && !kernel->band)
        return why_not_in_bands(arena, outline, first);
    const Node *passed = awaited ? value_passed(plan, awaited, first) : NULL;
    if (awaited && (!before->band || !passed || !passed->shape.batched))
        return why_it_waits(arena, outline, first, awaited);
    if (!before->band && !kernel->band) // only a GPU parts stages that are ready together
        return arena_printf(arena, "%s or %s is large enough to fill the GPU by itself",
                            name_of(outline, before->stages.items[0]), name_of(outline, first));
    if (before->band)
        return arena_printf(arena,
                            "the two chains' values would not stay in cache together: %s takes %d "
                            "samples at a time, and the chain before it %d",
                            name_of(outline, first), kernel->band, before->band);
    return arena_printf(arena, "%s runs on each worker's own samples, but %s",
                        name_of(outline, first),
                        why_not_in_bands(arena, outline, before->stages.items[0]));
}

const char *why_own_stage(Arena *arena, const Outline *outline, const Stage *stage) {
    if (stage->anchor)
        return arena_printf(arena, "%s has loops of its own", op_table[stage->anchor->op].name);
    const Stage *last = last_awaited(stage, NULL);
    if (!last)
        return "it reads no other stage's result, so it has none to join";
    const char *other = name_of(outline, last);
    if (assigns(stage) && !value_passed(outline->plan, last, stage))
        return arena_printf(arena, "it overwrites a tensor that %s must read first", other);
    if (!shape_same_size(stage->shape, last->shape))
        return arena_printf(arena, "it covers %s, but %s covers %s",
                            symbolic_shape_text(arena, stage->shape), other,
                            symbolic_shape_text(arena, last->shape));
    if (last->phase == PHASE_FORWARD && stage->phase != PHASE_FORWARD)
        return arena_printf(arena, "in %s, its result would hold memory through the forward pass",
                            other);
    if (assigns(stage))
        return arena_printf(arena, "it overwrites a tensor that the loops of %s read", other);
    return arena_printf(arena, "its inputs are not all ready while %s runs", other);
}
