#include "tests/backend/blocks.h"

#include "ir/statistics.h"
#include "tests/backend/zoo.h"

static int64_t channels_of(const Node *x) {
    return x->shape.dims[1];
}

static Node *activate(Network *net, Op op, Node *x) {
    net_layer(net, op_table[op].name);
    return build_unary(net->graph, op, x);
}

static Node *add(Network *net, Node *a, Node *b) {
    net_layer(net, "add");
    return build_binary(net->graph, OP_ADD, a, b);
}

static Node *cat(Network *net, Node *a, Node *b, int axis) {
    net_layer(net, "cat");
    return build_concat(net->graph, a, b, axis);
}

static Node *global_mean(Network *net, Node *x) {
    net_layer(net, "mean");
    Node *count = build_constant(net->graph, (double)shape_product(x->shape, 2, 4));
    return build_binary(net->graph, OP_DIV, build_sum(net->graph, x, 2, 4), count);
}

static Node *excite(Network *net, Node *x) {
    Node *gate =
        net_conv(net, "excite", global_mean(net, x), channels_of(x), square_window(1, 1, 0));
    gate = activate(net, OP_SIGMOID, gate);
    return build_binary(net->graph, OP_MUL, x, gate);
}

static Node *depthwise(Network *net, const char *name, Node *x, Window window) {
    return net_grouped_conv(net, name, x, channels_of(x), window, (int)channels_of(x));
}

static Node *scale_channels(Network *net, Node *x) {
    return build_binary(net->graph, OP_MUL, x,
                        net_parameter(net, "weight", SHAPE(channels_of(x), 1, 1), 1));
}

static Node *group_norm(Network *net, Node *x, int64_t groups) {
    net_layer(net, "group_norm");
    Graph *graph = net->graph;
    Node *grouped = build_reshape(
        graph, x, BATCH_SHAPE(graph->batch, groups, shape_sample_elements(x->shape) / groups));
    grouped = build_standardize(graph, grouped, BATCH_SHAPE(graph->batch, groups, 1), 0.01).value;
    return scale_channels(net, build_reshape(graph, grouped, x->shape));
}

static Node *layer_norm(Network *net, Node *x) {
    net_layer(net, "layer_norm");
    Shape kept = x->shape;
    kept.dims[1] = 1;
    return scale_channels(net, build_standardize(net->graph, x, kept, 0.01).value);
}

static Node *shuffle(Network *net, Node *x, int64_t groups) {
    net_layer(net, "shuffle");
    Graph *graph = net->graph;
    const int64_t *dims = x->shape.dims;
    Node *split =
        build_reshape(graph, x, BATCH_SHAPE(dims[0], groups, dims[1] / groups, dims[2], dims[3]));
    return build_reshape(graph, build_permute(graph, split, (const int[]){0, 2, 1, 3, 4}),
                         x->shape);
}

// Depthwise and grouped layers of each kind, in residual blocks with BatchNorm.
static Node *separable_layers(Network *net, Node *x) {
    x = net_relu(net, net_conv_bn(net, "stem", x, 20, square_window(1, 1, 0), 1));
    x = activate(net, OP_TANH, depthwise(net, "halved", x, square_window(3, 2, 1)));
    Node *branch =
        net_conv_bn(net, "dilated", x, 20, (Window){{3, 5}, {1, 1}, {2, 2}, {2, 1}, 0}, 20);
    x = add(net, x, excite(net, branch));
    x = net_grouped_conv(net, "fours", x, 20, (Window){{3, 3}, {1, 2}, {1, 1}, {1, 1}, 0}, 5);
    x = net_grouped_conv(net, "uneven", activate(net, OP_ERF, x), 38, square_window(3, 2, 1), 2);
    return net_linear(net, "head", net_flatten(net, global_mean(net, x)), 7);
}

// Cats, slices and pads that start inside a vector, and statistics over other axes.
static Node *branching_layers(Network *net, Node *x) {
    Graph *graph = net->graph;
    x = cat(net, x, net_conv(net, "grow", x, 21, square_window(3, 1, 1)), 1);
    x = net_pool(net, group_norm(net, x, 4), (Window){{3, 3}, {2, 2}, {0, 0}, {1, 1}, 1});
    net_layer(net, "shortcut");
    Node *sampled = build_slice(graph, build_slice(graph, x, 1, 2, 1, 19), 3, 1, 2, 2);
    sampled = build_pad(graph, build_unary(graph, OP_ABS, sampled), 1, 3, 1, 24);
    x = layer_norm(net, cat(net, sampled, x, 3));
    x = net_transposed_conv(net, "up", x, 6, square_window(3, 2, 1));
    x = build_unary(graph, OP_LOG, activate(net, OP_SIGMOID, x));
    return net_linear(net, "head", net_flatten(net, x), 5);
}

// Attention between pixels, then a channel shuffle.
static Node *attending_layers(Network *net, Node *x) {
    Graph *graph = net->graph;
    x = net_conv(net, "project", x, 36, square_window(2, 2, 0));
    net_layer(net, "attend");
    Shape image = x->shape;
    Node *heads =
        build_reshape(graph, x, BATCH_SHAPE(graph->batch, 2, 18, shape_product(image, 2, 4)));
    Node *scores = build_batch_matmul(graph, heads, true, build_unary(graph, OP_SIN, heads), false);
    scores = build_unary(graph, OP_EXP, build_log_softmax(graph, scores));
    x = build_reshape(graph, build_batch_matmul(graph, heads, false, scores, true), image);
    x = net_grouped_conv(net, "doubled", x, 72, square_window(1, 1, 0), 36);
    x = net_conv(net, "mix", shuffle(net, depthwise(net, "local", x, square_window(3, 1, 1)), 3), 4,
                 square_window(1, 1, 0));
    return net_linear(net, "head", net_flatten(net, x), 5);
}

const NetworkSpec separable = {separable_layers, 5, {3, false, {9, 21, 3}}, OPTIMIZER_SGD, 0, 0};
const NetworkSpec branching = {branching_layers, 4, {3, false, {8, 10, 3}}, OPTIMIZER_SGD, 0, 0};
const NetworkSpec attending = {attending_layers, 5, {3, false, {6, 14, 2}}, OPTIMIZER_SGD, 0, 0};

static int64_t draw_divisor(Network *net, int64_t number) {
    int64_t divisor = draw(net, 1, (int)number);
    while (number % divisor)
        divisor++;
    return divisor;
}

static Node *random_grouped_conv(Network *net, Node *x) {
    Window window;
    int64_t channels = channels_of(x), groups = draw_divisor(net, channels);
    if (draw(net, 0, 1) && channels % 4 == 0)
        groups = channels / 4;
    int64_t outputs = draw(net, 0, 1) ? channels : groups * draw(net, 1, (int)(48 / groups) + 1);
    if (!draw_window(net, x, false, &window))
        window = square_window(3, 1, 1);
    if (draw(net, 0, 7) == 0)
        window = (Window){{1, 9}, {1, 2}, {0, 4}, {1, 1}, 0};
    return net_grouped_conv(net, "grouped", x, outputs, window, (int)groups);
}

static Node *random_residual(Network *net, Node *x) {
    Node *branch = net_conv_bn(net, "branch", x, channels_of(x), square_window(1, 1, 0), 1);
    return net_relu(net, add(net, x, branch));
}

static Node *random_cut(Network *net, Node *x) {
    net_layer(net, "cut");
    int axis = draw(net, 1, 3), length = (int)x->shape.dims[axis];
    int start = draw(net, 0, length / 3), step = draw(net, 1, 2);
    Node *part = build_slice(net->graph, x, axis, start, step, (length - start - 1) / step + 1);
    if (draw(net, 0, 1))
        return cat(net, part, activate(net, OP_TANH, x), axis);
    return build_pad(net->graph, part, axis, draw(net, 0, 3), draw(net, 1, step), length + 3);
}

static Node *random_pool(Network *net, Node *x) {
    Window window;
    if (!draw_window(net, x, true, &window))
        return x;
    window.ceil_mode = window.dilation[0] == 1 && window.dilation[1] == 1;
    return net_pool(net, x, window);
}

static Node *random_group_norm(Network *net, Node *x) {
    return group_norm(net, x, draw_divisor(net, channels_of(x)));
}

static Node *random_shuffle(Network *net, Node *x) {
    return shuffle(net, x, draw_divisor(net, channels_of(x)));
}

static Node *random_layers(Network *net, Node *x) {
    static NetworkBody *const blocks[] = {
        random_residual, random_cut, random_pool, random_group_norm,
        random_shuffle,  layer_norm, excite,      random_cut};
    x = net_conv(net, "stem", x, draw(net, 0, 1) ? draw(net, 2, 40) : 8 * draw(net, 1, 5),
                 square_window(1, 1, 0));
    for (int i = 0; i < 2; i++) {
        x = activate(net, OP_TANH, random_grouped_conv(net, x));
        x = blocks[draw(net, 0, COUNT_OF(blocks) - 1)](net, x);
    }
    return net_linear(net, "head", net_flatten(net, x), draw(net, 2, 20));
}

NetworkSpec random_blocks(int seed) {
    NetworkSpec spec = random_network(seed);
    spec.body = random_layers;
    return spec;
}
