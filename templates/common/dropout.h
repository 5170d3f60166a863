// Random numbers as a function of the seed, the step, the layer and the element. They need no
// memory, are the same on every target, and the backward pass computes them again.
#ifndef GRADCC_KERNELS_DROPOUT_H
#define GRADCC_KERNELS_DROPOUT_H

#include <stdint.h>

// SplitMix64's output function.
static inline uint64_t scramble(uint64_t x) {
    x += UINT64_C(0x9E3779B97F4A7C15);
    x = (x ^ (x >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94D049BB133111EB);
    return x ^ (x >> 31);
}

static inline uint64_t random_key(uint64_t seed, double step, int stream) {
    return scramble(scramble(scramble(seed) + (uint64_t)step) + (uint64_t)stream);
}

// The key under which element i draws what element `skipped` + i does under `key`.
static inline uint64_t skip_elements(uint64_t key, uint64_t skipped) {
    return (key & ~UINT64_C(0xFFFFFFFF)) | (uint32_t)(key + skipped);
}

// Turns x, an element's number as a uint32_t or a vector of them, into 24 random bits. The key's
// second half enters between two rounds, so that no key's numbers are another's shifted along.
#define DRAW_24_BITS(x, key)                                                                       \
    do {                                                                                           \
        (x) += (uint32_t)(key);                                                                    \
        (x) = ((x) ^ ((x) >> 16)) * 0x85EBCA6Bu;                                                   \
        (x) = (((x) ^ ((x) >> 13)) + (uint32_t)((key) >> 32)) * 0xC2B2AE35u;                       \
        (x) = (((x) ^ ((x) >> 16)) * 0x9E3779B1u) >> 8;                                            \
    } while (0)

#endif
