// The table of options, and all that must follow it: the parser, the docs, and what is installed.
#include "driver/options.h"
#include "tests/driver/fixture.h"

#include <string.h>

static const char *installed(const char *path) {
    static const char *prefix;
    if (!prefix) {
        prefix = temp_folder();
        assert_status(RUN(CMAKE_PROGRAM, "--install", GRADCC_BUILD_DIR, "--prefix", prefix), 0);
    }
    return path_in(prefix, path);
}

static void the_docs_and_the_manual_name_every_command_and_option(void **state) {
    (void)state;
    const char *docs = read_text(GRADCC_SOURCE_DIR "/docs/compiler.md");
    const char *manual =
        RUN("sh", "-c", "gzip -dc \"$0\" | tr -d '\\\\'", installed("share/man/man1/gradcc.1.gz"))
            .out;
    for (int command = 0; command < COMMAND_COUNT; command++) {
        assert_contains(docs, formatted("`gradcc %s ", command_table[command].name));
        assert_contains(manual, formatted("gradcc %s ", command_table[command].name));
    }
    for (int option = 0; option < OPTION_COUNT; option++) {
        assert_contains(docs, formatted("`%s", option_table[option].name));
        assert_contains(manual, formatted("fB%s", option_table[option].name));
    }
    for (const Term *variable = environment_variables; variable->name; variable++)
        assert_contains(docs, formatted("`%s`", variable->name));
}

// The words end with the one that is being typed.
static const char *completions(const char *words) {
    const char *script = formatted("source \"$0\"; COMP_WORDS=(gradcc %s); "
                                   "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gradcc; "
                                   "echo -n \"${COMPREPLY[*]}\"",
                                   words);
    Outcome outcome =
        RUN("bash", "-c", script, installed("share/bash-completion/completions/gradcc"));
    assert_string_equal(outcome.err, "");
    return outcome.out;
}

static void bash_completes_commands_options_and_values(void **state) {
    (void)state;
    assert_string_equal(completions("b"), "bench build");
    assert_string_equal(completions("data s"), "show stats");
    assert_string_equal(completions("inspect m.py --k"), "--kernel");
    assert_string_equal(completions("build m.py --k"), "");
    assert_string_equal(completions("data stats --la"), "--label");
    assert_string_equal(completions("run m.py --target cuda"), "cuda cuda-sim");
    assert_string_equal(completions("run m.py --precision = b"), "bf16");
    assert_string_equal(completions("run m.py -- --ta"), "");
    assert_string_equal(completions("run '' ''"), "");
}

static void the_listed_cpus_are_those_that_it_takes(void **state) {
    (void)state;
    Arena arena = {0};
    Choices choices = option_choices(&arena, OPTION_CPU);
    Text listed = {.arena = &arena};
    FOR_EACH (choice, choices)
        text_printf(&listed, "%s%s", choice_at ? ", " : "", choice);
    assert_contains(GRADCC("check", CNN_FILE, "--cpu=z80").err,
                    formatted("takes %s\n", text_string(&listed)));
    arena_release(&arena);
}

static void script_args_are_split_as_a_shell_would(void **state) {
    (void)state;
    Session *session = session_create();
    char *arguments[] = {"check",
                         "m.py",
                         "--script-args",
                         "--name 'a b'\t\"c\\\"d\" e\\ f '' $HOME *",
                         "--script-args=-x",
                         NULL};
    Options options = parse_options(session, arguments);
    const char *const expected[] = {"--name", "a b", "c\"d", "e f", "", "$HOME", "*", "-x"};
    assert_int_equal(options.frontend.script_args.count, COUNT_OF(expected));
    for (int i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(options.frontend.script_args.items[i], expected[i]);
    session_destroy(session);
}

static void options_that_would_be_ignored_are_refused(void **state) {
    (void)state;
    const char *const *const cases[] = {
        STRINGS("never closed", "check", CNN_FILE, "--script-args", "'a"),
        STRINGS("--ir does not go with --json", "inspect", CNN_FILE, "--ir=trace", "--json"),
        STRINGS("--asm needs", "inspect", CNN_FILE, "--asm", "--target=cuda-sim"),
        STRINGS("--no-fuse", "bench", CNN_FILE, "--no-fuse", "--json"),
        STRINGS("--epochs does not apply to bench", "bench", CNN_FILE, "--", "--epochs=2"),
        STRINGS("--name needs --library", "emit", CNN_FILE, "--name=a", "-o=b"),
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Outcome outcome = GRADCC(cases[i][1], cases[i][2], cases[i][3], cases[i][4]);
        assert_status(outcome, 2);
        assert_contains(outcome.err, cases[i][0]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_docs_and_the_manual_name_every_command_and_option),
        cmocka_unit_test(bash_completes_commands_options_and_values),
        cmocka_unit_test(the_listed_cpus_are_those_that_it_takes),
        cmocka_unit_test(script_args_are_split_as_a_shell_would),
        cmocka_unit_test(options_that_would_be_ignored_are_refused),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
