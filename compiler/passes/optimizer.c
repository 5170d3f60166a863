// The update rules, as element-wise nodes: written once for every target, and fused like any other.
// Whatever is the same for all elements is a scalar, worked out in double once a step.
#include "passes/passes.h"

typedef struct {
    Program *program;
    Graph *graph;
    const OptimizerGroup *group;
    Tensor *tensor;
    Node *weight;
    const Scalar *rate;
    Node *updates; // whether this batch updates; null if all do
} Update;

static Node *add(Update *u, Node *a, Node *b) {
    return build_binary(u->graph, OP_ADD, a, b);
}

static Node *sub(Update *u, Node *a, Node *b) {
    return build_binary(u->graph, OP_SUB, a, b);
}

static Node *mul(Update *u, Node *a, Node *b) {
    return build_binary(u->graph, OP_MUL, a, b);
}

static Node *divide(Update *u, Node *a, Node *b) {
    return build_binary(u->graph, OP_DIV, a, b);
}

static Node *root(Update *u, Node *x) {
    return build_unary(u->graph, OP_SQRT, x);
}

static Node *plus(Update *u, Node *x, double constant) {
    return add(u, x, build_constant(u->graph, constant));
}

static Node *times(Update *u, Node *x, const char *label, const Scalar *factor) {
    return mul(u, x, build_scalar(u->graph, label, factor));
}

static const Scalar *number(Update *u, double value) {
    return scalar_constant(u->graph->arena, value);
}

static const Scalar *combine(Update *u, const Scalar *a, ScalarKind kind, const Scalar *b) {
    return scalar_binary(u->graph->arena, kind, a, b);
}

static const Scalar *one_minus(Update *u, const Scalar *x) {
    return combine(u, number(u, 1), SCALAR_SUB, x);
}

static const Scalar *steps_done(Update *u) {
    const Recipe *recipe = &u->program->recipe;
    const Scalar *updates = recipe->accumulation.updates_done;
    updates = updates ? updates : scalar_variable(u->graph->arena, SCALAR_STEP);
    return recipe->fresh_since ? combine(u, updates, SCALAR_SUB, recipe->fresh_since) : updates;
}

static Node *condition(Update *u, const char *label, const Scalar *truth) {
    return build_binary(u->graph, OP_LESS_EQUAL, build_constant(u->graph, 1),
                        build_scalar(u->graph, label, truth));
}

// A new state tensor under PyTorch's key, laid out like the weight. It starts as zeros.
static Node *state(Update *u, const char *key) {
    Arena *arena = u->graph->arena;
    Tensor *tensor = NEW(arena, Tensor);
    *tensor = (Tensor){.role = ROLE_OPTIMIZER_STATE,
                       .shape = u->tensor->shape,
                       .group = -1,
                       .has_layout = true,
                       .layout = u->tensor->layout};
    PUSH(arena, tensor->names, arena_printf(arena, "%s.%s", u->tensor->names.items[0], key));
    PUSH(arena, u->program->tensors, tensor);
    Node *stored = build_tensor(u->graph, tensor);
    if (!u->program->recipe.fresh_since)
        return stored;
    return build_select(u->graph, condition(u, "has_stepped", steps_done(u)), stored,
                        build_constant(u->graph, 0));
}

// `stored` is what state() gave.
static Node *store(Update *u, Node *stored, Node *value) {
    if (stored->op != OP_TENSOR)
        stored = stored->operands[1];
    build_assign(u->graph, stored->attr.tensor,
                 u->updates ? build_select(u->graph, u->updates, value, stored) : value);
    return value;
}

static Node *running_mean(Update *u, const char *key, Node *x, const Scalar *decay) {
    Node *mean = state(u, key);
    return store(u, mean, add(u, mean, times(u, sub(u, x, mean), "gain", one_minus(u, decay))));
}

static Node *running_square(Update *u, Node *mean, Node *x) {
    const Scalar *decay = number(u, u->group->square_decay);
    Node *kept = times(u, mean, NULL, decay);
    return store(u, mean, add(u, kept, mul(u, times(u, x, NULL, one_minus(u, decay)), x)));
}

static Node *momentum(Update *u, Node *push) {
    Node *buffer = state(u, "momentum_buffer");
    return store(u, buffer, add(u, times(u, buffer, "momentum", u->group->momentum), push));
}

// Each rule returns what to subtract from the weight.

static Node *sgd(Update *u, Node *g) {
    const OptimizerGroup *group = u->group;
    if (!scalar_is(group->momentum, 0)) {
        Node *push = g;
        if (group->dampening != 0) // except on the first step
            push = times(u, g, "undampened",
                         scalar_select(u->graph->arena, steps_done(u),
                                       number(u, 1 - group->dampening), number(u, 1)));
        Node *velocity = momentum(u, push);
        g = group->nesterov ? add(u, g, times(u, velocity, "momentum", group->momentum)) : velocity;
    }
    return times(u, g, "lr", u->rate);
}

static const Scalar *bias_correction(Update *u, const Scalar *decay) {
    const Scalar *step = combine(u, steps_done(u), SCALAR_ADD, number(u, 1));
    return one_minus(u, combine(u, decay, SCALAR_POW, step));
}

static Node *adam(Update *u, Node *g) {
    const OptimizerGroup *group = u->group;
    Node *mean = running_mean(u, "exp_avg", g, group->momentum);
    Node *square = running_square(u, state(u, "exp_avg_sq"), g);
    if (group->amsgrad) {
        Node *peak = state(u, "max_exp_avg_sq");
        Node *lower = build_binary(u->graph, OP_LESS_EQUAL, square, peak);
        square = store(u, peak, build_select(u->graph, lower, peak, square));
    }
    const Scalar *unbias =
        combine(u, bias_correction(u, number(u, group->square_decay)), SCALAR_POW, number(u, -0.5));
    Node *spread = plus(u, times(u, root(u, square), "unbias", unbias), group->eps);
    const Scalar *size = combine(u, u->rate, SCALAR_DIV, bias_correction(u, group->momentum));
    return times(u, divide(u, mean, spread), "step_size", size);
}

static Node *rmsprop(Update *u, Node *g) {
    const OptimizerGroup *group = u->group;
    Node *square = running_square(u, state(u, "square_avg"), g);
    if (group->centered) {
        Node *mean = running_mean(u, "grad_avg", g, number(u, group->square_decay));
        square = sub(u, square, mul(u, mean, mean));
    }
    Node *scaled = divide(u, g, plus(u, root(u, square), group->eps));
    return times(u, scalar_is(group->momentum, 0) ? scaled : momentum(u, scaled), "lr", u->rate);
}

static Node *adadelta(Update *u, Node *g) {
    Node *square = running_square(u, state(u, "square_avg"), g);
    Node *past = state(u, "acc_delta");
    Node *reach = root(u, plus(u, past, u->group->eps));
    Node *delta = mul(u, divide(u, reach, root(u, plus(u, square, u->group->eps))), g);
    running_square(u, past, delta);
    return times(u, delta, "lr", u->rate);
}

static Node *adagrad(Update *u, Node *g) {
    Node *past = state(u, "sum");
    Node *sum = store(u, past, add(u, past, mul(u, g, g)));
    return times(u, divide(u, g, plus(u, root(u, sum), u->group->eps)), "lr", u->rate);
}

static const struct {
    const char *name;
    Node *(*rule)(Update *u, Node *g);
    bool decays_weight_directly;
} optimizers[] = {
    [OPTIMIZER_SGD] = {"SGD", sgd, false},
    [OPTIMIZER_ADAM] = {"Adam", adam, false},
    [OPTIMIZER_ADAMW] = {"AdamW", adam, true},
    [OPTIMIZER_RMSPROP] = {"RMSprop", rmsprop, false},
    [OPTIMIZER_ADADELTA] = {"Adadelta", adadelta, false},
    [OPTIMIZER_ADAGRAD] = {"Adagrad", adagrad, false},
};

const char *optimizer_name(OptimizerKind kind) {
    return optimizers[kind].name;
}

const Scalar *group_rate(Arena *arena, const OptimizerGroup *group) {
    return scalar_binary(arena, SCALAR_MUL, scalar_variable(arena, SCALAR_LR_SCALE), group->lr);
}

static void update_tensor(Update *u, Node *g) {
    OptimizerKind kind = u->program->recipe.optimizer;
    const Scalar *decay = number(u, u->group->weight_decay);
    Node *kept = u->weight;
    if (u->group->maximize)
        g = build_unary(u->graph, OP_NEG, g);
    if (u->group->weight_decay != 0 && optimizers[kind].decays_weight_directly)
        kept = times(u, kept, "shrink", one_minus(u, combine(u, u->rate, SCALAR_MUL, decay)));
    else if (u->group->weight_decay != 0)
        g = add(u, g, times(u, u->weight, NULL, decay));
    store(u, u->weight, sub(u, kept, optimizers[kind].rule(u, g)));
}

// What clip_grad_norm_ multiplies every gradient by.
static Node *clip_factor(Update *u, NodeList gradients, double max_norm) {
    static const Origin origin = {.name = "clip", .kind = "clip_grad_norm_"};
    Graph *graph = u->graph;
    graph->origin = &origin;
    Node *total = build_constant(graph, 0);
    FOR_EACH (g, gradients) {
        // In two sums, so that the threads share the first and neither is long.
        int64_t columns = shape_columns(g->shape);
        g = build_reshape(graph, g, SHAPE(shape_elements(g->shape) / columns, columns));
        Node *sum = build_sum(graph, build_sum(graph, mul(u, g, g), 1, 2), 0, 1);
        total = add(u, build_reshape(graph, sum, (Shape){0}), total);
    }
    Node *one = build_constant(graph, 1);
    Node *ratio = divide(u, build_constant(graph, max_norm), plus(u, root(u, total), 1e-6));
    return build_select(graph, build_binary(graph, OP_LESS_EQUAL, one, ratio), one, ratio);
}

static Node *clamp(Update *u, Node *g, double limit) {
    Graph *graph = u->graph;
    Node *least = build_constant(graph, -limit), *most = build_constant(graph, limit);
    g = build_select(graph, build_binary(graph, OP_LESS_EQUAL, g, least), least, g);
    return build_select(graph, build_binary(graph, OP_LESS_EQUAL, most, g), most, g);
}

// The gradient as the optimizer finds it: scaled, and added to those of earlier batches.
static Node *gather(Update *u, Node *g) {
    const Recipe *recipe = &u->program->recipe;
    if (recipe->gradient_scale)
        g = times(u, g, "share", recipe->gradient_scale);
    if (!recipe->accumulation.keeps)
        return g;
    Node *sum = state(u, "grad"), *keeps = condition(u, "keeps", recipe->accumulation.keeps);
    g = add(u, build_select(u->graph, keeps, sum, build_constant(u->graph, 0)), g);
    build_assign(u->graph, sum->attr.tensor, g);
    return g;
}

static void turn_to(Update *u, const Node *gradient) {
    const Recipe *recipe = &u->program->recipe;
    u->tensor = gradient->attr.tensor;
    u->group = &recipe->groups.items[u->tensor->group];
    u->rate = group_rate(u->graph->arena, u->group);
    u->graph->origin = gradient->origin;
}

Graph *apply_optimizer(const PassContext *context, Graph *graph) {
    Arena *arena = graph->arena;
    const Recipe *recipe = &context->program->recipe;
    Update u = {.program = context->program, .graph = graph};
    NodeList gradients = {0};
    FOR_EACH (node, graph->nodes)
        if (node->op == OP_GRADIENT)
            PUSH(arena, gradients, node);
    graph->phase = PHASE_UPDATE;
    FOR_EACH (gradient, gradients) {
        Origin *origin = NEW(arena, Origin);
        *origin = *gradient->origin;
        origin->name = gradient->attr.tensor->names.items[0];
        origin->kind = optimizer_name(recipe->optimizer);
        gradient->origin = origin;
    }
    // The norm needs every gradient first. Otherwise each update stays beside its own gradient.
    Node *clip = NULL;
    NodeList sums = {0};
    if (recipe->max_grad_norm > 0) {
        FOR_EACH (gradient, gradients) {
            turn_to(&u, gradient);
            PUSH(arena, sums, gather(&u, gradient->operands[0]));
        }
        clip = clip_factor(&u, sums, recipe->max_grad_norm);
    }
    for (int at = 0; at < gradients.count; at++) {
        Node *gradient = gradients.items[at];
        turn_to(&u, gradient);
        u.weight = build_tensor(graph, u.tensor);
        Node *g = clip ? mul(&u, sums.items[at], clip) : gather(&u, gradient->operands[0]);
        if (recipe->accumulation.updates)
            u.updates = condition(&u, "updates", recipe->accumulation.updates);
        update_tensor(&u, recipe->max_grad_value > 0 ? clamp(&u, g, recipe->max_grad_value) : g);
        graph_retire(gradient);
    }
    graph_prune(graph);
    return graph;
}
