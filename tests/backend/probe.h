// What probe.c and the tests agree on. A probe runs a compiled model on made-up samples, and
// writes floats: the tensors; each step's loss and correct count; the tensors again; and the same
// two numbers for each evaluated batch, followed by the outputs.
#ifndef GRADCC_TESTS_BACKEND_PROBE_H
#define GRADCC_TESTS_BACKEND_PROBE_H

#include <stdint.h>

// One full batch and a short one.
static inline int probe_samples(int batch) {
    return batch + (batch + 2) / 3;
}

enum { PROBE_BATCHES = 2 };

static inline uint32_t probe_hash(int64_t x) {
    uint64_t mixed = (uint64_t)(x + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return (uint32_t)(((mixed ^ (mixed >> 31)) * UINT64_C(0xD6E8FEB86659FD93)) >> 32);
}

// `percent_blank` of the pixels are zero, and the first of each sample always is.
static inline uint8_t probe_pixel(int64_t sample, int64_t at, int percent_blank) {
    uint32_t hash = probe_hash(sample << 24 | at);
    return at == 0 || (int)(hash % 100) < percent_blank ? 0 : (uint8_t)(hash >> 16);
}

static inline int32_t probe_label(int64_t sample, int classes) {
    return (int32_t)(probe_hash(~sample) % (uint32_t)classes);
}

#endif
