#include "driver/options.h"

#include "driver/datasets.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char usage_text[] =
    "gradcc compiles a PyTorch model file into a standalone training program.\n"
    "\n"
    "usage:\n"
    "  gradcc check MODEL.py             check the shapes and print the training recipe\n"
    "  gradcc summary MODEL.py [--json]  list layers, parameters, FLOPs and memory\n"
    "  gradcc build MODEL.py -o PROGRAM  compile the training program\n"
    "  gradcc run MODEL.py [-- ARGS]     build it, download its data, and run it with ARGS\n"
    "  gradcc emit MODEL.py -o FOLDER    write its source and a Makefile\n"
    "  gradcc data fetch MODEL.py|NAME [-o FOLDER]\n"
    "                                    download a model's data, or a data set by name\n"
    "\n"
    "options:\n"
    "  --model EXPR      the model to compile, such as 'Net(32)'\n"
    "  --input SHAPE     the shape of one sample, such as 1x28x28\n"
    "  --set NAME=EXPR   replace a top-level assignment; may be repeated\n"
    "  --cpu NAME        native (default), x86-64, x86-64-v2, x86-64-v3, x86-64-v4, aarch64\n"
    "  --no-fuse         give each operation a kernel of its own\n"
    "  --static          link the program statically\n"
    "  --target NAME     cpu (default), cuda, or cuda-sim to run the CUDA kernels on the CPU\n"
    "  --precision NAME  fp32; for CUDA also tf32 and bf16 (default: tf32 in convolutions only)\n"
    "  --arch sm_NN      the GPU to compile for (default: sm_80, sm_90 and PTX for later ones)\n"
    "  --mirror URL      run, data fetch: download from this copy of a torchvision data folder\n"
    "  -h, --help        print this text; for the program's options: gradcc run MODEL.py -- "
    "--help\n"
    "  --version         print the version\n"
    "\n"
    "environment: CC, CFLAGS, LDFLAGS, NVCC, NVCCFLAGS, GRADCC_CACHE, GRADCC_MIRROR\n"
    "exit status: 0 success, 1 a fault in the input, 2 wrong usage\n";

static const char *const command_names[] = {
    [COMMAND_CHECK] = "check", [COMMAND_SUMMARY] = "summary", [COMMAND_BUILD] = "build",
    [COMMAND_RUN] = "run",     [COMMAND_EMIT] = "emit",       [COMMAND_FETCH] = "data fetch",
};

typedef enum {
    OPTION_MODEL,
    OPTION_INPUT,
    OPTION_SET,
    OPTION_CPU,
    OPTION_NO_FUSE,
    OPTION_STATIC,
    OPTION_TARGET,
    OPTION_PRECISION,
    OPTION_ARCH,
    OPTION_JSON,
    OPTION_OUTPUT,
    OPTION_MIRROR,
    OPTION_COUNT
} Option;

#define IN(command) (1U << COMMAND_##command)
#define WITH_ANY_MODEL (~0U)

static const struct {
    const char *name;
    bool takes_value;
    unsigned commands;
} option_table[OPTION_COUNT] = {
    [OPTION_MODEL] = {"--model", true, WITH_ANY_MODEL},
    [OPTION_INPUT] = {"--input", true, WITH_ANY_MODEL},
    [OPTION_SET] = {"--set", true, WITH_ANY_MODEL},
    [OPTION_CPU] = {"--cpu", true, WITH_ANY_MODEL},
    [OPTION_NO_FUSE] = {"--no-fuse", false, WITH_ANY_MODEL},
    [OPTION_STATIC] = {"--static", false, WITH_ANY_MODEL},
    [OPTION_TARGET] = {"--target", true, WITH_ANY_MODEL},
    [OPTION_PRECISION] = {"--precision", true, WITH_ANY_MODEL},
    [OPTION_ARCH] = {"--arch", true, WITH_ANY_MODEL},
    [OPTION_JSON] = {"--json", false, IN(SUMMARY)},
    [OPTION_OUTPUT] = {"-o", true, IN(BUILD) | IN(EMIT) | IN(FETCH)},
    [OPTION_MIRROR] = {"--mirror", true, IN(RUN) | IN(FETCH)},
};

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
    for (int command = 0; command < COUNT_OF(command_names); command++) {
        if (strcmp(name, command_names[command]) == 0)
            return (Command)command;
        text_printf(&known, "%s%s", command ? ", " : "", command_names[command]);
    }
    WRONG_USAGE(parser, "there is no command '%s'; the commands are %s", name, text_string(&known));
}

static Option find_option(Parser *parser, const char *name) {
    for (int option = 0; option < OPTION_COUNT; option++)
        if (strcmp(name, option_table[option].name) == 0)
            return (Option)option;
    bool runs = parser->options.command == COMMAND_RUN;
    WRONG_USAGE(parser, "unknown option '%s'%s", name,
                runs ? "; the training program's options go after '--'" : "");
}

// --name, --name=value or --name value
static void parse_option(Parser *parser, const char *argument) {
    Arena *arena = parser->session->arena;
    size_t length = strcspn(argument, "=");
    const char *name = arena_strndup(arena, argument, length);
    const char *value = argument[length] ? argument + length + 1 : NULL;
    Option option = find_option(parser, name);
    if (!(option_table[option].commands & 1U << parser->options.command))
        WRONG_USAGE(parser, "%s does not take %s", command_names[parser->options.command], name);

    if (!option_table[option].takes_value) {
        if (value)
            WRONG_USAGE(parser, "%s takes no value", name);
        parser->given[option] = name;
        return;
    }
    if (!value && *parser->next && strncmp(*parser->next, "--", 2) != 0)
        value = *parser->next++;
    if (!value || !*value)
        WRONG_USAGE(parser, "%s needs a value", name);
    if (option == OPTION_SET) {
        const char *equals = strchr(value, '=');
        if (!equals || equals == value || !equals[1])
            WRONG_USAGE(parser, "--set takes NAME=EXPR, such as batch_size=32, not '%s'", value);
        PUSH(arena, parser->options.frontend.settings, value);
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

// The place of the option's value among `names`, which may have gaps; 0 if it was not given.
static int parse_choice(Parser *parser, Option option, const char *const *names, int count) {
    const char *value = parser->given[option];
    if (!value)
        return 0;
    Text known = {.arena = parser->session->arena};
    for (int at = 0; at < count; at++) {
        if (names[at] && strcasecmp(value, names[at]) == 0)
            return at;
        if (names[at])
            text_printf(&known, "%s%s", known.length ? ", " : "", names[at]);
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
    static const char *const targets[] = {
        [TARGET_CPU] = "cpu", [TARGET_CUDA] = "cuda", [TARGET_CUDA_SIM] = "cuda-sim"};
    static const char *const precisions[] = {
        [PRECISION_FP32] = "fp32", [PRECISION_TF32] = "tf32", [PRECISION_BF16] = "bf16"};
    BackendOptions *backend = &parser->options.backend;
    const char *const *given = parser->given;
    backend->target = (Target)parse_choice(parser, OPTION_TARGET, targets, COUNT_OF(targets));
    backend->precision =
        (Precision)parse_choice(parser, OPTION_PRECISION, precisions, COUNT_OF(precisions));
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
    const char *command = command_names[options->command];
    bool fetches = options->command == COMMAND_FETCH;
    if (!options->frontend.path)
        WRONG_USAGE(parser, "%s needs a model file%s", command,
                    fetches ? " or the name of a data set" : "");
    if (!options->output && options->command == COMMAND_BUILD)
        WRONG_USAGE(parser, "build needs -o and a name for the program");
    if (!options->output && options->command == COMMAND_EMIT)
        WRONG_USAGE(parser, "emit needs -o and a folder");
    if (fetches && find_dataset(options->frontend.path))
        for (int option = 0; option < OPTION_COUNT; option++)
            if (parser->given[option] && option_table[option].commands == WITH_ANY_MODEL)
                WRONG_USAGE(parser, "%s needs a model file, but %s is a data set",
                            option_table[option].name, options->frontend.path);
}

static void apply_values(Parser *parser) {
    Options *options = &parser->options;
    const char *const *given = parser->given;
    apply_target(parser);
    options->frontend.model = given[OPTION_MODEL];
    if (given[OPTION_INPUT])
        options->frontend.input = parse_shape(parser, given[OPTION_INPUT]);
    options->frontend.needs_recipe =
        options->command != COMMAND_CHECK && options->command != COMMAND_SUMMARY;
    options->backend.no_fuse = given[OPTION_NO_FUSE] != NULL;
    options->link_static = given[OPTION_STATIC] != NULL;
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
            if (options->command != COMMAND_RUN)
                WRONG_USAGE(&parser, "only run takes arguments after '--'");
            break;
        }
        if (argument[0] == '-')
            parse_option(&parser, argument);
        else if (options->frontend.path)
            WRONG_USAGE(&parser, "unexpected '%s' after '%s'%s", argument, options->frontend.path,
                        options->command == COMMAND_RUN
                            ? "; the training program's arguments go after '--'"
                            : "");
        else
            options->frontend.path = argument;
    }
    options->program_arguments = parser.next;
    apply_values(&parser);
    check_combination(&parser);
    return *options;
}
