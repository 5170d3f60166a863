#include "tests/support/reference.h"

#include <assert.h>
#include <math.h>
#include <string.h>

typedef struct {
    Shape shape;
    double *at;
} Array;

static Array new_array(Arena *arena, Shape shape) {
    return (Array){shape, NEW_ARRAY(arena, double, shape_elements(shape))};
}

static int64_t size_of(Array array) {
    return shape_elements(array.shape);
}

static void copy_from(Array out, const double *values) {
    memcpy(out.at, values, (size_t)size_of(out) * sizeof(double));
}

static int64_t stride_of(Shape shape, int axis) {
    return shape_product(shape, axis + 1, shape.rank);
}

static int64_t coordinate(Shape shape, int64_t index, int axis) {
    return index / stride_of(shape, axis) % shape.dims[axis];
}

// The element of `small` that broadcasting puts at `index` of the shape `large`.
static double *broadcast_element(Array small, Shape large, int64_t index) {
    int added = large.rank - small.shape.rank;
    double *element = small.at;
    for (int axis = 0; axis < small.shape.rank; axis++)
        if (small.shape.dims[axis] > 1)
            element += coordinate(large, index, axis + added) * stride_of(small.shape, axis);
    return element;
}

// Where element `index` of the permuted array was in `shape`.
static int64_t index_before_permute(Shape shape, const int *order, int64_t index) {
    Shape permuted = shape_permute(shape, order);
    int64_t before = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        before += coordinate(permuted, index, axis) * stride_of(shape, order[axis]);
    return before;
}

static int64_t index_in_file(const Tensor *tensor, int64_t stored) {
    const Layout *layout = &tensor->layout;
    return layout->split.rank ? index_before_permute(layout->split, layout->order, stored) : stored;
}

static double random_element(int stream, double step, int64_t index) {
    uint64_t bits = ((uint64_t)stream << 52) ^ ((uint64_t)step << 32) ^ (uint64_t)index;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ (bits >> 29) ^ 1) * UINT64_C(0x9E3779B97F4A7C15);
    return ldexp((double)(bits >> 40), -24);
}

static double elementwise(Op op, const double *x) {
    switch (op) {
    case OP_NEG:
        return -x[0];
    case OP_EXP:
        return exp(x[0]);
    case OP_SQRT:
        return sqrt(x[0]);
    case OP_LOG:
        return log(x[0]);
    case OP_TANH:
        return tanh(x[0]);
    case OP_SIGMOID:
        return 1 / (1 + exp(-x[0]));
    case OP_ERF:
        return erf(x[0]);
    case OP_SIN:
        return sin(x[0]);
    case OP_COS:
        return cos(x[0]);
    case OP_ABS:
        return fabs(x[0]);
    case OP_RELU:
        return x[0] <= 0 ? 0 : x[0];
    case OP_ADD:
        return x[0] + x[1];
    case OP_SUB:
        return x[0] - x[1];
    case OP_MUL:
        return x[0] * x[1];
    case OP_DIV:
        return x[0] / x[1];
    case OP_EQUAL:
        return x[0] == x[1];
    case OP_LESS_EQUAL:
        return x[0] <= x[1];
    case OP_LESS:
        return x[0] < x[1];
    case OP_STANDARDIZE:
        return (x[0] - x[1]) * x[2];
    case OP_SELECT:
        return x[0] != 0 ? x[1] : x[2];
    default:
        assert(strcmp(op_table[op].expression, "$0") == 0);
        return x[0];
    }
}

static void map(const Node *node, const Array *arrays, Array out) {
    for (int64_t i = 0; i < size_of(out); i++) {
        double x[MAX_OPERANDS] = {0};
        for (int k = 0; k < node->operand_count; k++)
            x[k] = *broadcast_element(arrays[node->operands[k]->id], out.shape, i);
        out.at[i] = elementwise(node->op, x);
    }
}

// Where element `index` of `smaller` lies in `larger`.
static double *placed_element(Array larger, Shape smaller, int64_t index, int axis, int64_t start,
                              int64_t step) {
    double *element = larger.at;
    for (int a = 0; a < smaller.rank; a++) {
        int64_t at = coordinate(smaller, index, a);
        element += (a == axis ? start + at * step : at) * stride_of(larger.shape, a);
    }
    return element;
}

static void place(Array out, Array part, int axis, int64_t start, int64_t step) {
    for (int64_t i = 0; i < size_of(part); i++)
        *placed_element(out, part.shape, i, axis, start, step) = part.at[i];
}

static void mean(Array x, Array out) {
    double share = (double)size_of(out) / (double)size_of(x);
    for (int64_t i = 0; i < size_of(x); i++)
        *broadcast_element(out, x.shape, i) += x.at[i] * share;
}

static void variance(Arena *arena, Array x, Array out) {
    Array means = new_array(arena, out.shape), squares = new_array(arena, x.shape);
    mean(x, means);
    for (int64_t i = 0; i < size_of(x); i++)
        squares.at[i] = pow(x.at[i] - *broadcast_element(means, x.shape, i), 2);
    mean(squares, out);
}

// The first maximum, or the first NaN.
static int64_t argmax(const double *row, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count && !isnan(row[best]); i++)
        if (row[i] > row[best] || isnan(row[i]))
            best = i;
    return best;
}

static void log_softmax(const double *row, int64_t count, double *out) {
    double peak = row[argmax(row, count)], total = 0;
    for (int64_t i = 0; i < count; i++)
        total += exp(row[i] - peak);
    for (int64_t i = 0; i < count; i++)
        out[i] = row[i] - peak - log(total);
}

static double matrix_element(Array matrix, bool transposed, int64_t row, int64_t column) {
    int64_t width = shape_columns(matrix.shape);
    return matrix.at[transposed ? column * width + row : row * width + column];
}

static void matmul(const bool *transposed, Array a, Array b, Array out) {
    int64_t columns = shape_columns(out.shape), rows = size_of(out) / columns;
    int64_t depth = size_of(a) / rows;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t k = 0; k < depth; k++)
                out.at[i * columns + j] +=
                    matrix_element(a, transposed[0], i, k) * matrix_element(b, transposed[1], k, j);
}

static Array matrix_at(Array stack, int64_t index) {
    const int64_t *sides = stack.shape.dims + stack.shape.rank - 2;
    return (Array){SHAPE(sides[0], sides[1]), stack.at + index * sides[0] * sides[1]};
}

static int cell_count(Window window) {
    return window.size[0] * window.size[1];
}

// The index in `image` that lies under a cell of the window of element `index` of `output`, in the
// given channel; -1 in the padding. Cells are numbered in row-major order.
static int64_t under_window(Window window, Shape image, Shape output, int64_t index, int cell,
                            int64_t channel) {
    int cell_at[2] = {cell / window.size[1], cell % window.size[1]};
    int64_t pixel = coordinate(output, index, 0);
    for (int axis = 0; axis < 2; axis++) {
        int64_t at = coordinate(output, index, axis + 1) * window.stride[axis] +
                     cell_at[axis] * window.dilation[axis] - window.padding[axis];
        if (at < 0 || at >= image.dims[axis + 1])
            return -1;
        pixel = pixel * image.dims[axis + 1] + at;
    }
    return pixel * image.dims[3] + channel;
}

// A convolution and its two gradients all sum over the same (image, weight, output) triples.
static void convolve(const Node *node, Array image, Array weight, Array output) {
    Window window = node->attr.window;
    int64_t groups = node->attr.groups ? node->attr.groups : 1;
    int64_t channels = image.shape.dims[3] / groups, filters = output.shape.dims[3];
    int64_t taps = cell_count(window) * channels;
    for (int64_t y = 0; y < size_of(output); y++) {
        int64_t filter = y % filters, first_channel = filter / (filters / groups) * channels;
        for (int cell = 0; cell < cell_count(window); cell++) {
            int64_t pixel = under_window(window, image.shape, output.shape, y, cell, first_channel);
            for (int64_t channel = 0; pixel >= 0 && channel < channels; channel++) {
                int64_t x = pixel + channel, tap = cell * channels + channel;
                int64_t w = node->attr.out_last ? tap * filters + filter : filter * taps + tap;
                if (node->op == OP_CONV)
                    output.at[y] += image.at[x] * weight.at[w];
                else if (node->op == OP_CONV_INPUT_GRAD)
                    image.at[x] += output.at[y] * weight.at[w];
                else
                    weight.at[w] += output.at[y] * image.at[x];
            }
        }
    }
}

// The winner is the first maximum, or the last NaN.
static void pool(Window window, Array image, Array out, bool wants_winner) {
    for (int64_t y = 0; y < size_of(out); y++) {
        double best = -INFINITY;
        int winner = -1;
        for (int cell = 0; cell < cell_count(window); cell++) {
            int64_t x =
                under_window(window, image.shape, out.shape, y, cell, y % out.shape.dims[3]);
            if (x >= 0 && (winner < 0 || image.at[x] > best || isnan(image.at[x]))) {
                best = image.at[x];
                winner = cell;
            }
        }
        out.at[y] = wants_winner ? winner : best;
    }
}

static void unpool(Window window, Array gradient, Array winners, Array out) {
    for (int64_t y = 0; y < size_of(gradient); y++)
        if (winners.at[y] >= 0)
            out.at[under_window(window, out.shape, gradient.shape, y, (int)winners.at[y],
                                y % out.shape.dims[3])] += gradient.at[y];
}

static void load(Reference *reference, const Node *node, Array out) {
    const Attributes *attr = &node->attr;
    const double *stored = attr->tensor ? reference_tensor(reference, attr->tensor)->values : NULL;
    for (int64_t i = 0; i < size_of(out); i++) {
        if (stored) {
            out.at[i] = stored[index_in_file(attr->tensor, i)];
        } else if (node->op == OP_SAMPLES) {
            out.at[i] = reference->samples[i];
        } else if (node->op == OP_LABELS) {
            out.at[i] = reference->labels[i];
        } else if (node->op == OP_TABLE) {
            out.at[i] = attr->table[i];
        } else if (node->op == OP_SCALAR) {
            out.at[i] = scalar_evaluate(attr->scalar, reference->variables);
        } else if (node->op == OP_COLUMN) {
            out.at[i] = (double)(i % shape_columns(out.shape));
        } else {
            assert(node->op == OP_RANDOM);
            out.at[i] = random_element(attr->stream, reference->variables[SCALAR_STEP], i);
        }
    }
}

// `arrays` is indexed by id; `out` starts as zeros.
static void compute(Arena *arena, const Node *node, const Array *arrays, Array out) {
    Array first = arrays[node->operands[0]->id];
    Array last = arrays[node->operands[node->operand_count - 1]->id];
    int64_t columns = shape_columns(first.shape);
    const Attributes *attr = &node->attr;
    switch (node->op) {
    case OP_RESHAPE:
    case OP_SUM_PARTS: // there is one worker
    case OP_GRADIENT:
    case OP_ASSIGN:
    case OP_RESULT:
        copy_from(out, first.at);
        break;
    case OP_PERMUTE:
        for (int64_t i = 0; i < size_of(out); i++)
            out.at[i] = first.at[index_before_permute(first.shape, node->attr.order, i)];
        break;
    case OP_SLICE:
        for (int64_t i = 0; i < size_of(out); i++)
            out.at[i] = *placed_element(first, out.shape, i, attr->axis, attr->start, attr->step);
        break;
    case OP_PAD:
        place(out, first, attr->axis, attr->start, attr->step);
        break;
    case OP_CONCAT:
        place(out, first, attr->axis, 0, 1);
        place(out, last, attr->axis, first.shape.dims[attr->axis], 1);
        break;
    case OP_VARIANCE:
        variance(arena, first, out);
        break;
    case OP_MEAN:
        mean(arrays[node->operands[0]->operands[0]->id], out);
        break;
    case OP_BATCH_MATMUL:
        for (int64_t i = 0; i < shape_product(out.shape, 0, out.shape.rank - 2); i++)
            matmul(attr->transposed, matrix_at(first, i), matrix_at(last, i), matrix_at(out, i));
        break;
    case OP_SUM:
        for (int64_t i = 0; i < size_of(first); i++)
            *broadcast_element(out, first.shape, i) += first.at[i];
        break;
    case OP_ARGMAX:
        for (int64_t row = 0; row < size_of(out); row++)
            out.at[row] = (double)argmax(first.at + row * columns, columns);
        break;
    case OP_LOG_SOFTMAX:
        for (int64_t start = 0; start < size_of(out); start += columns)
            log_softmax(first.at + start, columns, out.at + start);
        break;
    case OP_MATMUL:
        matmul(node->attr.transposed, first, last, out);
        break;
    case OP_CONV:
        convolve(node, first, last, out);
        break;
    case OP_CONV_INPUT_GRAD:
        convolve(node, out, last, first);
        break;
    case OP_CONV_WEIGHT_GRAD:
        convolve(node, last, out, first);
        break;
    case OP_MAX_POOL:
        pool(node->attr.window, first, out, false);
        break;
    case OP_POOL_WINNER:
        pool(node->operands[0]->attr.window, arrays[node->operands[0]->operands[0]->id], out, true);
        break;
    case OP_UNPOOL:
        unpool(node->attr.window, first, last, out);
        break;
    default:
        map(node, arrays, out);
    }
}

static void compute_rounded(const Reference *reference, const Node *product, Array *arrays) {
    Array *operands[] = {&arrays[product->operands[0]->id], &arrays[product->operands[1]->id]};
    Array exact[] = {*operands[0], *operands[1]};
    for (int k = 0; k < 2; k++) {
        *operands[k] = new_array(reference->arena, exact[k].shape);
        for (int64_t i = 0; i < size_of(exact[k]); i++)
            operands[k]->at[i] = reference->round_operand(product->op, exact[k].at[i]);
    }
    compute(reference->arena, product, arrays, arrays[product->id]);
    for (int k = 0; k < 2; k++)
        *operands[k] = exact[k];
}

static void store(Reference *reference, const Node *effect, Array value) {
    const Tensor *tensor = effect->attr.tensor;
    TensorState *state = reference_tensor(reference, tensor);
    double *values = state->values;
    if (effect->op == OP_GRADIENT) {
        assert(!state->gradient);
        values = state->gradient = new_array(reference->arena, tensor->shape).at;
    }
    for (int64_t i = 0; i < size_of(value); i++)
        values[index_in_file(tensor, i)] = value.at[i];
}

TensorState *reference_tensor(Reference *reference, const Tensor *tensor) {
    FOR_EACH (state, reference->tensors)
        if (state->tensor == tensor)
            return state;
    TensorState *added = NEW(reference->arena, TensorState);
    *added = (TensorState){tensor, .values = new_array(reference->arena, tensor->shape).at};
    PUSH(reference->arena, reference->tensors, added);
    return added;
}

Shape reference_shape(const Reference *reference, const Node *node) {
    Shape shape = node->shape;
    if (shape.batched && reference->rows)
        shape.dims[0] = reference->rows;
    return shape;
}

double **reference_run(Reference *reference, const Graph *graph) {
    Arena *arena = reference->arena;
    Array *arrays = NEW_ARRAY(arena, Array, graph->nodes.count);
    double **values = NEW_ARRAY(arena, double *, graph->nodes.count);
    reference->variables[SCALAR_ROWS] = reference->rows ? reference->rows : graph->batch;
    FOR_EACH (node, graph->nodes) {
        Array out = arrays[node->id] = new_array(arena, reference_shape(reference, node));
        values[node->id] = out.at;
        if (node_flops(node) && reference->round_operand)
            compute_rounded(reference, node, arrays);
        else if (node->operand_count)
            compute(arena, node, arrays, out);
        else
            load(reference, node, out);
    }
    FOR_EACH (state, reference->tensors)
        state->gradient = NULL;
    FOR_EACH (node, graph->nodes)
        if (node->op == OP_GRADIENT || node->op == OP_ASSIGN)
            store(reference, node, arrays[node->id]);
    return values;
}

int64_t first_difference(const double *actual, const double *expected, int64_t count,
                         double tolerance) {
    for (int64_t i = 0; i < count; i++) {
        bool is_close = isfinite(expected[i]) &&
                        fabs(actual[i] - expected[i]) <= tolerance * (1 + fabs(expected[i]));
        if (!is_close && actual[i] != expected[i])
            return i;
    }
    return -1;
}
