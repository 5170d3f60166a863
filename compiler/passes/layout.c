// Chooses how every value and stored tensor lies in memory, so that permutes cost nothing.
//
// A permute is not emitted where it stands. It is kept as the value's layout, carried through
// reshapes and element-wise ops, and only paid for if a consumer needs another. A value made of
// stored tensors and random numbers alone stays undecided until its first consumer asks for a
// layout. That is how a flatten's channel order ends up in the next layer's weight.
#include "passes/passes.h"

// Deciding is recursive; a longer chain of undecided values is settled as it stands.
enum { MAX_UNDECIDED_DEPTH = 64 };

typedef struct {
    Node *node; // the elements in `layout`, under any shape; null while undecided
    Layout layout;
    int undecided_depth;
} Value;

typedef struct {
    const TargetRules *rules;
    Graph *out;
    Value *values;
    bool *is_random; // by id: made from random numbers, with no anchor in between
} Pass;

static Layout plain_layout(Shape shape) {
    Layout layout = {.split = shape};
    for (int axis = 0; axis < shape.rank; axis++)
        layout.order[axis] = axis;
    return layout;
}

// A layout as loops from the outermost in, each with its stride in the plain order. Loops are
// merged where they can be, so that equal layouts give equal loops.
typedef struct {
    int count;
    int64_t sizes[MAX_RANK], strides[MAX_RANK];
} Loops;

static Loops loops_of(Layout layout) {
    Loops loops = {0};
    for (int i = 0; i < layout.split.rank; i++) {
        int axis = layout.order[i];
        int64_t size = layout.split.dims[axis];
        int64_t stride = shape_product(layout.split, axis + 1, layout.split.rank);
        if (size == 1)
            continue;
        if (loops.count && loops.strides[loops.count - 1] == size * stride)
            size *= loops.sizes[--loops.count];
        loops.sizes[loops.count] = size;
        loops.strides[loops.count++] = stride;
    }
    return loops;
}

static bool is_plain(Layout layout) {
    return loops_of(layout).count <= 1;
}

static bool same_layout(Layout a, Layout b) {
    Loops x = loops_of(a), y = loops_of(b);
    if (x.count <= 1 && y.count <= 1)
        return true;
    for (int i = 0; i < x.count && x.count == y.count; i++)
        if (x.sizes[i] != y.sizes[i] || x.strides[i] != y.strides[i])
            return false;
    return x.count == y.count;
}

static Shape stored_shape(Layout layout) {
    return shape_permute(layout.split, layout.order);
}

static void invert(const int *order, int rank, int *inverse) {
    for (int axis = 0; axis < rank; axis++)
        inverse[order[axis]] = axis;
}

static void build_as(Pass *pass, const Node *old) {
    pass->out->origin = old->origin;
    pass->out->phase = old->phase;
}

static void decide(Pass *pass, const Node *old, Layout wanted);

// `old`'s elements in the wanted layout and its stored shape.
static Node *arrange(Pass *pass, const Node *old, Layout wanted) {
    Value *value = &pass->values[old->id];
    if (!value->node)
        decide(pass, old, wanted);
    build_as(pass, old);
    Graph *out = pass->out;
    Node *node = value->node;
    if (!same_layout(value->layout, wanted)) {
        // Only floats can be permuted, so a condition makes the trip as ones and zeros.
        bool is_condition = node->dtype == DTYPE_BOOL;
        if (is_condition)
            node = build_select(out, node, build_constant(out, 1), build_constant(out, 0));
        if (!is_plain(value->layout)) {
            int back[MAX_RANK] = {0};
            invert(value->layout.order, value->layout.split.rank, back);
            node = build_permute(out, build_reshape(out, node, stored_shape(value->layout)), back);
        }
        if (!is_plain(wanted))
            node = build_permute(out, build_reshape(out, node, wanted.split), wanted.order);
        if (is_condition)
            node = build_binary(out, OP_EQUAL, node, build_constant(out, 1));
    }
    return build_reshape(out, node, stored_shape(wanted));
}

static void settle(Pass *pass, const Node *old, Node *node, Layout layout) {
    pass->values[old->id] = (Value){.node = node, .layout = layout};
}

static Node *rebuild(Pass *pass, const Node *old, Node *const *operands, Shape shape) {
    Node node = *old;
    node.shape = shape;
    for (int i = 0; i < old->operand_count; i++)
        node.operands[i] = operands[i];
    build_as(pass, old);
    return graph_add(pass->out, node);
}

static void keep_plain(Pass *pass, const Node *old) {
    Node *operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < old->operand_count; i++)
        operands[i] = arrange(pass, old->operands[i], plain_layout(old->operands[i]->shape));
    settle(pass, old, rebuild(pass, old, operands, old->shape), plain_layout(old->shape));
}

static bool is_single(Shape shape) {
    return shape_same_size(shape, (Shape){0});
}

// An operand that broadcasts can follow a layout only if that permutes the result's own axes.
static void lay_out_elementwise(Pass *pass, const Node *old, Layout layout) {
    Layout wanted[MAX_OPERANDS];
    for (int i = 0; i < old->operand_count; i++) {
        Shape shape = old->operands[i]->shape;
        wanted[i] = layout;
        if (is_single(shape)) {
            wanted[i] = plain_layout((Shape){0});
        } else if (shape_equal(layout.split, old->shape)) {
            wanted[i].split = shape_with_rank(shape, old->shape.rank);
        } else if (!shape_same_size(shape, old->shape)) {
            keep_plain(pass, old);
            return;
        }
    }
    Node *operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < old->operand_count; i++)
        operands[i] = arrange(pass, old->operands[i], wanted[i]);
    settle(pass, old, rebuild(pass, old, operands, stored_shape(layout)), layout);
}

static void decide(Pass *pass, const Node *old, Layout wanted) {
    const Node *operand = old->operands[0];
    if (old->op == OP_TENSOR) {
        Tensor *tensor = old->attr.tensor;
        if (!tensor->has_layout)
            tensor->layout = wanted;
        tensor->has_layout = true;
        build_as(pass, old);
        settle(pass, old, build_tensor(pass->out, tensor), tensor->layout);
    } else if (old->op == OP_RANDOM) {
        settle(pass, old, rebuild(pass, old, old->operands, stored_shape(wanted)), wanted);
    } else if (old->op == OP_RESHAPE) {
        settle(pass, old, arrange(pass, operand, wanted), wanted);
    } else if (old->op == OP_PERMUTE) {
        if (!shape_equal(wanted.split, old->shape))
            wanted = plain_layout(old->shape);
        Layout before = {.split = operand->shape};
        for (int i = 0; i < old->shape.rank; i++)
            before.order[i] = old->attr.order[wanted.order[i]];
        settle(pass, old, arrange(pass, operand, before), wanted);
    } else {
        lay_out_elementwise(pass, old, wanted);
    }
}

// The layout that `old` has, if it is decided; always with a split.
static Layout current_layout(const Pass *pass, const Node *old) {
    Layout layout = pass->values[old->id].layout;
    return is_plain(layout) ? plain_layout(old->shape) : layout;
}

static void defer_permute(Pass *pass, const Node *old) {
    const Node *operand = old->operands[0];
    Layout before = current_layout(pass, operand);
    if (!shape_equal(before.split, operand->shape))
        before = plain_layout(operand->shape);
    int axis_now[MAX_RANK] = {0};
    invert(old->attr.order, old->shape.rank, axis_now);
    Layout after = {.split = old->shape};
    for (int i = 0; i < old->shape.rank; i++)
        after.order[i] = axis_now[before.order[i]];
    settle(pass, old, arrange(pass, operand, before), after);
}

static Layout leading_operand_layout(const Pass *pass, const Node *old) {
    for (int i = 0; i < old->operand_count; i++) {
        const Node *operand = old->operands[i];
        Layout layout = current_layout(pass, operand);
        if (shape_same_size(operand->shape, old->shape) && !is_plain(layout))
            return layout;
    }
    return plain_layout(old->shape);
}

static Layout outermost_last(Layout layout) {
    int outermost = layout.order[0];
    for (int i = 1; i < layout.split.rank; i++)
        layout.order[i - 1] = layout.order[i];
    layout.order[layout.split.rank - 1] = outermost;
    return layout;
}

// Random numbers are counted in stored order, so a weight with dropout lies alike on all targets.
static bool stores_out_last(const Pass *pass, const Node *old) {
    return !pass->is_random[old->operands[1]->id] && pass->rules->stores_out_last(pass->rules, old);
}

// The order of the summed features is free, as long as input and weight agree on it.
static void lay_out_linear(Pass *pass, const Node *old) {
    const Node *x = old->operands[0], *weight = old->operands[1];
    Layout x_layout = plain_layout(x->shape), weight_layout = plain_layout(weight->shape);
    int64_t outputs = weight->shape.dims[0], inputs = weight->shape.dims[1];
    if (x->shape.batched && x->shape.rank == 2) {
        x_layout = weight_layout = current_layout(pass, x);
        weight_layout.split.batched = false;
        weight_layout.split.dims[0] = outputs;
    }
    bool out_last = stores_out_last(pass, old);
    Node *a = arrange(pass, x, x_layout);
    Node *b = arrange(pass, weight, out_last ? outermost_last(weight_layout) : weight_layout);
    build_as(pass, old);
    a = build_reshape(pass->out, a, x->shape);
    b = build_reshape(pass->out, b, out_last ? SHAPE(inputs, outputs) : weight->shape);
    settle(pass, old, build_matmul(pass->out, a, false, b, !out_last), plain_layout(old->shape));
}

static void lay_out_conv(Pass *pass, const Node *old) {
    Attributes attr = old->attr;
    attr.out_last = stores_out_last(pass, old);
    Layout layout = plain_layout(old->operands[1]->shape);
    Node *image = arrange(pass, old->operands[0], plain_layout(old->operands[0]->shape));
    Node *weight = arrange(pass, old->operands[1], attr.out_last ? outermost_last(layout) : layout);
    build_as(pass, old);
    settle(pass, old, build_conv_as(pass->out, image, weight, attr), plain_layout(old->shape));
}

static bool stays_undecided(Pass *pass, const Node *old) {
    OpClass op_class = node_class(old);
    if (op_class != CLASS_ELEMENTWISE && op_class != CLASS_VIEW && old->op != OP_PERMUTE)
        return old->op == OP_TENSOR || old->op == OP_RANDOM;
    int depth = 0;
    for (int i = 0; i < old->operand_count; i++) {
        const Value *value = &pass->values[old->operands[i]->id];
        if (value->node && !is_single(value->node->shape))
            return false;
        if (value->undecided_depth > depth)
            depth = value->undecided_depth;
    }
    pass->values[old->id].undecided_depth = depth + 1;
    return depth < MAX_UNDECIDED_DEPTH;
}

static void visit(Pass *pass, const Node *old) {
    pass->is_random[old->id] = old->op == OP_RANDOM;
    for (int i = 0; i < old->operand_count; i++)
        if (node_class(old) != CLASS_ANCHOR || old->op == OP_PERMUTE)
            pass->is_random[old->id] |= pass->is_random[old->operands[i]->id];
    if (stays_undecided(pass, old))
        return;
    if (old->op == OP_PERMUTE) {
        defer_permute(pass, old);
    } else if (old->op == OP_RESHAPE) {
        Layout layout = current_layout(pass, old->operands[0]);
        settle(pass, old, arrange(pass, old->operands[0], layout), layout);
    } else if (node_class(old) == CLASS_ELEMENTWISE) {
        lay_out_elementwise(pass, old, leading_operand_layout(pass, old));
    } else if (old->op == OP_MATMUL && old->attr.transposed[1] &&
               old->operands[1]->shape.rank == 2) {
        lay_out_linear(pass, old);
    } else if (old->op == OP_CONV && !old->attr.out_last) {
        lay_out_conv(pass, old);
    } else {
        keep_plain(pass, old);
    }
}

Graph *choose_layouts(const PassContext *context, Graph *graph) {
    Pass pass = {.rules = context->rules,
                 .out = graph_create(graph->arena, graph->batch),
                 .values = NEW_ARRAY(graph->arena, Value, graph->nodes.count),
                 .is_random = NEW_ARRAY(graph->arena, bool, graph->nodes.count)};
    graph_prune(graph);
    FOR_EACH (old, graph->nodes)
        visit(&pass, old);
    graph_prune(pass.out);
    return pass.out;
}
