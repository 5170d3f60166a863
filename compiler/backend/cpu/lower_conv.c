// Dense convolutions and their gradients, taken directly.
#include "backend/cpu/algorithms.h"

static void pack_weight(Lowering *lowering, int taps, int depth, int columns, Tile tile,
                        Strides s) {
    int64_t floats = round_up(columns, (int64_t)tile.vectors * lowering->cpu->lanes) * taps * depth;
    Routine *routine = start_prepare(lowering, "conv_pack", floats);
    routine_define(routine, "TAPS = %d, DEPTH = %d, COLUMNS = %d, TILE_VECTORS = %d", taps, depth,
                   columns, tile.vectors);
    define_strides(routine, s);
}

static Routine *start_direct(Lowering *lowering, const char *name, Geometry g,
                             const char *const *inputs) {
    Routine *routine = start_main(lowering, name, inputs);
    define_image_sizes(routine, g, true);
    define_window(routine, g.window, true);
    return routine;
}

double share_by_position(const Lowering *lowering) {
    enum { LEAST_SAMPLES = 16, LEAST_CHANNELS = 32 };
    Geometry g = geometry_of(lowering->stage->anchor);
    const Window *w = &g.window;
    int sizes[2] = {g.height, g.width}, out_sizes[2] = {g.out_height, g.out_width};
    double share = 1;
    for (int axis = 0; axis < 2; axis++) {
        int64_t inside = 0;
        for (int out = 0; out < out_sizes[axis]; out++) {
            for (int tap = 0; tap < w->size[axis]; tap++) {
                int at = out * w->stride[axis] + tap * w->dilation[axis] - w->padding[axis];
                inside += 0 <= at && at < sizes[axis];
            }
        }
        share *= (double)inside / out_sizes[axis] / w->size[axis];
    }
    bool pays = share < 0.87 && lowering->samples >= LEAST_SAMPLES && g.channels >= LEAST_CHANNELS;
    return pays ? share : 1;
}

// The zeros that the source needs around it, so that no tap falls outside.
static void define_border(Lowering *lowering, Geometry g, bool backward, bool by_position) {
    const Window *w = &g.window;
    int sizes[2] = {g.height, g.width}, out_sizes[2] = {g.out_height, g.out_width};
    int before[2] = {0, 0}, padded[2] = {g.height, g.width};
    for (int axis = 0; axis < 2 && !by_position; axis++) {
        int reach = (w->size[axis] - 1) * w->dilation[axis] - w->padding[axis];
        int end = (out_sizes[axis] - 1 + w->padding[axis]) / w->stride[axis] + 1;
        before[axis] = !backward ? w->padding[axis] : reach > 0 ? reach / w->stride[axis] : 0;
        if (!backward)
            end = sizes[axis] + w->padding[axis];
        padded[axis] = before[axis] + (end > sizes[axis] ? end : sizes[axis]);
    }
    routine_define(&lowering->main, "TOP = %d, LEFT = %d, PADDED_H = %d, PADDED_W = %d", before[0],
                   before[1], padded[0], padded[1]);
    bool has_border = padded[0] != g.height || padded[1] != g.width;
    add_scratch(lowering, "padded", SPACE_TEAM,
                has_border ? (int64_t)lowering->samples * padded[0] * padded[1] * g.channels : 0);
}

// A block of the weights and one of the source's pixels stay in the second-level cache.
static void lower_direct(Lowering *lowering, Geometry g) {
    enum { LEAST_PIECE = 8 };
    const CpuTarget *cpu = lowering->cpu;
    const Node *anchor = lowering->stage->anchor;
    bool backward = anchor->op == OP_CONV_INPUT_GRAD;
    const int *stride = anchor->attr.window.stride;
    bool by_position = share_by_position(lowering) < 1;
    if (backward)
        g = (Geometry){g.out_height, g.out_width, g.outputs, g.height,
                       g.width,      g.channels,  g.window};
    int phases_h = by_position ? g.out_height : backward ? stride[0] : 1;
    int phases_w = by_position ? g.out_width : backward ? stride[1] : 1;
    int64_t pixels =
        lowering->samples * divide_up(g.out_height, phases_h) * divide_up(g.out_width, phases_w);
    int64_t pixel_floats = (int64_t)g.channels * (backward ? 1 : stride[0] * stride[1]);
    Tile tile = choose_tile(cpu, pixels, g.outputs, cpu->lanes);
    int depth = taps_of(g) * g.channels;
    int run_taps = g.window.dilation[1] == 1 && !backward && !by_position ? g.window.size[1] : 1;
    int run = run_taps * g.channels;
    int block_pixels =
        even_block(pixels, clamp(cpu->l2_bytes / 16 / pixel_floats, 48, 256), tile.rows);
    int block_columns =
        even_block(g.outputs, cpu->l2_bytes / 16 / depth, tile.vectors * cpu->lanes);
    int piece = even_block(run, clamp(depth / (tile.rows + 2), LEAST_PIECE, run), 2);

    Routine *routine = start_direct(lowering, "conv", g, INPUTS("source"));
    routine->prefetches = true;
    routine_define(routine, "BACKWARD = %d, PHASES_H = %d, PHASES_W = %d, RUN_TAPS = %d", backward,
                   phases_h, phases_w, run_taps);
    define_border(lowering, g, backward, by_position);
    routine_define(
        routine,
        "TILE_ROWS = %d, TILE_VECTORS = %d, BLOCK_PIXELS = %d, BLOCK_COLUMNS = %d, PIECE = %d",
        tile.rows, tile.vectors, block_pixels, block_columns, piece);
    pack_weight(lowering, backward ? taps_of(g) : 1, backward ? g.channels : depth, g.outputs, tile,
                weight_strides(anchor));
}

static void lower_thin_weight_grad(Lowering *lowering, Geometry g) {
    enum { MOST_BLOCK_ROWS = 192 };
    const CpuTarget *cpu = lowering->cpu;
    int patch = taps_of(g) * g.channels;
    Tile tile = choose_tile(cpu, patch, g.outputs, cpu->lanes);
    // A block of the gradient's lines stays in the first-level cache.
    int64_t pixels = cpu->l1_bytes / 2 / round_up((int64_t)tile.vectors * cpu->lanes * 4, 64);
    int lines = even_block((int64_t)lowering->samples * g.out_height, pixels / g.out_width, 1);

    Routine *routine =
        start_direct(lowering, "conv_weight_grad_thin", g, INPUTS("gradient", "image"));
    routine_define(routine, "TILE_ROWS = %d, TILE_VECTORS = %d, BLOCK_ROWS = %d, BLOCK_LINES = %d",
                   tile.rows, tile.vectors, even_block(patch, MOST_BLOCK_ROWS, tile.rows), lines);
    add_padded_images(lowering, g);
}

// A panel of the image stays in the first-level cache; the gradient and the sums, in the second.
static void lower_weight_grad(Lowering *lowering, Geometry g) {
    enum { MOST_BLOCK_ROWS = 264, MOST_PIXELS = 256, LINE_FLOATS = 16 };
    const CpuTarget *cpu = lowering->cpu;
    bool by_position = share_by_position(lowering) < 1;
    int run = g.channels * (g.window.dilation[1] == 1 && !by_position ? g.window.size[1] : 1);
    int runs = taps_of(g) * g.channels / run;
    Tile tile = choose_tile(cpu, g.outputs, run, cpu->lanes);
    int64_t panel = (int64_t)tile.vectors * cpu->lanes;
    int pixels =
        even_block((int64_t)lowering->samples * (by_position ? 1 : g.out_height * g.out_width),
                   clamp(cpu->l1_bytes * 2 / 3 / (4 * panel), 16, MOST_PIXELS), 1);
    int rows = even_block(g.outputs, MOST_BLOCK_ROWS, tile.rows);
    int panels =
        even_block(runs * divide_up(run, panel), cpu->l2_bytes / 3 / (4 * rows * panel), 1);
    int pitch = (int)(divide_up(rows, LINE_FLOATS) | 1) * LINE_FLOATS;

    Routine *routine = start_direct(lowering, "conv_weight_grad", g, INPUTS("gradient", "image"));
    routine->store_columns = run;
    routine->prefetches = true;
    routine_define(routine,
                   "BY_POSITION = %d, RUNS = %d, RUN = %d, TILE_ROWS = %d, TILE_VECTORS = %d",
                   by_position, runs, run, tile.rows, tile.vectors);
    routine_define(routine, "BLOCK_ROWS = %d, BLOCK_PANELS = %d, BLOCK_PIXELS = %d, PITCH = %d",
                   rows, panels, pixels, pitch);
    if (by_position)
        g.window.padding[0] = g.window.padding[1] = 0;
    add_padded_images(lowering, g);
    add_scratch(lowering, "factors", SPACE_WORKER, (int64_t)pixels * pitch);
    add_scratch(lowering, "sums", SPACE_WORKER, rows * panel * panels);
}

void lower_conv(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    Geometry g = geometry_of(anchor);
    if (winograd_pays(lowering))
        lower_winograd(lowering);
    else if (anchor->op != OP_CONV_WEIGHT_GRAD)
        lower_direct(lowering, g);
    else if (anchor->attr.out_last)
        lower_thin_weight_grad(lowering, g);
    else
        lower_weight_grad(lowering, g);
}
