#define _GNU_SOURCE
#include "harness.h"
#include "near.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static void a_run_stopped_at_any_step_ends_the_same(void **state) {
    (void)state;
    assert_status(TOY("--out=whole", "--seed=-7", "--lr=0.1", "--log-every=3", "--epochs=2"), 0);
    assert_status(
        TOY("--out=cut", "--seed=-7", "--lr=0.1", "--log-every=3", "--epochs=2", "--steps=0"), 0);
    for (int step = 0; step < 26; step++) {
        assert_status(TOY("--out=cut", "--resume", formatted("--steps=%d", step)), 0);
        assert_string_equal(stored("cut", "step"), formatted("%d", step));
    }
    assert_status(TOY("--out=cut", "--resume", "--seed=-7", "--lr=0.1"), 0);
    assert_same_run("whole", "cut");
    assert_contains(TOY("--out=cut", "--resume").out, "already finished");
    assert_same_run("whole", "cut");
}

static void the_latest_run_can_be_made_longer(void **state) {
    (void)state;
    assert_refused(TOY("--resume"), 1, "nothing to resume");
    assert_status(TOY("--epochs=4"), 0);
    assert_status(TOY("--epochs=1"), 0);
    assert_status(TOY("--resume", "--epochs=4"), 0);
    assert_same_run("runs/Toy-1", "runs/Toy-2");
}

static void a_run_keeps_its_threads_on_fewer_cpus(void **state) {
    (void)state;
    assert_status(TOY("--out=a", "--threads=3", "--steps=1"), 0);
    assert_contains(TOY("--out=a", "--resume").out, "--threads 2 would be faster");
    assert_string_equal(stored("a", "threads"), "3");
}

static void signals_save_and_stop(void **state) {
    (void)state;
    assert_status(TOY("--out=whole", "--log-every=1"), 0);
    assert_status(TOY_AS("sigint", "--out=a", "--log-every=1"), 128 + SIGINT);
    assert_status(TOY_AS("sigterm", "--out=b", "--log-every=1"), 128 + SIGTERM);
    for (const char *const *run = STRINGS("a", "b"); *run; run++) {
        assert_string_equal(formatted("%.1s", stored(*run, "step")), "2"); // 20 to 26
        assert_status(TOY("--resume", "--out", *run), 0);
        assert_same_run("whole", *run);
    }
}

static void a_live_run_holds_its_folder_and_a_killed_one_resumes(void **state) {
    (void)state;
    assert_status(TOY("--out=whole", "--log-every=1"), 0);
    Child child = start_program(toy_invocation("sigstop", STRINGS("--out=a", "--log-every=1")));
    assert_int_equal(waitpid(child.pid, NULL, WUNTRACED), child.pid);
    Outcome rival = TOY("--out=a", "--resume");
    kill(child.pid, SIGKILL);
    assert_status(finish_program(child), 128 + SIGKILL);
    assert_refused(rival, 1, "another run is using a");
    assert_status(TOY("--out=a", "--resume"), 0);
    assert_same_run("whole", "a");
}

static void rows_after_the_checkpoint_are_dropped(void **state) {
    (void)state;
    assert_status(TOY("--out=whole", "--log-every=1"), 0);
    const char *const tails[] = {"{\"event\":\"st{\"event\":\"step\",\"step\":14}\n",
                                 "{\"event\":\"step\",\"st", "{\"event\":\"step\",\"step\":13}\n",
                                 "{\"event\":\"epoch\",\"epoch\":1}\n"};
    for (int i = 0; i < COUNT_OF(tails); i++) {
        const char *run = formatted("cut%d", i), *metrics = path_in(run, "metrics.jsonl");
        assert_status(TOY("--out", run, "--log-every=1", "--steps=12"), 0);
        write_text(metrics, formatted("%s%s", read_text(metrics), tails[i]));
        assert_status(TOY("--out", run, "--resume"), 0);
        assert_same_run("whole", run);
    }
}

static void a_failed_save_leaves_the_last_one_whole(void **state) {
    (void)state;
    assert_status(TOY("--out=whole"), 0);
    assert_status(TOY("--out=a", "--steps=5"), 0);
    assert_refused(RUN("sh", "-c", "ulimit -f 3; exec \"$0\" --out a --resume", TOY_PROGRAM), 1,
                   "cannot write a/model.safetensors: File too large");
    assert_int_equal(count_entries("a"), 4);
    assert_status(TOY("--out=a", "--resume", "--threads=2"), 0);
    assert_same_run("whole", "a");
}

static void differences_are_refused_by_name(void **state) {
    (void)state;
    assert_status(TOY("--out=start", "--steps=0", "--seed=9"), 0);
    assert_status(TOY("--out=a", "--steps=20", "--weights=start/model.safetensors"), 0);
    write_idx_dataset("fewer", "", 99, 30, 10);
    write_idx_dataset("relabelled", "", 100, 30, 10);
    write_idx("relabelled/train-labels-idx1-ubyte", 1, (uint32_t[]){100}, (uint8_t[100]){0});
    const char *const cases[][3] = {
        {"renamed", NULL, "its model is Toy, but this program's is Other"},
        {"small-batch", NULL, "its batch_size is 8, but this program's is 4"},
        {"in-order", NULL, "its shuffle is True"},
        {"edited", NULL, "have changed"},
        {"anneal", "--epochs=4", "--epochs 3, not 4"},
        {"", "--data=fewer", "other data: 100 samples"},
        {"", "--data=relabelled", "other data"},
        {"", "--seed=2", "--seed 1, not 2"},
        {"", "--lr=0.5", "--lr 0.25, not 0.5"},
        {"", "--weights=a/model.safetensors", "did not start from"},
        {"", "--steps=19", "has done 20 steps"},
        {"", "--epochs=1", "has done 20 steps"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(TOY_AS(cases[i][0], "--out=a", "--resume", cases[i][1]), 1, cases[i][2]);
    assert_refused(TOY("--out=a"), 1, "add --resume");
    assert_refused(TOY("--out=typo", "--resume"), 1, "no checkpoint in typo");
    assert_string_equal(stored("a", "step"), "20");

    write_idx_dataset("unzipped", "", 100, 30, 10);
    Outcome outcome = TOY_AS("edited new-release", "--out=a", "--resume", "--data=unzipped",
                             "--weights=start/model.safetensors", "--threads=1");
    assert_status(outcome, 0);
    assert_contains(outcome.out, "thread count goes from 2 to 1");
}

static void damaged_or_newer_checkpoints_are_refused(void **state) {
    (void)state;
    assert_status(TOY("--out=a", "--steps=5"), 0);
    const char *const edits[][3] = {
        {"checkpoint\":\"1", "checkpoint\":\"2", "format version 2"},
        {"gradcc_checkpoint", "another_trainer_x", "not a gradcc checkpoint"},
        {"\"step\":\"5", "\"step\":\"6", "disagree"},
        {"\"threads\":\"2", "\"threads\":\"0", "threads is missing or malformed"},
    };
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        size_t size, length = strlen(edits[i][0]);
        const char *bytes = read_bytes("a/checkpoint.safetensors", &size);
        memcpy(memmem(bytes, size, edits[i][0], length), edits[i][1], length);
        write_bytes("b/checkpoint.safetensors", bytes, size);
        assert_refused(TOY("--out=b", "--resume"), 1, edits[i][2]);
    }
}

// version-1.safetensors came from `--steps 17 --seed 5 --lr 0.1` and is never rewritten. Matching a
// fresh run's losses also pins the shuffle, which the format relies on.
static void a_version_1_checkpoint_still_resumes(void **state) {
    (void)state;
    uint8_t images[100 * 100], labels[100];
    for (int i = 0; i < 100 * 100; i++) {
        labels[i / 100] = (uint8_t)(i / 100 % 10);
        images[i] = (uint8_t)(i * i % 61 + (i / 10 % 10 == labels[i / 100] ? 190 : 0));
    }
    write_idx("fixed/train-images.idx", 3, (uint32_t[]){100, 10, 10}, images);
    write_idx("fixed/train-labels.idx", 1, (uint32_t[]){100}, labels);
    size_t size;
    const char *bytes = read_bytes(GRADCC_SOURCE_DIR "/tests/runtime/version-1.safetensors", &size);
    write_bytes("old/checkpoint.safetensors", bytes, size);
    assert_status(TOY_AS("no-test", "--data=fixed", "--out=old", "--resume"), 0);
    assert_status(TOY_AS("no-test", "--data=fixed", "--out=new", "--seed=5", "--lr=0.1"), 0);

    json_t *resumed = read_metrics("old", "epoch"), *fresh = read_metrics("new", "epoch");
    assert_int_equal(json_array_size(resumed), 2);
    for (size_t i = 0; i < 2; i++)
        assert_near(number_in(resumed, i, "train_loss"), number_in(fresh, i + 1, "train_loss"),
                    1e-5);
    json_decref(resumed);
    json_decref(fresh);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROJECT_TEST(a_run_stopped_at_any_step_ends_the_same),
        PROJECT_TEST(the_latest_run_can_be_made_longer),
        PROJECT_TEST(a_run_keeps_its_threads_on_fewer_cpus),
        PROJECT_TEST(signals_save_and_stop),
        PROJECT_TEST(a_live_run_holds_its_folder_and_a_killed_one_resumes),
        PROJECT_TEST(rows_after_the_checkpoint_are_dropped),
        PROJECT_TEST(a_failed_save_leaves_the_last_one_whole),
        PROJECT_TEST(differences_are_refused_by_name),
        PROJECT_TEST(damaged_or_newer_checkpoints_are_refused),
        PROJECT_TEST(a_version_1_checkpoint_still_resumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
