// The sizes that the templates of windowed ops share.
#include "backend/cpu/algorithms.h"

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

void add_padded_images(Lowering *lowering, Geometry g) {
    const int *padding = g.window.padding;
    int64_t pixels = (int64_t)(g.height + 2 * padding[0]) * (g.width + 2 * padding[1]);
    add_scratch(lowering, "padded", SPACE_TEAM,
                padding[0] || padding[1] ? lowering->samples * pixels * g.channels : 0);
}

Strides weight_strides(const Node *anchor) {
    Geometry g = geometry_of(anchor);
    int taps = g.window.size[0] * g.window.size[1];
    Strides s = anchor->attr.out_last ? (Strides){g.channels * g.outputs, g.outputs, 1}
                                      : (Strides){g.channels, 1, taps * g.channels};
    return anchor->op == OP_CONV_INPUT_GRAD ? (Strides){s.tap, s.column, s.depth} : s;
}

void define_strides(Routine *routine, Strides s) {
    routine_define(routine, "TAP_STRIDE = %d, DEPTH_STRIDE = %d, COLUMN_STRIDE = %d", s.tap,
                   s.depth, s.column);
}
