#define _DEFAULT_SOURCE
#include "runtime/program/report.h"

#include "runtime/program/profiler.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

// Steps may take seconds each, and then rows of metrics are minutes apart.
static const double LONGEST_SILENCE = 30;

typedef struct {
    char text[128];
} Phrase;

GcReport gc_report_create(bool json) {
    const char *terminal = getenv("TERM");
    bool can_redraw = isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    GcStyle style = json ? GC_STYLE_JSON : can_redraw ? GC_STYLE_BAR : GC_STYLE_LINES;
    return (GcReport){.style = style, .last_line = gc_seconds()};
}

// Where the last whole row that is not later than `run` ends.
static off_t end_of_kept_rows(FILE *file, const GcRun *run) {
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0, read = 0;
    bool later = false;
    for (ssize_t length; !later && (length = getline(&line, &capacity, file)) > 0;) {
        json_t *row = line[length - 1] == '\n' ? json_loadb(line, (size_t)length, 0, NULL) : NULL;
        later = json_integer_value(json_object_get(row, "step")) > run->updates ||
                json_integer_value(json_object_get(row, "epoch")) > run->epoch;
        read += length;
        kept = row && !later ? read : kept;
        json_decref(row);
    }
    free(line);
    return kept;
}

bool gc_report_open(GcReport *report, const char *path, const GcRun *run, GcError *error) {
    report->path = path;
    FILE *file = report->metrics = fopen(path, "a+");
    if (!file)
        return gc_fail_on_file(error, "write", path);
    rewind(file);
    off_t kept = end_of_kept_rows(file, run);
    return (!ferror(file) && ftruncate(fileno(file), kept) == 0 &&
            fseeko(file, 0, SEEK_END) == 0) ||
           gc_fail_on_file(error, "write", path);
}

bool gc_report_sync(GcReport *report, GcError *error) {
    FILE *file = report->metrics;
    return (fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0) ||
           gc_fail_on_file(error, "write", report->path);
}

static void erase_bar(GcReport *report) {
    if (report->bar_is_drawn)
        fputs("\r\033[K", stdout);
    report->bar_is_drawn = false;
}

void gc_report_close(GcReport *report) {
    erase_bar(report);
    if (report->metrics)
        fclose(report->metrics);
    report->metrics = NULL;
}

void gc_report_say(GcReport *report, const char *format, ...) {
    if (report->style == GC_STYLE_SILENT)
        return;
    erase_bar(report);
    report->last_line = gc_seconds();
    FILE *stream = report->style == GC_STYLE_JSON ? stderr : stdout;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stream, format, arguments);
    va_end(arguments);
    fputc('\n', stream);
    fflush(stream);
}

static void print_row(const json_t *row, FILE *stream) {
    json_dumpf(row, stream, JSON_COMPACT | JSON_REAL_PRECISION(12));
    fputc('\n', stream);
}

static void add_row(GcReport *report, json_t *row) {
    if (report->metrics)
        print_row(row, report->metrics);
    if (report->style == GC_STYLE_JSON)
        print_row(row, stdout);
    json_decref(row);
}

// A regression's loss may be of any size.
static Phrase describe_loss(double loss) {
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text,
             fabs(loss) < 1e4 && fabs(loss) >= 1e-3 ? "%.4f" : "%.5g", loss);
    return phrase;
}

void gc_report_step(GcReport *report, const GcRun *run, double lr) {
    double loss = gc_mean_loss(&run->unlogged);
    add_row(report, json_pack("{s:s, s:I, s:f, s:o?}", "event", "step", "step",
                              (json_int_t)run->updates, "loss", loss, "lr", json_real(lr)));
    if (report->style == GC_STYLE_LINES) {
        printf("step %" PRId64 "  loss %s  lr %.3g\n", run->updates, describe_loss(loss).text, lr);
        report->last_line = gc_seconds();
    }
}

static Phrase describe_score(const GcModel *model, const char *split, const GcTally *tally) {
    Phrase score;
    if (gc_has_accuracy(model))
        snprintf(score.text, sizeof score.text, "%s loss %.4f, accuracy %.2f%%", split,
                 gc_mean_loss(tally), 100 * gc_accuracy(tally));
    else
        snprintf(score.text, sizeof score.text, "%s loss %.5g, mean error %.5g", split,
                 gc_mean_loss(tally), gc_accuracy(tally));
    return score;
}

void gc_report_epoch(GcReport *report, const GcModel *model, const GcRun *run,
                     const GcTally *test) {
    const GcTally *train = &run->this_epoch;
    bool accuracy = gc_has_accuracy(model);
    add_row(report,
            json_pack("{s:s, s:I, s:f, s:o?, s:o?, s:o?, s:f}", "event", "epoch", "epoch",
                      (json_int_t)run->epoch, "train_loss", gc_mean_loss(train),
                      accuracy ? "train_accuracy" : "train_error", json_real(gc_accuracy(train)),
                      "test_loss", test ? json_real(gc_mean_loss(test)) : NULL,
                      accuracy ? "test_accuracy" : "test_error",
                      test ? json_real(gc_accuracy(test)) : NULL, "train_seconds", run->seconds));
    if (report->style == GC_STYLE_JSON)
        fflush(stdout);
    else
        gc_report_say(report, "epoch %" PRId64 "/%" PRId64 "  %s%s  %.2f s", run->epoch,
                      run->epochs, describe_score(model, "train", train).text,
                      test ? describe_score(model, "  test", test).text : "", run->seconds);
}

static bool wants_bar(const GcReport *report) {
    return report->style == GC_STYLE_BAR ||
           (report->style == GC_STYLE_LINES && gc_seconds() - report->last_line > LONGEST_SILENCE);
}

static void draw_bar(GcReport *report, const GcRun *run, int64_t done, int64_t samples,
                     const char *detail) {
    static const char FULL[] = "====================";
    enum { WIDTH = sizeof FULL - 1 };
    char line[256];
    snprintf(line, sizeof line, "epoch %" PRId64 "/%" PRId64 " [%-*.*s] %s", run->epoch + 1,
             run->epochs, WIDTH, (int)(WIDTH * done / samples), FULL, detail);
    if (report->style == GC_STYLE_LINES) {
        gc_report_say(report, "%s", line);
        return;
    }
    // A line that wraps can't be redrawn.
    struct winsize window;
    bool has_size = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    printf("\r%.*s\033[K", has_size ? window.ws_col - 1 : (int)sizeof line, line);
    fflush(stdout);
    report->bar_is_drawn = true;
}

static Phrase describe_pace(const GcRun *run, int64_t epoch_length, double last_sample) {
    Phrase pace = {""};
    if (!run->this_epoch.samples)
        return pace;
    double position = (double)run->this_epoch.samples;
    double rate = position / fmax(run->seconds, 1e-9);
    double done = (double)run->epoch * (double)epoch_length + position;
    int left = (int)fmin(fmax(last_sample - done, 0) / rate + 0.5, INT32_MAX);
    snprintf(pace.text, sizeof pace.text, "loss %.16s  %.*f samples/s  %d:%02d:%02d left",
             describe_loss(gc_mean_loss(&run->this_epoch)).text, rate < 100, rate, left / 3600,
             left / 60 % 60, left % 60);
    return pace;
}

void gc_report_progress(GcReport *report, const GcRun *run, int64_t epoch_length,
                        double last_sample) {
    if (wants_bar(report))
        draw_bar(report, run, run->this_epoch.samples, epoch_length,
                 describe_pace(run, epoch_length, last_sample).text);
    fflush(stdout);
    if (report->metrics)
        fflush(report->metrics);
}

void gc_report_scoring(GcReport *report, const GcRun *run, int64_t done, int64_t samples) {
    if (wants_bar(report))
        draw_bar(report, run, done, samples, "evaluating");
}

bool gc_report_score(const GcModel *model, const GcTally *tally, bool json, GcError *error) {
    if (json) {
        json_t *row =
            json_pack("{s:f, s:o?, s:I}", "loss", gc_mean_loss(tally),
                      gc_has_accuracy(model) ? "accuracy" : "error", json_real(gc_accuracy(tally)),
                      "samples", (json_int_t)tally->samples);
        print_row(row, stdout);
        json_decref(row);
    } else if (gc_has_accuracy(model)) {
        printf("%s (%.0f of %" PRId64 ")\n", describe_score(model, "test", tally).text,
               tally->correct, tally->samples);
    } else {
        printf("%s (%" PRId64 " samples)\n", describe_score(model, "test", tally).text,
               tally->samples);
    }
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           gc_fail_on_file(error, "write to", "standard output");
}
