// What the CUDA back end makes of a network, without running it.
#include "tests/backend/compiled.h"
#include "tests/backend/cuda/residual.h"

#include <string.h>

static const NetworkSpec cnn = {tutorial_cnn, 50, {3, false, {28, 28, 1}}, OPTIMIZER_ADAM, 0, 0};
static const NetworkSpec mlp = {tutorial_mlp, 256, {3, false, {28, 28, 1}}, OPTIMIZER_ADAM, 0, 0};
static const Toolchain cuda = {.cuda = true};

static const char *step_of(NetworkSpec spec, Toolchain toolchain) {
    Compiled compiled = emit_network(spec, toolchain);
    return emitted_text(&compiled, "step.cu");
}

// The text from `start` to the end of the function that follows it.
static const char *section(const char *text, const char *start) {
    assert_contains(text, start);
    const char *from = strstr(text, start);
    return formatted("%.*s", (int)(strstr(from, "\n}\n") - from), from);
}

static void launch_counts(void **state) {
    (void)state;
    assert_int_equal(emit_network(cnn, cuda).emitted.step_kernels, 9); // 14 are allowed
    assert_int_equal(emit_network(mlp, cuda).emitted.step_kernels, 4);
    assert_true(emit_network(cnn, (Toolchain){.cuda = true, .no_fuse = true}).emitted.step_kernels >
                40);
}

static void convolution_relu_and_pool_are_one_stage(void **state) {
    (void)state;
    const char *step = step_of(cnn, cuda);
    assert_contains(step, "-> conv [N,24,24,64] -> max_pool [N,12,12,64], then");
    assert_contains(section(step, "vec conv2_forward_load"), "a.bias");
    assert_contains(section(step, "void conv2_forward_store"), "vec_relu(");
    assert_lacks(step, "conv2_out");
}

static Node *squares_before_pooling(Network *net, Node *x) {
    x = net_conv(net, "conv", x, 4, square_window(3, 1, 0));
    x = net_pool(net, build_binary(net->graph, OP_MUL, x, x), square_window(2, 2, 0));
    return net_linear(net, "head", net_flatten(net, x), 3);
}

static void a_convolution_that_the_gradient_reads_is_stored(void **state) {
    (void)state;
    const char *step =
        step_of((NetworkSpec){squares_before_pooling, 2, .sample = SHAPE(8, 8, 1)}, cuda);
    assert_contains(step, "conv_out");
    assert_contains(step, "pool_forward(");
}

static void the_loss_and_its_gradient_are_one_launch(void **state) {
    (void)state;
    const char *kernel = section(step_of(cnn, cuda), "// ==== Kernel 5");
    assert_contains(kernel, "fc2_forward(");
    assert_contains(kernel, "loss_forward(");
    assert_contains(kernel, "log_softmax_grad(");
    assert_contains(kernel, "fc2_input_grad(");
    assert_contains(kernel, "own_memory = shared_memory()");
}

static void an_update_joins_its_gradient_after_the_old_weight_is_read(void **state) {
    (void)state;
    const char *step = step_of(cnn, cuda);
    assert_contains(section(step, "void fc1_weight_grad_store"), "vec_store(a.weight");
    assert_contains(section(step, "void conv2_weight_grad_store"), "vec_store(a.weight");
    assert_contains(section(step, "void conv1_bias_grad_store"), "vec_store(a.bias");
    assert_contains(section(step, "// ==== Kernel 6"), "fc1_input_grad<");
    assert_contains(section(step, "// ==== Kernel 7"), "fc1_weight_grad<");
}

static void precision_follows_pytorch(void **state) {
    (void)state;
    static const char *const expected[][2] = {[PRECISION_DEFAULT] = {"= TF32", "= FP32"},
                                              [PRECISION_FP32] = {"= FP32", "= FP32"},
                                              [PRECISION_TF32] = {"= TF32", "= TF32"},
                                              [PRECISION_BF16] = {"= BF16", "= BF16"}};
    for (int i = 0; i < COUNT_OF(expected); i++) {
        const char *step = step_of(cnn, (Toolchain){.cuda = true, .precision = (Precision)i});
        assert_contains(section(step, "void conv2_forward("), expected[i][0]);
        assert_contains(section(step, "void conv2_weight_grad("), expected[i][0]);
        assert_contains(section(step, "void fc1_forward("), expected[i][1]);
        assert_contains(section(step, "void fc2_forward("), expected[i][1]);
    }
}

static void a_small_result_splits_its_depth_and_products_have_variants(void **state) {
    (void)state;
    const char *step = step_of(cnn, cuda);
    assert_contains(section(step, "// ==== Kernel 4"), "step.tickets");
    assert_lacks(section(step, "// ==== Kernel 3"), "step.tickets");
    assert_contains(step, "kernel3_conv2_forward<1>");
    assert_contains(step, "kernel4_fc1_forward<1>");
}

static void batch_norm_reads_no_image_for_its_statistics(void **state) {
    (void)state;
    NetworkSpec spec = {residual_network, 128, SHAPE(128, 128, 3), OPTIMIZER_SGD, .variant = 64};
    Compiled compiled = emit_network(spec, cuda);
    Outline step = compiled.emitted.step;
    int finishing = 0, image_maps = 0;
    FOR_EACH (stage, step.plan->stages) {
        const char *algorithm = step.stages[stage->position].main->template_name;
        finishing += strcmp(algorithm, "subtotals") == 0;
        image_maps += strcmp(algorithm, "map") == 0 && stage_bytes(stage) > 1 << 20;
    }
    assert_int_equal(finishing, 3 * 5);
    // The input; up to three joins; the mean's gradient; each BatchNorm's.
    assert_in_range(image_maps, 5, 1 + 3 + 1 + 5);
    assert_true(compiled.emitted.step_kernels <= 35);
    Compiled halved = emit_network(spec, (Toolchain){.cuda = true, .precision = PRECISION_BF16});
    assert_true(halved.emitted.workspace_bytes < compiled.emitted.workspace_bytes * 6 / 10);
}

static Node *many_branches(Network *net, Node *x) {
    Node *total = NULL;
    for (uint64_t i = 0; i < net->variant; i++) {
        Node *branch = net_conv(net, formatted("b%d", (int)i), x, 1, square_window(1, 1, 0));
        branch = net_pool(net, branch, square_window(1000, 1000, 0));
        total = total ? build_binary(net->graph, OP_ADD, total, branch) : branch;
    }
    return net_linear(net, "head", net_flatten(net, total), 2);
}

static void a_large_grid_runs_along_x_and_large_stages_share_no_launch(void **state) {
    (void)state;
    NetworkSpec spec = {many_branches, 2000, SHAPE(1000, 1000, 1), .variant = 140};
    assert_contains(step_of(spec, cuda), "{15625000, 1, 1}");
    assert_true(emit_network(spec, cuda).emitted.step_kernels > 2 * 140);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launch_counts),
        cmocka_unit_test(convolution_relu_and_pool_are_one_stage),
        cmocka_unit_test(a_convolution_that_the_gradient_reads_is_stored),
        cmocka_unit_test(the_loss_and_its_gradient_are_one_launch),
        cmocka_unit_test(an_update_joins_its_gradient_after_the_old_weight_is_read),
        cmocka_unit_test(batch_norm_reads_no_image_for_its_statistics),
        cmocka_unit_test(precision_follows_pytorch),
        cmocka_unit_test(a_small_result_splits_its_depth_and_products_have_variants),
        cmocka_unit_test(a_large_grid_runs_along_x_and_large_stages_share_no_launch),
    };
    return cmocka_run_group_tests(tests, NULL, end_compilations);
}
