// What the loop does for a recipe: best weights, plateaus, accumulation, and tasks with no classes.
#include "harness.h"
#include "near.h"

#include <math.h>

static void the_best_epoch_is_kept_beside_the_last(void **state) {
    (void)state;
    assert_status(TOY("--out=two", "--epochs=2"), 0);
    assert_status(TOY("--out=a", "--epochs=2"), 0);
    assert_contains(TOY_AS("unlearn", "--out=a", "--resume", "--epochs=3").out,
                    "epoch 2 was the best; its weights are in a/best.safetensors");
    assert_true(same_contents("a/best.safetensors", "two/model.safetensors"));
    assert_false(same_contents("a/best.safetensors", "a/model.safetensors"));

    assert_status(TOY_AS("unlearn no-test", "--out=b"), 0);
    assert_string_equal(stored("b", "best_epoch"), "2");
}

static void plateaus_lower_the_rate_and_survive_a_resume(void **state) {
    (void)state;
    assert_status(TOY_AS("plateau", "--out=whole", "--epochs=7", "--log-every=13"), 0);
    // The first epoch sets the best. Two bad ones make a reduction, and one more cools down.
    const double reductions[] = {0, 0, 0, 1, 1, 1, 2};
    json_t *steps = read_metrics("whole", "step");
    for (size_t epoch = 0; epoch < 7; epoch++)
        assert_near(number_in(steps, epoch, "lr"),
                    0.25 * pow(0.5, reductions[epoch]) / (1.12 + 1.13 * (double)epoch), 1e-9);
    json_decref(steps);

    assert_status(TOY_AS("plateau", "--out=cut", "--epochs=7", "--log-every=13", "--steps=1"), 0);
    for (int step = 10; step < 110; step += 10)
        assert_status(TOY_AS("plateau", "--out=cut", "--resume", formatted("--steps=%d", step)), 0);
    assert_same_run("whole", "cut");
    assert_refused(TOY_AS("plateau no-test", "train"), 1, "watches the test split");
}

static void steps_are_the_optimizer_s_under_accumulation(void **state) {
    (void)state;
    assert_status(TOY_AS("accumulate", "--out=whole", "--log-every=2"), 0);
    json_t *steps = read_metrics("whole", "step");
    assert_int_equal(json_array_size(steps), 6);
    assert_near(number_in(steps, 5, "step"), 12, 0);
    json_decref(steps);

    assert_contains(TOY_AS("accumulate", "--out=a", "--log-every=2", "--steps=5").out,
                    "stopped after step 5");
    assert_string_equal(stored("a", "step"), "17");
    assert_refused(TOY_AS("accumulate", "--out=a", "--resume", "--steps=4"), 1, "has done 5 steps");
    assert_status(TOY_AS("accumulate sigint", "--out=a", "--resume"), 130);
    assert_status(TOY_AS("accumulate", "--out=a", "--resume"), 0);
    assert_same_run("whole", "a");
}

static void a_task_with_no_classes_reports_an_error(void **state) {
    (void)state;
    Outcome outcome = TOY_AS("reconstruct", "--out=a");
    assert_contains(outcome.out, "mean error");
    assert_lacks(outcome.out, "accuracy");
    assert_contains(read_text("a/metrics.jsonl"), "\"test_error\":");
    assert_lacks(read_text("a/metrics.jsonl"), "accuracy");
    assert_contains(TOY_AS("reconstruct", "eval", "--json").out, "\"error\":");
}

static void a_last_batch_of_one_is_refused_before_the_first_step(void **state) {
    (void)state;
    write_idx_dataset("odd", "", 97, 30, 10);
    assert_refused(TOY_AS("two-rows", "--data=odd"), 1,
                   "norm sees one value for each channel in the last batch; pass drop_last=True");
    assert_false(file_exists("runs"));
    assert_status(TOY_AS("two-rows drop-last", "--data=odd"), 0);
    assert_status(TOY_AS("two-rows", "--data=odd", "--steps=12"), 0);
    assert_status(TOY_AS("two-rows", "train"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROJECT_TEST(the_best_epoch_is_kept_beside_the_last),
        PROJECT_TEST(plateaus_lower_the_rate_and_survive_a_resume),
        PROJECT_TEST(steps_are_the_optimizer_s_under_accumulation),
        PROJECT_TEST(a_task_with_no_classes_reports_an_error),
        PROJECT_TEST(a_last_batch_of_one_is_refused_before_the_first_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
