// Puts the parts together: sees each operation of the script, and completes the recipe.
#include "frontend/script/training.h"

#include <math.h>
#include <string.h>

enum { MAX_EXPONENT = 700 }; // past it, math.exp raises where NumPy only warns

// A script may give these the model, and they leave it as it is. docs/scripts.md has the same list.
static const char observers[] =
    "copy csv cv2 gc mlflow os pandas pickle PIL plotly scipy sklearn sys tabulate thop time "
    "torchmetrics torchviz tqdm builtins.open safetensors.torch.save_file "
    "safetensors.torch.save_model "
    "torch.jit.save torch.jit.script torch.jit.trace torch.cuda torch.profiler";

static bool is_harmless(Python *py, const Unknown *callee) {
    Training *training = training_of(py);
    // Before the training, a copy or a traced model may be what is trained.
    bool observes = (training->pass || has_updated(training)) && !torch_of(py)->tracing &&
                    torch_name_is_under(callee->name, observers);
    return training->is_harmless(py, callee) || observes;
}

// Schedules are often written with NumPy's functions, which on one number are math's.
static bool take_numpy_math(Python *py, const Operation *call, const char *name, Value *result) {
    if (!is_unknown(call->first) || !call->first.unknown->is_name || call->arguments.count != 1 ||
        !is_one_of(call->first.unknown->name, "numpy.cos numpy.sin numpy.exp numpy.sqrt"))
        return false;
    Value x = call->arguments.items[0].value;
    if (is_number(x)
            ? !(fabs(number_of(x)) < MAX_EXPONENT) || (!strcmp(name, "sqrt") && number_of(x) < 0)
            : x.kind != VALUE_SYMBOL && !term_is_count(x))
        return false;
    *result = PY_CALL(py, *dict_find_name(py, py_native_module(py, "math"), name), x);
    return true;
}

typedef struct {
    const Operation *call;
    const char *name; // of a native or an unknown
    Value result;
} Calling;

static void make_call(Python *py, void *argument) {
    Calling *job = argument;
    const Operation *call = job->call;
    if (event_take(py, call, &job->result) || batch_answer(py, call, &job->result) ||
        take_peek(py, call, job->name, &job->result) ||
        take_numpy_math(py, call, job->name, &job->result) ||
        take_shuffle(py, call, &job->result) ||
        (has_updated(training_of(py)) && take_late_loading(py, call, job->name, &job->result)) ||
        term_record(py, call, &job->result))
        return;
    job->result = py_call_plainly(py, call->first, call->arguments);
}

static Value with_sources(Python *py, Value value, unsigned added, unsigned removed) {
    if (!is_unknown(value))
        return value;
    Unknown *copy = NEW(py->arena, Unknown);
    *copy = *value.unknown;
    copy->sources = (copy->sources | added) & ~removed;
    return UNKNOWN_VALUE(copy);
}

static bool take_call(Python *py, const Operation *call, Value *result) {
    Training *training = training_of(py);
    const char *name = call->first.kind == VALUE_NATIVE ? call->first.native->row->name
                       : is_unknown(call->first)        ? call->first.unknown->attribute
                                                        : "";
    mark_call(py, call);
    FOR_EACH (argument, call->arguments)
        training->reader->wants_counts |=
            argument.value.kind == VALUE_SYMBOL &&
            (call->first.kind == VALUE_FUNCTION || is_unknown(call->first)) &&
            scalar_uses(argument.value.symbol->scalar, SCALAR_TRAIN_SAMPLES);
    training->has_saved |= !strcmp(name, "save");
    if (!is_unknown(call->first) && !strcmp(name, "eval"))
        training->last_eval = py->at.span;
    if (training->pass && call->arguments.count && is_one_of(name, "append extend")) {
        Value *item = &call->arguments.items[call->arguments.count - 1].value;
        *item = with_sources(py, *item, FROM_SUM, 0);
    }
    // A refusal within the file's own function is met at the call that it comes from.
    Calling job = {call, name, NONE};
    bool is_leaf_call = call->first.kind == VALUE_NATIVE || is_unknown(call->first);
    if (!is_leaf_call || !has_updated(training))
        make_call(py, &job);
    else if (!training_attempt(py, make_call, &job))
        job.result = UNKNOWN_VALUE(py_unknown(py, "%s", training->pending->message));
    // An optimizer that could not be followed still trains, so this is no change after the end.
    if (training->pass && training->pending && is_unknown(call->first) && !strcmp(name, "step")) {
        training->is_updating = true;
        py_throw(py, training->pending);
    }
    *result = is_one_of(name, "accuracy_score") ? with_sources(py, job.result, FROM_HITS, 0)
              : is_one_of(name, "len size numel")
                  ? with_sources(py, job.result, 0, FROM_LOSS | FROM_HITS)
                  : job.result;
    return true;
}

static bool take(Python *py, const Operation *operation, Value *result) {
    if (torch_of(py)->tracing && operation->kind == OPERATION_CALL)
        free_batch_size(py, operation);
    if (torch_of(py)->tracing)
        return false;
    if (operation->kind == OPERATION_ATTRIBUTE && !strcmp(operation->second.text, "argv"))
        training_of(py)->reader->reads_arguments = true;
    if (operation->kind == OPERATION_ATTRIBUTE && !strcmp(operation->second.text, "indices"))
        training_of(py)->reader->wants_counts |=
            py_is_instance(operation->first, torch_of(py)->dataset);
    return operation->kind == OPERATION_CALL
               ? take_call(py, operation, result)
               : batch_answer(py, operation, result) || term_record(py, operation, result);
}

void training_install(Reader *reader) {
    Python *py = reader->py;
    Training *training = torch_of(py)->script = NEW(py->arena, Training);
    training->reader = reader;
    training->marked = py_dict(py);
    training->is_harmless = py->host.is_harmless;
    terms_install(py);
    loops_install(py);
    events_install(py);
    helpers_install(py);
    arguments_install(py);
    environment_install(py);
    py->host.is_harmless = is_harmless;
    py->host.take = take;
    py->host.assume = assume_branch;
    py->host.dismiss = dismiss_exception;
}

bool training_has_begun(const Reader *reader) {
    return has_updated(training_of(reader->py));
}

static bool mode_matters(const Program *program) {
    bool matters = false;
    FOR_EACH (node, program->train->nodes)
        matters |= node->op == OP_RANDOM || node->op == OP_ASSIGN;
    return matters;
}

// The first call outside the loss that would have moved running statistics; else null.
static const Term *idle_forward(Python *py) {
    const Training *training = training_of(py);
    bool has_statistics = false;
    FOR_EACH (node, training->reader->program->train->nodes)
        has_statistics |= node->op == OP_ASSIGN;
    FOR_EACH (forward, training->training_forwards)
        if (has_statistics && !forward->is_trained && moves_statistics(py, forward))
            return forward;
    return NULL;
}

static void describe_notes(Python *py) {
    const Training *training = training_of(py);
    Reader *reader = training->reader;
    const Source *test = training->test;
    if (training->holder)
        recipe_line(reader, "note", false, "%s are saved as the parts of one model",
                    training->holder);
    if (*training->objective.resting)
        recipe_line(reader, "in eval mode", false, "%s", training->objective.resting);
    if (test && test->forgot_eval.file && mode_matters(reader->program))
        recipe_line(reader, "note", false,
                    "gradcc evaluates in evaluation mode; line %d lacks model.eval()",
                    span_line(test->forgot_eval));
    const Term *idle = idle_forward(py);
    if (idle)
        recipe_line(reader, "left out", false,
                    "line %d moves the running statistics outside the training; in gradcc only "
                    "the training moves them",
                    span_line(idle->span));
    if (training->test_is_traced_alone)
        recipe_line(reader, "note", false,
                    "gradcc cannot compile the test loop, and feeds the model as in training");
    if (training->autocast.file)
        recipe_line(reader, "note", false, "autocast on line %d is replaced by --precision",
                    span_line(training->autocast));
}

void training_finish(Reader *reader) {
    Python *py = reader->py;
    Training *training = training_of(py);
    Recipe *recipe = &reader->program->recipe;
    training_attempt(py, objective_choose_test, NULL);
    recipe_describe_data(reader);
    recipe_line(reader, "loss", false, "%s%s", training->objective.description,
                training->objective.scale == 1
                    ? ""
                    : arena_printf(py->arena, " / %g", 1 / training->objective.scale));
    if (training->objective.scale != 1)
        recipe->gradient_scale = scalar_constant(py->arena, training->objective.scale);
    recipe_accumulate(reader, training->rhythm.accumulation);
    rates_finish(py);
    recipe_describe_clipping(reader);
    recipe->epochs = training->epoch_count ? (int)training->epoch_count : training->epochs.count;
    script_settle_epochs(reader,
                         training->epoch_count       ? (Span){0}
                         : training->epoch_loop.file ? training->epoch_loop
                                                     : training->objective.loss->span,
                         training->scheduler);
    describe_notes(py);
    describe_replaced(py);
}
