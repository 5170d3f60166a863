// The parts of the standard library that model files compute with. The rest of it is unknown.
#include "frontend/python/copy.h"
#include "frontend/python/packaged.h"
#include "frontend/python/reflection.h"

#include <math.h>
#include <string.h>

static Value checked_float(Python *py, double result, double argument) {
    if (isnan(result) && !isnan(argument))
        py_raise(py, "ValueError", "math domain error");
    if (isinf(result) && isfinite(argument))
        py_raise(py, argument == 0 ? "ValueError" : "OverflowError", "math range error");
    return FLOAT_VALUE(result);
}

// ROW(C and Python name, symbolic form, whether the result is an integer)
#define MATH_FUNCTIONS(ROW)                                                                        \
    ROW(floor, SCALAR_FLOOR, true)                                                                 \
    ROW(ceil, SCALAR_CEIL, true)                                                                   \
    ROW(trunc, SCALAR_TRUNC, true)                                                                 \
    ROW(sqrt, SCALAR_SQRT, false)                                                                  \
    ROW(cos, SCALAR_COS, false)                                                                    \
    ROW(sin, SCALAR_CONSTANT, false)                                                               \
    ROW(tan, SCALAR_CONSTANT, false)                                                               \
    ROW(atan, SCALAR_CONSTANT, false)                                                              \
    ROW(erf, SCALAR_CONSTANT, false)                                                               \
    ROW(tanh, SCALAR_CONSTANT, false)                                                              \
    ROW(exp, SCALAR_CONSTANT, false)                                                               \
    ROW(log2, SCALAR_CONSTANT, false)                                                              \
    ROW(log10, SCALAR_CONSTANT, false)                                                             \
    ROW(fabs, SCALAR_CONSTANT, false)

enum {
#define ROW(name, ...) MATH_##name,
    MATH_FUNCTIONS(ROW)
#undef ROW
};

static Value math_function(Python *py, const Call *call) {
    static const struct {
        double (*compute)(double);
        ScalarKind symbolic;
        bool integer;
    } functions[] = {
#define ROW(...) {__VA_ARGS__},
        MATH_FUNCTIONS(ROW)
#undef ROW
    };
    bool integer = functions[VARIANT].integer;
    if (ARG(0).kind == VALUE_SYMBOL && functions[VARIANT].symbolic != SCALAR_CONSTANT)
        return py_symbolic(py, functions[VARIANT].symbolic, ARG(0), NONE, integer);
    if (integer && is_integer(ARG(0)))
        return INT_VALUE(ARG(0).integer);
    double x = py_float(py, ARG(0), "the argument"), result = functions[VARIANT].compute(x);
    return integer ? INT_VALUE(py_whole_float(py, result)) : checked_float(py, result, x);
}

static Value logarithm(Python *py, Value value) {
    double x = py_float(py, value, "the argument");
    return checked_float(py, log(x), x);
}

static Value math_log(Python *py, const Call *call) {
    Value result = logarithm(py, ARG(0));
    return is_given(ARG(1)) ? py_binary(py, BINARY_DIV, result, logarithm(py, ARG(1))) : result;
}

static Value math_pow(Python *py, const Call *call) {
    return py_binary(py, BINARY_POW, py_binary(py, BINARY_MUL, ARG(0), FLOAT_VALUE(1)), ARG(1));
}

static Value math_prod(Python *py, const Call *call) {
    ValueList items = py_collect_unordered(py, ARG(0));
    Value product = ARG(1);
    FOR_EACH (item, items)
        product = py_binary(py, BINARY_MUL, product, item);
    return product;
}

static Value math_gcd(Python *py, const Call *call) {
    Value a = INT_VALUE(py_int(py, ARG(0), "a")), b = INT_VALUE(py_int(py, ARG(1), "b"));
    while (b.integer) {
        Value rest = py_binary(py, BINARY_MOD, a, b);
        a = b;
        b = rest;
    }
    return a.integer < 0 ? py_unary(py, UNARY_MINUS, a) : a;
}

static Value operator_binary(Python *py, const Call *call) {
    return py_binary(py, VARIANT, ARG(0), ARG(1));
}

static Value operator_in_place(Python *py, const Call *call) {
    return py_in_place(py, VARIANT, ARG(0), ARG(1));
}

static Value functools_partial(Python *py, const Call *call) {
    Bound *bound = NEW(py->arena, Bound);
    *bound = (Bound){ARG(0), py_spread(py, ARG(1), ARG(2)), false};
    return (Value){.kind = VALUE_BOUND, .bound = bound};
}

static Value functools_reduce(Python *py, const Call *call) {
    ValueList items = py_collect(py, ARG(1));
    Value total = ARG(2);
    FOR_EACH (item, items)
        total = is_given(total) ? PY_CALL(py, ARG(0), total, item) : item;
    if (!is_given(total))
        py_raise(py, "TypeError", "reduce() of an empty iterable with no initial value");
    return total;
}

static Value take_name(Python *py, const Call *call) {
    if (ARG(1).kind == VALUE_FUNCTION) {
        py_set_attribute(py, ARG(1), "__name__", py_get_attribute(py, ARG(0), "__name__"));
        py_set_attribute(py, ARG(1), "__wrapped__", ARG(0));
    }
    return ARG(1);
}

static Value functools_wraps(Python *py, const Call *call) {
    static const NativeRow decorator = {"wraps", "wrapped, wrapper, /", take_name, 0};
    return py_bind(py, py_native(py, &decorator, NATIVE_PURE), ARG(0), false);
}

Value native_identity_decorator(Python *py, const Call *call) {
    static const NativeRow identity = {"decorator", "function, /", native_first_argument, 0};
    (void)call;
    return py_native(py, &identity, NATIVE_PURE);
}

static Value typing_cast(Python *py, const Call *call) {
    (void)py;
    return ARG(1);
}

static Value namespace_init(Python *py, const Call *call) {
    py_update(py, ARG(0).instance->attributes, ARG(1));
    return NONE;
}

static Value call_factory(Python *py, const Call *call) {
    return py_call_values(py, ARG(0), NULL, 0);
}

// Bound to a factory, it is the default of a field.
static const NativeRow factory_row = {"default_factory", "factory", call_factory, 0};

static Value dataclasses_field(Python *py, const Call *call) {
    if (is_given(ARG(1)))
        return py_bind(py, py_native(py, &factory_row, NATIVE_STRICT), ARG(1), false);
    return is_given(ARG(0))
               ? ARG(0)
               : UNKNOWN_VALUE(
                     py_unknown(py, "a field with no default is not supported; annotate it alone"));
}

static Value dataclass_init(Python *py, const Call *call) {
    ParameterList parameters = call->native->signature.parameters;
    for (int at = 1; at < parameters.count; at++) {
        Value value = ARG(at);
        if (value.kind == VALUE_BOUND && value.bound->callee.kind == VALUE_NATIVE &&
            value.bound->callee.native->row == &factory_row)
            value = py_call_values(py, value, NULL, 0);
        py_store_attribute(py, ARG(0), parameters.items[at].name, value);
    }
    Value ignored;
    py_call_special(py, ARG(0), "__post_init__", NULL, 0, &ignored);
    return NONE;
}

static Value dataclass_eq(Python *py, const Call *call) {
    if (py_type(py, ARG(1)) != py_type(py, ARG(0)))
        return NOT_IMPLEMENTED;
    return py_compare(py, COMPARE_EQ, DICT_VALUE(ARG(0).instance->attributes),
                      DICT_VALUE(ARG(1).instance->attributes));
}

static Value dataclasses_dataclass(Python *py, const Call *call) {
    static const NativeRow init = {"__init__", "", dataclass_init, 0};
    static const NativeRow equal[] = {{"__eq__", "self, other", dataclass_eq, 0}};
    static Expr has_default;
    if (!is_given(ARG(0)))
        return (Value){.kind = VALUE_NATIVE, .native = (Native *)call->native};
    if (py_known(py, ARG(0)).kind != VALUE_CLASS)
        py_raise(py, "TypeError", "dataclass needs a class");
    Class *type = ARG(0).type;
    Dict *fields = py_dict(py);
    for (int at = type->mro.count - 1; at >= 0; at--)
        FOR_EACH (name, type->mro.items[at]->annotated)
            py_define(py, fields, name, NONE);

    Value method = py_native(py, &init, NATIVE_METHOD);
    Signature *signature = &method.native->signature;
    signature->defaults = NEW_ARRAY(py->arena, Value, fields->count + 1);
    PUSH(py->arena, signature->parameters, (Parameter){PARAMETER_POSITIONAL_ONLY, .name = "self"});
    FOR_EACH_ENTRY(field, fields) {
        Value *value = py_class_attribute(py, type, field.key.text);
        signature->defaults[signature->parameters.count] = value ? *value : NONE;
        PUSH(py->arena, signature->parameters,
             (Parameter){PARAMETER_ORDINARY, field.key.text,
                         .default_value = value ? &has_default : NULL});
    }
    py_define(py, type->attributes, "__dataclass_fields__", DICT_VALUE(fields));
    if (!dict_find_name(py, type->attributes, "__init__"))
        py_define(py, type->attributes, "__init__", method);
    if (!dict_find_name(py, type->attributes, "__eq__"))
        PY_METHODS(py, type, equal, NATIVE_PURE);
    return ARG(0);
}

static void install_math(Python *py) {
    static const NativeRow functions[] = {
#define ROW(name, ...) {#name, "x, /", math_function, MATH_##name},
        MATH_FUNCTIONS(ROW)
#undef ROW
            {"log", "x, base=..., /", math_log, 0},
        {"pow", "x, y, /", math_pow, 0},
        {"prod", "iterable, /, *, start=1", math_prod, 0},
        {"gcd", "a, b, /", math_gcd, 0},
    };
    Dict *math = py_native_module(py, "math");
    PY_DEFINE(py, math, functions, NATIVE_PURE);
    py_define(py, math, "pi", FLOAT_VALUE(M_PI));
    py_define(py, math, "e", FLOAT_VALUE(M_E));
    py_define(py, math, "inf", FLOAT_VALUE(INFINITY));
    py_define(py, math, "nan", FLOAT_VALUE(NAN));
    Dict *numpy = py_native_module(py, "numpy"); // on plain numbers, these agree with math's
    py_define(py, numpy, "prod", *dict_find_name(py, math, "prod"));
    py_define(py, numpy, "pi", FLOAT_VALUE(M_PI));
}

void py_install_library(Python *py) {
    static const NativeRow functools[] = {
        {"partial", "function, /, *args, **kwargs", functools_partial, 0},
        {"reduce", "function, iterable, initial=..., /", functools_reduce, 0},
        {"wraps", "wrapped", functools_wraps, 0},
    };
    static const NativeRow operators[] = {
        {"add", "a, b, /", operator_binary, BINARY_ADD},
        {"__add__", "a, b, /", operator_binary, BINARY_ADD},
        {"__mul__", "a, b, /", operator_binary, BINARY_MUL},
        {"iadd", "a, b, /", operator_in_place, BINARY_ADD},
        {"imul", "a, b, /", operator_in_place, BINARY_MUL},
        {"sub", "a, b, /", operator_binary, BINARY_SUB},
        {"mul", "a, b, /", operator_binary, BINARY_MUL},
        {"truediv", "a, b, /", operator_binary, BINARY_DIV},
        {"floordiv", "a, b, /", operator_binary, BINARY_FLOOR_DIV},
        {"mod", "a, b, /", operator_binary, BINARY_MOD},
        {"pow", "a, b, /", operator_binary, BINARY_POW},
    };
    static const NativeRow typing[] = {
        {"cast", "type, value", typing_cast, 0},
        {"final", "function", native_first_argument, 0},
        {"overload", "function", native_first_argument, 0},
        {"override", "function", native_first_argument, 0},
    };
    static const NativeRow abc[] = {{"abstractmethod", "function", native_first_argument, 0}};
    static const NativeRow dataclasses[] = {
        {"dataclass", "cls=..., /, *, frozen=False, slots=False, repr=True", dataclasses_dataclass,
         0},
        {"field", "*, default=..., default_factory=..., repr=True, metadata=None",
         dataclasses_field, 0},
    };
    static const NativeRow namespace[] = {{"__init__", "self, /, **items", namespace_init, 0}};

    install_math(py);
    py_install_copy(py);
    py_install_reflection(py);
    py_lend(py, "collections", "python/records", "namedtuple");
    py_lend(py, "collections", "python/mappings", "defaultdict");
    py_lend(py, "contextlib", "python/contexts", "contextmanager nullcontext");
    py_lend(py, "easydict", "python/mappings", "EasyDict");
    py_lend(py, "functools", "python/mappings", "cache lru_cache");
    py_lend(py, "operator", "python/mappings", "itemgetter");
    py_lend(py, "re", "python/patterns", "compile findall fullmatch match search split sub");
    py_lend(py, "typing", "python/records", "NamedTuple");
    py_lend(py, "dataclasses", "python/records", "asdict replace");
    py_lend(py, "enum", "python/enums", "Enum auto");
    py_lend(py, "inspect", "python/signatures", "Parameter isclass isfunction signature");
    py_lend(py, "itertools", "python/iterating",
            "accumulate count cycle islice product repeat zip_longest");
    py_lend(py, "numpy", "python/arrays",
            "arange array around atleast_1d ceil cumsum divide exp floor linspace log log2 max min "
            "power "
            "round sqrt sum unique");
    PY_DEFINE(py, py_native_module(py, "functools"), functools, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "operator"), operators, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "typing"), typing, NATIVE_PURE);
    py_define(py, py_native_module(py, "typing"), "TYPE_CHECKING", BOOL_VALUE(false));
    py_native_class(py, py_native_module(py, "typing"), "Generic", NULL);
    PY_DEFINE(py, py_native_module(py, "abc"), abc, NATIVE_PURE);
    py_native_class(py, py_native_module(py, "abc"), "ABC", NULL);
    PY_DEFINE(py, py_native_module(py, "dataclasses"), dataclasses, NATIVE_PURE);
    PY_METHODS(py, py_native_class(py, py_native_module(py, "types"), "SimpleNamespace", NULL),
               namespace, NATIVE_STRICT);
}
