// The CPU's algorithms for special shapes: each is chosen where it should be, and is right.
#include "tests/backend/compiled.h"

#include <string.h>

static Node *large_kernels(Network *net, Node *x) {
    x = net_conv(net, "widen", x, 31, square_window(1, 1, 0));
    x = net_conv(net, "oblong", x, 39, (Window){{5, 7}, {1, 1}, {1, 3}, {1, 1}, 0});
    x = net_conv(net, "strided", x, 47, (Window){{6, 5}, {2, 2}, {2, 2}, {1, 1}, 0});
    return net_linear(net, "head", net_flatten(net, x), 3);
}

static Node *lines_and_gaps(Network *net, Node *x) {
    x = net_conv(net, "widen", x, 47, square_window(1, 1, 0));
    x = net_conv(net, "dilated", x, 39, (Window){{3, 3}, {1, 1}, {1, 3}, {2, 3}, 0});
    x = net_conv(net, "flat", x, 63, (Window){{1, 8}, {1, 1}, {0, 3}, {1, 1}, 0});
    x = net_conv(net, "tall", x, 55, (Window){{6, 1}, {2, 2}, {5, 0}, {2, 1}, 0});
    return net_linear(net, "head", net_flatten(net, x), 3);
}

static Node *small_images(Network *net, Node *x) {
    x = net_conv(net, "widen", x, 35, square_window(1, 1, 0));
    x = net_conv(net, "strided", x, 33, (Window){{3, 4}, {2, 1}, {1, 3}, {1, 2}, 0});
    x = net_conv(net, "plain", x, 37, square_window(3, 1, 1));
    return net_linear(net, "head", net_flatten(net, x), 3);
}

static Node *repeated_layer(Network *net, Node *x) {
    x = net_conv(net, "widen", x, 21, square_window(1, 1, 0));
    net_layer(net, "again");
    Node *weight = net_parameter(net, "weight", SHAPE(21, 3, 3, 21), 189);
    x = build_permute(net->graph, x, (const int[]){0, 2, 3, 1});
    for (int i = 0; i < 3; i++)
        x = net_relu(net, build_conv(net->graph, x, weight, square_window(3, 1, 1)));
    return net_linear(net, "head", net_flatten(net, x), 3);
}

static void assert_uses(const Compiled *compiled, const char *stage, const char *code) {
    const char *step = emitted_text(compiled, "step.c"),
               *head = formatted("KERNEL void %s(", stage);
    assert_contains(step, head);
    const char *from = strstr(step, head);
    assert_contains(formatted("%.*s", (int)(strstr(from, "\n}\n") - from), from), code);
}

static void check(const Compiled *compiled) {
    for (int threads = 1; threads <= 7; threads += 3) {
        const char *fault = difference_from_reference(compiled, probe(compiled, threads, 0));
        if (fault)
            fail_msg("%d threads: %s", threads, fault);
    }
}

static void winograd_takes_large_and_strided_kernels(void **state) {
    (void)state;
    NetworkSpec spec = {large_kernels, 3, {3, false, {17, 15, 2}}, OPTIMIZER_SGD, 0, 0};
    const char *const stages[] = {"oblong_forward", "oblong_input_grad", "oblong_weight_grad",
                                  "strided_forward", "strided_weight_grad"};
    Compiled compiled = compile_network(spec, (Toolchain){.cpu = "x86-64-v3", .portable = true});
    for (int i = 0; i < COUNT_OF(stages); i++)
        assert_uses(&compiled, stages[i], "winograd_input_tile");
    check(&compiled);
}

static void winograd_takes_dilated_kernels_and_single_lines(void **state) {
    (void)state;
    NetworkSpec spec = {lines_and_gaps, 3, {3, false, {17, 23, 2}}, OPTIMIZER_SGD, 0, 0};
    Compiled compiled = compile_network(spec, (Toolchain){.cpu = "x86-64-v3", .portable = true});
    const char *const phases[] = {"forward", "weight_grad", "input_grad"};
    for (int i = 0; i < COUNT_OF(phases); i++) {
        assert_uses(&compiled, formatted("dilated_%s", phases[i]), "TAPS_H = 3, TAPS_W = 3");
        assert_uses(&compiled, formatted("flat_%s", phases[i]), "TAPS_H = 1, TAPS_W = 3");
    }
    assert_uses(&compiled, "tall_forward", "TAPS_H = 3, TAPS_W = 1");
    assert_uses(&compiled, "tall_weight_grad", "TAPS_H = 3, TAPS_W = 1");
    check(&compiled);
}

static void a_weight_used_twice_is_packed_once(void **state) {
    (void)state;
    NetworkSpec spec = {repeated_layer, 5, {3, false, {6, 5, 2}}, OPTIMIZER_SGD, 0, 0};
    Compiled compiled = compile_network(spec, (Toolchain){0});
    int packs = 0;
    for (const char *at = emitted_text(&compiled, "evaluate.c");
         (at = strstr(at, "GC_LAP_PACKING")); at++)
        packs++;
    assert_int_equal(packs, 2);
    check(&compiled);
}

static void padding_of_small_images_is_skipped(void **state) {
    (void)state;
    NetworkSpec spec = {small_images, 19, {3, false, {3, 2, 2}}, OPTIMIZER_SGD, 0, 0};
    Compiled compiled = compile_network(spec, (Toolchain){0});
    assert_uses(&compiled, "strided_forward", "PHASES_H = 2, PHASES_W = 2");
    assert_uses(&compiled, "strided_input_grad", "PHASES_H = 3, PHASES_W = 2");
    assert_uses(&compiled, "plain_weight_grad", "BY_POSITION = 1");
    check(&compiled);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(winograd_takes_large_and_strided_kernels, end_compilations),
        cmocka_unit_test_teardown(winograd_takes_dilated_kernels_and_single_lines,
                                  end_compilations),
        cmocka_unit_test_teardown(a_weight_used_twice_is_packed_once, end_compilations),
        cmocka_unit_test_teardown(padding_of_small_images_is_skipped, end_compilations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
