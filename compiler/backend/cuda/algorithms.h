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

// A total is a sum or a variance. A group of lanes takes a row, a thread takes a short column, and
// blocks share long ones.
typedef enum { TOTAL_OF_ROWS, TOTAL_OF_SHORT_COLUMNS, TOTAL_OF_LONG_COLUMNS } TotalKind;
TotalKind total_kind(const Node *total);
// Whether it is a product that shares its work among blocks by tiles.
bool stage_is_tiled(const Stage *stage);
// Whether a convolution has a group for each channel, and a row of taps that fits in registers.
bool is_depthwise(const Node *conv);
// The length of the runs in which any other convolution's product finds an operand in memory.
int64_t operand_run(const Node *conv, int operand);

// For --precision bf16. The first gives convolutions a copy of their weights, and the second marks
// the values that lie in memory as bf16: those copies, and images.
Graph *copy_conv_weights(Graph *graph);
void halve_values(Plan *plan);
// "float", "bf16"
const char *stored_type(const Node *value);
// Whether a pool's windows lie side by side, from the image's corner.
bool windows_tile_image(Window window);

// A matrix product as the main loop sees it, at the full batch.
typedef struct {
    int64_t rows, columns, depth;
    int phases;         // products of that size whose results share columns
    int copies;         // of all those, for groups or a batch of matrices
    int row_unit;       // a tile holds whole runs of this many rows
    int narrow_copies;  // how many of the operands can't be copied 16 bytes at a time
    int stored_tensors; // by its store hook
    double streamed;    // floats of the whole batch that its hooks read or write, for each result
    bool on_tensor_cores;
} Product;

// As in templates/cuda/kernels/tiling.cuh.
typedef struct {
    int rows, columns, depth, warp_rows, warp_columns, stages;
    int splits, teams;
    int64_t tiles;
    double cycles; // a rough guess at the whole product's
} Tiling;

// Fills `tilings`, best first, and returns how many deserve a trial: at least two.
int choose_tilings(Product product, Tiling tilings[MOST_VARIANTS]);
// Takes the table's tiles from number `first` on instead, and splits the depth of some.
int rotate_tilings(Product product, int first, Tiling tilings[MOST_VARIANTS]);

// "Tiling<64, 64, 32, ...>"
const char *tiling_type(Arena *arena, Tiling tiling);

// One stage's code.
typedef struct Lowering {
    Arena *arena;
    const BackendOptions *options;
    Plan *plan;
    const Stage *stage;
    int samples; // the most that the stage runs on at a time
    Routine routine;
    const char *hooks;     // its text
    const char *precision; // "TF32"; null if it is no product

    int64_t blocks; // that it takes of a shared launch, unless it has tilings
    Tiling tilings[MOST_VARIANTS];
    int useful_tilings; // 0 if it is no tiled product
    bool uses_shared_memory;
    const Buffer *parts; // null unless blocks split a sum
    int64_t tickets;

    LIST(struct Lowering *) riders; // later totals whose load hooks it runs
    int64_t most_subtotals;         // that it leaves them for a column
    const struct Lowering *carrier; // null unless it is such a total
    Routine rider;                  // then this is its first half
    const char *rider_hooks;
} Lowering;

// Returns, by the id of a sum or variance, the stage that runs its load hook, if another does.
Stage **place_riders(Plan *plan, bool fuse);
// Returns them by position.
Lowering *lower_for_cuda(Plan *plan, Stage *const *carriers, const BackendOptions *options);

static inline int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// The rest is shared by the files that lower each family of ops.

Routine *start_routine(Lowering *lowering, const char *template_name, const char *const *inputs);
// Defines GROUP, the lanes that share each of `tasks` tasks of `pieces` pieces, and sets `blocks`.
void define_group(Lowering *lowering, int64_t tasks, int64_t pieces);
void add_parts(Lowering *lowering, int64_t floats, int64_t tickets);

// Sets `blocks` for the templates' for_each_place.
void walk_places(Lowering *lowering, int64_t rows, int64_t vectors);
int64_t rows_of(const Lowering *lowering, Shape shape, int64_t columns);
int64_t vectors_in(int64_t columns);
// The least power of two that is `wanted` or more, up to `most`.
int power_of_two(int64_t wanted, int most);

// For each result, each column has `fields` vectors to total over `depth` rows.
typedef struct {
    int64_t results, depth, columns;
    int fields;
    int resident_blocks; // that a multiprocessor needs
    int most_loads;      // 0 if the template has no LOADS
} StripWork;

// Defines ACROSS, SPLITS and LOADS, and sets `blocks`.
void share_strips(Lowering *lowering, StripWork work);

void lower_cuda_total(Lowering *lowering);
void lower_cuda_batch_matmul(Lowering *lowering);
void lower_cuda_matmul(Lowering *lowering);
void lower_cuda_conv(Lowering *lowering);

#endif
