#include "ir/verify.h"

static bool broadcasts_to(Shape operand, Shape shape) {
    Shape joint;
    return shape_broadcast(operand, shape, &joint) && shape_equal(joint, shape);
}

static const char *check_operand(const Graph *graph, const Node *node, int index) {
    const Node *operand = node->operands[index];
    if (!operand || operand->id >= node->id || graph->nodes.items[operand->id] != operand)
        return "an operand is not an earlier node of the graph";
    if (node_class(operand) == CLASS_EFFECT)
        return "an effect is used as a value";
    OpClass op_class = node_class(node);
    if (op_class == CLASS_ELEMENTWISE && !broadcasts_to(operand->shape, node->shape))
        return "an operand does not broadcast to its shape";
    if (op_class == CLASS_VIEW || op_class == CLASS_EFFECT)
        return shape_same_size(operand->shape, node->shape) ? NULL
                                                            : "its size is not its operand's";
    if ((operand->dtype == DTYPE_BOOL) != (node->op == OP_SELECT && index == 0))
        return "only a select's condition is boolean";
    if (op_class == CLASS_ANCHOR && operand->dtype != DTYPE_F32 && operand->op != OP_POOL_WINNER)
        return "an anchor's operand is not float";
    return NULL;
}

// Whether the shapes differ along `axis` alone, which is not the batch.
static bool alike_but_for(Shape a, Shape b, int axis) {
    if (axis < a.batched || axis >= a.rank)
        return false;
    a.dims[axis] = b.dims[axis];
    return shape_equal(a, b);
}

static bool holds_slice(Shape larger, Shape smaller, const Attributes *attr) {
    return alike_but_for(larger, smaller, attr->axis) && attr->start >= 0 && attr->step > 0 &&
           attr->start + (smaller.dims[attr->axis] - 1) * attr->step < larger.dims[attr->axis];
}

static bool is_joined(const Node *concat) {
    Shape a = concat->operands[0]->shape, b = concat->operands[1]->shape;
    int axis = concat->attr.axis;
    return alike_but_for(a, concat->shape, axis) && alike_but_for(b, concat->shape, axis) &&
           a.dims[axis] + b.dims[axis] == concat->shape.dims[axis];
}

static const char *check_anchor(const Node *node) {
    const Node *x = node->operands[0];
    if (node->op == OP_POOL_WINNER && x->op != OP_MAX_POOL)
        return "its operand is not a pool";
    if (node->op == OP_MEAN && x->op != OP_VARIANCE)
        return "its operand is not a variance";
    if (node->op == OP_SUM_PARTS && !x->attr.partial)
        return "its operand is not a partial sum";
    if ((node->op == OP_SLICE && !holds_slice(x->shape, node->shape, &node->attr)) ||
        (node->op == OP_PAD && !holds_slice(node->shape, x->shape, &node->attr)) ||
        (node->op == OP_CONCAT && !is_joined(node)))
        return "its shape does not fit its operands'";
    int groups = node->attr.groups;
    if (groups && (groups < 2 || shape_columns(x->shape) % groups))
        return "its groups do not divide its channels";
    return NULL;
}

static const char *check_node(const Graph *graph, const Node *node) {
    if (node->shape.batched && node->shape.dims[0] != graph->batch)
        return "its batch is not the graph's";
    if (shape_elements(node->shape) < 1 || shape_elements(node->shape) > MAX_ELEMENTS)
        return "it is empty or too large";
    if (node->attr.tensor && !shape_same_size(node->attr.tensor->shape, node->shape))
        return "its size is not its tensor's";
    for (int i = 0; i < node->operand_count; i++) {
        const char *fault = check_operand(graph, node, i);
        if (fault)
            return fault;
    }
    return node_class(node) == CLASS_ANCHOR ? check_anchor(node) : NULL;
}

const char *graph_verify(const Graph *graph) {
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        const char *fault = node->id == id ? check_node(graph, node) : "its id is not its index";
        if (fault)
            return arena_printf(graph->arena, "%%%d (%s): %s", id, op_table[node->op].name, fault);
    }
    return NULL;
}
