#include "runtime/program/program.h"

#include "runtime/core/accelerator.h"
#include "runtime/program/bench.h"
#include "runtime/program/evaluate.h"
#include "runtime/program/predict.h"
#include "runtime/program/train.h"

#include <stdio.h>

enum { EXIT_FAULT = 1, EXIT_USAGE = 2, EXIT_SIGNAL = 128 };

int gc_program_main(const GcModel *model, int argc, char **argv) {
    const char *program = argc > 0 ? argv[0] : "train";
    const char *feature = model->accelerator ? NULL : model->missing_cpu_feature();
    if (feature) {
        fprintf(stderr,
                "error: this program uses %s, which this CPU lacks; build it again on this "
                "machine, or with --cpu set to this machine's CPU\n",
                feature);
        return EXIT_FAULT;
    }

    GcError error;
    GcOptions options;
    if (!gc_options_parse(&options, model->accelerator, argc, argv, &error)) {
        fprintf(stderr, "error: %s\nTry `%s --help`.\n", error.text, program);
        return EXIT_USAGE;
    }
    if (options.help) {
        gc_options_print_help(program, model);
        return 0;
    }

    int stopped_by = 0;
    bool ok =
        (!model->accelerator || model->accelerator->find(&error)) &&
        (options.command == GC_EVAL      ? gc_eval_command(model, &options, &error)
         : options.command == GC_PREDICT ? gc_predict_command(model, &options, &error)
         : options.command == GC_BENCH   ? gc_bench_command(model, &options, &error)
                                         : gc_train_command(model, &options, &stopped_by, &error));
    if (!ok) {
        fflush(stdout);
        fprintf(stderr, "error: %s\n", error.text);
        return EXIT_FAULT;
    }
    return stopped_by ? EXIT_SIGNAL + stopped_by : 0;
}
