// Networks of the blocks that newer models use: normalised, grouped, branching and attending.
#ifndef GRADCC_TESTS_BACKEND_BLOCKS_H
#define GRADCC_TESTS_BACKEND_BLOCKS_H

#include "tests/backend/network.h"

// None of the first two needs a permute.
extern const NetworkSpec separable, branching, attending;

NetworkSpec random_blocks(int seed);

#endif
