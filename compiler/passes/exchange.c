// The graph passes of exchange.h.
#include "passes/exchange.h"

typedef struct {
    bool trained;      // gradients flow through it
    bool reaches_rows; // something with a batch axis is made from it
    bool is_total;     // made from a trained sum over the batch, so every rank holds it alike
} Facts;

typedef struct {
    Graph *out;
    Facts *facts;
    LIST(const Origin *) normalisers; // the layers that standardise over the batch
} Pass;

// 1 if the rank's first row is below `bound`, else 0.
static const Scalar *starts_below(Arena *arena, const Scalar *bound) {
    const Scalar *next = scalar_binary(arena, SCALAR_ADD, scalar_variable(arena, SCALAR_FIRST_ROW),
                                       scalar_constant(arena, 1));
    return scalar_binary(arena, SCALAR_LESS_EQUAL, next, bound);
}

static Node *times(Graph *graph, Node *x, const char *label, const Scalar *factor) {
    return build_binary(graph, OP_MUL, x, build_scalar(graph, label, factor));
}

// A rank with no rows runs a stand-in, whose part must not count.
static Node *send(Graph *graph, Node *part) {
    const Scalar *has_rows =
        starts_below(graph->arena, scalar_variable(graph->arena, SCALAR_ALL_ROWS));
    return build_unary(graph, OP_SEND, times(graph, part, "has_rows", has_rows));
}

// For a penalty on the weights, whose gradient would otherwise be added once for each rank.
static Node *with_gradient_on_first_rank(Graph *graph, Node *x) {
    const Scalar *one = scalar_constant(graph->arena, 1), *leads = starts_below(graph->arena, one);
    Node *elsewhere = times(graph, build_unary(graph, OP_DETACH, x), "follows",
                            scalar_binary(graph->arena, SCALAR_SUB, one, leads));
    return build_binary(graph, OP_ADD, times(graph, x, "leads", leads), elsewhere);
}

static const Scalar *with_all_rows(Arena *arena, const Scalar *scalar) {
    if (!scalar || !scalar_uses(scalar, SCALAR_ROWS))
        return scalar;
    if (scalar->kind == SCALAR_ROWS)
        return scalar_variable(arena, SCALAR_ALL_ROWS);
    Scalar *copy = NEW(arena, Scalar);
    *copy = *scalar;
    for (int i = 0; i < COUNT_OF(copy->operands); i++)
        copy->operands[i] = with_all_rows(arena, scalar->operands[i]);
    return copy;
}

static bool keeps_to_own_rows(const Pass *pass, const Node *node) {
    FOR_EACH (origin, pass->normalisers)
        if (origin == node->origin)
            return true;
    return false;
}

static void find_facts(Pass *pass, const Graph *graph) {
    FOR_EACH (node, graph->nodes) {
        Facts *facts = &pass->facts[node->id];
        if (node->op == OP_TENSOR)
            facts->trained = node->attr.tensor->requires_grad && node->attr.tensor->group >= 0;
        for (int i = 0; i < node->operand_count && has_gradient_rule(node->op); i++)
            facts->trained |= pass->facts[node->operands[i]->id].trained;
        if (node->op == OP_STANDARDIZE && !node->operands[1]->shape.batched)
            PUSH(graph->arena, pass->normalisers, node->origin);
    }
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph->nodes.items[id];
        for (int i = 0; i < node->operand_count; i++)
            pass->facts[node->operands[i]->id].reaches_rows |=
                node->shape.batched || pass->facts[id].reaches_rows;
    }
}

static Node *rewrite(Pass *pass, const Node *old, Node *const *mapped) {
    Graph *out = pass->out;
    Facts *facts = &pass->facts[old->id];
    for (int i = 0; i < old->operand_count; i++)
        facts->is_total |= pass->facts[old->operands[i]->id].is_total;
    Node node = *old;
    for (int i = 0; i < old->operand_count; i++) {
        Node *operand = node.operands[i] = mapped[old->operands[i]->id];
        const Facts *known = &pass->facts[old->operands[i]->id];
        if (operand->op == OP_SCALAR && scalar_uses(operand->attr.scalar, SCALAR_ROWS))
            node.operands[i] =
                build_scalar(out, "all_rows", with_all_rows(out->arena, operand->attr.scalar));
        else if (facts->is_total && known->trained && !known->is_total)
            node.operands[i] = with_gradient_on_first_rank(out, operand);
    }
    Node *added = graph_add(out, node);
    if (!node_sums_batch(old))
        return added;
    facts->is_total = facts->trained;
    return build_unary(out, OP_RECEIVE, send(out, added));
}

Graph *total_over_ranks(const PassContext *context, Graph *graph) {
    if (!context->across_ranks)
        return graph;
    Arena *arena = graph->arena;
    Pass pass = {.out = graph_create(arena, graph->batch),
                 .facts = NEW_ARRAY(arena, Facts, graph->nodes.count)};
    Node **mapped = NEW_ARRAY(arena, Node *, graph->nodes.count);
    find_facts(&pass, graph);
    FOR_EACH (old, graph->nodes) {
        if (keeps_to_own_rows(&pass, old)) {
            mapped[old->id] = graph_copy(pass.out, old, mapped);
            continue;
        }
        const Facts *facts = &pass.facts[old->id];
        if (node_sums_batch(old) &&
            (old->op == OP_VARIANCE || (facts->trained && facts->reaches_rows)))
            fail_at(context->session, old->origin->call,
                    "%s mixes the samples of a batch, which --mpi spreads over the ranks; use "
                    "BatchNorm for this, or build without --mpi",
                    old->origin->name);
        pass.out->origin = old->origin;
        pass.out->phase = old->phase;
        mapped[old->id] = rewrite(&pass, old, mapped);
    }
    graph_prune(pass.out);
    return pass.out;
}

// The totals come last in the graph, so that updates rank after every reader of the old weights.
Graph *exchange_gradients(const PassContext *context, Graph *graph) {
    if (!context->across_ranks)
        return graph;
    for (int id = 0, count = graph->nodes.count; id < count; id++) {
        Node *gradient = graph->nodes.items[id];
        if (gradient->op != OP_GRADIENT)
            continue;
        Node total = *gradient;
        graph_retire(gradient);
        graph->origin = total.origin;
        graph->phase = PHASE_BACKWARD;
        Node *part = send(graph, total.operands[0]);
        graph->phase = PHASE_UPDATE;
        total.operands[0] = build_unary(graph, OP_RECEIVE, part);
        graph_add(graph, total);
    }
    graph_prune(graph);
    return graph;
}
