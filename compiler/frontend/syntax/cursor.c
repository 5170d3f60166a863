// Moving through the tokens, reporting what was expected, and finishing nodes.
#include "frontend/syntax/grammar.h"

#include <stdlib.h>
#include <string.h>
#include <uninorm.h>

Parser start_parser(Session *session, const SourceFile *file) {
    return (Parser){.session = session,
                    .arena = session->arena,
                    .file = file,
                    .token = tokenize(session, file).items};
}

bool token_is(const Parser *parser, const Token *token, const char *text) {
    const char *spelling = parser->file->text + token->offset;
    return token->kind <= TOKEN_OPERATOR && spelling[0] == text[0] &&
           strncmp(spelling, text, (size_t)token->length) == 0 && !text[token->length];
}

bool next_is(const Parser *parser, const char *text) {
    return token_is(parser, parser->token, text);
}

bool next_is_name_then(const Parser *parser, const char *text) {
    return parser->token->kind == TOKEN_NAME && token_is(parser, parser->token + 1, text);
}

Token take(Parser *parser) {
    Token token = *parser->token++;
    if (token.kind < TOKEN_NEWLINE)
        parser->end = token.offset + token.length;
    return token;
}

bool accept_token(Parser *parser, const char *text) {
    if (!next_is(parser, text))
        return false;
    take(parser);
    return true;
}

bool accept_kind(Parser *parser, TokenKind kind) {
    if (parser->token->kind != kind)
        return false;
    take(parser);
    return true;
}

void fail_expected(Parser *parser, const char *what) {
    Session *session = parser->session;
    Span next = next_span(parser), after_last = span_from(parser, parser->end);
    switch (parser->token->kind) {
    case TOKEN_NEWLINE:
        fail_at(session, after_last, "expected %s at the end of the line", what);
    case TOKEN_END:
        fail_at(session, after_last, "expected %s at the end of the input", what);
    case TOKEN_INDENT:
        fail_at(session, next, "unexpected indentation");
    case TOKEN_DEDENT:
        fail_at(session, after_last, "expected %s at the end of the block", what);
    case TOKEN_STRING:
    case TOKEN_FSTRING_START:
    case TOKEN_FSTRING_TEXT:
        fail_at(session, next, "expected %s before the string", what);
    default:
        fail_at(session, next, "expected %s before '%.*s'", what, next.length,
                parser->file->text + next.offset);
    }
}

void expect(Parser *parser, const char *text) {
    if (!accept_token(parser, text))
        fail_expected(parser, arena_printf(parser->arena, "'%s'", text));
}

const char *expect_name(Parser *parser) {
    Span span = next_span(parser);
    const char *spelling = parser->file->text + span.offset;
    if (parser->token->kind == TOKEN_KEYWORD)
        fail_at(parser->session, span, "expected a name, but '%.*s' is a keyword", span.length,
                spelling);
    if (!accept_kind(parser, TOKEN_NAME))
        fail_expected(parser, "a name");
    size_t length;
    uint8_t *normal =
        u8_normalize(UNINORM_NFKC, (const uint8_t *)spelling, (size_t)span.length, NULL, &length);
    if (!normal)
        fail_at(parser->session, (Span){0}, "out of memory");
    const char *name = arena_strndup(parser->arena, (const char *)normal, length);
    free(normal);
    return name;
}

bool list_continues(Parser *parser, const char *closer) {
    bool has_comma = accept_token(parser, ",");
    if (accept_token(parser, closer))
        return false;
    if (!has_comma)
        fail_expected(parser, arena_printf(parser->arena, "',' or '%s'", closer));
    return true;
}

int next_offset(const Parser *parser) {
    return parser->token->offset;
}

Span next_span(const Parser *parser) {
    return (Span){parser->file, parser->token->offset, parser->token->length};
}

Span span_from(const Parser *parser, int start) {
    return (Span){parser->file, start, parser->end - start};
}

static void check_depth(Parser *parser, int depth, Span span) {
    if (depth >= MAX_SYNTAX_DEPTH)
        fail_at(parser->session, span, "code is nested or chained deeper than the limit of %d",
                MAX_SYNTAX_DEPTH);
}

// Counting recursion would miss `a + b + c + ...`, which a loop builds. Children finish before
// their parent and start no earlier, so they are the orphans at the end of the list.
Span finish_node(Parser *parser, int start) {
    int height = 1;
    while (parser->orphans.count &&
           parser->orphans.items[parser->orphans.count - 1].start >= start) {
        Subtree child = parser->orphans.items[--parser->orphans.count];
        if (child.height >= height)
            height = child.height + 1;
    }
    check_depth(parser, height, span_from(parser, start));
    PUSH(parser->arena, parser->orphans, (Subtree){start, height});
    return span_from(parser, start);
}

Expr *finish_expr(Parser *parser, int start, Expr expr) {
    Expr *node = NEW(parser->arena, Expr);
    *node = expr;
    node->span = finish_node(parser, start);
    return node;
}

Stmt *finish_stmt(Parser *parser, int start, Stmt stmt) {
    Stmt *node = NEW(parser->arena, Stmt);
    *node = stmt;
    node->span = finish_node(parser, start);
    return node;
}

void descend(Parser *parser) {
    check_depth(parser, ++parser->recursion, next_span(parser));
}

void ascend(Parser *parser) {
    parser->recursion--;
}

static int compare_uses(const void *left, const void *right) {
    const NameUse *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : a->span.offset - b->span.offset;
}

void refuse_duplicates(Parser *parser, NameUseList uses, const char *what) {
    if (uses.count < 2)
        return;
    qsort(uses.items, (size_t)uses.count, sizeof *uses.items, compare_uses);
    for (int i = 1; i < uses.count; i++)
        if (strcmp(uses.items[i - 1].name, uses.items[i].name) == 0)
            fail_at(parser->session, uses.items[i].span, "duplicate %s '%s'", what,
                    uses.items[i].name);
}
