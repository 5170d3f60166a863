// The training program's command line.
#ifndef GRADCC_RUNTIME_PROGRAM_OPTIONS_H
#define GRADCC_RUNTIME_PROGRAM_OPTIONS_H

#include "runtime/core/error.h"
#include "runtime/core/model.h"

enum { GC_MAX_THREADS = 1024 };

typedef enum { GC_TRAIN = 1, GC_EVAL = 2, GC_PREDICT = 4, GC_BENCH = 8 } GcCommand;

typedef struct {
    bool given;
    union {
        int64_t count;
        uint64_t seed;
        double real;
    };
} GcNumber;

typedef struct {
    GcCommand command;
    const char *data, *weights, *out, *save_outputs; // null unless given
    const char *label, *drop, *text, *fill;
    GcNumber epochs, steps, lr, seed, threads, log_every, save_every, holdout, top, image_cache;
    bool resume, tune, profile, paced, json, csv, help;
    char **files; // for predict
    int file_count;
} GcOptions;

// Fails on wrong usage. May reorder argv, without changing what it means.
bool gc_options_parse(GcOptions *options, bool for_gpu, int argc, char **argv, GcError *error);
void gc_options_print_help(const char *program, const GcModel *model);

#endif
