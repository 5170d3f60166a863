// A variance in two passes, as sums: a sum of squares would cancel when the mean is large.
#include "ir/statistics.h"
#include "passes/passes.h"

static Node *average(Graph *graph, Node *x, const Node *variance) {
    Node *sum = build_sum(graph, x, variance->attr.first_axis, variance->attr.end_axis);
    const Scalar *count = statistic_count(graph->arena, x->shape, sum->shape);
    return build_binary(graph, OP_DIV, sum, build_scalar(graph, "count", count));
}

Graph *expand_variances(const PassContext *context, Graph *graph) {
    const TargetRules *rules = context->rules;
    Graph *out = graph_create(graph->arena, graph->batch);
    Node **mapped = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
    Node **means = NEW_ARRAY(graph->arena, Node *, graph->nodes.count); // by the variance's id
    FOR_EACH (old, graph->nodes) {
        Node *node = graph_copy(out, old, mapped);
        if (old->op == OP_MEAN && means[old->operands[0]->id]) {
            node = means[old->operands[0]->id];
        } else if (old->op == OP_VARIANCE &&
                   !(rules->takes_variance && rules->takes_variance(rules, old))) {
            Node *x = node->operands[0];
            means[old->id] = average(out, x, old);
            Node *distance = build_binary(out, OP_SUB, x, means[old->id]);
            node = average(out, build_binary(out, OP_MUL, distance, distance), old);
        }
        mapped[old->id] = node;
    }
    graph_prune(out);
    return out;
}
