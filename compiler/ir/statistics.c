#include "ir/statistics.h"

#include <assert.h>

typedef struct {
    int first, end;
} Axes;

// The next run of axes that `kept` lacks; an empty one if there is none. The outer runs go first,
// since vectors lie along the inner axes, but the batch goes last, since it ends a chain.
static Axes next_run(Shape x, Shape kept) {
    Axes found = {0, 0};
    for (int end = x.rank; end > 0;) {
        int first = end;
        while (first > kept.batched && kept.dims[first - 1] == 1)
            first--;
        bool has_batch = first == 0 && end > 0 && x.batched;
        if (has_batch ? !found.end : shape_product(x, first, end) > 1)
            found = (Axes){first, end};
        end = first - 1;
    }
    return found;
}

Node *build_sum_to(Graph *graph, Node *x, Shape kept) {
    Shape padded = shape_with_rank(kept, x->shape.rank);
    for (Axes run; (run = next_run(x->shape, padded)).end;)
        x = build_sum(graph, x, run.first, run.end);
    return build_reshape(graph, x, kept);
}

const Scalar *statistic_count(Arena *arena, Shape x, Shape kept) {
    int64_t in_sample = shape_sample_elements(x) / shape_sample_elements(kept);
    const Scalar *count = scalar_constant(arena, (double)in_sample);
    if (x.batched && !kept.batched)
        count = scalar_binary(arena, SCALAR_MUL, scalar_variable(arena, SCALAR_ROWS), count);
    return count;
}

static Node *build_variance(Graph *graph, Node *x, Shape shape, Axes run) {
    return graph_add(graph, (Node){.op = OP_VARIANCE,
                                   .shape = shape,
                                   .operands = {x},
                                   .attr = {.first_axis = run.first, .end_axis = run.end}});
}

// The variance of equal groups is the mean of their variances plus the variance of their means.
void widen_statistics(Graph *graph, Standardized *so_far, int first_axis, int end_axis) {
    Axes run = {first_axis, end_axis};
    Shape before = so_far->mean->shape, shape = before;
    shape.batched &= run.first > 0;
    for (int axis = run.first; axis < run.end; axis++)
        shape.dims[axis] = 1;
    Node *variance = build_variance(graph, so_far->mean, shape, run);
    so_far->mean = graph_add(graph, (Node){.op = OP_MEAN, .shape = shape, .operands = {variance}});
    if (so_far->variance) {
        Node *count = build_scalar(graph, "count", statistic_count(graph->arena, before, shape));
        Node *within = build_sum(graph, so_far->variance, run.first, run.end);
        variance =
            build_binary(graph, OP_ADD, variance, build_binary(graph, OP_DIV, within, count));
    }
    so_far->variance = variance;
}

Standardized build_standardize(Graph *graph, Node *x, Shape kept, double eps) {
    assert(kept.rank == x->shape.rank);
    Standardized result = {.mean = x};
    for (Axes run; (run = next_run(result.mean->shape, kept)).end;)
        widen_statistics(graph, &result, run.first, run.end);
    if (!result.variance) {
        result.mean = build_unary(graph, OP_DETACH, x);
        result.variance = build_expand(graph, build_constant(graph, 0), kept);
    }
    Node *spread = build_binary(graph, OP_ADD, result.variance, build_constant(graph, eps));
    Node *scale =
        build_binary(graph, OP_DIV, build_constant(graph, 1), build_unary(graph, OP_SQRT, spread));
    result.value = graph_add(
        graph,
        (Node){.op = OP_STANDARDIZE, .shape = x->shape, .operands = {x, result.mean, scale}});
    return result;
}
