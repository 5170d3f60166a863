// Where a model's samples come from, and what they are.
#ifndef GRADCC_RUNTIME_CORE_SPLIT_H
#define GRADCC_RUNTIME_CORE_SPLIT_H

#include <stdbool.h>
#include <stdint.h>

// What the model's outputs say of a sample.
typedef enum {
    GC_CLASSIFY,    // the largest is its class
    GC_BINARY,      // the only one is a logit or a probability; its class is 0 or 1
    GC_REGRESS,     // the only one estimates its label, which is a float
    GC_RECONSTRUCT, // they are compared with the sample itself; it needs no label
} GcTask;

// ROW(kind, whether it is random when its chance is 1). Each is torchvision's, on a Pillow image.
#define GC_TRANSFORM_KINDS(ROW)                                                                    \
    ROW(RESIZE, false) /* a width of 0 makes `height` the shorter side */                          \
    ROW(CENTER_CROP, false)                                                                        \
    ROW(PAD, false)                                                                                \
    ROW(GRAYSCALE, false) /* 0 channels keeps their number */                                      \
    ROW(FLIP_HORIZONTAL, false)                                                                    \
    ROW(FLIP_VERTICAL, false)                                                                      \
    ROW(GROUP, false)          /* its chance is that of the `members` after it, together */        \
    ROW(EFFECT, false)         /* ranges: its amount */                                            \
    ROW(BLUR, true)            /* ranges: sigma, the radii in x and y */                           \
    ROW(RAND_AUGMENT, true)    /* one operation; ranges: its bin, the last bin */                  \
    ROW(TRIVIAL_AUGMENT, true) /* likewise, and stronger */                                        \
    ROW(RANDOM_CROP, true)                                                                         \
    ROW(RANDOM_RESIZED_CROP, true) /* ranges: area, aspect ratio */                                \
    ROW(ERASE, true)               /* likewise */                                                  \
    ROW(AFFINE, true)              /* degrees clockwise, shift x and y, scale, shear x and y */    \
    ROW(COLOR_JITTER, true)        /* brightness, contrast, saturation, hue */

typedef enum {
#define GC_ROW(kind, is_random) GC_##kind,
    GC_TRANSFORM_KINDS(GC_ROW)
#undef GC_ROW
} GcTransformKind;

// With Pillow's numbers.
typedef enum { GC_NEAREST, GC_LANCZOS, GC_BILINEAR, GC_BICUBIC, GC_BOX, GC_HAMMING } GcFilter;
typedef enum { GC_PAD_CONSTANT, GC_PAD_EDGE, GC_PAD_REFLECT, GC_PAD_SYMMETRIC } GcPadding;

typedef enum {
    GC_BRIGHTNESS,
    GC_CONTRAST,
    GC_SATURATION,
    GC_HUE,
    GC_SHARPNESS,
    GC_POSTERIZE,
    GC_SOLARIZE,
    GC_AUTOCONTRAST,
    GC_EQUALIZE,
} GcEffect;

enum { GC_RANGES = 6 };

// A step from an image of bytes to another. ToTensor and Normalize are in the model's graph.
typedef struct {
    GcTransformKind kind;
    int height, width, channels, members;
    int longest;  // Resize's max_size, or 0
    int edges[4]; // padding: left, top, right, bottom
    GcFilter filter;
    GcPadding padding;
    GcEffect effect;
    bool pads_if_needed;
    bool shears_from_corner; // rather than from the centre
    uint8_t fill[3];
    double chance;
    double ranges[GC_RANGES][2];
} GcTransform;

// A number that the model file computes from the count of some samples.
typedef struct {
    double (*of)(const void *context, double count);
    const void *context;
} GcBound;

// Part of the samples: those listed, or a stretch of them, perhaps in random_split's order.
typedef struct {
    const int32_t *indices;
    int32_t index_count;
    bool permutes;
    uint64_t seed;
    int64_t skipped_words;     // that the generator has given since it was seeded
    GcBound first, end, total; // `total` is the count that it must be taken from
} GcSubset;

typedef struct {
    bool present;
    const char *dataset; // torchvision's class, "MNIST"; null if only --data can name the data
    const char *root;
    bool train_files; // train-*, not t10k-*
    bool shuffle, drop_last;
    int classes;             // how many the compiler found in the data and sized the model by; or 0
    const GcSubset *subsets; // each is of the one before
    const GcTransform *transforms;
    int subset_count, transform_count;
} GcSplit;

#endif
