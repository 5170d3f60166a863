// Reverse-mode differentiation. Gradients are ordinary nodes, so they fuse like any other.
#include "ir/formula.h"
#include "ir/layout.h"
#include "ir/statistics.h"
#include "passes/passes.h"

#include <assert.h>

// The gradient by operand `index`, given the gradient `g` by the node. An element-wise rule
// returns it in the node's shape.
typedef Node *GradientRule(Graph *graph, Node *node, Node *g, int index);

static Node *formula_gradient(Graph *graph, Node *node, Node *g, int index) {
    return build_formula(graph, op_table[node->op].gradients[index], node, g);
}

// The statistics pass no gradient of their own: their share is here, where it takes two sums.
static Node *standardize_gradient(Graph *graph, Node *node, Node *g, int index) {
    assert(index == 0);
    Shape kept = node->operands[1]->shape;
    Node *count = build_scalar(graph, "count", statistic_count(graph->arena, node->shape, kept));
    Node *mean = build_binary(graph, OP_DIV, build_sum_to(graph, g, kept), count);
    Node *along = build_sum_to(graph, build_binary(graph, OP_MUL, g, node), kept);
    Node *projection = build_binary(graph, OP_MUL, node, build_binary(graph, OP_DIV, along, count));
    Node *rest = build_binary(graph, OP_SUB, build_binary(graph, OP_SUB, g, mean), projection);
    return build_binary(graph, OP_MUL, rest, node->operands[2]);
}

static Node *reshape_gradient(Graph *graph, Node *node, Node *g, int index) {
    return build_reshape(graph, g, node->operands[index]->shape);
}

static Node *permute_gradient(Graph *graph, Node *node, Node *g, int index) {
    (void)index;
    int back[MAX_RANK];
    invert_order(node->attr.order, node->shape.rank, back);
    return build_permute(graph, g, back);
}

static Node *slice_or_pad_gradient(Graph *graph, Node *node, Node *g, int index) {
    const Attributes *attr = &node->attr;
    int64_t length = node->operands[index]->shape.dims[attr->axis];
    return (node->op == OP_SLICE ? build_pad : build_slice)(graph, g, attr->axis, attr->start,
                                                            attr->step, length);
}

static Node *concat_gradient(Graph *graph, Node *node, Node *g, int index) {
    int axis = node->attr.axis;
    int64_t start = index ? node->operands[0]->shape.dims[axis] : 0;
    return build_slice(graph, g, axis, start, 1, node->operands[index]->shape.dims[axis]);
}

static Node *sum_gradient(Graph *graph, Node *node, Node *g, int index) {
    return build_expand(graph, g, node->operands[index]->shape);
}

static Node *log_softmax_gradient(Graph *graph, Node *node, Node *g, int index) {
    (void)index;
    Node *total = build_sum(graph, g, g->shape.rank - 1, g->shape.rank);
    Node *share = build_binary(graph, OP_MUL, build_unary(graph, OP_EXP, node), total);
    return build_binary(graph, OP_SUB, g, share);
}

static Node *matmul_gradient(Graph *graph, Node *node, Node *g, int index) {
    Node *a = node->operands[0], *b = node->operands[1];
    bool a_transposed = node->attr.transposed[0], b_transposed = node->attr.transposed[1];
    Node *gradient;
    if (index == 0)
        gradient = a_transposed ? build_matmul(graph, b, false, g, true)
                                : build_matmul(graph, g, false, b, !b_transposed);
    else
        gradient = b_transposed ? build_matmul(graph, g, true, a, false)
                                : build_matmul(graph, a, !a_transposed, g, false);
    return build_reshape(graph, gradient, node->operands[index]->shape);
}

static Node *batch_matmul_gradient(Graph *graph, Node *node, Node *g, int index) {
    Node *other = node->operands[1 - index];
    bool is_transposed = node->attr.transposed[index], other_is = node->attr.transposed[1 - index];
    // For C = A B they are G B' and A' G; an operand that is stored transposed gets the transpose.
    bool g_comes_first = (index == 0) != is_transposed, turns_other = other_is == is_transposed;
    return g_comes_first ? build_batch_matmul(graph, g, is_transposed, other, turns_other)
                         : build_batch_matmul(graph, other, turns_other, g, is_transposed);
}

static Node *conv_gradient(Graph *graph, Node *node, Node *g, int index) {
    return graph_add(graph, (Node){.op = index == 0 ? OP_CONV_INPUT_GRAD : OP_CONV_WEIGHT_GRAD,
                                   .shape = node->operands[index]->shape,
                                   .operands = {g, node->operands[1 - index]},
                                   .attr = node->attr});
}

// A transposed convolution: its input has the place of a convolution's output gradient.
static Node *conv_input_grad_gradient(Graph *graph, Node *node, Node *g, int index) {
    if (index == 0)
        return build_conv_as(graph, g, node->operands[1], node->attr);
    return graph_add(graph, (Node){.op = OP_CONV_WEIGHT_GRAD,
                                   .shape = node->operands[1]->shape,
                                   .operands = {node->operands[0], g},
                                   .attr = node->attr});
}

static Node *max_pool_gradient(Graph *graph, Node *node, Node *g, int index) {
    const int *size = node->attr.window.size;
    DType dtype = (int64_t)size[0] * size[1] <= UINT8_MAX ? DTYPE_U8 : DTYPE_I32;
    Node *winner = graph_add(
        graph,
        (Node){.op = OP_POOL_WINNER, .dtype = dtype, .shape = node->shape, .operands = {node}});
    return graph_add(graph, (Node){.op = OP_UNPOOL,
                                   .shape = node->operands[index]->shape,
                                   .operands = {g, winner},
                                   .attr = node->attr});
}

static GradientRule *const rules[OP_COUNT] = {
    [OP_STANDARDIZE] = standardize_gradient,
    [OP_RESHAPE] = reshape_gradient,
    [OP_PERMUTE] = permute_gradient,
    [OP_SLICE] = slice_or_pad_gradient,
    [OP_PAD] = slice_or_pad_gradient,
    [OP_CONCAT] = concat_gradient,
    [OP_SUM] = sum_gradient,
    [OP_LOG_SOFTMAX] = log_softmax_gradient,
    [OP_MATMUL] = matmul_gradient,
    [OP_BATCH_MATMUL] = batch_matmul_gradient,
    [OP_CONV] = conv_gradient,
    [OP_CONV_INPUT_GRAD] = conv_input_grad_gradient,
    [OP_MAX_POOL] = max_pool_gradient,
};

static GradientRule *rule_for(Op op) {
    return op_table[op].gradients[0] ? formula_gradient : rules[op];
}

bool has_gradient_rule(Op op) {
    return rule_for(op) != NULL;
}

static bool *find_trained(const Graph *graph) {
    bool *trained = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    FOR_EACH (node, graph->nodes) {
        if (node->op == OP_TENSOR)
            trained[node->id] = node->attr.tensor->requires_grad && node->attr.tensor->group >= 0;
        for (int i = 0; i < node->operand_count && rule_for(node->op); i++)
            trained[node->id] |= trained[node->operands[i]->id];
    }
    return trained;
}

static void drop_output(Graph *graph) {
    Node *output = graph_find_result(graph, RESULT_OUTPUT);
    if (output)
        graph_retire(output);
    graph_prune(graph);
}

Graph *differentiate(const PassContext *context, Graph *graph) {
    (void)context;
    drop_output(graph);
    const Node *result = graph_find_result(graph, RESULT_LOSS);
    assert(result);
    Node *loss = result->operands[0];
    const bool *trained = find_trained(graph);
    Node **gradients = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
    graph->phase = PHASE_BACKWARD;
    graph->origin = loss->origin;
    gradients[loss->id] = build_expand(graph, build_constant(graph, 1), loss->shape);

    for (int id = loss->id; id >= 0; id--) {
        Node *node = graph->nodes.items[id], *g = gradients[id];
        if (!g || !trained[id])
            continue;
        graph->origin = node->origin;
        if (node->op == OP_TENSOR)
            graph_add(graph, (Node){.op = OP_GRADIENT,
                                    .shape = g->shape,
                                    .operands = {g},
                                    .attr.tensor = node->attr.tensor});
        // Inputs come before weights, so that a weight's update can join its gradient.
        for (int i = 0; i < node->operand_count; i++) {
            const Node *operand = node->operands[i];
            if (!trained[operand->id])
                continue;
            Node *part = rule_for(node->op)(graph, node, g, i);
            if (node_class(node) == CLASS_ELEMENTWISE)
                part = build_sum_to(graph, part, operand->shape);
            Node **sum = &gradients[operand->id];
            *sum = *sum ? build_binary(graph, OP_ADD, *sum, part) : part;
        }
    }
    FOR_EACH (node, graph->nodes)
        if (node->op == OP_DETACH)
            node->op = OP_COPY;
    graph_prune(graph);
    return graph;
}
