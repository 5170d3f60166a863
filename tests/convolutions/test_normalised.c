// What the plan makes of BatchNorm and residual blocks.
#include "tests/backend/compiled.h"

enum { BATCH = 64, SIDE = 32, CHANNELS = 32, IMAGES_BYTES = BATCH * SIDE * SIDE * CHANNELS * 4 };

static Node *residual_blocks(Network *net, Node *x) {
    Window window = square_window(3, 1, 1);
    x = net_relu(net, net_conv_bn(net, "stem", x, CHANNELS, window, 1));
    for (int i = 0; i < (int)net->variant; i++) {
        Node *y = net_relu(net, net_conv_bn(net, formatted("a%d", i), x, CHANNELS, window, 1));
        y = net_conv_bn(net, formatted("b%d", i), y, CHANNELS, window, 1);
        x = net_relu(net, build_binary(net->graph, OP_ADD, y, x));
    }
    return net_linear(net, "head", net_flatten(net, build_sum(net->graph, x, 2, 4)), 3);
}

static Compiled emit_blocks(int blocks) {
    NetworkSpec spec = {residual_blocks, BATCH, SHAPE(SIDE, SIDE, 3), .variant = (uint64_t)blocks};
    return emit_network(spec, (Toolchain){.cpu = "x86-64-v3"});
}

static int passes_over_images(const Compiled *compiled, Op op, Phase phase) {
    int count = 0;
    FOR_EACH (node, compiled->program->train->nodes)
        count +=
            node->op == op && node->phase == phase && node_bytes(node->operands[0]) == IMAGES_BYTES;
    return count;
}

static void batch_norm_takes_one_reduction_forward_and_two_backward(void **state) {
    (void)state;
    Compiled compiled = emit_blocks(2);
    assert_int_equal(passes_over_images(&compiled, OP_VARIANCE, PHASE_FORWARD), 5);
    assert_int_equal(passes_over_images(&compiled, OP_SUM, PHASE_BACKWARD), 2 * 5);
}

static void the_backward_pass_keeps_the_convolutions_and_every_other_sum(void **state) {
    (void)state;
    int64_t more = emit_blocks(6).emitted.workspace_bytes - emit_blocks(2).emitted.workspace_bytes;
    assert_int_equal((more + IMAGES_BYTES / 2) / IMAGES_BYTES, 4 * 2 + 2);
}

// One chain each way, and the barriers that the batch's statistics need.
static void a_layer_adds_five_kernels(void **state) {
    (void)state;
    int more = emit_blocks(3).emitted.step_kernels - emit_blocks(2).emitted.step_kernels;
    assert_int_equal(more, 2 * 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_norm_takes_one_reduction_forward_and_two_backward),
        cmocka_unit_test(the_backward_pass_keeps_the_convolutions_and_every_other_sum),
        cmocka_unit_test(a_layer_adds_five_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, end_compilations);
}
