// Atoms, displays and comprehensions, and the attributes, calls and subscripts that follow them.
#include "frontend/syntax/grammar.h"

Expr *parse_name(Parser *parser) {
    int start = next_offset(parser);
    return finish_expr(parser, start, (Expr){EXPR_NAME, .name = expect_name(parser)});
}

static bool at_comprehension(const Parser *parser) {
    return next_is(parser, "for") || next_is(parser, "async");
}

// clauses: (['async'] 'for' targets 'in' disjunction ('if' disjunction)*)+
static Expr parse_comprehension(Parser *parser, ExprKind kind, Expr *key, Expr *element) {
    refuse_starred(parser, element);
    Expr expr = {kind, .comprehension = {.key = key, .element = element}};
    while (at_comprehension(parser)) {
        ForClause clause = {.is_async = accept_token(parser, "async")};
        expect(parser, "for");
        clause.target = parse_targets(parser);
        expect(parser, "in");
        clause.iterable = parse_disjunction(parser);
        while (accept_token(parser, "if"))
            PUSH(parser->arena, clause.conditions, parse_disjunction(parser));
        PUSH(parser->arena, expr.comprehension.clauses, clause);
    }
    return expr;
}

typedef struct {
    const char *closer;
    ExprKind plain, comprehension;
} Display;

// What follows the first item: clauses closer | (',' star_named_expression)* [','] closer
static Expr parse_display_tail(Parser *parser, Display display, Expr *first) {
    Expr expr = {.kind = display.plain};
    if (at_comprehension(parser)) {
        expr = parse_comprehension(parser, display.comprehension, NULL, first);
        expect(parser, display.closer);
        return expr;
    }
    PUSH(parser->arena, expr.items, first);
    while (list_continues(parser, display.closer))
        PUSH(parser->arena, expr.items, parse_star_named_expr(parser));
    return expr;
}

// group: '(' (yield | named_expression) ')'
// tuple: '(' [star_named_expression ',' [star_named_expressions]] ')'
// generator: '(' named_expression clauses ')'
static Expr *parse_parenthesized(Parser *parser) {
    int start = take(parser).offset;
    if (accept_token(parser, ")"))
        return finish_expr(parser, start, (Expr){EXPR_TUPLE, .parenthesized = true});
    bool is_yield = next_is(parser, "yield");
    Expr *first = is_yield ? parse_yield_or_star_exprs(parser) : parse_star_named_expr(parser);
    if (is_yield || next_is(parser, ")")) {
        refuse_starred(parser, first);
        expect(parser, ")");
        first->parenthesized = true;
        return first;
    }
    Expr expr = parse_display_tail(parser, (Display){")", EXPR_TUPLE, EXPR_GENERATOR}, first);
    expr.parenthesized = expr.kind == EXPR_TUPLE;
    return finish_expr(parser, start, expr);
}

// list: '[' [star_named_expressions] ']' | '[' named_expression clauses ']'
static Expr parse_list(Parser *parser) {
    if (accept_token(parser, "]"))
        return (Expr){.kind = EXPR_LIST};
    return parse_display_tail(parser, (Display){"]", EXPR_LIST, EXPR_LIST_COMP},
                              parse_star_named_expr(parser));
}

// entry: '**' bitwise_or | expression ':' expression
static DictEntry parse_dict_entry(Parser *parser) {
    if (accept_token(parser, "**"))
        return (DictEntry){NULL, parse_bitwise_or(parser)};
    Expr *key = parse_expr(parser);
    expect(parser, ":");
    return (DictEntry){key, parse_expr(parser)};
}

// What follows the first entry: clauses '}' | (',' entry)* [','] '}'
static Expr parse_dict_tail(Parser *parser, DictEntry first) {
    Expr expr = {.kind = EXPR_DICT};
    if (first.key && at_comprehension(parser)) {
        expr = parse_comprehension(parser, EXPR_DICT_COMP, first.key, first.value);
        expect(parser, "}");
        return expr;
    }
    PUSH(parser->arena, expr.entries, first);
    while (list_continues(parser, "}"))
        PUSH(parser->arena, expr.entries, parse_dict_entry(parser));
    return expr;
}

// Whether the plain `expression` rule could have made it.
static bool is_plain(const Expr *expr) {
    return expr->kind != EXPR_STARRED && (expr->kind != EXPR_NAMED || expr->parenthesized);
}

// dict: '{' [','.entry+ [',']] '}' | '{' expression ':' expression clauses '}'
// set: '{' star_named_expressions '}' | '{' named_expression clauses '}'
static Expr parse_dict_or_set(Parser *parser) {
    if (accept_token(parser, "}"))
        return (Expr){.kind = EXPR_DICT};
    if (next_is(parser, "**"))
        return parse_dict_tail(parser, parse_dict_entry(parser));
    Expr *first = parse_star_named_expr(parser);
    if (is_plain(first) && accept_token(parser, ":"))
        return parse_dict_tail(parser, (DictEntry){first, parse_expr(parser)});
    return parse_display_tail(parser, (Display){"}", EXPR_SET, EXPR_SET_COMP}, first);
}

// atom: NAME | NUMBER | strings | 'None' | 'True' | 'False' | '...'
//     | group | tuple | generator | list | dict | set
static Expr *parse_atom(Parser *parser) {
    static const struct {
        const char *text;
        Constant constant;
    } named_constants[] = {
        {"None", {.kind = CONSTANT_NONE}},
        {"True", {.kind = CONSTANT_BOOL, .integer = 1}},
        {"False", {.kind = CONSTANT_BOOL, .integer = 0}},
        {"...", {.kind = CONSTANT_ELLIPSIS}},
    };
    int start = next_offset(parser);
    TokenKind kind = parser->token->kind;
    if (kind == TOKEN_NAME)
        return parse_name(parser);
    if (kind == TOKEN_NUMBER)
        return parse_number(parser);
    if (kind == TOKEN_STRING || kind == TOKEN_FSTRING_START)
        return parse_strings(parser);
    if (next_is(parser, "("))
        return parse_parenthesized(parser);
    if (accept_token(parser, "["))
        return finish_expr(parser, start, parse_list(parser));
    if (accept_token(parser, "{"))
        return finish_expr(parser, start, parse_dict_or_set(parser));
    for (int i = 0; i < COUNT_OF(named_constants); i++)
        if (accept_token(parser, named_constants[i].text))
            return finish_expr(parser, start,
                               (Expr){EXPR_CONSTANT, .constant = named_constants[i].constant});
    fail_expected(parser, "an expression");
}

// keyword: NAME '=' expression | '**' expression
static Keyword parse_keyword(Parser *parser) {
    int start = next_offset(parser);
    Keyword keyword = {0};
    if (!accept_token(parser, "**")) {
        keyword.name = expect_name(parser);
        expect(parser, "=");
    }
    keyword.value = parse_expr(parser);
    keyword.span = span_from(parser, start);
    return keyword;
}

// positional: '*' expression | named_expression [clauses]
static Expr *parse_positional(Parser *parser, bool is_first) {
    int start = next_offset(parser);
    Expr *value = parse_starred_or(parser, parse_expr, parse_named_expr);
    if (!at_comprehension(parser))
        return value;
    value = finish_expr(parser, start, parse_comprehension(parser, EXPR_GENERATOR, NULL, value));
    if (!is_first || next_is(parser, ","))
        fail_at(parser->session, value->span,
                "a generator expression needs parentheses unless it is the only argument");
    return value;
}

// What follows the '(': [','.(positional | keyword)+ [',']] ')'
Arguments parse_arguments(Parser *parser) {
    Arguments arguments = {0};
    NameUseList names = {0};
    bool has_unpacked_keywords = false;
    for (bool more = !accept_token(parser, ")"); more; more = list_continues(parser, ")")) {
        if (next_is(parser, "**") || next_is_name_then(parser, "=")) {
            Keyword keyword = parse_keyword(parser);
            PUSH(parser->arena, arguments.keywords, keyword);
            if (keyword.name)
                PUSH(parser->arena, names, (NameUse){keyword.name, keyword.span});
            else
                has_unpacked_keywords = true;
            continue;
        }
        Expr *value = parse_positional(parser, !arguments.positional.count);
        if (value->kind == EXPR_STARRED ? has_unpacked_keywords : arguments.keywords.count > 0)
            fail_at(parser->session, value->span,
                    "a positional argument follows a keyword argument");
        PUSH(parser->arena, arguments.positional, value);
    }
    refuse_duplicates(parser, names, "keyword argument");
    return arguments;
}

static Expr *parse_slice_bound(Parser *parser) {
    return at_expression(parser) ? parse_expr(parser) : NULL;
}

// slice: [expression] ':' [expression] [':' [expression]] | named_expression | '*' expression
static Expr *parse_slice(Parser *parser) {
    int start = next_offset(parser);
    Expr *lower = NULL;
    if (!next_is(parser, ":")) {
        lower = parse_starred_or(parser, parse_expr, parse_named_expr);
        if (!is_plain(lower) || !next_is(parser, ":"))
            return lower;
    }
    take(parser);
    Expr *upper = parse_slice_bound(parser);
    Expr *step = accept_token(parser, ":") ? parse_slice_bound(parser) : NULL;
    return finish_expr(parser, start, (Expr){EXPR_SLICE, .slice = {lower, upper, step}});
}

// slices: ','.slice+ [',']
static Expr *parse_slices(Parser *parser) {
    int start = next_offset(parser);
    Expr *first = parse_slice(parser);
    if (first->kind != EXPR_STARRED && !next_is(parser, ","))
        return first;
    Expr tuple = {.kind = EXPR_TUPLE};
    PUSH(parser->arena, tuple.items, first);
    while (accept_token(parser, ",") && !next_is(parser, "]"))
        PUSH(parser->arena, tuple.items, parse_slice(parser));
    return finish_expr(parser, start, tuple);
}

// What follows the '.': NAME
Expr *parse_attribute_of(Parser *parser, int start, Expr *object) {
    Span name_span = next_span(parser);
    const char *name = expect_name(parser);
    return finish_expr(parser, start,
                       (Expr){EXPR_ATTRIBUTE, .attribute = {object, name, name_span}});
}

// primary: atom ('.' NAME | '(' arguments ')' | '[' slices ']')*
Expr *parse_primary(Parser *parser) {
    int start = next_offset(parser);
    Expr *expr = parse_atom(parser);
    for (;;) {
        if (accept_token(parser, ".")) {
            expr = parse_attribute_of(parser, start, expr);
        } else if (accept_token(parser, "(")) {
            Arguments arguments = parse_arguments(parser);
            expr = finish_expr(parser, start, (Expr){EXPR_CALL, .call = {expr, arguments}});
        } else if (accept_token(parser, "[")) {
            Expr *index = parse_slices(parser);
            expect(parser, "]");
            expr = finish_expr(parser, start, (Expr){EXPR_SUBSCRIPT, .subscript = {expr, index}});
        } else {
            return expr;
        }
    }
}
