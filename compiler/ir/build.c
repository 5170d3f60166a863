// The builders: each op's shape rule.
#include "ir/graph.h"

#include <assert.h>

Node *build_samples(Graph *graph, DType dtype, Shape sample) {
    Shape shape = shape_with_rank(sample, sample.rank + 1);
    shape.batched = true;
    shape.dims[0] = graph->batch;
    return graph_add(graph, (Node){.op = OP_SAMPLES, .dtype = dtype, .shape = shape});
}

Node *build_labels(Graph *graph) {
    Shape shape = BATCH_SHAPE(graph->batch, 1);
    return graph_add(graph, (Node){.op = OP_LABELS, .dtype = DTYPE_I32, .shape = shape});
}

Node *build_tensor(Graph *graph, Tensor *tensor) {
    const Layout *layout = &tensor->layout;
    Shape shape = layout->split.rank ? shape_permute(layout->split, layout->order) : tensor->shape;
    return graph_add(graph, (Node){.op = OP_TENSOR, .shape = shape, .attr.tensor = tensor});
}

Node *build_table(Graph *graph, Shape shape, const float *values) {
    assert(!shape.batched);
    return graph_add(graph, (Node){.op = OP_TABLE, .shape = shape, .attr.table = values});
}

Node *build_constant(Graph *graph, double value) {
    return build_scalar(graph, NULL, scalar_constant(graph->arena, value));
}

Node *build_scalar(Graph *graph, const char *label, const Scalar *value) {
    return graph_add(graph, (Node){.op = OP_SCALAR, .attr = {.scalar = value, .label = label}});
}

Node *build_column(Graph *graph, Shape shape) {
    assert(shape.rank > shape.batched);
    return graph_add(graph, (Node){.op = OP_COLUMN, .shape = shape});
}

Node *build_random(Graph *graph, Shape shape, int stream) {
    return graph_add(graph, (Node){.op = OP_RANDOM, .shape = shape, .attr.stream = stream});
}

Node *build_reshape(Graph *graph, Node *x, Shape shape) {
    assert(shape_same_size(x->shape, shape));
    if (shape_equal(x->shape, shape))
        return x;
    return graph_add(graph,
                     (Node){.op = OP_RESHAPE, .dtype = x->dtype, .shape = shape, .operands = {x}});
}

Node *build_permute(Graph *graph, Node *x, const int *order) {
    Node node = {.op = OP_PERMUTE, .shape = shape_permute(x->shape, order), .operands = {x}};
    for (int axis = 0; axis < x->shape.rank; axis++)
        node.attr.order[axis] = order[axis];
    return graph_add(graph, node);
}

static Node *build_elementwise(Graph *graph, Node node) {
    assert(op_table[node.op].op_class == CLASS_ELEMENTWISE);
    for (int i = 0; i < MAX_OPERANDS; i++) {
        assert(!node.operands[i] == (i >= op_table[node.op].operand_count));
        bool fits =
            !node.operands[i] || shape_broadcast(node.shape, node.operands[i]->shape, &node.shape);
        assert(fits);
    }
    bool compares = node.op == OP_EQUAL || node.op == OP_LESS_EQUAL || node.op == OP_LESS;
    node.dtype = compares ? DTYPE_BOOL : DTYPE_F32;
    return graph_add(graph, node);
}

Node *build_unary(Graph *graph, Op op, Node *x) {
    return build_elementwise(graph, (Node){.op = op, .operands = {x}});
}

Node *build_binary(Graph *graph, Op op, Node *a, Node *b) {
    return build_elementwise(graph, (Node){.op = op, .operands = {a, b}});
}

Node *build_select(Graph *graph, Node *condition, Node *then, Node *otherwise) {
    return build_elementwise(graph,
                             (Node){.op = OP_SELECT, .operands = {condition, then, otherwise}});
}

Node *build_expand(Graph *graph, Node *x, Shape shape) {
    return build_elementwise(graph, (Node){.op = OP_COPY, .shape = shape, .operands = {x}});
}

Node *build_sum(Graph *graph, Node *x, int first_axis, int end_axis) {
    assert(0 <= first_axis && first_axis < end_axis && end_axis <= x->shape.rank);
    Node node = {.op = OP_SUM, .shape = x->shape, .operands = {x}};
    node.attr.first_axis = first_axis;
    node.attr.end_axis = end_axis;
    node.shape.batched &= first_axis > 0;
    for (int axis = first_axis; axis < end_axis; axis++)
        node.shape.dims[axis] = 1;
    return graph_add(graph, node);
}

static Node *build_strided(Graph *graph, Op op, Node *x, Attributes attr, int64_t length) {
    assert(x->shape.batched <= attr.axis && attr.axis < x->shape.rank);
    Node node = {.op = op, .shape = x->shape, .operands = {x}, .attr = attr};
    node.shape.dims[attr.axis] = length;
    int64_t smaller = (op == OP_SLICE ? node.shape : x->shape).dims[attr.axis];
    int64_t larger = (op == OP_SLICE ? x->shape : node.shape).dims[attr.axis];
    assert(attr.start >= 0 && attr.step > 0 && attr.start + (smaller - 1) * attr.step < larger);
    return graph_add(graph, node);
}

Node *build_slice(Graph *graph, Node *x, int axis, int64_t start, int64_t step, int64_t length) {
    return build_strided(graph, OP_SLICE, x,
                         (Attributes){.axis = axis, .start = start, .step = step}, length);
}

Node *build_pad(Graph *graph, Node *x, int axis, int64_t start, int64_t step, int64_t length) {
    return build_strided(graph, OP_PAD, x, (Attributes){.axis = axis, .start = start, .step = step},
                         length);
}

Node *build_concat(Graph *graph, Node *a, Node *b, int axis) {
    assert(a->shape.batched <= axis && axis < a->shape.rank);
    Node node = {.op = OP_CONCAT, .shape = a->shape, .operands = {a, b}, .attr.axis = axis};
    node.shape.dims[axis] = b->shape.dims[axis];
    assert(shape_equal(node.shape, b->shape));
    node.shape.dims[axis] += a->shape.dims[axis];
    return graph_add(graph, node);
}

Node *build_argmax(Graph *graph, Node *x) {
    assert(x->shape.rank > x->shape.batched);
    Node node = {.op = OP_ARGMAX, .shape = x->shape, .operands = {x}};
    node.shape.dims[node.shape.rank - 1] = 1;
    return graph_add(graph, node);
}

Node *build_log_softmax(Graph *graph, Node *x) {
    assert(x->shape.rank > x->shape.batched);
    return graph_add(graph, (Node){.op = OP_LOG_SOFTMAX, .shape = x->shape, .operands = {x}});
}

static int64_t matrix_rows(const Node *x) {
    return shape_product(x->shape, 0, x->shape.rank - 1);
}

Node *build_matmul(Graph *graph, Node *a, bool a_transposed, Node *b, bool b_transposed) {
    assert(a->shape.rank > a->shape.batched && b->shape.rank > b->shape.batched);
    assert(!(a_transposed && b_transposed));
    assert(b->shape.batched == (a_transposed && a->shape.batched));
    assert((a_transposed ? matrix_rows(a) : shape_columns(a->shape)) ==
           (b_transposed ? shape_columns(b->shape) : matrix_rows(b)));
    Node node = {.op = OP_MATMUL, .operands = {a, b}};
    node.attr.transposed[0] = a_transposed;
    node.attr.transposed[1] = b_transposed;
    node.shape = a_transposed ? SHAPE(shape_columns(a->shape), 0) : a->shape;
    node.shape.dims[node.shape.rank - 1] = b_transposed ? matrix_rows(b) : shape_columns(b->shape);
    return graph_add(graph, node);
}

Node *build_batch_matmul(Graph *graph, Node *a, bool a_transposed, Node *b, bool b_transposed) {
    int rows = a->shape.rank - 2;
    assert(rows >= 1 && b->shape.rank == a->shape.rank && a->shape.batched == b->shape.batched);
    assert(shape_product(a->shape, 0, rows) == shape_product(b->shape, 0, rows));
    assert(a->shape.dims[rows + !a_transposed] == b->shape.dims[rows + b_transposed]);
    Node node = {.op = OP_BATCH_MATMUL,
                 .shape = a->shape,
                 .operands = {a, b},
                 .attr.transposed = {a_transposed, b_transposed}};
    node.shape.dims[rows] = a->shape.dims[rows + a_transposed];
    node.shape.dims[rows + 1] = b->shape.dims[rows + !b_transposed];
    return graph_add(graph, node);
}

Node *build_linear(Graph *graph, Node *x, Node *weight) {
    return build_matmul(graph, x, false, weight, true);
}

int64_t window_count(Window window, int axis, int64_t input) {
    int64_t extent = (int64_t)window.dilation[axis] * (window.size[axis] - 1) + 1;
    int64_t room = input + 2 * (int64_t)window.padding[axis] - extent;
    if (window.ceil_mode)
        room += window.stride[axis] - 1;
    int64_t last = room / window.stride[axis];
    if (window.ceil_mode && last * window.stride[axis] >= input + window.padding[axis])
        last--;
    return room < 0 ? 0 : last + 1;
}

static Shape windowed_shape(Shape image, Window window) {
    assert(image.rank == 4);
    for (int axis = 0; axis < 2; axis++) {
        assert(window.stride[axis] > 0 && window.dilation[axis] > 0);
        image.dims[axis + 1] = window_count(window, axis, image.dims[axis + 1]);
        assert(image.dims[axis + 1] > 0);
    }
    return image;
}

Node *build_conv_as(Graph *graph, Node *image, Node *weight, Attributes attr) {
    const int64_t *patch = weight->shape.dims + !attr.out_last;
    assert(weight->shape.rank == 4 && !weight->shape.batched);
    assert(patch[0] == attr.window.size[0] && patch[1] == attr.window.size[1]);
    assert(attr.groups != 1 && patch[2] * (attr.groups ? attr.groups : 1) == image->shape.dims[3]);
    Shape shape = windowed_shape(image->shape, attr.window);
    shape.dims[3] = weight->shape.dims[attr.out_last ? 3 : 0];
    return graph_add(
        graph, (Node){.op = OP_CONV, .shape = shape, .operands = {image, weight}, .attr = attr});
}

Node *build_conv(Graph *graph, Node *image, Node *weight, Window window) {
    return build_conv_as(graph, image, weight, (Attributes){.window = window});
}

Node *build_max_pool(Graph *graph, Node *image, Window window) {
    Shape shape = windowed_shape(image->shape, window);
    return graph_add(
        graph,
        (Node){.op = OP_MAX_POOL, .shape = shape, .operands = {image}, .attr.window = window});
}

Node *build_assign(Graph *graph, Tensor *tensor, Node *value) {
    assert(shape_same_size(tensor->shape, value->shape));
    return graph_add(
        graph,
        (Node){.op = OP_ASSIGN, .shape = value->shape, .operands = {value}, .attr.tensor = tensor});
}

Node *build_result(Graph *graph, ResultKind kind, Node *value) {
    assert(kind == RESULT_OUTPUT || shape_same_size(value->shape, (Shape){0}));
    return graph_add(
        graph,
        (Node){.op = OP_RESULT, .shape = value->shape, .operands = {value}, .attr.result = kind});
}
