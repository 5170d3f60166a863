// CUDA's answers to the passes. A chain gives each sample a block, so it suits only stages with so
// little work that a launch would cost more than they do. The rest spread over the whole GPU.
#include "backend/cuda/algorithms.h"

enum {
    MOST_CHAINED_BYTES = 16 << 10,
    // A block reads this much from the second-level cache in about a launch's time; the GPU, that.
    MOST_WEIGHT_BYTES_A_SAMPLE = 128 << 10,
    MOST_WEIGHT_BYTES_A_BATCH = 12 << 20,
    FURTHEST_SOURCE = 8,    // no less than the passes look for a pool's convolution
    MOST_POOLED_CELLS = 16, // half of the shortest tile
};

// Tiles are copied as they lie, whichever axis is inner, and no anchor reads a gradient pooled.
static bool never(const TargetRules *rules, const Node *anchor) {
    (void)rules, (void)anchor;
    return false;
}

static bool always(const TargetRules *rules, const Node *anchor) {
    return !never(rules, anchor);
}

static bool is_normalised(const Node *node) {
    return node->op == OP_STANDARDIZE;
}

static bool is_grouped(const Node *node) {
    return node->attr.groups > 1;
}

// Whether a node that passes the test is `node`, or reaches it through element-wise nodes alone.
static bool comes_from(const Node *node, bool (*test)(const Node *node), int depth) {
    node = node_base(node);
    bool found = test(node);
    for (int i = 0; i < node->operand_count && !found && depth > 0; i++)
        found =
            node_class(node) == CLASS_ELEMENTWISE && comes_from(node->operands[i], test, depth - 1);
    return found;
}

// What follows statistics can join no producer, so a pool takes it rather than leave it a map.
static bool takes_load_hook(const TargetRules *rules, const Node *anchor) {
    (void)rules;
    return anchor->op == OP_SUM || anchor->op == OP_VARIANCE ||
           (anchor->op == OP_MAX_POOL &&
            comes_from(anchor->operands[0], is_normalised, FURTHEST_SOURCE));
}

// Sums over the batch are never chained: the blocks that split one add their parts themselves.
static int least_band(const TargetRules *rules, const Node *anchor) {
    (void)rules;
    if (!anchor->shape.batched)
        return 0;
    if (anchor->op == OP_SUM || anchor->op == OP_VARIANCE)
        return total_kind(anchor) != TOTAL_OF_LONG_COLUMNS;
    if (anchor->op != OP_MATMUL)
        return anchor->op != OP_BATCH_MATMUL && !node_flops(anchor);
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
    Geometry g = geometry_of(pool);
    return windows_tile_image(w) && (int64_t)w.size[0] * w.size[1] <= MOST_POOLED_CELLS &&
           g.out_height == g.height / w.size[0] && g.out_width == g.width / w.size[1] &&
           !comes_from(pool->operands[0], is_grouped, FURTHEST_SOURCE);
}

const TargetRules cuda_rules = {.stores_out_last = never,
                                .takes_load_hook = takes_load_hook,
                                .reads_pooled = never,
                                .least_band = least_band,
                                .band_bytes = 0, // so every band is one sample
                                .line_bytes = 128,
                                .most_chained_bytes = MOST_CHAINED_BYTES,
                                .pools_in_conv = pools_in_conv,
                                .takes_variance = always};
