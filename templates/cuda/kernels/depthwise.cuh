// A depthwise convolution has too little arithmetic for a product. A thread takes one vector of
// channels for a RUN of pixels along a row, and loads each pixel that they meet once.
#ifndef GRADCC_KERNELS_DEPTHWISE_CUH
#define GRADCC_KERNELS_DEPTHWISE_CUH

#include "image.cuh"

// Outside the row, a pixel inside it is read and dropped: a branch would keep loads from
// overlapping.
template <int WIDTH, int CHANNELS, class Row>
INLINE vec load_or_zero(Row row, unsigned x, int lanes) {
    vec value = vec_load(row + min(x, WIDTH - 1u) * CHANNELS, lanes);
    return vec_select(ivec(x < WIDTH), value, vec(0));
}

// How a run of pixels meets a row of the other image. A run of outputs meets inputs; BACKWARD, a
// run of inputs meets outputs, and RUN is a multiple of the stride.
template <int RUN, int KERNEL, int STRIDE, int PAD, int DILATION, bool BACKWARD> struct Sweep {
    static constexpr int REACH = (KERNEL - 1) * DILATION;
    static constexpr int FIRST = BACKWARD ? (PAD - REACH) / STRIDE : -PAD;
    static constexpr int LAST =
        BACKWARD ? (RUN - 1 + PAD) / STRIDE : (RUN - 1) * STRIDE + REACH - PAD;

    // Calls meet(pixel of the run, tap, value). `row` points to the thread's channels of the other
    // row's first pixel.
    template <int WIDTH, int CHANNELS, class Row, class Meet>
    static METHOD void along(Row row, unsigned run, int lanes, Meet meet) {
        UNROLL
        for (int at = FIRST; at <= LAST; at++) {
            unsigned x = run * (BACKWARD ? RUN / STRIDE : RUN * STRIDE) + at;
            vec value = load_or_zero<WIDTH, CHANNELS>(row, x, lanes);
            UNROLL
            for (int tap = 0; tap < KERNEL; tap++) {
                int shift = tap * DILATION - PAD;
                int pixel = BACKWARD ? at * STRIDE + shift : (at - shift) / STRIDE;
                if (pixel >= 0 && pixel < RUN && (BACKWARD || (at - shift) % STRIDE == 0))
                    meet(pixel, tap, value);
            }
        }
    }
};

#endif
