// The patterns of a match statement.
#include "frontend/syntax/grammar.h"

static Pattern *parse_pattern(Parser *parser);

static Pattern *finish_pattern(Parser *parser, int start, Pattern pattern) {
    Pattern *node = NEW(parser->arena, Pattern);
    *node = pattern;
    node->span = finish_node(parser, start);
    return node;
}

static const char *parse_capture_name(Parser *parser) {
    if (next_is(parser, "_"))
        fail_at(parser->session, next_span(parser), "'_' cannot be bound here");
    return expect_name(parser);
}

static const char *parse_capture_or_wildcard(Parser *parser) {
    return accept_token(parser, "_") ? NULL : expect_name(parser);
}

// dotted: NAME ('.' NAME)*
static Expr *parse_dotted(Parser *parser) {
    Expr *expr = parse_name(parser);
    while (accept_token(parser, "."))
        expr = parse_attribute_of(parser, expr->span.offset, expr);
    return expr;
}

static bool is_constant(const Expr *expr, ConstantKind first, ConstantKind last) {
    return expr->kind == EXPR_CONSTANT && !expr->parenthesized && expr->constant.kind >= first &&
           expr->constant.kind <= last;
}

static const Expr *without_minus(const Expr *expr) {
    bool is_negated =
        expr->kind == EXPR_UNARY && expr->unary.op == UNARY_MINUS && !expr->parenthesized;
    return is_negated ? expr->unary.operand : expr;
}

static bool is_literal(const Expr *expr) {
    if (expr->kind == EXPR_BINARY)
        return (expr->binary.op == BINARY_ADD || expr->binary.op == BINARY_SUB) &&
               is_constant(without_minus(expr->binary.left), CONSTANT_INT, CONSTANT_FLOAT) &&
               is_constant(expr->binary.right, CONSTANT_IMAGINARY, CONSTANT_IMAGINARY);
    return is_constant(without_minus(expr), CONSTANT_INT, CONSTANT_IMAGINARY) ||
           (expr->kind == EXPR_CONSTANT && expr->constant.kind != CONSTANT_ELLIPSIS);
}

// literal: ['-'] NUMBER [('+' | '-') IMAGINARY] | strings | 'None' | 'True' | 'False'
static Expr *parse_literal(Parser *parser) {
    if (!at_expression(parser))
        fail_expected(parser, "a pattern");
    Expr *expr = parse_sum(parser);
    if (expr->parenthesized || !is_literal(expr))
        fail_at(parser->session, expr->span,
                "a pattern's value must be a literal or a dotted name");
    return expr;
}

// sequence_item: '*' NAME | pattern
static Pattern *parse_sequence_item(Parser *parser) {
    int start = next_offset(parser);
    if (!accept_token(parser, "*"))
        return parse_pattern(parser);
    return finish_pattern(parser, start,
                          (Pattern){PATTERN_STAR, .name = parse_capture_or_wildcard(parser)});
}

static bool at_sequence_end(const Parser *parser) {
    return next_is(parser, ")") || next_is(parser, "]") || next_is(parser, ":") ||
           next_is(parser, "if");
}

// sequence_items: [','.sequence_item+ [',']]
// Also gives the only item, in `alone`, when no comma makes a sequence of it.
static Pattern parse_sequence_items(Parser *parser, Pattern **alone) {
    Pattern sequence = {.kind = PATTERN_SEQUENCE};
    int star_count = 0;
    *alone = NULL;
    while (!at_sequence_end(parser)) {
        Pattern *item = parse_sequence_item(parser);
        star_count += item->kind == PATTERN_STAR;
        if (star_count > 1)
            fail_at(parser->session, item->span, "a sequence pattern can have only one '*'");
        PUSH(parser->arena, sequence.patterns, item);
        if (!accept_token(parser, ",")) {
            *alone = sequence.patterns.count == 1 ? item : NULL;
            break;
        }
    }
    return sequence;
}

static Pattern *group_or_sequence(Parser *parser, int start, Pattern sequence, Pattern *alone) {
    if (alone && alone->kind == PATTERN_STAR)
        fail_at(parser->session, alone->span, "a '*' pattern must be inside a sequence");
    return alone ? alone : finish_pattern(parser, start, sequence);
}

// What follows the '{': [','.((literal | dotted) ':' pattern)+] [',' '**' NAME] [','] '}'
static Pattern parse_mapping(Parser *parser) {
    Pattern mapping = {.kind = PATTERN_MAPPING};
    for (bool more = !accept_token(parser, "}"); more; more = list_continues(parser, "}")) {
        if (mapping.name)
            fail_expected(parser, "'}'");
        if (accept_token(parser, "**")) {
            mapping.name = parse_capture_name(parser);
            continue;
        }
        PUSH(parser->arena, mapping.keys,
             next_is_name_then(parser, ".") ? parse_dotted(parser) : parse_literal(parser));
        expect(parser, ":");
        PUSH(parser->arena, mapping.patterns, parse_pattern(parser));
    }
    return mapping;
}

// What follows the '(': [','.([NAME '='] pattern)+ [',']] ')'
static Pattern parse_class_arguments(Parser *parser, Expr *class_name) {
    Pattern pattern = {PATTERN_CLASS, .value = class_name};
    for (bool more = !accept_token(parser, ")"); more; more = list_continues(parser, ")")) {
        if (next_is_name_then(parser, "=")) {
            PUSH(parser->arena, pattern.keywords, expect_name(parser));
            take(parser);
        } else if (pattern.keywords.count) {
            fail_at(parser->session, next_span(parser),
                    "a positional pattern follows a keyword pattern");
        }
        PUSH(parser->arena, pattern.patterns, parse_pattern(parser));
    }
    return pattern;
}

// closed: '(' sequence_items ')' | '[' sequence_items ']' | mapping
//       | NAME | dotted ['(' class_arguments ')'] | literal
static Pattern *parse_closed(Parser *parser) {
    int start = next_offset(parser);
    bool is_list = accept_token(parser, "[");
    if (is_list || accept_token(parser, "(")) {
        Pattern *alone;
        Pattern sequence = parse_sequence_items(parser, &alone);
        expect(parser, is_list ? "]" : ")");
        return group_or_sequence(parser, start, sequence, is_list ? NULL : alone);
    }
    Pattern pattern = {.kind = PATTERN_VALUE};
    if (accept_token(parser, "{")) {
        pattern = parse_mapping(parser);
    } else if (next_is_name_then(parser, ".") || next_is_name_then(parser, "(")) {
        pattern.value = parse_dotted(parser);
        if (accept_token(parser, "("))
            pattern = parse_class_arguments(parser, pattern.value);
    } else if (parser->token->kind == TOKEN_NAME) {
        pattern = (Pattern){PATTERN_AS, .name = parse_capture_or_wildcard(parser)};
    } else {
        pattern.value = parse_literal(parser);
    }
    return finish_pattern(parser, start, pattern);
}

// pattern: '|'.closed+ ['as' NAME]
static Pattern *parse_pattern(Parser *parser) {
    int start = next_offset(parser);
    Pattern *pattern = parse_closed(parser);
    if (next_is(parser, "|")) {
        Pattern alternatives = {.kind = PATTERN_OR};
        PUSH(parser->arena, alternatives.patterns, pattern);
        while (accept_token(parser, "|"))
            PUSH(parser->arena, alternatives.patterns, parse_closed(parser));
        pattern = finish_pattern(parser, start, alternatives);
    }
    if (!accept_token(parser, "as"))
        return pattern;
    Pattern named = {PATTERN_AS, .name = parse_capture_name(parser)};
    PUSH(parser->arena, named.patterns, pattern);
    return finish_pattern(parser, start, named);
}

// case_pattern: ','.sequence_item+ [',']
Pattern *parse_case_pattern(Parser *parser) {
    int start = next_offset(parser);
    if (at_sequence_end(parser))
        fail_expected(parser, "a pattern");
    Pattern *alone;
    Pattern sequence = parse_sequence_items(parser, &alone);
    return group_or_sequence(parser, start, sequence, alone);
}
