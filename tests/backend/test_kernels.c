// Emitted code against the interpreter: every template, on awkward sizes, for every vector width.
#include "support/resources.h"
#include "tests/backend/compiled.h"

#include <stdlib.h>
#include <string.h>

static Node *affine(Network *net, Node *x, double shift, double scale) {
    x = build_binary(net->graph, OP_SUB, x, build_constant(net->graph, shift));
    return build_binary(net->graph, OP_DIV, x, build_constant(net->graph, scale));
}

// Direct, Winograd and pooled convolutions; overlapping, padded pools.
static Node *convolutions(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "strided", x, 19, (Window){{5, 3}, {2, 1}, {2, 0}, {1, 2}}));
    x = net_relu(net, net_conv(net, "dense", x, 33, square_window(3, 1, 1)));
    x = net_relu(net, net_conv(net, "pooled", x, 70, square_window(3, 1, 1)));
    x = net_pool(net, x, square_window(3, 2, 1));
    x = net_conv(net, "last", x, 7, (Window){{2, 3}, {3, 2}, {1, 1}, {1, 1}});
    return net_linear(net, "head", net_flatten(net, net_pool(net, x, square_window(2, 1, 0))), 11);
}

// Weights too large to read for each band, so the workers share each layer.
static Node *heavy_convolutions(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "widen", x, 88, square_window(1, 1, 0)));
    x = net_relu(net, net_conv(net, "dense", x, 90, square_window(3, 1, 1)));
    x = net_pool(net, net_conv(net, "pooled", x, 85, square_window(3, 1, 0)),
                 square_window(2, 2, 0));
    x = net_conv(net, "strided", x, 99, square_window(3, 2, 1));
    return net_linear(net, "head", net_flatten(net, x), 3);
}

// Sparse and dense products, wide and narrow, with more than one block each way.
static Node *products(Network *net, Node *x) {
    x = net_relu(net, net_linear(net, "first", net_flatten(net, affine(net, x, 0.2, 0.5)), 203));
    x = net_linear(net, "second", x, 301);
    x = net_relu(net, net_linear(net, "third", x, 70));
    return net_linear(net, "head", x, 10);
}

// Broadcasts, real permutes, a weight used twice, and sums over inner axes.
static Node *arithmetic(Network *net, Node *x) {
    static const float means[] = {0.1f, 0.5f, 0.3f};
    Graph *graph = net->graph;
    x = build_binary(graph, OP_SUB, x, build_table(graph, SHAPE(3, 1, 1), means));
    x = net_conv(net, "conv", x, 5, square_window(1, 1, 0));
    net_layer(net, "mix");
    Node *gain = net_parameter(net, "gain", SHAPE(x->shape.dims[2], 1), 1);
    x = build_binary(graph, OP_ADD, build_binary(graph, OP_MUL, x, gain),
                     build_binary(graph, OP_MUL, x, x));
    x = build_binary(graph, OP_DIV, x, build_unary(graph, OP_EXP, gain));
    x = build_binary(graph, OP_MUL, x, net_parameter(net, "scale", SHAPE(1), 1));
    x = build_unary(graph, OP_EXP, build_log_softmax(graph, x));
    x = build_sum(graph, net_linear(net, "along", x, 9), 2, 3);
    x = net_linear(net, "narrow", net_flatten(net, x), 13);
    net_layer(net, "square");
    Node *square = net_parameter(net, "weight", SHAPE(13, 13), 13);
    return build_linear(graph, net_relu(net, build_linear(graph, x, square)), square);
}

static const NetworkSpec convolutional = {convolutions,  5, {3, false, {23, 17, 3}},
                                          OPTIMIZER_SGD, 0, 0};
static const NetworkSpec heavy = {heavy_convolutions, 6, {3, false, {8, 8, 1}},
                                  OPTIMIZER_SGD,      0, 0};
static const NetworkSpec dense = {products, 70, {3, false, {19, 17, 1}}, OPTIMIZER_ADAM, 0, 0};
static const NetworkSpec mixed = {arithmetic, 7, {3, false, {6, 11, 3}}, OPTIMIZER_RMSPROP, 0.5, 0};

// Workers take their own samples with few threads, and share each sample with many.
static void check(NetworkSpec spec, Toolchain toolchain) {
    static const struct { int threads, percent_blank; } runs[] = {{1, 80}, {3, 0}, {6, 80}};
    Compiled compiled = compile_network(spec, toolchain);
    for (int i = 0; i < COUNT_OF(runs); i++) {
        Probed probed = probe(&compiled, runs[i].threads, runs[i].percent_blank);
        const char *fault = difference_from_reference(&compiled, probed);
        if (fault)
            fail_msg("variant %d, %d threads: %s", (int)spec.variant, runs[i].threads, fault);
    }
}

static void check_all(Toolchain toolchain) {
    check(convolutional, toolchain);
    check(dense, toolchain);
    check(mixed, toolchain);
}

static void fused(void **state) {
    (void)state;
    check_all((Toolchain){0});
    check(heavy, (Toolchain){0});
}

static void every_template_is_among_these_networks(void **state) {
    (void)state;
    Text code = {0};
    const NetworkSpec specs[] = {convolutional, convolutional, heavy, dense, mixed};
    for (int i = 0; i < COUNT_OF(specs); i++) {
        Compiled compiled =
            emit_network(specs[i], (Toolchain){.cpu = "x86-64-v3", .no_fuse = i == 0});
        code.arena = compiled.program->train->arena;
        text_puts(&code, emitted_text(&compiled, "step.c"));
    }
    for (int i = 0; i < resource_count; i++) {
        const char *path = resources[i].path, *text = resources[i].text;
        if (strstr(path, "templates/cpu/") && !strstr(path, "kernels/") &&
            !strstr(text_string(&code), formatted("%.*s", (int)strcspn(text, "\n"), text)))
            fail_msg("no network uses %s", path);
    }
}

static void unfused_under_gcc(void **state) {
    (void)state;
    check_all((Toolchain){.compiler = "gcc", .no_fuse = true});
}

static void sixteen_lanes(void **state) {
    (void)state;
    Toolchain portable = {.cpu = "x86-64-v4", .portable = true};
    check(convolutional, portable);
    check(dense, portable);
}

static void neon_under_emulation(void **state) {
    (void)state;
    if (RUN("sh", "-c", "command -v aarch64-linux-gnu-gcc && command -v qemu-aarch64").status) {
        print_message("skipped: needs gcc-aarch64-linux-gnu and qemu-user\n");
        skip();
    }
    Toolchain cross = {"aarch64", "aarch64-linux-gnu-gcc", "qemu-aarch64", false, false, false};
    check(convolutional, cross);
    check(dense, cross);
}

static int draw(Network *net, int least, int most) {
    net->variant = net->variant * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return least + (int)((net->variant >> 33) % (uint64_t)(most - least + 1));
}

static bool draw_window(Network *net, const Node *x, bool for_pool, Window *window) {
    bool usual = draw(net, 0, 1);
    for (int axis = 0; axis < 2; axis++) {
        window->size[axis] = usual ? 3 - for_pool : draw(net, 1, for_pool ? 3 : 5);
        window->stride[axis] = usual ? 1 + for_pool : draw(net, 1, 3);
        window->dilation[axis] = usual || draw(net, 0, 3) ? 1 : 2;
        window->padding[axis] = draw(net, 0, for_pool ? window->size[axis] / 2 : 3);
        if (x->shape.dims[2 + axis] < 3 || !window_count(*window, axis, x->shape.dims[2 + axis]))
            return false;
    }
    return true;
}

static Node *random_layers(Network *net, Node *x) {
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    Window window;
    for (int i = 0; i < 3; i++) {
        if (draw_window(net, x, false, &window))
            x = net_conv(net, names[i], x, draw(net, 0, 2) ? draw(net, 1, 40) : 32, window);
        if (draw(net, 0, 1))
            x = net_relu(net, x);
        if (draw(net, 0, 1) && draw_window(net, x, true, &window))
            x = net_pool(net, x, window);
    }
    x = net_relu(net, net_linear(net, names[3], net_flatten(net, x), draw(net, 2, 150)));
    return net_linear(net, names[4], x, draw(net, 2, 20));
}

static void random_networks(void **state) {
    const char *wanted = getenv("GRADCC_TEST_NETWORKS");
    int count = wanted ? (int)strtol(wanted, NULL, 10) : 4;
    for (int seed = 0; seed < count; seed++) {
        Network dice = {.variant = (uint64_t)seed + 1000};
        NetworkSpec spec = {random_layers, seed % 4 ? draw(&dice, 2, 12) : 1,
                            .variant = (uint64_t)seed};
        spec.sample = SHAPE(0, 0, 0);
        for (int axis = 0; axis < 3; axis++)
            spec.sample.dims[axis] = axis < 2 ? draw(&dice, 8, 24) : draw(&dice, 1, 4);
        check(spec, (Toolchain){.compiler = seed % 2 ? "gcc" : "clang", .no_fuse = seed % 5 == 3});
        end_compilations(state);
    }
}

static void a_wrong_update_is_caught(void **state) {
    (void)state;
    Compiled compiled = compile_network(
        (NetworkSpec){tutorial_mlp, 3, SHAPE(4, 4, 1), .variant = 0}, (Toolchain){0});
    Probed probed = probe(&compiled, 1, 0);
    assert_null(difference_from_reference(&compiled, probed));
    FOR_EACH (node, compiled.program->train->nodes)
        if (node->op == OP_SCALAR && node->phase == PHASE_BACKWARD &&
            scalar_uses(node->attr.scalar, SCALAR_ROWS))
            node->attr.scalar =
                scalar_binary(compiled.program->train->arena, SCALAR_MUL, node->attr.scalar,
                              scalar_constant(compiled.program->train->arena, 0.5));
    assert_non_null(difference_from_reference(&compiled, probed));
}

static Node *with_dropout(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "conv", x, 12, square_window(3, 1, 0)));
    x = net_dropout(net, net_pool(net, x, square_window(2, 2, 0)), 0.25, true);
    x = net_dropout(net, net_flatten(net, x), 0.1, false);
    x = net_dropout(net, net_relu(net, net_linear(net, "hidden", x, 21)), 0.5, false);
    return net_linear(net, "head", x, 10);
}

static void dropout_and_memory_reuse_change_nothing(void **state) {
    (void)state;
    NetworkSpec spec = {with_dropout, 9, SHAPE(10, 12, 1), .optimizer = OPTIMIZER_SGD};
    Compiled usual = compile_network(spec, (Toolchain){0});
    Compiled roomy = compile_network(spec, (Toolchain){.no_reuse = true});
    assert_true(usual.emitted.thread_bytes < roomy.emitted.thread_bytes);
    Probed first = probe(&usual, 2, 50);
    assert_memory_equal(first.values, probe(&usual, 2, 50).values, first.count * sizeof(float));
    assert_memory_equal(first.values, probe(&roomy, 2, 50).values, first.count * sizeof(float));

    // The masks are the same for any vector width, thread count or fusion.
    Compiled other =
        compile_network(spec, (Toolchain){.cpu = "x86-64", .portable = true, .no_fuse = true});
    double *expected = NEW_ARRAY(usual.program->train->arena, double, first.count);
    for (size_t i = 0; i < first.count; i++)
        expected[i] = first.values[i];
    assert_true(relative_error(probe(&other, 5, 50).values, expected, first.count) < 1e-5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(fused, end_compilations),
        cmocka_unit_test_teardown(every_template_is_among_these_networks, end_compilations),
        cmocka_unit_test_teardown(unfused_under_gcc, end_compilations),
        cmocka_unit_test_teardown(sixteen_lanes, end_compilations),
        cmocka_unit_test_teardown(neon_under_emulation, end_compilations),
        cmocka_unit_test_teardown(random_networks, end_compilations),
        cmocka_unit_test_teardown(a_wrong_update_is_caught, end_compilations),
        cmocka_unit_test_teardown(dropout_and_memory_reuse_change_nothing, end_compilations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
