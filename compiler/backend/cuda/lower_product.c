// Matrix products, and convolutions and their gradients as matrix products.
#include "backend/cuda/algorithms.h"

#include <assert.h>

// Defines PRECISION, and returns whether it is one of the tensor cores'.
static bool define_precision(Lowering *lowering) {
    static const char *const names[] = {
        [PRECISION_FP32] = "FP32", [PRECISION_TF32] = "TF32", [PRECISION_BF16] = "BF16"};
    Precision precision = lowering->options->precision;
    if (precision == PRECISION_DEFAULT)
        precision = lowering->stage->anchor->op == OP_MATMUL ? PRECISION_FP32 : PRECISION_TF32;
    routine_define(&lowering->routine, "PRECISION = %s", names[precision]);
    return precision != PRECISION_FP32;
}

// Takes the runs in which the operands lie in memory.
static int narrow_copies(int64_t left_run, int64_t right_run) {
    return (lanes_for(CUDA_VECTORS, left_run) == 1) + (lanes_for(CUDA_VECTORS, right_run) == 1);
}

static void tile_product(Lowering *lowering, Product product) {
    product.on_tensor_cores = define_precision(lowering);
    FOR_EACH (write, lowering->stage->writes)
        product.stored_tensors += write->op == OP_ASSIGN;
    lowering->useful_tilings =
        lowering->options->rotate_tiles
            ? rotate_tilings(product, lowering->stage->position, lowering->tilings)
            : choose_tilings(product, lowering->tilings);
    int64_t floats = 0, tickets = 0;
    for (int i = 0; i < MOST_VARIANTS; i++) {
        Tiling t = lowering->tilings[i];
        if (t.splits > 1) {
            floats = clamp(t.tiles * t.splits * t.rows * t.columns, floats, INT64_MAX);
            tickets = clamp(t.tiles, tickets, INT64_MAX);
        }
    }
    if (floats)
        add_parts(lowering, floats, tickets);
}

void lower_cuda_matmul(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    const bool *transposed = anchor->attr.transposed;
    Shape left = anchor->operands[0]->shape;
    int64_t leading = shape_product(left, left.batched, left.rank - 1), last = shape_columns(left);
    int64_t columns = shape_columns(anchor->shape);
    int64_t rows = transposed[0] ? last : leading, depth = transposed[0] ? leading : last;

    bool in_chain = lowering->stage->kernel->band;
    Routine *routine =
        start_routine(lowering, in_chain ? "matmul_dots" : "matmul", INPUTS("left", "right"));
    routine_define(routine, "ROWS = %d, COLUMNS = %d, DEPTH = %d, %sRIGHT_TRANSPOSED = %d",
                   (int)rows, (int)columns, (int)depth,
                   in_chain        ? ""
                   : transposed[0] ? "LEFT_TRANSPOSED = 1, "
                                   : "LEFT_TRANSPOSED = 0, ",
                   transposed[1]);
    if (in_chain) {
        define_group(lowering, rows * columns / lanes_for(CUDA_VECTORS, columns),
                     depth / lanes_for(CUDA_VECTORS, depth));
        define_precision(lowering);
        return;
    }
    *(transposed[0] ? &depth : &rows) *= lowering->samples;
    tile_product(lowering, (Product){rows, columns, depth, .phases = 1, .row_unit = 1,
                                     narrow_copies(last, transposed[1] ? depth : columns)});
}

static Routine *start_conv(Lowering *lowering, Geometry g, const char *template_name,
                           const char *const *inputs) {
    Routine *routine = start_routine(lowering, template_name, inputs);
    define_image_sizes(routine, g, true);
    define_window(routine, g.window, true);
    return routine;
}

static int64_t patch_size(Geometry g) {
    return (int64_t)g.window.size[0] * g.window.size[1] * g.channels;
}

static void lower_forward(Lowering *lowering, Geometry g) {
    const Stage *stage = lowering->stage;
    Routine *routine =
        start_conv(lowering, g, stage->feeder ? "conv_pool" : "conv", INPUTS("image", "weight"));
    int cells = 1;
    if (stage->feeder) {
        const int *size = stage->anchor->attr.window.size;
        routine_define(routine, "POOL_H = %d, POOL_W = %d", size[0], size[1]);
        routine->load_columns = g.outputs;
        routine->hook_takes_winner = true;
        cells = size[0] * size[1];
    }
    int64_t rows = lowering->samples * shape_product(stage->shape, 1, 3) * cells;
    tile_product(lowering, (Product){rows, g.outputs, patch_size(g), .phases = 1, .row_unit = cells,
                                     narrow_copies(g.channels, patch_size(g))});
}

static void lower_weight_grad(Lowering *lowering, Geometry g) {
    start_conv(lowering, g, "conv_weight_grad", INPUTS("gradient", "image"))->store_columns =
        patch_size(g);
    int64_t pixels = (int64_t)lowering->samples * g.out_height * g.out_width;
    tile_product(lowering, (Product){g.outputs, patch_size(g), pixels, .phases = 1, .row_unit = 1,
                                     narrow_copies(g.outputs, g.channels)});
}

static void lower_input_grad(Lowering *lowering, Geometry g) {
    const Window *w = &g.window;
    int sizes[2] = {g.height, g.width}, phases[2], tap_steps[2];
    Product product = {lowering->samples, g.channels,    g.outputs,
                       .phases = 1,       .row_unit = 1, narrow_copies(g.outputs, g.channels)};
    for (int axis = 0; axis < 2; axis++) {
        phases[axis] = (int)clamp(w->stride[axis], 1, sizes[axis]);
        tap_steps[axis] = 1;
        while ((int64_t)tap_steps[axis] * w->dilation[axis] % w->stride[axis])
            tap_steps[axis]++;
        product.phases *= phases[axis];
        product.rows *= divide_up(sizes[axis], w->stride[axis]);
        product.depth *= divide_up(w->size[axis], tap_steps[axis]);
    }
    routine_define(start_conv(lowering, g, "conv_input_grad", INPUTS("gradient", "weight")),
                   "PHASES_H = %d, PHASES_W = %d, TAP_STEP_H = %d, TAP_STEP_W = %d", phases[0],
                   phases[1], tap_steps[0], tap_steps[1]);
    tile_product(lowering, product);
}

void lower_cuda_conv(Lowering *lowering) {
    const Stage *stage = lowering->stage;
    const Node *conv = stage->feeder ? stage->feeder : stage->anchor;
    assert(!conv->attr.out_last);
    (conv->op == OP_CONV              ? lower_forward
     : conv->op == OP_CONV_INPUT_GRAD ? lower_input_grad
                                      : lower_weight_grad)(lowering, geometry_of(conv));
}
