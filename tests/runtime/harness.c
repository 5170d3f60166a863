#include "harness.h"

#include "runtime/io/safetensors.h"

#include <string.h>
#include <unistd.h>

int enter_project(void **state) {
    (void)state;
    assert_int_equal(chdir(temp_folder()), 0);
    write_idx_dataset("data/MNIST/raw", ".gz", 100, 30, 10);
    return 0;
}

Invocation toy_invocation(const char *variant, const char *const *arguments) {
    static const char *words[24] = {TOY_PROGRAM};
    static const char *environment[] = {NULL, "OMP_NUM_THREADS=2", "TERM=xterm", NULL};
    for (int i = 0; (words[i + 1] = arguments[i]); i++)
        assert_in_range(i, 0, 21);
    environment[0] = formatted("TOY=%s", variant);
    return (Invocation){.arguments = words, .environment = environment};
}

void check_refused(Outcome outcome, int status, const char *part, const char *file, int line) {
    check_status(outcome, status, file, line);
    check_contains(outcome.err, part, true, file, line);
}

json_t *parse_rows(const char *text, const char *event) {
    json_t *rows = json_array();
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        json_t *row = json_loadb(text, (size_t)(end - text), 0, NULL);
        assert_true(json_is_object(row));
        if (!event || strcmp(json_string_value(json_object_get(row, "event")), event) == 0)
            json_array_append(rows, row);
        json_decref(row);
    }
    assert_string_equal(text, "");
    return rows;
}

json_t *read_metrics(const char *run, const char *event) {
    return parse_rows(read_text(path_in(run, "metrics.jsonl")), event);
}

double number_in(const json_t *rows, size_t row, const char *key) {
    const json_t *value = json_object_get(json_array_get(rows, row), key);
    assert_true(json_is_number(value));
    return json_number_value(value);
}

const char *stored(const char *run, const char *key) {
    GcSafetensors reader;
    GcError error;
    assert_true(gc_safetensors_open(&reader, path_in(run, "checkpoint.safetensors"), &error));
    const char *value = gc_safetensors_metadata(&reader, key);
    value = formatted("%s", value ? value : "(missing)");
    gc_safetensors_close(&reader);
    return value;
}

static void assert_same_file(const char *run, const char *other, const char *name) {
    assert_true(same_contents(path_in(run, name), path_in(other, name)));
}

void assert_same_results(const char *run, const char *other) {
    assert_same_file(run, other, "model.safetensors");
    json_t *rows = read_metrics(run, NULL), *other_rows = read_metrics(other, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_del(json_array_get(rows, i), "train_seconds");
        json_object_del(json_array_get(other_rows, i), "train_seconds");
    }
    assert_true(json_equal(rows, other_rows));
    json_decref(rows);
    json_decref(other_rows);
}

void assert_same_run(const char *run, const char *other) {
    assert_same_results(run, other);
    assert_same_file(run, other, "checkpoint.safetensors");
    if (strcmp(stored(run, "best_epoch"), "0") != 0)
        assert_same_file(run, other, "best.safetensors");
}
