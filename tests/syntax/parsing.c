#include "tests/syntax/parsing.h"

#include "tests/syntax/dump.h"

#include <string.h>

typedef struct {
    ParseMode mode;
    const char *input, *dump;
} Job;

static void run_job(Session *session, void *argument) {
    Job *job = argument;
    const SourceFile *file = job->mode == AS_PATH ? read_source_file(session, job->input)
                                                  : source_from_text(session, "t.py", job->input);
    if (job->mode == AS_EXPRESSION)
        job->dump = dump_expression(session->arena, parse_expression(session, file));
    else
        job->dump = dump_statements(session->arena, parse_module(session, file),
                                    job->mode == AS_MODULE_WITH_SPANS);
}

const char *parsed(ParseMode mode, const char *input) {
    Session *session = session_create();
    Job job = {.mode = mode, .input = input};
    bool succeeded = session_try(session, run_job, &job);
    assert_int_equal(succeeded, session->messages.length == 0);
    const char *result = formatted("%s", succeeded ? job.dump : text_string(&session->messages));
    session_destroy(session);
    return result;
}

void check_trees(ParseMode mode, const ParseCase *cases) {
    for (; cases->input; cases++)
        assert_string_equal(parsed(mode, cases->input), cases->expected);
}

void check_errors(ParseMode mode, const ParseCase *cases) {
    for (; cases->input; cases++) {
        const char *messages = parsed(mode, cases->input);
        int position = (int)strcspn(cases->expected, " ");
        assert_string_equal(formatted("%.*s", (int)strcspn(messages, "\n"), messages),
                            formatted("t.py:%.*s: error:%s", position, cases->expected,
                                      cases->expected + position));
    }
}
