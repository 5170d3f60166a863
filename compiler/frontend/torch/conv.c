// Convolutions, plain and transposed.
#include "frontend/torch/ops.h"

#include <string.h>

// A variant is the number of axes, and these.
enum { AXES_MASK = 3, TRANSPOSED = 4, LAZY = 8 };

typedef struct {
    Node *images, *weight; // both channels-last
    Attributes attr;
} Convolution;

static int read_groups(Python *py, Argument groups) {
    return (int)torch_int(py, groups, 1, MAX_ELEMENTS);
}

static void require_divisible(Python *py, Argument groups, const char *what, int64_t channels) {
    if (channels % read_groups(py, groups))
        py_refuse_at(py, groups.span, "%s must be divisible by groups, but %lld is not by %d", what,
                     (long long)channels, read_groups(py, groups));
}

static Convolution read_convolution(Step *step, int axes, bool is_transposed) {
    Python *py = step->py;
    Convolution conv = {.images = step_images(step, axes, false)};
    Window *window = &conv.attr.window;
    Argument groups = step_option(step, "groups");
    int count = read_groups(py, groups);
    conv.attr.groups = count > 1 ? count : 0;
    int64_t received = conv.images->shape.dims[3];
    layer_materialise(step, "in_channels", received, 1, (received + count - 1) / count);
    Node *weight = step_weight(step, "weight", axes + 2);
    const int64_t *dims = weight->shape.dims;
    Shape shape = SHAPE(dims[0], dims[1], axes == 2 ? dims[2] : 1, dims[axes + 1]);
    conv.weight = move_axis(step->graph, build_reshape(step->graph, weight, shape), 1, 3);
    require_divisible(py, groups, "the weight's first size", dims[0]);
    Value size = PY_TUPLE(py, INT_VALUE(shape.dims[2]), INT_VALUE(shape.dims[3]));
    torch_pair(py, (Argument){"kernel_size", size, py->at.span}, 1, window->size);
    window_option(py, step_option(step, "stride"), axes, 1, window->stride);
    window_option(py, step_option(step, "dilation"), axes, 1, window->dilation);
    int64_t expected = is_transposed ? dims[0] : dims[1] * count;
    if (expected != received)
        step_suggest_size(step,
                          step_failure(step, "%s expects %lld input channel%s but receives %lld",
                                       step->name, (long long)expected, expected == 1 ? "" : "s",
                                       (long long)received),
                          "", "in_channels", received);
    return conv;
}

// What the window cannot pad by itself is added to the images.
static void pad_images(const Step *step, Convolution *conv, int axes) {
    Python *py = step->py;
    Window *window = &conv->attr.window;
    Argument padding = step_option(step, "padding");
    const char *mode = is_none(step->module)
                           ? "zeros"
                           : py_text(py, step_option(step, "padding_mode").value, "padding_mode");
    bool is_same = padding.value.kind == VALUE_STR && strcmp(padding.value.text, "valid") != 0;
    if (padding.value.kind != VALUE_STR)
        window_option(py, padding, axes, 0, window->padding);
    for (int axis = 0; axis < 2; axis++) {
        int total =
            is_same ? window->dilation[axis] * (window->size[axis] - 1) : 2 * window->padding[axis];
        if (is_same && (strcmp(padding.value.text, "same") != 0 || window->stride[axis] != 1))
            py_refuse_at(py, padding.span,
                         "padding must be a number, 'valid', or 'same' with stride 1");
        bool is_zeros = !strcmp(mode, "zeros");
        int own = window->padding[axis] = is_zeros ? total / 2 : 0;
        conv->images = step_pad(step, conv->images, axis + 1, total / 2 - own,
                                total - total / 2 - own, is_zeros ? "constant" : mode, 0);
    }
}

static Value op_conv(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    int axes = VARIANT & AXES_MASK;
    Convolution conv = read_convolution(&step, axes, false);
    pad_images(&step, &conv, axes);
    step_require_room(&step, conv.images, conv.attr.window);
    Node *y = build_conv_as(step.graph, conv.images, conv.weight, conv.attr);
    return step_images_result(&step, step_add_bias(&step, y), axes);
}

// The input gradient of the convolution that would undo it.
static Value op_conv_transpose(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    int axes = VARIANT & AXES_MASK, extra[2];
    Convolution conv = read_convolution(&step, axes, true);
    Window *window = &conv.attr.window;
    Argument added = step_option(&step, "output_padding");
    window_option(py, step_option(&step, "padding"), axes, 0, window->padding);
    window_option(py, added, axes, 0, extra);
    Shape shape = conv.images->shape;
    shape.dims[3] = conv.weight->shape.dims[3] * (conv.attr.groups ? conv.attr.groups : 1);
    for (int axis = 0; axis < 2; axis++) {
        if (extra[axis] >= window->stride[axis])
            py_refuse_at(py, added.span, "output_padding must be less than stride");
        int64_t *length = &shape.dims[axis + 1];
        *length = (*length - 1) * window->stride[axis] - 2 * window->padding[axis] +
                  window->dilation[axis] * (window->size[axis] - 1) + extra[axis] + 1;
        if (*length < 1)
            step_fail(&step, step_failure(&step, "%s would give empty images", step.name),
                      "padding", "pad by less");
    }
    Node *y = graph_add(step.graph, (Node){.op = OP_CONV_INPUT_GRAD,
                                           .shape = shape,
                                           .operands = {conv.images, conv.weight},
                                           .attr = conv.attr});
    return step_images_result(&step, step_add_bias(&step, y), axes);
}

// Also stores it as a tuple, as PyTorch does.
static void read_option(Python *py, const Call *call, const char *name, int least, int pair[2]) {
    int axes = VARIANT & AXES_MASK;
    window_option(py, py_argument(call, name), axes, least, pair);
    Value values[] = {INT_VALUE(pair[0]), INT_VALUE(pair[1])};
    py_store_attribute(py, ARG(0), name, py_sequence(py, VALUE_TUPLE, values + 2 - axes, axes));
}

static Value conv_init(Python *py, const Call *call) {
    layer_init(py, call);
    Argument mode = py_argument(call, "padding_mode"), groups = py_argument(call, "groups");
    if ((VARIANT & TRANSPOSED) && strcmp(py_text(py, mode.value, mode.name), "zeros") != 0)
        py_refuse_at(py, mode.span, "a transposed convolution has only padding_mode='zeros'");
    Window window;
    read_option(py, call, "kernel_size", 1, window.size);
    read_option(py, call, "stride", 1, window.stride);
    read_option(py, call, "dilation", 1, window.dilation);
    if (py_argument(call, "padding").value.kind != VALUE_STR)
        read_option(py, call, "padding", 0, window.padding);
    int count = read_groups(py, groups);
    int64_t inputs = VARIANT & LAZY ? count : layer_size(py, call, "in_channels");
    int64_t outputs = layer_size(py, call, "out_channels");
    require_divisible(py, groups, "in_channels", inputs);
    require_divisible(py, groups, "out_channels", outputs);
    Shape shape =
        VARIANT & TRANSPOSED ? SHAPE(inputs, outputs / count) : SHAPE(outputs, inputs / count);
    for (int axis = 2 - (VARIANT & AXES_MASK); axis < 2; axis++)
        shape.dims[shape.rank++] = window.size[axis];
    return layer_add_weights(py, call, shape, outputs, VARIANT & LAZY);
}

#define PLAIN_OPTIONS                                                                              \
    "out_channels, kernel_size, stride=1, padding=0, dilation=1, groups=1, bias=True, "            \
    "padding_mode='zeros', device=None, dtype=None"
#define TRANSPOSED_OPTIONS                                                                         \
    "in_channels, out_channels, kernel_size, stride=1, padding=0, output_padding=0, groups=1, "    \
    "bias=True, dilation=1, padding_mode='zeros', device=None, dtype=None"
#define OPERANDS "input, weight, bias=None, stride=1, padding=0, "

void torch_install_convolutions(Python *py) {
    static const LayerRow layers[] = {
        LAYER("Conv1d", "in_channels, " PLAIN_OPTIONS, conv_init, op_conv, 1),
        LAYER("Conv2d", "in_channels, " PLAIN_OPTIONS, conv_init, op_conv, 2),
        LAYER("ConvTranspose1d", TRANSPOSED_OPTIONS, conv_init, op_conv_transpose, 1 | TRANSPOSED),
        LAYER("ConvTranspose2d", TRANSPOSED_OPTIONS, conv_init, op_conv_transpose, 2 | TRANSPOSED),
    };
    static const LayerRow lazy[] = {
        LAYER("LazyConv1d", PLAIN_OPTIONS, conv_init, op_conv, 1 | LAZY),
        LAYER("LazyConv2d", PLAIN_OPTIONS, conv_init, op_conv, 2 | LAZY),
    };
    static const NativeRow reset = {"reset_parameters", "self", layer_reset_weights, 0};
    static const NativeRow functions[] = {
        {"conv1d", OPERANDS "dilation=1, groups=1", op_conv, 1},
        {"conv2d", OPERANDS "dilation=1, groups=1", op_conv, 2},
        {"conv_transpose1d", OPERANDS "output_padding=0, groups=1, dilation=1", op_conv_transpose,
         1},
        {"conv_transpose2d", OPERANDS "output_padding=0, groups=1, dilation=1", op_conv_transpose,
         2},
    };
    static const NativeRow for_subclasses[] = {
        {"_conv_forward", "self, input, weight, bias", op_conv, 1},
        {"_conv_forward", "self, input, weight, bias", op_conv, 2},
    };
    DEFINE_LAYERS(py, layer_base(py, "conv", "_ConvNd", &reset), layers);
    for (int at = 0; at < COUNT_OF(lazy); at++) {
        Class *plain = layer_class(py, layers[at].constructor.name);
        py_define_rows(py, plain->attributes, &for_subclasses[at], 1, NATIVE_METHOD);
        torch_define_layers(py, plain, &lazy[at], 1);
    }
    DEFINE_OPS(py, IN_TORCH | IN_FUNCTIONAL, functions);
}
