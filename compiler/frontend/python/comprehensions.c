// Comprehensions. Each is a lazy generator, which the list, set and dict forms run to its end.
#include "frontend/python/python.h"

typedef struct {
    const Expr *expr;
    Scope *scope;
    Walk *walks; // by clause
    int depth;   // the clause to advance next; -1 once finished
    bool running;
} Comprehension;

static Value evaluate_element(Python *py, const Expr *expr) {
    if (!expr->comprehension.key)
        return py_evaluate(py, expr->comprehension.element);
    Value key = py_evaluate(py, expr->comprehension.key);
    Value value = py_evaluate(py, expr->comprehension.element);
    return PY_TUPLE(py, key, value);
}

typedef struct {
    Comprehension *state;
    Value element;
} Remainder;

// Stands for all the rounds that an unknown hides, so that their effects are not missed.
static void run_remainder(Python *py, void *argument) {
    Remainder *rest = argument;
    const Expr *expr = rest->state->expr;
    const Unknown *cause = py_doubt(py, 0);
    for (int at = 0; at < expr->comprehension.clauses.count; at++) {
        ForClause clause = expr->comprehension.clauses.items[at];
        Value source = at <= rest->state->depth ? rest->state->walks[at].source
                                                : py_evaluate(py, clause.iterable);
        py_assign(py, clause.target, py_unknown_among(py, cause, source));
        FOR_EACH (condition, clause.conditions)
            py_evaluate(py, condition);
    }
    rest->element = evaluate_element(py, expr);
}

// Null once `element` is set or the comprehension is finished; else the unknown that stopped it.
static const Unknown *advance(Python *py, Comprehension *state, Value *element) {
    const Expr *expr = state->expr;
    while (state->depth >= 0) {
        ForClause clause = expr->comprehension.clauses.items[state->depth];
        Walk *walk = &state->walks[state->depth];
        if (!py_walk(py, walk)) {
            state->depth--;
            continue;
        }
        if (walk->unknown)
            return walk->unknown;
        py_assign(py, clause.target, walk->item);
        bool passes = true;
        for (int at = 0; passes && at < clause.conditions.count; at++) {
            Value condition = py_evaluate(py, clause.conditions.items[at]);
            const Unknown *unknown = py_decide(py, condition, &passes);
            if (unknown)
                return unknown;
        }
        if (!passes)
            continue;
        if (state->depth + 1 == expr->comprehension.clauses.count) {
            *element = evaluate_element(py, expr);
            break;
        }
        Value source =
            py_evaluate(py, expr->comprehension.clauses.items[state->depth + 1].iterable);
        state->walks[++state->depth] = (Walk){.source = source};
    }
    return NULL;
}

static bool comprehension_next(Python *py, Iterator *self, Value *item) {
    Comprehension *state = self->state;
    if (state->running)
        py_raise(py, "ValueError", "generator already executing");
    Context caller = py->at;
    py->at.scope = state->scope;
    py->at.lazy = false;
    state->running = true;
    const Unknown *unknown = advance(py, state, item);
    Remainder rest = {state, NONE};
    if (unknown)
        py_speculate(py, unknown, run_remainder, &rest);
    state->running = false;
    py->at = caller;
    if (unknown) {
        self->object.lost = py_unknown_among(py, unknown, rest.element).unknown;
        py_depend(py, self->object.lost);
    }
    return state->depth >= 0;
}

Value py_comprehension(Python *py, const Expr *expr) {
    Comprehension *state = NEW(py->arena, Comprehension);
    state->expr = expr;
    state->walks = NEW_ARRAY(py->arena, Walk, expr->comprehension.clauses.count);
    state->walks[0].source = py_evaluate(py, expr->comprehension.clauses.items[0].iterable);
    state->scope = py_scope(py, SCOPE_COMPREHENSION, py->at.scope);
    Value generator = py_iterator(py, comprehension_next, state->walks[0].source);
    generator.iterator->state = state;
    if (expr->kind == EXPR_GENERATOR)
        return generator;
    ValueKind kind = expr->kind == EXPR_LIST_COMP  ? VALUE_LIST
                     : expr->kind == EXPR_SET_COMP ? VALUE_SET
                                                   : VALUE_DICT;
    return PY_CALL(py, CLASS_VALUE(py->types[kind]), generator);
}
