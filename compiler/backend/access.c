#include "backend/access.h"

#include "support/text.h"

#include <assert.h>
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

// Whether no vector straddles two runs of that many elements.
static bool holds_vectors(Walk walk, int64_t elements) {
    return elements % walk.columns == 0 ||
           (elements % walk.lanes == 0 && walk.columns % walk.lanes == 0);
}

static bool run_holds_vectors(Walk walk, Run run) {
    return run.outermost || holds_vectors(walk, run.inner * run.size);
}

static AccessKind kind_of(Walk walk, const Runs *runs) {
    if (walk.columns == 1 || !runs->count)
        return ACCESS_SCALAR;
    Run run = runs->items[0], next = runs->items[1];
    if (run.stride > 1)
        return ACCESS_LANES;
    if (run_holds_vectors(walk, run))
        return run.stride ? ACCESS_VECTOR : ACCESS_SCALAR;
    bool cycles = run.stride == 1 && next.stride == 0 && run.size < walk.lanes;
    bool repeats = run.stride == 0 && next.stride == 1;
    return !walk.exact && (cycles || repeats) && run_holds_vectors(walk, next) ? ACCESS_SPREAD
                                                                               : ACCESS_LANES;
}

// A short row that comes again and again, like the means of three colours, or elements that each
// come several times, like the means of groups of channels.
static const char *spread_text(Arena *arena, Walk walk, Run run) {
    assert(run.size > 1);
    bool in_step = walk.lanes % run.size == 0 && walk.columns % run.size == 0;
    const char *first = in_step ? "0" : arena_printf(arena, "i %% %" PRId64, run.size);
    return arena_printf(arena, "ivec_count(%s) %s %" PRId64, first, run.stride ? "%" : "/",
                        run.size);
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
    walk.exact |= indirect;
    AccessKind kind = kind_of(walk, &runs);
    bool spreads = kind == ACCESS_SPREAD;
    Text index = {.arena = arena};
    for (int i = runs.count - 1; i >= spreads; i--)
        if (runs.items[i].stride)
            print_run(&index, walk, runs.items[i], kind);
    return (Access){kind, index.length ? text_string(&index) : "0",
                    spreads ? spread_text(arena, walk, runs.items[0]) : NULL,
                    kind == ACCESS_LANES || (spreads && runs.items[0].size > walk.lanes)};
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
