// Every gradient rule against finite differences, and by hand where those cannot tell: at kinks,
// ties and NaN.
#include "ir/statistics.h"
#include "tests/passes/rig.h"

#include <math.h>

enum { BATCH = 3 };

// Returns a value whose gradient goes through `op`, or null once `variant` is past the last.
typedef Node *Model(Rig *rig, Op op, int variant);

// A value of any shape, batched or not, that depends on a weight.
static Node *trained(Rig *rig, Shape shape) {
    if (!shape.batched)
        return add_weight(rig, shape, NULL);
    Node *noise = build_random(rig->graph, shape, rig->graph->nodes.count);
    shape.batched = false;
    shape.dims[0] = 1;
    return build_binary(rig->graph, OP_MUL, noise, add_weight(rig, shape, NULL));
}

static Node *positive(Rig *rig, Node *x) {
    return build_unary(rig->graph, OP_EXP, x);
}

static Node *unary_model(Rig *rig, Op op, int variant) {
    if (variant > 1)
        return NULL;
    Node *x = trained(rig, variant ? SHAPE(7) : BATCH_SHAPE(BATCH, 2, 5));
    if (op == OP_LOG_SOFTMAX)
        return build_log_softmax(rig->graph, x);
    return build_unary(rig->graph, op, op == OP_SQRT || op == OP_LOG ? positive(rig, x) : x);
}

// Each pair both ways round, and then one value as both operands.
static Node *binary_model(Rig *rig, Op op, int variant) {
    const Shape pairs[][2] = {
        {SHAPE(2, 3), SHAPE(2, 3)},
        {SHAPE(2, 3), {0}},
        {SHAPE(2, 1, 4, 1), SHAPE(3, 1, 2)},
        {BATCH_SHAPE(BATCH, 4), SHAPE(4)},
        {BATCH_SHAPE(BATCH, 4), BATCH_SHAPE(BATCH, 1)},
        {BATCH_SHAPE(BATCH, 2, 3, 2), SHAPE(3, 1)},
        {BATCH_SHAPE(BATCH, 1, 1), SHAPE(1, 2, 3)},
        {BATCH_SHAPE(BATCH), {0}},
    };
    if (variant > 2 * COUNT_OF(pairs))
        return NULL;
    Graph *graph = rig->graph;
    bool is_shared = variant == 2 * COUNT_OF(pairs);
    const Shape *pair = pairs[variant / 2 % COUNT_OF(pairs)];
    Node *a = trained(rig, pair[variant % 2]);
    Node *b = is_shared ? a : trained(rig, pair[1 - variant % 2]);
    if (op == OP_SELECT)
        return build_select(graph, build_binary(graph, OP_LESS_EQUAL, a, b), a, b);
    return build_binary(graph, op, a, op == OP_DIV ? positive(rig, b) : b);
}

static Node *copy_model(Rig *rig, Op op, int variant) {
    (void)op;
    if (variant > 1)
        return NULL;
    // Before anything element-wise, the copy would be simplified away.
    Shape shape = variant ? SHAPE(2, 3, 4) : BATCH_SHAPE(BATCH, 3, 4);
    return build_log_softmax(rig->graph, build_expand(rig->graph, trained(rig, SHAPE(4)), shape));
}

static Node *rearranging_model(Rig *rig, Op op, int variant) {
    if (variant > 1)
        return NULL;
    Node *x = trained(rig, SHAPE_OF(variant == 1, BATCH, 2, 3, 4));
    if (op == OP_RESHAPE)
        return build_reshape(rig->graph, x, SHAPE_OF(variant == 1, BATCH, 4, 6));
    return build_permute(rig->graph, x, variant ? ORDER(0, 2, 3, 1) : ORDER(1, 3, 0, 2));
}

static Node *along_axis_model(Rig *rig, Op op, int variant) {
    if (variant >= 6)
        return NULL;
    Shape shape = SHAPE_OF(variant > 1, BATCH, 5, 4);
    int axis = variant / 2, step = 1 + variant % 2;
    Node *x = trained(rig, shape);
    if (op == OP_SLICE)
        return build_slice(rig->graph, x, axis, 2 - step, step, 2);
    if (op == OP_PAD)
        return build_pad(rig->graph, x, axis, 1, step, 11);
    shape.dims[axis] = 2;
    return build_concat(rig->graph, x, variant % 2 ? x : trained(rig, shape), axis);
}

// As in BatchNorm, LayerNorm and GroupNorm.
static Node *standardize_model(Rig *rig, Op op, int variant) {
    (void)op;
    const Shape kept[] = {SHAPE(1, 1, 1, 3), BATCH_SHAPE(BATCH, 4, 1, 1),
                          BATCH_SHAPE(BATCH, 1, 2, 1), SHAPE(1, 4, 1, 1)};
    if (variant >= COUNT_OF(kept))
        return NULL;
    Node *x = positive(rig, trained(rig, BATCH_SHAPE(BATCH, 4, 2, 3)));
    return build_standardize(rig->graph, x, kept[variant], 1e-2).value;
}

static Node *batch_matmul_model(Rig *rig, Op op, int variant) {
    (void)op;
    if (variant >= 4)
        return NULL;
    bool turns_a = variant % 2, turns_b = variant / 2;
    Node *a = trained(rig, turns_a ? BATCH_SHAPE(BATCH, 2, 4, 3) : BATCH_SHAPE(BATCH, 2, 3, 4));
    Node *b = trained(rig, turns_b ? BATCH_SHAPE(BATCH, 2, 5, 4) : BATCH_SHAPE(BATCH, 2, 4, 5));
    return build_batch_matmul(rig->graph, a, turns_a, b, turns_b);
}

static Node *sum_model(Rig *rig, Op op, int variant) {
    (void)op;
    static const int runs[][2] = {{0, 1}, {1, 2}, {2, 3}, {0, 2}, {1, 3}, {0, 3}};
    if (variant >= COUNT_OF(runs))
        return NULL;
    Node *x = trained(rig, BATCH_SHAPE(BATCH, 2, 4));
    return positive(rig, build_sum(rig->graph, x, runs[variant][0], runs[variant][1]));
}

static Node *matmul_model(Rig *rig, Op op, int variant) {
    (void)op;
    const struct {
        Shape a, b;
        bool transposed[2];
    } products[] = {
        {SHAPE(2, 3), SHAPE(3, 4), {false, false}},
        {SHAPE(2, 3), SHAPE(4, 3), {false, true}},
        {SHAPE(3, 2), SHAPE(3, 4), {true, false}},
        {SHAPE(3), SHAPE(4, 3), {false, true}},
        {BATCH_SHAPE(BATCH, 5), SHAPE(5, 4), {false, false}},
        {BATCH_SHAPE(BATCH, 5), SHAPE(4, 5), {false, true}},
        {BATCH_SHAPE(BATCH, 2, 5), SHAPE(4, 5), {false, true}},
    };
    if (variant >= COUNT_OF(products))
        return NULL;
    Node *a = trained(rig, products[variant].a), *b = trained(rig, products[variant].b);
    const bool *transposed = products[variant].transposed;
    return build_matmul(rig->graph, a, transposed[0], b, transposed[1]);
}

static const Window windows[] = {
    {{1, 1}, {1, 1}, {0, 0}, {1, 1}, 0}, {{2, 2}, {2, 2}, {0, 0}, {1, 1}, 0},
    {{3, 3}, {1, 1}, {1, 1}, {1, 1}, 0}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, 0},
    {{2, 2}, {3, 3}, {0, 0}, {1, 1}, 0}, {{2, 2}, {1, 1}, {0, 0}, {2, 3}, 0},
    {{3, 2}, {2, 1}, {1, 0}, {2, 1}, 0}, {{2, 3}, {1, 2}, {0, 1}, {1, 2}, 0},
};

// Each window with the weight in both orders, and every third variant in groups.
static Node *conv_model(Rig *rig, Op op, int variant) {
    if (op == OP_CONV_INPUT_GRAD)
        variant = 6 + 4 * variant + variant % 2; // a few are enough
    if (variant >= 2 * COUNT_OF(windows))
        return NULL;
    Attributes attr = {
        .window = windows[variant / 2], .out_last = variant % 2, .groups = variant % 3 ? 0 : 3};
    const int *size = attr.window.size;
    Node *image = trained(rig, BATCH_SHAPE(BATCH, 5, 6, attr.groups ? 6 : 2));
    Node *weight =
        trained(rig, attr.out_last ? SHAPE(size[0], size[1], 2, 3) : SHAPE(3, size[0], size[1], 2));
    Node *conv = build_conv_as(rig->graph, image, weight, attr);
    if (op == OP_CONV)
        return conv;
    return graph_add(
        rig->graph,
        (Node){.op = op, .shape = image->shape, .operands = {conv, weight}, .attr = attr});
}

// Each window with and without a ReLU before it, which simplify moves.
static Node *pool_model(Rig *rig, Op op, int variant) {
    (void)op;
    if (variant >= 2 * COUNT_OF(windows))
        return NULL;
    Node *image = trained(rig, BATCH_SHAPE(BATCH, 5, 6, 2));
    if (variant % 2)
        image = build_unary(rig->graph, OP_RELU, image);
    Window window = windows[variant / 2];
    window.ceil_mode = variant % 2;
    return build_max_pool(rig->graph, image, window);
}

// An element-wise op's row in the table is enough to have it tested.
static Model *model_for(Op op) {
    static Model *const models[OP_COUNT] = {
        [OP_COPY] = copy_model,
        [OP_STANDARDIZE] = standardize_model,
        [OP_RESHAPE] = rearranging_model,
        [OP_PERMUTE] = rearranging_model,
        [OP_SLICE] = along_axis_model,
        [OP_PAD] = along_axis_model,
        [OP_CONCAT] = along_axis_model,
        [OP_SUM] = sum_model,
        [OP_LOG_SOFTMAX] = unary_model,
        [OP_MATMUL] = matmul_model,
        [OP_BATCH_MATMUL] = batch_matmul_model,
        [OP_CONV] = conv_model,
        [OP_CONV_INPUT_GRAD] = conv_model,
        [OP_MAX_POOL] = pool_model,
    };
    if (models[op] || !op_table[op].gradients[0])
        return models[op];
    return op_table[op].operand_count == 1 ? unary_model : binary_model;
}

// Their values are whole numbers, or they appear only once a graph has been differentiated.
static const bool needs_no_rule[OP_COUNT] = {
    [OP_EQUAL] = true,       [OP_LESS_EQUAL] = true,
    [OP_ARGMAX] = true,      [OP_CONV_WEIGHT_GRAD] = true,
    [OP_POOL_WINNER] = true, [OP_UNPOOL] = true,
    [OP_SUM_PARTS] = true,   [OP_DETACH] = true,
    [OP_LESS] = true,        [OP_VARIANCE] = true,
    [OP_MEAN] = true,
};

static void every_differentiable_op_has_a_rule_and_a_model(void **state) {
    (void)state;
    for (Op op = 0; op < OP_COUNT; op++) {
        bool is_differentiable = op_table[op].operand_count > 0 &&
                                 op_table[op].op_class != CLASS_EFFECT && !needs_no_rule[op];
        if (has_gradient_rule(op) != is_differentiable ||
            (model_for(op) != NULL) != is_differentiable)
            fail_msg("'%s' needs both a gradient rule and a model here", op_table[op].name);
    }
}

// Returns the finite differences, and leaves the graph differentiated. `op` must reach that pass.
static double **check_gradients(Rig *rig, Op op, Node *value) {
    build_result(rig->graph, RESULT_LOSS, scrambled_total_of(rig, value));
    double **expected = finite_differences(rig);
    apply(rig, simplify);
    assert_true(count_ops(rig->graph, op) > 0);
    apply(rig, differentiate);
    assert_int_equal(count_ops(rig->graph, OP_GRADIENT), rig->program.tensors.count);
    assert_gradients(rig, expected);
    apply(rig, simplify);
    assert_gradients(rig, expected);
    return expected;
}

static void rules_match_finite_differences(void **state) {
    (void)state;
    for (Op op = 0; op < OP_COUNT; op++) {
        for (int variant = 0; model_for(op); variant++) {
            Rig *rig = rig_start(BATCH, (uint64_t)variant);
            rig->label = arena_printf(rig->arena, "%s, variant %d", op_table[op].name, variant);
            Node *value = model_for(op)(rig, op, variant);
            if (!value)
                break;
            check_gradients(rig, op, value);
        }
    }
}

static void a_wrong_gradient_fails_the_comparison(void **state) {
    (void)state;
    Rig *rig = rig_start(BATCH, 1);
    Node *weight = add_weight(rig, SHAPE(4, 5), NULL);
    Node *output = build_linear(rig->graph, add_samples(rig, SHAPE(5), NULL), weight);
    const double *expected = check_gradients(rig, OP_MATMUL, output)[0];
    const double *gradient = state_of(rig, weight)->gradient;
    for (int i = 0; i < 4 * 5; i++) {
        assert_int_equal(first_difference(VALUES(gradient[i]), expected + i, 1, DIFFERENCING), -1);
        assert_int_equal(first_difference(VALUES(gradient[i] / 2), expected + i, 1, DIFFERENCING),
                         0);
    }
}

static void a_weight_used_twice_gets_one_summed_gradient(void **state) {
    (void)state;
    Rig *rig = rig_start(BATCH, 1);
    Node *weight = add_weight(rig, SHAPE(4, 4), NULL);
    Node *hidden = build_linear(rig->graph, add_samples(rig, SHAPE(4), NULL), weight);
    Node *tied = build_tensor(rig->graph, weight->attr.tensor);
    check_gradients(rig, OP_MATMUL, build_linear(rig->graph, hidden, tied));
}

static void pixels_that_no_window_reaches_get_zero(void **state) {
    (void)state;
    enum { SIDE = 32 };
    Rig *rig = rig_start(1, 1);
    Node *image = add_weight(rig, SHAPE(1, SIDE, SIDE, 1), NULL);
    Node *weight = add_weight(rig, SHAPE(1, 5, 5, 1), NULL);
    check_gradients(rig, OP_CONV, build_conv(rig->graph, image, weight, square_window(5, 2, 0)));
    const double *gradient = state_of(rig, image)->gradient;
    for (int i = 0; i < SIDE * SIDE; i++)
        assert_int_equal(gradient[i] == 0, i / SIDE == SIDE - 1 || i % SIDE == SIDE - 1);
}

static const double *gradient_of_total(Rig *rig, Node *value, const Node *weight) {
    build_result(rig->graph, RESULT_LOSS, total_of(rig, value));
    derive(rig);
    reference_run(&rig->reference, rig->graph);
    return state_of(rig, weight)->gradient;
}

static void assert_pool_gradient(Shape shape, Window window, const double *image,
                                 const double *expected) {
    Rig *rig = rig_start(1, 1);
    Node *x = add_weight(rig, shape, image);
    const double *gradient = gradient_of_total(rig, build_max_pool(rig->graph, x, window), x);
    assert_close(rig, gradient, expected, shape_elements(shape), 0);
}

static void a_pools_gradient_goes_to_the_winner(void **state) {
    (void)state;
    Shape square = SHAPE(1, 2, 2, 1);
    Window whole = square_window(2, 2, 0), overlapping = {{1, 3}, {1, 1}, {0, 0}, {1, 1}, 0};
    assert_pool_gradient(square, whole, VALUES(1, 2, 2, 2), VALUES(0, 1, 0, 0));
    assert_pool_gradient(square, whole, VALUES(NAN, 9, NAN, 2), VALUES(0, 0, 1, 0));
    assert_pool_gradient(square, square_window(3, 1, 1), VALUES(-4, -3, -1, -2),
                         VALUES(0, 0, 4, 0));
    assert_pool_gradient(SHAPE(1, 1, 5, 1), overlapping, VALUES(1, 2, 9, 2, 1),
                         VALUES(0, 0, 3, 0, 0));
}

static void a_large_windows_winner_fits_its_type(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    Node *x = add_weight(rig, SHAPE(1, 17, 17, 1), NULL);
    gradient_of_total(rig, build_max_pool(rig->graph, x, square_window(17, 1, 0)), x);
    assert_int_equal(count_ops(rig->graph, OP_POOL_WINNER), 1);
    FOR_EACH (node, rig->graph->nodes)
        if (node->op == OP_POOL_WINNER)
            assert_int_equal(node->dtype, DTYPE_I32);
}

static void relu_blocks_at_zero_and_passes_at_nan(void **state) {
    (void)state;
    static const float upstream[] = {2, 3, 4, 5, NAN};
    Rig *rig = rig_start(1, 1);
    Graph *graph = rig->graph;
    Node *x = add_weight(rig, SHAPE(5), VALUES(-1, 0, 1, NAN, -1));
    Node *y = build_binary(graph, OP_MUL, build_unary(graph, OP_RELU, x),
                           build_table(graph, SHAPE(5), upstream));
    assert_values(rig, gradient_of_total(rig, y, x), 0, 0, 0, 4, 5, 0);
}

static void only_trained_weights_get_gradients(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    Node *live = add_weight(rig, SHAPE(1), VALUES(2)),
         *frozen = add_weight(rig, SHAPE(1), VALUES(3));
    Node *ungrouped = add_weight(rig, SHAPE(1), VALUES(5));
    add_weight(rig, SHAPE(1), NULL); // unused
    frozen->attr.tensor->requires_grad = false;
    ungrouped->attr.tensor->group = -1;
    Node *product =
        build_binary(rig->graph, OP_MUL, build_binary(rig->graph, OP_MUL, live, frozen), ungrouped);
    assert_values(rig, gradient_of_total(rig, product, live), 0, 15);
    assert_int_equal(count_ops(rig->graph, OP_GRADIENT), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_differentiable_op_has_a_rule_and_a_model),
        cmocka_unit_test(rules_match_finite_differences),
        cmocka_unit_test(a_wrong_gradient_fails_the_comparison),
        cmocka_unit_test(a_weight_used_twice_gets_one_summed_gradient),
        cmocka_unit_test(pixels_that_no_window_reaches_get_zero),
        cmocka_unit_test(a_pools_gradient_goes_to_the_winner),
        cmocka_unit_test(a_large_windows_winner_fits_its_type),
        cmocka_unit_test(relu_blocks_at_zero_and_passes_at_nan),
        cmocka_unit_test(only_trained_weights_get_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, rig_end);
}
