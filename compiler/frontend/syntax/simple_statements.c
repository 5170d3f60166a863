// Statements that have no block. A rule named for a keyword starts just after that keyword.
#include "frontend/syntax/grammar.h"

#include <string.h>

// augmented_op: a binary operator followed at once by '='
static bool accept_augmented_operator(Parser *parser, BinaryOperator *op) {
    const char *spelling = parser->file->text + next_offset(parser);
    for (*op = BINARY_ADD; *op <= BINARY_BIT_AND; ++*op) {
        const char *text = binary_operator_text(*op);
        size_t length = strlen(text);
        if (strncmp(spelling, text, length) == 0 && spelling[length] == '=')
            return accept_kind(parser, TOKEN_OPERATOR);
    }
    return false;
}

// value: yield | star_expressions
// assignment: single_target ':' expression ['=' value]
//           | single_target augmented_op value
//           | (targets '=')* value
static Stmt parse_assignment_or_value(Parser *parser) {
    Expr *first = parse_yield_or_star_exprs(parser);
    Span op_span = next_span(parser);
    if (accept_token(parser, ":")) {
        check_single_target(parser, first, "annotate");
        Expr *annotation = parse_expr(parser);
        Expr *value = accept_token(parser, "=") ? parse_yield_or_star_exprs(parser) : NULL;
        return (Stmt){STMT_ANN_ASSIGN, .ann_assign = {first, annotation, value}};
    }
    BinaryOperator op;
    if (accept_augmented_operator(parser, &op)) {
        check_single_target(parser, first, "update");
        Expr *value = parse_yield_or_star_exprs(parser);
        return (Stmt){STMT_AUG_ASSIGN, .aug_assign = {op, first, value, op_span}};
    }
    if (!next_is(parser, "="))
        return (Stmt){STMT_EXPR, .value = first};
    Stmt stmt = {STMT_ASSIGN, .assign.value = first};
    while (accept_token(parser, "=")) {
        check_target(parser, stmt.assign.value);
        PUSH(parser->arena, stmt.assign.targets, stmt.assign.value);
        stmt.assign.value = parse_yield_or_star_exprs(parser);
    }
    return stmt;
}

// 'type' NAME type_parameters '=' expression
static Stmt parse_type_alias(Parser *parser) {
    Stmt stmt = {STMT_TYPE_ALIAS, .type_alias.name = expect_name(parser)};
    stmt.type_alias.type_parameters = parse_type_parameters(parser);
    expect(parser, "=");
    stmt.type_alias.value = parse_expr(parser);
    return stmt;
}

// 'return' [star_expressions]
static Stmt parse_return(Parser *parser, Span keyword) {
    if (!parser->context.in_function)
        fail_at(parser->session, keyword, "'return' outside a function");
    return (Stmt){STMT_RETURN, .value = at_expression(parser) ? parse_star_exprs(parser) : NULL};
}

// 'break' | 'continue'
static Stmt loop_jump(Parser *parser, StmtKind kind, Span keyword) {
    if (!parser->context.in_loop)
        fail_at(parser->session, keyword, "'%s' outside a loop",
                kind == STMT_BREAK ? "break" : "continue");
    return (Stmt){.kind = kind};
}

// 'raise' [expression ['from' expression]]
static Stmt parse_raise(Parser *parser) {
    Stmt stmt = {.kind = STMT_RAISE};
    if (at_expression(parser)) {
        stmt.raise.exception = parse_expr(parser);
        stmt.raise.cause = parse_after(parser, "from");
    }
    return stmt;
}

// 'assert' expression [',' expression]
static Stmt parse_assert(Parser *parser) {
    Expr *test = parse_expr(parser);
    return (Stmt){STMT_ASSERT, .assertion = {test, parse_after(parser, ",")}};
}

// ('global' | 'nonlocal') ','.NAME+
static Stmt parse_declaration(Parser *parser, StmtKind kind) {
    Stmt stmt = {.kind = kind};
    do
        PUSH(parser->arena, stmt.names, expect_name(parser));
    while (accept_token(parser, ","));
    return stmt;
}

// module: '.'.NAME+
static const char *parse_module_name(Parser *parser) {
    Text name = {.arena = parser->arena};
    text_puts(&name, expect_name(parser));
    while (accept_token(parser, "."))
        text_printf(&name, ".%s", expect_name(parser));
    return text_string(&name);
}

// alias(name): name ['as' NAME]
static Alias parse_alias(Parser *parser, const char *(*name_rule)(Parser *)) {
    int start = next_offset(parser);
    Alias alias = {.name = name_rule(parser)};
    if (accept_token(parser, "as"))
        alias.as_name = expect_name(parser);
    alias.span = span_from(parser, start);
    return alias;
}

// 'import' ','.alias(module)+
static Stmt parse_import(Parser *parser) {
    Stmt stmt = {.kind = STMT_IMPORT};
    do
        PUSH(parser->arena, stmt.import.aliases, parse_alias(parser, parse_module_name));
    while (accept_token(parser, ","));
    return stmt;
}

// 'from' ('.'* module | '.'+) 'import' ('*' | ','.alias(NAME)+ | '(' ','.alias(NAME)+ [','] ')')
static Stmt parse_import_from(Parser *parser) {
    Stmt stmt = {.kind = STMT_IMPORT_FROM};
    while (next_is(parser, ".") || next_is(parser, "..."))
        stmt.import.level += take(parser).length;
    if (!stmt.import.level || !next_is(parser, "import"))
        stmt.import.module = parse_module_name(parser);
    expect(parser, "import");
    Span star = next_span(parser);
    if (accept_token(parser, "*")) {
        PUSH(parser->arena, stmt.import.aliases, (Alias){.name = "*", .span = star});
        return stmt;
    }
    bool is_parenthesized = accept_token(parser, "(");
    do
        PUSH(parser->arena, stmt.import.aliases, parse_alias(parser, expect_name));
    while (is_parenthesized ? list_continues(parser, ")") : accept_token(parser, ","));
    return stmt;
}

static Stmt parse_simple_statement(Parser *parser) {
    Span keyword = next_span(parser);
    if (accept_token(parser, "pass"))
        return (Stmt){.kind = STMT_PASS};
    if (accept_token(parser, "break"))
        return loop_jump(parser, STMT_BREAK, keyword);
    if (accept_token(parser, "continue"))
        return loop_jump(parser, STMT_CONTINUE, keyword);
    if (accept_token(parser, "return"))
        return parse_return(parser, keyword);
    if (accept_token(parser, "raise"))
        return parse_raise(parser);
    if (accept_token(parser, "assert"))
        return parse_assert(parser);
    if (accept_token(parser, "del"))
        return (Stmt){STMT_DELETE, .targets = parse_del_targets(parser)};
    if (accept_token(parser, "global"))
        return parse_declaration(parser, STMT_GLOBAL);
    if (accept_token(parser, "nonlocal"))
        return parse_declaration(parser, STMT_NONLOCAL);
    if (accept_token(parser, "import"))
        return parse_import(parser);
    if (accept_token(parser, "from"))
        return parse_import_from(parser);
    // No expression starts with two names.
    if (next_is(parser, "type") && parser->token[1].kind == TOKEN_NAME) {
        take(parser);
        return parse_type_alias(parser);
    }
    if (next_is(parser, "!") || next_is(parser, "%"))
        fail_at(parser->session, next_span(parser),
                "this is a notebook's command, not Python; remove the line");
    if (!at_expression(parser) && !next_is(parser, "yield"))
        fail_expected(parser, "a statement");
    return parse_assignment_or_value(parser);
}

// simple_statements: ';'.simple_statement+ [';'] NEWLINE
void parse_simple_statements(Parser *parser, StmtList *into) {
    do {
        int start = next_offset(parser);
        PUSH(parser->arena, *into, finish_stmt(parser, start, parse_simple_statement(parser)));
    } while (accept_token(parser, ";") && parser->token->kind != TOKEN_NEWLINE);
    if (!accept_kind(parser, TOKEN_NEWLINE))
        fail_expected(parser, "the end of the statement");
}
