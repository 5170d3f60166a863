// Input that is too deep, too large or damaged gets a tree or one clear error, and never a crash.
#include "tests/syntax/parsing.h"

#include <string.h>

static Arena arena;

static const char *repeated(const char *text, int count) {
    Text out = {.arena = &arena};
    for (int i = 0; i < count; i++)
        text_puts(&out, text);
    return text_string(&out);
}

// `head`, then `before` and `after` many times around `middle`.
typedef struct {
    const char *head, *before, *middle, *after;
    int allowed;
} Nest;

static const char *parse_nest(Nest nest, int count) {
    return parsed(AS_MODULE,
                  arena_printf(&arena, "%s%s%s%s", nest.head, repeated(nest.before, count),
                               nest.middle, repeated(nest.after, count)));
}

static void deep_code_is_refused(void **state) {
    (void)state;
    enum { CHAIN = MAX_SYNTAX_DEPTH - 10 };
    static const Nest nests[] = {
        {"", "(", "a", ")", MAX_BRACKET_DEPTH},
        {"", "f(k=", "a", ")", MAX_BRACKET_DEPTH},
        {"", "f'{", "a", "}'", MAX_FSTRING_DEPTH},
        {"", "-", "a", "", CHAIN},
        {"", "not ", "a", "", CHAIN},
        {"", "a ** ", "a", "", CHAIN},
        {"", "lambda: ", "a", "", CHAIN},
        {"", "lambda a=", "a", ": a", CHAIN},
        {"", "a if b else ", "a", "", CHAIN},
        {"", "", "a", " + a", CHAIN},
        {"", "", "a", ".b", CHAIN},
        {"", "", "a", "()", CHAIN},
        {"", "", "a", "[0]", CHAIN},
        {"", "(", "a", ".b.b.b.b.b.b.b.b.b.b)", CHAIN / 10},
        {"if a: b\n", "elif a: b\n", "", "", CHAIN},
        {"match a:\n case a", ".b", ": c", "", CHAIN},
    };
    for (int i = 0; i < COUNT_OF(nests); i++) {
        assert_lacks(parse_nest(nests[i], nests[i].allowed), "error");
        assert_contains(parse_nest(nests[i], nests[i].allowed + 11), "deeper than the limit");
        assert_contains(parse_nest(nests[i], 50000), "deeper than the limit");
    }
}

static const char *parse_blocks(int depth) {
    Text text = {.arena = &arena};
    for (int level = 0; level <= depth; level++)
        text_printf(&text, "%*s%s\n", level, "", level < depth ? "if a:" : "b");
    return parsed(AS_MODULE, text_string(&text));
}

static void deep_blocks_are_refused(void **state) {
    (void)state;
    assert_lacks(parse_blocks(MAX_INDENT_DEPTH), "error");
    assert_contains(parse_blocks(MAX_INDENT_DEPTH + 1), "deeper than the limit");
}

static void long_flat_code_is_accepted(void **state) {
    (void)state;
    static const Nest runs[] = {
        {"", "a, ", "a", "", 0},     {"", "a and ", "a", "", 0}, {"", "a < ", "a", "", 0},
        {"", "a = ", "a", "", 0},    {"", "a\n", "", "", 0},     {"", "f'{a}' ", "", "", 0},
        {"f(", "**a, ", ")", "", 0},
    };
    for (int i = 0; i < COUNT_OF(runs); i++)
        assert_lacks(parse_nest(runs[i], 20000), "error");
}

static void a_huge_file_is_refused(void **state) {
    (void)state;
    const char *path = path_in(temp_folder(), "net.py");
    const char *comment = repeated("#", MAX_SOURCE_BYTES + 1);
    assert_string_equal(parsed(AS_PATH, write_bytes(path, comment, MAX_SOURCE_BYTES)), "");
    assert_contains(parsed(AS_PATH, write_text(path, comment)), "larger than the limit of 4 MiB");
}

static const char *const samples[] = {
    "@d\nclass Net[T](nn.Module, k=1):\n"
    "    async def f(self, a, /, b: int = 0x1F, *c, d=1e-3, **e) -> T:\n"
    "        return self.fc(x[:, 1:-1], *a, k=[i for i in b if i]) ** -2\n",
    "from . import (a as b, c)\nwhile a is not b:\n\ttry: del a[0]; break\n"
    "\texcept* E as e: raise e from None\n\tfinally: x: T = {**a, 1: lambda: (yield)}\n",
    "match a, b:\n  case [1 | -2j, *r] if (c := r): pass\n  case {'k': A(b, c=_) as d, **e}: ...\n",
    "with (a as b, c): é += f'{x!r:>{w}} \\N{EN DASH} {{{f\"{y = }\"}' '''\\u00e9\n''' \\\n  "
    "r'\\''\n",
};

static uint32_t random_below(uint32_t limit) {
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(seed >> 33) % limit;
}

// Replaces a few bytes with a few from any sample.
static const char *mutated(const char *text) {
    const char *donor = samples[random_below(COUNT_OF(samples))];
    uint32_t length = (uint32_t)strlen(text), cut = random_below(length + 1);
    uint32_t resume = cut + random_below(random_below(8) ? 4 : length + 1);
    const char *graft = donor + random_below((uint32_t)strlen(donor));
    return arena_printf(&arena, "%.*s%.*s%s", (int)cut, text, (int)random_below(5), graft,
                        resume < length ? text + resume : "");
}

static void damaged_code_gives_a_tree_or_one_placed_error(void **state) {
    (void)state;
    enum { TRIALS = 4000 };
    for (int i = 0; i < COUNT_OF(samples); i++)
        assert_lacks(parsed(AS_MODULE, samples[i]), "error");
    int refused = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const char *text = mutated(samples[trial % COUNT_OF(samples)]);
        const char *result = parsed(AS_MODULE, random_below(2) ? mutated(text) : text);
        const char *error = strstr(result, ": error: ");
        if (!error)
            continue;
        refused++;
        assert_ptr_equal(strstr(result, "t.py:"), result);
        assert_contains(error, "^");
        assert_lacks(error + 1, ": error: ");
    }
    assert_in_range(refused, TRIALS / 2, TRIALS - TRIALS / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_code_is_refused),
        cmocka_unit_test(deep_blocks_are_refused),
        cmocka_unit_test(long_flat_code_is_accepted),
        cmocka_unit_test(a_huge_file_is_refused),
        cmocka_unit_test(damaged_code_gives_a_tree_or_one_placed_error),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_release(&arena);
    return failures;
}
