// The evaluator against CPython's answers, which semantics.txt holds in doctest's format.
#include "frontend/python/python.h"
#include "frontend/syntax/parser.h"
#include "tests/support/support.h"

#include <string.h>

typedef struct {
    Python *py;
    Text source;
    const char *result; // empty for a statement, or None
} Example;

static void run_example(Session *session, void *argument) {
    Example *example = argument;
    Python *py = example->py;
    StmtList body =
        parse_module(session, source_from_text(session, "example", text_string(&example->source)));
    Value value = NONE;
    if (body.items[0]->kind == STMT_EXPR)
        value = py_evaluate(py, body.items[0]->value);
    else
        py_execute(py, body);
    example->result = is_none(value) ? "" : py_text(py, py_to_text(py, value, 'r'), "the result");
}

static const char *take_line(const char **at) {
    int length = (int)strcspn(*at, "\n");
    const char *line = formatted("%.*s", length, *at);
    *at += length + ((*at)[length] == '\n');
    return line;
}

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

static void agrees_with_cpython(void **state) {
    (void)state;
    Session *session = session_create();
    Python *py = py_create(session);
    py_run_main(py, source_from_text(session, "main.py", ""), (StmtList){0}, "__main__");
    int checked = 0, wrong = 0;
    for (const char *at = read_text(GRADCC_SOURCE_DIR "/tests/frontend/semantics.txt"); *at;) {
        if (!starts_with(at, ">>> ")) {
            take_line(&at);
            continue;
        }
        Example example = {py, {.arena = session->arena}, NULL};
        do
            text_printf(&example.source, "%s\n", take_line(&at) + strlen(">>> "));
        while (starts_with(at, "... "));
        const char *expected = starts_with(at, ">>> ") ? "" : take_line(&at);
        if (!session_try(session, run_example, &example))
            fail_msg("%s", text_string(&session->messages));
        checked += *expected != '\0';
        if (strcmp(example.result, expected) != 0) {
            print_error("%s  expected %s\n  got      %s\n", text_string(&example.source), expected,
                        example.result);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
    assert_true(checked > 50);
    session_destroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_cpython)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
