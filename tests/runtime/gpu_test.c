// The GPU's host side and the runtime above it, through the simulator and toy_plan.cpp.
#include "harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static Outcome run_on_gpu(const char *const *settings, const char *const *arguments) {
    const char *words[24] = {GPU_TOY_PROGRAM};
    const char *environment[24] = {"GRADCC_CACHE=cache", "GRADCC_SIM_COUNTERS=counters"};
    for (int i = 0; (words[i + 1] = arguments[i]); i++)
        assert_in_range(i, 0, 20);
    for (int i = 0; (environment[i + 2] = settings[i]); i++)
        assert_in_range(i, 0, 20);
    return run_program((Invocation){.arguments = words, .environment = environment});
}

#define GPU_WITH(setting, ...) run_on_gpu(STRINGS(setting), STRINGS(__VA_ARGS__))
#define GPU(...) GPU_WITH("TOY=", __VA_ARGS__)
#define TUNE(...) GPU_WITH("TOY=dawdle", "--tune", __VA_ARGS__)

// Of the last run.
static json_int_t counted(const char *name) {
    json_t *counters = json_loads(read_text("counters"), 0, NULL);
    assert_true(json_is_integer(json_object_get(counters, name)));
    json_int_t count = json_integer_value(json_object_get(counters, name));
    json_decref(counters);
    return count;
}

static bool same_weights(const char *run, const char *other) {
    return same_contents(path_in(run, "model.safetensors"), path_in(other, "model.safetensors"));
}

static long long number_after(const char *text, const char *words) {
    assert_contains(text, words);
    return strtoll(strstr(text, words) + strlen(words), NULL, 10);
}

static long long needed_bytes(void) {
    return number_after(GPU_WITH("GRADCC_GPU_MEMORY=0", "eval").err, "Toy needs ");
}

static const char *memory_limit(long long bytes) {
    return formatted("GRADCC_GPU_MEMORY=%lld", bytes);
}

static void a_run_is_the_cpus_to_the_bit(void **state) {
    (void)state;
    assert_status(TOY("--out=cpu", "--log-every=3", "--seed=5", "--lr=0.1"), 0);
    Outcome trained = GPU("--out=gpu", "--log-every=3", "--seed=5", "--lr=0.1");
    assert_status(trained, 0);
    assert_contains(trained.out, "batch 8, SGD, simulated sm_90 (sm_90)\n");
    assert_lacks(trained.out, "note");
    assert_same_results("cpu", "gpu");
    assert_int_equal(counted("device_bytes") + counted("pinned_bytes"), 0);

    const char *weights = "--weights=cpu/model.safetensors";
    assert_string_equal(GPU("eval", weights, "--save-outputs=found").out,
                        TOY("eval", weights, "--save-outputs=wanted").out);
    assert_true(same_contents("found", "wanted"));
}

// 5,000 batches to train on, and more than 4,096 samples to score, pass the ends of rounds.
static void long_epochs_need_few_graphs_waits_and_copies(void **state) {
    (void)state;
    enum { SAMPLES = 40003, STEPS = 5001 };
    write_idx_dataset("long", "", SAMPLES, 4200, 10);
    assert_status(TOY("--out=cpu", "--data=long", "--epochs=1"), 0);
    assert_status(GPU("--out=gpu", "--data=long", "--epochs=1"), 0);
    assert_same_results("cpu", "gpu");
    assert_int_equal(counted("kernel_launches"), 0);
    assert_int_equal(counted("kernels_run"), 2 * (STEPS + 600));
    // The loop comes back to log about every 50 ms, so these leave room for a very slow machine.
    assert_in_range(counted("graph_launches"), 1, STEPS / 3);
    assert_in_range(counted("host_waits"), 1, STEPS / 5);

    assert_status(GPU("--out=once", "--epochs=1"), 0);
    json_int_t once = counted("bytes_to_device");
    assert_status(GPU("--out=twice", "--epochs=2"), 0);
    assert_in_range(counted("bytes_to_device") - once, 1, 30 * 100); // less than the test images
}

static void data_that_does_not_fit_is_streamed(void **state) {
    (void)state;
    write_idx_dataset("long", "", 2003, 1000, 10);
    assert_status(TOY("--out=cpu", "--data=long"), 0);
    const struct {
        long long spare;
        const char *order;
        bool streams_training, streams_test;
    } cases[] = {{0, "forward", true, true},
                 {0, "reverse", true, true},
                 {1000 * 104, "forward", true, false},
                 {2003 * 104, "reverse", false, true},
                 {3003 * 104, "reverse", false, false}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        long long limit = needed_bytes() + cases[i].spare;
        const char *run = formatted("gpu%d", i);
        Outcome trained = run_on_gpu(
            STRINGS(memory_limit(limit), formatted("GRADCC_SIM_ORDER=%s", cases[i].order)),
            STRINGS("--out", run, "--data=long"));
        assert_status(trained, 0);
        assert_int_equal(!!strstr(trained.out, "training data, so it is streamed"),
                         cases[i].streams_training);
        assert_int_equal(!!strstr(trained.out, "test data, so it is streamed"),
                         cases[i].streams_test);
        assert_in_range(counted("peak_device_bytes"), 1, limit + 16 * 256); // each is rounded up
        assert_same_results("cpu", run);
    }
}

static void a_model_that_does_not_fit_is_refused_before_any_file(void **state) {
    (void)state;
    long long needed = needed_bytes();
    Outcome refused = GPU_WITH(memory_limit(needed - 1), "--out=a");
    assert_refused(refused, 1, formatted("needs %lld bytes", needed));
    assert_contains(refused.err, "at batch size 8 (test batch 7)");
    assert_contains(refused.err, "it would fit if no loader's batch size were over 4");
    assert_refused(GPU_WITH("GRADCC_SIM_MEMORY=9000", "--out=a"), 1, "no batch size would fit");
    assert_refused(GPU_WITH("GRADCC_GPU_MEMORY=1GB", "--out=a"), 1, "number of bytes, not '1GB'");
    assert_false(file_exists("a"));
}

static void a_machine_that_cannot_run_it_is_told_why(void **state) {
    (void)state;
    const char *const cases[][3] = {
        {"GRADCC_SIM_MISSING=driver", "TOY=", "no CUDA driver is installed"},
        {"GRADCC_SIM_MISSING=driver", "TOY=old-driver", "supports CUDA 12.4, but this program"},
        {"GRADCC_SIM_MISSING=device", "TOY=", "finds no GPU"},
        {"GRADCC_SIM_ARCH=sm_75", "TOY=", "is sm_75, but gradcc's kernels need sm_80"},
        {"GRADCC_SIM_ARCH=sm_86", "TOY=no-code", "build it with --arch sm_86"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *const *settings = STRINGS(cases[i][0], cases[i][1]);
        assert_refused(run_on_gpu(settings, STRINGS("--out=a", "--data=none")), 1, cases[i][2]);
        assert_refused(run_on_gpu(settings, STRINGS("eval")), 1, cases[i][2]);
        assert_status(run_on_gpu(settings, STRINGS("--help")), 0);
    }
    assert_false(file_exists("a"));
}

static void any_call_may_fail(void **state) {
    (void)state;
    write_idx_dataset("short", "", 8, 7, 10);
    // Holds the test data and streams the rest. With one batch, the calls never vary.
    const char *limit = memory_limit(needed_bytes() + 7 * 104);
    assert_status(GPU_WITH(limit, "--out=whole", "--data=short", "--epochs=1"), 0);
    json_int_t calls = counted("calls");
    assert_true(calls > 80);
    for (json_int_t call = 1; call <= calls; call++) {
        // A call that frees something leaks it by failing.
        Outcome failed =
            run_on_gpu(STRINGS(limit, "ASAN_OPTIONS=detect_leaks=0",
                               formatted("GRADCC_SIM_FAIL_CALL=%lld", call)),
                       STRINGS("--out", formatted("run%lld", call), "--data=short", "--epochs=1"));
        assert_refused(failed, 1, "error: cuda");
        assert_contains(failed.err, " failed: unknown error (CUDA error 999)");
    }
}

static void a_variant_runs_only_where_its_shared_memory_fits(void **state) {
    (void)state;
    assert_status(GPU("--out=large"), 0);
    assert_string_equal(stored("large", "tiles"), "ae:0000");
    assert_status(GPU_WITH("GRADCC_SIM_ARCH=sm_86", "--out=small"), 0);
    assert_string_equal(stored("small", "tiles"), "ae:0100");
    assert_status(GPU_WITH("GRADCC_VARIANT=5", "--out=quick"), 0);
    assert_string_equal(stored("quick", "tiles"), "ae:0200");
    assert_false(same_weights("large", "quick"));
    assert_refused(
        run_on_gpu(STRINGS("GRADCC_SIM_ARCH=sm_86", "GRADCC_VARIANT=0"), STRINGS("eval")), 1,
        "learn needs more shared memory than the 101376 bytes");
    assert_refused(GPU_WITH("GRADCC_VARIANT=fast", "eval"), 1, "takes a digit, not 'fast'");
}

static void a_run_resumes_exactly_and_on_either_target(void **state) {
    (void)state;
    assert_status(GPU("--out=whole", "--log-every=3"), 0);
    assert_status(GPU("--out=cut", "--log-every=3", "--steps=0"), 0);
    for (int step = 5; step < 39; step += 4)
        assert_lacks(GPU("--out=cut", "--resume", formatted("--steps=%d", step)).out, "note");
    assert_status(GPU("--out=cut", "--resume"), 0);
    assert_same_run("whole", "cut");

    assert_status(GPU("--out=moved", "--log-every=3", "--steps=7"), 0);
    assert_contains(TOY("--out=moved", "--resume", "--steps=18").out, "from a GPU to the CPU");
    assert_string_equal(stored("moved", "tiles"), "(missing)");
    assert_string_equal(stored("moved", "threads"), "2");
    assert_contains(GPU("--out=moved", "--resume").out, "from the CPU to a GPU");
    assert_same_results("whole", "moved");
}

static void signals_and_divergence_leave_a_good_checkpoint(void **state) {
    (void)state;
    assert_status(GPU("--out=whole"), 0);
    assert_status(GPU_WITH("TOY=sigint", "--out=a"), 128 + SIGINT);
    assert_refused(GPU_WITH("TOY=nan-loss", "--out=b"), 1, "diverged at step 20");
    assert_string_equal(stored("b", "step"), "13");
    for (const char *const *run = STRINGS("a", "b"); *run; run++) {
        assert_status(GPU("--resume", "--out", *run), 0);
        assert_same_run("whole", *run);
    }
}

static void tuning_changes_nothing_but_the_tiles_and_is_kept(void **state) {
    (void)state;
    assert_status(GPU_WITH("GRADCC_VARIANT=2", "--out=forced"), 0);
    Outcome tuned = TUNE("--out=tuned");
    assert_status(tuned, 0);
    assert_contains(tuned.out, "saved the fastest tiles in cache/tuning/ae-simulated-sm-90");
    assert_int_equal(count_entries("cache/tuning"), 1);
    assert_same_run("forced", "tuned");
    assert_contains(GPU("--out=later").out, "using the tiles that --tune left in cache/");
    assert_same_run("forced", "later");

    assert_status(GPU_WITH("GRADCC_SIM_ARCH=sm_80", "--out=other-gpu"), 0);
    assert_string_equal(stored("other-gpu", "tiles"), "ae:0000");
    assert_status(GPU_WITH("TOY=rebuilt", "--out=other-program"), 0);
    assert_string_equal(stored("other-program", "tiles"), "be:0000");
}

static void a_run_keeps_its_tiles_unless_it_is_tuned(void **state) {
    (void)state;
    assert_status(GPU("--out=whole"), 0);
    for (const char *const *run = STRINGS("kept", "retuned", "rebuilt"); *run; run++)
        assert_status(GPU("--out", *run, "--steps=17"), 0);
    assert_contains(TUNE("--out=retuned", "--resume").out, "other kernels or tiles");
    assert_string_equal(stored("retuned", "tiles"), "ae:0200");
    assert_lacks(GPU("--out=kept", "--resume").out, "tiles");
    assert_same_run("whole", "kept");
    assert_contains(GPU_WITH("TOY=rebuilt", "--out=rebuilt", "--resume").out, "other kernels");
}

static void tuning_copes_with_little_data_and_a_bad_cache(void **state) {
    (void)state;
    write_idx_dataset("short", "", 3, 3, 10);
    Outcome tuned = TUNE("--out=a", "--data=short", "--steps=0", "--json");
    assert_status(tuned, 0);
    assert_string_equal(tuned.out, "");
    const char *file = "cache/tuning/ae-simulated-sm-90--sm-90-";
    assert_string_equal(read_text(file), "ae:0200\n");
    for (const char *const *text = STRINGS("", "ae:0300\n", "ae:02\n", "be:0200\n"); *text;
         text++) {
        write_text(file, *text);
        Outcome scored = GPU("eval");
        assert_status(scored, 0);
        assert_contains(scored.out, "note: cannot use the tiles");
    }
    assert_refused(GPU_WITH("GRADCC_CACHE=counters", "--tune", "--out=b"), 1, "cannot create");
    assert_refused(GPU_WITH("GRADCC_VARIANT=1", "--tune", "--out=b"), 1, "nothing to choose");
    assert_false(file_exists("b"));
}

static void each_target_refuses_the_others_options(void **state) {
    (void)state;
    assert_refused(GPU("--threads=2"), 2, "--threads does not apply to a program built for a GPU");
    assert_refused(TOY("--tune"), 2, "--tune does not apply to a program built for the CPU");
    assert_refused(GPU("eval", "--tune"), 2, "--tune does not apply to eval");
    assert_contains(GPU("--help").out, "--tune");
    assert_lacks(GPU("--help").out, "--threads");
    assert_lacks(TOY("--help").out, "--tune");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROJECT_TEST(a_run_is_the_cpus_to_the_bit),
        PROJECT_TEST(long_epochs_need_few_graphs_waits_and_copies),
        PROJECT_TEST(data_that_does_not_fit_is_streamed),
        PROJECT_TEST(a_model_that_does_not_fit_is_refused_before_any_file),
        PROJECT_TEST(a_machine_that_cannot_run_it_is_told_why),
        PROJECT_TEST(any_call_may_fail),
        PROJECT_TEST(a_variant_runs_only_where_its_shared_memory_fits),
        PROJECT_TEST(a_run_resumes_exactly_and_on_either_target),
        PROJECT_TEST(signals_and_divergence_leave_a_good_checkpoint),
        PROJECT_TEST(tuning_changes_nothing_but_the_tiles_and_is_kept),
        PROJECT_TEST(a_run_keeps_its_tiles_unless_it_is_tuned),
        PROJECT_TEST(tuning_copes_with_little_data_and_a_bad_cache),
        PROJECT_TEST(each_target_refuses_the_others_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
