#define _DEFAULT_SOURCE
#include "runtime/program/gpu.h"

#include "runtime/core/context.h"

#include <ctype.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

bool gc_hold_data(const GcModel *model, const GcContext *context, const GcDataset *dataset,
                  const char *role, GcReport *report, GcError *error) {
    GcSamples whole;
    if (!dataset->count || !gc_dataset_whole(dataset, &whole))
        return true;
    bool held;
    if (!model->accelerator->hold(context->device, &whole, &held, error))
        return false;
    if (!held)
        gc_report_say(report, "note: the GPU has no room for the %s data, so it is streamed", role);
    return true;
}

// CACHE/tuning/PROGRAM-GPU
static bool find_tuning_file(const GcModel *model, const GcContext *context, GcPath *path,
                             GcError *error) {
    GcPath root;
    if (!gc_cache_root(&root, error))
        return false;
    const char *tiles = model->accelerator->tiles(context->device);
    GcPath name = gc_path("%.*s-%s", (int)strcspn(tiles, ":"), tiles,
                          model->accelerator->name(context->device));
    for (char *letter = name.text; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '-';
    *path = gc_path("%s/tuning/%s", root.text, name.text);
    return true;
}

void gc_use_tuned_tiles(const GcModel *model, const GcContext *context, GcReport *report) {
    GcPath path;
    GcError no_cache;
    if (!find_tuning_file(model, context, &path, &no_cache))
        return;
    FILE *file = fopen(path.text, "r");
    if (!file)
        return;
    char *line = NULL;
    size_t capacity = 0;
    bool used = getline(&line, &capacity, file) > 0;
    if (used) {
        line[strcspn(line, "\r\n")] = '\0';
        used = model->accelerator->use_tiles(context->device, line);
    }
    gc_report_say(report, "%s the tiles that --tune left in %s",
                  used ? "using" : "note: cannot use", path.text);
    free(line);
    fclose(file);
}

static void tell(void *report, GcTiming timing) {
    gc_report_say(report, "%-8s  %-36s  %-24s %10.1f us%s", timing.plan, timing.launch,
                  timing.variant, timing.microseconds, timing.chosen ? "  chosen" : "");
}

bool gc_tune(const GcModel *model, const GcContext *context, GcDataset *dataset, GcReport *report,
             GcError *error) {
    const GcAccelerator *gpu = model->accelerator;
    GcPath path;
    if (!find_tuning_file(model, context, &path, error))
        return false;
    GcPath folder = path;
    GcSamples batch;
    GcReplacement output;
    gc_dataset_start(dataset, context->seed, 0);
    if (!gc_dataset_take(dataset, 0, gc_min(model->train_batch, dataset->length), &batch, error) ||
        !gc_make_folders(dirname(folder.text), error) ||
        !gc_context_put_state(context, model, error) ||
        !gpu->tune(context, &batch, tell, report, error) ||
        !gc_replacement_open_shared(&output, path.text, error))
        return false;
    fprintf(output.file, "%s\n", gpu->tiles(context->device));
    if (!gc_replacement_commit(&output, error))
        return false;
    gc_report_say(report, "saved the fastest tiles in %s", path.text);
    return true;
}
