// A kernel that only multiplies, in registers: its rate is the peak that products are held against.
#ifndef GRADCC_KERNELS_BUSY_CUH
#define GRADCC_KERNELS_BUSY_CUH

#include "tiling.cuh"

enum { BUSY_ROUNDS = 1024, BUSY_CHAINS = 8 };

// Of one block.
template <int PRECISION>
constexpr double BUSY_FLOPS = 2.0 * BUSY_ROUNDS *BUSY_CHAINS *WARPS *(PRECISION == FP32 ? 4 * WARP
                                                                      : PRECISION == TF32
                                                                          ? 16 * 8 * 8
                                                                          : 16 * 8 * 16);

template <int PRECISION, class Step> __global__ void busy_kernel(Step step) {
    float sums[BUSY_CHAINS][4], x = 1.0f / (float)(2 + thread_index()), total = 0;
    UNROLL
    for (int i = 0; i < 4 * BUSY_CHAINS; i++)
        sums[i / 4][i % 4] = (float)i;
    const uint32_t bits = float_bits(x) & 0xFFFF0000u, a[4] = {bits, bits, bits, bits};
    const uint32_t b[2] = {bits, bits};
    UNROLL_SOME
    for (int round = 0; round < BUSY_ROUNDS; round++) {
        UNROLL
        for (auto &chain : sums) {
            if constexpr (PRECISION == TF32) {
                mma_tf32(chain, a, b);
            } else if constexpr (PRECISION == BF16) {
                mma_bf16(chain, a, b);
            } else {
                UNROLL
                for (float &sum : chain)
                    sum = sum * x + x;
            }
        }
    }
    UNROLL
    for (int i = 0; i < 4 * BUSY_CHAINS; i++)
        total += sums[i / 4][i % 4];
    if (total < 0) // never, but the compiler can't tell
        *(float *)step.workspace = total;
}

#endif
