#define _DEFAULT_SOURCE
#include "runtime/core/context.h"
#include "runtime/core/random.h"
#include "runtime/data/supply.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    MOST_PREMADE_BYTES = 128 << 20, // of samples that are transformed once, rather than each pass
    FILES_IN_CHECKSUM = 256,
};

static size_t index_bytes(const GcDataset *dataset) {
    return (size_t)dataset->count * sizeof(int32_t);
}

static bool out_of_memory(const GcSource *source, GcError *error) {
    return GC_FAIL(error, "out of memory for the samples of %s", source->path.text);
}

static bool refuse_label(const GcSource *source, int32_t index, const GcModel *model, int classes,
                         GcError *error) {
    double label = source->labels[index];
    if (source->by_name && model->task != GC_REGRESS)
        return GC_FAIL(error, "%s has %zu classes, but %s tells only %d apart", source->path.text,
                       json_array_size(source->classes), model->name, classes);
    if (source->by_name)
        return GC_FAIL(error, "%s has named classes, but %s estimates a number", source->path.text,
                       model->name);
    gc_error_set(error, "%s: %s %d has label %.9g", source->labels_path.text,
                 source->rows ? "row" : "sample", source->rows ? source->rows[index] : index,
                 label);
    if (model->task != GC_REGRESS)
        gc_error_append(error, ", but %s has %d output%s, for labels 0 to %d", model->name,
                        model->classes, model->classes == 1 ? "" : "s", classes - 1);
    if (model->task != GC_REGRESS && source->rows)
        gc_error_append(error, "; to number the labels in order, name their column with --text");
    return false;
}

static bool take_labels(GcDataset *dataset, const GcSource *source, const int32_t *indices,
                        const GcModel *model, GcError *error) {
    int classes = model->task == GC_BINARY ? 2 : model->classes;
    if (!source->labels || model->task == GC_RECONSTRUCT)
        return true;
    for (int32_t i = 0; i < dataset->count; i++) {
        int32_t index = indices ? indices[i] : i;
        float label = source->labels[index];
        if (model->task == GC_REGRESS
                ? !isfinite(label) || source->by_name
                : !(label >= 0 && label < (float)classes) || label != floorf(label))
            return refuse_label(source, index, model, classes, error);
        if (model->task == GC_REGRESS)
            memcpy(&dataset->labels[i], &label, sizeof label);
        else
            dataset->labels[i] = (int32_t)label;
    }
    return true;
}

static bool take_samples(GcSource *to, GcSource *from, const int32_t *indices, int32_t count,
                         GcError *error) {
    *to = (GcSource){.path = from->path, .sample_bytes = from->sample_bytes, .rank = from->rank};
    memcpy(to->shape, from->shape, sizeof to->shape);
    to->count = count;
    if (!indices) {
        to->block = from->block;
        to->files = from->files;
        from->block = NULL;
        from->files = NULL;
        return true;
    }
    if (from->files)
        to->files = calloc((size_t)count, sizeof *to->files);
    else
        to->block = gc_block_allocate((size_t)count * to->sample_bytes);
    for (size_t i = 0; to->block && i < (size_t)count; i++)
        memcpy(to->block + i * to->sample_bytes,
               from->block + (size_t)indices[i] * to->sample_bytes, to->sample_bytes);
    for (int32_t i = 0; to->files && i < count; i++)
        if (!(to->files[i] = strdup(from->files[indices[i]])))
            return out_of_memory(from, error);
    return to->block || to->files || out_of_memory(from, error);
}

// What is the same in every pass, and small, is made once and then read in place.
static bool prepare_samples(GcDataset *dataset, GcError *error) {
    GcSupply *supply = dataset->supply;
    GcSource *source = &supply->source;
    const GcSplit *split = supply->feeding.split;
    dataset->bytes = (size_t)dataset->count * supply->sample_bytes;
    if (gc_supply_is_direct(supply)) {
        dataset->samples = source->block;
        return true;
    }
    if (source->files || !supply->feeding.model->sample_rank ||
        dataset->bytes > MOST_PREMADE_BYTES ||
        gc_steady_transforms(split->transforms, split->transform_count) < split->transform_count)
        return true;
    dataset->samples = gc_block_allocate(dataset->bytes);
    return dataset->samples ? gc_make_all_samples(dataset, error) : out_of_memory(source, error);
}

// So that a wrong shape is told before any step.
static bool try_first_sample(GcSupply *supply, GcError *error) {
    GcEasel easel = {0};
    uint8_t *sample = malloc(supply->sample_bytes);
    bool ok = sample ? gc_make_sample(supply, 0, NULL, &easel, sample, error)
                     : out_of_memory(&supply->source, error);
    free(sample);
    gc_easel_free(&easel);
    return ok;
}

bool gc_dataset_create(GcDataset *dataset, GcSource *source, const int32_t *indices, int32_t count,
                       const GcFeeding *feeding, GcError *error) {
    const GcModel *model = feeding->model;
    *dataset = (GcDataset){.count = count, .supply = calloc(1, sizeof(GcSupply))};
    dataset->is_labelled = source->labels;
    dataset->length = count - (feeding->drops_last ? count % feeding->batch : 0);
    dataset->labels = gc_block_allocate(index_bytes(dataset));
    dataset->order = gc_block_allocate(index_bytes(dataset));
    dataset->places = malloc(index_bytes(dataset));
    dataset->in_rows = source->rows;
    GcSupply *supply = dataset->supply;
    if (!supply || !dataset->labels || !dataset->order || !dataset->places)
        return out_of_memory(source, error);
    for (int32_t i = 0; i < count; i++) {
        int32_t index = indices ? indices[i] : i;
        dataset->order[i] = i;
        dataset->places[i] = source->rows ? source->rows[index] : index;
    }
    supply->feeding = *feeding;
    supply->threads = 1;
    atomic_init(&supply->room_to_keep, feeding->cache_bytes);
    supply->sample_bytes = gc_sample_bytes(model);
    if (source->files && !(supply->kept = calloc((size_t)count, sizeof *supply->kept)))
        return out_of_memory(source, error);
    return take_samples(&supply->source, source, indices, count, error) &&
           (gc_supply_is_direct(supply) || !model->sample_rank ||
            try_first_sample(supply, error)) &&
           take_labels(dataset, source, indices, model, error) &&
           (dataset->length ||
            GC_FAIL(error, "drop_last leaves nothing of %d samples in batches of %d", count,
                    feeding->batch)) &&
           prepare_samples(dataset, error);
}

void gc_dataset_free(GcDataset *dataset) {
    GcSupply *supply = dataset->supply;
    if (supply) {
        gc_supply_free_stretches(supply);
        if (dataset->samples != supply->source.block)
            gc_block_free(dataset->samples, dataset->bytes);
        for (int32_t i = 0; supply->kept && i < dataset->count; i++)
            gc_image_free(&supply->kept[i].image);
        free(supply->kept);
        gc_source_free(&supply->source);
        free(supply);
    }
    gc_block_free(dataset->labels, index_bytes(dataset));
    gc_block_free(dataset->order, index_bytes(dataset));
    free(dataset->places);
    *dataset = (GcDataset){0};
}

bool gc_dataset_whole(const GcDataset *dataset, GcSamples *samples) {
    *samples = (GcSamples){dataset->samples, dataset->labels, dataset->order, dataset->count};
    return dataset->samples;
}

// Each file's size, and the contents of some: reading them all could take as long as an epoch.
static uLong checksum_files(const GcSource *source) {
    uLong crc = 0;
    GcError told_when_decoded;
    for (int32_t i = 0; i < source->count; i++) {
        struct stat status;
        int64_t facts[2] = {stat(source->files[i], &status) == 0 ? status.st_size : -1};
        if (i % (1 + (source->count - 1) / FILES_IN_CHECKSUM) == 0)
            gc_file_crc32(source->files[i], &facts[1], &told_when_decoded);
        crc = crc32_z(crc, (const Bytef *)facts, sizeof facts);
    }
    return crc;
}

int64_t gc_dataset_crc32(const GcDataset *dataset) {
    const GcSource *source = &dataset->supply->source;
    uLong crc = source->files
                    ? checksum_files(source)
                    : crc32_z(0, source->block, (size_t)source->count * source->sample_bytes);
    return (int64_t)crc32_z(crc, (const Bytef *)dataset->labels, index_bytes(dataset));
}

bool gc_dataset_picture(GcDataset *dataset, int32_t index, GcImage *picture, GcError *error) {
    GcSupply *supply = dataset->supply;
    const GcSource *source = &supply->source;
    if (!source->files && source->rank < 2)
        return GC_FAIL(error, "the samples of %s are not pictures", source->path.text);
    gc_supply_stop(supply);
    GcEasel easel = {0};
    const GcImage *image = &easel.image;
    uint64_t key = gc_keyed_bits(supply->key, (uint64_t)index);
    bool ok =
        gc_draw_sample(supply, index, supply->feeding.is_plain ? NULL : &key, &easel, error) &&
        (image->channels == 1 || image->channels == 3 ||
         GC_FAIL(error, "the samples have %d channels", image->channels)) &&
        gc_image_shape(picture, image->height, image->width, image->channels, error);
    if (ok)
        memcpy(picture->pixels, image->pixels, gc_image_bytes(image));
    gc_easel_free(&easel);
    return ok;
}

const char *gc_dataset_file(const GcDataset *dataset, int32_t index) {
    char **files = dataset->supply->source.files;
    return files ? files[index] : NULL;
}
