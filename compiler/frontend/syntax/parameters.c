// The parameters of functions and lambdas, and type parameters.
#include "frontend/syntax/grammar.h"

typedef struct {
    ParameterList list;
    NameUseList names;
    bool allows_annotations, has_default, has_slash, has_star, has_double_star;
    Span bare_star; // a '*' that no keyword-only parameter has followed yet
} Signature;

// parameter: NAME [':' expression] ['=' expression]
static void parse_parameter(Parser *parser, Signature *signature, ParameterKind kind) {
    Parameter parameter = {.kind = kind, .span = next_span(parser)};
    parameter.name = expect_name(parser);
    if (signature->allows_annotations && accept_token(parser, ":"))
        parameter.annotation =
            kind == PARAMETER_VAR_POSITIONAL ? parse_star_expr(parser) : parse_expr(parser);
    if (kind == PARAMETER_ORDINARY || kind == PARAMETER_KEYWORD_ONLY)
        parameter.default_value = parse_after(parser, "=");

    if (kind == PARAMETER_ORDINARY && signature->has_default && !parameter.default_value)
        fail_at(parser->session, parameter.span,
                "a parameter without a default follows one with a default");
    if (parameter.default_value)
        signature->has_default = true;
    if (kind == PARAMETER_KEYWORD_ONLY)
        signature->bare_star = (Span){0};
    PUSH(parser->arena, signature->list, parameter);
    PUSH(parser->arena, signature->names, (NameUse){parameter.name, parameter.span});
}

// item: '/' | '*' [parameter] | '**' parameter | parameter
static void parse_item(Parser *parser, Signature *signature) {
    Span span = next_span(parser);
    if (signature->has_double_star)
        fail_at(parser->session, span, "nothing can follow the '**' parameter");
    if (accept_token(parser, "/")) {
        if (signature->has_slash || signature->has_star || !signature->list.count)
            fail_at(parser->session, span, "'/' comes once, after a parameter and before any '*'");
        signature->has_slash = true;
        for (int i = 0; i < signature->list.count; i++)
            signature->list.items[i].kind = PARAMETER_POSITIONAL_ONLY;
    } else if (accept_token(parser, "*")) {
        if (signature->has_star)
            fail_at(parser->session, span, "a function can have only one '*' parameter");
        signature->has_star = true;
        if (parser->token->kind == TOKEN_NAME)
            parse_parameter(parser, signature, PARAMETER_VAR_POSITIONAL);
        else
            signature->bare_star = span;
    } else if (accept_token(parser, "**")) {
        signature->has_double_star = true;
        parse_parameter(parser, signature, PARAMETER_VAR_KEYWORD);
    } else {
        parse_parameter(parser, signature,
                        signature->has_star ? PARAMETER_KEYWORD_ONLY : PARAMETER_ORDINARY);
    }
}

// [','.item+ [',']] closer
static ParameterList parse_items(Parser *parser, Signature signature, const char *closer) {
    for (bool more = !accept_token(parser, closer); more; more = list_continues(parser, closer))
        parse_item(parser, &signature);
    if (signature.bare_star.file)
        fail_at(parser->session, signature.bare_star, "a named parameter must follow a bare '*'");
    refuse_duplicates(parser, signature.names, "parameter");
    return signature.list;
}

ParameterList parse_function_parameters(Parser *parser) {
    expect(parser, "(");
    return parse_items(parser, (Signature){.allows_annotations = true}, ")");
}

ParameterList parse_lambda_parameters(Parser *parser) {
    return parse_items(parser, (Signature){.allows_annotations = false}, ":");
}

// type_parameter: NAME [':' expression] ['=' expression]
//               | '*' NAME ['=' star_expression] | '**' NAME ['=' expression]
static TypeParameter parse_type_parameter(Parser *parser) {
    TypeParameter parameter = {.kind = TYPE_PARAMETER_VAR};
    if (accept_token(parser, "*"))
        parameter.kind = TYPE_PARAMETER_TUPLE;
    else if (accept_token(parser, "**"))
        parameter.kind = TYPE_PARAMETER_SPEC;
    parameter.span = next_span(parser);
    parameter.name = expect_name(parser);
    if (parameter.kind == TYPE_PARAMETER_VAR)
        parameter.bound = parse_after(parser, ":");
    if (accept_token(parser, "="))
        parameter.default_value =
            parameter.kind == TYPE_PARAMETER_TUPLE ? parse_star_expr(parser) : parse_expr(parser);
    return parameter;
}

// type_parameters: ['[' ','.type_parameter+ [','] ']']
TypeParameterList parse_type_parameters(Parser *parser) {
    TypeParameterList parameters = {0};
    for (bool more = accept_token(parser, "["); more; more = list_continues(parser, "]"))
        PUSH(parser->arena, parameters, parse_type_parameter(parser));
    return parameters;
}
