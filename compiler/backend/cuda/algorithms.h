// Chooses a template, its tiles and its blocks for each stage, from the shapes alone.
#ifndef GRADCC_BACKEND_CUDA_ALGORITHMS_H
#define GRADCC_BACKEND_CUDA_ALGORITHMS_H

#include "backend/backend.h"
#include "backend/geometry.h"
#include "backend/hooks.h"

enum {
    BLOCK_THREADS = 256,
    WARP_THREADS = 32,
    MULTIPROCESSORS = 132, // an H100's; --tune makes up for the difference on other GPUs
    MOST_VARIANTS = 3,
};

#define CUDA_VECTORS ((Vectors){4, true})

extern const TargetRules cuda_rules;
// Whether a sum is a short one along the last axes, which a group of lanes can take.
bool sums_short_rows(const Node *sum);
// Whether a pool's windows lie side by side, from the image's corner.
bool windows_tile_image(Window window);

// A matrix product as the main loop sees it, at the full batch.
typedef struct {
    int64_t rows, columns, depth;
    int phases;         // products of that size
    int row_unit;       // a tile holds whole runs of this many rows
    int narrow_copies;  // how many of the operands can't be copied 16 bytes at a time
    int stored_tensors; // by its store hook
    bool on_tensor_cores;
} Product;

// As in templates/cuda/kernels/tiling.cuh.
typedef struct {
    int rows, columns, depth, warp_rows, warp_columns, stages;
    int splits;
    int64_t tiles;
    double cycles; // a rough guess at the whole product's
} Tiling;

// Fills `tilings`, best first, and returns how many deserve a trial: at least two.
int choose_tilings(Product product, Tiling tilings[MOST_VARIANTS]);
// Takes the table's tiles from number `first` on instead, and splits the depth of some.
int rotate_tilings(Product product, int first, Tiling tilings[MOST_VARIANTS]);

// One stage's code.
typedef struct {
    Arena *arena;
    const BackendOptions *options;
    Plan *plan;
    const Stage *stage;
    int samples; // the most that the stage runs on at a time
    Routine routine;

    int64_t blocks; // that it takes of a shared launch, unless it has tilings
    Tiling tilings[MOST_VARIANTS];
    int useful_tilings; // 0 if it is no tiled product
    bool uses_shared_memory;
    const Buffer *parts; // null unless blocks split a sum
    int64_t tickets;
} Lowering;

Lowering lower_for_cuda(Plan *plan, const Stage *stage, const BackendOptions *options);

// The rest is shared by the files that lower each family of ops.

Routine *start_routine(Lowering *lowering, const char *template_name, const char *const *inputs);
// Defines GROUP, the lanes that share each of `tasks` tasks of `pieces` pieces, and sets `blocks`.
void define_group(Lowering *lowering, int64_t tasks, int64_t pieces);
void add_parts(Lowering *lowering, int64_t floats, int64_t tickets);

void lower_cuda_matmul(Lowering *lowering);
void lower_cuda_conv(Lowering *lowering);

#endif
