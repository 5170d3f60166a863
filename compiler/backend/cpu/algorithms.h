// Chooses a template and its tiles for each stage, from the shapes and the target alone.
// Costs are rough cycles of a core that starts two vector multiply-adds and two loads a cycle.
#ifndef GRADCC_BACKEND_CPU_ALGORITHMS_H
#define GRADCC_BACKEND_CPU_ALGORITHMS_H

#include "backend/cpu/target.h"
#include "backend/geometry.h"

typedef struct {
    TargetRules rules; // first, so that the rules can find the target
    CpuTarget cpu;

} CpuRules;

CpuRules cpu_rules(CpuTarget cpu);
// Whether the workers should share the features of this product, a narrow first layer or the
// gradient by its weight.
bool splits_features(const TargetRules *rules, const Node *anchor);

// One stage's code: `prepare`, if there is one, derives weights for `main` once a step.
typedef struct {
    Arena *arena;
    const CpuTarget *cpu;
    Plan *plan;
    const Stage *stage;
    int samples; // the most that the stage runs on at a time
    Routine prepare, main;
    Buffer *packed;       // what `prepare` fills
    const bool *assigned; // by tensor index: whether this graph changes it

    // If only the data can tell: `fallback` runs instead of `main` unless `condition` holds. That
    // is C, with $0 for the stage's first input and $1 for the band's rows. Then `prepare` is for
    // the fallback.
    const char *condition;
    Routine fallback;

    // For a first layer and its gradient, if the workers share out the weight's columns in the same
    // way whatever the batch: how many go together. Otherwise 0.
    int owned_unit;
} Lowering;

Lowering lower_stage(Plan *plan, const Stage *stage, const CpuTarget *cpu, const bool *assigned);

// Whether the graph never changes the stage's last input, so that `prepare` need run only once.
bool weight_is_constant(const Lowering *lowering);

// The rest is shared by the files that lower each family of ops.

void lower_columns(Lowering *lowering);
void lower_matmul(Lowering *lowering);
void lower_conv(Lowering *lowering);
// False if the permute is no plain transpose.
bool lower_transpose(Lowering *lowering);
void lower_grouped(Lowering *lowering);
// The share of a convolution's taps that is not padding, if skipping the rest pays; else 1.
double share_by_position(const Lowering *lowering);
// Whether a weight gradient may use an algorithm whose errors go by the size of its other terms.
bool weight_grad_may_round(const Lowering *lowering);
// False if it would not pay.
bool lower_winograd(Lowering *lowering);
void lower_pooled_conv(Lowering *lowering);
bool pooled_conv_pays(const CpuTarget *cpu, const Node *anchor);

// Starts the main routine, as routine_for_stage does.
Routine *start_main(Lowering *lowering, const char *template_name, const char *const *inputs);
// Starts a routine that fills `floats` of memory from the stage's last input, for main's `packed`.
Routine *start_prepare(Lowering *lowering, const char *template_name, int64_t floats);
// No memory is planned if `floats` is 0.
Buffer *add_scratch(Lowering *lowering, const char *name, Space space, int64_t floats);

typedef struct {
    int rows, vectors;
} Tile;

// The cheapest register tile for a result of that size, whose vectors hold `lanes` columns.
Tile choose_tile(const CpuTarget *cpu, int64_t rows, int64_t columns, int lanes);
// The block, a multiple of `unit` near or below `most`, that cuts `total` into even parts.
int even_block(int64_t total, int64_t most, int unit);

// Room for the stage's images with their border, if they have one.
void add_padded_images(Lowering *lowering, Geometry geometry);

#endif
