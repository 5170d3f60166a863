// Runs a source file's top level.
#include "frontend/python/packaged.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
    Python *py;
    Value unknown;
} Forgetting;

static void forget_target(const Forgetting *forgetting, const Expr *target) {
    Python *py = forgetting->py;
    if (target->kind == EXPR_NAME)
        py_store(py, py->at.scope, target->name, forgetting->unknown);
    if (target->kind == EXPR_TUPLE || target->kind == EXPR_LIST)
        FOR_EACH (item, target->items)
            forget_target(forgetting, item);
}

static void forget_names(const Stmt *stmt, void *argument) {
    const Forgetting *forgetting = argument;
    Python *py = forgetting->py;
    if (stmt->kind == STMT_ASSIGN) {
        FOR_EACH (target, stmt->assign.targets)
            forget_target(forgetting, target);
    } else if (stmt->kind == STMT_ANN_ASSIGN) {
        forget_target(forgetting, stmt->ann_assign.target);
    } else if (stmt->kind == STMT_AUG_ASSIGN) {
        forget_target(forgetting, stmt->aug_assign.target);
    } else if (stmt->kind == STMT_FUNCTION || stmt->kind == STMT_CLASS) {
        py_store(py, py->at.scope,
                 stmt->kind == STMT_CLASS ? stmt->class_def.name : stmt->function.name,
                 forgetting->unknown);
    }
}

static void run_statement(Python *py, void *argument) {
    py_execute(py, (StmtList){argument, 1, 1});
}

const char *py_real_path(Python *py, const char *path) {
    char real[PATH_MAX];
    return py_is_packaged(path) || !realpath(path, real) ? path
                                                         : arena_printf(py->arena, "%s", real);
}

void py_run_file(Python *py, Scope *scope, const SourceFile *file, StmtList body) {
    if (!py_is_packaged(file->path))
        PUSH(py->arena, py->sources, file);
    py_define(py, scope->names, "__file__", py_str(py_real_path(py, file->path)));
    py_define(py, scope->names, "__doc__", py_unknown_name(py, "__doc__", false));
    Context importer = py->at;
    py->at.scope = scope;
    for (int at = 0; at < body.count; at++) {
        Failure *failure = py_attempt(py, run_statement, &body.items[at]);
        if (!failure)
            continue;
        if (!py->tolerant || py->at.imports_distant || failure->kind == FAILURE_LIMIT)
            py_throw(py, failure);
        py->skipped = py->skipped ? py->skipped : failure;
        py->at.span = failure->span;
        Forgetting forgetting = {py, UNKNOWN_VALUE(py_unknown(py, "%s", failure->message))};
        py_visit_statements(body.items[at], false, forget_names, &forgetting);
    }
    py->at = importer;
}

void py_run_main(Python *py, const SourceFile *file, StmtList body, const char *name) {
    py->main = py->at.scope = py_scope(py, SCOPE_MODULE, NULL);
    py_define(py, py->main->names, "__name__", py_str(name));
    py_run_file(py, py->main, file, body);
}
