// Convolutions and their gradients by Winograd's F(4,3), along both axes or one.
#include "backend/cpu/algorithms.h"

enum { TAPS = 3, TILE_OUT = 4, TILE_IN = 6 };

// The sizes that templates/cpu/kernels/winograd.h derives from the taps of a piece.
typedef struct {
    Geometry g;
    int taps[2];
    int64_t tiles, points, pieces; // of an image, of a tile and of the kernel
    int64_t products;              // of a tile: for each point, the pieces that need it
} Tiling;

static Tiling tiling_of(Geometry g, int taps_h, int taps_w) {
    Tiling t = {g, {taps_h, taps_w}, 1, 1, 1, 1};
    for (int axis = 0; axis < 2; axis++) {
        int size = g.window.size[axis], stride = g.window.stride[axis],
            dilation = g.window.dilation[axis];
        bool is_plain = t.taps[axis] == 1;
        int64_t pieces = is_plain ? size : stride * divide_up(size, TAPS * (int64_t)stride),
                ragged = 0;
        for (int piece = 0; piece < pieces && !is_plain; piece++)
            ragged += piece % stride + (piece / stride * TAPS + TAPS - 1) * stride >= size;
        t.tiles *= dilation * divide_up(axis ? g.out_width : g.out_height,
                                        (int64_t)dilation * (is_plain ? 1 : TILE_OUT));
        t.points *= is_plain ? 1 : TILE_IN;
        t.pieces *= pieces;
        t.products *= is_plain ? pieces : pieces * TILE_IN - ragged;
    }
    return t;
}

// The gradient by the input is a convolution too, from the outputs to the channels.
static Geometry geometry_as_computed(const Node *anchor) {
    Geometry g = geometry_of(anchor);
    if (anchor->op != OP_CONV_INPUT_GRAD)
        return g;
    Geometry back = {g.out_height, g.out_width, g.outputs, g.height, g.width, g.channels, g.window};
    for (int axis = 0; axis < 2; axis++)
        back.window.padding[axis] =
            (g.window.size[axis] - 1) * g.window.dilation[axis] - g.window.padding[axis];
    return back;
}

// For one image.
static double cycles_of(const Lowering *lowering, Tiling t) {
    enum { INPUT_A_POINT = 3, OUTPUT_A_POINT = 4, WEIGHT_A_POINT = 4 };
    const Node *anchor = lowering->stage->anchor;
    double inputs = (double)divide_up(t.g.channels, lowering->cpu->lanes);
    double outputs = (double)divide_up(t.g.outputs, lowering->cpu->lanes);
    double product =
        anchor->op == OP_CONV_WEIGHT_GRAD ? inputs * t.g.outputs : t.g.channels * outputs;
    double images = (double)anchor->operands[0]->shape.dims[0];
    double points = (double)t.points, pieces = (double)t.pieces;
    double tile = 0.55 * (double)t.products * product +
                  points * (pieces * INPUT_A_POINT * inputs + OUTPUT_A_POINT * outputs);
    return tile * (double)t.tiles + WEIGHT_A_POINT * points * pieces * product / images;
}

static double direct_cycles(const Lowering *lowering, Geometry g) {
    int lanes = lowering->cpu->lanes;
    int64_t line = (int64_t)g.window.size[1] * g.channels;
    int64_t row = lowering->stage->anchor->op == OP_CONV_WEIGHT_GRAD
                      ? divide_up(line, lanes) * g.outputs
                      : line * divide_up(g.outputs, lanes);
    return 0.5 * (double)row * g.window.size[0] * g.out_height * g.out_width *
           share_by_position(lowering);
}

static bool may_apply(const Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    const int *stride = anchor->attr.window.stride;
    if (anchor->op == OP_CONV_WEIGHT_GRAD)
        return !anchor->attr.out_last && weight_grad_may_round(lowering);
    return anchor->op == OP_CONV || (stride[0] == 1 && stride[1] == 1);
}

static void define_tiles(Routine *routine, Tiling t, Tile tile, int block) {
    define_image_sizes(routine, t.g, true);
    define_window(routine, t.g.window, true);
    routine_define(routine, "TAPS_H = %d, TAPS_W = %d", t.taps[0], t.taps[1]);
    routine_define(routine, "TILE_ROWS = %d, TILE_VECTORS = %d, BLOCK_TILES = %d", tile.rows,
                   tile.vectors, block);
}

// The templates leave up to two vectors between one point's values and the next's.
static Buffer *add_points(Lowering *lowering, Tiling t, const char *name, Space space,
                          int64_t floats) {
    return add_scratch(lowering, name, space,
                       t.points * (floats + 2 * (int64_t)lowering->cpu->lanes));
}

static void lower_image(Lowering *lowering, Tiling t) {
    Geometry g = t.g;
    const CpuTarget *cpu = lowering->cpu;
    const Node *anchor = lowering->stage->anchor;
    int64_t tiles = lowering->samples * t.tiles,
            channels = t.pieces * round_up(g.channels, cpu->lanes);
    Tile tile = choose_tile(cpu, tiles, g.outputs, cpu->lanes);
    int64_t panel = (int64_t)tile.vectors * cpu->lanes;
    int64_t weight_floats = round_up(g.outputs, panel) * t.points * t.pieces * g.channels;
    // Weights that come from beyond the second-level cache need more tiles to pay for the trip.
    int64_t least = 8 * weight_floats > cpu->l2_bytes ? 32 : 12;
    int block =
        even_block(tiles, clamp(cpu->l2_bytes / 32 / (t.points * channels), least, 48), tile.rows);

    define_tiles(start_main(lowering, "winograd", INPUTS("image")), t, tile, block);
    lowering->main.prefetches = true;
    add_points(lowering, t, "inputs", SPACE_WORKER, block * channels);
    add_points(lowering, t, "products", SPACE_WORKER, block * panel);
    Routine *prepare = start_prepare(lowering, "winograd_pack", weight_floats);
    routine_define(prepare, "DEPTH = %d, COLUMNS = %d, TILE_VECTORS = %d, FLIPPED = %d", g.channels,
                   g.outputs, tile.vectors, anchor->op == OP_CONV_INPUT_GRAD);
    define_strides(prepare, weight_strides(anchor));
    routine_define(prepare, "KERNEL_H = %d, KERNEL_W = %d, STRIDE_H = %d, STRIDE_W = %d",
                   g.window.size[0], g.window.size[1], g.window.stride[0], g.window.stride[1]);
    routine_define(prepare, "TAPS_H = %d, TAPS_W = %d", t.taps[0], t.taps[1]);
}

static void lower_weight_grad(Lowering *lowering, Tiling t) {
    enum { LEAST_TILES = 32, MOST_TILES = 128 };
    Geometry g = t.g;
    int lanes = lowering->cpu->lanes;
    int64_t vectors = t.pieces * divide_up(g.channels, lanes);
    Tile tile = choose_tile(lowering->cpu, g.outputs, vectors * lanes, lanes);
    // A block's operands stay in the second-level cache, if that leaves it long enough.
    int64_t fitting =
        lowering->cpu->l2_bytes * 2 / 3 / (4 * t.points * (vectors * lanes + g.outputs));
    int block = even_block(lowering->samples * t.tiles,
                           fitting >= LEAST_TILES ? clamp(fitting, 1, MOST_TILES) : MOST_TILES, 1);
    Routine *routine = start_main(lowering, "winograd_weight_grad", INPUTS("gradient", "image"));
    routine->stores_part_once = true;
    define_tiles(routine, t, tile, block);
    add_points(lowering, t, "inputs", SPACE_TEAM, block * (vectors | 1) * lanes);
    add_points(lowering, t, "outputs", SPACE_TEAM,
               block * (divide_up(g.outputs, lanes) | 1) * lanes);
    int64_t sums = round_up(g.outputs, tile.rows) * round_up(vectors, tile.vectors) * lanes;
    hold_for_kernel(add_points(lowering, t, "sums", SPACE_TEAM, sums), lowering->stage);
}

bool lower_winograd(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    Geometry g = geometry_as_computed(anchor);
    Tiling best = tiling_of(g, TAPS, TAPS),
           others[] = {tiling_of(g, 1, TAPS), tiling_of(g, TAPS, 1)};
    for (int i = 0; i < COUNT_OF(others); i++)
        if (cycles_of(lowering, others[i]) < cycles_of(lowering, best))
            best = others[i];
    if (!may_apply(lowering) || cycles_of(lowering, best) >= 0.8 * direct_cycles(lowering, g))
        return false;
    (anchor->op == OP_CONV_WEIGHT_GRAD ? lower_weight_grad : lower_image)(lowering, best);
    return true;
}
