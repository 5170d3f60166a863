// Scripts split their data by shuffling a list of indices. Before the training, such a shuffle is
// done here as NumPy, PyTorch or Python's random would do it.
#include "frontend/python/packaged.h"
#include "frontend/script/training.h"
#include "frontend/torch/datasets.h"
#include "runtime/core/random.h"

#include <math.h>
#include <string.h>

enum { MAX_INDICES = 1000000 };

typedef struct {
    Shuffler *state;
    bool is_numpy;
    uint32_t words[1 << 14];
    int left;
} Draws;

static uint32_t next_word(Draws *draws) {
    if (!draws->left) {
        draws->left = COUNT_OF(draws->words);
        gc_twister_words(draws->words, draws->left, draws->state->seed, !draws->is_numpy,
                         draws->state->words);
    }
    draws->state->words++;
    return draws->words[COUNT_OF(draws->words) - draws->left--];
}

// From 0 to `most`. Both draw until they are within it: NumPy a word's low bits, Python its high.
static int draw_index(Draws *draws, uint32_t most) {
    int spare_bits = __builtin_clz(draws->is_numpy ? most : most + 1);
    for (;;) {
        uint32_t word = next_word(draws);
        word = draws->is_numpy ? word & UINT32_MAX >> spare_bits : word >> spare_bits;
        if (word <= most)
            return (int)word;
    }
}

static Draws *start_drawing(Python *py, Shuffler *state, bool is_numpy) {
    Draws *draws = NEW(py->arena, Draws);
    draws->state = state;
    draws->is_numpy = is_numpy;
    py_spend(py, COUNT_OF(draws->words));
    return draws;
}

static Draws *global_draws(Python *py, bool is_numpy) {
    return start_drawing(py, &training_of(py)->shufflers[is_numpy], is_numpy);
}

static void shuffle(Python *py, Value list, Draws *draws) {
    ValueList items = list.list->values;
    py_spend(py, items.count);
    py_changing(py, list);
    for (int at = items.count - 1; at > 0; at--) {
        int other = draw_index(draws, (uint32_t)at);
        Value moved = items.items[at];
        items.items[at] = items.items[other];
        items.items[other] = moved;
    }
}

static Value array_class(Python *py) {
    return *dict_find_name(py, py_library(py, "python/arrays"), "Array");
}

// The list of whole numbers that `value` is, or holds as an array with no views; else None.
static Value index_list(Python *py, Value value) {
    value = py_current(value);
    if (value.kind == VALUE_INSTANCE && !strcmp(py_type_name(py, value), "Array") &&
        py_is_instance(value, array_class(py).type)) {
        Value family = py_current(py_get_attribute(py, value, "family"));
        if (family.kind == VALUE_LIST && family.list->values.count == 1)
            value = py_current(py_get_attribute(py, value, "numbers"));
    }
    if (value.kind != VALUE_LIST)
        return NONE;
    FOR_EACH (item, value.list->values)
        if (item.kind != VALUE_INT)
            return NONE;
    return value;
}

static bool is_within(Value count, int most) {
    return count.kind == VALUE_INT && count.integer > 0 && count.integer <= most;
}

// Indices, or their count, as a new list; else None.
static Value permuted_list(Python *py, Value value) {
    if (is_within(value, MAX_INDICES))
        value = PY_CALL(py, *dict_find_name(py, py->builtins, "range"), value);
    else if (value.kind != VALUE_RANGE && is_none(index_list(py, value)))
        return NONE;
    ValueList items = py_collect(py, value);
    return py_sequence(py, VALUE_LIST, items.items, items.count);
}

// Each of these gives an unknown for arguments that it does not follow.

static Value unfollowed(Python *py) {
    return UNKNOWN_VALUE(py_unknown(py, "%s", ""));
}

static Value seed(Python *py, const Call *call) {
    if (ARG(0).kind == VALUE_INT)
        training_of(py)->shufflers[VARIANT] = (Shuffler){(uint32_t)ARG(0).integer, 0};
    return NONE;
}

static Value shuffle_in_place(Python *py, const Call *call) {
    Value list = index_list(py, ARG(0));
    if (is_none(list))
        return unfollowed(py);
    shuffle(py, list, global_draws(py, VARIANT));
    return NONE;
}

// Also `choice` without replacement, which is the start of a permutation.
static Value permutation(Python *py, const Call *call) {
    Value list = permuted_list(py, ARG(0));
    if (is_none(list) || (VARIANT && (!is_within(ARG(1), list.list->values.count) ||
                                      ARG(2).kind != VALUE_BOOL || ARG(2).integer)))
        return unfollowed(py);
    shuffle(py, list, global_draws(py, true));
    if (VARIANT)
        list.list->values.count = (int)ARG(1).integer;
    return PY_CALL(py, array_class(py), list);
}

// From a large pool Python draws until an item is new; from a small one it removes each.
static Value sample(Python *py, const Call *call) {
    Value list = permuted_list(py, ARG(0)), chosen = py_list(py);
    if (is_none(list) || !is_within(ARG(1), list.list->values.count))
        return unfollowed(py);
    ValueList pool = list.list->values;
    int wanted = (int)ARG(1).integer;
    bool removes = pool.count <= 21 + (wanted > 5 ? pow(4, ceil(log(3.0 * wanted) / log(4))) : 0);
    Draws *draws = global_draws(py, false);
    while (chosen.list->values.count < wanted) {
        Value *item = &pool.items[draw_index(draws, (uint32_t)pool.count - 1)];
        if (!is_none(*item))
            py_append(py, chosen, *item);
        *item = removes ? pool.items[--pool.count] : NONE;
    }
    return chosen;
}

// It gives an array, which is sliced and listed as the tensor would be.
static Value torch_randperm(Python *py, const Call *call) {
    if (!is_within(ARG(0), MAX_INDICES))
        return unfollowed(py);
    return PY_CALL(py, array_class(py),
                   torch_permutation(py, (int32_t)ARG(0).integer, py_argument(call, "generator")));
}

static Value train_test_split(Python *py, const Call *call) {
    Value list = ARG(0).kind == VALUE_INT ? NONE : permuted_list(py, ARG(0));
    if (is_none(list) || !is_number(ARG(1)) || (!is_none(ARG(2)) && ARG(2).kind != VALUE_INT) ||
        ARG(3).kind != VALUE_BOOL || !ARG(3).integer)
        return unfollowed(py);
    ValueList items = list.list->values;
    double tested = ceil(number_of(ARG(1)) * (ARG(1).kind == VALUE_FLOAT ? items.count : 1));
    if (!(tested > 0 && tested < items.count))
        return unfollowed(py);
    Shuffler own = {is_none(ARG(2)) ? 0 : (uint32_t)ARG(2).integer, 0};
    shuffle(py, list, is_none(ARG(2)) ? global_draws(py, true) : start_drawing(py, &own, true));
    Value parts[] = {
        py_sequence(py, VALUE_LIST, items.items + (int)tested, items.count - (int)tested),
        py_sequence(py, VALUE_LIST, items.items, (int)tested)};
    for (int at = 0; ARG(0).kind == VALUE_INSTANCE && at < COUNT_OF(parts); at++)
        parts[at] = PY_CALL(py, array_class(py), parts[at]);
    return py_sequence(py, VALUE_LIST, parts, COUNT_OF(parts));
}

typedef struct {
    const NativeRow *row;
    ArgumentList arguments;
    Value result;
} Shuffling;

static void call_row(Python *py, void *argument) {
    Shuffling *job = argument;
    job->result = py_call_plainly(py, py_native(py, job->row, NATIVE_STRICT), job->arguments);
}

bool take_shuffle(Python *py, const Operation *call, Value *result) {
    static const NativeRow rows[] = {
        {"random.seed", "a", seed, false},
        {"random.shuffle", "x", shuffle_in_place, false},
        {"random.sample", "population, k", sample, 0},
        {"numpy.random.seed", "seed", seed, true},
        {"numpy.random.shuffle", "x", shuffle_in_place, true},
        {"numpy.random.permutation", "x", permutation, false},
        {"numpy.random.choice", "a, size, replace=True", permutation, true},
        {"torch.randperm", "n, *, generator=None", torch_randperm, 0},
        {"sklearn.model_selection.train_test_split",
         "indices, *, test_size=0.25, random_state=None, shuffle=True", train_test_split, 0},
    };
    const Training *training = training_of(py);
    // Anywhere but in the setup, it may be meant to differ from one batch or epoch to the next.
    if (!is_unknown(call->first) || !call->first.unknown->is_name ||
        !training->reader->is_running || training->pass || has_updated(training) || py->at.certain)
        return false;
    for (const NativeRow *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (strcmp(row->name, call->first.unknown->name) != 0)
            continue;
        Shuffling job = {row, call->arguments, NONE};
        Failure *failure = py_attempt(py, call_row, &job);
        if (failure && failure->kind != FAILURE_EXCEPTION) // which is for other arguments
            py_throw(py, failure);
        *result = job.result;
        return !failure && !is_unknown(job.result);
    }
    return false;
}
