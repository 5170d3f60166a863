// Variances that the target has no kernel for.
#include "ir/statistics.h"
#include "passes/passes.h"

static Node *average(Graph *graph, Node *x, const Node *variance) {
    Node *sum = build_sum(graph, x, variance->attr.first_axis, variance->attr.end_axis);
    const Scalar *count = statistic_count(graph->arena, x->shape, sum->shape);
    return build_binary(graph, OP_DIV, sum, build_scalar(graph, "count", count));
}

// In two passes: a sum of squares would cancel when the mean is large.
static Standardized as_sums(Graph *graph, const Node *variance) {
    Node *x = variance->operands[0], *mean = average(graph, x, variance);
    Node *distance = build_binary(graph, OP_SUB, x, mean);
    Node *square = build_binary(graph, OP_MUL, distance, distance);
    return (Standardized){.mean = mean, .variance = average(graph, square, variance)};
}

// Each sample's statistics can be taken while it is in cache.
static Standardized by_samples(Graph *graph, const Node *variance) {
    Standardized statistics = {.mean = variance->operands[0]};
    widen_statistics(graph, &statistics, 1, variance->attr.end_axis);
    widen_statistics(graph, &statistics, 0, 1);
    return statistics;
}

static bool is_taken(const TargetRules *rules, const Node *variance) {
    return rules->takes_variance && rules->takes_variance(rules, variance);
}

static bool is_taken_by_samples(const TargetRules *rules, const Node *variance) {
    Node of_sample = *variance;
    of_sample.attr.first_axis = 1;
    of_sample.shape.batched = true;
    of_sample.shape.dims[0] = variance->operands[0]->shape.dims[0];
    return node_sums_batch(variance) && variance->attr.end_axis > 1 && is_taken(rules, &of_sample);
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
        } else if (old->op == OP_VARIANCE && !is_taken(rules, node)) {
            Standardized statistics =
                is_taken_by_samples(rules, node) ? by_samples(out, node) : as_sums(out, node);
            means[old->id] = statistics.mean;
            node = statistics.variance;
        }
        mapped[old->id] = node;
    }
    graph_prune(out);
    return out;
}
