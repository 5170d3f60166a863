#include "backend/geometry.h"

Geometry geometry_of(const Node *anchor) {
    Shape image = anchor->shape, output = anchor->operands[0]->shape;
    if (anchor->op == OP_CONV || anchor->op == OP_MAX_POOL) {
        image = output;
        output = anchor->shape;
    } else if (anchor->op == OP_CONV_WEIGHT_GRAD) {
        image = anchor->operands[1]->shape;
    }
    return (Geometry){(int)image.dims[1],  (int)image.dims[2],  (int)image.dims[3],
                      (int)output.dims[1], (int)output.dims[2], (int)output.dims[3],
                      anchor->attr.window};
}

void define_image_sizes(Routine *routine, Geometry g, bool with_outputs) {
    const char *outputs = arena_printf(routine->constants.arena, ", OUTPUTS = %d", g.outputs);
    routine_define(
        routine, "HEIGHT = %d, WIDTH = %d, CHANNELS = %d, OUT_HEIGHT = %d, OUT_WIDTH = %d%s",
        g.height, g.width, g.channels, g.out_height, g.out_width, with_outputs ? outputs : "");
}

void define_window(Routine *routine, Window w, bool with_dilation) {
    routine_define(
        routine,
        "KERNEL_H = %d, KERNEL_W = %d, STRIDE_H = %d, STRIDE_W = %d, PAD_H = %d, PAD_W = %d",
        w.size[0], w.size[1], w.stride[0], w.stride[1], w.padding[0], w.padding[1]);
    if (with_dilation)
        routine_define(routine, "DILATION_H = %d, DILATION_W = %d", w.dilation[0], w.dilation[1]);
}

void define_rows(Routine *routine, Shape shape, int64_t columns) {
    routine_define(routine, "ROWS = %d, COLUMNS = %d",
                   (int)(shape_sample_elements(shape) / columns), (int)columns);
}

bool stage_takes_batch(const Stage *stage) {
    return (stage->anchor ? stage->anchor->operands[0]->shape : stage->shape).batched;
}

int stage_samples(const Plan *plan, const Stage *stage) {
    const Node *anchor = stage->anchor;
    if (stage_takes_batch(stage))
        return stage->kernel->band ? stage->kernel->band : plan->graph->batch;
    return anchor && anchor->attr.window.size[0] ? (int)anchor->operands[0]->shape.dims[0] : 1;
}

Strides weight_strides(const Node *anchor) {
    Geometry g = geometry_of(anchor);
    int taps = taps_of(g);
    Strides s = anchor->attr.out_last ? (Strides){g.channels * g.outputs, g.outputs, 1}
                                      : (Strides){g.channels, 1, taps * g.channels};
    return anchor->op == OP_CONV_INPUT_GRAD ? (Strides){s.tap, s.column, s.depth} : s;
}

void define_strides(Routine *routine, Strides s) {
    routine_define(routine, "TAP_STRIDE = %d, DEPTH_STRIDE = %d, COLUMN_STRIDE = %d", s.tap,
                   s.depth, s.column);
}
