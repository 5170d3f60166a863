// From a stage to its routine: the dispatch, and the ops that are no matrix product.
#include "backend/cuda/algorithms.h"

#include <assert.h>

// Past this, threads take several tasks each.
enum { MOST_BLOCKS = 1 << 15 };

Routine *start_routine(Lowering *lowering, const char *template_name, const char *const *inputs) {
    lowering->routine = routine_for_stage(lowering->arena, template_name, lowering->stage, inputs);
    return &lowering->routine;
}

void add_parts(Lowering *lowering, int64_t floats, int64_t tickets) {
    lowering->parts = plan_scratch(lowering->plan, lowering->stage, SPACE_WORKSPACE,
                                   floats * dtype_bytes(DTYPE_F32));
    lowering->tickets = tickets;
}

static int64_t vectors_in(int64_t columns) {
    return columns / lanes_for(CUDA_VECTORS, columns);
}

static void ask_for_threads(Lowering *lowering, int64_t threads) {
    lowering->blocks = clamp(divide_up(threads, BLOCK_THREADS), 1, MOST_BLOCKS);
}

// The least power of two that is `wanted` or more, up to `most`.
static int power_of_two(int64_t wanted, int most) {
    int power = 1;
    while (power < wanted && power < most)
        power *= 2;
    return power;
}

void define_group(Lowering *lowering, int64_t tasks, int64_t pieces) {
    int group = power_of_two(pieces, WARP_THREADS);
    // A chain's one block should get through all its tasks at once.
    while (lowering->stage->kernel->band && group > 1 && tasks * group > BLOCK_THREADS)
        group /= 2;
    routine_define(&lowering->routine, "GROUP = %d", group);
    ask_for_threads(lowering, tasks * group);
}

static int64_t rows_of(const Lowering *lowering, Shape shape, int64_t columns) {
    return shape_sample_elements(shape) / columns * (shape.batched ? lowering->samples : 1);
}

static void lower_map(Lowering *lowering) {
    Shape shape = lowering->stage->shape;
    Routine *routine = start_routine(lowering, "map", INPUTS(""));
    int64_t columns = choose_map_columns(lowering->arena, lowering->stage, CUDA_VECTORS);
    routine->hook_computes_anchor = true;
    routine->store_columns = columns;
    define_rows(routine, shape, columns);
    ask_for_threads(lowering, rows_of(lowering, shape, columns) * vectors_in(columns));
}

static void lower_column_sum(Lowering *lowering, int64_t depth, int64_t columns) {
    enum { WIDEST_STRIP = 8, LOADS_IN_FLIGHT = 8 }; // a strip is a cache line
    const Node *sum = lowering->stage->anchor;
    bool over_batch = node_sums_batch(sum);
    int across = power_of_two(vectors_in(columns), WIDEST_STRIP);
    int64_t strips =
        rows_of(lowering, sum->shape, columns) * divide_up(vectors_in(columns), across);
    int64_t loads = divide_up(depth * (over_batch ? lowering->samples : 1), BLOCK_THREADS / across);
    int64_t splits =
        clamp(divide_up(loads, LOADS_IN_FLIGHT), 1, divide_up(MULTIPROCESSORS, strips));

    Routine *routine = start_routine(lowering, "column_sum", INPUTS(""));
    routine->load_columns = routine->store_columns = columns;
    define_rows(routine, sum->shape, columns);
    routine_define(routine, "DEPTH = %d, OVER_BATCH = %d, ACROSS = %d, SPLITS = %d, LOADS = %d",
                   (int)depth, over_batch, across, (int)splits,
                   (int)clamp(divide_up(loads, splits), 1, LOADS_IN_FLIGHT));
    lowering->blocks = strips * splits;
    lowering->uses_shared_memory = true;
    if (splits > 1)
        add_parts(lowering, strips * splits * across * CUDA_VECTORS.lanes, strips);
}

static void lower_sum(Lowering *lowering) {
    const Node *sum = lowering->stage->anchor;
    Shape x = sum->operands[0]->shape;
    int64_t depth =
        shape_product(x, sum->attr.first_axis + node_sums_batch(sum), sum->attr.end_axis);
    if (!sums_short_rows(sum)) {
        lower_column_sum(lowering, depth, shape_product(x, sum->attr.end_axis, x.rank));
        return;
    }
    Routine *routine = start_routine(lowering, "row_sum", INPUTS(""));
    routine->load_columns = depth;
    routine->store_columns = 1;
    define_rows(routine, x, depth);
    define_group(lowering, rows_of(lowering, x, depth), vectors_in(depth));
}

static void lower_row_op(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    Shape x = anchor->operands[0]->shape;
    int64_t columns = shape_columns(x);
    define_rows(start_routine(lowering, op_table[anchor->op].name, INPUTS("input")), x, columns);
    define_group(lowering, rows_of(lowering, x, columns), vectors_in(columns));
}

static void lower_pool(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    Geometry g = geometry_of(anchor);
    bool forward = anchor->op == OP_MAX_POOL, tiled = !forward && windows_tile_image(g.window);
    Routine *routine = start_routine(lowering, tiled ? "unpool_tiled" : op_table[anchor->op].name,
                                     forward ? INPUTS("image") : INPUTS("gradient", "winners"));
    routine->hook_takes_winner = forward;
    define_image_sizes(routine, g, false);
    int64_t pixels = anchor->shape.dims[1] * anchor->shape.dims[2];
    if (tiled) {
        routine_define(routine, "POOL_H = %d, POOL_W = %d", g.window.size[0], g.window.size[1]);
        pixels = divide_up(g.height, g.window.size[0]) * divide_up(g.width, g.window.size[1]);
    } else {
        define_window(routine, g.window, true);
    }
    ask_for_threads(lowering, lowering->samples * pixels * vectors_in(g.channels));
}

Lowering lower_for_cuda(Plan *plan, const Stage *stage, const BackendOptions *options) {
    static void (*const lowerings[OP_COUNT])(Lowering *) = {
        [OP_PERMUTE] = lower_map,
        [OP_SUM] = lower_sum,
        [OP_ARGMAX] = lower_row_op,
        [OP_LOG_SOFTMAX] = lower_row_op,
        [OP_MATMUL] = lower_cuda_matmul,
        [OP_CONV] = lower_cuda_conv,
        [OP_CONV_INPUT_GRAD] = lower_cuda_conv,
        [OP_CONV_WEIGHT_GRAD] = lower_cuda_conv,
        [OP_MAX_POOL] = lower_pool,
        [OP_UNPOOL] = lower_pool,
    };
    const Node *anchor = stage->feeder ? stage->feeder : stage->anchor;
    Lowering lowering = {.arena = plan->graph->arena,
                         .options = options,
                         .plan = plan,
                         .stage = stage,
                         .samples = stage_samples(plan, stage)};
    void (*lower)(Lowering *) = anchor ? lowerings[anchor->op] : lower_map;
    assert(lower);
    lower(&lowering);
    lowering.routine.rows_without_batch = stage_takes_batch(stage) ? 0 : lowering.samples;
    return lowering;
}
