// Warp collectives. Each lane leaves its operands and waits; the last to arrive computes every
// lane's result. Only one warp is ever between a collective's start and its end.
// kernels/ptx.cuh gives the layouts, in which a lane is 4 * g + t.
#include "internal.h"

typedef struct {
    uint32_t *out;
    uint32_t value;
    int source;
    const void *row;
    const uint32_t *a, *b;
    float *c;
} Lane;

static Lane lanes[WARP_LANES];
static int matrix_count;

UNCHECKED static Lane *this_lane(void) {
    return &lanes[threadIdx.x % WARP_LANES];
}

UNCHECKED static void finish_ballot(void) {
    uint32_t ballot = 0;
    for (int lane = 0; lane < WARP_LANES; lane++)
        ballot |= lanes[lane].value << lane;
    for (int lane = 0; lane < WARP_LANES; lane++)
        *lanes[lane].out = ballot;
}

UNCHECKED uint32_t sim_ballot(bool vote, SimSite site) {
    uint32_t ballot = 0;
    this_lane()->out = &ballot;
    this_lane()->value = vote;
    sim_meet_warp("a warp barrier", site, finish_ballot);
    this_lane()->out = NULL;
    return ballot;
}

UNCHECKED static void finish_shuffle(void) {
    for (int lane = 0; lane < WARP_LANES; lane++)
        *lanes[lane].out = lanes[lanes[lane].source].value;
}

UNCHECKED uint32_t sim_shuffle(uint32_t value, int source, SimSite site) {
    if (source < 0 || source >= WARP_LANES)
        sim_fault("%s:%d: a shuffle from lane %d", site.file, site.line, source);
    uint32_t result = 0;
    this_lane()->out = &result;
    this_lane()->value = value;
    this_lane()->source = source;
    sim_meet_warp("a shuffle", site, finish_shuffle);
    this_lane()->out = NULL;
    return result;
}

UNCHECKED static void finish_load(void) {
    typedef uint32_t __attribute__((may_alias)) Word;
    for (int m = 0; m < matrix_count; m++)
        for (int lane = 0; lane < WARP_LANES; lane++)
            lanes[lane].out[m] = ((const Word *)lanes[8 * m + lane / 4].row)[lane % 4];
}

UNCHECKED static void finish_transposed_load(void) {
    typedef uint16_t __attribute__((may_alias)) Half;
    for (int m = 0; m < matrix_count; m++)
        for (int lane = 0; lane < WARP_LANES; lane++) {
            const Lane *rows = &lanes[8 * m + 2 * (lane % 4)];
            uint32_t low = ((const Half *)rows[0].row)[lane / 4];
            uint32_t high = ((const Half *)rows[1].row)[lane / 4];
            lanes[lane].out[m] = low | high << 16;
        }
}

UNCHECKED void sim_load_matrices(uint32_t *out, const void *row, int count, bool transposed,
                                 SimSite site) {
    if ((int)(threadIdx.x % WARP_LANES) < 8 * count)
        sim_check_shared(row, 16, site);
    this_lane()->out = out;
    this_lane()->row = row;
    matrix_count = count;
    sim_meet_warp("a matrix load", site, transposed ? finish_transposed_load : finish_load);
}

typedef double Pair __attribute__((vector_size(16)));
typedef uint64_t PairBits __attribute__((vector_size(16)));

// The operands of an mma, out of their fragments.
static double matrix_a[16][16];
static Pair matrix_b[16][4];

UNCHECKED static double from_bits(uint32_t bits) {
    union {
        uint32_t bits;
        float value;
    } number = {bits};
    return number.value;
}

// Products are exact and sums are cut off, not rounded, as on tensor cores. They keep fewer bits
// while they add, so the last bit or two may differ.
UNCHECKED static void multiply(int depth) {
    const uint64_t float_fraction = ~UINT64_C(0) << 29;
    for (int row = 0; row < 16; row++) {
        Pair sums[4] = {{0}};
        for (int k = 0; k < depth; k++) {
            double a = matrix_a[row][k];
            sums[0] += a * matrix_b[k][0];
            sums[1] += a * matrix_b[k][1];
            sums[2] += a * matrix_b[k][2];
            sums[3] += a * matrix_b[k][3];
        }
        for (int t = 0; t < 4; t++) {
            float *c = lanes[row % 8 * 4 + t].c + row / 8 * 2;
            Pair total = (Pair)((PairBits)(sums[t] + (Pair){c[0], c[1]}) & float_fraction);
            c[0] = (float)total[0];
            c[1] = (float)total[1];
        }
    }
}

UNCHECKED static void finish_mma_tf32(void) {
    const uint32_t kept = ~0x1FFFu;
    for (int lane = 0; lane < WARP_LANES; lane++) {
        int g = lane / 4, t = lane % 4;
        for (int i = 0; i < 4; i++)
            matrix_a[g + i % 2 * 8][t + i / 2 * 4] = from_bits(lanes[lane].a[i] & kept);
        for (int i = 0; i < 2; i++)
            matrix_b[t + i * 4][g / 2][g % 2] = from_bits(lanes[lane].b[i] & kept);
    }
    multiply(8);
}

UNCHECKED static void finish_mma_bf16(void) {
    for (int lane = 0; lane < WARP_LANES; lane++) {
        int g = lane / 4, t = lane % 4;
        for (int i = 0; i < 4; i++) {
            double *pair = &matrix_a[g + i % 2 * 8][2 * t + i / 2 * 8];
            pair[0] = from_bits(lanes[lane].a[i] << 16);
            pair[1] = from_bits(lanes[lane].a[i] & 0xFFFF0000u);
        }
        for (int i = 0; i < 2; i++) {
            matrix_b[2 * t + i * 8][g / 2][g % 2] = from_bits(lanes[lane].b[i] << 16);
            matrix_b[2 * t + i * 8 + 1][g / 2][g % 2] = from_bits(lanes[lane].b[i] & 0xFFFF0000u);
        }
    }
    multiply(16);
}

UNCHECKED void sim_mma(float *c, const uint32_t *a, const uint32_t *b, bool is_bf16, SimSite site) {
    Lane *lane = this_lane();
    lane->a = a;
    lane->b = b;
    lane->c = c;
    sim_meet_warp("an mma", site, is_bf16 ? finish_mma_bf16 : finish_mma_tf32);
}
