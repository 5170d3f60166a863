#include "frontend/python/packaged.h"

#include "support/resources.h"

#include <string.h>

#define RESOURCE_FOLDER "models/library/"

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool py_is_packaged(const char *path) {
    return after(path, PACKAGED_ROOT) != NULL;
}

const char *py_packaged_text(const char *path) {
    const char *wanted = after(path, PACKAGED_FOLDER);
    for (int at = 0; wanted && at < resource_count; at++) {
        const char *name = after(resources[at].path, RESOURCE_FOLDER);
        if (name && !strcmp(name, wanted))
            return resources[at].text;
    }
    return NULL;
}

static bool is_inside(Span span) {
    return span.file && py_is_packaged(span.file->path);
}

bool py_enters_package(Python *py, Value callee) {
    if (callee.kind != VALUE_FUNCTION || !py->at.span.file || is_inside(py->at.span))
        return false;
    const Function *function = callee.function;
    return is_inside(function->definition ? function->definition->span
                                          : function->lambda_body->span);
}

typedef struct {
    Value (*call)(Python *, Value, ArgumentList);
    Value callee, result;
    ArgumentList arguments;
} Entering;

static void enter(Python *py, void *argument) {
    Entering *entering = argument;
    entering->result = entering->call(py, entering->callee, entering->arguments);
}

Value py_call_package(Python *py, Value (*call)(Python *, Value, ArgumentList), Value callee,
                      ArgumentList arguments) {
    Entering entering = {call, callee, NONE, arguments};
    Span user = py->at.span;
    Failure *failure = py_attempt(py, enter, &entering);
    if (failure && is_inside(failure->span)) {
        if (failure->kind != FAILURE_EXCEPTION)
            py_note(py, failure, failure->span, "this is the line in gradcc's own code");
        failure->span = user;
    }
    if (failure)
        py_throw(py, failure);
    if (entering.result.kind == VALUE_INSTANCE && is_inside(entering.result.instance->definition))
        entering.result.instance->definition = user;
    Value result = py_current(entering.result);
    if (is_unknown(result) && is_inside(result.unknown->span)) {
        Unknown *moved = NEW(py->arena, Unknown);
        *moved = *result.unknown;
        moved->span = user;
        return UNKNOWN_VALUE(moved);
    }
    return entering.result;
}
