#include "tests/backend/zoo.h"

#include <stdlib.h>

static Node *affine(Network *net, Node *x, double shift, double scale) {
    x = build_binary(net->graph, OP_SUB, x, build_constant(net->graph, shift));
    return build_binary(net->graph, OP_DIV, x, build_constant(net->graph, scale));
}

// Direct, Winograd and pooled convolutions; overlapping, padded pools.
static Node *convolutions(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "strided", x, 19, (Window){{5, 3}, {2, 1}, {2, 0}, {1, 2}, 0}));
    x = net_relu(net, net_conv(net, "dense", x, 33, square_window(3, 1, 1)));
    x = net_relu(net, net_conv(net, "pooled", x, 70, square_window(3, 1, 1)));
    x = net_pool(net, x, square_window(3, 2, 1));
    x = net_conv(net, "last", x, 7, (Window){{2, 3}, {3, 2}, {1, 1}, {1, 1}, 0});
    return net_linear(net, "head", net_flatten(net, net_pool(net, x, square_window(2, 1, 0))), 11);
}

// Sparse and dense products, wide and narrow, with more than one block each way.
static Node *products(Network *net, Node *x) {
    x = net_relu(net, net_linear(net, "first", net_flatten(net, affine(net, x, 0.2, 0.5)), 203));
    x = net_linear(net, "second", x, 301);
    x = net_relu(net, net_linear(net, "third", x, 70));
    return net_linear(net, "head", x, 10);
}

// Broadcasts, real permutes, a weight used twice, and sums over inner axes.
static Node *arithmetic(Network *net, Node *x) {
    static const float means[] = {0.1f, 0.5f, 0.3f};
    Graph *graph = net->graph;
    x = build_binary(graph, OP_SUB, x, build_table(graph, SHAPE(3, 1, 1), means));
    x = net_conv(net, "conv", x, 5, square_window(1, 1, 0));
    net_layer(net, "mix");
    Node *gain = net_parameter(net, "gain", SHAPE(x->shape.dims[2], 1), 1);
    x = build_binary(graph, OP_ADD, build_binary(graph, OP_MUL, x, gain),
                     build_binary(graph, OP_MUL, x, x));
    x = build_binary(graph, OP_DIV, x, build_unary(graph, OP_EXP, gain));
    x = build_binary(graph, OP_MUL, x, net_parameter(net, "scale", SHAPE(1), 1));
    x = build_unary(graph, OP_EXP, build_log_softmax(graph, x));
    x = build_sum(graph, net_linear(net, "along", x, 9), 2, 3);
    x = net_linear(net, "narrow", net_flatten(net, x), 13);
    net_layer(net, "square");
    Node *square = net_parameter(net, "weight", SHAPE(13, 13), 13);
    return build_linear(graph, net_relu(net, build_linear(graph, x, square)), square);
}

const NetworkSpec convolutional = {convolutions, 5, {3, false, {23, 17, 3}}, OPTIMIZER_SGD, 0, 0};
const NetworkSpec dense = {products, 70, {3, false, {19, 17, 1}}, OPTIMIZER_ADAM, 0, 0};
const NetworkSpec mixed = {arithmetic, 7, {3, false, {6, 11, 3}}, OPTIMIZER_RMSPROP, 0.5, 0};

Node *with_dropout(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "conv", x, 12, square_window(3, 1, 0)));
    x = net_dropout(net, net_pool(net, x, square_window(2, 2, 0)), 0.25, true);
    x = net_dropout(net, net_flatten(net, x), 0.1, false);
    x = net_dropout(net, net_relu(net, net_linear(net, "hidden", x, 21)), 0.5, false);
    return net_linear(net, "head", x, 10);
}

int draw(Network *net, int least, int most) {
    net->variant = net->variant * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return least + (int)((net->variant >> 33) % (uint64_t)(most - least + 1));
}

bool draw_window(Network *net, const Node *x, bool for_pool, Window *window) {
    bool usual = draw(net, 0, 1);
    *window = (Window){0};
    for (int axis = 0; axis < 2; axis++) {
        window->size[axis] = usual ? 3 - for_pool : draw(net, 1, for_pool ? 3 : 5);
        window->stride[axis] = usual ? 1 + for_pool : draw(net, 1, 3);
        window->dilation[axis] = usual || draw(net, 0, 3) ? 1 : 2;
        window->padding[axis] = draw(net, 0, for_pool ? window->size[axis] / 2 : 3);
        if (x->shape.dims[2 + axis] < 3 || !window_count(*window, axis, x->shape.dims[2 + axis]))
            return false;
    }
    return true;
}

static Node *random_layers(Network *net, Node *x) {
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    Window window;
    for (int i = 0; i < 3; i++) {
        if (draw_window(net, x, false, &window))
            x = net_conv(net, names[i], x, draw(net, 0, 2) ? draw(net, 1, 40) : 32, window);
        if (draw(net, 0, 1))
            x = net_relu(net, x);
        if (draw(net, 0, 1) && draw_window(net, x, true, &window))
            x = net_pool(net, x, window);
    }
    x = net_relu(net, net_linear(net, names[3], net_flatten(net, x), draw(net, 2, 150)));
    return net_linear(net, names[4], x, draw(net, 2, 20));
}

NetworkSpec random_network(int seed) {
    Network dice = {.variant = (uint64_t)seed + 1000};
    NetworkSpec spec = {random_layers, seed % 4 ? draw(&dice, 2, 12) : 1,
                        .variant = (uint64_t)seed};
    spec.sample = SHAPE(0, 0, 0);
    for (int axis = 0; axis < 3; axis++)
        spec.sample.dims[axis] = axis < 2 ? draw(&dice, 8, 24) : draw(&dice, 1, 4);
    return spec;
}

int random_network_count(int usual) {
    const char *wanted = getenv("GRADCC_TEST_NETWORKS");
    return wanted ? (int)strtol(wanted, NULL, 10) : usual;
}
