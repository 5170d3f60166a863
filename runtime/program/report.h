// What a run tells the world: metrics.jsonl, and on standard output a progress bar (a terminal),
// plain lines (a pipe) or the same rows as the file (--json).
#ifndef GRADCC_RUNTIME_PROGRAM_REPORT_H
#define GRADCC_RUNTIME_PROGRAM_REPORT_H

#include "runtime/program/checkpoint.h"

typedef enum { GC_STYLE_LINES, GC_STYLE_BAR, GC_STYLE_JSON, GC_STYLE_SILENT } GcStyle;

typedef struct {
    GcStyle style;
    bool bar_is_drawn;
    double last_line; // when it was printed
    FILE *metrics;
    const char *path;
} GcReport;

GcReport gc_report_create(bool json);
// Opens the metrics for appending, first cutting off rows that are torn or later than `run`.
bool gc_report_open(GcReport *report, const char *path, const GcRun *run, GcError *error);
// Puts the rows on disk, as they must be before a checkpoint that counts on them.
bool gc_report_sync(GcReport *report, GcError *error);
void gc_report_close(GcReport *report);

// A line for people. With --json it goes to standard error.
void gc_report_say(GcReport *report, const char *format, ...) GC_PRINTF_LIKE(2, 3);

void gc_report_step(GcReport *report, const GcRun *run, double lr);
// `run` has counted the epoch but still holds its sums. `test` may be null.
void gc_report_epoch(GcReport *report, const GcModel *model, const GcRun *run, const GcTally *test);
// Both redraw the bar, or give a pipe a line if it has long had none.
// `last_sample` is where the run will stop, over all epochs.
void gc_report_progress(GcReport *report, const GcRun *run, int64_t epoch_length,
                        double last_sample);
void gc_report_scoring(GcReport *report, const GcRun *run, int64_t done, int64_t samples);

// The result of `eval`.
bool gc_report_score(const GcModel *model, const GcTally *tally, bool json, GcError *error);

#endif
