// Numbers in text. strtod is several times slower, for bits that a float does not keep, and knows
// one decimal mark.
#ifndef GRADCC_RUNTIME_DATA_TABLES_NUMBERS_H
#define GRADCC_RUNTIME_DATA_TABLES_NUMBERS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef enum { GC_GAP, GC_WORD, GC_NUMBER, GC_POINT_NUMBER, GC_COMMA_NUMBER } GcCellKind;

static inline bool gc_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline double gc_times_ten_to(double value, long power) {
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    double factor = labs(power) <= 22 ? exact[labs(power)] : pow(10, fabs((double)power));
    return value == 0 ? 0 : power < 0 ? value / factor : value * factor;
}

// number: [SIGN] DIGITS [("." | ",") DIGITS] [("e" | "E") [SIGN] DIGITS]
// Moves past it, or gives GC_WORD if there is none.
static inline GcCellKind gc_scan_number(const char **text, bool takes_comma, double *value) {
    const int64_t full = INT64_MAX / 10 - 9;
    bool negative = **text == '-';
    const char *at = *text + (negative | (**text == '+')), *start = at;
    int64_t digits = 0;
    long power = 0;
    GcCellKind kind = GC_NUMBER;
    for (; gc_is_digit(*at); at++)
        if (digits < full)
            digits = 10 * digits + (*at - '0');
        else
            power++;
    if (*at == '.' || (*at == ',' && takes_comma)) {
        kind = *at == '.' ? GC_POINT_NUMBER : GC_COMMA_NUMBER;
        for (start++, at++; gc_is_digit(*at); at++)
            if (digits < full) {
                digits = 10 * digits + (*at - '0');
                power--;
            }
    }
    if (at == start)
        return GC_WORD;
    if ((*at | 32) == 'e' && gc_is_digit(at[1 + (at[1] == '-' || at[1] == '+')])) {
        char *end;
        long exponent = strtol(at + 1, &end, 10);
        power += exponent < -99999 ? -99999 : exponent > 99999 ? 99999 : exponent;
        at = end;
    }
    digits *= 1 - 2 * negative;
    *value = power ? gc_times_ten_to((double)digits, power) : (double)digits;
    *text = at;
    return kind;
}

#endif
