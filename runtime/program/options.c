#include "runtime/program/options.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { FLAG, PATH, COUNT, RATE, SEED } Kind;

typedef struct {
    const char *name, *operand;
    Kind kind;
    int commands;
    size_t offset;
    int64_t least, most;
    const char *help;
} Option;

enum { BOTH = GC_TRAIN | GC_EVAL };

#define AT(field) offsetof(GcOptions, field)
static const Option OPTIONS[] = {
    {"--data", "PATH", PATH, BOTH, AT(data), 0, 0,
     "the data's folder, in place of the model file's"},
    {"--weights", "FILE", PATH, BOTH, AT(weights), 0, 0,
     "start from a safetensors file or a checkpoint"},
    {"--seed", "N", SEED, BOTH, AT(seed), 0, 0, "for initial weights, shuffling and dropout"},
    {"--threads", "N", COUNT, BOTH, AT(threads), 1, GC_MAX_THREADS,
     "default: as many as help, within the machine's limits"},
    {"--json", "", FLAG, BOTH, AT(json), 0, 0, "print JSON, one object a line"},
    {"--help", "", FLAG, BOTH, AT(help), 0, 0, "print this text"},
    {"--out", "DIR", PATH, GC_TRAIN, AT(out), 0, 0, "default: a new folder under runs/"},
    {"--resume", "", FLAG, GC_TRAIN, AT(resume), 0, 0,
     "go on with the run in --out, or the latest under runs/"},
    {"--epochs", "N", COUNT, GC_TRAIN, AT(epochs), 1, INT32_MAX, "how many epochs in all"},
    {"--steps", "N", COUNT, GC_TRAIN, AT(steps), 0, INT64_MAX,
     "save and stop once N steps are done in all"},
    {"--lr", "X", RATE, GC_TRAIN, AT(lr), 0, 0,
     "the first group's learning rate; others scale with it"},
    {"--log-every", "N", COUNT, GC_TRAIN, AT(log_every), 1, INT64_MAX,
     "steps between rows of metrics (default 100)"},
    {"--tune", "", FLAG, GC_TRAIN, AT(tune), 0, 0,
     "first time the kernels' tiles, and keep the fastest"},
    {"--save-outputs", "FILE", PATH, GC_EVAL, AT(save_outputs), 0, 0,
     "write every output and label as safetensors"},
};
#undef AT

enum { OPTION_COUNT = sizeof OPTIONS / sizeof *OPTIONS };

static bool suits_target(const Option *option, bool for_gpu) {
    return option->offset != (for_gpu ? offsetof(GcOptions, threads) : offsetof(GcOptions, tune));
}

static bool parse_number(const Option *option, const char *text, GcNumber *number, GcError *error) {
    char *end;
    errno = 0;
    number->given = true;
    if (option->kind == RATE) {
        number->real = strtod(text, &end);
        return (!*end && isfinite(number->real) && number->real >= 0) ||
               GC_FAIL(error, "%s takes a number that is not negative, not '%s'", option->name,
                       text);
    }
    if (option->kind == SEED) {
        number->seed = strtoull(text, &end, 10); // a negative seed wraps round, as in PyTorch
        return (!*end && !errno) ||
               GC_FAIL(error, "%s takes a whole number of 64 bits, not '%s'", option->name, text);
    }
    number->count = strtoll(text, &end, 10);
    if (number->count > option->most)
        return GC_FAIL(error, "%s takes at most %" PRId64 ", not '%s'", option->name, option->most,
                       text);
    return (!*end && !errno && number->count >= option->least) ||
           GC_FAIL(error, "%s takes a whole number from %" PRId64 " up, not '%s'", option->name,
                   option->least, text);
}

static const Option *option_named(const char *name, size_t length) {
    for (int i = 0; i < OPTION_COUNT; i++)
        if (strlen(OPTIONS[i].name) == length && memcmp(OPTIONS[i].name, name, length) == 0)
            return &OPTIONS[i];
    return NULL;
}

// Reads "--name", "--name=value" or "--name value" at argv[*at], and moves to its last word.
static const Option *parse_option(GcOptions *options, int argc, char **argv, int *at,
                                  GcError *error) {
    const char *word = strcmp(argv[*at], "-h") == 0 ? "--help" : argv[*at];
    size_t length = strcspn(word, "=");
    const Option *option = option_named(word, length);
    if (!option) {
        gc_error_set(error, "unknown option %s", word);
        return NULL;
    }
    void *field = (char *)options + option->offset;
    const char *value = word[length] ? word + length + 1 : NULL;
    if (!value && option->kind != FLAG && *at + 1 < argc && strncmp(argv[*at + 1], "--", 2) != 0)
        value = argv[++*at];

    bool ok = true;
    if (option->kind == FLAG) {
        *(bool *)field = true;
        ok = !value || GC_FAIL(error, "%s takes no value", option->name);
    } else if (!value || !*value) {
        ok = GC_FAIL(error, "%s needs a value: %s %s", option->name, option->name, option->operand);
    } else if (option->kind == PATH) {
        *(const char **)field = value;
    } else {
        ok = parse_number(option, value, field, error);
    }
    return ok ? option : NULL;
}

static bool parse_command(GcOptions *options, const char *word, GcError *error) {
    if (options->command)
        return GC_FAIL(error, "unexpected argument '%s'", word);
    if (strcmp(word, "train") == 0)
        options->command = GC_TRAIN;
    else if (strcmp(word, "eval") == 0)
        options->command = GC_EVAL;
    else
        return GC_FAIL(error, "unknown command '%s'; the commands are train and eval", word);
    return true;
}

bool gc_options_parse(GcOptions *options, bool for_gpu, int argc, char **argv, GcError *error) {
    *options = (GcOptions){0};
    bool seen[OPTION_COUNT] = {false};
    for (int at = 1; at < argc; at++) {
        if (argv[at][0] != '-') {
            if (!parse_command(options, argv[at], error))
                return false;
            continue;
        }
        const Option *option = parse_option(options, argc, argv, &at, error);
        if (!option)
            return false;
        if (!suits_target(option, for_gpu))
            return GC_FAIL(error, "%s does not apply to a program built for %s", option->name,
                           for_gpu ? "a GPU" : "the CPU");
        seen[option - OPTIONS] = true;
    }
    if (!options->command)
        options->command = GC_TRAIN;
    bool evaluating = options->command == GC_EVAL;
    for (int i = 0; i < OPTION_COUNT; i++)
        if (seen[i] && !(OPTIONS[i].commands & (int)options->command))
            return GC_FAIL(error, "%s does not apply to %s", OPTIONS[i].name,
                           evaluating ? "eval" : "train");
    if (evaluating && options->weights && options->seed.given)
        return GC_FAIL(error,
                       "--seed does not apply to eval with --weights, where nothing is random");
    return true;
}

static void print_options(const char *title, int commands, bool for_gpu) {
    printf("\n%s:\n", title);
    for (const Option *option = OPTIONS; option < OPTIONS + OPTION_COUNT; option++)
        if (option->commands == commands && suits_target(option, for_gpu))
            printf("  %s %-*s%s\n", option->name, 20 - (int)strlen(option->name), option->operand,
                   option->help);
}

void gc_options_print_help(const char *program, const GcModel *model) {
    printf("usage: %s [train|eval] [options]\n\n"
           "  train  trains %s, evaluates it each epoch and saves it (the default)\n"
           "  eval   prints the loss and accuracy on the test split\n\n"
           "The model file says: %s at %g, batch %d, epochs %d, seed %" PRIu64 ".\n",
           program, model->name, model->optimizer, model->nominal_lr, model->train_batch,
           model->epochs, model->seed);
    print_options("Options for both", BOTH, model->accelerator);
    print_options("For train", GC_TRAIN, model->accelerator);
    print_options("For eval", GC_EVAL, model->accelerator);
}
