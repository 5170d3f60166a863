// Follows a script's own training loop.
//
// While the script runs, a batch is an unknown that carries a term: a record of how it is computed.
// So metrics cost nothing and need no support. At backward(), the terms that lead to the loss are
// replayed on symbolic tensors, which builds the graph. A loop over a loader runs a few rounds that
// stand for all its batches, and the calls that make up an update are checked as events.
//
// The epochs after the first are run the same way, with an unknown index. If they then differ, the
// script is run again with every epoch written out.
#ifndef GRADCC_FRONTEND_SCRIPT_TRAINING_H
#define GRADCC_FRONTEND_SCRIPT_TRAINING_H

#include "frontend/reader.h"

typedef struct Term Term;
typedef LIST(Term *) TermList;

// What went into an unknown, as the bits of its `sources`. They tell what a plateau watches.
enum {
    FROM_LOSS = 1,
    FROM_HITS = 2,     // a comparison for equality
    FROM_SUM = 4,      // more than one batch
    FROM_REVERSAL = 8, // it may fall as they rise
    FROM_FIRST_LOADER = 16,
    MAX_TOLD_LOADERS = 27,
};

typedef enum { LEAF_NONE, LEAF_INPUT, LEAF_LABELS, LEAF_INDEX } Leaf;

// An operation in place, or a call that may be one. The latest comes first.
typedef struct Mutation {
    const struct Mutation *earlier;
    Term *term, *target;
    const char *obstacle; // why it cannot be replayed; else null
} Mutation;

struct Term {
    Operation operation; // unless it is a leaf
    Leaf leaf;
    struct Source *source; // of samples and labels
    Span span;
    Span type_test;        // an isinstance that took it for a tensor; else nowhere
    uint64_t module_state; // a fingerprint of the module that it calls
    int64_t serial;
    bool no_grad;
    bool in_training_mode, is_trained; // of the module that it calls; it leads to the loss
    const struct Pass *pass;           // in which it was made; may be null
    Term *owner;               // the term whose elements it may share; itself if they are new
    Value tensor;              // of an owner: the stored tensor that it shares them with, or None
    const Mutation *mutations; // those before it

    int64_t search, last_use; // these three are a replay's
    Value value;
};

typedef enum { EVENT_ZERO, EVENT_BACKWARD, EVENT_CLIP, EVENT_STEP, EVENT_SCHEDULE } EventKind;

typedef struct {
    EventKind kind;
    Span span;
    const Scalar *when; // for which batches
} Event;
typedef LIST(Event) EventList;

// How good a test split a loader is.
typedef enum {
    MERIT_NONE,
    MERIT_PASSED, // the script loops over it, but gradcc does not see the model called
    MERIT_EVALUATED,
    MERIT_BETWEEN_EPOCHS,
    MERIT_WATCHED, // by ReduceLROnPlateau
} Merit;

// A loader, or those that one line makes over one data set.
typedef struct Source {
    Value loader;
    unsigned bit;
    Merit merit;
    bool was_evaluated; // since the first update
    TermList forwards;  // the calls of modules in its latest batch
    Span forgot_eval;
    Shape sample; // rank 0 until a script asks
} Source;

// A variable that each batch adds a constant to.
typedef struct {
    const Expr *place;
    Value start, stride;
    Value value; // as a batch begins
} Counter;

// What a counter held after some epoch: base + multiple * length.
typedef struct {
    Value value, base, multiple;
    const Scalar *length;
} Total;

// One loop over a loader.
typedef struct Pass {
    struct Pass *outer;
    Source *source;
    Span span;
    int64_t birth;
    Value batch, index;
    EventList events; // of the current round
    LIST(Counter) counters;
    const Iterator *pulled; // if the loop is over a range, and calls next() on this
    int pulls;              // in the current round
    bool trains;
} Pass;

typedef enum { TICK_NEVER, TICK_EACH_BATCH, TICK_EACH_UPDATE } Ticking;

// How often the optimizer and the scheduler step within an epoch.
typedef struct {
    AccumulationRule accumulation;
    bool knows_carry; // only a second epoch shows it
    Ticking ticking;
    bool ticks_first; // before the optimizer's step
} Rhythm;

typedef struct {
    const Scalar **rates; // by group; null under a scheduler
    int fresh_since;      // the first epoch of its optimizer
    int64_t ticks;        // the scheduler's steps outside the batches, before this epoch
} Epoch;

typedef enum {
    ROLE_PRINTING,
    ROLE_METRICS,
    ROLE_EVALUATION,
    ROLE_SAVING,
    ROLE_PLOTS,
    ROLE_LATE_CHANGE,
    ROLE_TRAINING, // not listed, and keeps its line out of the metrics
} LineRole;

typedef struct {
    Span span;
    LineRole role;
} Mark;

// The loss as it was first traced.
typedef struct {
    Term *loss, *output;
    const Mutation *mutations;
    double scale; // a constant factor that was taken off it
    const char *description;
    const char *identity; // its graph and all else that later batches must agree with
    const char *resting;  // the modules that were in evaluation mode
    uint64_t fingerprint; // of the latest batch that was traced
    ReadLog reads;
} Objective;

// The generator of Python's random, or NumPy's.
typedef struct {
    uint32_t seed;
    int64_t words; // that it has given
} Shuffler;

typedef struct ScriptState {
    Reader *reader;
    bool (*is_harmless)(Python *py, const Unknown *callee); // torch's own rule
    Dict *deferred;                                         // the natives that compute on tensors
    Value loader_iter;
    Shuffler shufflers[2];

    // Terms and passes.
    int64_t serials, searches;
    const Mutation *mutations;
    LIST(Source *) sources;
    LIST(Total) totals;
    Pass *pass;
    Pass *sampled; // by a generator that wraps a loader
    struct Fork *fork;

    // What is trained.
    Objective objective;
    const Source *training, *test;
    const char *holder; // the names of the modules, if the script has no model that holds them
    int traced_batch;   // the loader's batch size in the latest replay
    int initializers;

    // The update.
    Value optimizer, scheduler;
    ValueList retired; // optimizers that a new one has replaced
    int fresh_since;   // the first epoch of the present one
    ReadLog schedule_reads;
    uint64_t schedule_inputs; // a fingerprint of what those names held
    uint64_t settings;        // a fingerprint of the optimizer's, but for the rates
    ArgumentList zeroers;     // what zero_grad was called on
    const bool *clipped;      // by tensor
    Span clipping;
    Rhythm rhythm;
    EventList events; // of the last round that was checked against the rhythm

    // The epochs.
    LIST(Epoch) epochs;
    Span epoch_loop;
    int64_t last_training; // the birth of the latest pass that trained
    int64_t epoch_count;   // if the later epochs were not written out; else 0
    int64_t ticks;
    Scalar *schedule_clock; // the node that stands for the scheduler's steps so far
    const char *scheduler_text;
    const Scalar *schedule_end;

    // Messages.
    Failure *pending;         // would have changed the training, had any followed it
    const Failure *unskipped; // on its way out of the statements around it
    NameList trainers;
    Span last_eval, autocast;
    TermList training_forwards; // the calls of modules in training mode
    LIST(Mark) marks;
    Dict *marked;

    unsigned watched;          // the sources of a plateau's figure
    bool sampling;             // a generator runs, to give `sampled`
    bool is_updating;          // a refusal now cannot wait for the next update
    bool zeroed, was_zeroed;   // since the last pass that trained; as of `events`
    bool test_is_traced_alone; // the test loop's own input could not be compiled
    bool has_saved;
} Training;

static inline Training *training_of(Python *py) {
    return torch_of(py)->script;
}

static inline Term *term_of(Value value) {
    return is_unknown(value) ? (Term *)value.unknown->term : NULL;
}

static inline bool has_updated(const Training *training) {
    return !is_none(training->optimizer);
}

// ---- terms.c: recording

Value term_leaf(Python *py, Leaf leaf, unsigned sources);
// Whether it comes from a term, but by a way that was not recorded, such as a branch.
bool term_was_lost(Value value);
// Whether it is computed from a batch's index, and from no tensor.
bool term_is_count(Value value);
// True, with its result, if the operation is recorded rather than done.
bool term_record(Python *py, const Operation *operation, Value *result);
// The terms among its operands, and within their tuples and lists.
TermList term_operands(Python *py, const Operation *operation);
// The name of the method, function or module class that a term calls; else "".
const char *term_callee(Python *py, const Term *term);
// The module that a term calls, or None.
Value term_module(Python *py, const Term *term);
void terms_install(Python *py);

// ---- replay.c

// Refuses an unknown that has no term.
void require_traceable(Python *py, Value value);
// All that `result` needs after `mutations`, in order. It does not look past `boundary`.
TermList terms_needed(Python *py, Term *result, const Mutation *mutations, const Term *boundary);
// Sets each term's value. If `stand_in` is set, `output` is called with its arguments.
void terms_replay(Python *py, const Objective *objective, Term *stand_in, Value input,
                  Value labels);

// Scripts write the loader's batch size in a view where they mean this batch's. PyTorch would fail
// on a shorter batch, so reading it as the batch's own size changes no run that works.
void free_batch_size(Python *py, const Operation *call);

// ---- output.c

// The first of them that leads to the loss, other than by way of another.
Value choose_prediction(Python *py, Value outputs, Value loss);

// ---- scalars.c

// As a function of the batch's index. Null if it depends on anything else that is unknown.
const Scalar *value_scalar(Python *py, Value value, const Scalar *index);
// Of a Python function of one whole number, which may branch on it.
const Scalar *function_scalar(Python *py, Value function, const Scalar *argument);
Value assume_branch(Python *py, Value unknown);
// `values` by epoch. The last holds from then on.
const Scalar *epoch_table(Python *py, const Scalar *const *values, int count);

// ---- fingerprint.c

// These start from `hash`. Whatever can be reached counts, and all unknowns count as the same.
uint64_t fingerprint_value(Python *py, uint64_t hash, Value value);
uint64_t fingerprint_terms(Python *py, TermList terms, const ReadLog *reads);

// ---- objective.c

void objective_backward(Python *py, Value loss);
bool moves_statistics(Python *py, const Term *forward);
// Each call in training mode moves the running statistics, so all must be part of the loss.
void objective_check_forwards(Python *py, const Pass *pass);
// Traces the evaluation again if a better test split has turned up.
void objective_choose_test(Python *py, void *unused);

// ---- loops.c

// Ends this reading of the script, for one with every epoch written out.
_Noreturn void unroll_epochs(Python *py);
// True, with a batch, if the call is next() on a loader's iterator.
bool take_peek(Python *py, const Operation *call, const char *name, Value *result);
void loops_install(Python *py);

// ---- counters.c

void counters_begin(Python *py, Pass *pass, const Stmt *loop);
// At the end of a round.
void counters_check(Python *py);
void counters_end(Python *py, const Pass *pass, bool is_whole);

// ---- events.c

// True, with its result, if the call is one of an update's.
bool event_take(Python *py, const Operation *call, Value *result);
// The steps that set the model's tensors.
int count_initializers(Python *py);
void events_install(Python *py);

// ---- rhythm.c

// Checks a round's events, and that they keep the rhythm of earlier rounds.
void rhythm_check(Python *py, const Pass *pass);
// Objects to the events of a pass that does not train.
void rhythm_check_idle(Python *py, const Pass *pass);

// ---- rates.c

// At an update: reads the optimizer the first time, and afterwards checks it.
void rates_update(Python *py, Value optimizer);
bool is_retired(Python *py, Value optimizer);
void rates_tick(Python *py, Value scheduler, Value argument);
// Whether the epochs so far follow a rule that holds for any number of them.
bool rates_are_regular(Python *py);
void rates_finish(Python *py);

// ---- batches.c

// A loader's item: its samples and their labels.
Value batch_of(Python *py, Source *source);
// True, with the answer, if the operation asks for a type or a shape that is known.
bool batch_answer(Python *py, const Operation *operation, Value *result);

// ---- late.c

// Refuses a change that is too late to be part of the setup; unless no update follows it.
void training_object(Python *py, Failure *failure);

// Does `work`, and treats its refusal likewise. False if it was refused.
bool training_attempt(Python *py, void (*work)(Python *, void *), void *argument);

// Likewise for a statement that failed. False if that would pass over too much.
bool pass_over(Python *py, const Stmt *stmt, Failure *failure);
void dismiss_exception(Python *py, const Failure *exception);
// True, with its result, if the call loads or copies weights.
bool take_late_loading(Python *py, const Operation *call, const char *name, Value *result);

// ---- indices.c

// True, with its result, if the call seeds a generator or shuffles indices with it.
bool take_shuffle(Python *py, const Operation *call, Value *result);

// ---- lines.c, arguments.c, environment.c, helpers.c

void mark_line(Python *py, Span span, LineRole role);
void mark_call(Python *py, const Operation *call);
void describe_replaced(Python *py);
void arguments_install(Python *py);
void environment_install(Python *py);
void helpers_install(Python *py);

#endif
