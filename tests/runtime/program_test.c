#define _GNU_SOURCE
#include "harness.h"
#include "near.h"
#include "runtime/io/safetensors.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void training_learns_and_reports(void **state) {
    (void)state;
    Outcome outcome = TOY("--log-every=10", "--lr", "0.5");
    assert_status(outcome, 0);
    assert_contains(outcome.out, "epoch 3/3");
    assert_contains(outcome.out, "saved runs/Toy-1/model.safetensors");
    assert_lacks(outcome.out, "\r");
    assert_int_equal(count_entries("runs/Toy-1"), 5);

    json_t *steps = read_metrics("runs/Toy-1", "step"),
           *epochs = read_metrics("runs/Toy-1", "epoch");
    assert_int_equal(json_array_size(steps), 3);
    assert_near(number_in(steps, 2, "step"), 30, 0);
    assert_near(number_in(steps, 2, "lr"), 0.5 / (1 + 2 + 0.29), 1e-9);
    assert_int_equal(json_array_size(epochs), 3);
    assert_true(number_in(epochs, 2, "test_accuracy") > 0.9);
    assert_true(number_in(epochs, 2, "train_seconds") > 0);
    for (const char *const *file = STRINGS("model", "checkpoint"); *file; file++) {
        outcome = TOY("eval", "--json", "--weights", formatted("runs/Toy-1/%s.safetensors", *file));
        json_t *score = parse_rows(outcome.out, NULL);
        assert_near(number_in(score, 0, "loss"), number_in(epochs, 2, "test_loss"), 0);
        assert_near(number_in(score, 0, "accuracy"), number_in(epochs, 2, "test_accuracy"), 0);
        json_decref(score);
    }
    json_decref(steps);
    json_decref(epochs);
}

static void the_seed_decides_the_bits(void **state) {
    (void)state;
    assert_status(TOY("train"), 0);
    Outcome outcome = TOY("--seed", "1", "--json");
    assert_string_equal(outcome.out, read_text("runs/Toy-2/metrics.jsonl"));
    assert_status(TOY("--seed", "2"), 0);
    assert_status(TOY_AS("in-order", "train"), 0);
    assert_true(same_contents("runs/Toy-1/model.safetensors", "runs/Toy-2/model.safetensors"));
    assert_false(same_contents("runs/Toy-1/model.safetensors", "runs/Toy-3/model.safetensors"));
    assert_false(same_contents("runs/Toy-1/model.safetensors", "runs/Toy-4/model.safetensors"));
}

// The mean loss of the saved outputs, sample by sample.
static double loss_of_outputs(const char *path, int count) {
    GcSafetensors reader;
    GcEntry outputs, labels;
    GcError error;
    assert_true(gc_safetensors_open(&reader, path, &error));
    assert_true(gc_safetensors_find(&reader, "outputs", &outputs));
    assert_true(gc_safetensors_find(&reader, "labels", &labels));
    assert_int_equal(outputs.shape[0], count);
    assert_string_equal(outputs.dtype, "F32");
    const char *values = read_bytes(path, NULL) + reader.data_start;
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        float logits[10];
        int64_t label;
        memcpy(&label, values + labels.begin + 8 * i, 8);
        memcpy(logits, values + outputs.begin + 40 * i, sizeof logits);
        double sum = 0;
        for (int c = 0; c < 10; c++)
            sum += exp((double)logits[c]);
        total += log(sum) - logits[label];
    }
    gc_safetensors_close(&reader);
    return total / count;
}

// With equal splits and no learning, both must report one loss, whatever their short batches.
static void losses_are_averaged_over_samples(void **state) {
    (void)state;
    write_idx_dataset("same", "", 4500, 4500, 10);
    for (const char *const *variant = STRINGS("mean", "sum"); *variant; variant++) {
        Outcome outcome = TOY_AS(*variant, "eval", "--data=same", "--json", "--save-outputs", "o");
        assert_status(outcome, 0);
        json_t *score = parse_rows(outcome.out, NULL);
        assert_near(number_in(score, 0, "samples"), 4500, 0);
        assert_near(number_in(score, 0, "loss"), loss_of_outputs("o", 4500), 1e-6);

        outcome = TOY_AS(*variant, "--data=same", "--json", "--lr=0", "--epochs=1");
        json_t *epochs = parse_rows(outcome.out, "epoch");
        assert_near(number_in(epochs, 0, "train_loss"), number_in(score, 0, "loss"), 1e-6);
        assert_near(number_in(epochs, 0, "train_accuracy"), number_in(score, 0, "accuracy"), 0);
        json_decref(score);
        json_decref(epochs);
    }
}

static void drop_last_drops_the_short_batch(void **state) {
    (void)state;
    assert_status(TOY_AS("drop-last", "--out", "a"), 0);
    assert_string_equal(stored("a", "step"), "36");
    write_idx_dataset("tiny", "", 7, 7, 10);
    assert_refused(TOY_AS("drop-last", "--data", "tiny"), 1, "drop_last leaves nothing");
}

static void the_test_split_is_optional_unless_the_file_names_it(void **state) {
    (void)state;
    assert_int_equal(unlink("data/MNIST/raw/t10k-images-idx3-ubyte.gz"), 0);
    assert_int_equal(unlink("data/MNIST/raw/t10k-labels-idx1-ubyte.gz"), 0);
    assert_refused(TOY("train"), 1, "has no test split");
    assert_contains(TOY_AS("no-test", "--json").out, "\"test_loss\":null");
    assert_contains(TOY_AS("no-loader", "--json", "--data", "data").out, "\"test_loss\":null");
    assert_refused(TOY_AS("no-test", "eval"), 1, "nothing to evaluate");
}

static void a_diverged_run_keeps_its_last_good_checkpoint(void **state) {
    (void)state;
    assert_status(TOY("--out", "good", "--steps", "13"), 0);
    assert_refused(TOY_AS("nan-loss", "--out", "a"), 1, "diverged at step 20: the loss");
    assert_refused(TOY_AS("inf-weight", "--out", "b", "--steps", "20"), 1, "step 20: fc.weight");
    for (const char *const *run = STRINGS("a", "b"); *run; run++) {
        assert_true(same_contents(path_in(*run, "model.safetensors"), "good/model.safetensors"));
        assert_true(
            same_contents(path_in(*run, "checkpoint.safetensors"), "good/checkpoint.safetensors"));
    }
}

static void refusals_come_before_any_file_is_written(void **state) {
    (void)state;
    assert_refused(TOY_AS("old-cpu", "train"), 1, "avx512f");
    assert_refused(TOY_AS("old-cpu", "eval"), 1, "--cpu");
    assert_refused(TOY_AS("limit", "train"), 1, "take 39 steps, but the schedule ends after 26");
    assert_refused(TOY_AS("fixed", "--epochs", "5"), 1, "--set epochs=5");
    assert_refused(TOY("--weights", write_text("bad", "not weights")), 1, "not a safetensors");
    assert_refused(TOY("--out", "bad/run"), 1, "cannot create the folder bad");
    assert_refused(TOY("eval", "--save-outputs", "data"), 1, "not a plain file");
    assert_false(file_exists("runs"));
    assert_status(TOY_AS("limit fixed", "--steps", "26", "--epochs", "3"), 0);
}

static void wrong_usage_exits_with_2(void **state) {
    (void)state;
    const char *const cases[][4] = {
        {"unknown command", "fit"},
        {"unexpected argument", "train", "eval"},
        {"unknown option --epoch", "--epoch", "1"},
        {"--epochs needs a value", "--epochs"},
        {"--out needs a value", "--out", "--resume"},
        {"--out needs a value", "--out="},
        {"--resume takes no value", "--resume=no"},
        {"from 1 up", "--epochs", "0"},
        {"whole number", "--steps", "1e3"},
        {"at most 1024", "--threads", "5000"},
        {"--lr takes", "--lr", "nan"},
        {"--lr takes", "--lr", "-1"},
        {"--lr takes", "--lr", "0,1"},
        {"--seed takes", "--seed", "99999999999999999999"},
        {"--lr does not apply to eval", "eval", "--lr=1"},
        {"--save-outputs does not apply to train", "--save-outputs", "o"},
        {"--seed does not apply", "eval", "--seed=1", "--weights=w"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(TOY(cases[i][1], cases[i][2], cases[i][3]), 2, cases[i][0]);
    Outcome help = TOY("--help");
    assert_status(help, 0);
    assert_contains(help.out, "--log-every N");
}

static void a_terminal_gets_a_bar(void **state) {
    (void)state;
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    assert_status(
        RUN("sh", "-c", "TERM=xterm \"$0\" --steps 5 > \"$1\"", TOY_PROGRAM, ptsname(terminal)), 0);
    char screen[4096] = "";
    size_t used = 0;
    for (ssize_t count; (count = read(terminal, screen + used, sizeof screen - 1 - used)) > 0;)
        used += (size_t)count;
    close(terminal);
    assert_contains(screen, "\repoch 1/3 [========            ]");
    assert_contains(screen, "samples/s  0:00:00 left");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROJECT_TEST(training_learns_and_reports),
        PROJECT_TEST(the_seed_decides_the_bits),
        PROJECT_TEST(losses_are_averaged_over_samples),
        PROJECT_TEST(drop_last_drops_the_short_batch),
        PROJECT_TEST(the_test_split_is_optional_unless_the_file_names_it),
        PROJECT_TEST(a_diverged_run_keeps_its_last_good_checkpoint),
        PROJECT_TEST(refusals_come_before_any_file_is_written),
        PROJECT_TEST(wrong_usage_exits_with_2),
        PROJECT_TEST(a_terminal_gets_a_bar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
