// Layout and simplify keep values and gradients, and do remove the work that they are meant to.
#include "tests/passes/random_graph.h"

enum { GRAPHS = 600 };

typedef Graph *Pass(const PassContext *context, Graph *graph);

static void assert_keeps_results(Rig *rig, Pass *pass) {
    Shape shape = reference_shape(&rig->reference, graph_find_result(rig->graph, RESULT_OUTPUT));
    const double *output = result_of(rig, RESULT_OUTPUT), *loss = result_of(rig, RESULT_LOSS);
    apply(rig, pass);
    assert_close(rig, result_of(rig, RESULT_OUTPUT), output, shape_elements(shape), ROUNDING);
    assert_close(rig, result_of(rig, RESULT_LOSS), loss, 1, ROUNDING);
}

static void simplify_keeps_the_values_of_random_graphs(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < GRAPHS; seed++)
        assert_keeps_results(rig_with_random_graph(seed), simplify);
}

static void layout_keeps_the_values_of_random_graphs(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        Rig *rig = rig_with_random_graph(seed);
        assert_keeps_results(rig, choose_layouts);
        assert_keeps_results(rig, simplify);
    }
}

// As when the evaluation graph meets tensors that the training graph has laid out otherwise.
static void layout_respects_tensors_that_are_already_laid_out(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < GRAPHS / 2; seed++) {
        Rig *rig = rig_with_random_graph(seed);
        const double *loss = result_of(rig, RESULT_LOSS);
        FOR_EACH (tensor, rig->program.tensors) {
            tensor->has_layout = true;
            tensor->layout.split = tensor->shape;
            for (int axis = 0; axis < tensor->shape.rank; axis++)
                tensor->layout.order[axis] = tensor->shape.rank - 1 - axis;
        }
        apply(rig, choose_layouts);
        assert_close(rig, result_of(rig, RESULT_LOSS), loss, 1, ROUNDING);
    }
}

static void gradients_of_random_graphs_survive_every_rewrite(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < GRAPHS / 4; seed++) {
        Rig *rig = rig_with_random_graph(seed);
        double **expected = finite_differences(rig);
        apply(rig, choose_layouts);
        derive(rig);
        apply(rig, split_batch_sums);
        assert_gradients(rig, expected);
    }
}

static void finish_graph(Rig *rig, Node *output) {
    build_result(rig->graph, RESULT_OUTPUT, output);
    build_result(rig->graph, RESULT_LOSS, total_of(rig, output));
}

static bool always(const TargetRules *rules, const Node *product) {
    (void)rules;
    (void)product;
    return true;
}

static void the_scale_of_normalised_bytes_follows_their_product(void **state) {
    (void)state;
    Rig *rig = rig_start(2, 1);
    rig->rules.scales_after = always;
    Graph *graph = rig->graph;
    Node *x = add_samples(rig, SHAPE(3), (const double[]){0, 255, 17, 128, 3, 99});
    x->dtype = DTYPE_U8;
    x = build_binary(graph, OP_DIV, x, build_constant(graph, 255));
    x = build_binary(graph, OP_SUB, x, build_constant(graph, 0.3));
    x = build_binary(graph, OP_MUL, x, build_constant(graph, -4));
    x = build_binary(graph, OP_ADD, x, build_constant(graph, 0.7));
    finish_graph(rig, build_linear(graph, x, add_weight(rig, SHAPE(4, 3), NULL)));
    assert_keeps_results(rig, simplify);
    FOR_EACH (node, rig->graph->nodes)
        if (node->op == OP_MATMUL)
            assert_int_equal(node->operands[0]->operands[0]->op, OP_SAMPLES);
}

// With equal sides, only the order of the axes tells one layout from another.
static void operands_in_different_layouts_are_lined_up(void **state) {
    (void)state;
    static const int orders[][4] = {{0, 1, 2, 3}, {0, 1, 3, 2}, {0, 2, 1, 3},
                                    {0, 2, 3, 1}, {0, 3, 1, 2}, {0, 3, 2, 1}};
    for (int pair = 0; pair < COUNT_OF(orders) * COUNT_OF(orders); pair++) {
        Rig *rig = rig_start(2, (uint64_t)pair);
        Graph *graph = rig->graph;
        Node *cube = add_samples(rig, SHAPE(2, 2, 2), NULL);
        Node *a = build_permute(graph, cube, orders[pair / COUNT_OF(orders)]);
        Node *b = build_permute(graph, cube, orders[pair % COUNT_OF(orders)]);
        Node *is_low = build_binary(graph, OP_LESS_EQUAL, cube, build_constant(graph, 0));
        finish_graph(rig, build_select(graph, is_low, a, b));
        assert_keeps_results(rig, choose_layouts);
    }
}

// Simplify can sum the pooled gradient instead, but only if the sum covers the whole image.
static void a_bias_before_a_pool_gets_its_gradient(void **state) {
    (void)state;
    const Shape biases[] = {SHAPE(2), SHAPE(1), SHAPE(4, 2), SHAPE(4, 1, 2), SHAPE(4, 1, 1)};
    for (int i = 0; i < COUNT_OF(biases); i++) {
        Rig *rig = rig_start(2, (uint64_t)i);
        Node *image = add_samples(rig, SHAPE(4, 4, 2), NULL);
        image = build_binary(rig->graph, OP_ADD, image, add_weight(rig, biases[i], NULL));
        Node *pooled = build_max_pool(rig->graph, image, square_window(3, 1, 1));
        build_result(rig->graph, RESULT_LOSS, scrambled_total_of(rig, pooled));
        double **expected = finite_differences(rig);
        derive(rig);
        assert_gradients(rig, expected);
        assert_int_equal(count_ops(rig->graph, OP_UNPOOL), biases[i].rank > 1);
    }
}

static void simplify_removes_what_changes_nothing(void **state) {
    (void)state;
    Rig *rig = rig_start(2, 1);
    Graph *graph = rig->graph;
    Node *samples = add_samples(rig, SHAPE(2, 3, 4), NULL);
    Node *x =
        build_permute(graph, build_permute(graph, samples, ORDER(0, 2, 3, 1)), ORDER(0, 3, 1, 2));
    x = build_reshape(graph, build_reshape(graph, x, BATCH_SHAPE(2, 24)), samples->shape);
    x = build_unary(graph, OP_NEG, build_unary(graph, OP_NEG, x));
    Node *one = build_binary(graph, OP_SUB, build_constant(graph, 3), build_constant(graph, 2));
    x = build_binary(graph, OP_ADD, build_binary(graph, OP_MUL, one, x), build_constant(graph, 0));
    finish_graph(rig, x);
    assert_keeps_results(rig, simplify);
    // Samples are found through their indices, which only element-wise work can do.
    const Node *gather = graph_find_result(rig->graph, RESULT_OUTPUT)->operands[0];
    assert_int_equal(gather->op, OP_COPY);
    assert_int_equal(gather->operands[0]->op, OP_SAMPLES);
}

static void simplify_merges_twins_but_not_random_streams(void **state) {
    (void)state;
    Rig *rig = rig_start(2, 1);
    Graph *graph = rig->graph;
    Node *x = add_samples(rig, SHAPE(5), NULL), *total = x;
    for (int stream = 0; stream < 2; stream++) {
        Node *twin = build_unary(graph, OP_RELU, build_unary(graph, OP_RELU, x));
        twin = build_log_softmax(graph, build_log_softmax(graph, twin));
        Node *noisy = build_binary(graph, OP_MUL, twin, build_random(graph, x->shape, stream));
        total = build_binary(graph, OP_ADD, total, noisy);
    }
    finish_graph(rig, total);
    assert_keeps_results(rig, simplify);
    assert_int_equal(count_ops(rig->graph, OP_RELU), 1);
    assert_int_equal(count_ops(rig->graph, OP_LOG_SOFTMAX), 1);
    assert_int_equal(count_ops(rig->graph, OP_RANDOM), 2);
}

static void simplify_pools_before_relu(void **state) {
    (void)state;
    Rig *rig = rig_start(2, 1);
    Node *active = build_unary(rig->graph, OP_RELU, add_samples(rig, SHAPE(4, 4, 3), NULL));
    finish_graph(rig, build_max_pool(rig->graph, active, square_window(2, 2, 1)));
    assert_keeps_results(rig, simplify);
    assert_int_equal(graph_find_result(rig->graph, RESULT_OUTPUT)->operands[0]->op, OP_RELU);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplify_keeps_the_values_of_random_graphs),
        cmocka_unit_test(layout_keeps_the_values_of_random_graphs),
        cmocka_unit_test(layout_respects_tensors_that_are_already_laid_out),
        cmocka_unit_test(gradients_of_random_graphs_survive_every_rewrite),
        cmocka_unit_test(the_scale_of_normalised_bytes_follows_their_product),
        cmocka_unit_test(operands_in_different_layouts_are_lined_up),
        cmocka_unit_test(a_bias_before_a_pool_gets_its_gradient),
        cmocka_unit_test(simplify_removes_what_changes_nothing),
        cmocka_unit_test(simplify_merges_twins_but_not_random_streams),
        cmocka_unit_test(simplify_pools_before_relu),
    };
    return cmocka_run_group_tests(tests, NULL, rig_end);
}
