// Evaluates expressions.
#include "frontend/python/python.h"

static Value constant_value(Python *py, const Constant *constant) {
    switch (constant->kind) {
    case CONSTANT_NONE:
        return NONE;
    case CONSTANT_ELLIPSIS:
        return (Value){.kind = VALUE_ELLIPSIS};
    case CONSTANT_BOOL:
        return BOOL_VALUE(constant->integer);
    case CONSTANT_INT:
        return INT_VALUE(constant->integer);
    case CONSTANT_FLOAT:
        return FLOAT_VALUE(constant->real);
    case CONSTANT_STRING:
        return (Value){.kind = VALUE_STR, .length = constant->length, .text = constant->text};
    case CONSTANT_BIG_INT:
        return UNKNOWN_VALUE(
            py_unknown(py, "this integer needs more than 64 bits; make it smaller"));
    default:
        return UNKNOWN_VALUE(py_unknown(py, "bytes and complex numbers are not supported"));
    }
}

typedef struct {
    Value source;
    ValueList items;
} Unpacking;

static void unpack_items(Python *py, void *argument) {
    Unpacking *unpacking = argument;
    unpacking->items = py_collect(py, unpacking->source);
}

// Appends an item of a display or a call. If it unpacks an unknown, sets `unknown`.
static void evaluate_item(Python *py, const Expr *item, ValueList *values,
                          const Unknown **unknown) {
    Unpacking unpacking = {py_evaluate(py, item->kind == EXPR_STARRED ? item->value : item), {0}};
    const Unknown *obstacle =
        item->kind == EXPR_STARRED ? py_lazily(py, unpack_items, &unpacking) : NULL;
    if (obstacle)
        *unknown = obstacle;
    if (obstacle || item->kind != EXPR_STARRED)
        PUSH(py->arena, *values, unpacking.source);
    FOR_EACH (value, unpacking.items)
        PUSH(py->arena, *values, value);
}

static Value evaluate_display(Python *py, const Expr *expr) {
    ValueList values = {0};
    const Unknown *unknown = NULL;
    FOR_EACH (item, expr->items)
        evaluate_item(py, item, &values, &unknown);
    Value result = py_sequence(py, expr->kind == EXPR_TUPLE ? VALUE_TUPLE : VALUE_LIST,
                               values.items, values.count);
    if (unknown)
        return py_unknown_among(py, unknown, result);
    return expr->kind == EXPR_SET ? PY_CALL(py, CLASS_VALUE(py->types[VALUE_SET]), result) : result;
}

static Value evaluate_dict(Python *py, const Expr *expr) {
    Value dict = DICT_VALUE(py_dict(py));
    FOR_EACH (entry, expr->entries) {
        Value key = entry.key ? py_evaluate(py, entry.key) : NONE;
        Value value = py_evaluate(py, entry.value);
        if (entry.key)
            py_set_item(py, dict, key, value);
        else
            py_in_place(py, BINARY_BIT_OR, dict, value);
    }
    return dict;
}

const Unknown *py_evaluate_arguments(Python *py, const Arguments *syntax, ArgumentList *arguments) {
    const Unknown *unknown = NULL;
    FOR_EACH (item, syntax->positional) {
        ValueList values = {0};
        evaluate_item(py, item, &values, &unknown);
        FOR_EACH (value, values)
            PUSH(py->arena, *arguments, (Argument){NULL, value, item->span});
    }
    FOR_EACH (keyword, syntax->keywords) {
        Value value = py_evaluate(py, keyword.value);
        if (keyword.name) {
            PUSH(py->arena, *arguments, (Argument){keyword.name, value, keyword.span});
        } else if (is_unknown(value)) {
            unknown = value.unknown;
        } else if (value.kind == VALUE_DICT) {
            FOR_EACH_ENTRY(entry, value.dict)
            PUSH(py->arena, *arguments,
                 (Argument){py_text(py, entry.key, "a keyword"), entry.value, keyword.span});
        } else {
            py_raise(py, "TypeError", "** needs a dict, not %s", py_describe(py, value));
        }
    }
    return unknown;
}

// `self.head` as a whole, but only the `flatten` of `f(x).flatten`.
static Span name_span(const Expr *expr) {
    const Expr *root = expr;
    while (root->kind == EXPR_ATTRIBUTE)
        root = root->attribute.object;
    return root == expr || root->kind == EXPR_NAME ? expr->span : expr->attribute.name_span;
}

static Value evaluate_call(Python *py, const Expr *expr) {
    Value callee = py_evaluate(py, expr->call.callee);
    ArgumentList arguments = {0};
    const Unknown *unknown = py_evaluate_arguments(py, &expr->call.arguments, &arguments);
    py->at.span = name_span(expr->call.callee);
    if (!unknown || is_unknown(callee))
        return py_call(py, callee, arguments);
    Value target = callee.kind == VALUE_BOUND ? callee.bound->callee : callee;
    if (target.kind == VALUE_NATIVE && (target.native->flags & NATIVE_PURE))
        return py_derived(py, unknown, unknown->alias);
    py_depend(py, unknown);
}

typedef struct {
    const Expr *expr;
    Value result;
} Arm;

static void evaluate_arm(Python *py, void *argument) {
    Arm *arm = argument;
    arm->result = py_evaluate(py, arm->expr);
}

static Value evaluate_in_doubt(Python *py, const Unknown *cause, const Expr *expr) {
    Arm arm = {expr, UNKNOWN_VALUE(cause)};
    py_speculate(py, cause, evaluate_arm, &arm);
    return arm.result;
}

static Value evaluate_logical(Python *py, const Expr *expr) {
    Value value = NONE;
    for (int at = 0; at < expr->items.count; at++) {
        value = py_evaluate(py, expr->items.items[at]);
        if (at + 1 == expr->items.count)
            break;
        bool truth;
        const Unknown *unknown = py_decide(py, value, &truth);
        if (unknown) {
            Value candidates = PY_TUPLE(py, value);
            while (++at < expr->items.count)
                py_append(py, candidates, evaluate_in_doubt(py, unknown, expr->items.items[at]));
            Operation both = {expr->kind == EXPR_OR ? OPERATION_OR : OPERATION_AND,
                              .first = candidates};
            return py_offer(py, both, &value) ? value : py_unknown_among(py, unknown, candidates);
        }
        if (truth == (expr->kind == EXPR_OR))
            break;
    }
    return value;
}

static Value evaluate_conditional(Python *py, const Expr *expr) {
    bool truth;
    const Unknown *unknown = py_decide(py, py_evaluate(py, expr->conditional.test), &truth);
    if (!unknown)
        return py_evaluate(py, truth ? expr->conditional.body : expr->conditional.orelse);
    Value body = evaluate_in_doubt(py, unknown, expr->conditional.body);
    Value orelse = evaluate_in_doubt(py, unknown, expr->conditional.orelse);
    return py_identical(body, orelse) ? body
                                      : py_unknown_among(py, unknown, PY_TUPLE(py, body, orelse));
}

static Value evaluate_comparison(Python *py, const Expr *expr) {
    Value left = py_evaluate(py, expr->compare.left), result = NONE;
    bool truth = true;
    FOR_EACH (comparison, expr->compare.comparisons) {
        if (!is_none(result) && (py_decide(py, result, &truth) || !truth))
            break;
        Value right = py_evaluate(py, comparison.right);
        result = py_compare(py, comparison.op, left, right);
        left = right;
    }
    return result;
}

static Value evaluate_slice(Python *py, const Expr *expr) {
    const Expr *parts[] = {expr->slice.lower, expr->slice.upper, expr->slice.step};
    Value values[3];
    for (int at = 0; at < 3; at++)
        values[at] = parts[at] ? py_evaluate(py, parts[at]) : NONE;
    return py_sequence(py, VALUE_SLICE, values, 3);
}

static Value evaluate_fstring(Python *py, const Expr *expr) {
    Value text = py_str("");
    FOR_EACH (item, expr->items)
        text = py_binary(py, BINARY_ADD, text, py_evaluate(py, item));
    return text;
}

static Value evaluate_formatted(Python *py, const Expr *expr) {
    Value value = py_evaluate(py, expr->formatted.value);
    Value spec = expr->formatted.spec ? py_evaluate(py, expr->formatted.spec) : py_str("");
    return is_unknown(spec) ? spec : py_format(py, value, expr->formatted.conversion, spec.text);
}

static Value evaluate_yield(Python *py, const Expr *expr) {
    Value value = expr->value ? py_evaluate(py, expr->value) : NONE;
    if (is_none(py->at.scope->yielded))
        py_refuse(py, "yield is not supported here; move it into a def");
    if (expr->kind == EXPR_YIELD && py_yield_to_with(py, value))
        return NONE;
    py_in_place(py, BINARY_ADD, py->at.scope->yielded,
                expr->kind == EXPR_YIELD ? PY_TUPLE(py, value) : value);
    return NONE;
}

static Value evaluate_named(Python *py, const Expr *expr) {
    Value value = py_evaluate(py, expr->named.value);
    Scope *scope = py->at.scope;
    while (scope->kind == SCOPE_COMPREHENSION)
        scope = scope->parent;
    py_store(py, scope, expr->named.target->name, value);
    return value;
}

static Value evaluate_binary(Python *py, const Expr *expr) {
    Value left = py_evaluate(py, expr->binary.left);
    Value right = py_evaluate(py, expr->binary.right);
    py->at.span = expr->binary.op_span;
    return py_binary(py, expr->binary.op, left, right);
}

static Value evaluate_kind(Python *py, const Expr *expr) {
    Value object;
    switch (expr->kind) {
    case EXPR_CONSTANT:
        return constant_value(py, &expr->constant);
    case EXPR_NAME:
        return py_load(py, expr->name);
    case EXPR_ATTRIBUTE:
        object = py_evaluate(py, expr->attribute.object);
        py->at.span = name_span(expr);
        return py_get_attribute(py, object, py_mangled(py, expr->attribute.name));
    case EXPR_SUBSCRIPT:
        object = py_evaluate(py, expr->subscript.object);
        return py_get_item(py, object, py_evaluate(py, expr->subscript.index));
    case EXPR_SLICE:
        return evaluate_slice(py, expr);
    case EXPR_CALL:
        return evaluate_call(py, expr);
    case EXPR_UNARY:
        return py_unary(py, expr->unary.op, py_evaluate(py, expr->unary.operand));
    case EXPR_BINARY:
        return evaluate_binary(py, expr);
    case EXPR_AND:
    case EXPR_OR:
        return evaluate_logical(py, expr);
    case EXPR_COMPARE:
        return evaluate_comparison(py, expr);
    case EXPR_CONDITIONAL:
        return evaluate_conditional(py, expr);
    case EXPR_NAMED:
        return evaluate_named(py, expr);
    case EXPR_LAMBDA:
        return py_make_function(py, "<lambda>", expr->lambda.parameters,
                                (Function){.lambda_body = expr->lambda.body});
    case EXPR_TUPLE:
    case EXPR_LIST:
    case EXPR_SET:
        return evaluate_display(py, expr);
    case EXPR_DICT:
        return evaluate_dict(py, expr);
    case EXPR_LIST_COMP:
    case EXPR_SET_COMP:
    case EXPR_DICT_COMP:
    case EXPR_GENERATOR:
        return py_comprehension(py, expr);
    case EXPR_YIELD:
    case EXPR_YIELD_FROM:
        return evaluate_yield(py, expr);
    case EXPR_FSTRING:
        return evaluate_fstring(py, expr);
    case EXPR_FORMATTED:
        return evaluate_formatted(py, expr);
    default:
        py_refuse(py, "%s is not supported here", describe_expr(expr));
    }
}

Value py_evaluate(Python *py, const Expr *expr) {
    Span outer = py->at.span;
    py->at.span = expr->span;
    py_enter(py);
    Value value = py_current(evaluate_kind(py, expr));
    py_leave(py);
    py->at.span = outer;
    return value;
}
