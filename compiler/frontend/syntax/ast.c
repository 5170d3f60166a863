// The words for operators and nodes.
#include "frontend/syntax/ast.h"

const char *unary_operator_text(UnaryOperator op) {
    static const char *const texts[] = {
        [UNARY_PLUS] = "+", [UNARY_MINUS] = "-", [UNARY_INVERT] = "~", [UNARY_NOT] = "not"};
    return texts[op];
}

const char *binary_operator_text(BinaryOperator op) {
    static const char *const texts[] = {
        [BINARY_ADD] = "+",     [BINARY_SUB] = "-",    [BINARY_MUL] = "*",
        [BINARY_MATMUL] = "@",  [BINARY_DIV] = "/",    [BINARY_FLOOR_DIV] = "//",
        [BINARY_MOD] = "%",     [BINARY_POW] = "**",   [BINARY_LSHIFT] = "<<",
        [BINARY_RSHIFT] = ">>", [BINARY_BIT_OR] = "|", [BINARY_BIT_XOR] = "^",
        [BINARY_BIT_AND] = "&",
    };
    return texts[op];
}

const char *compare_operator_text(CompareOperator op) {
    static const char *const texts[] = {
        [COMPARE_EQ] = "==",         [COMPARE_NOT_EQ] = "!=",     [COMPARE_LT] = "<",
        [COMPARE_LT_EQ] = "<=",      [COMPARE_GT] = ">",          [COMPARE_GT_EQ] = ">=",
        [COMPARE_IS] = "is",         [COMPARE_IS_NOT] = "is not", [COMPARE_IN] = "in",
        [COMPARE_NOT_IN] = "not in",
    };
    return texts[op];
}

const char *describe_expr(const Expr *expr) {
    static const char *const descriptions[] = {
        [EXPR_CONSTANT] = "a literal",
        [EXPR_NAME] = "a name",
        [EXPR_ATTRIBUTE] = "an attribute",
        [EXPR_SUBSCRIPT] = "a subscript",
        [EXPR_SLICE] = "a slice",
        [EXPR_CALL] = "a call",
        [EXPR_UNARY] = "a unary operation",
        [EXPR_BINARY] = "a binary operation",
        [EXPR_AND] = "an 'and' expression",
        [EXPR_OR] = "an 'or' expression",
        [EXPR_COMPARE] = "a comparison",
        [EXPR_CONDITIONAL] = "a conditional expression",
        [EXPR_NAMED] = "a ':=' expression",
        [EXPR_LAMBDA] = "a lambda",
        [EXPR_TUPLE] = "a tuple",
        [EXPR_LIST] = "a list",
        [EXPR_SET] = "a set",
        [EXPR_DICT] = "a dict",
        [EXPR_LIST_COMP] = "a list comprehension",
        [EXPR_SET_COMP] = "a set comprehension",
        [EXPR_DICT_COMP] = "a dict comprehension",
        [EXPR_GENERATOR] = "a generator expression",
        [EXPR_STARRED] = "a starred expression",
        [EXPR_AWAIT] = "an 'await' expression",
        [EXPR_YIELD] = "a 'yield' expression",
        [EXPR_YIELD_FROM] = "a 'yield from' expression",
        [EXPR_FSTRING] = "an f-string",
        [EXPR_FORMATTED] = "an f-string field",
    };
    return descriptions[expr->kind];
}
