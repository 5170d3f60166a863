// Chooses how every value and stored tensor lies in memory, so that permutes cost nothing.
//
// A permute is not emitted where it stands. It is kept as the value's layout, carried through
// reshapes, element-wise ops, slices and reductions, and only paid for if a consumer needs another.
// A value made of stored tensors, tables and random numbers alone stays undecided until its first
// consumer asks for a layout. That is how a flatten's channel order ends up in the next layer's
// weight.
#include "ir/layout.h"
#include "ir/statistics.h"
#include "passes/passes.h"

// Deciding is recursive; a longer chain of undecided values is settled as it stands.
enum { MAX_UNDECIDED_DEPTH = 64 };

typedef struct {
    Node *node; // the elements in `layout`, under any shape; null while undecided
    Layout layout;
    int undecided_depth;
    Node *mean; // of a variance, in the same layout
} Value;

typedef struct {
    const TargetRules *rules;
    Graph *out;
    Value *values;
    bool *is_random; // by id: made from random numbers, with no anchor in between
} Pass;

static void build_as(Pass *pass, const Node *old) {
    pass->out->origin = old->origin;
    pass->out->phase = old->phase;
}

static void decide(Pass *pass, const Node *old, Layout wanted);

static Node *permute_between(Graph *out, Node *node, Layout from, Layout to) {
    if (layout_equal(from, to))
        return node;
    Factors factors;
    int order[MAX_RANK] = {0};
    if (layout_is_plain(from))
        return build_permute(out, build_reshape(out, node, to.split), to.order);
    if (!factor_layout(from, to.split, &factors)) {
        node = permute_between(out, node, from, plain_layout(from.split));
        return permute_between(out, node, plain_layout(to.split), to);
    }
    order_for(factors, to, order);
    Shape shape = stored_shape(layout_from(factors, to.split));
    return build_permute(out, build_reshape(out, node, shape), order);
}

// `old`'s elements in the wanted layout and its stored shape.
static Node *arrange(Pass *pass, const Node *old, Layout wanted) {
    Value *value = &pass->values[old->id];
    if (!value->node)
        decide(pass, old, wanted);
    build_as(pass, old);
    Graph *out = pass->out;
    Node *node = value->node;
    if (!layout_equal(value->layout, wanted)) {
        // Only floats can be permuted, so a condition makes the trip as ones and zeros.
        bool is_condition = node->dtype == DTYPE_BOOL;
        if (is_condition)
            node = build_select(out, node, build_constant(out, 1), build_constant(out, 0));
        node = permute_between(out, node, value->layout, wanted);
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

static bool broadcasts(const Node *old) {
    for (int i = 0; i < old->operand_count; i++) {
        Shape shape = old->operands[i]->shape;
        if (!is_single(shape) && !shape_same_size(shape, old->shape))
            return true;
    }
    return false;
}

// An operand that broadcasts can follow a layout only if that keeps the result's axes apart.
static void lay_out_elementwise(Pass *pass, const Node *old, Layout layout) {
    Factors factors = factors_or_plain(layout, old->shape);
    if (broadcasts(old))
        layout = layout_from(factors, old->shape);
    Layout wanted[MAX_OPERANDS];
    for (int i = 0; i < old->operand_count; i++) {
        Shape shape = old->operands[i]->shape;
        wanted[i] = layout;
        if (is_single(shape))
            wanted[i] = plain_layout((Shape){0});
        else if (!shape_same_size(shape, old->shape))
            wanted[i] = layout_from(factors, shape_with_rank(shape, old->shape.rank));
    }
    Node *operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < old->operand_count; i++)
        operands[i] = arrange(pass, old->operands[i], wanted[i]);
    settle(pass, old, rebuild(pass, old, operands, stored_shape(layout)), layout);
}

static void lay_out_table(Pass *pass, const Node *old, Layout layout) {
    Node *table = rebuild(pass, old, old->operands, stored_shape(layout));
    if (!layout_is_plain(layout)) {
        int64_t count = shape_elements(old->shape);
        float *values = NEW_ARRAY(pass->out->arena, float, count);
        for (int64_t i = 0; i < count; i++)
            values[i] = old->attr.table[plain_index(layout, i)];
        table->attr.table = values;
    }
    settle(pass, old, table, layout);
}

// The first use of a tensor decides.
static Layout tensor_layout(Tensor *tensor, Layout wanted) {
    if (!tensor->has_layout)
        tensor->layout = wanted;
    tensor->has_layout = true;
    return tensor->layout.split.rank ? tensor->layout : plain_layout(tensor->shape);
}

static void decide(Pass *pass, const Node *old, Layout wanted) {
    const Node *operand = old->operands[0];
    if (old->op == OP_TENSOR) {
        Layout layout = tensor_layout(old->attr.tensor, wanted);
        build_as(pass, old);
        settle(pass, old, build_tensor(pass->out, old->attr.tensor), layout);
    } else if (old->op == OP_TABLE) {
        lay_out_table(pass, old, wanted);
    } else if (old->op == OP_RANDOM) {
        settle(pass, old, rebuild(pass, old, old->operands, stored_shape(wanted)), wanted);
    } else if (old->op == OP_RESHAPE) {
        settle(pass, old, arrange(pass, operand, wanted), wanted);
    } else if (old->op == OP_PERMUTE) {
        Factors factors = factors_or_plain(wanted, old->shape);
        Layout before = layout_from(rename_axes(factors, old->attr.order), operand->shape);
        settle(pass, old, arrange(pass, operand, before), layout_from(factors, old->shape));
    } else {
        lay_out_elementwise(pass, old, wanted);
    }
}

// The layout that `old` has, if it is decided; always with a split.
static Layout current_layout(const Pass *pass, const Node *old) {
    Layout layout = pass->values[old->id].layout;
    return layout_is_plain(layout) ? plain_layout(old->shape) : layout;
}

static Factors current_factors(const Pass *pass, const Node *old) {
    return factors_or_plain(current_layout(pass, old), old->shape);
}

static Node *arrange_like(Pass *pass, const Node *old, Factors factors) {
    return arrange(pass, old, layout_from(factors, old->shape));
}

static void defer_permute(Pass *pass, const Node *old) {
    Factors factors = current_factors(pass, old->operands[0]);
    int axis_now[MAX_RANK] = {0};
    invert_order(old->attr.order, old->shape.rank, axis_now);
    settle(pass, old, arrange_like(pass, old->operands[0], factors),
           layout_from(rename_axes(factors, axis_now), old->shape));
}

// The largest operand that is not in the plain order; the first if all are.
static const Node *leading_operand(const Pass *pass, const Node *old) {
    const Node *leader = old->operands[0];
    int64_t most = 0;
    for (int i = 0; i < old->operand_count; i++) {
        const Node *operand = old->operands[i];
        int64_t size = shape_elements(operand->shape);
        if (size > most && !layout_is_plain(current_layout(pass, operand))) {
            leader = operand;
            most = size;
        }
    }
    return leader;
}

static Layout elementwise_layout(const Pass *pass, const Node *old) {
    const Node *leader = leading_operand(pass, old);
    Layout layout = current_layout(pass, leader);
    if (shape_same_size(leader->shape, old->shape))
        return layout_is_plain(layout) ? plain_layout(old->shape) : layout;
    // An operand that broadcasts leads only if no whole one would have to follow it.
    bool leads =
        leader->shape.rank == old->shape.rank && leader->shape.batched == old->shape.batched;
    for (int i = 0; i < old->operand_count; i++)
        leads &= !shape_same_size(old->operands[i]->shape, old->shape);
    return leads ? layout_from(current_factors(pass, leader), old->shape)
                 : plain_layout(old->shape);
}

// A slice, a pad or a concat.
static void lay_out_along_axis(Pass *pass, const Node *old) {
    Factors factors = current_factors(pass, leading_operand(pass, old));
    int axis = gather_axis(&factors, old->attr.axis);
    Node *operands[MAX_OPERANDS] = {0};
    for (int i = 0; i < old->operand_count; i++)
        operands[i] = arrange_like(pass, old->operands[i], factors);
    Layout layout = layout_from(factors, old->shape);
    Node *node = rebuild(pass, old, operands, stored_shape(layout));
    node->attr.axis = axis;
    settle(pass, old, node, layout);
}

// The axes of a sum or a variance need not be neighbours in memory; it then takes several.
static void lay_out_reduction(Pass *pass, const Node *old) {
    Factors factors = current_factors(pass, old->operands[0]);
    Layout layout = layout_from(factors, old->shape);
    Node *x = arrange_like(pass, old->operands[0], factors);
    build_as(pass, old);
    if (old->op == OP_SUM) {
        settle(pass, old, build_sum_to(pass->out, x, stored_shape(layout)), layout);
        return;
    }
    Standardized statistics = build_standardize(pass->out, x, stored_shape(layout), 0);
    settle(pass, old, statistics.variance, layout);
    pass->values[old->id].mean = statistics.mean;
}

// An operand whose matrices lie transposed is read that way.
static void lay_out_batch_matmul(Pass *pass, const Node *old) {
    Node *operands[2];
    bool transposed[2];
    for (int i = 0; i < 2; i++) {
        const Node *operand = old->operands[i];
        int last = operand->shape.rank - 1;
        Factors factors = current_factors(pass, operand);
        bool is_turned = factors.items[factors.count - 1].axis == last - 1;
        Layout layout = plain_layout(operand->shape);
        layout.order[last - is_turned] = last;
        layout.order[last - !is_turned] = last - 1;
        operands[i] = arrange(pass, operand, layout);
        transposed[i] = old->attr.transposed[i] != is_turned;
    }
    build_as(pass, old);
    Node *product =
        build_batch_matmul(pass->out, operands[0], transposed[0], operands[1], transposed[1]);
    settle(pass, old, product, plain_layout(old->shape));
}

static void lay_out_assign(Pass *pass, const Node *old) {
    Layout layout = tensor_layout(old->attr.tensor, current_layout(pass, old->operands[0]));
    Node *value = arrange(pass, old->operands[0], layout);
    build_as(pass, old);
    build_assign(pass->out, old->attr.tensor, value);
}

static Layout outermost_last(Layout layout) {
    int outermost = layout.order[0];
    for (int i = 1; i < layout.split.rank; i++)
        layout.order[i - 1] = layout.order[i];
    layout.order[layout.split.rank - 1] = outermost;
    return layout;
}

// Only its outputs give a grouped weight a long run.
// Random numbers are counted in stored order, so a weight with dropout lies alike on all targets.
static bool stores_out_last(const Pass *pass, const Node *old) {
    if (old->attr.groups)
        return true;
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

// With a few outputs for each channel, a convolution is depthwise over repeated channels, which
// fills its vectors.
static void repeat_channels(Graph *out, Node **image, Attributes *attr, int64_t outputs) {
    enum { MOST_REPEATS = 7 };
    Shape shape = (*image)->shape, column = shape;
    int64_t repeats = outputs / shape.dims[3];
    if (attr->groups != shape.dims[3] || repeats == 1 || repeats > MOST_REPEATS ||
        shape_elements(shape) > MAX_ELEMENTS / repeats)
        return;
    column.dims[column.rank++] = 1;
    Node *x = build_reshape(out, *image, column);
    column.dims[4] = repeats;
    shape.dims[3] = outputs;
    *image = build_reshape(out, build_expand(out, x, column), shape);
    attr->groups = (int)outputs;
}

static void lay_out_conv(Pass *pass, const Node *old) {
    Attributes attr = old->attr;
    attr.out_last = stores_out_last(pass, old);
    Layout layout = plain_layout(old->operands[1]->shape);
    Node *operands[MAX_OPERANDS] = {0};
    operands[0] = arrange(pass, old->operands[0], plain_layout(old->operands[0]->shape));
    operands[1] = arrange(pass, old->operands[1], attr.out_last ? outermost_last(layout) : layout);
    build_as(pass, old);
    if (old->op == OP_CONV)
        repeat_channels(pass->out, &operands[0], &attr, old->shape.dims[3]);
    Node *node = rebuild(pass, old, operands, old->shape);
    node->attr = attr;
    settle(pass, old, node, plain_layout(old->shape));
}

static bool stays_undecided(Pass *pass, const Node *old) {
    OpClass op_class = node_class(old);
    if (op_class != CLASS_ELEMENTWISE && op_class != CLASS_VIEW && old->op != OP_PERMUTE)
        return old->op == OP_TENSOR || old->op == OP_TABLE || old->op == OP_RANDOM;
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
        lay_out_elementwise(pass, old, elementwise_layout(pass, old));
    } else if (old->op == OP_SLICE || old->op == OP_PAD || old->op == OP_CONCAT) {
        lay_out_along_axis(pass, old);
    } else if (old->op == OP_VARIANCE ||
               (old->op == OP_SUM && !layout_is_plain(current_layout(pass, old->operands[0])))) {
        lay_out_reduction(pass, old);
    } else if (old->op == OP_MEAN) {
        const Value *variance = &pass->values[old->operands[0]->id];
        settle(pass, old, variance->mean, variance->layout);
    } else if (old->op == OP_ASSIGN) {
        lay_out_assign(pass, old);
    } else if (old->op == OP_BATCH_MATMUL) {
        lay_out_batch_matmul(pass, old);
    } else if (old->op == OP_MATMUL && old->attr.transposed[1] &&
               old->operands[1]->shape.rank == 2) {
        lay_out_linear(pass, old);
    } else if ((old->op == OP_CONV || old->op == OP_CONV_INPUT_GRAD) && !old->attr.out_last) {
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
