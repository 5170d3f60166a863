#include "ir/scalar.h"

#include "support/text.h"

#include <assert.h>
#include <math.h>

static const struct {
    int operand_count;
    const char *spelling;
} kinds[] = {
#define ROW(kind, operand_count, spelling) {operand_count, spelling},
    SCALAR_KINDS(ROW)
#undef ROW
};

static const Scalar *keep(Arena *arena, Scalar scalar) {
    Scalar *kept = NEW(arena, Scalar);
    *kept = scalar;
    return kept;
}

const Scalar *scalar_constant(Arena *arena, double value) {
    return keep(arena, (Scalar){.kind = SCALAR_CONSTANT, .value = value});
}

const Scalar *scalar_variable(Arena *arena, ScalarKind kind) {
    assert(kind != SCALAR_CONSTANT && kinds[kind].operand_count == 0);
    return keep(arena, (Scalar){.kind = kind});
}

static const Scalar *fold(Arena *arena, Scalar scalar) {
    static const double no_variables[SCALAR_KIND_COUNT];
    for (int i = 0; i < 3 && scalar.operands[i]; i++)
        if (scalar.operands[i]->kind != SCALAR_CONSTANT)
            return keep(arena, scalar);
    return scalar_constant(arena, scalar_evaluate(&scalar, no_variables));
}

const Scalar *scalar_unary(Arena *arena, ScalarKind kind, const Scalar *a) {
    assert(kinds[kind].operand_count == 1);
    return fold(arena, (Scalar){.kind = kind, .operands = {a}});
}

const Scalar *scalar_binary(Arena *arena, ScalarKind kind, const Scalar *a, const Scalar *b) {
    assert(kinds[kind].operand_count == 2);
    if ((kind == SCALAR_MUL && scalar_is(a, 1)) || (kind == SCALAR_ADD && scalar_is(a, 0)))
        return b;
    if (((kind == SCALAR_MUL || kind == SCALAR_DIV) && scalar_is(b, 1)) ||
        ((kind == SCALAR_ADD || kind == SCALAR_SUB) && scalar_is(b, 0)))
        return a;
    return fold(arena, (Scalar){.kind = kind, .operands = {a, b}});
}

const Scalar *scalar_select(Arena *arena, const Scalar *condition, const Scalar *then,
                            const Scalar *otherwise) {
    if (condition->kind == SCALAR_CONSTANT)
        return condition->value != 0 ? then : otherwise;
    return keep(arena, (Scalar){.kind = SCALAR_SELECT, .operands = {condition, then, otherwise}});
}

bool scalar_is(const Scalar *scalar, double value) {
    return scalar->kind == SCALAR_CONSTANT && scalar->value == value;
}

bool scalar_equal(const Scalar *a, const Scalar *b) {
    if (a == b)
        return true;
    if (a->kind != b->kind || a->value != b->value || !signbit(a->value) != !signbit(b->value))
        return false;
    for (int i = 0; i < kinds[a->kind].operand_count; i++)
        if (!scalar_equal(a->operands[i], b->operands[i]))
            return false;
    return true;
}

bool scalar_uses(const Scalar *scalar, ScalarKind variable) {
    for (int i = 0; i < kinds[scalar->kind].operand_count; i++)
        if (scalar_uses(scalar->operands[i], variable))
            return true;
    return scalar->kind == variable;
}

double scalar_evaluate(const Scalar *scalar, const double variables[SCALAR_KIND_COUNT]) {
    double x[3] = {0};
    for (int i = 0; i < 3 && scalar->operands[i]; i++)
        x[i] = scalar_evaluate(scalar->operands[i], variables);
    switch (scalar->kind) {
    case SCALAR_CONSTANT:
        return scalar->value;
    case SCALAR_ADD:
        return x[0] + x[1];
    case SCALAR_SUB:
        return x[0] - x[1];
    case SCALAR_MUL:
        return x[0] * x[1];
    case SCALAR_DIV:
        return x[0] / x[1];
    case SCALAR_POW:
        return pow(x[0], x[1]);
    case SCALAR_MIN:
        return fmin(x[0], x[1]);
    case SCALAR_MAX:
        return fmax(x[0], x[1]);
    case SCALAR_LESS_EQUAL:
        return x[0] <= x[1];
    case SCALAR_FLOOR:
        return floor(x[0]);
    case SCALAR_CEIL:
        return ceil(x[0]);
    case SCALAR_TRUNC:
        return trunc(x[0]);
    case SCALAR_ROUND:
        return nearbyint(x[0]);
    case SCALAR_SQRT:
        return sqrt(x[0]);
    case SCALAR_COS:
        return cos(x[0]);
    case SCALAR_SELECT:
        return x[0] != 0 ? x[1] : x[2];
    default:
        return variables[scalar->kind];
    }
}

const char *scalar_text(Arena *arena, const Scalar *scalar) {
    if (scalar->kind == SCALAR_CONSTANT) {
        if (isfinite(scalar->value))
            return text_of_real(arena, scalar->value, false);
        return isnan(scalar->value) ? "NAN" : scalar->value > 0 ? "INFINITY" : "-INFINITY";
    }
    const char *operands[3] = {0};
    for (int i = 0; i < kinds[scalar->kind].operand_count; i++)
        operands[i] = scalar_text(arena, scalar->operands[i]);
    return text_substitute(arena, kinds[scalar->kind].spelling, operands);
}
