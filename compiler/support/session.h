// One compilation: its memory, its messages, and the way out when the user's input is at fault.
#ifndef GRADCC_SUPPORT_SESSION_H
#define GRADCC_SUPPORT_SESSION_H

#include "support/arena.h"
#include "support/text.h"

#include <setjmp.h>
#include <stdbool.h>

typedef struct {
    const char *path;
    const char *text; // UTF-8, terminated
    int length;
} SourceFile;

// Bytes of a source file. A zeroed Span is "nowhere".
typedef struct {
    const SourceFile *file;
    int offset, length;
} Span;

typedef struct {
    Arena *arena;
    Text messages; // what the driver prints to standard error
    jmp_buf *on_failure;
} Session;

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE } Severity;

Session *session_create(void);
void session_destroy(Session *session);

// Runs `work`; false if it called session_fail. Calls may nest.
bool session_try(Session *session, void (*work)(Session *, void *), void *argument);
_Noreturn void session_fail(Session *session);

// Adds "file:line:column: severity: message". Errors and warnings also quote the line with a caret.
void report(Session *session, Severity severity, Span span, const char *format, ...)
    PRINTF_LIKE(4, 5);

// Reports an error that needs no notes, and fails.
_Noreturn void fail_at(Session *session, Span span, const char *format, ...) PRINTF_LIKE(3, 4);

// Counts from 1.
int span_line(Span span);

#endif
