// Samples from arrays: IDX files, .npy files, and the arrays in an .npz.
#include "runtime/data/tables/table.h"
#include "runtime/io/idx.h"
#include "runtime/io/npz.h"
#include "runtime/io/shape_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool check_ranks(const GcSource *source, int rank, const int64_t *shape, GcError *error) {
    GcShapeText text = gc_shape_text(rank, shape);
    return (rank >= 2 && rank <= 4) ||
           GC_FAIL(error, "%s has the shape %s, but images are [N,H,W] or [N,H,W,C]",
                   source->path.text, text.text);
}

static bool check_counts(const GcSource *source, int64_t samples, int64_t labels, GcError *error) {
    return samples == labels ||
           GC_FAIL(error, "%s holds %" PRId64 " images but %s holds %" PRId64 " labels",
                   source->path.text, samples, source->labels_path.text, labels);
}

static bool refuse_label_shape(const GcSource *source, int rank, const int64_t *shape,
                               GcError *error) {
    GcShapeText text = gc_shape_text(rank, shape);
    return GC_FAIL(error, "%s has the shape %s, but labels are [N]", source->labels_path.text,
                   text.text);
}

static bool read_idx_labels(GcSource *source, GcIdx *labels, GcError *error) {
    uint8_t *bytes = source->block; // not yet in use
    if (!gc_idx_read(labels, bytes, error))
        return false;
    for (int32_t i = 0; i < source->count; i++)
        source->labels[i] = bytes[i];
    return true;
}

bool gc_read_idx(GcSource *source, const GcDataFiles *files, const GcReading *reading,
                 GcError *error) {
    GcIdx images = {0}, labels = {0};
    bool labelled = *files->labels.text;
    bool ok = gc_idx_open(&images, files->images.text, error) &&
              (!labelled || gc_idx_open(&labels, files->labels.text, error)) &&
              check_ranks(source, images.rank, images.shape, error);
    if (ok && labelled)
        ok = labels.rank == 1 ? check_counts(source, images.shape[0], labels.shape[0], error)
                              : refuse_label_shape(source, labels.rank, labels.shape, error);
    ok = ok &&
         gc_source_allocate(source, images.shape[0], images.rank - 1, images.shape + 1, labelled,
                            error) &&
         (!labelled || read_idx_labels(source, &labels, error)) &&
         gc_idx_read(&images, source->block, error);
    gc_source_unflatten(source, reading->model);
    gc_idx_close(&images);
    gc_idx_close(&labels);
    return ok;
}

// The number of the first value that is not a byte divided by `scale`, or the count.
static size_t convert_to_bytes(const GcArray *array, double scale, uint8_t *bytes) {
    double slack = scale == 1 ? 0 : array->item_bytes == 2 ? 0.07 : 0.001;
    for (size_t i = 0; i < array->count; i++) {
        double value = gc_array_number(array, i) * scale;
        if (!(value >= 0 && value <= UINT8_MAX))
            return i;
        bytes[i] = (uint8_t)((int)(2 * value + 1) / 2);
        if (fabs(value - bytes[i]) > slack)
            return i;
    }
    return array->count;
}

static bool are_bytes(const GcArray *array) {
    return array->kind == 'u' && array->item_bytes == 1;
}

// Pixels that were scaled to 0..1 are what ToTensor gives for their bytes.
static bool take_pixels(GcSource *source, const GcArray *array, GcError *error) {
    if (are_bytes(array)) {
        memcpy(source->block, array->block, array->count);
        return true;
    }
    size_t as_shares = array->kind == 'f' || array->kind == 'b'
                           ? convert_to_bytes(array, UINT8_MAX, source->block)
                           : 0;
    size_t as_bytes = as_shares == array->count ? 0 : convert_to_bytes(array, 1, source->block);
    size_t odd = as_shares > as_bytes ? as_shares : as_bytes;
    return odd == array->count ||
           GC_FAIL(error,
                   "%s: sample %zu holds %g, but pixels are whole numbers to 255, or those over "
                   "255; for other numbers, build the program with --table",
                   source->path.text, odd / source->sample_bytes, gc_array_number(array, odd));
}

static bool take_images(GcSource *source, const GcArray *array, const GcModel *model,
                        GcError *error) {
    const int64_t *s = array->shape;
    int64_t channels = model->sample_rank == 3 ? model->sample_shape[2] : 3;
    bool planar = array->rank == 4 && s[3] != channels && s[3] != 1 && s[3] != 3 &&
                  (s[1] == channels || s[1] == 1 || s[1] == 3);
    if (!check_ranks(source, array->rank, s, error) ||
        !gc_source_allocate(source, s[0], array->rank - 1,
                            planar ? (const int64_t[]){s[2], s[3], s[1]} : s + 1, false, error) ||
        !take_pixels(source, array, error))
        return false;
    gc_source_unflatten(source, model);
    return !planar || gc_source_interleave(source, false, error);
}

static bool take_rows(GcSource *source, const GcArray *array, bool holds_labels,
                      const GcReading *reading, GcError *error) {
    size_t width = array->count / (size_t)array->shape[0];
    GcTable *table = source->table = gc_table_create(
        source->path.text, NULL, (int)fmin((double)width, INT32_MAX), holds_labels, reading, error);
    bool ok = table;
    for (int32_t row = 0; ok && row < array->shape[0]; row++) {
        ok = gc_table_add_row(table, row + 1, error);
        for (size_t i = 0; ok && i < width; i++)
            ok = gc_table_put_number(table, (int)i, gc_array_number(array, (size_t)row * width + i),
                                     error);
    }
    return ok && gc_table_finish(table, source, error);
}

static bool take_samples(GcSource *source, const GcArray *array, bool holds_labels,
                         const GcReading *reading, GcError *error) {
    if (!array->rank || !array->count)
        return GC_FAIL(error, "%s holds no samples", source->path.text);
    if (gc_array_is_text(array))
        return GC_FAIL(error, "%s holds text; save numbers, or save the table as CSV",
                       source->path.text);
    const GcDataOptions *options = &reading->options;
    bool flat = array->rank <= 2,
         takes_rows = reading->model->sample_is_float || (!reading->model->sample_rank && flat);
    bool names_columns = !reading->unlabelled && flat && (options->label || options->drop);
    return (takes_rows && (!are_bytes(array) || reading->columns)) || names_columns
               ? take_rows(source, array, holds_labels, reading, error)
               : take_images(source, array, reading->model, error);
}

static bool take_names(GcSource *source, const GcArray *array, const GcReading *reading,
                       GcError *error) {
    json_t *words = json_object();
    char *text = malloc(array->item_bytes + 1);
    bool ok = text || GC_FAIL(error, "out of memory for %s", source->labels_path.text);
    for (int32_t i = 0; ok && i < source->count; i++) {
        gc_array_text(array, (size_t)i, text);
        int number = *text ? gc_word_number(words, text) : -1;
        source->labels[i] = (float)number;
        ok = (number >= 0 && number < GC_MOST_WORDS) ||
             GC_FAIL(error, "%s: label %d is %s", source->labels_path.text, i,
                     number < 0 ? "empty, or not UTF-8" : "past the limit of 65,536 names");
    }
    ok = ok && gc_resolve_labels(source, words, reading, reading->named_classes, error);
    free(text);
    json_decref(words);
    return ok;
}

// The place of a one among zeros, or -1.
static int hot_place(const GcArray *array, size_t row) {
    size_t width = (size_t)array->shape[1];
    int place = -1;
    for (size_t i = 0; i < width; i++) {
        double value = gc_array_number(array, row * width + i);
        if (value != 0 && (value != 1 || place >= 0))
            return -1;
        place = value == 1 ? (int)i : place;
    }
    return place;
}

static bool take_labels(GcSource *source, const GcArray *array, const GcReading *reading,
                        GcError *error) {
    if (source->labels)
        return GC_FAIL(error, "%s has the labels, so --label does not apply",
                       source->labels_path.text);
    bool one_hot = array->rank == 2 && array->shape[1] != 1;
    if (array->rank < 1 || array->rank > 2 || (one_hot && gc_array_is_text(array)))
        return refuse_label_shape(source, array->rank, array->shape, error);
    if (!check_counts(source, source->count, array->shape[0], error))
        return false;
    source->labels = calloc((size_t)source->count, sizeof(float));
    if (!source->labels)
        return GC_FAIL(error, "out of memory for %s", source->labels_path.text);
    if (gc_array_is_text(array))
        return take_names(source, array, reading, error);
    for (size_t i = 0; i < (size_t)source->count; i++) {
        double label = one_hot ? hot_place(array, i) : gc_array_number(array, i);
        if (one_hot && label < 0)
            return refuse_label_shape(source, array->rank, array->shape, error);
        source->labels[i] = (float)label;
    }
    return true;
}

// The array that fits best, or -1. It must be of the same split's name as one that fitted `*fit`.
static int find_array(const GcNpz *archive, GcSplitName split, bool labels, int *fit) {
    int best = -1, wanted = *fit;
    *fit = 0;
    for (int i = 0; i < archive->count; i++) {
        GcPath stem = gc_npz_name(archive, i);
        GcKey key = gc_key_of(stem.text);
        int found = gc_array_name_fit(key.text, split, labels);
        if (found > *fit && (!wanted || found == wanted)) {
            *fit = found;
            best = i;
        }
    }
    return best;
}

static GcLocated read_from_archive(GcSource *source, const GcNpz *archive, const GcDataFiles *files,
                                   GcArray *samples, GcArray *labels, GcError *error) {
    GcSplitName split = files->train ? GC_TRAIN_SPLIT : GC_TEST_SPLIT;
    int fit = 0, index = find_array(archive, split, false, &fit);
    source->is_own_split = index >= 0;
    if (index < 0)
        index = find_array(archive, split = GC_ANY_SPLIT, false, &fit);
    if (index < 0 && archive->count != 1) {
        gc_error_set(error, "%s has no array named %s, X or the like; it has", archive->path,
                     files->train ? "x_train" : "x_test");
        for (int i = 0; i < archive->count; i++) {
            GcPath name = gc_npz_name(archive, i);
            gc_error_append(error, "%s %s", i ? "," : "", name.text);
        }
        return GC_ABSENT;
    }
    int label_index = index < 0 ? -1 : find_array(archive, split, true, &fit);
    return gc_npz_read(archive, index < 0 ? 0 : index, samples, &source->path, error) &&
                   (label_index < 0 ||
                    gc_npz_read(archive, label_index, labels, &source->labels_path, error))
               ? GC_FOUND
               : GC_LOCATE_FAILED;
}

GcLocated gc_read_numpy(GcSource *source, const GcDataFiles *files, const GcReading *reading,
                        GcError *error) {
    GcArray samples = {0}, labels = {0};
    GcLocated result = GC_LOCATE_FAILED;
    GcNpz archive = {0};
    if (files->format == GC_NPZ && gc_npz_open(&archive, files->images.text, error))
        result = read_from_archive(source, &archive, files, &samples, &labels, error);
    gc_npz_close(&archive);
    if (files->format == GC_NPY && gc_npy_load(&samples, files->images.text, error) &&
        (!*files->labels.text || gc_npy_load(&labels, files->labels.text, error)))
        result = GC_FOUND;
    if (result == GC_FOUND &&
        !(take_samples(source, &samples, !labels.kind, reading, error) &&
          (!labels.kind || reading->unlabelled || take_labels(source, &labels, reading, error))))
        result = GC_LOCATE_FAILED;
    gc_array_free(&samples);
    gc_array_free(&labels);
    return result;
}
