#define _DEFAULT_SOURCE
#include "runtime/program/open_data.h"

#include "runtime/program/threads.h"

#include <stdlib.h>
#include <unistd.h>

// The machine's, or less inside a container.
static int64_t memory_bytes(void) {
    static const char *const limits[] = {"/sys/fs/cgroup/memory.max",
                                         "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    for (int i = 0; i < 2; i++) {
        FILE *file = fopen(limits[i], "r");
        char line[32];
        int64_t limit = file && fgets(line, sizeof line, file) ? strtoll(line, NULL, 10) : 0;
        bytes = limit > 0 && limit < bytes ? limit : bytes;
        if (file)
            fclose(file);
    }
    return bytes;
}

GcDataRequest gc_data_request(const GcOptions *options, json_t *stored) {
    int cpus = gc_available_threads();
    return (GcDataRequest){.options = {.path = options->data,
                                       .label = options->label,
                                       .drop = options->drop,
                                       .text = options->text,
                                       .fill = options->fill,
                                       .holdout = options->holdout.real},
                           .stored = stored,
                           .skips_train = options->command == GC_EVAL,
                           .cpus = options->threads.given ? (int)options->threads.count : cpus,
                           .cache_bytes = options->image_cache.given
                                              ? options->image_cache.count * 1000000
                                              : memory_bytes() / 4};
}

bool gc_open_data(GcData *data, const GcModel *model, const GcOptions *options, json_t *stored,
                  GcError *error) {
    GcDataRequest request = gc_data_request(options, stored);
    if (model->ranks && !model->accelerator) // the other CPUs are the other ranks'
        request.cpus = 1;
    if (!gc_data_open(data, model, &request, error))
        return false;
    if (*data->note.text && !(model->ranks && model->ranks->rank))
        fprintf(stderr, "note: %s\n", data->note.text);
    return true;
}
