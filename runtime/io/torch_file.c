#define _DEFAULT_SOURCE
#include "runtime/io/torch_file.h"

#include "runtime/io/parts.h"

#include <stdlib.h>
#include <string.h>

enum { STREAM_VERSION = 1001, LARGEST_INDEX_BYTES = 256 << 20 };

// A persistent id is ("storage", type, key, device, elements). The stream adds a sixth part: None,
// or (key, offset, elements) for a window on the storage.
enum { ID_TYPE = 1, ID_KEY = 2, ID_WINDOW = 5 };

static bool corrupt(const GcTensorFile *file, const char *what, GcError *error) {
    return GC_FAIL(error, "%s is corrupt: %s", file->path, what);
}

static const char *text_at(const GcObject *sequence, int index) {
    const GcObject *item = gc_object_at(sequence, index);
    return item ? item->text : "";
}

// -1 for anything but a whole number that is not negative.
static int64_t size_at(const GcObject *sequence, int index) {
    const GcObject *item = gc_object_at(sequence, index);
    return gc_object_is(item, GC_OBJECT_INT) && item->integer >= 0 ? item->integer : -1;
}

// Null unless the object names a storage.
static const GcObject *storage_id(const GcObject *object) {
    bool names_storage = gc_object_is(object, GC_OBJECT_PERSISTENT) &&
                         strcmp(text_at(object->arguments, 0), "storage") == 0;
    return names_storage ? object->arguments : NULL;
}

// From "torch.FloatStorage" or "torch.cuda.FloatStorage".
static GcDtype storage_dtype(const GcObject *id) {
    const char *type = text_at(id, ID_TYPE), *dot = strrchr(type, '.');
    const char *name = dot ? dot + 1 : type, *end = strstr(name, "Storage");
    GcPath bare = gc_path("%.*s", end ? (int)(end - name) : 0, name);
    return gc_dtype_named(bare.text);
}

static GcPath storage_key(const GcObject *key) {
    return gc_object_is(key, GC_OBJECT_TEXT) ? gc_path("%.200s", key->text) : gc_path("%s", "");
}

// `storages` gives each key's [storage, bytes].
static bool read_view(const GcObject *arguments, const json_t *storages, GcView *view) {
    const GcObject *id = storage_id(gc_object_at(arguments, 0));
    const GcObject *shape = gc_object_at(arguments, 2), *strides = gc_object_at(arguments, 3);
    const GcObject *window = gc_object_at(id, ID_WINDOW);
    GcPath key = storage_key(gc_object_at(id, ID_KEY));
    const json_t *place = json_object_get(storages, key.text);
    int64_t offset = size_at(arguments, 1),
            start = gc_object_at(window, 1) ? size_at(window, 1) : 0;
    if (!place || !shape || shape->count > GC_MAX_RANK || offset < 0 || start < 0)
        return false;
    *view = (GcView){.dtype = storage_dtype(id),
                     .rank = shape->count,
                     .storage = json_integer_value(json_array_get(place, 0)),
                     .storage_bytes = json_integer_value(json_array_get(place, 1))};
    bool overflows = __builtin_add_overflow(offset, start, &view->offset);
    int64_t last = view->offset, elements = 1, reach;
    for (int axis = 0; axis < view->rank; axis++) {
        view->shape[axis] = size_at(shape, axis);
        view->strides[axis] = size_at(strides, axis);
        overflows |= view->shape[axis] < 0 || view->strides[axis] < 0 ||
                     __builtin_mul_overflow(elements, view->shape[axis], &elements) ||
                     __builtin_mul_overflow(view->shape[axis] - 1, view->strides[axis], &reach) ||
                     __builtin_add_overflow(last, reach, &last);
    }
    return !overflows &&
           (!elements || !view->dtype.bytes || last < view->storage_bytes / view->dtype.bytes);
}

static bool calls(const GcObject *call, const char *names) {
    GcPath word = gc_path(" %s ", call->text);
    return call->kind == GC_OBJECT_CALL && strstr(names, word.text);
}

// Turns the calls that would make tensors into tensors.
static bool make_tensors(GcTensorFile *file, const json_t *storages, GcError *error) {
    for (int at = 0; at < file->objects.calls.count; at++) {
        GcObject *call = file->objects.calls.items[at];
        const GcObject *first = gc_object_at(call->arguments, 0);
        if (calls(call, " torch._utils._rebuild_tensor torch._utils._rebuild_tensor_v2 ")) {
            GcView *view = gc_pickle_allocate(&file->objects, sizeof *view);
            if (!view || !read_view(call->arguments, storages, view))
                return corrupt(file, "a tensor is malformed, or lies outside its data", error);
            *call = (GcObject){GC_OBJECT_TENSOR, .view = view, .text = ""};
        } else if (gc_object_is(first, GC_OBJECT_TENSOR) &&
                   calls(call, " torch._utils._rebuild_parameter torch.nn.parameter.Parameter "
                               "torch._utils._rebuild_parameter_with_state ")) {
            *call = *first;
        }
    }
    return true;
}

static bool add_storage(json_t *storages, const char *key, int64_t storage, int64_t bytes) {
    return json_object_set_new(storages, key,
                               json_pack("[II]", (json_int_t)storage, (json_int_t)bytes)) == 0;
}

// The stream ends with each storage's count of elements and its elements, in the order of `keys`.
static bool place_storages(GcTensorFile *file, const GcObject *keys, json_t *storages,
                           GcError *error) {
    for (int at = 0; at < file->objects.calls.count; at++) {
        const GcObject *id = storage_id(file->objects.calls.items[at]);
        GcPath key = storage_key(gc_object_at(id, ID_KEY));
        if (id && json_object_set_new(storages, key.text, json_integer(storage_dtype(id).bytes)))
            return corrupt(file, "a storage's key is malformed", error);
    }
    for (int at = 0; gc_object_at(keys, at); at++) {
        GcPath key = storage_key(keys->items[at]);
        int64_t count = 0, element_bytes = json_integer_value(json_object_get(storages, key.text));
        if (!element_bytes)
            return corrupt(file, "a storage has no type that is known", error);
        bool has_count = fread(&count, sizeof count, 1, file->stream) == 1;
        int64_t position = ftello(file->stream);
        if (!has_count || count < 0 || count > (file->size - position) / element_bytes)
            return GC_FAIL(error, "%s is truncated: it ends inside its tensors", file->path);
        if (!add_storage(storages, key.text, position, count * element_bytes) ||
            fseeko(file->stream, count * element_bytes, SEEK_CUR) != 0)
            return gc_fail_on_file(error, "read", file->path);
    }
    return true;
}

bool gc_torch_stream_open(GcTensorFile *file, GcError *error) {
    enum { MAGIC, VERSION, SYSTEM, ROOT, KEYS, PICKLES };
    GcObject *pickles[PICKLES];
    for (int at = 0; at < PICKLES; at++) {
        pickles[at] = gc_pickle_read(&file->objects, file->stream, file->size, file->path, error);
        if (!pickles[at])
            return false;
        if ((at == MAGIC && pickles[at]->kind != GC_OBJECT_BYTES) ||
            (at == VERSION &&
             (pickles[at]->kind != GC_OBJECT_INT || pickles[at]->integer != STREAM_VERSION)))
            return GC_FAIL(error, "%s is a pickle, but not one that torch.save wrote", file->path);
    }
    file->root = pickles[ROOT];
    json_t *storages = json_object();
    bool ok =
        place_storages(file, pickles[KEYS], storages, error) && make_tensors(file, storages, error);
    json_decref(storages);
    return ok;
}

#ifdef GC_WITHOUT_ZIP

bool gc_torch_zip_open(GcTensorFile *file, GcError *error) {
    return GC_FAIL(error, "cannot read %s: " GC_LACKS("zip", "libzip-dev"), file->path);
}

bool gc_torch_zip_read(const GcTensorFile *file, int64_t entry, void *bytes, int64_t size,
                       GcError *error) {
    (void)entry, (void)bytes, (void)size;
    return corrupt(file, "it is no archive", error);
}

void gc_torch_zip_close(GcTensorFile *file) {
    (void)file;
}

#else

#include <zip.h>

bool gc_torch_zip_read(const GcTensorFile *file, int64_t entry, void *bytes, int64_t size,
                       GcError *error) {
    zip_file_t *stream = zip_fopen_index(file->zip, (zip_uint64_t)entry, 0);
    if (!stream)
        return corrupt(file, zip_strerror(file->zip), error);
    char beyond; // only a read at the end checks the CRC
    bool ok =
        zip_fread(stream, bytes, (zip_uint64_t)size) == size && zip_fread(stream, &beyond, 1) == 0;
    if (!ok)
        corrupt(file,
                zip_error_code_zip(zip_file_get_error(stream))
                    ? zip_file_strerror(stream)
                    : "an entry has another size than it says",
                error);
    zip_fclose(stream);
    return ok;
}

static bool read_index(GcTensorFile *file, const zip_stat_t *entry, GcError *error) {
    int64_t size = (int64_t)entry->size;
    if (!entry->size || entry->size > LARGEST_INDEX_BYTES)
        return corrupt(file, "its data.pkl is empty, or larger than the limit of 256 MiB", error);
    char *bytes = malloc(entry->size);
    FILE *stream = bytes ? fmemopen(bytes, entry->size, "rb") : NULL;
    if (!stream)
        gc_fail_on_file(error, "read", file->path);
    else if (gc_torch_zip_read(file, (int64_t)entry->index, bytes, size, error))
        file->root = gc_pickle_read(&file->objects, stream, size, file->path, error);
    if (stream)
        fclose(stream);
    free(bytes);
    return file->root;
}

// The entries are FOLDER/data.pkl and FOLDER/data/KEY, whatever the folder's name.
static bool read_entries(GcTensorFile *file, json_t *storages, GcError *error) {
    zip_stat_t entry, index = {0};
    for (zip_int64_t at = 0; at < zip_get_num_entries(file->zip, 0); at++) {
        if (zip_stat_index(file->zip, (zip_uint64_t)at, 0, &entry) != 0)
            return corrupt(file, zip_strerror(file->zip), error);
        const char *name = entry.name + strcspn(entry.name, "/");
        if (strcmp(name, "/data.pkl") == 0)
            index = entry;
        if (strcmp(name, "/constants.pkl") == 0)
            return GC_FAIL(error,
                           "%s is a TorchScript archive; save the model's state_dict() instead",
                           file->path);
        if (strcmp(name, "/byteorder") == 0 && entry.size == strlen("big"))
            return GC_FAIL(error, "%s was saved on a big-endian machine, which is not supported",
                           file->path);
        if (strncmp(name, "/data/", strlen("/data/")) == 0 &&
            (entry.size > INT64_MAX ||
             !add_storage(storages, name + strlen("/data/"), at, (int64_t)entry.size)))
            return corrupt(file, "a storage's entry is malformed", error);
    }
    if (!index.name)
        return GC_FAIL(error, "%s is a zip archive, but not one that torch.save wrote", file->path);
    return read_index(file, &index, error);
}

bool gc_torch_zip_open(GcTensorFile *file, GcError *error) {
    int code = 0;
    file->zip = zip_open(file->path, ZIP_RDONLY, &code);
    if (!file->zip)
        return GC_FAIL(
            error,
            "%s is truncated or corrupt: it starts as a zip archive, but does not end as one",
            file->path);
    json_t *storages = json_object();
    bool ok = read_entries(file, storages, error) && make_tensors(file, storages, error);
    json_decref(storages);
    return ok;
}

void gc_torch_zip_close(GcTensorFile *file) {
    if (file->zip)
        zip_discard(file->zip);
}

#endif
