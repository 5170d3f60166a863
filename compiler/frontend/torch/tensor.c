// torch.Tensor: its sizes, its views and its arithmetic.
#include "frontend/torch/torch.h"

#include <math.h>
#include <string.h>

static Value size_along(Python *py, Shape shape, int axis) {
    return shape.batched && axis == 0 ? py_symbol(py, scalar_variable(py->arena, SCALAR_ROWS))
                                      : INT_VALUE(shape.dims[axis]);
}

static Value size_of(Python *py, Shape shape) {
    Value size = py_sequence(py, VALUE_TUPLE, NULL, 0);
    size.object->type = torch_of(py)->size;
    for (int axis = 0; axis < shape.rank; axis++)
        py_append(py, size, size_along(py, shape, axis));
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

static Shape self_shape(Python *py, const Call *call) {
    return tensor_argument(py, (Argument){"input", ARG(0), call->spans[0]})->shape;
}

static Value tensor_size(Python *py, const Call *call) {
    Value size = size_of(py, self_shape(py, call));
    return is_none(ARG(1)) ? size : py_get_item(py, size, ARG(1));
}

static Value tensor_len(Python *py, const Call *call) {
    return py_get_item(py, size_of(py, self_shape(py, call)), INT_VALUE(0));
}

static Value tensor_dim(Python *py, const Call *call) {
    return INT_VALUE(self_shape(py, call).rank);
}

static Value tensor_numel(Python *py, const Call *call) {
    return product_of(py, size_of(py, self_shape(py, call)));
}

static Value unknown_part(Python *py, const char *what) {
    Unknown *unknown =
        py_unknown(py, "%s is not supported; docs/model-files.md lists what to use", what);
    unknown->alias = ALIAS_DATA;
    return UNKNOWN_VALUE(unknown);
}

static Value tensor_detach(Python *py, const Call *call) {
    TensorData data = *tensor_data(py, ARG(0));
    if (torch_of(py)->tracing)
        return unknown_part(py, "detaching a tensor in forward");
    data.kind = TENSOR_DETACHED;
    return tensor_object(py, data);
}

static Value tensor_getattr(Python *py, const Call *call) {
    const TensorData *tensor = tensor_data(py, ARG(0));
    const char *name = py_text(py, ARG(1), "the name");
    if (!strcmp(name, "shape"))
        return size_of(py, tensor->shape);
    if (!strcmp(name, "ndim"))
        return INT_VALUE(tensor->shape.rank);
    if (!strcmp(name, "data"))
        return tensor_detach(py, call);
    if (!strcmp(name, "dtype") && tensor->kind != TENSOR_LABELS)
        return torch_of(py)->float32;
    if (!strcmp(name, "device"))
        return PY_CALL(py, CLASS_VALUE(torch_of(py)->device), py_str("cpu"));
    if (!strcmp(name, "requires_grad") && tensor->kind == TENSOR_PARAMETER)
        return BOOL_VALUE(tensor->storage->stored->requires_grad);
    const char *full_name = arena_printf(py->arena, "Tensor.%s", name);
    Value unknown = unknown_part(py, full_name);
    size_t length = strlen(name);
    if ((length && name[length - 1] == '_' && name[0] != '_') || !strncmp(name, "register_", 9)) {
        py->at.lazy = false;
        py_depend(py, unknown.unknown);
    }
    return unknown;
}

static Value set_requires_grad(Python *py, Value tensor, Value flag) {
    const TensorData *data = tensor_data(py, tensor);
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
    if (strcmp(name, "requires_grad") != 0)
        py_refuse(py, "setting a tensor's %s is not supported; use nn.init's functions", name);
    set_requires_grad(py, ARG(0), ARG(2));
    return NONE;
}

static Value tensor_unsupported(Python *py, const Call *call) {
    static const char *const descriptions[] = {"indexing a tensor", "this operator on a tensor"};
    return unknown_part(py, descriptions[VARIANT]);
}

static Value tensor_changed(Python *py, const Call *call) {
    (void)call;
    py_refuse(py, "changing a tensor this way is not supported; compute a new one");
}

ValueList torch_sizes(Python *py, Value arguments) {
    ValueList sizes = arguments.list->values;
    if (sizes.count == 1 && sizes.items[0].kind != VALUE_SYMBOL &&
        is_sequence(py_known(py, sizes.items[0])))
        sizes = sizes.items[0].list->values;
    if (sizes.count > MAX_RANK - 1)
        py_refuse(py, "a tensor may have at most %d dimensions; merge some", MAX_RANK - 1);
    return sizes;
}

static bool is_batch_size(Value size) {
    return size.kind == VALUE_SYMBOL && size.symbol->scalar->kind == SCALAR_ROWS;
}

// `shape` asks for another number of elements than there are. The batch axis is not counted.
static _Noreturn void refuse_reshape(const Step *step, Shape shape, int free_axis, Span sizes) {
    Python *py = step->py;
    int64_t held = shape_sample_elements(step->x->shape), wanted = shape_sample_elements(shape);
    Failure *failure =
        step_failure(step, "%s expects %s%lld elements%s but receives %lld", step->name,
                     free_axis >= shape.batched ? "a multiple of " : "", (long long)wanted,
                     shape.batched ? " per sample" : "", (long long)held);
    if (shape.batched && shape.rank == 2)
        py_note(py, failure, sizes, "change %lld to %lld, or use flatten(1)", (long long)wanted,
                (long long)held);
    else
        py_note(py, failure, sizes, "change the sizes%s so that they multiply to %lld",
                shape.batched ? " after the first" : "", (long long)held);
    py_throw(py, failure);
}

static _Noreturn void refuse_mixing(const Step *step, const char *option, const char *fix) {
    step_fail(step, step_failure(step, "%s would mix the samples of a batch", step->name), option,
              "%s", fix);
}

static Value op_reshape(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Shape from = step.x->shape;
    Argument given = py_argument(call, "shape");
    ValueList sizes = torch_sizes(py, VARIANT ? PY_TUPLE(py, given.value) : given.value);
    Shape shape = {.rank = sizes.count, .batched = from.batched};
    int free_axis = -1;
    for (int axis = 0; axis < sizes.count; axis++) {
        Value size = sizes.items[axis];
        bool is_free = size.kind == VALUE_INT && size.integer == -1;
        if (is_free && free_axis >= 0)
            py_refuse(py, "only one size can be -1; write the others out");
        free_axis = is_free ? axis : free_axis;
        bool is_batch_axis = from.batched && axis == 0;
        if (is_batch_axis
                ? !is_free && !is_batch_size(size)
                : size.kind == VALUE_SYMBOL && scalar_uses(size.symbol->scalar, SCALAR_ROWS))
            refuse_mixing(&step, NULL, "keep the batch as the first size, as x.size(0) or -1");
        shape.dims[axis] =
            is_batch_axis ? from.dims[0]
            : is_free     ? 1
                          : torch_int(py, (Argument){"a size", size, given.span}, 1, MAX_ELEMENTS);
    }
    if (from.batched && shape.rank < 1 + (free_axis == 0 && shape_sample_elements(from) > 1))
        refuse_mixing(&step, NULL, "keep the batch as the first size: x.view(x.size(0), -1)");
    int64_t held = shape_sample_elements(from), wanted = shape_sample_elements(shape);
    if (free_axis >= shape.batched && held % wanted == 0)
        shape.dims[free_axis] = held / wanted;
    else if (held != wanted)
        refuse_reshape(&step, shape, free_axis, given.span);
    return step_view(&step, shape);
}

Value op_flatten(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Shape from = step.x->shape;
    int first = step_axis(&step, step_option(&step, "start_dim"), from.rank);
    int last = step_axis(&step, step_option(&step, "end_dim"), from.rank);
    if (first > last)
        py_refuse(py, "start_dim comes after end_dim; swap them");
    if (from.batched && first == 0 && shape_product(from, 1, last + 1) > 1)
        refuse_mixing(&step, "start_dim", "flatten from dimension 1: start_dim=1");
    Shape shape = {.batched = from.batched};
    for (int axis = 0; axis < from.rank; axis++)
        if (axis <= first || axis > last)
            shape.dims[shape.rank++] =
                axis == first ? shape_product(from, first, last + 1) : from.dims[axis];
    return step_view(&step, shape);
}

static Value op_clone(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    return step_result(&step, step.x, false);
}

static Value op_neg(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    return step_result(&step, build_unary(step.graph, OP_NEG, step.x), VARIANT);
}

enum { IN_PLACE = 0x100, REFLECTED = 0x200, OP_MASK = 0xFF };

static Value op_arithmetic(Python *py, const Call *call) {
    py->at.lazy &= !(VARIANT & IN_PLACE);
    Step step = step_begin(py, call);
    Argument other = {"the other operand", ARG(1), call->spans[1]};
    const TensorData *tensor = tensor_data(py, other.value);
    Node *y = tensor ? step_operand(&step, other)
                     : build_constant(step.graph, torch_float(py, other, -INFINITY, INFINITY));
    Shape shape;
    if (!shape_broadcast(step.x->shape, y->shape, &shape)) {
        Shape a = step.x->shape, b = y->shape;
        a.batched = b.batched = false;
        bool sizes_fit = shape_broadcast(a, b, &shape);
        Failure *failure =
            step_failure(&step, "%s receives %s and %s, which %s", step.name,
                         shape_text(py->arena, a), shape_text(py->arena, b),
                         sizes_fit ? "would mix the samples of a batch" : "do not broadcast");
        trail_note(py, failure, tensor ? tensor->trail : NULL);
        step_fail(&step, failure, NULL, "give both the same shape, with the batch first");
    }
    if (tensor && y->shape.batched && !step.x->shape.batched && !(VARIANT & IN_PLACE))
        step.input = other.value; // the trail follows the samples
    Node *result = VARIANT & REFLECTED ? build_binary(step.graph, VARIANT & OP_MASK, y, step.x)
                                       : build_binary(step.graph, VARIANT & OP_MASK, step.x, y);
    return step_result(&step, result, VARIANT & IN_PLACE);
}

#define ARITHMETIC(name, op)                                                                       \
    {"__" name "__", "input, other", op_arithmetic, op},                                           \
        {"__r" name "__", "input, other", op_arithmetic, op | REFLECTED}, {                        \
        "__i" name "__", "input, other", op_arithmetic, op | IN_PLACE                              \
    }

static void install_operations(Python *py, Class *tensor) {
    // Both torch.name(x, ...) and x.name(...).
    static const NativeRow functions[] = {
        {"flatten", "input, start_dim=0, end_dim=-1", op_flatten, 0},
        {"numel", "input", tensor_numel, 0},
        {"clone", "input", op_clone, 0},
        {"neg", "input", op_neg, false},
        {"add", "input, other", op_arithmetic, OP_ADD},
        {"sub", "input, other", op_arithmetic, OP_SUB},
        {"mul", "input, other", op_arithmetic, OP_MUL},
        {"div", "input, other", op_arithmetic, OP_DIV},
    };
    static const NativeRow reshape[] = {{"reshape", "input, shape", op_reshape, true}};
    static const NativeRow methods[] = {
        {"view", "input, *shape", op_reshape, false},
        {"reshape", "input, *shape", op_reshape, false},
        {"contiguous", "input", native_first_argument, 0},
        {"neg_", "input", op_neg, true},
        {"add_", "input, other", op_arithmetic, OP_ADD | IN_PLACE},
        {"sub_", "input, other", op_arithmetic, OP_SUB | IN_PLACE},
        {"mul_", "input, other", op_arithmetic, OP_MUL | IN_PLACE},
        {"div_", "input, other", op_arithmetic, OP_DIV | IN_PLACE},
        {"__neg__", "input", op_neg, false},
        {"__pos__", "input", native_first_argument, 0},
        ARITHMETIC("add", OP_ADD),
        ARITHMETIC("sub", OP_SUB),
        ARITHMETIC("mul", OP_MUL),
        ARITHMETIC("truediv", OP_DIV),
    };
    PY_DEFINE(py, py_native_module(py, "torch"), functions, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "torch"), reshape, NATIVE_PURE);
    PY_METHODS(py, tensor, functions, NATIVE_PURE);
    PY_METHODS(py, tensor, methods, NATIVE_PURE);
}

static void define_all(Python *py, Class *type, const char *names, const NativeRow *row) {
    for (const char *at = names; *at; at += strspn(at, " ")) {
        int length = (int)strcspn(at, " ");
        py_define(py, type->attributes, arena_printf(py->arena, "__%.*s__", length, at),
                  py_native(py, row, NATIVE_METHOD));
        at += length;
    }
}

void torch_install_tensor(Python *py) {
    static const NativeRow size_constructor = {"Size", "sizes=(), /", new_size, 0};
    static const NativeRow size_methods[] = {{"numel", "self", size_numel, 0}};
    static const NativeRow queries[] = {
        {"size", "self, dim=None", tensor_size, 0},
        {"dim", "self", tensor_dim, 0},
        {"ndimension", "self", tensor_dim, 0},
        {"nelement", "self", tensor_numel, 0},
        {"detach", "self", tensor_detach, 0},
        {"__len__", "self", tensor_len, 0},
        {"__getattr__", "self, name", tensor_getattr, 0},
    };
    static const NativeRow changes[] = {
        {"requires_grad_", "self, requires_grad=True", tensor_requires_grad, 0},
        {"backward", "self, *args, **kwargs", native_training_loop, 0},
        {"__setattr__", "self, name, value", tensor_setattr, 0},
    };
    static const NativeRow valued = {"Tensor", "self, *args", native_unknown_data, 0};
    static const NativeRow indexed = {"Tensor", "self, *args", tensor_unsupported, 0};
    static const NativeRow operated = {"Tensor", "self, *args", tensor_unsupported, 1};
    static const NativeRow changed = {"Tensor", "self, *args", tensor_changed, 0};

    Torch *torch = torch_of(py);
    Dict *names = py_native_module(py, "torch");
    torch->size = py_native_class(py, names, "Size", py->types[VALUE_TUPLE]);
    torch->size->constructor = py_native(py, &size_constructor, NATIVE_PURE);
    PY_METHODS(py, torch->size, size_methods, NATIVE_PURE);

    Class *tensor = torch->tensor = py_native_class(py, names, "Tensor", NULL);
    py_seal(py, tensor);
    tensor->partial = true;
    PY_METHODS(py, tensor, queries, NATIVE_PURE);
    PY_METHODS(py, tensor, changes, NATIVE_STRICT);
    define_all(py, tensor, "bool int float eq ne lt le gt ge", &valued);
    define_all(py, tensor, "getitem iter", &indexed);
    define_all(py, tensor, "pow rpow matmul rmatmul floordiv mod and or xor invert abs", &operated);
    define_all(py, tensor, "setitem ipow ifloordiv imod", &changed);
    torch_define_moves(py, tensor);
    install_operations(py, tensor);
}
