#include "runtime/data/data.h"

#include "runtime/data/selection.h"
#include "runtime/data/spellings.h"
#include "runtime/data/supply.h"
#include "runtime/data/tables/table.h"

#include <stdlib.h>
#include <string.h>

// The work of opening. A source is read, its samples are chosen, and they become a data set.
typedef struct {
    GcData *data;
    const GcModel *model;
    const GcDataRequest *request;
    GcDataRecord record;
    GcReading reading;
    GcSource source;
    GcSelection chosen, held;
    GcError *error;
} Opening;

static bool is_number(const char *text, double *value) {
    return text && gc_cell_kind(text, strlen(text), value) > GC_WORD;
}

// Labels that are names take the numbers that those have in training. Where training had numbers,
// a name such as "3" stands for one.
static bool follow_classes(GcSource *source, json_t *known, GcError *error) {
    size_t count = json_array_size(source->classes);
    float *numbers = calloc(count, sizeof *numbers);
    json_t *places = gc_index_names(known);
    bool ok = numbers || GC_FAIL(error, "out of memory for the classes"), has_numbers = false;
    double value;
    for (size_t i = 0; i < json_array_size(known); i++)
        has_numbers |= is_number(json_string_value(json_array_get(known, i)), &value);
    for (size_t i = 0; ok && i < count; i++) {
        const char *name = json_string_value(json_array_get(source->classes, i));
        value = gc_find_place(places, name);
        ok = value >= 0 || (!has_numbers && is_number(name, &value)) ||
             GC_FAIL(error, "%s has the class '%s', which the training data lacks",
                     source->labels_path.text, name);
        numbers[i] = (float)value;
    }
    for (int32_t i = 0; ok && i < source->count; i++)
        source->labels[i] = numbers[(size_t)source->labels[i]];
    json_decref(source->classes);
    source->classes = json_incref(known);
    source->by_name = known;
    free(numbers);
    json_decref(places);
    return ok;
}

static bool check_class_count(const Opening *opening, const GcSplit *split) {
    const GcSource *source = &opening->source;
    const char *path = opening->record.options.path;
    size_t classes = json_array_size(source->classes);
    return !split->classes || !source->by_name || classes == (size_t)split->classes ||
           GC_FAIL(opening->error,
                   "%s has %zu classes, but the model was sized for %d; build it again%s%s",
                   source->path.text, classes, split->classes, path ? " with --data " : "",
                   path ? path : "");
}

static bool check_table_options(const Opening *opening, const GcDataFiles *files) {
    const GcDataOptions *given = &opening->request->options;
    const char *option = given->label  ? "--label"
                         : given->drop ? "--drop"
                         : given->text ? "--text"
                         : given->fill ? "--fill"
                                       : NULL;
    return !option || opening->source.rows ||
           GC_FAIL(opening->error, "%s applies to tables, and %s is not one", option,
                   files->images.text);
}

static GcLocated read_source(Opening *opening, const GcDataFiles *files) {
    gc_source_free(&opening->source);
    opening->reading.options = opening->record.options;
    opening->reading.columns = opening->record.columns;
    opening->reading.named_classes = opening->record.classes;
    GcLocated result = gc_source_read(&opening->source, files, &opening->reading, opening->error);
    return result == GC_FOUND && !check_table_options(opening, files) ? GC_LOCATE_FAILED : result;
}

static bool uses_labels(const GcModel *model) {
    return model->task != GC_RECONSTRUCT && model->sample_rank;
}

static bool has_labels(const Opening *opening) {
    return opening->source.labels || !uses_labels(opening->model) ||
           GC_FAIL(opening->error, "%s has no labels; %s. A file with none is for `predict` only",
                   opening->source.path.text,
                   opening->source.rows ? "name their column with --label"
                                        : "save them as y.npy beside X.npy, or as y in an .npz");
}

// The first source that is read decides the classes, unless the weights have.
static bool choose(Opening *opening, const GcSplit *split, bool decides) {
    GcSource *source = &opening->source;
    GcDataRecord *record = &opening->record;
    if (source->by_name && (record->classes || !decides) &&
        !follow_classes(source, record->classes, opening->error))
        return false;
    if (!record->classes && decides)
        record->classes = json_incref(source->classes);
    free(opening->chosen.indices);
    opening->chosen.indices = NULL;
    return gc_select(&opening->chosen, split, source->count, source->path.text, opening->error) &&
           check_class_count(opening, split);
}

// A table is scaled by the samples that are trained on.
static bool encode(Opening *opening) {
    GcDataRecord *record = &opening->record;
    GcSource *source = &opening->source;
    if (!source->table)
        return true;
    if (!record->columns)
        record->columns = gc_table_fit(source->table, opening->chosen.indices,
                                       opening->chosen.count, opening->error);
    return record->columns && gc_table_encode(source, record->columns, opening->error);
}

static bool create(Opening *opening, GcDataset *dataset, GcSelection selection) {
    const GcModel *model = opening->model;
    const GcDataRequest *request = opening->request;
    bool trains = dataset == &opening->data->train, is_input = opening->reading.unlabelled;
    const GcSplit *split = trains || !model->test.present ? &model->train : &model->test;
    bool is_own = trains || (model->test.present && !is_input);
    int64_t cache = request->skips_train || is_input ? 0 : request->cache_bytes / 4;
    GcFeeding feeding = {.model = model,
                         .split = split,
                         .batch = trains ? model->train_batch : model->evaluate_batch,
                         .shuffles = trains && split->shuffle,
                         .drops_last = is_own && split->drop_last,
                         .is_plain = !is_own,
                         .cpus = request->cpus,
                         .cache_bytes = trains ? 3 * cache : cache};
    return gc_dataset_create(dataset, &opening->source, selection.indices, selection.count,
                             &feeding, opening->error);
}

static bool open_train(Opening *opening, const GcDataFiles *files) {
    GcDataRecord *record = &opening->record;
    const GcDataRequest *request = opening->request;
    opening->reading.needs_labels = uses_labels(opening->model);
    if (read_source(opening, files) != GC_FOUND || !has_labels(opening) ||
        !choose(opening, &opening->model->train, !record->is_stored))
        return false;
    // Weights remember their holdout, but other data that is to be scored has none.
    if (request->skips_train && !request->options.holdout &&
        record->holdout_from != opening->chosen.count)
        record->options.holdout = 0;
    double share = record->options.holdout;
    record->holdout_seed = record->holdout_from ? record->holdout_seed : opening->model->seed;
    record->holdout_from = opening->chosen.count;
    return (!share || gc_hold_out(&opening->chosen, &opening->held, share, record->holdout_seed,
                                  opening->error)) &&
           encode(opening) && (!share || create(opening, &opening->data->test, opening->held)) &&
           (request->skips_train || create(opening, &opening->data->train, opening->chosen));
}

// Training goes on without a test split where the user's own data has none.
static bool open_test(Opening *opening, bool read_train, bool is_published) {
    const GcSplit *split = &opening->model->test;
    const char *path = opening->record.options.path;
    bool needed = opening->request->skips_train;
    opening->reading.needs_labels = false;
    GcDataFiles files;
    GcLocated result = gc_locate_split(split, path, &files, opening->error);
    bool is_train = result == GC_FOUND && files.undivided && !split->train_files && !needed;
    if (result == GC_FOUND && (!is_train || files.format == GC_NPZ))
        result = read_source(opening, &files);
    if (is_train && result == GC_FOUND && !opening->source.is_own_split)
        result = GC_ABSENT;
    if (result == GC_ABSENT && !needed && !(is_published && split->dataset)) {
        if (!is_published)
            gc_error_set(&opening->data->note,
                         "the data has no test split; --holdout 0.1 would set a tenth aside");
        return true;
    }
    if (result != GC_FOUND)
        return false;
    if (!has_labels(opening)) {
        gc_error_set(&opening->data->note,
                     "%s has no labels, so nothing is evaluated; --holdout 0.1 would set a tenth "
                     "of the training data aside",
                     opening->source.path.text);
        return !needed;
    }
    return choose(opening, split, !read_train && !opening->record.is_stored) && encode(opening) &&
           create(opening, &opening->data->test, opening->chosen);
}

static bool open_splits(Opening *opening) {
    const GcModel *model = opening->model;
    const GcDataRequest *request = opening->request;
    const GcDataRecord *record = &opening->record;
    GcDataFiles files;
    bool found =
        gc_locate_split(&model->train, record->options.path, &files, opening->error) == GC_FOUND;
    bool is_published =
        files.format == GC_IDX || files.format == GC_CIFAR || files.format == GC_STL10;
    opening->data->absent = !found;
    if (!found && (!request->skips_train || request->options.holdout))
        return false;
    // Weights from elsewhere do not say what their classes are, or how their inputs are scaled.
    bool reads_train = found && (!request->skips_train || record->options.holdout ||
                                 (!record->is_stored && !is_published && !files.undivided));
    if (reads_train && !open_train(opening, &files))
        return false;
    if (opening->data->test.count)
        return true;
    if (model->test.present)
        return open_test(opening, reads_train, is_published);
    return !request->skips_train ||
           GC_FAIL(opening->error, "the model file has no test_loader, so there is nothing to "
                                   "evaluate; --holdout sets training data aside for it");
}

static bool open_inputs(Opening *opening, char *const *paths, int count, int *taken) {
    GcDataFiles files = {0};
    GcSource *source = &opening->source;
    opening->reading.unlabelled = true;
    for (*taken = 0; *taken < count; ++*taken) {
        const char *path = paths[*taken];
        int32_t before = source->count;
        if (!gc_is_folder(path) && gc_locate_file(path, &files))
            break;
        if (!gc_add_image_files(source, path, opening->error))
            return false;
        if (source->count == before)
            return GC_FAIL(opening->error, "%s holds no images", path);
    }
    if (!*taken) {
        *taken = 1;
        if (read_source(opening, &files) != GC_FOUND)
            return false;
    }
    if (source->table && !opening->record.columns)
        return GC_FAIL(opening->error,
                       "the weights do not say how to scale the columns of %s; use those that "
                       "training on a table wrote",
                       source->path.text);
    free(source->labels);
    source->labels = NULL;
    opening->data->ids = json_incref(source->ids);
    return encode(opening) &&
           create(opening, &opening->data->test, (GcSelection){.count = source->count});
}

static bool begin(Opening *opening) {
    const char *fill = opening->request->options.fill;
    double value;
    *opening->data = (GcData){0};
    opening->reading = (GcReading){.model = opening->model, .cpus = opening->request->cpus};
    if (fill && strcmp(fill, "mean") != 0 && strcmp(fill, "median") != 0 &&
        (!is_number(fill, &value) || strchr(fill, ',') || !(value > -1e38 && value < 1e38)))
        return GC_FAIL(opening->error, "--fill takes mean, median or a number, not '%s'", fill);
    return gc_record_read(&opening->record, opening->request->stored, &opening->request->options,
                          opening->error);
}

static bool end(Opening *opening, bool ok) {
    opening->data->classes = json_incref(opening->record.classes);
    opening->data->metadata = gc_record_metadata(&opening->record);
    free(opening->chosen.indices);
    free(opening->held.indices);
    gc_source_free(&opening->source);
    gc_record_free(&opening->record);
    return ok;
}

bool gc_data_open(GcData *data, const GcModel *model, const GcDataRequest *request,
                  GcError *error) {
    Opening opening = {.data = data, .model = model, .request = request, .error = error};
    return end(&opening, begin(&opening) && open_splits(&opening));
}

bool gc_data_open_inputs(GcData *data, const GcModel *model, const GcDataRequest *request,
                         char *const *paths, int count, int *taken, GcError *error) {
    Opening opening = {.data = data, .model = model, .request = request, .error = error};
    return end(&opening, begin(&opening) && open_inputs(&opening, paths, count, taken));
}

void gc_data_set_threads(GcData *data, int threads) {
    for (int i = 0; i < 2; i++) {
        GcSupply *supply = i ? data->test.supply : data->train.supply;
        if (!supply)
            continue;
        gc_supply_free_stretches(supply);
        supply->threads = threads;
    }
}

const char *gc_class_name(const GcData *data, int label) {
    return json_string_value(json_array_get(data->classes, (size_t)label));
}

void gc_data_close(GcData *data) {
    gc_dataset_free(&data->train);
    gc_dataset_free(&data->test);
    json_decref(data->classes);
    json_decref(data->metadata);
    json_decref(data->ids);
    memset(data, 0, sizeof *data);
}
