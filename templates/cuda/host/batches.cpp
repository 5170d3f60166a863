// Runs a plan over batches. The host queues a whole round of them, as legs of one graph each, and
// then waits once, for their results. Before each leg, a copy on the same stream puts its batches'
// records in the slots that the graph's kernels read.
#include "host/device.h"

#include <string.h>

namespace {
struct Round {
    GcDevice *device;
    const Runner &runner;
    Pace pace;
    uint64_t seed;
    GcClock clock;
    int batches; // queued so far
    GcProfile *profile;
};
} // namespace

static Round first_round(const GcContext *context, const Runner &runner) {
    GcDevice *device = context->device;
    Pace pace = pace_of(device->model, runner.plan, runner.plan->batch);
    return {device,
            runner,
            pace,
            context->seed,
            context->clock,
            0,
            &runner == &device->step ? context->profile : nullptr};
}

static GcSamples slice(GcSamples samples, int64_t first, int64_t most) {
    return {samples.samples, samples.labels, samples.indices + first,
            smaller(most, samples.count - first)};
}

// Gathers `count` samples, going round `from` if it has fewer, and queues their copy. It waits
// only for the lane's last copy, while the device still has two legs to run.
static bool stream_in(GcDevice *device, Lane &lane, GcSamples from, int64_t count, GcSamples *to,
                      GcError *error) {
    size_t bytes = gc_sample_bytes(device->model);
    size_t labels_at = round_up((size_t)count * bytes, 16);
    if (!CUDA(cudaEventSynchronize(lane.arrived)))
        return false;
    int32_t *labels = (int32_t *)(lane.pinned + labels_at), *indices = labels + count;
    for (int64_t i = 0; i < count; i++) {
        size_t index = (size_t)from.indices[i % from.count];
        memcpy(lane.pinned + (size_t)i * bytes, from.samples + index * bytes, bytes);
        labels[i] = from.labels ? from.labels[index] : 0;
        indices[i] = (int32_t)i;
    }
    const int32_t *device_labels = (const int32_t *)(lane.on_device + labels_at);
    *to = {(const uint8_t *)lane.on_device, device_labels, device_labels + count, count};
    return CUDA(cudaStreamWaitEvent(device->copy_stream, lane.consumed, 0)) &&
           CUDA(cudaMemcpyAsync(lane.on_device, lane.pinned,
                                labels_at + 2 * (size_t)count * sizeof(int32_t),
                                cudaMemcpyHostToDevice, device->copy_stream)) &&
           CUDA(cudaEventRecord(lane.arrived, device->copy_stream)) &&
           CUDA(cudaStreamWaitEvent(device->stream, lane.arrived, 0));
}

// `leg` is in device memory. The schedule is worked out here, in double and by the host's libm,
// so that it is the CPU target's to the bit. `results` gets the rates, and may be null.
static bool queue_records(Round &round, GcSamples leg, GcBatchResult *results, GcError *error) {
    GcDevice *device = round.device;
    const LaunchPlan *plan = round.runner.plan;
    size_t batch_outputs = (size_t)plan->batch * (size_t)device->model->classes;
    char *records = device->pinned_records + (size_t)round.batches * round.pace.record_bytes;
    char *record = records;
    for (int64_t first = 0; first < leg.count; first += plan->batch) {
        GcSamples rows = slice(leg, first, plan->batch);
        float *outputs = plan == &gc_evaluate_plan
                             ? device->outputs + (size_t)round.batches * batch_outputs
                             : nullptr;
        *(Batch *)record = {(int)rows.count,
                            rows.samples,
                            rows.labels,
                            rows.indices,
                            device->results + round.batches,
                            outputs,
                            round.seed,
                            round.clock.step};
        round.clock.rows = (double)rows.count;
        if (plan->set_values)
            plan->set_values(&round.clock, round.seed, record + sizeof(Batch));
        if (results)
            results[round.batches].lr = plan->lr ? plan->lr(&round.clock) : 0;
        round.clock.step++;
        round.batches++;
        record += round.pace.record_bytes;
    }
    return CUDA(cudaMemcpyAsync(device->slots, records, (size_t)(record - records),
                                cudaMemcpyHostToDevice, device->stream));
}

static bool launch_graph(GcDevice *device, Runner &runner, int size, GcError *error) {
    cudaGraphExec_t *graph = &runner.graphs[size];
    auto queue = [&] {
        for (int slot = 0; slot < 1 << size; slot++)
            for (int i = 0; i < runner.plan->launch_count; i++)
                if (!launch_variant(device, runner, i, chosen_variant(runner, i), slot, error))
                    return false;
        return true;
    };
    return (*graph || capture(device, graph, error, queue)) &&
           CUDA(cudaGraphLaunch(*graph, device->stream));
}

bool launch_in_step(const GcDevice *device, int launch, int slot, GcError *error) {
    const Runner &runner = device->step;
    const GcRanks *ranks = device->model->ranks;
    return launch_variant(device, runner, launch, chosen_variant(runner, launch), slot, error) &&
           (!ranks || ranks->after_launch(launch + 1, device->workspace, device->stream, error));
}

static bool run_leg(const Round &round, Runner &runner, int size, GcError *error) {
    // The ranks sum on a second stream, which is kept out of graphs. They step one batch a call.
    if (!round.profile && round.device->model->ranks && &runner == &round.device->step) {
        bool ok = true;
        for (int i = 0; ok && i < runner.plan->launch_count; i++)
            ok = launch_in_step(round.device, i, 0, error);
        return ok;
    }
    if (!round.profile)
        return launch_graph(round.device, runner, size, error);
    for (int slot = 0; slot < 1 << size; slot++)
        if (!time_launches(round.device, slot, round.profile->launch_seconds, error))
            return false;
    return true;
}

static const HeldData *find_held(const GcDevice *device, const uint8_t *samples) {
    for (const HeldData &data : device->held)
        if (data.on_host == samples)
            return &data;
    return nullptr;
}

static bool queue_round(Round &round, Runner &runner, GcSamples samples, GcBatchResult *results,
                        GcError *error) {
    GcDevice *device = round.device;
    const HeldData *held = find_held(device, samples.samples);
    if (held) {
        if (!CUDA(cudaMemcpyAsync(device->indices, samples.indices,
                                  (size_t)samples.count * sizeof(int32_t), cudaMemcpyHostToDevice,
                                  device->stream)))
            return false;
        samples = {held->samples, held->labels, device->indices, samples.count};
    }
    int64_t batch = runner.plan->batch;
    int batches = (int)((samples.count + batch - 1) / batch);
    int longest = held ? round.pace.graph_batches : round.pace.lane_batches;
    for (int turn = 0; round.batches < batches; turn++) {
        // The GPU is idle while the first leg travels, so streamed legs start short, and double.
        int most = held ? longest : smaller(longest, round.batches), size = 0;
        while (2 << size <= smaller(most, batches - round.batches))
            size++;
        GcSamples leg = slice(samples, round.batches * batch, batch << size);
        Lane &lane = device->lanes[turn % LANES];
        if (!(held || stream_in(device, lane, leg, leg.count, &leg, error)) ||
            !queue_records(round, leg, results, error) || !run_leg(round, runner, size, error) ||
            !(held || CUDA(cudaEventRecord(lane.consumed, device->stream))))
            return false;
    }
    return true;
}

static bool collect(const Round &round, GcBatchResult *results, float *outputs, size_t output_count,
                    GcError *error) {
    GcDevice *device = round.device;
    if (!CUDA(cudaMemcpyAsync(device->pinned_results, device->results,
                              (size_t)round.batches * sizeof(GcBatchResult), cudaMemcpyDeviceToHost,
                              device->stream)) ||
        (outputs && !CUDA(cudaMemcpyAsync(outputs, device->outputs, output_count * sizeof(float),
                                          cudaMemcpyDeviceToHost, device->stream))) ||
        !CUDA(cudaStreamSynchronize(device->stream)))
        return false;
    for (int i = 0; i < round.batches; i++) {
        results[i].loss = device->pinned_results[i].loss;
        results[i].correct = device->pinned_results[i].correct;
    }
    return true;
}

bool run_batches(const GcContext *context, Runner &runner, const GcSamples *samples,
                 GcBatchResult *results, float *outputs, GcError *error) {
    Round round = first_round(context, runner);
    int64_t round_samples = (int64_t)round.pace.round_batches * runner.plan->batch;
    for (int64_t first = 0; first < samples->count; first += round_samples) {
        GcSamples part = slice(*samples, first, round_samples);
        size_t output_count = (size_t)part.count * (size_t)round.device->model->classes;
        round.batches = 0;
        if (!queue_round(round, runner, part, results, error) ||
            !collect(round, results, outputs, output_count, error))
            return false;
        results += round.batches;
        if (outputs)
            outputs += output_count;
    }
    return true;
}

bool load_one_batch(const GcContext *context, const Runner &runner, const GcSamples *samples,
                    GcError *error) {
    Round round = first_round(context, runner);
    GcSamples batch;
    return stream_in(round.device, round.device->lanes[0], *samples, runner.plan->batch, &batch,
                     error) &&
           queue_records(round, batch, nullptr, error);
}
