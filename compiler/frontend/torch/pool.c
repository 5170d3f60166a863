// Average and adaptive pools.
#include "frontend/torch/ops.h"

// Sums each run of `size` elements along an axis.
static Node *sum_runs(Graph *graph, Node *image, int axis, int64_t size) {
    Shape shape = image->shape, split = shape;
    shape.dims[axis] /= size;
    split.rank++;
    for (int at = axis; at < split.rank; at++)
        split.dims[at] = at == axis + 1 ? size : shape.dims[at - (at > axis)];
    if (size > 1)
        image = build_sum(graph, build_reshape(graph, image, split), axis + 1, axis + 2);
    return build_reshape(graph, image, shape);
}

static Node *average_tiles(Graph *graph, Node *image, int64_t height, int64_t width) {
    bool is_whole = image->shape.dims[1] == height && image->shape.dims[2] == width;
    Node *sum = is_whole ? build_sum(graph, image, 1, 3)
                         : sum_runs(graph, sum_runs(graph, image, 1, height), 2, width);
    return build_binary(graph, OP_MUL, sum, build_constant(graph, 1 / (double)(height * width)));
}

static Value op_avg_pool(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Window window = {.dilation = {1, 1}};
    Argument size = step_option(&step, "kernel_size"), stride = step_option(&step, "stride");
    torch_pair(py, size, 1, window.size);
    torch_pair(py, is_none(stride.value) ? size : stride, 1, window.stride);
    torch_pair(py, step_option(&step, "padding"), 0, window.padding);
    torch_require_none(py, step_option(&step, "divisor_override"));
    step_require_images(&step);
    step_require_room(&step, window);
    for (int axis = 0; axis < 2; axis++)
        if (window.padding[axis] || window.stride[axis] != window.size[axis] ||
            step.x->shape.dims[2 + axis] % window.size[axis])
            py_refuse(py, "an average pool's windows must tile its input");
    Node *y = average_tiles(step.graph, move_axis(step.graph, step.x, 1, 3), window.size[0],
                            window.size[1]);
    return step_result(&step, move_axis(step.graph, y, 3, 1), false);
}

// Windows of unequal sizes, as a product with their weights.
static Node *average_unevenly(Graph *graph, Node *image, int axis, int64_t outputs) {
    int64_t inputs = image->shape.dims[axis];
    float *weights = NEW_ARRAY(graph->arena, float, outputs *inputs);
    for (int64_t out = 0; out < outputs; out++) {
        int64_t first = out * inputs / outputs, end = ((out + 1) * inputs + outputs - 1) / outputs;
        for (int64_t in = first; in < end; in++)
            weights[out * inputs + in] = 1 / (float)(end - first);
    }
    Node *table = build_table(graph, SHAPE(outputs, inputs), weights);
    return move_axis(graph, build_linear(graph, move_axis(graph, image, axis, 3), table), 3, axis);
}

static Value op_adaptive_avg_pool(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    step_require_images(&step);
    int size[2];
    torch_pair(py, step_option(&step, "output_size"), 1, size);
    Node *y = move_axis(step.graph, step.x, 1, 3);
    for (int axis = 0; axis < 2; axis++)
        if (y->shape.dims[axis + 1] % size[axis])
            y = average_unevenly(step.graph, y, axis + 1, size[axis]);
    y = average_tiles(step.graph, y, y->shape.dims[1] / size[0], y->shape.dims[2] / size[1]);
    return step_result(&step, move_axis(step.graph, y, 3, 1), false);
}

#define AVERAGE_OPTIONS                                                                            \
    "kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "               \
    "divisor_override=None"

void torch_install_pools(Python *py) {
    static const LayerRow layers[] = {
        LAYER("AvgPool2d", AVERAGE_OPTIONS, layer_init, op_avg_pool, 2),
        LAYER("AdaptiveAvgPool2d", "output_size", layer_init, op_adaptive_avg_pool, 2),
    };
    static const NativeRow functions[] = {
        {"avg_pool2d", "input, " AVERAGE_OPTIONS, op_avg_pool, 2},
        {"adaptive_avg_pool2d", "input, output_size", op_adaptive_avg_pool, 2},
    };
    torch_define_layers(py, torch_of(py)->module, layers, COUNT_OF(layers));
    PY_DEFINE(py, py_native_module(py, "torch.nn.functional"), functions, NATIVE_PURE);
}
