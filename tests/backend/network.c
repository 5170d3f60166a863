#include "tests/backend/network.h"

#include "ir/statistics.h"

#include <math.h>

static const int to_channels_last[] = {0, 2, 3, 1}, to_channels_first[] = {0, 3, 1, 2};

Window square_window(int size, int stride, int padding) {
    return (Window){{size, size}, {stride, stride}, {padding, padding}, {1, 1}, 0};
}

void net_layer(Network *net, const char *name) {
    Origin *origin = NEW(net->graph->arena, Origin);
    origin->name = origin->kind = name;
    net->graph->origin = origin;
}

Node *net_parameter(Network *net, const char *key, Shape shape, int64_t fan_in) {
    Arena *arena = net->graph->arena;
    if (net->training) {
        Tensor *tensor = NEW(arena, Tensor);
        *tensor = (Tensor){.shape = shape, .requires_grad = true};
        PUSH(arena, tensor->names, arena_printf(arena, "%s.%s", net->graph->origin->name, key));
        PUSH(arena, net->program->tensors, tensor);
        double bound = sqrt(3 / (double)fan_in);
        PUSH(arena, net->program->init,
             (InitStep){.kind = INIT_UNIFORM,
                        .tensor = tensor,
                        .count = shape_elements(shape),
                        .a = -bound,
                        .b = bound});
    }
    return build_tensor(net->graph, net->program->tensors.items[net->tensors++]);
}

Node *net_linear(Network *net, const char *name, Node *x, int64_t outputs) {
    net_layer(net, name);
    int64_t inputs = shape_columns(x->shape);
    x = build_linear(net->graph, x, net_parameter(net, "weight", SHAPE(outputs, inputs), inputs));
    return build_binary(net->graph, OP_ADD, x, net_parameter(net, "bias", SHAPE(outputs), inputs));
}

// The result is channels-last.
static Node *convolve(Network *net, Node *x, int64_t outputs, Window window, int groups) {
    Graph *graph = net->graph;
    Shape shape = SHAPE(outputs, x->shape.dims[1] / groups, window.size[0], window.size[1]);
    Node *weight = net_parameter(net, "weight", shape, shape_product(shape, 1, 4));
    weight = build_permute(graph, weight, to_channels_last);
    Attributes attr = {.window = window, .groups = groups > 1 ? groups : 0};
    return build_conv_as(graph, build_permute(graph, x, to_channels_last), weight, attr);
}

Node *net_grouped_conv(Network *net, const char *name, Node *x, int64_t outputs, Window window,
                       int groups) {
    net_layer(net, name);
    x = convolve(net, x, outputs, window, groups);
    int64_t fan_in = shape_product(x->operands[1]->shape, 1, 4);
    x = build_binary(net->graph, OP_ADD, x, net_parameter(net, "bias", SHAPE(outputs), fan_in));
    return build_permute(net->graph, x, to_channels_first);
}

Node *net_conv(Network *net, const char *name, Node *x, int64_t outputs, Window window) {
    return net_grouped_conv(net, name, x, outputs, window, 1);
}

Node *net_transposed_conv(Network *net, const char *name, Node *x, int64_t outputs, Window window) {
    net_layer(net, name);
    Graph *graph = net->graph;
    Shape shape = SHAPE(x->shape.dims[1], outputs, window.size[0], window.size[1]);
    Node *weight = net_parameter(net, "weight", shape, x->shape.dims[1]);
    Node node = {.op = OP_CONV_INPUT_GRAD,
                 .shape = BATCH_SHAPE(graph->batch, 0, 0, outputs),
                 .attr.window = window};
    node.operands[0] = build_permute(graph, x, to_channels_last);
    node.operands[1] = build_permute(graph, weight, to_channels_last);
    for (int axis = 0; axis < 2; axis++)
        node.shape.dims[axis + 1] = (x->shape.dims[axis + 2] - 1) * window.stride[axis] +
                                    window.size[axis] - 2 * (int64_t)window.padding[axis];
    return build_permute(graph, graph_add(graph, node), to_channels_first);
}

// Evaluation takes the batch's variance, but the mean that training stored.
Node *net_conv_bn(Network *net, const char *name, Node *x, int64_t outputs, Window window,
                  int groups) {
    Graph *graph = net->graph;
    net_layer(net, name);
    x = convolve(net, x, outputs, window, groups);
    net_layer(net, arena_printf(graph->arena, "%s_bn", name));
    Shape channels = SHAPE(outputs);
    Standardized batch = build_standardize(graph, x, shape_with_rank(channels, 4), 0.01);
    Node *mean = net_parameter(net, "running_mean", channels, 1);
    mean->attr.tensor->role = ROLE_BUFFER;
    mean->attr.tensor->requires_grad = false;
    if (net->training)
        build_assign(graph, mean->attr.tensor, build_binary(graph, OP_ADD, mean, batch.mean));
    x = net->training ? batch.value : build_binary(graph, OP_SUB, batch.value, mean);
    x = build_binary(graph, OP_MUL, x, net_parameter(net, "weight", channels, 1));
    x = build_binary(graph, OP_ADD, x, net_parameter(net, "bias", channels, 1));
    return build_permute(graph, x, to_channels_first);
}

Node *net_pool(Network *net, Node *x, Window window) {
    net_layer(net, "pool");
    x = build_max_pool(net->graph, build_permute(net->graph, x, to_channels_last), window);
    return build_permute(net->graph, x, to_channels_first);
}

Node *net_relu(Network *net, Node *x) {
    net_layer(net, "relu");
    return build_unary(net->graph, OP_RELU, x);
}

Node *net_dropout(Network *net, Node *x, double p, bool whole_channels) {
    if (!net->training)
        return x;
    net_layer(net, "dropout");
    Graph *graph = net->graph;
    Shape shape = whole_channels ? BATCH_SHAPE(graph->batch, x->shape.dims[1], 1, 1) : x->shape;
    Node *draw = build_random(graph, shape, net->streams++);
    Node *kept = build_binary(graph, OP_LESS_EQUAL, build_constant(graph, p), draw);
    Node *scale = build_constant(graph, 1 / (1 - p));
    return build_binary(graph, OP_MUL, x,
                        build_select(graph, kept, scale, build_constant(graph, 0)));
}

Node *net_flatten(Network *net, Node *x) {
    net_layer(net, "flatten");
    return build_reshape(net->graph, x,
                         BATCH_SHAPE(net->graph->batch, shape_sample_elements(x->shape)));
}

static Graph *trace(Arena *arena, Program *program, NetworkSpec spec, bool training) {
    Graph *graph = graph_create(arena, spec.batch);
    Network net = {program, graph, training, 0, 0, spec.variant};
    net_layer(&net, "input");
    Node *x = build_unary(graph, OP_COPY, build_samples(graph, DTYPE_U8, spec.sample));
    x = build_binary(graph, OP_DIV, build_permute(graph, x, to_channels_first),
                     build_constant(graph, 255));
    x = spec.body(&net, x);
    program->recipe.classes = (int)shape_columns(x->shape);
    build_result(graph, RESULT_OUTPUT, x);

    net_layer(&net, "loss");
    Node *surprise = build_unary(graph, OP_NEG, build_log_softmax(graph, x));
    Node *hit = build_binary(graph, OP_EQUAL, build_column(graph, x->shape), build_labels(graph));
    Node *losses =
        build_sum(graph, build_select(graph, hit, surprise, build_constant(graph, 0)), 1, 2);
    Node *rows = build_scalar(graph, "rows", scalar_variable(arena, SCALAR_ROWS));
    build_result(graph, RESULT_LOSS,
                 build_binary(graph, OP_DIV, build_sum(graph, losses, 0, 1), rows));
    return graph;
}

Program *build_network(Session *session, NetworkSpec spec) {
    Arena *arena = session->arena;
    Program *program = NEW(arena, Program);
    program->name = "Net";
    program->file_name = "net.py";
    program->recipe = (Recipe){.train = {.present = true, .shuffle = true},
                               .sample = spec.sample,
                               .optimizer = spec.optimizer,
                               .nominal_lr = 0.01,
                               .max_grad_norm = spec.max_grad_norm,
                               .epochs = 1};
    // A large eps keeps the adaptive rules from magnifying the rounding of tiny gradients.
    OptimizerGroup group = {.lr = scalar_constant(arena, 0.01),
                            .momentum = scalar_constant(arena, 0.9),
                            .square_decay = 0.99,
                            .eps = 0.01};
    PUSH(arena, program->recipe.groups, group);
    program->train = trace(arena, program, spec, true);
    program->evaluate = trace(arena, program, spec, false);
    return program;
}

Node *tutorial_cnn(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "conv1", x, 32, square_window(3, 1, 0)));
    x = net_relu(net, net_conv(net, "conv2", x, 64, square_window(3, 1, 0)));
    x = net_dropout(net, net_pool(net, x, square_window(2, 2, 0)), 0.25, true);
    x = net_relu(net, net_linear(net, "fc1", net_flatten(net, x), 128));
    x = net_linear(net, "fc2", net_dropout(net, x, 0.5, false), 10);
    net_layer(net, "log_softmax");
    return build_log_softmax(net->graph, x);
}

Node *tutorial_mlp(Network *net, Node *x) {
    x = net_relu(net, net_linear(net, "lin_1", net_flatten(net, x), 256));
    return net_linear(net, "lin_2", x, 10);
}
