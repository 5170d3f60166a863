#include "tests/passes/random_graph.h"

#include "ir/statistics.h"

enum { STEPS = 16, MOST_AXES = 5, MOST_SAMPLE_ELEMENTS = 72 };

typedef struct {
    Rig *rig;
    Graph *graph;
    NodeList values;
} Maker;

// Builds on x, or returns it if its shape does not suit.
typedef Node *Step(Maker *maker, Node *x);

static int below(Maker *maker, int limit) {
    return random_below(maker->rig, limit);
}

static Node *any_value(Maker *maker) {
    return maker->values.items[below(maker, maker->values.count)];
}

static Node *permute(Maker *maker, Node *x) {
    int order[MAX_RANK] = {0}, first = x->shape.batched;
    for (int axis = first; axis < x->shape.rank; axis++) {
        int other = first + below(maker, axis - first + 1);
        order[axis] = order[other];
        order[other] = axis;
    }
    return x->shape.rank ? build_permute(maker->graph, x, order) : x;
}

// Deals the prime factors of the size out to new axes.
static Node *reshape_to_rank(Maker *maker, Node *x, int rank) {
    Shape shape = {.rank = rank, .batched = x->shape.batched, .dims = {x->shape.dims[0]}};
    for (int axis = shape.batched; axis < rank; axis++)
        shape.dims[axis] = 1;
    int64_t rest = shape_sample_elements(x->shape);
    for (int64_t factor = 2; rest > 1; factor++)
        for (; rest % factor == 0; rest /= factor)
            shape.dims[shape.batched + below(maker, rank - shape.batched)] *= factor;
    return build_reshape(maker->graph, x, shape);
}

static Node *reshape(Maker *maker, Node *x) {
    return reshape_to_rank(maker, x, 2 + below(maker, MOST_AXES - 1));
}

// A weight of that shape: a new one, perhaps permuted into it, or one that is already in use.
static Node *weight_of_shape(Maker *maker, Shape shape) {
    FOR_EACH (tensor, maker->rig->program.tensors)
        if (shape_same_size(tensor->shape, shape) && below(maker, 2))
            return build_reshape(maker->graph, build_tensor(maker->graph, tensor), shape);
    if (shape.rank < 2 || below(maker, 2))
        return add_weight(maker->rig, shape, NULL);
    int forward[MAX_RANK], back[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        forward[axis] = (axis + 1) % shape.rank;
        back[forward[axis]] = axis;
    }
    Node *weight = add_weight(maker->rig, shape_permute(shape, back), NULL);
    return build_permute(maker->graph, weight, forward);
}

// Something that broadcasts with x.
static Node *partner(Maker *maker, const Node *x) {
    static const double constants[] = {0, 1, 1, -0.75};
    Node *earlier = any_value(maker);
    Shape joint;
    if (shape_broadcast(x->shape, earlier->shape, &joint) && below(maker, 4))
        return earlier;
    if (shape_same_size(x->shape, earlier->shape) && below(maker, 2))
        return build_reshape(maker->graph, earlier, x->shape);
    if (!below(maker, 3))
        return build_constant(maker->graph, constants[below(maker, COUNT_OF(constants))]);
    Shape shape = {0};
    for (int axis = x->shape.batched + below(maker, 2); axis < x->shape.rank; axis++)
        shape.dims[shape.rank++] = below(maker, 3) ? x->shape.dims[axis] : 1;
    return weight_of_shape(maker, shape);
}

static Node *arithmetic(Maker *maker, Node *x) {
    static const Op ops[] = {OP_ADD, OP_SUB, OP_MUL};
    Op op = ops[below(maker, COUNT_OF(ops))];
    Node *y = partner(maker, x);
    return below(maker, 2) ? build_binary(maker->graph, op, x, y)
                           : build_binary(maker->graph, op, y, x);
}

// x / sqrt(1 + y * y)
static Node *shrink(Maker *maker, Node *x) {
    Graph *graph = maker->graph;
    Node *y = partner(maker, x), *square = build_binary(graph, OP_MUL, y, y);
    Node *divisor = build_binary(graph, OP_ADD, build_constant(graph, 1), square);
    return build_binary(graph, OP_DIV, x, build_unary(graph, OP_SQRT, divisor));
}

static Node *unary(Maker *maker, Node *x) {
    static const Op ops[] = {OP_NEG, OP_NEG, OP_RELU, OP_RELU, OP_TANH, OP_SIGMOID, OP_ERF};
    return build_unary(maker->graph, ops[below(maker, COUNT_OF(ops))], x);
}

static Node *choose(Maker *maker, Node *x) {
    Graph *graph = maker->graph;
    Node *is_low = build_binary(graph, OP_LESS_EQUAL, x, build_constant(graph, 0.1));
    return build_select(graph, is_low, partner(maker, x), x);
}

static Node *expand(Maker *maker, Node *x) {
    Shape shape = x->shape;
    for (int axis = shape.batched; axis < shape.rank; axis++)
        if (shape.dims[axis] == 1)
            shape.dims[axis] += below(maker, 2);
    return build_expand(maker->graph, x, shape);
}

static Node *sum(Maker *maker, Node *x) {
    if (!x->shape.rank)
        return x;
    int first = below(maker, x->shape.rank);
    return build_sum(maker->graph, x, first, first + 1 + below(maker, x->shape.rank - first));
}

static Node *standardize(Maker *maker, Node *x) {
    Shape kept = x->shape;
    for (int axis = 0; axis < kept.rank; axis++) {
        if (below(maker, 2)) {
            kept.dims[axis] = 1;
            kept.batched &= axis > 0;
        }
    }
    return build_standardize(maker->graph, x, kept, 0.1).value;
}

static Node *slice_or_pad(Maker *maker, Node *x) {
    if (x->shape.rank <= x->shape.batched)
        return x;
    int axis = x->shape.batched + below(maker, x->shape.rank - x->shape.batched);
    int length = (int)x->shape.dims[axis], start = below(maker, length), step = 1 + below(maker, 2);
    if (below(maker, 2))
        return build_pad(maker->graph, x, axis, start % 2, step, length * step + 1);
    return build_slice(maker->graph, x, axis, start, step,
                       1 + below(maker, (length - start - 1) / step + 1));
}

// An earlier value as if it had x's shape, or else x.
static Node *lookalike(Maker *maker, Node *x) {
    Node *earlier = any_value(maker);
    return shape_same_size(earlier->shape, x->shape)
               ? build_reshape(maker->graph, earlier, x->shape)
               : x;
}

static Node *concat(Maker *maker, Node *x) {
    if (x->shape.rank <= x->shape.batched)
        return x;
    int axis = x->shape.batched + below(maker, x->shape.rank - x->shape.batched);
    Node *y = build_slice(maker->graph, lookalike(maker, x), axis, 0, 1,
                          1 + below(maker, (int)x->shape.dims[axis]));
    return below(maker, 2) ? build_concat(maker->graph, x, y, axis)
                           : build_concat(maker->graph, y, x, axis);
}

static Node *batch_matmul(Maker *maker, Node *x) {
    bool turns_first = below(maker, 2);
    if (x->shape.rank < 3)
        return x;
    return build_batch_matmul(maker->graph, x, turns_first, lookalike(maker, x), !turns_first);
}

static Node *softmax(Maker *maker, Node *x) {
    if (x->shape.rank <= x->shape.batched)
        return x;
    x = build_log_softmax(maker->graph, x);
    return below(maker, 2) ? build_unary(maker->graph, OP_EXP, x) : x;
}

static Node *linear(Maker *maker, Node *x) {
    if (x->shape.rank <= x->shape.batched || below(maker, 2))
        x = reshape_to_rank(maker, x, 2);
    Shape shape = SHAPE(1 + below(maker, 4), shape_columns(x->shape));
    return build_linear(maker->graph, x, weight_of_shape(maker, shape));
}

// Every position of the window covers some of the image.
static Window fitting_window(Maker *maker, Shape image) {
    Window window = square_window(1, 1, 0);
    for (int axis = 0; axis < 2; axis++) {
        window.size[axis] = 1 + below(maker, 3);
        window.stride[axis] = 1 + below(maker, 2);
        window.padding[axis] = below(maker, window.size[axis] / 2 + 1);
        if (!window_count(window, axis, image.dims[axis + 1]))
            window.padding[axis] = 1;
    }
    return window;
}

static Node *conv_or_pool(Maker *maker, Node *x) {
    if (x->shape.rank != 4)
        x = reshape_to_rank(maker, x, 4);
    Window window = fitting_window(maker, x->shape);
    if (below(maker, 2)) {
        window.ceil_mode = below(maker, 2);
        return build_max_pool(maker->graph, x, window);
    }
    int64_t groups = x->shape.dims[3] % 2 ? 1 : 1 + below(maker, 2);
    Shape shape = SHAPE(groups * (1 + below(maker, 3)), window.size[0], window.size[1],
                        x->shape.dims[3] / groups);
    Attributes attr = {.window = window, .groups = groups > 1 ? (int)groups : 0};
    return build_conv_as(maker->graph, x, weight_of_shape(maker, shape), attr);
}

static Node *fresh_weight(Maker *maker, Node *x) {
    (void)x;
    Shape shape = {.rank = below(maker, 4)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = 1 + below(maker, 3);
    return weight_of_shape(maker, shape);
}

Rig *rig_with_random_graph(uint64_t seed) {
    static Step *const steps[] = {permute,      permute,      permute, permute,      reshape,
                                  reshape,      unary,        unary,   shrink,       arithmetic,
                                  arithmetic,   arithmetic,   choose,  expand,       sum,
                                  softmax,      linear,       linear,  conv_or_pool, conv_or_pool,
                                  fresh_weight, permute,      reshape, standardize,  standardize,
                                  slice_or_pad, slice_or_pad, concat,  batch_matmul};
    int batch = 1 + (int)(seed % 3);
    Rig *rig = rig_start(batch, seed);
    rig->out_last = random_below(rig, 2);
    rig->reference.rows = batch > 2 && random_below(rig, 2) ? 2 : batch;
    Maker maker = {.rig = rig, .graph = rig->graph};

    Shape sample = {.rank = 3};
    for (int axis = 0; axis < sample.rank; axis++)
        sample.dims[axis] = 1 + below(&maker, 4);
    Node *last = add_samples(rig, sample, NULL);
    PUSH(rig->arena, maker.values, last);
    for (int i = 0; i < STEPS; i++) {
        Node *from = below(&maker, 5) ? last : any_value(&maker);
        Node *made = steps[below(&maker, COUNT_OF(steps))](&maker, from);
        if (shape_sample_elements(made->shape) <= MOST_SAMPLE_ELEMENTS)
            PUSH(rig->arena, maker.values, last = made);
    }
    build_result(rig->graph, RESULT_OUTPUT, last);
    Node *loss = scrambled_total_of(rig, last), *side = scrambled_total_of(rig, any_value(&maker));
    build_result(rig->graph, RESULT_LOSS, build_binary(rig->graph, OP_ADD, loss, side));
    graph_prune(rig->graph);
    return rig;
}
