#define _DEFAULT_SOURCE
#include "runtime/program/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

GcReport gc_report_create(bool json) {
    const char *terminal = getenv("TERM");
    bool can_redraw = isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    return (GcReport){.style = json ? GC_STYLE_JSON : can_redraw ? GC_STYLE_BAR : GC_STYLE_LINES};
}

static bool is_later(const char *line, size_t length, const GcRun *run) {
    json_t *row = json_loadb(line, length, 0, NULL);
    bool later = json_integer_value(json_object_get(row, "step")) > run->step ||
                 json_integer_value(json_object_get(row, "epoch")) > run->epoch;
    json_decref(row);
    return later;
}

bool gc_report_open(GcReport *report, const char *path, const GcRun *run, GcError *error) {
    report->path = path;
    FILE *file = report->metrics = fopen(path, "a+");
    if (!file)
        return gc_fail_on_file(error, "write", path);
    rewind(file);
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0; kept += length)
        if (line[length - 1] != '\n' || is_later(line, (size_t)length, run))
            break;
    free(line);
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
    erase_bar(report);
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
    print_row(row, report->metrics);
    if (report->style == GC_STYLE_JSON)
        print_row(row, stdout);
    json_decref(row);
}

void gc_report_step(GcReport *report, const GcRun *run, double lr) {
    double loss = gc_mean_loss(&run->unlogged);
    add_row(report, json_pack("{s:s, s:I, s:f, s:o?}", "event", "step", "step",
                              (json_int_t)run->step, "loss", loss, "lr", json_real(lr)));
    if (report->style == GC_STYLE_LINES)
        printf("step %" PRId64 "  loss %.4f  lr %.3g\n", run->step, loss, lr);
}

void gc_report_epoch(GcReport *report, const GcRun *run, const GcTally *test) {
    const GcTally *train = &run->this_epoch;
    add_row(report,
            json_pack("{s:s, s:I, s:f, s:f, s:o?, s:o?, s:f}", "event", "epoch", "epoch",
                      (json_int_t)run->epoch, "train_loss", gc_mean_loss(train), "train_accuracy",
                      gc_accuracy(train), "test_loss", test ? json_real(gc_mean_loss(test)) : NULL,
                      "test_accuracy", test ? json_real(gc_accuracy(test)) : NULL, "train_seconds",
                      run->seconds));
    if (report->style == GC_STYLE_JSON) {
        fflush(stdout);
        return;
    }
    char score[128] = "";
    if (test)
        snprintf(score, sizeof score, "  test loss %.4f, accuracy %.2f%%", gc_mean_loss(test),
                 100 * gc_accuracy(test));
    gc_report_say(report,
                  "epoch %" PRId64 "/%" PRId64 "  train loss %.4f, accuracy %.2f%%%s  %.2f s",
                  run->epoch, run->epochs, gc_mean_loss(train), 100 * gc_accuracy(train), score,
                  run->seconds);
}

static void draw_bar(const GcRun *run, int64_t epoch_length, double last_sample) {
    static const char FULL[] = "====================";
    enum { WIDTH = sizeof FULL - 1 };
    int64_t position = run->this_epoch.samples;
    double rate = (double)position / fmax(run->seconds, 1e-9);
    double done = (double)run->epoch * (double)epoch_length + (double)position;
    int left = (int)fmin(fmax(last_sample - done, 0) / rate + 0.5, INT32_MAX);

    char line[192];
    snprintf(line, sizeof line,
             "epoch %" PRId64 "/%" PRId64 " [%-*.*s] loss %.4f  %.0f samples/s  %d:%02d:%02d left",
             run->epoch + 1, run->epochs, WIDTH, (int)(WIDTH * position / epoch_length), FULL,
             gc_mean_loss(&run->this_epoch), rate, left / 3600, left / 60 % 60, left % 60);
    // A line that wraps can't be redrawn.
    struct winsize window;
    bool has_size = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    printf("\r%.*s\033[K", has_size ? window.ws_col - 1 : (int)sizeof line, line);
}

void gc_report_progress(GcReport *report, const GcRun *run, int64_t epoch_length,
                        double last_sample) {
    if (report->style == GC_STYLE_BAR) {
        draw_bar(run, epoch_length, last_sample);
        report->bar_is_drawn = true;
    }
    fflush(stdout);
    fflush(report->metrics);
}

bool gc_report_score(const GcTally *tally, bool json, GcError *error) {
    if (json) {
        json_t *row = json_pack("{s:f, s:f, s:I}", "loss", gc_mean_loss(tally), "accuracy",
                                gc_accuracy(tally), "samples", (json_int_t)tally->samples);
        print_row(row, stdout);
        json_decref(row);
    } else {
        printf("test loss %.4f, accuracy %.2f%% (%.0f of %" PRId64 ")\n", gc_mean_loss(tally),
               100 * gc_accuracy(tally), tally->correct, tally->samples);
    }
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           gc_fail_on_file(error, "write to", "standard output");
}
