// A few operations on a vector cost less than its trip to memory and back. So where the backward
// pass needs several values that come from one, element by element, only that one is kept: of a
// convolution, BatchNorm and ReLU, the convolution's output. Each reader gets its own copy of the
// nodes, which then fuse into it. This must follow the last merging of equal nodes.
#include "passes/passes.h"

// Two sources cost the same traffic as writing a value and reading it back.
enum { MOST_NODES = 16, MOST_SOURCES = 2 };
// A smaller value is in cache anyway, and not worth a stage of its own.
#define LEAST_BYTES (INT64_C(4) << 20)

typedef struct {
    bool needed;                       // by the backward pass
    bool pinned;                       // it needs the value in memory
    const Node *sources[MOST_SOURCES]; // the kept values that it is, or is made from, if it is
    int cost;                          // nodes since then
    int reader;                        // whose copy `copy` is
    Node *copy;
} Facts;

typedef struct {
    const TargetRules *rules;
    Graph *out;
    Node **mapped;
    Facts *facts;
} Pass;

static bool is_large_operand(const Node *node, int index) {
    const Node *operand = node->operands[index];
    return shape_same_size(operand->shape, node->shape) &&
           node_class(node_base(operand)) != CLASS_GENERATOR;
}

static bool may_recompute_for(const TargetRules *rules, const Node *reader, int index) {
    if (node_class(reader) != CLASS_ANCHOR || reader->op == OP_SUM)
        return true;
    return rules->recomputes_for && rules->recomputes_for(rules, reader, index);
}

static void find_needs(Pass *pass, const Graph *graph) {
    FOR_EACH (node, graph->nodes) {
        for (int i = 0; i < node->operand_count && node->phase != PHASE_FORWARD; i++) {
            const Node *operand = node_base(node->operands[i]);
            pass->facts[operand->id].needed = true;
            pass->facts[operand->id].pinned |= !may_recompute_for(pass->rules, node, i);
            // Its statistics must be done first, so this is in memory in any case.
            if (operand->op == OP_STANDARDIZE)
                pass->facts[node_base(operand->operands[0])->id].pinned = true;
        }
    }
}

static bool add_source(Facts *facts, const Node *source) {
    for (int i = 0; i < MOST_SOURCES; i++) {
        if (!source || !facts->sources[i] || facts->sources[i] == source) {
            facts->sources[i] = source ? source : facts->sources[i];
            return true;
        }
    }
    return false;
}

static void find_sources(Pass *pass, const Node *node) {
    Facts *facts = &pass->facts[node->id], made = *facts;
    made.cost = 1;
    bool pays = node->op == OP_STANDARDIZE || node_bytes(node) >= LEAST_BYTES;
    bool can = node_class(node) == CLASS_ELEMENTWISE && node->shape.batched && !facts->pinned;
    for (int i = 0; can && i < node->operand_count; i++) {
        if (!is_large_operand(node, i))
            continue;
        const Facts *operand = &pass->facts[node_base(node->operands[i])->id];
        can = operand->sources[0] != NULL;
        for (int s = 0; s < MOST_SOURCES; s++)
            can = can && add_source(&made, operand->sources[s]);
        made.cost += operand->cost;
        pays |= operand->cost > 0;
    }
    if (can && made.sources[0] && pays && made.cost <= MOST_NODES)
        *facts = made;
    else if ((facts->needed || facts->pinned) && node->dtype != DTYPE_BOOL)
        facts->sources[0] = node;
}

static Node *value_for(Pass *pass, const Node *reader, const Node *old) {
    Facts *facts = &pass->facts[old->id];
    if (!pass->facts[node_base(old)->id].cost)
        return pass->mapped[old->id];
    if (facts->reader != reader->id) {
        Node copy = *old;
        for (int i = 0; i < old->operand_count; i++)
            copy.operands[i] = value_for(pass, reader, old->operands[i]);
        pass->out->origin = reader->origin;
        pass->out->phase = reader->phase;
        facts->copy = graph_add(pass->out, copy);
        facts->reader = reader->id;
    }
    return facts->copy;
}

Graph *recompute(const PassContext *context, Graph *graph) {
    Pass pass = {.rules = context->rules,
                 .out = graph_create(graph->arena, graph->batch),
                 .mapped = NEW_ARRAY(graph->arena, Node *, graph->nodes.count),
                 .facts = NEW_ARRAY(graph->arena, Facts, graph->nodes.count)};
    find_needs(&pass, graph);
    FOR_EACH (old, graph->nodes) {
        Node node = *old;
        if (old->phase == PHASE_FORWARD && old->op != OP_RESHAPE)
            find_sources(&pass, old);
        for (int i = 0; i < old->operand_count; i++)
            node.operands[i] = old->phase == PHASE_FORWARD
                                   ? pass.mapped[old->operands[i]->id]
                                   : value_for(&pass, old, old->operands[i]);
        pass.out->origin = old->origin;
        pass.out->phase = old->phase;
        pass.mapped[old->id] = graph_add(pass.out, node);
    }
    graph_prune(pass.out);
    return pass.out;
}
