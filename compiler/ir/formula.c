#include "ir/formula.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Graph *graph;
    const char *at;
    Node *node, *gradient;
} Parser;

static const struct {
    const char *text;
    Op op;
    int precedence;
} operators[] = {{"<=", OP_LESS_EQUAL, 0}, {"<", OP_LESS, 0}, {"+", OP_ADD, 1},
                 {"-", OP_SUB, 1},         {"*", OP_MUL, 2},  {"/", OP_DIV, 2}};

static bool accept(Parser *p, const char *text) {
    p->at += strspn(p->at, " ");
    if (strncmp(p->at, text, strlen(text)) != 0)
        return false;
    p->at += strlen(text);
    return true;
}

static Node *parse_expression(Parser *p, int precedence);

static Node *parse_up_to(Parser *p, const char *closer) {
    Node *value = parse_expression(p, 0);
    bool is_closed = accept(p, closer);
    assert(is_closed);
    return value;
}

static Node *parse_arguments(Parser *p, Op op) {
    if (op != OP_SELECT)
        return build_unary(p->graph, op, parse_up_to(p, ")"));
    Node *condition = parse_up_to(p, ","), *then = parse_up_to(p, ",");
    return build_select(p->graph, condition, then, parse_up_to(p, ")"));
}

// atom = "-" atom | "(" expression ")" | "$" digit | "y" | "g" | name "(" arguments ")" | number
static Node *parse_atom(Parser *p) {
    if (accept(p, "-"))
        return build_unary(p->graph, OP_NEG, parse_atom(p));
    if (accept(p, "("))
        return parse_up_to(p, ")");
    if (accept(p, "$"))
        return p->node->operands[*p->at++ - '0'];
    size_t letters = strspn(p->at, "abcdefghijklmnopqrstuvwxyz");
    if (letters == 1)
        return *p->at++ == 'y' ? p->node : p->gradient;
    for (Op op = 0; letters && op < OP_COUNT; op++)
        if (accept(p, arena_printf(p->graph->arena, "%s(", op_table[op].name)))
            return parse_arguments(p, op);
    assert(isdigit((unsigned char)*p->at));
    char *end;
    double number = strtod(p->at, &end);
    p->at = end;
    return build_constant(p->graph, number);
}

// expression = atom (operator atom)*, with no operator that binds less than `precedence`
static Node *parse_expression(Parser *p, int precedence) {
    Node *left = parse_atom(p);
    for (int i = 0; i < COUNT_OF(operators);) {
        if (operators[i].precedence < precedence || !accept(p, operators[i].text)) {
            i++;
            continue;
        }
        Node *right = parse_expression(p, operators[i].precedence + 1);
        left = build_binary(p->graph, operators[i].op, left, right);
        i = 0;
    }
    return left;
}

Node *build_formula(Graph *graph, const char *formula, Node *node, Node *gradient) {
    Parser parser = {graph, formula, node, gradient};
    Node *value = parse_expression(&parser, 0);
    assert(!*parser.at);
    return value;
}
