// Statements that have blocks. A rule named for a keyword starts just after that keyword.
#include "frontend/syntax/grammar.h"

static void expect_indent(Parser *parser, Span colon) {
    if (!accept_kind(parser, TOKEN_INDENT))
        fail_at(parser->session, colon, "expected an indented block after this ':'");
}

// block: ':' (NEWLINE INDENT statement+ DEDENT | simple_statements)
static StmtList parse_block(Parser *parser) {
    StmtList body = {0};
    Span colon = next_span(parser);
    expect(parser, ":");
    if (!accept_kind(parser, TOKEN_NEWLINE)) {
        parse_simple_statements(parser, &body);
        return body;
    }
    expect_indent(parser, colon);
    while (!accept_kind(parser, TOKEN_DEDENT))
        parse_statement(parser, &body);
    return body;
}

// [keyword block]
static StmtList parse_clause(Parser *parser, const char *keyword) {
    return accept_token(parser, keyword) ? parse_block(parser) : (StmtList){0};
}

static StmtList parse_loop_body(Parser *parser) {
    bool was_in_loop = parser->context.in_loop;
    parser->context.in_loop = true;
    StmtList body = parse_block(parser);
    parser->context.in_loop = was_in_loop;
    return body;
}

// 'if' named_expression block ('elif' named_expression block)* ['else' block]
static Stmt parse_if(Parser *parser) {
    Stmt stmt = {STMT_IF, .branch.test = parse_named_expr(parser)};
    stmt.branch.body = parse_block(parser);
    int start = next_offset(parser);
    if (accept_token(parser, "elif")) {
        descend(parser);
        PUSH(parser->arena, stmt.branch.orelse, finish_stmt(parser, start, parse_if(parser)));
        ascend(parser);
    } else {
        stmt.branch.orelse = parse_clause(parser, "else");
    }
    return stmt;
}

// 'while' named_expression block ['else' block]
static Stmt parse_while(Parser *parser) {
    Stmt stmt = {STMT_WHILE, .branch.test = parse_named_expr(parser)};
    stmt.branch.body = parse_loop_body(parser);
    stmt.branch.orelse = parse_clause(parser, "else");
    return stmt;
}

// 'for' targets 'in' star_expressions block ['else' block]
static Stmt parse_for(Parser *parser) {
    Stmt stmt = {STMT_FOR, .for_loop.target = parse_targets(parser)};
    expect(parser, "in");
    stmt.for_loop.iterable = parse_star_exprs(parser);
    stmt.for_loop.body = parse_loop_body(parser);
    stmt.for_loop.orelse = parse_clause(parser, "else");
    return stmt;
}

static int bracket_change(const Parser *parser, const Token *token) {
    if (token_is(parser, token, "(") || token_is(parser, token, "[") ||
        token_is(parser, token, "{"))
        return 1;
    if (token_is(parser, token, ")") || token_is(parser, token, "]") ||
        token_is(parser, token, "}"))
        return -1;
    return 0;
}

// A '(' after `with` encloses the items if a ':' follows its ')', unless what it holds can only be
// an expression: nothing, a yield, a generator, a ':=' or a starred item.
static bool at_parenthesized_items(const Parser *parser) {
    const Token *token = parser->token + 1;
    if (!next_is(parser, "(") || token_is(parser, token, ")"))
        return false;
    int open_lambdas = 0; // whose parameters may have a '*'
    for (int depth = 1; depth; depth += bracket_change(parser, token++)) {
        if (depth > 1)
            continue;
        open_lambdas += token_is(parser, token, "lambda") - token_is(parser, token, ":");
        bool starts_item =
            token - 1 == parser->token || (!open_lambdas && token_is(parser, token - 1, ","));
        if (token_is(parser, token, "yield") || token_is(parser, token, "for") ||
            token_is(parser, token, ":=") || (starts_item && token_is(parser, token, "*")))
            return false;
    }
    return token_is(parser, token, ":");
}

// item: expression ['as' target]
// 'with' ('(' ','.item+ [','] ')' | ','.item+) block
static Stmt parse_with(Parser *parser) {
    Stmt stmt = {.kind = STMT_WITH};
    bool is_parenthesized = at_parenthesized_items(parser) && accept_token(parser, "(");
    do {
        WithItem item = {.context = parse_expr(parser)};
        if (accept_token(parser, "as"))
            item.target = parse_target(parser);
        PUSH(parser->arena, stmt.with.items, item);
    } while (is_parenthesized ? list_continues(parser, ")") : accept_token(parser, ","));
    stmt.with.body = parse_block(parser);
    return stmt;
}

// handler: 'except' [['*'] expression ['as' NAME]] block
static void parse_handler(Parser *parser, Stmt *stmt) {
    ExceptHandler handler = {.span = next_span(parser)};
    take(parser);
    bool is_star = accept_token(parser, "*");
    if (stmt->try_block.handlers.count && is_star != stmt->try_block.is_star)
        fail_at(parser->session, handler.span, "one 'try' cannot have both 'except' and 'except*'");
    stmt->try_block.is_star = is_star;
    if (is_star || at_expression(parser)) {
        handler.type = parse_expr(parser);
        if (accept_token(parser, "as"))
            handler.name = expect_name(parser);
    }
    handler.body = parse_block(parser);
    if (!handler.type && next_is(parser, "except"))
        fail_at(parser->session, handler.span, "a bare 'except' must come last");
    PUSH(parser->arena, stmt->try_block.handlers, handler);
}

// 'try' block (handler+ ['else' block] ['finally' block] | 'finally' block)
static Stmt parse_try(Parser *parser) {
    Stmt stmt = {STMT_TRY, .try_block.body = parse_block(parser)};
    if (!next_is(parser, "except") && !next_is(parser, "finally"))
        fail_expected(parser, "'except' or 'finally'");
    while (next_is(parser, "except"))
        parse_handler(parser, &stmt);
    stmt.try_block.orelse = parse_clause(parser, "else");
    stmt.try_block.finally = parse_clause(parser, "finally");
    return stmt;
}

// `match` is also an ordinary name, but no simple statement starts with two names or ends in ':'.
static bool at_match(const Parser *parser) {
    if (!next_is(parser, "match"))
        return false;
    const Token *last = parser->token;
    while (last[1].kind != TOKEN_NEWLINE)
        last++;
    return parser->token[1].kind == TOKEN_NAME || token_is(parser, last, ":");
}

// case: 'case' case_pattern ['if' named_expression] block
// 'match' ','.star_named_expression+ [','] ':' NEWLINE INDENT case+ DEDENT
static Stmt parse_match(Parser *parser) {
    Stmt stmt = {STMT_MATCH, .match.subject = parse_bare_tuple(parser, parse_star_named_expr)};
    Span colon = next_span(parser);
    expect(parser, ":");
    accept_kind(parser, TOKEN_NEWLINE);
    expect_indent(parser, colon);
    while (!accept_kind(parser, TOKEN_DEDENT)) {
        expect(parser, "case");
        MatchCase match_case = {.pattern = parse_case_pattern(parser)};
        if (accept_token(parser, "if"))
            match_case.guard = parse_named_expr(parser);
        match_case.body = parse_block(parser);
        PUSH(parser->arena, stmt.match.cases, match_case);
    }
    return stmt;
}

// 'def' NAME type_parameters '(' parameters ')' ['->' expression] block
static Stmt parse_function(Parser *parser, ExprList decorators) {
    Stmt stmt = {STMT_FUNCTION,
                 .function = {.name_span = next_span(parser), .decorators = decorators}};
    stmt.function.name = expect_name(parser);
    stmt.function.type_parameters = parse_type_parameters(parser);
    stmt.function.parameters = parse_function_parameters(parser);
    stmt.function.returns = parse_after(parser, "->");
    Context outer = parser->context;
    parser->context = (Context){.in_function = true};
    stmt.function.body = parse_block(parser);
    stmt.function.is_generator = parser->context.has_yield;
    parser->context = outer;
    return stmt;
}

// 'class' NAME type_parameters ['(' arguments ')'] block
static Stmt parse_class(Parser *parser, ExprList decorators) {
    Stmt stmt = {STMT_CLASS,
                 .class_def = {.name_span = next_span(parser), .decorators = decorators}};
    stmt.class_def.name = expect_name(parser);
    stmt.class_def.type_parameters = parse_type_parameters(parser);
    if (accept_token(parser, "("))
        stmt.class_def.bases = parse_arguments(parser);
    Context outer = parser->context;
    parser->context = (Context){0};
    stmt.class_def.body = parse_block(parser);
    parser->context = outer;
    return stmt;
}

// decorators: ('@' named_expression NEWLINE)*
static ExprList parse_decorators(Parser *parser) {
    ExprList decorators = {0};
    while (accept_token(parser, "@")) {
        PUSH(parser->arena, decorators, parse_named_expr(parser));
        if (!accept_kind(parser, TOKEN_NEWLINE))
            fail_expected(parser, "the end of the line");
    }
    return decorators;
}

// compound: decorators (['async'] def | class) | ['async'] (for | with) | if | while | try | match
// False, having taken nothing, if the statement is a simple one.
static bool parse_compound(Parser *parser, ExprList decorators, Stmt *stmt) {
    bool is_async = accept_token(parser, "async");
    if (accept_token(parser, "def"))
        *stmt = parse_function(parser, decorators);
    else if (!is_async && accept_token(parser, "class"))
        *stmt = parse_class(parser, decorators);
    else if (decorators.count)
        fail_expected(parser, "a function or a class after the decorator");
    else if (accept_token(parser, "for"))
        *stmt = parse_for(parser);
    else if (accept_token(parser, "with"))
        *stmt = parse_with(parser);
    else if (is_async)
        fail_expected(parser, "'def', 'for' or 'with'");
    else if (accept_token(parser, "if"))
        *stmt = parse_if(parser);
    else if (accept_token(parser, "while"))
        *stmt = parse_while(parser);
    else if (accept_token(parser, "try"))
        *stmt = parse_try(parser);
    else if (at_match(parser) && accept_token(parser, "match"))
        *stmt = parse_match(parser);
    else
        return false;
    stmt->is_async = is_async;
    return true;
}

// statement: compound | simple_statements
void parse_statement(Parser *parser, StmtList *into) {
    int start = next_offset(parser);
    ExprList decorators = parse_decorators(parser);
    int keyword_start = next_offset(parser);
    Stmt compound;
    if (!parse_compound(parser, decorators, &compound)) {
        parse_simple_statements(parser, into);
        return;
    }
    Stmt *stmt = finish_stmt(parser, start, compound);
    stmt->span = span_from(parser, keyword_start);
    PUSH(parser->arena, *into, stmt);
}
