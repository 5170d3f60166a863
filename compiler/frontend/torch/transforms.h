// torchvision's transforms, in both their spellings. Those that work on pixels become steps for the
// runtime; ToTensor, Normalize and functions of the tensor become part of the graph.
#ifndef GRADCC_FRONTEND_TORCH_TRANSFORMS_H
#define GRADCC_FRONTEND_TORCH_TRANSFORMS_H

#include "frontend/torch/torch.h"

typedef struct {
    TransformList steps;
    bool keeps_range;       // the bytes become floats from 0 to 255, rather than to 1
    ValueList tensor_steps; // each is a Normalize or a function
    Span span;
    const char *text;
} Pipeline;

// ---- transforms.c

// For images of that many channels.
Pipeline read_pipeline(Python *py, Argument transform, int channels);
void torch_install_transforms(Python *py);

// ---- transform_steps.c

typedef struct {
    Python *py;
    Value transform;
    bool on_tensor;
    // The transform's fill is scale * byte + shift, for each channel.
    double scale[3], shift[3];
    bool is_exact; // a reader clears it if the result on bytes is rounded from that on floats
    int repeats;   // 1, unless a reader sets it
} StepReader;

// The constructor's row has the class's name. `read` is null for one that is no step on pixels.
typedef struct {
    NativeRow constructor;
    GcTransform (*read)(StepReader *reader);
    bool changes_colours;
} TransformRow;

extern const TransformRow pixel_transforms[];
extern const int pixel_transform_count;

// ---- tensor_steps.c

// Normalize's mean or std, one for each channel. Unless `checked`, they repeat to fill them.
double *normalize_values(Python *py, Value normalize, const char *name, int channels, bool checked);
// From a batch of bytes, [N,H,W,C] or [N,pixels], to what the loader would give.
Node *build_tensor_steps(Python *py, const Pipeline *pipeline, Node *bytes);

#endif
