// Depthwise and grouped convolutions, and their gradients. The weight has its outputs innermost.
#include "backend/cpu/algorithms.h"

#include <assert.h>

// The channels in a group, if its weights can be taken as diagonals of one vector; else 0. Past
// eight, the microkernel has depth enough.
static int small_group(const CpuTarget *cpu, Geometry g, int groups) {
    int size = g.channels / groups;
    return g.channels == g.outputs && size <= 8 && cpu->lanes % size == 0 ? size : 0;
}

// The taps of a line that are unrolled together.
static int run_of(Geometry g) {
    enum { LONGEST_RUN = 7 };
    return g.window.size[1] <= LONGEST_RUN ? g.window.size[1] : 1;
}

// A tile shares the registers with a run's weights and the pixels under them.
// Each diagonal reads those pixels again, so a stride must not spread them over too many cache
// lines.
static int line_tile(const CpuTarget *cpu, Geometry g, int group, bool transposed) {
    int stride = g.window.stride[1];
    int64_t most =
        group > 1 && stride > 1 && !transposed ? 4 : clamp(cpu->registers - 2 * run_of(g), 4, 8);
    return transposed ? even_block(g.width, most, stride) : even_block(g.out_width, most, 1);
}

static void lower_depthwise(Lowering *lowering, Geometry g, int group, bool transposed) {
    enum { MOST_BLOCK = 256 };
    const CpuTarget *cpu = lowering->cpu;
    Routine *routine =
        start_main(lowering, "depthwise", INPUTS("source", group == 1 ? "packed" : ""));
    define_image_sizes(routine, g, false);
    define_window(routine, g.window, true);
    routine->prefetches = true;
    int tile = line_tile(cpu, g, group, transposed);
    routine_define(routine, "TRANSPOSED = %d, GROUP = %d, TILE = %d, RUN = %d, BLOCK = %d",
                   transposed, group, tile, run_of(g),
                   even_block(g.channels, MOST_BLOCK, cpu->lanes));
    if (group > 1)
        routine_define(start_prepare(lowering, "depthwise_pack",
                                     round_up(g.channels, cpu->lanes) * group * taps_of(g)),
                       "TAPS = %d, CHANNELS = %d, TRANSPOSED = %d, GROUP = %d", taps_of(g),
                       g.channels, transposed, group);
}

static void lower_depthwise_weight_grad(Lowering *lowering, Geometry g, int group) {
    const CpuTarget *cpu = lowering->cpu;
    Routine *routine = start_main(lowering, "depthwise_weight_grad", INPUTS("gradient", "image"));
    define_image_sizes(routine, g, false);
    define_window(routine, g.window, true);
    int64_t sums = (int64_t)taps_of(g) * group;
    int block =
        even_block(g.channels, cpu->l1_bytes / 2 / dtype_bytes(DTYPE_F32) / sums, cpu->lanes);
    routine_define(routine, "GROUP = %d, TILE = %d, RUN = %d, BLOCK = %d", group,
                   line_tile(cpu, g, group, false), run_of(g), block);
    add_scratch(lowering, "sums", SPACE_WORKER, sums * block);
}

// Room for a row of sums and a panel's spare lanes, in an odd number of cache lines.
static int sums_pitch(const Lowering *lowering, int64_t floats) {
    int64_t bytes = dtype_bytes(DTYPE_F32);
    return (int)(padded_bytes(lowering->plan->rules, floats * bytes) / bytes);
}

static void lower_wide_groups(Lowering *lowering, Geometry g, int groups, bool transposed) {
    enum { MOST_BLOCK_PIXELS = 48, MOST_LISTED = 1024 };
    const CpuTarget *cpu = lowering->cpu;
    int depth = (transposed ? g.outputs : g.channels) / groups;
    int columns = (transposed ? g.channels : g.outputs) / groups;
    int64_t pixels = (int64_t)lowering->samples * g.out_height * g.out_width;
    Tile tile = choose_tile(cpu, pixels, columns, cpu->lanes);
    int panel = tile.vectors * cpu->lanes, pitch = sums_pitch(lowering, groups * columns + panel);
    int block =
        even_block(pixels, clamp(MOST_LISTED / taps_of(g), 1, MOST_BLOCK_PIXELS), tile.rows);

    Routine *routine = start_main(lowering, "grouped", INPUTS("source"));
    routine->prefetches = true;
    define_image_sizes(routine, g, false);
    define_window(routine, g.window, true);
    Routine *pack = start_prepare(lowering, "grouped_pack",
                                  round_up(columns, panel) * groups * taps_of(g) * depth);
    const char *sizes =
        arena_printf(lowering->arena, "TRANSPOSED = %d, GROUPS = %d, DEPTH = %d, COLUMNS = %d",
                     transposed, groups, depth, columns);
    routine_define(routine, "%s", sizes);
    routine_define(routine, "TILE_ROWS = %d, TILE_VECTORS = %d, BLOCK_PIXELS = %d, PITCH = %d",
                   tile.rows, tile.vectors, block, pitch);
    routine_define(pack, "%s", sizes);
    routine_define(pack, "TAPS = %d, TILE_VECTORS = %d", taps_of(g), tile.vectors);
    add_scratch(lowering, "sums", SPACE_WORKER, (int64_t)block * pitch);
}

static void lower_wide_weight_grad(Lowering *lowering, Geometry g, int groups) {
    enum { ENOUGH_PIXELS = 128 };
    const CpuTarget *cpu = lowering->cpu;
    int inputs = g.channels / groups, columns = g.outputs / groups, bundle = 1;
    while (bundle < groups && bundle * columns % cpu->lanes)
        bundle++;
    int64_t rows = (int64_t)taps_of(g) * inputs, pixels = (int64_t)g.out_height * g.out_width;
    Tile tile = choose_tile(cpu, rows, columns, cpu->lanes);
    int panel = tile.vectors * cpu->lanes, pitch = sums_pitch(lowering, bundle * columns + panel);
    int64_t images = even_block(lowering->samples, ENOUGH_PIXELS / pixels, 1);

    Routine *routine = start_main(lowering, "grouped_weight_grad", INPUTS("gradient", "image"));
    define_image_sizes(routine, g, true);
    define_window(routine, g.window, true);
    routine_define(
        routine,
        "GROUPS = %d, BUNDLE = %d, TILE_ROWS = %d, TILE_VECTORS = %d, IMAGES = %d, PITCH = %d",
        groups, bundle, tile.rows, tile.vectors, (int)images, pitch);
    const int *padding = g.window.padding;
    add_scratch(lowering, "padded", SPACE_WORKER,
                images * (g.height + 2 * padding[0]) * (g.width + 2 * padding[1]) * inputs);
    add_scratch(lowering, "panel", SPACE_WORKER, images * pixels * panel);
    add_scratch(lowering, "sums", SPACE_WORKER, round_up(rows, tile.rows) * pitch);
}

void lower_grouped(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    assert(anchor->attr.out_last);
    Geometry g = geometry_of(anchor);
    int groups = anchor->attr.groups, group = small_group(lowering->cpu, g, groups);
    bool transposed = anchor->op == OP_CONV_INPUT_GRAD;
    if (anchor->op == OP_CONV_WEIGHT_GRAD && group)
        lower_depthwise_weight_grad(lowering, g, group);
    else if (anchor->op == OP_CONV_WEIGHT_GRAD)
        lower_wide_weight_grad(lowering, g, groups);
    else if (group)
        lower_depthwise(lowering, g, group, transposed);
    else
        lower_wide_groups(lowering, g, groups, transposed);
}
