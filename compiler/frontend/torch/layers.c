// The layers and containers of torch.nn. A layer is a row: its constructor's arguments become
// attributes, which the op that is its forward reads.
#include "frontend/torch/ops.h"

#include <string.h>

Value layer_init(Python *py, const Call *call) {
    module_init(py, ARG(0));
    torch_require_float32(py, py_argument(call, "dtype"));
    torch_keep_arguments(py, call, " bias device dtype args kwargs ");
    return NONE;
}

int64_t layer_size(Python *py, const Call *call, const char *name) {
    return torch_int(py, py_argument(call, name), 1, MAX_ELEMENTS);
}

static Value add_weights(Python *py, const Call *call, Shape shape) {
    Dict *parameters = module_registry(py, ARG(0), "_parameters");
    py_set_name(py, parameters, "weight", torch_stored_tensor(py, shape, TENSOR_PARAMETER));
    py_set_name(py, parameters, "bias",
                torch_flag(py, py_argument(call, "bias"))
                    ? torch_stored_tensor(py, SHAPE(shape.dims[0]), TENSOR_PARAMETER)
                    : NONE);
    return py_call_method(py, ARG(0), "reset_parameters", NULL, 0);
}

static Value reset_parameters(Python *py, const Call *call) {
    torch_default_init(py, py_get_attribute(py, ARG(0), "weight"),
                       py_get_attribute(py, ARG(0), "bias"));
    return NONE;
}

static Value linear_init(Python *py, const Call *call) {
    layer_init(py, call);
    int64_t inputs = layer_size(py, call, "in_features");
    return add_weights(py, call, SHAPE(layer_size(py, call, "out_features"), inputs));
}

// Also stores it as a tuple, as PyTorch does.
static void read_pair(Python *py, const Call *call, const char *name, int least, int pair[2]) {
    torch_pair(py, py_argument(call, name), least, pair);
    py_store_attribute(py, ARG(0), name, PY_TUPLE(py, INT_VALUE(pair[0]), INT_VALUE(pair[1])));
}

static Value conv2d_init(Python *py, const Call *call) {
    layer_init(py, call);
    torch_require_one_group(py, py_argument(call, "groups"));
    Argument mode = py_argument(call, "padding_mode");
    if (strcmp(py_text(py, mode.value, mode.name), "zeros") != 0)
        py_refuse_at(py, mode.span, "only padding_mode='zeros' is supported; remove it");
    Window window = {0};
    read_pair(py, call, "kernel_size", 1, window.size);
    read_pair(py, call, "stride", 1, window.stride);
    read_pair(py, call, "dilation", 1, window.dilation);
    if (py_argument(call, "padding").value.kind != VALUE_STR)
        read_pair(py, call, "padding", 0, window.padding);
    int64_t inputs = layer_size(py, call, "in_channels");
    int64_t outputs = layer_size(py, call, "out_channels");
    return add_weights(py, call, SHAPE(outputs, inputs, window.size[0], window.size[1]));
}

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

static void install_containers(Python *py) {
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

void torch_define_layers(Python *py, Class *base, const LayerRow *rows, int count) {
    Dict *names = py_native_module(py, "torch.nn");
    for (int at = 0; at < count; at++) {
        torch_define_classes(py, names, base, &rows[at].constructor, 1);
        Class *type = dict_find_name(py, names, rows[at].constructor.name)->type;
        py_define_rows(py, type->attributes, &rows[at].forward, 1, NATIVE_METHOD);
    }
}

void torch_install_layers(Python *py) {
    static const LayerRow weighted[] = {
        LAYER("Linear", "in_features, out_features, bias=True, device=None, dtype=None",
              linear_init, op_linear, 0),
        LAYER("Conv2d",
              "in_channels, out_channels, kernel_size, stride=1, padding=0, dilation=1, groups=1, "
              "bias=True, padding_mode='zeros', device=None, dtype=None",
              conv2d_init, op_conv2d, 0),
    };
    static const LayerRow plain[] = {
        LAYER("Identity", "*args, **kwargs", layer_init, op_identity, 0),
        LAYER("ReLU", "inplace=False", layer_init, op_relu, false),
        LAYER("MaxPool2d",
              "kernel_size, stride=None, padding=0, dilation=1, return_indices=False, "
              "ceil_mode=False",
              layer_init, op_max_pool2d, 0),
        LAYER("Dropout", "p=0.5, inplace=False", layer_init, op_dropout, false),
        LAYER("Dropout2d", "p=0.5, inplace=False", layer_init, op_dropout, true),
        LAYER("Flatten", "start_dim=1, end_dim=-1", layer_init, op_flatten, 0),
        LAYER("Softmax", "dim=None", layer_init, op_softmax, false),
        LAYER("LogSoftmax", "dim=None", layer_init, op_softmax, true),
    };
    static const NativeRow resetting[] = {{"reset_parameters", "self", reset_parameters, 0}};
    Class *base = py_native_class(py, NULL, "Module", torch_of(py)->module);
    PY_METHODS(py, base, resetting, NATIVE_STRICT);
    torch_define_layers(py, base, weighted, COUNT_OF(weighted));
    torch_define_layers(py, torch_of(py)->module, plain, COUNT_OF(plain));
    install_containers(py);
    torch_install_norms(py);
    torch_install_pools(py);
}
