// The model of toy.c as launch plans for the simulator. One kernel gathers the batch, and another
// calls the toy's own arithmetic, so a right host side gives the CPU toy's bits.
#include "host/launch_plan.h"

#include <cuda_runtime.h>
#include <stdlib.h>
#include <string.h>

enum { PIXELS = 100, TRAIN_BATCH = 8, TEST_BATCH = 7 };

struct Gathered {
    int32_t labels[TRAIN_BATCH], indices[TRAIN_BATCH];
    uint8_t samples[TRAIN_BATCH][PIXELS];
};

static bool has(const char *word) {
    const char *words = getenv("TOY");
    return words && strstr(words, word);
}

// A block for each row. The tickets count them, for the next kernel to check.
__global__ static void gather(Step step) {
    int row = (int)blockIdx.x;
    if (row >= step.batch->rows)
        return;
    Gathered *rows = (Gathered *)step.workspace;
    char *own = step.block_memory + row * PIXELS;
    int32_t index = step.batch->indices[row];
    memcpy(own, step.batch->samples + index * PIXELS, PIXELS);
    memcpy(rows->samples[row], own, PIXELS);
    rows->labels[row] = step.batch->labels[index];
    rows->indices[row] = row;
    step.tickets[0] = (step.tickets[0] + 1) % (unsigned)step.batch->rows;
}

static void dawdle() {
    for (volatile int i = 0; i < 300000; i = i + 1) {
    }
}

// The variant that is far the quickest also rounds differently, so tests can tell that it ran.
template <bool TRAINS, bool QUICK> __global__ static void learn(Step step) {
    const Batch *batch = step.batch;
    const Gathered *rows = (const Gathered *)step.workspace;
    GcSamples samples = {rows->samples[0], rows->labels, rows->indices, batch->rows};
    GcContext context = {};
    context.state = step.state;
    if (step.tickets[0])
        abort();
    if (!QUICK && has("dawdle"))
        dawdle();
    if (!TRAINS)
        return gc_model_evaluate(&context, &samples, batch->result, batch->outputs);
    context.clock = *(const GcClock *)step.values;
    if (context.clock.step != batch->step || context.clock.rows != batch->rows)
        abort();
    context.clock.lr_scale *= QUICK ? 1.0001 : 1;
    gc_model_step(&context, &samples, batch->result);
    batch->result->lr = -1;
}

static void set_values(const GcClock *clock, uint64_t, void *values) {
    *(GcClock *)values = *clock;
}

static double lr(const GcClock *clock) {
    return 0.25 * clock->lr_scale / (1 + clock->epoch + clock->step / 100);
}

static const Variant gathers[] = {{"rows", gather, {TRAIN_BATCH, 1, 1}, 1, 0, PIXELS}};
static const Variant learners[] = {
    {"large", learn<true, false>, {1, 1, 1}, 1, 120 << 10, 0},
    {"small", learn<true, false>, {1, 1, 1}, 1, 60 << 10, 0},
    {"quick", learn<true, true>, {1, 1, 1}, 1, 0, 0},
};
static const Variant scorers[] = {{"only", learn<false, false>, {1, 1, 1}, 1, 0, 0}};
static const Launch step_launches[] = {{"gather", gathers, 1}, {"learn", learners, 3}};
static const Launch evaluate_launches[] = {{"gather", gathers, 1}, {"score", scorers, 1}};

const LaunchPlan gc_step_plan = {step_launches,
                                 2,
                                 TRAIN_BATCH,
                                 1,
                                 sizeof(Gathered),
                                 0,
                                 sizeof(GcClock),
                                 set_values,
                                 lr,
                                 has("rebuilt") ? "b" : "a"};
const LaunchPlan gc_evaluate_plan = {
    evaluate_launches, 2, TEST_BATCH, 1, sizeof(Gathered), 0, 0, nullptr, nullptr, "e"};

// Two mishaps that the simulator has no setting for; the linker puts these in front of it.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" cudaError_t __real_sim_get_attributes(cudaFuncAttributes *attributes, SimKernel kernel);
extern "C" cudaError_t __wrap_sim_get_attributes(cudaFuncAttributes *attributes, SimKernel kernel) {
    return has("no-code") ? cudaErrorNoKernelImageForDevice
                          : __real_sim_get_attributes(attributes, kernel);
}

extern "C" cudaError_t __wrap_cudaDriverGetVersion(int *version) {
    *version = has("old-driver") ? 12040 : 0;
    return cudaSuccess;
}
// NOLINTEND(bugprone-reserved-identifier)
