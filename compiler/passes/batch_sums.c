// A sum over the batch, such as a weight's gradient, would end a chain of stages: it needs every
// sample. Split in two it need not. Each worker sums its own samples while they are in cache, and
// the workers' parts are added afterwards, in a fixed order.
#include "passes/passes.h"

// `shared[id]` says that the nearest anchors before the node work on the whole batch at once.
static bool worth_splitting(const TargetRules *rules, const Node *node, const bool *shared) {
    if (!node_sums_batch(node) || node->op == OP_VARIANCE || !rules->least_band(rules, node))
        return false;
    // A short sum of what is in memory anyway is better split by columns, with no second step.
    const Node *x = node->operands[0];
    bool one_row_a_sample = shape_sample_elements(x->shape) == shape_elements(node->shape);
    return !(node->op == OP_SUM && one_row_a_sample && shared[x->id]);
}

Graph *split_batch_sums(const PassContext *context, Graph *graph) {
    const TargetRules *rules = context->rules;
    Graph *out = graph_create(graph->arena, graph->batch);
    Node **mapped = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
    bool *shared = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    FOR_EACH (old, graph->nodes) {
        if (node_class(old) == CLASS_ANCHOR)
            shared[old->id] = !rules->least_band(rules, old);
        for (int i = 0; i < old->operand_count && node_class(old) != CLASS_ANCHOR; i++)
            shared[old->id] |=
                old->operands[i]->phase == old->phase && shared[old->operands[i]->id];
        Node *node = graph_copy(out, old, mapped);
        if (worth_splitting(rules, old, shared)) {
            node->attr.partial = true;
            node = graph_add(out,
                             (Node){.op = OP_SUM_PARTS, .shape = node->shape, .operands = {node}});
        }
        mapped[old->id] = node;
    }
    return out;
}
