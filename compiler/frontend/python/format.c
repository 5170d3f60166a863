// Values as text: str, repr, format specifications, % and str.format.
#include "frontend/python/python.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIELD_WIDTH = 10000, MAX_DESCRIPTION_BYTES = 60 };

static _Noreturn void cannot_format(Python *py, const char *what) {
    py_depend(py, py_unknown(py, "gradcc cannot compute the text of %s; write it out", what));
}

// The fewest digits that read back as `value`.
static const char *float_text(Arena *arena, double value) {
    if (!isfinite(value))
        return isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
    const char *text;
    int decimals = 0;
    while (strtod(text = arena_printf(arena, "%.*e", decimals, value), NULL) != value)
        decimals++;
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        return text;
    return arena_printf(arena, "%.*f", decimals > exponent ? decimals - exponent : 1, value);
}

static void write_quoted(Text *out, Value text) {
    size_t length = (size_t)text.length;
    char quote = memchr(text.text, '\'', length) && !memchr(text.text, '"', length) ? '"' : '\'';
    text_append(out, &quote, 1);
    for (const char *c = text.text; c < text.text + length; c++)
        if (*c == quote || *c == '\\')
            text_printf(out, "\\%c", *c);
        else if (*c == '\n' || *c == '\r' || *c == '\t')
            text_puts(out, *c == '\n' ? "\\n" : *c == '\r' ? "\\r" : "\\t");
        else if ((unsigned char)*c < ' ' || *c == 0x7F)
            text_printf(out, "\\x%02x", *c);
        else
            text_append(out, c, 1);
    text_append(out, &quote, 1);
}

static void write_value(Python *py, Text *out, Value value, char conversion);

static void write_container(Python *py, Text *out, Value value) {
    if (value.object->type != py->types[value.kind] ||
        (value.kind == VALUE_SET && !value.dict->count))
        cannot_format(py, py_type_name(py, value));
    const char *brackets = value.kind == VALUE_TUPLE  ? "()"
                           : value.kind == VALUE_LIST ? "[]"
                                                      : "{}";
    ValueList items = py_collect(py, value);
    text_append(out, brackets, 1);
    for (int at = 0; at < items.count; at++) {
        text_puts(out, at ? ", " : "");
        write_value(py, out, items.items[at], 'r');
        if (value.kind == VALUE_DICT) {
            text_puts(out, ": ");
            write_value(py, out, py_get_item(py, value, items.items[at]), 'r');
        }
    }
    text_puts(out, value.kind == VALUE_TUPLE && items.count == 1 ? ",)" : brackets + 1);
}

static void write_value(Python *py, Text *out, Value value, char conversion) {
    Value custom;
    if (value.kind == VALUE_SYMBOL) // showing it must not fix it
        cannot_format(py, "a number that is known only when the program runs");
    value = py_known(py, value);
    py_enter(py);
    if (value.kind == VALUE_STR && conversion == 's')
        text_append(out, value.text, (size_t)value.length);
    else if (value.kind == VALUE_STR)
        write_quoted(out, value);
    else if (value.kind == VALUE_NONE || value.kind == VALUE_BOOL)
        text_puts(out, is_none(value) ? "None" : value.integer ? "True" : "False");
    else if (value.kind == VALUE_INT)
        text_printf(out, "%lld", (long long)value.integer);
    else if (value.kind == VALUE_FLOAT)
        text_puts(out, float_text(py->arena, value.real));
    else if (value.kind >= VALUE_TUPLE && value.kind <= VALUE_SET)
        write_container(py, out, value);
    else if ((conversion == 's' && py_call_special(py, value, "__str__", NULL, 0, &custom)) ||
             py_call_special(py, value, "__repr__", NULL, 0, &custom))
        text_puts(out, py_text(py, custom, "an object's text"));
    else
        cannot_format(py, py_type_name(py, value));
    py_leave(py);
}

// [[fill]align][sign][0][width][grouping][.precision][type]
typedef struct {
    char fill, align, sign, grouping, type;
    int width, precision;
} Spec;

static char take(const char **at, const char *choices) {
    return **at && strchr(choices, **at) ? *(*at)++ : '\0';
}

static int take_number(Python *py, const char **at) {
    int number = 0;
    for (char digit; (digit = take(at, "0123456789"));)
        if ((number = 10 * number + digit - '0') > MAX_FIELD_WIDTH)
            cannot_format(py, "so wide a field");
    return number;
}

static Spec parse_spec(Python *py, const char *at, bool numeric) {
    Spec spec = {.precision = -1};
    if (at[0] && at[1] && strchr("<>^=", at[1]))
        spec.fill = *at++;
    spec.align = take(&at, "<>^=");
    spec.sign = take(&at, "+- ");
    if (take(&at, "0")) {
        spec.fill = spec.fill ? spec.fill : '0';
        spec.align = spec.align || !numeric ? spec.align : '=';
    }
    spec.width = take_number(py, &at);
    spec.grouping = take(&at, ",_");
    if (take(&at, "."))
        spec.precision = take_number(py, &at);
    spec.type = take(&at, "sdxXoeEfFgG%");
    if (*at || (spec.grouping && (spec.fill == '0' || (spec.type && strchr("xXo", spec.type)))))
        cannot_format(py, "this format");
    return spec;
}

// Without its sign.
static const char *magnitude_text(Python *py, Value number, Spec spec) {
    double real = fabs(number_of(number));
    int precision = spec.precision < 0 ? 6 : spec.precision;
    if (is_integer(number) && (!spec.type || strchr("dxXo", spec.type))) {
        unsigned long long bits = (unsigned long long)number.integer;
        return arena_printf(py->arena,
                            spec.type == 'x'   ? "%llx"
                            : spec.type == 'X' ? "%llX"
                            : spec.type == 'o' ? "%llo"
                                               : "%llu",
                            number.integer < 0 ? -bits : bits);
    }
    if (!spec.type && spec.precision >= 0)
        cannot_format(py, "a precision with no type");
    if (!spec.type)
        return float_text(py->arena, real);
    if (spec.type == '%')
        return arena_printf(py->arena, "%.*f%%", precision, 100 * real);
    if (!strchr("eEfFgG", spec.type))
        py_raise(py, "ValueError", "unknown format code '%c' for a number", spec.type);
    const char format[] = {'%', '.', '*', spec.type, '\0'};
    return arena_printf(py->arena, format, precision, real);
}

static void write_fill(Text *out, char fill, int count) {
    for (int at = 0; at < count; at++)
        text_append(out, fill ? &fill : " ", 1);
}

static void write_field(Python *py, Text *out, Value value, Spec spec) {
    Text body = {.arena = py->arena};
    const char *sign = "";
    if (is_number(value)) {
        bool negative = signbit(number_of(value)) && !isnan(number_of(value));
        sign = negative ? "-" : spec.sign == '+' ? "+" : spec.sign == ' ' ? " " : "";
        const char *digits = magnitude_text(py, value, spec);
        size_t whole = spec.grouping ? strspn(digits, "0123456789") : 0;
        for (size_t at = 0; digits[at]; at++) {
            text_append(&body, &spec.grouping, at && at < whole && (whole - at) % 3 == 0);
            text_append(&body, digits + at, 1);
        }
    } else if (value.kind == VALUE_STR && (!spec.type || spec.type == 's')) {
        Value limit = spec.precision < 0 ? NONE : INT_VALUE(spec.precision);
        value = py_get_item(py, value, py_sequence(py, VALUE_SLICE, VALUES(NONE, limit, NONE)));
        text_puts(&body, py_text(py, value, "the text"));
    } else {
        cannot_format(py, py_type_name(py, value));
    }
    char align = spec.align ? spec.align : is_number(value) ? '>' : '<';
    int padding = spec.width - py_character_count(py_str_of_text(&body)) - (int)strlen(sign);
    int before = align == '<' ? 0 : align == '^' ? padding / 2 : padding;
    text_puts(out, align == '=' ? sign : "");
    write_fill(out, spec.fill, before);
    text_puts(out, align == '=' ? "" : sign);
    text_puts(out, text_string(&body));
    write_fill(out, spec.fill, padding - before);
}

static Value converted(Python *py, Value value, char conversion) {
    Text text = {.arena = py->arena};
    if (conversion == 'a')
        cannot_format(py, "an !a conversion");
    write_value(py, &text, value, conversion);
    return py_str_of_text(&text);
}

typedef struct {
    Value value;
    char conversion;
    const char *spec;
    Text out;
} Formatting;

static void format_value(Python *py, void *argument) {
    Formatting *job = argument;
    Value value = job->value;
    if (job->conversion || !*job->spec || value.kind == VALUE_SYMBOL)
        value = converted(py, value, job->conversion ? job->conversion : 's');
    if (*job->spec)
        write_field(py, &job->out, py_known(py, value),
                    parse_spec(py, job->spec, is_number(value)));
    else
        write_value(py, &job->out, value, 's');
}

static Value format_lazily(Python *py, void (*work)(Python *, void *), Formatting job) {
    job.out.arena = py->arena;
    const Unknown *unknown = py_lazily(py, work, &job);
    return unknown ? py_derived(py, unknown, ALIAS_NOTHING) : py_str_of_text(&job.out);
}

Value py_format(Python *py, Value value, char conversion, const char *spec) {
    return format_lazily(py, format_value, (Formatting){value, conversion, spec, {0}});
}

Value py_to_text(Python *py, Value value, char conversion) {
    return py_format(py, value, conversion, "");
}

static void write_percent_field(Python *py, Text *out, const char **at, Value value) {
    Spec spec = {.align = '>', .precision = -1};
    bool zeros = false;
    for (char flag; (flag = take(at, "-+ 0"));) {
        zeros |= flag == '0';
        spec.align = flag == '-' ? '<' : spec.align;
        spec.sign = flag == '+' || (flag == ' ' && !spec.sign) ? flag : spec.sign;
    }
    spec.width = take_number(py, at);
    if (take(at, "."))
        spec.precision = take_number(py, at);
    spec.type = take(at, "srdixXoeEfFgG");
    if (!spec.type || (spec.precision >= 0 && strchr("dixXo", spec.type)))
        cannot_format(py, "this format");
    if (spec.type == 's' || spec.type == 'r' || value.kind == VALUE_SYMBOL) {
        value = converted(py, value, spec.type);
        spec.type = 's';
    } else {
        double number = py_float(py, value, "the value to format");
        spec.type = spec.type == 'i' ? 'd' : spec.type;
        if (spec.type == 'd' && !is_integer(value))
            value = INT_VALUE(py_whole_float(py, number));
        if (zeros && spec.align == '>') {
            spec.fill = '0';
            spec.align = '=';
        }
    }
    write_field(py, out, value, spec);
}

static void format_percent(Python *py, void *argument) {
    Formatting *job = argument;
    if (is_unknown(job->value)) // it may be a tuple
        py_depend(py, job->value.unknown);
    ValueList values =
        job->value.kind == VALUE_TUPLE ? job->value.list->values : (ValueList){&job->value, 1, 1};
    int used = 0;
    for (const char *at = job->spec; *at;) {
        if (!take(&at, "%") || *at == '%') {
            text_append(&job->out, at++, 1);
            continue;
        }
        if (used == values.count)
            py_raise(py, "TypeError", "not enough arguments for format string");
        write_percent_field(py, &job->out, &at, values.items[used++]);
    }
    if (used < values.count && job->value.kind != VALUE_DICT)
        py_raise(py, "TypeError", "not all arguments converted during string formatting");
}

Value py_percent_format(Python *py, Value format, Value arguments) {
    const char *text = py_text(py, format, "the format");
    return format_lazily(py, format_percent, (Formatting){arguments, 0, text, {0}});
}

Value native_str_format(Python *py, const Call *call) {
    Text out = {.arena = py->arena};
    int next = 0;
    for (const char *at = py_text(py, ARG(0), "the format"); *at;) {
        char brace = take(&at, "{}");
        if (!brace || *at == brace) {
            text_append(&out, at++, 1);
            continue;
        }
        size_t length = strcspn(at, "!:{}.[");
        const char *name = arena_strndup(py->arena, at, length);
        at += length;
        char conversion = take(&at, "!") ? take(&at, "sra") : '\0';
        length = take(&at, ":") ? strcspn(at, "{}") : 0;
        const char *spec = arena_strndup(py->arena, at, length);
        at += length;
        if (brace == '}' || !take(&at, "}"))
            cannot_format(py, "this format");
        Value value =
            name[strspn(name, "0123456789")]
                ? py_get_item(py, ARG(2), py_str(name))
                : py_get_item(py, ARG(1), INT_VALUE(*name ? take_number(py, &name) : next++));
        text_puts(&out, py_text(py, py_format(py, value, conversion, spec), "a field"));
    }
    return py_str_of_text(&out);
}

const char *py_describe(Python *py, Value value) {
    if (value.kind == VALUE_CLASS)
        return arena_printf(py->arena, "the class %s", value.type->name);
    Value text = value.kind < VALUE_ITERATOR ? py_to_text(py, value, 'r') : NONE;
    if (text.kind == VALUE_STR && text.length <= MAX_DESCRIPTION_BYTES)
        return text.text;
    const char *type = py_type_name(py, value);
    return arena_printf(py->arena, "%s %s", strchr("AEIOaeiou", type[0]) ? "an" : "a", type);
}
