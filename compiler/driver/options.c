#include "driver/options.h"

#include "driver/datasets.h"
#include "driver/weights.h"
#include "runtime/io/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    Session *session;
    char *const *next;
    const char *given[OPTION_COUNT]; // each option's value; its name if it takes none
    Options options;
} Parser;

#define WRONG_USAGE(parser, ...) fail_at((parser)->session, (Span){0}, __VA_ARGS__)

static bool is_among_options(char *const *arguments, const char *word) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, word) == 0)
            return true;
    return false;
}

static Command parse_command(Parser *parser) {
    if (!*parser->next)
        WRONG_USAGE(parser, "no command was given");
    const char *name = *parser->next++;
    if (strcmp(name, "data") == 0 && *parser->next)
        name = arena_printf(parser->session->arena, "data %s", *parser->next++);
    Text known = {.arena = parser->session->arena};
    for (int command = 0; command < COMMAND_COUNT; command++) {
        if (strcmp(name, command_table[command].name) == 0)
            return (Command)command;
        text_printf(&known, "%s%s", command ? ", " : "", command_table[command].name);
    }
    WRONG_USAGE(parser, "there is no command '%s'; the commands are %s", name, text_string(&known));
}

static bool runs_program(const Options *options) {
    return options->command == COMMAND_RUN || options->command == COMMAND_BENCH;
}

static Option find_option(Parser *parser, const char *name) {
    for (int option = 0; option < OPTION_COUNT; option++)
        if (strcmp(name, option_table[option].name) == 0)
            return (Option)option;
    bool runs = runs_program(&parser->options);
    WRONG_USAGE(parser, "unknown option '%s'%s", name,
                runs ? "; the training program's options go after '--'" : "");
}

// Splits at blanks that are outside quotes. Nothing is expanded.
static void add_script_args(Parser *parser, const char *words) {
    static const char blanks[] = " \t\r\n";
    Arena *arena = parser->session->arena;
    for (const char *at = words; *(at += strspn(at, blanks));) {
        Text word = {.arena = arena};
        char quote = 0;
        for (; *at && (quote || !strchr(blanks, *at)); at++) {
            if (*at == quote || (!quote && (*at == '"' || *at == '\''))) {
                quote = (char)(quote ? 0 : *at);
                continue;
            }
            at += *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1])));
            text_append(&word, at, 1);
        }
        if (quote)
            WRONG_USAGE(parser, "--script-args has a %c that is never closed", quote);
        PUSH(arena, parser->options.frontend.script_args, text_string(&word));
    }
}

// --name, --name=value or --name value
static void parse_option(Parser *parser, const char *argument) {
    Arena *arena = parser->session->arena;
    size_t length = strcspn(argument, "=");
    const char *name = arena_strndup(arena, argument, length);
    const char *value = argument[length] ? argument + length + 1 : NULL;
    Option option = find_option(parser, name);
    if (!command_takes(parser->options.command, option))
        WRONG_USAGE(parser, "%s does not take %s", command_table[parser->options.command].name,
                    name);

    if (!option_table[option].operand) {
        if (value)
            WRONG_USAGE(parser, "%s takes no value", name);
        parser->given[option] = name;
        return;
    }
    if (!value && *parser->next &&
        (option == OPTION_SCRIPT_ARGS || strncmp(*parser->next, "--", 2) != 0))
        value = *parser->next++;
    if (!value || (!*value && option != OPTION_SCRIPT_ARGS))
        WRONG_USAGE(parser, "%s needs a value", name);
    if (option == OPTION_SET) {
        const char *equals = strchr(value, '=');
        if (!equals || equals == value || !equals[1])
            WRONG_USAGE(parser, "--set takes NAME=EXPR, such as batch_size=32, not '%s'", value);
        PUSH(arena, parser->options.frontend.settings, value);
    } else if (option == OPTION_SCRIPT_ARGS) {
        add_script_args(parser, value);
    } else if (parser->given[option]) {
        WRONG_USAGE(parser, "%s was given twice", name);
    }
    parser->given[option] = value;
}

// Sizes with x or a comma between them.
static Shape parse_shape(Parser *parser, const char *text) {
    Shape shape = {0};
    for (const char *at = text; isdigit((unsigned char)*at);) {
        if (shape.rank == MAX_RANK - 1)
            WRONG_USAGE(parser, "--input may have at most %d sizes", MAX_RANK - 1);
        char *end;
        int64_t size = strtoll(at, &end, 10);
        if (size == 0)
            break;
        shape.dims[shape.rank++] = size;
        if (shape_elements(shape) > MAX_ELEMENTS)
            WRONG_USAGE(parser, "--input %s has more than %lld elements", text,
                        (long long)MAX_ELEMENTS);
        if (!*end)
            return shape;
        at = strchr("xX,", *end) ? end + 1 : end;
    }
    WRONG_USAGE(parser, "--input takes a sample's positive sizes, such as 1x28x28, not '%s'", text);
}

// The place of the option's value among its choices; 0 if it was not given.
static int parse_choice(Parser *parser, Option option) {
    const char *value = parser->given[option];
    if (!value)
        return 0;
    Text known = {.arena = parser->session->arena};
    Choices choices = option_choices(parser->session->arena, option);
    FOR_EACH (choice, choices) {
        if (choice && strcasecmp(value, choice) == 0)
            return choice_at;
        if (choice)
            text_printf(&known, "%s%s", known.length ? ", " : "", choice);
    }
    WRONG_USAGE(parser, "%s %s is not supported; the choices are %s", option_table[option].name,
                value, text_string(&known));
}

static int parse_arch(Parser *parser, const char *text) {
    const char *digits = strncasecmp(text, "sm_", 3) == 0 ? text + 3 : "";
    size_t length = strlen(digits);
    if (length < 2 || length > 3 || strspn(digits, "0123456789") != length)
        WRONG_USAGE(parser, "--arch takes a GPU's architecture, such as sm_90, not '%s'", text);
    int arch = (int)strtol(digits, NULL, 10);
    if (arch < OLDEST_ARCH)
        WRONG_USAGE(parser, "--arch %s is too old: the kernels need sm_%d (Ampere) or later", text,
                    OLDEST_ARCH);
    return arch;
}

static void apply_target(Parser *parser) {
    BackendOptions *backend = &parser->options.backend;
    const char *const *given = parser->given;
    backend->target = (Target)parse_choice(parser, OPTION_TARGET);
    backend->precision = (Precision)parse_choice(parser, OPTION_PRECISION);
    bool on_cpu = backend->target == TARGET_CPU;
    if (on_cpu && backend->precision != PRECISION_DEFAULT && backend->precision != PRECISION_FP32)
        WRONG_USAGE(parser, "--precision %s needs --target cuda or cuda-sim; the CPU has only fp32",
                    given[OPTION_PRECISION]);
    if (given[OPTION_CPU] && !on_cpu)
        WRONG_USAGE(parser, "--cpu does not apply to --target %s", given[OPTION_TARGET]);
    if (given[OPTION_ARCH] && backend->target != TARGET_CUDA)
        WRONG_USAGE(parser, "--arch needs --target cuda");
    if (given[OPTION_ARCH])
        backend->arch = parse_arch(parser, given[OPTION_ARCH]);
    if (on_cpu)
        backend->cpu = cpu_target(parser->session, given[OPTION_CPU]);
    parser->options.frontend.has_cuda = !on_cpu;
}

static void check_combination(Parser *parser) {
    const Options *options = &parser->options;
    const char *command = command_table[options->command].name;
    bool is_about_data = options->command == COMMAND_FETCH || options->command == COMMAND_STATS ||
                         options->command == COMMAND_SHOW;
    if (!options->frontend.path)
        WRONG_USAGE(parser, "%s needs a model file%s", command,
                    is_about_data ? " or the name of a data set" : "");
    if (!options->output && options->command == COMMAND_BUILD)
        WRONG_USAGE(parser, "build needs -o and a name for the program");
    if (!options->output && options->command == COMMAND_EMIT)
        WRONG_USAGE(parser, "emit needs -o and a folder");
    if (options->command == COMMAND_FETCH && options->frontend.data)
        WRONG_USAGE(parser, "data fetch does not take --data; -o says where the files go");
    if (options->name && !options->library)
        WRONG_USAGE(parser, "--name needs --library");
    if (options->assembly && options->backend.target == TARGET_CUDA_SIM)
        WRONG_USAGE(parser, "--asm needs --target cpu or cuda");
    if (options->command == COMMAND_BENCH && (options->backend.no_fuse || options->backend.mpi))
        WRONG_USAGE(parser, "bench does not take %s; it times one process, fused and unfused",
                    options->backend.mpi ? "--mpi" : "--no-fuse");
    static const Option clashes[][2] = {
        {OPTION_MPI, OPTION_LIBRARY}, {OPTION_MPI, OPTION_STATIC}, {OPTION_LIBRARY, OPTION_STATIC},
        {OPTION_IR, OPTION_JSON},     {OPTION_IR, OPTION_HTML},    {OPTION_IR, OPTION_KERNEL},
        {OPTION_IR, OPTION_ASM},      {OPTION_KERNEL, OPTION_HTML}};
    for (int at = 0; at < COUNT_OF(clashes); at++)
        if (parser->given[clashes[at][0]] && parser->given[clashes[at][1]])
            WRONG_USAGE(parser, "%s does not go with %s", option_table[clashes[at][0]].name,
                        option_table[clashes[at][1]].name);
    const char *path = options->frontend.path;
    bool looks = options->command == COMMAND_STATS || options->command == COMMAND_SHOW;
    if (looks ? !gc_has_extension(path, "py") : is_about_data && find_dataset(path))
        for (int option = 0; option < OPTION_COUNT; option++)
            if (parser->given[option] && option_table[option].commands == WITH_ANY_MODEL &&
                option != OPTION_DATA && !(looks && option == OPTION_TABLE))
                WRONG_USAGE(parser, "%s needs a model file, but %s is a data set",
                            option_table[option].name, path);
}

const char *program_option(const Options *options, const char *name) {
    const char *value = NULL;
    size_t length = strlen(name);
    for (char *const *at = options->program_arguments; *at; at++)
        if (strncmp(*at, name, length) == 0 && (!(*at)[length] || (*at)[length] == '='))
            value = (*at)[length] ? *at + length + 1 : at[1];
    return value;
}

// Only for a program that will start from them. `bench` makes do without.
static bool may_download_weights(const Options *options) {
    if (options->command != COMMAND_RUN)
        return options->command == COMMAND_BUILD || options->command == COMMAND_EMIT ||
               options->command == COMMAND_FETCH;
    char *const *arguments = options->program_arguments;
    return !program_option(options, "--weights") && !is_among_options(arguments, "--resume") &&
           !is_among_options(arguments, "--help") && !is_among_options(arguments, "-h");
}

static void apply_values(Parser *parser) {
    Options *options = &parser->options;
    const char *const *given = parser->given;
    apply_target(parser);
    options->frontend.model = given[OPTION_MODEL];
    if (given[OPTION_INPUT])
        options->frontend.input = parse_shape(parser, given[OPTION_INPUT]);
    options->frontend.needs_recipe = options->command != COMMAND_CHECK &&
                                     options->command != COMMAND_SUMMARY &&
                                     options->command != COMMAND_INSPECT;
    options->backend.no_fuse = given[OPTION_NO_FUSE] != NULL;
    options->link_static = given[OPTION_STATIC] != NULL;
    options->backend.mpi = given[OPTION_MPI] != NULL;
    options->library = given[OPTION_LIBRARY] != NULL;
    options->name = given[OPTION_NAME];
    options->frontend.table = given[OPTION_TABLE] != NULL;
    // The program reads the data that its own --data names, so the compiler must look there too.
    options->frontend.data =
        given[OPTION_DATA] ? given[OPTION_DATA] : program_option(options, "--data");
    options->label = given[OPTION_LABEL];
    options->drop = given[OPTION_DROP];
    options->fill = given[OPTION_FILL];
    options->text = given[OPTION_TEXT];
    options->html = given[OPTION_HTML];
    options->kernel = given[OPTION_KERNEL];
    options->ir = given[OPTION_IR];
    options->assembly = given[OPTION_ASM] != NULL;
    options->frontend.weights = (WeightsOptions){given[OPTION_PRETRAINED], given[OPTION_MIRROR],
                                                 may_download_weights(options), find_weights};
    options->json = given[OPTION_JSON] != NULL;
    options->output = given[OPTION_OUTPUT];
    options->mirror = given[OPTION_MIRROR];
}

Options parse_options(Session *session, char *const *arguments) {
    if (is_among_options(arguments, "--help") || is_among_options(arguments, "-h") ||
        (*arguments && strcmp(*arguments, "help") == 0))
        return (Options){.command = COMMAND_HELP};
    if (is_among_options(arguments, "--version"))
        return (Options){.command = COMMAND_VERSION};

    Parser parser = {.session = session, .next = arguments};
    Options *options = &parser.options;
    options->command = parse_command(&parser);
    while (*parser.next) {
        const char *argument = *parser.next++;
        if (strcmp(argument, "--") == 0) {
            if (!runs_program(options))
                WRONG_USAGE(&parser, "only run and bench take arguments after '--'");
            break;
        }
        if (argument[0] == '-')
            parse_option(&parser, argument);
        else if (options->frontend.path)
            WRONG_USAGE(&parser, "unexpected '%s' after '%s'%s", argument, options->frontend.path,
                        runs_program(options) ? "; the training program's arguments go after '--'"
                                              : "");
        else
            options->frontend.path = argument;
    }
    options->program_arguments = parser.next;
    apply_values(&parser);
    check_combination(&parser);
    return *options;
}
