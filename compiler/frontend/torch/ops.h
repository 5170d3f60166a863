// What the files that define tensor operations share. Values keep PyTorch's order of axes; the
// IR's channels-last ops are wrapped in permutes, which the layout pass cancels.
#ifndef GRADCC_FRONTEND_TORCH_OPS_H
#define GRADCC_FRONTEND_TORCH_OPS_H

#include "frontend/torch/torch.h"

#define LAYER(name, parameters, init, op, variant)                                                 \
    {                                                                                              \
        {name, "self, " parameters, init, variant}, {                                              \
            "forward", "self, input", op, variant                                                  \
        }                                                                                          \
    }

// ---- layers.c

Value layer_init(Python *py, const Call *call);
int64_t layer_size(Python *py, const Call *call, const char *name);

// ---- ops.c

const char *step_shape_text(const Step *step, Shape shape);
void step_require_samples(const Step *step);
void step_require_images(const Step *step);
void step_require_room(const Step *step, Window window);
// Names the size to change: a layer's argument, or else the weight.
_Noreturn void step_suggest_size(const Step *step, Failure *failure, const char *prefix,
                                 const char *option, int64_t size);
Node *step_weight(Step *step, const char *name, int rank);
Node *move_axis(Graph *graph, Node *x, int from, int to);

// ---- norm.c, pool.c

void torch_install_norms(Python *py);
void torch_install_pools(Python *py);

#endif
