#include "runtime/program/options.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { FLAG, PATH, COUNT, REAL, SHARE, SEED } Kind;

typedef struct {
    const char *name, *operand;
    Kind kind;
    int commands;
    size_t offset;
    int64_t least, most;
    const char *help;
} Option;

enum {
    STEPPING = GC_TRAIN | GC_BENCH,
    LABELLED = STEPPING | GC_EVAL,
    ALL = LABELLED | GC_PREDICT,
};

// In the order of their bits.
static const struct {
    const char *word, *help;
} COMMANDS[] = {
    {"train", "trains the model, evaluates it each epoch and saves it (the default)"},
    {"eval", "prints the loss and accuracy on the test split"},
    {"predict", "classifies the images or rows in FILE..., which may be folders"},
    {"bench", "times the training step and its kernels; saves nothing"},
};

enum { COMMAND_COUNT = sizeof COMMANDS / sizeof *COMMANDS };

#define AT(field) offsetof(GcOptions, field)
static const Option OPTIONS[] = {
    {"--weights", "FILE", PATH, ALL, AT(weights), 0, 0, "start from these weights or a checkpoint"},
    {"--threads", "N", COUNT, ALL, AT(threads), 1, GC_MAX_THREADS,
     "default: as many as help, within the machine's limits"},
    {"--label", "COLUMN", PATH, ALL, AT(label), 0, 0, "the column of a table that holds labels"},
    {"--drop", "COLUMNS", PATH, ALL, AT(drop), 0, 0, "columns to leave out, such as id,name"},
    {"--text", "COLUMNS", PATH, ALL, AT(text), 0, 0, "columns whose numbers are categories"},
    {"--fill", "VALUE", PATH, ALL, AT(fill), 0, 0, "for empty cells: mean, median or a number"},
    {"--json", "", FLAG, ALL, AT(json), 0, 0, "print JSON, one object a line"},
    {"--help", "", FLAG, ALL, AT(help), 0, 0, "print this text"},
    {"--data", "PATH", PATH, LABELLED, AT(data), 0, 0,
     "a folder or file of data, in place of the model file's"},
    {"--holdout", "SHARE", SHARE, LABELLED, AT(holdout), 0, 0,
     "set this share of the training data aside as the test split"},
    {"--seed", "N", SEED, LABELLED, AT(seed), 0, 0,
     "for initial weights, shuffling, dropout and augmentation"},
    {"--steps", "N", COUNT, STEPPING, AT(steps), 0, INT64_MAX,
     "save and stop once N steps are done in all; for bench, a round"},
    {"--lr", "X", REAL, STEPPING, AT(lr), 0, 0,
     "the first group's learning rate; others scale with it"},
    {"--out", "DIR", PATH, GC_TRAIN, AT(out), 0, 0, "default: a new folder under runs/"},
    {"--resume", "", FLAG, GC_TRAIN, AT(resume), 0, 0,
     "go on with the run in --out, or the latest under runs/"},
    {"--epochs", "N", COUNT, GC_TRAIN, AT(epochs), 1, INT32_MAX, "how many epochs in all"},
    {"--log-every", "N", COUNT, GC_TRAIN, AT(log_every), 1, INT64_MAX,
     "steps between rows of metrics (default 100)"},
    {"--save-every", "SECONDS", REAL, GC_TRAIN, AT(save_every), 0, 0,
     "save a checkpoint at least this often (default 300)"},
    {"--image-cache", "MB", COUNT, GC_TRAIN, AT(image_cache), 0, INT32_MAX,
     "for keeping decoded images (default: a quarter of the memory)"},
    {"--profile", "", FLAG, GC_TRAIN, AT(profile), 0, 0,
     "at the end, print where the step's time went"},
    {"--tune", "", FLAG, GC_TRAIN, AT(tune), 0, 0,
     "first time the kernels' tiles, and keep the fastest"},
    {"--save-outputs", "FILE", PATH, GC_EVAL, AT(save_outputs), 0, 0,
     "write every output and label as safetensors"},
    {"--csv", "", FLAG, GC_PREDICT, AT(csv), 0, 0, "print each id or file, and its prediction"},
    {"--top", "N", COUNT, GC_PREDICT, AT(top), 1, INT32_MAX, "classes to show (default 3)"},
    {"--paced", "", FLAG, GC_BENCH, AT(paced), 0, 0, "wait for a line of input before each round"},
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
    if (option->kind == SHARE) {
        number->real = strtod(text, &end);
        return (!*end && number->real > 0 && number->real < 1) ||
               GC_FAIL(error, "%s takes a share between 0 and 1, such as 0.1, not '%s'",
                       option->name, text);
    }
    if (option->kind == REAL) {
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

// Predict's files move up, past any options, to follow the first of them.
static bool parse_word(GcOptions *options, char **argv, int at, GcError *error) {
    char *word = argv[at];
    if (options->command == GC_PREDICT) {
        options->files = options->files ? options->files : &argv[at];
        char **place = &options->files[options->file_count++];
        memmove(place + 1, place, (size_t)(&argv[at] - place) * sizeof *place);
        *place = word;
        return true;
    }
    if (options->command)
        return GC_FAIL(error, "unexpected argument '%s'", word);
    for (int i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(word, COMMANDS[i].word) == 0)
            options->command = (GcCommand)(1 << i);
    return options->command ||
           GC_FAIL(error, "unknown command '%s'; the commands are train, eval, predict and bench",
                   word);
}

static bool check_combination(const GcOptions *options, GcError *error) {
    if (options->command == GC_EVAL && options->weights && options->seed.given)
        return GC_FAIL(error,
                       "--seed does not apply to eval with --weights, where nothing is random");
    if (options->command == GC_PREDICT && !options->file_count && !options->help)
        return GC_FAIL(error, "predict needs files or folders: predict FILE... --weights FILE");
    if (options->csv && (options->json || options->top.given))
        return GC_FAIL(error, "--csv does not go with %s", options->json ? "--json" : "--top");
    return true;
}

bool gc_options_parse(GcOptions *options, bool for_gpu, int argc, char **argv, GcError *error) {
    *options = (GcOptions){0};
    bool seen[OPTION_COUNT] = {false};
    for (int at = 1; at < argc; at++) {
        if (argv[at][0] != '-') {
            if (!parse_word(options, argv, at, error))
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
    for (int i = 0; i < OPTION_COUNT; i++)
        if (seen[i] && !(OPTIONS[i].commands & (int)options->command))
            return GC_FAIL(error, "%s does not apply to %s", OPTIONS[i].name,
                           COMMANDS[__builtin_ctz(options->command)].word);
    return check_combination(options, error);
}

static void print_title(int commands) {
    printf("\nFor");
    for (int i = 0; i < COMMAND_COUNT; i++)
        if (commands >> i & 1)
            printf(" %s%s", COMMANDS[i].word, commands >> (i + 1) ? "," : ":\n");
}

void gc_options_print_help(const char *program, const GcModel *model) {
    printf("usage: %s [train|eval|predict FILE...|bench] [options]\n\n", program);
    for (int i = 0; i < COMMAND_COUNT; i++)
        printf("  %-9s%s\n", COMMANDS[i].word, COMMANDS[i].help);
    printf("\nThe model file says: %s, %s at %g, batch %d, epochs %d, seed %" PRIu64 ".\n",
           model->name, model->optimizer, model->nominal_lr, model->train_batch, model->epochs,
           model->seed);
    for (const Option *option = OPTIONS; option < OPTIONS + OPTION_COUNT; option++) {
        if (option == OPTIONS || option->commands != option[-1].commands)
            print_title(option->commands);
        if (suits_target(option, model->accelerator))
            printf("  %s %-*s%s\n", option->name, 21 - (int)strlen(option->name), option->operand,
                   option->help);
    }
}
