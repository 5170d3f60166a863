// Follows a loop's `step += 1`, so that a warm-up may be written in it. Each such variable is taken
// to be a line in the batch's index, and each round checks that it stays on that line.
#include "frontend/script/training.h"

static bool is_plain_place(const Expr *target) {
    return target->kind == EXPR_NAME ||
           (target->kind == EXPR_ATTRIBUTE && target->attribute.object->kind == EXPR_NAME);
}

static void read_start(Python *py, void *argument) {
    Counter *counter = argument;
    counter->start = py_evaluate(py, counter->place);
}

void counters_begin(Python *py, Pass *pass, const Stmt *loop) {
    pass->counters.count = 0;
    FOR_EACH (stmt, loop->for_loop.body) {
        if (stmt->kind != STMT_AUG_ASSIGN || stmt->aug_assign.op != BINARY_ADD ||
            !is_plain_place(stmt->aug_assign.target) ||
            stmt->aug_assign.value->kind != EXPR_CONSTANT ||
            stmt->aug_assign.value->constant.kind != CONSTANT_INT)
            continue;
        Counter counter = {stmt->aug_assign.target,
                           .stride = INT_VALUE(stmt->aug_assign.value->constant.integer)};
        if (py_attempt(py, read_start, &counter) || !py_is_whole(counter.start))
            continue;
        counter.value = py_binary(
            py, BINARY_ADD, py_binary(py, BINARY_MUL, pass->index, counter.stride), counter.start);
        py_assign(py, counter.place, counter.value);
        PUSH(py->arena, pass->counters, counter);
    }
}

void counters_check(Python *py) {
    Pass *pass = training_of(py)->pass;
    int kept = 0;
    FOR_EACH (counter, pass->counters) {
        const Term *now = term_of(py_evaluate(py, counter.place));
        if (!now || now->operation.kind != OPERATION_IN_PLACE || now->operation.op != BINARY_ADD ||
            !py_identical(now->operation.first, counter.value) ||
            !py_identical(now->operation.second, counter.stride)) {
            // Even if it is unchanged, the next round must not trust it.
            py_assign(py, counter.place, py_derived(py, counter.value.unknown, ALIAS_NOTHING));
            continue;
        }
        py_assign(py, counter.place, counter.value);
        pass->counters.items[kept++] = counter;
    }
    pass->counters.count = kept;
}

// Keeps the form a + b * length, which would otherwise grow with every epoch.
static Value advance(Python *py, Counter counter, Value length) {
    Value base = counter.start, multiple = counter.stride;
    FOR_EACH (known, training_of(py)->totals)
        if (py_identical(known.value, counter.start) && length.kind == VALUE_SYMBOL &&
            scalar_equal(known.length, length.symbol->scalar)) {
            base = known.base;
            multiple = py_binary(py, BINARY_ADD, known.multiple, multiple);
        }
    Value total = py_binary(py, BINARY_ADD, base, py_binary(py, BINARY_MUL, multiple, length));
    if (length.kind == VALUE_SYMBOL)
        PUSH(py->arena, training_of(py)->totals,
             (Total){total, base, multiple, length.symbol->scalar});
    return total;
}

void counters_end(Python *py, const Pass *pass, bool is_whole) {
    FOR_EACH (counter, pass->counters)
        py_assign(py, counter.place,
                  is_whole && pass->trains
                      ? advance(py, counter, py_length(py, pass->source->loader))
                      : py_derived(py, counter.value.unknown, ALIAS_NOTHING));
}
