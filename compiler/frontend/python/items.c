// Length, membership, subscripts and slices.
#include "frontend/python/python.h"

#include <string.h>

Value py_length(Python *py, Value value) {
    Value length;
    value = py_current(value.kind == VALUE_VIEW ? DICT_VALUE(value.view->dict) : value);
    if (is_unknown(value))
        return py_derived(py, value.unknown, ALIAS_NOTHING);
    if (value.kind == VALUE_STR) {
        py_spend(py, value.length / 64);
        return INT_VALUE(py_character_count(value));
    }
    if (is_sequence(value))
        return INT_VALUE(value.list->values.count);
    if (value.kind == VALUE_DICT || value.kind == VALUE_SET)
        return INT_VALUE(value.dict->count);
    if (value.kind == VALUE_RANGE)
        return INT_VALUE(range_length(value.range));
    if (!py_call_special(py, value, "__len__", NULL, 0, &length))
        py_raise(py, "TypeError", "object of type '%s' has no len()", py_type_name(py, value));
    return length;
}

int64_t py_index(Python *py, Value index, int64_t length, const char *what) {
    int64_t at = py_int(py, index, "an index");
    if (at < -length || at >= length)
        py_raise(py, "IndexError", "%s index %lld is out of range", what, (long long)at);
    return at < 0 ? at + length : at;
}

// The positions that a slice selects.
static Range slice_range(Python *py, Value slice, int64_t length) {
    const Value *parts = slice.list->values.items;
    int64_t step = is_none(parts[2]) ? 1 : py_int(py, parts[2], "a slice's step");
    if (!step)
        py_raise(py, "ValueError", "slice step cannot be zero");
    int64_t lowest = step > 0 ? 0 : -1, highest = length + lowest;
    int64_t ends[2] = {step > 0 ? lowest : highest, step > 0 ? highest : lowest};
    for (int side = 0; side < 2; side++) {
        if (is_none(parts[side]))
            continue;
        int64_t at = py_int(py, parts[side], "a slice's bound");
        at += at < 0 ? length : 0;
        ends[side] = at < lowest ? lowest : at > highest ? highest : at;
    }
    return (Range){ends[0], ends[1], step};
}

static Value select_items(Python *py, Value sequence, Value index) {
    ValueList values = sequence.list->values;
    if (index.kind != VALUE_SLICE)
        return values.items[py_index(py, index, values.count, py_type_name(py, sequence))];
    Range range = slice_range(py, index, values.count);
    Value result = py_sequence(py, sequence.kind, NULL, 0);
    if (sequence.object->type->sealed) // a part of a named tuple is a plain one
        result.object->type = sequence.object->type;
    for (int64_t at = 0, count = range_length(&range); at < count; at++)
        py_append(py, result, values.items[range.start + at * range.step]);
    return result;
}

static Value range_item(Python *py, const Range *range, int64_t position) {
    Value offset = py_binary(py, BINARY_MUL, INT_VALUE(position), INT_VALUE(range->step));
    return py_binary(py, BINARY_ADD, INT_VALUE(range->start), offset);
}

static Value select_from_range(Python *py, const Range *range, Value index) {
    if (index.kind != VALUE_SLICE)
        return range_item(py, range, py_index(py, index, range_length(range), "range"));
    Range part = slice_range(py, index, range_length(range));
    return PY_CALL(py, CLASS_VALUE(py->types[VALUE_RANGE]), range_item(py, range, part.start),
                   range_item(py, range, part.stop),
                   py_binary(py, BINARY_MUL, INT_VALUE(part.step), INT_VALUE(range->step)));
}

typedef struct {
    Value object, index, value;
} Access;

static _Noreturn void missing_key(Python *py, Value key) {
    py_raise(py, "KeyError", "%s", py_describe(py, key));
}

static void get_item(Python *py, void *argument) {
    Access *access = argument;
    Value object = py_known(py, access->object), index = access->index;
    if (is_sequence(object)) {
        access->value = select_items(py, object, index);
    } else if (object.kind == VALUE_STR) {
        ValueList characters = py_characters(py, object);
        Value part = select_items(
            py, py_sequence(py, VALUE_LIST, characters.items, characters.count), index);
        access->value = is_sequence(part) ? py_call_method(py, py_str(""), "join", &part, 1) : part;
    } else if (object.kind == VALUE_RANGE) {
        access->value = select_from_range(py, object.range, index);
    } else if (object.kind == VALUE_DICT) {
        Value *found = dict_find(py, object.dict, index);
        if (found)
            access->value = *found;
        else if (!py_call_special(py, object, "__missing__", &index, 1, &access->value))
            missing_key(py, index);
    } else if (!py_call_special(py, object, "__getitem__", &index, 1, &access->value)) {
        if (object.kind != VALUE_CLASS)
            py_raise(py, "TypeError", "'%s' object is not subscriptable", py_type_name(py, object));
        access->value = object; // list[int]
    }
}

Value py_get_item(Python *py, Value object, Value index) {
    Access access = {object, index, NONE};
    if (py_offer(py, (Operation){OPERATION_ITEM, 0, object, index, {0}}, &access.value))
        return access.value;
    const Unknown *unknown = py_lazily(py, get_item, &access);
    return unknown ? py_unknown_among(py, unknown, object) : access.value;
}

void py_splice(Python *py, Value list, int at, int removed, ValueList items) {
    ValueList *values = &list.list->values;
    int tail = values->count - at - removed;
    py_spend(py, tail / 64);
    for (int added = removed; added < items.count; added++)
        py_append(py, list, NONE);
    if (tail)
        memmove(values->items + at + items.count, values->items + at + removed,
                sizeof(Value) * (size_t)tail);
    if (items.count)
        memcpy(values->items + at, items.items, sizeof(Value) * (size_t)items.count);
    values->count = at + items.count + tail;
}

static void set_slice(Python *py, Value list, Value slice, ValueList items) {
    Range range = slice_range(py, slice, list.list->values.count);
    int count = (int)range_length(&range);
    if (range.step == 1) {
        py_splice(py, list, (int)range.start, count, items);
        return;
    }
    if (count != items.count)
        py_raise(py, "ValueError", "cannot assign %d items to a slice of %d", items.count, count);
    for (int at = 0; at < count; at++)
        list.list->values.items[range.start + at * range.step] = items.items[at];
}

static void set_item(Python *py, void *argument) {
    Access *access = argument;
    Value object = access->object, index = access->index;
    if (object.kind == VALUE_DICT) {
        dict_set(py, object.dict, index, access->value);
    } else if (index.kind == VALUE_SLICE) {
        set_slice(py, object, index, py_collect(py, access->value));
    } else {
        int64_t at = py_index(py, index, object.list->values.count, "list");
        object.list->values.items[at] = access->value;
    }
}

static void delete_item(Python *py, void *argument) {
    Access *access = argument;
    Value object = access->object, index = access->index;
    if (object.kind == VALUE_DICT) {
        if (!dict_remove(py, object.dict, index))
            missing_key(py, index);
        return;
    }
    int length = object.list->values.count;
    int64_t only = index.kind == VALUE_SLICE ? 0 : py_index(py, index, length, "list");
    Range range =
        index.kind == VALUE_SLICE ? slice_range(py, index, length) : (Range){only, only + 1, 1};
    for (int64_t done = 0, count = range_length(&range); done < count; done++) {
        int64_t last_first = range.step > 0 ? count - 1 - done : done;
        py_splice(py, object, (int)(range.start + last_first * range.step), 1, (ValueList){0});
    }
}

static void change_item(Python *py, Access access, bool is_store) {
    Value object = access.object, ignored;
    if (is_unknown(object)) {
        py_change_unknown(py, object.unknown);
    } else if (object.kind == VALUE_DICT || object.kind == VALUE_LIST) {
        py_changing(py, object);
        const Unknown *unknown = py_lazily(py, is_store ? set_item : delete_item, &access);
        if (unknown)
            py_lose(py, object, py_unknown_among(py, unknown, access.value).unknown);
    } else if (!py_call_special(py, object, is_store ? "__setitem__" : "__delitem__",
                                (Value[]){access.index, access.value}, 1 + is_store, &ignored)) {
        py_raise(py, "TypeError", "'%s' object does not support item %s", py_type_name(py, object),
                 is_store ? "assignment" : "deletion");
    }
}

void py_set_item(Python *py, Value object, Value index, Value value) {
    change_item(py, (Access){object, index, value}, true);
}

void py_delete_item(Python *py, Value object, Value index) {
    change_item(py, (Access){object, index, NONE}, false);
}

bool py_contains(Python *py, Value container, Value item) {
    Value answer;
    container = py_known(py, container);
    if (container.kind == VALUE_STR)
        return py_int(py, py_call_method(py, container, "find", &item, 1), "find") >= 0;
    if (container.kind == VALUE_DICT || container.kind == VALUE_SET)
        return dict_find(py, container.dict, item) != NULL;
    if (py_call_special(py, container, "__contains__", &item, 1, &answer))
        return py_truth(py, answer);
    for (Value iterator = py_iterate(py, container); py_next(py, iterator, &answer);)
        if (py_identical(answer, item) || py_equal(py, answer, item))
            return true;
    return false;
}
