// The model as its file wrote it: each call of a layer or function, and what feeds it.
#ifndef GRADCC_INSPECT_LAYER_GRAPH_H
#define GRADCC_INSPECT_LAYER_GRAPH_H

#include "ir/program.h"

typedef struct {
    const Origin *origin;
    LIST(int) inputs; // earlier calls
    Shape output;     // in PyTorch's order; rank 0 if it is not known
} LayerCall;

typedef struct LayerKey LayerKey;

typedef struct {
    LIST(LayerCall) calls; // in order
    LayerKey *keys;        // of the origins, and of the tensors that the calls read
    size_t capacity;
} LayerGraph;

// Call it before the passes rewrite the program.
LayerGraph trace_layers(Arena *arena, const Program *program);
// The call that a node of any later graph belongs to; -1 if there is none. An update belongs to the
// first call that reads its tensor.
int layer_of(const LayerGraph *graph, const Node *node);

#endif
