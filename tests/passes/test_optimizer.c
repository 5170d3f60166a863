// The update rules against PyTorch's results: a weight of 1, after gradients of 0.5 and then 0.25.
#include "tests/passes/rig.h"

#define SIX_PLACES 5e-7

typedef struct {
    OptimizerKind kind;
    double lr, momentum;
    OptimizerGroup options; // all but those two
    double expected;
} Example;

static void add_group(Rig *rig, const Scalar *lr, double momentum, OptimizerGroup group) {
    group.lr = lr;
    group.momentum = scalar_constant(rig->arena, momentum);
    PUSH(rig->arena, rig->program.recipe.groups, group);
}

static void add_plain_group(Rig *rig, double lr) {
    add_group(rig, scalar_constant(rig->arena, lr), 0, (OptimizerGroup){0});
}

// The loss is the sum of x.
static void compile_step(Rig *rig, Node *x) {
    build_result(rig->graph, RESULT_LOSS, total_of(rig, x));
    derive(rig);
    apply(rig, apply_optimizer);
    apply(rig, simplify);
    assert_int_equal(count_ops(rig->graph, OP_GRADIENT), 0);
}

static const double *weight_after_two_steps(Rig *rig) {
    static const double gradients[] = {0.5, 0.25};
    Node *weight = add_weight(rig, SHAPE(1), VALUES(1));
    compile_step(rig, build_binary(rig->graph, OP_MUL, add_samples(rig, SHAPE(1), NULL), weight));
    for (int step = 0; step < COUNT_OF(gradients); step++) {
        rig->reference.samples = &gradients[step];
        rig->reference.variables[SCALAR_STEP] = step;
        reference_run(&rig->reference, rig->graph);
    }
    return state_of(rig, weight)->values;
}

static void updates_match_pytorch(void **state) {
    (void)state;
    static const Example examples[] = {
        {OPTIMIZER_SGD, 0.1, 0, {0}, 0.925},
        {OPTIMIZER_SGD, 0.1, 0, {.maximize = true}, 1.075},
        {OPTIMIZER_SGD, 0.1, 0.9, {0}, 0.88},
        {OPTIMIZER_SGD, 0.1, 0.9, {.dampening = 0.5}, 0.8925},
        {OPTIMIZER_SGD, 0.1, 0.9, {.nesterov = true}, 0.817},
        {OPTIMIZER_SGD, 0.1, 0.9, {.weight_decay = 0.1}, 0.8516},
        {OPTIMIZER_ADAM, 0.1, 0.9, {.square_decay = 0.999, .eps = 1e-8}, 0.806782},
        {OPTIMIZER_ADAM,
         0.1,
         0.9,
         {.square_decay = 0.999, .eps = 1e-8, .weight_decay = 0.5},
         0.802428},
        {OPTIMIZER_ADAM, 0.1, 0.9, {.square_decay = 0.5, .eps = 1e-8, .amsgrad = true}, 0.809756},
        {OPTIMIZER_ADAMW,
         0.1,
         0.9,
         {.square_decay = 0.999, .eps = 1e-8, .weight_decay = 0.01},
         0.804883},
        {OPTIMIZER_RMSPROP, 0.01, 0, {.square_decay = 0.99, .eps = 1e-8}, 0.855099},
        {OPTIMIZER_RMSPROP, 0.01, 0.9, {.square_decay = 0.99, .eps = 1e-8}, 0.765099},
        {OPTIMIZER_RMSPROP,
         0.01,
         0,
         {.square_decay = 0.99, .eps = 1e-8, .centered = true},
         0.854187},
        {OPTIMIZER_ADADELTA, 1, 0, {.square_decay = 0.9, .eps = 1e-6}, 0.994753},
    };
    for (int i = 0; i < COUNT_OF(examples); i++) {
        Example example = examples[i];
        Rig *rig = rig_start(1, 1);
        rig->label = arena_printf(rig->arena, "example %d, %s", i, optimizer_name(example.kind));
        rig->program.recipe.optimizer = example.kind;
        add_group(rig, scalar_constant(rig->arena, example.lr), example.momentum, example.options);
        assert_values(rig, weight_after_two_steps(rig), SIX_PLACES, example.expected);
    }
}

static void the_rate_follows_the_schedule_and_the_lr_option(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    Arena *arena = rig->arena;
    const Scalar *tenfold_decay = scalar_binary(arena, SCALAR_POW, scalar_constant(arena, 0.1),
                                                scalar_variable(arena, SCALAR_STEP));
    add_group(rig, tenfold_decay, 0, (OptimizerGroup){0});
    rig->reference.variables[SCALAR_LR_SCALE] = 3;
    assert_values(rig, weight_after_two_steps(rig), ROUNDING, 1 - 3 * 0.5 - 0.3 * 0.25);
}

// Two weights start at 0 and get gradients of 3 and 4, at rates of 1 and 10.
static void assert_clipped(double max_norm, double first, double second) {
    Rig *rig = rig_start(1, 1);
    Graph *graph = rig->graph;
    rig->program.recipe.max_grad_norm = max_norm;
    add_plain_group(rig, 1);
    add_plain_group(rig, 10);
    Node *a = add_weight(rig, SHAPE(1), VALUES(0)), *b = add_weight(rig, SHAPE(1), VALUES(0));
    b->attr.tensor->group = 1;
    Node *thrice = build_binary(graph, OP_MUL, a, build_constant(graph, 3));
    Node *fourfold = build_binary(graph, OP_MUL, b, build_constant(graph, 4));
    compile_step(rig, build_binary(graph, OP_ADD, thrice, fourfold));
    reference_run(&rig->reference, rig->graph);
    assert_values(rig, state_of(rig, a)->values, 1e-12, -first);
    assert_values(rig, state_of(rig, b)->values, 1e-12, -10 * second);
}

static void clipping_scales_by_the_norm_of_all_gradients(void **state) {
    (void)state;
    assert_clipped(1, 3 / 5.000001, 4 / 5.000001);
    assert_clipped(6, 3, 4);
}

static void a_tied_weight_is_updated_once_and_an_unused_one_never(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    add_group(rig, scalar_constant(rig->arena, 0.1), 0, (OptimizerGroup){.weight_decay = 1});
    Node *tied = add_weight(rig, SHAPE(1), VALUES(3)),
         *unused = add_weight(rig, SHAPE(1), VALUES(3));
    compile_step(
        rig, build_binary(rig->graph, OP_MUL, tied, build_tensor(rig->graph, tied->attr.tensor)));
    assert_int_equal(count_ops(rig->graph, OP_ASSIGN), 1);
    reference_run(&rig->reference, rig->graph);
    assert_values(rig, state_of(rig, tied)->values, ROUNDING, 3 - 0.1 * (2 * 3 + 3));
    assert_values(rig, state_of(rig, unused)->values, 0, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(updates_match_pytorch),
        cmocka_unit_test(the_rate_follows_the_schedule_and_the_lr_option),
        cmocka_unit_test(clipping_scales_by_the_norm_of_all_gradients),
        cmocka_unit_test(a_tied_weight_is_updated_once_and_an_unused_one_never),
    };
    return cmocka_run_group_tests(tests, NULL, rig_end);
}
