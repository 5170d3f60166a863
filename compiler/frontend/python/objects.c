// Instances and attribute lookup.
#include "frontend/python/reflection.h"

#include <string.h>

Value py_instance(Python *py, Class *type) {
    Instance *instance = NEW(py->arena, Instance);
    instance->object = py_object(py, type);
    instance->attributes = py_dict(py);
    instance->definition = py->at.span;
    return (Value){.kind = VALUE_INSTANCE, .instance = instance};
}

Class *py_type(Python *py, Value value) {
    if (value.kind == VALUE_SYMBOL)
        return py->types[value.symbol->is_integer ? VALUE_INT : VALUE_FLOAT];
    return is_object(value) ? value.object->type : py->types[value.kind];
}

const char *py_type_name(Python *py, Value value) {
    return py_type(py, value)->name;
}

bool py_is_subclass(const Class *type, const Class *base) {
    FOR_EACH (ancestor, type->mro)
        if (ancestor == base)
            return true;
    return false;
}

bool py_is_instance(Value value, const Class *type) {
    return is_object(value) && py_is_subclass(value.object->type, type);
}

static bool is_enum_metaclass(Value value) {
    return is_unknown(value) && value.unknown->is_name &&
           (!strcmp(value.unknown->name, "enum.EnumMeta") ||
            !strcmp(value.unknown->name, "enum.EnumType"));
}

bool py_matches_class(Python *py, const Class *type, Value types) {
    if (py_is_distinct(py, types) || (is_enum_metaclass(types) && type != py->types[VALUE_CLASS]))
        return false;
    types = py_known(py, types);
    if (types.kind == VALUE_CLASS)
        return py_is_subclass(type, types.type) || py_implements(py, type, types.type);
    if (types.kind != VALUE_TUPLE)
        py_raise(py, "TypeError", "%s is not a class", py_describe(py, types));
    bool matches = false;
    py_enter(py);
    FOR_EACH (item, types.list->values)
        matches = matches || py_matches_class(py, type, item);
    py_leave(py);
    return matches;
}

static Value *find_from(Python *py, const Class *type, int first, const char *name) {
    for (int at = first; at < type->mro.count; at++) {
        Value *found = dict_find_name(py, type->mro.items[at]->attributes, name);
        if (found)
            return found;
    }
    return NULL;
}

Value *py_class_attribute(Python *py, const Class *type, const char *name) {
    return find_from(py, type, 0, name);
}

static bool is_property(const Value *found) {
    return found && found->kind == VALUE_DESCRIPTOR &&
           found->descriptor->kind == DESCRIPTOR_PROPERTY;
}

// `found` is an attribute of `type`, reached through `self` or, if that is null, the class itself.
static Value bind_attribute(Python *py, Value found, Class *type, const Value *self) {
    if (found.kind == VALUE_DESCRIPTOR) {
        Value function = found.descriptor->function;
        if (found.descriptor->kind == DESCRIPTOR_STATIC)
            return function;
        if (found.descriptor->kind == DESCRIPTOR_CLASS)
            return py_bind(py, function, CLASS_VALUE(type), false);
        return self ? PY_CALL(py, function, *self) : found;
    }
    bool binds = found.kind == VALUE_FUNCTION ||
                 (found.kind == VALUE_NATIVE && (found.native->flags & NATIVE_METHOD)) ||
                 (found.kind == VALUE_BOUND && found.bound->is_method);
    if (!self && found.kind == VALUE_NATIVE && binds) {
        // Natives trust their first argument to be of their class.
        Value checked = *dict_find_name(py, py->builtins, "<unbound method>");
        return py_bind(py, checked, found, true);
    }
    return self && binds ? py_bind(py, found, *self, false) : found;
}

Value py_super_attribute(Python *py, const Super *super, const char *name) {
    bool of_class = super->self.kind == VALUE_CLASS;
    Class *type = of_class ? super->self.type : py_type(py, super->self);
    int first = 0;
    while (first < type->mro.count && type->mro.items[first] != super->after)
        first++;
    Value *found = find_from(py, type, first + 1, name);
    if (!found)
        py_raise(py, "AttributeError", "'super' object has no attribute '%s'", name);
    return bind_attribute(py, *found, type, of_class ? NULL : &super->self);
}

static Value find_attribute(Python *py, Value object, const char *name, bool asks_getattr) {
    object = py_current(object);
    Value result;
    if (py_offer(py, (Operation){OPERATION_ATTRIBUTE, 0, object, py_str(name), {0}}, &result))
        return result;
    if (is_unknown(object))
        return py_unknown_attribute(py, object.unknown, name);
    if (object.kind == VALUE_SUPER)
        return py_super_attribute(py, object.super, name);
    bool is_class = object.kind == VALUE_CLASS;
    Class *type = is_class ? object.type : py_type(py, object);
    Value *found = py_class_attribute(py, type, name);
    if (object.kind == VALUE_INSTANCE && !is_property(found)) {
        Dict *attributes = object.instance->attributes;
        Value *own = dict_find_name(py, attributes, name);
        if (attributes->object.lost && (own || !found))
            return UNKNOWN_VALUE(attributes->object.lost);
        if (own)
            return *own;
    }
    if (found)
        return bind_attribute(py, *found, type, is_class ? NULL : &object);
    if (py_special_attribute(py, object, name, &result) ||
        (asks_getattr && py_call_special(py, object, "__getattr__", VALUES(py_str(name)), &result)))
        return result;
    if (py_presence(py, object, name) == ABSENT)
        py_raise(py, "AttributeError", "'%s' object has no attribute '%s'", type->name, name);
    Unknown *missing = py_unknown(py, "%s.%s is not supported; do without it", type->name, name);
    missing->alias =
        is_object(object) && object.kind != VALUE_TUPLE && !is_class ? ALIAS_OBJECT : ALIAS_NOTHING;
    return UNKNOWN_VALUE(missing);
}

Value py_get_attribute(Python *py, Value object, const char *name) {
    return find_attribute(py, object, name, true);
}

static Value object_getattribute(Python *py, const Call *call) {
    return find_attribute(py, ARG(0), py_text(py, ARG(1), "the name"), false);
}

void py_store_attribute(Python *py, Value object, const char *name, Value value) {
    if (object.kind == VALUE_CLASS && !object.type->sealed) {
        py_set_name(py, object.type->attributes, name, value);
        return;
    }
    if (object.kind == VALUE_FUNCTION) {
        py_set_function_attribute(py, object.function, name, value);
        return;
    }
    if (object.kind == VALUE_DICT && !object.object->type->sealed) {
        py_lose(py, object,
                py_unknown_among(
                    py,
                    py_unknown(py, "a dict with attributes is not supported; use a plain class"),
                    value)
                    .unknown);
        return;
    }
    if (object.kind != VALUE_INSTANCE || !strcmp(name, "__class__") || !strcmp(name, "__dict__"))
        py_refuse(py, "setting '%s' on %s is not supported; remove this", name,
                  py_describe(py, object));
    Value *found = py_class_attribute(py, object.object->type, name);
    if (!is_property(found))
        py_set_name(py, object.instance->attributes, name, value);
    else if (is_none(found->descriptor->setter))
        py_raise(py, "AttributeError", "property '%s' has no setter", name);
    else
        PY_CALL(py, found->descriptor->setter, object, value);
}

void py_set_attribute(Python *py, Value object, const char *name, Value value) {
    Value ignored;
    if (is_unknown(object))
        py_change_unknown(py, object.unknown);
    else if (!py_call_special(py, object, "__setattr__", VALUES(py_str(name), value), &ignored))
        py_store_attribute(py, object, name, value);
}

void py_delete_attribute(Python *py, Value object, const char *name) {
    Value ignored;
    if (is_unknown(object))
        py_change_unknown(py, object.unknown);
    else if (!py_call_special(py, object, "__delattr__", VALUES(py_str(name)), &ignored))
        py_refuse(py, "deleting an attribute of %s is not supported", py_describe(py, object));
}

static Value call_unbound(Python *py, const Call *call) {
    Value self = py_known(py, ARG(1));
    bool belongs = false;
    FOR_EACH (type, py_type(py, self)->mro)
        FOR_EACH_ENTRY(entry, type->attributes)
    belongs |= py_identical(entry.value, ARG(0));
    if (!belongs)
        py_raise(py, "TypeError", "the method %s does not apply to %s", ARG(0).native->row->name,
                 py_describe(py, self));
    return py_call(py, py_bind(py, ARG(0), self, false), py_spread(py, ARG(2), ARG(3)));
}

static Value object_new(Python *py, const Call *call) {
    Class *type = py_known(py, ARG(0)).kind == VALUE_CLASS ? ARG(0).type : NULL;
    if (!type || type->sealed || !is_none(type->constructor) ||
        py_is_subclass(type, py->types[VALUE_TUPLE]) || py_is_subclass(type, py->types[VALUE_DICT]))
        py_raise(py, "TypeError", "object.__new__ cannot make %s", py_describe(py, ARG(0)));
    return py_instance(py, type);
}

static Value object_setattr(Python *py, const Call *call) {
    py_store_attribute(py, ARG(0), py_text(py, ARG(1), "the name"), ARG(2));
    return NONE;
}

static Value object_delattr(Python *py, const Call *call) {
    const char *name = py_text(py, ARG(1), "the name");
    if (ARG(0).kind != VALUE_INSTANCE || !py_remove_name(py, ARG(0).instance->attributes, name))
        py_raise(py, "AttributeError", "%s", name);
    return NONE;
}

Value py_descriptor(Python *py, DescriptorKind kind, Value function, Value setter) {
    Descriptor *descriptor = NEW(py->arena, Descriptor);
    *descriptor = (Descriptor){kind, function, setter};
    return (Value){.kind = VALUE_DESCRIPTOR, .descriptor = descriptor};
}

static Value builtin_descriptor(Python *py, const Call *call) {
    return py_descriptor(py, VARIANT, ARG(0), py_argument(call, "fset").value);
}

static Value property_setter(Python *py, const Call *call) {
    return py_descriptor(py, DESCRIPTOR_PROPERTY, ARG(0).descriptor->function, ARG(1));
}

static Value builtin_super(Python *py, const Call *call) {
    Value after = ARG(0), self = ARG(1);
    if (!is_given(after)) {
        Scope *scope = py->at.scope;
        while (scope->parent && !scope->parent->defined)
            scope = scope->parent;
        if (!scope->parent)
            py_raise(py, "RuntimeError", "super() is outside a method");
        after = CLASS_VALUE(scope->parent->defined);
        self = scope->first_argument;
    }
    after = py_known(py, after);
    self = py_known(py, self);
    if (after.kind != VALUE_CLASS ||
        !py_is_subclass(self.kind == VALUE_CLASS ? self.type : py_type(py, self), after.type))
        py_raise(py, "TypeError", "super(type, obj): obj must be an instance of type");
    Super *super = NEW(py->arena, Super);
    *super = (Super){after.type, self};
    return (Value){.kind = VALUE_SUPER, .super = super};
}

void py_install_objects(Python *py) {
    static const char *const names[VALUE_KIND_COUNT] = {
        "NoneType", "ellipsis", "NotImplementedType",
        "bool",     "int",      "float",
        "str",      "range",    "dict view",
        "function", "function", "method",
        "property", "super",    "int",
        "unknown",  "slice",    "tuple",
        "list",     "dict",     "set",
        "iterator", "type",     "object"};
    static const NativeRow object_methods[] = {
        {"__init__", "self, /", native_constant, VALUE_NONE},
        {"__getattribute__", "self, name, /", object_getattribute, 0},
        {"__setattr__", "self, name, value, /", object_setattr, 0},
        {"__delattr__", "self, name, /", object_delattr, 0},
    };
    static const NativeRow object_functions[] = {
        {"__new__", "cls, /, *args, **kwargs", object_new, 0},
        {"__init_subclass__", "", native_constant, VALUE_NONE},
    };
    static const NativeRow property_methods[] = {{"setter", "self, fset, /", property_setter, 0}};
    static const NativeRow functions[] = {
        {"<unbound method>", "method, self, /, *args, **kwargs", call_unbound, 0},
        {"property", "fget, fset=None", builtin_descriptor, DESCRIPTOR_PROPERTY},
        {"staticmethod", "function, /", builtin_descriptor, DESCRIPTOR_STATIC},
        {"classmethod", "function, /", builtin_descriptor, DESCRIPTOR_CLASS},
        {"super", "type=..., object=..., /", builtin_super, 0},
    };
    for (int kind = VALUE_INSTANCE; kind >= 0; kind--) {
        Class *base = kind == VALUE_BOOL ? py->types[VALUE_INT] : NULL;
        Class *type = py->types[kind] = py_native_class(py, NULL, names[kind], base);
        if (kind != VALUE_INSTANCE)
            py_seal(py, type);
        type->partial = kind != VALUE_INSTANCE && kind != VALUE_NONE;
    }
    py->types[VALUE_INSTANCE]->object.type = py->types[VALUE_CLASS];
    py->types[VALUE_CLASS]->object.type = py->types[VALUE_CLASS];
    py->builtins = py_dict(py);
    py_define(py, py->builtins, "object", CLASS_VALUE(py->types[VALUE_INSTANCE]));
    PY_METHODS(py, py->types[VALUE_INSTANCE], object_methods, NATIVE_STRICT);
    PY_DEFINE(py, py->types[VALUE_INSTANCE]->attributes, object_functions, NATIVE_STRICT);
    PY_METHODS(py, py->types[VALUE_DESCRIPTOR], property_methods, NATIVE_STRICT);
    PY_DEFINE(py, py->builtins, functions, NATIVE_STRICT);
}
