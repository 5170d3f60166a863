// What the parser's files share: the token cursor, node construction and each other's rules.
// The parser is recursive descent and never backtracks.
#ifndef GRADCC_FRONTEND_SYNTAX_GRAMMAR_H
#define GRADCC_FRONTEND_SYNTAX_GRAMMAR_H

#include "frontend/syntax/lexer.h"
#include "frontend/syntax/parser.h"

typedef struct {
    bool in_function, in_loop, has_yield;
} Context;

typedef struct {
    int start, height;
} Subtree;

typedef struct {
    Session *session;
    Arena *arena;
    const SourceFile *file;
    const Token *token; // the next one
    int end;            // of the last token taken, layout aside
    int recursion;
    LIST(Subtree) orphans; // finished nodes whose parents are not, in source order
    Context context;
} Parser;

typedef Expr *ExprRule(Parser *parser);

// cursor.c. Keywords and operators are named by their text.
Parser start_parser(Session *session, const SourceFile *file);
bool token_is(const Parser *parser, const Token *token, const char *text);
bool next_is(const Parser *parser, const char *text);
bool next_is_name_then(const Parser *parser, const char *text);
Token take(Parser *parser);
bool accept_token(Parser *parser, const char *text);
bool accept_kind(Parser *parser, TokenKind kind);
void expect(Parser *parser, const char *text);
const char *expect_name(Parser *parser);
_Noreturn void fail_expected(Parser *parser, const char *what);

// Takes what follows an item in brackets: a comma, `closer`, or both. True if an item follows.
bool list_continues(Parser *parser, const char *closer);

int next_offset(const Parser *parser);
Span next_span(const Parser *parser);
Span span_from(const Parser *parser, int start);

// Ends the node that began at `start`, and returns its span. Enforces MAX_SYNTAX_DEPTH.
Span finish_node(Parser *parser, int start);
Expr *finish_expr(Parser *parser, int start, Expr expr);
Stmt *finish_stmt(Parser *parser, int start, Stmt stmt);

// These go around any recursion that neither brackets nor indentation bound.
void descend(Parser *parser);
void ascend(Parser *parser);

typedef struct {
    const char *name;
    Span span;
} NameUse;
typedef LIST(NameUse) NameUseList;

// Fails with "duplicate `what` 'name'". Reorders the list.
void refuse_duplicates(Parser *parser, NameUseList uses, const char *what);

// literals.c
Expr *parse_number(Parser *parser);
Expr *parse_strings(Parser *parser);

// primaries.c
Expr *parse_name(Parser *parser);
Expr *parse_attribute_of(Parser *parser, int start, Expr *object);
Expr *parse_primary(Parser *parser);
Arguments parse_arguments(Parser *parser);

// expressions.c
bool at_expression(const Parser *parser);
Expr *parse_sum(Parser *parser);
Expr *parse_bitwise_or(Parser *parser);
Expr *parse_disjunction(Parser *parser);
Expr *parse_expr(Parser *parser);
Expr *parse_named_expr(Parser *parser);
Expr *parse_star_expr(Parser *parser);
Expr *parse_star_named_expr(Parser *parser);
Expr *parse_star_exprs(Parser *parser);
Expr *parse_yield_or_star_exprs(Parser *parser);
Expr *parse_starred_or(Parser *parser, ExprRule *starred, ExprRule *plain);
Expr *parse_bare_tuple(Parser *parser, ExprRule *item);
Expr *parse_after(Parser *parser, const char *text); // [text expression]; null if absent
void refuse_starred(Parser *parser, const Expr *expr);

// targets.c
void check_target(Parser *parser, const Expr *target);
void check_single_target(Parser *parser, const Expr *target, const char *action);
Expr *parse_target(Parser *parser);
Expr *parse_targets(Parser *parser);
ExprList parse_del_targets(Parser *parser);

// parameters.c
ParameterList parse_function_parameters(Parser *parser);
ParameterList parse_lambda_parameters(Parser *parser);
TypeParameterList parse_type_parameters(Parser *parser);

// patterns.c
Pattern *parse_case_pattern(Parser *parser);

// simple_statements.c
void parse_simple_statements(Parser *parser, StmtList *into);

// compound_statements.c
void parse_statement(Parser *parser, StmtList *into);

#endif
