// The whole list of passes on a small convolutional net, built as the front end builds one: in
// PyTorch's axis order, with permutes around each convolution and pool.
#include "tests/passes/rig.h"

enum { BATCH = 3, CLASSES = 3 };

static Node *channels_last(Rig *rig, Node *x) {
    return build_permute(rig->graph, x, ORDER(0, 2, 3, 1));
}

static Node *channels_first(Rig *rig, Node *x) {
    return build_permute(rig->graph, x, ORDER(0, 3, 1, 2));
}

static Node *conv_relu(Rig *rig, Node *x, int filters) {
    Graph *graph = rig->graph;
    Node *weight =
        channels_last(rig, add_weight(rig, SHAPE(filters, x->shape.dims[1], 2, 2), NULL));
    x = build_conv(graph, channels_last(rig, x), weight, square_window(2, 1, 0));
    x = build_binary(graph, OP_ADD, x, add_weight(rig, SHAPE(filters), NULL));
    return build_unary(graph, OP_RELU, channels_first(rig, x));
}

static Node *dropout(Rig *rig, Node *x, Shape mask) {
    Graph *graph = rig->graph;
    Node *random = build_random(graph, mask, graph->nodes.count);
    Node *dropped = build_binary(graph, OP_LESS_EQUAL, random, build_constant(graph, 0.5));
    return build_select(graph, dropped, build_constant(graph, 0), x);
}

// Both of the program's graphs are the rig's, which the passes leave as it is.
static Rig *start_net(bool out_last, bool with_dropout) {
    Rig *rig = rig_start(BATCH, 5);
    rig->out_last = out_last;
    Graph *graph = rig->graph;
    Node *x = channels_first(rig, add_samples(rig, SHAPE(6, 8, 2), NULL));
    x = conv_relu(rig, conv_relu(rig, x, 3), 4);
    x = channels_first(rig, build_max_pool(graph, channels_last(rig, x), square_window(2, 2, 0)));
    if (with_dropout)
        x = dropout(rig, dropout(rig, x, x->shape), BATCH_SHAPE(BATCH, 4, 1, 1));
    int64_t features = shape_sample_elements(x->shape);
    x = build_reshape(graph, x, BATCH_SHAPE(BATCH, features));
    if (with_dropout)
        x = dropout(rig, x, x->shape);
    x = build_linear(graph, x, add_weight(rig, SHAPE(CLASSES, features), NULL));
    x = build_binary(graph, OP_ADD, x, add_weight(rig, SHAPE(CLASSES), NULL));
    build_result(graph, RESULT_OUTPUT, x);
    build_result(graph, RESULT_LOSS, cross_entropy(rig, x, add_labels(rig, VALUES(2, 0, 1))));

    Program *program = &rig->program;
    program->train = program->evaluate = graph;
    program->recipe.optimizer = OPTIMIZER_SGD;
    PUSH(rig->arena, program->recipe.groups,
         (OptimizerGroup){.lr = scalar_constant(rig->arena, 1),
                          .momentum = scalar_constant(rig->arena, 0.9)});
    return rig;
}

static void no_permute_is_left(void **state) {
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        Rig *rig = start_net(variant % 2, variant / 2);
        run_passes(&rig->context);
        assert_int_equal(count_ops(rig->program.train, OP_PERMUTE), 0);
        assert_int_equal(count_ops(rig->program.evaluate, OP_PERMUTE), 0);
    }
}

static void nothing_is_computed_for_the_samples_gradient(void **state) {
    (void)state;
    Rig *rig = start_net(true, false);
    run_passes(&rig->context);
    assert_int_equal(count_ops(rig->program.train, OP_CONV_WEIGHT_GRAD), 2);
    assert_int_equal(count_ops(rig->program.train, OP_CONV_INPUT_GRAD), 1);
}

static double count_right(const double *output, const double *labels, int rows) {
    int right = 0;
    for (int row = 0; row < rows; row++, output += CLASSES) {
        int higher = 0;
        for (int other = 0; other < CLASSES; other++)
            higher += output[other] > output[(int)labels[row]];
        right += higher == 0;
    }
    return right;
}

// With a rate of 1, the first step subtracts the gradient from each weight.
static void check_step(bool out_last, int rows) {
    Rig *rig = start_net(out_last, false);
    Program *program = &rig->program;
    rig->reference.rows = rows;
    const double *output = result_of(rig, RESULT_OUTPUT), *loss = result_of(rig, RESULT_LOSS);
    double **expected = finite_differences(rig);
    int weight_count = program->tensors.count;
    for (int t = 0; t < weight_count; t++) {
        const Tensor *tensor = program->tensors.items[t];
        const double *values = reference_tensor(&rig->reference, tensor)->values;
        for (int64_t i = 0; i < shape_elements(tensor->shape); i++)
            expected[t][i] = values[i] - expected[t][i];
    }
    run_passes(&rig->context);

    rig->graph = program->evaluate;
    assert_close(rig, result_of(rig, RESULT_OUTPUT), output, rows * CLASSES, ROUNDING);
    assert_values(rig, result_of(rig, RESULT_CORRECT), 0,
                  count_right(output, rig->reference.labels, rows));
    rig->graph = program->train;
    assert_close(rig, result_of(rig, RESULT_LOSS), loss, 1, ROUNDING);
    for (int t = 0; t < weight_count; t++) {
        const Tensor *tensor = program->tensors.items[t];
        assert_close(rig, reference_tensor(&rig->reference, tensor)->values, expected[t],
                     shape_elements(tensor->shape), DIFFERENCING);
    }
}

static void a_step_follows_the_original_graphs_slope(void **state) {
    (void)state;
    check_step(false, BATCH);
    check_step(true, BATCH - 1);
}

static void tensors_do_not_overlap_in_the_state(void **state) {
    (void)state;
    Rig *rig = start_net(true, false);
    int weight_count = rig->program.tensors.count;
    int64_t bytes = run_passes(&rig->context), end = 0;
    assert_int_equal(rig->program.tensors.count, 2 * weight_count);
    FOR_EACH (tensor, rig->program.tensors) {
        assert_true(tensor->offset >= end);
        end = tensor->offset + shape_elements(tensor->shape) * dtype_bytes(DTYPE_F32);
    }
    assert_true(bytes >= end);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_permute_is_left),
        cmocka_unit_test(nothing_is_computed_for_the_samples_gradient),
        cmocka_unit_test(a_step_follows_the_original_graphs_slope),
        cmocka_unit_test(tensors_do_not_overlap_in_the_state),
    };
    return cmocka_run_group_tests(tests, NULL, rig_end);
}
