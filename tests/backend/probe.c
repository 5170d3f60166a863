// Linked with an emitted model: probe THREADS PERCENT_BLANK FILE. Every block of memory has
// exactly the size that the model asks for, and scratch starts as NaN.
#include "tests/backend/probe.h"
#include "runtime/core/context.h"
#include "runtime/core/random.h"
#include "runtime/core/tensor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *block(size_t bytes, int fill) {
    void *memory = aligned_alloc(64, bytes ? (bytes + 63) / 64 * 64 : 64);
    if (!memory)
        abort();
    return memset(memory, fill, bytes);
}

static GcError error;

static void require(bool ok) {
    if (!ok) {
        fprintf(stderr, "%s\n", error.text);
        abort();
    }
}

static void write_tensors(const GcContext *context, FILE *out) {
    for (int i = 0; i < gc_model.tensor_count; i++) {
        int64_t count = gc_tensor_elements(&gc_model.tensors[i]);
        float *values = block(sizeof(float) * (size_t)count, 0);
        gc_tensor_get(&gc_model.tensors[i], context->state, 0, count, values);
        fwrite(values, sizeof(float), (size_t)count, out);
        free(values);
    }
}

static void write_results(const GcBatchResult *results, FILE *out) {
    for (int i = 0; i < PROBE_BATCHES; i++)
        fwrite((float[]){results[i].loss, results[i].correct}, sizeof(float), 2, out);
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int threads = (int)strtol(argv[1], NULL, 10), percent_blank = (int)strtol(argv[2], NULL, 10);
    int count = probe_samples(gc_model.train_batch);
    int64_t size = gc_model.sample_shape[0] * gc_model.sample_shape[1] * gc_model.sample_shape[2];
    uint8_t *pixels = malloc((size_t)(count * size));
    int32_t *labels = malloc(sizeof(int32_t) * (size_t)count);
    int32_t *indices = malloc(sizeof(int32_t) * (size_t)count);
    float *outputs = malloc(sizeof(float) * (size_t)count * (size_t)gc_model.classes);
    FILE *out = fopen(argv[3], "wb");
    if (!pixels || !labels || !indices || !outputs || !out)
        abort();
    for (int i = 0; i < count; i++) {
        indices[i] = count - 1 - i;
        labels[indices[i]] = probe_label(i, gc_model.classes);
        for (int64_t at = 0; at < size; at++)
            pixels[indices[i] * size + at] = probe_pixel(i, at, percent_blank);
    }

    GcContext context = {.state = block(gc_model.state_bytes, 0),
                         .workspace = block(gc_model.workspace_bytes, 0xFF),
                         .thread_memory = block(gc_model.thread_bytes * (size_t)threads, 0xFF),
                         .threads = threads,
                         .clock = {.epochs = 1, .train_samples = count, .lr_scale = 1}};
    GcSamples samples = {pixels, labels, indices, count};
    GcBatchResult results[PROBE_BATCHES];
    require(!gc_model.accelerator ||
            gc_model.accelerator->open(&context.device, &gc_model, &error));
    gc_initialize(&gc_model, &context);
    require(gc_context_put_state(&context, &gc_model, &error));
    write_tensors(&context, out);
    require(gc_context_step(&context, &gc_model, &samples, results, &error));
    require(gc_context_get_state(&context, &gc_model, &error));
    write_results(results, out);
    write_tensors(&context, out);
    require(gc_context_evaluate(&context, &gc_model, &samples, results, outputs, &error));
    require(gc_context_close_device(&context, &gc_model, &error));
    write_results(results, out);
    fwrite(outputs, sizeof(float), (size_t)count * (size_t)gc_model.classes, out);

    void *blocks[] = {
        pixels, labels, indices, outputs, context.state, context.workspace, context.thread_memory};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        free(blocks[i]);
    return fclose(out) != 0;
}
