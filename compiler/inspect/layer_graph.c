#include "inspect/layer_graph.h"

#include <assert.h>

struct LayerKey {
    const void *address;
    int call;
};

static LayerKey *find_key(const LayerGraph *graph, const void *address) {
    size_t slot = (uintptr_t)address / sizeof(void *) % graph->capacity;
    while (graph->keys[slot].address && graph->keys[slot].address != address)
        slot = (slot + 1) % graph->capacity;
    return &graph->keys[slot];
}

static int call_at(const LayerGraph *graph, const void *address) {
    const LayerKey *key = find_key(graph, address);
    return key->address ? key->call : -1;
}

static void add_input(Arena *arena, LayerCall *call, int input) {
    FOR_EACH (known, call->inputs)
        if (known == input)
            return;
    PUSH(arena, call->inputs, input);
}

LayerGraph trace_layers(Arena *arena, const Program *program) {
    LayerGraph graph = {.capacity = 4 * (size_t)program->train->nodes.count + 1};
    graph.keys = NEW_ARRAY(arena, LayerKey, graph.capacity);
    FOR_EACH (node, program->train->nodes) {
        if (node->op == OP_TENSOR || node->op == OP_LABELS || node->op == OP_RESULT)
            continue;
        if (call_at(&graph, node->origin) < 0) {
            *find_key(&graph, node->origin) = (LayerKey){node->origin, graph.calls.count};
            PUSH(arena, graph.calls, (LayerCall){.origin = node->origin});
        }
        int at = call_at(&graph, node->origin);
        assert(graph.calls.items);
        LayerCall *call = &graph.calls.items[at];
        if (node->shape.batched || !call->output.batched)
            call->output = node->shape;
        for (int i = 0; i < node->operand_count; i++) {
            const Node *operand = node->operands[i];
            int input = call_at(&graph, operand->origin);
            if (operand->op == OP_TENSOR && call_at(&graph, operand->attr.tensor) < 0)
                *find_key(&graph, operand->attr.tensor) = (LayerKey){operand->attr.tensor, at};
            if (operand->op != OP_TENSOR && operand->op != OP_LABELS && input >= 0 && input < at)
                add_input(arena, call, input);
        }
    }
    FOR_EACH (layer, program->layers) {
        int at = call_at(&graph, layer.origin);
        if (at >= 0 && graph.calls.items)
            graph.calls.items[at].output = layer.output;
    }
    return graph;
}

int layer_of(const LayerGraph *graph, const Node *node) {
    bool updates = node->op == OP_ASSIGN && node->phase == PHASE_UPDATE;
    return call_at(graph, updates ? (const void *)node->attr.tensor : node->origin);
}
