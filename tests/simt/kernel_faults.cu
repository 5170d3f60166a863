// Small kernels, each with a fault that can be planted in it. Input i is i.
#include "harness.cuh"

enum { THREADS = 64, BLOCKS = 2, COUNT = THREADS * BLOCKS, ODD_COUNT = COUNT - 3 };

struct Io {
    const float *in;
    float *out;
    uint32_t *counter;
    bool planted;
};

DEVICE float *shared_floats() {
    return (float *)shared_memory();
}

DEVICE int element() {
    return (int)blockIdx.x * THREADS + thread_index();
}

// Most kernels must leave the input's `count` elements in the output.
template <void (*KERNEL)(Io), int ELEMENTS = COUNT, int BLOCK = THREADS>
static void copies(bool planted) {
    float values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        values[i] = (float)i;
    cudaStream_t stream = new_stream();
    float *in = new_on_device<float>(ELEMENTS);
    Io io = {in, new_on_device<float>(ELEMENTS), new_on_device<uint32_t>(1), planted};
    upload(in, values, ELEMENTS, stream);
    CHECK(cudaMemsetAsync(io.counter, 0, sizeof *io.counter, stream));
    launch(KERNEL, io, BLOCKS, planted ? BLOCK : THREADS, 2 * THREADS * sizeof(float), stream);
    download(values, io.out, ELEMENTS, stream);
    for (int i = 0; i < ELEMENTS; i++)
        expect(values[i], (float)i);
}

// Warp READER reads what the other warp wrote.
template <int READER> static __global__ void missing_barrier(Io io) {
    shared_floats()[thread_index()] = io.in[element()];
    if (!io.planted)
        block_barrier();
    if (warp_index() == READER) {
        io.out[element()] = shared_floats()[thread_index()];
        io.out[element() ^ WARP] = shared_floats()[thread_index() ^ WARP];
    }
}

// As between two rounds of a tiled loop.
static __global__ void early_overwrite(Io io) {
    shared_floats()[thread_index() ^ WARP] = io.in[element() ^ WARP];
    block_barrier();
    io.out[element()] = shared_floats()[thread_index()];
    if (!io.planted)
        block_barrier();
    shared_floats()[thread_index() ^ WARP] = 0;
}

static __global__ void missing_warp_barrier(Io io) {
    shared_floats()[thread_index() ^ 1] = io.in[element() ^ 1];
    if (!io.planted)
        warp_barrier();
    io.out[element()] = shared_floats()[thread_index()];
}

// The last block of a launch would find the first one's value there.
static __global__ void stale_shared(Io io) {
    if (!io.planted || blockIdx.x == 0)
        shared_floats()[thread_index()] = 0;
    io.out[element()] = io.in[element()] + shared_floats()[thread_index()];
}

static __global__ void unwritten_output(Io io) {
    if (!io.planted || element() != 0)
        io.out[element()] = io.in[element()];
}

static __global__ void divergent_barrier(Io io) {
    io.out[element()] = io.in[element()];
    if (io.planted && warp_index() == 1) {
        block_barrier();
        return;
    }
    block_barrier();
}

static __global__ void return_before_barrier(Io io) {
    io.out[element()] = io.in[element()];
    if (io.planted && thread_index() >= 50)
        return;
    block_barrier();
}

static __global__ void divergent_shuffle(Io io) {
    float value = io.in[element() ^ 1];
    if (!io.planted || lane_index() < 16)
        value = shuffle_xor(value, 1);
    io.out[element()] = value;
}

static __global__ void partial_warp(Io io) {
    io.out[element()] = shuffle_xor(io.in[element() ^ 1], 1);
}

static __global__ void wrong_lane(Io io) {
    io.out[element()] = shuffle_xor(io.in[element() ^ 2], io.planted ? 1 : 2);
}

static __global__ void lane_out_of_range(Io io) {
    io.out[element()] = shuffle(io.in[element()], io.planted ? thread_index() : lane_index());
}

// A 16 x 8 matrix, the whole input, times the identity.
static __global__ void wrong_fragment(Io io) {
    int g = lane_index() / 4, t = lane_index() % 4;
    int second = io.planted ? 4 : 8 * 8, third = io.planted ? 8 * 8 : 4;
    const float *at = io.in + 8 * g + t;
    uint32_t a[4] = {to_tf32(at[0]), to_tf32(at[second]), to_tf32(at[third]), to_tf32(at[68])};
    uint32_t b[2] = {to_tf32(t == g), to_tf32(t + 4 == g)};
    float c[4] = {};
    mma_tf32(c, a, b);
    for (int i = 0; i < 4; i++)
        io.out[8 * (g + i / 2 * 8) + 2 * t + i % 2] = c[i];
}

static __global__ void read_past_end(Io io) {
    io.out[element()] = io.in[element() + io.planted] - (float)io.planted;
}

// Within the padding that alignment leaves, and with a right result.
static __global__ void read_just_past_end(Io io) {
    float value =
        io.planted || element() < ODD_COUNT ? *(volatile const float *)&io.in[element()] : 0;
    if (element() < ODD_COUNT)
        io.out[element()] = value;
}

static __global__ void write_past_shared(Io io) {
    shared_floats()[THREADS + thread_index() + io.planted] = 0;
    io.out[element()] = io.in[element()];
}

static __global__ void misaligned_vector(Io io) {
    float4 four = load_constant((const float4 *)(io.in + io.planted));
    io.out[element()] = io.in[element()] + four.x;
}

static __global__ void misaligned_plain_vector(Io io) {
    const float4 *four = (const float4 *)(io.in + io.planted);
    io.out[element()] = io.in[element()] + four->x - (float)io.planted;
}

static __global__ void misaligned_matrix_row(Io io) {
    uint32_t unused[1];
    load_matrices(unused, shared_floats() + lane_index() % 8 * (io.planted ? 5 : 4));
    io.out[element()] = io.in[element()];
}

enum CopyFault {
    NO_WAIT,
    NO_COMMIT,
    WRONG_GROUP,
    NO_BARRIER,
    NEVER_AWAITED,
    STAGE_IN_USE,
    PAST_END
};

// Two stages, of which a thread reads what one in the other warp copied.
template <CopyFault FAULT> static __global__ void staged(Io io) {
    auto has = [&](CopyFault fault) { return io.planted && fault == FAULT; };
    float *first = shared_floats(), *second = first + THREADS;
    int other = thread_index() ^ WARP;
    copy_async<4>(first + other, io.in + (element() ^ WARP) + has(PAST_END));
    if (!has(NO_COMMIT))
        commit_copies();
    copy_async<4>(second + other, io.in);
    commit_copies();
    if (has(WRONG_GROUP))
        wait_for_copies<2>();
    else if (!has(NO_WAIT))
        wait_for_copies<1>();
    if (!has(NO_BARRIER))
        block_barrier();
    if (has(STAGE_IN_USE))
        copy_async<4>(first + other, io.in);
    io.out[element()] = first[thread_index()];
    commit_copies();
    if (!has(NEVER_AWAITED))
        wait_for_copies<0>();
}

static __global__ void misaligned_copy(Io io) {
    copy_async<8>(shared_floats() + 2 * thread_index(), io.in + io.planted);
    commit_copies();
    wait_for_copies<0>();
    io.out[element()] = io.in[element()];
}

// Each block writes the negatives of its part, and one then corrects them all.
static __global__ void assumed_block_order(Io io) {
    io.out[element()] = -io.in[element()];
    if (io.planted ? blockIdx.x == BLOCKS - 1 : is_last_block(io.counter, BLOCKS))
        for (int i = thread_index(); i < COUNT; i += THREADS)
            io.out[i] = -load_coherent(io.out + i);
}

static const Scenario scenarios[] = {
    {"missing barrier, first warp reads", copies<missing_barrier<0>>},
    {"missing barrier, last warp reads", copies<missing_barrier<1>>},
    {"early overwrite", copies<early_overwrite>},
    {"missing warp barrier", copies<missing_warp_barrier>},
    {"stale shared memory", copies<stale_shared>},
    {"unwritten output", copies<unwritten_output>},
    {"divergent barrier", copies<divergent_barrier>},
    {"return before a barrier", copies<return_before_barrier>},
    {"divergent shuffle", copies<divergent_shuffle>},
    {"partial warp", copies<partial_warp, COUNT, 48>},
    {"wrong lane", copies<wrong_lane>},
    {"lane out of range", copies<lane_out_of_range>},
    {"wrong fragment", copies<wrong_fragment>},
    {"read past the end", copies<read_past_end>},
    {"read just past the end", copies<read_just_past_end, ODD_COUNT>},
    {"write past shared memory", copies<write_past_shared>},
    {"misaligned vector", copies<misaligned_vector>},
    {"misaligned plain vector", copies<misaligned_plain_vector>},
    {"misaligned matrix row", copies<misaligned_matrix_row>},
    {"copy with no wait", copies<staged<NO_WAIT>>},
    {"copy with no commit", copies<staged<NO_COMMIT>>},
    {"wait for the wrong group", copies<staged<WRONG_GROUP>>},
    {"wait with no barrier", copies<staged<NO_BARRIER>>},
    {"copy never awaited", copies<staged<NEVER_AWAITED>>},
    {"copy into a stage in use", copies<staged<STAGE_IN_USE>>},
    {"copy from past the end", copies<staged<PAST_END>>},
    {"misaligned copy", copies<misaligned_copy>},
    {"assumed block order", copies<assumed_block_order>},
};

int main(int argc, char **argv) {
    return run_scenario(scenarios, argc, argv);
}
