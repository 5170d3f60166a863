#define _DEFAULT_SOURCE
#include "runtime/core/context.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20, LARGE_BLOCK = HUGE_PAGE / 2 };

static size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

// The kernel uses huge pages only for aligned ranges, so map one more and trim both ends.
static void *map_huge_pages(size_t bytes) {
    char *mapping =
        mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    size_t lead = round_up((uintptr_t)mapping, HUGE_PAGE) - (uintptr_t)mapping;
    if (lead)
        munmap(mapping, lead);
    munmap(mapping + lead + bytes, HUGE_PAGE - lead);
    madvise(mapping + lead, bytes, MADV_HUGEPAGE); // only a hint
    return mapping + lead;
}

void *gc_block_allocate(size_t bytes) {
    if (bytes > SIZE_MAX / 2)
        return NULL;
    if (bytes >= LARGE_BLOCK)
        return map_huge_pages(round_up(bytes, HUGE_PAGE));
    size_t size = round_up(bytes ? bytes : 1, ALIGNMENT);
    void *block = aligned_alloc(ALIGNMENT, size);
    return block ? memset(block, 0, size) : NULL;
}

void gc_block_free(void *block, size_t bytes) {
    if (block && bytes >= LARGE_BLOCK)
        munmap(block, round_up(bytes, HUGE_PAGE));
    else
        free(block);
}

static bool allocate(GcContext *context, const GcModel *model, GcError *error) {
    size_t thread_bytes = (size_t)context->threads * model->thread_bytes;
    double bytes = (double)model->state_bytes;
    context->state = gc_block_allocate(model->state_bytes);
    if (!model->accelerator) {
        context->workspace = gc_block_allocate(model->workspace_bytes);
        context->thread_memory = gc_block_allocate(thread_bytes);
        bytes += (double)model->workspace_bytes + (double)thread_bytes;
    }
    return (context->state &&
            (model->accelerator || (context->workspace && context->thread_memory))) ||
           GC_FAIL(error, "out of memory: %s needs %.0f MB", model->name, bytes / 1e6);
}

bool gc_context_create(GcContext *context, const GcModel *model, int threads, uint64_t seed,
                       GcError *error) {
    *context = (GcContext){
        .threads = threads, .seed = seed, .clock = {.epochs = model->epochs, .lr_scale = 1}};
    if ((!model->accelerator || model->accelerator->open(&context->device, model, error)) &&
        allocate(context, model, error))
        return true;
    gc_context_destroy(context, model);
    return false;
}

bool gc_context_close_device(GcContext *context, const GcModel *model, GcError *error) {
    GcDevice *device = context->device;
    context->device = NULL;
    return !model->accelerator || !device || model->accelerator->close(device, error);
}

void gc_context_destroy(GcContext *context, const GcModel *model) {
    GcError after_another; // a device that has failed may fail to close as well
    gc_context_close_device(context, model, &after_another);
    gc_block_free(context->state, model->state_bytes);
    gc_block_free(context->workspace, model->workspace_bytes);
    gc_block_free(context->thread_memory, (size_t)context->threads * model->thread_bytes);
    *context = (GcContext){0};
}

bool gc_context_put_state(const GcContext *context, const GcModel *model, GcError *error) {
    return !model->accelerator ||
           model->accelerator->put_state(context->device, context->state, error);
}

bool gc_context_get_state(const GcContext *context, const GcModel *model, GcError *error) {
    return !model->accelerator ||
           model->accelerator->get_state(context->device, context->state, error);
}

bool gc_context_step(const GcContext *context, const GcModel *model, const GcSamples *samples,
                     GcBatchResult *results, GcError *error) {
    if (model->accelerator)
        return model->accelerator->step(context, samples, results, error);
    model->step(context, samples, results);
    return true;
}

bool gc_context_evaluate(const GcContext *context, const GcModel *model, const GcSamples *samples,
                         GcBatchResult *results, float *outputs, GcError *error) {
    if (model->accelerator)
        return model->accelerator->evaluate(context, samples, results, outputs, error);
    model->evaluate(context, samples, results, outputs);
    return true;
}
