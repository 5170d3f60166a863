#include "frontend/python/copy.h"

typedef struct {
    bool deep;
    Dict *made;              // by birth
    const Unknown *obstacle; // what could not be copied
} Copying;

static Value copy_of(Python *py, Copying *copying, Value value);

static Value part_of(Python *py, Copying *copying, Value value) {
    return copying->deep ? copy_of(py, copying, value) : value;
}

static void copy_entries(Python *py, Copying *copying, Dict *copy, const Dict *dict) {
    FOR_EACH_ENTRY(entry, dict)
    dict_set(py, copy, entry.key, part_of(py, copying, entry.value));
}

static Value copy_bound(Python *py, Copying *copying, const Bound *bound) {
    Bound *copy = NEW(py->arena, Bound);
    *copy = (Bound){part_of(py, copying, bound->callee), {0}, bound->is_method};
    FOR_EACH (argument, bound->arguments) {
        argument.value = part_of(py, copying, argument.value);
        PUSH(py->arena, copy->arguments, argument);
    }
    return (Value){.kind = VALUE_BOUND, .bound = copy};
}

// A new instance with no attributes yet; None if there is no way to make one.
static Value blank_copy(Python *py, Value value, bool deep) {
    static const char *const hooks[] = {"__copy__", "__deepcopy__", "__getstate__", "__setstate__",
                                        "__reduce__"};
    Class *type = value.object->type;
    for (int at = 0; at < COUNT_OF(hooks); at++)
        if (py_class_attribute(py, type, hooks[at]))
            return NONE;
    Value copy = NONE;
    if (!value.instance->data)
        return py_instance(py, type);
    if (deep)
        py_call_special(py, value, COPY_METHOD, NULL, 0, &copy);
    return copy;
}

static Value copy_of(Python *py, Copying *copying, Value value) {
    value = py_current(value);
    if (value.kind == VALUE_BOUND)
        return copy_bound(py, copying, value.bound);
    if (!is_object(value) || value.kind == VALUE_CLASS || value.kind == VALUE_SLICE ||
        value.object->type->immutable || value.object->type == py->module_type)
        return value;
    Value identity = INT_VALUE(value.object->birth);
    const Value *known = dict_find(py, copying->made, identity);
    if (known)
        return *known;
    Value copy = is_sequence(value)             ? py_sequence(py, value.kind, NULL, 0)
                 : value.kind == VALUE_SET      ? py_set(py)
                 : value.kind == VALUE_DICT     ? DICT_VALUE(py_dict(py))
                 : value.kind == VALUE_INSTANCE ? blank_copy(py, value, copying->deep)
                                                : NONE;
    if (is_none(copy)) {
        copying->obstacle = py_unknown(py, "copying a %s is not supported; make a new one",
                                       py_type_name(py, value));
        return value;
    }
    copy.object->type = value.object->type;
    dict_set(py, copying->made, identity, copy);
    py_enter(py);
    if (is_sequence(value)) {
        FOR_EACH (item, value.list->values)
            py_append(py, copy, part_of(py, copying, item));
    } else if (value.kind == VALUE_INSTANCE) {
        copy_entries(py, copying, copy.instance->attributes,
                     py_known(py, DICT_VALUE(value.instance->attributes)).dict);
        copy.instance->guarded = value.instance->guarded;
        copy.instance->definition = value.instance->definition;
        copy.instance->finished = py->births;
    } else {
        copy_entries(py, copying, copy.dict, value.dict);
    }
    py_leave(py);
    return copy;
}

// The variant is true for a deep copy.
static Value copy_copy(Python *py, const Call *call) {
    Copying copying = {VARIANT, py_dict(py), NULL};
    Value copy = copy_of(py, &copying, ARG(0));
    return copying.obstacle ? UNKNOWN_VALUE(copying.obstacle) : copy;
}

void py_install_copy(Python *py) {
    static const NativeRow functions[] = {{"copy", "x", copy_copy, false},
                                          {"deepcopy", "x", copy_copy, true}};
    PY_DEFINE(py, py_native_module(py, "copy"), functions, NATIVE_PURE);
}
