// Python text to syntax tree, for the whole grammar through Python 3.13.
// Each function reports the first fault it finds and fails the session. Rules that depend on where
// a name is bound, or on a function being async, are left to whoever runs the tree.
#ifndef GRADCC_FRONTEND_SYNTAX_PARSER_H
#define GRADCC_FRONTEND_SYNTAX_PARSER_H

#include "frontend/syntax/ast.h"

enum {
    MAX_SOURCE_BYTES = 4 << 20,
    MAX_BRACKET_DEPTH = 200,
    MAX_INDENT_DEPTH = 100,
    MAX_FSTRING_DEPTH = 20,
    // No path down a tree has more nodes than this, so code that walks one may recurse.
    MAX_SYNTAX_DEPTH = 500,
};

// Both drop a byte order mark, turn every line ending into '\n', and refuse what is not UTF-8.
// A file may declare another encoding, as for Python.
// `name` stands for the path in messages: "--set".
const SourceFile *read_source_file(Session *session, const char *path);
const SourceFile *source_from_text(Session *session, const char *name, const char *text);

// `file` comes from one of the functions above.
StmtList parse_module(Session *session, const SourceFile *file);

// The whole of `file` is one expression, as for Python's eval: `1, 2` is a tuple.
Expr *parse_expression(Session *session, const SourceFile *file);

#endif
