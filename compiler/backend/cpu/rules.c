// The CPU's answers to the passes.
#include "backend/cpu/algorithms.h"
#include "passes/sparsity.h"

static const CpuTarget *cpu_of(const TargetRules *rules) {
    return &((const CpuRules *)rules)->cpu;
}

static double lane_waste(const CpuTarget *cpu, int64_t length) {
    return (double)round_up(length, cpu->lanes) / (double)length;
}

// Vectors run along the weight's innermost axis, so that should fill them.
static bool stores_out_last(const TargetRules *rules, const Node *anchor) {
    const int64_t *weight = anchor->operands[1]->shape.dims;
    double along_outputs = lane_waste(cpu_of(rules), weight[0]);
    if (anchor->op == OP_MATMUL)
        return along_outputs <= 1.15 * lane_waste(cpu_of(rules), weight[1]);
    int64_t run = weight[3] * (anchor->attr.window.dilation[1] == 1 ? weight[2] : 1);
    return 1.15 * along_outputs < lane_waste(cpu_of(rules), run);
}

// The other anchors read each element many times; a map before them in the chain is cheaper.
static bool takes_load_hook(const TargetRules *rules, const Node *anchor) {
    (void)rules;
    return anchor->op == OP_SUM;
}

static bool reads_pooled(const TargetRules *rules, const Node *anchor) {
    return (anchor->op == OP_CONV_INPUT_GRAD || anchor->op == OP_CONV_WEIGHT_GRAD) &&
           !anchor->attr.groups && pooled_conv_pays(cpu_of(rules), anchor);
}

bool splits_features(const TargetRules *rules, const Node *anchor) {
    enum { MOST_OUTPUTS = 64, LEAST_VECTORS = 8 };
    const bool *transposed = anchor->attr.transposed;
    if (anchor->op != OP_MATMUL || transposed[0] == transposed[1])
        return false;
    const int64_t *weight = node_weight(anchor)->shape.dims;
    return is_scaled_samples(anchor->operands[transposed[0]]) && weight[0] <= MOST_OUTPUTS &&
           weight[1] >= LEAST_VECTORS * (int64_t)cpu_of(rules)->lanes;
}

// Every band reads all of a layer's weights, or adds to all of their gradient, so it has to have
// enough rows to be worth that.
static int least_band(const TargetRules *rules, const Node *anchor) {
    enum { MATMUL_ROWS = 24, CONV_PIXELS = 96, MANY_PIXELS = 256 };
    const CpuTarget *cpu = cpu_of(rules);
    Shape input = anchor->operands[0]->shape;
    if (!input.batched || splits_features(rules, anchor))
        return 0;
    if (!node_flops(anchor) || anchor->op == OP_BATCH_MATMUL ||
        (anchor->attr.groups && anchor->op != OP_CONV_WEIGHT_GRAD))
        return 1;
    int64_t weight_bytes = node_bytes(node_weight(anchor));
    if (anchor->op == OP_MATMUL) {
        int64_t rows = shape_product(input, 1, input.rank - 1);
        return weight_bytes <= 2 * (int64_t)cpu->l1_bytes ? (int)divide_up(MATMUL_ROWS, rows) : 0;
    }
    Geometry geometry = geometry_of(anchor);
    int64_t pixels = (int64_t)geometry.out_height * geometry.out_width;
    bool in_cache = weight_bytes <= cpu->l2_bytes / 2;
    if (anchor->op == OP_CONV_WEIGHT_GRAD)
        return in_cache ? (int)divide_up(MANY_PIXELS, pixels) : 0;
    return in_cache || pixels >= MANY_PIXELS ? (int)divide_up(CONV_PIXELS, pixels) : 0;
}

// Shared products copy their left operand anyway, and bytes are less to pass between cores.
static bool gathers_samples(const TargetRules *rules, const Node *anchor, int operand) {
    if (splits_features(rules, anchor))
        return operand == anchor->attr.transposed[0];
    return operand == 0 && anchor->op == OP_MATMUL && !anchor->attr.transposed[1] &&
           is_scaled_samples(anchor->operands[0]) && !least_band(rules, anchor);
}

static bool recomputes_for(const TargetRules *rules, const Node *anchor, int operand) {
    (void)rules;
    (void)operand;
    return node_flops(anchor) > 0;
}

// Vectors run along the columns, and a sum over the batch would end a chain.
static bool takes_variance(const TargetRules *rules, const Node *variance) {
    (void)rules;
    Shape x = variance->operands[0]->shape;
    if (node_sums_batch(variance))
        return shape_product(x, 1, variance->attr.end_axis) == 1;
    return shape_product(x, variance->attr.end_axis, x.rank) > 1;
}

CpuRules cpu_rules(CpuTarget cpu) {
    TargetRules rules = {.stores_out_last = stores_out_last,
                         .takes_load_hook = takes_load_hook,
                         .reads_pooled = reads_pooled,
                         .least_band = least_band,
                         .band_bytes = cpu.l2_bytes / 2,
                         .gathers_samples = gathers_samples,
                         .scales_after = splits_features,
                         .recomputes_for = recomputes_for,
                         .takes_variance = takes_variance};
    return (CpuRules){rules, cpu};
}
