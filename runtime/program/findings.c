#include "runtime/program/findings.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int gc_class_count(const GcModel *model) {
    return model->task == GC_CLASSIFY ? model->classes : model->task == GC_BINARY ? 2 : 0;
}

// What a model that ends in softmax gives.
static bool are_probabilities(const float *outputs, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) {
        if (!(outputs[i] >= 0))
            return false;
        sum += outputs[i];
    }
    return fabs(sum - 1) < 1e-5;
}

void gc_probabilities(const GcModel *model, const float *outputs, double *probabilities) {
    if (model->task == GC_BINARY) {
        probabilities[1] = 1 / (1 + exp(-(double)outputs[0]));
        probabilities[0] = 1 - probabilities[1];
        return;
    }
    bool as_they_are = are_probabilities(outputs, model->classes);
    double largest = -INFINITY, sum = 0;
    for (int i = 0; i < model->classes; i++)
        largest = fmax(largest, outputs[i]);
    for (int i = 0; i < model->classes; i++)
        sum += probabilities[i] = as_they_are ? outputs[i] : exp(outputs[i] - largest);
    for (int i = 0; i < model->classes; i++)
        probabilities[i] /= sum;
}

int gc_likeliest(const double *probabilities, int classes) {
    int best = 0;
    for (int i = 1; i < classes; i++)
        best = probabilities[i] > probabilities[best] ? i : best;
    return best;
}

bool gc_findings_reset(GcFindings *findings, const GcModel *model) {
    gc_findings_free(findings);
    int classes = gc_class_count(model);
    if (!classes || classes > GC_MOST_CONFUSED_CLASSES)
        return true;
    findings->confusion = calloc((size_t)classes * (size_t)classes, sizeof(int64_t));
    findings->classes = findings->confusion ? classes : 0;
    return findings->confusion;
}

static void rank_mistake(GcFindings *findings, GcMistake mistake) {
    int place = findings->mistakes;
    while (place > 0 && findings->worst[place - 1].badness < mistake.badness)
        place--;
    if (place == GC_WORST_MISTAKES)
        return;
    findings->mistakes += findings->mistakes < GC_WORST_MISTAKES;
    memmove(&findings->worst[place + 1], &findings->worst[place],
            (size_t)(findings->mistakes - 1 - place) * sizeof mistake);
    findings->worst[place] = mistake;
}

void gc_findings_add(GcFindings *findings, const GcModel *model, int32_t index, int32_t label,
                     const float *outputs, double *scratch) {
    if (model->task == GC_REGRESS) {
        float wanted;
        memcpy(&wanted, &label, sizeof wanted);
        rank_mistake(findings, (GcMistake){index, wanted, outputs[0], 0,
                                           fabs((double)outputs[0] - wanted)});
    }
    int classes = gc_class_count(model);
    if (!classes)
        return;
    gc_probabilities(model, outputs, scratch);
    int predicted = gc_likeliest(scratch, classes);
    if (findings->confusion)
        findings->confusion[label * classes + predicted]++;
    if (predicted != label)
        rank_mistake(findings, (GcMistake){index, label, predicted, scratch[predicted],
                                           -log(fmax(scratch[label], DBL_MIN))});
}

void gc_findings_free(GcFindings *findings) {
    free(findings->confusion);
    *findings = (GcFindings){0};
}
