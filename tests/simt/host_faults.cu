// Uses of the runtime API, each with a fault that can be planted in it.
#include "harness.cuh"

struct Addition {
    const float *from;
    float *to;
    float amount;
};

static __global__ void add(Addition addition) {
    *addition.to = *addition.from + addition.amount;
}

// A number on each side, and two streams.
struct Rig {
    cudaStream_t stream = new_stream(), other = new_stream();
    float *input = new_on_device<float>(1), *output = new_on_device<float>(1), *pinned;

    Rig() {
        CHECK(cudaMallocHost(&pinned, 2 * sizeof(float)));
        pinned[0] = 1;
    }
    void add_to_input(float amount, dim3 grid = 1, unsigned threads = 1, size_t shared = 0) const {
        launch(add, Addition{input, output, amount}, grid, threads, shared, stream);
    }
    void expect_output(float wanted) const {
        download(pinned + 1, output, 1, stream);
        CHECK(cudaStreamSynchronize(stream));
        expect(pinned[1], wanted);
    }
    void order(cudaStream_t earlier, cudaStream_t later) const {
        cudaEvent_t event;
        CHECK(cudaEventCreate(&event));
        CHECK(cudaEventRecord(event, earlier));
        CHECK(cudaStreamWaitEvent(later, event, 0));
        CHECK(cudaEventDestroy(event));
    }
    template <class Work> void replay(Work work) const {
        cudaGraph_t graph;
        cudaGraphExec_t instance;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        work();
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&instance, graph, 0));
        CHECK(cudaGraphDestroy(graph));
        for (int i = 0; i < 3; i++)
            CHECK(cudaGraphLaunch(instance, stream));
        CHECK(cudaGraphExecDestroy(instance));
    }
};

struct LoadedRig : Rig {
    LoadedRig() {
        upload(input, pinned, 1, stream);
    }
};

static void host_reads_device(bool planted) {
    LoadedRig rig;
    rig.add_to_input(1);
    rig.expect_output(2);
    if (planted)
        expect(*rig.output, 2);
}

static void missing_synchronize(bool planted) {
    LoadedRig rig;
    download(rig.pinned + 1, rig.input, 1, rig.stream);
    CHECK(cudaStreamSynchronize(planted ? rig.other : rig.stream));
    expect(rig.pinned[1], 1);
}

static void pinned_reused(bool planted) {
    LoadedRig rig;
    if (!planted)
        CHECK(cudaStreamSynchronize(rig.stream));
    rig.pinned[0] = 5;
    rig.add_to_input(1);
    rig.expect_output(2);
}

static void unawaited_upload(bool planted) {
    Rig rig;
    upload(rig.input, rig.pinned, 1, rig.other);
    if (!planted)
        rig.order(rig.other, rig.stream);
    rig.add_to_input(1);
    rig.expect_output(2);
}

static void overwritten_input(bool planted) {
    Rig rig;
    upload(rig.input, rig.pinned, 1, rig.other);
    rig.order(rig.other, rig.stream);
    rig.add_to_input(1);
    if (!planted)
        rig.order(rig.stream, rig.other);
    CHECK(cudaMemsetAsync(rig.input, 0, sizeof(float), rig.other));
    rig.expect_output(2);
}

static void copy_past_end(bool planted) {
    Rig rig;
    upload(rig.input, rig.pinned, planted ? 2 : 1, rig.stream);
}

static void wrong_direction(bool planted) {
    Rig rig;
    CHECK(cudaMemcpyAsync(rig.input, rig.pinned, sizeof(float),
                          planted ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice, rig.stream));
}

static void double_free(bool planted) {
    Rig rig;
    CHECK(cudaFree(rig.input));
    CHECK(cudaFree(planted ? rig.input : rig.output));
}

static void tall_grid(bool planted) {
    LoadedRig().add_to_input(1, dim3(1, 65535 + planted));
}

static void empty_grid(bool planted) {
    LoadedRig().add_to_input(1, planted ? 0 : 1);
}

static void wide_block(bool planted) {
    LoadedRig().add_to_input(1, 1, 1024 + planted);
}

static void missing_opt_in(bool planted) {
    LoadedRig().add_to_input(1, 1, 1, (48 << 10) + planted);
}

static void large_shared(bool planted) {
    cudaDeviceProp gpu;
    CHECK(cudaGetDeviceProperties(&gpu, 0));
    size_t bytes = planted ? 100 << 10 : gpu.sharedMemPerBlockOptin;
    CHECK(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)bytes));
    LoadedRig rig;
    rig.add_to_input(1, 1, 1, bytes);
    rig.expect_output(2);
}

// The graph must add what the argument held at capture, once a replay.
static void frozen_argument(bool planted) {
    LoadedRig rig;
    Addition addition = {rig.input, rig.input, planted ? 0.0f : 2.0f};
    rig.replay([&] {
        void *arguments[] = {&addition};
        CHECK(cudaLaunchKernel(add, 1, 1, arguments, 0, rig.stream));
        addition.amount = planted ? 2 : 0;
    });
    rig.add_to_input(0);
    rig.expect_output(7);
}

static void default_stream_captured(bool planted) {
    Rig rig;
    if (planted)
        rig.stream = nullptr;
    rig.replay([] {});
}

static void allocation_in_capture(bool planted) {
    Rig().replay([&] { planted ? (void)new_on_device<float>(1) : (void)0; });
}

static void ignored_wait_in_capture(bool planted) {
    Rig rig;
    rig.replay([&] {
        if (planted && cudaStreamSynchronize(rig.stream) == cudaSuccess)
            exit(0);
    });
}

static void pageable_copy_in_capture(bool planted) {
    Rig rig;
    float pageable = 1;
    rig.replay([&] { upload(rig.input, planted ? &pageable : rig.pinned, 1, rig.stream); });
    rig.add_to_input(1);
    rig.expect_output(2);
}

static void unfinished_timing(bool planted) {
    LoadedRig rig;
    cudaEvent_t start, end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    CHECK(cudaEventRecord(start, rig.stream));
    rig.add_to_input(1);
    CHECK(cudaEventRecord(end, rig.stream));
    CHECK(cudaEventSynchronize(planted ? start : end));
    float milliseconds = 0;
    cudaError_t status = cudaEventElapsedTime(&milliseconds, start, end);
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(end));
    CHECK(status);
    expect(milliseconds > 0, true);
}

static const Scenario scenarios[] = {
    {"host reads device memory", host_reads_device},
    {"missing synchronize", missing_synchronize},
    {"pinned memory reused", pinned_reused},
    {"upload not awaited", unawaited_upload},
    {"input overwritten in use", overwritten_input},
    {"copy past the end", copy_past_end},
    {"wrong direction", wrong_direction},
    {"double free", double_free},
    {"tall grid", tall_grid},
    {"empty grid", empty_grid},
    {"wide block", wide_block},
    {"missing opt-in", missing_opt_in},
    {"large shared memory", large_shared},
    {"frozen argument", frozen_argument},
    {"default stream captured", default_stream_captured},
    {"allocation in a capture", allocation_in_capture},
    {"ignored wait in a capture", ignored_wait_in_capture},
    {"pageable copy in a capture", pageable_copy_in_capture},
    {"unfinished timing", unfinished_timing},
};

int main(int argc, char **argv) {
    return run_scenario(scenarios, argc, argv);
}
