// The evaluator's state, how it fails, and its limits.
#include "frontend/python/python.h"

#define FORMATTED(py, format, text)                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (text) = arena_vprintf((py)->arena, format, arguments);                                    \
        va_end(arguments);                                                                         \
    } while (0)

Python *py_create(Session *session) {
    Python *py = NEW(session->arena, Python);
    py->session = session;
    py->arena = session->arena;
    py_install_objects(py);
    py_install_modules(py);
    py_install_builtins(py);
    py_install_iterators(py);
    py_install_containers(py);
    py_install_strings(py);
    py_install_library(py);
    py_install_paths(py);
    return py;
}

Failure *py_attempt(Python *py, void (*work)(Python *, void *), void *argument) {
    jmp_buf here;
    jmp_buf *outer = py->handler;
    Context before = py->at;
    if (setjmp(here)) {
        Failure *failure = py->failure;
        py->handler = outer;
        Region *innermost = py->at.region;
        py->at = before;
        py->at.region = innermost;
        if (failure->kind != FAILURE_LIMIT)
            py_close_regions(py, before.region);
        return failure;
    }
    py->handler = &here;
    work(py, argument);
    py->handler = outer;
    return NULL;
}

Failure *py_failure(Python *py, Span span, const char *format, ...) {
    Failure *failure = NEW(py->arena, Failure);
    failure->kind = FAILURE_REFUSAL;
    failure->span = span;
    FORMATTED(py, format, failure->message);
    return failure;
}

void py_note(Python *py, Failure *failure, Span span, const char *format, ...) {
    Note note = {.span = span};
    FORMATTED(py, format, note.text);
    PUSH(py->arena, failure->notes, note);
}

void py_throw(Python *py, Failure *failure) {
    py->failure = failure;
    if (py->handler)
        longjmp(*py->handler, 1);
    report(py->session, SEVERITY_ERROR, failure->span, "%s", failure->message);
    FOR_EACH (note, failure->notes)
        report(py->session, SEVERITY_NOTE, note.span, "%s", note.text);
    session_fail(py->session);
}

void py_refuse(Python *py, const char *format, ...) {
    const char *message;
    FORMATTED(py, format, message);
    py_throw(py, py_failure(py, py->at.span, "%s", message));
}

void py_refuse_at(Python *py, Span span, const char *format, ...) {
    const char *message;
    FORMATTED(py, format, message);
    py_throw(py, py_failure(py, span, "%s", message));
}

void py_exceed(Python *py, const char *format, ...) {
    const char *message;
    FORMATTED(py, format, message);
    Failure *failure = py_failure(py, py->at.span, "%s", message);
    failure->kind = FAILURE_LIMIT;
    py_throw(py, failure);
}

void py_raise_value(Python *py, Value exception) {
    Span span = py->at.span;
    Value text = py_to_text(py, exception, 's');
    bool has_text = text.kind == VALUE_STR && text.length;
    Failure *failure = py_failure(py, span, "%s%s%s", py_type_name(py, exception),
                                  has_text ? ": " : "", has_text ? text.text : "");
    const Unknown *branch = py->at.scope ? py->at.scope->may_have_returned : NULL;
    if (branch)
        py_note(py, failure, branch->span, "Python may have returned before that line, since %s",
                branch->reason);
    else if (is_unknown(text))
        py_note(py, failure, (Span){0}, "the file raises this itself; see the line for the cause");
    failure->kind = FAILURE_EXCEPTION;
    failure->exception = exception;
    py_throw(py, failure);
}

void py_raise(Python *py, const char *type, const char *format, ...) {
    const char *message;
    FORMATTED(py, format, message);
    py_raise_value(py, PY_CALL(py, *dict_find_name(py, py->builtins, type), py_str(message)));
}

bool py_failed_with(Python *py, const Failure *failure, const char *type) {
    return failure->kind == FAILURE_EXCEPTION &&
           py_is_instance(failure->exception, dict_find_name(py, py->builtins, type)->type);
}

void py_spend(Python *py, int64_t steps) {
    py->steps += steps;
    if (py->steps > MAX_STEPS)
        py_exceed(py, "the file is still running after %d steps; is this loop endless?", MAX_STEPS);
    if (py->arena->allocated_bytes > MAX_MEMORY_BYTES)
        py_reserve(py, 1, 1);
}

void py_reserve(Python *py, int64_t count, int64_t item_bytes) {
    int64_t room = MAX_MEMORY_BYTES - (int64_t)py->arena->allocated_bytes;
    if (count > 0 && item_bytes > 0 && count > room / item_bytes)
        py_exceed(py, "evaluating the file needs more than %d MB; make this value smaller",
                  MAX_MEMORY_BYTES >> 20);
}

void py_enter(Python *py) {
    py_spend(py, 1);
    if (++py->at.nesting > MAX_NESTING)
        py_exceed(py, "calls, expressions and containers nest more than %d deep", MAX_NESTING);
}

void py_leave(Python *py) {
    py->at.nesting--;
}
