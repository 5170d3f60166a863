// Runs each wrapper of ptx.cuh on fixed input, and prints a line for each: its name and the words
// that it wrote, in hexadecimal. test_wrappers.c checks the simulator's lines against independent
// rules, and `make gpu-check` checks a GPU's against the simulator's.
#include "harness.cuh"

enum { WORDS = 1024, BIG_SHARED_BYTES = 99 << 10 };

struct Io {
    const uint32_t *in;
    uint32_t *out;
    uint32_t *counter;
};

DEVICE uint32_t *shared_words() {
    return (uint32_t *)shared_memory();
}

static __global__ void indices(Io io) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    io.out[block * blockDim.x + thread_index()] =
        blockIdx.z << 20 | blockIdx.y << 16 | blockIdx.x << 12 | warp_index() << 8 | lane_index();
}

// Through the far end of as much shared memory as every supported GPU has.
static __global__ void barrier(Io io) {
    uint32_t *last = shared_words() + BIG_SHARED_BYTES / 4 - 1;
    last[-thread_index()] = io.in[thread_index()];
    block_barrier();
    io.out[thread_index()] = last[thread_index() + 1 - (int)blockDim.x];
}

static __global__ void any(Io io) {
    uint32_t one = block_any(thread_index() == 37), none = block_any(false);
    io.out[thread_index()] = one | none << 1;
}

static __global__ void lanes_barrier(Io io) {
    shared_words()[thread_index()] = io.in[thread_index()];
    warp_barrier();
    io.out[thread_index()] = shared_words()[thread_index() ^ 31];
}

static __global__ void ballot(Io io) {
    io.out[thread_index()] = warp_ballot(io.in[thread_index()] & 1);
}

static __global__ void shuffles(Io io) {
    uint32_t word = io.in[thread_index()];
    io.out[2 * thread_index()] = shuffle(word, lane_index() * 7 % WARP);
    io.out[2 * thread_index() + 1] = float_bits(shuffle_xor(float_from_bits(word), 21));
}

// Twice over, since the counter must return to zero. Word 0 is the sum, and word 1 counts the
// blocks that were told that they were last.
static __global__ void last_block(Io io) {
    if (thread_index() == 63)
        io.out[2 + blockIdx.x] = load_constant(io.in + blockIdx.x);
    if (!is_last_block(io.counter, gridDim.x) || thread_index() != 5)
        return;
    for (unsigned block = 0; block < gridDim.x; block++)
        io.out[0] += load_coherent(io.out + 2 + block);
    io.out[1]++;
}

// Thread t has t % (WORDS_EACH + 1) valid words, and copies them in two groups.
template <int BYTES> static __global__ void copy(Io io) {
    constexpr int WORDS_EACH = BYTES / 4, GROUP = WARP * WORDS_EACH;
    int first = thread_index() * WORDS_EACH, valid_bytes = thread_index() % (WORDS_EACH + 1) * 4;
    copy_async<BYTES>(shared_words() + first, io.in + first, valid_bytes);
    commit_copies();
    copy_async<BYTES>(shared_words() + GROUP + first, io.in + GROUP + first);
    commit_copies();
    wait_for_copies<1>();
    for (int i = first; i < first + WORDS_EACH; i++)
        io.out[i] = shared_words()[i];
    wait_for_copies<0>();
    for (int i = GROUP + first; i < GROUP + first + WORDS_EACH; i++)
        io.out[i] = shared_words()[i];
}

// Lane l names the row at word 4 * (l * 5 % 32).
template <int COUNT, bool TRANSPOSED> static __global__ void matrices(Io io) {
    ((uint4 *)shared_words())[lane_index()] = ((const uint4 *)io.in)[lane_index()];
    block_barrier();
    uint32_t out[COUNT];
    const uint32_t *row = shared_words() + 4 * (lane_index() * 5 % WARP);
    if (TRANSPOSED)
        load_matrices_transposed(out, row);
    else
        load_matrices(out, row);
    for (int m = 0; m < COUNT; m++)
        io.out[lane_index() * COUNT + m] = out[m];
}

// A lane's ten words are a, b and c.
template <bool BF16> static __global__ void mma(Io io) {
    const uint32_t *in = io.in + 10 * lane_index();
    uint32_t a[4] = {in[0], in[1], in[2], in[3]}, b[2] = {in[4], in[5]};
    float c[4];
    for (int i = 0; i < 4; i++)
        c[i] = float_from_bits(in[6 + i]);
    if (BF16)
        mma_bf16(c, a, b);
    else
        mma_tf32(c, a, b);
    for (int i = 0; i < 4; i++)
        io.out[4 * lane_index() + i] = float_bits(c[i]);
}

// Which NaN comes out is not specified.
DEVICE uint32_t with_one_nan(float x) {
    return x == x ? float_bits(x) : 0x7FC00000;
}

static __global__ void round_tf32(Io io) {
    uint32_t bits = to_tf32(float_from_bits(io.in[thread_index()])) & ~0x1FFFu;
    io.out[thread_index()] = with_one_nan(float_from_bits(bits));
}

static __global__ void round_bf16(Io io) {
    int at = 2 * thread_index();
    uint32_t pair = pack_bf16(float_from_bits(io.in[at]), float_from_bits(io.in[at + 1]));
    io.out[at] = with_one_nan(low_bf16(pair));
    io.out[at + 1] = with_one_nan(high_bf16(pair));
}

struct Probe {
    const char *name;
    void (*kernel)(Io);
    int words;
    unsigned threads = WARP;
    dim3 grid = 1;
    int shared_bytes = 4096;
    int launches = 1;
};

static const Probe probes[] = {
    {"indices", indices, 768, 64, dim3(2, 3, 2)},
    {"block_barrier", barrier, 1024, 1024, 1, BIG_SHARED_BYTES},
    {"block_any", any, 96, 96},
    {"warp_barrier", lanes_barrier, 64, 64},
    {"warp_ballot", ballot, 64, 64},
    {"shuffle", shuffles, 128, 64},
    {"is_last_block", last_block, 2, 64, 500, 0, 2},
    {"copy_async_4", copy<4>, 64},
    {"copy_async_8", copy<8>, 128},
    {"copy_async_16", copy<16>, 256},
    {"load_matrices_1", matrices<1, false>, 32},
    {"load_matrices_2", matrices<2, false>, 64},
    {"load_matrices_4", matrices<4, false>, 128},
    {"load_matrices_transposed_1", matrices<1, true>, 32},
    {"load_matrices_transposed_2", matrices<2, true>, 64},
    {"load_matrices_transposed_4", matrices<4, true>, 128},
    {"mma_tf32", mma<false>, 128},
    {"mma_bf16", mma<true>, 128},
    {"to_tf32", round_tf32, WORDS, WORDS},
    {"pack_bf16", round_bf16, WORDS, WORDS / 2},
};

// Both halves of each word, and so the whole, are numbers from 1/4 to 1 of either sign. The last
// few are hard to round: ties, the largest float, infinities, NaN, zeros and subnormals.
static void make_input(uint32_t (&in)[WORDS]) {
    static const uint32_t hard[] = {0x3F801000, 0xBF801000, 0x3F803000, 0x3F800FFF, 0x3F808000,
                                    0x3F818000, 0xBF808001, 0x3FFFFFFF, 0x7F7FFFFF, 0x7F800000,
                                    0xFF800000, 0x7FC00000, 0x7FFFFFFF, 0xFFFFFFFF, 0x00000000,
                                    0x80000000, 0x00018000, 0x00003000};
    uint64_t state = 1;
    for (uint32_t &word : in) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        word = ((uint32_t)(state >> 32) & 0x80FF80FF) + 0x3E803E80;
    }
    memcpy(in + WORDS - sizeof hard / sizeof *hard, hard, sizeof hard);
}

static void print(const char *name, const uint32_t *words, int count) {
    fputs(name, stdout);
    for (int i = 0; i < count; i++)
        printf(" %08x", words[i]);
    putchar('\n');
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0); // so that a failure follows the last probe that worked
    static uint32_t words[WORDS];
    make_input(words);
    print("input", words, WORDS);
    cudaStream_t stream = new_stream();
    uint32_t *in = new_on_device<uint32_t>(WORDS);
    upload(in, words, WORDS, stream);
    Io io = {in, new_on_device<uint32_t>(WORDS), new_on_device<uint32_t>(1)};
    CHECK(cudaMemsetAsync(io.counter, 0, sizeof *io.counter, stream));
    for (const Probe &probe : probes) {
        CHECK(cudaMemsetAsync(io.out, 0, sizeof words, stream));
        CHECK(cudaFuncSetAttribute(probe.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   probe.shared_bytes));
        for (int i = 0; i < probe.launches; i++)
            launch(probe.kernel, io, probe.grid, probe.threads, probe.shared_bytes, stream);
        download(words, io.out, probe.words, stream);
        CHECK(cudaStreamSynchronize(stream));
        print(probe.name, words, probe.words);
    }
    return 0;
}
