// Max, average and adaptive pools. A variant is the number of axes.
#include "frontend/python/packaged.h"
#include "frontend/torch/ops.h"

static Window read_window(const Step *step, int axes, const Node *images, bool is_dilated) {
    Python *py = step->py;
    Window window = {.dilation = {1, 1},
                     .ceil_mode = torch_flag(py, step_option(step, "ceil_mode"))};
    Argument size = step_option(step, "kernel_size"), stride = step_option(step, "stride");
    Argument padding = step_option(step, "padding");
    window_option(py, size, axes, 1, window.size);
    window_option(py, is_none(stride.value) ? size : stride, axes, 1, window.stride);
    window_option(py, padding, axes, 0, window.padding);
    if (is_dilated)
        window_option(py, step_option(step, "dilation"), axes, 1, window.dilation);
    step_require_room(step, images, window);
    bool overhangs = false;
    Window floored = window;
    floored.ceil_mode = 0;
    for (int axis = 0; axis < 2; axis++) {
        int64_t length = images->shape.dims[axis + 1];
        if (window.padding[axis] > window.size[axis] / 2)
            py_refuse_at(py, padding.span, "padding must be at most half of kernel_size");
        if (window.padding[axis] && window.dilation[axis] > length)
            py_refuse_at(py, padding.span, "a window could hold only padding; lower the dilation");
        overhangs |= window_count(window, axis, length) != window_count(floored, axis, length);
    }
    return overhangs ? window : floored;
}

static Value with_indices(Step *step, Value pooled, Window window) {
    Python *py = step->py;
    if (!torch_flag(py, step_option(step, "return_indices")))
        return pooled;
    bool tiles = step->x->shape.rank == 4 && !window.ceil_mode;
    for (int axis = 0; axis < 2; axis++)
        tiles &= window.size[axis] == window.stride[axis] && window.dilation[axis] == 1 &&
                 !window.padding[axis];
    Value indices =
        tiles ? PY_CALL(py, *dict_find_name(py, py_library(py, "_unpool"), "winners"), step->input,
                        pooled, PY_TUPLE(py, INT_VALUE(window.size[0]), INT_VALUE(window.size[1])))
              : tensor_unknown(py, "a pool's indices are supported only where its windows "
                                   "tile the images; to grow them again, use nn.Upsample");
    return PY_TUPLE(py, pooled, indices);
}

static Value op_max_pool(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Node *images = step_images(&step, VARIANT, true);
    Window window = read_window(&step, VARIANT, images, true);
    Node *y = build_max_pool(step.graph, images, window);
    return with_indices(&step, step_images_result(&step, y, VARIANT), window);
}

// Sums each run of `size` elements along an axis.
static Node *sum_runs(Graph *graph, Node *images, int axis, int64_t size) {
    Shape shape = images->shape, split = shape;
    shape.dims[axis] /= size;
    split.rank++;
    for (int at = axis; at < split.rank; at++)
        split.dims[at] = at == axis + 1 ? size : shape.dims[at - (at > axis)];
    if (size > 1)
        images = build_sum(graph, build_reshape(graph, images, split), axis + 1, axis + 2);
    return build_reshape(graph, images, shape);
}

static Node *sum_tiles(Graph *graph, Node *images, int64_t height, int64_t width) {
    if (images->shape.dims[1] == height && images->shape.dims[2] == width)
        return build_sum(graph, images, 1, 3);
    return sum_runs(graph, sum_runs(graph, images, 1, height), 2, width);
}

static Node *sum_windows(const Step *step, Node *images, Window window) {
    Graph *graph = step->graph;
    int64_t reach[2]; // how far the windows go past the images' end
    bool tiles = true;
    for (int axis = 0; axis < 2; axis++) {
        int64_t length = images->shape.dims[axis + 1], count = window_count(window, axis, length);
        reach[axis] =
            (count - 1) * window.stride[axis] + window.size[axis] - window.padding[axis] - length;
        tiles &= !window.padding[axis] && (count == 1 || window.stride[axis] == window.size[axis]);
    }
    for (int axis = 0; axis < 2; axis++) {
        int64_t added = reach[axis] - window.padding[axis];
        if (tiles || added > 0)
            images = step_pad(step, images, axis + 1, 0, added, "constant", 0);
    }
    if (tiles)
        return sum_tiles(graph, images, window.size[0], window.size[1]);
    int64_t channels = images->shape.dims[3];
    Shape shape = SHAPE(channels, window.size[0], window.size[1], 1);
    float *ones = constant_table(step->py, shape_elements(shape));
    for (int64_t at = 0; at < shape_elements(shape); at++)
        ones[at] = 1;
    window.ceil_mode = 0;
    return build_conv_as(
        graph, images, build_table(graph, shape, ones),
        (Attributes){.window = window, .groups = channels > 1 ? (int)channels : 0});
}

static int64_t cells_counted(Window window, int axis, int64_t length, int64_t at,
                             bool with_padding) {
    int64_t margin = with_padding ? window.padding[axis] : 0;
    int64_t first = at * window.stride[axis] - window.padding[axis],
            end = first + window.size[axis];
    return (end < length + margin ? end : length + margin) - (first > -margin ? first : -margin);
}

static Value op_avg_pool(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Node *images = step_images(&step, VARIANT, true);
    Window window = read_window(&step, VARIANT, images, false);
    Node *sums = sum_windows(&step, images, window);
    bool with_padding = torch_flag(py, step_option(&step, "count_include_pad"));
    Argument override = VARIANT == 2 ? step_option(&step, "divisor_override") : (Argument){0};
    int64_t divisor = is_none(override.value) ? 0 : torch_int(py, override, 1, INT32_MAX);
    Shape shape = SHAPE(sums->shape.dims[1], sums->shape.dims[2], 1);
    float *shares = constant_table(py, shape_elements(shape));
    bool all_equal = true;
    for (int64_t at = 0; at < shape_elements(shape); at++) {
        int64_t cells =
            cells_counted(window, 0, images->shape.dims[1], at / shape.dims[1], with_padding) *
            cells_counted(window, 1, images->shape.dims[2], at % shape.dims[1], with_padding);
        shares[at] = 1 / (float)(divisor ? divisor : cells);
        all_equal &= shares[at] == shares[0];
    }
    Node *share =
        all_equal ? build_constant(step.graph, shares[0]) : build_table(step.graph, shape, shares);
    return step_images_result(&step, build_binary(step.graph, OP_MUL, sums, share), VARIANT);
}

static void read_output_size(const Step *step, int axes, const Node *images, int size[2]) {
    Python *py = step->py;
    Argument given = step_option(step, "output_size");
    if (is_sequence(py_known(py, given.value))) {
        given.value = PY_CALL(py, CLASS_VALUE(py->types[VALUE_LIST]), given.value);
        ValueList items = given.value.list->values;
        for (int at = 0; at < items.count && items.count == axes; at++)
            if (is_none(items.items[at]))
                items.items[at] = INT_VALUE(images->shape.dims[3 - axes + at]);
    }
    window_option(py, given, axes, 1, size);
}

typedef struct {
    int64_t first, count;
} Cells;

static Cells adaptive_cells(int64_t inputs, int64_t outputs, int64_t at) {
    int64_t first = at * inputs / outputs;
    return (Cells){first, ((at + 1) * inputs + outputs - 1) / outputs - first};
}

Node *step_adaptive_average(const Step *step, Node *images, const int size[2]) {
    Graph *graph = step->graph;
    for (int axis = 0; axis < 2; axis++) {
        int64_t inputs = images->shape.dims[axis + 1], outputs = size[axis];
        if (outputs % inputs == 0) {
            images = build_repeat(graph, images, axis + 1, outputs / inputs);
        } else if (inputs % outputs) {
            float *weights = constant_table(step->py, outputs * inputs);
            for (int64_t out = 0; out < outputs; out++) {
                Cells cells = adaptive_cells(inputs, outputs, out);
                for (int64_t in = 0; in < cells.count; in++)
                    weights[out * inputs + cells.first + in] = 1 / (float)cells.count;
            }
            images = build_mix(graph, images, axis + 1, weights, outputs);
        }
    }
    int64_t height = images->shape.dims[1] / size[0], width = images->shape.dims[2] / size[1];
    return height * width == 1 ? images
                               : build_scaled(graph, sum_tiles(graph, images, height, width),
                                              1 / (double)(height * width));
}

static Value op_adaptive_avg_pool(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Node *images = step_images(&step, VARIANT, true);
    int size[2];
    read_output_size(&step, VARIANT, images, size);
    return step_images_result(&step, step_adaptive_average(&step, images, size), VARIANT);
}

static Node *adaptive_maxima(Graph *graph, Node *images, int axis, int outputs) {
    Node **parts = NEW_ARRAY(graph->arena, Node *, outputs);
    for (int out = 0; out < outputs; out++) {
        Cells cells = adaptive_cells(images->shape.dims[axis], outputs, out);
        Node *part =
            outputs == 1 ? images : build_slice(graph, images, axis, cells.first, 1, cells.count);
        parts[out] = build_greatest(graph, part, axis);
    }
    return build_join(graph, parts, outputs, axis);
}

static Value op_adaptive_max_pool(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Node *y = step_images(&step, VARIANT, true);
    int size[2];
    read_output_size(&step, VARIANT, y, size);
    int height = (int)y->shape.dims[1], width = (int)y->shape.dims[2];
    if (height % size[0] || width % size[1]) {
        // Along the rows first, so that the first of equal maxima wins.
        y = adaptive_maxima(step.graph, adaptive_maxima(step.graph, y, 2, size[1]), 1, size[0]);
    } else {
        height /= size[0], width /= size[1];
        y = build_max_pool(
            step.graph, y,
            (Window){.size = {height, width}, .stride = {height, width}, .dilation = {1, 1}});
    }
    return with_indices(&step, step_images_result(&step, y, VARIANT), (Window){0});
}

#define WINDOW "kernel_size, stride=None, padding=0, "
#define MAX_LAYER WINDOW "dilation=1, return_indices=False, ceil_mode=False"
#define MAX_FUNCTION "input, " WINDOW "dilation=1, ceil_mode=False, return_indices=False"
#define AVERAGE WINDOW "ceil_mode=False, count_include_pad=True"
#define ADAPTIVE_MAX "output_size, return_indices=False"

void torch_install_pools(Python *py) {
    static const LayerRow layers[] = {
        LAYER("MaxPool1d", MAX_LAYER, layer_init, op_max_pool, 1),
        LAYER("MaxPool2d", MAX_LAYER, layer_init, op_max_pool, 2),
        LAYER("AvgPool1d", AVERAGE, layer_init, op_avg_pool, 1),
        LAYER("AvgPool2d", AVERAGE ", divisor_override=None", layer_init, op_avg_pool, 2),
        LAYER("AdaptiveAvgPool1d", "output_size", layer_init, op_adaptive_avg_pool, 1),
        LAYER("AdaptiveAvgPool2d", "output_size", layer_init, op_adaptive_avg_pool, 2),
        LAYER("AdaptiveMaxPool1d", ADAPTIVE_MAX, layer_init, op_adaptive_max_pool, 1),
        LAYER("AdaptiveMaxPool2d", ADAPTIVE_MAX, layer_init, op_adaptive_max_pool, 2),
    };
    static const NativeRow shared[] = {
        {"max_pool1d", MAX_FUNCTION, op_max_pool, 1},
        {"max_pool2d", MAX_FUNCTION, op_max_pool, 2},
    };
    static const NativeRow functional[] = {
        {"avg_pool1d", "input, " AVERAGE, op_avg_pool, 1},
        {"avg_pool2d", "input, " AVERAGE ", divisor_override=None", op_avg_pool, 2},
        {"adaptive_avg_pool1d", "input, output_size", op_adaptive_avg_pool, 1},
        {"adaptive_avg_pool2d", "input, output_size", op_adaptive_avg_pool, 2},
        {"adaptive_max_pool1d", "input, " ADAPTIVE_MAX, op_adaptive_max_pool, 1},
        {"adaptive_max_pool2d", "input, " ADAPTIVE_MAX, op_adaptive_max_pool, 2},
    };
    DEFINE_LAYERS(py, torch_of(py)->module, layers);
    DEFINE_OPS(py, IN_TORCH | IN_FUNCTIONAL, shared);
    DEFINE_OPS(py, IN_FUNCTIONAL, functional);
}
