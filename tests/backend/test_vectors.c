// The kernels' headers and the templates' own sample instances, at the edges of arithmetic.
#include "tests/support/support.h"

#include "kernels/kernels.h"

#define instance pool
#define instance_args pool_args
#define instance_store pool_store
#include "max_pool.c" // NOLINT(bugprone-suspicious-include): a template is tested as it stands
#undef instance
#undef instance_args
#undef instance_store
#include "log_softmax.c" // NOLINT(bugprone-suspicious-include)

#include <float.h>

static const Band one_sample = {{.size = 1}, 1, true, true};

static void exp_is_accurate_and_keeps_its_limits(void **state) {
    (void)state;
    for (int i = -8700; i < 8870; i += 7) {
        float x = (float)i / 100;
        assert_true(fabs(vec_exp(vec_splat(x))[0] / exp((double)x) - 1) < 2 * FLT_EPSILON);
    }
    assert_true(vec_exp(vec_splat(0))[0] == 1);
    assert_true(vec_exp(vec_splat(-INFINITY))[0] == 0);
    assert_true(isinf(vec_exp(vec_splat(88.8f))[0]) && isinf(vec_exp(vec_splat(INFINITY))[0]));
    assert_true(isnan(vec_exp(vec_splat(NAN))[0]));
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static void assert_follows(vec (*actual)(vec), double (*expected)(double), float x) {
    double wanted = expected(x), got = actual(vec_splat(x))[0];
    bool is_right = isnan(wanted) ? isnan(got)
                    : isinf(wanted)
                        ? got == wanted
                        : fabs(got - wanted) <= 4 * FLT_EPSILON * fabs(wanted) + FLT_MIN;
    if (!is_right)
        fail_msg("at %.9g: %.9g, not %.9g", x, got, wanted);
}

static void functions_are_accurate_at_every_size(void **state) {
    (void)state;
    static const struct {
        vec (*actual)(vec);
        double (*expected)(double);
    } functions[] = {{vec_log, log},  {vec_tanh, tanh}, {vec_sigmoid, sigmoid}, {vec_erf, erf},
                     {vec_abs, fabs}, {vec_sin, sin},   {vec_cos, cos}};
    static const float edges[] = {0, 1, -1, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};
    for (int f = 0; f < COUNT_OF(functions); f++) {
        for (int i = 0; i < COUNT_OF(edges); i++)
            assert_follows(functions[f].actual, functions[f].expected, edges[i]);
        for (int i = -126 * 200; i < 128 * 200; i++)
            assert_follows(functions[f].actual, functions[f].expected,
                           exp2f((float)i / 200) * (i % 2 ? -1.0f : 1.0f));
    }
    // GELU multiplies what is left of 1 + erf(x) by x.
    assert_true(vec_erf(vec_splat(-4))[0] == -1 && vec_tanh(vec_splat(-10))[0] == -1);
}

static void relu_keeps_nan(void **state) {
    (void)state;
    assert_true(isnan(vec_relu(vec_splat(NAN))[0]));
    assert_true(vec_relu(vec_splat(-2))[0] == 0 && vec_relu(vec_splat(2))[0] == 2);
}

static void log_softmax_of_large_inputs_is_finite(void **state) {
    (void)state;
    float input[37 + LANES] = {1e30f, -1e30f, 1e30f}, output[37] = {0};
    input[37] = NAN; // beyond the row
    instance((instance_args){input, output}, one_sample);
    assert_true(fabsf(output[0] + logf(2)) < 1e-6f && output[1] == -2e30f && output[36] == -1e30f);
}

// The sample instance: 11x9x19 to 6x5x19, windows of 3x3, stride 2, padding 1.
static void pool_picks_the_first_maximum_and_never_the_padding(void **state) {
    (void)state;
    enum { WIDTH = 9, CHANNELS = 19, POOLED = 6 * 5 * CHANNELS };
    static float image[11 * WIDTH * CHANNELS + LANES], output[POOLED];
    static uint8_t winners[POOLED];
    // The first window holds four pixels, as its cells 4, 5, 7 and 8.
    const float cases[][4] = {{1, 2, 2, 2},
                              {-5, -3, -4, -6},
                              {NAN, 9, NAN, 1},
                              {-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
    for (int c = 0; c < 4; c++)
        for (int i = 0; i < 4; i++)
            image[(i / 2 * WIDTH + i % 2) * CHANNELS + c] = cases[c][i];
    pool((pool_args){image, output, winners}, one_sample);
    assert_memory_equal(winners, ((uint8_t[]){5, 5, 7, 4}), 4);
    assert_true(output[0] == 2 && output[1] == -3 && isnan(output[2]) && output[3] == -INFINITY);
}

static void random_numbers_are_uniform_and_new_each_step(void **state) {
    (void)state;
    enum { COUNT = 1 << 18 };
    const uint64_t keys[] = {random_key(0, 1, 0), random_key(0, 0, 1), random_key(1, 0, 0)};
    for (int k = 0; k < COUNT_OF(keys); k++) {
        double low = 0, both_low = 0, neighbours_low = 0;
        for (size_t i = 0; i < COUNT; i++) {
            vec x = vec_random(random_key(0, 0, 0), i), y = vec_random(keys[k], i);
            assert_true(0 <= y[0] && y[0] < 1);
            low += y[0] < 0.25f;
            both_low += x[0] < 0.5f && y[0] < 0.5f;
            neighbours_low += y[0] < 0.5f && y[1] < 0.5f;
        }
        // Each is about 0.25, with a deviation near 0.001.
        assert_true(fabs(low / COUNT - 0.25) < 0.004);
        assert_true(fabs(both_low / COUNT - 0.25) < 0.004);
        assert_true(fabs(neighbours_low / COUNT - 0.25) < 0.005);
    }
}

static float halved_smallest(void) {
    volatile float smallest = FLT_MIN;
    volatile float half = smallest / 2;
    return half;
}

static void record_denormal(const Step *step) {
    step->result->loss = halved_smallest();
}

static void denormals_are_flushed_in_a_step_only(void **state) {
    (void)state;
    char memory[1];
    int32_t index = 0;
    GcContext context = {.thread_memory = memory, .threads = 1};
    GcBatchResult result = {.loss = 1};
    run_batches((StepFunction){.run = record_denormal, .batch = 1}, &context,
                &(GcSamples){.indices = &index, .count = 1}, &result, NULL);
    assert_true(result.loss == 0);
    assert_true(halved_smallest() > 0);
}

static void bands_cover_every_sample_once(void **state) {
    (void)state;
    for (int rows = 2; rows < 70; rows += 3) {
        for (int threads = 2; threads < 2 * rows && threads < 40; threads += 3) {
            int seen[70] = {0};
            for (int rank = 0; rank < threads; rank++) {
                Step step = {.team = {.rank = rank, .size = threads},
                             .rows = rows,
                             .parts = min_int(rows, threads)};
                for (Chain chain = first_band(&step, 6); chain.band.rows;
                     chain = next_band(chain)) {
                    assert_in_range(chain.band.rows, 1, 6);
                    for (int i = 0; i < chain.band.rows; i++)
                        seen[chain.first + i]++;
                }
            }
            for (int i = 0; i < 70; i++)
                assert_int_equal(seen[i], i < rows);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_is_accurate_and_keeps_its_limits),
        cmocka_unit_test(functions_are_accurate_at_every_size),
        cmocka_unit_test(relu_keeps_nan),
        cmocka_unit_test(log_softmax_of_large_inputs_is_finite),
        cmocka_unit_test(pool_picks_the_first_maximum_and_never_the_padding),
        cmocka_unit_test(random_numbers_are_uniform_and_new_each_step),
        cmocka_unit_test(denormals_are_flushed_in_a_step_only),
        cmocka_unit_test(bands_cover_every_sample_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
