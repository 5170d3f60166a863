#include "frontend/python/reflection.h"

#include "frontend/python/packaged.h"

#include <string.h>

#define KIND(kind) (1 << (kind))
#define SEQUENCES (KIND(VALUE_STR) | KIND(VALUE_RANGE) | KIND(VALUE_TUPLE) | KIND(VALUE_LIST))
#define SIZED (SEQUENCES | KIND(VALUE_VIEW) | KIND(VALUE_DICT) | KIND(VALUE_SET))
#define CALLABLES                                                                                  \
    (KIND(VALUE_FUNCTION) | KIND(VALUE_NATIVE) | KIND(VALUE_BOUND) | KIND(VALUE_CLASS))

#define NUMBER_NAMES                                                                               \
    " as_integer_ratio bit_count bit_length conjugate denominator from_bytes from_number "         \
    "fromhex hex imag is_integer numerator real to_bytes "

// An abstract class keeps its row's number under this name.
#define ABSTRACT_ROW "<abstract>"

static const struct {
    const char *module, *name;
    int kinds;          // the built-in types that belong to it
    const char *method; // or any class that has this
} abstract_classes[] = {
    {"collections.abc", "Iterable", SIZED | KIND(VALUE_ITERATOR), "__iter__"},
    {"collections.abc", "Sized", SIZED, "__len__"},
    {"collections.abc", "Callable", CALLABLES, "__call__"},
    {"collections.abc", "Sequence", SEQUENCES, NULL},
    {"collections.abc", "Mapping", KIND(VALUE_DICT), NULL},
    {"numbers", "Number", KIND(VALUE_INT) | KIND(VALUE_FLOAT), NULL},
    {"numbers", "Real", KIND(VALUE_INT) | KIND(VALUE_FLOAT), NULL},
    {"numbers", "Integral", KIND(VALUE_INT), NULL},
    {"types", "FunctionType", KIND(VALUE_FUNCTION), NULL},
    {"typing", "List", KIND(VALUE_LIST), NULL},
    {"typing", "Tuple", KIND(VALUE_TUPLE), NULL},
    {"typing", "Dict", KIND(VALUE_DICT), NULL},
};

bool py_implements(Python *py, const Class *type, const Class *abstract) {
    const Value *row =
        abstract->sealed ? dict_find_name(py, abstract->attributes, ABSTRACT_ROW) : NULL;
    if (!row)
        return false;
    for (int kind = 0; kind < VALUE_KIND_COUNT; kind++)
        if ((abstract_classes[row->integer].kinds & KIND(kind)) &&
            py_is_subclass(type, py->types[kind]))
            return true;
    const char *method = abstract_classes[row->integer].method;
    return method && py_class_attribute(py, type, method);
}

// All that the real types have, but for special names.
static const char *const public_names[VALUE_KIND_COUNT] = {
    [VALUE_BOOL] = NUMBER_NAMES,
    [VALUE_INT] = NUMBER_NAMES,
    [VALUE_FLOAT] = NUMBER_NAMES,
    [VALUE_STR] =
        " capitalize casefold center count encode endswith expandtabs find format format_map "
        "index isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric "
        "isprintable isspace istitle isupper join ljust lower lstrip maketrans partition "
        "removeprefix removesuffix replace rfind rindex rjust rpartition rsplit rstrip split "
        "splitlines startswith strip swapcase title translate upper zfill ",
    [VALUE_RANGE] = " count index start step stop ",
    [VALUE_TUPLE] = " count index ",
    [VALUE_LIST] = " append clear copy count extend index insert pop remove reverse sort ",
    [VALUE_DICT] =
        " clear copy fromkeys get items keys move_to_end pop popitem setdefault update values"
        " ",
};

Presence py_presence(Python *py, Value object, const char *name) {
    const char *word = arena_printf(py->arena, " %s ", name), *names = public_names[object.kind];
    const Class *type = py_type(py, object);
    bool is_built_in = names && (type == py->types[object.kind] || type == py->ordered_dict_type);
    if (strstr(" __iter__ __len__ __getitem__ ", word) && names)
        return KIND(object.kind) & SIZED ? PRESENT : ABSENT;
    if (!strcmp(name, "__call__") && object.kind != VALUE_INSTANCE)
        return KIND(object.kind) & CALLABLES ? PRESENT : ABSENT;
    if (strstr(" __iter__ __len__ __getitem__ __call__ ", word) && !type->partial &&
        object.kind != VALUE_CLASS)
        return ABSENT;
    if (name[0] != '_' && is_built_in)
        return strstr(names, word) ? UNDECIDED : ABSENT;
    bool is_partial = object.kind == VALUE_CLASS ? object.type->partial : type->partial;
    return is_partial || !strncmp(name, "__", 2) ? UNDECIDED : ABSENT;
}

static Value annotations_of(Python *py, const Class *type) {
    Dict *annotations = py_dict(py);
    Value unknown = UNKNOWN_VALUE(py_unknown(py, "an annotation has no value here"));
    FOR_EACH (name, type->annotated)
        py_define(py, annotations, name, unknown);
    return DICT_VALUE(annotations);
}

static bool class_attribute(Python *py, const Class *type, const char *name, Value *result) {
    if (!strcmp(name, "__name__"))
        *result = py_str(type->name);
    else if (!strcmp(name, "__annotations__"))
        *result = annotations_of(py, type);
    else if (!strcmp(name, "__dict__") && dict_find_name(py, type->attributes, "__module__"))
        *result = py_call_method(py, DICT_VALUE(type->attributes), "copy", NULL, 0);
    else
        return false;
    return true;
}

bool py_special_attribute(Python *py, Value object, const char *name, Value *result) {
    const Dict *own = object.kind == VALUE_FUNCTION ? object.function->attributes : NULL;
    const Value *found = own ? dict_find_name(py, own, name) : NULL;
    if (found)
        *result = *found;
    else if (!strcmp(name, "__class__"))
        *result = CLASS_VALUE(py_type(py, object));
    else if (!strcmp(name, "__dict__") && object.kind == VALUE_INSTANCE)
        *result = DICT_VALUE(object.instance->attributes);
    else if (!strcmp(name, "__name__") && object.kind == VALUE_FUNCTION)
        *result = py_str(object.function->signature.name);
    else if (!strcmp(name, "__module__") && object.kind == VALUE_FUNCTION)
        *result = py_get_item(py, DICT_VALUE(py_module_scope(object.function->closure)->names),
                              py_str("__name__"));
    else
        return object.kind == VALUE_CLASS && class_attribute(py, object.type, name, result);
    return true;
}

void py_set_function_attribute(Python *py, Function *function, const char *name, Value value) {
    bool is_packaged =
        function->definition && py_is_packaged(function->definition->span.file->path);
    if (!is_packaged && (!strcmp(name, "__defaults__") || !strcmp(name, "__code__")))
        py_refuse(py, "setting a function's %s is not supported; change its definition", name);
    if (!strcmp(name, "__name__") && value.kind == VALUE_STR)
        function->signature.name = value.text;
    if (!function->attributes) {
        function->attributes = py_dict(py);
        function->attributes->object.birth = function->closure->names->object.birth;
    }
    py_set_name(py, function->attributes, name, value);
}

// ---- The module _gradcc, for models/library.

static Value is_known(Python *py, const Call *call) {
    (void)py;
    return BOOL_VALUE(!is_unknown(py_current(ARG(0))));
}

static bool is_plain_data(Python *py, Value value) {
    value = py_current(value);
    bool is_plain = value.kind <= VALUE_STR || is_sequence(value);
    py_enter(py);
    for (int at = 0; is_plain && is_sequence(value) && at < value.list->values.count; at++)
        is_plain = is_plain_data(py, value.list->values.items[at]);
    py_leave(py);
    return is_plain;
}

static Value is_plain(Python *py, const Call *call) {
    return BOOL_VALUE(is_plain_data(py, ARG(0)));
}

static Value is_method(Python *py, const Call *call) {
    (void)py;
    return BOOL_VALUE(ARG(0).kind == VALUE_FUNCTION || ARG(0).kind == VALUE_DESCRIPTOR);
}

static Value is_dataclass(Python *py, const Call *call) {
    return BOOL_VALUE(ARG(0).kind == VALUE_INSTANCE &&
                      py_class_attribute(py, ARG(0).object->type, "__dataclass_fields__"));
}

static Value freeze(Python *py, const Call *call) {
    (void)py;
    if (ARG(0).kind == VALUE_CLASS)
        ARG(0).type->immutable = true;
    return NONE;
}

// The variant is true to make the first argument unknown.
static Value make_unknown(Python *py, const Call *call) {
    const Unknown *unknown = py_unknown(py, "%s", py_text(py, ARG(VARIANT), "the reason"));
    if (VARIANT)
        py_lose(py, ARG(0), unknown);
    return UNKNOWN_VALUE(unknown);
}

static Value unfollowed(Python *py, const Call *call) {
    Value callee = py_unknown_name(py, py_text(py, ARG(0), "the name"), true);
    return py_call(py, callee, py_spread(py, ARG(1), ARG(2)));
}

// Each as (name, kind) or (name, kind, default).
static Value parameters_of(Python *py, const Call *call) {
    Value function = py_known(py, ARG(0)), wrapped;
    int skipped = function.kind == VALUE_CLASS;
    if (function.kind == VALUE_CLASS)
        function = *py_class_attribute(py, function.type, "__init__");
    for (; py_special_attribute(py, function, "__wrapped__", &wrapped); py_spend(py, 1))
        function = wrapped;
    if (function.kind != VALUE_FUNCTION)
        py_depend(py, py_unknown(py, "only a function or class in Python has a signature here"));
    Signature signature = function.function->signature;
    Value described = py_list(py);
    for (int at = skipped; at < signature.parameters.count; at++) {
        Parameter parameter = signature.parameters.items[at];
        Value parts[] = {py_str(parameter.name), INT_VALUE(parameter.kind), signature.defaults[at]};
        py_append(py, described,
                  py_sequence(py, VALUE_TUPLE, parts, parameter.default_value ? 3 : 2));
    }
    return described;
}

void py_install_reflection(Python *py) {
    static const NativeRow helpers[] = {
        {"is_known", "value", is_known, 0},
        {"is_plain", "value", is_plain, 0},
        {"is_method", "value", is_method, 0},
        {"is_dataclass", "value", is_dataclass, 0},
        {"freeze", "type", freeze, 0},
        {"unknown", "reason", make_unknown, false},
        {"lose", "value, reason", make_unknown, true},
        {"unfollowed", "name, /, *args, **kwargs", unfollowed, 0},
        {"parameters", "function", parameters_of, 0},
    };
    PY_DEFINE(py, py_native_module(py, "_gradcc"), helpers, NATIVE_PURE);
    for (int row = 0; row < COUNT_OF(abstract_classes); row++) {
        const char *module = abstract_classes[row].module, *name = abstract_classes[row].name;
        Class *type = py_native_class(py, py_native_module(py, module), name, NULL);
        py_seal(py, type);
        type->partial = true;
        py_define(py, type->attributes, ABSTRACT_ROW, INT_VALUE(row));
        if (strcmp(module, "collections.abc") != 0)
            continue;
        py_define(py, py_native_module(py, "typing"), name, CLASS_VALUE(type));
        py_define(py, py_native_module(py, "collections"), name, CLASS_VALUE(type));
    }
}
