// Makes one sample: decodes it or finds it kept, transforms it, and checks it against the model.
#include "runtime/data/pixels/pixels.h"
#include "runtime/data/supply.h"
#include "runtime/io/shape_text.h"

#include <math.h>
#include <string.h>

// A set is kept enlarged only up to this size: resizing costs little beside a large model's step.
enum { MOST_ENLARGED_BYTES = 128 << 20 };

static GcImage stored_image(const GcSource *source, int32_t index) {
    const int64_t *shape = source->shape;
    return (GcImage){.height = source->rank > 1 ? (int)shape[0] : 1,
                     .width = (int)shape[source->rank > 1],
                     .channels = source->rank > 2 ? (int)shape[2] : 1,
                     .pixels = source->block + (size_t)index * source->sample_bytes};
}

// A model of flat bytes takes any grey image of as many pixels, and one of floats any image.
static bool fits(const GcImage *image, const GcModel *model) {
    const int64_t *wanted = model->sample_shape;
    if (model->sample_rank == 1)
        return (int64_t)gc_image_bytes(image) == wanted[0] &&
               (image->channels == 1 || model->sample_is_float);
    return image->height == wanted[0] && image->width == wanted[1] && image->channels == wanted[2];
}

bool gc_supply_is_direct(const GcSupply *supply) {
    const GcSource *source = &supply->source;
    const GcModel *model = supply->feeding.model;
    if (source->files || !source->rank)
        return !source->files;
    GcImage image = stored_image(source, 0);
    return !supply->feeding.split->transform_count && model->sample_rank &&
           !model->sample_is_float && fits(&image, model);
}

// Where no model file says what to do with a photograph: cover the input's shape, and crop the
// rest.
static bool fit_to_model(GcEasel *easel, const GcModel *model, GcError *error) {
    const int64_t *wanted = model->sample_shape;
    int height = (int)wanted[0], width = (int)wanted[1];
    const GcImage *image = &easel->image;
    double scale = fmax((double)height / image->height, (double)width / image->width);
    GcTransform steps[] = {
        {GC_RESIZE, (int)fmin(fmax(image->height * scale + 1e-6, height), GC_MAX_PIXELS),
         (int)fmin(fmax(image->width * scale + 1e-6, width), GC_MAX_PIXELS), .chance = 1,
         .filter = GC_BILINEAR},
        {GC_CENTER_CROP, height, width, .chance = 1},
        {GC_GRAYSCALE, .channels = 1, .chance = 1},
    };
    return gc_transform(easel, steps, 0, wanted[2] == 1 ? 3 : 2, NULL, error);
}

static bool wants_grey(const GcModel *model, const GcImage *image) {
    if (model->sample_is_float)
        return (int64_t)image->height * image->width == model->sample_shape[0];
    return model->sample_rank == 1 || (model->sample_rank == 3 && model->sample_shape[2] == 1);
}

static bool decode(const GcFeeding *feeding, const char *path, GcEasel *easel, GcError *error) {
    easel->image = (GcImage){0};
    GcImage *image = gc_easel_spare(easel);
    if (!gc_image_read(image, path, error))
        return false;
    gc_easel_show(easel, image);
    const GcSplit *split = feeding->split;
    if (!split->dataset && !split->transform_count && feeding->model->sample_rank == 3)
        return fit_to_model(easel, feeding->model, error);
    const GcTransform to_grey = {GC_GRAYSCALE, .channels = 1, .chance = 1};
    return !wants_grey(feeding->model, image) || !gc_is_grey(image) ||
           gc_transform(easel, &to_grey, 0, 1, NULL, error);
}

// Once the room is used up, the other files are decoded in each pass.
static void keep(GcSupply *supply, GcKept *kept, const GcImage *image, int transforms) {
    int64_t bytes = (int64_t)gc_image_bytes(image);
    GcError no_memory;
    if (atomic_fetch_sub(&supply->room_to_keep, bytes) < bytes ||
        !gc_image_shape(&kept->image, image->height, image->width, image->channels, &no_memory))
        return;
    memcpy(kept->image.pixels, image->pixels, (size_t)bytes);
    kept->transforms = transforms;
}

static int transforms_to_keep(const GcSupply *supply, const GcImage *image) {
    const GcSplit *split = supply->feeding.split;
    int steady = gc_steady_transforms(split->transforms, split->transform_count);
    GcImage shape = *image;
    for (int i = 0; i < steady; i++)
        shape = gc_transformed_shape(&split->transforms[i], shape);
    bool grows = gc_image_bytes(&shape) > gc_image_bytes(image);
    return grows && (double)gc_image_bytes(&shape) * supply->source.count > MOST_ENLARGED_BYTES
               ? 0
               : steady;
}

bool gc_draw_sample(GcSupply *supply, int32_t index, const uint64_t *key, GcEasel *easel,
                    GcError *error) {
    const GcSource *source = &supply->source;
    const GcSplit *split = supply->feeding.split;
    GcKept *kept = source->files ? &supply->kept[index] : NULL;
    const char *path = source->files ? source->files[index] : source->path.text;
    GcError cause;
    int done = 0;
    bool ok = true;
    if (!kept) {
        easel->image = stored_image(source, index);
    } else if (kept->image.pixels) {
        gc_easel_show(easel, &kept->image);
        done = kept->transforms;
    } else {
        if (!decode(&supply->feeding, path, easel, error))
            return false;
        done = transforms_to_keep(supply, &easel->image);
        ok = gc_transform(easel, split->transforms, 0, done, key, &cause);
        if (ok)
            keep(supply, kept, &easel->image, done);
    }
    return (ok &&
            gc_transform(easel, split->transforms, done, split->transform_count, key, &cause)) ||
           GC_FAIL(error, "cannot transform %s: %s", path, cause.text);
}

static bool refuse_shape(const GcSupply *supply, int32_t index, const GcImage *image,
                         GcError *error) {
    const GcModel *model = supply->feeding.model;
    const GcSource *source = &supply->source;
    bool transformed = supply->feeding.split->transform_count;
    GcShapeText wanted = gc_shape_text(model->sample_rank, model->sample_shape);
    GcShapeText found =
        source->files || transformed
            ? gc_shape_text(3, (int64_t[]){image->height, image->width, image->channels})
            : gc_shape_text(source->rank, source->shape);
    GcImage grey = {image->height, image->width, .channels = 1};
    gc_error_set(error, "%s %s shape %s%s, but %s takes %s (%s); ",
                 source->files ? source->files[index] : source->path.text,
                 source->files ? "has the" : "holds samples of", found.text,
                 transformed ? " once transformed" : "", model->name, wanted.text,
                 model->sample_is_float    ? "numbers"
                 : model->sample_rank == 1 ? "grey pixels"
                                           : "height, width, channels");
    gc_error_append(error, "%s",
                    fits(&grey, model) ? "it is in colour, so add transforms.Grayscale()"
                    : source->files    ? "add transforms.Resize and CenterCrop, or see --input"
                                       : "see --input");
    return false;
}

bool gc_make_sample(GcSupply *supply, int32_t index, const uint64_t *key, GcEasel *easel,
                    uint8_t *sample, GcError *error) {
    if (!gc_draw_sample(supply, index, key, easel, error))
        return false;
    const GcImage *image = &easel->image;
    if (!fits(image, supply->feeding.model))
        return refuse_shape(supply, index, image, error);
    if (!supply->feeding.model->sample_is_float) {
        memcpy(sample, image->pixels, supply->sample_bytes);
        return true;
    }
    // As ToTensor and a flatten would give it.
    float *values = (float *)sample;
    size_t channels = (size_t)image->channels, count = gc_image_bytes(image);
    for (size_t c = 0; c < channels; c++)
        for (size_t i = c; i < count; i += channels)
            *values++ = (float)image->pixels[i] / UINT8_MAX;
    return true;
}
