#include "backend/cpu/ownership.h"

static bool has_tensor(NodeList values, const Tensor *tensor) {
    FOR_EACH (value, values)
        if (value->attr.tensor == tensor)
            return true;
    return false;
}

// Whether every stage that touches the tensor shares it out as `layer` does its weight.
static bool is_owned(const Lowering *lowerings, const Lowering *layer, const Tensor *tensor) {
    Shape shape = node_weight(layer->stage->anchor)->shape;
    FOR_EACH (stage, layer->plan->stages) {
        if (!has_tensor(stage->reads, tensor) && !has_tensor(stage->writes, tensor))
            continue;
        if (lowerings[stage->position].owned_unit != layer->owned_unit ||
            !shape_equal(node_weight(stage->anchor)->shape, shape) ||
            has_tensor(stage->inputs, tensor) == stage->anchor->attr.transposed[0])
            return false;
    }
    return true;
}

// Until its barrier, the layer must read nothing that the step before may still be writing. After
// it, the layer must read nothing that the chain may already be writing.
static bool saves_barriers(const Plan *plan, const Lowering *lowerings) {
    const Stage *first = plan->stages.items[0];
    if (plan->kernels.count < 3 || plan->buckets.count || first->kernel->stages.count > 1 ||
        !first->has_load_hook || !splits_features(plan->rules, first->anchor) ||
        first->shape.rank != 2 || !plan->kernels.items[1]->band)
        return false;
    FOR_EACH (stage, plan->kernels.items[1]->stages)
        if (lowerings[stage->position].prepare.template_name)
            return false;
    const Node *weight = node_base(node_weight(first->anchor));
    return weight->op == OP_TENSOR && is_owned(lowerings, &lowerings[0], weight->attr.tensor);
}

Ownership find_ownership(Plan *plan, const Lowering *lowerings) {
    Ownership ownership = {.saves_barriers = saves_barriers(plan, lowerings)};
    FOR_EACH (stage, plan->stages) {
        const Lowering *layer = &lowerings[stage->position];
        // A copy pays only for what stays in the caches.
        if (!layer->owned_unit || node_bytes(stage->anchor) > 2 * (int64_t)layer->cpu->l2_bytes)
            continue;
        FOR_EACH (write, stage->writes) {
            const Tensor *tensor = write->attr.tensor;
            if (write->op != OP_ASSIGN || !is_owned(lowerings, layer, tensor))
                continue;
            Buffer *copy = plan_scratch(plan, stage, SPACE_WORKER, node_bytes(stage->anchor));
            hold_for_good(copy, plan);
            PUSH(plan->graph->arena, ownership.tensors,
                 (OwnedTensor){tensor, stage->anchor->shape, layer->owned_unit, copy});
        }
    }
    return ownership;
}
