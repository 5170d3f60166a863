#include "runtime/data/data.h"

#include "runtime/io/dataset.h"

static bool open_split(GcDataset *dataset, const GcModel *model, const GcSplit *split, int batch,
                       const char *path, bool needed, GcError *error) {
    GcDataFiles files;
    GcLocated located = gc_locate_split(split, path, &files, error);
    if (located == GC_ABSENT && !needed)
        return true;
    if (located != GC_FOUND || !gc_dataset_load(dataset, &files, model, error))
        return false;
    dataset->shuffles = split->shuffle && split == &model->train;
    return gc_dataset_pass_length(dataset, split, batch, &dataset->length, error);
}

bool gc_data_open(GcData *data, const GcModel *model, const GcDataRequest *request,
                  GcError *error) {
    *data = (GcData){.metadata = json_object()};
    const char *path = request->options.path;
    return (request->skips_train || open_split(&data->train, model, &model->train,
                                               model->train_batch, path, true, error)) &&
           (!model->test.present ||
            open_split(&data->test, model, &model->test, model->evaluate_batch, path,
                       request->skips_train || model->test.dataset, error));
}

void gc_data_set_threads(GcData *data, int threads) {
    (void)data, (void)threads;
}

const char *gc_class_name(const GcData *data, int label) {
    return json_string_value(json_array_get(data->classes, (size_t)label));
}

void gc_data_close(GcData *data) {
    gc_dataset_free(&data->train);
    gc_dataset_free(&data->test);
    json_decref(data->classes);
    json_decref(data->metadata);
    *data = (GcData){0};
}
