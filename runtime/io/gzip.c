#include "runtime/io/gzip.h"

#include "runtime/io/files.h"

#include <zlib.h>

static bool stream_is_sound(GcGzip *gzip, GcError *error) {
    int code;
    gzerror(gzip->file, &code);
    if (code == Z_OK)
        return true;
    if (code == Z_BUF_ERROR)
        return GC_FAIL(error, "%s is truncated: its gzip stream ends early", gzip->path);
    if (code == Z_DATA_ERROR)
        return GC_FAIL(error, "%s is corrupt: its gzip stream is damaged", gzip->path);
    return gc_fail_on_file(error, "read", gzip->path);
}

bool gc_gzip_open(GcGzip *gzip, const char *path, GcError *error) {
    *gzip = (GcGzip){gzopen(path, "rb"), path};
    if (!gzip->file)
        return gc_fail_on_file(error, "open", path);
    gzbuffer(gzip->file, 1 << 17);
    return true;
}

bool gc_gzip_read(GcGzip *gzip, void *bytes, size_t count, size_t *found, GcError *error) {
    *found = gzfread(bytes, 1, count, gzip->file);
    if (!stream_is_sound(gzip, error))
        return false;
    if (*found == count)
        return true;
    // Having delivered all that there is, zlib looks for a missing trailer only when prodded.
    gzclearerr(gzip->file);
    gzgetc(gzip->file);
    return stream_is_sound(gzip, error);
}

void gc_gzip_close(GcGzip *gzip) {
    if (gzip->file)
        gzclose(gzip->file);
    gzip->file = NULL;
}
