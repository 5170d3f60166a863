// Runs the parser in a session of its own. The results last until the program exits.
#ifndef GRADCC_TESTS_SYNTAX_PARSING_H
#define GRADCC_TESTS_SYNTAX_PARSING_H

#include "frontend/syntax/parser.h"
#include "tests/support/support.h"

typedef enum { AS_MODULE, AS_MODULE_WITH_SPANS, AS_EXPRESSION, AS_PATH } ParseMode;

// The dump of the tree, or else the session's messages, in which the text is called "t.py".
const char *parsed(ParseMode mode, const char *input);

// Python text and what `parsed` gives for it.
typedef struct {
    const char *input, *expected;
} ParseCase;

#define assert_trees(mode, ...) check_trees(mode, (const ParseCase[]){__VA_ARGS__, {NULL, NULL}})
// `expected` is the first message with neither the file's name nor "error:": "1:5 invalid number".
#define assert_errors(mode, ...) check_errors(mode, (const ParseCase[]){__VA_ARGS__, {NULL, NULL}})
void check_trees(ParseMode mode, const ParseCase *cases);
void check_errors(ParseMode mode, const ParseCase *cases);

#endif
