// Making classes.
#include "frontend/python/reflection.h"

#include <string.h>

static Class *new_class(Python *py, const char *name, Dict *attributes) {
    Class *type = NEW(py->arena, Class);
    type->object = py_object(py, py->types[VALUE_CLASS]);
    type->name = name;
    type->attributes = attributes;
    PUSH(py->arena, type->mro, type);
    return type;
}

Class *py_native_class(Python *py, Dict *names, const char *name, Class *base) {
    Class *type = new_class(py, name, py_dict(py));
    base = base ? base : py->types[VALUE_INSTANCE];
    if (base) {
        FOR_EACH (ancestor, base->mro)
            PUSH(py->arena, type->mro, ancestor);
        type->sealed = base->sealed;
        type->partial = base->partial;
    }
    if (names)
        py_define(py, names, name, CLASS_VALUE(type));
    return type;
}

void py_seal(Python *py, Class *type) {
    type->sealed = true;
    type->constructor = py_unknown_name(py, type->name, true);
}

typedef struct {
    Class **classes;
    int count;
} Lineage;

static bool in_any_tail(const Lineage *lines, int count, const Class *type) {
    for (int line = 0; line < count; line++)
        for (int at = 1; at < lines[line].count; at++)
            if (lines[line].classes[at] == type)
                return true;
    return false;
}

// C3 linearisation.
static void merge_lineages(Python *py, Class *type, Lineage *lines, int count) {
    for (;;) {
        Class *next = NULL;
        bool any_left = false;
        for (int line = 0; line < count && !next; line++) {
            py_spend(py, 1 + lines[line].count);
            any_left |= lines[line].count > 0;
            if (lines[line].count && !in_any_tail(lines, count, lines[line].classes[0]))
                next = lines[line].classes[0];
        }
        if (!any_left)
            return;
        if (!next)
            py_raise(py, "TypeError", "the bases of %s have no consistent order", type->name);
        PUSH(py->arena, type->mro, next);
        for (int line = 0; line < count; line++)
            if (lines[line].count && lines[line].classes[0] == next)
                lines[line] = (Lineage){lines[line].classes + 1, lines[line].count - 1};
    }
}

static bool is_special_name(const char *name) {
    size_t length = strlen(name);
    return length > 4 && !strncmp(name, "__", 2) && !strcmp(name + length - 2, "__");
}

// The special methods that a subclass of a built-in type may define: the type's own operations
// look for no others. Null for any other class.
static const char *overridable(Python *py, const Class *base) {
    if (py_is_subclass(base, py->types[VALUE_TUPLE]))
        return " __new__ __init_subclass__ __module__ __slots__ __repr__ __str__ ";
    if (py_is_subclass(base, py->types[VALUE_DICT]))
        return " __init__ __getattr__ __setattr__ __delattr__ __missing__ __module__ __repr__ ";
    return NULL;
}

static const Unknown *built_in_obstacle(Python *py, const Class *base, int base_count,
                                        const Dict *body) {
    const char *allowed = overridable(py, base);
    if (allowed && base_count > 1)
        return py_unknown(py, "a %s with a second base is not supported; remove it", base->name);
    FOR_EACH_ENTRY(entry, body) {
        const char *name = py_text(py, entry.key, "a name");
        if (allowed && is_special_name(name) &&
            !strstr(allowed, arena_printf(py->arena, " %s ", name)))
            return py_unknown(py, "a %s that defines %s is not supported; remove it", base->name,
                              name);
    }
    return NULL;
}

static const Unknown *unknown_base(Python *py, const Unknown *base) {
    if (!base->is_name || base->unsupported)
        return base;
    Unknown *obstacle = NEW(py->arena, Unknown);
    *obstacle = *base;
    obstacle->reason =
        arena_printf(py->arena,
                     "gradcc does not have the source of %s; put it beside the model "
                     "file, or use a plain base such as nn.Module",
                     base->name);
    return obstacle;
}

// Why a class with these bases and this body cannot be followed, or null.
static const Unknown *class_obstacle(Python *py, ValueList bases, const Dict *body) {
    static const char *const hooks[] = {"__getattribute__", "__get__", "__set__", "__set_name__"};
    FOR_EACH (base, bases) {
        if (is_unknown(base))
            return unknown_base(py, base.unknown);
        if (base.kind == VALUE_FUNCTION) // such as what stands in for defaultdict
            return py_unknown(py, "a subclass of %s is not supported",
                              base.function->signature.name);
        if (base.kind != VALUE_CLASS)
            py_raise(py, "TypeError", "a base must be a class, not %s", py_describe(py, base));
        const Unknown *obstacle = built_in_obstacle(py, base.type, bases.count, body);
        if (obstacle)
            return obstacle;
        if (base.type->sealed && base.type != py->types[VALUE_TUPLE] &&
            base.type != py->types[VALUE_DICT])
            return py_unknown(py, "a subclass of %s is not supported; use the class itself",
                              base.type->name);
    }
    for (int at = 0; at < COUNT_OF(hooks); at++)
        if (dict_find_name(py, body, hooks[at]))
            return py_unknown(py, "a class that defines %s is not supported; remove it", hooks[at]);
    return NULL;
}

static void wrap_implicitly(Python *py, Dict *body, const char *name, DescriptorKind kind) {
    Value *found = dict_find_name(py, body, name);
    if (found && found->kind == VALUE_FUNCTION)
        *found = py_descriptor(py, kind, *found, NONE);
}

static Class *derive_class(Python *py, const char *name, ValueList bases, Dict *body) {
    wrap_implicitly(py, body, "__new__", DESCRIPTOR_STATIC);
    wrap_implicitly(py, body, "__init_subclass__", DESCRIPTOR_CLASS);
    wrap_implicitly(py, body, "__class_getitem__", DESCRIPTOR_CLASS);
    Class *type = new_class(py, name, body);
    Lineage *lines = NEW_ARRAY(py->arena, Lineage, bases.count + 1);
    Class **direct = NEW_ARRAY(py->arena, Class *, bases.count);
    for (int at = 0; at < bases.count; at++) {
        direct[at] = bases.items[at].type;
        lines[at] = (Lineage){direct[at]->mro.items, direct[at]->mro.count};
    }
    lines[bases.count] = (Lineage){direct, bases.count};
    merge_lineages(py, type, lines, bases.count + 1);
    return type;
}

Value py_make_class(Python *py, const char *name, ArgumentList arguments, Scope *body) {
    ValueList bases = {0};
    ArgumentList keywords = {0};
    FOR_EACH (argument, arguments) {
        if (!argument.name)
            PUSH(py->arena, bases, argument.value);
        else if (strcmp(argument.name, "metaclass") != 0)
            PUSH(py->arena, keywords, argument);
        else if (!is_unknown(argument.value) ||
                 strcmp(argument.value.unknown->name, "abc.ABCMeta") != 0)
            return UNKNOWN_VALUE(py_unknown(py, "a metaclass is not supported; remove it"));
    }
    if (!bases.count)
        PUSH(py->arena, bases, CLASS_VALUE(py->types[VALUE_INSTANCE]));
    const Unknown *obstacle = class_obstacle(py, bases, body->names);
    if (obstacle)
        return py_derived(py, obstacle, ALIAS_NOTHING);
    Class *type = body->defined = derive_class(py, name, bases, body->names);
    type->annotated = body->annotated;
    py_call(py, py_super_attribute(py, &(Super){type, CLASS_VALUE(type)}, "__init_subclass__"),
            keywords);
    return CLASS_VALUE(type);
}
