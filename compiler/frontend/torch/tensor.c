// torch.Tensor: its sizes, its dtype, its attributes, and the numbers of a constant.
#include "frontend/torch/ops.h"

#include <math.h>
#include <string.h>

static Value size_of(Python *py, const TensorData *tensor) {
    if (tensor->storage->is_lazy)
        py_depend(py, py_unknown(py, "a lazy layer has no sizes until the model is called"));
    Sizes sizes = tensor_sizes(tensor);
    Value size = py_sequence(py, VALUE_TUPLE, NULL, 0);
    size.object->type = torch_of(py)->size;
    Value rows = py_symbol(py, scalar_variable(py->arena, SCALAR_ROWS));
    rows = sizes.fold ? py_binary(py, BINARY_MUL, rows, INT_VALUE(sizes.fold)) : rows;
    for (int axis = 0; axis < sizes.rank; axis++)
        py_append(py, size, sizes.dims[axis] == BATCH_SIZE ? rows : INT_VALUE(sizes.dims[axis]));
    return size;
}

static Value product_of(Python *py, Value sizes) {
    Value product = INT_VALUE(1);
    FOR_EACH (size, sizes.list->values)
        product = py_binary(py, BINARY_MUL, product, size);
    return product;
}

static Value new_size(Python *py, const Call *call) {
    Value size = PY_CALL(py, CLASS_VALUE(py->types[VALUE_TUPLE]), ARG(0));
    py_known(py, size).object->type = torch_of(py)->size;
    return size;
}

static Value size_numel(Python *py, const Call *call) {
    return product_of(py, ARG(0));
}

ValueList torch_sizes(Python *py, Value arguments) {
    ValueList sizes = arguments.list->values;
    if (sizes.count == 1 && sizes.items[0].kind != VALUE_SYMBOL &&
        is_sequence(py_known(py, sizes.items[0])))
        sizes = sizes.items[0].list->values;
    if (sizes.count > MAX_TENSOR_RANK)
        py_refuse(py, "a tensor may have at most %d dimensions; merge some", MAX_TENSOR_RANK);
    return sizes;
}

// k if this is k times the batch's size; else 0.
static int64_t batch_multiple(const Scalar *scalar) {
    static const double batches[] = {2, 3, 7, 64, MAX_BATCH};
    double variables[SCALAR_KIND_COUNT];
    for (int kind = 0; kind < SCALAR_KIND_COUNT; kind++)
        variables[kind] = kind == SCALAR_ROWS ? 1 : NAN;
    double k = scalar_evaluate(scalar, variables);
    for (int at = 0; at < COUNT_OF(batches); at++) {
        variables[SCALAR_ROWS] = batches[at];
        k = scalar_evaluate(scalar, variables) == k * batches[at] ? k : 0;
    }
    return k >= 1 && k <= MAX_ELEMENTS && k == floor(k) ? (int64_t)k : 0;
}

Sizes torch_read_sizes(Python *py, ValueList values, Span span, int64_t least) {
    Sizes sizes = {.rank = values.count};
    bool has_batch = false;
    for (int axis = 0; axis < sizes.rank; axis++) {
        Value size = values.items[axis];
        if (size.kind == VALUE_SYMBOL && scalar_uses(size.symbol->scalar, SCALAR_ROWS)) {
            int64_t multiple = batch_multiple(size.symbol->scalar);
            if (!multiple || has_batch || !torch_of(py)->tracing)
                py_depend(py,
                          py_unknown(py, "these sizes would mix the samples of a batch; give the "
                                         "batch one dimension, as x.size(0)"));
            has_batch = true;
            sizes.fold = multiple > 1 ? multiple : 0;
            continue;
        }
        sizes.dims[axis] = torch_int(py, (Argument){"a size", size, span}, least, MAX_ELEMENTS);
        if (!sizes.dims[axis])
            py_depend(py,
                      py_unknown(py, "a tensor with no elements is not supported; do without it"));
    }
    return sizes;
}

static TensorData *self_tensor(Python *py, const Call *call) {
    return tensor_argument(py, (Argument){"input", ARG(0), call->spans[0]});
}

static Value tensor_size(Python *py, const Call *call) {
    Value size = size_of(py, self_tensor(py, call));
    return is_none(ARG(1)) ? size : py_get_item(py, size, ARG(1));
}

static Value tensor_len(Python *py, const Call *call) {
    return py_get_item(py, size_of(py, self_tensor(py, call)), INT_VALUE(0));
}

static Value tensor_dim(Python *py, const Call *call) {
    return INT_VALUE(tensor_rank(self_tensor(py, call)));
}

static Value tensor_numel(Python *py, const Call *call) {
    return product_of(py, size_of(py, self_tensor(py, call)));
}

static Value is_tensor(Python *py, const Call *call) {
    return BOOL_VALUE(tensor_data(py, py_known(py, ARG(0))));
}

static Value is_floating_point(Python *py, const Call *call) {
    return BOOL_VALUE(self_tensor(py, call)->element == ELEMENT_FLOAT);
}

static const float *known_values(Python *py, TensorData *tensor) {
    const Storage *root = tensor_root(tensor);
    return tensor->shape.batched || root->stored || root->lost || root->node->shape.batched ||
                   (root->graph != torch_of(py)->graph && !constant_values(py, root->node))
               ? NULL
               : constant_values(py, tensor_node(py, tensor));
}

static Value number_at(Python *py, const TensorData *tensor, float value) {
    enum { LARGEST_EXACT = 1 << 24 };
    if (tensor->element == ELEMENT_WHOLE && !(fabsf(value) <= LARGEST_EXACT))
        return tensor_unknown(py, "a tensor's integers are exact only up to 2**24; use Python's");
    return tensor->element == ELEMENT_FLOAT   ? FLOAT_VALUE(value)
           : tensor->element == ELEMENT_WHOLE ? INT_VALUE((int64_t)value)
                                              : BOOL_VALUE(value != 0);
}

Value tensor_as_number(Python *py, Value value) {
    TensorData *tensor = tensor_data(py, py_current(value));
    const float *values =
        tensor && shape_elements(tensor->shape) == 1 ? known_values(py, tensor) : NULL;
    return values ? number_at(py, tensor, *values) : value;
}

// The variant is the type to convert it to, or VALUE_NONE.
static Value tensor_item(Python *py, const Call *call) {
    Value number = tensor_as_number(py, ARG(0));
    if (!is_number(number))
        return native_unknown_data(py, call);
    return VARIANT ? PY_CALL(py, CLASS_VALUE(py->types[VARIANT]), number) : number;
}

static Value nested_list(Python *py, const TensorData *tensor, int axis, const float **next) {
    py_spend(py, 1);
    if (axis == tensor->shape.rank)
        return number_at(py, tensor, *(*next)++);
    Value list = py_list(py);
    for (int64_t at = 0; at < tensor->shape.dims[axis]; at++)
        py_append(py, list, nested_list(py, tensor, axis + 1, next));
    return list;
}

static Value tensor_tolist(Python *py, const Call *call) {
    TensorData *tensor = self_tensor(py, call);
    const float *values = known_values(py, tensor);
    return values ? nested_list(py, tensor, 0, &values) : native_unknown_data(py, call);
}

bool torch_element(Python *py, Argument dtype, Element *element) {
    Torch *torch = torch_of(py);
    Value type = py_known(py, dtype.value);
    if (is_none(type))
        return false;
    if (type.kind == VALUE_NATIVE && type.native->row->function == tensor_new)
        *element = type.native->row->variant;
    else if (py_identical(type, torch->int64) ||
             py_identical(type, CLASS_VALUE(py->types[VALUE_INT])))
        *element = ELEMENT_WHOLE;
    else if (py_identical(type, torch->boolean) ||
             py_identical(type, CLASS_VALUE(py->types[VALUE_BOOL])))
        *element = ELEMENT_BOOL;
    else
        *element = (torch_require_float32(py, dtype), ELEMENT_FLOAT);
    return true;
}

static Value convert(Python *py, const Call *call, Element element) {
    if (self_tensor(py, call)->element == element)
        return ARG(0);
    Step step = step_begin_anywhere(py, call);
    step.element = element;
    const char *formula = element == ELEMENT_BOOL                 ? "0 if x == 0 else 1"
                          : step.tensor->element == ELEMENT_FLOAT ? "trunc(x)"
                                                                  : "x";
    return step_result(&step, FORMULA(&step, formula, TERM("x", step.x)), false);
}

static Value tensor_cast(Python *py, const Call *call) {
    return convert(py, call, VARIANT);
}

// The device makes no difference.
static Value tensor_to(Python *py, const Call *call) {
    Element element = self_tensor(py, call)->element;
    FOR_EACH (target, ARG(1).list->values) {
        target = py_known(py, target);
        if (tensor_data(py, target))
            element = tensor_data(py, target)->element;
        else if (py_is_instance(target, torch_of(py)->dtype) || target.kind == VALUE_CLASS)
            torch_element(py, (Argument){"dtype", target, py->at.span}, &element);
    }
    torch_element(py, py_argument(call, "dtype"), &element);
    return convert(py, call, element);
}

static Value tensor_type(Python *py, const Call *call) {
    Element element;
    return torch_element(py, py_argument(call, "dtype"), &element)
               ? convert(py, call, element)
               : tensor_unknown(py, "Tensor.type() is not supported; use its dtype");
}

static Value tensor_type_as(Python *py, const Call *call) {
    if (is_unknown(py_current(ARG(1))))
        return native_unknown_data(py, call);
    return convert(py, call, tensor_argument(py, py_argument(call, "other"))->element);
}

static Value tensor_detach(Python *py, const Call *call) {
    TensorData data = *self_tensor(py, call);
    if (data.kind == TENSOR_LABELS)
        return ARG(0);
    data.kind = TENSOR_DETACHED;
    return tensor_object(py, data);
}

static Value tensor_getattr(Python *py, const Call *call) {
    Torch *torch = torch_of(py);
    const TensorData *tensor = tensor_data(py, ARG(0));
    const char *name = py_text(py, ARG(1), "the name");
    if (!strcmp(name, "shape"))
        return size_of(py, tensor);
    if (!strcmp(name, "ndim"))
        return INT_VALUE(tensor_rank(tensor));
    if (!strcmp(name, "data"))
        return tensor_detach(py, call);
    if (!strcmp(name, "T"))
        return py_call_method(py, ARG(0), "t", NULL, 0);
    if (!strcmp(name, "mT"))
        return py_call_method(py, ARG(0), "transpose", VALUES(INT_VALUE(-2), INT_VALUE(-1)));
    if (!strcmp(name, "dtype"))
        return (Value[]){torch->float32, torch->int64, torch->boolean}[tensor->element];
    if (!strcmp(name, "device"))
        return PY_CALL(py, CLASS_VALUE(torch->device), py_str("cpu"));
    if (!strcmp(name, "is_cuda"))
        return BOOL_VALUE(false);
    if (!strcmp(name, "requires_grad") &&
        (tensor->kind == TENSOR_PARAMETER || tensor->kind == TENSOR_BUFFER))
        return BOOL_VALUE(tensor->storage->stored->requires_grad);
    Value unknown =
        tensor_unknown(py, "Tensor.%s is not supported; docs/supported.md lists what to use", name);
    size_t length = strlen(name);
    if ((length && name[length - 1] == '_' && name[0] != '_') || !strncmp(name, "register_", 9)) {
        py->at.lazy = false;
        py_depend(py, unknown.unknown);
    }
    return unknown;
}

static Value set_requires_grad(Python *py, Value tensor, Value flag) {
    const TensorData *data = tensor_data(py, tensor);
    // No gradient of a computed tensor is ever read, so asking for one changes nothing.
    if (data->kind != TENSOR_PARAMETER && torch_of(py)->tracing && py_truth(py, flag))
        return tensor;
    torch_require_setup(py, tensor.object->birth, "setting requires_grad");
    if (data->kind == TENSOR_PARAMETER)
        data->storage->stored->requires_grad = py_truth(py, flag);
    return tensor;
}

static Value tensor_requires_grad(Python *py, const Call *call) {
    return set_requires_grad(py, ARG(0), ARG(1));
}

static Value tensor_setattr(Python *py, const Call *call) {
    const char *name = py_text(py, ARG(1), "the name");
    if (!strcmp(name, "requires_grad")) {
        set_requires_grad(py, ARG(0), ARG(2));
    } else if (!strcmp(name, "data")) {
        const TensorData *data = tensor_argument(py, (Argument){"data", ARG(2), py->at.span});
        if (!shape_equal(data->shape, tensor_data(py, ARG(0))->shape))
            py_refuse(py, "setting data cannot change a tensor's shape; make a new nn.Parameter");
        py_call_method(py, tensor_detach(py, call), "copy_", &ARG(2), 1);
    } else {
        py_refuse(py, "setting a tensor's %s is not supported; remove it", name);
    }
    return NONE;
}

static void install_dtypes(Python *py, Dict *names) {
    Torch *torch = torch_of(py);
    torch->dtype = py_native_class(py, names, "dtype", NULL);
    py_seal(py, torch->dtype);
    torch->dtype->immutable = true;
    torch->float32 = py_instance(py, torch->dtype);
    torch->int64 = py_instance(py, torch->dtype);
    torch->boolean = py_instance(py, torch->dtype);
    py_define(py, names, "float32", torch->float32);
    py_define(py, names, "float", torch->float32);
    py_define(py, names, "int64", torch->int64);
    py_define(py, names, "long", torch->int64);
    py_define(py, names, "int32", torch->int64);
    py_define(py, names, "int", torch->int64);
    py_define(py, names, "bool", torch->boolean);
}

void torch_install_tensor(Python *py) {
    static const NativeRow size_constructor = {"Size", "sizes=(), /", new_size, 0};
    static const NativeRow size_methods[] = {{"numel", "self", size_numel, 0}};
    static const NativeRow functions[] = {{"is_tensor", "obj", is_tensor, 0}};
    static const NativeRow shared[] = {
        {"numel", "input", tensor_numel, 0},
        {"detach", "input", tensor_detach, 0},
        {"is_floating_point", "input", is_floating_point, 0},
    };
    static const NativeRow methods[] = {
        {"size", "self, dim=None", tensor_size, 0},
        {"dim", "self", tensor_dim, 0},
        {"ndimension", "self", tensor_dim, 0},
        {"nelement", "self", tensor_numel, 0},
        {"item", "self", tensor_item, VALUE_NONE},
        {"tolist", "self", tensor_tolist, 0},
        {"__bool__", "self", tensor_item, VALUE_BOOL},
        {"__int__", "self", tensor_item, VALUE_INT},
        {"__index__", "self", tensor_item, VALUE_INT},
        {"__float__", "self", tensor_item, VALUE_FLOAT},
        {"__len__", "self", tensor_len, 0},
        {"__getattr__", "self, name", tensor_getattr, 0},
        {"float", "input", tensor_cast, ELEMENT_FLOAT},
        {"long", "input", tensor_cast, ELEMENT_WHOLE},
        {"int", "input", tensor_cast, ELEMENT_WHOLE},
        {"bool", "input", tensor_cast, ELEMENT_BOOL},
        {"type", "input, dtype=None, non_blocking=False", tensor_type, 0},
        {"type_as", "input, other", tensor_type_as, 0},
        {"cuda", "self, device=None, non_blocking=False", native_first_argument, 0},
        {"cpu", "self", native_first_argument, 0},
        {"__pos__", "self", native_first_argument, 0},
    };
    static const NativeRow changes[] = {
        {"to", "input, *targets, device=None, dtype=None, non_blocking=False, memory_format=None",
         tensor_to, 0},
        {"requires_grad_", "self, requires_grad=True", tensor_requires_grad, 0},
        {"__setattr__", "self, name, value", tensor_setattr, 0},
    };

    Torch *torch = torch_of(py);
    Dict *names = py_native_module(py, "torch");
    install_dtypes(py, names);
    py_define(py, names, "pi", FLOAT_VALUE(acos(-1)));
    py_define(py, names, "e", FLOAT_VALUE(exp(1)));
    py_define(py, names, "inf", FLOAT_VALUE(INFINITY));
    torch->size = py_native_class(py, names, "Size", py->types[VALUE_TUPLE]);
    torch->size->constructor = py_native(py, &size_constructor, NATIVE_PURE);
    PY_METHODS(py, torch->size, size_methods, NATIVE_PURE);

    torch->tensor = py_native_class(py, names, "Tensor", NULL);
    py_seal(py, torch->tensor);
    torch->tensor->partial = true;
    PY_METHODS(py, torch->tensor, changes, NATIVE_STRICT);
    DEFINE_OPS(py, IN_TORCH, functions);
    DEFINE_OPS(py, IN_TORCH | AS_METHOD, shared);
    DEFINE_OPS(py, AS_METHOD, methods);
}
