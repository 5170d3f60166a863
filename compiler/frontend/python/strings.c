// The methods of str. Those that need Unicode's tables answer only for ASCII.
#include "frontend/python/python.h"

#include <string.h>

static const char whitespace[] = " \t\n\r\f\v\x1c\x1d\x1e\x1f";

static bool starts_character(char byte) {
    return ((unsigned char)byte & 0xC0) != 0x80;
}

int py_character_count(Value text) {
    int count = 0;
    for (int at = 0; at < text.length; at++)
        count += starts_character(text.text[at]);
    return count;
}

ValueList py_characters(Python *py, Value text) {
    ValueList characters = {0};
    for (int start = 0, end = 1; start < text.length; end++) {
        if (end < text.length && !starts_character(text.text[end]))
            continue;
        PUSH(py->arena, characters, py_str_copy(py, text.text + start, (size_t)(end - start)));
        start = end;
    }
    return characters;
}

static const char *text_argument(Python *py, const Call *call, int at) {
    const char *text = py_text(py, ARG(at), call->native->signature.parameters.items[at].name);
    py_spend(py, ARG(at).length / 64);
    return text;
}

static const char *ascii_argument(Python *py, const Call *call, int at) {
    const char *text = text_argument(py, call, at);
    if (py_character_count(ARG(at)) != ARG(at).length)
        py_depend(py,
                  py_unknown(py, "str.%s is supported for ASCII only", call->native->row->name));
    return text;
}

static bool in_range(char c, char first, char last) {
    return c >= first && c <= last;
}

enum { CASE_LOWER, CASE_UPPER, CASE_CAPITALIZED, CASE_TITLE };

static Value str_change_case(Python *py, const Call *call) {
    char *text = arena_printf(py->arena, "%s", ascii_argument(py, call, 0));
    for (char *c = text; *c; c++) {
        bool upper = VARIANT == CASE_UPPER || (VARIANT >= CASE_CAPITALIZED && c == text) ||
                     (VARIANT == CASE_TITLE && !in_range((char)(c[-1] | ('a' ^ 'A')), 'a', 'z'));
        if (upper ? in_range(*c, 'a', 'z') : in_range(*c, 'A', 'Z'))
            *c ^= 'a' ^ 'A';
    }
    return py_str(text);
}

static Value str_has_case(Python *py, const Call *call) {
    const char *same = VARIANT == CASE_LOWER ? "lower" : "upper",
               *other = VARIANT == CASE_LOWER ? "upper" : "lower";
    return BOOL_VALUE(py_equal(py, ARG(0), py_call_method(py, ARG(0), same, NULL, 0)) &&
                      !py_equal(py, ARG(0), py_call_method(py, ARG(0), other, NULL, 0)));
}

enum { DIGITS = 1, LETTERS = 2 };

static Value str_consists_of(Python *py, const Call *call) {
    const char *text = ascii_argument(py, call, 0);
    for (const char *c = text; *c; c++)
        if (!((VARIANT & DIGITS) && in_range(*c, '0', '9')) &&
            !((VARIANT & LETTERS) && (in_range(*c, 'a', 'z') || in_range(*c, 'A', 'Z'))))
            return BOOL_VALUE(false);
    return BOOL_VALUE(*text);
}

enum { AT_START = 1, AT_END = 2 };

static Value str_strip(Python *py, const Call *call) {
    const char *start = is_none(ARG(1)) ? ascii_argument(py, call, 0) : text_argument(py, call, 0);
    const char *set = is_none(ARG(1)) ? whitespace : ascii_argument(py, call, 1);
    if (VARIANT & AT_START)
        start += strspn(start, set);
    size_t length = strlen(start);
    while ((VARIANT & AT_END) && length && strchr(set, start[length - 1]))
        length--;
    return py_str_copy(py, start, length);
}

static bool has_affix(Python *py, Value text, Value affix, int side) {
    py_text(py, affix, "the affix");
    return affix.length <= text.length &&
           !memcmp(text.text + (side == AT_END ? text.length - affix.length : 0), affix.text,
                   (size_t)affix.length);
}

static Value str_has_affix(Python *py, const Call *call) {
    Value choices = ARG(1).kind == VALUE_TUPLE ? ARG(1) : PY_TUPLE(py, ARG(1));
    FOR_EACH (affix, choices.list->values)
        if (has_affix(py, ARG(0), affix, VARIANT))
            return BOOL_VALUE(true);
    return BOOL_VALUE(false);
}

static Value str_remove_affix(Python *py, const Call *call) {
    int cut = has_affix(py, ARG(0), ARG(1), VARIANT) ? ARG(1).length : 0;
    return py_str_copy(py, ARG(0).text + (VARIANT == AT_START ? cut : 0),
                       (size_t)(ARG(0).length - cut));
}

static Value str_find(Python *py, const Call *call) {
    const char *text = text_argument(py, call, 0),
               *found = strstr(text, text_argument(py, call, 1));
    if (!found && VARIANT)
        py_raise(py, "ValueError", "substring not found");
    Value before = {.kind = VALUE_STR, .length = found ? (int)(found - text) : 0, .text = text};
    return INT_VALUE(found ? py_character_count(before) : -1);
}

static Value split_at(Python *py, const char *text, const char *separator, int64_t most) {
    if (!*separator)
        py_depend(py, py_unknown(py, "an empty separator is not supported"));
    Value parts = py_list(py);
    for (const char *found; most != 0 && (found = strstr(text, separator)); most -= most > 0) {
        py_append(py, parts, py_str_copy(py, text, (size_t)(found - text)));
        text = found + strlen(separator);
    }
    py_append(py, parts, py_str(text));
    return parts;
}

static Value str_split(Python *py, const Call *call) {
    int64_t most = py_int(py, ARG(2), "maxsplit");
    if (!is_none(ARG(1)))
        return split_at(py, text_argument(py, call, 0), text_argument(py, call, 1), most);
    Value parts = py_list(py);
    const char *text = ascii_argument(py, call, 0);
    while (*(text += strspn(text, whitespace))) {
        size_t length = parts.list->values.count == most ? strlen(text) : strcspn(text, whitespace);
        py_append(py, parts, py_str_copy(py, text, length));
        text += length;
    }
    return parts;
}

static Value join(Python *py, Value separator, ValueList parts) {
    Text text = {.arena = py->arena};
    for (int at = 0; at < parts.count; at++) {
        py_text(py, parts.items[at], "an item to join");
        py_reserve(py, 2, (int64_t)text.length + separator.length + parts.items[at].length);
        text_append(&text, separator.text, at ? (size_t)separator.length : 0);
        text_append(&text, parts.items[at].text, (size_t)parts.items[at].length);
    }
    return py_str_of_text(&text);
}

static Value reversed(Python *py, Value sequence) {
    return is_none(sequence)
               ? NONE
               : py_get_item(py, sequence,
                             py_sequence(py, VALUE_SLICE, VALUES(NONE, NONE, INT_VALUE(-1))));
}

static Value split_from(Python *py, int side, Value text, Value separator, Value most) {
    if (side == AT_START)
        return py_known(py, py_call_method(py, text, "split", VALUES(separator, most)));
    Value parts =
        reversed(py, split_from(py, AT_START, reversed(py, text), reversed(py, separator), most));
    for (int at = 0; at < parts.list->values.count; at++)
        parts.list->values.items[at] = reversed(py, parts.list->values.items[at]);
    return parts;
}

static Value str_rsplit(Python *py, const Call *call) {
    return split_from(py, AT_END, ARG(0), ARG(1), ARG(2));
}

static Value str_partition(Python *py, const Call *call) {
    text_argument(py, call, 1);
    ValueList parts = split_from(py, VARIANT, ARG(0), ARG(1), INT_VALUE(1)).list->values;
    if (parts.count == 2)
        return PY_TUPLE(py, parts.items[0], ARG(1), parts.items[1]);
    Value empty = py_str("");
    return VARIANT == AT_START ? PY_TUPLE(py, ARG(0), empty, empty)
                               : PY_TUPLE(py, empty, empty, ARG(0));
}

static Value str_rfind(Python *py, const Call *call) {
    text_argument(py, call, 1);
    ValueList parts = split_from(py, AT_END, ARG(0), ARG(1), INT_VALUE(1)).list->values;
    return INT_VALUE(parts.count == 2 ? py_character_count(parts.items[0]) : -1);
}

static Value str_zfill(Python *py, const Call *call) {
    const char *text = text_argument(py, call, 0);
    int sign = *text == '-' || *text == '+';
    Value width = py_binary(py, BINARY_SUB, ARG(1), INT_VALUE(sign));
    return py_binary(py, BINARY_ADD, py_str_copy(py, text, (size_t)sign),
                     py_call_method(py, py_str(text + sign), "rjust", VALUES(width, py_str("0"))));
}

static Value str_join(Python *py, const Call *call) {
    return join(py, ARG(0), py_collect(py, ARG(1)));
}

static Value str_replace(Python *py, const Call *call) {
    Value parts = split_at(py, text_argument(py, call, 0), text_argument(py, call, 1),
                           py_int(py, ARG(3), "count"));
    return join(py, py_str(text_argument(py, call, 2)), parts.list->values);
}

static Value str_count(Python *py, const Call *call) {
    Value parts = split_at(py, text_argument(py, call, 0), text_argument(py, call, 1), -1);
    return INT_VALUE(parts.list->values.count - 1);
}

static Value str_justify(Python *py, const Call *call) {
    int64_t width = py_int(py, ARG(1), "the width");
    return py_format(py, ARG(0), 0,
                     arena_printf(py->arena, "%s%c%lld", text_argument(py, call, 2), VARIANT,
                                  (long long)(width > 0 ? width : 0)));
}

static Value new_str(Python *py, const Call *call) {
    return py_to_text(py, ARG(0), 's');
}

void py_install_strings(Python *py) {
    static const NativeRow constructor = {"str", "object=''", new_str, 0};
    static const NativeRow methods[] = {
        {"lower", "self", str_change_case, CASE_LOWER},
        {"upper", "self", str_change_case, CASE_UPPER},
        {"capitalize", "self", str_change_case, CASE_CAPITALIZED},
        {"title", "self", str_change_case, CASE_TITLE},
        {"islower", "self", str_has_case, CASE_LOWER},
        {"isupper", "self", str_has_case, CASE_UPPER},
        {"isnumeric", "self", str_consists_of, DIGITS},
        {"isdigit", "self", str_consists_of, DIGITS},
        {"isalpha", "self", str_consists_of, LETTERS},
        {"isalnum", "self", str_consists_of, DIGITS | LETTERS},
        {"strip", "self, chars=None, /", str_strip, AT_START | AT_END},
        {"lstrip", "self, chars=None, /", str_strip, AT_START},
        {"rstrip", "self, chars=None, /", str_strip, AT_END},
        {"startswith", "self, prefix, /", str_has_affix, AT_START},
        {"endswith", "self, suffix, /", str_has_affix, AT_END},
        {"removeprefix", "self, prefix, /", str_remove_affix, AT_START},
        {"removesuffix", "self, suffix, /", str_remove_affix, AT_END},
        {"find", "self, part, /", str_find, false},
        {"index", "self, part, /", str_find, true},
        {"count", "self, part, /", str_count, 0},
        {"split", "self, sep=None, maxsplit=-1", str_split, 0},
        {"rsplit", "self, sep=None, maxsplit=-1", str_rsplit, 0},
        {"partition", "self, sep, /", str_partition, AT_START},
        {"rpartition", "self, sep, /", str_partition, AT_END},
        {"rfind", "self, part, /", str_rfind, 0},
        {"zfill", "self, width, /", str_zfill, 0},
        {"join", "self, iterable, /", str_join, 0},
        {"replace", "self, old, new, count=-1, /", str_replace, 0},
        {"ljust", "self, width, fill=' ', /", str_justify, '<'},
        {"rjust", "self, width, fill=' ', /", str_justify, '>'},
        {"format", "self, /, *args, **kwargs", native_str_format, 0},
    };
    py_define_type(py, py->types[VALUE_STR], &constructor);
    PY_METHODS(py, py->types[VALUE_STR], methods, NATIVE_PURE);
}
