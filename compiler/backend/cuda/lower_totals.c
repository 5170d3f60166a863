// Sums and variances.
#include "backend/cuda/algorithms.h"

enum {
    LOADS_IN_FLIGHT = 8,
    MOMENT_FIELDS = 3,    // as in templates/cuda/kernels/totals.cuh
    SUBTOTALS_START = 32, // likewise
};

static bool is_variance(const Node *total) {
    return total->op == OP_VARIANCE;
}

static int fields_of(const Node *total) {
    return is_variance(total) ? MOMENT_FIELDS : 1;
}

// For each sample.
static int64_t depth_of(const Node *total) {
    return shape_product(total->operands[0]->shape, total->attr.first_axis + node_sums_batch(total),
                         total->attr.end_axis);
}

static int64_t columns_of(const Node *total) {
    Shape x = total->operands[0]->shape;
    return shape_product(x, total->attr.end_axis, x.rank);
}

TotalKind total_kind(const Node *total) {
    enum { LONGEST_SHORT_ROW = 16384, LONGEST_SHORT_COLUMN = 64 };
    if (node_sums_batch(total))
        return TOTAL_OF_LONG_COLUMNS;
    if (columns_of(total) == 1 && depth_of(total) <= LONGEST_SHORT_ROW)
        return TOTAL_OF_ROWS;
    return depth_of(total) <= LONGEST_SHORT_COLUMN ? TOTAL_OF_SHORT_COLUMNS : TOTAL_OF_LONG_COLUMNS;
}

void share_strips(Lowering *lowering, StripWork work) {
    enum { WIDEST_STRIP = 8 }; // a cache line
    int across = power_of_two(vectors_in(work.columns), WIDEST_STRIP);
    int64_t strips = work.results * divide_up(vectors_in(work.columns), across);
    int64_t turns = divide_up(work.depth, BLOCK_THREADS / across);
    int64_t splits = clamp(divide_up(turns, LOADS_IN_FLIGHT), 1,
                           divide_up((int64_t)work.resident_blocks * MULTIPROCESSORS, strips));
    routine_define(&lowering->routine, "ACROSS = %d, SPLITS = %d", across, (int)splits);
    if (work.most_loads)
        routine_define(&lowering->routine, "LOADS = %d",
                       (int)clamp(divide_up(turns, splits), 1, work.most_loads));
    lowering->blocks = strips * splits;
    lowering->uses_shared_memory = true;
    if (splits > 1)
        add_parts(lowering, strips * splits * across * work.fields * CUDA_VECTORS.lanes, strips);
}

static void lower_in_halves(Lowering *lowering) {
    const Node *total = lowering->stage->anchor;
    int64_t columns = columns_of(total), count = lowering->carrier->most_subtotals;
    Buffer *subtotals = plan_scratch(lowering->plan, lowering->carrier->stage, SPACE_WORKSPACE,
                                     (SUBTOTALS_START + count * fields_of(total) * columns) *
                                         (int64_t)sizeof(float));
    hold_for_kernel(subtotals, lowering->stage);
    lowering->rider = routine_create(lowering->arena, "rider");
    Routine *halves[] = {&lowering->rider, start_routine(lowering, "subtotals", INPUTS(""))};
    for (int i = 0; i < COUNT_OF(halves); i++) {
        routine_add(halves[i],
                    (Argument){ARGUMENT_SCRATCH, "subtotals", "float *", NULL, subtotals});
        routine_define(halves[i], "COLUMNS = %d, VARIANCE = %d", (int)columns, is_variance(total));
    }
    lowering->rider.load_columns = lowering->routine.store_columns = columns;
    share_strips(lowering, (StripWork){1, count, columns, fields_of(total), .resident_blocks = 1,
                                       .most_loads = LOADS_IN_FLIGHT / 2});
}

static void lower_rows(Lowering *lowering) {
    const Node *total = lowering->stage->anchor;
    Shape x = total->operands[0]->shape;
    int64_t depth = depth_of(total);
    Routine *routine =
        start_routine(lowering, is_variance(total) ? "row_variance" : "row_sum", INPUTS(""));
    routine->load_columns = depth;
    routine->store_columns = 1;
    define_rows(routine, x, depth);
    define_group(lowering, rows_of(lowering, x, depth), vectors_in(depth));
}

static void lower_columns(Lowering *lowering) {
    const Node *total = lowering->stage->anchor;
    bool is_short = total_kind(total) == TOTAL_OF_SHORT_COLUMNS,
         over_batch = node_sums_batch(total);
    int64_t depth = depth_of(total), columns = columns_of(total);
    int64_t results = rows_of(lowering, total->shape, columns);
    Routine *routine = start_routine(lowering, is_short ? "short_sum" : "column_sum", INPUTS(""));
    routine->load_columns = routine->store_columns = columns;
    define_rows(routine, total->shape, columns);
    routine_define(routine, "DEPTH = %d, VARIANCE = %d", (int)depth, is_variance(total));
    if (is_short) {
        walk_places(lowering, results, vectors_in(columns));
        return;
    }
    routine_define(routine, "OVER_BATCH = %d", over_batch);
    share_strips(lowering, (StripWork){results, depth * (over_batch ? lowering->samples : 1),
                                       columns, fields_of(total), .resident_blocks = 2,
                                       .most_loads = LOADS_IN_FLIGHT});
}

void lower_cuda_total(Lowering *lowering) {
    (lowering->carrier                                      ? lower_in_halves
     : total_kind(lowering->stage->anchor) == TOTAL_OF_ROWS ? lower_rows
                                                            : lower_columns)(lowering);
}
