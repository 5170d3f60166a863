// The parser accepts each file of python3's standard library that Python itself compiles.
// PYTHON_FOLDER names another folder to try.
#include "tests/syntax/parsing.h"

#include <stdlib.h>
#include <string.h>

static const char LIST_FILES[] =
    "import os, pathlib, sysconfig\n"
    "root = pathlib.Path(os.environ.get('PYTHON_FOLDER') or sysconfig.get_path('stdlib'))\n"
    "for path in root.rglob('*.py'):\n"
    "    if 'site-packages' not in path.relative_to(root).parts: print(path)\n";
static const char COMPILE[] = "import sys; compile(open(sys.argv[1], 'rb').read(), 'file', 'exec')";

static void parse(Session *session, void *path) {
    parse_module(session, read_source_file(session, path));
}

static void the_standard_library_parses(void **state) {
    (void)state;
    Outcome listing = RUN("python3", "-c", LIST_FILES);
    assert_status(listing, 0);
    int parsed_files = 0, wrong = 0;
    for (char *path = strtok((char *)listing.out, "\n"); path; path = strtok(NULL, "\n")) {
        Session *session = session_create();
        if (session_try(session, parse, path)) {
            parsed_files++;
        } else if (RUN("python3", "-c", COMPILE, path).status == 0) {
            print_error("%s", text_string(&session->messages));
            wrong++;
        }
        session_destroy(session);
    }
    print_message("%d files parsed\n", parsed_files);
    assert_int_equal(wrong, 0);
    assert_true(parsed_files > 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_standard_library_parses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
