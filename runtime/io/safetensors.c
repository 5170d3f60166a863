#define _DEFAULT_SOURCE
#include "runtime/io/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "values go to files as they lie in memory");

enum { MAX_HEADER_BYTES = 100000000 }; // the format's own limit

static const char METADATA[] = "__metadata__";

bool gc_safetensors_find(const GcSafetensors *reader, const char *name, GcEntry *entry) {
    *entry = (GcEntry){.name = name};
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(json_object_get(reader->entries, name), "{s:s, s:o, s:[II!]}", "dtype",
                    &entry->dtype, "shape", &shape, "data_offsets", &begin, &end) != 0 ||
        !json_is_array(shape) || json_array_size(shape) > GC_MAX_RANK || begin < 0 || end < begin)
        return false;
    entry->begin = begin;
    entry->end = end;
    entry->rank = (int)json_array_size(shape);
    int element_bytes = gc_dtype_named(entry->dtype).bytes;
    int64_t bytes = element_bytes;
    for (int axis = 0; axis < entry->rank; axis++) {
        json_t *size = json_array_get(shape, (size_t)axis);
        entry->shape[axis] = json_integer_value(size);
        if (!json_is_integer(size) || entry->shape[axis] < 0 ||
            __builtin_mul_overflow(bytes, entry->shape[axis], &bytes))
            return false;
    }
    return !element_bytes || bytes == end - begin;
}

static bool read_header(GcSafetensors *reader, int64_t file_bytes, GcError *error) {
    const char *path = reader->path;
    uint64_t length = 0;
    if (fread(&length, sizeof length, 1, reader->file) != 1)
        return ferror(reader->file) ? gc_fail_on_file(error, "read", path)
                                    : GC_FAIL(error, "%s is truncated: it has no header", path);
    if (length > MAX_HEADER_BYTES)
        return GC_FAIL(error, "%s is not a safetensors file, nor one that torch.save wrote", path);
    reader->data_start = (int64_t)(sizeof length + length);
    if (reader->data_start > file_bytes)
        return GC_FAIL(error, "%s is truncated: it ends inside its header", path);

    char *text = malloc(length + 1);
    if (!text || fread(text, 1, length, reader->file) != length) {
        free(text);
        return gc_fail_on_file(error, "read", path);
    }
    json_error_t problem;
    reader->entries = json_loadb(text, length, JSON_REJECT_DUPLICATES, &problem);
    free(text);
    if (!json_is_object(reader->entries))
        return GC_FAIL(error, "%s is corrupt: its header is no JSON object (%s)", path,
                       reader->entries ? "it is an array" : problem.text);
    reader->metadata = json_incref(json_object_get(reader->entries, METADATA));
    json_object_del(reader->entries, METADATA);
    return true;
}

static bool check_entries(const GcSafetensors *reader, int64_t data_bytes, GcError *error) {
    int64_t unclaimed = data_bytes;
    const char *name;
    json_t *value;
    json_object_foreach(reader->entries, name, value) {
        GcEntry entry;
        if (!gc_safetensors_find(reader, name, &entry))
            return GC_FAIL(error, "%s is corrupt: the entry for %s is malformed", reader->path,
                           name);
        if (entry.end > data_bytes)
            return GC_FAIL(error,
                           "%s is truncated: %s ends at byte %" PRId64
                           " of the data, and there are %" PRId64,
                           reader->path, name, entry.end, data_bytes);
        if (unclaimed >= 0)
            unclaimed -= entry.end - entry.begin;
    }
    return unclaimed == 0 ||
           GC_FAIL(error, "%s is corrupt: its tensors do not add up to its size", reader->path);
}

bool gc_safetensors_open(GcSafetensors *reader, const char *path, GcError *error) {
    *reader = (GcSafetensors){.path = path, .file = fopen(path, "rb")};
    struct stat status;
    if (!reader->file || fstat(fileno(reader->file), &status) != 0)
        return gc_fail_on_file(error, "open", path);
    return read_header(reader, status.st_size, error) &&
           check_entries(reader, status.st_size - reader->data_start, error);
}

void gc_safetensors_close(GcSafetensors *reader) {
    if (reader->file)
        fclose(reader->file);
    json_decref(reader->entries);
    json_decref(reader->metadata);
    *reader = (GcSafetensors){0};
}

const char *gc_safetensors_metadata(const GcSafetensors *reader, const char *key) {
    return json_string_value(json_object_get(reader->metadata, key));
}

static void add_to_header(GcSafetensorsWriter *writer, const char *name, json_t *value) {
    if (!writer->entries)
        writer->entries = json_object();
    writer->failed |= json_object_set_new(writer->entries, name, value) != 0;
}

void gc_safetensors_declare(GcSafetensorsWriter *writer, const char *name, const char *dtype,
                            int rank, const int64_t *shape) {
    json_int_t begin = writer->data_bytes, bytes = gc_dtype_named(dtype).bytes;
    json_t *sizes = json_array();
    for (int axis = 0; axis < rank; axis++) {
        writer->failed |= json_array_append_new(sizes, json_integer(shape[axis])) != 0;
        bytes *= shape[axis];
    }
    writer->data_bytes += bytes;
    add_to_header(writer, name,
                  json_pack("{s:s, s:o, s:[II]}", "dtype", dtype, "shape", sizes, "data_offsets",
                            begin, begin + bytes));
}

bool gc_safetensors_create(GcSafetensorsWriter *writer, const char *path, json_t *metadata,
                           GcError *error) {
    // Hugging Face's loaders look for "format".
    add_to_header(writer, METADATA, json_pack("{s:s}", "format", "pt"));
    if (metadata)
        writer->failed |=
            json_object_update(json_object_get(writer->entries, METADATA), metadata) != 0;
    char *text = writer->failed ? NULL : json_dumps(writer->entries, JSON_COMPACT);
    json_decref(writer->entries);
    if (!text)
        return GC_FAIL(error, "cannot write %s: out of memory, or a name is not UTF-8", path);

    bool ok = gc_replacement_open(&writer->output, path, error);
    if (ok) {
        uint64_t length = (strlen(text) + 7) / 8 * 8; // spaces align the data
        fwrite(&length, sizeof length, 1, writer->output.file);
        fprintf(writer->output.file, "%-*s", (int)length, text);
    }
    free(text);
    return ok;
}
