// Accuracy, or the error where there are no classes, is part of the graph, so that a step needs no
// help from its caller.
#include "passes/passes.h"

static Node *exceeds(Graph *graph, Node *x, double threshold) {
    return build_select(graph, build_binary(graph, OP_LESS, build_constant(graph, threshold), x),
                        build_constant(graph, 1), build_constant(graph, 0));
}

// One number for each sample.
static Node *score(Graph *graph, const Recipe *recipe, Node *output) {
    Node *labels = build_labels(graph), *guess = output;
    if (recipe->task != TASK_CLASSIFY)
        guess = build_reshape(graph, output, labels->shape);
    if (recipe->task == TASK_REGRESS) {
        labels->dtype = DTYPE_F32;
        return build_unary(graph, OP_ABS, build_binary(graph, OP_SUB, guess, labels));
    }
    guess = recipe->task == TASK_BINARY
                ? exceeds(graph, guess, recipe->output_is_probability ? 0.5 : 0)
                : build_argmax(graph, guess);
    Node *hit = build_binary(graph, OP_EQUAL, guess, labels);
    Node *one = build_constant(graph, 1), *zero = build_constant(graph, 0);
    return build_select(graph, hit, one, zero);
}

Graph *count_correct(const PassContext *context, Graph *graph) {
    static const Origin accuracy = {.name = "accuracy", .kind = "argmax"},
                        error = {.name = "error", .kind = "abs"};
    // Only the front end knows what a reconstruction is to be compared with.
    if (graph_find_result(graph, RESULT_CORRECT))
        return graph;
    const Recipe *recipe = &context->program->recipe;
    graph->origin = recipe->task == TASK_REGRESS ? &error : &accuracy;
    graph->phase = PHASE_FORWARD;
    Node *output = graph_find_result(graph, RESULT_OUTPUT)->operands[0];
    build_result(graph, RESULT_CORRECT, build_sum(graph, score(graph, recipe, output), 0, 1));
    return graph;
}
