// The CPU's algorithms for special shapes: each is chosen where it should be, and is right.
#include "tests/backend/compiled.h"

#include <string.h>

static Node *large_kernels(Network *net, Node *x) {
    x = net_conv(net, "widen", x, 31, square_window(1, 1, 0));
    x = net_conv(net, "oblong", x, 39, (Window){{5, 7}, {1, 1}, {1, 3}, {1, 1}, 0});
    x = net_conv(net, "strided", x, 47, (Window){{6, 5}, {2, 2}, {2, 2}, {1, 1}, 0});
    return net_linear(net, "head", net_flatten(net, x), 3);
}

static Node *small_images(Network *net, Node *x) {
    x = net_conv(net, "widen", x, 35, square_window(1, 1, 0));
    x = net_conv(net, "strided", x, 33, (Window){{3, 4}, {2, 1}, {1, 3}, {1, 2}, 0});
    x = net_conv(net, "plain", x, 37, square_window(3, 1, 1));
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
        cmocka_unit_test_teardown(padding_of_small_images_is_skipped, end_compilations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
