// The stages of read_model_file: run the script, find the model, read the recipe, trace the graphs.
#ifndef GRADCC_FRONTEND_READER_H
#define GRADCC_FRONTEND_READER_H

#include "frontend/frontend.h"
#include "frontend/torch/data.h"
#include "frontend/torch/torch.h"

// A top-level name whose value the command line gives.
typedef struct {
    const char *name;
    const Expr *expr;
    bool has_value;
    Value value;
} Setting;

typedef struct {
    Python *py;
    const FrontendOptions *options;
    Program *program;

    LIST(Setting) settings;
    Span own_loop;           // a call of backward(), in a script with its own training loop
    const char *epochs_name; // null until the file sets one
    Scalar *epochs;          // the node that stands for it
    int64_t epoch_count;

    Value model, criterion;
    Feed train, test;
    Shape input;           // one sample, as the model takes it
    const Failure *unread; // why the recipe was not read, where only the model is needed
} Reader;

// ---- script.c

void script_run(Reader *reader);
// False if the name is not set, or is None.
bool script_value(Reader *reader, const char *name, Value *value);
// The distinct top-level values that `accepts`, with their names.
MemberList script_values(Reader *reader, bool (*accepts)(Python *, Value));
// "a, b and c"
const char *member_names(Python *py, MemberList members);

// ---- model.c

// Sets the model, and the program's name, tensors and initialisation.
void model_read(Reader *reader);
void model_trace(Reader *reader);

// ---- recipe.c

bool is_criterion(Python *py, Value value);
Value default_criterion(Python *py);
void recipe_read(Reader *reader);
void recipe_line(Reader *reader, const char *topic, bool is_default, const char *format, ...)
    PRINTF_LIKE(4, 5);
// Adds the lines that tracing may change.
void recipe_finish(Reader *reader);

#endif
