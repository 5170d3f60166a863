#define _DEFAULT_SOURCE
#include "runtime/program/page.h"

#include "runtime/program/curves.h"
#include "runtime/program/profiler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The assembler finds the file on the include path.
#define EMBED(name, path)                                                                          \
    extern const char name[];                                                                      \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(gc_page_html, "runtime/pages/report.html");
EMBED(gc_shared_style, "runtime/pages/page.css");
EMBED(gc_page_style, "runtime/pages/report.css");
EMBED(gc_page_script, "runtime/pages/report.js");

#define RUN_TAG "<script id=\"run\" type=\"application/json\">"
#define EVALUATION_TAG "<script id=\"evaluation\" type=\"application/json\">"
#define END_TAG "</script>"

static const double LEAST_PAUSE_SECONDS = 10, PAUSE_PER_SECOND_SPENT = 200;

void gc_page_take_findings(GcPage *page, GcFindings *findings, int64_t epoch) {
    GcFindings older = page->findings;
    page->findings = *findings;
    page->findings_epoch = epoch;
    *findings = older;
}

bool gc_page_is_due(const GcPage *page) {
    return gc_seconds() >= page->due;
}

void gc_page_free(GcPage *page) {
    gc_findings_free(&page->findings);
}

static json_t *base64(const uint8_t *bytes, size_t size) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = (size + 2) / 3 * 4;
    char *text = malloc(length + 1);
    for (size_t digit = 0; text && digit < length; digit++) {
        size_t at = digit * 6 / 8;
        unsigned pair = (at < size ? bytes[at] << 8 : 0) | (at + 1 < size ? bytes[at + 1] : 0);
        text[digit] = (char)(at < size ? DIGITS[pair >> (10 - digit * 6 % 8) & 63] : '=');
    }
    json_t *string = text ? json_stringn_nocheck(text, length) : NULL;
    free(text);
    return string;
}

// Null for a row of a table, or in a program built without PNG.
static json_t *describe_picture(GcDataset *dataset, int32_t index) {
    GcImage image = {0};
    GcError no_picture;
    uint8_t *png = NULL;
    size_t size;
    bool encoded = gc_dataset_picture(dataset, index, &image, &no_picture) &&
                   gc_image_encode_png(&image, &png, &size, &no_picture);
    json_t *picture = encoded ? base64(png, size) : NULL;
    free(png);
    gc_image_free(&image);
    return picture;
}

// Label, prediction and count of each cell that is not zero, one after another.
static json_t *describe_confusion(const GcFindings *findings) {
    json_t *cells = json_array();
    const int64_t *count = findings->confusion;
    for (int label = 0; label < findings->classes; label++)
        for (int predicted = 0; predicted < findings->classes; predicted++, count++)
            for (int part = 0; *count && part < 3; part++)
                json_array_append_new(cells,
                                      json_integer((int64_t[]){label, predicted, *count}[part]));
    return cells;
}

static json_t *describe_evaluation(const GcPage *page, GcData *data) {
    const GcFindings *findings = &page->findings;
    json_t *mistakes = json_array();
    for (const GcMistake *m = findings->worst; m < findings->worst + findings->mistakes; m++)
        json_array_append_new(
            mistakes,
            json_pack("{s:i, s:o?, s:o?, s:o?, s:o?, s:o?}", data->test.in_rows ? "row" : "index",
                      data->test.places[m->index], "label", json_real(m->label), "predicted",
                      json_real(m->predicted), "confidence", json_real(m->confidence), "file",
                      json_string(gc_dataset_file(&data->test, m->index)), "png",
                      describe_picture(&data->test, m->index)));
    return json_pack("{s:I, s:i, s:O?, s:o, s:o}", "epoch", (json_int_t)page->findings_epoch,
                     "classes", findings->classes, "names", data->classes, "confusion",
                     describe_confusion(findings), "mistakes", mistakes);
}

// The evaluation that an earlier process left in the page, or null.
static json_t *recover_evaluation(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        return NULL;
    json_t *evaluation = NULL;
    char *line = NULL;
    for (size_t capacity = 0; !evaluation && getline(&line, &capacity, file) > 0;)
        if (strncmp(line, EVALUATION_TAG, strlen(EVALUATION_TAG)) == 0)
            evaluation = json_loads(line + strlen(EVALUATION_TAG), JSON_DISABLE_EOF_CHECK, NULL);
    free(line);
    fclose(file);
    return evaluation;
}

static json_t *describe_run(const GcTrainer *trainer, const char *fault) {
    const GcModel *model = trainer->model;
    json_t *facts = gc_checkpoint_metadata(model, &trainer->run, NULL);
    json_t *device =
        model->accelerator ? json_string(model->accelerator->name(trainer->context.device)) : NULL;
    return json_pack(
        "{s:o, s:o, s:I, s:f, s:i, s:b, s:b, s:o?, s:o?}", "facts", facts, "curves",
        gc_read_curves(trainer->folder.metrics.text), "steps", (json_int_t)trainer->run.updates,
        "batches_per_epoch", (double)gc_batches_per_epoch(trainer), "test_samples",
        trainer->data.test.count, "has_accuracy", gc_has_accuracy(model), "has_best",
        gc_exists(trainer->folder.best.text), "device", device, "fault", json_string(fault));
}

// With no '<' in it, no text can end the element that holds it.
static int write_escaped(const char *bytes, size_t size, void *file) {
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == '<')
            fputs("\\u003c", file);
        else
            fputc(bytes[at], file);
    }
    return 0;
}

static void write_data(FILE *file, const char *tag, const json_t *data) {
    fputs(tag, file);
    json_dump_callback(data ? data : json_null(), write_escaped, file,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(8));
    fputs(END_TAG, file);
}

static bool is_line(const char *line, size_t length, const char *text) {
    return length == strlen(text) && memcmp(line, text, length) == 0;
}

// Puts what the template refers to in the place of each reference.
static void write_page(FILE *file, const json_t *run, const json_t *evaluation) {
    for (const char *line = gc_page_html; *line;) {
        size_t length = strcspn(line, "\n");
        if (is_line(line, length, "<link rel=\"stylesheet\" href=\"page.css\">"))
            fprintf(file, "<style>\n%s</style>", gc_shared_style);
        else if (is_line(line, length, "<link rel=\"stylesheet\" href=\"report.css\">"))
            fprintf(file, "<style>\n%s</style>", gc_page_style);
        else if (is_line(line, length, "<script src=\"report.js\">" END_TAG))
            fprintf(file, "<script>\n%s" END_TAG, gc_page_script);
        else if (is_line(line, length, RUN_TAG END_TAG))
            write_data(file, RUN_TAG, run);
        else if (is_line(line, length, EVALUATION_TAG END_TAG))
            write_data(file, EVALUATION_TAG, evaluation);
        else
            fwrite(line, 1, length, file);
        fputc('\n', file);
        line += length + (line[length] == '\n');
    }
}

void gc_page_write(GcPage *page, GcTrainer *trainer, const char *fault) {
    double start = gc_seconds();
    const char *path = trainer->folder.page.text;
    fflush(trainer->report.metrics);
    json_t *run = describe_run(trainer, fault);
    json_t *evaluation =
        page->findings_epoch ? describe_evaluation(page, &trainer->data) : recover_evaluation(path);
    GcError error;
    GcReplacement output;
    bool ok = run ? gc_replacement_open(&output, path, &error)
                  : GC_FAIL(&error, "cannot read the metrics for %s", path);
    if (ok)
        write_page(output.file, run, evaluation);
    if (!ok || !gc_replacement_commit(&output, &error))
        gc_report_say(&trainer->report, "note: %s", error.text);
    json_decref(run);
    json_decref(evaluation);
    double end = gc_seconds();
    page->due = end + fmax(LEAST_PAUSE_SECONDS, PAUSE_PER_SECOND_SPENT * (end - start));
}
