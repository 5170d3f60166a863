// Concatenation and padding.
#include "frontend/torch/ops.h"

#include <string.h>

static _Noreturn void refuse_misfit(const Step *step, const TensorData *other, int axis) {
    Python *py = step->py;
    Failure *failure =
        step_failure(step, "%s receives %s and %s, which do not fit together", step->name,
                     step_input_text(step), sizes_text(py, tensor_sizes(other)));
    trail_note(py, failure, other->trail);
    if (other->shape.batched != step->x->shape.batched)
        step_fail(step, failure, NULL, "expand each to the batch, with x.size(0) as its size");
    if (axis < 0)
        step_fail(step, failure, NULL, "give them the same shape");
    step_fail(step, failure, NULL, "make all their sizes equal but those of dimension %d", axis);
}

// The variant is true for a new axis.
static Value op_join(Python *py, const Call *call) {
    if (is_unknown(py_current(ARG(0))))
        return py_derived(py, py_current(ARG(0)).unknown, ALIAS_DATA);
    ValueList given = py_collect(py, ARG(0)), items = {0};
    FOR_EACH (item, given) {
        if (tensor_is_empty(item) && !VARIANT)
            continue;
        if (is_unknown(py_current(item)))
            return py_derived(py, py_current(item).unknown, ALIAS_DATA);
        PUSH(py->arena, items, item);
    }
    if (!items.count)
        return tensor_unknown(py, "there are no tensors to join");
    Argument part = {"each item", items.items[0], call->spans[0]};
    Step step = step_begin_on(py, call, part);
    Sizes first = tensor_sizes(step.tensor);
    int axis = step_axis(&step, step_dim(&step), first.rank + VARIANT);
    Sizes total = VARIANT ? sizes_insert(py, first, axis, 1) : first;
    if (total.dims[axis] == BATCH_SIZE)
        return tensor_unknown(py, "%s would mix the samples of a batch; join along dim=1",
                              step.name);
    Node **nodes = NEW_ARRAY(py->arena, Node *, items.count);
    int64_t length = 0;
    step.element = ELEMENT_BOOL;
    for (int at = 0; at < items.count; at++) {
        part.value = items.items[at];
        Node *node = at ? step_operand(&step, part) : step.x;
        const TensorData *tensor = tensor_data(py, part.value);
        Sizes sizes = tensor_sizes(tensor);
        bool fits = sizes.rank == first.rank && sizes.fold == first.fold &&
                    tensor->shape.batched == step.x->shape.batched;
        for (int other = 0; fits && other < sizes.rank; other++)
            fits = sizes.dims[other] == first.dims[other] || (!VARIANT && other == axis);
        if (!fits)
            refuse_misfit(&step, tensor, VARIANT ? -1 : axis);
        nodes[at] = VARIANT ? build_reshape(step.graph, node, sizes_shape(py, total)) : node;
        length += VARIANT ? 1 : sizes.dims[axis];
        step.element = tensor->element < step.element ? tensor->element : step.element;
    }
    total.dims[axis] = length;
    TensorData joined = {0};
    tensor_place_batch(&joined, total);
    int node_axis = tensor_node_axis(&joined, axis);
    return step_result_as(&step, build_join(step.graph, nodes, items.count, node_axis), total);
}

static Node *pad_constant(Graph *graph, Node *x, int axis, int64_t before, int64_t after,
                          double value) {
    if (value == 0)
        return build_pad(graph, x, axis, before, 1, before + x->shape.dims[axis] + after);
    Shape edge = x->shape;
    edge.dims[axis] = before;
    x = before ? build_concat(graph, build_filled(graph, edge, value), x, axis) : x;
    edge.dims[axis] = after;
    return after ? build_concat(graph, x, build_filled(graph, edge, value), axis) : x;
}

static Node *pad_from_within(const Step *step, Node *x, int axis, int64_t before, int64_t after,
                             const char *mode) {
    Python *py = step->py;
    bool reflects = !strcmp(mode, "reflect"), wraps = !strcmp(mode, "circular");
    if (!reflects && !wraps && strcmp(mode, "replicate") != 0)
        py_refuse(py, "padding is constant, reflect, replicate or circular, not '%s'", mode);
    int64_t length = x->shape.dims[axis], count = before + length + after;
    int64_t widest = before > after ? before : after;
    if ((reflects || wraps) && widest + reflects > length)
        step_fail(step,
                  step_failure(step, "%s cannot pad %lld elements by %lld in mode '%s'", step->name,
                               (long long)length, (long long)widest, mode),
                  NULL, "pad by less");
    py_reserve(py, count, sizeof(int64_t));
    int64_t *sources = NEW_ARRAY(py->arena, int64_t, count);
    for (int64_t at = 0; at < count; at++) {
        int64_t place = at - before, edge = place < 0 ? 0 : place < length ? place : length - 1;
        sources[at] = wraps ? (place + length) % length : reflects ? 2 * edge - place : edge;
    }
    Node *parts[3], **next = parts;
    if (before)
        *next++ = build_pick(step->graph, x, axis, sources, before);
    *next++ = x;
    if (after)
        *next++ = build_pick(step->graph, x, axis, sources + before + length, after);
    return build_join(step->graph, parts, (int)(next - parts), axis);
}

Node *step_pad(const Step *step, Node *x, int axis, int64_t before, int64_t after, const char *mode,
               double value) {
    int64_t start = before < 0 ? -before : 0, length = x->shape.dims[axis];
    int64_t kept = length - start + (after < 0 ? after : 0);
    if (kept < 1)
        py_throw(step->py, step_failure(step, "%s would leave no elements", step->name));
    if (before > 0 || after > 0) {
        int64_t low = before + start, high = after > 0 ? after : 0;
        x = !strcmp(mode, "constant") ? pad_constant(step->graph, x, axis, low, high, value)
                                      : pad_from_within(step, x, axis, low, high, mode);
    }
    return kept < length ? build_slice(step->graph, x, axis, start, 1, before + length + after) : x;
}

enum { PAD_ZERO, PAD_CONSTANT, PAD_REFLECT, PAD_REPLICATE, PAD_CIRCULAR, PAD_MODES };

// A layer's variant is its mode, plus PAD_MODES for each axis.
static Value op_pad(Python *py, const Call *call) {
    static const char *const modes[] = {"constant", "constant", "reflect", "replicate", "circular"};
    Step step = step_begin_anywhere(py, call);
    Argument widths = step_option(&step, VARIANT ? "padding" : "pad");
    Value given = py_known(py, widths.value), fill = NONE;
    int count = is_sequence(given) ? given.list->values.count : 2 * (VARIANT / PAD_MODES);
    Sizes sizes = tensor_sizes(step.tensor);
    if (!count || count % 2 || count / 2 > sizes.rank)
        step_fail(&step,
                  step_failure(&step, "%s is given %d widths for %s", step.name, count,
                               step_input_text(&step)),
                  widths.name, "give two for each dimension to pad, the last one first");
    const char *mode = VARIANT ? modes[VARIANT % PAD_MODES] : py_text(py, ARG(2), "mode");
    if (!VARIANT || VARIANT % PAD_MODES == PAD_CONSTANT)
        fill = step_option(&step, "value").value;
    double value = is_none(fill) ? 0 : py_float(py, fill, "value");
    Node *x = step.x;
    for (int at = 0; at < count; at += 2) {
        int64_t ends[2];
        for (int side = 0; side < 2; side++) {
            widths.value = is_sequence(given) ? given.list->values.items[at + side] : given;
            ends[side] = torch_int(py, widths, -MAX_ELEMENTS, MAX_ELEMENTS);
        }
        int axis = sizes.rank - 1 - at / 2;
        if (sizes.dims[axis] == BATCH_SIZE && (ends[0] || ends[1]))
            step_refuse_mixing(&step, widths.name, "leave the batch's dimension as it is");
        x = step_pad(&step, x, tensor_node_axis(step.tensor, axis), ends[0], ends[1], mode, value);
    }
    step.element = step.tensor->element;
    return step_result(&step, x, false);
}

#define PAD_LAYERS(name, parameters, mode)                                                         \
    LAYER(name "1d", parameters, layer_init, op_pad, mode + PAD_MODES),                            \
        LAYER(name "2d", parameters, layer_init, op_pad, mode + 2 * PAD_MODES),                    \
        LAYER(name "3d", parameters, layer_init, op_pad, mode + 3 * PAD_MODES)

void torch_install_joins(Python *py) {
    static const LayerRow layers[] = {
        PAD_LAYERS("ZeroPad", "padding", PAD_ZERO),
        PAD_LAYERS("ConstantPad", "padding, value", PAD_CONSTANT),
        PAD_LAYERS("ReflectionPad", "padding", PAD_REFLECT),
        PAD_LAYERS("ReplicationPad", "padding", PAD_REPLICATE),
        PAD_LAYERS("CircularPad", "padding", PAD_CIRCULAR),
    };
    static const NativeRow functions[] = {
        {"cat", "tensors, dim=0, *, axis=None", op_join, false},
        {"concat", "tensors, dim=0, *, axis=None", op_join, false},
        {"concatenate", "tensors, dim=0, *, axis=None", op_join, false},
        {"stack", "tensors, dim=0, *, axis=None", op_join, true},
    };
    static const NativeRow functional[] = {
        {"pad", "input, pad, mode='constant', value=None", op_pad, 0}};
    DEFINE_LAYERS(py, torch_of(py)->module, layers);
    DEFINE_OPS(py, IN_TORCH, functions);
    DEFINE_OPS(py, IN_FUNCTIONAL, functional);
}
