// Puts the parts together: sees each operation of the script, and completes the recipe.
#include "frontend/script/training.h"

#include <string.h>

// A script may give these the model, and they leave it as it is. docs/scripts.md has the same list.
static const char observers[] =
    "copy csv cv2 gc mlflow os pandas pickle PIL plotly scipy sklearn sys tabulate thop time "
    "torchmetrics torchviz tqdm builtins.open safetensors.torch.save_file "
    "safetensors.torch.save_model "
    "torch.jit.save torch.jit.script torch.jit.trace torch.cuda torch.profiler";

void training_object(Python *py, Failure *failure) {
    Training *training = training_of(py);
    if (!has_updated(training) || training->is_updating || failure->kind == FAILURE_LIMIT)
        py_throw(py, failure);
    mark_line(py, py->at.span, ROLE_LATE_CHANGE);
    training->pending = training->pending ? training->pending : failure;
}

bool training_attempt(Python *py, void (*work)(Python *, void *), void *argument) {
    Failure *failure = py_attempt(py, work, argument);
    // The file's own exceptions, and unknowns, go their usual way.
    if (failure &&
        (failure->kind == FAILURE_UNKNOWN ||
         (failure->kind == FAILURE_EXCEPTION && !py_failed_with(py, failure, "TypeError"))))
        py_throw(py, failure);
    if (failure)
        training_object(py, failure);
    return !failure;
}

static bool is_under(const char *name, const char *list, Arena *arena) {
    for (const char *end = name; *end;) {
        end += 1 + strcspn(end + 1, ".");
        if (is_one_of(arena_strndup(arena, name, (size_t)(end - name)), list))
            return true;
    }
    return false;
}

static bool is_harmless(Python *py, const Unknown *callee) {
    Training *training = training_of(py);
    // Before the training, a copy or a traced model may be what is trained.
    bool observes = (training->pass || has_updated(training)) && !torch_of(py)->tracing &&
                    is_under(callee->name, observers, py->arena);
    return training->is_harmless(py, callee) || observes;
}

static const NativeRow *native_row(Value callee) {
    while (callee.kind == VALUE_BOUND)
        callee = callee.bound->callee;
    return callee.kind == VALUE_NATIVE ? callee.native->row : NULL;
}

// Once the weights have moved, the files that the script reads are those that it would have
// written.
static bool take_loading(Python *py, const Operation *call, Value *result) {
    const NativeRow *row = native_row(call->first);
    if (!row || !is_one_of(row->name, "load load_file load_state_dict state_dict deepcopy"))
        return false;
    Value self =
        call->first.kind == VALUE_BOUND ? call->first.bound->arguments.items[0].value : NONE;
    bool is_other_model =
        py_is_instance(self, torch_of(py)->module) && !module_data(py, self)->path;
    if (!strcmp(row->name, "load_state_dict") && !is_other_model)
        training_object(py, py_failure(py, py->at.span,
                                       "this replaces the trained state, and more training "
                                       "follows; remove it, or load once, before the loop"));
    if (!strcmp(row->name, "deepcopy") && call->arguments.count &&
        py_unknown_among(py, py_unknown(py, "%s", ""), call->arguments.items[0].value)
                .unknown->alias == ALIAS_NOTHING)
        return false;
    *result = UNKNOWN_VALUE(
        py_unknown(py, "this holds trained weights, which are known only when the program runs"));
    return true;
}

// A batch's parts are tensors, which is what a helper that moves them to a device asks.
static bool take_type_test(Python *py, const Operation *call, Value *result) {
    const NativeRow *row = native_row(call->first);
    const Term *term = call->arguments.count == 2 ? term_of(call->arguments.items[0].value) : NULL;
    if (!row || !term || strcmp(row->name, "isinstance") != 0 ||
        (term->owner->leaf != LEAF_INPUT && term->owner->leaf != LEAF_LABELS) ||
        (!term->leaf && !is_one_of(term_callee(py, term), "to cuda cpu float long view reshape")))
        return false;
    *result =
        BOOL_VALUE(py_matches_class(py, torch_of(py)->tensor, call->arguments.items[1].value));
    return true;
}

typedef struct {
    const Operation *call;
    Value result;
} Calling;

static void make_call(Python *py, void *argument) {
    Calling *job = argument;
    const Operation *call = job->call;
    if (event_take(py, call, &job->result) || take_type_test(py, call, &job->result) ||
        (has_updated(training_of(py)) && take_loading(py, call, &job->result)) ||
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
    const NativeRow *row = native_row(call->first);
    const char *name = row                       ? row->name
                       : is_unknown(call->first) ? call->first.unknown->attribute
                                                 : "";
    mark_call(py, call);
    if (row && !strcmp(name, "eval"))
        training->last_eval = py->at.span;
    if (training->pass && call->arguments.count == 1 && is_one_of(name, "append extend"))
        call->arguments.items[0].value =
            with_sources(py, call->arguments.items[0].value, FROM_SUM, 0);
    // A refusal within the file's own function is met at the call that it comes from.
    Calling job = {call, NONE};
    bool is_leaf_call = call->first.kind == VALUE_NATIVE || is_unknown(call->first);
    if (!is_leaf_call || !has_updated(training))
        make_call(py, &job);
    else if (!training_attempt(py, make_call, &job))
        job.result = UNKNOWN_VALUE(py_unknown(py, "%s", training->pending->message));
    *result = is_one_of(name, "accuracy_score") ? with_sources(py, job.result, FROM_HITS, 0)
              : is_one_of(name, "len size numel")
                  ? with_sources(py, job.result, 0, FROM_LOSS | FROM_HITS)
                  : job.result;
    return true;
}

static bool take(Python *py, const Operation *operation, Value *result) {
    if (torch_of(py)->tracing)
        return false;
    if (operation->kind == OPERATION_ATTRIBUTE && !strcmp(operation->second.text, "argv"))
        training_of(py)->reader->reads_arguments = true;
    return operation->kind == OPERATION_CALL ? take_call(py, operation, result)
                                             : term_record(py, operation, result);
}

// A script that gives up on a NaN fails, as the program would. One that ends by choice does not.
static void dismiss(Python *py, const Failure *exception) {
    const Training *training = training_of(py);
    bool is_exit = py_failed_with(py, exception, "SystemExit");
    if ((!training->pass && !has_updated(training)) ||
        (is_exit ? !exit_is_success(py, exception) : !py->at.trying))
        return;
    py->at.span = exception->span;
    training_object(py,
                    py_failure(py, exception->span,
                               "this may end the training, on a value that is known only when "
                               "the program runs; remove it, and stop with --epochs or --steps"));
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
    py->host.is_harmless = is_harmless;
    py->host.take = take;
    py->host.assume = assume_branch;
    py->host.dismiss = dismiss;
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

static void describe_notes(Python *py) {
    const Training *training = training_of(py);
    Reader *reader = training->reader;
    const Source *test = training->test;
    if (*training->objective.resting)
        recipe_line(reader, "in eval mode", false, "%s", training->objective.resting);
    if (test && test->forgot_eval.file && mode_matters(reader->program))
        recipe_line(reader, "note", false,
                    "gradcc evaluates in evaluation mode; line %d lacks model.eval()",
                    span_line(test->forgot_eval));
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
