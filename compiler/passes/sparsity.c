#include "passes/sparsity.h"

enum { FURTHEST_LOOK = 8 };

static bool is_zero(const Node *node) {
    return node->op == OP_SCALAR && scalar_is(node->attr.scalar, 0);
}

static Sparsity look_back(const Node *node, int depth) {
    node = node_base(node);
    if (node->op == OP_SAMPLES)
        return node->dtype == DTYPE_U8 ? SPARSITY_BY_DATA : SPARSITY_NONE;
    if (node->op == OP_RELU ||
        (node->op == OP_SELECT && (is_zero(node->operands[1]) || is_zero(node->operands[2]))))
        return SPARSITY_LIKELY;
    if (depth == FURTHEST_LOOK || node_class(node) != CLASS_ELEMENTWISE)
        return SPARSITY_NONE;

    Sparsity first = look_back(node->operands[0], depth + 1);
    if (node->op == OP_MUL && look_back(node->operands[1], depth + 1) == SPARSITY_LIKELY)
        return SPARSITY_LIKELY;
    if (node->op == OP_COPY || node->op == OP_NEG)
        return first;
    bool by_scalar = node->operand_count == 2 && node->operands[1]->op == OP_SCALAR;
    if (node->op == OP_MUL || node->op == OP_DIV)
        return by_scalar || first != SPARSITY_BACKGROUND ? first : SPARSITY_NONE;
    return by_scalar && first >= SPARSITY_BY_DATA ? SPARSITY_BACKGROUND : SPARSITY_NONE;
}

Sparsity sparsity_of(const Node *node) {
    return look_back(node, 0);
}

bool is_scaled_samples(const Node *node) {
    node = node_base(node);
    for (int depth = 0; depth < FURTHEST_LOOK && node_class(node) == CLASS_ELEMENTWISE; depth++) {
        bool is_arithmetic = node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL;
        if (node->op != OP_COPY && !(is_arithmetic && node->operands[1]->op == OP_SCALAR))
            return false;
        node = node_base(node->operands[0]);
    }
    return node->op == OP_SAMPLES;
}

static bool has_batch_share(const Node *node, int depth) {
    node = node_base(node);
    if (node->op == OP_SUM_PARTS || node_sums_batch(node))
        return true;
    if (depth == FURTHEST_LOOK || node_class(node) != CLASS_ELEMENTWISE || node->operand_count != 2)
        return false;
    bool adds = node->op == OP_ADD || node->op == OP_SUB;
    return has_batch_share(node->operands[0], depth + 1) ||
           (adds && has_batch_share(node->operands[1], depth + 1));
}

bool has_no_zeros(const Node *node) {
    return has_batch_share(node, 0);
}
