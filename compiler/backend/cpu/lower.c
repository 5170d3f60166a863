// From a stage to its routines: the dispatch, and the ops that have one algorithm.
#include "backend/cpu/algorithms.h"
#include "backend/hooks.h"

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

Routine *start_prepare(Lowering *lowering, const char *template_name, int64_t floats) {
    Routine *routine = &lowering->prepare;
    *routine = routine_create(lowering->arena, template_name);
    routine->rows_without_batch = 1;
    const NodeList *inputs = &lowering->stage->inputs;
    routine_add_value(routine, ARGUMENT_READ, "weight", inputs->items[inputs->count - 1]);
    Buffer *packed = add_scratch(lowering, "packed", SPACE_WORKSPACE, floats);
    routine_add(routine, (Argument){ARGUMENT_SCRATCH, "packed", "float *", NULL, packed});
    return routine;
}

static void lower_map(Lowering *lowering) {
    Routine *routine = start_main(lowering, "map", INPUTS(""));
    routine->hook_computes_anchor = true;
    routine->store_columns = choose_map_columns(lowering->arena, lowering->stage,
                                                (Vectors){lowering->cpu->lanes, false});
    define_rows(routine, lowering->stage->shape, routine->store_columns);
}

static void lower_sum(Lowering *lowering) {
    const Node *sum = lowering->stage->anchor;
    Shape x = sum->operands[0]->shape;
    bool over_batch = node_sums_batch(sum);
    int64_t depth = shape_product(x, sum->attr.first_axis + over_batch, sum->attr.end_axis);
    int64_t columns = shape_product(x, sum->attr.end_axis, x.rank);
    bool along_rows = columns == 1 && !over_batch;
    Routine *routine = start_main(lowering, along_rows ? "row_sum" : "column_sum", INPUTS(""));
    routine->store_columns = columns;
    routine->load_columns = along_rows ? depth : columns;
    if (along_rows) {
        define_rows(routine, x, depth);
        return;
    }
    define_rows(routine, sum->shape, columns);
    routine_define(routine, "DEPTH = %d, OVER_BATCH = %d, VECTORS = %d", (int)depth, over_batch,
                   (int)clamp(divide_up(columns, lowering->cpu->lanes), 1, 4));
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
}

Lowering lower_stage(Plan *plan, const Stage *stage, const CpuTarget *cpu) {
    static void (*const lowerings[OP_COUNT])(Lowering *) = {
        [OP_PERMUTE] = lower_map,
        [OP_SUM_PARTS] = lower_map,
        [OP_SUM] = lower_sum,
        [OP_ARGMAX] = lower_row_op,
        [OP_LOG_SOFTMAX] = lower_row_op,
        [OP_MATMUL] = lower_matmul,
        [OP_CONV] = lower_conv,
        [OP_CONV_INPUT_GRAD] = lower_conv,
        [OP_CONV_WEIGHT_GRAD] = lower_conv,
        [OP_MAX_POOL] = lower_pool,
        [OP_UNPOOL] = lower_pool,
    };
    const Node *anchor = stage->anchor;
    Lowering lowering = {.arena = plan->graph->arena, .cpu = cpu, .plan = plan, .stage = stage};
    lowering.samples = stage_samples(plan, stage);
    void (*lower)(Lowering *) = stage->unpool ? lower_pooled_conv
                                : anchor      ? lowerings[anchor->op]
                                              : lower_map;
    assert(lower);
    lower(&lowering);
    lowering.main.rows_without_batch = stage_takes_batch(stage) ? 0 : lowering.samples;
    lowering.fallback.rows_without_batch = lowering.main.rows_without_batch;
    return lowering;
}
