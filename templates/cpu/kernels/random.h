// Dropout's random numbers, a vector at a time.
#ifndef GRADCC_KERNELS_RANDOM_H
#define GRADCC_KERNELS_RANDOM_H

#include "dropout.h"
#include "vec.h"

// Uniform in [0,1), for the elements from `first` on.
INLINE vec vec_random(uint64_t key, size_t first) {
    uvec x = (uvec)ivec_count(first);
    DRAW_24_BITS(x, key);
    return vec_from_int((ivec)x) * 0x1p-24f;
}

#endif
