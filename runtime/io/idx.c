#include "runtime/io/idx.h"

enum { UNSIGNED_BYTE = 0x08 };

static bool read_part(GcIdx *idx, uint8_t *bytes, size_t count, const char *part, GcError *error) {
    size_t found;
    return gc_gzip_read(&idx->file, bytes, count, &found, error) &&
           (found == count || GC_FAIL(error, "%s is truncated: it holds %zu of the %zu bytes of %s",
                                      idx->path, found, count, part));
}

bool gc_idx_open(GcIdx *idx, const char *path, GcError *error) {
    *idx = (GcIdx){.path = path, .bytes = 1};
    if (!gc_gzip_open(&idx->file, path, error))
        return false;

    uint8_t magic[4], size[4];
    if (!read_part(idx, magic, sizeof magic, "its header", error))
        return false;
    if (magic[0] || magic[1] || magic[3] < 1 || magic[3] > GC_MAX_RANK)
        return GC_FAIL(error, "%s is not an IDX file: it starts with %02x %02x %02x %02x", path,
                       magic[0], magic[1], magic[2], magic[3]);
    if (magic[2] != UNSIGNED_BYTE)
        return GC_FAIL(error, "%s holds IDX type 0x%02x; save it as unsigned bytes (0x08)", path,
                       magic[2]);
    idx->rank = magic[3];
    for (int axis = 0; axis < idx->rank; axis++) {
        if (!read_part(idx, size, sizeof size, "a size in its header", error))
            return false;
        idx->shape[axis] = (int64_t)size[0] << 24 | size[1] << 16 | size[2] << 8 | size[3];
        if (idx->shape[axis] > INT32_MAX ||
            __builtin_mul_overflow(idx->bytes, idx->shape[axis], &idx->bytes))
            return GC_FAIL(error, "%s is corrupt: the sizes in its header are too large", path);
    }
    return true;
}

bool gc_idx_read(GcIdx *idx, uint8_t *values, GcError *error) {
    size_t more;
    return read_part(idx, values, idx->bytes, "data that its header promises", error) &&
           gc_gzip_read(&idx->file, &(char){0}, 1, &more, error) &&
           (!more ||
            GC_FAIL(error, "%s is corrupt: it goes on past the %zu bytes that its header promises",
                    idx->path, idx->bytes));
}

void gc_idx_close(GcIdx *idx) {
    gc_gzip_close(&idx->file);
}
