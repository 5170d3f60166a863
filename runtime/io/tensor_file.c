#define _DEFAULT_SOURCE
#include "runtime/io/tensor_file.h"

#include "runtime/core/tensor.h"
#include "runtime/io/torch_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { TAR_MAGIC_AT = 257, DEFLATE_RATIO = 1032 }; // the most that deflate can achieve

static bool index_safetensors(GcTensorFile *file, GcError *error) {
    const GcSafetensors *reader = &file->safetensors;
    size_t count = json_object_size(reader->entries);
    GcObject *objects = gc_pickle_allocate(&file->objects, (2 * count + 1) * sizeof *objects);
    GcObject **items = gc_pickle_allocate(&file->objects, 2 * count * sizeof(GcObject *));
    GcView *view = gc_pickle_allocate(&file->objects, count * sizeof *view);
    if (!objects || !items || !view)
        return GC_FAIL(error, "cannot read %s: out of memory", file->path);
    file->root = objects++;
    *file->root = (GcObject){GC_OBJECT_DICT, .count = 2 * (int)count, .text = "", .items = items};
    const char *name;
    json_t *value;
    json_object_foreach(reader->entries, name, value) {
        GcEntry entry;
        gc_safetensors_find(reader, name, &entry);
        *view = (GcView){.dtype = gc_dtype_named(entry.dtype),
                         .rank = entry.rank,
                         .storage = reader->data_start + entry.begin,
                         .storage_bytes = entry.end - entry.begin};
        uint64_t stride = 1; // may wrap, but only for a tensor that is never read
        for (int axis = entry.rank - 1; axis >= 0; axis--) {
            view->shape[axis] = entry.shape[axis];
            view->strides[axis] = (int64_t)stride;
            stride *= (uint64_t)entry.shape[axis];
        }
        *(*items++ = objects++) =
            (GcObject){GC_OBJECT_TEXT, .size = (int64_t)strlen(name), .text = name};
        *(*items++ = objects++) = (GcObject){GC_OBJECT_TENSOR, .view = view++, .text = ""};
    }
    return true;
}

bool gc_tensor_file_borrow(GcTensorFile *file, const GcSafetensors *reader, GcError *error) {
    *file = (GcTensorFile){
        .path = reader->path, .stream = reader->file, .safetensors = *reader, .is_borrowed = true};
    return index_safetensors(file, error);
}

static bool starts_with(const char *bytes, const char *start) {
    return memcmp(bytes, start, strlen(start)) == 0;
}

bool gc_tensor_file_open(GcTensorFile *file, const char *path, GcError *error) {
    *file = (GcTensorFile){.path = path};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return GC_FAIL(error, "cannot read %s: it is not a file", path);
    file->stream = fopen(path, "rb");
    if (!file->stream || fstat(fileno(file->stream), &status) != 0)
        return gc_fail_on_file(error, "open", path);
    file->size = status.st_size;
    char start[TAR_MAGIC_AT + 8] = {0};
    size_t length = fread(start, 1, sizeof start, file->stream);
    if (fseeko(file->stream, 0, SEEK_SET) != 0)
        return gc_fail_on_file(error, "read", path);
    // A safetensors file starts with a length, whose high bytes are zero.
    bool is_safetensors = length < 8 || memcmp(start + 4, "\0\0\0\0", 4) == 0;
    if (starts_with(start, "PK\3\4"))
        return gc_torch_zip_open(file, error);
    if (!is_safetensors && starts_with(start, "\x80"))
        return gc_torch_stream_open(file, error);
    if (starts_with(start, "version https://git-lfs"))
        return GC_FAIL(error, "%s is a Git LFS pointer; 'git lfs pull' fetches the weights", path);
    if (!is_safetensors && starts_with(start + TAR_MAGIC_AT, "ustar"))
        return GC_FAIL(
            error,
            "%s is a tar archive, as PyTorch wrote before 0.2; load it there and save it "
            "again",
            path);
    return gc_safetensors_open(&file->safetensors, path, error) && index_safetensors(file, error);
}

void gc_tensor_file_close(GcTensorFile *file) {
    if (!file->is_borrowed) {
        if (file->stream)
            fclose(file->stream);
        gc_safetensors_close(&file->safetensors);
    }
    gc_torch_zip_close(file);
    gc_pickle_free(&file->objects);
    free(file->held);
    *file = (GcTensorFile){0};
}

static bool read_at(const GcTensorFile *file, int64_t position, void *bytes, int64_t size,
                    GcError *error) {
    if (fseeko(file->stream, position, SEEK_SET) == 0 &&
        fread(bytes, 1, (size_t)size, file->stream) == (size_t)size)
        return true;
    return ferror(file->stream)
               ? gc_fail_on_file(error, "read", file->path)
               : GC_FAIL(error, "%s is truncated: it ends inside its tensors", file->path);
}

static bool hold_storage(GcTensorFile *file, const GcView *view, GcError *error) {
    int64_t size = view->storage_bytes;
    if (file->held && file->held_storage == view->storage && file->held_bytes == size)
        return true;
    free(file->held);
    file->held = NULL;
    if (file->zip && size / DEFLATE_RATIO > file->size)
        return GC_FAIL(error, "%s is corrupt: it is too small for its tensors", file->path);
    uint8_t *bytes = malloc((size_t)size);
    if (!bytes)
        return GC_FAIL(error, "cannot read %s: out of memory", file->path);
    if (file->zip ? !gc_torch_zip_read(file, view->storage, bytes, size, error)
                  : !read_at(file, view->storage, bytes, size, error)) {
        free(bytes);
        return false;
    }
    file->held = bytes;
    file->held_storage = view->storage;
    file->held_bytes = size;
    return true;
}

static bool is_contiguous(const GcView *view) {
    int64_t stride = 1;
    for (int axis = view->rank - 1; axis >= 0; stride *= view->shape[axis--])
        if (view->shape[axis] > 1 && view->strides[axis] != stride)
            return false;
    return true;
}

// With no more than a piece in memory.
static bool stream_values(const GcTensorFile *file, const GcView *view, int64_t first,
                          int64_t count, float *values, GcError *error) {
    int size = view->dtype.bytes;
    for (int64_t done = 0; done < count; done += GC_PIECE) {
        uint8_t bytes[GC_PIECE * sizeof(double)];
        int64_t length = gc_piece_length(done, count);
        if (!read_at(file, view->storage + (view->offset + first + done) * size, bytes,
                     length * size, error))
            return false;
        gc_decode(&view->dtype, bytes, 1, length, values + done);
    }
    return true;
}

bool gc_tensor_file_read(GcTensorFile *file, const GcView *view, int64_t first, int64_t count,
                         float *values, GcError *error) {
    if (!view->dtype.decode)
        return GC_FAIL(error, "%s holds tensors of the type %s, not F32, F16, BF16 or F64",
                       file->path, view->dtype.name);
    if (!count)
        return true;
    bool in_order = is_contiguous(view);
    if (in_order && !file->zip)
        return stream_values(file, view, first, count, values, error);
    if (!hold_storage(file, view, error))
        return false;
    for (int64_t done = 0, length; done < count; done += length) {
        int64_t element = first + done, at = view->offset, stride = 1;
        length = count - done;
        if (in_order) {
            at += element;
        } else {
            int last = view->rank - 1;
            int64_t rest = view->shape[last] - element % view->shape[last];
            length = rest < length ? rest : length;
            stride = view->strides[last];
            for (int axis = last; axis >= 0; element /= view->shape[axis--])
                at += element % view->shape[axis] * view->strides[axis];
        }
        gc_decode(&view->dtype, file->held + at * view->dtype.bytes, stride, length, values + done);
    }
    return true;
}
