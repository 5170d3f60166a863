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

// The first of the largest, as PyTorch's argmax.
static int likeliest(const GcModel *model, const float *outputs) {
    if (model->task == GC_BINARY)
        return outputs[0] > (model->output_is_probability ? 0.5 : 0);
    int best = 0;
    for (int i = 1; i < model->classes; i++)
        best = outputs[i] > outputs[best] ? i : best;
    return best;
}

GcChances gc_chances(const GcModel *model, const float *outputs) {
    GcChances chances = {.model = model, .outputs = outputs};
    if (model->task == GC_BINARY)
        return chances;
    chances.as_they_are = are_probabilities(outputs, model->classes);
    double largest = outputs[likeliest(model, outputs)], sum = 0;
    for (int i = 0; i < model->classes; i++)
        sum += exp(outputs[i] - largest);
    chances.log_sum = largest + log(sum);
    return chances;
}

double gc_log_chance(const GcChances *chances, int label) {
    const float *outputs = chances->outputs;
    if (chances->model->task != GC_BINARY)
        return chances->as_they_are ? log(fmax(outputs[label], DBL_MIN))
                                    : outputs[label] - chances->log_sum;
    if (chances->model->output_is_probability)
        return log(fmax(label ? outputs[0] : 1.0 - outputs[0], DBL_MIN));
    double logit = label ? outputs[0] : -outputs[0];
    return fmin(logit, 0) - log1p(exp(-fabs(logit)));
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

void gc_findings_rank(GcFindings *findings, GcMistake mistake) {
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
                     const float *outputs) {
    if (model->task == GC_REGRESS) {
        float wanted;
        memcpy(&wanted, &label, sizeof wanted);
        gc_findings_rank(
            findings, (GcMistake){index, wanted, outputs[0], 0, fabs((double)outputs[0] - wanted)});
    }
    int classes = gc_class_count(model);
    if (!classes)
        return;
    int predicted = likeliest(model, outputs);
    if (findings->confusion)
        findings->confusion[label * classes + predicted]++;
    if (predicted == label)
        return;
    GcChances chances = gc_chances(model, outputs);
    gc_findings_rank(findings,
                     (GcMistake){index, label, predicted, exp(gc_log_chance(&chances, predicted)),
                                 -gc_log_chance(&chances, label)});
}

void gc_findings_free(GcFindings *findings) {
    free(findings->confusion);
    *findings = (GcFindings){0};
}
