// A syntax tree as one line of text: `x = f(1)` is "(= [x] (call f [1] []))".
// Lists are in square brackets, and `_` is an absent part. With spans, every expression, statement
// and pattern is followed by its byte range: "x@0:1".
#ifndef GRADCC_TESTS_SYNTAX_DUMP_H
#define GRADCC_TESTS_SYNTAX_DUMP_H

#include "frontend/syntax/ast.h"

const char *dump_statements(Arena *arena, StmtList statements, bool with_spans);
const char *dump_expression(Arena *arena, const Expr *expr);

#endif
