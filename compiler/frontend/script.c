// Runs the main file, with the names that --set and --model give, and with `epochs` as a run-time
// value.
#include "frontend/python/packaged.h"
#include "frontend/reader.h"
#include "frontend/syntax/parser.h"

#include <string.h>

static const char epoch_names[] = "epochs num_epochs n_epochs EPOCHS NUM_EPOCHS N_EPOCHS";
// --set may give these to a file that lacks them.
static const char recipe_names[] =
    "model train_loader test_loader val_loader criterion optimizer scheduler scheduler_interval "
    "epochs num_epochs max_grad_norm max_grad_value accumulate_steps output_index";

bool is_one_of(const char *name, const char *names) {
    size_t length = strlen(name);
    for (const char *at = names; length && (at = strstr(at, name)); at += length)
        if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static const char *place_text(Reader *reader, Span span) {
    const char *path = span.file ? span.file->path : reader->options->path;
    const char *slash = strrchr(path, '/');
    return arena_printf(reader->py->arena, "%s:%d", slash ? slash + 1 : path,
                        span.file ? span_line(span) : 1);
}

static Value resolve(Python *py, const Symbol *symbol) {
    Reader *reader = py->bindings.data;
    const Scalar *scalar = symbol->scalar;
    if (scalar_uses(scalar, SCALAR_ROWS))
        return UNKNOWN_VALUE(py_unknown(py, "the batch size is known only when the program runs; "
                                            "use it only as the first size of a view"));
    if (scalar_uses(scalar, SCALAR_TRAIN_SAMPLES)) {
        reader->wants_counts = true;
        return UNKNOWN_VALUE(py_unknown(py, "the data's length is not known, since its files are "
                                            "not here; pass --data PATH, or write the number out"));
    }
    Recipe *recipe = &reader->program->recipe;
    if (scalar_uses(scalar, SCALAR_EPOCHS) && !py->at.asserting && !recipe->epochs_fixed_by) {
        recipe->epochs_fixed_by = place_text(reader, py->at.span);
        reader->epochs_fixed_at = py->births;
    }
    double variables[SCALAR_KIND_COUNT] = {[SCALAR_EPOCHS] = (double)reader->epoch_count};
    double value = scalar_evaluate(scalar, variables);
    return symbol->is_integer ? INT_VALUE(py_whole_float(py, value)) : FLOAT_VALUE(value);
}

// What was computed from the symbol keeps its present count.
static void freeze_epochs(Reader *reader) {
    if (reader->epochs)
        *reader->epochs = (Scalar){.kind = SCALAR_CONSTANT, .value = (double)reader->epoch_count};
    reader->epochs = NULL;
    reader->program->recipe.epochs_fixed_by = NULL;
}

static void count_epochs(Python *py, void *argument) {
    Reader *reader = py->bindings.data;
    Argument *count = argument;
    if (reader->epochs_name && strcmp(reader->epochs_name, count->name) != 0)
        py_refuse(py, "both %s and %s give the number of epochs; keep one", reader->epochs_name,
                  count->name);
    freeze_epochs(reader);
    reader->epochs_name = count->name;
    count->value = py_concrete(py, count->value);
    if (is_unknown(count->value))
        return;
    reader->epoch_count = torch_int(py, *count, 1, MAX_EPOCHS);
    reader->epochs = NEW(py->arena, Scalar);
    reader->epochs->kind = SCALAR_EPOCHS;
    count->value = py_symbol(py, reader->epochs);
}

Value script_count_epochs(Python *py, const char *name, Value value) {
    Reader *reader = py->bindings.data;
    if (!is_one_of(name, epoch_names) || reader->unrolls || training_has_begun(reader))
        return value;
    if (value.kind == VALUE_SYMBOL && value.symbol->scalar == reader->epochs) {
        reader->epochs_name = name;
        return value;
    }
    Argument count = {name, value, py->at.span};
    Failure *failure = py_attempt(py, count_epochs, &count);
    reader->epochs_fault = reader->epochs_fault ? reader->epochs_fault : failure;
    return count.value;
}

// With a loop, only the schedule can depend on the count unseen: by a line that took it as a number
// before the scheduler was made.
void script_settle_epochs(Reader *reader, Span fixed, Value scheduler) {
    Recipe *recipe = &reader->program->recipe;
    if (reader->epoch_count != recipe->epochs || is_none(scheduler))
        freeze_epochs(reader);
    else if (reader->epochs_fixed_at >= scheduler.object->birth)
        recipe->epochs_fixed_by = NULL;
    if (fixed.file)
        recipe->epochs_fixed_by = place_text(reader, fixed);
}

// The file's names, and those of the command line's own that the file lacks.
static Scope *setting_scope(Python *py) {
    Scope *scope = py_scope(py, SCOPE_FUNCTION, py->main);
    FOR_EACH_ENTRY(entry, py_library(py, "_settings"))
    if (*entry.key.text != '_' && !dict_find_name(py, py->main->names, entry.key.text))
        dict_set(py, scope->names, entry.key, entry.value);
    return scope;
}

static void evaluate_setting(Python *py, void *argument) {
    Setting *setting = argument;
    Scope *scope = py->at.scope;
    py->at.scope = setting_scope(py);
    py->at.span = setting->expr->span;
    Value value = py_evaluate(py, setting->expr);
    if (!strcmp(setting->name, "model") &&
        (value.kind == VALUE_CLASS || value.kind == VALUE_FUNCTION))
        value = py_call_values(py, value, NULL, 0);
    setting->value = script_count_epochs(py, setting->name, value);
    setting->has_value = true;
    py->at.scope = scope;
}

static bool pinned(Python *py, const char *name, Value *value) {
    Reader *reader = py->bindings.data;
    for (int at = 0; at < reader->settings.count; at++) {
        Setting *setting = &reader->settings.items[at];
        if (strcmp(setting->name, name) != 0)
            continue;
        Failure *failure = setting->has_value ? NULL : py_attempt(py, evaluate_setting, setting);
        // --model may use what the file defines further down.
        if (failure && !strcmp(name, "model") && failure->span.file == setting->expr->span.file &&
            py_failed_with(py, failure, "NameError"))
            return false;
        if (failure && py->tolerant)
            return false;
        if (failure)
            py_throw(py, failure);
        *value = setting->value;
        return true;
    }
    return false;
}

static void add_setting(Reader *reader, const char *option, const char *name, const char *text) {
    Python *py = reader->py;
    FOR_EACH (earlier, reader->settings)
        if (!strcmp(earlier.name, name))
            py_refuse(py, "the command line gives %s twice; keep one", name);
    const Expr *expr = parse_expression(py->session, source_from_text(py->session, option, text));
    PUSH(py->arena, reader->settings, (Setting){.name = name, .expr = expr});
}

static void read_settings(Reader *reader) {
    Python *py = reader->py;
    if (reader->options->model)
        add_setting(reader, "--model", "model", reader->options->model);
    FOR_EACH (text, reader->options->settings) {
        const char *name = text + strspn(text, " "), *value = strchr(text, '=');
        if (!value || value == name)
            py_refuse(py, "--set needs NAME=EXPR, not '%s'", text);
        add_setting(reader, "--set", arena_strndup(py->arena, name, strcspn(name, " =")),
                    value + 1 + strspn(value + 1, " "));
    }
}

// Those that no assignment took.
static void apply_remaining_settings(Reader *reader) {
    Python *py = reader->py;
    for (int at = 0; at < reader->settings.count; at++) {
        Setting *setting = &reader->settings.items[at];
        if (setting->has_value)
            continue;
        if (!is_one_of(setting->name, recipe_names) &&
            !dict_find_name(py, py->main->names, setting->name))
            py_refuse_at(py, (Span){0}, "--set names %s, which %s does not assign at its top level",
                         setting->name, reader->options->path);
        evaluate_setting(py, setting);
        py_define(py, py->main->names, setting->name, setting->value);
    }
}

// A loop counts even if no call that was followed reaches it.
static void find_backward(const Stmt *stmt, void *argument) {
    Span *found = argument;
    if (found->file || stmt->kind != STMT_EXPR || stmt->value->kind != EXPR_CALL)
        return;
    const Expr *callee = stmt->value->call.callee;
    if (callee->kind == EXPR_ATTRIBUTE && !strcmp(callee->attribute.name, "backward"))
        *found = callee->span;
}

typedef struct {
    Reader *reader;
    const SourceFile *file;
    StmtList body;
} Main;

static void run_main(Python *py, void *argument) {
    const Main *job = argument;
    py_run_main(py, job->file, job->body, job->reader->follows_loops ? "__main__" : "model");
}

static _Noreturn void refuse_unreached_loop(Reader *reader) {
    Python *py = reader->py;
    Failure *failure = py_failure(py, reader->own_loop,
                                  "the script has its own training loop, but never reaches it");
    py_note(py, failure, (Span){0},
            "call it, as `python %s` would; --script-args gives the script its arguments",
            reader->program->file_name);
    py_note(py, failure, (Span){0},
            "or train without it: give --model, a loss and an optimizer, as in --set "
            "'criterion=nn.CrossEntropyLoss()' --set 'optimizer=optim.Adam(model.parameters())'");
    py_throw(py, failure);
}

static bool replaces_loop(const Reader *reader) {
    int given = 0;
    FOR_EACH (setting, reader->settings)
        given += is_one_of(setting.name, "model criterion optimizer");
    return given == 3;
}

void script_run(Reader *reader) {
    Python *py = reader->py;
    const FrontendOptions *options = reader->options;
    Main job = {reader, read_source_file(py->session, options->path), {0}};
    job.body = parse_module(py->session, job.file);
    read_settings(reader);
    FOR_EACH (stmt, job.body)
        py_visit_statements(stmt, true, find_backward, &reader->own_loop);

    py->host.resolve = resolve;
    py->bindings = (Bindings){reader, pinned, script_count_epochs};
    py->tolerant = !options->needs_recipe && options->model;
    reader->follows_loops = !py->tolerant;
    reader->is_running = true;
    Failure *failure = py_attempt(py, run_main, &job);
    reader->is_running = false;
    bool has_ended = failure && py_failed_with(py, failure, "SystemExit") &&
                     (training_has_begun(reader) || exit_is_success(py, failure));
    if (failure && !has_ended)
        py_throw(py, failure);
    py->at.scope = py->main;
    py->at.span = (Span){0};
    if (options->script_args.count && !reader->reads_arguments && !py->tolerant)
        py_refuse(py, "%s does not read its arguments; remove --script-args, or use --set",
                  options->path);
    if (training_has_begun(reader)) {
        FOR_EACH (setting, reader->settings)
            if (!setting.has_value)
                py_refuse(py, "--set names %s, which %s does not assign at its top level",
                          setting.name, options->path);
        return;
    }
    if (replaces_loop(reader))
        reader->own_loop = (Span){0};
    if (reader->own_loop.file && !py->tolerant)
        refuse_unreached_loop(reader);
    if (torch_of(py)->no_grad_depth && !py->tolerant)
        py_refuse(py, "torch.set_grad_enabled leaves gradients off, so nothing would be trained; "
                      "remove the call");
    apply_remaining_settings(reader);
    if (reader->epochs_fault && !py->tolerant)
        py_throw(py, reader->epochs_fault);
    py->at.span = (Span){0};
}

bool script_value(Reader *reader, const char *name, Value *value) {
    Python *py = reader->py;
    Value *found = dict_find_name(py, py_known(py, DICT_VALUE(py->main->names)).dict, name);
    if (found)
        *value = py_current(*found);
    return found && !is_none(*found);
}

MemberList script_values(Reader *reader, bool (*accepts)(Python *, Value)) {
    Python *py = reader->py;
    MemberList members = {0};
    FOR_EACH_ENTRY(entry, py->main->names) {
        if (entry.key.kind != VALUE_STR || !accepts(py, entry.value))
            continue;
        bool is_new = true;
        py_spend(py, members.count / 16);
        FOR_EACH (member, members)
            is_new &= !py_identical(member.value, entry.value);
        if (is_new)
            PUSH(py->arena, members, (Member){entry.key.text, entry.value});
    }
    return members;
}

const char *member_names(Python *py, MemberList members) {
    Text text = {.arena = py->arena};
    for (int at = 0; at < members.count; at++)
        text_printf(&text, "%s%s",
                    !at                      ? ""
                    : at + 1 < members.count ? ", "
                                             : " and ",
                    members.items[at].name);
    return text_string(&text);
}
