// Element-wise operations are written as Python expressions, and built from the IR's primitives.
// What depends on no tensor is decided as the formula is read.
#include "frontend/syntax/parser.h"
#include "frontend/torch/ops.h"

#include <assert.h>
#include <math.h>
#include <string.h>

// Besides these, a formula may call any of the IR's element-wise ops of one operand. A choice
// passes the gradient to one side only, so the other must stay finite: hence the inner choices.
static const struct {
    const char *name, *text;
} functions[] = {
    {"at_least", "lambda x, low: x if low is None else low if x <= low else x"},
    {"at_most", "lambda x, high: x if high is None else high if x >= high else x"},
    {"between", "lambda x, low, high: at_most(at_least(x, low), high)"},
    {"sign", "lambda x: (x > 0) - (x < 0)"},
    {"expm1", "lambda x: x + x * x * (1 / 2 + x * (1 / 6 + x / 24)) if abs(x) < 0.05 "
              "else exp(x) - 1"},
    {"log1p", "lambda x: x - x * x * (1 / 2 - x * (1 / 3 - x / 4)) if abs(x) < 0.02 "
              "else log(1 + x)"},
    {"softplus", "lambda x: x if x >= 20 else log1p(exp(at_most(x, 20)))"},
    {"elu", "lambda x, alpha: x if x > 0 else alpha * expm1(0 if x > 0 else x)"},
    {"power", "lambda x, p: p == 0 if x == 0 else exp(p * log(1 if x == 0 else x))"},
    // Adding 2**23 leaves a float no bits for a fraction.
    {"round",
     "lambda x: detach(sign(x) * (abs(x) + 2 ** 23 - 2 ** 23) if abs(x) < 2 ** 23 else x)"},
    {"floor", "lambda x: round(x) - (x < round(x))"},
    {"trunc", "lambda x: sign(x) * floor(abs(x))"},
    // With no gradient at 0, as PyTorch's norms have it.
    {"root", "lambda x: 0 if x == 0 else sqrt(1 if x == 0 else x)"},
};

typedef struct {
    const char *text;
    const Expr *expr;
} Parsed;

typedef struct FormulaState {
    LIST(Parsed) parsed;
} FormulaState;

typedef struct {
    Step *step;
    const Term *terms;
    int count;
} Frame;

static const Expr *parsed(Python *py, const char *text) {
    Torch *torch = torch_of(py);
    if (!torch->formulas)
        torch->formulas = NEW(py->arena, FormulaState);
    FOR_EACH (known, torch->formulas->parsed)
        if (known.text == text)
            return known.expr;
    const Expr *expr =
        parse_expression(py->session, source_from_text(py->session, "formula", text));
    PUSH(py->arena, torch->formulas->parsed, (Parsed){text, expr});
    return expr;
}

static Term built(Node *node) {
    return (Term){.node = node};
}

static Term known(Value value) {
    return (Term){.value = value};
}

static Node *node_of(const Step *step, Term term) {
    if (term.node)
        return term.node;
    if (term.value.kind == VALUE_SYMBOL)
        return build_scalar(step->graph, NULL, term.value.symbol->scalar);
    if (term.value.kind == VALUE_STR)
        py_refuse(step->py, "%s cannot be %s; check its spelling",
                  term.name ? term.name : "the argument", py_describe(step->py, term.value));
    if (!is_number(term.value))
        py_refuse(step->py, "%s must be a number, not %s", term.name ? term.name : "the argument",
                  py_describe(step->py, term.value));
    return build_constant(step->graph, number_of(term.value));
}

static Term look_up(const Frame *frame, const char *name) {
    Step *step = frame->step;
    for (int at = 0; at < frame->count; at++)
        if (!strcmp(frame->terms[at].name, name))
            return frame->terms[at];
    Argument option = step_option(step, name);
    assert(option.name);
    option.value = tensor_as_number(step->py, option.value);
    return (Term){.name = name, .value = py_known(step->py, option.value)};
}

static Term evaluate(const Frame *frame, const Expr *expr);

static Term apply(Step *step, const char *name, Term *arguments) {
    for (Op op = 0; op < OP_COUNT; op++)
        if (op_table[op].op_class == CLASS_ELEMENTWISE && !strcmp(op_table[op].name, name))
            return built(build_unary(step->graph, op, node_of(step, arguments[0])));
    int found = 0;
    while (found + 1 < COUNT_OF(functions) && strcmp(functions[found].name, name) != 0)
        found++;
    assert(!strcmp(functions[found].name, name));
    const Expr *lambda = parsed(step->py, functions[found].text);
    ParameterList parameters = lambda->lambda.parameters;
    for (int at = 0; at < parameters.count; at++)
        arguments[at].name = parameters.items[at].name;
    return evaluate(&(Frame){step, arguments, parameters.count}, lambda->lambda.body);
}

static Node *whole_power(Graph *graph, Node *x, int power) {
    if (power == 1)
        return x;
    Node *half = whole_power(graph, x, power / 2),
         *square = build_binary(graph, OP_MUL, half, half);
    return power % 2 ? build_binary(graph, OP_MUL, square, x) : square;
}

static Term raise(Step *step, Term base, Term exponent) {
    enum { GREATEST_WHOLE_POWER = 1 << 20 };
    Graph *graph = step->graph;
    double power = !exponent.node && is_number(exponent.value) ? number_of(exponent.value) : NAN;
    Node *x = node_of(step, base), *one = build_constant(graph, 1);
    if (power == 0)
        return built(one);
    if (fabs(power) == 0.5)
        x = build_unary(graph, OP_SQRT, x);
    else if (fabs(power) <= GREATEST_WHOLE_POWER && power == floor(power))
        x = whole_power(graph, x, (int)fabs(power));
    else
        return apply(step, "power", (Term[]){base, exponent});
    return built(power < 0 ? build_binary(graph, OP_DIV, one, x) : x);
}

static Term arithmetic(Step *step, BinaryOperator op, Term a, Term b) {
    static const Op ops[] = {
        [BINARY_ADD] = OP_ADD, [BINARY_SUB] = OP_SUB, [BINARY_MUL] = OP_MUL, [BINARY_DIV] = OP_DIV};
    if (!a.node && !b.node && is_number(a.value) && is_number(b.value))
        return known(py_binary(step->py, op, a.value, b.value));
    if (op == BINARY_POW)
        return raise(step, a, b);
    if (op == BINARY_MUL && !a.node && is_number(a.value) && number_of(a.value) == 1)
        return built(node_of(step, b));
    Node *x = node_of(step, a);
    return built(build_binary(step->graph, ops[op], x, node_of(step, b)));
}

static Term compare(Step *step, CompareOperator op, Term a, Term b) {
    Graph *graph = step->graph;
    if (op == COMPARE_IS)
        return known(BOOL_VALUE(!a.node && is_none(a.value)));
    if (!a.node && !b.node)
        return known(py_compare(step->py, op, a.value, b.value));
    bool is_mirrored = op == COMPARE_GT || op == COMPARE_GT_EQ;
    Node *x = node_of(step, is_mirrored ? b : a), *y = node_of(step, is_mirrored ? a : b);
    Op test = op == COMPARE_EQ                       ? OP_EQUAL
              : op == COMPARE_LT || op == COMPARE_GT ? OP_LESS
                                                     : OP_LESS_EQUAL;
    return built(build_indicator(graph, build_binary(graph, test, x, y)));
}

static Term choose(const Frame *frame, const Expr *expr) {
    Step *step = frame->step;
    Term test = evaluate(frame, expr->conditional.test);
    if (!test.node)
        return evaluate(frame, py_truth(step->py, test.value) ? expr->conditional.body
                                                              : expr->conditional.orelse);
    Node *then = node_of(step, evaluate(frame, expr->conditional.body));
    Node *otherwise = node_of(step, evaluate(frame, expr->conditional.orelse));
    return built(build_choice(step->graph, test.node, then, otherwise));
}

static Term evaluate(const Frame *frame, const Expr *expr) {
    Step *step = frame->step;
    Term terms[MAX_OPERANDS] = {0};
    switch (expr->kind) {
    case EXPR_NAME:
        return look_up(frame, expr->name);
    case EXPR_CONDITIONAL:
        return choose(frame, expr);
    case EXPR_UNARY:
        terms[0] = evaluate(frame, expr->unary.operand);
        return !terms[0].node && is_number(terms[0].value)
                   ? known(FLOAT_VALUE(-number_of(terms[0].value)))
                   : apply(step, "neg", terms);
    case EXPR_BINARY:
        terms[0] = evaluate(frame, expr->binary.left);
        return arithmetic(step, expr->binary.op, terms[0], evaluate(frame, expr->binary.right));
    case EXPR_COMPARE:
        terms[0] = evaluate(frame, expr->compare.left);
        return compare(step, expr->compare.comparisons.items[0].op, terms[0],
                       evaluate(frame, expr->compare.comparisons.items[0].right));
    case EXPR_CALL:
        for (int at = 0; at < expr->call.arguments.positional.count; at++)
            terms[at] = evaluate(frame, expr->call.arguments.positional.items[at]);
        return apply(step, expr->call.callee->name, terms);
    default: {
        Span span = step->py->at.span;
        Value constant = py_evaluate(step->py, expr);
        step->py->at.span = span;
        return known(constant);
    }
    }
}

Node *formula_build(Step *step, const char *text, const Term *terms, int count) {
    return node_of(step, evaluate(&(Frame){step, terms, count}, parsed(step->py, text)));
}
