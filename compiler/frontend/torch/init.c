// Stored tensors and how they start: each draw from PyTorch's generator is recorded, in order.
#include "frontend/torch/torch.h"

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
    if (doubt && step.kind != INIT_CONSTANT)
        torch_lose_generator(py, doubt);
    PUSH(py->arena, torch->initializers, (Initializer){step, torch->generator_lost});
}

void torch_draw(Python *py, int64_t words) {
    record(py, (InitStep){.kind = INIT_UNIFORM, .count = words, .b = 1});
}

static Value fill(Python *py, Value tensor, InitKind kind, double a, double b) {
    const TensorData *data = tensor_argument(py, (Argument){"tensor", tensor, py->at.span});
    torch_require_setup(py, data->storage->birth, "initialising a tensor");
    record(py, (InitStep){kind, data->storage->stored, shape_elements(data->shape), a, b, 0});
    return tensor;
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

Value torch_stored_tensor(Python *py, Shape shape, TensorKind kind) {
    torch_require_setup(py, INT64_MAX, "making a layer with weights, or a tensor,");
    torch_check_size(py, shape, kind == TENSOR_PARAMETER ? "this layer's weight" : "this tensor");
    Storage *storage = NEW(py->arena, Storage);
    storage->stored = NEW(py->arena, Tensor);
    *storage->stored = (Tensor){.role = kind == TENSOR_PARAMETER ? ROLE_PARAMETER : ROLE_BUFFER,
                                .shape = shape,
                                .requires_grad = kind == TENSOR_PARAMETER,
                                .group = -1};
    storage->definition = py->at.span;
    storage->birth = py->births;
    storage->has_parameter = kind == TENSOR_PARAMETER;
    return tensor_object(py, (TensorData){storage, shape, NULL, kind, NULL});
}

enum { MAKE_EMPTY, MAKE_ZEROS, MAKE_ONES, MAKE_UNIFORM, MAKE_NORMAL };

static Value make_tensor(Python *py, const Call *call) {
    py->at.lazy &= VARIANT < MAKE_UNIFORM; // a draw of unknown size would be missed
    torch_require_float32(py, py_argument(call, "dtype"));
    ValueList sizes = torch_sizes(py, is_none(ARG(1)) ? ARG(0) : PY_TUPLE(py, ARG(1)));
    if (torch_of(py)->tracing)
        py_refuse(py, "torch.%s in forward is not supported; use a number, or an nn.Parameter",
                  call->native->row->name);
    Shape shape = {.rank = sizes.count};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            torch_int(py, (Argument){"a size", sizes.items[axis], py->at.span}, 1, MAX_ELEMENTS);
    Value tensor = torch_stored_tensor(py, shape, TENSOR_PLAIN);
    if (VARIANT >= MAKE_UNIFORM)
        fill(py, tensor, VARIANT == MAKE_UNIFORM ? INIT_UNIFORM : INIT_NORMAL, 0, 1);
    else if (VARIANT != MAKE_EMPTY)
        fill(py, tensor, INIT_CONSTANT, VARIANT == MAKE_ONES, 0);
    return tensor;
}

static Value new_parameter(Python *py, const Call *call) {
    TensorData data = *tensor_argument(py, py_argument(call, "data"));
    const Tensor *stored = data.storage->stored;
    if (!stored || !shape_equal(stored->shape, data.shape) || data.storage->has_parameter ||
        !stored->shape.rank)
        py_refuse(py, "an nn.Parameter must come straight from torch.zeros, ones, empty, rand or "
                      "randn, with at least one dimension; set its values with nn.init");
    data.storage->has_parameter = true;
    data.storage->stored->role = ROLE_PARAMETER;
    data.storage->stored->requires_grad = py_truth(py, ARG(1));
    data.kind = TENSOR_PARAMETER;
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

// Fan-out for axis 0, fan-in for axis 1.
static double fan_of(Python *py, Value tensor, int axis) {
    Shape shape = tensor_argument(py, (Argument){"tensor", tensor, py->at.span})->shape;
    if (shape.rank < 2)
        py_raise(py, "ValueError",
                 "a tensor with fewer than 2 dimensions has no fan-in or fan-out");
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

#define MAKE_OPTIONS "*sizes, size=None, dtype=None, device=None, requires_grad=False"
#define KAIMING_OPTIONS "tensor, a=0, mode='fan_in', nonlinearity='leaky_relu'"

void torch_install_init(Python *py) {
    static const NativeRow makers[] = {
        {"empty", MAKE_OPTIONS, make_tensor, MAKE_EMPTY},
        {"zeros", MAKE_OPTIONS, make_tensor, MAKE_ZEROS},
        {"ones", MAKE_OPTIONS, make_tensor, MAKE_ONES},
        {"rand", MAKE_OPTIONS, make_tensor, MAKE_UNIFORM},
        {"randn", MAKE_OPTIONS, make_tensor, MAKE_NORMAL},
    };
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
        {"calculate_gain", "nonlinearity, param=None", calculate_gain, 0},
        {"_calculate_fan_in_and_fan_out", "tensor", calculate_fans, 0},
    };
    static const NativeRow methods[] = {
        {"uniform_", "self, low=0.0, to=1.0", init_uniform, 0},
        {"normal_", "self, mean=0.0, std=1.0", init_normal, 0},
        {"fill_", "self, value", init_constant, 0},
        {"zero_", "self", init_fixed, 0},
    };
    static const NativeRow parameter = {"Parameter", "data, requires_grad=True", new_parameter, 0};
    Torch *torch = torch_of(py);
    PY_DEFINE(py, py_native_module(py, "torch"), makers, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "torch"), seeding, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "torch.random"), seeding, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "torch.nn.init"), functions, NATIVE_STRICT);
    PY_METHODS(py, torch->tensor, methods, NATIVE_STRICT);
    torch->parameter =
        py_native_class(py, py_native_module(py, "torch.nn"), "Parameter", torch->tensor);
    torch->parameter->constructor = py_native(py, &parameter, NATIVE_STRICT);
    py_define(py, py_native_module(py, "torch.nn.parameter"), "Parameter",
              CLASS_VALUE(torch->parameter));
}
