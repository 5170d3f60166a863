// report.html: one self-contained page of the run so far. Its curves come from metrics.jsonl, and
// its confusion matrix and mistakes from the latest evaluation.
#ifndef GRADCC_RUNTIME_PROGRAM_PAGE_H
#define GRADCC_RUNTIME_PROGRAM_PAGE_H

#include "runtime/program/findings.h"
#include "runtime/program/trainer.h"

// Starts zeroed.
typedef struct {
    GcFindings findings;
    int64_t findings_epoch; // 0 until this process has evaluated
    double due;
} GcPage;

// Leaves `findings` with memory to reuse.
void gc_page_take_findings(GcPage *page, GcFindings *findings, int64_t epoch);
// Whether enough time has passed for another writing to cost next to nothing.
bool gc_page_is_due(const GcPage *page);
// `fault` says why the run failed, or is null. A page that can't be written is only worth a note.
void gc_page_write(GcPage *page, GcTrainer *trainer, const char *fault);
void gc_page_free(GcPage *page);

#endif
