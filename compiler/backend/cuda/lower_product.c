// Matrix products, and convolutions and their gradients as matrix products.
#include "backend/cuda/algorithms.h"

#include <assert.h>

// Defines PRECISION, and returns whether it is one of the tensor cores'.
static bool define_precision(Lowering *lowering) {
    static const char *const names[] = {
        [PRECISION_FP32] = "FP32", [PRECISION_TF32] = "TF32", [PRECISION_BF16] = "BF16"};
    Precision precision = lowering->options->precision;
    if (precision == PRECISION_DEFAULT)
        precision = lowering->stage->anchor->attr.window.size[0] ? PRECISION_TF32 : PRECISION_FP32;
    lowering->precision = names[precision];
    routine_define(&lowering->routine, "PRECISION = %s", names[precision]);
    return precision != PRECISION_FP32;
}

// Takes the runs in which the operands lie in memory.
static int narrow_copies(int64_t left_run, int64_t right_run) {
    return (lanes_for(CUDA_VECTORS, left_run) == 1) + (lanes_for(CUDA_VECTORS, right_run) == 1);
}

// In floats for each result.
static double streamed_values(const Stage *stage, NodeList values) {
    double floats = 0;
    FOR_EACH (value, values)
        if (value->shape.batched && shape_same_size(value->shape, stage->shape))
            floats += value->halved ? 0.5 : 1;
    return floats;
}

// What the store hook and the riders load.
static double streamed_loads(const Lowering *lowering) {
    const Stage *stage = lowering->stage;
    return streamed_values(stage, stage->reads) - streamed_values(stage, stage->inputs);
}

static void tile_product(Lowering *lowering, Product product) {
    product.streamed =
        streamed_loads(lowering) + streamed_values(lowering->stage, lowering->stage->writes);
    Node *const *inputs = lowering->stage->inputs.items;
    if (inputs[0]->halved && inputs[1]->halved)
        product.depth = divide_up(product.depth, 2); // tiles count it in words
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
        lowering->most_subtotals =
            larger(lowering->most_subtotals, divide_up(product.rows, t.rows) * product.phases);
        if (t.splits > 1) {
            floats = larger(floats, t.tiles * t.splits * t.rows * t.columns);
            tickets = larger(tickets, t.tiles * (t.teams + 1));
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
    tile_product(lowering, (Product){rows, columns, depth, .phases = 1, .copies = 1, .row_unit = 1,
                                     narrow_copies(last, transposed[1] ? depth : columns)});
}

void lower_cuda_batch_matmul(Lowering *lowering) {
    const Node *anchor = lowering->stage->anchor;
    const bool *transposed = anchor->attr.transposed;
    Shape left = anchor->operands[0]->shape, shape = anchor->shape;
    int64_t rows = shape.dims[shape.rank - 2], columns = shape_columns(shape);
    int64_t depth = left.dims[left.rank - 1 - transposed[0]];
    int matrices = (int)shape_product(shape, shape.batched, shape.rank - 2);
    Routine *routine = start_routine(lowering, "batch_matmul", INPUTS("left", "right"));
    routine_define(
        routine, "ROWS = %d, COLUMNS = %d, DEPTH = %d, LEFT_TRANSPOSED = %d, RIGHT_TRANSPOSED = %d",
        (int)rows, (int)columns, (int)depth, transposed[0], transposed[1]);
    routine_define(routine, "MATRICES = %d, MOST_MATRICES = %d", matrices,
                   matrices * lowering->samples);
    tile_product(lowering,
                 (Product){rows, columns, depth, .phases = 1,
                           .copies = matrices * lowering->samples, .row_unit = 1,
                           narrow_copies(shape_columns(left), transposed[1] ? depth : columns)});
}

// As in templates/cuda/kernels/image.cuh.
typedef struct {
    int groups, count, channels, outputs;
    int64_t patch;
} Bundle;

static Bundle bundle_of(const Node *conv) {
    enum { WIDEST_BUNDLE = 32 };
    Geometry g = geometry_of(conv);
    assert(conv->attr.out_last == (conv->attr.groups > 1));
    int groups = conv->attr.groups ? conv->attr.groups : 1;
    int size = (int)clamp(WIDEST_BUNDLE / (larger(g.channels, g.outputs) / groups), 1, groups);
    while (groups % size)
        size--;
    int channels = g.channels / groups * size;
    return (Bundle){size, groups / size, channels, g.outputs / groups * size,
                    (int64_t)g.window.size[0] * g.window.size[1] * channels};
}

int64_t operand_run(const Node *conv, int operand) {
    Bundle b = bundle_of(conv);
    if (operand == 0)
        return conv->op == OP_CONV ? b.channels : b.outputs;
    if (conv->op != OP_CONV_WEIGHT_GRAD && conv->attr.groups)
        return b.outputs / b.groups;
    return conv->op == OP_CONV ? b.patch : b.channels;
}

static int narrow_conv_copies(const Node *conv) {
    return narrow_copies(operand_run(conv, 0), operand_run(conv, 1));
}

static Bundle start_conv(Lowering *lowering, const Node *conv, const char *template_name,
                         const char *const *inputs) {
    Geometry g = geometry_of(conv);
    Bundle b = bundle_of(conv);
    Routine *routine = start_routine(lowering, template_name, inputs);
    define_image_sizes(routine, g, true);
    define_window(routine, g.window, true);
    routine_define(routine, "GROUPS = %d, BUNDLE = %d", b.groups * b.count, b.groups);
    return b;
}

// An epilogue that loads from memory takes several rows a turn, so that their loads overlap.
static void define_rows_at_once(Lowering *lowering) {
    routine_define(&lowering->routine, "AT_ONCE = %d", streamed_loads(lowering) > 0 ? 4 : 1);
}

static void lower_forward(Lowering *lowering, const Node *conv) {
    const Stage *stage = lowering->stage;
    Bundle b =
        start_conv(lowering, conv, stage->feeder ? "conv_pool" : "conv", INPUTS("image", "weight"));
    int cells = 1;
    if (stage->feeder) {
        Routine *routine = &lowering->routine;
        const int *size = stage->anchor->attr.window.size;
        routine_define(routine, "POOL_H = %d, POOL_W = %d", size[0], size[1]);
        routine->load_columns = b.outputs;
        routine->hook_takes_winner = true;
        cells = size[0] * size[1];
    } else {
        define_rows_at_once(lowering);
    }
    int64_t rows = lowering->samples * shape_product(stage->shape, 1, 3) * cells;
    tile_product(lowering, (Product){rows, b.outputs, b.patch, .phases = 1, .copies = b.count,
                                     .row_unit = cells, narrow_conv_copies(conv)});
}

static void lower_weight_grad(Lowering *lowering, const Node *conv) {
    Geometry g = geometry_of(conv);
    bool grouped = conv->attr.groups;
    Bundle b = start_conv(lowering, conv, grouped ? "grouped_weight_grad" : "conv_weight_grad",
                          INPUTS("gradient", "image"));
    lowering->routine.store_columns = grouped ? g.outputs : b.patch;
    int64_t pixels = (int64_t)lowering->samples * g.out_height * g.out_width;
    tile_product(lowering, (Product){grouped ? b.patch : b.outputs, grouped ? b.outputs : b.patch,
                                     pixels, .phases = 1, .copies = b.count, .row_unit = 1,
                                     narrow_conv_copies(conv)});
}

static void lower_input_grad(Lowering *lowering, const Node *conv) {
    Geometry g = geometry_of(conv);
    Bundle b = start_conv(lowering, conv, "conv_input_grad", INPUTS("gradient", "weight"));
    const Window *w = &g.window;
    int sizes[2] = {g.height, g.width}, phases[2], tap_steps[2];
    Product product = {lowering->samples,
                       b.channels,
                       b.outputs,
                       .phases = 1,
                       .copies = b.count,
                       .row_unit = 1,
                       narrow_conv_copies(conv)};
    for (int axis = 0; axis < 2; axis++) {
        phases[axis] = (int)clamp(w->stride[axis], 1, sizes[axis]);
        tap_steps[axis] = 1;
        while ((int64_t)tap_steps[axis] * w->dilation[axis] % w->stride[axis])
            tap_steps[axis]++;
        product.phases *= phases[axis];
        product.rows *= divide_up(sizes[axis], w->stride[axis]);
        product.depth *= w->size[axis];
    }
    product.depth = divide_up(product.depth, product.phases); // each tap serves one phase
    routine_define(&lowering->routine,
                   "PHASES_H = %d, PHASES_W = %d, TAP_STEP_H = %d, TAP_STEP_W = %d", phases[0],
                   phases[1], tap_steps[0], tap_steps[1]);
    define_rows_at_once(lowering);
    tile_product(lowering, product);
}

bool is_depthwise(const Node *conv) {
    enum { MOST_TAPS = 11, LONGEST_REACH = 40, LONGEST_STRIDE = 4 };
    if (!conv->attr.groups)
        return false;
    Geometry g = geometry_of(conv);
    Window w = g.window;
    return g.channels == conv->attr.groups && g.outputs == g.channels && w.size[1] <= MOST_TAPS &&
           (int64_t)w.size[1] * w.dilation[1] <= LONGEST_REACH && w.stride[1] <= LONGEST_STRIDE;
}

// It runs on the ordinary cores, so its operands are not rounded at any precision.
static void lower_depthwise(Lowering *lowering, const Node *conv) {
    enum { RUN = 4, RESIDENT_BLOCKS = 4 };
    Geometry g = geometry_of(conv);
    bool of_weight = conv->op == OP_CONV_WEIGHT_GRAD, backward = conv->op == OP_CONV_INPUT_GRAD;
    Routine *routine =
        of_weight ? start_routine(lowering, "depthwise_weight_grad", INPUTS("gradient", "image"))
                  : start_routine(lowering, "depthwise", INPUTS("image", "weight"));
    define_image_sizes(routine, g, false);
    define_window(routine, g.window, true);
    int run = backward ? (int)round_up(RUN, g.window.stride[1]) : RUN;
    int64_t runs = lowering->samples * (backward ? g.height * divide_up(g.width, run)
                                                 : g.out_height * divide_up(g.out_width, run));
    if (of_weight) {
        routine_define(routine, "RUN = %d", run);
        share_strips(lowering, (StripWork){g.window.size[0], runs, g.channels, g.window.size[1],
                                           RESIDENT_BLOCKS, 0});
    } else {
        routine_define(routine, "RUN = %d, BACKWARD = %d", run, backward);
        walk_places(lowering, runs, vectors_in(g.channels));
    }
}

void lower_cuda_conv(Lowering *lowering) {
    const Stage *stage = lowering->stage;
    const Node *conv = stage->feeder ? stage->feeder : stage->anchor;
    (is_depthwise(conv)               ? lower_depthwise
     : conv->op == OP_CONV            ? lower_forward
     : conv->op == OP_CONV_INPUT_GRAD ? lower_input_grad
                                      : lower_weight_grad)(lowering, conv);
}

bool stage_is_tiled(const Stage *stage) {
    return stage_flops(stage) && !stage->kernel->band && !is_depthwise(stage->anchor);
}
