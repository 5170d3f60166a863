// Chooses a template and its tiles for each stage, from the shapes and the target alone.
// Costs are rough cycles of a core that starts two vector multiply-adds and two loads a cycle.
#ifndef GRADCC_BACKEND_CPU_ALGORITHMS_H
#define GRADCC_BACKEND_CPU_ALGORITHMS_H

#include "backend/cpu/target.h"
#include "backend/routine.h"

typedef struct {
    TargetRules rules; // first, so that the rules can find the target
    CpuTarget cpu;
} CpuRules;

CpuRules cpu_rules(CpuTarget cpu);

// One stage's code: `prepare`, if there is one, derives weights for `main` once a step.
typedef struct {
    Arena *arena;
    const CpuTarget *cpu;
    Plan *plan;
    const Stage *stage;
    int samples; // the most that the stage runs on at a time
    Routine prepare, main;
    // If only the data can tell: `fallback` runs instead of `main` unless `condition` holds. That
    // is C, with $0 for the stage's first input and $1 for the band's rows.
    const char *condition;
    Routine fallback;
} Lowering;

Lowering lower_stage(Plan *plan, const Stage *stage, const CpuTarget *cpu);

// The rest is shared by the files that lower each family of ops.

void lower_matmul(Lowering *lowering);
void lower_conv(Lowering *lowering);
bool winograd_pays(const Lowering *lowering);
void lower_winograd(Lowering *lowering);
void lower_pooled_conv(Lowering *lowering);
bool pooled_conv_pays(const CpuTarget *cpu, const Node *anchor);

// Starts the main routine; `inputs` names the stage's inputs in order, ending with null, and ""
// skips one.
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

// A convolution or a pool, the same for it and for its gradients.
typedef struct {
    int height, width, channels, out_height, out_width, outputs;
    Window window;
} Geometry;

Geometry geometry_of(const Node *anchor);
void define_image_sizes(Routine *routine, Geometry geometry, bool with_outputs);
void define_window(Routine *routine, Window window, bool with_dilation);

// Where a weight's elements lie. The depth is the axis that `anchor` sums over.
typedef struct {
    int tap, depth, column;
} Strides;

Strides weight_strides(const Node *anchor);
void define_strides(Routine *routine, Strides strides);
// Room for the stage's images with their border, if they have one.
void add_padded_images(Lowering *lowering, Geometry geometry);

static inline int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t b) {
    return divide_up(a, b) * b;
}

static inline int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value > most ? most : value < least ? least : value;
}

#define INPUTS(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
