// Arithmetic, comparison and truth. Integers have 64 bits, and overflow is an error.
#include "frontend/python/python.h"

#include <math.h>
#include <string.h>

enum { MAX_SYMBOL_SIZE = 200 };

static _Noreturn void overflow(Python *py) {
    py_refuse(py, "this integer needs more than 64 bits; make it smaller, or use a float");
}

int64_t py_whole_float(Python *py, double value) {
    if (!isfinite(value))
        py_raise(py, isnan(value) ? "ValueError" : "OverflowError", "cannot convert %g to integer",
                 value);
    if (value >= 0x1p63 || value < -0x1p63)
        overflow(py);
    return (int64_t)value;
}

static int64_t multiply(Python *py, int64_t a, int64_t b) {
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product))
        overflow(py);
    return product;
}

static int64_t power(Python *py, int64_t base, int64_t exponent) {
    int64_t result = 1;
    for (; exponent; exponent /= 2) {
        if (exponent % 2)
            result = multiply(py, result, base);
        if (exponent > 1)
            base = multiply(py, base, base);
    }
    return result;
}

static Value float_operation(Python *py, BinaryOperator op, double a, double b) {
    double rest = b != 0 ? fmod(a, b) : 0;
    bool adjust = rest != 0 && (rest < 0) != (b < 0);
    switch (op) {
    case BINARY_ADD:
        return FLOAT_VALUE(a + b);
    case BINARY_SUB:
        return FLOAT_VALUE(a - b);
    case BINARY_MUL:
        return FLOAT_VALUE(a * b);
    case BINARY_DIV:
        return FLOAT_VALUE(a / b);
    case BINARY_MOD:
        return FLOAT_VALUE(rest == 0 ? copysign(0, b) : adjust ? rest + b : rest);
    case BINARY_FLOOR_DIV: {
        double quotient = nearbyint((a - rest) / b) - adjust;
        return FLOAT_VALUE(quotient == 0 ? copysign(0, a / b) : quotient);
    }
    case BINARY_POW:
        if (a == 0 && b < 0)
            py_raise(py, "ZeroDivisionError", "zero cannot be raised to a negative power");
        if (a < 0 && isfinite(a) && isfinite(b) && b != floor(b))
            return UNKNOWN_VALUE(py_unknown(py, "this power is complex, which is not supported"));
        if (isinf(pow(a, b)) && isfinite(a) && isfinite(b))
            py_raise(py, "OverflowError", "the result is out of range");
        return FLOAT_VALUE(pow(a, b));
    default:
        return NOT_IMPLEMENTED;
    }
}

static Value integer_operation(Python *py, BinaryOperator op, int64_t a, int64_t b) {
    int64_t result;
    if ((op == BINARY_LSHIFT || op == BINARY_RSHIFT) && b < 0)
        py_raise(py, "ValueError", "negative shift count");
    switch (op) {
    case BINARY_ADD:
    case BINARY_SUB:
        if (op == BINARY_ADD ? __builtin_add_overflow(a, b, &result)
                             : __builtin_sub_overflow(a, b, &result))
            overflow(py);
        return INT_VALUE(result);
    case BINARY_MUL:
        return INT_VALUE(multiply(py, a, b));
    case BINARY_FLOOR_DIV:
        return INT_VALUE(b == -1 ? multiply(py, a, b) : a / b - (a % b && (a < 0) != (b < 0)));
    case BINARY_MOD:
        result = b == -1 ? 0 : a % b;
        return INT_VALUE(result && (result < 0) != (b < 0) ? result + b : result);
    case BINARY_LSHIFT:
        return INT_VALUE(a ? multiply(py, a, power(py, 2, b)) : 0);
    case BINARY_RSHIFT:
        return INT_VALUE(a >> (b < 63 ? b : 63));
    case BINARY_BIT_OR:
        return INT_VALUE(a | b);
    case BINARY_BIT_XOR:
        return INT_VALUE(a ^ b);
    case BINARY_BIT_AND:
        return INT_VALUE(a & b);
    default:
        return op == BINARY_POW && b >= 0 ? INT_VALUE(power(py, a, b))
                                          : float_operation(py, op, (double)a, (double)b);
    }
}

static Value number_operation(Python *py, BinaryOperator op, Value a, Value b) {
    if (!is_integer(a) || !is_integer(b))
        return float_operation(py, op, number_of(a), number_of(b));
    Value result = integer_operation(py, op, a.integer, b.integer);
    if (op >= BINARY_BIT_OR && a.kind == VALUE_BOOL && b.kind == VALUE_BOOL)
        result.kind = VALUE_BOOL;
    return result;
}

bool py_is_whole(Value value) {
    return value.kind == VALUE_SYMBOL ? value.symbol->is_integer : is_integer(value);
}

static Value make_symbol(Python *py, Symbol fields) {
    Symbol *symbol = NEW(py->arena, Symbol);
    *symbol = fields;
    return (Value){.kind = VALUE_SYMBOL, .symbol = symbol};
}

Value py_symbol(Python *py, const Scalar *scalar) {
    return make_symbol(py, (Symbol){scalar, true, 1});
}

const Scalar *py_scalar(Python *py, Value value, const char *what) {
    return value.kind == VALUE_SYMBOL ? value.symbol->scalar
                                      : scalar_constant(py->arena, py_float(py, value, what));
}

Value py_symbolic(Python *py, ScalarKind kind, Value a, Value b, bool integer) {
    if (is_unknown(a) || is_unknown(b))
        return is_unknown(a) ? a : b;
    int size = 1 + (a.kind == VALUE_SYMBOL ? a.symbol->size : 1) +
               (b.kind == VALUE_SYMBOL ? b.symbol->size : 1);
    const Scalar *first = py_scalar(py, a, "an operand");
    const Scalar *scalar =
        is_none(b) ? scalar_unary(py->arena, kind, first)
                   : scalar_binary(py->arena, kind, first, py_scalar(py, b, "an operand"));
    Value result = make_symbol(py, (Symbol){scalar, integer, size});
    return size > MAX_SYMBOL_SIZE ? py_concrete(py, result) : result;
}

// NotImplemented if the operation has no symbolic form.
static Value symbol_operation(Python *py, BinaryOperator op, Value a, Value b) {
    bool whole = py_is_whole(a) && py_is_whole(b);
    switch (op) {
    case BINARY_ADD:
        return py_symbolic(py, SCALAR_ADD, a, b, whole);
    case BINARY_SUB:
        return py_symbolic(py, SCALAR_SUB, a, b, whole);
    case BINARY_MUL:
        return py_symbolic(py, SCALAR_MUL, a, b, whole);
    case BINARY_DIV:
        return py_symbolic(py, SCALAR_DIV, a, b, false);
    case BINARY_POW:
        return py_symbolic(py, SCALAR_POW, a, b, whole && !(is_integer(b) && b.integer < 0));
    case BINARY_FLOOR_DIV:
        return py_symbolic(py, SCALAR_FLOOR, symbol_operation(py, BINARY_DIV, a, b), NONE, whole);
    case BINARY_MOD:
        return py_binary(py, BINARY_SUB, a,
                         py_binary(py, BINARY_MUL, py_binary(py, BINARY_FLOOR_DIV, a, b), b));
    default:
        return NOT_IMPLEMENTED;
    }
}

// `first`, then `second` so many times. Both are strings, lists or tuples.
static Value join_repeated(Python *py, Value first, Value second, int64_t times) {
    bool is_text = second.kind == VALUE_STR;
    int64_t length = is_text ? second.length : second.list->values.count;
    py_reserve(py, times, length * (is_text ? 2 : 4 * (int64_t)sizeof(Value)));
    Text text = {.arena = py->arena};
    Value sequence = is_text ? NONE : py_sequence(py, second.kind, NULL, 0);
    for (int64_t round = is_none(first) ? 0 : -1; round < (length ? times : 0); round++) {
        Value part = round < 0 ? first : second;
        if (is_text)
            text_append(&text, part.text, (size_t)part.length);
        else
            FOR_EACH (item, part.list->values)
                py_append(py, sequence, item);
    }
    return is_text ? py_str_of_text(&text) : sequence;
}

static Value container_operation(Python *py, BinaryOperator op, Value a, Value b) {
    bool a_repeats = a.kind == VALUE_STR || is_sequence(a);
    bool b_repeats = b.kind == VALUE_STR || is_sequence(b);
    if (op == BINARY_ADD && a_repeats && a.kind == b.kind)
        return join_repeated(py, a, b, 1);
    if (op == BINARY_MUL && a_repeats && is_integer(b))
        return join_repeated(py, NONE, a, b.integer > 0 ? b.integer : 0);
    if (op == BINARY_MUL && b_repeats && is_integer(a))
        return container_operation(py, op, b, a);
    if (a.kind == VALUE_SET && b.kind == VALUE_SET && (op == BINARY_SUB || op >= BINARY_BIT_OR))
        return py_set_operation(py, op, a, b);
    if (op == BINARY_BIT_OR && a.kind == VALUE_DICT && b.kind == VALUE_DICT)
        return py_in_place(py, op, py_call_method(py, a, "copy", NULL, 0), b);
    if (op == BINARY_BIT_OR && (a.kind == VALUE_CLASS || b.kind == VALUE_CLASS)) // a union
        return PY_TUPLE(py, is_none(a) ? CLASS_VALUE(py_type(py, a)) : a,
                        is_none(b) ? CLASS_VALUE(py_type(py, b)) : b);
    if ((a.kind == VALUE_VIEW || b.kind == VALUE_VIEW) &&
        (op == BINARY_SUB || op >= BINARY_BIT_OR)) {
        Value set = CLASS_VALUE(py->types[VALUE_SET]);
        return py_binary(py, op, PY_CALL(py, set, a), PY_CALL(py, set, b));
    }
    return NOT_IMPLEMENTED;
}

// `prefix` is "", "r" or "i".
static bool call_operator(Python *py, BinaryOperator op, const char *prefix, Value self,
                          Value other, Value *result) {
    static const char *const names[] = {"add",      "sub", "mul", "matmul", "truediv",
                                        "floordiv", "mod", "pow", "lshift", "rshift",
                                        "or",       "xor", "and"};
    return self.kind == VALUE_INSTANCE &&
           py_call_special(py, self, arena_printf(py->arena, "__%s%s__", prefix, names[op]), &other,
                           1, result) &&
           result->kind != VALUE_NOT_IMPLEMENTED;
}

// A sum is a new value, unless it joins containers of guarded objects.
static Value unknown_result(Python *py, const Unknown *unknown, Value other) {
    Value result = py_derived(py, unknown, unknown->alias == ALIAS_OBJECT ? ALIAS_OBJECT : 0);
    return is_object(other) ? py_unknown_among(py, result.unknown, other) : result;
}

Value py_binary(Python *py, BinaryOperator op, Value a, Value b) {
    Value result = NOT_IMPLEMENTED;
    if (op == BINARY_MOD && a.kind == VALUE_STR)
        return py_percent_format(py, a, b);
    if (py_offer(py, (Operation){OPERATION_BINARY, op, a, b, {0}}, &result) ||
        call_operator(py, op, "", a, b, &result) || call_operator(py, op, "r", b, a, &result))
        return result;
    if ((is_number(a) || a.kind == VALUE_SYMBOL) && (is_number(b) || b.kind == VALUE_SYMBOL)) {
        if (op >= BINARY_DIV && op <= BINARY_MOD && is_number(b) && number_of(b) == 0)
            py_raise(py, "ZeroDivisionError", "division by zero");
        result = is_number(a) && is_number(b) ? number_operation(py, op, a, b)
                                              : symbol_operation(py, op, a, b);
        if (result.kind != VALUE_NOT_IMPLEMENTED)
            return result;
    }
    if (is_unknown(a) || is_unknown(b))
        return is_unknown(a) ? unknown_result(py, a.unknown, b) : unknown_result(py, b.unknown, a);
    if (a.kind == VALUE_SYMBOL || b.kind == VALUE_SYMBOL)
        return py_binary(py, op, py_concrete(py, a), py_concrete(py, b));
    result = container_operation(py, op, a, b);
    if (result.kind == VALUE_NOT_IMPLEMENTED)
        py_raise(py, "TypeError", "unsupported operand types for %s: '%s' and '%s'",
                 binary_operator_text(op), py_type_name(py, a), py_type_name(py, b));
    return result;
}

Value py_in_place(Python *py, BinaryOperator op, Value a, Value b) {
    Value result;
    if (is_unknown(a))
        py_change_unknown(py, a.unknown);
    if (call_operator(py, op, "i", a, b, &result))
        return result;
    if ((a.kind == VALUE_LIST && op == BINARY_ADD) ||
        (a.kind == VALUE_DICT && op == BINARY_BIT_OR)) {
        const char *method = a.kind == VALUE_LIST ? "extend" : "update";
        PY_CALL(py, *py_class_attribute(py, a.object->type, method), a, b);
        return a;
    }
    result = py_binary(py, op, a, b);
    if (a.kind != VALUE_LIST && a.kind != VALUE_SET)
        return result;
    py_call_method(py, a, "clear", NULL, 0);
    py_call_method(py, a, a.kind == VALUE_LIST ? "extend" : "update", &result, 1);
    return a;
}

Value py_unary(Python *py, UnaryOperator op, Value operand) {
    static const char *const names[] = {"__pos__", "__neg__", "__invert__"};
    Value result;
    if (op == UNARY_NOT) {
        if (py_offer(py, (Operation){OPERATION_NOT, .first = operand}, &result))
            return result;
        bool truth;
        const Unknown *unknown = py_decide(py, operand, &truth);
        return unknown ? py_derived(py, unknown, ALIAS_NOTHING) : BOOL_VALUE(!truth);
    }
    if (py_call_special(py, operand, names[op], NULL, 0, &result))
        return result;
    bool numeric = op == UNARY_INVERT ? py_is_whole(operand)
                                      : is_number(operand) || operand.kind == VALUE_SYMBOL;
    if (!numeric && !is_unknown(operand))
        py_raise(py, "TypeError", "bad operand type for unary %s: '%s'", unary_operator_text(op),
                 py_type_name(py, operand));
    return op == UNARY_INVERT
               ? py_binary(py, BINARY_SUB, INT_VALUE(-1), operand)
               : py_binary(py, BINARY_MUL, operand, INT_VALUE(op == UNARY_MINUS ? -1 : 1));
}

static bool holds(CompareOperator op, long double a, long double b) {
    return op == COMPARE_LT      ? a < b
           : op == COMPARE_LT_EQ ? a <= b
           : op == COMPARE_GT    ? a > b
                                 : a >= b;
}

static bool ordered(Python *py, CompareOperator op, Value a, Value b) {
    if (is_number(a) && is_number(b))
        return holds(op, is_integer(a) ? (long double)a.integer : a.real,
                     is_integer(b) ? (long double)b.integer : b.real);
    if (a.kind == VALUE_STR && b.kind == VALUE_STR) {
        py_spend(py, a.length / 64);
        int order = memcmp(a.text, b.text, (size_t)(a.length < b.length ? a.length : b.length));
        return order ? holds(op, order, 0) : holds(op, a.length, b.length);
    }
    if (is_sequence(a) && a.kind == b.kind) {
        ValueList left = a.list->values, right = b.list->values;
        for (int at = 0; at < left.count && at < right.count; at++)
            if (!py_equal(py, left.items[at], right.items[at]))
                return py_truth(py, py_compare(py, op, left.items[at], right.items[at]));
        return holds(op, left.count, right.count);
    }
    if (a.kind == VALUE_SET && b.kind == VALUE_SET) {
        int shared = py_set_operation(py, BINARY_BIT_AND, a, b).dict->count;
        return (shared == a.dict->count || shared == b.dict->count) &&
               holds(op, a.dict->count, b.dict->count);
    }
    py_raise(py, "TypeError", "'%s' is not supported between '%s' and '%s'",
             compare_operator_text(op), py_type_name(py, a), py_type_name(py, b));
}

typedef struct {
    CompareOperator op;
    Value a, b, result;
} Comparing;

static void compare(Python *py, void *argument) {
    static const char *const names[] = {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"};
    static const int mirrored[] = {0, 1, COMPARE_GT, COMPARE_GT_EQ, COMPARE_LT, COMPARE_LT_EQ};
    Comparing *job = argument;
    CompareOperator op = job->op;
    Value a = job->a, b = job->b;
    if (op <= COMPARE_GT_EQ && ((py_call_special(py, a, names[op], &b, 1, &job->result) &&
                                 job->result.kind != VALUE_NOT_IMPLEMENTED) ||
                                (py_call_special(py, b, names[mirrored[op]], &a, 1, &job->result) &&
                                 job->result.kind != VALUE_NOT_IMPLEMENTED)))
        return;
    if (op == COMPARE_EQ || op == COMPARE_NOT_EQ) {
        job->result = BOOL_VALUE(py_equal(py, a, b) == (op == COMPARE_EQ));
    } else if (op == COMPARE_IN || op == COMPARE_NOT_IN) {
        job->result = BOOL_VALUE(py_contains(py, b, a) == (op == COMPARE_IN));
    } else if (op == COMPARE_IS || op == COMPARE_IS_NOT) {
        if ((is_unknown(a) || is_unknown(b)) && !py_surely_differ(py, a, b))
            py_known(py, is_unknown(a) ? a : b);
        job->result = BOOL_VALUE(py_identical(a, b) == (op == COMPARE_IS));
    } else {
        a = py_known(py, a);
        job->result = BOOL_VALUE(ordered(py, op, a, py_known(py, b)));
    }
}

Value py_compare(Python *py, CompareOperator op, Value a, Value b) {
    Comparing job = {op, a, b, NONE};
    if (py_offer(py, (Operation){OPERATION_COMPARE, op, a, b, {0}}, &job.result))
        return job.result;
    py_enter(py);
    const Unknown *unknown = py_lazily(py, compare, &job);
    py_leave(py);
    return unknown ? py_derived(py, unknown, ALIAS_NOTHING) : job.result;
}

const Unknown *py_decide(Python *py, Value value, bool *truth) {
    Value answer;
    value = py_current(value);
    if (py_call_special(py, value, "__bool__", NULL, 0, &answer) ||
        py_call_special(py, value, "__len__", NULL, 0, &answer))
        value = answer;
    else if (value.kind == VALUE_RANGE || value.kind == VALUE_VIEW || is_sequence(value) ||
             value.kind == VALUE_DICT || value.kind == VALUE_SET)
        value = py_length(py, value);
    value = py_concrete(py, value);
    if (is_unknown(value) && py->host.assume)
        value = py->host.assume(py, value);
    *truth = is_number(value)          ? number_of(value) != 0
             : value.kind == VALUE_STR ? value.length > 0
                                       : !is_none(value);
    return is_unknown(value) ? value.unknown : NULL;
}

bool py_truth(Python *py, Value value) {
    bool truth;
    const Unknown *unknown = py_decide(py, value, &truth);
    if (unknown)
        py_depend(py, unknown);
    return truth;
}
