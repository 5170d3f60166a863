#define _DEFAULT_SOURCE
#include "runtime/program/curves.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_POINTS = 1024, MOST_FIELDS = 8 };

static const char *const STEP_FIELDS[MOST_FIELDS] = {"step", "loss", "lr"};
static const char *const EPOCH_FIELDS[MOST_FIELDS] = {
    "epoch",         "train_loss",  "test_loss",  "train_accuracy",
    "test_accuracy", "train_error", "test_error", "train_seconds"};

typedef struct {
    const char *const *fields;
    int64_t count, rows_per_point;
    double sums[MOST_POINTS][MOST_FIELDS]; // NaN where a row had no such number
    json_t *last;
} Curves;

static void halve(Curves *curves) {
    for (size_t point = 0; point < MOST_POINTS; point++)
        for (int f = 0; f < MOST_FIELDS; f++)
            curves->sums[point][f] = 2 * point < MOST_POINTS ? curves->sums[2 * point][f] +
                                                                   curves->sums[2 * point + 1][f]
                                                             : 0;
    curves->rows_per_point *= 2;
}

static void add_row(Curves *curves, json_t *row) {
    if (curves->count == MOST_POINTS * curves->rows_per_point)
        halve(curves);
    double *sums = curves->sums[curves->count++ / curves->rows_per_point];
    for (int f = 0; f < MOST_FIELDS && curves->fields[f]; f++) {
        const json_t *value = json_object_get(row, curves->fields[f]);
        sums[f] += json_is_number(value) ? json_number_value(value) : NAN;
    }
    json_decref(curves->last);
    curves->last = json_incref(row);
}

// Takes `last` with it.
static json_t *finish(const Curves *curves) {
    json_t *points = json_object();
    int64_t each = curves->rows_per_point;
    for (int f = 0; f < MOST_FIELDS && curves->fields[f]; f++) {
        json_t *means = json_array();
        for (int64_t left = curves->count, point = 0; left > 0; left -= each, point++) {
            json_t *mean = json_real(curves->sums[point][f] / (double)(left < each ? left : each));
            json_array_append_new(means, mean ? mean : json_null());
        }
        json_object_set_new(points, curves->fields[f], means);
    }
    return json_pack("{s:o, s:I, s:I, s:o?}", "points", points, "rows", (json_int_t)each, "count",
                     (json_int_t)curves->count, "last", curves->last);
}

static json_t *read_rows(FILE *file, Curves *steps, Curves *epochs) {
    steps->fields = STEP_FIELDS;
    epochs->fields = EPOCH_FIELDS;
    steps->rows_per_point = epochs->rows_per_point = 1;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;) {
        json_t *row = json_loadb(line, (size_t)length, 0, NULL);
        const char *event = json_string_value(json_object_get(row, "event"));
        if (event && strcmp(event, "step") == 0)
            add_row(steps, row);
        if (event && strcmp(event, "epoch") == 0)
            add_row(epochs, row);
        json_decref(row);
    }
    free(line);
    return json_pack("{s:o, s:o}", "step", finish(steps), "epoch", finish(epochs));
}

json_t *gc_read_curves(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        return NULL;
    Curves *both = calloc(2, sizeof *both);
    json_t *curves = both ? read_rows(file, &both[0], &both[1]) : NULL;
    free(both);
    fclose(file);
    return curves;
}
