// Operators, from the tightest binding to the loosest, then stars, bare tuples and yield.
#include "frontend/syntax/grammar.h"

// `**` is absent: it binds tighter than a sign on its left, so parse_power handles it.
enum { BIND_OR = 1, BIND_XOR, BIND_AND, BIND_SHIFT, BIND_SUM, BIND_TERM };
static const int bindings[] = {
    [BINARY_BIT_OR] = BIND_OR,      [BINARY_BIT_XOR] = BIND_XOR,  [BINARY_BIT_AND] = BIND_AND,
    [BINARY_LSHIFT] = BIND_SHIFT,   [BINARY_RSHIFT] = BIND_SHIFT, [BINARY_ADD] = BIND_SUM,
    [BINARY_SUB] = BIND_SUM,        [BINARY_MUL] = BIND_TERM,     [BINARY_DIV] = BIND_TERM,
    [BINARY_FLOOR_DIV] = BIND_TERM, [BINARY_MOD] = BIND_TERM,     [BINARY_MATMUL] = BIND_TERM,
};

bool at_expression(const Parser *parser) {
    static const char *const openers[] = {"(",   "[",      "{",     "+",    "-",    "~",     "*",
                                          "not", "lambda", "await", "None", "True", "False", "..."};
    for (int i = 0; i < COUNT_OF(openers); i++)
        if (next_is(parser, openers[i]))
            return true;
    TokenKind kind = parser->token->kind;
    return kind == TOKEN_NAME || kind == TOKEN_NUMBER || kind == TOKEN_STRING ||
           kind == TOKEN_FSTRING_START;
}

static Expr *parse_nested(Parser *parser, ExprRule *rule) {
    descend(parser);
    Expr *expr = rule(parser);
    ascend(parser);
    return expr;
}

static Expr *parse_unary(Parser *parser, UnaryOperator op, ExprRule *operand_rule) {
    int start = take(parser).offset;
    Expr *operand = parse_nested(parser, operand_rule);
    return finish_expr(parser, start, (Expr){EXPR_UNARY, .unary = {op, operand}});
}

static Expr *parse_factor(Parser *parser);

// power: ['await'] primary ['**' factor]
static Expr *parse_power(Parser *parser) {
    int start = next_offset(parser);
    bool is_awaited = accept_token(parser, "await");
    Expr *base = parse_primary(parser);
    if (is_awaited)
        base = finish_expr(parser, start, (Expr){EXPR_AWAIT, .value = base});
    Span op_span = next_span(parser);
    if (!accept_token(parser, "**"))
        return base;
    Expr *exponent = parse_nested(parser, parse_factor);
    return finish_expr(parser, start,
                       (Expr){EXPR_BINARY, .binary = {BINARY_POW, base, exponent, op_span}});
}

// factor: ('+' | '-' | '~') factor | power
static Expr *parse_factor(Parser *parser) {
    for (UnaryOperator op = UNARY_PLUS; op <= UNARY_INVERT; op++)
        if (next_is(parser, unary_operator_text(op)))
            return parse_unary(parser, op, parse_factor);
    return parse_power(parser);
}

static bool at_binary_operator(const Parser *parser, int weakest, BinaryOperator *op) {
    for (int i = 0; i < COUNT_OF(bindings); i++) {
        *op = (BinaryOperator)i;
        if (bindings[i] >= weakest && next_is(parser, binary_operator_text(*op)))
            return true;
    }
    return false;
}

// Factors joined, from the left, by operators that bind at least as tightly as `weakest`.
static Expr *parse_binary(Parser *parser, int weakest) {
    int start = next_offset(parser);
    Expr *left = parse_factor(parser);
    BinaryOperator op;
    while (at_binary_operator(parser, weakest, &op)) {
        Span op_span = next_span(parser);
        take(parser);
        Expr *right = parse_binary(parser, bindings[op] + 1);
        left =
            finish_expr(parser, start, (Expr){EXPR_BINARY, .binary = {op, left, right, op_span}});
    }
    return left;
}

Expr *parse_sum(Parser *parser) {
    return parse_binary(parser, BIND_SUM);
}

Expr *parse_bitwise_or(Parser *parser) {
    return parse_binary(parser, BIND_OR);
}

// compare_op: '==' | '!=' | '<' | '<=' | '>' | '>=' | 'is' ['not'] | ['not'] 'in'
static bool accept_compare_operator(Parser *parser, CompareOperator *op) {
    if (accept_token(parser, "not")) {
        expect(parser, "in");
        *op = COMPARE_NOT_IN;
        return true;
    }
    for (*op = COMPARE_EQ; *op <= COMPARE_IN; ++*op) {
        if (accept_token(parser, compare_operator_text(*op))) {
            if (*op == COMPARE_IS && accept_token(parser, "not"))
                *op = COMPARE_IS_NOT;
            return true;
        }
    }
    return false;
}

// comparison: bitwise_or (compare_op bitwise_or)*
static Expr *parse_comparison(Parser *parser) {
    int start = next_offset(parser);
    Expr expr = {EXPR_COMPARE, .compare.left = parse_bitwise_or(parser)};
    CompareOperator op;
    while (accept_compare_operator(parser, &op))
        PUSH(parser->arena, expr.compare.comparisons, (Comparison){op, parse_bitwise_or(parser)});
    return expr.compare.comparisons.count ? finish_expr(parser, start, expr) : expr.compare.left;
}

// inversion: 'not' inversion | comparison
static Expr *parse_inversion(Parser *parser) {
    return next_is(parser, "not") ? parse_unary(parser, UNARY_NOT, parse_inversion)
                                  : parse_comparison(parser);
}

static Expr *parse_joined(Parser *parser, ExprKind kind, const char *keyword, ExprRule *operand) {
    int start = next_offset(parser);
    Expr *first = operand(parser);
    if (!next_is(parser, keyword))
        return first;
    Expr expr = {.kind = kind};
    PUSH(parser->arena, expr.items, first);
    while (accept_token(parser, keyword))
        PUSH(parser->arena, expr.items, operand(parser));
    return finish_expr(parser, start, expr);
}

// conjunction: 'and'.inversion+
static Expr *parse_conjunction(Parser *parser) {
    return parse_joined(parser, EXPR_AND, "and", parse_inversion);
}

// disjunction: 'or'.conjunction+
Expr *parse_disjunction(Parser *parser) {
    return parse_joined(parser, EXPR_OR, "or", parse_conjunction);
}

// conditional: disjunction ['if' disjunction 'else' expression]
static Expr *parse_conditional(Parser *parser) {
    int start = next_offset(parser);
    Expr *body = parse_disjunction(parser);
    if (!accept_token(parser, "if"))
        return body;
    Expr *test = parse_disjunction(parser);
    expect(parser, "else");
    Expr *orelse = parse_expr(parser);
    return finish_expr(parser, start,
                       (Expr){EXPR_CONDITIONAL, .conditional = {test, body, orelse}});
}

// lambda: 'lambda' [parameters] ':' expression
static Expr *parse_lambda(Parser *parser) {
    int start = take(parser).offset;
    ParameterList parameters = parse_lambda_parameters(parser);
    Context outer = parser->context;
    parser->context = (Context){.in_function = true};
    Expr *body = parse_expr(parser);
    parser->context = outer;
    return finish_expr(parser, start, (Expr){EXPR_LAMBDA, .lambda = {parameters, body}});
}

// expression: lambda | conditional
Expr *parse_expr(Parser *parser) {
    return parse_nested(parser, next_is(parser, "lambda") ? parse_lambda : parse_conditional);
}

Expr *parse_after(Parser *parser, const char *text) {
    return accept_token(parser, text) ? parse_expr(parser) : NULL;
}

// named_expression: [NAME ':='] expression
Expr *parse_named_expr(Parser *parser) {
    if (!next_is_name_then(parser, ":="))
        return parse_expr(parser);
    Expr *target = parse_name(parser);
    Expr *value = parse_after(parser, ":=");
    return finish_expr(parser, target->span.offset, (Expr){EXPR_NAMED, .named = {target, value}});
}

// '*' starred | plain
Expr *parse_starred_or(Parser *parser, ExprRule *starred, ExprRule *plain) {
    int start = next_offset(parser);
    if (!accept_token(parser, "*"))
        return plain(parser);
    return finish_expr(parser, start, (Expr){EXPR_STARRED, .value = starred(parser)});
}

// star_expression: '*' bitwise_or | expression
Expr *parse_star_expr(Parser *parser) {
    return parse_starred_or(parser, parse_bitwise_or, parse_expr);
}

// star_named_expression: '*' bitwise_or | named_expression
Expr *parse_star_named_expr(Parser *parser) {
    return parse_starred_or(parser, parse_bitwise_or, parse_named_expr);
}

void refuse_starred(Parser *parser, const Expr *expr) {
    if (expr->kind == EXPR_STARRED)
        fail_at(parser->session, expr->span, "cannot unpack with '*' here");
}

// ','.item+ [','], which is a tuple if it has a comma.
Expr *parse_bare_tuple(Parser *parser, ExprRule *item) {
    int start = next_offset(parser);
    Expr *first = item(parser);
    if (!next_is(parser, ",")) {
        refuse_starred(parser, first);
        return first;
    }
    Expr tuple = {.kind = EXPR_TUPLE};
    PUSH(parser->arena, tuple.items, first);
    while (accept_token(parser, ",") && at_expression(parser))
        PUSH(parser->arena, tuple.items, item(parser));
    return finish_expr(parser, start, tuple);
}

// star_expressions: ','.star_expression+ [',']
Expr *parse_star_exprs(Parser *parser) {
    return parse_bare_tuple(parser, parse_star_expr);
}

// yield: 'yield' 'from' expression | 'yield' [star_expressions]
Expr *parse_yield_or_star_exprs(Parser *parser) {
    Span keyword = next_span(parser);
    if (!accept_token(parser, "yield"))
        return parse_star_exprs(parser);
    if (!parser->context.in_function)
        fail_at(parser->session, keyword, "'yield' outside a function");
    parser->context.has_yield = true;
    Expr expr = {.kind = EXPR_YIELD};
    if (accept_token(parser, "from"))
        expr = (Expr){EXPR_YIELD_FROM, .value = parse_expr(parser)};
    else if (at_expression(parser))
        expr.value = parse_star_exprs(parser);
    return finish_expr(parser, keyword.offset, expr);
}
