#ifndef GRADCC_IR_PRINT_H
#define GRADCC_IR_PRINT_H

#include "ir/graph.h"

// One line a node: `%3 = conv %1 %2 size=3x3 : [N,26,26,32]  # conv1`.
const char *graph_text(const Graph *graph);

// "[N,26,26,32]"
const char *symbolic_shape_text(Arena *arena, Shape shape);
const char *result_name(ResultKind kind);

#endif
