// The element-wise functions, within a few units in the last place. All keep NaN. Part of vec.h.
#ifndef GRADCC_KERNELS_FUNCTIONS_H
#define GRADCC_KERNELS_FUNCTIONS_H

// x is n ln 2 + r.
typedef struct {
    uvec n;
    vec excess; // exp(r) - 1
} Reduced;

INLINE Reduced reduce_for_exp(vec x) {
    const float shift = 0x1.8p23f; // adding it rounds to an integer, in the low bits
    vec shifted = x * 1.44269504f + shift, n = shifted - shift;
    vec r = x - n * 0.693359375f + n * 2.12194440e-4f;
    vec p = r * (1.0f / 5040) + 1.0f / 720;
    p = ((p * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6;
    return (Reduced){(uvec)shifted - (uvec)vec_splat(shift), (p * r + 0.5f) * r * r + r};
}

INLINE vec vec_clamp(vec x, float least, float most) {
    x = vec_max(vec_splat(least), x);
    return vec_select(x > most, vec_splat(most), x);
}

INLINE vec vec_abs(vec x) {
    return (vec)((ivec)x & INT32_MAX);
}

INLINE vec vec_exp(vec x) {
    Reduced reduced = reduce_for_exp(vec_clamp(x, -104, 89));
    // In two factors, since 2^n alone may be out of range when the product is not.
    uvec exponent = reduced.n + 254, half = exponent >> 1;
    return (reduced.excess + 1) * (vec)(half << 23) * (vec)((exponent - half) << 23);
}

INLINE vec vec_sigmoid(vec x) {
    return 1 / (1 + vec_exp(-x));
}

// From exp(2x) - 1, which is taken without cancelling.
INLINE vec vec_tanh(vec x) {
    Reduced reduced = reduce_for_exp(2 * vec_clamp(x, -10, 10));
    vec power = (vec)((reduced.n + 127) << 23), excess = power * reduced.excess + (power - 1);
    return excess / (excess + 2);
}

// x is 2^n m, with m near 1, and log m is the series of 2 atanh((m - 1) / (m + 1)).
INLINE vec vec_log(vec x) {
    ivec n = (ivec)((uvec)x - (uvec)vec_splat(0.70710678f)) >> 23;
    vec f = (vec)((uvec)x - ((uvec)n << 23)) - 1, s = f / (f + 2), z = s * s;
    vec rest = (((z * (2.0f / 9) + 2.0f / 7) * z + 2.0f / 5) * z + 2.0f / 3) * z;
    vec y = vec_from_int(n) * 0.693147181f + (f - s * (f - rest));
    y = vec_select(x > 0, y, vec_select(x == 0, vec_splat(-INFINITY), vec_splat(NAN)));
    return vec_select(x == INFINITY, x, y);
}

// A minimax rational function, up to where the result rounds to 1.
INLINE vec vec_erf(vec x) {
    const float end = 3.92f;
    vec z = x * x;
    vec p = (z * 2.0500801e-6f + 2.84883978e-4f) * z + 3.76566639e-3f;
    p = ((p * z + 0.0527488745f) * z + 0.1904076f) * z + 1.12837915f;
    vec q = (z * 3.80917068e-5f + 1.1625478e-3f) * z + 0.0149693149f;
    q = ((q * z + 0.114109582f) * z + 0.502077082f) * z + 1;
    return vec_clamp(vec_select(z > end * end, x, x * p / q), -1, 1);
}

// These two are rare, and large arguments need the C library's care.
INLINE vec vec_sin(vec x) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = sinf(x[lane]);
    return x;
}

INLINE vec vec_cos(vec x) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = cosf(x[lane]);
    return x;
}

#endif
