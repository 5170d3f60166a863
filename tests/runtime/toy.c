// A training program around a hand-written model: softmax regression from 10x10 pixels to 10
// classes, with momentum and a transposed weight. Each word in the variable TOY changes one thing.
#include "runtime/program/program.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

enum { PIXELS = 100, CLASSES = 10, BATCH = 8 };

typedef struct {
    float weight[PIXELS][CLASSES], bias[CLASSES];
} Layer;

typedef struct {
    Layer value, momentum;
} State;

#define WEIGHT(name, role, field)                                                                  \
    {                                                                                              \
        name, role, offsetof(State, field), 2, {CLASSES, PIXELS}, 2, {CLASSES, PIXELS},            \
            {1, CLASSES}, false                                                                    \
    }
#define BIAS(name, role, field)                                                                    \
    { name, role, offsetof(State, field), 1, {CLASSES}, 1, {CLASSES}, {1}, false }

static const GcTensor TENSORS[] = {
    WEIGHT("fc.weight", GC_PARAMETER, value.weight),
    BIAS("fc.bias", GC_PARAMETER, value.bias),
    WEIGHT("fc.weight.momentum_buffer", GC_OPTIMIZER_STATE, momentum.weight),
    BIAS("fc.bias.momentum_buffer", GC_OPTIMIZER_STATE, momentum.bias),
};

static const GcInitStep INIT[] = {
    {.kind = GC_INIT_UNIFORM, .tensor = 0, .a = -0.1, .b = 0.1},
    {.kind = GC_INIT_UNIFORM, .tensor = 1, .a = -0.1, .b = 0.1},
};

static GcModel toy;

static bool has(const char *word) {
    const char *words = getenv("TOY");
    return words && strstr(words, word);
}

// Adds the gradient of the batch's summed loss to `gradient`.
static GcBatchResult run_batch(const Layer *layer, const GcSamples *samples, int64_t first,
                               int rows, float *outputs, Layer *gradient) {
    GcBatchResult result = {0};
    for (int row = 0; row < rows; row++, outputs += CLASSES) {
        int64_t index = samples->indices[first + row];
        const uint8_t *pixels = samples->samples + index * PIXELS;
        int label = samples->labels[index], best = 0;
        for (int c = 0; c < CLASSES; c++) {
            outputs[c] = layer->bias[c];
            for (int p = 0; p < PIXELS; p++)
                outputs[c] += layer->weight[p][c] * (float)pixels[p] / 255;
            best = outputs[c] > outputs[best] ? c : best;
        }
        float sum = 0;
        for (int c = 0; c < CLASSES; c++)
            sum += expf(outputs[c] - outputs[best]);
        result.loss += logf(sum) + outputs[best] - outputs[label];
        result.correct += (float)(best == label);
        for (int c = 0; c < CLASSES; c++) {
            float slope = expf(outputs[c] - outputs[best]) / sum - (float)(c == label);
            gradient->bias[c] += slope;
            for (int p = 0; p < PIXELS; p++)
                gradient->weight[p][c] += slope * (float)pixels[p] / 255;
        }
    }
    result.loss /= toy.loss_is_sum ? 1 : (float)rows;
    return result;
}

static int rows_at(const GcSamples *samples, int64_t first, int batch) {
    return samples->count - first < batch ? (int)(samples->count - first) : batch;
}

static void update(float *values, float *momenta, const float *gradients, int rows, double lr) {
    for (int c = 0; c < CLASSES; c++) {
        momenta[c] = 0.5F * momenta[c] + gradients[c] / (float)rows;
        values[c] -= (float)lr * momenta[c];
    }
}

// Mishaps strike in step 20.
static void misbehave(State *state, GcBatchResult *result) {
    if (has("nan-loss"))
        result->loss = NAN;
    if (has("sigint"))
        raise(SIGINT);
    if (has("sigterm"))
        raise(SIGTERM);
    if (has("impatient")) {
        raise(SIGINT);
        thrd_sleep(&(struct timespec){.tv_sec = 1, .tv_nsec = 50000000}, NULL);
        raise(SIGINT);
    }
    if (has("echo")) {
        raise(SIGINT);
        raise(SIGINT);
    }
    if (has("sigkill"))
        raise(SIGKILL);
    if (has("sigstop"))
        raise(SIGSTOP);
    if (has("inf-weight"))
        state->value.weight[7][3] = INFINITY;
}

void gc_model_step(const GcContext *context, const GcSamples *samples, GcBatchResult *results) {
    State *state = (State *)context->state;
    GcClock clock = context->clock;
    for (int64_t first = 0; first < samples->count; first += toy.train_batch, results++) {
        Layer gradient = {0};
        float outputs[BATCH * CLASSES];
        int rows = rows_at(samples, first, toy.train_batch);
        *results = run_batch(&state->value, samples, first, rows, outputs, &gradient);
        results->lr = toy.nominal_lr * clock.lr_scale / (1 + clock.epoch + clock.step / 100);
        results->lr *= pow(0.5, clock.plateaus);
        if (has("unlearn") && clock.epoch >= 2)
            results->lr *= -3;
        for (int p = 0; p < PIXELS; p++)
            update(state->value.weight[p], state->momentum.weight[p], gradient.weight[p], rows,
                   results->lr);
        update(state->value.bias, state->momentum.bias, gradient.bias, rows, results->lr);
        if (++clock.step == 20)
            misbehave(state, results);
        if (clock.step == 13 * clock.epochs && has("pause-at-end"))
            raise(SIGSTOP);
    }
}

void gc_model_evaluate(const GcContext *context, const GcSamples *samples, GcBatchResult *results,
                       float *outputs) {
    Layer unused = {0};
    if (has("interrupt-test") && context->clock.epoch == 1)
        raise(SIGTERM);
    for (int64_t first = 0; first < samples->count; first += toy.evaluate_batch)
        *results++ = run_batch(&((const State *)context->state)->value, samples, first,
                               rows_at(samples, first, toy.evaluate_batch),
                               outputs + first * CLASSES, &unused);
}

static const char *missing_cpu_feature(void) {
    return has("old-cpu") ? "avx512f" : NULL;
}

static double step_limit(const GcClock *clock) {
    return has("limit") ? ceil(clock->train_samples / BATCH) * 2 : INFINITY;
}

// As if it stepped after every fourth batch of the 13, and after the last.
static double updates_done(const GcClock *clock) {
    return 4 * clock->epoch + floor((clock->step - 13 * clock->epoch) / 4);
}

int main(int argc, char **argv) {
    const char *dataset = has("no-loader") ? NULL : "MNIST";
    toy = (GcModel){
        .name = has("renamed") ? "Other" : "Toy",
        .optimizer = "SGD",
        .compiler = has("new-release") ? "2" : "1",
        .digest = has("edited") ? "b" : "a",
        .tensors = TENSORS,
        .tensor_count = sizeof TENSORS / sizeof *TENSORS,
        .init = INIT,
        .init_count = sizeof INIT / sizeof *INIT,
        .state_bytes = sizeof(State),
        .useful_threads = 4,
        .sample_rank = 3,
        .sample_shape = {10, 10, 1},
        .classes = CLASSES,
        .loss_is_sum = has("sum"),
        .train_batch = has("small-batch") ? BATCH / 2 : BATCH,
        .evaluate_batch = 7,
        .train = {.present = true,
                  .dataset = dataset,
                  .root = "data",
                  .train_files = true,
                  .shuffle = !has("in-order"),
                  .drop_last = has("drop-last")},
        .test = {.present = !has("no-test"), .dataset = dataset, .root = "data"},
        .epochs = 3,
        .epochs_fixed_by = has("fixed") ? "net.py:12" : NULL,
        .schedule_uses_epochs = has("anneal"),
        .seed = 1,
        .nominal_lr = 0.25,
        .needs_two_rows = has("two-rows") ? "norm" : NULL,
        .task = has("reconstruct") ? GC_RECONSTRUCT : GC_CLASSIFY,
        // No epoch is good enough for it.
        .plateau = {.present = has("plateau"), .patience = 1, .cooldown = 1, .threshold = 100},
        .updates_done = has("accumulate") ? updates_done : NULL,
        .missing_cpu_feature = missing_cpu_feature,
        .step_limit = step_limit,
        .step = gc_model_step,
        .evaluate = gc_model_evaluate,
    };
#ifdef TOY_ON_GPU // see toy_plan.cpp
    toy.accelerator = &gc_cuda;
#endif
    return gc_program_main(&toy, argc, argv);
}
