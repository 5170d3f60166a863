// Emitted CUDA in the simulator against the interpreter: every template, tile and precision.
#include "ir/statistics.h"
#include "tests/backend/blocks.h"
#include "tests/backend/compiled.h"
#include "tests/backend/cuda/residual.h"
#include "tests/backend/zoo.h"

#include <math.h>

// Such kernels are slow to compile, so that build takes fewer.
#define SANITIZED (*EMITTED_CODE_FLAGS != 0)

// Channels in fours, so that every copy is 16 bytes. A pool inside its convolution, with rows and
// columns left over; strides that leave pixels unreached, or share a factor with the dilation.
static Node *aligned(Network *net, Node *x) {
    x = net_relu(net, net_conv(net, "pooled", x, 36, square_window(3, 1, 1)));
    x = net_pool(net, x, (Window){{3, 2}, {3, 2}, {0, 0}, {1, 1}, 0});
    x = net_relu(net, net_conv(net, "halved", x, 20, square_window(3, 2, 1)));
    x = net_conv(net, "sparse", x, 8, (Window){{1, 3}, {2, 4}, {0, 2}, {1, 2}, 0});
    x = net_relu(net, net_linear(net, "wide", net_flatten(net, x), 260));
    x = net_linear(net, "tiled", x, 132);
    return net_linear(net, "head", x, 12);
}

// Samples too large for a chain, sums that several blocks split, and a window of over 255 cells.
static Node *large(Network *net, Node *x) {
    x = net_conv(net, "conv", x, 4, square_window(1, 1, 0));
    net_layer(net, "normalise");
    Node *total = build_sum(net->graph, build_unary(net->graph, OP_EXP, x), 1, 4);
    x = build_binary(net->graph, OP_DIV, build_log_softmax(net->graph, x), total);
    x = build_binary(net->graph, OP_MUL, x, build_constant(net->graph, 4000));
    return net_linear(net, "head", net_flatten(net, net_pool(net, x, square_window(17, 17, 0))), 3);
}

static const NetworkSpec in_fours = {aligned, 5, {3, false, {19, 17, 4}}, OPTIMIZER_SGD, 0, 0};
static const NetworkSpec spacious = {large, 2, {3, false, {67, 68, 1}}, OPTIMIZER_SGD, 0, 0};

static Compiled check_variants(NetworkSpec spec, Toolchain toolchain, int variants) {
    toolchain.cuda = true;
    Compiled compiled = compile_network(spec, toolchain);
    for (int variant = 0; variant < variants; variant++) {
        Probed probed = probe_variant(&compiled, variant, variant % 2);
        const char *fault = difference_from_reference(&compiled, probed);
        if (fault)
            fail_msg("network %d, variant %d: %s", (int)spec.variant, variant, fault);
    }
    return compiled;
}

static void check(NetworkSpec spec, Toolchain toolchain) {
    check_variants(spec, toolchain, 3);
}

static void check_every_tile(Precision precision, bool no_fuse) {
    static const char *const tiles[] = {"128, 128", "128, 64", "64, 128", "64, 64", "128, 32",
                                        "32, 128",  "64, 32",  "32, 64",  "32, 32", "32, 16"};
    Toolchain tools = {.no_fuse = no_fuse, .precision = precision, .rotate_tiles = true};
    Compiled compiled = check_variants(in_fours, tools, 3);
    for (int i = 0; i < COUNT_OF(tiles); i++)
        assert_contains(emitted_text(&compiled, "step.cu"), formatted("Tiling<%s,", tiles[i]));
}

static void every_tile_in_fp32(void **state) {
    (void)state;
    check_every_tile(PRECISION_FP32, false);
}

static void every_tile_on_tensor_cores(void **state) {
    (void)state;
    check_every_tile(PRECISION_TF32, false);
    check_every_tile(PRECISION_BF16, true);
}

static void odd_sizes(void **state) {
    (void)state;
    NetworkSpec images = convolutional, rows = dense;
    images.batch = 2;
    rows.batch = 35;
    check(images, (Toolchain){0});
    check(rows, (Toolchain){.precision = PRECISION_FP32});
}

static void sums_broadcasts_and_permutes(void **state) {
    (void)state;
    check_variants(mixed, (Toolchain){.precision = PRECISION_FP32}, 2);
    check_variants(spacious, (Toolchain){.precision = PRECISION_FP32}, 2);
}

static void batch_norm_rides_on_its_neighbours_and_blocks_share_kernels(void **state) {
    (void)state;
    NetworkSpec spec = {residual_network, 3, SHAPE(36, 38, 3), OPTIMIZER_SGD, .variant = 8};
    Compiled compiled = check_variants(spec, (Toolchain){.precision = PRECISION_FP32}, 2);
    assert_contains(emitted_text(&compiled, "step.cu"), "_rider(");
    assert_contains(emitted_text(&compiled, "step.cu"), "step.offsets[");
}

// Keeps the variances of values that floats hold exactly, near 1000 with a deviation under 0.1: of
// columns, by a rider and alone, and of rows.
static Node *far_from_zero(Network *net, Node *x) {
    Graph *graph = net->graph;
    Node *far = build_binary(graph, OP_MUL, x, build_constant(graph, 255.0 / 1024));
    far = build_binary(graph, OP_ADD, far, build_constant(graph, 1000));
    far = build_permute(graph, far, (const int[]){0, 2, 3, 1});
    Node *rows = build_reshape(graph, far, BATCH_SHAPE(graph->batch, 8, 800));
    Node *variances[] = {
        build_standardize(graph, far, SHAPE(1, 1, 1, 4), 0).variance,
        build_standardize(graph, rows, SHAPE(1, 1, 800), 0).variance,
        build_standardize(graph, rows, BATCH_SHAPE(graph->batch, 8, 1), 0).variance};
    for (int i = 0; i < COUNT_OF(variances); i++) {
        Shape kept = SHAPE(shape_columns(variances[i]->shape));
        Tensor *tensor = net_parameter(net, formatted("kept%d", i), kept, 1 << 30)->attr.tensor;
        Node *magnified = build_binary(graph, OP_MUL, variances[i], build_constant(graph, 1e4));
        if (net->training)
            build_assign(graph, tensor, build_sum_to(graph, magnified, kept));
    }
    return net_linear(net, "head", net_flatten(net, net_pool(net, x, square_window(20, 20, 0))), 3);
}

static void a_large_mean_costs_a_variance_no_accuracy(void **state) {
    (void)state;
    NetworkSpec spec = {far_from_zero, 16, SHAPE(40, 40, 4), .optimizer = OPTIMIZER_SGD};
    Compiled compiled = check_variants(spec, (Toolchain){0}, 1);
    assert_contains(emitted_text(&compiled, "step.cu"), "_rider(");
}

static void grouped_branching_and_attending_layers(void **state) {
    (void)state;
    const NetworkSpec specs[] = {separable, branching, attending};
    for (int i = 0; i < (SANITIZED ? 1 : COUNT_OF(specs)); i++) {
        NetworkSpec spec = specs[i];
        spec.batch = 3;
        check_variants(spec, (Toolchain){.precision = PRECISION_FP32}, 2);
    }
}

// With no ReLU or pool, whose other branch would hide an error. Between them, the products have
// each mix of float and bf16 operands.
static Node *smooth(Network *net, Node *x) {
    Graph *graph = net->graph;
    x = build_unary(graph, OP_TANH, net_conv_bn(net, "stem", x, 24, square_window(3, 1, 1), 1));
    x = net_grouped_conv(net, "depthwise", x, 24, square_window(3, 1, 1), 24);
    x = build_concat(graph, x, net_conv_bn(net, "dense", x, 8, square_window(3, 1, 1), 1), 1);
    x = net_grouped_conv(net, "grouped", build_unary(graph, OP_TANH, x), 32, square_window(3, 2, 1),
                         8);
    x = build_binary(graph, OP_MUL, x, build_constant(graph, 0.125));
    return net_linear(net, "head", net_flatten(net, x), 3);
}

static void images_lie_in_bf16(void **state) {
    (void)state;
    if (SANITIZED)
        skip();
    NetworkSpec spec = {smooth, 2, SHAPE(17, 18, 3), .optimizer = OPTIMIZER_SGD};
    Toolchain tools = {.precision = PRECISION_BF16, .rotate_tiles = true};
    Compiled compiled = check_variants(spec, tools, 3);
    assert_contains(emitted_text(&compiled, "step.cu"),
                    "const bf16 *image;\n    const bf16 *weight;");
    assert_contains(emitted_text(&compiled, "step.cu"),
                    "const bf16 *image;\n    const float *weight;");
}

static void start_as_zeros(Network *net) {
    InitStep *step = &net->program->init.items[net->program->init.count - 1];
    if (net->training)
        step->a = step->b = 0;
}

// Adds a weight of zeros, whose gradient shows which cell of each window won.
static Node *mark_cells(Network *net, const char *name, Node *x) {
    net_layer(net, name);
    Node *marks = net_parameter(net, "weight", SHAPE(x->shape.dims[2], x->shape.dims[3]), 1);
    start_as_zeros(net);
    return build_binary(net->graph, OP_ADD, x, marks);
}

// Every window is a tie, and the padded ones hold negative numbers. With `variant`, a NaN is added
// to each image's first pixel.
static Node *ties(Network *net, Node *x) {
    Graph *graph = net->graph;
    if (net->variant)
        x = build_unary(graph, OP_SQRT,
                        build_binary(graph, OP_SUB, x, build_constant(graph, 1e-3)));
    x = build_binary(graph, OP_MUL, x, build_constant(graph, 0));
    x = mark_cells(net, "inner", net_conv(net, "conv", x, 4, square_window(1, 1, 0)));
    x = net_relu(net, net_pool(net, x, square_window(2, 2, 0)));
    x = mark_cells(net, "outer", build_binary(graph, OP_SUB, x, build_constant(graph, 2)));
    x = net_pool(net, x, square_window(3, 2, 1));
    return net_linear(net, "head", net_flatten(net, x), 3);
}

static void the_first_of_equals_wins_a_pool_and_nan_passes(void **state) {
    (void)state;
    NetworkSpec spec = {ties, 2, SHAPE(6, 8, 1), .optimizer = OPTIMIZER_SGD};
    check_variants(spec, (Toolchain){.precision = PRECISION_FP32}, 1);
    spec.variant = 1;
    Compiled compiled = compile_network(spec, (Toolchain){.cuda = true});
    assert_contains(emitted_text(&compiled, "step.cu"), "POOL_H");
    Probed probed = probe_variant(&compiled, 0, false);
    size_t first_loss = 0;
    FOR_EACH (tensor, compiled.program->tensors)
        first_loss += (size_t)shape_elements(tensor->shape);
    assert_true(isnan(probed.values[first_loss]));
}

static void random_networks(void **state) {
    for (int seed = 0; seed < random_network_count(2); seed++) {
        bool of_blocks = seed % 4 == 1 || seed % 4 == 2;
        NetworkSpec spec = of_blocks ? random_blocks(seed) : random_network(seed);
        spec.batch = (spec.batch + 2) / 3 + of_blocks;
        check(spec,
              (Toolchain){.precision = seed % 4 < 3 ? PRECISION_FP32 : (Precision)(seed / 4 % 4),
                          .no_fuse = seed % 5 == 1,
                          .rotate_tiles = seed % 3 == 2});
        end_compilations(state);
    }
}

// Also drops weights, whose layout would otherwise differ from target to target.
static Node *dropout_everywhere(Network *net, Node *x) {
    x = with_dropout(net, x);
    net_layer(net, "last");
    Node *weight = net_parameter(net, "weight", SHAPE(16, 10), 10);
    return build_linear(net->graph, x, net_dropout(net, weight, 0.3, false));
}

static void dropout_draws_the_masks_of_the_cpu_and_order_changes_no_bit(void **state) {
    (void)state;
    NetworkSpec spec = {dropout_everywhere, 5, SHAPE(10, 12, 1), .optimizer = OPTIMIZER_SGD};
    Compiled cpu = compile_network(spec, (Toolchain){0});
    Compiled cuda = compile_network(
        spec, (Toolchain){.cuda = true, .precision = PRECISION_FP32, .rotate_tiles = true});
    Probed on_cpu = probe(&cpu, 2, 0), first = probe_variant(&cuda, 1, false);
    assert_int_equal(first.count, on_cpu.count);
    double *expected = NEW_ARRAY(cpu.program->train->arena, double, first.count);
    for (size_t i = 0; i < first.count; i++)
        expected[i] = on_cpu.values[i];
    assert_true(relative_error(first.values, expected, first.count) < 1e-5);
    assert_memory_equal(first.values, probe_variant(&cuda, 1, true).values,
                        first.count * sizeof(float));
}

static Node *long_chain(Network *net, Node *x) {
    x = net_linear(net, "first", net_flatten(net, x), 1000);
    for (int i = 0; i < 7; i++) {
        net_layer(net, "step");
        x = build_unary(net->graph, OP_EXP, build_log_softmax(net->graph, x));
        x = build_binary(net->graph, OP_MUL, x, build_constant(net->graph, 500));
    }
    return x;
}

static void a_chain_too_large_for_shared_memory_gives_the_same_bits(void **state) {
    (void)state;
    NetworkSpec spec = {long_chain, 3, SHAPE(2, 2, 1), .optimizer = OPTIMIZER_SGD};
    Toolchain tools = {.cuda = true, .precision = PRECISION_FP32};
    Compiled usual = compile_network(spec, tools);
    tools.no_reuse = true;
    Compiled roomy = compile_network(spec, tools);
    assert_true(usual.emitted.thread_bytes < roomy.emitted.thread_bytes);
    Probed probed = probe_variant(&roomy, 0, false);
    assert_null(difference_from_reference(&roomy, probed));
    assert_memory_equal(probed.values, probe_variant(&usual, 0, false).values,
                        probed.count * sizeof(float));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_tile_in_fp32, end_compilations),
        cmocka_unit_test_teardown(every_tile_on_tensor_cores, end_compilations),
        cmocka_unit_test_teardown(odd_sizes, end_compilations),
        cmocka_unit_test_teardown(sums_broadcasts_and_permutes, end_compilations),
        cmocka_unit_test_teardown(the_first_of_equals_wins_a_pool_and_nan_passes, end_compilations),
        cmocka_unit_test_teardown(random_networks, end_compilations),
        cmocka_unit_test_teardown(batch_norm_rides_on_its_neighbours_and_blocks_share_kernels,
                                  end_compilations),
        cmocka_unit_test_teardown(a_large_mean_costs_a_variance_no_accuracy, end_compilations),
        cmocka_unit_test_teardown(grouped_branching_and_attending_layers, end_compilations),
        cmocka_unit_test_teardown(images_lie_in_bf16, end_compilations),
        cmocka_unit_test_teardown(dropout_draws_the_masks_of_the_cpu_and_order_changes_no_bit,
                                  end_compilations),
        cmocka_unit_test_teardown(a_chain_too_large_for_shared_memory_gives_the_same_bits,
                                  end_compilations),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
