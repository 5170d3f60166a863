// Graph to graph. A pass may change the graph that it is given, or return a new one.
#ifndef GRADCC_PASSES_PASSES_H
#define GRADCC_PASSES_PASSES_H

#include "ir/program.h"

// What the passes ask a back end. `anchor` is a node of CLASS_ANCHOR.
typedef struct TargetRules TargetRules;
struct TargetRules {
    // Whether a linear layer or convolution wants its weight stored with the outputs innermost.
    // The answer must not depend on the batch, since both graphs share the weight.
    bool (*stores_out_last)(const TargetRules *rules, const Node *anchor);
    // Whether element-wise work can be done as the anchor loads its first operand.
    bool (*takes_load_hook)(const TargetRules *rules, const Node *anchor);
    // Whether it can take a first operand that is an unpool as (gradient, winners).
    bool (*reads_pooled)(const TargetRules *rules, const Node *anchor);
    // The fewest samples that it runs well on; 0 if all workers should share the whole batch.
    int (*least_band)(const TargetRules *rules, const Node *anchor);
    int64_t band_bytes; // what one stage may touch for a band, and still be in cache
    // The rest may be zero.
    int line_bytes;             // of a cache line, if that is not 64
    int64_t most_chained_bytes; // a stage that touches more for each sample is shared
    // Whether a max-pool can take its image straight from the convolution that makes it.
    bool (*pools_in_conv)(const TargetRules *rules, const Node *pool);
    // Whether this product can read the raw samples through a load hook, for that operand.
    bool (*gathers_samples)(const TargetRules *rules, const Node *anchor, int operand);
    // Whether this product converts the samples in its innermost loop, so that their factor is
    // better applied to its result.
    bool (*scales_after)(const TargetRules *rules, const Node *product);
    // Whether computing an operand of this anchor again is better than keeping it in memory.
    bool (*recomputes_for)(const TargetRules *rules, const Node *anchor, int operand);
    // Whether it has a kernel for this OP_VARIANCE and its OP_MEAN. If not, they are taken for each
    // sample first, or become sums.
    bool (*takes_variance)(const TargetRules *rules, const Node *variance);
};

typedef struct {
    Session *session;
    Program *program;
    const TargetRules *rules;
    bool across_ranks; // see exchange.h
    // If set, it is shown each graph as the front end made it ("trace"), and after each pass.
    void (*observe)(void *observer, const char *pass, const Graph *graph, bool training);
    void *observer;
} PassContext;

// Moves permutes until they cancel or fold into the way a tensor is stored, and so sets the layout
// of each tensor that has none. From here on, OP_TENSOR has the stored shape.
Graph *choose_layouts(const PassContext *context, Graph *graph);
// Algebraic rules, common subexpressions and dead nodes. Needs nothing from the context.
Graph *simplify(const PassContext *context, Graph *graph);
// Adds RESULT_CORRECT.
Graph *count_correct(const PassContext *context, Graph *graph);
// Takes a simplified graph. Drops RESULT_OUTPUT, and adds an OP_GRADIENT for each tensor that
// RESULT_LOSS depends on and that has requires_grad and a group. Needs nothing from the context.
Graph *differentiate(const PassContext *context, Graph *graph);
bool has_gradient_rule(Op op);
// Replaces each OP_GRADIENT with the recipe's update, adding its state to the program's tensors.
Graph *apply_optimizer(const PassContext *context, Graph *graph);
// Makes the backward pass compute cheap forward values again, from one that it keeps anyway.
Graph *recompute(const PassContext *context, Graph *graph);
// Writes the variances that the target has no kernel for, and their means, as sums.
Graph *expand_variances(const PassContext *context, Graph *graph);
// Turns sums over the batch that can run in bands into a partial sum and an OP_SUM_PARTS.
Graph *split_batch_sums(const PassContext *context, Graph *graph);

// Runs the list of passes over both of the program's graphs, and places its tensors in the state.
// Returns the state's bytes.
int64_t run_passes(const PassContext *context);

// The room that a buffer takes: an odd number of cache lines, so that large buffers which are
// walked together, like a weight and its moments, don't compete for the same cache sets.
static inline int64_t padded_bytes(const TargetRules *rules, int64_t bytes) {
    int line = rules->line_bytes ? rules->line_bytes : 64;
    return ((bytes + line - 1) / line | 1) * line;
}

// The rate of an optimizer group, with --lr applied.
const Scalar *group_rate(Arena *arena, const OptimizerGroup *group);
// "Adam"
const char *optimizer_name(OptimizerKind kind);

#endif
