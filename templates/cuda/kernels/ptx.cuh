// The only device code that differs between a GPU (nvcc, sm_80 and later) and the simulator, whose
// versions of these functions are in sim/device.cuh.
//
// Beside them, kernels may use __global__, __device__, __launch_bounds__, __restrict__, threadIdx,
// blockIdx, blockDim, gridDim, float2, float4, uint2, uint4, their make_ functions, min, max and
// <math.h>. They declare no __shared__ variable (see shared_memory), and the host launches them
// with cudaLaunchKernel on a typed pointer, since <<<>>> isn't C++.
//
// For the simulator, compile sim/*.c as C11, and .cu files with `-x c++ -std=c++17
// -fno-strict-aliasing` and sim/ on the include path, where they find its <cuda_runtime.h>.
#ifndef GRADCC_KERNELS_PTX_CUH
#define GRADCC_KERNELS_PTX_CUH

#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

#define DEVICE static __device__ __forceinline__

enum { WARP = 32 };

#ifndef __CUDACC__
#include <device.cuh>
#else

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// Starts the definition of a constant array in global memory.
#define DEVICE_TABLE alignas(16) __device__ const

// The block's shared memory: as many bytes as the launch asked for, aligned to 16, with no
// defined content.
DEVICE char *shared_memory() {
    extern __shared__ __align__(16) char dynamic_shared[];
    return dynamic_shared;
}

// Barriers. Every thread of the block must reach the same call, so none may have returned.

DEVICE void block_barrier() {
    __syncthreads();
}

// A barrier that also tells whether any thread's `vote` is set.
DEVICE bool block_any(bool vote) {
    return __syncthreads_or(vote);
}

// Warp collectives: these, load_matrices and mma. All 32 lanes must reach the same call.

// Orders the lanes' memory accesses.
DEVICE void warp_barrier() {
    __syncwarp();
}

// Bit i is lane i's vote.
DEVICE uint32_t warp_ballot(bool vote) {
    return __ballot_sync(~0u, vote);
}

// The value of lane `source`, which is below 32. T is float, int or uint32_t.
template <class T> DEVICE T shuffle(T value, int source) {
    return __shfl_sync(~0u, value, source);
}

// The value of the lane whose index is this one's xor `mask`.
template <class T> DEVICE T shuffle_xor(T value, int mask) {
    return __shfl_xor_sync(~0u, value, mask);
}

// Between blocks. See is_last_block.

// Orders this thread's accesses to global memory, as the whole device sees them.
DEVICE void device_fence() {
    __threadfence();
}

// Atomically returns the counter and advances it, from count - 1 back to 0.
DEVICE uint32_t take_ticket(uint32_t *counter, uint32_t count) {
    return atomicInc(counter, count - 1);
}

// Reads global memory past the L1 cache, for what another block of this launch wrote.
// T is float, float2, float4, int or uint32_t.
template <class T> DEVICE T load_coherent(const T *from) {
    return __ldcg(from);
}

// Reads global memory that nothing writes during this launch.
template <class T> DEVICE T load_constant(const T *from) {
    return __ldg(from);
}

// Asynchronous copies from global to shared memory.

DEVICE uint32_t shared_address(const void *pointer) {
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

// Starts to fill BYTES (4, 8 or 16) at `to` with the first `valid_bytes` at `from`, and zeros after
// them. Both are aligned to BYTES, and `from` points into an allocation even if no byte is valid.
// A copy of 16 bytes passes the L1 cache by, unless they will be READ_AGAIN.
template <int BYTES, bool READ_AGAIN = false>
DEVICE void copy_async(void *to, const void *from, int valid_bytes = BYTES) {
    static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16, "cp.async has no such size");
    size_t global = __cvta_generic_to_global(from);
    if (BYTES == 16 && !READ_AGAIN)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                     "l"(global), "r"(valid_bytes)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)),
                     "l"(global), "n"(BYTES), "r"(valid_bytes)
                     : "memory");
}

// Makes a group, which may be empty, of this thread's copies since the last group.
DEVICE void commit_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all but this thread's newest PENDING groups. Other threads may read the data only
// after a barrier that follows.
template <int PENDING> DEVICE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Tensor cores. In the layouts below, g = lane / 4 and t = lane % 4.

// ldmatrix: loads COUNT (1, 2 or 4) matrices of 8 rows of 16 bytes from shared memory. Lane
// 8 * m + r gives the address of row r of matrix m, aligned to 16; later lanes' are ignored.
// out[m] is 32-bit word t of row g: one float, or the 16-bit elements 2t (low half) and 2t + 1.
template <int COUNT> DEVICE void load_matrices(uint32_t (&out)[COUNT], const void *row) {
    static_assert(COUNT == 1 || COUNT == 2 || COUNT == 4, "ldmatrix has no such count");
    if constexpr (COUNT == 1)
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                     : "=r"(out[0])
                     : "r"(shared_address(row))
                     : "memory");
    else if constexpr (COUNT == 2)
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(out[0]), "=r"(out[1])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                     : "r"(shared_address(row))
                     : "memory");
}

// The same for 16-bit elements only, transposed: out[m] is element g of rows 2t (low) and 2t + 1.
template <int COUNT> DEVICE void load_matrices_transposed(uint32_t (&out)[COUNT], const void *row) {
    static_assert(COUNT == 1 || COUNT == 2 || COUNT == 4, "ldmatrix has no such count");
    if constexpr (COUNT == 1)
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];"
                     : "=r"(out[0])
                     : "r"(shared_address(row))
                     : "memory");
    else if constexpr (COUNT == 2)
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                     : "=r"(out[0]), "=r"(out[1])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                     : "r"(shared_address(row))
                     : "memory");
}

// C[16][8] += A[16][8] * B[8][8]. The low 13 bits of each input are ignored, so round with to_tf32.
//   a = A[g][t], A[g + 8][t], A[g][t + 4], A[g + 8][t + 4]
//   b = B[t][g], B[t + 4][g]
//   c = C[g][2t], C[g][2t + 1], C[g + 8][2t], C[g + 8][2t + 1]
DEVICE void mma_tf32(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// C[16][8] += A[16][16] * B[16][8]. Each word holds the element named (low half) and the next
// along K; c is as above.
//   a = A[g][2t], A[g + 8][2t], A[g][2t + 8], A[g + 8][2t + 8]
//   b = B[2t][g], B[2t + 8][g]
DEVICE void mma_bf16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Conversions. NaN stays NaN.

// Rounds to 10 bits of fraction, ties away from zero. Only mma_tf32 may read the low 13 bits.
DEVICE uint32_t to_tf32(float x) {
    uint32_t bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return bits;
}

// Rounds both to bf16, ties to even.
DEVICE uint32_t pack_bf16(float low, float high) {
    uint32_t bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

DEVICE uint32_t float_bits(float x) {
    return __float_as_uint(x);
}

DEVICE float float_from_bits(uint32_t bits) {
    return __uint_as_float(bits);
}

#endif

// The rest is the same on both.

DEVICE float low_bf16(uint32_t pair) {
    return float_from_bits(pair << 16);
}

DEVICE float high_bf16(uint32_t pair) {
    return float_from_bits(pair & 0xFFFF0000u);
}

// Blocks are one-dimensional.
DEVICE int thread_index() {
    return (int)threadIdx.x;
}

DEVICE int lane_index() {
    return (int)(threadIdx.x % WARP);
}

DEVICE int warp_index() {
    return (int)(threadIdx.x / WARP);
}

// True in the last of `blocks` blocks to call this with `counter`, which starts and ends at zero.
// That block may then read, with load_coherent, what the others wrote before their call.
// It is a barrier.
DEVICE bool is_last_block(uint32_t *counter, uint32_t blocks) {
    device_fence();
    block_barrier();
    bool last = false;
    if (thread_index() == 0) {
        device_fence();
        last = take_ticket(counter, blocks) == blocks - 1;
        device_fence();
    }
    return block_any(last);
}

#endif
