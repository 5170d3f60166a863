// The grammar's two starting rules.
#include "frontend/syntax/grammar.h"

// file: statement* END
StmtList parse_module(Session *session, const SourceFile *file) {
    Parser parser = start_parser(session, file);
    StmtList body = {0};
    while (parser.token->kind != TOKEN_END)
        parse_statement(&parser, &body);
    return body;
}

// eval: [INDENT] star_expressions NEWLINE [DEDENT] END
Expr *parse_expression(Session *session, const SourceFile *file) {
    Parser parser = start_parser(session, file);
    accept_kind(&parser, TOKEN_INDENT);
    Expr *expr = parse_star_exprs(&parser);
    accept_kind(&parser, TOKEN_NEWLINE);
    accept_kind(&parser, TOKEN_DEDENT);
    if (parser.token->kind != TOKEN_END)
        fail_expected(&parser, "the end of the expression");
    return expr;
}
