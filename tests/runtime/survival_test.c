// Runs that are killed, interrupted, short of room, or long.
#define _GNU_SOURCE
#include "harness.h"
#include "runtime/program/profiler.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The toy spends most of its time saving, which is where a kill could do harm. GRADCC_TEST_KILLS
// sets how many there are.
static void a_run_killed_at_any_moment_resumes_to_the_same_bits(void **state) {
    (void)state;
    const char *setting = getenv("GRADCC_TEST_KILLS");
    long wanted = setting ? strtol(setting, NULL, 10) : 20;
#define OPTIONS "--log-every=2", "--save-every=0", "--epochs=6"
    double start = gc_seconds();
    assert_status(TOY_AS("plateau", "--out=whole", OPTIONS), 0);
    double span = gc_seconds() - start;
    unsigned short seed[3] = {1, 2, 3};
    for (long kills = 0, trial = 0; kills < wanted; trial++) {
        assert_in_range(trial, 0, 50 * wanted);
        const char *run = formatted("cut%ld", trial);
        Child child = start_program(toy_invocation("plateau", STRINGS("--out", run, OPTIONS)));
        usleep((useconds_t)(1e6 * span * erand48(seed)));
        kill(child.pid, SIGKILL);
        if (finish_program(child).status == 0) {
            span *= 0.9;
            continue;
        }
        bool has_begun = file_exists(path_in(run, "checkpoint.safetensors"));
        assert_status(TOY_AS("plateau", "--out", run, OPTIONS, has_begun ? "--resume" : NULL), 0);
        assert_same_run("whole", run);
        assert_int_equal(count_entries(run), count_entries("whole"));
        assert_contains(read_text(path_in(run, "report.html")), "{\"epoch\":6,\"classes\":10,");
        kills += has_begun;
        span *= has_begun ? 1 : 1.05;
    }
#undef OPTIONS
}

static void a_long_epoch_is_saved_by_time(void **state) {
    (void)state;
    write_idx_dataset("long", "", 200, 30, 10);
    assert_status(TOY("--data=long", "--out=whole"), 0);
    assert_status(TOY_AS("sigkill", "--data=long", "--out=rarely"), 128 + SIGKILL);
    assert_string_equal(stored("rarely", "step"), "0");
    assert_status(TOY_AS("sigkill", "--data=long", "--out=often", "--save-every=0"), 128 + SIGKILL);
    assert_in_range(strtol(stored("often", "step"), NULL, 10), 1, 19);
    assert_status(TOY("--data=long", "--out=often", "--resume"), 0);
    assert_same_run("whole", "often");
}

static void a_signal_need_not_wait_for_an_evaluation(void **state) {
    (void)state;
    write_idx_dataset("large", "", 100, 9000, 10);
    assert_status(TOY("--data=large", "--out=whole"), 0);
    assert_status(TOY_AS("interrupt-test", "--data=large", "--out=a"), 128 + SIGTERM);
    assert_string_equal(stored("a", "epoch"), "1");
    assert_string_equal(stored("a", "epoch_samples"), "100");
    assert_status(TOY("--data=large", "--out=a", "--resume"), 0);
    assert_same_run("whole", "a");
}

static void ctrl_c_again_quits_but_its_echo_does_not(void **state) {
    (void)state;
    assert_contains(TOY_AS("echo", "--out=a").out, "go on with --resume");
    Outcome outcome = TOY_AS("impatient", "--out=b");
    assert_status(outcome, 128 + SIGINT);
    assert_lacks(outcome.out, "saved");
    assert_string_equal(stored("b", "step"), "13");
}

// Each file in turn is written to a device that has no room.
static void a_full_disk_loses_only_what_was_not_saved(void **state) {
    (void)state;
    assert_status(TOY("--out=whole", "--log-every=1"), 0);
    for (const char *const *file = STRINGS("model", "best", "checkpoint"); *file; file++) {
        assert_status(TOY("--out", *file, "--log-every=1", "--steps=5"), 0);
        assert_int_equal(symlink("/dev/full", formatted("%s/%s.safetensors.partial", *file, *file)),
                         0);
        assert_refused(TOY("--out", *file, "--resume"), 1,
                       formatted("%s.safetensors: No space left on device", *file));
        assert_string_equal(stored(*file, "step"), "5");
        assert_status(TOY("--out", *file, "--resume"), 0);
        assert_same_run("whole", *file);
    }
    assert_status(TOY("--out=page", "--log-every=1", "--steps=5"), 0);
    assert_int_equal(symlink("/dev/full", "page/report.html.partial"), 0);
    assert_contains(TOY("--out=page", "--resume").out, "note: cannot write page/report.html");
    assert_same_run("whole", "page");
}

static void a_new_run_overwrites_nothing(void **state) {
    (void)state;
    for (const char *const *file = STRINGS("report.html", "best.safetensors"); *file; file++) {
        const char *path = write_text(path_in(*file, *file), "mine");
        assert_refused(TOY("--out", *file), 1, "already holds a run");
        assert_string_equal(read_text(path), "mine");
    }
}

// In kilobytes, as the program is about to take its last step.
static long resident_memory(const char *run, int epochs) {
    Invocation invocation = toy_invocation(
        "pause-at-end", STRINGS("--out", run, "--log-every=1", formatted("--epochs=%d", epochs)));
    Child child = start_program(invocation);
    assert_int_equal(waitpid(child.pid, NULL, WUNTRACED), child.pid);
    Outcome status = RUN("cat", formatted("/proc/%d/status", child.pid));
    kill(child.pid, SIGCONT);
    assert_status(finish_program(child), 0);
    const char *line = strstr(status.out, "RssAnon:");
    assert_non_null(line);
    return strtol(line + strlen("RssAnon:"), NULL, 10);
}

static void memory_is_flat_over_a_long_run(void **state) {
    (void)state;
#ifdef SANITIZED
    skip(); // the resident size would be the sanitizer's; its leak check covers every other run
#endif
    long early = resident_memory("short", 30), late = resident_memory("long", 1530);
    // Under 750 bytes an epoch. The run is long so that this covers the report's bounded curves.
    assert_in_range(late, 1, early + 1100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROJECT_TEST(a_run_killed_at_any_moment_resumes_to_the_same_bits),
        PROJECT_TEST(a_long_epoch_is_saved_by_time),
        PROJECT_TEST(a_signal_need_not_wait_for_an_evaluation),
        PROJECT_TEST(ctrl_c_again_quits_but_its_echo_does_not),
        PROJECT_TEST(a_full_disk_loses_only_what_was_not_saved),
        PROJECT_TEST(a_new_run_overwrites_nothing),
        PROJECT_TEST(memory_is_flat_over_a_long_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
