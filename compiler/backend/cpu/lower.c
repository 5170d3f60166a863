// From a stage to its routines: the dispatch, and the ops that have one algorithm.
#include "backend/cpu/algorithms.h"
#include "backend/hooks.h"
#include "passes/sparsity.h"

#include <assert.h>

Routine *start_main(Lowering *lowering, const char *template_name, const char *const *inputs) {
    Routine *routine = &lowering->main;
    *routine = routine_for_stage(lowering->arena, template_name, lowering->stage, inputs);
    return routine;
}

Buffer *add_scratch(Lowering *lowering, const char *name, Space space, int64_t floats) {
    if (space == SPACE_TEAM && !lowering->stage->kernel->band)
        space = SPACE_WORKSPACE;
    int64_t bytes = floats * dtype_bytes(DTYPE_F32);
    Buffer *buffer = floats ? plan_scratch(lowering->plan, lowering->stage, space, bytes) : NULL;
    routine_add(&lowering->main, (Argument){ARGUMENT_SCRATCH, name, "float *", NULL, buffer});
    return buffer;
}

void add_padded_images(Lowering *lowering, Geometry g) {
    const int *padding = g.window.padding;
    int64_t pixels = (int64_t)(g.height + 2 * padding[0]) * (g.width + 2 * padding[1]);
    add_scratch(lowering, "padded", SPACE_TEAM,
                padding[0] || padding[1] ? lowering->samples * pixels * g.channels : 0);
}

bool weight_is_constant(const Lowering *lowering) {
    const NodeList *inputs = &lowering->stage->inputs;
    const Node *weight = inputs->items[inputs->count - 1];
    return weight->op == OP_TENSOR && !lowering->assigned[weight->attr.tensor->index];
}

Routine *start_prepare(Lowering *lowering, const char *template_name, int64_t floats) {
    Routine *routine = &lowering->prepare;
    *routine = routine_create(lowering->arena, template_name);
    routine->rows_without_batch = 1;
    const NodeList *inputs = &lowering->stage->inputs;
    const Node *weight = inputs->items[inputs->count - 1];
    routine_add_value(routine, ARGUMENT_READ, "weight", weight);
    Buffer *packed = lowering->packed = add_scratch(lowering, "packed", SPACE_WORKSPACE, floats);
    routine_add(routine, (Argument){ARGUMENT_SCRATCH, "packed", "float *", NULL, packed});
    if (weight_is_constant(lowering))
        hold_for_good(packed, lowering->plan);
    return routine;
}

// Where zeros make a weight's gradient tiny, rounding is much of it, and an optimizer that divides
// by the gradient's size would make a step of that.
bool weight_grad_may_round(const Lowering *lowering) {
    return lowering->plan->optimizer == OPTIMIZER_SGD ||
           has_no_zeros(lowering->stage->anchor->operands[0]);
}

static void lower_map(Lowering *lowering) {
    Routine *routine = start_main(lowering, "map", INPUTS(""));
    routine->hook_computes_anchor = routine->prefetches = true;
    routine->store_columns = choose_map_columns(lowering->arena, lowering->stage,
                                                (Vectors){lowering->cpu->lanes, false});
    define_rows(routine, lowering->stage->shape, routine->store_columns);
    // What fits a cache is often in another core's. Longer streams are best left to the processor.
    int64_t bytes = shape_elements(lowering->stage->shape) * dtype_bytes(DTYPE_F32);
    routine_define(routine, "FETCHES = %d", bytes <= lowering->cpu->l2_bytes);
}

static void lower_permute(Lowering *lowering) {
    if (!lower_transpose(lowering))
        lower_map(lowering);
}

// The hook's rows lie within the axis, and within one of its items if those are not neighbours.
static void lower_along_axis(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    Shape shape = anchor->shape, input = anchor->operands[0]->shape;
    int axis = anchor->attr.axis, inner = (int)shape_product(shape, axis + 1, shape.rank);
    int length = (int)shape.dims[axis], input_length = (int)input.dims[axis];
    bool joins = anchor->op == OP_CONCAT;
    Routine *routine = start_main(lowering, op_table[anchor->op].name,
                                  joins ? INPUTS("left", "right") : INPUTS("input"));
    routine->store_columns =
        choose_columns(lowering->arena, lowering->stage, (Vectors){lowering->cpu->lanes, false},
                       axis + (anchor->attr.step > 1));
    define_rows(routine, shape, routine->store_columns);
    if (joins)
        routine_define(routine, "LEFT = %d, RIGHT = %d", input_length * inner,
                       (length - input_length) * inner);
    else
        routine_define(routine, "LENGTH = %d, INPUT_LENGTH = %d, INNER = %d, START = %d, STEP = %d",
                       length, input_length, inner, (int)anchor->attr.start,
                       (int)clamp(anchor->attr.step, 1, length + input_length));
}

static void lower_batch_matmul(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    const bool *transposed = anchor->attr.transposed;
    Shape shape = anchor->shape;
    int last = shape.rank - 1, rows = (int)shape.dims[last - 1], columns = (int)shape.dims[last];
    int depth = (int)anchor->operands[0]->shape.dims[last - transposed[0]];
    Tile tile = choose_tile(lowering->cpu, rows, columns, lowering->cpu->lanes);
    Routine *routine = start_main(lowering, "batch_matmul", INPUTS("left", "right"));
    routine_define(routine, "PRODUCTS = %d, ROWS = %d, COLUMNS = %d, DEPTH = %d",
                   (int)shape_product(shape, shape.batched, last - 1), rows, columns, depth);
    routine_define(routine,
                   "LEFT_TRANSPOSED = %d, RIGHT_TRANSPOSED = %d, TILE_ROWS = %d, TILE_VECTORS = %d",
                   transposed[0], transposed[1], tile.rows, tile.vectors);
    add_scratch(lowering, "panel", SPACE_WORKER,
                (int64_t)depth * tile.vectors * lowering->cpu->lanes);
}

static void lower_row_op(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    Shape x = anchor->operands[0]->shape;
    define_rows(start_main(lowering, op_table[anchor->op].name, INPUTS("input")), x,
                shape_columns(x));
}

static void lower_pool(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    bool forward = anchor->op == OP_MAX_POOL;
    Routine *routine = start_main(lowering, op_table[anchor->op].name,
                                  forward ? INPUTS("image") : INPUTS("gradient", "winners"));
    routine->hook_takes_winner = forward;
    define_image_sizes(routine, geometry_of(anchor), false);
    define_window(routine, anchor->attr.window, true);
    if (!forward)
        routine_define(
            routine, "VECTORS = %d",
            even_block(divide_up(shape_columns(anchor->shape), lowering->cpu->lanes), 8, 1));
}

Lowering lower_stage(Plan *plan, const Stage *stage, const CpuTarget *cpu, const bool *assigned) {
    static void (*const lowerings[OP_COUNT])(Lowering *) = {
        [OP_PERMUTE] = lower_permute,      [OP_SUM_PARTS] = lower_map,
        [OP_SLICE] = lower_along_axis,     [OP_PAD] = lower_along_axis,
        [OP_CONCAT] = lower_along_axis,    [OP_BATCH_MATMUL] = lower_batch_matmul,
        [OP_SUM] = lower_columns,          [OP_VARIANCE] = lower_columns,
        [OP_ARGMAX] = lower_row_op,        [OP_LOG_SOFTMAX] = lower_row_op,
        [OP_MATMUL] = lower_matmul,        [OP_CONV] = lower_conv,
        [OP_CONV_INPUT_GRAD] = lower_conv, [OP_CONV_WEIGHT_GRAD] = lower_conv,
        [OP_MAX_POOL] = lower_pool,        [OP_UNPOOL] = lower_pool,
    };
    const Node *anchor = stage->anchor;
    Lowering lowering = {.arena = plan->graph->arena,
                         .cpu = cpu,
                         .plan = plan,
                         .stage = stage,
                         .assigned = assigned};
    lowering.samples = stage_samples(plan, stage);
    void (*lower)(Lowering *) = !anchor               ? lower_map
                                : anchor->attr.groups ? lower_grouped
                                : stage->unpool       ? lower_pooled_conv
                                                      : lowerings[anchor->op];
    assert(lower);
    lower(&lowering);
    lowering.main.rows_without_batch = stage_takes_batch(stage) ? 0 : lowering.samples;
    lowering.fallback.rows_without_batch = lowering.main.rows_without_batch;
    return lowering;
}
