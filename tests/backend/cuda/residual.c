#include "tests/backend/cuda/residual.h"

#include "tests/support/support.h"

static Node *join(Network *net, Node *a, Node *b) {
    net_layer(net, "add");
    return net_relu(net, build_binary(net->graph, OP_ADD, a, b));
}

Node *residual_network(Network *net, Node *x) {
    int64_t width = (int64_t)net->variant;
    x = net_relu(net, net_conv_bn(net, "stem", x, width, square_window(3, 1, 1), 1));
    x = net_pool(net, x, square_window(3, 2, 1));
    for (int i = 0; i < 2; i++)
        x = join(net, net_conv_bn(net, formatted("same%d", i), x, width, square_window(1, 1, 0), 1),
                 x);
    Node *strided = net_conv_bn(net, "strided", x, 2 * width, square_window(3, 2, 1), 1);
    x = join(net, strided, net_conv_bn(net, "shortcut", x, 2 * width, square_window(1, 2, 0), 1));
    net_layer(net, "mean");
    Node *count = build_constant(net->graph, (double)shape_product(x->shape, 2, 4));
    x = build_binary(net->graph, OP_DIV, build_sum(net->graph, x, 2, 4), count);
    return net_linear(net, "head", net_flatten(net, x), 5);
}
