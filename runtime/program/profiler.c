#define _DEFAULT_SOURCE
#include "runtime/program/profiler.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    double seconds[GC_LAP_IDLE];
} StageTimes;

typedef struct {
    _Alignas(64) double last_lap; // 0 if it has never run
    StageTimes *stages;
} Worker;

typedef struct {
    GcProfile profile; // first, so that `lap` can find the rest
    const GcModel *model;
    Worker *workers;
    int worker_count;
    int64_t steps, samples;
    bool began_cold;
    double seconds;
} Profiler;

// A stage's, a kernel's or an algorithm's share of one step. Times are the mean over the workers.
typedef struct {
    const char *name;
    double seconds, packing, waiting; // the first includes the others
    double flops, bytes;
} Row;

double gc_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void lap(GcProfile *profile, int rank, int stage, GcLap what) {
    Worker *worker = &((Profiler *)profile)->workers[rank];
    double now = gc_seconds();
    if (what != GC_LAP_IDLE)
        worker->stages[stage].seconds[what] += now - worker->last_lap;
    worker->last_lap = now;
}

static size_t stage_times_bytes(const Profiler *profiler) {
    return (size_t)profiler->model->outline->stage_count * sizeof(StageTimes);
}

bool gc_profile_start(GcContext *context, const GcModel *model, GcError *error) {
    if (!model->outline || !model->outline->kernel_count)
        return GC_FAIL(error, "%s does not list its kernels, so it can't be profiled", model->name);
    Profiler *profiler = calloc(1, sizeof *profiler);
    if (!profiler)
        return GC_FAIL(error, "out of memory for the profile");
    context->profile = &profiler->profile;
    int workers = model->accelerator ? 0 : context->threads;
    *profiler = (Profiler){{lap, calloc((size_t)model->outline->kernel_count, sizeof(double))},
                           model,
                           .workers = gc_block_allocate((size_t)workers * sizeof(Worker)),
                           .began_cold = context->clock.step == 0};
    bool ok = profiler->profile.launch_seconds && profiler->workers;
    while (ok && profiler->worker_count < workers) {
        Worker *worker = &profiler->workers[profiler->worker_count++];
        worker->stages = gc_block_allocate(stage_times_bytes(profiler));
        ok = worker->stages;
    }
    return ok || GC_FAIL(error, "out of memory for the profile");
}

void gc_profile_stop(GcContext *context) {
    Profiler *profiler = (Profiler *)context->profile;
    if (!profiler)
        return;
    for (int i = 0; i < profiler->worker_count; i++)
        gc_block_free(profiler->workers[i].stages, stage_times_bytes(profiler));
    gc_block_free(profiler->workers, (size_t)profiler->worker_count * sizeof(Worker));
    free(profiler->profile.launch_seconds);
    free(profiler);
    context->profile = NULL;
}

static void forget_times(Profiler *profiler) {
    for (int i = 0; i < profiler->worker_count; i++)
        memset(profiler->workers[i].stages, 0, stage_times_bytes(profiler));
    memset(profiler->profile.launch_seconds, 0,
           (size_t)profiler->model->outline->kernel_count * sizeof(double));
    profiler->steps = profiler->samples = 0;
    profiler->seconds = 0;
}

bool gc_profiled_step(const GcContext *context, const GcModel *model, const GcSamples *samples,
                      GcBatchResult *results, GcError *error) {
    Profiler *profiler = (Profiler *)context->profile;
    if (!profiler)
        return gc_context_step(context, model, samples, results, error);
    // A run's first step also pays for starting threads and touching memory.
    if (profiler->steps == 1 && profiler->began_cold) {
        forget_times(profiler);
        profiler->began_cold = false;
    }
    double start = gc_seconds();
    bool ok = gc_context_step(context, model, samples, results, error);
    profiler->seconds += gc_seconds() - start;
    profiler->steps += (samples->count + model->train_batch - 1) / model->train_batch;
    profiler->samples += samples->count;
    return ok;
}

static int working_threads(const Profiler *profiler) {
    int count = 0;
    for (int i = 0; i < profiler->worker_count; i++)
        count += profiler->workers[i].last_lap != 0;
    return count;
}

static Row stage_row(const Profiler *profiler, int stage) {
    const GcStageOutline *outline = &profiler->model->outline->stages[stage];
    double steps = (double)profiler->steps;
    double fullness = (double)profiler->samples / steps / profiler->model->train_batch;
    Row row = {outline->name, .flops = outline->flops * fullness, .bytes = outline->bytes};
    double runs = steps * working_threads(profiler);
    for (int i = 0; i < profiler->worker_count; i++) {
        const double *seconds = profiler->workers[i].stages[stage].seconds;
        row.seconds += (seconds[GC_LAP_WORK] + seconds[GC_LAP_PACKING]) / runs;
        row.packing += seconds[GC_LAP_PACKING] / runs;
        row.waiting += seconds[GC_LAP_WAITING] / runs;
    }
    row.seconds += row.waiting;
    return row;
}

// Waiting belongs to a kernel, not to whichever of its stages came last.
static Row without_waiting(Row row) {
    row.seconds -= row.waiting;
    row.waiting = 0;
    return row;
}

static void add_row(Row *sum, Row row) {
    sum->seconds += row.seconds;
    sum->packing += row.packing;
    sum->waiting += row.waiting;
    sum->flops += row.flops;
    sum->bytes += row.bytes;
}

static Row kernel_row(const Profiler *profiler, int kernel, int first_stage) {
    const GcKernelOutline *outline = &profiler->model->outline->kernels[kernel];
    Row row = {outline->name,
               .seconds = profiler->profile.launch_seconds[kernel] / (double)profiler->steps};
    for (int i = 0; i < outline->stage_count; i++)
        add_row(&row, stage_row(profiler, first_stage + i));
    return row;
}

static json_t *row_json(Row row) {
    return json_pack("{s:s, s:f, s:f, s:f, s:f, s:f}", "name", row.name, "ms", 1e3 * row.seconds,
                     "packing_ms", 1e3 * row.packing, "waiting_ms", 1e3 * row.waiting, "flops",
                     row.flops, "bytes", row.bytes);
}

static void print_json(const Profiler *profiler) {
    const GcOutline *outline = profiler->model->outline;
    json_t *kernels = json_array();
    for (int k = 0, stage = 0; k < outline->kernel_count; k++) {
        json_t *kernel = row_json(kernel_row(profiler, k, stage)), *stages = json_array();
        for (int end = stage + outline->kernels[k].stage_count; stage < end; stage++)
            if (profiler->worker_count)
                json_array_append_new(stages,
                                      row_json(without_waiting(stage_row(profiler, stage))));
        json_object_set_new(kernel, "stages", stages);
        json_array_append_new(kernels, kernel);
    }
    json_t *root =
        json_pack("{s:s, s:I, s:i, s:f, s:o}", "event", "profile", "steps",
                  (json_int_t)profiler->steps, "threads", working_threads(profiler), "step_ms",
                  1e3 * profiler->seconds / (double)profiler->steps, "kernels", kernels);
    json_dumpf(root, stdout, JSON_COMPACT | JSON_REAL_PRECISION(7));
    putchar('\n');
    json_decref(root);
}

typedef struct {
    int name_width;
    double step_seconds;
    double unit; // of the times, in seconds
} Table;

enum { ALGORITHM_WIDTH = 22 };

static void print_head(Table table, const char *first, const char *second) {
    printf("\n%-*s  %-*s%10s%8s%9s%9s%10s%10s\n", table.name_width, first, ALGORITHM_WIDTH, second,
           table.unit < 1e-3 ? "us" : "ms", "share", "GFLOP/s", "GB/s", "packing", "waiting");
}

static void print_cell(int width, int decimals, double value) {
    if (value > 0 && isfinite(value))
        printf("%*.*f", width, decimals, value);
    else
        printf("%*s", width, "-");
}

static void print_row(Table table, int indent, const char *algorithm, Row row) {
    printf("%*s%-*s  %-*s%10.2f%7.1f%%", indent, "", table.name_width - indent, row.name,
           ALGORITHM_WIDTH, algorithm, row.seconds / table.unit,
           100 * row.seconds / table.step_seconds);
    print_cell(9, 1, row.flops / row.seconds / 1e9);
    print_cell(9, 1, row.bytes / row.seconds / 1e9);
    print_cell(10, 2, row.packing / table.unit);
    print_cell(10, 2, row.waiting / table.unit);
    putchar('\n');
}

static int slowest_first(const void *left, const void *right) {
    const Row *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static void print_algorithms(const Profiler *profiler, Table table) {
    const GcOutline *outline = profiler->model->outline;
    Row *rows = calloc((size_t)outline->stage_count, sizeof *rows);
    if (!rows)
        return;
    int count = 0;
    for (int stage = 0; stage < outline->stage_count; stage++) {
        const char *name = outline->stages[stage].algorithm;
        int at = 0;
        while (at < count && strcmp(rows[at].name, name) != 0)
            at++;
        count += at == count;
        rows[at].name = name;
        add_row(&rows[at], without_waiting(stage_row(profiler, stage)));
    }
    qsort(rows, (size_t)count, sizeof *rows, slowest_first);
    print_head(table, "by algorithm", "");
    for (int at = 0; at < count; at++)
        print_row(table, 0, "", rows[at]);
    free(rows);
}

static int name_width(const GcOutline *outline) {
    double width = 20;
    for (int k = 0; k < outline->kernel_count; k++)
        width = fmax(width, (double)strlen(outline->kernels[k].name));
    for (int stage = 0; stage < outline->stage_count; stage++)
        width = fmax(width, 2 + (double)strlen(outline->stages[stage].name));
    return (int)width;
}

static void print_tables(const Profiler *profiler) {
    const GcOutline *outline = profiler->model->outline;
    double step = profiler->seconds / (double)profiler->steps;
    Table table = {name_width(outline), step, step < 0.02 ? 1e-6 : 1e-3};
    bool has_stages = profiler->worker_count;
    print_head(table, has_stages ? "kernel and stage" : "kernel", has_stages ? "algorithm" : "");
    Row total = {.name = "all kernels"};
    for (int k = 0, stage = 0; k < outline->kernel_count; k++) {
        Row kernel = kernel_row(profiler, k, stage);
        add_row(&total, kernel);
        print_row(table, 0, "", kernel);
        for (int end = stage + outline->kernels[k].stage_count; stage < end; stage++)
            if (has_stages)
                print_row(table, 2, outline->stages[stage].algorithm,
                          without_waiting(stage_row(profiler, stage)));
    }
    if (has_stages)
        print_algorithms(profiler, table);
    putchar('\n');
    print_row(table, 0, "", total);
    printf("a step takes %.4g ms, the mean of %lld\n", 1e3 * step, (long long)profiler->steps);
}

void gc_profile_print(const GcContext *context, bool json) {
    const Profiler *profiler = (const Profiler *)context->profile;
    if (profiler && profiler->steps)
        (json ? print_json : print_tables)(profiler);
    else if (profiler)
        fputs("note: no step was taken, so there is no profile\n", stderr);
}
