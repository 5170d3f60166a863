// What convolutions, pools and resizing share.
#include "frontend/torch/ops.h"

enum { MAX_WINDOW = 1 << 15 };

void window_option(Python *py, Argument argument, int axes, int least, int pair[2]) {
    Value value = py_known(py, argument.value);
    ValueList items = is_sequence(value) ? value.list->values : (ValueList){&value, 1, 1};
    if (items.count < 1 || items.count > axes)
        py_refuse_at(py, argument.span, "%s must be one integer%s", argument.name,
                     axes == 2 ? " or two" : "");
    pair[0] = least;
    for (int axis = 0; axis < axes; axis++) {
        argument.value = items.items[axis < items.count ? axis : 0];
        pair[2 - axes + axis] = (int)torch_int(py, argument, least, MAX_WINDOW);
    }
}

void torch_pair(Python *py, Argument argument, int least, int pair[2]) {
    window_option(py, argument, 2, least, pair);
}

Node *step_images(const Step *step, int axes, bool is_pool) {
    Graph *graph = step->graph;
    Node *x = step->x;
    Shape shape = x->shape;
    step_require_samples(step);
    if (shape.rank == axes + 1 && (is_pool || !shape.batched)) {
        Sizes sizes = sizes_insert(step->py, tensor_sizes(step->tensor), shape.batched, 1);
        x = build_reshape(graph, x, sizes_shape(step->py, sizes));
    } else if (shape.rank != axes + 2) {
        step_fail(step,
                  step_failure(step, "%s expects %s, but receives %s", step->name,
                               axes == 2 ? "images, [N,C,H,W]" : "sequences, [N,C,L]",
                               step_input_text(step)),
                  NULL, "reshape its input with x.view(-1, C, %s)", axes == 2 ? "H, W" : "L");
    }
    x = move_axis(graph, x, 1, axes + 1);
    const int64_t *dims = x->shape.dims;
    return axes == 2
               ? x
               : build_reshape(graph, x, SHAPE_OF(shape.batched, dims[0], 1, dims[1], dims[2]));
}

Value step_images_result(Step *step, Node *images, int axes) {
    const int64_t *dims = images->shape.dims;
    bool batched = images->shape.batched;
    if (axes == 1)
        images = build_reshape(step->graph, images, SHAPE_OF(batched, dims[0], dims[2], dims[3]));
    TensorData result = tensor_holding(step->py, move_axis(step->graph, images, axes + 1, 1));
    Sizes sizes = tensor_sizes(&result);
    return step_result_as(step, result.storage->node,
                          step->x->shape.rank == sizes.rank ? sizes : sizes_remove(sizes, batched));
}

void step_require_room(const Step *step, const Node *images, Window window) {
    const int64_t *image = images->shape.dims + 1;
    if (window_count(window, 0, image[0]) && window_count(window, 1, image[1]))
        return;
    long long least[2];
    for (int axis = 0; axis < 2; axis++) {
        least[axis] =
            window.dilation[axis] * (window.size[axis] - 1) + 1 - 2 * window.padding[axis];
        least[axis] = least[axis] < 1 ? 1 : least[axis];
    }
    step_fail(step,
              step_failure(step, "%s expects images of at least %lldx%lld but receives %lldx%lld",
                           step->name, least[0], least[1], (long long)image[0],
                           (long long)image[1]),
              is_none(step->module) ? NULL : "kernel_size",
              "make its kernel smaller, pad it, or shrink the images less before it");
}
