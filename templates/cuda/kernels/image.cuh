// Finding pixels. Coordinates are unsigned and wrap, so one comparison tells whether a pixel is in
// the image or in its padding.
#ifndef GRADCC_KERNELS_IMAGE_CUH
#define GRADCC_KERNELS_IMAGE_CUH

#include "product.cuh"

struct Pixel {
    unsigned image, y, x;
};

INLINE Pixel pixel_at(unsigned index, unsigned height, unsigned width) {
    return {index / (height * width), index / width % height, index % width};
}

INLINE unsigned pixel_index(Pixel pixel, unsigned height, unsigned width) {
    return (pixel.image * height + pixel.y) * width + pixel.x;
}

// The pixel in a cell of a pool's window, where the windows lie side by side.
INLINE Pixel cell_of(Pixel window, unsigned cell, unsigned height, unsigned width) {
    return {window.image, window.y * height + cell / width, window.x * width + cell % width};
}

// A convolution's image as a matrix that is never stored: a row for each output pixel, which holds
// the patch under the window, in the weight's order. A patch takes `taken` of a pixel's channels.
struct Patches {
    unsigned height, width, channels, taken, kernel_w;
    unsigned stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w;

    METHOD Element find(Pixel out, unsigned k) const {
        unsigned tap = k / taken;
        Pixel corner = {out.image, out.y * stride_h - pad_h, out.x * stride_w - pad_w};
        Pixel within = {0, tap / kernel_w * dilation_h, tap % kernel_w * dilation_w};
        return {pixel_index(corner, height, width) * channels +
                    (pixel_index(within, height, width) * channels + k % taken),
                (!pad_h || corner.y + within.y < height) &&
                    (!pad_w || corner.x + within.x < width)};
    }
};

// A grouped convolution is a product for each BUNDLE of groups: enough of them to fill a tile. Its
// weight is then a matrix with blocks along the diagonal, and zeros that are never stored.
template <int ALL_CHANNELS, int ALL_OUTPUTS, int TAPS, int GROUPS, int BUNDLE> struct Bundle {
    static constexpr int COUNT = GROUPS / BUNDLE;
    static constexpr int CHANNELS = ALL_CHANNELS / COUNT, OUTPUTS = ALL_OUTPUTS / COUNT;
    static constexpr int GROUP_CHANNELS = CHANNELS / BUNDLE, GROUP_OUTPUTS = OUTPUTS / BUNDLE;
    static constexpr int PATCH = TAPS * CHANNELS;
    // With groups, the weight is [KH,KW,GROUP_CHANNELS,ALL_OUTPUTS] rather than [OUTPUTS,PATCH].
    static constexpr bool OUT_LAST = GROUPS > 1;

    // Of such a weight: the row for element k of a patch, which exists if that meets the output.
    static METHOD Element weight_row(unsigned output, unsigned k) {
        return {k / CHANNELS * GROUP_CHANNELS + k % GROUP_CHANNELS,
                k % CHANNELS / GROUP_CHANNELS == output / GROUP_OUTPUTS || BUNDLE == 1};
    }
    static METHOD Element weight(unsigned bundle, unsigned output, unsigned k) {
        if (!OUT_LAST)
            return {output * PATCH + k, true};
        Element row = weight_row(output, k);
        return {row.offset * ALL_OUTPUTS + bundle * OUTPUTS + output, row.exists};
    }
};

// From the constants of the template that they are used in.
#define BUNDLES Bundle<CHANNELS, OUTPUTS, KERNEL_H * KERNEL_W, GROUPS, BUNDLE>
#define PATCHES                                                                                    \
    (Patches{HEIGHT, WIDTH, CHANNELS, CHANNELS / GROUPS * BUNDLE, KERNEL_W, STRIDE_H, STRIDE_W,    \
             PAD_H, PAD_W, DILATION_H, DILATION_W})

// Along one axis of a strided convolution's input: the pixels that leave the same remainder by the
// stride meet the same taps, and no others.
struct Phase {
    unsigned first_pixel, first_tap, taps;
    unsigned first_output; // where that tap of that pixel went
};

// A phase's taps are TAP_STEP apart.
template <int KERNEL, int STRIDE, int PAD, int DILATION, int TAP_STEP>
INLINE Phase phase_of(unsigned pixel) {
    for (int tap = 0; tap < min(TAP_STEP, KERNEL); tap++) {
        int reach = (int)pixel + PAD - tap * DILATION;
        if (reach % STRIDE == 0)
            return {pixel, (unsigned)tap, (unsigned)DIVIDE_UP(KERNEL - tap, TAP_STEP),
                    (unsigned)(reach / STRIDE)};
    }
    return {pixel, 0, 0, 0};
}

// A pool window's maximum so far, and the cell that held it: the first of equals, the last NaN.
struct Maximum {
    vec value = -INFINITY;
    ivec winner = 0;
    bool is_empty = true;

    METHOD void consider(vec x, int cell) {
        ivec wins = (x > value) | vec_is_nan(x) | ivec(is_empty);
        is_empty = false;
        value = vec_select(wins, x, value);
        winner = vec_select(wins, ivec(cell), winner);
    }
};

#endif
