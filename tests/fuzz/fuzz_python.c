// The Python parser.
#include "frontend/syntax/parser.h"
#include "tests/fuzz/input.h"

#include <assert.h>

static void parse(Session *session, void *path) {
    parse_module(session, read_source_file(session, path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Session *session = session_create();
    bool parsed = session_try(session, parse, (void *)input_file(data, size));
    assert(parsed || session->messages.length);
    session_destroy(session);
    return 0;
}
