// What may be assigned to or deleted. A target is parsed as an expression and then checked.
#include "frontend/syntax/grammar.h"

static bool is_sequence(const Expr *expr) {
    return expr->kind == EXPR_TUPLE || expr->kind == EXPR_LIST;
}

void check_single_target(Parser *parser, const Expr *target, const char *action) {
    if (target->kind != EXPR_NAME && target->kind != EXPR_ATTRIBUTE &&
        target->kind != EXPR_SUBSCRIPT)
        fail_at(parser->session, target->span, "cannot %s %s", action, describe_expr(target));
}

void check_target(Parser *parser, const Expr *target) {
    if (!is_sequence(target)) {
        check_single_target(parser, target, "assign to");
        return;
    }
    int star_count = 0;
    FOR_EACH (item, target->items) {
        bool is_starred = item->kind == EXPR_STARRED;
        star_count += is_starred;
        if (star_count > 1)
            fail_at(parser->session, item->span, "an assignment can have only one '*' target");
        check_target(parser, is_starred ? item->value : item);
    }
}

// target: bitwise_or, which stops before 'in'
Expr *parse_target(Parser *parser) {
    Expr *target = parse_bitwise_or(parser);
    check_target(parser, target);
    return target;
}

static Expr *parse_star_target(Parser *parser) {
    return parse_starred_or(parser, parse_bitwise_or, parse_bitwise_or);
}

// targets: ','.(['*'] target)+ [',']
Expr *parse_targets(Parser *parser) {
    Expr *targets = parse_bare_tuple(parser, parse_star_target);
    check_target(parser, targets);
    return targets;
}

static void check_del_target(Parser *parser, const Expr *target) {
    if (!is_sequence(target)) {
        check_single_target(parser, target, "delete");
        return;
    }
    FOR_EACH (item, target->items)
        check_del_target(parser, item);
}

// del_targets: ','.target+ [',']
ExprList parse_del_targets(Parser *parser) {
    ExprList targets = {0};
    do {
        Expr *target = parse_star_target(parser);
        check_del_target(parser, target);
        PUSH(parser->arena, targets, target);
    } while (accept_token(parser, ",") && at_expression(parser));
    return targets;
}
