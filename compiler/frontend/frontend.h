// Python text to Program.
#ifndef GRADCC_FRONTEND_FRONTEND_H
#define GRADCC_FRONTEND_FRONTEND_H

#include "ir/program.h"

typedef struct {
    const char *path;
    const char *model;           // --model: an expression, or null
    Shape input;                 // --input, without the batch; rank 0 if not given
    LIST(const char *) settings; // --set: "NAME=EXPR"
    bool needs_recipe;           // build, run, emit and fetch do; check and summary do not
    bool has_cuda;               // what torch.cuda.is_available() returns
} FrontendOptions;

// Reports and fails the session on anything that it cannot follow.
Program *read_model_file(Session *session, const FrontendOptions *options);

#endif
