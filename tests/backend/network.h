// Small networks written straight in the IR, the way the front end lowers them.
#ifndef GRADCC_TESTS_BACKEND_NETWORK_H
#define GRADCC_TESTS_BACKEND_NETWORK_H

#include "ir/program.h"

typedef struct {
    Program *program;
    Graph *graph;
    bool training;
    int tensors, streams; // used so far in this graph
    uint64_t variant;     // for a body that draws its own structure
} Network;

// From [N,C,H,W] pixels to [N,classes].
typedef Node *NetworkBody(Network *net, Node *x);

typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): in reading order
    NetworkBody *body;
    int batch;
    Shape sample; // [H,W,C]
    OptimizerKind optimizer;
    double max_grad_norm;
    uint64_t variant;
} NetworkSpec;

Program *build_network(Session *session, NetworkSpec spec);

Window square_window(int size, int stride, int padding);

// Starts a layer: its nodes get a new origin.
void net_layer(Network *net, const char *name);
Node *net_parameter(Network *net, const char *key, Shape shape, int64_t fan_in);
Node *net_linear(Network *net, const char *name, Node *x, int64_t outputs);
Node *net_conv(Network *net, const char *name, Node *x, int64_t outputs, Window window);
Node *net_grouped_conv(Network *net, const char *name, Node *x, int64_t outputs, Window window,
                       int groups);
Node *net_transposed_conv(Network *net, const char *name, Node *x, int64_t outputs, Window window);
// A convolution with no bias, then BatchNorm.
Node *net_conv_bn(Network *net, const char *name, Node *x, int64_t outputs, Window window,
                  int groups);
Node *net_pool(Network *net, Node *x, Window window);
Node *net_relu(Network *net, Node *x);
Node *net_dropout(Network *net, Node *x, double p, bool whole_channels);
Node *net_flatten(Network *net, Node *x);

// The tutorials' shapes.
Node *tutorial_cnn(Network *net, Node *x);
Node *tutorial_mlp(Network *net, Node *x);

#endif
