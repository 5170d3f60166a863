#include "runtime/io/dataset.h"

#include "runtime/core/context.h"
#include "runtime/core/random.h"
#include "runtime/io/idx.h"
#include "runtime/io/shape_text.h"

#include <zlib.h>

// A flat sample on either side fits any grey image of as many pixels.
static bool shape_fits(const GcIdx *images, const GcModel *model) {
    const int64_t *found = images->shape + 1, *wanted = model->sample_shape;
    int64_t channels = images->rank == 4 ? found[2] : 1;
    int64_t size = (int64_t)images->bytes / images->shape[0];
    if (model->sample_rank == 1)
        return channels == 1 && size == wanted[0];
    if (images->rank == 2)
        return wanted[2] == 1 && size == wanted[0] * wanted[1];
    return found[0] == wanted[0] && found[1] == wanted[1] && channels == wanted[2];
}

static bool check_headers(const GcIdx *images, const GcIdx *labels, const GcModel *model,
                          GcError *error) {
    GcShapeText image_shape = gc_shape_text(images->rank, images->shape);
    GcShapeText label_shape = gc_shape_text(labels->rank, labels->shape);
    GcShapeText wanted = gc_shape_text(model->sample_rank, model->sample_shape);
    if (images->rank < 2 || images->rank > 4)
        return GC_FAIL(error, "%s has the shape %s, but images are [N,H,W] or [N,H,W,C]",
                       images->path, image_shape.text);
    if (labels->rank != 1)
        return GC_FAIL(error, "%s has the shape %s, but labels are [N]", labels->path,
                       label_shape.text);
    if (images->shape[0] != labels->shape[0])
        return GC_FAIL(error, "%s holds %" PRId64 " images but %s holds %" PRId64 " labels",
                       images->path, images->shape[0], labels->path, labels->shape[0]);
    if (images->shape[0] == 0)
        return GC_FAIL(error, "%s holds no samples", images->path);
    if (shape_fits(images, model))
        return true;
    GcShapeText found = gc_shape_text(images->rank - 1, images->shape + 1);
    return GC_FAIL(error, "%s holds samples of shape %s, but %s takes %s (%s); see --input",
                   images->path, found.text, model->name, wanted.text,
                   model->sample_rank == 1 ? "grey pixels" : "height, width, channels");
}

static size_t index_bytes(const GcDataset *dataset) {
    return (size_t)dataset->count * sizeof(int32_t);
}

static bool read_values(GcDataset *dataset, GcIdx *images, GcIdx *labels, const GcModel *model,
                        GcError *error) {
    dataset->count = (int32_t)images->shape[0];
    dataset->bytes = images->bytes;
    dataset->samples = gc_block_allocate(dataset->bytes);
    dataset->labels = gc_block_allocate(index_bytes(dataset));
    dataset->order = gc_block_allocate(index_bytes(dataset));
    if (!dataset->samples || !dataset->labels || !dataset->order)
        return GC_FAIL(error, "out of memory: %s says that it holds %zu bytes", images->path,
                       images->bytes);

    uint8_t *label_bytes = (uint8_t *)dataset->order; // not yet in use
    if (!gc_idx_read(labels, label_bytes, error))
        return false;
    for (int32_t i = 0; i < dataset->count; i++) {
        if (label_bytes[i] >= model->classes)
            return GC_FAIL(
                error, "%s: sample %d has label %d, but %s has %d outputs, for labels 0 to %d",
                labels->path, i, label_bytes[i], model->name, model->classes, model->classes - 1);
        dataset->labels[i] = label_bytes[i];
    }
    for (int32_t i = 0; i < dataset->count; i++)
        dataset->order[i] = i;
    return gc_idx_read(images, dataset->samples, error);
}

bool gc_dataset_load(GcDataset *dataset, const GcDataFiles *files, const GcModel *model,
                     GcError *error) {
    *dataset = (GcDataset){0};
    GcIdx images = {0}, labels = {0};
    bool ok = gc_idx_open(&images, files->images.text, error) &&
              gc_idx_open(&labels, files->labels.text, error) &&
              check_headers(&images, &labels, model, error) &&
              read_values(dataset, &images, &labels, model, error);
    gc_idx_close(&images);
    gc_idx_close(&labels);
    return ok;
}

void gc_dataset_free(GcDataset *dataset) {
    gc_block_free(dataset->samples, dataset->bytes);
    gc_block_free(dataset->labels, index_bytes(dataset));
    gc_block_free(dataset->order, index_bytes(dataset));
    *dataset = (GcDataset){0};
}

int64_t gc_dataset_crc32(const GcDataset *dataset) {
    uLong crc = crc32_z(0, dataset->samples, dataset->bytes);
    return (int64_t)crc32_z(crc, (const Bytef *)dataset->labels, index_bytes(dataset));
}

bool gc_dataset_pass_length(const GcDataset *dataset, const GcSplit *split, int batch,
                            int64_t *length, GcError *error) {
    *length = dataset->count - (split->drop_last ? dataset->count % batch : 0);
    return *length > 0 || GC_FAIL(error, "drop_last leaves nothing of %d samples in batches of %d",
                                  dataset->count, batch);
}

GcSamples gc_dataset_slice(const GcDataset *dataset, int64_t first, int64_t count) {
    return (GcSamples){dataset->samples, dataset->labels, dataset->order + first, count};
}

void gc_dataset_start(GcDataset *dataset, uint64_t seed, int64_t epoch) {
    if (dataset->shuffles)
        gc_shuffle(dataset->order, dataset->count, seed, epoch);
}

bool gc_dataset_take(GcDataset *dataset, int64_t first, int64_t most, GcSamples *samples,
                     GcError *error) {
    (void)error;
    int64_t left = dataset->length - first;
    *samples = gc_dataset_slice(dataset, first, most < left ? most : left);
    return true;
}

bool gc_dataset_whole(const GcDataset *dataset, GcSamples *samples) {
    *samples = gc_dataset_slice(dataset, 0, dataset->count);
    return dataset->samples;
}

bool gc_dataset_picture(GcDataset *dataset, int32_t index, GcImage *picture, GcError *error) {
    (void)dataset, (void)index, (void)picture;
    return GC_FAIL(error, "the samples are not pictures");
}

const char *gc_dataset_file(const GcDataset *dataset, int32_t index) {
    (void)dataset, (void)index;
    return NULL;
}
