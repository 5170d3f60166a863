// What the outputs of an evaluation say beyond its totals: which classes are confused, and where
// the model is most wrong.
#ifndef GRADCC_RUNTIME_PROGRAM_FINDINGS_H
#define GRADCC_RUNTIME_PROGRAM_FINDINGS_H

#include "runtime/core/model.h"

enum { GC_WORST_MISTAKES = 24, GC_MOST_CONFUSED_CLASSES = 1024 };

typedef struct {
    int32_t index;           // in the data set
    double label, predicted; // classes; for GC_REGRESS, values
    double confidence;       // the probability that the model gives `predicted`
    double badness;          // minus the log of the label's probability, or the absolute error
} GcMistake;

// Starts zeroed; each evaluation replaces what it holds. GC_RECONSTRUCT leaves it empty.
typedef struct {
    int classes;                        // 0 if there is no matrix
    int64_t *confusion;                 // counts, at [label * classes + predicted]
    GcMistake worst[GC_WORST_MISTAKES]; // the worst first
    int mistakes;
} GcFindings;

// How many classes the outputs choose among; 0 if they do not.
int gc_class_count(const GcModel *model);

// The softmax of one sample's outputs, unless they are probabilities already.
typedef struct {
    const GcModel *model;
    const float *outputs;
    bool as_they_are;
    double log_sum;
} GcChances;

GcChances gc_chances(const GcModel *model, const float *outputs);
double gc_log_chance(const GcChances *chances, int label);

// False if there is no memory.
bool gc_findings_reset(GcFindings *findings, const GcModel *model);
void gc_findings_add(GcFindings *findings, const GcModel *model, int32_t index, int32_t label,
                     const float *outputs);
// Keeps the mistake if it is among the worst.
void gc_findings_rank(GcFindings *findings, GcMistake mistake);
void gc_findings_free(GcFindings *findings);

#endif
