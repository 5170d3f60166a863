// argparse over --script-args. The expected values are those of CPython's argparse.
#include "tests/script/loops.h"

#include <string.h>

static const char parser[] =
    SETUP "import argparse\np = argparse.ArgumentParser('net', description='')\n"
          "p.add_argument('--lr', '--learning-rate', type=float, default='0.5')\n"
          "p.add_argument('-b', '--batch-size', type=int, default=4, choices=[4, 64])\n"
          "g = p.add_mutually_exclusive_group()\n"
          "g.add_argument('--fast', action='store_true')\n"
          "g.add_argument('--no-save', dest='save', action='store_false')\n"
          "p.add_argument('--amp', action=argparse.BooleanOptionalAction, default=True)\n"
          "p.add_argument('--drops', nargs='+', type=int, default=[1])\n"
          "p.add_argument('--tag', action='append')\n"
          "p.add_argument('-v', action='count')\n"
          "p.add_argument('root', nargs='?', default='here')\n"
          "p.set_defaults(fast=None, extra=2)\n"
          "a = p.parse_args()\n";

// `words` ends with a null.
static Reading read_with(const char *script, const char **words) {
    FrontendOptions options = {.needs_recipe = true, .script_args.items = words};
    while (words[options.script_args.count])
        options.script_args.count++;
    return read_snippet(script, options);
}

static void words_become_values(void **state) {
    (void)state;
    static struct {
        const char *words[8], *values;
    } cases[] = {
        {{0}, "0.5, 4, None, True, True, [1], None, None, 'here', 2"},
        {{"--learning-rate=-1", "-b64", "--fast", "--no-amp", "-v", "-v", "there"},
         "-1.0, 64, True, True, False, [1], None, 2, 'there', 2"},
        {{"--drops", "3", "-4", "--no-s", "--tag", "a", "--tag=b"},
         "0.5, 4, None, False, True, [3, -4], ['a', 'b'], None, 'here', 2"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        must_succeed(read_with(formatted("%sfound = list(vars(a).values())\n"
                                         "assert repr(found) == repr([%s]), found",
                                         parser, cases[at].values),
                               cases[at].words));
}

static void wrong_words_are_refused(void **state) {
    (void)state;
    static struct {
        const char *script, *words[4], *message;
    } cases[] = {
        {parser, {"--rate", "1"}, "does not take --rate"},
        {parser, {"one", "two"}, "does not take two"},
        {parser, {"-b", "5"}, "not among its choices"},
        {parser, {"--lr"}, "too few values"},
        {parser, {"--lr", "high"}, "is not a number"},
        {parser, {"--fast=1"}, "it takes none"},
        {SETUP, {"--lr", "1"}, "does not read its arguments"},
        {"import argparse; p = argparse.ArgumentParser(); p.add_argument('width', type=int)\n"
         "model = nn.Linear(p.parse_args().width, 2)",
         {0},
         "the script needs width; give it with --script-args"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Reading reading = read_with(cases[at].script, cases[at].words);
        if (reading.program || !strstr(reading.messages, cases[at].message))
            fail_msg("no \"%s\" in: %s", cases[at].message, reading.messages);
    }
}

static void sys_argv_has_the_words(void **state) {
    (void)state;
    Reading reading = read_with(SETUP "import sys\nfor epoch in range(int(sys.argv[1])):\n"
                                      " for x, y in train_loader:\n" UPDATE,
                                (const char *[]){"7", NULL});
    assert_int_equal(must_succeed(reading)->recipe.epochs, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_become_values),
        cmocka_unit_test(wrong_words_are_refused),
        cmocka_unit_test(sys_argv_has_the_words),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
