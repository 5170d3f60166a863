// The built-in functions, number types and exceptions.
#include "frontend/python/reflection.h"
#include "frontend/syntax/parser.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void py_define_type(Python *py, Class *type, const NativeRow *constructor) {
    type->constructor = py_native(py, constructor, NATIVE_PURE);
    py_define(py, py->builtins, constructor->name, CLASS_VALUE(type));
}

static Value parse_number(Python *py, Value source, bool integer) {
    const char *text = py_text(py, py_call_method(py, source, "strip", NULL, 0), "the text");
    if (strchr(text, '_'))
        py_depend(py, py_unknown(py, "'_' in a number's text is not supported; remove it"));
    char *end;
    errno = 0;
    Value number = integer ? INT_VALUE(strtoll(text, &end, 10)) : FLOAT_VALUE(strtod(text, &end));
    if (end == text || *end || strpbrk(text, "xX("))
        py_raise(py, "ValueError", "%s is not a number", py_describe(py, source));
    if (integer && errno)
        py_whole_float(py, 0x1p63);
    return number;
}

static Value new_number(Python *py, const Call *call) {
    bool integer = VARIANT == VALUE_INT;
    Value value = ARG(0), converted;
    if (py_call_special(py, value, integer ? "__int__" : "__float__", NULL, 0, &converted))
        value = converted;
    if (value.kind == VALUE_SYMBOL && !integer)
        return py_binary(py, BINARY_MUL, value, FLOAT_VALUE(1));
    if (integer && py_is_whole(value))
        return value.kind == VALUE_SYMBOL ? value : INT_VALUE(value.integer);
    if (value.kind == VALUE_SYMBOL)
        return py_symbolic(py, SCALAR_TRUNC, value, NONE, true);
    if (value.kind == VALUE_STR)
        return parse_number(py, value, integer);
    double number = py_float(py, value, "the value");
    return integer ? INT_VALUE(py_whole_float(py, number)) : FLOAT_VALUE(number);
}

static Value new_bool(Python *py, const Call *call) {
    return BOOL_VALUE(py_truth(py, ARG(0)));
}

static Value new_range(Python *py, const Call *call) {
    Range *range = NEW(py->arena, Range);
    range->start = is_given(ARG(1)) ? py_int(py, ARG(0), "range's start") : 0;
    range->stop = py_int(py, ARG(is_given(ARG(1))), "range's end");
    range->step = py_int(py, ARG(2), "range's step");
    if (!range->step)
        py_raise(py, "ValueError", "range's step must not be zero");
    return (Value){.kind = VALUE_RANGE, .range = range};
}

// A symbol keeps its type without being resolved.
static Class *known_type(Python *py, Value value) {
    return py_type(py, value.kind == VALUE_SYMBOL ? value : py_known(py, value));
}

static Value builtin_type(Python *py, const Call *call) {
    if (!is_given(ARG(2)))
        return CLASS_VALUE(known_type(py, ARG(0)));
    Scope *body = py_scope(py, SCOPE_CLASS, NULL);
    py_update(py, body->names, ARG(2));
    ValueList bases = py_collect(py, ARG(1));
    return py_make_class(py, py_text(py, ARG(0), "the name"),
                         py_spread(py, py_sequence(py, VALUE_TUPLE, bases.items, bases.count),
                                   DICT_VALUE(py_dict(py))),
                         body);
}

static Value builtin_isinstance(Python *py, const Call *call) {
    return BOOL_VALUE(py_matches_class(py, known_type(py, ARG(0)), ARG(1)));
}

static Value builtin_issubclass(Python *py, const Call *call) {
    if (py_known(py, ARG(0)).kind != VALUE_CLASS)
        py_raise(py, "TypeError", "%s is not a class", py_describe(py, ARG(0)));
    return BOOL_VALUE(py_matches_class(py, ARG(0).type, ARG(1)));
}

static Value builtin_callable(Python *py, const Call *call) {
    return BOOL_VALUE(py_is_callable(py, py_known(py, ARG(0))));
}

static Value builtin_len(Python *py, const Call *call) {
    return py_length(py, ARG(0));
}

static Value builtin_abs(Python *py, const Call *call) {
    Value value = ARG(0);
    if (value.kind == VALUE_SYMBOL)
        return py_symbolic(py, SCALAR_MAX, value, py_unary(py, UNARY_MINUS, value),
                           py_is_whole(value));
    if (py_call_special(py, ARG(0), "__abs__", NULL, 0, &value))
        return value;
    return py_unary(py, signbit(py_float(py, value, "the value")) ? UNARY_MINUS : UNARY_PLUS,
                    value);
}

static Value builtin_round(Python *py, const Call *call) {
    if (is_none(ARG(1)) && ARG(0).kind == VALUE_SYMBOL)
        return py_symbolic(py, SCALAR_ROUND, ARG(0), NONE, true);
    Value value = py_known(py, ARG(0));
    double number = py_float(py, value, "the value");
    int64_t digits = is_none(ARG(1)) ? 0 : py_int(py, ARG(1), "ndigits");
    if (digits < 0 || digits > 300)
        py_depend(py, py_unknown(py, "round supports 0 to 300 digits"));
    if (is_integer(value))
        return INT_VALUE(value.integer);
    if (is_none(ARG(1)))
        return INT_VALUE(py_whole_float(py, nearbyint(number)));
    return FLOAT_VALUE(strtod(arena_printf(py->arena, "%.*f", (int)digits, number), NULL));
}

static Value builtin_pow(Python *py, const Call *call) {
    return py_binary(py, BINARY_POW, ARG(0), ARG(1));
}

static Value builtin_divmod(Python *py, const Call *call) {
    return PY_TUPLE(py, py_binary(py, BINARY_FLOOR_DIV, ARG(0), ARG(1)),
                    py_binary(py, BINARY_MOD, ARG(0), ARG(1)));
}

static Value builtin_extreme(Python *py, const Call *call) {
    ValueList items = ARG(0).list->values;
    if (items.count == 1)
        items = is_none(ARG(1)) ? py_collect_unordered(py, items.items[0])
                                : py_collect(py, items.items[0]);
    if (!items.count && !is_given(ARG(2)))
        py_raise(py, "ValueError", "%s() of an empty sequence", call->native->row->name);
    Value best = ARG(2), best_key = NONE;
    for (int at = 0; at < items.count; at++) {
        Value item = items.items[at], key = is_none(ARG(1)) ? item : PY_CALL(py, ARG(1), item);
        if (at && is_none(ARG(1)) && (item.kind == VALUE_SYMBOL || best.kind == VALUE_SYMBOL)) {
            best = best_key =
                py_symbolic(py, VARIANT, best, item, py_is_whole(best) && py_is_whole(item));
        } else if (!at ||
                   py_truth(py, py_compare(py, VARIANT == SCALAR_MIN ? COMPARE_LT : COMPARE_GT, key,
                                           best_key))) {
            best = item;
            best_key = key;
        }
    }
    return best;
}

static Value builtin_sum(Python *py, const Call *call) {
    ValueList items = py_collect_unordered(py, ARG(0));
    Value total = ARG(1);
    FOR_EACH (item, items)
        total = py_binary(py, BINARY_ADD, total, item);
    return total;
}

// The variant is the truth that ends the search.
static Value builtin_quantifier(Python *py, const Call *call) {
    for (Value item, iterator = py_iterate(py, ARG(0)); py_next(py, iterator, &item);)
        if (py_truth(py, item) == VARIANT)
            return BOOL_VALUE(VARIANT);
    return BOOL_VALUE(!VARIANT);
}

static Value builtin_sorted(Python *py, const Call *call) {
    ValueList items = is_none(ARG(1)) ? py_collect_unordered(py, ARG(0)) : py_collect(py, ARG(0));
    py_sort(py, items, ARG(1), py_truth(py, ARG(2)));
    return py_sequence(py, VALUE_LIST, items.items, items.count);
}

static Value builtin_repr(Python *py, const Call *call) {
    return py_to_text(py, ARG(0), 'r');
}

static Value builtin_format(Python *py, const Call *call) {
    return py_format(py, ARG(0), 0, py_text(py, ARG(1), "the format"));
}

static Value builtin_chr(Python *py, const Call *call) {
    int64_t code = py_int(py, ARG(0), "the code");
    if (code < 0 || code > 0x7F)
        py_depend(py, py_unknown(py, "chr is supported for ASCII only"));
    return py_str_copy(py, &(char){(char)code}, 1);
}

static Value builtin_ord(Python *py, const Call *call) {
    if (strlen(py_text(py, ARG(0), "the character")) != 1)
        py_depend(py, py_unknown(py, "ord is supported for one ASCII character only"));
    return INT_VALUE(ARG(0).text[0]);
}

typedef struct {
    Value object, result;
    const char *name;
} Lookup;

static void look_up(Python *py, void *argument) {
    Lookup *lookup = argument;
    lookup->result = py_get_attribute(py, lookup->object, lookup->name);
}

// The variant is true for hasattr.
static Value builtin_getattr(Python *py, const Call *call) {
    Lookup lookup = {ARG(0), NONE, py_text(py, ARG(1), "the name")};
    Failure *failure = py_attempt(py, look_up, &lookup);
    if (failure &&
        (!py_failed_with(py, failure, "AttributeError") || !(VARIANT || is_given(ARG(2)))))
        py_throw(py, failure);
    if (VARIANT && is_unknown(lookup.result) && !is_unknown(py_current(ARG(0))) &&
        py_presence(py, ARG(0), lookup.name) == PRESENT)
        return BOOL_VALUE(true);
    if (VARIANT && is_unknown(lookup.result))
        return py_derived(py, lookup.result.unknown, ALIAS_NOTHING);
    return VARIANT ? BOOL_VALUE(!failure) : failure ? ARG(2) : lookup.result;
}

static Value builtin_setattr(Python *py, const Call *call) {
    py_set_attribute(py, ARG(0), py_text(py, ARG(1), "the name"), ARG(2));
    return NONE;
}

static Value builtin_delattr(Python *py, const Call *call) {
    py_delete_attribute(py, ARG(0), py_text(py, ARG(1), "the name"));
    return NONE;
}

static Value builtin_vars(Python *py, const Call *call) {
    return py_get_attribute(py, ARG(0), "__dict__");
}

static Value builtin_globals(Python *py, const Call *call) {
    (void)call;
    return DICT_VALUE(py_module_scope(py->at.scope)->names);
}

static Value builtin_locals(Python *py, const Call *call) {
    (void)call;
    Value names = DICT_VALUE(py->at.scope->names);
    return py->at.scope->kind == SCOPE_FUNCTION ? py_call_method(py, names, "copy", NULL, 0)
                                                : names;
}

typedef struct {
    const SourceFile *source;
    Value result;
} Evaluation;

static void evaluate_source(Python *py, void *argument) {
    Evaluation *evaluation = argument;
    evaluation->result = py_evaluate(py, parse_expression(py->session, evaluation->source));
}

static Value builtin_eval(Python *py, const Call *call) {
    const char *text = py_text(py, py_call_method(py, ARG(0), "strip", NULL, 0), "the expression");
    py_spend(py, (int64_t)strlen(text));
    Evaluation evaluation = {source_from_text(py->session, "<eval>", text), NONE};
    Failure *failure = py_attempt(py, evaluate_source, &evaluation);
    if (failure && failure->span.file == evaluation.source)
        failure->span = py->at.span;
    if (failure)
        py_throw(py, failure);
    return evaluation.result;
}

static Value builtin_refused(Python *py, const Call *call) {
    py_refuse(py, "%s is not supported; write the code out", call->native->row->name);
}

static Value exception_init(Python *py, const Call *call) {
    py_store_attribute(py, ARG(0), "args", ARG(1));
    return NONE;
}

static Value exception_str(Python *py, const Call *call) {
    Value *given = dict_find_name(py, ARG(0).instance->attributes, "args");
    if (!given || !is_sequence(*given) || !given->list->values.count)
        return py_str("");
    return py_to_text(py, given->list->values.count == 1 ? given->list->values.items[0] : *given,
                      's');
}

static void install_exceptions(Python *py) {
    static const NativeRow methods[] = {
        {"__init__", "self, *args", exception_init, 0},
        {"__str__", "self", exception_str, 0},
    };
    static const struct {
        const char *name, *base;
    } classes[] = {
        {"Exception", "BaseException"},
        {"KeyboardInterrupt", "BaseException"},
        {"SystemExit", "BaseException"},
        {"ArithmeticError", "Exception"},
        {"OverflowError", "ArithmeticError"},
        {"ZeroDivisionError", "ArithmeticError"},
        {"AssertionError", "Exception"},
        {"AttributeError", "Exception"},
        {"ImportError", "Exception"},
        {"ModuleNotFoundError", "ImportError"},
        {"LookupError", "Exception"},
        {"IndexError", "LookupError"},
        {"KeyError", "LookupError"},
        {"NameError", "Exception"},
        {"OSError", "Exception"},
        {"IOError", "OSError"},
        {"FileExistsError", "OSError"},
        {"FileNotFoundError", "OSError"},
        {"PermissionError", "OSError"},
        {"RuntimeError", "Exception"},
        {"NotImplementedError", "RuntimeError"},
        {"StopIteration", "Exception"},
        {"TypeError", "Exception"},
        {"ValueError", "Exception"},
        {"Warning", "Exception"},
        {"DeprecationWarning", "Warning"},
        {"FutureWarning", "Warning"},
        {"RuntimeWarning", "Warning"},
        {"UserWarning", "Warning"},
    };
    PY_METHODS(py, py_native_class(py, py->builtins, "BaseException", NULL), methods,
               NATIVE_STRICT);
    for (int at = 0; at < COUNT_OF(classes); at++)
        py_native_class(py, py->builtins, classes[at].name,
                        dict_find_name(py, py->builtins, classes[at].base)->type);
}

void py_install_builtins(Python *py) {
    static const NativeRow types[] = {
        {"bool", "value=False, /", new_bool, VALUE_BOOL},
        {"int", "value=0, /", new_number, VALUE_INT},
        {"float", "value=0.0, /", new_number, VALUE_FLOAT},
        {"range", "start, stop=..., step=1, /", new_range, VALUE_RANGE},
        {"type", "object, bases=..., names=..., /", builtin_type, VALUE_CLASS},
    };
    static const NativeRow pure[] = {
        {"print", "*values, sep=None, end=None, file=None, flush=False", native_constant,
         VALUE_NONE},
        {"len", "object, /", builtin_len, 0},
        {"isinstance", "object, types, /", builtin_isinstance, 0},
        {"issubclass", "type, types, /", builtin_issubclass, 0},
        {"callable", "object, /", builtin_callable, 0},
        {"abs", "value, /", builtin_abs, 0},
        {"round", "number, ndigits=None", builtin_round, 0},
        {"pow", "base, exp", builtin_pow, 0},
        {"divmod", "a, b, /", builtin_divmod, 0},
        {"min", "*values, key=None, default=...", builtin_extreme, SCALAR_MIN},
        {"max", "*values, key=None, default=...", builtin_extreme, SCALAR_MAX},
        {"sum", "iterable, /, start=0", builtin_sum, 0},
        {"any", "iterable, /", builtin_quantifier, true},
        {"all", "iterable, /", builtin_quantifier, false},
        {"sorted", "iterable, /, *, key=None, reverse=False", builtin_sorted, 0},
        {"repr", "object, /", builtin_repr, 0},
        {"format", "value, spec='', /", builtin_format, 0},
        {"chr", "code, /", builtin_chr, 0},
        {"ord", "character, /", builtin_ord, 0},
        {"getattr", "object, name, default=..., /", builtin_getattr, false},
        {"hasattr", "object, name, /", builtin_getattr, true},
        {"vars", "object, /", builtin_vars, 0},
        {"locals", "", builtin_locals, 0},
        {"globals", "", builtin_globals, 0},
    };
    static const NativeRow strict[] = {
        {"setattr", "object, name, value, /", builtin_setattr, 0},
        {"delattr", "object, name, /", builtin_delattr, 0},
        {"exec", "*args, **kwargs", builtin_refused, 0},
        {"eval", "expression, /", builtin_eval, 0},
    };
    static const char *const unknown[] = {
        "open", "input", "id",  "hash",  "dir",       "help",    "exit",      "quit",
        "bin",  "hex",   "oct", "bytes", "bytearray", "complex", "frozenset", "__import__"};
    for (int at = 0; at < COUNT_OF(types); at++)
        py_define_type(py, py->types[types[at].variant], &types[at]);
    PY_DEFINE(py, py->builtins, pure, NATIVE_PURE);
    PY_DEFINE(py, py->builtins, strict, NATIVE_STRICT);
    for (int at = 0; at < COUNT_OF(unknown); at++)
        py_define(py, py->builtins, unknown[at],
                  py_unknown_name(py, arena_printf(py->arena, "builtins.%s", unknown[at]), false));
    py_define(py, py->builtins, "Ellipsis", (Value){.kind = VALUE_ELLIPSIS});
    py_define(py, py->builtins, "NotImplemented", NOT_IMPLEMENTED);
    install_exceptions(py);
}
