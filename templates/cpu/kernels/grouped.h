// What the depthwise and grouped convolutions share. They read images where they lie, with no
// border, and one template serves a convolution and its input gradient.
#ifndef GRADCC_KERNELS_GROUPED_H
#define GRADCC_KERNELS_GROUPED_H

#include "team.h"

// One direction of a window. A convolution's sources are the image's pixels, and its targets the
// output's; for the input gradient, `transposed`, it is the other way round.
typedef struct {
    int sources, stride, padding, dilation;
    bool transposed;
} Axis;

enum { NO_SOURCE = INT32_MIN };

// What `tap` brings to `target`, though that may lie outside the image. A stride leaves some taps
// of an input gradient with NO_SOURCE.
INLINE int source_of(Axis axis, int target, int tap) {
    int shift = tap * axis.dilation - axis.padding;
    if (!axis.transposed)
        return target * axis.stride + shift;
    return (target - shift) % axis.stride ? NO_SOURCE : (target - shift) / axis.stride;
}

INLINE bool is_inside(Axis axis, int source) {
    return source >= 0 && source < axis.sources;
}

// Where the sources of a tile of targets are counted from.
INLINE int tile_origin(Axis axis, int first_target) {
    return axis.transposed ? first_target / axis.stride : first_target * axis.stride;
}

// is_inside for `origin + offset`. With a constant offset, no test is left but at a tile's ends.
INLINE bool is_inside_tile(Axis axis, int origin, int last_origin, int offset) {
    return offset != NO_SOURCE && (offset >= 0 || origin + offset >= 0) &&
           (last_origin + offset < axis.sources || origin + offset < axis.sources);
}

// A group's square of weights has a diagonal for each k, that joins input i to output i ^ k.
INLINE vec across_diagonal(vec x, int k, int group) {
    return group == 1 ? x : vec_permute(x, ivec_count(0) ^ k);
}

// Lane i of the result is that of row (i ^ k) % group: a diagonal from rows, or a row from
// diagonals.
INLINE vec cross_rows(const float *rows, size_t pitch, int k, int group) {
    vec crossed = vec_load(rows);
    for (int row = 1; row < group; row++)
        crossed = vec_select(((ivec_count(0) ^ k) & (group - 1)) == row,
                             vec_load(rows + row * pitch), crossed);
    return crossed;
}

#endif
