// Iteration, and the built-ins that make iterators.
#include "frontend/python/python.h"

Value py_iterator(Python *py, bool (*next)(Python *, Iterator *, Value *), Value source) {
    Iterator *iterator = NEW(py->arena, Iterator);
    iterator->object = py_object(py, py->types[VALUE_ITERATOR]);
    iterator->next = next;
    iterator->source = source;
    return (Value){.kind = VALUE_ITERATOR, .iterator = iterator};
}

static bool sequence_next(Python *py, Iterator *self, Value *item) {
    ValueList values = py_known(py, self->source).list->values;
    if (self->position >= values.count)
        return false;
    *item = values.items[self->position++];
    return true;
}

static bool range_next(Python *py, Iterator *self, Value *item) {
    (void)py;
    const Range *range = self->source.range;
    if (self->position >= range_length(range))
        return false;
    uint64_t offset = (uint64_t)self->position++ * (uint64_t)range->step;
    *item = INT_VALUE((int64_t)((uint64_t)range->start + offset));
    return true;
}

static bool dict_next(Python *py, Iterator *self, Value *item) {
    View view =
        self->source.kind == VALUE_VIEW ? *self->source.view : (View){self->source.dict, VIEW_KEYS};
    py_known(py, DICT_VALUE(view.dict));
    while (self->position < view.dict->entries.count) {
        Entry entry = view.dict->entries.items[self->position++];
        py_spend(py, entry.removed);
        if (entry.removed)
            continue;
        *item = view.part == VIEW_KEYS     ? entry.key
                : view.part == VIEW_VALUES ? entry.value
                                           : PY_TUPLE(py, entry.key, entry.value);
        return true;
    }
    return false;
}

typedef struct {
    Iterator *iterator;
    Value item;
} ProtocolStep;

static void protocol_step(Python *py, void *argument) {
    ProtocolStep *step = argument;
    Value source = step->iterator->source;
    if (!py_call_special(py, source, "__next__", NULL, 0, &step->item))
        step->item = py_call_method(py, source, "__getitem__",
                                    VALUES(INT_VALUE(step->iterator->position++)));
}

// Over an instance with __next__, or else __getitem__.
static bool protocol_next(Python *py, Iterator *self, Value *item) {
    ProtocolStep step = {self, NONE};
    Failure *failure = py_attempt(py, protocol_step, &step);
    if (failure && !py_failed_with(py, failure, self->position ? "IndexError" : "StopIteration"))
        py_throw(py, failure);
    *item = step.item;
    return !failure;
}

static Value iterate_instance(Python *py, Value instance) {
    Value source = instance;
    bool has_iter = py_call_special(py, instance, "__iter__", NULL, 0, &source);
    source = py_known(py, source);
    if (source.kind == VALUE_ITERATOR)
        return source;
    if (!py_class_attribute(py, py_type(py, source), has_iter ? "__next__" : "__getitem__"))
        py_raise(py, "TypeError", "'%s' object is not iterable", py_type_name(py, instance));
    return py_iterator(py, protocol_next, source);
}

static Value iterate_list(Python *py, ValueList items) {
    return py_iterator(py, sequence_next, py_sequence(py, VALUE_TUPLE, items.items, items.count));
}

Value py_iterate(Python *py, Value iterable) {
    iterable = py_known(py, iterable);
    switch (iterable.kind) {
    case VALUE_ITERATOR:
        return iterable;
    case VALUE_TUPLE:
    case VALUE_LIST:
        return py_iterator(py, sequence_next, iterable);
    case VALUE_STR:
        return iterate_list(py, py_characters(py, iterable));
    case VALUE_RANGE:
        return py_iterator(py, range_next, iterable);
    case VALUE_SET:
        if (iterable.dict->count > 1)
            py_depend(py, py_unknown(py, "a set has no fixed order; use sorted(), or a list"));
        return py_iterator(py, dict_next, iterable);
    case VALUE_DICT:
    case VALUE_VIEW:
        return py_iterator(py, dict_next, iterable);
    default:
        return iterate_instance(py, iterable);
    }
}

bool py_next(Python *py, Value iterator, Value *item) {
    py_changing(py, py_known(py, iterator));
    py_enter(py);
    if (py->host.preview)
        py->host.preview(py, iterator);
    bool found = iterator.iterator->next(py, iterator.iterator, item);
    py_leave(py);
    return found;
}

static void walk_start(Python *py, void *argument) {
    Walk *walk = argument;
    walk->source = py_iterate(py, walk->source);
    walk->started = true;
}

bool py_start_walk(Python *py, Walk *walk) {
    if (!walk->started && !walk->unknown)
        walk->unknown = py_lazily(py, walk_start, walk);
    return walk->started;
}

static void walk_step(Python *py, void *argument) {
    Walk *walk = argument;
    walk->has_item = py_next(py, walk->source, &walk->item);
}

bool py_walk(Python *py, Walk *walk) {
    if (py_start_walk(py, walk))
        walk->unknown = py_lazily(py, walk_step, walk);
    if (walk->unknown)
        walk->item = py_unknown_among(py, walk->unknown, walk->source);
    return walk->unknown || walk->has_item;
}

static ValueList drain(Python *py, Value iterator) {
    ValueList items = {0};
    if (!py_drain_generator(py, iterator, &items))
        for (Value item; py_next(py, iterator, &item);)
            PUSH(py->arena, items, item);
    return items;
}

ValueList py_collect(Python *py, Value iterable) {
    return drain(py, py_iterate(py, iterable));
}

ValueList py_collect_unordered(Python *py, Value iterable) {
    return iterable.kind == VALUE_SET ? drain(py, py_iterator(py, dict_next, iterable))
                                      : py_collect(py, iterable);
}

static Value builtin_iter(Python *py, const Call *call) {
    return py_iterate(py, ARG(0));
}

static Value builtin_next(Python *py, const Call *call) {
    Value item, iterator = py_known(py, ARG(0));
    if (iterator.kind != VALUE_ITERATOR &&
        !py_class_attribute(py, py_type(py, iterator), "__next__"))
        py_raise(py, "TypeError", "'%s' object is not an iterator", py_type_name(py, iterator));
    if (iterator.kind != VALUE_ITERATOR)
        iterator = py_iterator(py, protocol_next, iterator);
    if (py_next(py, iterator, &item))
        return item;
    if (!is_given(ARG(1)))
        py_raise(py, "StopIteration", "%s", "");
    return ARG(1);
}

// The sources of the iterators below are tuples: an option, then the iterators that they read.
static Value combine(Python *py, bool (*next)(Python *, Iterator *, Value *), Value option,
                     ValueList iterables) {
    Value source = PY_TUPLE(py, option);
    FOR_EACH (iterable, iterables)
        py_append(py, source, py_iterate(py, iterable));
    return py_iterator(py, next, source);
}

static Value source_part(const Iterator *self, int64_t at) {
    return self->source.list->values.items[at];
}

// Stops at the first source that has ended, and returns how many gave an item.
static int next_of_each(Python *py, const Iterator *self, Value *items) {
    *items = py_sequence(py, VALUE_TUPLE, NULL, 0);
    Value item;
    for (int at = 1;
         at < self->source.list->values.count && py_next(py, source_part(self, at), &item); at++)
        py_append(py, *items, item);
    return items->list->values.count;
}

static bool zip_next(Python *py, Iterator *self, Value *item) {
    int sources = self->source.list->values.count - 1, taken = next_of_each(py, self, item);
    if (taken == sources)
        return sources > 0;
    bool strict = py_truth(py, source_part(self, 0)), uneven = taken > 0;
    for (int at = 2; strict && !uneven && at <= sources; at++)
        uneven = py_next(py, source_part(self, at), item);
    if (strict && uneven)
        py_raise(py, "ValueError", "zip() arguments differ in length");
    return false;
}

static bool map_next(Python *py, Iterator *self, Value *item) {
    Value items;
    if (next_of_each(py, self, &items) < self->source.list->values.count - 1)
        return false;
    *item = py_call_values(py, source_part(self, 0), items.list->values.items,
                           items.list->values.count);
    return true;
}

static bool filter_next(Python *py, Iterator *self, Value *item) {
    Value test = source_part(self, 0);
    while (py_next(py, source_part(self, 1), item))
        if (py_truth(py, is_none(test) ? *item : PY_CALL(py, test, *item)))
            return true;
    return false;
}

static bool enumerate_next(Python *py, Iterator *self, Value *item) {
    if (!py_next(py, source_part(self, 1), item))
        return false;
    Value index = py_binary(py, BINARY_ADD, source_part(self, 0), INT_VALUE(self->position++));
    *item = PY_TUPLE(py, index, *item);
    return true;
}

bool py_is_enumeration(Python *py, Value iterator, Value *source, Value *index) {
    const Iterator *self = iterator.iterator;
    if (self->next != enumerate_next)
        return false;
    *source = source_part(self, 1);
    *index = py_binary(py, BINARY_ADD, source_part(self, 0), INT_VALUE(self->position));
    return true;
}

int64_t py_range_rounds(Value iterator) {
    const Iterator *self = iterator.iterator;
    return self->next == range_next ? range_length(self->source.range) : -1;
}

static bool chain_next(Python *py, Iterator *self, Value *item) {
    for (; self->position + 1 < self->source.list->values.count; self->position++)
        if (py_next(py, source_part(self, self->position + 1), item))
            return true;
    return false;
}

static Value builtin_zip(Python *py, const Call *call) {
    return combine(py, zip_next, ARG(1), ARG(0).list->values);
}

static Value builtin_map(Python *py, const Call *call) {
    return combine(py, map_next, ARG(0), ARG(1).list->values);
}

static Value builtin_filter(Python *py, const Call *call) {
    return combine(py, filter_next, ARG(0), (ValueList){&ARG(1), 1, 1});
}

static Value builtin_enumerate(Python *py, const Call *call) {
    return combine(py, enumerate_next, ARG(1), (ValueList){&ARG(0), 1, 1});
}

static Value itertools_chain(Python *py, const Call *call) {
    return combine(py, chain_next, NONE, ARG(0).list->values);
}

static Value itertools_pairwise(Python *py, const Call *call) {
    ValueList items = py_collect(py, ARG(0)), pairs = {0};
    for (int at = 1; at < items.count; at++)
        PUSH(py->arena, pairs, PY_TUPLE(py, items.items[at - 1], items.items[at]));
    return iterate_list(py, pairs);
}

static Value builtin_reversed(Python *py, const Call *call) {
    if (ARG(0).kind == VALUE_ITERATOR)
        py_raise(py, "TypeError", "an iterator is not reversible");
    ValueList items = py_collect(py, ARG(0)), reversed = {0};
    for (int at = items.count - 1; at >= 0; at--)
        PUSH(py->arena, reversed, items.items[at]);
    return iterate_list(py, reversed);
}

void py_install_iterators(Python *py) {
    static const NativeRow builtins[] = {
        {"iter", "iterable, /", builtin_iter, 0},
        {"next", "iterator, default=..., /", builtin_next, 0},
        {"zip", "*iterables, strict=False", builtin_zip, 0},
        {"map", "function, /, *iterables", builtin_map, 0},
        {"filter", "function, iterable, /", builtin_filter, 0},
        {"enumerate", "iterable, start=0", builtin_enumerate, 0},
        {"reversed", "sequence, /", builtin_reversed, 0},
    };
    static const NativeRow itertools[] = {
        {"chain", "*iterables", itertools_chain, 0},
        {"pairwise", "iterable, /", itertools_pairwise, 0},
    };
    PY_DEFINE(py, py->builtins, builtins, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "itertools"), itertools, NATIVE_PURE);
}
