// Reads the arguments of each transform that works on pixels.
#include "frontend/torch/transforms.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_SIDE = 1 << 15 };

static Argument option(const StepReader *reader, const char *name) {
    return torch_option(reader->py, reader->transform, name);
}

// One number, or a sequence of `counts` of them, which is a set of bits. Returns how many.
static int read_numbers(Python *py, Argument argument, unsigned counts, double least, double most,
                        double *numbers) {
    py->at.span = argument.span;
    Value given = py_known(py, argument.value);
    ValueList items = is_sequence(given) ? given.list->values : (ValueList){&given, 1, 1};
    if (items.count > 4 || !(counts >> items.count & 1))
        py_refuse(py, "%s can't have %d value%s; see torchvision's documentation", argument.name,
                  items.count, items.count == 1 ? "" : "s");
    for (int at = 0; at < items.count; at++) {
        argument.value = items.items[at];
        numbers[at] = torch_float(py, argument, least, most);
    }
    return items.count;
}

enum { ONE = 1 << 1, TWO = 1 << 2, THREE = 1 << 3, FOUR = 1 << 4 };

static void read_range(Python *py, Argument argument, double least, double most, double range[2]) {
    read_numbers(py, argument, TWO, least, most, range);
    if (range[0] > range[1])
        py_refuse(py, "%s must have its smaller value first", argument.name);
}

// Two numbers, or one that says how far to go each way from `centre`.
static void read_spread(Python *py, Argument argument, double centre, double least, double most,
                        double range[2]) {
    range[0] = range[1] = centre;
    if (is_sequence(py_known(py, argument.value))) {
        read_range(py, argument, least, most, range);
    } else if (!is_none(argument.value)) {
        double spread = torch_float(py, argument, 0, most - centre);
        range[0] = fmax(centre - spread, least);
        range[1] = centre + spread;
    }
}

static GcTransform sized(const StepReader *reader, GcTransformKind kind) {
    double size[2];
    int count = read_numbers(reader->py, option(reader, "size"), ONE | TWO, 1, LONGEST_SIDE, size);
    GcTransform step = {.kind = kind, .height = (int)size[0], .chance = 1};
    step.width = count == 2 ? (int)size[1] : kind == GC_RESIZE ? 0 : step.height;
    return step;
}

// An InterpolationMode, which is its name here, or one of Pillow's constants.
static GcFilter read_filter(StepReader *reader) {
    static const char *const names[] = {"nearest", "lanczos", "bilinear",
                                        "bicubic", "box",     "hamming"};
    Argument argument = option(reader, "interpolation");
    Value given = argument.value;
    const char *name = given.kind == VALUE_STR ? given.text : "";
    if (is_unknown(given) && given.unknown->is_name && !strncmp(given.unknown->name, "PIL.", 4))
        name = given.unknown->attribute;
    for (int at = 0; at < COUNT_OF(names); at++)
        if (!strcasecmp(name, names[at]))
            return (GcFilter)at;
    if (!strcmp(name, "nearest-exact") && !reader->on_tensor)
        return GC_NEAREST;
    return (GcFilter)torch_int(reader->py, argument, GC_NEAREST, GC_HAMMING);
}

static void read_fill(StepReader *reader, const char *name, GcTransform *step) {
    Argument argument = option(reader, name);
    double fill[3] = {0};
    int count = is_none(argument.value)
                    ? 1
                    : read_numbers(reader->py, argument, ONE | THREE, -INFINITY, INFINITY, fill);
    for (int c = 0; c < 3; c++) {
        double byte = (fill[count == 3 ? c : 0] - reader->shift[c]) / reader->scale[c];
        if (!(byte > -0.5 && byte < UINT8_MAX + 0.5))
            py_refuse_at(reader->py, argument.span, "%s must be a value that a pixel can have",
                         name);
        step->fill[c] = (uint8_t)lround(byte);
        reader->is_exact &= fabs(byte - step->fill[c]) < 1e-4;
    }
}

static void read_padding(StepReader *reader, GcTransform *step) {
    static const char *const modes[] = {"constant", "edge", "reflect", "symmetric"};
    Python *py = reader->py;
    Argument padding = option(reader, "padding"), mode = option(reader, "padding_mode");
    double edges[4] = {0};
    int count = is_none(padding.value)
                    ? 1
                    : read_numbers(py, padding, ONE | TWO | FOUR, 0, LONGEST_SIDE, edges);
    for (int at = 0; at < 4; at++)
        step->edges[at] = (int)edges[at % count];
    py->at.span = mode.span;
    const char *name = py_text(py, mode.value, mode.name);
    while (strcmp(name, modes[step->padding]) != 0)
        if (step->padding++ == GC_PAD_SYMMETRIC)
            py_refuse(py, "padding_mode must be constant, edge, reflect or symmetric");
    if (step->padding == GC_PAD_CONSTANT && (!is_none(padding.value) || step->pads_if_needed))
        read_fill(reader, "fill", step);
}

static void read_resampling(StepReader *reader, GcTransform *step) {
    step->filter = read_filter(reader);
    reader->is_exact = false;
    Argument antialias = option(reader, "antialias");
    if (reader->on_tensor && (step->filter == GC_NEAREST || !torch_flag(reader->py, antialias)))
        py_refuse_at(reader->py, antialias.span,
                     "a tensor can be resized only as an image is, with antialiasing; put this "
                     "before ToTensor");
}

static GcTransform read_resize(StepReader *reader) {
    GcTransform step = sized(reader, GC_RESIZE);
    read_resampling(reader, &step);
    Argument longest = option(reader, "max_size");
    if (step.width)
        torch_require_none(reader->py, longest);
    if (!is_none(longest.value))
        step.longest = (int)torch_int(reader->py, longest, step.height + 1, LONGEST_SIDE);
    return step;
}

static GcTransform read_center_crop(StepReader *reader) {
    return sized(reader, GC_CENTER_CROP);
}

static GcTransform read_random_crop(StepReader *reader) {
    GcTransform step = sized(reader, GC_RANDOM_CROP);
    step.pads_if_needed = torch_flag(reader->py, option(reader, "pad_if_needed"));
    read_padding(reader, &step);
    return step;
}

static GcTransform read_pad(StepReader *reader) {
    GcTransform step = {.kind = GC_PAD, .chance = 1};
    read_padding(reader, &step);
    return step;
}

static void read_window(const StepReader *reader, GcTransform *step) {
    read_range(reader->py, option(reader, "scale"), 0, LONGEST_SIDE, step->ranges[0]);
    read_range(reader->py, option(reader, "ratio"), 1.0 / LONGEST_SIDE, LONGEST_SIDE,
               step->ranges[1]);
}

static GcTransform read_random_resized_crop(StepReader *reader) {
    GcTransform step = sized(reader, GC_RANDOM_RESIZED_CROP);
    read_window(reader, &step);
    read_resampling(reader, &step);
    return step;
}

static GcTransform by_chance(const StepReader *reader, GcTransformKind kind) {
    return (GcTransform){.kind = kind,
                         .chance = torch_float(reader->py, option(reader, "p"), 0, 1)};
}

static GcTransform read_horizontal_flip(StepReader *reader) {
    return by_chance(reader, GC_FLIP_HORIZONTAL);
}

static GcTransform read_vertical_flip(StepReader *reader) {
    return by_chance(reader, GC_FLIP_VERTICAL);
}

static GcTransform read_erasing(StepReader *reader) {
    GcTransform step = by_chance(reader, GC_ERASE);
    Argument value = option(reader, "value");
    if (value.value.kind == VALUE_STR)
        py_refuse_at(reader->py, value.span, "erasing with noise is not supported; give a number");
    read_window(reader, &step);
    read_fill(reader, "value", &step);
    return step;
}

static GcTransform read_grayscale(StepReader *reader) {
    Argument channels = option(reader, "num_output_channels");
    GcTransform step = {.kind = GC_GRAYSCALE, .chance = 1};
    step.channels = (int)torch_int(reader->py, channels, 1, 3);
    if (step.channels == 2)
        py_refuse_at(reader->py, channels.span, "num_output_channels must be 1 or 3");
    return step;
}

static GcTransform read_random_grayscale(StepReader *reader) {
    return by_chance(reader, GC_GRAYSCALE);
}

static GcTransform read_color_jitter(StepReader *reader) {
    static const char *const factors[] = {"brightness", "contrast", "saturation"};
    GcTransform step = {.kind = GC_COLOR_JITTER, .chance = 1};
    for (int at = 0; at < COUNT_OF(factors); at++)
        read_spread(reader->py, option(reader, factors[at]), 1, 0, UINT16_MAX, step.ranges[at]);
    read_spread(reader->py, option(reader, "hue"), 0, -0.5, 0.5, step.ranges[3]);
    return step;
}

static void read_warping(StepReader *reader, GcTransform *step) {
    step->filter = read_filter(reader);
    if (step->filter != GC_NEAREST && step->filter != GC_BILINEAR)
        py_refuse_at(reader->py, option(reader, "interpolation").span,
                     "this interpolation is not supported here; use NEAREST or BILINEAR");
    reader->is_exact &= step->filter == GC_NEAREST;
    read_fill(reader, "fill", step);
}

static GcTransform read_turning(StepReader *reader) {
    GcTransform step = {.kind = GC_AFFINE, .chance = 1, .ranges[3] = {1, 1}};
    read_spread(reader->py, option(reader, "degrees"), 0, -1e6, 1e6, step.ranges[0]);
    torch_require_none(reader->py, option(reader, "center"));
    read_warping(reader, &step);
    return step;
}

// It turns the other way from RandomAffine.
static GcTransform read_rotation(StepReader *reader) {
    GcTransform step = read_turning(reader);
    double least = step.ranges[0][0];
    step.ranges[0][0] = -step.ranges[0][1];
    step.ranges[0][1] = -least;
    Argument expand = option(reader, "expand");
    if (torch_flag(reader->py, expand))
        py_refuse_at(reader->py, expand.span,
                     "expand is not supported; put transforms.Pad before the rotation");
    return step;
}

static GcTransform read_affine(StepReader *reader) {
    Python *py = reader->py;
    GcTransform step = read_turning(reader);
    Argument translate = option(reader, "translate"), scale = option(reader, "scale");
    Argument shear = option(reader, "shear");
    double numbers[4] = {0};
    if (!is_none(translate.value))
        read_numbers(py, translate, TWO, 0, 1, numbers);
    for (int axis = 0; axis < 2; axis++)
        memcpy(step.ranges[1 + axis], (double[]){-numbers[axis], numbers[axis]},
               2 * sizeof(double));
    if (!is_none(scale.value))
        read_range(py, scale, 1e-3, 1e3, step.ranges[3]);
    if (!is_none(shear.value) && read_numbers(py, shear, ONE | TWO | FOUR, -89, 89, numbers) == 4)
        memcpy(step.ranges[4], numbers, sizeof numbers);
    else
        read_spread(py, shear, 0, -89, 89, step.ranges[4]);
    return step;
}

// Its constructor's variant is the effect, and it has at most one argument before its chance.
static GcTransform read_effect(StepReader *reader) {
    Python *py = reader->py;
    const Native *init = py_class_attribute(py, reader->transform.object->type, "__init__")->native;
    GcTransform step = by_chance(reader, GC_EFFECT);
    step.effect = (GcEffect)init->row->variant;
    if (init->signature.parameters.count < 3)
        return step;
    Argument amount = option(reader, init->signature.parameters.items[1].name);
    step.ranges[0][0] = step.effect == GC_POSTERIZE ? (double)torch_int(py, amount, 0, 8)
                                                    : torch_float(py, amount, 0, UINT16_MAX);
    if (step.effect == GC_SOLARIZE)
        step.ranges[0][0] /= reader->scale[0];
    return step;
}

static GcTransform read_blur(StepReader *reader) {
    Python *py = reader->py;
    GcTransform step = {.kind = GC_BLUR, .chance = 1};
    double sizes[2];
    int count = read_numbers(py, option(reader, "kernel_size"), ONE | TWO, 1, LONGEST_SIDE, sizes);
    for (int axis = 0; axis < 2; axis++)
        if (fmod(step.ranges[1][axis] = (sizes[axis % count] - 1) / 2, 1) != 0)
            py_refuse(py, "kernel_size must be odd");
    double *sigma = step.ranges[0];
    if (read_numbers(py, option(reader, "sigma"), ONE | TWO, 1e-6, LONGEST_SIDE, sigma) == 1)
        sigma[1] = sigma[0];
    reader->is_exact = false;
    return step;
}

static GcTransform read_trivial_augment(StepReader *reader) {
    GcTransform step = {.kind = GC_TRIVIAL_AUGMENT, .chance = 1};
    step.ranges[0][1] = step.ranges[1][0] =
        (double)torch_int(reader->py, option(reader, "num_magnitude_bins"), 2, UINT16_MAX) - 1;
    read_warping(reader, &step);
    return step;
}

static GcTransform read_rand_augment(StepReader *reader) {
    GcTransform step = read_trivial_augment(reader);
    step.kind = GC_RAND_AUGMENT;
    step.ranges[0][0] = step.ranges[0][1] =
        (double)torch_int(reader->py, option(reader, "magnitude"), 0, (int64_t)step.ranges[1][0]);
    reader->repeats = (int)torch_int(reader->py, option(reader, "num_ops"), 0, 64);
    return step;
}

#define EFFECT(name, parameters, effect)                                                           \
    { {name, "self, " parameters "p=0.5", NULL, effect}, read_effect, true }
#define POLICY "num_magnitude_bins=31, interpolation='nearest', fill=None"
#define ROW(name, parameters, read, changes_colours)                                               \
    { {name, "self, " parameters, NULL, 0}, read, changes_colours }
#define PADDING "fill=0, padding_mode='constant'"

const TransformRow pixel_transforms[] = {
    ROW("Resize", "size, interpolation='bilinear', max_size=None, antialias=True", read_resize,
        false),
    ROW("CenterCrop", "size", read_center_crop, false),
    ROW("RandomCrop", "size, padding=None, pad_if_needed=False, " PADDING, read_random_crop, false),
    ROW("Pad", "padding, " PADDING, read_pad, false),
    ROW("RandomResizedCrop",
        "size, scale=(0.08, 1.0), ratio=(3 / 4, 4 / 3), interpolation='bilinear', antialias=True",
        read_random_resized_crop, false),
    ROW("RandomHorizontalFlip", "p=0.5", read_horizontal_flip, false),
    ROW("RandomVerticalFlip", "p=0.5", read_vertical_flip, false),
    ROW("RandomErasing", "p=0.5, scale=(0.02, 0.33), ratio=(0.3, 3.3), value=0, inplace=False",
        read_erasing, false),
    ROW("RandomRotation", "degrees, interpolation='nearest', expand=False, center=None, fill=0",
        read_rotation, false),
    ROW("RandomAffine",
        "degrees, translate=None, scale=None, shear=None, interpolation='nearest', fill=0, "
        "center=None",
        read_affine, false),
    ROW("Grayscale", "num_output_channels=1", read_grayscale, true),
    ROW("RandomGrayscale", "p=0.1", read_random_grayscale, true),
    ROW("ColorJitter", "brightness=0, contrast=0, saturation=0, hue=0", read_color_jitter, true),
    ROW("GaussianBlur", "kernel_size, sigma=(0.1, 2.0)", read_blur, false),
    ROW("RandAugment", "num_ops=2, magnitude=9, " POLICY, read_rand_augment, true),
    ROW("TrivialAugmentWide", POLICY, read_trivial_augment, true),
    EFFECT("RandomAdjustSharpness", "sharpness_factor, ", GC_SHARPNESS),
    EFFECT("RandomPosterize", "bits, ", GC_POSTERIZE),
    EFFECT("RandomSolarize", "threshold, ", GC_SOLARIZE),
    EFFECT("RandomInvert", "", GC_SOLARIZE),
    EFFECT("RandomAutocontrast", "", GC_AUTOCONTRAST),
    EFFECT("RandomEqualize", "", GC_EQUALIZE),
};
const int pixel_transform_count = COUNT_OF(pixel_transforms);
