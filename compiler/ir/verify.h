#ifndef GRADCC_IR_VERIFY_H
#define GRADCC_IR_VERIFY_H

#include "ir/graph.h"

// Null if the graph is well formed, else what is wrong with it: a fault of the compiler's own.
const char *graph_verify(const Graph *graph);

#endif
