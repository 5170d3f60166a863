// A small model under test: its graph and program, seeded values for them, and the interpreter.
#ifndef GRADCC_TESTS_PASSES_RIG_H
#define GRADCC_TESTS_PASSES_RIG_H

#include "passes/passes.h"
#include "tests/support/reference.h"
#include "tests/support/support.h"

#define VALUES(...) ((const double[]){__VA_ARGS__})
#define ORDER(...) ((const int[]){__VA_ARGS__})

// What two orders of the same arithmetic may differ by, and what a finite difference may be off by.
#define ROUNDING 1e-11
#define DIFFERENCING 1e-6

typedef struct {
    TargetRules rules; // first, so that the rules can find the rig
    bool out_last;     // what the rules say of every weight
    PassContext context;
    Arena *arena;
    Program program;
    Graph *graph;
    Reference reference;
    uint64_t random_state;
    const char *label; // shown when a check fails
} Rig;

// Ends the previous rig, if there is one. rig_end is also a cmocka teardown.
Rig *rig_start(int batch, uint64_t seed);
int rig_end(void **state);

int random_below(Rig *rig, int limit);
// From -1 to 1.
double *random_values(Rig *rig, int64_t count);

// `values` may be null for random ones. The weight is trained, in group 0.
Node *add_samples(Rig *rig, Shape sample, const double *values);
Node *add_weight(Rig *rig, Shape shape, const double *values);
Node *add_labels(Rig *rig, const double *labels);
TensorState *state_of(Rig *rig, const Node *weight);

Window square_window(int size, int stride, int padding);
// The sum of x, as a single number.
Node *total_of(Rig *rig, Node *x);
// Likewise, but each element counts differently, so that no misplaced one goes unseen.
Node *scrambled_total_of(Rig *rig, Node *x);
// The mean over the batch, spelled out as the front end does it.
Node *cross_entropy(Rig *rig, Node *logits, Node *labels);

// Replaces the rig's graph with the pass's, and verifies it.
void apply(Rig *rig, Graph *(*pass)(const PassContext *, Graph *));
// Simplifies, differentiates and simplifies again.
void derive(Rig *rig);
int count_ops(const Graph *graph, Op op);

// Each of these runs the rig's graph.
const double *values_of(Rig *rig, const Node *node);
const double *result_of(Rig *rig, ResultKind kind);
// The loss's central difference for each element of each of the program's tensors.
double **finite_differences(Rig *rig);

// A failure prints the rig's label and graph.
void assert_close(Rig *rig, const double *actual, const double *expected, int64_t count,
                  double tolerance);
#define assert_values(rig, actual, tolerance, ...)                                                 \
    assert_close(rig, actual, VALUES(__VA_ARGS__), COUNT_OF(VALUES(__VA_ARGS__)), tolerance)
// Runs the differentiated graph. A tensor with no gradient counts as having zeros.
void assert_gradients(Rig *rig, double *const *expected);

#endif
