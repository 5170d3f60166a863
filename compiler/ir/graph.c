// The graph as a container, and questions about its nodes.
#include "ir/graph.h"

#include <assert.h>

const OpInfo op_table[OP_COUNT] = {
#define ROW(op, name, op_class, operand_count, ...)                                                \
    {name, CLASS_##op_class, operand_count, .expression = __VA_ARGS__},
    OPS(ROW)
#undef ROW
};

Graph *graph_create(Arena *arena, int batch) {
    Graph *graph = NEW(arena, Graph);
    graph->arena = arena;
    graph->batch = batch;
    return graph;
}

Node *graph_add(Graph *graph, Node node) {
    assert(graph->origin);
    Node *added = NEW(graph->arena, Node);
    *added = node;
    added->id = graph->nodes.count;
    added->operand_count = op_table[node.op].operand_count;
    added->origin = graph->origin;
    added->phase = graph->phase;
    PUSH(graph->arena, graph->nodes, added);
    return added;
}

Node *graph_copy(Graph *graph, const Node *node, Node *const *mapped) {
    Node copy = *node;
    for (int i = 0; i < node->operand_count; i++)
        copy.operands[i] = mapped[node->operands[i]->id];
    graph->origin = node->origin;
    graph->phase = node->phase;
    return graph_add(graph, copy);
}

void graph_retire(Node *effect) {
    effect->op = OP_COPY;
    effect->attr = (Attributes){0};
}

void graph_prune(Graph *graph) {
    bool *needed = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph->nodes.items[id];
        needed[id] |= node_class(node) == CLASS_EFFECT;
        for (int i = 0; needed[id] && i < node->operand_count; i++)
            needed[node->operands[i]->id] = true;
    }
    int kept = 0;
    FOR_EACH (node, graph->nodes) {
        if (needed[node->id]) {
            node->id = kept;
            graph->nodes.items[kept++] = node;
        }
    }
    graph->nodes.count = kept;
}

Node *graph_find_result(const Graph *graph, ResultKind kind) {
    FOR_EACH (node, graph->nodes)
        if (node->op == OP_RESULT && node->attr.result == kind)
            return node;
    return NULL;
}

Node *node_base(const Node *node) {
    while (node->op == OP_RESHAPE)
        node = node->operands[0];
    return (Node *)node;
}

bool node_sums_batch(const Node *node) {
    return node_class(node) == CLASS_ANCHOR && node->operands[0]->shape.batched &&
           !node->shape.batched;
}

const Node *node_weight(const Node *node) {
    bool is_gradient =
        node->op == OP_CONV_WEIGHT_GRAD || (node->op == OP_MATMUL && node->attr.transposed[0]);
    return is_gradient ? node : node->operands[1];
}

int64_t node_flops(const Node *node) {
    if (node->op == OP_BATCH_MATMUL) {
        Shape a = node->operands[0]->shape;
        return 2 * shape_elements(node->shape) * a.dims[a.rank - 1 - node->attr.transposed[0]];
    }
    if (node->op != OP_MATMUL && node->op != OP_CONV && node->op != OP_CONV_INPUT_GRAD &&
        node->op != OP_CONV_WEIGHT_GRAD)
        return 0;
    // Every weight is used once for each row, or pixel, of the layer's output.
    Shape output = node->op == OP_CONV ? node->shape : node->operands[0]->shape;
    return 2 * shape_product(output, 0, output.rank - 1) * shape_elements(node_weight(node)->shape);
}

int64_t dtype_bytes(DType dtype) {
    return dtype == DTYPE_BOOL || dtype == DTYPE_U8 ? 1 : 4;
}

int64_t node_bytes(const Node *node) {
    return shape_elements(node->shape) * (node->halved ? 2 : dtype_bytes(node->dtype));
}
