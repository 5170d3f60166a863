#include "runtime/program/predict.h"

#include "runtime/program/evaluate.h"
#include "runtime/program/open_data.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TOP = 3, FLOAT_DIGITS = 9 };

typedef struct {
    double probability;
    int label;
} Guess;

typedef struct {
    const GcModel *model;
    const GcOptions *options;
    GcData data;
    const char *path; // that the samples are rows of, unless each is a file
    Guess *guesses;   // one for each class
    int top;
    bool has_header;
    GcError *error;
} Predictor;

static int likeliest_first(const void *left, const void *right) {
    const Guess *a = left, *b = right;
    return a->probability != b->probability ? (a->probability < b->probability ? 1 : -1)
                                            : a->label - b->label;
}

static void rank_classes(Predictor *predictor, const float *outputs) {
    int classes = gc_class_count(predictor->model);
    if (!classes)
        return;
    GcChances chances = gc_chances(predictor->model, outputs);
    for (int label = 0; label < classes; label++)
        predictor->guesses[label] = (Guess){exp(gc_log_chance(&chances, label)), label};
    qsort(predictor->guesses, (size_t)classes, sizeof(Guess), likeliest_first);
}

static const char *id_of(const Predictor *predictor, int32_t index) {
    return json_string_value(json_array_get(predictor->data.ids, (size_t)index + 1));
}

// A file's name need not be UTF-8, but JSON must be.
static json_t *json_path(const char *path) {
    json_t *text = json_string(path);
    if (text)
        return text;
    GcPath plain = gc_path("%s", path);
    for (char *c = plain.text; *c; c++)
        *c = (unsigned char)*c < 0x80 ? *c : '?';
    return json_string(plain.text);
}

static bool print_json(const Predictor *predictor, int32_t index, const float *outputs) {
    const GcData *data = &predictor->data;
    const char *file = gc_dataset_file(&data->test, index);
    json_t *top = json_array(), *logits = json_array();
    for (const Guess *guess = predictor->guesses; guess < predictor->guesses + predictor->top;
         guess++)
        json_array_append_new(top, json_pack("{s:i, s:s*, s:f}", "class", guess->label, "name",
                                             gc_class_name(data, guess->label), "probability",
                                             guess->probability));
    for (int i = 0; i < predictor->model->classes; i++)
        json_array_append_new(logits, json_real(outputs[i]));
    json_t *line =
        json_pack("{s:o, s:o*, s:s*}", "file", json_path(file ? file : predictor->path), "row",
                  file ? NULL : json_integer(index + 1), "id", id_of(predictor, index));
    if (predictor->top) {
        json_object_update(line, json_array_get(top, 0));
        json_object_set(line, "top", top);
    } else if (predictor->model->task == GC_REGRESS) {
        json_object_set(line, "value", json_array_get(logits, 0));
    }
    bool ok = json_object_set_new(line, "logits", logits) == 0 &&
              json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(FLOAT_DIGITS)) == 0;
    json_decref(top);
    json_decref(line);
    return ok || GC_FAIL(predictor->error, "cannot write to standard output");
}

static void print_cell(const char *text) {
    bool quoted = strpbrk(text, ",\"\r\n");
    fputs(quoted ? "\"" : "", stdout);
    for (; *text; text++)
        printf(*text == '"' ? "\"%c" : "%c", *text);
    fputs(quoted ? "\"" : "", stdout);
}

static void print_csv(Predictor *predictor, int32_t index, const float *outputs) {
    const char *file = gc_dataset_file(&predictor->data.test, index), *id = id_of(predictor, index);
    if (!predictor->has_header) {
        print_cell(file ? "file" : id ? id_of(predictor, -1) : "row");
        puts(",prediction");
        predictor->has_header = true;
    }
    if (file || id)
        print_cell(file ? file : id);
    else
        printf("%d", index + 1);
    putchar(',');
    if (!predictor->top)
        printf("%.*g", FLOAT_DIGITS, outputs[0]);
    else if (gc_class_name(&predictor->data, predictor->guesses->label))
        print_cell(gc_class_name(&predictor->data, predictor->guesses->label));
    else
        printf("%d", predictor->guesses->label);
}

static void print_line(const Predictor *predictor, int32_t index, const float *outputs) {
    const char *file = gc_dataset_file(&predictor->data.test, index), *id = id_of(predictor, index);
    if (file)
        printf("%s:", file);
    else if (id)
        printf("%s, %s %s:", predictor->path, id_of(predictor, -1), id);
    else
        printf("%s, row %d:", predictor->path, index + 1);
    for (int i = 0; i < predictor->top; i++) {
        Guess guess = predictor->guesses[i];
        const char *name = gc_class_name(&predictor->data, guess.label);
        if (name)
            printf("%s %s", i ? "," : "", name);
        else
            printf("%s %d", i ? "," : "", guess.label);
        printf(" (%.1f%%)", 100 * guess.probability);
    }
    if (!predictor->top)
        printf(" %g", outputs[0]);
}

static bool print_sample(void *listener, int32_t index, const float *outputs) {
    Predictor *predictor = listener;
    const char *file = gc_dataset_file(&predictor->data.test, index);
    for (int i = 0; i < predictor->model->classes; i++)
        if (!isfinite(outputs[i]))
            return GC_FAIL(predictor->error, "the model's output for %s is not finite",
                           file ? file : predictor->path);
    rank_classes(predictor, outputs);
    if (predictor->options->csv)
        print_csv(predictor, index, outputs);
    else if (!predictor->options->json)
        print_line(predictor, index, outputs);
    else if (!print_json(predictor, index, outputs))
        return false;
    putchar('\n');
    return true;
}

static bool predict_all(Predictor *predictor, GcScorer *scorer) {
    const GcModel *model = predictor->model;
    const GcOptions *options = predictor->options;
    GcDataRequest request = gc_data_request(options, scorer->metadata);
    bool ok = true;
    for (int done = 0, taken = 0; ok && done < options->file_count; done += taken) {
        predictor->path = options->files[done];
        ok = gc_data_open_inputs(&predictor->data, model, &request, options->files + done,
                                 options->file_count - done, &taken, predictor->error);
        gc_data_set_threads(&predictor->data, model->accelerator ? 0 : scorer->context.threads);
        GcScoring scoring = {
            .end = predictor->data.test.length, .hear = print_sample, .listener = predictor};
        ok = ok && gc_score(model, &scorer->context, &predictor->data.test, &scoring, &(GcTally){0},
                            predictor->error);
        gc_data_close(&predictor->data);
    }
    return ok && (fflush(stdout) == 0 && !ferror(stdout)
                      ? gc_context_close_device(&scorer->context, model, predictor->error)
                      : GC_FAIL(predictor->error, "cannot write to standard output"));
}

// Whether the model file loads weights, and leaves no new layer without them.
static bool starts_trained(const GcModel *model) {
    bool trained = false;
    for (const GcInitStep *step = model->init; step < model->init + model->init_count; step++) {
        bool is_loaded = false;
        for (int i = 0; step->kind == GC_INIT_NEW_HEAD && i < model->init_count; i++)
            is_loaded |=
                model->init[i].kind == GC_INIT_LOAD && model->init[i].tensor == step->tensor;
        if (step->kind == GC_INIT_NEW_HEAD && !is_loaded)
            return false;
        trained |= step->kind == GC_INIT_LOAD;
    }
    return trained;
}

bool gc_predict_command(const GcModel *model, const GcOptions *options, GcError *error) {
    if (model->task == GC_RECONSTRUCT && !options->json)
        return GC_FAIL(error, "%s predicts no class or value; --json prints its outputs",
                       model->name);
    int classes = gc_class_count(model);
    if (options->top.given && !classes)
        return GC_FAIL(error, "--top does not apply to %s, which has no classes", model->name);
    if (!options->weights && !starts_trained(model))
        fputs("note: with no --weights, these are the untrained model's predictions\n", stderr);
    Predictor predictor = {
        .model = model,
        .options = options,
        .guesses = calloc((size_t)classes + 1, sizeof(Guess)),
        .top = (int)gc_min(options->top.given ? options->top.count : DEFAULT_TOP, classes),
        .error = error};
    GcScorer scorer = {0};
    bool ok = (predictor.guesses || GC_FAIL(error, "out of memory")) &&
              gc_scorer_open(&scorer, model, options, error) && predict_all(&predictor, &scorer);
    gc_scorer_close(&scorer, model);
    free(predictor.guesses);
    return ok;
}
