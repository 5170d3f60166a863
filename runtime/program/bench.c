// It times rounds of steps, and then evaluation. With --paced, it first reports a step that another
// build of the model can be compared with, and then each line of input asks for a round: "time
// STEPS" or "profile STEPS". That is how `gradcc bench` lets two programs take turns.
#include "runtime/program/bench.h"

#include "runtime/core/random.h"
#include "runtime/core/tensor.h"
#include "runtime/io/weights.h"
#include "runtime/program/gpu.h"
#include "runtime/program/open_data.h"
#include "runtime/program/profiler.h"
#include "runtime/program/threads.h"

#include <float.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 3, MOST_STEPS_PER_CALL = 4096, SKETCH_LENGTH = 256, ROLES = 3 };
static const double SECONDS_PER_ROUND = 0.1;
enum { SYNTHETIC_BATCHES = 256 };

// Whole batches, ready for the model, so that only the step is timed.
typedef struct {
    uint8_t *samples;
    int32_t *labels, *order;
    int32_t count;
} Pool;

typedef struct {
    const GcModel *model;
    const GcOptions *options;
    GcContext context;
    Pool pool;
    bool is_synthetic;
    int64_t done;     // steps
    double last_loss; // of the latest step
    GcError *error;
} Bench;

static float uniform(uint64_t position) {
    return (float)(gc_keyed_bits(0, position) >> 40) / (1 << 24);
}

static int32_t random_label(const GcModel *model, uint64_t sample) {
    float value = uniform(~sample);
    int32_t label = (int32_t)(value * (float)(model->task == GC_BINARY ? 2 : model->classes));
    if (model->task == GC_REGRESS)
        memcpy(&label, &value, sizeof label);
    return label;
}

static bool allocate_pool(Pool *pool, const GcModel *model, int64_t most_batches, GcError *error) {
    enum { MOST_BYTES = 64 << 20 };
    int64_t fitting = MOST_BYTES / (int64_t)gc_sample_bytes(model) / model->train_batch + 1;
    pool->count = (int32_t)(gc_min(fitting, most_batches) * model->train_batch);
    pool->samples = gc_block_allocate((size_t)pool->count * gc_sample_bytes(model));
    pool->labels = calloc((size_t)pool->count, sizeof *pool->labels);
    pool->order = calloc((size_t)pool->count, sizeof *pool->order);
    return (pool->samples && pool->labels && pool->order) ||
           GC_FAIL(error, "out of memory for the samples");
}

static bool invent_samples(Pool *pool, const GcModel *model, GcError *error) {
    if (!allocate_pool(pool, model, SYNTHETIC_BATCHES, error))
        return false;
    size_t bytes = (size_t)pool->count * gc_sample_bytes(model);
    for (size_t i = 0; model->sample_is_float && i < bytes / sizeof(float); i++)
        ((float *)pool->samples)[i] = uniform(i);
    for (size_t i = 0; !model->sample_is_float && i < bytes; i++)
        pool->samples[i] = (uint8_t)(256 * uniform(i));
    for (int32_t i = 0; i < pool->count; i++)
        pool->labels[i] = random_label(model, (uint64_t)i);
    return true;
}

static bool copy_samples(Pool *pool, const GcModel *model, GcDataset *data, GcError *error) {
    if (data->length < model->train_batch)
        return GC_FAIL(error, "the data's %d samples do not fill a batch of %d", data->count,
                       model->train_batch);
    if (!allocate_pool(pool, model, data->length / model->train_batch, error))
        return false;
    size_t bytes = gc_sample_bytes(model);
    for (int64_t done = 0; done < pool->count;) {
        GcSamples taken;
        if (!gc_dataset_take(data, done, pool->count - done, &taken, error))
            return false;
        for (int64_t i = 0; i < taken.count; i++, done++) {
            memcpy(pool->samples + done * bytes, taken.samples + taken.indices[i] * bytes, bytes);
            pool->labels[done] = taken.labels[taken.indices[i]];
        }
    }
    return true;
}

static bool fill_pool(Bench *bench) {
    const GcModel *model = bench->model;
    GcContext *context = &bench->context;
    GcData data;
    GcOptions as_for_training = *bench->options;
    as_for_training.command = GC_TRAIN;
    bool ok = gc_open_data(&data, model, &as_for_training, NULL, bench->error);
    bench->is_synthetic = !ok && data.absent && !bench->options->data;
    if (ok) {
        context->clock.train_samples = data.train.count;
        gc_dataset_start(&data.train, context->seed, 0);
        ok = copy_samples(&bench->pool, model, &data.train, bench->error);
    } else if (bench->is_synthetic) {
        context->clock.train_samples = (double)model->train_batch * SYNTHETIC_BATCHES;
        ok = invent_samples(&bench->pool, model, bench->error);
    }
    gc_data_close(&data);
    if (ok)
        gc_shuffle(bench->pool.order, bench->pool.count, context->seed, 0);
    return ok;
}

static GcSamples pool_slice(const Pool *pool, int64_t first, int64_t count) {
    return (GcSamples){pool->samples, pool->labels, pool->order + first, count};
}

static bool prepare_gpu(Bench *bench) {
    const GcModel *model = bench->model;
    GcSamples whole = pool_slice(&bench->pool, 0, bench->pool.count);
    GcReport report = gc_report_create(bench->options->json);
    bool held;
    gc_use_tuned_tiles(model, &bench->context, &report);
    return model->accelerator->hold(bench->context.device, &whole, &held, bench->error);
}

static bool prepare(Bench *bench) {
    const GcModel *model = bench->model;
    const GcOptions *options = bench->options;
    GcContext *context = &bench->context;
    GcError *error = bench->error;
    if (options->lr.given && !(model->nominal_lr > 0))
        return GC_FAIL(error, "--lr scales the model file's rate, which is 0; change it there");
    if (!gc_context_create(context, model,
                           options->threads.given ? (int)options->threads.count
                                                  : gc_default_threads(model),
                           options->seed.given ? options->seed.seed : model->seed, error))
        return false;
    context->clock.lr_scale = options->lr.given ? options->lr.real / model->nominal_lr : 1;
    return fill_pool(bench) && gc_weights_start(options->weights, model, context, true, error) &&
           (!model->accelerator || prepare_gpu(bench)) &&
           gc_context_put_state(context, model, error);
}

// The samples, and a schedule that has an end, start again when they run out.
static bool take_steps(Bench *bench, int64_t steps, double *seconds_each) {
    const GcModel *model = bench->model;
    int64_t batch = model->train_batch, batches = bench->pool.count / batch;
    int64_t limit = (int64_t)fmax(1, fmin(model->step_limit(&bench->context.clock), INT32_MAX));
    GcBatchResult results[MOST_STEPS_PER_CALL];
    double began = gc_seconds();
    for (int64_t left = steps, count; left > 0; left -= count, bench->done += count) {
        int64_t first = bench->done % batches, step = bench->done % limit;
        count = gc_min(gc_min(left, MOST_STEPS_PER_CALL), gc_min(batches - first, limit - step));
        bench->context.clock.step = (double)step;
        GcSamples samples = pool_slice(&bench->pool, first * batch, count * batch);
        if (!gc_profiled_step(&bench->context, model, &samples, results, bench->error))
            return false;
        bench->context.packed_by = GC_STEP;
        bench->last_loss = results[count - 1].loss;
        if (!isfinite(bench->last_loss))
            return GC_FAIL(bench->error, "training on %s data diverged; try a lower --lr",
                           bench->is_synthetic ? "synthetic" : "the");
    }
    *seconds_each = (gc_seconds() - began) / (double)steps;
    return true;
}

// A count sketch of each role's tensors, in the order that files use. It is linear and roughly
// keeps lengths, so a few numbers tell how far apart two programs' updates are.
typedef struct {
    double sums[ROLES][SKETCH_LENGTH];
} Sketch;

static void add_to_sketch(Sketch *sketch, const Bench *bench, double sign) {
    const GcModel *model = bench->model;
    uint64_t position = 0;
    for (const GcTensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count;
         tensor++) {
        int64_t total = tensor->is_count ? 0 : gc_tensor_elements(tensor);
        for (int64_t first = 0; first < total; first += GC_PIECE) {
            float values[GC_PIECE];
            int64_t count = gc_piece_length(first, total);
            gc_tensor_get(tensor, bench->context.state, first, count, values);
            for (int64_t i = 0; i < count; i++) {
                uint64_t hash = gc_keyed_bits(0, position++);
                sketch->sums[tensor->role][hash % SKETCH_LENGTH] +=
                    (2 * (double)(hash >> 63) - 1) * sign * values[i];
            }
        }
    }
}

static json_t *sums_json(const double *values) {
    json_t *array = json_array();
    for (int i = 0; i < SKETCH_LENGTH; i++)
        json_array_append_new(array, json_real(values[i]));
    return array;
}

static void print_line(json_t *object) {
    json_dumpf(object, stdout, JSON_COMPACT | JSON_REAL_PRECISION(9));
    putchar('\n');
    fflush(stdout);
    json_decref(object);
}

// Moves each weight up or down by about one rounding.
static void nudge_weights(const Bench *bench) {
    const GcModel *model = bench->model;
    for (const GcTensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count;
         tensor++) {
        float *values = (float *)(bench->context.state + tensor->offset); // in whatever order
        int64_t count = tensor->role == GC_PARAMETER ? gc_tensor_elements(tensor) : 0;
        for (int64_t i = 0; i < count; i++)
            values[i] *= uniform((uint64_t)i) < 0.5f ? 1 - FLT_EPSILON : 1 + FLT_EPSILON;
    }
}

// Takes the first step from the state as it stands, and adds its loss and its changes to `report`.
static bool report_first_step(Bench *bench, Sketch change, json_t *report, const char *key,
                              double *seconds) {
    bench->done = 0;
    bench->context.packed_by = GC_NO_FUNCTION;
    if (!gc_context_put_state(&bench->context, bench->model, bench->error) ||
        !take_steps(bench, 1, seconds) ||
        !gc_context_get_state(&bench->context, bench->model, bench->error))
        return false;
    add_to_sketch(&change, bench, 1);
    json_object_set_new(report, key,
                        json_pack("{s:f, s:o, s:o, s:o}", "loss", bench->last_loss, "parameters",
                                  sums_json(change.sums[GC_PARAMETER]), "buffers",
                                  sums_json(change.sums[GC_BUFFER]), "optimizer_state",
                                  sums_json(change.sums[GC_OPTIMIZER_STATE])));
    return true;
}

// The nudged step shows how much this model magnifies rounding, which may be a great deal.
static bool report_checks(Bench *bench, json_t *report, double *seconds) {
    size_t bytes = bench->model->state_bytes;
    char *copy = gc_block_allocate(bytes);
    if (!copy)
        return GC_FAIL(bench->error, "out of memory for a copy of the weights");
    memcpy(copy, bench->context.state, bytes);
    Sketch before = {0};
    add_to_sketch(&before, bench, -1);
    nudge_weights(bench);
    bool ok = report_first_step(bench, before, report, "nudged_step", seconds);
    memcpy(bench->context.state, copy, bytes);
    gc_block_free(copy, bytes);
    return ok && report_first_step(bench, before, report, "first_step", seconds);
}

// Takes two steps, of which the second is warm, and works out how many make a round.
static bool warm_up(Bench *bench, json_t *report, int64_t *round_steps) {
    GcNumber asked = bench->options->steps;
    double seconds = 0;
    if (bench->options->paced && !report_checks(bench, report, &seconds))
        return false;
    for (int step = 0; !bench->options->paced && step < 2; step++)
        if (!take_steps(bench, 1, &seconds))
            return false;
    // A step on its own takes longer than one of many.
    if (!asked.given && seconds < SECONDS_PER_ROUND &&
        !take_steps(bench, (int64_t)ceil(SECONDS_PER_ROUND / seconds), &seconds))
        return false;
    *round_steps = asked.given ? asked.count : (int64_t)ceil(SECONDS_PER_ROUND / seconds);
    return *round_steps > 0 || GC_FAIL(bench->error, "a round needs --steps 1 or more");
}

static bool start(Bench *bench, int64_t *round_steps) {
    const GcModel *model = bench->model;
    const GcAccelerator *gpu = model->accelerator;
    const char *device = gpu ? gpu->name(bench->context.device) : NULL;
    json_t *report = json_pack("{s:s, s:b, s:s?}", "event", "start", "synthetic",
                               bench->is_synthetic, "device", device);
    GcPeak peak = {0};
    bool ok = warm_up(bench, report, round_steps) &&
              (!gpu || !bench->options->paced ||
               gpu->measure_peak(bench->context.device, &peak, bench->error));
    if (ok && bench->options->json) {
        json_object_set_new(report, "round_steps", json_integer(*round_steps));
        if (peak.flops > 0)
            json_object_set_new(report, "peak",
                                json_pack("{s:f, s:f}", "flops", peak.flops, "bytes", peak.bytes));
        print_line(json_incref(report));
    } else if (ok) {
        printf("%s: batch %d, ", model->name, model->train_batch);
        if (gpu)
            printf("%s", device);
        else
            printf("threads %d", bench->context.threads);
        puts(bench->is_synthetic ? ", synthetic data (pass --data for real data)" : "");
    }
    json_decref(report);
    return ok;
}

static bool time_round(Bench *bench, int64_t steps, bool profiled) {
    GcContext *context = &bench->context;
    if (profiled && !context->profile && !gc_profile_start(context, bench->model, bench->error))
        return false;
    GcProfile *profile = context->profile;
    context->profile = profiled ? profile : NULL;
    double seconds;
    bool ok = take_steps(bench, steps, &seconds);
    context->profile = profile;
    if (ok && bench->options->json)
        print_line(json_pack("{s:s, s:I, s:f, s:b}", "event", "round", "steps", (json_int_t)steps,
                             "step_ms", 1e3 * seconds, "profiled", profiled));
    else if (ok && !profiled)
        printf("%.4g ms a step, %.0f samples/s\n", 1e3 * seconds,
               bench->model->train_batch / seconds);
    fflush(stdout);
    return ok;
}

// Goes round the pool's samples, in as few calls as there is room for their outputs.
static bool time_evaluation(Bench *bench) {
    enum { MOST_OUTPUTS = 1 << 20 };
    const GcModel *model = bench->model;
    GcContext *context = &bench->context;
    int64_t batch = gc_min(model->evaluate_batch, bench->pool.count),
            batches = bench->pool.count / batch;
    int64_t most = gc_min(MOST_STEPS_PER_CALL, MOST_OUTPUTS / (batch * model->classes) + 1);
    size_t bytes = (size_t)(most * batch * model->classes) * sizeof(float);
    float *outputs = gc_block_allocate(bytes);
    bool ok = outputs || GC_FAIL(bench->error, "out of memory for the evaluation's outputs");
    GcBatchResult results[MOST_STEPS_PER_CALL];
    int64_t done = 0; // not counting the first call, which packs the weights
    double began = 0, seconds = 0;
    while (ok && seconds < ROUNDS * SECONDS_PER_ROUND) {
        int64_t first = done % batches, count = gc_min(gc_min(done + 1, most), batches - first);
        GcSamples samples = pool_slice(&bench->pool, first * batch, count * batch);
        ok = gc_context_evaluate(context, model, &samples, results, outputs, bench->error);
        if (context->packed_by == GC_EVALUATE) {
            done += count;
            seconds = gc_seconds() - began;
        } else {
            context->packed_by = GC_EVALUATE;
            began = gc_seconds();
        }
    }
    gc_block_free(outputs, bytes);
    if (ok && bench->options->json)
        print_line(json_pack("{s:s, s:I, s:f}", "event", "evaluation", "batch", (json_int_t)batch,
                             "batch_ms", 1e3 * seconds / (double)done));
    else if (ok)
        printf("evaluation: %.4g ms a batch of %d, %.0f samples/s\n", 1e3 * seconds / (double)done,
               (int)batch, (double)(done * batch) / seconds);
    return ok;
}

static bool follow_input(Bench *bench) {
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        bool profiled = strncmp(line, "profile ", strlen("profile ")) == 0;
        int64_t steps = strtoll(line + strcspn(line, " "), NULL, 10);
        if (steps < 1 || !(profiled || strncmp(line, "time ", strlen("time ")) == 0))
            return GC_FAIL(bench->error, "--paced reads lines such as 'time 100' or 'profile 100'");
        if (!time_round(bench, steps, profiled))
            return false;
    }
    return true;
}

static bool time_rounds(Bench *bench, int64_t steps) {
    if (bench->options->paced)
        return follow_input(bench);
    // Steps of seconds are steady, and one is enough.
    for (int round = 0; round < (steps > 1 ? ROUNDS : 0); round++)
        if (!time_round(bench, steps, false))
            return false;
    return time_round(bench, steps, true) && time_evaluation(bench);
}

bool gc_bench_command(const GcModel *model, const GcOptions *options, GcError *error) {
    Bench bench = {.model = model, .options = options, .error = error};
    int64_t steps;
    bool ok = prepare(&bench) && start(&bench, &steps) && time_rounds(&bench, steps);
    if (ok)
        gc_profile_print(&bench.context, options->json);
    gc_profile_stop(&bench.context);
    ok = ok && gc_context_close_device(&bench.context, model, error);
    gc_block_free(bench.pool.samples, (size_t)bench.pool.count * gc_sample_bytes(model));
    free(bench.pool.labels);
    free(bench.pool.order);
    gc_context_destroy(&bench.context, model);
    return ok;
}
