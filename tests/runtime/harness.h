// Runs the program of toy.c in a scratch folder. Its data is 100 training samples, which make 13
// steps an epoch, and 30 test samples.
#ifndef GRADCC_TESTS_RUNTIME_HARNESS_H
#define GRADCC_TESTS_RUNTIME_HARNESS_H

#include "tests/support/support.h"

#include <jansson.h>

// A cmocka set-up: moves to a new folder that holds the data.
int enter_project(void **state);
#define PROJECT_TEST(test) cmocka_unit_test_setup(test, enter_project)

Invocation toy_invocation(const char *variant, const char *const *arguments);
#define TOY_AS(variant, ...) run_program(toy_invocation(variant, STRINGS(__VA_ARGS__)))
#define TOY(...) TOY_AS("", __VA_ARGS__)

#define assert_refused(outcome, status, part)                                                      \
    check_refused(outcome, status, part, __FILE__, __LINE__)
void check_refused(Outcome outcome, int status, const char *part, const char *file, int line);

// The rows of JSON lines whose "event" is `event`, or all of them if it is null. Free the array.
json_t *parse_rows(const char *text, const char *event);
json_t *read_metrics(const char *run, const char *event);
double number_in(const json_t *rows, size_t row, const char *key);

// Of the run's checkpoint.
const char *stored(const char *run, const char *key);

// The weights, and the metrics but for their times.
void assert_same_results(const char *run, const char *other);
// The checkpoint too.
void assert_same_run(const char *run, const char *other);

#endif
