// Times each launch's variants, on the values that the launches before it left, and takes the best.
#include "host/device.h"

enum {
    MOST_VARIANTS = 10,
    REPEATS = 4, // in a graph, so that a launch costs what it does in training
    LEAST_ROUNDS = 2,
    MOST_ROUNDS = 30,
};

static const float BUDGET_MS = 20;     // for one launch
static const float LEAST_GAIN = 0.97f; // a smaller one may be noise, and would change the bits

static bool time_graph(GcDevice *device, cudaGraphExec_t graph, float *ms, GcError *error) {
    return time_work(device, ms, error,
                     [&] { return CUDA(cudaGraphLaunch(graph, device->stream)); });
}

// The variants take turns, so that a clock that is still rising favours none.
static bool time_variants(GcDevice *device, const Runner &runner, int index,
                          cudaGraphExec_t *graphs, float *best_ms, GcError *error) {
    const Launch &launch = runner.plan->launches[index];
    for (int v = 0; v < launch.variant_count; v++) {
        auto queue = [&] {
            for (int i = 0; i < REPEATS; i++)
                if (!launch_variant(device, runner, index, launch.variants[v], 0, error))
                    return false;
            return true;
        };
        if (variant_fits(device, launch.variants[v]) && !capture(device, &graphs[v], error, queue))
            return false;
    }
    float spent = 0;
    for (int round = 0; round < (spent < BUDGET_MS ? MOST_ROUNDS : LEAST_ROUNDS); round++) {
        for (int v = 0; v < launch.variant_count; v++) {
            float ms = 0;
            if (graphs[v] && !time_graph(device, graphs[v], &ms, error))
                return false;
            best_ms[v] = round ? smaller(best_ms[v], ms) : ms;
            spent += ms;
        }
    }
    return true;
}

static int fastest(const GcDevice *device, const Launch &launch, const float *ms) {
    int first = 0;
    while (!variant_fits(device, launch.variants[first]))
        first++;
    int best = first;
    for (int v = first + 1; v < launch.variant_count; v++)
        if (variant_fits(device, launch.variants[v]) && ms[v] < LEAST_GAIN * ms[first] &&
            ms[v] < ms[best])
            best = v;
    return best;
}

static bool tune_plan(const GcContext *context, Runner &runner, const GcSamples *samples,
                      void (*tell)(void *, GcTiming), void *listener, GcError *error) {
    GcDevice *device = context->device;
    if (!load_one_batch(context, runner, samples, error))
        return false;
    for (int i = 0; i < runner.plan->launch_count; i++) {
        const Launch &launch = runner.plan->launches[i];
        cudaGraphExec_t graphs[MOST_VARIANTS] = {};
        float ms[MOST_VARIANTS] = {};
        GcError later;
        bool timed = time_variants(device, runner, i, graphs, ms, error);
        if (!destroy_graphs(graphs, MOST_VARIANTS, timed ? error : &later) || !timed)
            return false;
        int best = fastest(device, launch, ms);
        runner.choices[i] = (char)('0' + best);
        for (int v = 0; v < launch.variant_count; v++)
            if (variant_fits(device, launch.variants[v]))
                tell(listener, {runner.name, launch.name, launch.variants[v].name,
                                1e3 * ms[v] / REPEATS, v == best});
    }
    return true;
}

bool tune(const GcContext *context, const GcSamples *samples,
          void (*tell)(void *listener, GcTiming timing), void *listener, GcError *error) {
    GcDevice *device = context->device;
    if (device->forced_variant >= 0)
        return GC_FAIL(error, "--tune has nothing to choose while GRADCC_VARIANT is set");
    // Evaluation goes first, while the weights are still whole.
    return tune_plan(context, device->evaluate, samples, tell, listener, error) &&
           tune_plan(context, device->step, samples, tell, listener, error);
}
