// What `check` and `summary` say about a model.
#ifndef GRADCC_INSPECT_SUMMARY_H
#define GRADCC_INSPECT_SUMMARY_H

#include "backend/backend.h"

typedef struct {
    const char *name, *kind;
    Shape output;
    int64_t parameters;
    int64_t flops; // of one sample's forward pass, in matrix products and convolutions
} LayerSummary;

typedef struct {
    const char *model;
    LIST(LayerSummary) layers;
    int64_t parameters, trainable_parameters, flops;
    const Emitted *plan; // null if there is no training step to plan
    bool on_gpu;
} Summary;

// Call it before the passes rewrite the program. It leaves `plan` null.
Summary summarize(Arena *arena, const Program *program);

const char *summary_table(Arena *arena, const Summary *summary);
const char *summary_json(Session *session, const Summary *summary);

// The model's name and size, then its recipe with the defaults marked.
const char *recipe_text(Arena *arena, const Program *program);

#endif
