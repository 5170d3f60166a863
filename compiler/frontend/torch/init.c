// Stored tensors and how they start: each draw from PyTorch's generator is recorded, in order.
#include "frontend/torch/ops.h"
#include "frontend/torch/weights.h"

#include <float.h>
#include <math.h>
#include <string.h>

void torch_lose_generator(Python *py, const Unknown *cause) {
    Torch *torch = torch_of(py);
    if (torch->seeded && !torch->generator_lost)
        torch->generator_lost = cause;
}

static void record(Python *py, InitStep step) {
    Torch *torch = torch_of(py);
    const Unknown *doubt = py_doubt(py, 0);
    if (doubt && init_draws(step.kind))
        torch_lose_generator(py, doubt);
    PUSH(py->arena, torch->initializers, (Initializer){step, torch->generator_lost});
}

void torch_draw(Python *py, int64_t words) {
    record(py, (InitStep){.kind = INIT_UNIFORM, .count = words, .b = 1});
}

static void make_stored(Python *py, Storage *storage, Shape shape) {
    storage->stored = NEW(py->arena, Tensor);
    *storage->stored = (Tensor){.role = ROLE_BUFFER, .shape = shape, .group = -1};
    storage->is_constant = false;
}

// What was computed from its earlier values can no longer be traced back to it.
static void set_values(Python *py, Storage *storage, InitStep step) {
    step.tensor = storage->stored;
    step.count = shape_elements(storage->stored->shape);
    record(py, step);
    storage->graph = NULL;
    storage->node = NULL;
    storage->lost = NULL;
    storage->probed = (Span){0};
}

Value tensor_fill(Python *py, Value tensor, InitStep step) {
    TensorData *data = tensor_argument(py, (Argument){"tensor", tensor, py->at.span});
    Storage *storage = data->storage;
    torch_require_setup(py, tensor_root(data)->birth, "initialising a tensor");
    if (storage->is_lazy)
        py_refuse(py, "this lazy layer has no weights yet; call the model once before");
    if (step.kind == INIT_CONSTANT && !storage->stored) {
        tensor_write(py, data, build_filled(torch_of(py)->graph, data->shape, step.a));
        return tensor;
    }
    if (storage->derivation)
        py_refuse(py, "drawing into a part of a tensor is not supported; draw all of it");
    if (!storage->stored)
        make_stored(py, storage, data->shape);
    set_values(py, storage, step);
    return tensor;
}

static Value fill(Python *py, Value tensor, InitKind kind, double a, double b) {
    return tensor_fill(py, tensor, (InitStep){.kind = kind, .a = a, .b = b});
}

// The stored tensor of which `value` is a multiple plus a number; `step` gets those two.
static const Storage *affine_source(Python *py, const Node *value, InitStep *step) {
    *step = (InitStep){.kind = INIT_AFFINE, .a = 1};
    while (value->op != OP_TENSOR) {
        double k = 0;
        bool is_left = value->operand_count == 2 && constant_fill(value->operands[0], &k);
        bool is_right = value->operand_count == 2 && constant_fill(value->operands[1], &k);
        if ((value->op == OP_ADD || value->op == OP_SUB) && (is_left || is_right)) {
            step->b += step->a * (value->op == OP_SUB && is_right ? -k : k);
            step->a *= value->op == OP_SUB && is_left ? -1 : 1;
        } else if ((value->op == OP_MUL && (is_left || is_right)) ||
                   (value->op == OP_DIV && is_right)) {
            step->a *= value->op == OP_MUL ? k : 1 / k;
        } else if (value->op == OP_NEG) {
            step->a = -step->a;
        } else if (value->op != OP_RESHAPE && value->op != OP_COPY) {
            return NULL;
        }
        if (!shape_same_size(value->shape, value->operands[is_left]->shape))
            return NULL;
        value = value->operands[is_left];
    }
    return storage_read_by(py, value);
}

static void constant_step(const float *values, const Node *value, InitStep *step) {
    *step = (InitStep){.kind = INIT_CONSTANT};
    step->a = values[0];
    for (int64_t at = 1, count = shape_elements(value->shape); at < count; at++)
        if (values[at] != values[0])
            *step = (InitStep){.kind = INIT_VALUES, .values = values};
}

void tensor_initialise(Python *py, Storage *storage, Node *value) {
    torch_require_setup(py, storage->birth, "initialising a tensor");
    InitStep step;
    const Storage *source = affine_source(py, value, &step);
    if (source) {
        torch_copy_values(py, storage->stored, source->stored);
    } else if (constant_fill(value, &step.a)) {
        step = (InitStep){.kind = INIT_CONSTANT, .a = step.a};
    } else {
        const float *values = constant_values_of_loaded(py, value);
        if (!values)
            py_depend(py,
                      py_unknown(py, "a stored tensor starts from constants, from loaded weights, "
                                     "or from one whole tensor times a number plus a number; "
                                     "use nn.init's functions"));
        constant_step(values, value, &step);
    }
    set_values(py, storage, step);
    if (step.kind == INIT_AFFINE && step.a == 1 && step.b == 0)
        torch_of(py)->initializers.count--;
}

static Value manual_seed(Python *py, const Call *call) {
    Torch *torch = torch_of(py);
    torch_require_setup(py, 0, "setting the seed");
    uint64_t seed = (uint64_t)py_int(py, ARG(0), "the seed");
    torch->seeded = true;
    torch->generator_lost = NULL;
    record(py, (InitStep){.kind = INIT_SEED, .seed = seed});
    Unknown *generator = py_unknown(py, "a torch.Generator is not supported; remove it");
    generator->alias = ALIAS_OBJECT;
    return UNKNOWN_VALUE(generator);
}

static void give_role(Storage *storage, TensorKind kind) {
    storage->has_parameter |= kind == TENSOR_PARAMETER;
    storage->has_buffer |= kind == TENSOR_BUFFER;
    if (kind == TENSOR_PARAMETER) {
        storage->stored->role = ROLE_PARAMETER;
        storage->stored->requires_grad = true;
    }
}

static Storage *new_storage(Python *py) {
    Storage *storage = NEW(py->arena, Storage);
    *storage = (Storage){.definition = py->at.span, .birth = py->births};
    return storage;
}

Value torch_stored_tensor(Python *py, Shape shape, TensorKind kind) {
    torch_require_setup(py, INT64_MAX, "making a layer with weights, or a tensor,");
    torch_check_size(py, shape, kind == TENSOR_PARAMETER ? "this layer's weight" : "this tensor");
    Storage *storage = new_storage(py);
    make_stored(py, storage, shape);
    give_role(storage, kind);
    return tensor_object(py, (TensorData){.storage = storage, .shape = shape, .kind = kind});
}

TensorData tensor_store(Python *py, TensorData tensor, TensorKind kind) {
    torch_require_setup(py, INT64_MAX, "making a parameter or a buffer");
    Storage *storage = tensor.storage;
    bool is_member = storage->has_parameter || storage->has_buffer;
    if (is_member && (kind != TENSOR_BUFFER || tensor.kind != TENSOR_BUFFER))
        py_refuse(py, "this tensor is a parameter or a buffer already; assign it as it is to share "
                      "it, or clone() it");
    if (!storage->stored) {
        Node *value = tensor_node(py, &tensor);
        storage = tensor.storage = storage->derivation ? new_storage(py) : storage;
        make_stored(py, storage, tensor.shape);
        tensor_initialise(py, storage, value);
    } else if (storage->lost) {
        py_depend(py, storage->lost);
    }
    storage->stored->shape = tensor.shape;
    storage->stored->is_count |= tensor.element == ELEMENT_WHOLE;
    give_role(storage, kind);
    tensor.kind = kind;
    return tensor;
}

static Value new_parameter(Python *py, const Call *call) {
    TensorData data = *tensor_argument(py, py_argument(call, "data"));
    if (data.element != ELEMENT_FLOAT && py_truth(py, ARG(1)))
        py_raise(py, "RuntimeError", "only a tensor of floats can be trained; write 1.0 for 1");
    data = tensor_store(py, data, TENSOR_PARAMETER);
    data.storage->stored->requires_grad = py_truth(py, ARG(1));
    return tensor_object(py, data);
}

static double number_at(Python *py, const Call *call, int at, double least) {
    const char *name = call->native->signature.parameters.items[at].name;
    return torch_float(py, py_argument(call, name), least, INFINITY);
}

static Value init_uniform(Python *py, const Call *call) {
    double low = number_at(py, call, 1, -INFINITY);
    return fill(py, ARG(0), INIT_UNIFORM, low, number_at(py, call, 2, low));
}

static Value init_normal(Python *py, const Call *call) {
    double mean = number_at(py, call, 1, -INFINITY);
    return fill(py, ARG(0), INIT_NORMAL, mean, number_at(py, call, 2, 0));
}

static Value init_constant(Python *py, const Call *call) {
    return fill(py, ARG(0), INIT_CONSTANT, number_at(py, call, 1, -INFINITY), 0);
}

static Value init_fixed(Python *py, const Call *call) {
    return fill(py, ARG(0), INIT_CONSTANT, VARIANT, 0);
}

static Value init_trunc_normal(Python *py, const Call *call) {
    InitStep step = {.kind = INIT_TRUNC_NORMAL, .a = number_at(py, call, 1, -INFINITY)};
    step.b = number_at(py, call, 2, FLT_MIN);
    step.low = number_at(py, call, 3, -INFINITY);
    step.high = number_at(py, call, 4, step.low);
    return tensor_fill(py, ARG(0), step);
}

static Shape matrix_shape(Python *py, Value tensor) {
    Shape shape = tensor_argument(py, (Argument){"tensor", tensor, py->at.span})->shape;
    if (shape.rank < 2)
        py_raise(py, "ValueError", "this initialiser needs a tensor of at least 2 dimensions");
    return shape;
}

static Value init_orthogonal(Python *py, const Call *call) {
    return tensor_fill(py, ARG(0),
                       (InitStep){.kind = INIT_ORTHOGONAL,
                                  .a = number_at(py, call, 1, -INFINITY),
                                  .rows = matrix_shape(py, ARG(0)).dims[0]});
}

// eye_ and dirac_: each output copies the input of its own index, at the window's centre.
static Value init_identity(Python *py, const Call *call) {
    Shape shape = matrix_shape(py, ARG(0));
    int64_t groups = VARIANT ? torch_int(py, py_argument(call, "groups"), 1, shape.dims[0]) : 1;
    int64_t cells = shape_product(shape, 2, shape.rank), centre = 0;
    for (int axis = 2; axis < shape.rank; axis++)
        centre = centre * shape.dims[axis] + shape.dims[axis] / 2;
    float *values = constant_table(py, shape_elements(shape));
    for (int64_t out = 0; out < shape.dims[0]; out++) {
        int64_t in = out % (shape.dims[0] / groups);
        if (in < shape.dims[1])
            values[(out * shape.dims[1] + in) * cells + centre] = 1;
    }
    return tensor_fill(py, ARG(0), (InitStep){.kind = INIT_VALUES, .values = values});
}

// Fan-out for axis 0, fan-in for axis 1.
static double fan_of(Python *py, Value tensor, int axis) {
    Shape shape = matrix_shape(py, tensor);
    return (double)(shape.dims[axis] * shape_product(shape, 2, shape.rank));
}

static double leaky_gain(double slope) {
    return sqrt(2.0 / (1 + slope * slope));
}

static double gain_of(Python *py, Value nonlinearity, Value slope) {
    const char *name = py_text(py, nonlinearity, "nonlinearity");
    if (!strcmp(name, "linear") || !strcmp(name, "sigmoid") || !strncmp(name, "conv", 4))
        return 1;
    if (!strcmp(name, "tanh"))
        return 5.0 / 3;
    if (!strcmp(name, "selu"))
        return 3.0 / 4;
    if (!strcmp(name, "relu"))
        return leaky_gain(0);
    if (strcmp(name, "leaky_relu") != 0)
        py_raise(py, "ValueError", "unsupported nonlinearity '%s'", name);
    return leaky_gain(is_none(slope) ? 0.01 : py_float(py, slope, "the slope"));
}

static Value calculate_gain(Python *py, const Call *call) {
    return FLOAT_VALUE(gain_of(py, ARG(0), ARG(1)));
}

static Value calculate_fans(Python *py, const Call *call) {
    return PY_TUPLE(py, INT_VALUE((int64_t)fan_of(py, ARG(0), 1)),
                    INT_VALUE((int64_t)fan_of(py, ARG(0), 0)));
}

static Value fill_with_deviation(Python *py, Value tensor, InitKind kind, double deviation) {
    double bound = sqrt(3.0) * deviation;
    return kind == INIT_NORMAL ? fill(py, tensor, kind, 0, deviation)
                               : fill(py, tensor, kind, -bound, bound);
}

static Value init_kaiming(Python *py, const Call *call) {
    const char *mode = py_text(py, py_call_method(py, ARG(2), "lower", NULL, 0), "mode");
    if (strcmp(mode, "fan_in") != 0 && strcmp(mode, "fan_out") != 0)
        py_raise(py, "ValueError", "mode must be 'fan_in' or 'fan_out', not '%s'", mode);
    double fan = fan_of(py, ARG(0), !strcmp(mode, "fan_in"));
    return fill_with_deviation(py, ARG(0), VARIANT, gain_of(py, ARG(3), ARG(1)) / sqrt(fan));
}

static Value init_xavier(Python *py, const Call *call) {
    double fans = fan_of(py, ARG(0), 0) + fan_of(py, ARG(0), 1);
    return fill_with_deviation(py, ARG(0), VARIANT, number_at(py, call, 1, 0) * sqrt(2.0 / fans));
}

void torch_default_init(Python *py, Value weight, Value bias) {
    double root = sqrt(fan_of(py, weight, 1));
    fill_with_deviation(py, weight, INIT_UNIFORM, leaky_gain(sqrt(5.0)) / root);
    if (!is_none(bias))
        fill(py, bias, INIT_UNIFORM, -1 / root, 1 / root);
}

#define KAIMING_OPTIONS "tensor, a=0, mode='fan_in', nonlinearity='leaky_relu'"

void torch_install_init(Python *py) {
    static const NativeRow seeding[] = {{"manual_seed", "seed", manual_seed, 0}};
    static const NativeRow functions[] = {
        {"uniform_", "tensor, a=0.0, b=1.0", init_uniform, 0},
        {"normal_", "tensor, mean=0.0, std=1.0", init_normal, 0},
        {"constant_", "tensor, val", init_constant, 0},
        {"zeros_", "tensor", init_fixed, 0},
        {"ones_", "tensor", init_fixed, 1},
        {"kaiming_uniform_", KAIMING_OPTIONS, init_kaiming, INIT_UNIFORM},
        {"kaiming_normal_", KAIMING_OPTIONS, init_kaiming, INIT_NORMAL},
        {"xavier_uniform_", "tensor, gain=1.0", init_xavier, INIT_UNIFORM},
        {"xavier_normal_", "tensor, gain=1.0", init_xavier, INIT_NORMAL},
        {"trunc_normal_", "tensor, mean=0.0, std=1.0, a=-2.0, b=2.0", init_trunc_normal, 0},
        {"orthogonal_", "tensor, gain=1", init_orthogonal, 0},
        {"eye_", "tensor", init_identity, false},
        {"dirac_", "tensor, groups=1", init_identity, true},
        {"calculate_gain", "nonlinearity, param=None", calculate_gain, 0},
        {"_calculate_fan_in_and_fan_out", "tensor", calculate_fans, 0},
    };
    static const NativeRow parameter = {"Parameter", "data, requires_grad=True", new_parameter, 0};
    Torch *torch = torch_of(py);
    PY_DEFINE(py, py_native_module(py, "torch"), seeding, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "torch.random"), seeding, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "torch.nn.init"), functions, NATIVE_STRICT);
    Dict *names = py_native_module(py, "torch.nn.init");
    for (int at = 0; at < COUNT_OF(functions); at++) { // their older names have no underscore
        const char *name = functions[at].name;
        if (name[strlen(name) - 1] == '_')
            py_define(py, names, arena_strndup(py->arena, name, strlen(name) - 1),
                      py_native(py, &functions[at], NATIVE_STRICT));
    }
    torch->parameter =
        py_native_class(py, py_native_module(py, "torch.nn"), "Parameter", torch->tensor);
    torch->parameter->constructor = py_native(py, &parameter, NATIVE_STRICT);
    py_define(py, py_native_module(py, "torch.nn.parameter"), "Parameter",
              CLASS_VALUE(torch->parameter));
}
