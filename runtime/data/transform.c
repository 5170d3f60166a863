// What each transform draws, and from which distribution, is as torchvision documents it.
#include "runtime/data/transform.h"

#include "runtime/core/random.h"
#include "runtime/data/pixels/pixels.h"

#include <math.h>
#include <string.h>

enum { ATTEMPTS = 10 }; // at a random window that fits
enum { JITTERS = GC_HUE + 1 };

static const double RADIANS = 3.14159265358979323846 / 180;

GcImage *gc_easel_spare(GcEasel *easel) {
    return &easel->buffers[easel->image.pixels == easel->buffers[0].pixels];
}

void gc_easel_show(GcEasel *easel, const GcImage *image) {
    easel->image = *image;
    easel->image.capacity = 0;
}

void gc_easel_free(GcEasel *easel) {
    for (int i = 0; i < 3; i++)
        gc_image_free(&easel->buffers[i]);
}

static bool is_random(const GcTransform *transform) {
#define ROW(kind, random) random,
    static const bool by_kind[] = {GC_TRANSFORM_KINDS(ROW)};
#undef ROW
    return by_kind[transform->kind] || transform->chance < 1;
}

int gc_steady_transforms(const GcTransform *transforms, int count) {
    int steady = 0;
    while (steady < count && !is_random(&transforms[steady]))
        steady++;
    return steady;
}

static int scaled(int side, int times, int over) {
    return (int)fmin(fmax((double)side * times / over, 1), GC_MAX_PIXELS);
}

static GcImage resized_by_shorter_side(const GcTransform *transform, GcImage shape) {
    if (!shape.height)
        return shape;
    int *shorter = shape.width <= shape.height ? &shape.width : &shape.height;
    int *longer = shorter == &shape.width ? &shape.height : &shape.width;
    *longer = scaled(*longer, transform->height, *shorter);
    *shorter = transform->height;
    if (transform->longest && *longer > transform->longest) {
        *shorter = scaled(*shorter, transform->longest, *longer);
        *longer = transform->longest;
    }
    return shape;
}

GcImage gc_transformed_shape(const GcTransform *transform, GcImage shape) {
    const int *edges = transform->edges;
    if (transform->kind == GC_RESIZE && !transform->width)
        return resized_by_shorter_side(transform, shape);
    if (transform->height) {
        shape.height = transform->height;
        shape.width = transform->width;
    } else if (shape.height) {
        shape.height += edges[1] + edges[3];
        shape.width += edges[0] + edges[2];
    }
    shape.channels = transform->channels ? transform->channels : shape.channels;
    return shape;
}

typedef struct {
    uint64_t key, draws;
    bool is_plain; // crops then take the middle
} Dice;

static double uniform(Dice *dice, double low, double high) {
    return low + (high - low) * ((double)(gc_keyed_bits(dice->key, dice->draws++) >> 11) * 0x1p-53);
}

static double within(Dice *dice, const double range[2]) {
    return uniform(dice, range[0], range[1]);
}

// From 0 to `most`, both included.
static int up_to(Dice *dice, int most) {
    return (int)uniform(dice, 0, most + 1.0);
}

// Rounds a half to even when cropping, and pads more after than before.
static int centred(int side, int wanted) {
    return wanted > side ? -((wanted - side) / 2) : (int)nearbyint((side - wanted) / 2.0);
}

// The first place of a random crop along one axis, which is negative inside the padding.
static bool place_crop(const GcTransform *transform, Dice *dice, int side, int axis, int wanted,
                       int *first) {
    int before = transform->edges[axis], room = side + before + transform->edges[axis + 2] - wanted;
    if (room < 0 && transform->pads_if_needed) {
        room = -room;
        before += room;
    }
    *first = (room < 0 || dice->is_plain ? room / 2 : up_to(dice, room)) - before;
    return room >= 0;
}

// A window with the transform's ranges of area and of width over height, or its inverse.
static bool draw_window(const GcTransform *transform, Dice *dice, const GcImage *image,
                        GcWindow *window) {
    bool erases = transform->kind == GC_ERASE;
    const double *ratios = transform->ranges[1];
    for (int attempt = 0; !dice->is_plain && attempt < ATTEMPTS; attempt++) {
        double area = (double)image->height * image->width * within(dice, transform->ranges[0]);
        double ratio = exp((erases ? -1 : 1) * uniform(dice, log(ratios[0]), log(ratios[1])));
        double height = nearbyint(sqrt(area / ratio)), width = nearbyint(sqrt(area * ratio));
        if (height < !erases || width < !erases || height + erases > image->height ||
            width + erases > image->width)
            continue;
        *window = (GcWindow){.height = (int)height, .width = (int)width};
        window->top = up_to(dice, image->height - window->height);
        window->left = up_to(dice, image->width - window->width);
        return true;
    }
    return false;
}

// The largest window in the middle whose shape is within the range.
static GcWindow middle_window(const GcImage *image, const double ratios[2]) {
    int height = image->height, width = image->width;
    if ((double)width / height < ratios[0])
        height = (int)fmax(nearbyint(width / ratios[0]), 1);
    else if ((double)width / height > ratios[1])
        width = (int)fmax(nearbyint(height * ratios[1]), 1);
    return (GcWindow){(image->height - height) / 2, (image->width - width) / 2, height, width};
}

// Undoes a shear, a rotation and a scaling about the centre, and then a shift.
static void draw_matrix(const GcTransform *transform, Dice *dice, const GcImage *image,
                        double m[6]) {
    double drawn[GC_RANGES];
    for (int i = 0; i < GC_RANGES; i++)
        drawn[i] = within(dice, transform->ranges[i]);
    double angle = drawn[0] * RADIANS, scale = drawn[3];
    double slant = tan(drawn[4] * RADIANS), shear_y = drawn[5] * RADIANS;
    double along = cos(angle - shear_y) / cos(shear_y), down = sin(angle - shear_y) / cos(shear_y);
    m[0] = (cos(angle) - down * slant) / scale;
    m[1] = (sin(angle) + along * slant) / scale;
    m[3] = -down / scale;
    m[4] = along / scale;
    double middle = transform->shears_from_corner ? 0 : 0.5;
    double centre_x = image->width * middle, centre_y = image->height * middle;
    double x = -centre_x - nearbyint(drawn[1] * image->width);
    double y = -centre_y - nearbyint(drawn[2] * image->height);
    m[2] = m[0] * x + m[1] * y + centre_x;
    m[5] = m[3] * x + m[4] * y + centre_y;
}

static void jitter(const GcTransform *transform, Dice *dice, GcImage *image) {
    int32_t order[JITTERS];
    gc_shuffle(order, JITTERS, dice->key, 0);
    for (int i = 0; i < JITTERS; i++) {
        const double *range = transform->ranges[order[i]];
        double unchanged = order[i] != GC_HUE;
        if (range[0] != unchanged || range[1] != unchanged)
            gc_adjust(image, (GcEffect)order[i], within(dice, range));
    }
}

// torch.linspace(0, most, last + 1)[bin], to the bit: its rounding decides ties between bytes.
static double magnitude(float most, double bin, double last) {
    float step = most / (float)last;
    return bin < floor((last + 1) / 2) ? step * (float)bin : most - step * (float)(last - bin);
}

// One of RandAugment's fourteen operations, at a strength from 0 to 1. The first changes nothing.
static GcTransform draw_operation(const GcTransform *policy, Dice *dice, const GcImage *image) {
    enum { TURN = 1, SHIFT_X, SHIFT_Y, SHEAR_X, SHEAR_Y, FIRST_EFFECT, LAST = 13 };
    static const GcEffect effects[] = {GC_BRIGHTNESS, GC_CONTRAST, GC_SATURATION,   GC_SHARPNESS,
                                       GC_POSTERIZE,  GC_SOLARIZE, GC_AUTOCONTRAST, GC_EQUALIZE};
    bool wide = policy->kind == GC_TRIVIAL_AUGMENT;
    int operation = up_to(dice, LAST);
    const double *bins = policy->ranges[0];
    double bin = bins[0] + up_to(dice, (int)(bins[1] - bins[0])), last = policy->ranges[1][0];
    double strength = bin / last, sign = up_to(dice, 1) ? 1 : -1;
    double swing = sign * strength, amount = 0;
    GcTransform step = {.kind = GC_AFFINE, .filter = policy->filter, .ranges[3] = {1, 1}};
    memcpy(step.fill, policy->fill, sizeof step.fill);
    double *range = step.ranges[0];
    if (operation >= FIRST_EFFECT) {
        step.kind = GC_EFFECT;
        step.effect = effects[operation - FIRST_EFFECT];
        amount = step.effect == GC_POSTERIZE ? 8 - nearbyint(strength * (wide ? 6 : 4))
                 : step.effect == GC_SOLARIZE
                     ? UINT8_MAX * (1 - strength)
                     : 1 + sign * magnitude(wide ? 0.99F : 0.9F, bin, last);
    } else if (operation >= SHEAR_X) {
        step.shears_from_corner = true;
        range = step.ranges[operation];
        amount = atan(swing * (wide ? 0.99 : 0.3)) / RADIANS;
    } else if (operation >= SHIFT_X) {
        double side = operation == SHIFT_X ? image->width : image->height;
        range = step.ranges[operation - 1];
        amount = trunc(swing * (wide ? 32 : side * 150 / 331)) / side;
    } else if (operation == TURN) {
        amount = swing * (wide ? 135 : 30);
    }
    range[0] = range[1] = amount;
    return step;
}

static bool apply(const GcTransform *transform, Dice *dice, const GcImage *image, GcImage *result,
                  GcImage *scratch, GcError *error) {
    GcImage shape = gc_transformed_shape(transform, *image);
    GcWindow window = {-transform->edges[1], -transform->edges[0], shape.height, shape.width};
    GcWindow source = {0, 0, image->height, image->width};
    double matrix[6];
    switch (transform->kind) {
    case GC_RANDOM_RESIZED_CROP:
        if (!draw_window(transform, dice, image, &source))
            source = middle_window(image, transform->ranges[1]);
        // fall through
    case GC_RESIZE:
        return gc_resize(result, image, source, shape.height, shape.width, transform->filter,
                         scratch, error);
    case GC_GRAYSCALE:
        return gc_to_grey(result, image, shape.channels, error);
    case GC_FLIP_HORIZONTAL:
    case GC_FLIP_VERTICAL:
        return gc_flip(result, image, transform->kind == GC_FLIP_HORIZONTAL, error);
    case GC_AFFINE:
        draw_matrix(transform, dice, image, matrix);
        return gc_warp(result, image, matrix, transform->filter, transform->fill, error);
    case GC_EFFECT:
        return gc_apply_effect(result, image, transform->effect, transform->ranges[0][0], error);
    case GC_BLUR:
        return gc_blur(result, image, (int)transform->ranges[1][0], (int)transform->ranges[1][1],
                       within(dice, transform->ranges[0]), scratch, error);
    case GC_RAND_AUGMENT:
    case GC_TRIVIAL_AUGMENT: {
        GcTransform operation = draw_operation(transform, dice, image);
        return apply(&operation, dice, image, result, scratch, error);
    }
    case GC_CENTER_CROP:
        window.top = centred(image->height, shape.height);
        window.left = centred(image->width, shape.width);
        break;
    case GC_RANDOM_CROP:
        if (!place_crop(transform, dice, image->height, 1, shape.height, &window.top) ||
            !place_crop(transform, dice, image->width, 0, shape.width, &window.left))
            return GC_FAIL(error,
                           "at %dx%d it is too small for a RandomCrop of %dx%d; resize it first, "
                           "or pass pad_if_needed=True",
                           image->height, image->width, shape.height, shape.width);
        break;
    default:
        break;
    }
    if (!gc_crop(result, image, window, transform->padding, transform->fill, error))
        return false;
    if (transform->kind == GC_COLOR_JITTER)
        jitter(transform, dice, result);
    if (transform->kind == GC_ERASE && draw_window(transform, dice, result, &window))
        gc_paint(result, window, transform->fill);
    return true;
}

static bool changes_nothing(const GcTransform *transform, const GcImage *image) {
    GcImage shape = gc_transformed_shape(transform, *image);
    return transform->kind == GC_GROUP ||
           ((transform->kind == GC_RESIZE || transform->kind == GC_CENTER_CROP) &&
            shape.height == image->height && shape.width == image->width);
}

bool gc_transform(GcEasel *easel, const GcTransform *transforms, int first, int end,
                  const uint64_t *key, GcError *error) {
    for (int at = first; at < end; at++) {
        const GcTransform *transform = &transforms[at];
        Dice dice = {.key = key ? gc_keyed_bits(*key, (uint64_t)at) : 0, .is_plain = !key};
        bool applies = key ? uniform(&dice, 0, 1) < transform->chance
                           : !is_random(transform) || (transform->height && transform->chance == 1);
        if (!applies)
            at += transform->members;
        if (!applies || changes_nothing(transform, &easel->image))
            continue;
        GcImage *result = gc_easel_spare(easel);
        if (!apply(transform, &dice, &easel->image, result, &easel->buffers[2], error))
            return false;
        gc_easel_show(easel, result);
    }
    return true;
}
