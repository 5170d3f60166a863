#include "runtime/io/dtype.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define DECODER(name, Type)                                                                        \
    static float name(const uint8_t *bytes) {                                                      \
        Type value;                                                                                \
        memcpy(&value, bytes, sizeof value);                                                       \
        return (float)value;                                                                       \
    }

DECODER(from_f32, float)
DECODER(from_f64, double)
DECODER(from_i64, int64_t)
DECODER(from_i32, int32_t)
DECODER(from_u8, uint8_t)

static float from_bf16(const uint8_t *bytes) {
    return from_f32((const uint8_t[]){0, 0, bytes[0], bytes[1]});
}

static float from_f16(const uint8_t *bytes) {
    int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
    float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                 : exponent == 0 ? ldexpf((float)fraction, -24)
                                 : ldexpf((float)(fraction + 1024), exponent - 25);
    return bytes[1] & 0x80 ? -size : size;
}

GcDtype gc_dtype_named(const char *name) {
    static const GcDtype dtypes[] = {
        {"F32", "Float", 4, true, from_f32},      {"F16", "Half", 2, true, from_f16},
        {"BF16", "BFloat16", 2, true, from_bf16}, {"F64", "Double", 8, true, from_f64},
        {"I64", "Long", 8, false, from_i64},      {"I32", "Int", 4, false, from_i32},
        {"I16", "Short", 2, false, NULL},         {"I8", "Char", 1, false, NULL},
        {"U8", "Byte", 1, false, from_u8},        {"BOOL", "Bool", 1, false, from_u8},
    };
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        if (strcmp(dtypes[i].name, name) == 0 || strcmp(dtypes[i].storage, name) == 0)
            return dtypes[i];
    GcDtype unknown = {0};
    snprintf(unknown.name, sizeof unknown.name, "%s", name);
    return unknown;
}

void gc_decode(const GcDtype *dtype, const uint8_t *bytes, int64_t stride, int64_t count,
               float *values) {
    if (dtype->decode == from_f32 && stride == 1)
        memcpy(values, bytes, (size_t)count * sizeof *values);
    else
        for (int64_t i = 0; i < count; i++)
            values[i] = dtype->decode(bytes + i * stride * dtype->bytes);
}
