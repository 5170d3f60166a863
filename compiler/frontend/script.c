// Runs the main file, with the names that --set and --model give, and with `epochs` as a run-time
// value.
#include "frontend/reader.h"
#include "frontend/syntax/parser.h"

#include <string.h>

enum { MAX_EPOCHS = 1000000 };

static const char epoch_names[] = " epochs num_epochs n_epochs EPOCHS NUM_EPOCHS N_EPOCHS ";
// --set may give these to a file that lacks them.
static const char recipe_names[] =
    " model train_loader test_loader val_loader criterion optimizer scheduler scheduler_interval "
    "epochs num_epochs max_grad_norm accumulate_steps ";

static bool is_among(Python *py, const char *name, const char *names) {
    return strstr(names, arena_printf(py->arena, " %s ", name)) != NULL;
}

static Value resolve(Python *py, const Symbol *symbol) {
    Reader *reader = py->bindings.data;
    const Scalar *scalar = symbol->scalar;
    if (scalar_uses(scalar, SCALAR_ROWS))
        return UNKNOWN_VALUE(py_unknown(py, "the batch size is known only when the program runs; "
                                            "use it only as the first size of a view"));
    if (scalar_uses(scalar, SCALAR_TRAIN_SAMPLES))
        return UNKNOWN_VALUE(py_unknown(py, "the data's length is known only when the program "
                                            "runs; use it only in a scheduler's arguments"));
    Recipe *recipe = &reader->program->recipe;
    Span span = py->at.span;
    if (scalar_uses(scalar, SCALAR_EPOCHS) && !py->at.asserting && !recipe->epochs_fixed_by) {
        const char *path = span.file ? span.file->path : reader->options->path;
        const char *slash = strrchr(path, '/');
        recipe->epochs_fixed_by = arena_printf(py->arena, "%s:%d", slash ? slash + 1 : path,
                                               span.file ? span_line(span) : 1);
    }
    double variables[SCALAR_KIND_COUNT] = {[SCALAR_EPOCHS] = (double)reader->epoch_count};
    double value = scalar_evaluate(scalar, variables);
    return symbol->is_integer ? INT_VALUE(py_whole_float(py, value)) : FLOAT_VALUE(value);
}

// Turns the epoch count into a symbol. If it is assigned again, what was computed from the old
// count keeps that count.
static Value stored(Python *py, const char *name, Value value) {
    Reader *reader = py->bindings.data;
    if (!is_among(py, name, epoch_names))
        return value;
    bool is_same_name = reader->epochs_name && !strcmp(reader->epochs_name, name);
    if (value.kind == VALUE_SYMBOL && value.symbol->scalar == reader->epochs)
        return value;
    if (reader->epochs_name && !is_same_name)
        py_refuse(py, "both %s and %s give the number of epochs; keep one", reader->epochs_name,
                  name);
    if (reader->epochs) {
        *reader->epochs = (Scalar){.kind = SCALAR_CONSTANT, .value = (double)reader->epoch_count};
        reader->program->recipe.epochs_fixed_by = NULL;
    }
    reader->epochs_name = name;
    reader->epochs = NULL;
    value = py_concrete(py, value);
    if (is_unknown(value))
        return value;
    reader->epoch_count = torch_int(py, (Argument){name, value, py->at.span}, 1, MAX_EPOCHS);
    reader->epochs = NEW(py->arena, Scalar);
    reader->epochs->kind = SCALAR_EPOCHS;
    return py_symbol(py, reader->epochs);
}

static void evaluate_setting(Python *py, void *argument) {
    Setting *setting = argument;
    Scope *scope = py->at.scope;
    py->at.scope = py->main;
    py->at.span = setting->expr->span;
    Value value = py_evaluate(py, setting->expr);
    if (!strcmp(setting->name, "model") &&
        (value.kind == VALUE_CLASS || value.kind == VALUE_FUNCTION))
        value = py_call_values(py, value, NULL, 0);
    setting->value = stored(py, setting->name, value);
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
        if (!is_among(py, setting->name, recipe_names) &&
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

void script_run(Reader *reader) {
    Python *py = reader->py;
    const FrontendOptions *options = reader->options;
    const SourceFile *file = read_source_file(py->session, options->path);
    StmtList body = parse_module(py->session, file);
    read_settings(reader);
    FOR_EACH (stmt, body)
        py_visit_statements(stmt, true, find_backward, &reader->own_loop);
    if (reader->own_loop.file && options->needs_recipe)
        torch_refuse_loop(py, reader->own_loop);

    py->host.resolve = resolve;
    py->bindings = (Bindings){reader, pinned, stored};
    py->tolerant = !options->needs_recipe && (options->model || reader->own_loop.file);
    py_run_main(py, file, body, options->model && !options->needs_recipe ? "model" : "__main__");
    apply_remaining_settings(reader);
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
