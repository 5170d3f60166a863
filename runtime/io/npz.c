#include "runtime/io/npz.h"

#include "runtime/io/parts.h"

#ifdef GC_WITHOUT_ZIP

bool gc_npz_open(GcNpz *archive, const char *path, GcError *error) {
    *archive = (GcNpz){0};
    return GC_FAIL(error, "cannot read %s: " GC_LACKS("zip", "libzip-dev"), path);
}

GcPath gc_npz_name(const GcNpz *archive, int index) {
    return gc_path("%s %d", archive->path, index);
}

bool gc_npz_read(const GcNpz *archive, int index, GcArray *array, GcPath *title, GcError *error) {
    (void)archive, (void)index, (void)array, (void)title;
    return GC_FAIL(error, GC_LACKS("zip", "libzip-dev"));
}

void gc_npz_close(GcNpz *archive) {
    (void)archive;
}

#else

#include <string.h>
#include <zip.h>

bool gc_npz_open(GcNpz *archive, const char *path, GcError *error) {
    int code = 0;
    *archive = (GcNpz){.zip = zip_open(path, ZIP_RDONLY, &code), .path = path};
    if (archive->zip) {
        zip_int64_t count = zip_get_num_entries(archive->zip, 0);
        archive->count = count < INT32_MAX ? (int)count : INT32_MAX;
        return true;
    }
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    gc_error_set(error, "cannot read %s: %s", path, zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return false;
}

GcPath gc_npz_name(const GcNpz *archive, int index) {
    const char *name = zip_get_name(archive->zip, (zip_uint64_t)index, 0);
    const char *dot = name ? strrchr(name, '.') : NULL;
    return gc_path("%.*s", dot ? (int)(dot - name) : 0, dot ? name : "");
}

static bool read_entry(const GcByteStream *stream, void *bytes, size_t count, size_t *found,
                       GcError *error) {
    zip_int64_t result = zip_fread(stream->state, bytes, count);
    *found = result < 0 ? 0 : (size_t)result;
    return result >= 0 ||
           GC_FAIL(error, "%s is corrupt: %s", stream->name, zip_file_strerror(stream->state));
}

bool gc_npz_read(const GcNpz *archive, int index, GcArray *array, GcPath *title, GcError *error) {
    GcPath name = gc_npz_name(archive, index);
    *title = gc_path("%s[%s]", archive->path, name.text);
    zip_file_t *entry = zip_fopen_index(archive->zip, (zip_uint64_t)index, 0);
    if (!entry)
        return GC_FAIL(error, "cannot read %s: %s", title->text, zip_strerror(archive->zip));
    bool ok = gc_npy_read(array, &(GcByteStream){read_entry, entry, title->text}, error);
    zip_fclose(entry);
    return ok;
}

void gc_npz_close(GcNpz *archive) {
    if (archive->zip)
        zip_discard(archive->zip);
    archive->zip = NULL;
}

#endif
