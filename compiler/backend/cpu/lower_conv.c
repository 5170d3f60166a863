// Dense convolutions and their gradients, taken directly.
#include "backend/cpu/direct.h"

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

static Direct direct_of(const Lowering *lowering, Geometry g) {
    Direct d = {.g = g,
                .strides = weight_strides(lowering->stage->anchor),
                .backward = lowering->stage->anchor->op == OP_CONV_INPUT_GRAD,
                .by_position = share_by_position(lowering) < 1};
    if (d.backward)
        d.g = (Geometry){g.out_height, g.out_width, g.outputs, g.height,
                         g.width,      g.channels,  g.window};
    d.phases_h = d.by_position ? d.g.out_height : d.backward ? g.window.stride[0] : 1;
    d.phases_w = d.by_position ? d.g.out_width : d.backward ? g.window.stride[1] : 1;
    d.run_taps = g.window.dilation[1] == 1 && !d.backward && !d.by_position ? g.window.size[1] : 1;
    d.run = d.run_taps * d.g.channels;
    d.runs = taps_of(g) / d.run_taps;
    d.pixels = lowering->samples * divide_up(d.g.out_height, d.phases_h) *
               divide_up(d.g.out_width, d.phases_w);
    return d;
}

Routine *start_phases(Lowering *lowering, const char *name, Direct d) {
    Routine *routine = start_direct(lowering, name, d.g, INPUTS("source"));
    routine->prefetches = true;
    routine_define(routine, "BACKWARD = %d, PHASES_H = %d, PHASES_W = %d, RUN_TAPS = %d",
                   d.backward, d.phases_h, d.phases_w, d.run_taps);
    define_border(lowering, d.g, d.backward, d.by_position);
    return routine;
}

// A block of the weights and one of the source's pixels stay in the second-level cache.
static void lower_direct(Lowering *lowering, Direct d) {
    enum { LEAST_PIECE = 8 };
    const CpuTarget *cpu = lowering->cpu;
    Geometry g = d.g;
    const int *stride = g.window.stride;
    int64_t pixel_floats = (int64_t)g.channels * (d.backward ? 1 : stride[0] * stride[1]);
    Tile tile = choose_tile(cpu, d.pixels, g.outputs, cpu->lanes);
    int depth = d.runs * d.run;
    int block_pixels =
        even_block(d.pixels, clamp(cpu->l2_bytes / 16 / pixel_floats, 48, 256), tile.rows);
    int block_columns =
        even_block(g.outputs, cpu->l2_bytes / 16 / depth, tile.vectors * cpu->lanes);
    int piece = even_block(d.run, clamp(depth / (tile.rows + 2), LEAST_PIECE, d.run), 2);

    routine_define(
        start_phases(lowering, "conv", d),
        "TILE_ROWS = %d, TILE_VECTORS = %d, BLOCK_PIXELS = %d, BLOCK_COLUMNS = %d, PIECE = %d",
        tile.rows, tile.vectors, block_pixels, block_columns, piece);
    pack_weight(lowering, d.backward ? taps_of(g) : 1, d.backward ? g.channels : depth, g.outputs,
                tile, d.strides);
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

static Patches patches_of(const Lowering *lowering, Geometry g) {
    Patches p = {.g = g, .by_position = share_by_position(lowering) < 1};
    p.run = g.channels * (g.window.dilation[1] == 1 && !p.by_position ? g.window.size[1] : 1);
    p.runs = taps_of(g) * g.channels / p.run;
    p.pixels = (int64_t)lowering->samples * (p.by_position ? 1 : g.out_height * g.out_width);
    return p;
}

Routine *start_patches(Lowering *lowering, const char *name, Patches p, Tile tile) {
    Routine *routine = start_direct(lowering, name, p.g, INPUTS("gradient", "image"));
    routine->store_columns = p.run;
    routine->prefetches = true;
    routine_define(routine,
                   "BY_POSITION = %d, RUNS = %d, RUN = %d, TILE_ROWS = %d, TILE_VECTORS = %d",
                   p.by_position, p.runs, p.run, tile.rows, tile.vectors);
    if (p.by_position)
        p.g.window.padding[0] = p.g.window.padding[1] = 0;
    add_padded_images(lowering, p.g);
    return routine;
}

// A panel of the image stays in the first-level cache; the gradient and the sums, in the second.
static void lower_weight_grad(Lowering *lowering, Patches p) {
    enum { MOST_BLOCK_ROWS = 264, MOST_PIXELS = 256 };
    const CpuTarget *cpu = lowering->cpu;
    Tile tile = choose_tile(cpu, p.g.outputs, p.run, cpu->lanes);
    int64_t panel = (int64_t)tile.vectors * cpu->lanes;
    int pixels =
        even_block(p.pixels, clamp(cpu->l1_bytes * 2 / 3 / (4 * panel), 16, MOST_PIXELS), 1);
    int rows = even_block(p.g.outputs, MOST_BLOCK_ROWS, tile.rows);
    int panels =
        even_block(p.runs * divide_up(p.run, panel), cpu->l2_bytes / 3 / (4 * rows * panel), 1);
    int pitch = (int)(divide_up(rows, LINE_FLOATS) | 1) * LINE_FLOATS;

    routine_define(start_patches(lowering, "conv_weight_grad", p, tile),
                   "BLOCK_ROWS = %d, BLOCK_PANELS = %d, BLOCK_PIXELS = %d, PITCH = %d", rows,
                   panels, pixels, pitch);
    add_scratch(lowering, "factors", SPACE_WORKER, (int64_t)pixels * pitch);
    add_scratch(lowering, "sums", SPACE_WORKER, rows * panel * panels);
}

void lower_conv(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    Geometry g = geometry_of(anchor);
    if (lower_winograd(lowering))
        return;
    if (anchor->op != OP_CONV_WEIGHT_GRAD) {
        Direct direct = direct_of(lowering, g);
        if (!lower_paired(lowering, direct))
            lower_direct(lowering, direct);
    } else if (anchor->attr.out_last) {
        lower_thin_weight_grad(lowering, g);
    } else {
        Patches patches = patches_of(lowering, g);
        if (!lower_paired_weight_grad(lowering, patches))
            lower_weight_grad(lowering, patches);
    }
}
