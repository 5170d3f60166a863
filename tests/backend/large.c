#include "tests/backend/large.h"

// Weights too large to read for each band, so the workers share each layer.
static Node *heavy_convolutions(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "widen", x, 88, square_window(1, 1, 0)));
    x = net_relu(net, net_conv(net, "dense", x, 90, square_window(3, 1, 1)));
    x = net_pool(net, net_conv(net, "pooled", x, 85, square_window(3, 1, 0)),
                 square_window(2, 2, 0));
    x = net_conv(net, "strided", x, 99, square_window(3, 2, 1));
    return net_linear(net, "head", net_flatten(net, x), 3);
}

const NetworkSpec heavy = {heavy_convolutions, 6, {3, false, {8, 8, 1}}, OPTIMIZER_SGD, 0, 0};

static Node *fixed_factors(Network *net, const char *key, int64_t count) {
    Node *x = net_parameter(net, key, SHAPE(count), 1);
    x->attr.tensor->requires_grad = false;
    return build_unary(net->graph, OP_EXP,
                       build_binary(net->graph, OP_MUL, x, build_constant(net->graph, 6)));
}

// Its channels and its outputs span nine orders of magnitude, which the weights make up for.
static Node *uneven_linear(Network *net, Node *x, int64_t outputs) {
    Graph *graph = net->graph;
    net_layer(net, "uneven");
    int64_t inputs = shape_columns(x->shape);
    Node *before = fixed_factors(net, "before", inputs),
         *after = fixed_factors(net, "after", outputs);
    Node *weight = net_parameter(net, "weight", SHAPE(outputs, inputs), inputs);
    weight = build_binary(graph, OP_DIV, build_binary(graph, OP_DIV, weight, before),
                          build_reshape(graph, after, SHAPE(outputs, 1)));
    return build_binary(graph, OP_MUL,
                        build_linear(graph, build_binary(graph, OP_MUL, x, before), weight), after);
}

// Wide enough for pairing: several blocks each way, ragged ends, strides and padding.
static Node *wide_layers(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "first", x, 94, square_window(1, 1, 0)));
    x = net_conv(net, "strided", x, 125, square_window(3, 2, 1));
    x = net_conv(net, "skipping", x, 286, square_window(1, 2, 0));
    x = net_conv(net, "deep", x, 317, square_window(1, 1, 0));
    x = net_conv(net, "small", x, 96, square_window(3, 2, 1));
    x = build_permute(net->graph, x, (const int[]){0, 2, 3, 1});
    return net_linear(net, "head", net_flatten(net, uneven_linear(net, x, 157)), 3);
}

const NetworkSpec wide = {wide_layers, 68, {3, false, {7, 5, 1}}, OPTIMIZER_SGD, 0, 0};

// A narrow layer on the samples, whose features the workers split, and then products large enough
// to be taken either way: the first has few zeros to skip, and the second many.
static Node *narrow_then_broad(Network *net, Node *x) {
    x = net_linear(net, "narrow", net_flatten(net, x), 13);
    x = net_relu(net, net_linear(net, "widen", x, 150));
    x = net_linear(net, "mostly_dense", x, 190);
    x = net_relu(net, build_binary(net->graph, OP_SUB, x, build_constant(net->graph, 0.4)));
    return net_linear(net, "head", net_linear(net, "mostly_zero", x, 170), 3);
}

const NetworkSpec broad = {narrow_then_broad, 133, {3, false, {13, 11, 1}}, OPTIMIZER_SGD, 0, 0};

// Deep products with small results, one that skips zeros and one that can't.
static Node *deep_products(Network *net, Node *x) {
    x = net_flatten(net, net_conv(net, "conv", x, 9, square_window(1, 1, 0)));
    Node *sparse = net_linear(net, "sparse", net_relu(net, x), 110);
    x = build_binary(net->graph, OP_ADD, sparse, net_linear(net, "dense", x, 110));
    return net_linear(net, "head", x, 3);
}

const NetworkSpec deep = {deep_products, 5, {3, false, {11, 7, 1}}, OPTIMIZER_SGD, 0, 0};
