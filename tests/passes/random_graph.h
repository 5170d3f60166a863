// Seeded random models, rich in the permutes, reshapes and broadcasts that the passes rewrite.
#ifndef GRADCC_TESTS_PASSES_RANDOM_GRAPH_H
#define GRADCC_TESTS_PASSES_RANDOM_GRAPH_H

#include "tests/passes/rig.h"

// Starts a rig whose graph has an output and a loss. The seed also decides the batch, whether the
// run is short of it, and the order in which weights are stored.
Rig *rig_with_random_graph(uint64_t seed);

#endif
