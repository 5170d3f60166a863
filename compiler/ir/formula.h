// Element-wise nodes from text, so that a derivative can stand in the op table.
#ifndef GRADCC_IR_FORMULA_H
#define GRADCC_IR_FORMULA_H

#include "ir/graph.h"

// A formula has numbers, + - * / < <=, brackets, and element-wise ops called by
// name: "select(y <= 0, 0, g)". `y` is `node`, `$0` is its first operand, and `g` is `gradient`.
Node *build_formula(Graph *graph, const char *formula, Node *node, Node *gradient);

#endif
