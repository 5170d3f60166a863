// What a script does once it has updated the model. A line that gradcc cannot follow matters only
// if more training comes after it, so its refusal waits for the next update.
#include "frontend/script/training.h"
#include "frontend/syntax/parser.h"

#include <string.h>

void training_object(Python *py, Failure *failure) {
    Training *training = training_of(py);
    if (!has_updated(training) || training->is_updating || failure->kind == FAILURE_LIMIT)
        py_throw(py, failure);
    mark_line(py, py->at.span, ROLE_LATE_CHANGE);
    training->pending = training->pending ? training->pending : failure;
}

bool training_attempt(Python *py, void (*work)(Python *, void *), void *argument) {
    Failure *failure = py_attempt(py, work, argument);
    if (failure && (failure->kind == FAILURE_UNKNOWN || failure->kind == FAILURE_EXCEPTION))
        py_throw(py, failure);
    if (failure)
        training_object(py, failure);
    return !failure;
}

static bool mentions(Python *py, Span span, NameList names) {
    const char *text = arena_strndup(py->arena, span.file->text + span.offset, (size_t)span.length);
    FOR_EACH (name, names)
        if (strstr(text, name))
            return true;
    return false;
}

typedef struct {
    Python *py;
    NameList names;
} Trainers;

static void add_trainer(const Stmt *stmt, void *argument) {
    Trainers *found = argument;
    if (stmt->kind != STMT_FUNCTION && stmt->kind != STMT_CLASS)
        return;
    const char *call =
        arena_printf(found->py->arena, "%s(",
                     stmt->kind == STMT_CLASS ? stmt->class_def.name : stmt->function.name);
    FOR_EACH (known, found->names)
        if (!strcmp(known, call))
            return;
    if (mentions(found->py, stmt->span, found->names))
        PUSH(found->py->arena, found->names, call);
}

// Only a guard against skipping too much, so it may err towards yes: whether the statement's text
// calls backward, or a function or class whose text does.
static bool may_train(Python *py, const Stmt *stmt) {
    Training *training = training_of(py);
    Trainers found = {py, training->trainers};
    if (!found.names.count) {
        PUSH(py->arena, found.names, "backward(");
        LIST(Stmt *) statements = {0};
        FOR_EACH (file, py->sources) {
            StmtList body = parse_module(py->session, file);
            FOR_EACH (top, body)
                PUSH(py->arena, statements, top);
        }
        for (int before = 0; before < found.names.count;) {
            before = found.names.count;
            FOR_EACH (top, statements)
                py_visit_statements(top, true, add_trainer, &found);
        }
        training->trainers = found.names;
    }
    return mentions(py, stmt->span, found.names);
}

bool pass_over(Python *py, const Stmt *stmt, Failure *failure) {
    // An exception may be the file's own way to leave a block or to end an iteration.
    bool may_be_meant = failure->kind == FAILURE_EXCEPTION &&
                        (py->at.trying || py_doubt(py, 0) || stmt->kind == STMT_RAISE ||
                         py_failed_with(py, failure, "SystemExit") ||
                         py_failed_with(py, failure, "StopIteration") ||
                         (stmt->kind == STMT_RETURN && py_failed_with(py, failure, "IndexError")));
    if (failure == training_of(py)->unskipped || failure->kind == FAILURE_LIMIT ||
        failure->kind == FAILURE_UNKNOWN || may_be_meant || torch_of(py)->tracing ||
        training_of(py)->is_updating || may_train(py, stmt)) {
        training_of(py)->unskipped = failure;
        return false;
    }
    training_object(py, failure);
    return true;
}

// A script that gives up on a NaN fails, as the program would. One that ends by choice does not.
void dismiss_exception(Python *py, const Failure *exception) {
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

// The files that the script reads now are those that it would have written.
bool take_late_loading(Python *py, const Operation *call, const char *name, Value *result) {
    if (!is_one_of(name, "load load_file load_state_dict state_dict deepcopy") ||
        is_unknown(call->first))
        return false;
    Value first = call->arguments.count ? call->arguments.items[0].value : NONE;
    bool is_other_model =
        py_is_instance(first, torch_of(py)->module) && !module_data(py, first)->path;
    if (!strcmp(name, "load_state_dict") && !is_other_model)
        training_object(py, py_failure(py, py->at.span,
                                       "this replaces the trained state, and more training "
                                       "follows; remove it, or load once, before the loop"));
    Unknown *trained =
        py_unknown(py, "this holds trained weights, which are known only when the program runs");
    if (!strcmp(name, "deepcopy") &&
        py_unknown_among(py, trained, first).unknown->alias == ALIAS_NOTHING)
        return false;
    if (!strcmp(name, "state_dict")) // its tensors are the model's own
        trained->alias = ALIAS_DATA;
    *result = UNKNOWN_VALUE(trained);
    return true;
}
