// The shape rules of the layers, and what each becomes in the IR. Values keep PyTorch's order of
// axes; the IR's channels-last ops are wrapped in permutes, which the layout pass cancels.
#include "frontend/torch/ops.h"

#include <string.h>

enum { MAX_WINDOW = 1 << 15 };

static const int to_channels_last[] = {0, 2, 3, 1}, to_channels_first[] = {0, 3, 1, 2};

const char *step_shape_text(const Step *step, Shape shape) {
    return shape_text(step->py->arena, shape);
}

Node *move_axis(Graph *graph, Node *x, int from, int to) {
    int order[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int among_rest = axis - (axis > to);
        order[axis] = axis == to ? from : among_rest + (among_rest >= from);
    }
    return from == to ? x : build_permute(graph, x, order);
}

// In a trace, a layer works on samples.
void step_require_samples(const Step *step) {
    if (torch_of(step->py)->tracing && !step->x->shape.batched)
        py_refuse(step->py, "%s of a parameter is not supported; apply it to the samples",
                  step->name);
}

Node *step_weight(Step *step, const char *name, int rank) {
    Argument argument = step_option(step, name);
    Node *weight = step_operand(step, argument);
    if (weight->shape.batched || weight->shape.rank != rank)
        py_refuse(step->py, "the %s of %s must be a parameter with %d dimensions, not %s", name,
                  step->name, rank, step_shape_text(step, weight->shape));
    return weight;
}

// The outputs are the last axis of `y`.
static Node *add_bias(Step *step, Node *y) {
    if (is_none(step_option(step, "bias").value))
        return y;
    Node *bias = step_weight(step, "bias", 1);
    int64_t outputs = y->shape.dims[y->shape.rank - 1];
    if (bias->shape.dims[0] != outputs)
        py_refuse(step->py, "%s has %lld outputs but a bias of %lld; make them equal", step->name,
                  (long long)outputs, (long long)bias->shape.dims[0]);
    return build_binary(step->graph, OP_ADD, y, bias);
}

// Names the size to change: a layer's argument, or else the weight.
_Noreturn void step_suggest_size(const Step *step, Failure *failure, const char *prefix,
                                 const char *option, int64_t size) {
    bool is_layer = !is_none(step->module);
    step_fail(step, failure, is_layer ? option : "weight", "%schange %s to %lld", prefix,
              is_layer ? option : "the weight's second size", (long long)size);
}

static _Noreturn void refuse_features(const Step *step, int64_t expected) {
    Shape shape = step->x->shape;
    int64_t received = shape.rank > shape.batched ? shape.dims[shape.rank - 1] : 1;
    Failure *failure = step_failure(step, "%s expects %lld input features but receives %lld",
                                    step->name, (long long)expected, (long long)received);
    if (shape.rank <= shape.batched)
        step_fail(step, failure, NULL, "give each sample a dimension: x.view(-1, 1)");
    int64_t flat = shape_product(shape, 1, shape.rank);
    if (shape.rank <= 2 || (shape.rank == 3 && flat != expected))
        step_suggest_size(step, failure, "", "in_features", received);
    if (flat != expected)
        step_suggest_size(step, failure, "flatten its input with x.flatten(1), and ", "in_features",
                          flat);
    const Trail *trail = tensor_data(step->py, step->input)->trail;
    if (trail && !trail->previous)
        step_fail(step, failure, NULL, "flatten its input with x.flatten(1), or pass --input %lld",
                  (long long)flat);
    step_fail(step, failure, NULL, "flatten its input with x.flatten(1)");
}

Value op_identity(Python *py, const Call *call) {
    (void)py;
    return py_argument(call, "input").value;
}

Value op_linear(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    step_require_samples(&step);
    Node *weight = step_weight(&step, "weight", 2);
    Shape shape = step.x->shape;
    if (shape.rank <= shape.batched || shape.dims[shape.rank - 1] != weight->shape.dims[1])
        refuse_features(&step, weight->shape.dims[1]);
    return step_result(&step, add_bias(&step, build_linear(step.graph, step.x, weight)), false);
}

void torch_pair(Python *py, Argument argument, int least, int pair[2]) {
    Value value = py_known(py, argument.value);
    ValueList items = is_sequence(value) ? value.list->values : (ValueList){&value, 1, 1};
    if (items.count < 1 || items.count > 2)
        py_refuse_at(py, argument.span, "%s must be one integer or two", argument.name);
    for (int axis = 0; axis < 2; axis++) {
        argument.value = items.items[axis < items.count ? axis : 0];
        pair[axis] = (int)torch_int(py, argument, least, MAX_WINDOW);
    }
}

void step_require_images(const Step *step) {
    step_require_samples(step);
    if (step->x->shape.rank != 4)
        step_fail(step,
                  step_failure(step, "%s expects images, [N,C,H,W], but receives %s", step->name,
                               step_shape_text(step, step->x->shape)),
                  NULL, "reshape its input with x.view(-1, C, H, W)");
}

void step_require_room(const Step *step, Window window) {
    const int64_t *image = step->x->shape.dims + 2;
    if (window_count(window, 0, image[0]) && window_count(window, 1, image[1]))
        return;
    long long least[2];
    for (int axis = 0; axis < 2; axis++) {
        least[axis] =
            window.dilation[axis] * (window.size[axis] - 1) + 1 - 2 * window.padding[axis];
        least[axis] = least[axis] < 1 ? 1 : least[axis];
    }
    step_fail(step,
              step_failure(step, "%s expects images of at least %lldx%lld but receives %lldx%lld",
                           step->name, least[0], least[1], (long long)image[0],
                           (long long)image[1]),
              is_none(step->module) ? NULL : "kernel_size",
              "make its kernel smaller, pad it, or shrink the images less before it");
}

static void read_conv_padding(const Step *step, Window *window) {
    Argument padding = step_option(step, "padding");
    if (padding.value.kind != VALUE_STR) {
        torch_pair(step->py, padding, 0, window->padding);
        return;
    }
    for (int axis = 0; axis < 2 && strcmp(padding.value.text, "valid") != 0; axis++) {
        int total = window->dilation[axis] * (window->size[axis] - 1);
        if (strcmp(padding.value.text, "same") != 0 || total % 2 || window->stride[axis] != 1)
            py_refuse_at(
                step->py, padding.span,
                "padding must be a number, 'valid', or 'same' with stride 1 and odd sizes");
        window->padding[axis] = total / 2;
    }
}

Value op_conv2d(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    torch_require_one_group(py, step_option(&step, "groups"));
    Node *weight = step_weight(&step, "weight", 4);
    Window window = {0};
    Value size = PY_TUPLE(py, INT_VALUE(weight->shape.dims[2]), INT_VALUE(weight->shape.dims[3]));
    torch_pair(py, (Argument){"kernel_size", size, py->at.span}, 1, window.size);
    torch_pair(py, step_option(&step, "stride"), 1, window.stride);
    torch_pair(py, step_option(&step, "dilation"), 1, window.dilation);
    read_conv_padding(&step, &window);
    step_require_images(&step);
    int64_t expected = weight->shape.dims[1], received = step.x->shape.dims[1];
    if (expected != received)
        step_suggest_size(&step,
                          step_failure(&step, "%s expects %lld input channel%s but receives %lld",
                                       step.name, (long long)expected, expected == 1 ? "" : "s",
                                       (long long)received),
                          "", "in_channels", received);
    step_require_room(&step, window);
    Node *image = build_permute(step.graph, step.x, to_channels_last);
    Node *y =
        build_conv(step.graph, image, build_permute(step.graph, weight, to_channels_last), window);
    return step_result(&step, build_permute(step.graph, add_bias(&step, y), to_channels_first),
                       false);
}

void torch_require_one_group(Python *py, Argument groups) {
    if (torch_int(py, groups, 1, INT64_MAX) != 1)
        py_refuse_at(py, groups.span, "grouped convolution is not supported; use groups=1");
}

static void refuse_if_set(const Step *step, const char *name) {
    Argument option = step_option(step, name);
    if (torch_flag(step->py, option))
        py_refuse_at(step->py, option.span, "%s=True is not supported; remove it", name);
}

Value op_max_pool2d(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    refuse_if_set(&step, "ceil_mode");
    refuse_if_set(&step, "return_indices");
    Window window = {0};
    Argument size = step_option(&step, "kernel_size"), stride = step_option(&step, "stride");
    Argument padding = step_option(&step, "padding"), dilation = step_option(&step, "dilation");
    torch_pair(py, size, 1, window.size);
    torch_pair(py, is_none(stride.value) ? size : stride, 1, window.stride);
    torch_pair(py, padding, 0, window.padding);
    torch_pair(py, dilation, 1, window.dilation);
    step_require_images(&step);
    step_require_room(&step, window);
    for (int axis = 0; axis < 2; axis++) {
        if (window.padding[axis] > window.size[axis] / 2)
            py_refuse_at(py, padding.span, "padding must be at most half of kernel_size");
        if (window.padding[axis] && window.dilation[axis] > step.x->shape.dims[2 + axis])
            py_refuse_at(py, dilation.span, "a window could hold only padding; lower the dilation");
    }
    Node *y =
        build_max_pool(step.graph, build_permute(step.graph, step.x, to_channels_last), window);
    return step_result(&step, build_permute(step.graph, y, to_channels_first), false);
}

Value op_relu(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    bool in_place = VARIANT || torch_flag(py, step_option(&step, "inplace"));
    return step_result(&step, build_unary(step.graph, OP_RELU, step.x), in_place);
}

Value op_dropout(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Torch *torch = torch_of(py);
    double p = torch_float(py, step_option(&step, "p"), 0, 1);
    if (!torch_flag(py, step_option(&step, "training")) || p == 0)
        return step_view(&step, step.x->shape);
    step_require_samples(&step);
    if (!torch->tracing)
        torch_lose_generator(py, py_unknown(py, "this dropout draws from the generator"));
    Graph *graph = step.graph;
    Shape shape = step.x->shape;
    for (int axis = 2; VARIANT && axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    Node *threshold = build_constant(graph, p);
    Node *kept =
        build_binary(graph, OP_LESS_EQUAL, threshold, build_random(graph, shape, torch->streams++));
    Node *scale = build_constant(graph, p < 1 ? 1 / (1 - p) : 0);
    // A product, as in PyTorch, so that a NaN passes even where it is dropped.
    Node *mask = build_select(graph, kept, scale, build_constant(graph, 0));
    return step_result(&step, build_binary(graph, OP_MUL, step.x, mask),
                       torch_flag(py, step_option(&step, "inplace")));
}

Value op_softmax(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    step_require_samples(&step);
    torch_require_float32(py, py_argument(call, "dtype"));
    Argument dim = step_option(&step, "dim");
    int rank = step.x->shape.rank, last = rank - 1;
    if (is_none(dim.value)) // PyTorch's old rule
        dim.value = INT_VALUE(rank == 2 || rank > 3);
    int axis = step_axis(&step, dim, rank);
    if (axis == 0 && step.x->shape.batched)
        step_fail(&step, step_failure(&step, "%s would mix the samples of a batch", step.name),
                  "dim", "take it over the classes: dim=1");
    int there[MAX_RANK], back[MAX_RANK];
    for (int at = 0; at < rank; at++) {
        there[at] = at == last ? axis : at + (at >= axis);
        back[there[at]] = at;
    }
    Node *y = axis == last ? step.x : build_permute(step.graph, step.x, there);
    y = build_log_softmax(step.graph, y);
    y = VARIANT ? y : build_unary(step.graph, OP_EXP, y);
    return step_result(&step, axis == last ? y : build_permute(step.graph, y, back), false);
}

void torch_install_ops(Python *py) {
    static const NativeRow functional[] = {
        {"linear", "input, weight, bias=None", op_linear, 0},
        {"conv2d", "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1", op_conv2d,
         0},
        {"max_pool2d",
         "input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, "
         "return_indices=False",
         op_max_pool2d, 0},
        {"relu", "input, inplace=False", op_relu, false},
        {"relu_", "input", op_relu, true},
        {"dropout", "input, p=0.5, training=True, inplace=False", op_dropout, false},
        {"dropout2d", "input, p=0.5, training=True, inplace=False", op_dropout, true},
        {"softmax", "input, dim=None, *, dtype=None", op_softmax, false},
        {"log_softmax", "input, dim=None, *, dtype=None", op_softmax, true},
    };
    // Both torch.name(x, ...) and x.name(...).
    static const NativeRow shared[] = {
        {"relu", "input", op_relu, false},
        {"relu_", "input", op_relu, true},
        {"softmax", "input, dim, dtype=None", op_softmax, false},
        {"log_softmax", "input, dim, dtype=None", op_softmax, true},
    };
    Dict *names = py_native_module(py, "torch"),
         *functions = py_native_module(py, "torch.nn.functional");
    PY_DEFINE(py, functions, functional, NATIVE_PURE);
    PY_DEFINE(py, names, shared, NATIVE_PURE);
    PY_METHODS(py, torch_of(py)->tensor, shared, NATIVE_PURE);
    py_define(py, names, "conv2d", *dict_find_name(py, functions, "conv2d"));
    py_define(py, names, "max_pool2d", *dict_find_name(py, functions, "max_pool2d"));
}
