#include "runtime/io/npy.h"

#include "runtime/core/context.h"
#include "runtime/io/gzip.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEADER = 1 << 16, LONGEST_TEXT = 1 << 16 };

static bool read_part(const GcByteStream *stream, void *bytes, size_t count, GcError *error) {
    size_t found;
    return stream->read(stream, bytes, count, &found, error) &&
           (found == count || GC_FAIL(error, "%s is truncated", stream->name));
}

// What follows 'key': in the header, which is the text of a Python dictionary; "" if it is missing.
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

// type: ("<" | ">" | "|" | "=") KIND SIZE
static bool parse_type(GcArray *array, const char *type, bool *swapped) {
    if (!*type || !strchr("<>|=", *type) || !type[1] || !strchr("buifSU", type[1]))
        return false;
    *swapped = *type == '>';
    array->kind = type[1];
    long size = strtol(type + 2, NULL, 10);
    if (size < 1 || size > LONGEST_TEXT)
        return false;
    array->item_bytes = (size_t)size * (array->kind == 'U' ? 4 : 1);
    return gc_array_is_text(array) ||
           (size <= 8 && !(size & (size - 1)) && !(array->kind == 'f' && size == 1));
}

// shape: "(" {SIZE ["L"] [","]} ")"
static bool parse_shape(GcArray *array, const char *text) {
    if (*text++ != '(')
        return false;
    size_t bytes;
    array->count = 1;
    for (char *end; *(text += strspn(text, "L, ")) != ')'; text = end) {
        long long size = strtoll(text, &end, 10);
        if (end == text || size < 0 || size > INT32_MAX || array->rank == GC_MAX_RANK ||
            __builtin_mul_overflow(array->count, size, &array->count) ||
            __builtin_mul_overflow(array->count, array->item_bytes, &bytes))
            return false;
        array->shape[array->rank++] = size;
    }
    return true;
}

static bool read_header(GcArray *array, const GcByteStream *stream, bool *swapped,
                        bool *column_major, GcError *error) {
    uint8_t start[12] = {0};
    if (!read_part(stream, start, 10, error))
        return false;
    if (memcmp(start, "\x93NUMPY", 6) != 0 || start[6] < 1 || start[6] > 3)
        return GC_FAIL(error, "%s is not a NumPy array; write it with numpy.save", stream->name);
    if (start[6] > 1 && !read_part(stream, start + 10, 2, error))
        return false;
    size_t length = start[8] | start[9] << 8 | start[10] << 16 | (size_t)start[11] << 24;
    char header[LONGEST_HEADER + 1];
    if (length > LONGEST_HEADER)
        return GC_FAIL(error, "%s is corrupt: its header is too long", stream->name);
    if (!read_part(stream, header, length, error))
        return false;
    header[length] = '\0';
    const char *type = value_of(header, "descr"), *order = value_of(header, "fortran_order");
    if (!parse_type(array, type, swapped))
        return GC_FAIL(error,
                       "%s holds %s; save an array of numbers or text, as with "
                       "array.astype(\"float32\")",
                       stream->name,
                       strncmp(type, "|O", 2) == 0 ? "Python objects" : "an unsupported type");
    *column_major = *order == 'T';
    return ((*order == 'T' || *order == 'F') && parse_shape(array, value_of(header, "shape"))) ||
           GC_FAIL(error, "%s is corrupt: its header has no usable shape", stream->name);
}

static void swap_bytes(GcArray *array) {
    size_t unit = array->kind == 'U' ? 4 : array->kind == 'S' ? 1 : array->item_bytes;
    for (uint8_t *at = array->block; at < array->block + array->count * array->item_bytes;
         at += unit)
        for (size_t i = 0; i < unit / 2; i++) {
            uint8_t byte = at[i];
            at[i] = at[unit - 1 - i];
            at[unit - 1 - i] = byte;
        }
}

static bool make_row_major(GcArray *array) {
    uint8_t *rows = gc_block_allocate(array->count * array->item_bytes);
    size_t strides[GC_MAX_RANK] = {0}, from = 0;
    int64_t place[GC_MAX_RANK] = {0};
    for (int axis = 0; axis < array->rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * (size_t)array->shape[axis - 1] : 1;
    for (size_t to = 0; rows && to < array->count; to++) {
        memcpy(rows + to * array->item_bytes, array->block + from * array->item_bytes,
               array->item_bytes);
        for (int axis = array->rank - 1; axis >= 0; axis--) {
            from += strides[axis];
            if (++place[axis] < array->shape[axis])
                break;
            from -= strides[axis] * (size_t)place[axis];
            place[axis] = 0;
        }
    }
    gc_block_free(array->block, array->count * array->item_bytes);
    array->block = rows;
    return rows;
}

bool gc_npy_read(GcArray *array, const GcByteStream *stream, GcError *error) {
    *array = (GcArray){0};
    bool swapped, column_major;
    if (!read_header(array, stream, &swapped, &column_major, error))
        return false;
    size_t bytes = array->count * array->item_bytes, more;
    array->block = gc_block_allocate(bytes);
    if (array->block && (!read_part(stream, array->block, bytes, error) ||
                         !stream->read(stream, &(char){0}, 1, &more, error)))
        return false;
    if (array->block && more)
        return GC_FAIL(error, "%s goes on past its array; save one array in a file", stream->name);
    if (!array->block || (column_major && !make_row_major(array)))
        return GC_FAIL(error, "out of memory: %s says that it holds %zu bytes", stream->name,
                       bytes);
    if (swapped)
        swap_bytes(array);
    return true;
}

static bool read_file(const GcByteStream *stream, void *bytes, size_t count, size_t *found,
                      GcError *error) {
    return gc_gzip_read(stream->state, bytes, count, found, error);
}

bool gc_npy_load(GcArray *array, const char *path, GcError *error) {
    GcGzip file;
    *array = (GcArray){0};
    bool ok = gc_gzip_open(&file, path, error) &&
              gc_npy_read(array, &(GcByteStream){read_file, &file, path}, error);
    gc_gzip_close(&file);
    return ok;
}

void gc_array_free(GcArray *array) {
    gc_block_free(array->block, array->count * array->item_bytes);
    *array = (GcArray){0};
}

static double half_to_double(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

double gc_array_number(const GcArray *array, size_t index) {
    size_t size = array->item_bytes;
    const void *item = array->block + index * size;
    if (array->kind == 'f' && size > 2)
        return size == 4 ? *(const float *)item : *(const double *)item;
    uint64_t bits = size == 1   ? *(const uint8_t *)item
                    : size == 2 ? *(const uint16_t *)item
                    : size == 4 ? *(const uint32_t *)item
                                : *(const uint64_t *)item;
    if (array->kind == 'f')
        return half_to_double(bits);
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    return array->kind == 'i' ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
}

void gc_array_text(const GcArray *array, size_t index, char *text) {
    const uint8_t *item = array->block + index * array->item_bytes;
    for (size_t at = 0; at < array->item_bytes; at += array->kind == 'U' ? 4 : 1) {
        uint32_t code = item[at];
        if (array->kind == 'U')
            memcpy(&code, item + at, sizeof code);
        int more = array->kind == 'S' ? 0 : (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
        *text++ = (char)(more ? 0xff80 >> more | code >> 6 * more : code);
        while (more--)
            *text++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    *text = '\0';
}
