// The stages of read_model_file: run the script, find the model, read the recipe, trace the graphs.
#ifndef GRADCC_FRONTEND_READER_H
#define GRADCC_FRONTEND_READER_H

#include "frontend/frontend.h"
#include "frontend/torch/data.h"
#include "frontend/torch/torch.h"

enum { MAX_EPOCHS = 1000000, MAX_ACCUMULATION = 4096 };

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
    int64_t epochs_fixed_at; // the count of births when a line first needed it as a number
    Failure *epochs_fault;   // matters only if the file has no loop
    bool follows_loops, reads_arguments;
    bool is_running;               // the file's own statements are under way
    bool unrolls, needs_unrolling; // every epoch of the loop is run; it should have been
    bool looks_at_files;           // os.path.exists is answered
    Counting counting;
    bool wants_counts; // a line took a data set's length for a number

    Value model, criterion;
    bool names_loss, has_several_outputs, uses_training_step;
    Feed train, test;
    int accumulated;       // accumulate_steps
    Shape input;           // one sample, as the model takes it
    const Failure *unread; // why the recipe was not read, where only the model is needed
} Reader;

// ---- script.c

void script_run(Reader *reader);
// What to store under that name: a symbol, if it is the count of epochs.
Value script_count_epochs(Python *py, const char *name, Value value);
// Once a loop has given the count. `fixed` is the loop, if its epochs differ; else nowhere.
void script_settle_epochs(Reader *reader, Span fixed, Value scheduler);
// False if the name is not set, or is None.
bool script_value(Reader *reader, const char *name, Value *value);
// The distinct top-level values that `accepts`, with their names.
MemberList script_values(Reader *reader, bool (*accepts)(Python *, Value));
// Whether `name` is one of the words of `names`.
bool is_one_of(const char *name, const char *names);
// "a, b and c"
const char *member_names(Python *py, MemberList members);

// ---- model.c

// For a file with no loop: finds the model, and adopts it.
void model_read(Reader *reader);
// Sets the model, and the program's name and tensors.
void model_adopt(Reader *reader, Value model);
// The outermost parts that are not in training mode: "a and b", or "".
const char *model_resting(Reader *reader);
void model_list_initializers(Reader *reader);
// For a file with no loop.
void model_trace(Reader *reader);

// ---- outputs.c

// What the model returned, or of a tuple, list or dict, the part that the criterion gets.
Value model_scores(Reader *reader, Value results);

// ---- trace.c

typedef struct {
    Value output, loss; // the loss is None if there is none
} Outcome;

typedef Outcome Forward(Reader *reader, void *data, Value input, Value labels);

typedef struct {
    Graph *graph;
    LIST(Layer) layers;
    int classes;
    Task task;
    bool loss_is_sum, output_is_probability;
    const char *needs_two_rows;
} Trace;

// For training, in the modes that the model is in; else in evaluation mode.
Trace model_trace_graph(Reader *reader, const Feed *feed, bool training, Forward *forward,
                        void *data);
// Also lists the initialisation.
void model_keep_training(Reader *reader, const Trace *trace);
void model_keep_evaluation(Reader *reader, const Trace *trace);

// ---- recipe.c

bool is_criterion(Python *py, Value value);
Value default_criterion(Python *py);
// For a file with no loop.
void recipe_read(Reader *reader);
void recipe_shape_input(Reader *reader);
void recipe_describe_data(Reader *reader);
void recipe_line(Reader *reader, const char *topic, bool is_default, const char *format, ...)
    PRINTF_LIKE(4, 5);
// Adds the lines that tracing may change, and puts all in order.
void recipe_finish(Reader *reader);

// ---- lightning.c

void lightning_install(Python *py);
// For a LightningModule: gives the recipe's names what its methods say.
void lightning_read(Reader *reader);
Forward lightning_step;

// ---- update.c

// An update after every so many batches of an epoch.
typedef struct {
    int batches;
    bool starts_at_once;  // the first is after the epoch's first batch
    bool ends_with_epoch; // there is one after the epoch's last batch
    bool carries;         // what is left over joins the next epoch's first update
    bool runs_on;         // the batches are counted from the start of the run instead
} AccumulationRule;

void recipe_read_optimizer(Reader *reader, Value optimizer, bool is_default);
// The scheduler that drives it, or None.
Value recipe_scheduler_of(Reader *reader, Value optimizer);
// Returns where the schedule ends, or null.
const Scalar *recipe_apply_scheduler(Reader *reader, Value scheduler, const Scalar *clock);
// "on the test loss"
const char *recipe_plateau_text(Reader *reader);
// The batch's place in its epoch.
const Scalar *recipe_batch_index(Reader *reader);
Accumulation accumulation_of(Reader *reader, AccumulationRule rule);
void recipe_accumulate(Reader *reader, AccumulationRule rule);
// Weighs each batch by its samples, so that a mean loss is that of the large batch.
void recipe_weigh_batches(Reader *reader, int batches);
void recipe_describe_clipping(Reader *reader);
void recipe_describe_frozen(Reader *reader);

// ---- script/training.c

void training_install(Reader *reader);
// Whether the script has updated the model in a loop of its own.
bool training_has_begun(const Reader *reader);
void training_finish(Reader *reader);
bool failed_on_file_test(const Failure *failure);
// Of a SystemExit.
bool exit_is_success(Python *py, const Failure *exit);

#endif
