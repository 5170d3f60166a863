// Runs a step function over batches, in one parallel region, and cuts a batch into bands.
#ifndef GRADCC_KERNELS_STEP_H
#define GRADCC_KERNELS_STEP_H

#include "runtime/core/model.h"
#include "team.h"

#ifdef _OPENMP
#include <omp.h>
#endif

// One batch, as one worker sees it.
typedef struct {
    Team team;
    int rows;
    int parts; // the teams that run chains: one worker each, or one of all the workers
    char *state, *workspace;
    char *first_memory, *team_memory, *own_memory; // of the first worker, its team, and itself
    const uint8_t *samples;
    const int32_t *labels, *indices;
    GcBatchResult *result;
    float *outputs;
    uint64_t seed;
    GcClock clock;
    bool is_packed;      // by an earlier batch, for the weights that never change
    bool is_one_of_many; // batches of this call
    GcProfile *profile;  // null unless the step is being timed
} Step;

// Charges the time since this worker's last lap to a stage, by its place in the step.
INLINE void lap(const Step *step, int stage, GcLap what) {
    if (__builtin_expect(step->profile != NULL, 0))
        step->profile->lap(step->profile, step->team.rank, stage, what);
}

// The barrier of all the workers, after that stage.
INLINE void wait_for_all(const Step *step, int stage) {
    team_sync(step->team);
    lap(step, stage, GC_LAP_WAITING);
}

// All the workers on `rows` samples.
INLINE Band whole(const Step *step, int rows) {
    return (Band){step->team, rows, true, true};
}

typedef struct {
    Band band;
    size_t first; // the band's first sample in the batch
    int end, length;
} Chain;

INLINE Chain next_band(Chain chain) {
    chain.band.is_first = chain.band.rows == 0;
    chain.first += (size_t)chain.band.rows;
    chain.band.rows = min_int(chain.length, chain.end - (int)chain.first);
    chain.band.is_last = (int)chain.first + chain.band.rows == chain.end;
    return chain;
}

// Cuts this team's samples into bands of about equal length. A band with no rows is the end.
INLINE Chain first_band(const Step *step, int longest) {
    Chain chain = {.band.team = step->team, .end = step->rows};
    if (step->parts > 1) {
        Team teams = {.rank = step->team.rank, .size = step->parts};
        Range mine = teams.rank < teams.size ? share(teams, step->rows) : (Range){0, 0};
        chain = (Chain){.band.team = {.size = 1, .upcoming = step->team.upcoming},
                        .first = (size_t)mine.begin,
                        .end = mine.end};
    }
    int rows = chain.end - (int)chain.first;
    chain.length = rows ? DIVIDE_UP(rows, DIVIDE_UP(rows, longest)) : 0;
    return next_band(chain);
}

// A team that shares a band must finish each stage together.
INLINE void end_stage(const Step *step, int stage, Chain chain) {
    team_sync(chain.band.team);
    lap(step, stage, GC_LAP_WORK);
}

// A matrix of the state whose columns the workers share, with none touching another's. In place,
// each core's prefetcher would still take lines from its neighbours, at both ends of every row. So
// each worker takes a copy of its share for as long as the batches run.
typedef struct {
    size_t in_state, in_own_memory;
    int rows, columns, unit;
} Owned;

INLINE bool has_copy(const Step *step, Owned owned) {
    return step->is_one_of_many && step->team.size > 1 &&
           owns_columns(step->team, owned.columns, owned.unit);
}

INLINE float *owned_floats(const Step *step, Owned owned) {
    return (float *)(has_copy(step, owned) ? step->own_memory + owned.in_own_memory
                                           : step->state + owned.in_state);
}

INLINE void copy_share(const Step *step, Owned owned, bool is_return) {
    if (!has_copy(step, owned))
        return;
    Range mine = own_columns(step->team, owned.columns, owned.unit);
    float *stored = (float *)(step->state + owned.in_state), *copy = owned_floats(step, owned);
    for (size_t row = 0, at = (size_t)mine.begin; row < (size_t)owned.rows;
         row++, at += (size_t)owned.columns)
        memcpy((is_return ? stored : copy) + at, (is_return ? copy : stored) + at,
               sizeof(float) * (size_t)(mine.end - mine.begin));
}

typedef struct {
    void (*run)(const Step *step);
    int batch;
    size_t thread_bytes;
    size_t outputs_per_sample, sample_bytes;
    bool trains;
    const Owned *owned;
    int owned_count;
} StepFunction;

// Fetches what is left of this batch's samples, and lists those of the one that starts at `first`.
INLINE void look_ahead(Team team, StepFunction function, const GcSamples *samples, int64_t first) {
    while (team.upcoming->rows.begin < team.upcoming->rows.end)
        fetch_upcoming(team.upcoming);
    int64_t left = samples->count - first;
    int count = left < 0 ? 0 : left < function.batch ? (int)left : function.batch;
    *team.upcoming = (Upcoming){
        samples->samples,   samples->indices + (count ? first : 0), count, function.sample_bytes,
        share(team, count), {0, (int)function.sample_bytes}};
}

INLINE void run_batches(StepFunction function, const GcContext *context, const GcSamples *samples,
                        GcBatchResult *results, float *outputs) {
    Barrier barrier = {0};
#ifdef _OPENMP
#pragma omp parallel num_threads(context->threads)
#endif
    {
        Upcoming upcoming = {0};
        Step step = {.team = {.size = 1, .barrier = &barrier, .upcoming = &upcoming},
                     .state = context->state,
                     .workspace = context->workspace,
                     .first_memory = context->thread_memory,
                     .samples = samples->samples,
                     .labels = samples->labels,
                     .result = results,
                     .seed = context->seed,
                     .clock = context->clock,
                     .is_packed = context->packed_by == (function.trains ? GC_STEP : GC_EVALUATE),
                     .is_one_of_many = samples->count > function.batch,
                     .profile = function.trains ? context->profile : NULL};
#ifdef _OPENMP
        step.team.rank = omp_get_thread_num();
        step.team.size = omp_get_num_threads();
#endif
        step.own_memory = step.first_memory + (size_t)step.team.rank * function.thread_bytes;

        for (int i = 0; i < function.owned_count; i++)
            copy_share(&step, function.owned[i], false);
        uint64_t callers_mode = float_mode();
        set_float_mode(callers_mode | FLUSH_DENORMALS);
        lap(&step, 0, GC_LAP_IDLE);
        for (int64_t done = 0; done < samples->count; done += function.batch) {
            int64_t left = samples->count - done;
            step.rows = left < function.batch ? (int)left : function.batch;
            // With too few samples to keep half of them busy, the workers share each sample.
            step.parts = 2 * step.rows > step.team.size ? min_int(step.rows, step.team.size) : 1;
            step.team_memory = step.parts > 1 ? step.own_memory : step.first_memory;
            step.indices = samples->indices + done;
            step.outputs = outputs ? outputs + (size_t)done * function.outputs_per_sample : NULL;
            step.clock.rows = step.rows;
            look_ahead(step.team, function, samples, done + function.batch);
            function.run(&step);
            step.clock.step++;
            step.result++;
            step.is_packed = true;
        }
        set_float_mode(callers_mode);
        for (int i = 0; i < function.owned_count; i++)
            copy_share(&step, function.owned[i], true);
    }
}

#endif
