// argparse and sys.argv, over the words of --script-args.
#include "frontend/script/training.h"

#include <ctype.h>
#include <string.h>

// A parser keeps a list of options. Each is a dict of add_argument's keywords, with its "flags"
// (none for a positional one) and its "dest".

static Value keyword(Python *py, Value option, const char *name) {
    Value *found = dict_find_name(py, py_known(py, option).dict, name);
    return found ? py_current(*found) : NONE;
}

static bool has_keyword(Python *py, Value option, const char *name) {
    return dict_find_name(py, option.dict, name) != NULL;
}

static const char *action_of(Python *py, Value option) {
    Value action = keyword(py, option, "action");
    return is_none(action) ? "store" : action.kind == VALUE_STR ? action.text : "";
}

static ValueList options_of(Python *py, Value parser) {
    return py_known(py, py_get_attribute(py, parser, "_actions")).list->values;
}

static Value parser_init(Python *py, const Call *call) {
    Value options = py_list(py);
    ValueList parents = py_collect(py, ARG(2));
    FOR_EACH (parent, parents) {
        ValueList inherited = options_of(py, parent);
        FOR_EACH (option, inherited)
            py_append(py, options, option);
    }
    static const char *const refused[] = {"prefix_chars", "argument_default"};
    for (int at = 0; at < COUNT_OF(refused); at++)
        torch_require_none(py,
                           (Argument){refused[at], keyword(py, ARG(3), refused[at]), py->at.span});
    py_store_attribute(py, ARG(0), "_actions", options);
    return NONE;
}

static Value add_argument(Python *py, const Call *call) {
    Value option = ARG(2), flags = py_list(py);
    const char *name = NULL;
    bool is_long = false;
    FOR_EACH (flag, ARG(1).list->values) {
        const char *text = py_text(py, flag, "an argument's name");
        if (text[0] == '-')
            py_append(py, flags, flag);
        if (!name || (!is_long && !strncmp(text, "--", 2))) {
            name = text;
            is_long = !strncmp(text, "--", 2);
        }
    }
    if (!name)
        py_raise(py, "TypeError", "add_argument() needs a name");
    py_define(py, option.dict, "flags", flags);
    if (is_none(keyword(py, option, "dest")))
        py_define(py, option.dict, "dest",
                  name[0] == '-' ? py_call_method(py, py_str(name + strspn(name, "-")), "replace",
                                                  VALUES(py_str("-"), py_str("_")))
                                 : py_str(name));
    py_call_method(py, py_get_attribute(py, ARG(0), "_actions"), "append", &option, 1);
    return py_unknown_name(py, "argparse.Action", false);
}

static Value set_defaults(Python *py, const Call *call) {
    FOR_EACH_ENTRY(entry, ARG(1).dict) {
        bool is_known = false;
        ValueList options = options_of(py, ARG(0));
        FOR_EACH (option, options) {
            if (!py_equal(py, keyword(py, option, "dest"), entry.key))
                continue;
            py_set_item(py, option, py_str("default"), entry.value);
            is_known = true;
        }
        if (is_known)
            continue;
        Dict *option = py_dict(py);
        py_define(py, option, "dest", entry.key);
        py_define(py, option, "default", entry.value);
        py_define(py, option, "flags", PY_TUPLE(py, py_str("")));
        py_call_method(py, py_get_attribute(py, ARG(0), "_actions"), "append",
                       VALUES(DICT_VALUE(option)));
    }
    return NONE;
}

typedef struct {
    Python *py;
    ValueList options, words;
    int next;
    Value space;
    Dict *given; // by dest
} Parse;

static const char *dest_of(Python *py, Value option) {
    return py_text(py, keyword(py, option, "dest"), "dest");
}

static const char *display_name(Python *py, Value option) {
    ValueList flags = keyword(py, option, "flags").list->values;
    return flags.count ? flags.items[flags.count - 1].text : dest_of(py, option);
}

static Value convert(Python *py, Value option, Value word) {
    Value type = keyword(py, option, "type");
    return is_none(type) ? word : PY_CALL(py, type, word);
}

static Value checked(Python *py, Value option, Value word) {
    Value value = convert(py, option, word), choices = keyword(py, option, "choices");
    if (!is_none(choices) && !is_unknown(choices) && !py_contains(py, choices, value))
        py_refuse(py, "--script-args gives %s the value %s, which is not among its choices",
                  display_name(py, option), py_describe(py, word));
    return value;
}

static bool is_flag(Value word) {
    return word.text[0] == '-' && word.text[1] && !isdigit((unsigned char)word.text[1]) &&
           word.text[1] != '.';
}

// The value of an option that takes words. `attached` follows its "=", if it has one.
static Value take_words(Parse *parse, Value option, const char *attached) {
    Python *py = parse->py;
    Value count = keyword(py, option, "nargs"), values = py_list(py);
    const char *sign = count.kind == VALUE_STR ? count.text : "";
    bool is_single = is_none(count) || *sign == '?';
    int64_t most = is_single ? 1 : *sign ? INT64_MAX : py_int(py, count, "nargs");
    int64_t least = *sign ? *sign == '+' : most;
    if (attached)
        py_append(py, values, checked(py, option, py_str(attached)));
    while (!attached && values.list->values.count < most && parse->next < parse->words.count &&
           !is_flag(parse->words.items[parse->next]))
        py_append(py, values, checked(py, option, parse->words.items[parse->next++]));
    if (values.list->values.count < least)
        py_refuse(py, "--script-args gives %s too few values", display_name(py, option));
    if (!is_single)
        return values;
    return values.list->values.count ? values.list->values.items[0] : keyword(py, option, "const");
}

static void apply_option(Parse *parse, Value option, const char *attached, bool negated) {
    Python *py = parse->py;
    const char *action = action_of(py, option), *dest = dest_of(py, option);
    Value before = py_get_attribute(py, parse->space, dest), value;
    if (is_one_of(action, "store_true store_false boolean"))
        value = BOOL_VALUE(strcmp(action, "store_false") != 0 && !negated);
    else if (!strcmp(action, "store_const"))
        value = keyword(py, option, "const");
    else if (!strcmp(action, "count"))
        value = py_binary(py, BINARY_ADD, is_none(before) ? INT_VALUE(0) : before, INT_VALUE(1));
    else if (is_one_of(action, "store append"))
        value = take_words(parse, option, attached);
    else
        py_refuse(py, "the action of %s is not supported; give it a default instead",
                  display_name(py, option));
    if (attached && !is_one_of(action, "store append"))
        py_refuse(py, "--script-args gives %s a value, but it takes none",
                  display_name(py, option));
    if (!strcmp(action, "append"))
        value = py_binary(py, BINARY_ADD, is_none(before) ? py_list(py) : before,
                          py_sequence(py, VALUE_LIST, &value, 1));
    py_set_attribute(py, parse->space, dest, value);
    py_define(py, parse->given, dest, NONE);
}

// The option with that flag, or the only one that it abbreviates; else None.
static Value find_option(const Parse *parse, const char *flag) {
    Python *py = parse->py;
    Value abbreviated = NONE;
    int matches = 0;
    FOR_EACH (option, parse->options) {
        bool starts = false;
        FOR_EACH (own, keyword(py, option, "flags").list->values) {
            if (!strcmp(own.text, flag))
                return option;
            starts |= flag[1] == '-' && !strncmp(own.text, flag, strlen(flag));
        }
        abbreviated = starts ? option : abbreviated;
        matches += starts;
    }
    return matches == 1 ? abbreviated : NONE;
}

static bool take_option(Parse *parse) {
    Python *py = parse->py;
    const char *word = parse->words.items[parse->next].text, *equals = strchr(word, '=');
    const char *flag = arena_strndup(py->arena, word, strcspn(word, "="));
    const char *attached = equals ? equals + 1 : NULL;
    Value option = find_option(parse, flag);
    bool negated = is_none(option) && !strncmp(flag, "--no-", strlen("--no-"));
    if (negated)
        option = find_option(parse, arena_printf(py->arena, "--%s", flag + strlen("--no-")));
    if (is_none(option) && word[1] != '-' && word[2]) { // -b64
        option = find_option(parse, arena_strndup(py->arena, word, 2));
        attached = word + 2;
    }
    if (is_none(option) || (negated && strcmp(action_of(py, option), "boolean") != 0))
        return false;
    parse->next++;
    apply_option(parse, option, attached, negated);
    return true;
}

static bool take_positional(Parse *parse) {
    Python *py = parse->py;
    FOR_EACH (option, parse->options) {
        if (keyword(py, option, "flags").list->values.count ||
            dict_find_name(py, parse->given, dest_of(py, option)))
            continue;
        apply_option(parse, option, NULL, false);
        return true;
    }
    return false;
}

static void start_with_defaults(const Parse *parse) {
    Python *py = parse->py;
    FOR_EACH (option, parse->options) {
        const char *action = action_of(py, option), *dest = dest_of(py, option);
        if (dict_find_name(py, parse->space.instance->attributes, dest))
            continue;
        bool is_switch =
            is_one_of(action, "store_true store_false") && !has_keyword(py, option, "default");
        py_set_attribute(py, parse->space, dest,
                         is_switch ? BOOL_VALUE(!strcmp(action, "store_false"))
                                   : keyword(py, option, "default"));
    }
}

static void finish_option(const Parse *parse, Value option) {
    Python *py = parse->py;
    const char *dest = dest_of(py, option);
    Value value = py_get_attribute(py, parse->space, dest), count = keyword(py, option, "nargs");
    if (!dict_find_name(py, parse->given, dest)) {
        bool is_positional = !keyword(py, option, "flags").list->values.count;
        bool may_be_absent = count.kind == VALUE_STR && is_one_of(count.text, "? * ...");
        // An argument that is missing matters only if the training depends on it.
        if (is_positional ? !may_be_absent : py_truth(py, keyword(py, option, "required")))
            value = UNKNOWN_VALUE(py_unknown(py, "the script needs %s; give it with --script-args",
                                             display_name(py, option)));
        else if (is_positional && is_none(value) && count.text[0] != '?')
            value = py_list(py);
        else if (value.kind == VALUE_STR && py_identical(value, keyword(py, option, "default")))
            value = convert(py, option, value);
    }
    py_set_attribute(py, parse->space, dest, script_count_epochs(py, dest, value));
}

// The variant is true for parse_known_args.
static Value parse_arguments(Python *py, const Call *call) {
    Reader *reader = training_of(py)->reader;
    Dict *argparse = py_native_module(py, "argparse");
    Parse parse = {py, options_of(py, ARG(0)), .space = ARG(2), .given = py_dict(py)};
    if (is_none(parse.space))
        parse.space = py_call_values(py, *dict_find_name(py, argparse, "Namespace"), NULL, 0);
    if (py_known(py, parse.space).kind != VALUE_INSTANCE)
        py_raise(py, "TypeError", "namespace must be an object");
    Value words = ARG(1);
    if (is_none(words)) {
        Value all = *dict_find_name(py, py_native_module(py, "sys"), "argv");
        words =
            py_get_item(py, all, py_sequence(py, VALUE_SLICE, VALUES(INT_VALUE(1), NONE, NONE)));
        reader->reads_arguments = true;
    }
    ValueList given = py_collect(py, words);
    FOR_EACH (word, given)
        PUSH(py->arena, parse.words, py_str(py_text(py, word, "an argument")));
    start_with_defaults(&parse);
    Value rest = py_list(py);
    while (parse.next < parse.words.count) {
        Value word = parse.words.items[parse.next];
        if (is_flag(word) ? take_option(&parse) : take_positional(&parse))
            continue;
        if (!VARIANT)
            py_refuse(py, "the script does not take %s; remove it from --script-args", word.text);
        py_append(py, rest, word);
        parse.next++;
    }
    FOR_EACH (option, parse.options)
        finish_option(&parse, option);
    return VARIANT ? PY_TUPLE(py, parse.space, rest) : parse.space;
}

static Value parser_error(Python *py, const Call *call) {
    py_raise_value(py, PY_CALL(py, *dict_find_name(py, py->builtins, "SystemExit"), ARG(1)));
}

void arguments_install(Python *py) {
    static const NativeRow methods[] = {
        {"__init__", "self, *args, parents=(), **options", parser_init, 0},
        {"add_argument", "self, *names, **options", add_argument, 0},
        {"add_argument_group", "self, *args, **options", native_first_argument, 0},
        {"add_mutually_exclusive_group", "self, required=False", native_first_argument, 0},
        {"set_defaults", "self, **defaults", set_defaults, 0},
        {"parse_args", "self, args=None, namespace=None", parse_arguments, false},
        {"parse_known_args", "self, args=None, namespace=None", parse_arguments, true},
        {"print_help", "self, file=None", native_constant, VALUE_NONE},
        {"error", "self, message", parser_error, 0},
    };
    const FrontendOptions *options = training_of(py)->reader->options;
    Dict *names = py_native_module(py, "argparse");
    Class *parser = py_native_class(py, names, "ArgumentParser", NULL);
    parser->partial = true;
    PY_METHODS(py, parser, methods, NATIVE_STRICT);
    py_native_class(py, names, "Namespace",
                    dict_find_name(py, py_native_module(py, "types"), "SimpleNamespace")->type);
    py_define(py, names, "BooleanOptionalAction", py_str("boolean"));
    py_define(py, names, "REMAINDER", py_str("..."));

    Value words = py_list(py);
    py_append(py, words, py_str(options->path));
    FOR_EACH (word, options->script_args)
        py_append(py, words, py_str(word));
    py_define(py, py_native_module(py, "sys"), "argv", words);
}
