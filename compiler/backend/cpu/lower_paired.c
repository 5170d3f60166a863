// Products that keep a core's adders busy too: see templates/cpu/kernels/paired.h.
#include "backend/cpu/direct.h"

// Cycles for a vector of terms, and for copying and balancing a vector of an operand.
static const double PLAIN_TERM = 0.52, PAIRED_TERM = 0.38, BALANCING = 5;

// Three vectors would leave too few registers, and one needs too many loads.
enum { TILE_VECTORS = 2, LEAST_ROWS = 7, MOST_ROWS = 10, MOST_DEPTH = 256 };

static int tile_rows(int64_t rows) {
    int best = MOST_ROWS;
    for (int r = MOST_ROWS - 1; r >= LEAST_ROWS; r--)
        if (divide_up(rows, r) * (4 * r + 1) < divide_up(rows, best) * (4 * best + 1))
            best = r;
    return best;
}

// The columns of a block that takes a quarter of the second-level cache.
static int64_t fitting_columns(const CpuTarget *cpu, int depth) {
    enum { MOST_COLUMNS = 512 };
    return clamp(cpu->l2_bytes / 4 / dtype_bytes(DTYPE_F32) / depth, 1, MOST_COLUMNS);
}

bool lower_paired(Lowering *lowering, Direct d) {
    enum { MOST_PIXELS = 280, ROW_CYCLES = 20, FINISHING = 3, PACKING = 6 };
    const CpuTarget *cpu = lowering->cpu;
    int outputs = d.g.outputs, rows = tile_rows(d.pixels), panel = TILE_VECTORS * cpu->lanes;
    int depth = d.run <= MOST_DEPTH ? d.run : even_block(d.run, MOST_DEPTH, cpu->lanes);
    int columns = even_block(outputs, fitting_columns(cpu, depth), panel);
    int64_t strips = divide_up(outputs, columns), segments = divide_up(d.run, depth);

    // For one pixel and one block's depth.
    double all_pixels = (double)node_flops(lowering->stage->anchor) / 2 / outputs / d.runs / d.run;
    double packing = weight_is_constant(lowering) ? 0 : PACKING / all_pixels;
    double products = (double)divide_up(outputs, panel) * TILE_VECTORS *
                      (depth * (PAIRED_TERM + packing) + FINISHING);
    double balancing =
        (double)strips * (BALANCING * (double)divide_up(depth, cpu->lanes) + ROW_CYCLES);
    double waste = (double)round_up(d.pixels, rows) / (double)d.pixels;
    if (!cpu->has_spare_adders || (products + balancing) * waste * (double)segments >=
                                      PLAIN_TERM * d.run * (double)divide_up(outputs, cpu->lanes))
        return false;

    int pixels = even_block(d.pixels, MOST_PIXELS, rows);
    int64_t blocks = d.runs * segments;
    routine_define(
        start_phases(lowering, "conv_paired", d),
        "TILE_ROWS = %d, TILE_VECTORS = %d, BLOCK_PIXELS = %d, BLOCK_COLUMNS = %d, DEPTH = %d",
        rows, TILE_VECTORS, pixels, columns, depth);
    add_scratch(lowering, "sums", SPACE_WORKER, (int64_t)(blocks > 1 ? pixels : rows) * columns);

    int64_t floats = round_up(depth, LINE_FLOATS) + (2 + round_up(depth, 3)) * columns;
    Routine *pack = start_prepare(lowering, "conv_paired_pack", strips * blocks * floats);
    routine_define(pack, "RUNS = %d, DEPTH = %d, COLUMNS = %d, TILE_VECTORS = %d", d.runs, d.run,
                   outputs, TILE_VECTORS);
    routine_define(pack, "BLOCK_DEPTH = %d, BLOCK_COLUMNS = %d", depth, columns);
    d.strides.tap *= d.run_taps;
    define_strides(pack, d.strides);
    return true;
}

// The piece that pads a block of pixels least, with its own overhead counted.
static int choose_piece(int pixels) {
    enum { LEAST_PIECE = 15, MOST_PIECE = 45 };
    int best = LEAST_PIECE;
    for (int piece = LEAST_PIECE + 3; piece <= MOST_PIECE; piece += 3)
        if (divide_up(pixels, piece) * (piece + 1) < divide_up(pixels, best) * (best + 1))
            best = piece;
    return best;
}

bool lower_paired_weight_grad(Lowering *lowering, Patches p) {
    enum { ROWS = 8, MOST_BLOCK_ROWS = 512, FINISHING = 4 };
    const CpuTarget *cpu = lowering->cpu;
    int outputs = p.g.outputs, panel = TILE_VECTORS * cpu->lanes;
    int depth = even_block(p.pixels, MOST_DEPTH, 1), piece = choose_piece(depth);
    int pixels = (int)round_up(depth, piece),
        rows = even_block(outputs, MOST_BLOCK_ROWS, cpu->lanes);
    int64_t all_panels = p.runs * divide_up(p.run, panel);
    int panels = even_block(all_panels, fitting_columns(cpu, depth) / panel, 1);

    // For a vector of the result and a block of pixels. The plain way copies its operands too.
    double copied = 1.0 / rows + 1.0 / (panels * panel);
    double paired = pixels * (PAIRED_TERM + 2 * BALANCING * copied) + FINISHING;
    double plain = depth * (PLAIN_TERM + BALANCING * copied);
    if (!cpu->has_spare_adders || !weight_grad_may_round(lowering) ||
        paired * (double)(round_up(p.run, panel) * round_up(outputs, cpu->lanes)) >=
            plain * (double)(round_up(p.run, cpu->lanes) * outputs))
        return false;

    routine_define(
        start_patches(lowering, "conv_paired_weight_grad", p, (Tile){ROWS, TILE_VECTORS}),
        "BLOCK_ROWS = %d, BLOCK_PANELS = %d, BLOCK_PIXELS = %d, PIECE = %d", rows, panels, pixels,
        piece);
    add_scratch(lowering, "panels", SPACE_WORKER, (int64_t)pixels * panels * panel);
    add_scratch(lowering, "sums", SPACE_WORKER, (int64_t)rows * panels * panel);
    return true;
}
