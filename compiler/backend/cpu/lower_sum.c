// Sums and variances over a run of axes.
#include "backend/cpu/algorithms.h"

void lower_columns(Lowering *lowering) {
    enum { MOST_VECTORS = 4, MOST_STRIP = 512, LEAST_STRIPS = 8 };
    const Node *anchor = lowering->stage->anchor;
    Shape x = anchor->operands[0]->shape;
    bool over_batch = node_sums_batch(anchor), is_sum = anchor->op == OP_SUM;
    int64_t depth = shape_product(x, anchor->attr.first_axis + over_batch, anchor->attr.end_axis);
    int64_t columns = shape_product(x, anchor->attr.end_axis, x.rank);
    bool along_rows = is_sum && columns == 1 && !over_batch;
    const char *name = along_rows ? "row_sum" : is_sum ? "column_sum" : "variance";
    Routine *routine = start_main(lowering, name, is_sum ? INPUTS("") : INPUTS("input"));
    routine->store_columns = columns;
    if (is_sum)
        routine->load_columns = along_rows ? depth : columns;
    if (along_rows) {
        define_rows(routine, x, depth);
        return;
    }
    // A wide strip reads memory in order, but workers that share the stage need a few of them.
    int lanes = lowering->cpu->lanes,
        vectors = (int)clamp(divide_up(columns, lanes), 1, MOST_VECTORS);
    int64_t most =
        lowering->stage->kernel->band ? MOST_STRIP : clamp(columns / LEAST_STRIPS, 1, MOST_STRIP);
    define_rows(routine, anchor->shape, columns);
    routine_define(routine, "DEPTH = %d, OVER_BATCH = %d, VECTORS = %d, STRIP = %d", (int)depth,
                   over_batch, vectors, even_block(columns, most, vectors * lanes));
}
