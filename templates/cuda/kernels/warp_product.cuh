// A warp's part of a matrix product: from two panels in shared memory into registers, on the
// ordinary cores in fp32 or on tensor cores in TF32 or bf16. Sums are always fp32.
#ifndef GRADCC_KERNELS_WARP_PRODUCT_CUH
#define GRADCC_KERNELS_WARP_PRODUCT_CUH

#include "vec.cuh"

// What the operands of a product are rounded to.
enum { FP32, TF32, BF16 };

template <int PRECISION> INLINE float rounded(float x) {
    return PRECISION == TF32   ? float_from_bits(to_tf32(x) & 0xFFFFE000u)
           : PRECISION == BF16 ? low_bf16(pack_bf16(x, 0))
                               : x;
}

template <int PRECISION> INLINE vec rounded(vec x) {
    return {rounded<PRECISION>(x[0]), rounded<PRECISION>(x[1]), rounded<PRECISION>(x[2]),
            rounded<PRECISION>(x[3])};
}

// Part of an operand: LINES rows of the left one, or columns of the right one, by DEPTH. It lies
// as it does in global memory, so that copies need no transposing, and its pitch spreads each way
// of reading it over all 32 banks.
template <int LINES, int DEPTH, bool ALONG_DEPTH_, class Value = float> struct Panel {
    static constexpr bool ALONG_DEPTH = ALONG_DEPTH_, IS_BF16 = sizeof(Value) == 2;
    // NOLINTNEXTLINE(bugprone-branch-clone): a panel may be square
    static constexpr int INNER = ALONG_DEPTH ? DEPTH : LINES, OUTER = LINES * DEPTH / INNER;
    static constexpr int PITCH = INNER + (ALONG_DEPTH && !IS_BF16 ? 4 : 8);
    static constexpr int FLOATS = OUTER * PITCH / (IS_BF16 ? 2 : 1);
    Value *first;

    METHOD Value *at(int line, int k) const {
        return first + (ALONG_DEPTH ? line * PITCH + k : k * PITCH + line);
    }
    METHOD Panel from(int line, int k) const {
        return {at(line, k)};
    }
};

// The lanes form a grid of 8 by 4, and each sums its own rows by its own columns. Every read of
// shared memory is 16 bytes.
template <int ROWS, int COLUMNS, class Left, class Right> struct CoreProduct {
    static constexpr int DOWN = 8, ACROSS = 4;
    float sums[ROWS / DOWN][COLUMNS / ACROSS] = {};

    // Line i of those that belong to lane `rank` of SPREAD.
    template <class From, int SPREAD> static METHOD int line_of(int rank, int i) {
        return From::ALONG_DEPTH ? i * SPREAD + rank : (i / 4 * SPREAD + rank) * 4 + i % 4;
    }

    template <int SPREAD, class From, int COUNT>
    static METHOD void read(float (&to)[COUNT][4], From panel, int rank, int k) {
        UNROLL
        for (int i = 0; i < COUNT; i++) {
            int line = From::ALONG_DEPTH ? i : i / 4 * 4, deeper = i - line;
            vec x = vec_load(panel.at(line_of<From, SPREAD>(rank, line), k + deeper), 4);
            UNROLL
            for (int j = 0; j < 4; j++)
                (From::ALONG_DEPTH ? to[i][j] : to[line + j][deeper]) = x[j];
        }
    }

    template <int DEPTH> METHOD void add(Left left, Right right) {
        UNROLL
        for (int k = 0; k < DEPTH; k += 4) {
            float a[ROWS / DOWN][4], b[COLUMNS / ACROSS][4];
            read<DOWN>(a, left, lane_index() % DOWN, k);
            read<ACROSS>(b, right, lane_index() / DOWN, k);
            UNROLL
            for (int d = 0; d < 4; d++) {
                UNROLL
                for (int i = 0; i < ROWS / DOWN; i++) {
                    UNROLL
                    for (int j = 0; j < COLUMNS / ACROSS; j++)
                        sums[i][j] += a[i][d] * b[j][d];
                }
            }
        }
    }

    METHOD void write(float *to, int pitch) const {
        UNROLL
        for (int i = 0; i < ROWS / DOWN; i++) {
            UNROLL
            for (int j = 0; j < COLUMNS / ACROSS; j++)
                to[line_of<Left, DOWN>(lane_index() % DOWN, i) * pitch +
                   line_of<Right, ACROSS>(lane_index() / DOWN, j)] = sums[i][j];
        }
    }
};

// mma.sync over tiles of 16 by 8. In the layouts, g = lane / 4 and t = lane % 4.
template <int PRECISION, int ROWS, int COLUMNS, class Left, class Right> struct TensorProduct {
    static constexpr int MMA_DEPTH = PRECISION == TF32 ? 8 : 16;
    float sums[ROWS / 16][COLUMNS / 8][4] = {};

    // Of 16 lines by 8 deep: [g][t], [g + 8][t], [g][t + 4], [g + 8][t + 4].
    template <class From> static METHOD void read(uint32_t (&to)[4], From panel) {
        int lane = lane_index();
        if constexpr (From::ALONG_DEPTH) {
            load_matrices(to, panel.at(lane % 16, lane / 16 * 4));
        } else { // ldmatrix transposes 16-bit elements only
            UNROLL
            for (int i = 0; i < 4; i++)
                to[i] = float_bits(*panel.at(lane / 4 + i % 2 * 8, lane % 4 + i / 2 * 4));
        }
    }

    // Of 16 lines by 16 deep, in pairs: [g][2t], [g + 8][2t], [g][2t + 8], [g + 8][2t + 8].
    template <class From> static METHOD void read_pairs(uint32_t (&to)[4], From panel) {
        int lane = lane_index();
        if constexpr (From::IS_BF16 && From::ALONG_DEPTH) {
            load_matrices(to, panel.at(lane % 16, lane / 16 * 8));
        } else if constexpr (From::IS_BF16) {
            load_matrices_transposed(to, panel.at(lane / 8 % 2 * 8, lane / 16 * 8 + lane % 8));
        } else {
            UNROLL
            for (int i = 0; i < 4; i++) {
                From pair = panel.from(lane / 4 + i % 2 * 8, lane % 4 * 2 + i / 2 * 8);
                to[i] = pack_bf16(*pair.at(0, 0), *pair.at(0, 1));
            }
        }
    }

    template <class From> static METHOD void read_operand(uint32_t (&to)[4], From panel) {
        if constexpr (Left::IS_BF16 || Right::IS_BF16)
            read_pairs(to, panel);
        else
            read_rounded(to, panel);
    }

    // For bf16 from floats, a word pairs depths k and k + 8 rather than neighbours. Both operands
    // do, so the sum is the same.
    template <class From> static METHOD void read_rounded(uint32_t (&to)[4], From panel) {
        uint32_t deeper[4] = {};
        read(to, panel);
        if constexpr (PRECISION == BF16)
            read(deeper, panel.from(0, 8));
        UNROLL
        for (int i = 0; i < 4; i++)
            to[i] = PRECISION == TF32
                        ? to_tf32(float_from_bits(to[i]))
                        : pack_bf16(float_from_bits(to[i]), float_from_bits(deeper[i]));
    }

    template <int DEPTH> METHOD void add(Left left, Right right) {
        UNROLL
        for (int k = 0; k < DEPTH; k += MMA_DEPTH) {
            uint32_t a[ROWS / 16][4], b[COLUMNS / 16][4];
            UNROLL
            for (int i = 0; i < ROWS / 16; i++)
                read_operand(a[i], left.from(16 * i, k));
            UNROLL
            for (int j = 0; j < COLUMNS / 16; j++)
                read_operand(b[j], right.from(16 * j, k));
            UNROLL
            for (int i = 0; i < ROWS / 16; i++) {
                UNROLL
                for (int j = 0; j < COLUMNS / 8; j++) {
                    uint32_t half[2] = {b[j / 2][j % 2], b[j / 2][j % 2 + 2]};
                    if constexpr (PRECISION == TF32)
                        mma_tf32(sums[i][j], a[i], half);
                    else
                        mma_bf16(sums[i][j], a[i], half);
                }
            }
        }
    }

    METHOD void write(float *to, int pitch) const {
        to += lane_index() / 4 * pitch + lane_index() % 4 * 2;
        UNROLL
        for (int row = 0; row < ROWS; row += 8) {
            UNROLL
            for (int j = 0; j < COLUMNS / 8; j++) {
                const float *pair = sums[row / 16][j] + row % 16 / 4;
                *(float2 *)(to + row * pitch + 8 * j) = make_float2(pair[0], pair[1]);
            }
        }
    }
};

#endif
