// Numbers known only when the program runs: schedules, bias corrections, `len(loader)`.
// They are evaluated in double, once a step.
#ifndef GRADCC_IR_SCALAR_H
#define GRADCC_IR_SCALAR_H

#include "support/arena.h"

#include <stdbool.h>

// ROW(kind, operand count, C spelling). Variables are fields of the runtime's GcClock.
#define SCALAR_KINDS(ROW)                                                                          \
    ROW(CONSTANT, 0, "")                                                                           \
    ROW(EPOCHS, 0, "clock->epochs")                                                                \
    ROW(TRAIN_SAMPLES, 0, "clock->train_samples")                                                  \
    ROW(LR_SCALE, 0, "clock->lr_scale")                                                            \
    ROW(STEP, 0, "clock->step")                                                                    \
    ROW(EPOCH, 0, "clock->epoch")                                                                  \
    ROW(ROWS, 0, "clock->rows")                                                                    \
    ROW(ALL_ROWS, 0, "clock->all_rows")                                                            \
    ROW(FIRST_ROW, 0, "clock->first_row")                                                          \
    ROW(PLATEAUS, 0, "clock->plateaus")                                                            \
    ROW(ADD, 2, "($0 + $1)")                                                                       \
    ROW(SUB, 2, "($0 - $1)")                                                                       \
    ROW(MUL, 2, "($0 * $1)")                                                                       \
    ROW(DIV, 2, "($0 / $1)")                                                                       \
    ROW(POW, 2, "pow($0, $1)")                                                                     \
    ROW(MIN, 2, "fmin($0, $1)")                                                                    \
    ROW(MAX, 2, "fmax($0, $1)")                                                                    \
    ROW(LESS_EQUAL, 2, "(double)($0 <= $1)")                                                       \
    ROW(FLOOR, 1, "floor($0)")                                                                     \
    ROW(CEIL, 1, "ceil($0)")                                                                       \
    ROW(TRUNC, 1, "trunc($0)")                                                                     \
    ROW(ROUND, 1, "nearbyint($0)")                                                                 \
    ROW(SQRT, 1, "sqrt($0)")                                                                       \
    ROW(COS, 1, "cos($0)")                                                                         \
    ROW(SELECT, 3, "($0 != 0 ? $1 : $2)")

typedef enum {
#define ROW(kind, ...) SCALAR_##kind,
    SCALAR_KINDS(ROW)
#undef ROW
        SCALAR_KIND_COUNT
} ScalarKind;

typedef struct Scalar {
    ScalarKind kind;
    double value; // of a constant
    const struct Scalar *operands[3];
} Scalar;

const Scalar *scalar_constant(Arena *arena, double value);
const Scalar *scalar_variable(Arena *arena, ScalarKind kind);
// These fold constants.
const Scalar *scalar_unary(Arena *arena, ScalarKind kind, const Scalar *a);
const Scalar *scalar_binary(Arena *arena, ScalarKind kind, const Scalar *a, const Scalar *b);
const Scalar *scalar_select(Arena *arena, const Scalar *condition, const Scalar *then,
                            const Scalar *otherwise);

bool scalar_is(const Scalar *scalar, double value);
bool scalar_equal(const Scalar *a, const Scalar *b);
bool scalar_uses(const Scalar *scalar, ScalarKind variable);
// `variables` is indexed by kind.
double scalar_evaluate(const Scalar *scalar, const double variables[SCALAR_KIND_COUNT]);
// A C expression of type double.
const char *scalar_text(Arena *arena, const Scalar *scalar);

#endif
