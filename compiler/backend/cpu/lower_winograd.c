// Convolutions and their gradients by Winograd's F(4x4,3x3).
#include "backend/cpu/algorithms.h"

enum { TILE_SIDE = 4, POINTS = 36 };

static int64_t tiles_of(Geometry g) {
    return divide_up(g.out_height, TILE_SIDE) * divide_up(g.out_width, TILE_SIDE);
}

// The gradient by the input is a convolution too, from the outputs to the channels.
static Geometry geometry_as_computed(const Node *anchor) {
    Geometry g = geometry_of(anchor);
    if (anchor->op != OP_CONV_INPUT_GRAD)
        return g;
    Geometry back = {g.out_height, g.out_width, g.outputs, g.height, g.width, g.channels, g.window};
    for (int axis = 0; axis < 2; axis++)
        back.window.padding[axis] = g.window.size[axis] - 1 - g.window.padding[axis];
    return back;
}

// How many 3x3 kernels the layer's is the sum of.
static int64_t pieces_of(Geometry g) {
    const int *size = g.window.size, *stride = g.window.stride;
    return stride[0] * divide_up(size[0], 3 * (int64_t)stride[0]) * stride[1] *
           divide_up(size[1], 3 * (int64_t)stride[1]);
}

bool winograd_pays(const Lowering *lowering) {
    enum { INPUT_TRANSFORM = 110, OUTPUT_TRANSFORM = 130, WEIGHT_TRANSFORM = 150 };
    const Node *anchor = lowering->stage->anchor;
    Geometry g = geometry_as_computed(anchor);
    for (int axis = 0; axis < 2; axis++)
        if (g.window.dilation[axis] != 1 ||
            (anchor->op == OP_CONV_INPUT_GRAD && g.window.stride[axis] != 1))
            return false;
    bool for_weight = anchor->op == OP_CONV_WEIGHT_GRAD;
    if (for_weight && (anchor->attr.out_last || !weight_grad_may_round(lowering)))
        return false;
    double inputs = (double)divide_up(g.channels, lowering->cpu->lanes);
    double outputs = (double)divide_up(g.outputs, lowering->cpu->lanes);
    double products = for_weight ? inputs * g.outputs : g.channels * outputs;
    double images = (double)anchor->operands[0]->shape.dims[0], pieces = (double)pieces_of(g);
    double row = for_weight ? (double)divide_up((int64_t)g.window.size[1] * g.channels,
                                                lowering->cpu->lanes) *
                                  g.outputs
                            : products * g.window.size[1];
    double direct = 0.5 * row * g.window.size[0] * g.out_height * g.out_width;
    double tile =
        pieces * (0.55 * POINTS * products + INPUT_TRANSFORM * inputs) + OUTPUT_TRANSFORM * outputs;
    return tile * (double)tiles_of(g) + WEIGHT_TRANSFORM * pieces * products / images <
           0.8 * direct * share_by_position(lowering);
}

static void define_tiles(Routine *routine, Geometry g, Tile tile, int block) {
    define_image_sizes(routine, g, true);
    define_window(routine, g.window, false);
    routine_define(routine, "TILE_ROWS = %d, TILE_VECTORS = %d, BLOCK_TILES = %d", tile.rows,
                   tile.vectors, block);
}

// The templates leave up to two vectors between one point's values and the next's.
static Buffer *add_points(Lowering *lowering, const char *name, Space space, int64_t floats) {
    return add_scratch(lowering, name, space,
                       POINTS * (floats + 2 * (int64_t)lowering->cpu->lanes));
}

static void lower_image(Lowering *lowering, Geometry g) {
    const CpuTarget *cpu = lowering->cpu;
    const Node *anchor = lowering->stage->anchor;
    int64_t tiles = lowering->samples * tiles_of(g),
            channels = pieces_of(g) * round_up(g.channels, cpu->lanes);
    Tile tile = choose_tile(cpu, tiles, g.outputs, cpu->lanes);
    int64_t panel = (int64_t)tile.vectors * cpu->lanes;
    int64_t weight_floats = round_up(g.outputs, panel) * POINTS * pieces_of(g) * g.channels;
    // Weights that come from beyond the second-level cache need more tiles to pay for the trip.
    int64_t least = 8 * weight_floats > cpu->l2_bytes ? 32 : 12;
    int block =
        even_block(tiles, clamp(cpu->l2_bytes / 32 / (POINTS * channels), least, 48), tile.rows);

    define_tiles(start_main(lowering, "winograd", INPUTS("image")), g, tile, block);
    lowering->main.prefetches = true;
    add_points(lowering, "inputs", SPACE_WORKER, block * channels);
    add_points(lowering, "products", SPACE_WORKER, block * panel);
    Routine *prepare = start_prepare(lowering, "winograd_pack", weight_floats);
    routine_define(prepare, "DEPTH = %d, COLUMNS = %d, TILE_VECTORS = %d, FLIPPED = %d", g.channels,
                   g.outputs, tile.vectors, anchor->op == OP_CONV_INPUT_GRAD);
    define_strides(prepare, weight_strides(anchor));
    routine_define(prepare, "KERNEL_H = %d, KERNEL_W = %d, STRIDE_H = %d, STRIDE_W = %d",
                   g.window.size[0], g.window.size[1], g.window.stride[0], g.window.stride[1]);
}

static void lower_weight_grad(Lowering *lowering, Geometry g) {
    enum { LEAST_TILES = 32, MOST_TILES = 128 };
    int lanes = lowering->cpu->lanes;
    int64_t vectors = pieces_of(g) * divide_up(g.channels, lanes);
    Tile tile = choose_tile(lowering->cpu, g.outputs, vectors * lanes, lanes);
    // A block's operands stay in the second-level cache, if that leaves it long enough.
    int64_t fitting =
        lowering->cpu->l2_bytes * 2 / 3 / (4 * POINTS * (vectors * lanes + g.outputs));
    int block = even_block(lowering->samples * tiles_of(g),
                           fitting >= LEAST_TILES ? clamp(fitting, 1, MOST_TILES) : MOST_TILES, 1);
    Routine *routine = start_main(lowering, "winograd_weight_grad", INPUTS("gradient", "image"));
    routine->stores_part_once = true;
    define_tiles(routine, g, tile, block);
    add_points(lowering, "inputs", SPACE_TEAM, block * (vectors | 1) * lanes);
    add_points(lowering, "outputs", SPACE_TEAM, block * (divide_up(g.outputs, lanes) | 1) * lanes);
    int64_t sums = round_up(g.outputs, tile.rows) * round_up(vectors, tile.vectors) * lanes;
    hold_for_kernel(add_points(lowering, "sums", SPACE_TEAM, sums), lowering->stage);
}

void lower_winograd(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    if (anchor->op == OP_CONV_WEIGHT_GRAD)
        lower_weight_grad(lowering, geometry_as_computed(anchor));
    else
        lower_image(lowering, geometry_as_computed(anchor));
}
