// docs/supported.md names all that the compiler has, and nothing else.
#include "tests/frontend/reading.h"

#include "frontend/torch/ops.h"

#include <string.h>

// Each holds names between spaces.
typedef struct {
    const char *defined, *listed, *denied;
} Names;

static bool has(const char *names, const char *name) {
    return strstr(names, formatted(" %s ", name)) != NULL;
}

// The quoted names in the second cell of the rows of tables of names, from `text` up to `end`.
static const char *second_cells(const char *text, const char *end) {
    const char *names = " ";
    bool is_of_names = false;
    for (const char *line = text; line && line < end; line = strchr(line + 1, '\n')) {
        is_of_names = !strncmp(line, "\n| topic |", 10) || (is_of_names && line[1] == '|');
        const char *cell = is_of_names ? strchr(line + 2, '|') + 1 : "";
        for (; !strncmp(cell, " `", 2); cell = strchr(cell + 2, '`') + 1)
            names = formatted("%s%.*s ", names, (int)strcspn(cell + 2, "`"), cell + 2);
    }
    return names;
}

static const char *with_keys(const char *names, const Dict *dict, ValueKind other_kind) {
    FOR_EACH_ENTRY(entry, dict)
    if (entry.key.text[0] != '_' &&
        (entry.value.kind == VALUE_NATIVE || entry.value.kind == other_kind))
        names = formatted("%s%s ", names, entry.key.text);
    return names;
}

static void find_defined(Session *session, void *argument) {
    static const char *const modules[] = {"torch.nn", "torch.nn.functional", "torch.nn.init",
                                          "torch.optim", "torch.optim.lr_scheduler"};
    Python *py = py_create(session);
    torch_install(py, false);
    const char *names = with_keys(" ", py_native_module(py, "torch"), VALUE_NATIVE);
    names = with_keys(names, torch_of(py)->tensor->attributes, VALUE_NATIVE);
    for (int at = 0; at < COUNT_OF(modules); at++)
        names = with_keys(names, py_native_module(py, modules[at]), VALUE_CLASS);
    for (const Composite *row = torch_composites; row->place; row++)
        if (strncmp(row->place, "einops", 6) != 0)
            names = formatted("%s%s ", names, row->names);
    ((Names *)argument)->defined = names;
}

static bool is_documented(const Names *names, const char *name) {
    // The page has these in its prose, or another page has them.
    static const char elsewhere[] = " FloatTensor LongTensor IntTensor BoolTensor Function compile "
                                    "manual_seed Optimizer LRScheduler ";
    int length = (int)strlen(name);
    const char *twin =
        name[length - 1] == '_' ? formatted("%.*s", length - 1, name) : formatted("%s_", name);
    return has(names->listed, name) || has(names->listed, twin) || has(elsewhere, name);
}

static bool is_defined(const Names *names, const char *name) {
    return has(names->defined, name);
}

static const char *those_that(const Names *names, const char *among,
                              bool (*test)(const Names *, const char *), bool answer) {
    const char *found = "";
    for (const char *at = among + 1; *at; at = strchr(at, ' ') + 1) {
        const char *name = formatted("%.*s", (int)strcspn(at, " "), at);
        found = test(names, name) == answer ? formatted("%s %s", found, name) : found;
    }
    return found;
}

static void the_page_matches_the_tables(void **state) {
    (void)state;
    const char *page = read_text(GRADCC_SOURCE_DIR "/docs/supported.md");
    const char *rest = strstr(page, "\n## Not supported");
    assert_non_null(rest);
    Names names = {NULL, second_cells(page, rest), second_cells(rest, rest + strlen(rest))};
    Session *session = session_create();
    assert_true(session_try(session, find_defined, &names));
    session_destroy(session);
    assert_true(has(names.listed, "Conv2d") && has(names.denied, "Conv3d"));
    assert_string_equal(those_that(&names, names.defined, is_documented, false), "");
    assert_string_equal(those_that(&names, names.listed, is_defined, false), "");
    assert_string_equal(those_that(&names, names.denied, is_defined, true), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_page_matches_the_tables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
