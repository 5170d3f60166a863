// The first level of fusion: every element-wise node becomes part of some stage's hook.
//
// A node with one consumer is computed where that consumer is, and so is a cheap one with many.
// Any other node is a root. It joins the store hook of the last stage that it depends on if that
// has its size, and else starts a map. Dependencies always point to a lower rank, so no cycle
// forms.
#include "passes/exchange.h"

#include <assert.h>
#include <stdlib.h>

// The most nodes that are computed again for each consumer rather than stored.
enum { MAX_RECOMPUTED = 8 };
// The most element-wise nodes between a convolution and the pool that it feeds.
enum { FURTHEST_FEEDER = 8 };

typedef struct {
    NodeList consumers; // seen through reshapes
    int recompute_cost; // 0 if it depends on anything that was computed
    bool inlined;
    Node *feeder; // of a pool
    bool feeds;   // it is one, and has no stage of its own
    int visit;
} Facts;

typedef struct {
    const TargetRules *rules;
    bool fuse;
    Arena *arena;
    Plan *plan;
    Facts *facts;
    int *rank;          // by stage position
    StageList *readers; // by tensor index
    int visit;
} Pass;

static bool contains(NodeList list, const Node *node) {
    FOR_EACH (item, list)
        if (item == node)
            return true;
    return false;
}

static bool gathers_operand(const Pass *pass, const Node *anchor, int operand) {
    const TargetRules *rules = pass->rules;
    return rules->gathers_samples && rules->gathers_samples(rules, anchor, operand);
}

static int loaded_operand(const Pass *pass, const Node *anchor) {
    return gathers_operand(pass, anchor, 1) ? 1 : 0;
}

static bool gathers_samples(const Pass *pass, const Node *anchor) {
    return pass->fuse && gathers_operand(pass, anchor, loaded_operand(pass, anchor));
}

static bool takes_load_hook(const Pass *pass, const Node *node) {
    return node_class(node) == CLASS_ANCHOR &&
           (pass->facts[node->id].feeder || gathers_samples(pass, node) ||
            pass->rules->takes_load_hook(pass->rules, node));
}

static bool is_read_by_hook_alone(const Pass *pass, const Node *node, const Node *anchor) {
    return takes_load_hook(pass, anchor) &&
           (anchor->operand_count == 1 ||
            node_base(anchor->operands[1 - loaded_operand(pass, anchor)]) != node);
}

static Node *absorbed_unpool(const Pass *pass, const Node *node) {
    bool absorbs = pass->fuse && node_class(node) == CLASS_ANCHOR &&
                   node->operands[0]->op == OP_UNPOOL &&
                   pass->rules->reads_pooled(pass->rules, node);
    return absorbs ? node->operands[0] : NULL;
}

static NodeList operands_read(const Pass *pass, const Node *node) {
    NodeList operands = {0};
    const Node *unpool = absorbed_unpool(pass, node);
    for (int i = 0; unpool && i < unpool->operand_count; i++)
        PUSH(pass->arena, operands, node_base(unpool->operands[i]));
    for (int i = unpool ? 1 : 0; i < node->operand_count; i++)
        PUSH(pass->arena, operands, node_base(node->operands[i]));
    return operands;
}

static bool is_needed(const Pass *pass, const Node *node) {
    return node_class(node) == CLASS_EFFECT || pass->facts[node->id].consumers.count > 0;
}

static void find_consumers(Pass *pass, const Graph *graph) {
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        Node *node = graph->nodes.items[id];
        if (!is_needed(pass, node))
            continue;
        NodeList operands = operands_read(pass, node);
        FOR_EACH (operand, operands) {
            NodeList *consumers = &pass->facts[operand->id].consumers;
            if (!consumers->count || consumers->items[consumers->count - 1] != node)
                PUSH(pass->arena, *consumers, node);
        }
    }
}

// The convolution that `node` is made from, element by element, if nothing else needs either.
static Node *sole_source(const Pass *pass, Node *node, Shape shape, int depth) {
    if (pass->facts[node->id].consumers.count != 1 || !shape_equal(node->shape, shape))
        return NULL;
    Node *source = node->op == OP_CONV ? node : NULL;
    bool looks_further = node_class(node) == CLASS_ELEMENTWISE && depth < FURTHEST_FEEDER;
    for (int i = 0; looks_further && !source && i < node->operand_count; i++)
        source = sole_source(pass, node->operands[i], shape, depth + 1);
    return source;
}

static void find_feeders(Pass *pass, const Graph *graph) {
    const TargetRules *rules = pass->rules;
    FOR_EACH (node, graph->nodes) {
        if (node->op != OP_MAX_POOL || !rules->pools_in_conv(rules, node))
            continue;
        Node *feeder = sole_source(pass, node->operands[0], node->operands[0]->shape, 0);
        pass->facts[node->id].feeder = feeder;
        if (feeder)
            pass->facts[feeder->id].feeds = true;
    }
}

static int recompute_cost(const Pass *pass, const Node *node) {
    if (node_class(node) == CLASS_GENERATOR || node->op == OP_LABELS)
        return 1;
    if (node_class(node) != CLASS_ELEMENTWISE)
        return 0;
    int cost = 1;
    for (int i = 0; i < node->operand_count; i++) {
        int operand_cost = pass->facts[node_base(node->operands[i])->id].recompute_cost;
        if (!operand_cost)
            return 0;
        cost += node->operands[i]->op == OP_SCALAR ? 0 : operand_cost;
    }
    return cost <= MAX_RECOMPUTED ? cost : 0;
}

static bool may_fuse(const Pass *pass, const Node *node, const Origin *origin, Phase phase) {
    return pass->fuse || (node->origin == origin && node->phase == phase);
}

static bool should_inline(const Pass *pass, const Node *node) {
    const Facts *facts = &pass->facts[node->id];
    if (node_class(node) != CLASS_ELEMENTWISE && node_class(node) != CLASS_GENERATOR)
        return false;
    if (node->op == OP_SEND || node->op == OP_RECEIVE)
        return false;
    bool cheap = facts->recompute_cost || node->dtype == DTYPE_BOOL;
    FOR_EACH (consumer, facts->consumers) {
        bool in_hook = node_class(consumer) == CLASS_ANCHOR
                           ? is_read_by_hook_alone(pass, node, consumer)
                           : node->op == OP_SCALAR || shape_same_size(node->shape, consumer->shape);
        bool only_use =
            facts->consumers.count == 1 && may_fuse(pass, node, consumer->origin, consumer->phase);
        bool gathers = node_class(consumer) == CLASS_ANCHOR && gathers_samples(pass, consumer);
        if (!in_hook || !(cheap || only_use || gathers))
            return false;
    }
    return true;
}

// What a hook computes to get one value, and what it needs from elsewhere.
typedef struct {
    NodeList computed, leaves;
} Tree;

static Tree collect_tree(Pass *pass, Node *top, bool top_is_computed) {
    Tree tree = {0};
    NodeList pending = {0};
    PUSH(pass->arena, pending, top);
    pass->visit++;
    while (pending.count) {
        Node *node = pending.items[--pending.count];
        Facts *facts = &pass->facts[node->id];
        if (facts->visit == pass->visit)
            continue;
        facts->visit = pass->visit;
        if (!facts->inlined && !(node == top && top_is_computed)) {
            PUSH(pass->arena, tree.leaves, node);
            continue;
        }
        PUSH(pass->arena, tree.computed, node);
        for (int i = node->operand_count - 1; i >= 0; i--)
            PUSH(pass->arena, pending, node_base(node->operands[i]));
    }
    return tree;
}

static Stage *add_stage(Pass *pass, const Node *first, bool depends_on_stages) {
    Stage *stage = NEW(pass->arena, Stage);
    stage->position = pass->plan->stages.count;
    stage->origin = first->origin;
    stage->phase = first->phase;
    stage->shape = first->shape;
    // A map that needs no other stage ranks below all anchors, so it keeps none from a root.
    pass->rank[stage->position] =
        stage->position - (depends_on_stages ? 0 : pass->plan->graph->nodes.count);
    PUSH(pass->arena, pass->plan->stages, stage);
    return stage;
}

static void run_after(Pass *pass, Stage *stage, Stage *earlier) {
    if (!earlier || earlier == stage)
        return;
    assert(pass->rank[earlier->position] < pass->rank[stage->position]);
    PUSH(pass->arena, stage->after, earlier);
}

static void add_reads(Pass *pass, Stage *stage, NodeList values) {
    FOR_EACH (value, values) {
        Stage *producer = pass->plan->producer[value->id];
        if (producer == stage || value == stage->feeder || contains(stage->reads, value))
            continue;
        PUSH(pass->arena, stage->reads, value);
        run_after(pass, stage, producer);
        if (producer && !contains(producer->writes, value))
            PUSH(pass->arena, producer->writes, value);
        if (value->op == OP_TENSOR)
            PUSH(pass->arena, pass->readers[value->attr.tensor->index], stage);
    }
}

static bool only_recomputes(const Stage *stage) {
    FOR_EACH (earlier, stage->after)
        if (earlier->phase != PHASE_FORWARD)
            return false;
    return !stage->anchor && stage->phase == PHASE_BACKWARD;
}

// A forward value that is made again for the backward pass waits for the gradient that it meets.
static void hold_back_recomputed(Pass *pass, const Stage *stage) {
    if (stage->inputs.count != 2)
        return;
    for (int i = 0; i < 2; i++) {
        Stage *map = pass->plan->producer[stage->inputs.items[i]->id];
        Stage *other = pass->plan->producer[stage->inputs.items[1 - i]->id];
        if (map && other && only_recomputes(map) &&
            pass->rank[other->position] < pass->rank[map->position])
            run_after(pass, map, other);
    }
}

static void place_anchor(Pass *pass, Node *node) {
    if (node->op == OP_POOL_WINNER || node->op == OP_MEAN) {
        Stage *first = pass->plan->producer[node->operands[0]->id];
        *(node->op == OP_MEAN ? &first->mean : &first->winners) = node;
        pass->plan->producer[node->id] = first;
        return;
    }
    Stage *stage = add_stage(pass, node, true);
    pass->plan->producer[node->id] = stage;
    stage->anchor = node;
    stage->unpool = absorbed_unpool(pass, node);
    stage->feeder = pass->facts[node->id].feeder;
    if (stage->feeder)
        stage->origin = stage->feeder->origin;
    stage->has_load_hook = takes_load_hook(pass, node);
    stage->loaded = loaded_operand(pass, node);
    if (stage->has_load_hook) {

        Tree tree = collect_tree(pass, node_base(node->operands[stage->loaded]), false);
        stage->load_nodes = tree.computed;
        stage->load_reads = tree.leaves;
        add_reads(pass, stage, tree.leaves);
    }
    if (stage->feeder || !stage->has_load_hook) {
        stage->inputs = operands_read(pass, stage->feeder ? stage->feeder : node);
        add_reads(pass, stage, stage->inputs);
        hold_back_recomputed(pass, stage);
    } else if (node->operand_count > 1) {
        PUSH(pass->arena, stage->inputs, node_base(node->operands[1 - stage->loaded]));
        add_reads(pass, stage, stage->inputs);
    }
}

static Stage *later_stage(const Pass *pass, Stage *a, Stage *b) {
    return !a || (b && pass->rank[b->position] > pass->rank[a->position]) ? b : a;
}

// The store hook reads each element before it writes it. The anchor might read it later.
static bool anchor_may_read(const Stage *stage, const Tensor *tensor) {
    NodeList lists[] = {stage->inputs, stage->load_reads};
    for (int i = 0; i < COUNT_OF(lists); i++)
        FOR_EACH (input, lists[i])
            if (input->attr.tensor == tensor)
                return true;
    return false;
}

static bool may_join(const Pass *pass, const Node *root, const Stage *stage) {
    // Backward work stays out of the forward pass, where its result would hold memory for long.
    return root->op != OP_RECEIVE && shape_same_size(root->shape, stage->shape) &&
           (stage->phase == PHASE_FORWARD) == (root->phase == PHASE_FORWARD) &&
           may_fuse(pass, root, stage->origin, stage->phase) &&
           !(root->op == OP_ASSIGN && anchor_may_read(stage, root->attr.tensor));
}

static void place_root(Pass *pass, Node *root) {
    Tree tree = collect_tree(pass, root, true);
    StageList old_readers = {0};
    if (root->op == OP_ASSIGN)
        old_readers = pass->readers[root->attr.tensor->index];
    Stage *producer = NULL;
    FOR_EACH (leaf, tree.leaves)
        producer = later_stage(pass, producer, pass->plan->producer[leaf->id]);
    Stage *stage = producer;
    FOR_EACH (reader, old_readers)
        stage = later_stage(pass, stage, reader);
    if (!stage || stage != producer || !may_join(pass, root, stage))
        stage = add_stage(pass, root, stage != NULL);

    pass->plan->producer[root->id] = stage;
    FOR_EACH (node, tree.computed)
        PUSH(pass->arena, stage->store_nodes, node);
    FOR_EACH (reader, old_readers)
        run_after(pass, stage, reader);
    add_reads(pass, stage, tree.leaves);
    if (node_class(root) == CLASS_EFFECT)
        PUSH(pass->arena, stage->writes, root);
}

static int compare_ids(const void *a, const void *b) {
    return (*(Node *const *)a)->id - (*(Node *const *)b)->id;
}

static void sort_unique(NodeList *list) {
    if (!list->count)
        return;
    qsort(list->items, (size_t)list->count, sizeof(Node *), compare_ids);
    int kept = 1;
    for (int i = 1; i < list->count; i++)
        if (list->items[i] != list->items[kept - 1])
            list->items[kept++] = list->items[i];
    list->count = kept;
}

Plan *form_stages(const PassContext *context, Graph *graph, bool fuse) {
    Arena *arena = graph->arena;
    Plan *plan = NEW(arena, Plan);
    plan->rules = context->rules;
    plan->graph = graph;
    plan->optimizer = context->program->recipe.optimizer;
    plan->producer = NEW_ARRAY(arena, Stage *, graph->nodes.count);
    Pass pass = {.rules = context->rules,
                 .fuse = fuse,
                 .arena = arena,
                 .plan = plan,
                 .facts = NEW_ARRAY(arena, Facts, graph->nodes.count),
                 .rank = NEW_ARRAY(arena, int, graph->nodes.count),
                 .readers = NEW_ARRAY(arena, StageList, context->program->tensors.count)};
    find_consumers(&pass, graph);
    if (fuse && context->rules->pools_in_conv)
        find_feeders(&pass, graph);
    FOR_EACH (node, graph->nodes) {
        if (!is_needed(&pass, node) || pass.facts[node->id].feeds)
            continue;
        Facts *facts = &pass.facts[node->id];
        facts->recompute_cost = recompute_cost(&pass, node);
        facts->inlined = should_inline(&pass, node);
        if (node_class(node) == CLASS_ANCHOR)
            place_anchor(&pass, node);
        else if (node_class(node) != CLASS_MEMORY && !facts->inlined && node->op != OP_ASSIGN)
            place_root(&pass, node);
    }
    // Last, so that every reader of the old value is known.
    FOR_EACH (node, graph->nodes)
        if (node->op == OP_ASSIGN)
            place_root(&pass, node);
    FOR_EACH (stage, plan->stages) {
        sort_unique(&stage->load_nodes);
        sort_unique(&stage->store_nodes);
        sort_unique(&stage->writes);
    }
    postpone_receives(plan);
    return plan;
}

int64_t stage_work(const Stage *stage) {
    int64_t work = stage->anchor ? node_flops(stage->feeder ? stage->feeder : stage->anchor) : 0;
    FOR_EACH (value, stage->writes)
        work += node_bytes(value);
    return work;
}
