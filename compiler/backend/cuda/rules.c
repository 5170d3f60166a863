// CUDA's answers to the passes. A chain gives each sample a block, so it suits only stages with so
// little work that a launch would cost more than they do. The rest spread over the whole GPU.
#include "backend/cuda/algorithms.h"

enum {
    MOST_CHAINED_BYTES = 16 << 10,
    // A block reads this much from the second-level cache in about a launch's time; the GPU, that.
    MOST_WEIGHT_BYTES_A_SAMPLE = 128 << 10,
    MOST_WEIGHT_BYTES_A_BATCH = 12 << 20,
    LONGEST_SHORT_ROW = 16384,
    MOST_POOLED_CELLS = 16, // half of the shortest tile
};

// Tiles are copied as they lie, whichever axis is inner, and no anchor reads a gradient pooled.
static bool never(const TargetRules *rules, const Node *anchor) {
    (void)rules, (void)anchor;
    return false;
}

static bool takes_load_hook(const TargetRules *rules, const Node *anchor) {
    (void)rules;
    return anchor->op == OP_SUM;
}

bool sums_short_rows(const Node *sum) {
    Shape x = sum->operands[0]->shape;
    return !node_sums_batch(sum) && shape_product(x, sum->attr.end_axis, x.rank) == 1 &&
           shape_product(x, sum->attr.first_axis, x.rank) <= LONGEST_SHORT_ROW;
}

// Sums over the batch are never chained: the blocks that split one add their parts themselves.
static int least_band(const TargetRules *rules, const Node *anchor) {
    (void)rules;
    if (!anchor->shape.batched)
        return 0;
    if (anchor->op == OP_SUM)
        return sums_short_rows(anchor);
    if (anchor->op != OP_MATMUL)
        return !node_flops(anchor);
    int64_t bytes = node_flops(anchor) / 2 * dtype_bytes(DTYPE_F32);
    return bytes <= MOST_WEIGHT_BYTES_A_BATCH &&
           bytes / anchor->shape.dims[0] <= MOST_WEIGHT_BYTES_A_SAMPLE;
}

bool windows_tile_image(Window w) {
    for (int axis = 0; axis < 2; axis++)
        if (w.size[axis] != w.stride[axis] || w.padding[axis] || w.dilation[axis] != 1)
            return false;
    return true;
}

static bool pools_in_conv(const TargetRules *rules, const Node *pool) {
    (void)rules;
    Window w = pool->attr.window;
    return windows_tile_image(w) && (int64_t)w.size[0] * w.size[1] <= MOST_POOLED_CELLS;
}

const TargetRules cuda_rules = {.stores_out_last = never,
                                .takes_load_hook = takes_load_hook,
                                .reads_pooled = never,
                                .least_band = least_band,
                                .band_bytes = 0, // so every band is one sample
                                .line_bytes = 128,
                                .most_chained_bytes = MOST_CHAINED_BYTES,
                                .pools_in_conv = pools_in_conv};
