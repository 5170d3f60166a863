// The constructors and methods of tuple, list, dict and set.
#include "frontend/python/reflection.h"

#include <string.h>

typedef struct {
    Value key, item;
} Keyed;

static void merge_sort(Python *py, Keyed *items, Keyed *spare, int count, bool reverse) {
    if (count < 2)
        return;
    int half = count / 2, left = 0, right = half;
    merge_sort(py, items, spare, half, reverse);
    merge_sort(py, items + half, spare, count - half, reverse);
    for (int at = 0; at < count; at++) {
        bool from_right =
            left == half ||
            (right < count &&
             py_truth(py, py_compare(py, COMPARE_LT, items[reverse ? left : right].key,
                                     items[reverse ? right : left].key)));
        spare[at] = items[from_right ? right++ : left++];
    }
    memcpy(items, spare, sizeof(Keyed) * (size_t)count);
}

void py_sort(Python *py, ValueList items, Value key, bool reverse) {
    Keyed *keyed = NEW_ARRAY(py->arena, Keyed, 2 * items.count);
    for (int at = 0; at < items.count; at++) {
        Value item = items.items[at];
        keyed[at] = (Keyed){is_none(key) ? item : PY_CALL(py, key, item), item};
    }
    merge_sort(py, keyed, keyed + items.count, items.count, reverse);
    for (int at = 0; at < items.count; at++)
        items.items[at] = keyed[at].item;
}

static Value new_sequence(Python *py, const Call *call) {
    ValueList items = py_collect(py, ARG(0));
    return py_sequence(py, VARIANT, items.items, items.count);
}

// The variant is the kind. A dict starts empty, for its __init__ to fill.
static Value new_of_subclass(Python *py, const Call *call) {
    Class *base = py->types[VARIANT];
    if (py_known(py, ARG(0)).kind != VALUE_CLASS || !py_is_subclass(ARG(0).type, base))
        py_raise(py, "TypeError", "%s.__new__ cannot make %s", base->name, py_describe(py, ARG(0)));
    ValueList items = VARIANT == VALUE_TUPLE ? py_collect(py, ARG(1)) : (ValueList){0};
    Value made = VARIANT == VALUE_TUPLE ? py_sequence(py, VALUE_TUPLE, items.items, items.count)
                                        : DICT_VALUE(py_dict(py));
    made.object->type = ARG(0).type;
    return made;
}

static Value new_slice(Python *py, const Call *call) {
    return is_given(ARG(1)) ? py_sequence(py, VALUE_SLICE, call->values, 3)
                            : py_sequence(py, VALUE_SLICE, VALUES(NONE, ARG(0), NONE));
}

static int position_of(Python *py, Value sequence, Value item) {
    for (int at = 0; at < sequence.list->values.count; at++)
        if (py_equal(py, sequence.list->values.items[at], item))
            return at;
    py_raise(py, "ValueError", "%s is not in the %s", py_describe(py, item),
             py_type_name(py, sequence));
}

static Value sequence_index(Python *py, const Call *call) {
    return INT_VALUE(position_of(py, ARG(0), ARG(1)));
}

static Value sequence_count(Python *py, const Call *call) {
    int count = 0;
    FOR_EACH (item, ARG(0).list->values)
        count += py_equal(py, item, ARG(1));
    return INT_VALUE(count);
}

static Value list_append(Python *py, const Call *call) {
    py_append(py, ARG(0), ARG(1));
    return NONE;
}

static Value list_extend(Python *py, const Call *call) {
    ValueList items = py_collect(py, ARG(1));
    py_splice(py, ARG(0), ARG(0).list->values.count, 0, items);
    return NONE;
}

static Value list_insert(Python *py, const Call *call) {
    py_int(py, ARG(1), "the index");
    py_set_item(py, ARG(0), py_sequence(py, VALUE_SLICE, VALUES(ARG(1), ARG(1), NONE)),
                PY_TUPLE(py, ARG(2)));
    return NONE;
}

static Value list_pop(Python *py, const Call *call) {
    int at = (int)py_index(py, ARG(1), ARG(0).list->values.count, "pop");
    Value item = ARG(0).list->values.items[at];
    py_splice(py, ARG(0), at, 1, (ValueList){0});
    return item;
}

static Value list_remove(Python *py, const Call *call) {
    py_delete_item(py, ARG(0), INT_VALUE(position_of(py, ARG(0), ARG(1))));
    return NONE;
}

static Value list_clear(Python *py, const Call *call) {
    py_splice(py, ARG(0), 0, ARG(0).list->values.count, (ValueList){0});
    return NONE;
}

static Value list_reverse(Python *py, const Call *call) {
    Value backwards = py_sequence(py, VALUE_SLICE, VALUES(NONE, NONE, INT_VALUE(-1)));
    py_set_item(py, ARG(0), backwards, ARG(0));
    return NONE;
}

static Value list_sort(Python *py, const Call *call) {
    py_sort(py, ARG(0).list->values, ARG(1), py_truth(py, ARG(2)));
    return NONE;
}

void py_update(Python *py, Dict *dict, Value source) {
    source = py_known(py, source);
    if (source.kind == VALUE_DICT) {
        py_spend(py, source.dict->entries.count);
        FOR_EACH_ENTRY(entry, source.dict)
        dict_set(py, dict, entry.key, entry.value);
        return;
    }
    ValueList pairs = py_collect(py, source);
    FOR_EACH (item, pairs) {
        ValueList pair = py_collect(py, item);
        if (pair.count != 2)
            py_raise(py, "ValueError", "a dict is made of pairs, not of %d items", pair.count);
        dict_set(py, dict, pair.items[0], pair.items[1]);
    }
}

static Value new_dict(Python *py, const Call *call) {
    Dict *dict = py_dict(py);
    if (VARIANT)
        dict->object.type = py->ordered_dict_type;
    py_update(py, dict, ARG(0));
    py_update(py, dict, ARG(1));
    return DICT_VALUE(dict);
}

static Value dict_copy(Python *py, const Call *call) {
    Class *type = ARG(0).object->type;
    bool is_plain = ARG(0).kind == VALUE_DICT && !type->sealed; // a subclass's copy is a plain dict
    return PY_CALL(py, CLASS_VALUE(is_plain ? py->types[VALUE_DICT] : type), ARG(0));
}

enum { ITEM_GET, ITEM_SET, ITEM_DELETE };

static Value dict_item(Python *py, const Call *call) {
    if (VARIANT == ITEM_GET)
        return py_get_item(py, ARG(0), ARG(1));
    if (VARIANT == ITEM_SET)
        py_set_item(py, ARG(0), ARG(1), ARG(2));
    else
        py_delete_item(py, ARG(0), ARG(1));
    return NONE;
}

static Value dict_view(Python *py, const Call *call) {
    View *view = NEW(py->arena, View);
    *view = (View){ARG(0).dict, VARIANT};
    return (Value){.kind = VALUE_VIEW, .view = view};
}

static Value dict_get(Python *py, const Call *call) {
    Value *found = dict_find(py, ARG(0).dict, ARG(1));
    return found ? *found : ARG(2);
}

static Value dict_update(Python *py, const Call *call) {
    py_update(py, ARG(0).dict, ARG(1));
    py_update(py, ARG(0).dict, ARG(2));
    return NONE;
}

static Value dict_setdefault(Python *py, const Call *call) {
    Value value = dict_get(py, call);
    dict_set(py, ARG(0).dict, ARG(1), value);
    return value;
}

static Value dict_pop(Python *py, const Call *call) {
    Value value = is_given(ARG(2)) ? dict_get(py, call) : py_get_item(py, ARG(0), ARG(1));
    dict_remove(py, ARG(0).dict, ARG(1));
    return value;
}

static Value dict_popitem(Python *py, const Call *call) {
    ValueList keys = py_collect(py, ARG(0));
    if (!keys.count)
        py_raise(py, "KeyError", "the dict is empty");
    py_spend(py, keys.count / 16);
    Value key = keys.items[py_truth(py, ARG(1)) ? keys.count - 1 : 0];
    return PY_TUPLE(py, key, py_call_method(py, ARG(0), "pop", &key, 1));
}

static Value dict_fromkeys(Python *py, const Call *call) {
    Value dict = py_call_values(py, ARG(0), NULL, 0);
    ValueList keys = py_collect(py, ARG(1));
    FOR_EACH (key, keys)
        py_set_item(py, dict, key, ARG(2));
    return dict;
}

static Value dict_clear(Python *py, const Call *call) {
    (void)py;
    *ARG(0).dict = (Dict){.object = *ARG(0).object};
    return NONE;
}

static void add_all(Python *py, Value set, Value iterable) {
    ValueList items = py_collect_unordered(py, iterable);
    FOR_EACH (item, items)
        dict_set(py, set.dict, item, NONE);
}

static Value set_of(Python *py, Value iterable) {
    Value set = py_set(py);
    add_all(py, set, iterable);
    return set;
}

Value py_set_operation(Python *py, BinaryOperator op, Value a, Value b) {
    Value result = py_set(py);
    py_spend(py, a.dict->entries.count + b.dict->entries.count);
    FOR_EACH_ENTRY(entry, a.dict)
    if (op == BINARY_BIT_OR || (dict_find(py, b.dict, entry.key) != NULL) == (op == BINARY_BIT_AND))
        dict_set(py, result.dict, entry.key, NONE);
    FOR_EACH_ENTRY(entry, b.dict)
    if ((op == BINARY_BIT_OR || op == BINARY_BIT_XOR) && !dict_find(py, a.dict, entry.key))
        dict_set(py, result.dict, entry.key, NONE);
    return result;
}

static Value new_set(Python *py, const Call *call) {
    return set_of(py, ARG(0));
}

static Value set_combine(Python *py, const Call *call) {
    return py_set_operation(py, VARIANT, ARG(0), set_of(py, ARG(1)));
}

static Value set_compare(Python *py, const Call *call) {
    return py_compare(py, VARIANT, ARG(0), set_of(py, ARG(1)));
}

static Value set_add(Python *py, const Call *call) {
    dict_set(py, ARG(0).dict, ARG(1), NONE);
    return NONE;
}

static Value set_update(Python *py, const Call *call) {
    add_all(py, ARG(0), ARG(1));
    return NONE;
}

static Value set_remove(Python *py, const Call *call) {
    if (!dict_remove(py, ARG(0).dict, ARG(1)) && VARIANT)
        py_raise(py, "KeyError", "%s", py_describe(py, ARG(1)));
    return NONE;
}

static void install_sequences(Python *py) {
    static const NativeRow constructors[] = {
        {"tuple", "iterable=(), /", new_sequence, VALUE_TUPLE},
        {"list", "iterable=(), /", new_sequence, VALUE_LIST},
        {"slice", "start, stop=..., step=None, /", new_slice, VALUE_SLICE},
    };
    static const NativeRow readers[] = {
        {"index", "self, item, /", sequence_index, 0},
        {"count", "self, item, /", sequence_count, 0},
    };
    static const NativeRow copy[] = {{"copy", "self", new_sequence, VALUE_LIST}};
    static const NativeRow mutators[] = {
        {"append", "self, item, /", list_append, 0},
        {"extend", "self, iterable, /", list_extend, 0},
        {"insert", "self, index, item, /", list_insert, 0},
        {"pop", "self, index=-1, /", list_pop, 0},
        {"remove", "self, item, /", list_remove, 0},
        {"clear", "self", list_clear, 0},
        {"reverse", "self", list_reverse, 0},
        {"sort", "self, *, key=None, reverse=False", list_sort, 0},
    };
    for (int at = 0; at < COUNT_OF(constructors); at++)
        py_define_type(py, py->types[constructors[at].variant], &constructors[at]);
    PY_METHODS(py, py->types[VALUE_TUPLE], readers, NATIVE_PURE);
    PY_METHODS(py, py->types[VALUE_LIST], readers, NATIVE_PURE);
    PY_METHODS(py, py->types[VALUE_LIST], copy, NATIVE_PURE);
    PY_METHODS(py, py->types[VALUE_LIST], mutators, NATIVE_MUTATOR);
}

static void install_dicts(Python *py) {
    static const NativeRow plain = {"dict", "source=(), /, **items", new_dict, false};
    static const NativeRow ordered = {"OrderedDict", "source=(), /, **items", new_dict, true};
    static const NativeRow readers[] = {
        {"keys", "self", dict_view, VIEW_KEYS},
        {"values", "self", dict_view, VIEW_VALUES},
        {"items", "self", dict_view, VIEW_ITEMS},
        {"get", "self, key, default=None, /", dict_get, 0},
        {"copy", "self", dict_copy, 0},
    };
    static const NativeRow mutators[] = {
        {"update", "self, source=(), /, **items", dict_update, 0},
        {"__init__", "self, source=(), /, **items", dict_update, 0},
        {"popitem", "self, last=True", dict_popitem, 0},
        {"setdefault", "self, key, default=None, /", dict_setdefault, 0},
        {"pop", "self, key, default=..., /", dict_pop, 0},
        {"clear", "self", dict_clear, 0},
    };
    Class *dict = py->types[VALUE_DICT];
    py_define_type(py, dict, &plain);
    PY_METHODS(py, dict, readers, NATIVE_PURE);
    PY_METHODS(py, dict, mutators, NATIVE_MUTATOR);
    py->ordered_dict_type =
        py_native_class(py, py_native_module(py, "collections"), ordered.name, dict);
    py->ordered_dict_type->constructor = py_native(py, &ordered, NATIVE_PURE);
}

static void install_sets(Python *py) {
    static const NativeRow constructor = {"set", "iterable=(), /", new_set, 0};
    static const NativeRow readers[] = {
        {"union", "self, other, /", set_combine, BINARY_BIT_OR},
        {"intersection", "self, other, /", set_combine, BINARY_BIT_AND},
        {"difference", "self, other, /", set_combine, BINARY_SUB},
        {"issubset", "self, other, /", set_compare, COMPARE_LT_EQ},
        {"issuperset", "self, other, /", set_compare, COMPARE_GT_EQ},
        {"copy", "self", new_set, 0},
    };
    static const NativeRow mutators[] = {
        {"add", "self, item, /", set_add, 0},
        {"update", "self, iterable, /", set_update, 0},
        {"remove", "self, item, /", set_remove, true},
        {"discard", "self, item, /", set_remove, false},
        {"clear", "self", dict_clear, 0},
    };
    py_define_type(py, py->types[VALUE_SET], &constructor);
    PY_METHODS(py, py->types[VALUE_SET], readers, NATIVE_PURE);
    PY_METHODS(py, py->types[VALUE_SET], mutators, NATIVE_MUTATOR);
}

void py_install_containers(Python *py) {
    static const NativeRow makers[] = {
        {"__new__", "cls, iterable=(), /", new_of_subclass, VALUE_TUPLE}};
    static const NativeRow dict_makers[] = {
        {"__new__", "cls, /, *args, **kwargs", new_of_subclass, VALUE_DICT}};
    static const NativeRow items[] = {
        {"__getitem__", "self, key, /", dict_item, ITEM_GET},
        {"__setitem__", "self, key, value, /", dict_item, ITEM_SET},
        {"__delitem__", "self, key, /", dict_item, ITEM_DELETE},
    };
    static const NativeRow fromkeys = {"fromkeys", "cls, iterable, value=None, /", dict_fromkeys,
                                       0};
    PY_DEFINE(py, py->types[VALUE_TUPLE]->attributes, makers, NATIVE_PURE);
    py_define(py, py->types[VALUE_DICT]->attributes, fromkeys.name,
              py_descriptor(py, DESCRIPTOR_CLASS, py_native(py, &fromkeys, NATIVE_PURE), NONE));
    PY_DEFINE(py, py->types[VALUE_DICT]->attributes, dict_makers, NATIVE_PURE);
    PY_METHODS(py, py->types[VALUE_DICT], items, NATIVE_STRICT);
    install_sequences(py);
    install_dicts(py);
    install_sets(py);
}
