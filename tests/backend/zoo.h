// Networks with awkward sizes, which every back end must get right.
#ifndef GRADCC_TESTS_BACKEND_ZOO_H
#define GRADCC_TESTS_BACKEND_ZOO_H

#include "tests/backend/network.h"

extern const NetworkSpec convolutional, dense, mixed;
Node *with_dropout(Network *net, Node *x);

NetworkSpec random_network(int seed);
// How many seeds to try: GRADCC_TEST_NETWORKS, if it is set.
int random_network_count(int usual);

// For bodies that draw their own structure. The second is false if the window does not fit x.
int draw(Network *net, int least, int most);
bool draw_window(Network *net, const Node *x, bool for_pool, Window *window);

#endif
