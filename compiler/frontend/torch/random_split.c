// random_split and randperm, which draw from PyTorch's generators.
#include "frontend/torch/datasets.h"
#include "runtime/core/random.h"

#include <math.h>

#define DEFAULT_GENERATOR_SEED UINT64_C(67280421310721)

typedef struct {
    uint64_t seed;
    int64_t words; // that it has given
} GeneratorData;

// A normal draw of 16 values or more redoes its last 16 if they are not a whole block. A smaller
// one takes two doubles for each pair.
static GeneratorData global_generator(Python *py) {
    GeneratorData state = {0};
    bool is_repeat = false;
    FOR_EACH (initializer, torch_of(py)->initializers) {
        InitStep step = initializer.step;
        int64_t count = step.count;
        if (step.kind == INIT_SEED)
            state = (GeneratorData){.seed = step.seed};
        if (init_draws(step.kind) && !is_repeat)
            state.words += step.kind == INIT_UNIFORM ? count
                           : count >= 16             ? count + (count % 16 ? 16 : 0)
                                                     : 2 * (count + count % 2);
        is_repeat = step.kind == INIT_REWIND;
    }
    return state;
}

// Of `count` numbers; or, if that is 0, of the data set's samples.
static GcSubset draw_permutation(Python *py, Argument dataset, int64_t count, Argument generator) {
    GeneratorData global = global_generator(py), *state = &global;
    if (!is_none(generator.value)) {
        py->at.span = generator.span;
        if (!py_is_instance(py_known(py, generator.value), torch_of(py)->data->generator))
            py_refuse(py, "generator must be a torch.Generator");
        state = generator.value.instance->data;
    }
    GcSubset permutation = {.permutes = true, .seed = state->seed, .skipped_words = state->words};
    // What is drawn next comes after the permutation, which takes a word for each sample but one.
    if (state != &global || torch_of(py)->seeded) {
        count = count ? count : count_samples(py, dataset);
        state->words += count ? count - 1 : 0;
        if (state == &global && count > 1)
            torch_draw(py, count - 1);
    }
    return permutation;
}

static Value list_permutation(Python *py, const GcSubset *permutation, int32_t count) {
    py_spend(py, count);
    int32_t *order = NEW_ARRAY(py->arena, int32_t, count);
    gc_torch_permutation(order, count, permutation->seed, permutation->skipped_words);
    Value list = py_list(py);
    for (int32_t at = 0; at < count; at++)
        py_append(py, list, INT_VALUE(order[at]));
    return list;
}

Value torch_permutation(Python *py, int32_t count, Argument generator) {
    GcSubset permutation = draw_permutation(py, (Argument){0}, count, generator);
    return list_permutation(py, &permutation, count);
}

// Shares are rounded down, and the first parts take one each of what is left.
static const Scalar **part_lengths(Python *py, Value dataset, ValueList lengths) {
    Arena *arena = py->arena;
    const Scalar **parts = NEW_ARRAY(arena, const Scalar *, lengths.count);
    const Scalar *whole = py_scalar(py, py_length(py, dataset), "the length"), *left = whole;
    double sum = 0;
    for (int at = 0; at < lengths.count; at++) {
        const Scalar *part = parts[at] = py_scalar(py, lengths.items[at], "a length");
        for (ScalarKind kind = SCALAR_EPOCHS; kind < SCALAR_ADD; kind++)
            if (kind == SCALAR_TRAIN_SAMPLES ? !dataset_has_lengths(py, dataset, part)
                                             : scalar_uses(part, kind))
                py_refuse(py, "the lengths may depend only on that of the data set that is split; "
                              "give shares, such as [0.9, 0.1]");
        sum += part->kind == SCALAR_CONSTANT && part->value >= 0 ? part->value : 2;
    }
    if (fabs(sum - 1) > 1e-9)
        return parts;
    for (int at = 0; at < lengths.count; at++) {
        parts[at] =
            scalar_unary(arena, SCALAR_FLOOR, scalar_binary(arena, SCALAR_MUL, whole, parts[at]));
        left = scalar_binary(arena, SCALAR_SUB, left, parts[at]);
    }
    for (int at = 0; at < lengths.count; at++)
        parts[at] = scalar_binary(
            arena, SCALAR_ADD, parts[at],
            scalar_binary(arena, SCALAR_LESS_EQUAL, scalar_constant(arena, at + 1), left));
    return parts;
}

static Value random_split(Python *py, const Call *call) {
    enum { MOST_PARTS = 32 };
    Arena *arena = py->arena;
    Span span = py->at.span;
    dataset_base(py, py_argument(call, "dataset"));
    py->at.span = call->spans[1];
    ValueList lengths = py_collect(py, ARG(1));
    if (lengths.count < 1 || lengths.count > MOST_PARTS)
        py_refuse(py, "random_split takes from 1 to %d lengths", MOST_PARTS);
    const Scalar **parts = part_lengths(py, ARG(0), lengths);
    GcSubset permutation =
        draw_permutation(py, py_argument(call, "dataset"), 0, py_argument(call, "generator"));
    py->at.span = span;

    GcSubset *subsets = NEW_ARRAY(arena, GcSubset, lengths.count);
    const Scalar *end = scalar_constant(arena, 0);
    Value result = py_list(py), order = NONE, whole = py_length(py, ARG(0));
    if (torch_of(py)->data->counting && whole.kind == VALUE_INT)
        order = list_permutation(py, &permutation, (int32_t)whole.integer);
    for (int at = 0; at < lengths.count; at++) {
        subsets[at] = permutation;
        const Scalar *first = end;
        subsets[at].first = split_bound(end);
        subsets[at].end = split_bound(end = scalar_binary(arena, SCALAR_ADD, end, parts[at]));
        Value indices = native_unknown_data(py, call);
        if (!is_none(order) && end->kind == SCALAR_CONSTANT && first->value >= 0 &&
            first->value <= end->value && end->value <= order.list->values.count)
            indices = py_sequence(py, VALUE_LIST, order.list->values.items + (int)first->value,
                                  (int)(end->value - first->value));
        Value subset = PY_CALL(py, CLASS_VALUE(torch_of(py)->data->subset), ARG(0), indices);
        dataset_data(subset)->part = &subsets[at];
        dataset_data(subset)->is_later_part = at > 0;
        if (parts[at]->kind == SCALAR_CONSTANT)
            dataset_data(subset)->length = parts[at];
        py_append(py, result, subset);
    }
    for (int at = 0; at < lengths.count; at++)
        subsets[at].total = split_bound(end);
    return result;
}

static Value generator_seed(Python *py, const Call *call) {
    GeneratorData *state = ARG(0).instance->data = NEW(py->arena, GeneratorData);
    state->seed = VARIANT ? (uint64_t)py_int(py, ARG(1), "the seed") : DEFAULT_GENERATOR_SEED;
    return VARIANT ? ARG(0) : NONE;
}

void torch_install_random_split(Python *py) {
    static const NativeRow functions[] = {
        {"random_split", "dataset, lengths, generator=None", random_split, 0}};
    static const NativeRow generator[] = {
        {"__init__", "self, device='cpu'", generator_seed, false},
        {"manual_seed", "self, seed", generator_seed, true},
    };
    PY_DEFINE(py, py_native_module(py, "torch.utils.data"), functions, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "torch.utils.data.dataset"), functions, NATIVE_STRICT);

    Class *type = torch_of(py)->data->generator =
        py_native_class(py, py_native_module(py, "torch"), "Generator", NULL);
    type->sealed = type->partial = true;
    PY_METHODS(py, type, generator, NATIVE_STRICT);
}
