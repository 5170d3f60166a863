// Under --precision bf16, images and their gradients lie in memory as bf16, as they do under
// PyTorch's autocast. That halves the traffic which bounds a deep network's step.
#include "backend/cuda/algorithms.h"

enum { HALVES_A_COPY = 8 };

static bool is_conv(const Node *node) {
    return node->op == OP_CONV || node->op == OP_CONV_INPUT_GRAD || node->op == OP_CONV_WEIGHT_GRAD;
}

static bool takes_halves(const Node *anchor, int operand) {
    if (is_conv(anchor))
        return is_depthwise(anchor) || operand_run(anchor, operand) % HALVES_A_COPY == 0;
    return !node_flops(anchor) && anchor->op != OP_LOG_SOFTMAX && anchor->op != OP_ARGMAX;
}

static bool wants_halved_weight(const Node *node) {
    return is_conv(node) && node->op != OP_CONV_WEIGHT_GRAD && !is_depthwise(node) &&
           takes_halves(node, 0) && takes_halves(node, 1);
}

Graph *copy_conv_weights(Graph *graph) {
    Graph *out = graph_create(graph->arena, graph->batch);
    Node **mapped = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
    Node **copies = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
    FOR_EACH (old, graph->nodes) {
        const Node *weight = wants_halved_weight(old) ? old->operands[1] : NULL;
        if (weight && !copies[weight->id]) {
            Origin *origin = NEW(out->arena, Origin);
            *origin = *old->origin;
            origin->name = arena_printf(out->arena, "%s.weight_copy", origin->name);
            out->origin = origin;
            out->phase = old->phase;
            copies[weight->id] = build_unary(out, OP_DETACH, mapped[weight->id]);
            copies[weight->id]->halved = true;
        }
        mapped[old->id] = graph_copy(out, old, mapped);
        if (weight)
            mapped[old->id]->operands[1] = copies[weight->id];
    }
    return out;
}

// Sums and statistics stay floats.
static bool is_image(const Node *value, const Stage *producer) {
    const Node *anchor = producer->anchor;
    Shape shape = value->shape;
    return shape.batched && shape.rank == 4 && shape_product(shape, 1, 3) > 1 &&
           shape_columns(shape) % HALVES_A_COPY == 0 &&
           !(anchor && (anchor->op == OP_SUM || anchor->op == OP_VARIANCE));
}

// A producer comes before its readers, which may object. What a chain touches is too small to
// matter.
void halve_values(Plan *plan) {
    FOR_EACH (stage, plan->stages) {
        const Node *anchor = stage->feeder ? stage->feeder : stage->anchor;
        FOR_EACH (value, stage->writes)
            value->halved = !stage->kernel->band && value->dtype == DTYPE_F32 &&
                            node_class(value) != CLASS_EFFECT &&
                            (value->halved || is_image(value, stage));
        FOR_EACH (value, stage->reads)
            value->halved &= !stage->kernel->band;
        FOR_EACH (value, stage->inputs)
            value->halved &= takes_halves(anchor, value_at);
    }
}

const char *stored_type(const Node *value) {
    return value->halved ? "bf16" : c_type(value->dtype);
}
