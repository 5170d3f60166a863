// interpolate and Upsample. Each axis is resized by itself: by repeating its elements, or else by
// a product with a table of weights.
#include "frontend/torch/ops.h"

#include <math.h>
#include <string.h>

typedef enum { MODE_NEAREST, MODE_NEAREST_EXACT, MODE_LINEAR, MODE_CUBIC, MODE_AREA } Mode;

typedef struct {
    Mode mode;
    bool aligns_corners;
    int size[2];
    double factor[2]; // 0 if the sizes alone count
} Resizing;

static Mode read_mode(const Step *step, int axes) {
    const char *names[] = {"nearest", "nearest-exact", axes == 2 ? "bilinear" : "linear",
                           axes == 2 ? "bicubic" : "linear", "area"};
    Argument mode = step_option(step, "mode");
    const char *name = py_text(step->py, mode.value, "mode");
    for (int at = 0; at < COUNT_OF(names); at++)
        if (!strcmp(name, names[at]))
            return at;
    py_refuse_at(step->py, mode.span,
                 "mode '%s' does not fit an input of %s; use 'nearest' or '%s'", name,
                 step_input_text(step), names[MODE_LINEAR]);
}

static Resizing read_resizing(const Step *step, int axes, const Node *images) {
    Python *py = step->py;
    Resizing resizing = {
        read_mode(step, axes), torch_flag(py, step_option(step, "align_corners")), {1, 1}, {0, 0}};
    Argument size = step_option(step, "size"), factor = step_option(step, "scale_factor");
    if (is_none(size.value) == is_none(factor.value))
        py_refuse(py, "%s needs either size or scale_factor", step->name);
    if (torch_flag(py, py_argument(step->call, "antialias")))
        py_refuse(py, "antialias=True is not supported; remove it, or use mode='area'");
    if (!is_none(size.value)) {
        window_option(py, size, axes, 1, resizing.size);
        return resizing;
    }
    Value given = py_known(py, factor.value);
    if (is_sequence(given) && given.list->values.count != axes)
        py_refuse_at(py, factor.span, "scale_factor must be one number, or one for each dimension");
    for (int axis = 2 - axes; axis < 2; axis++) {
        factor.value = is_sequence(given) ? given.list->values.items[axis - (2 - axes)] : given;
        double length = (double)images->shape.dims[axis + 1];
        double scale = torch_float(py, factor, 1 / length, MAX_ELEMENTS / length);
        resizing.size[axis] = (int)fmax(1, floor(length * scale));
        if (!torch_flag(py, step_option(step, "recompute_scale_factor")))
            resizing.factor[axis] = scale;
    }
    return resizing;
}

static double cubic_weight(double distance) {
    const double a = -0.75;
    return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                         : a * (((distance - 5) * distance + 8) * distance - 4);
}

static void add_weight(float *row, int64_t inputs, int64_t at, double weight) {
    row[at < 0 ? 0 : at < inputs ? at : inputs - 1] += (float)weight;
}

// Positions are worked out in single precision, as PyTorch's are.
static void fill_row(const Resizing *resizing, int axis, int64_t inputs, int out, float *row) {
    int outputs = resizing->size[axis];
    float scale = resizing->factor[axis] > 0 ? (float)(1 / resizing->factor[axis])
                                             : (float)inputs / (float)outputs;
    if (resizing->mode <= MODE_NEAREST_EXACT) {
        float place = ((float)out + (resizing->mode == MODE_NEAREST_EXACT ? 0.5F : 0)) * scale;
        add_weight(row, inputs, (int64_t)place, 1);
        return;
    }
    double place = resizing->aligns_corners
                       ? (outputs > 1 ? (double)out * (double)(inputs - 1) / (outputs - 1) : 0)
                       : scale * (out + 0.5) - 0.5;
    int64_t below = (int64_t)floor(place), reach = resizing->mode == MODE_CUBIC ? 2 : 1;
    for (int64_t at = below + 1 - reach; at <= below + reach; at++) {
        double distance = fabs(place - (double)at);
        add_weight(row, inputs, at, reach == 2 ? cubic_weight(distance) : 1 - distance);
    }
}

static Node *resize_axis(const Step *step, const Resizing *resizing, Node *images, int axis) {
    int64_t inputs = images->shape.dims[axis + 1], outputs = resizing->size[axis];
    bool is_even = resizing->factor[axis] == floor(resizing->factor[axis]);
    if (inputs == outputs ||
        (resizing->mode <= MODE_NEAREST_EXACT && is_even && outputs % inputs == 0))
        return build_repeat(step->graph, images, axis + 1, outputs / inputs);
    float *weights = constant_table(step->py, outputs * inputs);
    for (int out = 0; out < outputs; out++)
        fill_row(resizing, axis, inputs, out, weights + out * inputs);
    return build_mix(step->graph, images, axis + 1, weights, outputs);
}

static Value op_interpolate(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    int axes = step.x->shape.rank == 3 ? 1 : 2;
    Node *y = step_images(&step, axes, false);
    Resizing resizing = read_resizing(&step, axes, y);
    y = resizing.mode == MODE_AREA
            ? step_adaptive_average(&step, y, resizing.size)
            : resize_axis(&step, &resizing, resize_axis(&step, &resizing, y, 1), 0);
    return step_images_result(&step, y, axes);
}

// The variant is true for bilinear.
static Value fixed_mode_init(Python *py, const Call *call) {
    layer_init(py, call);
    py_store_attribute(py, ARG(0), "mode", py_str(VARIANT ? "bilinear" : "nearest"));
    py_store_attribute(py, ARG(0), "align_corners", BOOL_VALUE(VARIANT));
    py_store_attribute(py, ARG(0), "recompute_scale_factor", NONE);
    return NONE;
}

#define SIZES "size=None, scale_factor=None"
#define OPTIONS SIZES ", mode='nearest', align_corners=None, recompute_scale_factor=None"

void torch_install_resizing(Python *py) {
    static const LayerRow layers[] = {
        LAYER("Upsample", OPTIONS, layer_init, op_interpolate, 0),
        LAYER("UpsamplingNearest2d", SIZES, fixed_mode_init, op_interpolate, false),
        LAYER("UpsamplingBilinear2d", SIZES, fixed_mode_init, op_interpolate, true),
    };
    static const NativeRow functional[] = {
        {"interpolate", "input, " OPTIONS ", antialias=False", op_interpolate, 0},
        {"upsample", "input, " OPTIONS, op_interpolate, 0},
    };
    DEFINE_LAYERS(py, torch_of(py)->module, layers);
    DEFINE_OPS(py, IN_FUNCTIONAL, functional);
}
