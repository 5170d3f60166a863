// A ResNet in small.
#ifndef GRADCC_TESTS_BACKEND_CUDA_RESIDUAL_H
#define GRADCC_TESTS_BACKEND_CUDA_RESIDUAL_H

#include "tests/backend/network.h"

// A stem with an overlapping pool, two blocks that are alike, and a strided one with a convolution
// for its shortcut. The variant is the stem's channels.
Node *residual_network(Network *net, Node *x);

#endif
