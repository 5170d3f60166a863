#include "runtime/data/source.h"

#include "runtime/core/context.h"
#include "runtime/data/known_sets.h"
#include "runtime/data/tables/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool gc_source_allocate(GcSource *source, int64_t count, int rank, const int64_t *shape,
                        bool labelled, GcError *error) {
    size_t bytes = 1, total;
    bool too_large = count > INT32_MAX;
    for (int axis = 0; axis < rank; axis++)
        too_large |= __builtin_mul_overflow(bytes, shape[axis], &bytes);
    if (too_large || bytes > INT32_MAX || __builtin_mul_overflow(bytes, count, &total))
        return GC_FAIL(error, "%s is past the limit of 2,147,483,647 samples, or bytes in one",
                       source->path.text);
    if (!total)
        return GC_FAIL(error, "%s holds no samples", source->path.text);
    source->count = (int32_t)count;
    source->sample_bytes = bytes;
    source->rank = rank;
    memcpy(source->shape, shape, (size_t)rank * sizeof *shape);
    source->block = gc_block_allocate(total);
    if (source->block && labelled)
        source->labels = calloc((size_t)count, sizeof(float));
    return (source->block && (source->labels || !labelled)) ||
           GC_FAIL(error, "out of memory: %s says that it holds %zu bytes", source->path.text,
                   total);
}

bool gc_source_interleave(GcSource *source, bool transposed, GcError *error) {
    size_t height = (size_t)source->shape[0], width = (size_t)source->shape[1];
    size_t channels = (size_t)source->shape[2];
    size_t down = transposed ? 1 : width, across = transposed ? height : 1;
    uint8_t *planes = malloc(source->sample_bytes);
    if (!planes)
        return GC_FAIL(error, "out of memory for %s", source->path.text);
    for (size_t i = 0; i < (size_t)source->count; i++) {
        uint8_t *image = source->block + i * source->sample_bytes;
        memcpy(planes, image, source->sample_bytes);
        for (size_t c = 0; c < channels; c++)
            for (size_t y = 0; y < height; y++) {
                const uint8_t *in = planes + c * height * width + y * down;
                uint8_t *out = image + y * width * channels + c;
                for (size_t x = 0; x < width; x++)
                    out[x * channels] = in[x * across];
            }
    }
    free(planes);
    return true;
}

void gc_source_unflatten(GcSource *source, const GcModel *model) {
    const int64_t *wanted = model->sample_shape;
    int64_t pixels = source->shape[0], side = llround(sqrt((double)pixels));
    bool fits = model->sample_rank == 3 && wanted[0] * wanted[1] == pixels;
    if (source->rank != 1 || !(fits || side * side == pixels))
        return;
    source->rank = 2;
    source->shape[0] = fits ? wanted[0] : side;
    source->shape[1] = fits ? wanted[1] : side;
}

GcLocated gc_source_read(GcSource *source, const GcDataFiles *files, const GcReading *reading,
                         GcError *error) {
    *source = (GcSource){.path = files->images,
                         .labels_path = *files->labels.text ? files->labels : files->images};
    bool ok = false;
    switch (files->format) {
    case GC_IDX:
        ok = gc_read_idx(source, files, reading, error);
        break;
    case GC_NPY:
    case GC_NPZ:
        return gc_read_numpy(source, files, reading, error);
    case GC_CSV:
        ok = gc_read_csv(source, reading, error);
        break;
    case GC_CLASS_FOLDERS:
        ok = gc_read_class_folders(source, reading->named_classes, error);
        break;
    case GC_CIFAR:
        ok = gc_read_cifar(source, files, error);
        break;
    case GC_STL10:
        ok = gc_read_stl10(source, files, error);
        break;
    }
    if (ok && !source->classes && files->known)
        source->classes = gc_known_classes(files->known);
    return ok ? GC_FOUND : GC_LOCATE_FAILED;
}

void gc_source_free(GcSource *source) {
    gc_block_free(source->block, (size_t)source->count * source->sample_bytes);
    for (int32_t i = 0; source->files && i < source->count; i++)
        free(source->files[i]);
    free(source->files);
    free(source->labels);
    free(source->rows);
    json_decref(source->classes);
    json_decref(source->ids);
    gc_table_free(source->table);
    memset(source, 0, sizeof *source);
}
