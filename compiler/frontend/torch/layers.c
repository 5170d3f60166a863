// What layers share, and the simplest ones. A layer is a row: its constructor's arguments become
// attributes, which the op that is its forward reads.
#include "frontend/torch/ops.h"

void torch_define_ops(Python *py, int places, const NativeRow *rows, int count) {
    if (places & IN_TORCH)
        py_define_rows(py, py_native_module(py, "torch"), rows, count, NATIVE_PURE);
    if (places & IN_FUNCTIONAL)
        py_define_rows(py, py_native_module(py, "torch.nn.functional"), rows, count, NATIVE_PURE);
    if (places & AS_METHOD)
        py_define_rows(py, torch_of(py)->tensor->attributes, rows, count,
                       NATIVE_PURE | NATIVE_METHOD);
}

Class *layer_class(Python *py, const char *name) {
    return dict_find_name(py, py_native_module(py, "torch.nn"), name)->type;
}

void torch_define_layers(Python *py, Class *base, const LayerRow *rows, int count) {
    for (int at = 0; at < count; at++) {
        torch_define_classes(py, py_native_module(py, "torch.nn"), base, &rows[at].constructor, 1);
        py_define_rows(py, layer_class(py, rows[at].constructor.name)->attributes,
                       &rows[at].forward, 1, NATIVE_METHOD);
    }
}

Class *layer_base(Python *py, const char *place, const char *name, const NativeRow *reset) {
    Dict *names = py_native_module(py, arena_printf(py->arena, "torch.nn.modules.%s", place));
    Class *base = py_native_class(py, names, name, torch_of(py)->module);
    py_define_rows(py, base->attributes, reset, 1, NATIVE_METHOD);
    return base;
}

Value layer_init(Python *py, const Call *call) {
    module_init(py, ARG(0));
    torch_require_float32(py, py_argument(call, "dtype"));
    torch_keep_arguments(py, call, " bias device dtype args kwargs ");
    return NONE;
}

int64_t layer_size(Python *py, const Call *call, const char *name) {
    return torch_int(py, py_argument(call, name), 1, MAX_ELEMENTS);
}

Value layer_add(Python *py, Value layer, const char *name, bool present, Shape shape,
                TensorKind kind) {
    Value tensor = present ? torch_stored_tensor(py, shape, kind) : NONE;
    py_set_name(py, module_registry(py, layer, kind == TENSOR_BUFFER ? "_buffers" : "_parameters"),
                name, tensor);
    return tensor;
}

Value layer_add_weights(Python *py, const Call *call, Shape weight, int64_t outputs, bool is_lazy) {
    layer_add(py, ARG(0), "weight", true, weight, TENSOR_PARAMETER);
    layer_add(py, ARG(0), "bias", torch_flag(py, py_argument(call, "bias")), SHAPE(outputs),
              TENSOR_PARAMETER);
    return layer_reset(py, ARG(0), is_lazy);
}

Value layer_reset(Python *py, Value layer, bool is_lazy) {
    if (!is_lazy)
        return py_call_method(py, layer, "reset_parameters", NULL, 0);
    module_data(py, layer)->is_lazy = true;
    MemberList tensors = module_state(py, layer);
    FOR_EACH (tensor, tensors)
        tensor_data(py, tensor.value)->storage->is_lazy = true;
    return NONE;
}

Value layer_reset_weights(Python *py, const Call *call) {
    torch_default_init(py, py_get_attribute(py, ARG(0), "weight"),
                       py_get_attribute(py, ARG(0), "bias"));
    return NONE;
}

void layer_materialise(const Step *step, const char *attribute, int64_t inputs, int axis,
                       int64_t size) {
    Python *py = step->py;
    Torch *torch = torch_of(py);
    if (is_none(step->module) || !module_data(py, step->module)->is_lazy)
        return;
    module_data(py, step->module)->is_lazy = false;
    py_define(py, step->module.instance->attributes, attribute, INT_VALUE(inputs));
    MemberList tensors = module_state(py, step->module);
    FOR_EACH (member, tensors) {
        TensorData *tensor = tensor_data(py, member.value);
        if (axis < tensor->shape.rank)
            tensor->shape.dims[axis] = size;
        torch_check_size(py, tensor->shape, "this layer's weight");
        tensor->storage->stored->shape = tensor->shape;
        tensor->storage->is_lazy = false;
    }
    bool tracing = torch->tracing;
    torch->tracing = false; // this happens once, not in every step
    layer_reset(py, step->module, false);
    torch->tracing = tracing;
}

Node *step_add_bias(Step *step, Node *y) {
    if (is_none(step_option(step, "bias").value))
        return y;
    Node *bias = step_weight(step, "bias", 1);
    int64_t outputs = y->shape.dims[y->shape.rank - 1];
    if (bias->shape.dims[0] != outputs)
        py_refuse(step->py, "%s has %lld outputs but a bias of %lld; make them equal", step->name,
                  (long long)outputs, (long long)bias->shape.dims[0]);
    return build_binary(step->graph, OP_ADD, y, bias);
}

static Value op_identity(Python *py, const Call *call) {
    (void)py;
    return py_argument(call, "input").value;
}

Node *step_random(const Step *step, Shape shape) {
    return build_random(step->graph, shape, torch_of(step->py)->streams++);
}

enum { DROP_ELEMENTS, DROP_CHANNELS, DROP_TO_SELU_FLOOR };

static Value op_dropout(Python *py, const Call *call) {
    Step step = VARIANT == DROP_CHANNELS ? step_begin(py, call) : step_begin_anywhere(py, call);
    double p = torch_float(py, step_option(&step, "p"), 0, 1);
    Argument training = py_argument(call, "train");
    if (!torch_flag(py, training.name ? training : step_option(&step, "training")) || p == 0)
        return step_view(&step, view_reshape(py, *step.tensor, tensor_sizes(step.tensor)));
    if (!torch_of(py)->tracing)
        torch_lose_generator(py, py_unknown(py, "this dropout draws from the generator"));
    Shape shape = step.x->shape;
    for (int axis = 2; VARIANT == DROP_CHANNELS && axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    // A product, as in PyTorch, so that a NaN passes even where it is dropped.
    const char *formula = VARIANT == DROP_TO_SELU_FLOOR && p < 1
                              ? "((x if p <= u else -floor) + floor * p) * ((1 + floor * floor * "
                                "p) * (1 - p)) ** -0.5"
                              : "x * ((1 / (1 - p) if p < 1 else 0) if p <= u else 0)";
    Node *y = FORMULA(&step, formula, TERM("x", step.x), TERM("u", step_random(&step, shape)),
                      {.name = "p", .value = FLOAT_VALUE(p)},
                      {.name = "floor", .value = FLOAT_VALUE(1.7580993408473766)});
    return step_result(&step, y, torch_flag(py, step_option(&step, "inplace")));
}

static Value op_prelu(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Node *slopes = step_weight(&step, "weight", 1);
    int rank = step.x->shape.rank;
    int64_t expected = slopes->shape.dims[0], received = rank > 1 ? step.x->shape.dims[1] : 1;
    if (expected > 1 && expected != received)
        step_suggest_size(&step,
                          step_failure(&step, "%s expects %lld channels but receives %lld",
                                       step.name, (long long)expected, (long long)received),
                          "", "num_parameters", received);
    Shape shape = {.rank = expected > 1 ? rank - 1 : 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis ? 1 : expected;
    return step_result(&step,
                       FORMULA(&step, "x if x > 0 else slope * x", TERM("x", step.x),
                               TERM("slope", build_reshape(step.graph, slopes, shape))),
                       false);
}

static Value prelu_init(Python *py, const Call *call) {
    layer_init(py, call);
    Value slopes = layer_add(py, ARG(0), "weight", true,
                             SHAPE(layer_size(py, call, "num_parameters")), TENSOR_PARAMETER);
    double first = py_float(py, py_argument(call, "init").value, "init");
    tensor_fill(py, slopes, (InitStep){.kind = INIT_CONSTANT, .a = first});
    return NONE;
}

#define DROPOUT "p=0.5, inplace=False"

void torch_install_layers(Python *py) {
    static const LayerRow layers[] = {
        LAYER("Identity", "*args, **kwargs", layer_init, op_identity, 0),
        LAYER("Dropout", DROPOUT, layer_init, op_dropout, DROP_ELEMENTS),
        LAYER("Dropout1d", DROPOUT, layer_init, op_dropout, DROP_CHANNELS),
        LAYER("Dropout2d", DROPOUT, layer_init, op_dropout, DROP_CHANNELS),
        LAYER("AlphaDropout", DROPOUT, layer_init, op_dropout, DROP_TO_SELU_FLOOR),
        LAYER("PReLU", "num_parameters=1, init=0.25, device=None, dtype=None", prelu_init, op_prelu,
              0),
    };
    static const NativeRow functional[] = {
        {"dropout", "input, p=0.5, training=True, inplace=False", op_dropout, DROP_ELEMENTS},
        {"dropout1d", "input, p=0.5, training=True, inplace=False", op_dropout, DROP_CHANNELS},
        {"dropout2d", "input, p=0.5, training=True, inplace=False", op_dropout, DROP_CHANNELS},
        {"alpha_dropout", "input, p=0.5, training=False, inplace=False", op_dropout,
         DROP_TO_SELU_FLOOR},
    };
    static const NativeRow functions[] = {
        {"dropout", "input, p, train", op_dropout, DROP_ELEMENTS}};
    static const NativeRow shared[] = {{"prelu", "input, weight", op_prelu, 0}};
    DEFINE_LAYERS(py, torch_of(py)->module, layers);
    DEFINE_OPS(py, IN_FUNCTIONAL, functional);
    DEFINE_OPS(py, IN_TORCH, functions);
    DEFINE_OPS(py, EVERYWHERE, shared);
}
