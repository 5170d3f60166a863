// Rewrites that keep every value, up to rounding, and the merging of identical nodes.
#include "passes/passes.h"

#include <math.h>
#include <string.h>

typedef struct {
    const TargetRules *rules;
    Graph *out;
    Node **table; // open addressing over the nodes of `out`
    size_t table_mask;
} Pass;

static size_t hash_node(const Node *node) {
    uint64_t hash = (uint64_t)node->op + (uintptr_t)node->attr.tensor;
    hash = hash * 31 + (uint64_t)node->attr.stream;
    for (int i = 0; i < node->operand_count; i++)
        hash = hash * 1000003 + (uint64_t)node->operands[i]->id;
    if (node->attr.scalar) {
        uint64_t bits;
        memcpy(&bits, &node->attr.scalar->value, sizeof bits);
        hash += bits + (bits >> 32);
    }
    return (size_t)((hash * UINT64_C(0x9E3779B97F4A7C15)) >> 32);
}

static bool same_attributes(const Attributes *a, const Attributes *b) {
    return a->tensor == b->tensor && a->table == b->table && a->stream == b->stream &&
           a->result == b->result && a->first_axis == b->first_axis && a->end_axis == b->end_axis &&
           a->transposed[0] == b->transposed[0] && a->transposed[1] == b->transposed[1] &&
           a->axis == b->axis && a->start == b->start && a->step == b->step &&
           a->groups == b->groups && a->out_last == b->out_last && a->partial == b->partial &&
           memcmp(a->order, b->order, sizeof a->order) == 0 &&
           memcmp(&a->window, &b->window, sizeof a->window) == 0 &&
           (!a->scalar || scalar_equal(a->scalar, b->scalar));
}

static bool same_node(const Node *a, const Node *b) {
    if (a->op != b->op || a->dtype != b->dtype || !shape_equal(a->shape, b->shape))
        return false;
    for (int i = 0; i < a->operand_count; i++)
        if (a->operands[i] != b->operands[i])
            return false;
    return same_attributes(&a->attr, &b->attr);
}

static Node *merge(Pass *pass, Node *node) {
    size_t slot = hash_node(node) & pass->table_mask;
    for (; pass->table[slot]; slot = (slot + 1) & pass->table_mask)
        if (same_node(pass->table[slot], node))
            return pass->table[slot];
    return pass->table[slot] = node;
}

static bool is_constant(const Node *node, double value) {
    return node->op == OP_SCALAR && scalar_is(node->attr.scalar, value);
}

// `value` in the place of `node`, which may be larger.
static Node *replace_with(Graph *out, const Node *node, Node *value) {
    bool is_gathered = node_base(value)->op == OP_SAMPLES || node_base(value)->op == OP_LABELS;
    bool in_memory_as_float =
        value->dtype == DTYPE_F32 && node_class(value) != CLASS_GENERATOR && !is_gathered;
    if (value->op == OP_SCALAR && node->shape.rank == 0)
        return value;
    if (in_memory_as_float && shape_same_size(value->shape, node->shape))
        return build_reshape(out, value, node->shape);
    return node->op == OP_COPY ? NULL : build_expand(out, value, node->shape);
}

static const Scalar *negated(Arena *arena, const Scalar *scalar) {
    return scalar_binary(arena, SCALAR_MUL, scalar_constant(arena, -1), scalar);
}

static const Scalar *fold_scalars(Arena *arena, const Node *node) {
    static const ScalarKind kinds[OP_COUNT] = {
        [OP_ADD] = SCALAR_ADD, [OP_SUB] = SCALAR_SUB, [OP_MUL] = SCALAR_MUL, [OP_DIV] = SCALAR_DIV};
    const Scalar *a = node->operands[0]->attr.scalar;
    if (a && node->op == OP_NEG)
        return negated(arena, a);
    if (a && kinds[node->op] != SCALAR_CONSTANT && node->operands[1]->attr.scalar)
        return scalar_binary(arena, kinds[node->op], a, node->operands[1]->attr.scalar);
    return NULL;
}

static Node *constant(Pass *pass, double value) {
    return merge(pass, build_constant(pass->out, value));
}

// Division is several times as slow as multiplication, and this one is done once.
static Node *by_reciprocal(Pass *pass, const Node *node) {
    Node *divisor = node->operands[1];
    if (divisor->op != OP_SCALAR || divisor->attr.scalar->kind != SCALAR_CONSTANT)
        return NULL;
    double reciprocal = 1 / divisor->attr.scalar->value;
    if (!isnormal((float)reciprocal))
        return NULL;
    return build_binary(pass->out, OP_MUL, node->operands[0], constant(pass, reciprocal));
}

static Node *rewrite_elementwise(Pass *pass, Node *node) {
    // The node broadcasts and converts its operands anyway.
    for (int i = 0; i < node->operand_count; i++)
        if (node->operands[i]->op == OP_COPY)
            node->operands[i] = node->operands[i]->operands[0];
    Graph *out = pass->out;
    Node *a = node->operands[0], *b = node->operands[1];
    const Scalar *folded = fold_scalars(out->arena, node);
    if (folded)
        return replace_with(out, node, merge(pass, build_scalar(out, NULL, folded)));
    if (node->op == OP_COPY || (node->op == OP_RELU && a->op == OP_RELU) ||
        ((node->op == OP_MUL || node->op == OP_DIV) && is_constant(b, 1)) ||
        ((node->op == OP_ADD || node->op == OP_SUB) && is_constant(b, 0)))
        return replace_with(out, node, a);
    if (node->op == OP_DIV)
        return by_reciprocal(pass, node);
    if (node->op == OP_MUL && is_constant(a, 1))
        return replace_with(out, node, b);
    if (node->op == OP_NEG && a->op == OP_NEG)
        return replace_with(out, node, a->operands[0]);
    if (node->op == OP_NEG && a->op == OP_SELECT && a->operands[1]->op == OP_SCALAR &&
        is_constant(a->operands[2], 0) && shape_equal(a->operands[0]->shape, node->shape)) {
        const Scalar *then = negated(out->arena, a->operands[1]->attr.scalar);
        return build_select(out, a->operands[0], merge(pass, build_scalar(out, NULL, then)),
                            a->operands[2]);
    }
    return NULL;
}

static Node *rewrite_reshape(Graph *out, const Node *node) {
    Node *x = node->operands[0];
    if (x->op == OP_COPY && x->operands[0]->op == OP_SCALAR)
        return build_expand(out, x->operands[0], node->shape);
    if (x->op == OP_SCALAR)
        return build_expand(out, x, node->shape);
    return x->op == OP_RESHAPE ? build_reshape(out, x->operands[0], node->shape) : NULL;
}

static Node *rewrite_permute(Graph *out, const Node *node) {
    Node *x = node->operands[0];
    if (x->op == OP_PERMUTE) {
        int order[MAX_RANK];
        for (int axis = 0; axis < node->shape.rank; axis++)
            order[axis] = x->attr.order[node->attr.order[axis]];
        return build_permute(out, x->operands[0], order);
    }
    int previous = -1;
    for (int axis = 0; axis < node->shape.rank; axis++) {
        if (node->shape.dims[axis] == 1)
            continue;
        if (node->attr.order[axis] < previous)
            return NULL;
        previous = node->attr.order[axis];
    }
    return build_reshape(out, x, node->shape);
}

static bool is_even_along(const Node *factor, const Node *sum) {
    Shape shape = shape_with_rank(factor->shape, sum->shape.rank);
    return factor->op != OP_SCALAR && !(shape.batched && sum->attr.first_axis == 0) &&
           shape_product(shape, sum->attr.first_axis, sum->attr.end_axis) == 1;
}

// `x` without a factor that is the same for all the terms of `sum`; null if it has none.
static Node *take_factor(Pass *pass, Node *x, const Node *sum, Node **factor, int depth) {
    if (x->op != OP_MUL || !shape_equal(x->operands[0]->shape, x->shape) ||
        x->operands[0]->dtype != DTYPE_F32)
        return NULL;
    if (is_even_along(x->operands[1], sum)) {
        *factor = x->operands[1];
        return x->operands[0];
    }
    Node *rest = depth ? take_factor(pass, x->operands[0], sum, factor, depth - 1) : NULL;
    return rest ? merge(pass, build_binary(pass->out, OP_MUL, rest, x->operands[1])) : NULL;
}

static Node *rewrite_sum(Pass *pass, const Node *node) {
    Graph *out = pass->out;
    Node *x = node->operands[0], *factor;
    int first = node->attr.first_axis, end = node->attr.end_axis;
    if (shape_same_size(x->shape, node->shape))
        return build_reshape(out, x, node->shape);
    // The sums in a normalisation's gradient then turn out to be those of its weight and bias.
    Node *rest = node->phase == PHASE_BACKWARD ? take_factor(pass, x, node, &factor, 1) : NULL;
    if (rest && node_class(node_base(rest)) != CLASS_MEMORY)
        return build_binary(out, OP_MUL, merge(pass, build_sum(out, rest, first, end)), factor);
    // Unpooling only moves values about within an image's channel.
    if (x->op == OP_UNPOOL && first <= 1 && end >= 3)
        return build_sum(out, x->operands[0], first, end);
    // Exactly one column is the label's.
    if (x->op == OP_SELECT && x->shape.rank == 2 && first == 1 && x->operands[0]->op == OP_EQUAL &&
        x->operands[0]->operands[0]->op == OP_COLUMN &&
        x->operands[0]->operands[1]->op == OP_LABELS &&
        shape_equal(x->operands[0]->operands[0]->shape, x->shape) &&
        x->operands[1]->op == OP_SCALAR && is_constant(x->operands[2], 0))
        return build_expand(out, x->operands[1], node->shape);
    return NULL;
}

// ReLU keeps the order of what it doesn't zero, so it can follow the pool, on fewer values. The
// backward pass then needs nothing of the pool's input.
static Node *pool_before_relu(Pass *pass, const Node *pool) {
    const Node *relu = pool->operands[0];
    if (relu->op != OP_RELU || !shape_equal(relu->shape, relu->operands[0]->shape) ||
        relu->operands[0]->dtype != DTYPE_F32)
        return NULL;
    Node *pooled = merge(pass, build_max_pool(pass->out, relu->operands[0], pool->attr.window));
    pass->out->origin = relu->origin;
    return build_unary(pass->out, OP_RELU, pooled);
}

// Normalised bytes are scale * (bytes + offset), and the scale can follow the product.
static Node *scale_after_product(Pass *pass, const Node *product) {
    const TargetRules *rules = pass->rules;
    if (product->attr.transposed[0] || !rules->scales_after || !rules->scales_after(rules, product))
        return NULL;
    double scale = 1, shift = 0;
    Shape shape = product->operands[0]->shape;
    Node *x = product->operands[0];
    for (; x->op != OP_SAMPLES; x = x->operands[0]) {
        if (x->op == OP_RESHAPE || x->op == OP_COPY)
            continue;
        const Scalar *by = x->operands[1]->attr.scalar;
        if (by->kind != SCALAR_CONSTANT)
            return NULL;
        shift += x->op == OP_ADD ? scale * by->value : x->op == OP_SUB ? -scale * by->value : 0;
        scale *= x->op == OP_MUL ? by->value : 1;
    }
    if (x->dtype != DTYPE_U8 || !shape_same_size(x->shape, shape) || scale == 1 ||
        !isnormal((float)scale) || !isfinite((float)(shift / scale)))
        return NULL;
    Graph *out = pass->out;
    out->origin = node_base(product->operands[0])->origin;
    x = merge(pass, build_binary(out, OP_ADD, merge(pass, build_reshape(out, x, shape)),
                                 constant(pass, shift / scale)));
    out->origin = product->origin;
    x = build_matmul(out, x, false, product->operands[1], product->attr.transposed[1]);
    return build_binary(out, OP_MUL, merge(pass, x), constant(pass, scale));
}

// A simpler node with the same value, or null.
static Node *rewrite(Pass *pass, Node *node) {
    if (node_class(node) == CLASS_ELEMENTWISE)
        return rewrite_elementwise(pass, node);
    switch (node->op) {
    case OP_RESHAPE:
        return rewrite_reshape(pass->out, node);
    case OP_PERMUTE:
        return rewrite_permute(pass->out, node);
    case OP_SUM:
        return rewrite_sum(pass, node);
    case OP_MATMUL:
        return scale_after_product(pass, node);
    case OP_LOG_SOFTMAX:
        return node->operands[0]->op == OP_LOG_SOFTMAX ? node->operands[0] : NULL;
    case OP_MAX_POOL:
        return pool_before_relu(pass, node);
    default:
        return NULL;
    }
}

Graph *simplify(const PassContext *context, Graph *graph) {

    graph_prune(graph);
    size_t table_size = 64;
    while (table_size < 8 * (size_t)graph->nodes.count)
        table_size *= 2;
    Pass pass = {.rules = context->rules,
                 .out = graph_create(graph->arena, graph->batch),
                 .table = NEW_ARRAY(graph->arena, Node *, table_size),
                 .table_mask = table_size - 1};
    Node **mapped = NEW_ARRAY(graph->arena, Node *, graph->nodes.count);
    bool *has_winner = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    FOR_EACH (old, graph->nodes)
        if (old->op == OP_POOL_WINNER)
            has_winner[old->operands[0]->id] = true;
    FOR_EACH (old, graph->nodes) {
        int first_new = pass.out->nodes.count;
        Node *node = graph_copy(pass.out, old, mapped), *simpler;
        // A pool whose winners are in use has to stay a pool.
        while (node->id >= first_new && !has_winner[old->id] && (simpler = rewrite(&pass, node)))
            node = simpler;
        mapped[old->id] = merge(&pass, node);
    }
    graph_prune(pass.out);
    return pass.out;
}
