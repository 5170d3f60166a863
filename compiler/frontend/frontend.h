// Python text to Program.
#ifndef GRADCC_FRONTEND_FRONTEND_H
#define GRADCC_FRONTEND_FRONTEND_H

#include "frontend/weights_options.h"
#include "ir/program.h"

typedef struct {
    const char *path;
    const char *model;              // --model: an expression, or null
    Shape input;                    // --input, without the batch; rank 0 if not given
    LIST(const char *) settings;    // --set: "NAME=EXPR"
    LIST(const char *) script_args; // --script-args, as words: the script's sys.argv[1:]
    const char *data;               // --data: where to look when a shape depends on the data
    bool table;                     // --table
    bool needs_recipe;              // build, run, emit and fetch do; check and summary do not
    bool has_cuda;                  // what torch.cuda.is_available() returns
    WeightsOptions weights;
} FrontendOptions;

// Reports and fails the session on anything that it cannot follow.
Program *read_model_file(Session *session, const FrontendOptions *options);

#endif
