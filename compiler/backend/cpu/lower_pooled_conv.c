// The gradients of a convolution that a max-pool follows, taken from the pooled gradient.
#include "backend/cpu/algorithms.h"

#include <math.h>

typedef struct {
    Tile tile;     // of the patch: kernel rows by vectors
    double cycles; // to cover the patch with it, for one winner
} PatchTile;

static int patch_run(Geometry g) {
    return g.window.size[1] * g.channels;
}

static PatchTile choose_patch_tile(const CpuTarget *cpu, Geometry g) {
    PatchTile best = {{1, 1}, INFINITY};
    int64_t run = divide_up(patch_run(g), cpu->lanes);
    for (int rows = 1; rows <= g.window.size[0]; rows++) {
        for (int v = 1; g.window.size[0] % rows == 0 && rows * v <= cpu->registers * 7 / 8; v++) {
            int64_t passes = g.window.size[0] / rows * divide_up(run, v);
            double cycles = (double)passes * (fmax(4, (rows * v + 1) / 2.0) + 1 + 0.05 * rows * v);
            if (cycles < best.cycles)
                best = (PatchTile){{rows, v}, cycles};
        }
    }
    return best;
}

bool pooled_conv_pays(const CpuTarget *cpu, const Node *anchor) {
    enum { MOST_CELLS = 16, MOST_WINDOWS_A_LINE = 1024 }; // a line's words of bits are on the stack
    // Of the pooled gradient, a ReLU usually leaves about half.
    const double density = 0.6;
    Geometry g = geometry_of(anchor), pool = geometry_of(anchor->operands[0]);
    for (int axis = 0; axis < 2; axis++)
        if (g.window.dilation[axis] != 1 || pool.window.dilation[axis] != 1)
            return false;
    if (pool.window.size[0] * pool.window.size[1] > MOST_CELLS || pool.window.ceil_mode ||
        pool.out_width > MOST_WINDOWS_A_LINE)
        return false;
    double patch = g.window.size[0] * patch_run(g);
    double dense = (0.55 * patch + 2) / cpu->lanes * g.out_height * g.out_width;
    return density * choose_patch_tile(cpu, g).cycles * pool.out_height * pool.out_width < dense;
}

static Routine *start_pooled(Lowering *lowering, const char *name, const char *const *inputs) {
    Geometry g = geometry_of(lowering->stage->anchor), pool = geometry_of(lowering->stage->unpool);
    const Window *w = &pool.window;
    Routine *routine = start_main(lowering, name, inputs);
    routine_define(routine, "HEIGHT = %d, WIDTH = %d, CHANNELS = %d, OUTPUTS = %d", g.height,
                   g.width, g.channels, g.outputs);
    define_window(routine, g.window, false);
    routine_define(routine, "POOLED_H = %d, POOLED_W = %d, POOL_H = %d, POOL_W = %d",
                   pool.out_height, pool.out_width, w->size[0], w->size[1]);
    routine_define(routine,
                   "POOL_STRIDE_H = %d, POOL_STRIDE_W = %d, POOL_PAD_H = %d, POOL_PAD_W = %d",
                   w->stride[0], w->stride[1], w->padding[0], w->padding[1]);
    return routine;
}

static void lower_input_grad(Lowering *lowering, Geometry g, Geometry pool, Tile tile) {
    enum { MOST_STRIP_WINDOWS = 256 };
    int64_t panel = (int64_t)tile.vectors * lowering->cpu->lanes;
    int64_t pitch = (int64_t)(g.width + 2 * g.window.padding[1]) * g.channels;
    int64_t line_bytes = 4 * pitch * g.window.stride[0] * pool.window.stride[0];
    int lines = even_block(
        pool.out_height,
        clamp(lowering->cpu->l2_bytes / 4 / line_bytes, 0, MOST_STRIP_WINDOWS / pool.out_width), 1);
    routine_define(start_pooled(lowering, "pooled_input_grad", INPUTS("gradient", "winners")),
                   "TILE_ROWS = %d, TILE_VECTORS = %d, STRIP_LINES = %d", tile.rows, tile.vectors,
                   lines);
    add_scratch(lowering, "sums", SPACE_WORKER,
                (g.height + 2 * g.window.padding[0]) * pitch + panel);

    bool out_last = lowering->stage->anchor->attr.out_last;
    int kernel_rows = g.window.size[0];
    Routine *prepare = start_prepare(lowering, "pooled_pack",
                                     round_up(patch_run(g), panel) * kernel_rows * g.outputs);
    routine_define(prepare,
                   "OUTPUTS = %d, KERNEL_H = %d, RUN = %d, OUTPUT_STRIDE = %d, RUN_STRIDE = %d",
                   g.outputs, kernel_rows, patch_run(g), out_last ? 1 : kernel_rows * patch_run(g),
                   out_last ? g.outputs : 1);
    routine_define(prepare, "TILE_ROWS = %d, TILE_VECTORS = %d", tile.rows, tile.vectors);
}

static void lower_weight_grad(Lowering *lowering, Geometry g, Geometry pool, Tile tile) {
    enum { WORD_BITS = 64 };
    bool out_last = lowering->stage->anchor->attr.out_last;
    int64_t panel = (int64_t)tile.vectors * lowering->cpu->lanes;
    // What a pass reads of a strip's patches stays in the first-level cache.
    int64_t window_bytes = 4 * clamp((int64_t)g.channels * g.window.stride[1], 1, panel) *
                           pool.window.stride[0] * pool.window.stride[1];
    int windows =
        even_block((int64_t)lowering->samples * pool.out_height * pool.out_width,
                   clamp(lowering->cpu->l1_bytes * 5 / 8 / window_bytes, 32, WORD_BITS), 1);
    Routine *routine =
        start_pooled(lowering, "pooled_weight_grad", INPUTS("gradient", "winners", "image"));
    routine->store_columns = out_last ? g.outputs : patch_run(g);
    routine->stores_part_once = true;
    routine_define(routine, "OUT_LAST = %d, TILE_ROWS = %d, TILE_VECTORS = %d, STRIP_WINDOWS = %d",
                   out_last, tile.rows, tile.vectors, windows);
    add_padded_images(lowering, g);
    int64_t floats = round_up(patch_run(g), panel) * g.window.size[0] * g.outputs;
    hold_for_kernel(add_scratch(lowering, "sums", SPACE_TEAM, floats), lowering->stage);
}

void lower_pooled_conv(Lowering *lowering) {
    Geometry g = geometry_of(lowering->stage->anchor), pool = geometry_of(lowering->stage->unpool);
    Tile tile = choose_patch_tile(lowering->cpu, g).tile;
    if (lowering->stage->anchor->op == OP_CONV_INPUT_GRAD)
        lower_input_grad(lowering, g, pool, tile);
    else
        lower_weight_grad(lowering, g, pool, tile);
}
