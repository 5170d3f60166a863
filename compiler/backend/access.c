#include "backend/access.h"

#include "support/text.h"

#include <inttypes.h>

// Neighbouring axes that the operand steps through evenly: adds `flat / inner % size * stride`.
typedef struct {
    int64_t inner, size, stride;
    bool outermost, indirect;
} Run;

typedef struct {
    int count;
    Run items[MAX_RANK]; // from the innermost out
} Runs;

static Runs find_runs(Shape shape, const int64_t *strides, bool indirect) {
    Runs runs = {0};
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        bool is_batch = axis == 0 && shape.batched;
        if (shape.dims[axis] == 1 && !is_batch)
            continue;
        Run *last = runs.count ? &runs.items[runs.count - 1] : NULL;
        if (last && strides[axis] == last->stride * last->size && !(is_batch && indirect))
            last->size *= shape.dims[axis];
        else
            runs.items[runs.count++] =
                (Run){shape_product(shape, axis + 1, shape.rank), shape.dims[axis], strides[axis],
                      false, is_batch && indirect};
    }
    if (runs.count)
        runs.items[runs.count - 1].outermost = true;
    return runs;
}

static AccessKind kind_of(Walk walk, const Runs *runs) {
    if (walk.columns == 1 || !runs->count)
        return ACCESS_SCALAR;
    Run run = runs->items[0];
    bool holds_vector = run.outermost || run.size % walk.columns == 0 ||
                        (run.size % walk.lanes == 0 && walk.columns % walk.lanes == 0);
    if (!holds_vector || run.stride > 1)
        return ACCESS_LANES;
    return run.stride ? ACCESS_VECTOR : ACCESS_SCALAR;
}

// Works from the row or the column alone where it can, so that compilers lift it out of loops.
static void print_run(Text *out, Walk walk, Run run, AccessKind kind) {
    const char *from = kind == ACCESS_LANES ? "(i + lane)" : "i";
    bool wraps = !run.outermost;
    if (kind != ACCESS_LANES && run.inner % walk.columns == 0) {
        from = "at.row";
        run.inner /= walk.columns;
    } else if (kind != ACCESS_LANES && wraps && walk.columns % (run.inner * run.size) == 0) {
        from = "at.col";
        wraps = run.inner * run.size < walk.columns;
    }
    text_printf(out, "%s%s%s", out->length ? " + " : "", run.indirect ? "(size_t)a.indices[" : "",
                from);
    if (run.inner > 1)
        text_printf(out, " / %" PRId64, run.inner);
    if (wraps)
        text_printf(out, " %% %" PRId64, run.size);
    if (run.indirect)
        text_puts(out, "]");
    if (run.stride > 1)
        text_printf(out, " * %" PRId64, run.stride);
}

static Access strided_access(Arena *arena, Walk walk, const int64_t *strides, bool indirect) {
    Runs runs = find_runs(walk.shape, strides, indirect);
    AccessKind kind = kind_of(walk, &runs);
    Text index = {.arena = arena};
    for (int i = runs.count - 1; i >= 0; i--)
        if (runs.items[i].stride)
            print_run(&index, walk, runs.items[i], kind);
    return (Access){kind, index.length ? text_string(&index) : "0"};
}

Access broadcast_access(Arena *arena, Walk walk, Shape operand, bool indirect) {
    if (shape_same_size(operand, walk.shape))
        operand = walk.shape;
    operand = shape_with_rank(operand, walk.shape.rank);
    int64_t strides[MAX_RANK] = {0};
    for (int axis = 0; axis < operand.rank; axis++)
        if (operand.dims[axis] > 1 || (axis == 0 && operand.batched))
            strides[axis] = shape_product(operand, axis + 1, operand.rank);
    return strided_access(arena, walk, strides, indirect);
}

Access permuted_access(Arena *arena, Walk walk, Shape operand, const int *order) {
    int64_t strides[MAX_RANK] = {0};
    for (int axis = 0; axis < operand.rank; axis++)
        strides[axis] = shape_product(operand, order[axis] + 1, operand.rank);
    return strided_access(arena, walk, strides, false);
}
