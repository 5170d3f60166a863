// The other tests trust the interpreter, so it is pinned to values from PyTorch or worked by hand.
#include "ir/statistics.h"
#include "tests/passes/rig.h"

#include <math.h>

static const double *ramp(Rig *rig, int count) {
    double *values = NEW_ARRAY(rig->arena, double, count);
    for (int i = 0; i < count; i++)
        values[i] = i;
    return values;
}

static void nan_and_infinity_fail_comparisons(void **state) {
    (void)state;
    assert_int_equal(first_difference(VALUES(1, 2.001), VALUES(1, 2), 2, 1e-3), -1);
    assert_int_equal(first_difference(VALUES(1, 2.004), VALUES(1, 2), 2, 1e-3), 1);
    assert_int_equal(first_difference(VALUES(NAN), VALUES(1), 1, 1), 0);
    assert_int_equal(first_difference(VALUES(1), VALUES(NAN), 1, 1), 0);
    assert_int_equal(first_difference(VALUES(NAN), VALUES(NAN), 1, 1), 0);
    assert_int_equal(first_difference(VALUES(1), VALUES(INFINITY), 1, 1), 0);
}

static void convolution_in_both_weight_orders(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    Graph *graph = rig->graph;
    Node *image = add_samples(rig, SHAPE(4, 5, 2), ramp(rig, 40));
    Node *weight = add_weight(rig, SHAPE(2, 2, 2, 2), ramp(rig, 16));
    Attributes attr = {.window = {{2, 2}, {2, 1}, {1, 0}, {1, 3}, 0}, .out_last = true};
    const double *expected = VALUES(90, 202, 134, 310, 624, 1808, 680, 1992, 214, 1286, 226, 1362);
    assert_close(rig, values_of(rig, build_conv(graph, image, weight, attr.window)), expected, 12,
                 0);
    weight = build_permute(graph, weight, ORDER(1, 2, 3, 0));
    assert_close(rig, values_of(rig, build_conv_as(graph, image, weight, attr)), expected, 12, 0);
}

static void padding_never_wins_a_pool_and_nan_always_does(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    Node *image = add_samples(rig, SHAPE(1, 4, 1), VALUES(-4, -3, -5, NAN));
    const double *pooled =
        values_of(rig, build_max_pool(rig->graph, image, square_window(2, 1, 1)));
    assert_values(rig, pooled, 0, -4, -3, -3);
    assert_true(isnan(pooled[3]));
}

static void products_sums_and_broadcasts(void **state) {
    (void)state;
    Rig *rig = rig_start(2, 1);
    Graph *graph = rig->graph;
    Node *x = add_samples(rig, SHAPE(3), ramp(rig, 6));
    Node *weight = add_weight(rig, SHAPE(2, 3), VALUES(1, 0, 2, 0, -1, 10));
    assert_values(rig, values_of(rig, build_linear(graph, x, weight)), 0, 4, 19, 13, 46);
    assert_values(rig, values_of(rig, build_sum(graph, x, 0, 1)), 0, 3, 5, 7);
    Node *centred = build_binary(graph, OP_SUB, x, build_sum(graph, x, 1, 2));
    assert_values(rig, values_of(rig, centred), 0, -3, -2, -1, -9, -8, -7);
}

static void a_group_sees_only_its_own_channels(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    Node *image = add_samples(rig, SHAPE(1, 1, 4), VALUES(1, 10, 100, 1000));
    Node *weight = add_weight(rig, SHAPE(4, 1, 1, 2), ramp(rig, 8));
    Attributes attr = {.window = square_window(1, 1, 0), .groups = 2};
    assert_values(rig, values_of(rig, build_conv_as(rig->graph, image, weight, attr)), 0, 10, 32,
                  5400, 7600);
}

static void slices_statistics_and_batched_products(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    Graph *graph = rig->graph;
    Node *x = add_samples(rig, SHAPE(2, 3), VALUES(2, 2, -4, 1, 2, 6));
    Node *ends = build_slice(graph, x, 2, 0, 2, 2);
    assert_values(rig, values_of(rig, build_pad(graph, ends, 2, 1, 2, 4)), 0, 0, 2, 0, -4, 0, 1, 0,
                  6);
    assert_values(rig, values_of(rig, build_concat(graph, ends, x, 2)), 0, 2, -4, 2, 2, -4, 1, 6, 1,
                  2, 6);
    assert_values(rig, values_of(rig, build_batch_matmul(graph, ends, true, x, false)), 0, 5, 6, -2,
                  -2, 4, 52);
    Standardized rows = build_standardize(graph, x, BATCH_SHAPE(1, 2, 1), 1);
    assert_values(rig, values_of(rig, rows.mean), ROUNDING, 0, 3);
    assert_values(rig, values_of(rig, rows.variance), ROUNDING, 8, 14.0 / 3);
    assert_values(rig, values_of(rig, rows.value), ROUNDING, 2.0 / 3, 2.0 / 3, -4.0 / 3);
}

static void cross_entropy_of_a_full_and_a_short_batch(void **state) {
    (void)state;
    Rig *rig = rig_start(2, 1);
    Node *logits = add_samples(rig, SHAPE(3), VALUES(1, 2, 3, 1, 0, 0));
    Node *loss = cross_entropy(rig, logits, add_labels(rig, VALUES(2, 1)));
    assert_values(rig, values_of(rig, loss), 1e-6, 0.979525);
    rig->reference.rows = 1;
    assert_values(rig, values_of(rig, loss), 1e-6, 0.407606);
}

static void argmax_takes_the_first_tie_or_nan(void **state) {
    (void)state;
    Rig *rig = rig_start(2, 1);
    Node *x = add_samples(rig, SHAPE(4), VALUES(1, 7, 7, 2, 1, 9, NAN, NAN));
    assert_values(rig, values_of(rig, build_argmax(rig->graph, x)), 0, 1, 2);
}

static void a_tensor_is_read_in_its_layout(void **state) {
    (void)state;
    Rig *rig = rig_start(1, 1);
    Tensor *tensor = add_weight(rig, SHAPE(8), ramp(rig, 8))->attr.tensor;
    tensor->layout = (Layout){SHAPE(2, 2, 2), {1, 2, 0}};
    assert_values(rig, values_of(rig, build_tensor(rig->graph, tensor)), 0, 0, 4, 1, 5, 2, 6, 3, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nan_and_infinity_fail_comparisons),
        cmocka_unit_test(convolution_in_both_weight_orders),
        cmocka_unit_test(padding_never_wins_a_pool_and_nan_always_does),
        cmocka_unit_test(products_sums_and_broadcasts),
        cmocka_unit_test(a_group_sees_only_its_own_channels),
        cmocka_unit_test(slices_statistics_and_batched_products),
        cmocka_unit_test(cross_entropy_of_a_full_and_a_short_batch),
        cmocka_unit_test(argmax_takes_the_first_tie_or_nan),
        cmocka_unit_test(a_tensor_is_read_in_its_layout),
    };
    return cmocka_run_group_tests(tests, NULL, rig_end);
}
