// `build`, `run`, the cache, and the installed gradcc.
#include "tests/driver/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

enum { HOUR = 60 * 60, MIB = 1024 * 1024 };

// A compiler that logs each call that makes a file, and takes its version from the environment.
static const char *write_logging_compiler(const char *path) {
    write_text(path, "#!/bin/sh\n"
                     "[ \"$1\" = --version ] && exec echo \"$VERSION\"\n"
                     "case \"$*\" in *' -o '*) echo \"$@\" >> \"$LOG\"; esac\n"
                     "exec cc \"$@\"\n");
    assert_int_equal(chmod(path, 0700), 0);
    return path;
}

// Two build the same model, and one another.
static void concurrent_cold_builds_compile_the_runtime_once_and_leave_no_scratch(void **state) {
    (void)state;
    const char *folder = temp_folder(), *cache = temp_folder();
    const char *model = write_model(path_in(folder, "net.py")), *log = path_in(folder, "log");
    const char *const *environment =
        STRINGS(formatted("CC=%s", write_logging_compiler(path_in(folder, "cc"))), "CFLAGS=-O0",
                formatted("LOG=%s", log), formatted("GRADCC_CACHE=%s", cache));
    Child builds[3];
    for (int at = 0; at < COUNT_OF(builds); at++)
        builds[at] = start_program((Invocation){STRINGS(GRADCC_PROGRAM, "build", model, "-o",
                                                        formatted("%s/%d", folder, at), "--set",
                                                        at ? "width=16" : "width=17"),
                                                environment, NULL});
    for (int at = 0; at < COUNT_OF(builds); at++) {
        Outcome built = finish_program(builds[at]);
        assert_status(built, 0);
        assert_string_equal(built.err, "");
        assert_learns(formatted("%s/%d", folder, at));
    }
    assert_false(same_contents(path_in(folder, "0"), path_in(folder, "1")));
    assert_int_equal(occurrences(read_text(log), " runtime/program/main.c"), 1);
    assert_lacks(RUN("ls", "-A", path_in(cache, "builds")).out, ".gradcc");
}

// The compiler calls that one build makes.
static const char *logged_build(const char *folder, const char *variable, const char *option) {
    const char *log = write_text(path_in(folder, "log"), "");
    const char *const *environment = STRINGS(formatted("CC=%s/cc", folder), "VERSION=1",
                                             formatted("LOG=%s", log), "CFLAGS=-O0", variable);
    assert_status(GRADCC_WITH(environment, "build", path_in(folder, "net.py"), "-o",
                              path_in(folder, "train"), option),
                  0);
    return read_text(log);
}

static void the_cache_serves_only_what_is_unchanged(void **state) {
    (void)state;
    const char *folder = temp_folder();
    write_logging_compiler(path_in(folder, "cc"));
    const char *model = write_model(path_in(folder, "net.py"));
    const char *source = formatted("%s\nfrom sizes import epochs\n", read_text(model));
    write_text(model, source);
    write_text(path_in(folder, "sizes.py"), "epochs = 4\n");

    assert_contains(logged_build(folder, NULL, NULL), " runtime/program/main.c");
    assert_string_equal(logged_build(folder, NULL, NULL), "");

    write_text(path_in(folder, "sizes.py"), "epochs = 5\n");
    const char *after_import = logged_build(folder, NULL, NULL);
    assert_contains(after_import, " model.c");
    assert_lacks(after_import, " runtime/");
    assert_contains(RUN(path_in(folder, "train"), "--help").out, "epochs 5");

    assert_contains(logged_build(folder, NULL, "--no-fuse"), " step.c");
    const char *relinked = logged_build(folder, "LDLIBS=-lc", NULL);
    assert_contains(relinked, " -lc");
    assert_lacks(relinked, " runtime/");
    assert_contains(logged_build(folder, "VERSION=2", NULL), " runtime/program/main.c");
    assert_contains(logged_build(folder, "CFLAGS=-O0 -DTRACER", NULL), "-DTRACER");
    assert_string_equal(logged_build(folder, NULL, NULL), "");
}

// Another gradcc with the same version number: its runtime differs in one word.
static void the_cache_serves_nothing_of_another_gradcc_s(void **state) {
    (void)state;
    const char *folder = temp_folder(), *program = path_in(folder, "train");
    const char *model = write_model(path_in(folder, "net.py"));
    assert_status(GRADCC("build", model, "-o", program), 0);
    size_t size;
    const char *bytes = read_bytes(GRADCC_PROGRAM, &size), word[] = "nothing to resume";
    for (char *at; (at = memmem(bytes, size, word, strlen(word)));)
        *at = 'N';
    const char *other = write_bytes(path_in(folder, "gradcc"), bytes, size);
    assert_int_equal(chmod(other, 0700), 0);
    assert_status(RUN(other, "build", model, "-o", program), 0);
    assert_contains(RUN(program, "--resume", "--out", path_in(folder, "none")).err,
                    "Nothing to resume");
}

static const char *write_aged(const char *path, off_t bytes, time_t age) {
    write_text(path, "");
    assert_int_equal(truncate(path, bytes), 0);
    time_t then = time(NULL) - age;
    assert_int_equal(utime(path, &(struct utimbuf){then, then}), 0);
    return path;
}

static void the_cache_drops_its_oldest_entries_and_nothing_else(void **state) {
    (void)state;
    const char *builds = path_in(getenv("GRADCC_CACHE"), "builds");
    const char *newer = write_aged(formatted("%s/%064d", builds, 1), 1500 * MIB, HOUR);
    const char *older = write_aged(formatted("%s/%064d", builds, 2), 1500 * MIB, 2 * HOUR);
    const char *foreign = write_aged(path_in(builds, "thesis.pdf"), 300 * MIB, 99 * HOUR);
    const char *abandoned = write_aged(path_in(builds, ".gradcc-part-aaaaaa"), 1, 99 * HOUR);
    const char *under_way = write_aged(path_in(builds, ".gradcc-part-bbbbbb"), 1, HOUR);
    const char *folder = temp_folder();
    assert_status(GRADCC("build", write_model(path_in(folder, "net.py")), "--set", "width=5", "-o",
                         path_in(folder, "train")),
                  0);
    assert_true(file_exists(newer) && file_exists(foreign) && file_exists(under_way));
    assert_false(file_exists(older) || file_exists(abandoned));
}

static void the_installed_program_works_with_odd_paths(void **state) {
    (void)state;
    const char *prefix = temp_folder(), *folder = temp_folder();
    assert_status(RUN(CMAKE_PROGRAM, "--install", GRADCC_BUILD_DIR, "--prefix", prefix), 0);
    assert_true(file_exists(path_in(prefix, "share/doc/gradcc/docs/../models/scripts")));
    const char *odd = "a b#$(x)%:;'\"*한글";
    const char *model = write_model(formatted("%s/%s/%s.py", folder, odd, odd));
    const char *program = formatted("%s/bin/%s", odd, odd);
    Outcome built = run_program((Invocation){
        STRINGS(path_in(prefix, "bin/gradcc"), "build", model, "-o", program),
        // The flag is what `make -n` would hand down.
        STRINGS("GRADCC_CACHE", formatted("XDG_CACHE_HOME=%s/%s", folder, odd), "MAKEFLAGS=n"),
        folder});
    assert_status(built, 0);
    assert_learns(path_in(folder, program));
    assert_true(count_entries(formatted("%s/%s/gradcc/builds", folder, odd)) > 0);
    assert_int_equal(count_entries(folder), 1);
}

static void build_replaces_a_program_but_no_other_file(void **state) {
    (void)state;
    const char *folder = temp_folder();
    const char *model = write_model(path_in(folder, "net.py"));
    const char *program = write_text(path_in(folder, "train"), "");
    assert_status(GRADCC("build", model, "-o", program), 0);
    assert_contains(GRADCC("build", model, "-o", program).out, "(cached)");
    for (const char *const *taken = STRINGS(model, folder); *taken; taken++) {
        Outcome refused = GRADCC("build", model, "-o", *taken);
        assert_status(refused, 1);
        assert_contains(refused.err, "is not a program");
    }
    assert_contains(read_text(model), "class Net");
}

static void a_static_program_needs_no_libraries_and_checks_its_cpu(void **state) {
    (void)state;
    const char *folder = temp_folder();
    const char *program = path_in(folder, "train");
    assert_status(
        GRADCC("build", write_model(path_in(folder, "net.py")), "--static", "-o", program), 0);
    assert_contains(RUN("env", "LC_ALL=C", "readelf", "-d", program).out, "no dynamic section");
    assert_learns(program);
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || RUN("sh", "-c", "command -v qemu-x86_64").status) {
        print_message("skipped the older CPU: needs AVX2 and qemu-user\n");
        skip();
    }
    Outcome on_older_cpu = RUN("qemu-x86_64", "-cpu", "Nehalem", program);
    assert_status(on_older_cpu, 1);
    assert_contains(on_older_cpu.err, "which this CPU lacks");
    assert_contains(on_older_cpu.err, "--cpu");
#endif
}

static void a_broken_toolchain_is_named_and_writes_nothing(void **state) {
    (void)state;
    const char *model = write_model(path_in(temp_folder(), "net.py"));
    const char *folder = temp_folder();
    const char *const cases[][2] = {
        {"CC=no-such-compiler", "cannot run the C compiler"},
        {"CFLAGS=--no-such-flag", "no-such-flag"},
        {formatted("PATH=%s", folder), "cannot run make"},
        {formatted("GRADCC_CACHE=%s", model), "GRADCC_CACHE"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Outcome failed =
            GRADCC_WITH(STRINGS(cases[at][0]), "build", model, "-o", path_in(folder, "train"));
        assert_status(failed, 1);
        assert_contains(failed.err, cases[at][1]);
        assert_int_equal(count_entries(folder), 0);
    }
}

static void run_hands_over_its_arguments_output_and_status(void **state) {
    (void)state;
    const char *folder = temp_folder();
    write_model(path_in(folder, "net.py"));
    Outcome scored =
        GRADCC_IN(folder, "run", "net.py", "--", "eval", "--json", "--data", small_dataset());
    assert_status(scored, 0);
    assert_int_equal(scored.out[0], '{');
    assert_contains(scored.err, "net.py: Net");
    assert_contains(GRADCC_IN(folder, "run", "net.py", "--", "--help").out, "--resume");
    assert_status(GRADCC_IN(folder, "run", "net.py", "--", "--no-such-option"), 2);
    assert_status(GRADCC_IN(folder, "run", "net.py", "--", "--data=absent"), 1);
    assert_false(file_exists(path_in(folder, "data")));
}

static void run_downloads_only_what_is_missing_and_asked_for(void **state) {
    (void)state;
    const char *folder = temp_folder();
    write_model(path_in(folder, "net.py"));
    Outcome unasked = GRADCC_IN(folder, "run", "net.py", "--set", "download=False");
    assert_status(unasked, 1);
    assert_lacks(unasked.err, "downloading");

    Outcome missing = GRADCC_IN(folder, "run", "net.py");
    assert_status(missing, 1);
    assert_contains(missing.err, formatted("downloading %s/MNIST/raw/", getenv("GRADCC_MIRROR")));

    write_idx_dataset(path_in(folder, "data/MNIST/raw"), ".gz", 40, 20, 28);
    Outcome present = GRADCC_IN(folder, "run", "net.py");
    assert_status(present, 0);
    assert_lacks(present.err, "downloading");
    assert_int_equal(count_entries(path_in(folder, "runs")), 1);
}

static void a_root_may_start_at_the_home_folder(void **state) {
    (void)state;
    const char *home = temp_folder(), *folder = temp_folder();
    write_idx_dataset(path_in(home, "sets/MNIST/raw"), "", 40, 20, 28);
    const char *model = write_model(path_in(temp_folder(), "net.py"));
    Outcome scored = run_program(
        (Invocation){STRINGS(GRADCC_PROGRAM, "run", model, "--set", "root='~/sets'", "--", "eval"),
                     STRINGS(formatted("HOME=%s", home)), folder});
    assert_status(scored, 0);
    assert_int_equal(count_entries(folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concurrent_cold_builds_compile_the_runtime_once_and_leave_no_scratch),
        cmocka_unit_test(the_cache_serves_nothing_of_another_gradcc_s),
        cmocka_unit_test(the_cache_serves_only_what_is_unchanged),
        cmocka_unit_test(the_cache_drops_its_oldest_entries_and_nothing_else),
        cmocka_unit_test(the_installed_program_works_with_odd_paths),
        cmocka_unit_test(build_replaces_a_program_but_no_other_file),
        cmocka_unit_test(a_static_program_needs_no_libraries_and_checks_its_cpu),
        cmocka_unit_test(a_broken_toolchain_is_named_and_writes_nothing),
        cmocka_unit_test(run_hands_over_its_arguments_output_and_status),
        cmocka_unit_test(run_downloads_only_what_is_missing_and_asked_for),
        cmocka_unit_test(a_root_may_start_at_the_home_folder),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
