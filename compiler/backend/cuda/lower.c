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

int64_t vectors_in(int64_t columns) {
    return columns / lanes_for(CUDA_VECTORS, columns);
}

static void ask_for_threads(Lowering *lowering, int64_t threads) {
    lowering->blocks = clamp(divide_up(threads, BLOCK_THREADS), 1, MOST_BLOCKS);
}

void walk_places(Lowering *lowering, int64_t rows, int64_t vectors) {
    enum { ACROSS = 8, ROWS_A_THREAD = 8, MOST_SHARES = 1024 };
    if (!lowering->riders.count) {
        ask_for_threads(lowering, rows * vectors);
        return;
    }
    lowering->most_subtotals =
        clamp(divide_up(rows, (int64_t)BLOCK_THREADS / ACROSS * ROWS_A_THREAD), 1, MOST_SHARES);
    lowering->blocks = lowering->most_subtotals * divide_up(vectors, ACROSS);
    lowering->uses_shared_memory = true;
}

int power_of_two(int64_t wanted, int most) {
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

int64_t rows_of(const Lowering *lowering, Shape shape, int64_t columns) {
    return shape_sample_elements(shape) / columns * (shape.batched ? lowering->samples : 1);
}

static void lower_map(Lowering *lowering) {
    Shape shape = lowering->stage->shape;
    Routine *routine = start_routine(lowering, "map", INPUTS(""));
    int64_t columns = lowering->riders.count
                          ? shape_columns(shape)
                          : choose_map_columns(lowering->arena, lowering->stage, CUDA_VECTORS);
    routine->hook_computes_anchor = true;
    routine->store_columns = columns;
    define_rows(routine, shape, columns);
    walk_places(lowering, rows_of(lowering, shape, columns), vectors_in(columns));
}

// Defines RUN: no vector may cross a multiple of `edges`, which is several lengths or-ed together.
static void walk_rearranged(Lowering *lowering, int64_t edges) {
    Shape shape = lowering->stage->shape;
    int64_t columns = shape_columns(shape);
    int lanes = lanes_for(CUDA_VECTORS, columns | edges);
    define_rows(&lowering->routine, shape, columns);
    routine_define(&lowering->routine, "RUN = %d", lanes);
    walk_places(lowering, rows_of(lowering, shape, columns), columns / lanes);
}

static void lower_slice(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    const Attributes *attr = &anchor->attr;
    int64_t inner = shape_product(anchor->shape, attr->axis + 1, anchor->shape.rank);
    int64_t from_length = anchor->operands[0]->shape.dims[attr->axis];
    routine_define(start_routine(lowering, "slice", INPUTS("source")),
                   "LENGTH = %d, FROM_LENGTH = %d, INNER = %d, START = %d, STEP = %d, PADS = %d",
                   (int)anchor->shape.dims[attr->axis], (int)from_length, (int)inner,
                   (int)attr->start, (int)clamp(attr->step, 1, INT32_MAX), anchor->op == OP_PAD);
    walk_rearranged(lowering, attr->step == 1 ? (attr->start | from_length) * inner : inner);
}

static void lower_concat(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    int64_t lengths[2];
    for (int i = 0; i < 2; i++)
        lengths[i] =
            shape_product(anchor->operands[i]->shape, anchor->attr.axis, anchor->shape.rank);
    routine_define(start_routine(lowering, "concat", INPUTS("head", "tail")),
                   "HEAD = %d, TAIL = %d", (int)lengths[0], (int)lengths[1]);
    walk_rearranged(lowering, lengths[0] | lengths[1]);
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
                                     forward ? INPUTS("") : INPUTS("gradient", "winners"));
    routine->hook_takes_winner = forward;
    routine->load_columns = forward ? g.channels : 0;
    define_image_sizes(routine, g, false);
    int64_t pixels = anchor->shape.dims[1] * anchor->shape.dims[2];
    if (tiled) {
        routine_define(routine, "POOL_H = %d, POOL_W = %d", g.window.size[0], g.window.size[1]);
        pixels = divide_up(g.height, g.window.size[0]) * divide_up(g.width, g.window.size[1]);
    } else {
        define_window(routine, g.window, true);
    }
    walk_places(lowering, lowering->samples * pixels, vectors_in(g.channels));
}

// Gives the pointers their types, and returns the hooks' text. What they alone read is marked as
// unchanging, unless `runner`, the stage that calls them, makes it, or a chain may.
static const char *settle_arguments(const Lowering *lowering, Routine *routine,
                                    const Stage *runner) {
    int of_template = routine->arguments.count;
    const char *hooks = print_hooks(lowering->arena, lowering->stage, routine, CUDA_VECTORS);
    for (int i = 0; i < routine->arguments.count; i++) {
        Argument *argument = &routine->arguments.items[i];
        const Node *value = argument->node;
        bool reads = argument->kind == ARGUMENT_READ;
        if (!(reads || argument->kind == ARGUMENT_WRITE) || value->dtype != DTYPE_F32)
            continue;
        const Stage *producer = lowering->plan->producer[value->id];
        bool unchanging = reads && i >= of_template && !runner->kernel->band &&
                          (producer ? producer != runner : value->op == OP_TENSOR);
        argument->type = unchanging
                             ? arena_printf(lowering->arena, "Unchanging<%s> ", stored_type(value))
                             : arena_printf(lowering->arena, "%s%s *", reads ? "const " : "",
                                            stored_type(value));
    }
    return hooks;
}

static void lower_stage(Lowering *lowering) {
    static void (*const lowerings[OP_COUNT])(Lowering *) = {
        [OP_PERMUTE] = lower_map,
        [OP_SLICE] = lower_slice,
        [OP_PAD] = lower_slice,
        [OP_CONCAT] = lower_concat,
        [OP_SUM] = lower_cuda_total,
        [OP_VARIANCE] = lower_cuda_total,
        [OP_BATCH_MATMUL] = lower_cuda_batch_matmul,
        [OP_ARGMAX] = lower_row_op,
        [OP_LOG_SOFTMAX] = lower_row_op,
        [OP_MATMUL] = lower_cuda_matmul,
        [OP_CONV] = lower_cuda_conv,
        [OP_CONV_INPUT_GRAD] = lower_cuda_conv,
        [OP_CONV_WEIGHT_GRAD] = lower_cuda_conv,
        [OP_MAX_POOL] = lower_pool,
        [OP_UNPOOL] = lower_pool,
    };
    const Stage *stage = lowering->stage;
    const Node *anchor = stage->feeder ? stage->feeder : stage->anchor;
    void (*lower)(Lowering *) = anchor ? lowerings[anchor->op] : lower_map;
    assert(lower);
    lower(lowering);
    lowering->routine.rows_without_batch = stage_takes_batch(stage) ? 0 : lowering->samples;
    lowering->hooks = settle_arguments(lowering, &lowering->routine, stage);
    if (lowering->carrier)
        lowering->rider_hooks =
            settle_arguments(lowering, &lowering->rider, lowering->carrier->stage);
}

Lowering *lower_for_cuda(Plan *plan, Stage *const *carriers, const BackendOptions *options) {
    Arena *arena = plan->graph->arena;
    Lowering *lowerings = NEW_ARRAY(arena, Lowering, plan->stages.count);
    FOR_EACH (stage, plan->stages)
        lowerings[stage->position] =
            (Lowering){arena, options, plan, stage, .samples = stage_samples(plan, stage)};
    FOR_EACH (stage, plan->stages) {
        const Stage *carrier = stage->anchor ? carriers[stage->anchor->id] : NULL;
        if (carrier) {
            lowerings[stage->position].carrier = &lowerings[carrier->position];
            PUSH(arena, lowerings[carrier->position].riders, &lowerings[stage->position]);
        }
    }
    FOR_EACH (stage, plan->stages)
        lower_stage(&lowerings[stage->position]);
    return lowerings;
}
