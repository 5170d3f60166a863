// Making values, comparing them, and the hash table behind dicts, sets and namespaces.
#include "frontend/python/python.h"

#include <math.h>
#include <string.h>

Value py_str(const char *text) {
    return (Value){.kind = VALUE_STR, .length = (int)strlen(text), .text = text};
}

Value py_str_copy(Python *py, const char *text, size_t length) {
    py_reserve(py, (int64_t)length, 1);
    const char *copy = arena_strndup(py->arena, text, length);
    return (Value){.kind = VALUE_STR, .length = (int)length, .text = copy};
}

Value py_str_of_text(const Text *text) {
    return (Value){.kind = VALUE_STR, .length = (int)text->length, .text = text_string(text)};
}

Object py_object(Python *py, Class *type) {
    return (Object){.type = type, .birth = ++py->births};
}

Value py_sequence(Python *py, ValueKind kind, const Value *items, int count) {
    py_reserve(py, count, sizeof(Value));
    List *list = NEW(py->arena, List);
    list->object = py_object(py, py->types[kind]);
    if (count) {
        list->values = (ValueList){NEW_ARRAY(py->arena, Value, count), count, count};
        memcpy(list->values.items, items, sizeof(Value) * (size_t)count);
    }
    return (Value){.kind = kind, .list = list};
}

Value py_list(Python *py) {
    return py_sequence(py, VALUE_LIST, NULL, 0);
}

void py_append(Python *py, Value list, Value item) {
    PUSH(py->arena, list.list->values, item);
}

Dict *py_dict(Python *py) {
    Dict *dict = NEW(py->arena, Dict);
    dict->object = py_object(py, py->types[VALUE_DICT]);
    return dict;
}

Value py_set(Python *py) {
    Dict *set = py_dict(py);
    set->object.type = py->types[VALUE_SET];
    return (Value){.kind = VALUE_SET, .dict = set};
}

int64_t range_length(const Range *range) {
    bool rising = range->step > 0;
    if (rising ? range->start >= range->stop : range->start <= range->stop)
        return 0;
    uint64_t start = (uint64_t)range->start, stop = (uint64_t)range->stop;
    uint64_t step = rising ? (uint64_t)range->step : -(uint64_t)range->step;
    uint64_t last = ((rising ? stop - start : start - stop) - 1) / step;
    return last >= INT64_MAX ? INT64_MAX : (int64_t)last + 1;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ (hash >> 29);
}

static uint64_t hash_of(Python *py, Value value) {
    value = py_known(py, value);
    uint64_t hash = 1;
    Value custom;
    switch (value.kind) {
    case VALUE_STR:
        py->steps += value.length / 64;
        for (int at = 0; at < value.length; at++)
            hash = mix(hash, (unsigned char)value.text[at]);
        return hash;
    case VALUE_FLOAT: // equal numbers hash alike
        if (value.real == floor(value.real) && fabs(value.real) < 0x1p63)
            return mix(hash, (uint64_t)(int64_t)value.real);
        break;
    case VALUE_TUPLE:
        py_enter(py);
        FOR_EACH (item, value.list->values)
            hash = mix(hash, hash_of(py, item));
        py_leave(py);
        return hash;
    case VALUE_RANGE:
    case VALUE_BOUND:
        return hash;
    case VALUE_LIST:
    case VALUE_DICT:
    case VALUE_SET:
        py_raise(py, "TypeError", "unhashable type: '%s'", py_type_name(py, value));
    default:
        if (py_call_special(py, value, "__hash__", NULL, 0, &custom))
            return mix(hash, (uint64_t)py_int(py, custom, "a hash"));
    }
    return mix(hash, (uint64_t)value.integer);
}

static Entry *find_entry(Python *py, const Dict *dict, Value key, uint64_t hash) {
    if (!dict->slot_count)
        return NULL;
    uint64_t mask = (uint64_t)dict->slot_count - 1;
    for (uint64_t slot = hash & mask; dict->slots[slot]; slot = (slot + 1) & mask) {
        Entry *entry = &dict->entries.items[dict->slots[slot] - 1];
        if (entry->hash == hash && !entry->removed &&
            (py_identical(entry->key, key) || py_equal(py, entry->key, key)))
            return entry;
        py->steps += entry->hash == hash;
    }
    return NULL;
}

Value *dict_find(Python *py, const Dict *dict, Value key) {
    Entry *entry = find_entry(py, dict, key, hash_of(py, key));
    return entry ? &entry->value : NULL;
}

Value *dict_find_name(Python *py, const Dict *dict, const char *name) {
    return dict_find(py, dict, py_str(name));
}

static void link_entry(Dict *dict, int index) {
    uint64_t mask = (uint64_t)dict->slot_count - 1;
    uint64_t slot = dict->entries.items[index].hash & mask;
    while (dict->slots[slot])
        slot = (slot + 1) & mask;
    dict->slots[slot] = index + 1;
}

void dict_set(Python *py, Dict *dict, Value key, Value value) {
    uint64_t hash = hash_of(py, key);
    Entry *entry = find_entry(py, dict, key, hash);
    if (entry) {
        entry->value = value;
        return;
    }
    if (2 * dict->entries.count >= dict->slot_count) {
        dict->slot_count = dict->slot_count ? 2 * dict->slot_count : 8;
        dict->slots = NEW_ARRAY(py->arena, int, dict->slot_count);
        for (int index = 0; index < dict->entries.count; index++)
            if (!dict->entries.items[index].removed)
                link_entry(dict, index);
    }
    PUSH(py->arena, dict->entries, (Entry){key, value, hash, false});
    link_entry(dict, dict->entries.count - 1);
    dict->count++;
}

bool dict_remove(Python *py, Dict *dict, Value key) {
    Entry *entry = find_entry(py, dict, key, hash_of(py, key));
    if (entry) {
        entry->removed = true;
        dict->count--;
    }
    return entry != NULL;
}

bool py_identical(Value a, Value b) {
    if (a.kind != b.kind)
        return false;
    if (a.kind == VALUE_STR)
        return a.length == b.length && !memcmp(a.text, b.text, (size_t)a.length);
    return a.kind <= VALUE_NOT_IMPLEMENTED || a.integer == b.integer;
}

static bool same_item(Python *py, Value a, Value b) {
    return py_identical(a, b) || py_equal(py, a, b);
}

static bool equal_sequences(Python *py, ValueList a, ValueList b) {
    if (a.count != b.count)
        return false;
    for (int at = 0; at < a.count; at++)
        if (!same_item(py, a.items[at], b.items[at]))
            return false;
    return true;
}

static bool equal_dicts(Python *py, Value a, Value b) {
    if (a.dict->count != b.dict->count)
        return false;
    FOR_EACH_ENTRY(entry, a.dict) {
        Value *other = dict_find(py, b.dict, entry.key);
        if (!other || !same_item(py, entry.value, *other))
            return false;
    }
    if (a.object->type == py->ordered_dict_type && b.object->type == py->ordered_dict_type)
        return equal_sequences(py, py_collect(py, a), py_collect(py, b));
    return true;
}

static bool equal_ranges(const Range *a, const Range *b) {
    int64_t length = range_length(a);
    return length == range_length(b) && (length < 1 || a->start == b->start) &&
           (length < 2 || a->step == b->step);
}

static bool equal_known(Python *py, Value a, Value b) {
    Value answer;
    if ((py_call_special(py, a, "__eq__", &b, 1, &answer) &&
         answer.kind != VALUE_NOT_IMPLEMENTED) ||
        (py_call_special(py, b, "__eq__", &a, 1, &answer) && answer.kind != VALUE_NOT_IMPLEMENTED))
        return py_truth(py, answer);
    if (is_integer(a) && is_integer(b))
        return a.integer == b.integer;
    if (is_number(a) && is_number(b))
        return (is_integer(a) ? (long double)a.integer : a.real) ==
               (is_integer(b) ? (long double)b.integer : b.real);
    if (a.kind == VALUE_VIEW || b.kind == VALUE_VIEW)
        py_depend(py, py_unknown(py, "comparing a dict view is not supported; make it a list"));
    if (a.kind != b.kind)
        return false;
    py_spend(py, a.kind == VALUE_STR ? a.length / 64 : 0);
    switch (a.kind) {
    case VALUE_SLICE:
    case VALUE_TUPLE:
    case VALUE_LIST:
        return equal_sequences(py, a.list->values, b.list->values);
    case VALUE_DICT:
    case VALUE_SET:
        return equal_dicts(py, a, b);
    case VALUE_RANGE:
        return equal_ranges(a.range, b.range);
    case VALUE_BOUND:
        return a.bound == b.bound ||
               (a.bound->arguments.count == 1 && b.bound->arguments.count == 1 &&
                py_identical(a.bound->callee, b.bound->callee) &&
                py_identical(a.bound->arguments.items[0].value, b.bound->arguments.items[0].value));
    default:
        return py_identical(a, b);
    }
}

bool py_surely_differ(const Python *py, Value a, Value b) {
    return is_unknown(a) != is_unknown(b) && py_is_distinct(py, is_unknown(a) ? a : b);
}

bool py_equal(Python *py, Value a, Value b) {
    if (py_surely_differ(py, a, b))
        return false;
    if (a.kind == VALUE_SYMBOL && b.kind == VALUE_SYMBOL &&
        scalar_equal(a.symbol->scalar, b.symbol->scalar))
        return true;
    py_enter(py);
    a = py_known(py, a);
    bool equal = equal_known(py, a, py_known(py, b));
    py_leave(py);
    return equal;
}
