// Small compositions of the IR's ops.
#include "frontend/torch/ops.h"

#include <assert.h>

void axis_order(int *order, int rank, int from, int to) {
    for (int axis = 0; axis < rank; axis++) {
        int among_rest = axis - (axis > to);
        order[axis] = axis == to ? from : among_rest + (among_rest >= from);
    }
}

Node *move_axis(Graph *graph, Node *x, int from, int to) {
    int order[MAX_RANK];
    axis_order(order, x->shape.rank, from, to);
    return from == to ? x : build_permute(graph, x, order);
}

Node *build_filled(Graph *graph, Shape shape, double value) {
    return build_expand(graph, build_constant(graph, value), shape);
}

Node *build_scaled(Graph *graph, Node *x, double factor) {
    return build_binary(graph, OP_MUL, x, build_constant(graph, factor));
}

Node *build_indicator(Graph *graph, Node *condition) {
    return build_select(graph, condition, build_constant(graph, 1), build_constant(graph, 0));
}

Node *build_choice(Graph *graph, Node *test, Node *then, Node *otherwise) {
    double yes, no;
    if (test->op == OP_SELECT && shape_equal(test->shape, test->operands[0]->shape) &&
        constant_fill(test->operands[1], &yes) && constant_fill(test->operands[2], &no) &&
        (yes == 0) != (no == 0))
        return build_select(graph, test->operands[0], yes != 0 ? then : otherwise,
                            yes != 0 ? otherwise : then);
    return build_select(graph, build_binary(graph, OP_EQUAL, test, build_constant(graph, 0)),
                        otherwise, then);
}

static Shape with_axis(Shape shape, int axis, int64_t size) {
    for (int at = shape.rank++; at > axis; at--)
        shape.dims[at] = shape.dims[at - 1];
    shape.dims[axis] = size;
    return shape;
}

Node *build_one_hot(Graph *graph, Node *index, int64_t classes) {
    Shape shape = index->shape;
    Node *column = build_column(graph, with_axis(shape, shape.rank, classes));
    index = build_reshape(graph, index, with_axis(shape, shape.rank, 1));
    return build_indicator(graph, build_binary(graph, OP_EQUAL, column, index));
}

// A few parts join in a chain, so that a list which grows a part at a time shares its beginning.
Node *build_join(Graph *graph, Node *const *parts, int count, int axis) {
    enum { LONGEST_CHAIN = 4 };
    assert(count > 0);
    if (count == 1)
        return parts[0];
    int first = count > LONGEST_CHAIN ? count / 2 : count - 1;
    Node *head = build_join(graph, parts, first, axis);
    return build_concat(graph, head, build_join(graph, parts + first, count - first, axis), axis);
}

Node *build_pick(Graph *graph, Node *x, int axis, const int64_t *indices, int64_t count) {
    NodeList runs = {0};
    for (int64_t first = 0, end; first < count; first = end) {
        int64_t step = first + 1 < count ? indices[first + 1] - indices[first] : 1;
        for (end = first + 1; step >= 0 && end < count && indices[end] - indices[end - 1] == step;)
            end++;
        Node *run = step > 0 && end - first == x->shape.dims[axis]
                        ? x
                        : build_slice(graph, x, axis, indices[first], step > 0 ? step : 1,
                                      step ? end - first : 1);
        PUSH(graph->arena, runs, step ? run : build_repeat(graph, run, axis, end - first));
    }
    return build_join(graph, runs.items, runs.count, axis);
}

Node *build_repeat(Graph *graph, Node *x, int axis, int64_t times) {
    if (times == 1)
        return x;
    Shape shape = x->shape;
    x = build_reshape(graph, x, with_axis(shape, axis + 1, 1));
    x = build_expand(graph, x, with_axis(shape, axis + 1, times));
    shape.dims[axis] *= times;
    return build_reshape(graph, x, shape);
}

// [N, the axes before, the axis, the axes after]
static Shape around_axis(Shape shape, int axis) {
    return SHAPE_OF(shape.batched, shape.batched ? shape.dims[0] : 1,
                    shape_product(shape, shape.batched, axis), shape.dims[axis],
                    shape_product(shape, axis + 1, shape.rank));
}

Node *build_mix(Graph *graph, Node *x, int axis, const float *weights, int64_t outputs) {
    Shape shape = x->shape, parts = around_axis(shape, axis);
    Node *table = build_table(graph, SHAPE(outputs, shape.dims[axis]), weights);
    if (parts.dims[3] < parts.dims[2]) {
        int last = shape.rank - 1;
        return move_axis(graph, build_linear(graph, move_axis(graph, x, axis, last), table), last,
                         axis);
    }
    // A copy of the table for each matrix is no larger than the result, and saves two transposes.
    table =
        build_expand(graph, table,
                     SHAPE_OF(shape.batched, parts.dims[0], parts.dims[1], outputs, parts.dims[2]));
    Node *mixed = build_batch_matmul(graph, table, false, build_reshape(graph, x, parts), false);
    shape.dims[axis] = outputs;
    return build_reshape(graph, mixed, shape);
}

Node *build_greatest(Graph *graph, Node *x, int axis) {
    Shape shape = x->shape, image = around_axis(shape, axis);
    if (shape.dims[axis] == 1)
        return x;
    int length = (int)shape.dims[axis];
    Window window = {.size = {1, length}, .stride = {1, length}, .dilation = {1, 1}};
    shape.dims[axis] = 1;
    return build_reshape(graph, build_max_pool(graph, build_reshape(graph, x, image), window),
                         shape);
}
