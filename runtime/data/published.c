// CIFAR-10, CIFAR-100 and STL-10, in the files that their makers publish.
#define _DEFAULT_SOURCE
#include "runtime/data/source.h"
#include "runtime/io/pickle.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { CIFAR_SIDE = 32, CIFAR_BYTES = 3 * 32 * 32, CIFAR_BATCHES = 5, STL_SIDE = 96 };

static GcPath beside(const GcPath *path, const char *name) {
    return gc_path("%.*s/%s", (int)(strrchr(path->text, '/') - path->text), path->text, name);
}

static bool open_file(const char *path, FILE **file, int64_t *size, GcError *error) {
    struct stat status;
    *file = stat(path, &status) == 0 ? fopen(path, "rb") : NULL;
    *size = *file ? status.st_size : 0;
    return *file || gc_fail_on_file(error, "open", path);
}

// One to a line. Null if there is no such file.
static json_t *read_names(const GcPath *path) {
    FILE *file = fopen(path->text, "r");
    json_t *names = file ? json_array() : NULL;
    for (char line[256]; file && fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = '\0';
        if (*line)
            json_array_append_new(names, json_string(line));
    }
    if (file)
        fclose(file);
    return names;
}

// ---- CIFAR

typedef struct {
    GcPath path;
    FILE *file;
    int64_t count;
    GcPickle pickle;
    const GcObject *pixels, *labels;
} Batch;

// Before protocol 3, Python 3 spells bytes as a call that encodes a text in Latin-1.
static const GcObject *undo_encoding(GcPickle *pickle, const GcObject *text) {
    GcObject *bytes = gc_object_is(text, GC_OBJECT_TEXT)
                          ? gc_pickle_allocate(pickle, sizeof *bytes + (size_t)text->size)
                          : NULL;
    if (!bytes)
        return NULL;
    uint8_t *out = (uint8_t *)(bytes + 1);
    *bytes = (GcObject){.kind = GC_OBJECT_BYTES, .text = (const char *)out};
    for (int64_t at = 0; at < text->size; at++) {
        unsigned code = (uint8_t)text->text[at];
        out[bytes->size++] = (uint8_t)(code < 0x80 ? code : code << 6 | (text->text[++at] & 0x3f));
    }
    return bytes;
}

// NumPy pickles an array as a call whose state ends with its bytes, or in protocol 5 as a call
// that takes them.
static const GcObject *bytes_of_array(GcPickle *pickle, const GcObject *array) {
    if (!gc_object_is(array, GC_OBJECT_CALL))
        return NULL;
    const GcObject *bytes =
        array->state ? gc_object_at(array->state, 4) : gc_object_at(array->arguments, 0);
    if (gc_object_is(bytes, GC_OBJECT_CALL) && strcmp(bytes->text, "_codecs.encode") == 0)
        return undo_encoding(pickle, gc_object_at(bytes->arguments, 0));
    return gc_object_is(bytes, GC_OBJECT_TEXT) || gc_object_is(bytes, GC_OBJECT_BYTES) ? bytes
                                                                                       : NULL;
}

static bool open_pickled(Batch *batch, int64_t size, GcError *error) {
    const GcObject *root =
        gc_pickle_read(&batch->pickle, batch->file, size, batch->path.text, error);
    if (!root)
        return false;
    batch->pixels = bytes_of_array(&batch->pickle, gc_object_get(root, "data"));
    batch->labels = gc_object_get(root, "labels");
    batch->labels = batch->labels ? batch->labels : gc_object_get(root, "fine_labels");
    batch->count = gc_object_is(batch->labels, GC_OBJECT_LIST) ? batch->labels->count : 0;
    bool ok = batch->pixels && batch->count && batch->pixels->size == batch->count * CIFAR_BYTES;
    for (int i = 0; ok && i < batch->count; i++)
        ok = gc_object_is(gc_object_at(batch->labels, i), GC_OBJECT_INT);
    return ok || GC_FAIL(error,
                         "%s is not a CIFAR batch: it needs a list of labels, and an array `data` "
                         "of 3072 bytes for each",
                         batch->path.text);
}

// `label_bytes` come before each image of a binary file; they are 0 for a pickle.
static bool open_batch(Batch *batch, int label_bytes, GcError *error) {
    int64_t size;
    if (!open_file(batch->path.text, &batch->file, &size, error))
        return false;
    if (!label_bytes)
        return open_pickled(batch, size, error);
    batch->count = size / (label_bytes + CIFAR_BYTES);
    return size % (label_bytes + CIFAR_BYTES) == 0 ||
           GC_FAIL(error, "%s is truncated: it ends inside an image", batch->path.text);
}

static bool copy_batch(GcSource *source, int64_t first, const Batch *batch, int label_bytes,
                       GcError *error) {
    uint8_t *pixels = source->block + first * CIFAR_BYTES, label[2];
    if (!label_bytes)
        memcpy(pixels, batch->pixels->text, (size_t)batch->pixels->size);
    for (int i = 0; i < batch->count; i++, pixels += CIFAR_BYTES) {
        if (label_bytes && (fread(label, (size_t)label_bytes, 1, batch->file) != 1 ||
                            fread(pixels, CIFAR_BYTES, 1, batch->file) != 1))
            return gc_fail_on_file(error, "read", batch->path.text);
        source->labels[first + i] = label_bytes ? (float)label[label_bytes - 1]
                                                : (float)gc_object_at(batch->labels, i)->integer;
    }
    return true;
}

// They are a nicety, so a file that can't be read gives none.
static json_t *read_pickled_names(const GcPath *path, const char *key) {
    FILE *file;
    int64_t size;
    GcPickle pickle = {0};
    GcError unused;
    if (!open_file(path->text, &file, &size, &unused))
        return NULL;
    const GcObject *list =
        gc_object_get(gc_pickle_read(&pickle, file, size, path->text, &unused), key);
    json_t *names = list ? json_array() : NULL;
    for (int i = 0; gc_object_at(list, i); i++)
        json_array_append_new(names, json_string(gc_object_at(list, i)->text));
    gc_pickle_free(&pickle);
    fclose(file);
    return names;
}

bool gc_read_cifar(GcSource *source, const GcDataFiles *files, GcError *error) {
    const char *name = strrchr(files->images.text, '/') + 1;
    bool has_ten = strstr(name, "batch"), binary = gc_has_extension(name, "bin");
    int count = has_ten && files->train ? CIFAR_BATCHES : 1;
    int label_bytes = !binary ? 0 : has_ten ? 1 : 2;
    Batch batches[CIFAR_BATCHES] = {{.path = files->images}};
    int64_t samples = 0, first = 0;
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        GcPath later = gc_path("data_batch_%d%s", i + 1, binary ? ".bin" : "");
        if (i)
            batches[i].path = beside(&files->images, later.text);
        ok = open_batch(&batches[i], label_bytes, error);
        samples += batches[i].count;
    }
    ok = ok && gc_source_allocate(source, samples, 3, (int64_t[]){CIFAR_SIDE, CIFAR_SIDE, 3}, true,
                                  error);
    for (int i = 0; i < count; first += batches[i++].count) {
        ok = ok && copy_batch(source, first, &batches[i], label_bytes, error);
        gc_pickle_free(&batches[i].pickle);
        if (batches[i].file)
            fclose(batches[i].file);
    }
    static const char *const lists[][2] = {{"meta", "batches.meta"},
                                           {"fine_label_names.txt", "batches.meta.txt"}};
    GcPath list = beside(&files->images, lists[binary][has_ten]);
    source->classes = binary
                          ? read_names(&list)
                          : read_pickled_names(&list, has_ten ? "label_names" : "fine_label_names");
    return ok && gc_source_interleave(source, false, error);
}

// ---- STL-10: planes of columns, and labels from 1

static bool read_stl10(GcSource *source, FILE *images, int64_t bytes, FILE *labels, int64_t count,
                       GcError *error) {
    if (!gc_source_allocate(source, count, 3, (int64_t[]){STL_SIDE, STL_SIDE, 3}, true, error))
        return false;
    if (bytes != count * (int64_t)source->sample_bytes)
        return GC_FAIL(error, "%s is truncated or corrupt: it should hold %d images of 96x96",
                       source->path.text, source->count);
    for (int32_t i = 0; i < source->count; i++)
        source->labels[i] = (float)(getc(labels) - 1);
    if (fread(source->block, (size_t)bytes, 1, images) != 1)
        return gc_fail_on_file(error, "read", source->path.text);
    return gc_source_interleave(source, true, error);
}

bool gc_read_stl10(GcSource *source, const GcDataFiles *files, GcError *error) {
    FILE *images = NULL, *labels = NULL;
    int64_t bytes, count;
    bool ok = open_file(files->images.text, &images, &bytes, error) &&
              open_file(files->labels.text, &labels, &count, error) &&
              read_stl10(source, images, bytes, labels, count, error);
    if (images)
        fclose(images);
    if (labels)
        fclose(labels);
    GcPath list = beside(&files->images, "class_names.txt");
    source->classes = read_names(&list);
    return ok;
}
