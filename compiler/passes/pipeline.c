// The list of graph passes. The graph is verified after each.
#include "ir/verify.h"
#include "passes/exchange.h"

static const struct {
    const char *name;
    Graph *(*run)(const PassContext *context, Graph *graph);
    bool training_only;
} passes[] = {
    {"layout", choose_layouts, false},       {"metrics", count_correct, false},
    {"simplify", simplify, false},           {"ranks", total_over_ranks, true},
    {"differentiate", differentiate, true},  {"exchange", exchange_gradients, true},
    {"optimizer", apply_optimizer, true},    {"variances", expand_variances, false},
    {"simplify-step", simplify, false},      {"recompute", recompute, true},
    {"batch-sums", split_batch_sums, false},
};

static Graph *run_on(const PassContext *context, Graph *graph, bool training) {
    if (context->observe)
        context->observe(context->observer, "trace", graph, training);
    for (int i = 0; i < COUNT_OF(passes); i++) {
        if (passes[i].training_only && !training)
            continue;
        graph = passes[i].run(context, graph);
        const char *fault = graph_verify(graph);
        if (fault)
            fail_at(context->session, (Span){0},
                    "internal fault after the %s pass, please report it: %s", passes[i].name,
                    fault);
        if (context->observe)
            context->observe(context->observer, passes[i].name, graph, training);
    }
    return graph;
}

int64_t run_passes(const PassContext *context) {
    Program *program = context->program;
    program->train = run_on(context, program->train, true);
    program->evaluate = run_on(context, program->evaluate, false);

    int64_t bytes = 0;
    for (int index = 0; index < program->tensors.count; index++) {
        Tensor *tensor = program->tensors.items[index];
        tensor->index = index;
        tensor->offset = bytes;
        bytes +=
            padded_bytes(context->rules, shape_elements(tensor->shape) * dtype_bytes(DTYPE_F32));
    }
    return bytes;
}
