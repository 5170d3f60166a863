// Emitted code against the interpreter: every template, on awkward sizes, for every vector width.
#include "support/resources.h"
#include "tests/backend/blocks.h"
#include "tests/backend/compiled.h"
#include "tests/backend/large.h"
#include "tests/backend/zoo.h"

#include <string.h>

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

// Sanitized kernels compile slowly, so that build leaves other toolchains to the plain one.
static bool is_sanitized(void) {
    return *EMITTED_CODE_FLAGS != 0;
}

static void skip_under_sanitizers(void) {
    if (is_sanitized())
        skip();
}

static const char *second_compiler(void) {
    return is_sanitized() ? "clang" : "gcc";
}

static void fused(void **state) {
    (void)state;
    check_all((Toolchain){0});
    check(heavy, (Toolchain){0});
    check(deep, (Toolchain){0});
}

static void every_template_is_among_these_networks(void **state) {
    (void)state;
    Text code = {0};
    const NetworkSpec specs[] = {convolutional, convolutional, heavy,     dense, mixed,
                                 separable,     branching,     attending, broad, wide};
    for (int i = 0; i < COUNT_OF(specs); i++) {
        Compiled compiled = emit_network(
            specs[i], (Toolchain){.cpu = specs[i].body == wide.body ? "znver5" : "x86-64-v3",
                                  .no_fuse = i == 0});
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

static void unfused(void **state) {
    (void)state;
    check_all((Toolchain){.compiler = second_compiler(), .no_fuse = true});
    check(broad, (Toolchain){.compiler = second_compiler(), .no_fuse = true});
}

// `gradcc bench` matches the two builds' stages by their nodes.
static void fusion_leaves_the_graph_alone(void **state) {
    (void)state;
    const NetworkSpec specs[] = {convolutional, dense, broad, deep, wide};
    for (int i = 0; i < COUNT_OF(specs); i++)
        assert_int_equal(
            emit_network(specs[i], (Toolchain){0}).program->train->nodes.count,
            emit_network(specs[i], (Toolchain){.no_fuse = true}).program->train->nodes.count);
}

static void sixteen_lanes(void **state) {
    (void)state;
    skip_under_sanitizers();
    Toolchain portable = {.cpu = "x86-64-v4", .portable = true};
    check(convolutional, portable);
    check(dense, portable);
#ifdef __x86_64__
    Toolchain avx512 = {.cpu = "x86-64-v4"};
    if (__builtin_cpu_supports("avx512vl"))
        check(convolutional, avx512);
    else
        compile_network(convolutional, avx512);
#endif
}

static void paired_products(void **state) {
    (void)state;
    Toolchain tools = {.cpu = "znver5", .portable = true};
#ifdef __x86_64__
    tools.portable = !__builtin_cpu_supports("avx512vl");
#endif
    check(wide, tools);
    check(broad, tools);
}

static Node *one_layer(Network *net, Node *x) {
    return net_linear(net, "only", net_flatten(net, x), 11);
}

static void workers_keep_their_share_of_a_first_layer(void **state) {
    (void)state;
    // With five samples, six workers are more than the chain after the layer can use.
    NetworkSpec narrow = {one_layer, 5, {3, false, {17, 9, 1}}, OPTIMIZER_ADAM, 0, 0};
    Toolchain eight_lanes = {.cpu = "x86-64-v3", .portable = true}; // so `dense` has three panels
    const NetworkSpec specs[] = {narrow, dense};
    for (int i = 0; i < COUNT_OF(specs); i++) {
        Compiled compiled = emit_network(specs[i], eight_lanes);
        assert_contains(emitted_text(&compiled, "step.c"), "owned_floats(step, owned[2])");
        check(specs[i], eight_lanes);
    }
    // Clipping reads the whole gradient before the update, which is then a map like any other.
    narrow.max_grad_norm = 0.5;
    Compiled clipped = emit_network(narrow, eight_lanes);
    assert_lacks(emitted_text(&clipped, "step.c"), "owned_floats(");
    assert_lacks(emitted_text(&clipped, "step.c"), "step->parts < step->team.size");
}

static void neon_under_emulation(void **state) {
    (void)state;
    skip_under_sanitizers();
    if (RUN("sh", "-c", "command -v aarch64-linux-gnu-gcc && command -v qemu-aarch64").status) {
        print_message("skipped: needs gcc-aarch64-linux-gnu and qemu-user\n");
        skip();
    }
    Toolchain cross = {"aarch64", "aarch64-linux-gnu-gcc", .emulator = "qemu-aarch64"};
    check(convolutional, cross);
    check(dense, cross);
    check(separable, cross);
    check(broad, cross);
}

static void random_networks(void **state) {
    for (int seed = 0; seed < random_network_count(is_sanitized() ? 2 : 4); seed++) {
        check(random_network(seed), (Toolchain){.compiler = seed % 2 ? second_compiler() : "clang",
                                                .no_fuse = seed % 5 == 3});
        end_compilations(state);
    }
}

static void blocks(void **state) {
    (void)state;
    check(separable, (Toolchain){0});
    check(branching, (Toolchain){0});
    check(attending, (Toolchain){0});
}

static void blocks_with_four_lanes(void **state) {
    (void)state;
    skip_under_sanitizers();
    check(branching,
          (Toolchain){.cpu = "x86-64", .compiler = "gcc", .portable = true, .no_fuse = true});
}

// A seed always gives the same blocks; every third runs in vectors of eight lanes.
static void random_networks_of_blocks(void **state) {
    skip_under_sanitizers();
    for (int seed = 0; seed < random_network_count(2); seed++) {
        bool is_narrow = seed % 3 == 1;
        check(random_blocks(seed),
              (Toolchain){is_narrow ? "x86-64-v3" : NULL, seed % 2 ? second_compiler() : "clang",
                          .portable = is_narrow, .no_fuse = seed % 5 == 3});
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

int main(int argc, char **argv) {
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(fused, end_compilations),
        cmocka_unit_test_teardown(every_template_is_among_these_networks, end_compilations),
        cmocka_unit_test_teardown(unfused, end_compilations),
        cmocka_unit_test_teardown(fusion_leaves_the_graph_alone, end_compilations),
        cmocka_unit_test_teardown(sixteen_lanes, end_compilations),
        cmocka_unit_test_teardown(paired_products, end_compilations),
        cmocka_unit_test_teardown(workers_keep_their_share_of_a_first_layer, end_compilations),
        cmocka_unit_test_teardown(neon_under_emulation, end_compilations),
        cmocka_unit_test_teardown(random_networks, end_compilations),
        cmocka_unit_test_teardown(blocks, end_compilations),
        cmocka_unit_test_teardown(blocks_with_four_lanes, end_compilations),
        cmocka_unit_test_teardown(random_networks_of_blocks, end_compilations),
        cmocka_unit_test_teardown(a_wrong_update_is_caught, end_compilations),
        cmocka_unit_test_teardown(dropout_and_memory_reuse_change_nothing, end_compilations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
