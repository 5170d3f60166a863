// Turns what a script computes from a step's number into Scalars.
#include "frontend/script/training.h"

#include <math.h>
#include <string.h>

enum { MAX_BRANCH_DEPTH = 8 };

#define BINARY(kind, a, b) scalar_binary(py->arena, SCALAR_##kind, a, b)
#define CONSTANT(value) scalar_constant(py->arena, value)

static const Scalar *negation(Python *py, const Scalar *truth) {
    return scalar_select(py->arena, truth, CONSTANT(0), CONSTANT(1));
}

static const Scalar *comparison(Python *py, CompareOperator op, const Scalar *a, const Scalar *b) {
    if (op == COMPARE_EQ || op == COMPARE_NOT_EQ) {
        const Scalar *equal = negation(py, BINARY(SUB, a, b));
        return op == COMPARE_EQ ? equal : negation(py, equal);
    }
    const Scalar *holds = op == COMPARE_LT_EQ || op == COMPARE_GT ? BINARY(LESS_EQUAL, a, b)
                                                                  : BINARY(LESS_EQUAL, b, a);
    return op == COMPARE_LT || op == COMPARE_GT ? negation(py, holds) : holds;
}

static Value as_symbol(Python *py, const Scalar *scalar, bool is_integer) {
    Value symbol = py_symbol(py, scalar);
    ((Symbol *)symbol.symbol)->is_integer = is_integer;
    return symbol;
}

static bool is_scalar(Value value) {
    return is_number(value) || value.kind == VALUE_SYMBOL;
}

static Value symbolic(Python *py, Value value, Value index);

static Value symbolic_call(Python *py, const Term *term, Value index) {
    ArgumentList arguments = {0};
    FOR_EACH (argument, term->operation.arguments) {
        argument.value = symbolic(py, argument.value, index);
        if (!is_scalar(argument.value))
            return NONE;
        PUSH(py->arena, arguments, argument);
    }
    Value callee = term->operation.first;
    if (!arguments.count || (callee.kind != VALUE_NATIVE && callee.kind != VALUE_CLASS) ||
        !is_one_of(term_callee(py, term),
                   "int float abs round min max pow floor ceil trunc sqrt cos sin exp"))
        return NONE;
    Value x = arguments.items[0].value;
    if (!strcmp(term_callee(py, term), "exp"))
        return py_binary(py, BINARY_POW, FLOAT_VALUE(M_E), x);
    if (!strcmp(term_callee(py, term), "sin"))
        return py_symbolic(py, SCALAR_COS, py_binary(py, BINARY_SUB, x, FLOAT_VALUE(M_PI_2)), NONE,
                           false);
    return py_call(py, callee, arguments);
}

static Value symbolic_logic(Python *py, const Operation *operation, Value index) {
    ValueList items = operation->first.list->values;
    const Scalar *result = NULL;
    for (int at = items.count - 1; at >= 0; at--) {
        Value item = symbolic(py, items.items[at], index);
        if (!is_scalar(item))
            return NONE;
        const Scalar *own = py_scalar(py, item, "an operand");
        result = !result                           ? own
                 : operation->kind == OPERATION_OR ? scalar_select(py->arena, own, own, result)
                                                   : scalar_select(py->arena, own, result, own);
    }
    return as_symbol(py, result, false);
}

static Value symbolic_operation(Python *py, const Term *term, Value index) {
    const Operation *operation = &term->operation;
    if (operation->kind == OPERATION_CALL)
        return symbolic_call(py, term, index);
    if (operation->kind == OPERATION_AND || operation->kind == OPERATION_OR)
        return symbolic_logic(py, operation, index);
    Value a = symbolic(py, operation->first, index);
    if (is_scalar(a) && operation->kind == OPERATION_NOT)
        return as_symbol(py, negation(py, py_scalar(py, a, "an operand")), true);
    Value b = symbolic(py, operation->second, index);
    if (!is_scalar(a) || !is_scalar(b))
        return NONE;
    if (operation->kind == OPERATION_COMPARE && operation->op <= COMPARE_GT_EQ)
        return as_symbol(py,
                         comparison(py, operation->op, py_scalar(py, a, "an operand"),
                                    py_scalar(py, b, "an operand")),
                         true);
    bool is_arithmetic =
        operation->kind == OPERATION_BINARY || operation->kind == OPERATION_IN_PLACE;
    return is_arithmetic ? py_binary(py, operation->op, a, b) : NONE;
}

// A number or a symbol, if it can be one.
static Value symbolic(Python *py, Value value, Value index) {
    const Term *term = term_of(value);
    if (!term)
        return value;
    if (term->leaf)
        return term->leaf == LEAF_INDEX && term->pass == training_of(py)->pass ? index : NONE;
    py_enter(py);
    value = symbolic_operation(py, term, index);
    py_leave(py);
    return value;
}

const Scalar *value_scalar(Python *py, Value value, const Scalar *index) {
    value = symbolic(py, value, py_symbol(py, index));
    return is_scalar(value) ? py_scalar(py, value, "the value") : NULL;
}

// One way through a function's branches.
typedef struct Fork {
    const Scalar *argument;
    bool choices[MAX_BRANCH_DEPTH];
    const Scalar *tests[MAX_BRANCH_DEPTH];
    int taken;
} Fork;

// The truth of a test of the loss, given that it is finite; else None.
static Value truth_if_finite(Python *py, Value value) {
    const Term *term = term_of(value);
    if (!term || term->leaf || !(value.unknown->sources & FROM_LOSS))
        return NONE;
    const Operation *operation = &term->operation;
    const char *name = term_callee(py, term);
    if (is_one_of(name, "isnan isinf isfinite"))
        return BOOL_VALUE(!strcmp(name, "isfinite"));
    py_enter(py);
    Value truth = NONE;
    if (is_one_of(name, "any all item") && term_of(operation->first)) {
        truth = truth_if_finite(py, term_of(operation->first)->operation.first);
    } else if (operation->kind == OPERATION_NOT) {
        truth = truth_if_finite(py, operation->first);
        truth = is_none(truth) ? truth : BOOL_VALUE(!truth.integer);
    } else if (operation->kind == OPERATION_OR || operation->kind == OPERATION_AND) {
        FOR_EACH (operand, operation->first.list->values) {
            truth = truth_if_finite(py, operand);
            if (is_none(truth) || truth.integer == (operation->kind == OPERATION_OR))
                break;
        }
    }
    py_leave(py);
    return truth;
}

Value assume_branch(Python *py, Value unknown) {
    Value truth = truth_if_finite(py, unknown); // the program stops by itself on any other loss
    if (!is_none(truth))
        return truth;
    Fork *fork = training_of(py)->fork;
    const Scalar *test =
        fork && term_of(unknown) ? value_scalar(py, unknown, fork->argument) : NULL;
    if (!test)
        return unknown;
    if (fork->taken == MAX_BRANCH_DEPTH)
        py_refuse(py, "the schedule branches more than %d times; write it as a formula",
                  MAX_BRANCH_DEPTH);
    fork->tests[fork->taken] = test;
    return BOOL_VALUE(fork->choices[fork->taken++]);
}

// The result, given the first `decided` choices of `fork`.
static const Scalar *follow_branches(Python *py, Value function, Fork fork, int decided) {
    Fork *run = training_of(py)->fork = NEW(py->arena, Fork);
    *run = fork;
    Value result = PY_CALL(py, function, term_leaf(py, LEAF_INDEX, 0));
    training_of(py)->fork = NULL;
    const Scalar *value = value_scalar(py, result, fork.argument);
    if (!value)
        py_refuse(py, "gradcc cannot follow this schedule's function; write it with arithmetic, "
                      "if, min, max and math's cos, sin, exp and sqrt");
    for (int at = run->taken - 1; at >= decided; at--) {
        Fork other = fork;
        other.choices[at] = true;
        value = scalar_select(py->arena, run->tests[at],
                              follow_branches(py, function, other, at + 1), value);
    }
    return value;
}

const Scalar *function_scalar(Python *py, Value function, const Scalar *argument) {
    const Region *outer = py->at.region;
    py_open_region(py, py_unknown(py, "the schedule's function changes this"), false);
    const Scalar *value = follow_branches(py, function, (Fork){.argument = argument}, 0);
    if (py_close_regions(py, outer))
        py_refuse(py, "this schedule's function keeps state; compute the rate from its argument");
    return value;
}

const Scalar *epoch_table(Python *py, const Scalar *const *values, int count) {
    LIST(int) starts = {0};
    for (int at = 0; at < count; at++)
        if (!at || !scalar_equal(values[at], values[at - 1]))
            PUSH(py->arena, starts, at);
    // Neighbours are joined in pairs, so that the expression is shallow.
    const Scalar **parts = NEW_ARRAY(py->arena, const Scalar *, starts.count);
    for (int at = 0; at < starts.count; at++)
        parts[at] = values[starts.items[at]];
    const Scalar *epoch = scalar_variable(py->arena, SCALAR_EPOCH);
    for (int width = 1; width < starts.count; width *= 2)
        for (int at = 0; at + width < starts.count; at += 2 * width)
            parts[at] = scalar_select(py->arena,
                                      BINARY(LESS_EQUAL, CONSTANT(starts.items[at + width]), epoch),
                                      parts[at + width], parts[at]);
    return parts[0];
}
