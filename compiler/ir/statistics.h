// Means and variances, from which the normalising layers are made.
#ifndef GRADCC_IR_STATISTICS_H
#define GRADCC_IR_STATISTICS_H

#include "ir/graph.h"

// `kept` is x's shape with a 1 for each axis that the statistics are taken over. If that includes
// the batch, it is not batched. So for BatchNorm on [N,H,W,C] it is [1,1,1,C]; for GroupNorm on
// [N,H*W,G,C/G] it is [N,1,G,1].

// Sums over the axes that `kept` lacks; it may be of lower rank.
Node *build_sum_to(Graph *graph, Node *x, Shape kept);
// How many elements of x go into each statistic.
const Scalar *statistic_count(Arena *arena, Shape x, Shape kept);

typedef struct {
    Node *value;           // (x - mean) / sqrt(variance + eps), with its whole gradient
    Node *mean, *variance; // in the shape `kept`; biased; these pass no gradient
} Standardized;

Standardized build_standardize(Graph *graph, Node *x, Shape kept, double eps);

// Takes the statistics over one more run of axes. To start, `mean` is the tensor and `variance`
// null.
void widen_statistics(Graph *graph, Standardized *so_far, int first_axis, int end_axis);

#endif
