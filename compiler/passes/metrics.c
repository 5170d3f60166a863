// Accuracy is part of the graph, so that a step needs no help from its caller.
#include "passes/passes.h"

Graph *count_correct(const PassContext *context, Graph *graph) {
    (void)context;
    static const Origin origin = {.name = "accuracy", .kind = "argmax"};
    graph->origin = &origin;
    graph->phase = PHASE_FORWARD;
    Node *guess = build_argmax(graph, graph_find_result(graph, RESULT_OUTPUT)->operands[0]);
    Node *hit = build_binary(graph, OP_EQUAL, guess, build_labels(graph));
    Node *one = build_constant(graph, 1), *zero = build_constant(graph, 0);
    build_result(graph, RESULT_CORRECT,
                 build_sum(graph, build_select(graph, hit, one, zero), 0, 1));
    return graph;
}
