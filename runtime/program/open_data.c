#include "runtime/program/open_data.h"

#include "runtime/program/threads.h"

bool gc_open_data(GcData *data, const GcModel *model, const GcOptions *options, json_t *checkpoint,
                  GcError *error) {
    GcDataRequest request = {.options = {.path = options->data},
                             .stored = checkpoint,
                             .continues = checkpoint || options->command != GC_TRAIN,
                             .skips_train = options->command != GC_TRAIN,
                             .cpus = gc_available_threads()};
    return gc_data_open(data, model, &request, error);
}
