// Sequential and ModuleList. The other containers are in models/library/_containers.py.
#include "frontend/torch/ops.h"

static Value children_of(Python *py, Value container) {
    Value children = py_list(py);
    Dict *entries = module_registry(py, container, "_modules");
    py_spend(py, entries->count / 16);
    FOR_EACH_ENTRY(entry, entries)
    py_append(py, children, entry.value);
    return children;
}

static Value append_all(Python *py, Value container, ValueList children) {
    FOR_EACH (child, children) {
        Dict *entries = module_registry(py, container, "_modules");
        py_changing(py, DICT_VALUE(entries)); // where this may not run, the later names are unknown
        module_add(py, container, arena_printf(py->arena, "%d", entries->count), child);
    }
    return container;
}

// Replaces the children, numbering them afresh.
static Value renumber(Python *py, Value container, Value children) {
    py_set_name(py, container.instance->attributes, "_modules", DICT_VALUE(py_dict(py)));
    return append_all(py, container, py_collect(py, children));
}

static Value sequential_init(Python *py, const Call *call) {
    module_init(py, ARG(0));
    ValueList given = ARG(1).list->values;
    if (given.count != 1 || !py_is_instance(given.items[0], py->ordered_dict_type))
        return append_all(py, ARG(0), given);
    FOR_EACH_ENTRY(entry, given.items[0].dict)
    module_add(py, ARG(0), py_text(py, entry.key, "a layer's name"), entry.value);
    return NONE;
}

static Value sequential_forward(Python *py, const Call *call) {
    Value x = ARG(1), children = children_of(py, ARG(0));
    FOR_EACH (child, children.list->values) {
        // A layer's own line says more than the line that calls them all.
        if (child.kind == VALUE_INSTANCE)
            py->at.span = child.instance->definition;
        x = PY_CALL(py, child, x);
    }
    return x;
}

static Value list_init(Python *py, const Call *call) {
    module_init(py, ARG(0));
    return is_none(ARG(1)) ? NONE : append_all(py, ARG(0), py_collect(py, ARG(1)));
}

static Value container_len(Python *py, const Call *call) {
    return INT_VALUE(module_registry(py, ARG(0), "_modules")->count);
}

static Value container_iter(Python *py, const Call *call) {
    return py_iterate(py, children_of(py, ARG(0)));
}

static Value items_of(Python *py, Value container) {
    Value entries = DICT_VALUE(module_registry(py, container, "_modules"));
    return PY_CALL(py, CLASS_VALUE(py->types[VALUE_LIST]),
                   py_call_method(py, entries, "items", NULL, 0));
}

// The variant is true where a slice keeps its names.
static Value container_getitem(Python *py, const Call *call) {
    Dict *entries = module_registry(py, ARG(0), "_modules");
    if (ARG(1).kind != VALUE_SLICE) {
        int64_t at = py_index(py, ARG(1), entries->count, py_type_name(py, ARG(0)));
        return entries->count == entries->entries.count
                   ? entries->entries.items[at].value
                   : children_of(py, ARG(0)).list->values.items[at];
    }
    Value part = py_get_item(py, VARIANT ? items_of(py, ARG(0)) : children_of(py, ARG(0)), ARG(1));
    if (VARIANT)
        part = PY_CALL(py, CLASS_VALUE(py->ordered_dict_type), part);
    return PY_CALL(py, CLASS_VALUE(ARG(0).object->type), py_known(py, part));
}

static Value container_setitem(Python *py, const Call *call) {
    ValueList names = py_collect(py, DICT_VALUE(module_registry(py, ARG(0), "_modules")));
    Value name = names.items[py_index(py, ARG(1), names.count, py_type_name(py, ARG(0)))];
    module_add(py, ARG(0), py_text(py, name, "a layer's name"), ARG(2));
    return NONE;
}

static Value container_delitem(Python *py, const Call *call) {
    Value children = children_of(py, ARG(0));
    py_delete_item(py, children, ARG(1));
    return renumber(py, ARG(0), children);
}

static Value container_pop(Python *py, const Call *call) {
    Value child = py_get_item(py, ARG(0), ARG(1));
    container_delitem(py, call);
    return child;
}

static Value container_insert(Python *py, const Call *call) {
    Value children = children_of(py, ARG(0));
    py_call_method(py, children, "insert", &ARG(1), 2);
    return renumber(py, ARG(0), children);
}

static Value container_append(Python *py, const Call *call) {
    return append_all(py, ARG(0), (ValueList){&ARG(1), 1, 1});
}

static Value container_extend(Python *py, const Call *call) {
    return append_all(py, ARG(0), py_collect(py, ARG(1)));
}

static Value container_add(Python *py, const Call *call) {
    Dict *names = py_native_module(py, "torch.nn");
    Value sum = py_call_values(
        py, *dict_find_name(py, names, VARIANT ? "Sequential" : "ModuleList"), NULL, 0);
    append_all(py, sum, py_collect(py, ARG(0)));
    return append_all(py, sum, py_collect(py, ARG(1)));
}

void torch_install_containers(Python *py) {
    static const NativeRow shared[] = {
        {"__len__", "self", container_len, 0},
        {"__iter__", "self", container_iter, 0},
        {"__setitem__", "self, idx, module", container_setitem, 0},
        {"__delitem__", "self, idx", container_delitem, 0},
        {"__iadd__", "self, modules", container_extend, 0},
        {"append", "self, module", container_append, 0},
        {"extend", "self, modules", container_extend, 0},
        {"insert", "self, index, module", container_insert, 0},
        {"pop", "self, key", container_pop, 0},
    };
    static const NativeRow sequential[] = {
        {"__init__", "self, *args", sequential_init, 0},
        {"__getitem__", "self, idx", container_getitem, true},
        {"__add__", "self, other", container_add, true},
        {"forward", "self, input", sequential_forward, 0},
    };
    static const NativeRow list[] = {
        {"__init__", "self, modules=None", list_init, 0},
        {"__getitem__", "self, idx", container_getitem, false},
        {"__add__", "self, other", container_add, false},
    };
    Dict *names = py_native_module(py, "torch.nn");
    Class *type = py_native_class(py, names, "Sequential", torch_of(py)->module);
    PY_METHODS(py, type, shared, NATIVE_STRICT);
    PY_METHODS(py, type, sequential, NATIVE_STRICT);
    type = py_native_class(py, names, "ModuleList", torch_of(py)->module);
    PY_METHODS(py, type, shared, NATIVE_STRICT);
    PY_METHODS(py, type, list, NATIVE_STRICT);
}
