// Computes the values that depend on no sample and no weight: masks, position tables, rates.
// A node that has been computed becomes a table, so none is computed twice.
#include "frontend/torch/ops.h"
#include "frontend/torch/weights.h"

#include <math.h>

enum { MAX_DEPTH = 1000, ELEMENTS_A_STEP = 64 };

float *constant_table(Python *py, int64_t count) {
    py_reserve(py, count, sizeof(float));
    py_spend(py, count / ELEMENTS_A_STEP);
    return NEW_ARRAY(py->arena, float, count);
}

bool constant_fill(const Node *node, double *value) {
    while (node->op == OP_RESHAPE || node->op == OP_COPY || node->op == OP_PERMUTE)
        node = node->operands[0];
    if (node->op != OP_SCALAR || node->attr.scalar->kind != SCALAR_CONSTANT)
        return false;
    *value = node->attr.scalar->value;
    return true;
}

static bool compute_element(Op op, const float *x, float *y) {
    static float (*const functions[OP_COUNT])(float) = {
        [OP_EXP] = expf, [OP_SQRT] = sqrtf, [OP_LOG] = logf, [OP_TANH] = tanhf,
        [OP_ERF] = erff, [OP_ABS] = fabsf,  [OP_SIN] = sinf, [OP_COS] = cosf};
    switch (op) {
    case OP_COPY:
    case OP_DETACH:
        return *y = x[0], true;
    case OP_NEG:
        return *y = -x[0], true;
    case OP_SIGMOID:
        return *y = 1 / (1 + expf(-x[0])), true;
    case OP_RELU:
        return *y = x[0] <= 0 ? 0 : x[0], true;
    case OP_ADD:
        return *y = x[0] + x[1], true;
    case OP_SUB:
        return *y = x[0] - x[1], true;
    case OP_MUL:
        return *y = x[0] * x[1], true;
    case OP_DIV:
        return *y = x[0] / x[1], true;
    case OP_EQUAL:
        return *y = x[0] == x[1], true;
    case OP_LESS_EQUAL:
        return *y = x[0] <= x[1], true;
    case OP_LESS:
        return *y = x[0] < x[1], true;
    case OP_SELECT:
        return *y = x[0] != 0 ? x[1] : x[2], true;
    default:
        return *y = functions[op] ? functions[op](x[0]) : 0, functions[op] != NULL;
    }
}

// Where element `at` of `shape` is in a tensor that broadcasts to it.
static int64_t broadcast_place(Shape shape, int64_t at, const Shape *operand) {
    int64_t place = 0, stride = 1;
    for (int back = 1; back <= operand->rank; back++) {
        int64_t size = operand->dims[operand->rank - back], length = shape.dims[shape.rank - back];
        place += size == 1 ? 0 : at % length * stride;
        stride *= size;
        at /= length;
    }
    return place;
}

static int64_t permuted_place(const Node *node, int64_t at) {
    Shape from = node->operands[0]->shape;
    int64_t place = 0;
    for (int axis = from.rank - 1; axis >= 0; at /= node->shape.dims[axis--])
        place += at % node->shape.dims[axis] *
                 shape_product(from, node->attr.order[axis] + 1, from.rank);
    return place;
}

// Where element `at` of `part` is in `whole`, of which it is a slice.
static int64_t sliced_place(Shape whole, Shape part, Attributes slice, int64_t at) {
    int64_t inner = shape_product(part, slice.axis + 1, part.rank), length = part.dims[slice.axis];
    int64_t along = slice.start + at / inner % length * slice.step;
    return (at / inner / length * whole.dims[slice.axis] + along) * inner + at % inner;
}

static void scatter(const Node *node, int index, const float *x, Attributes slice, float *y) {
    Shape part = node->operands[index]->shape;
    for (int64_t at = 0, count = shape_elements(part); at < count; at++)
        y[sliced_place(node->shape, part, slice, at)] = x[at];
}

static float product_element(const Node *node, const float *const *x, int64_t at) {
    int64_t depth = shape_columns(node->operands[0]->shape), width = shape_columns(node->shape);
    double sum = 0;
    for (int64_t k = 0; k < depth; k++)
        sum += (double)x[0][at / width * depth + k] *
               x[1][node->attr.transposed[1] ? at % width * depth + k : k * width + at % width];
    return (float)sum;
}

static bool compute_into(const Node *node, const float *const *x, float *y) {
    Shape shape = node->shape, from = node->operand_count ? node->operands[0]->shape : shape;
    Attributes attr = node->attr;
    if (node->op == OP_PAD || node->op == OP_CONCAT) {
        attr.step += node->op == OP_CONCAT;
        for (int i = 0; i < node->operand_count; i++, attr.start += from.dims[attr.axis])
            scatter(node, i, x[i], attr, y);
        return true;
    }
    for (int64_t at = 0, count = shape_elements(node->op == OP_SUM ? from : shape); at < count;
         at++) {
        float inputs[MAX_OPERANDS] = {0};
        if (node->op == OP_SUM) {
            y[broadcast_place(from, at, &shape)] += x[0][at];
        } else if (node->op == OP_COLUMN) {
            y[at] = (float)(at % shape_columns(shape));
        } else if (node->op == OP_PERMUTE) {
            y[at] = x[0][permuted_place(node, at)];
        } else if (node->op == OP_SLICE) {
            y[at] = x[0][sliced_place(from, shape, attr, at)];
        } else if (node->op == OP_MATMUL) {
            y[at] = product_element(node, x, at);
        } else {
            for (int i = 0; i < node->operand_count; i++)
                inputs[i] = x[i][broadcast_place(shape, at, &node->operands[i]->shape)];
            if (!compute_element(node->op, inputs, &y[at]))
                return false;
        }
    }
    return true;
}

static bool is_computable(const Node *node) {
    static const bool anchors[OP_COUNT] = {
        [OP_COLUMN] = true, [OP_RESHAPE] = true, [OP_PERMUTE] = true, [OP_SLICE] = true,
        [OP_PAD] = true,    [OP_CONCAT] = true,  [OP_SUM] = true,     [OP_MATMUL] = true};
    return !node->shape.batched && (anchors[node->op] || node_class(node) == CLASS_ELEMENTWISE);
}

static const float *compute(Python *py, Node *node, int depth, bool reads_files) {
    double value;
    if (node->op == OP_TENSOR && reads_files && storage_read_by(py, node))
        return weights_values(py, node->attr.tensor);
    if (node->op == OP_TABLE)
        return node->attr.table;
    if (node->op == OP_SCALAR && constant_fill(node, &value)) {
        float *one = constant_table(py, 1);
        *one = (float)value;
        return one;
    }
    if (!is_computable(node) || depth > MAX_DEPTH)
        return NULL;
    static const float none = 0;
    const float *operands[MAX_OPERANDS] = {&none, &none, &none};
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = compute(py, node->operands[i], depth + 1, reads_files);
        if (!operands[i])
            return NULL;
    }
    if (node->op == OP_RESHAPE)
        return operands[0];
    if (node->op == OP_MATMUL)
        py_spend(py, node_flops(node) / ELEMENTS_A_STEP);
    float *values = constant_table(py, shape_elements(node->shape));
    if (!compute_into(node, operands, values))
        return NULL;
    if (node->dtype == DTYPE_F32)
        *node = (Node){.id = node->id,
                       .op = OP_TABLE,
                       .shape = node->shape,
                       .attr.table = values,
                       .origin = node->origin};
    return values;
}

const float *constant_values(Python *py, Node *node) {
    return compute(py, node, 0, false);
}

const float *constant_values_of_loaded(Python *py, Node *node) {
    return compute(py, node, 0, true);
}
