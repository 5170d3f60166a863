// Networks with awkward sizes, which every back end must get right.
#ifndef GRADCC_TESTS_BACKEND_ZOO_H
#define GRADCC_TESTS_BACKEND_ZOO_H

#include "tests/backend/network.h"

extern const NetworkSpec convolutional, dense, mixed;
Node *with_dropout(Network *net, Node *x);

NetworkSpec random_network(int seed);
// How many seeds to try: GRADCC_TEST_NETWORKS, if it is set.
int random_network_count(int usual);

#endif
