// The training step as a document; docs/inspect.md lists its members.
#ifndef GRADCC_INSPECT_DESCRIPTION_H
#define GRADCC_INSPECT_DESCRIPTION_H

#include "backend/backend.h"
#include "inspect/document.h"
#include "inspect/layer_graph.h"

typedef struct {
    const Program *program;
    LayerGraph layers;
    Emitted emitted;
    const char *target; // in words
    bool fused, on_gpu;
} CompiledStep;

// `with_files` adds the text of the Python files that it refers to.
json_t *describe_step(Arena *arena, const CompiledStep *step, bool with_files);

// Every node whose value a stage computes, in order.
NodeList stage_nodes(Arena *arena, const Stage *stage);

#endif
