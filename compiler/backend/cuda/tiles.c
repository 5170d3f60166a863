// The table of tiles, and the guess at their cost that ranks them. Its figures come from data
// sheets and from counting instructions, not from timing.
#include "backend/cuda/algorithms.h"

#include <inttypes.h>
#include <math.h>

// Each fits sm_86's 99 KB of shared memory, and two fit on a multiprocessor of an H100.
static const struct {
    int rows, columns, depth, warp_rows, warp_columns, stages;
} table[] = {
    {128, 128, 16, 64, 32, 4}, {128, 64, 32, 32, 32, 3}, {64, 128, 32, 32, 32, 3},
    {64, 64, 32, 32, 32, 4},   {128, 32, 32, 32, 32, 4}, {32, 128, 32, 32, 32, 4},
    {64, 32, 64, 32, 32, 3},   {32, 64, 64, 32, 32, 3},  {32, 32, 64, 32, 16, 4},
    {32, 16, 128, 32, 16, 3},
};

enum {
    MOST_SPLITS = 256,
    MOST_IN_ONE_TEAM = 12,
    // What a multiprocessor does in a cycle, with a warp tile of 32 by 32.
    CORE_PRODUCTS = 100,
    TENSOR_PRODUCTS = 450,
    CACHE_FLOATS = 8,  // from the second-level cache
    MEMORY_FLOATS = 4, // from memory
    WIDE_COPIES = 40,  // floats whose copy it starts
    NARROW_COPIES = 6,
    // Cycles of waiting.
    MEMORY_LATENCY = 500,
    BLOCK_LATENCY = 3 * MEMORY_LATENCY,
    TICKET_LATENCY = 4 * MEMORY_LATENCY,
};

static double cycles_a_step(Product p, Tiling t) {
    double reuse = (double)t.warp_rows * t.warp_columns / (t.warp_rows + t.warp_columns) / 16;
    double rate = p.on_tensor_cores ? TENSOR_PRODUCTS * reuse : CORE_PRODUCTS * cbrt(reuse);
    double copy = (2 - p.narrow_copies) / 2.0 / WIDE_COPIES + p.narrow_copies / 2.0 / NARROW_COPIES;
    double computing = t.depth * (t.rows * t.columns / rate + (t.rows + t.columns) * copy);
    int64_t lines = clamp(p.rows, 1, t.rows) + clamp(p.columns, 1, t.columns);
    return fmax(computing, (double)(lines * clamp(p.depth, 1, t.depth)) / CACHE_FLOATS);
}

static Tiling tiling_of(Product p, int row, int splits, int teams) {
    Tiling t = {table[row].rows,         table[row].columns, table[row].depth, table[row].warp_rows,
                table[row].warp_columns, .splits = splits,   .teams = teams};
    int64_t steps = divide_up(divide_up(p.depth, t.depth), splits);
    t.stages = (int)clamp(steps + 1, 2, table[row].stages);
    t.tiles = divide_up(p.rows, t.rows / p.row_unit * (int64_t)p.row_unit) *
              divide_up(p.columns, t.columns) * p.phases * p.copies;

    double floats = t.rows * t.columns, passes = ceil(floats / 4 / BLOCK_THREADS);
    double storing =
        floats * fmax((1.0 + 2 * p.stored_tensors) / CACHE_FLOATS, p.streamed / MEMORY_FLOATS);
    int64_t rounds = divide_up(t.tiles * splits, MULTIPROCESSORS);
    int64_t waves = t.warp_rows > 32 ? rounds : divide_up(rounds, 2);
    double computing = (double)rounds * (double)steps * cycles_a_step(p, t);
    storing *= (double)divide_up(t.tiles, MULTIPROCESSORS);
    // Of two blocks on a multiprocessor, one computes for about half the time that the other
    // stores.
    double overlap = waves < rounds ? fmin(computing, storing) / 2 : 0;
    t.cycles =
        computing + storing - overlap + (double)waves * (BLOCK_LATENCY + passes * MEMORY_LATENCY);
    int levels = teams > 1 ? 2 : 1, added_last = splits / teams + (teams > 1 ? teams : 0);
    if (splits > 1)
        t.cycles += (double)(waves + levels - 1) * TICKET_LATENCY +
                    (double)(rounds + added_last) * floats / CACHE_FLOATS;
    return t;
}

static Tiling best_split(Product p, int row) {
    Tiling best = tiling_of(p, row, 1, 1);
    for (int splits = 2; splits <= MOST_SPLITS && best.tiles < 2 * MULTIPROCESSORS; splits++) {
        int teams = splits <= MOST_IN_ONE_TEAM ? 1 : (int)sqrt(splits);
        while (splits % teams)
            teams--;
        if (splits / teams > 2 * MOST_IN_ONE_TEAM)
            continue;
        Tiling split = tiling_of(p, row, splits, teams);
        if (split.cycles < best.cycles)
            best = split;
    }
    return best;
}

int choose_tilings(Product product, Tiling tilings[MOST_VARIANTS]) {
    for (int row = 0; row < COUNT_OF(table); row++) {
        Tiling next = best_split(product, row);
        for (int place = 0; place < MOST_VARIANTS && place <= row; place++) {
            if (place == row || next.cycles < tilings[place].cycles) {
                Tiling worse = place == row ? next : tilings[place];
                tilings[place] = next;
                next = worse;
            }
        }
    }
    return tilings[2].cycles < 1.1 * tilings[0].cycles ? 3 : 2;
}

int rotate_tilings(Product product, int first, Tiling tilings[MOST_VARIANTS]) {
    for (int i = 0; i < MOST_VARIANTS; i++) {
        int splits = 1 + (first / 2 + i) % 4;
        tilings[i] = tiling_of(product, (first + 3 * i) % COUNT_OF(table), splits, splits / 4 + 1);
    }
    return MOST_VARIANTS;
}

const char *tiling_type(Arena *arena, Tiling t) {
    return arena_printf(arena, "Tiling<%d, %d, %d, %d, %d, %d, %d, %" PRId64 "%s>", t.rows,
                        t.columns, t.depth, t.warp_rows, t.warp_columns, t.stages, t.splits,
                        t.tiles * t.splits,
                        t.teams > 1 ? arena_printf(arena, ", %d", t.teams) : "");
}
