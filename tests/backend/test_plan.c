// What the planner and the printer make of a network, without running it.
#include "backend/names.h"
#include "tests/backend/blocks.h"
#include "tests/backend/compiled.h"

#include <string.h>

static const NetworkSpec cnn = {tutorial_cnn, 50, {3, false, {28, 28, 1}}, OPTIMIZER_ADAM, 0, 0};
static const NetworkSpec mlp = {tutorial_mlp, 256, {3, false, {28, 28, 1}}, OPTIMIZER_ADAM, 0, 0};
static const Toolchain fused = {.cpu = "x86-64-v3"},
                       unfused = {.cpu = "x86-64-v3", .no_fuse = true};

// The text from `start` to the end of the function that follows it.
static const char *section(const Compiled *compiled, const char *start) {
    const char *step = emitted_text(compiled, "step.c");
    assert_contains(step, start);
    const char *from = strstr(step, start);
    return formatted("%.*s", (int)(strstr(from, "\n}\n") - from), from);
}

static void kernel_counts(void **state) {
    (void)state;
    assert_int_equal(emit_network(cnn, fused).emitted.step_kernels, 7);
    assert_int_equal(emit_network(mlp, fused).emitted.step_kernels, 3);
    assert_int_equal(emit_network(cnn, unfused).emitted.step_kernels, 60);
}

static void convolution_relu_and_pool_are_one_kernel(void **state) {
    (void)state;
    Compiled compiled = emit_network(cnn, fused);
    const char *kernel = section(&compiled, "// ==== Kernel 1");
    assert_contains(kernel, "conv2_forward(");
    assert_contains(kernel, "pool_forward(");
    assert_contains(kernel, "float *conv2_out = (float *)(step->team_memory");
    assert_contains(section(&compiled, "void pool_forward_store"), "vec_relu(");
    assert_lacks(emitted_text(&compiled, "step.c"), "-> unpool");
    assert_lacks(emitted_text(&compiled, "step.c"), "-> permute");
}

static void an_update_joins_its_gradient_after_the_old_weight_is_read(void **state) {
    (void)state;
    Compiled compiled = emit_network(cnn, fused);
    assert_contains(section(&compiled, "void fc1_weight_grad_store"), "vec_store(a.weight");
    assert_contains(section(&compiled, "// ==== Kernel 4"), "fc1_input_grad(");
    assert_contains(section(&compiled, "// ==== Kernel 5"), "fc1_weight_grad(");
}

static void no_gradient_is_taken_by_the_input(void **state) {
    (void)state;
    Compiled compiled = emit_network(cnn, fused);
    assert_contains(emitted_text(&compiled, "step.c"), "conv2_input_grad(");
    assert_lacks(emitted_text(&compiled, "step.c"), "conv1_input_grad(");
}

static void unfused_keeps_the_tuned_algorithms(void **state) {
    (void)state;
    Compiled compiled = emit_network(cnn, unfused);
    assert_contains(section(&compiled, "KERNEL void conv2_forward("), "winograd_input_tile");
    assert_lacks(section(&compiled, "void conv1_forward_store"), "vec_relu(");
    assert_contains(section(&compiled, "void conv1_forward_store"), "a.bias");
}

static void images_stay_channels_last_through_every_block(void **state) {
    (void)state;
    const NetworkSpec specs[] = {separable, branching};
    for (int i = 0; i < COUNT_OF(specs); i++) {
        Compiled compiled = emit_network(specs[i], fused);
        assert_lacks(emitted_text(&compiled, "step.c"), "-> permute");
        assert_lacks(emitted_text(&compiled, "step.c"), "lane < at.lanes");
    }
}

static Node *deep(Network *net, Node *x) {
    x = net_flatten(net, x);
    for (uint64_t i = 0; i < net->variant; i++)
        x = net_relu(net, net_linear(net, formatted("layers.%d", (int)i), x, 256));
    return net_linear(net, "head", x, 10);
}

static Compiled emit_deep(int layers) {
    return emit_network((NetworkSpec){deep, 64, SHAPE(16, 16, 1), .variant = (uint64_t)layers},
                        fused);
}

static void like_layers_share_code_and_gradients_share_memory(void **state) {
    (void)state;
    Compiled few = emit_deep(5), many = emit_deep(105);
    assert_int_equal(occurrences(emitted_text(&few, "step.c"), "\n// ---- "),
                     occurrences(emitted_text(&many, "step.c"), "\n// ---- "));
    // Each added layer keeps its activation for the backward pass, and nothing else.
    assert_true(many.emitted.workspace_bytes - few.emitted.workspace_bytes <=
                100 * padded_bytes(&(TargetRules){0}, (int64_t)64 * 256 * 4));
}

static Node *awkward_names(Network *net, Node *x) {
    static const char *const names[] = {
        "int",           "main", "a.b",      "a_b",    "\xEC\xB8\xB5", "\xEC\x97\xB4",
        "*/\n#error \\", "0",    "instance", "\"?\?/", "vec",          "\xE2\x80\xAE"};
    x = net_flatten(net, x);
    for (int i = 0; i < COUNT_OF(names); i++)
        x = net_linear(net, names[i], x, 3 + i % 2);
    return x;
}

static void any_layer_name_gives_valid_c(void **state) {
    (void)state;
    NetworkSpec spec = {awkward_names, 4, SHAPE(2, 2, 1), .optimizer = OPTIMIZER_SGD};
    Compiled compiled = compile_network(spec, (Toolchain){.compiler = "gcc"});
    assert_null(difference_from_reference(&compiled, probe(&compiled, 2, 0)));
    assert_contains(emitted_text(&compiled, "model.c"), "\"\\354\\270\\265.weight\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_counts),
        cmocka_unit_test(convolution_relu_and_pool_are_one_kernel),
        cmocka_unit_test(an_update_joins_its_gradient_after_the_old_weight_is_read),
        cmocka_unit_test(no_gradient_is_taken_by_the_input),
        cmocka_unit_test(unfused_keeps_the_tuned_algorithms),
        cmocka_unit_test(images_stay_channels_last_through_every_block),
        cmocka_unit_test(like_layers_share_code_and_gradients_share_memory),
        cmocka_unit_test(any_layer_name_gives_valid_c),
    };
    return cmocka_run_group_tests(tests, NULL, end_compilations);
}
