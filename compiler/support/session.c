#include "support/session.h"

#include <stdlib.h>
#include <string.h>

Session *session_create(void) {
    Arena first = {0};
    Session *session = NEW(&first, Session);
    Arena *arena = NEW(&first, Arena);
    *arena = first;
    session->arena = session->messages.arena = arena;
    return session;
}

void session_destroy(Session *session) {
    Arena arena = *session->arena; // it lives in its own first block
    arena_release(&arena);
}

bool session_try(Session *session, void (*work)(Session *, void *), void *argument) {
    jmp_buf here;
    jmp_buf *outer = session->on_failure;
    if (setjmp(here)) {
        session->on_failure = outer;
        return false;
    }
    session->on_failure = &here;
    work(session, argument);
    session->on_failure = outer;
    return true;
}

void session_fail(Session *session) {
    if (!session->on_failure)
        abort();
    longjmp(*session->on_failure, 1);
}

static bool starts_character(char byte) {
    return ((unsigned char)byte & 0xC0) != 0x80;
}

static int line_start(Span span) {
    int start = span.offset;
    while (start > 0 && span.file->text[start - 1] != '\n')
        start--;
    return start;
}

int span_line(Span span) {
    int line = 1;
    for (int at = 0; at < span.offset; at++)
        line += span.file->text[at] == '\n';
    return line;
}

// In characters, from 1.
static int span_column(Span span) {
    int column = 1;
    for (int at = line_start(span); at < span.offset; at++)
        column += starts_character(span.file->text[at]);
    return column;
}

static void quote_line(Text *out, Span span) {
    const char *text = span.file->text;
    int start = line_start(span);
    int end = start + (int)strcspn(text + start, "\r\n");
    text_printf(out, "%5d | %.*s\n      | ", span_line(span), end - start, text + start);
    for (int at = start; at < span.offset; at++)
        if (starts_character(text[at]))
            text_puts(out, text[at] == '\t' ? "\t" : " ");
    text_puts(out, "^");
    for (int at = span.offset + 1; at < span.offset + span.length && at < end; at++)
        if (starts_character(text[at]))
            text_puts(out, "~");
    text_puts(out, "\n");
}

PRINTF_LIKE(4, 0)
static void vreport(Session *session, Severity severity, Span span, const char *format,
                    va_list arguments) {
    static const char *const labels[] = {"error", "warning", "note"};
    Text *out = &session->messages;
    if (span.file)
        text_printf(out, "%s:%d:%d: ", span.file->path, span_line(span), span_column(span));
    else if (severity != SEVERITY_NOTE)
        text_puts(out, "gradcc: ");
    text_printf(out, "%s: ", labels[severity]);
    text_vprintf(out, format, arguments);
    text_puts(out, "\n");
    if (span.file && severity != SEVERITY_NOTE)
        quote_line(out, span);
}

void report(Session *session, Severity severity, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vreport(session, severity, span, format, arguments);
    va_end(arguments);
}

void fail_at(Session *session, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vreport(session, SEVERITY_ERROR, span, format, arguments);
    va_end(arguments);
    session_fail(session);
}
