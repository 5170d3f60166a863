// The operations that give a tensor's elements another shape or order.
#include "frontend/torch/ops.h"

enum { FREE_SIZE = -1 };

static int64_t product_between(Sizes sizes, int first, int end) {
    Shape shape = {.rank = sizes.rank};
    for (int axis = 0; axis < sizes.rank; axis++)
        shape.dims[axis] = sizes.dims[axis] > 0 ? sizes.dims[axis] : 1;
    return shape_product(shape, first, end);
}

static int64_t sample_elements(Sizes sizes) {
    return shape_elements(
        SHAPE(product_between(sizes, 0, sizes.rank), sizes.fold ? sizes.fold : 1));
}

// Of `*name`, or of the one argument of that name.
static Sizes sizes_argument(Python *py, const Call *call, const char *name) {
    Argument given = py_argument(call, name);
    Value all = given.value.kind == VALUE_TUPLE ? given.value : PY_TUPLE(py, given.value);
    return torch_read_sizes(py, torch_sizes(py, all), given.span, FREE_SIZE);
}

// `sizes` asks for another number of elements than there are. The batch axis is not counted.
static _Noreturn void refuse_reshape(const Step *step, Sizes sizes, bool has_free, Span span) {
    Python *py = step->py;
    bool batched = step->x->shape.batched;
    int64_t held = shape_sample_elements(step->x->shape), wanted = sample_elements(sizes);
    Failure *failure = step_failure(step, "%s expects %s%lld elements%s but receives %lld",
                                    step->name, has_free ? "a multiple of " : "", (long long)wanted,
                                    batched ? " per sample" : "", (long long)held);
    if (batched && sizes.rank == 2 && !sizes.fold)
        py_note(py, failure, span, "change %lld to %lld, or use flatten(1)", (long long)wanted,
                (long long)held);
    else
        py_note(py, failure, span, "change the sizes%s so that they multiply to %lld",
                batched ? " after the first" : "", (long long)held);
    py_throw(py, failure);
}

static Value reshape_to(Step *step, Sizes sizes, Span span) {
    Sizes from = tensor_sizes(step->tensor);
    int free_axis = -1, batches = 0;
    for (int axis = 0; axis < sizes.rank; axis++) {
        if (sizes.dims[axis] == FREE_SIZE && free_axis >= 0)
            py_refuse(step->py, "only one size can be -1; write the others out");
        free_axis = sizes.dims[axis] == FREE_SIZE ? axis : free_axis;
        batches += sizes.dims[axis] == BATCH_SIZE;
    }
    int64_t held = sample_elements(from), wanted = sample_elements(sizes);
    bool batched = step->x->shape.batched, mixes = false;
    if (batched && !batches && free_axis >= 0) {
        // Rows of another length than the last axis's are most likely a miscounted flatten.
        bool folds = held > wanted && held % wanted == 0 && free_axis == 0 &&
                     (sizes.rank > 2 || (sizes.rank == 2 && wanted == from.dims[from.rank - 1]) ||
                      (from.fold && sizes.rank == 2));
        mixes = held != wanted && (free_axis > 0 || sizes.rank == 1);
        sizes.fold = folds ? held / wanted : 0;
        sizes.dims[free_axis] = BATCH_SIZE;
        free_axis = -1;
        batches++;
    }
    if (free_axis >= 0 && held % wanted == 0)
        sizes.dims[free_axis] = held / wanted;
    int64_t before = product_between(from, 0, sizes_batch_axis(from));
    if (mixes || batches != batched ||
        before != product_between(sizes, 0, sizes_batch_axis(sizes)) ||
        (before > 1 && from.fold != sizes.fold))
        step_refuse_mixing(step, NULL, "keep the batch as the first size: x.view(x.size(0), -1)");
    if (held != sample_elements(sizes))
        refuse_reshape(step, sizes, free_axis >= 0, span);
    return step_view(step, view_reshape(step->py, *step->tensor, sizes));
}

static Value op_reshape(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    return reshape_to(&step, sizes_argument(py, call, "shape"), py_argument(call, "shape").span);
}

// The variant is the method that takes the other's sizes.
static Value op_like_other(Python *py, const Call *call) {
    if (is_unknown(py_current(ARG(1))))
        return native_unknown_data(py, call);
    tensor_argument(py, py_argument(call, "other"));
    return py_call_method(py, ARG(0), VARIANT ? "expand" : "reshape",
                          VALUES(py_get_attribute(py, ARG(1), "shape")));
}

static Value op_flatten(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Sizes sizes = tensor_sizes(step.tensor);
    sizes = sizes_with_rank(sizes, sizes.rank ? sizes.rank : 1);
    int first = step_axis(&step, step_option(&step, "start_dim"), sizes.rank);
    int last = step_axis(&step, step_option(&step, "end_dim"), sizes.rank);
    if (first > last)
        py_refuse(py, "start_dim comes after end_dim; swap them");
    int64_t merged = product_between(sizes, first, last + 1);
    int batch_axis = sizes_batch_axis(sizes);
    bool has_batch = first <= batch_axis && batch_axis <= last;
    if (has_batch && merged > 1 && (batch_axis > 0 || last == sizes.rank - 1))
        step_refuse_mixing(&step, "start_dim", "flatten from dimension 1: start_dim=1");
    if (has_batch && merged > 1)
        sizes.fold = merged * (sizes.fold ? sizes.fold : 1);
    for (int axis = first; axis < last; axis++)
        sizes = sizes_remove(sizes, first);
    sizes.dims[first] = has_batch ? BATCH_SIZE : merged;
    return step_view(&step, view_reshape(py, *step.tensor, sizes));
}

static Value op_unflatten(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Sizes sizes = tensor_sizes(step.tensor);
    int axis = step_sample_axis(&step, step_option(&step, "dim"));
    Argument given = step_option(&step, is_none(step.module) ? "sizes" : "unflattened_size");
    Sizes parts =
        torch_read_sizes(py, torch_sizes(py, PY_TUPLE(py, given.value)), given.span, FREE_SIZE);
    int64_t length = sizes.dims[axis], wanted = sample_elements(parts);
    if (sizes_batch_axis(parts) >= 0)
        step_refuse_mixing(&step, given.name, "leave the batch out of the sizes");
    sizes = sizes_remove(sizes, axis);
    for (int at = 0; at < parts.rank; at++) {
        sizes = sizes_insert(py, sizes, axis + at, parts.dims[at]);
        wanted = parts.dims[at] == FREE_SIZE && length % wanted == 0 ? length : wanted;
    }
    if (wanted != length)
        step_fail(&step,
                  step_failure(&step, "%s expects %lld elements in dimension %d but receives %lld",
                               step.name, (long long)wanted, axis, (long long)length),
                  given.name, "change the sizes so that they multiply to %lld", (long long)length);
    return reshape_to(&step, sizes, given.span);
}

// The batch stays, even where a batch of one sample would lose it in PyTorch.
static Value op_squeeze(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Sizes sizes = tensor_sizes(step.tensor);
    Argument dim = py_argument(call, "dim");
    ValueList axes = torch_sizes(py, ARG(1));
    if (!axes.count && !is_none(dim.value))
        axes = torch_sizes(py, PY_TUPLE(py, dim.value));
    bool is_named[MAX_RANK] = {0};
    FOR_EACH (axis, axes)
        is_named[step_axis(&step, (Argument){"dim", axis, dim.span}, sizes.rank + !sizes.rank)] =
            true;
    for (int axis = sizes.rank - 1; axis >= 0; axis--)
        if (sizes.dims[axis] == 1 && (!axes.count || is_named[axis]))
            sizes = sizes_remove(sizes, axis);
    return step_view(&step, view_reshape(py, *step.tensor, sizes));
}

static Value op_unsqueeze(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Sizes sizes = tensor_sizes(step.tensor);
    sizes = sizes_insert(py, sizes, step_axis(&step, step_dim(&step), sizes.rank + 1), 1);
    return step_view(&step, view_reshape(py, *step.tensor, sizes));
}

static Value reshape_in_place(Python *py, const Call *call) {
    TensorData *tensor = tensor_data(py, ARG(0));
    if (tensor->kind == TENSOR_PARAMETER || tensor->kind == TENSOR_BUFFER)
        py_refuse(py, "a module's tensor cannot change its shape; make it in that shape");
    *tensor = *tensor_data(py, (VARIANT ? op_unsqueeze : op_squeeze)(py, call));
    return ARG(0);
}

static Value op_reshape_in_place(Python *py, const Call *call) {
    return tensor_change(py, call, reshape_in_place);
}

static Value op_permute(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Argument dims = py_argument(call, "dims");
    ValueList axes = torch_sizes(py, VARIANT ? PY_TUPLE(py, dims.value) : dims.value);
    int rank = tensor_rank(step.tensor), order[MAX_RANK] = {0}, seen = 0;
    for (int at = 0; at < axes.count; at++) {
        order[at] = step_axis(&step, (Argument){"dims", axes.items[at], dims.span}, rank);
        seen |= 1 << order[at];
    }
    if (axes.count != rank || seen != (1 << rank) - 1)
        step_fail(&step,
                  step_failure(&step, "%s receives %s, which has %d dimensions", step.name,
                               step_input_text(&step), rank),
                  "dims", "name each of them once");
    return step_view(&step, view_permute(py, *step.tensor, order));
}

static Value op_transpose(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    int rank = tensor_rank(step.tensor);
    if (!VARIANT && rank > 2)
        py_refuse(py, "t() and T take a matrix, not %s; use transpose", step_input_text(&step));
    int a = VARIANT ? step_axis(&step, py_argument(call, "dim0"), rank) : 0;
    int b = VARIANT ? step_axis(&step, py_argument(call, "dim1"), rank) : rank == 2;
    return step_view(&step, view_transpose(py, *step.tensor, a, b));
}

static Value op_movedim(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    int rank = tensor_rank(step.tensor), order[MAX_RANK];
    int from = step_axis(&step, py_argument(call, "source"), rank);
    axis_order(order, rank, from, step_axis(&step, py_argument(call, "destination"), rank));
    return step_view(&step, view_permute(py, *step.tensor, order));
}

static Value op_expand(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Sizes from = tensor_sizes(step.tensor), sizes = sizes_argument(py, call, "size"), joint;
    bool fits = sizes.rank >= from.rank, mixes;
    for (int axis = 0, added = sizes.rank - from.rank; fits && axis < sizes.rank; axis++) {
        if (sizes.dims[axis] == FREE_SIZE && axis >= added)
            sizes.dims[axis] = from.dims[axis - added];
        if (sizes.dims[axis] == BATCH_SIZE && !sizes.fold)
            sizes.fold = from.fold;
        fits = sizes.dims[axis] != FREE_SIZE && (axis < added || from.dims[axis - added] == 1 ||
                                                 from.dims[axis - added] == sizes.dims[axis]);
    }
    if (!fits || !sizes_broadcast(from, sizes, &joint, &mixes))
        step_fail(&step,
                  step_failure(&step, "%s cannot turn %s into %s", step.name,
                               step_input_text(&step), sizes_text(py, sizes)),
                  NULL, "expand only sizes of 1, and write the batch as x.size(0)");
    return step_view(&step, view_expand(py, *step.tensor, sizes));
}

// `times` copies along an axis: of the whole, or else of each element.
static TensorData repeated(const Step *step, TensorData tensor, int axis, int64_t times,
                           bool of_whole) {
    Python *py = step->py;
    Sizes sizes = tensor_sizes(&tensor);
    int64_t length = sizes.dims[axis];
    if (times == 1)
        return tensor;
    if (times == FREE_SIZE)
        py_refuse(py, "%s needs counts of at least 1", step->name);
    if (length == BATCH_SIZE || (times == BATCH_SIZE && (length > 1 || tensor.shape.batched)))
        step_refuse_mixing(step, NULL, "repeat the batch's dimension once");
    int place = axis + !of_whole;
    tensor = view_reshape(py, tensor, sizes_insert(py, sizes, place, 1));
    tensor = view_expand(py, tensor, sizes_insert(py, sizes, place, times));
    sizes.dims[axis] *= times;
    return view_reshape(py, tensor, sizes);
}

static Value copy_of(Step *step, TensorData tensor) {
    step->element = tensor.element;
    return step_result_as(step, tensor_node(step->py, &tensor), tensor_sizes(&tensor));
}

static Value op_repeat(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Sizes sizes = tensor_sizes(step.tensor), times = sizes_argument(py, call, "repeats");
    if (times.rank < sizes.rank)
        times = sizes_with_rank(times, sizes.rank);
    if (times.fold)
        step_refuse_mixing(&step, NULL, "repeat it x.size(0) times");
    TensorData tensor = view_reshape(py, *step.tensor, sizes_with_rank(sizes, times.rank));
    for (int axis = times.rank - 1; axis >= 0; axis--)
        tensor = repeated(&step, tensor, axis, times.dims[axis], true);
    return copy_of(&step, tensor);
}

static Value op_repeat_interleave(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    int axis = step_axis(&step, step_dim(&step), tensor_rank(step.tensor));
    int64_t times = torch_int(py, py_argument(call, "repeats"), 1, MAX_ELEMENTS);
    return copy_of(&step, repeated(&step, *step.tensor, axis, times, false));
}

// The variant is true if a tensor that is contiguous already is returned as it is.
static Value op_clone(Python *py, const Call *call) {
    if (VARIANT && tensor_is_contiguous(tensor_argument(py, py_argument(call, "input"))))
        return ARG(0);
    Step step = step_begin_anywhere(py, call);
    if (torch_of(py)->tracing || !step.tensor->storage->stored)
        return copy_of(&step, *step.tensor);
    Value copy = torch_stored_tensor(py, step.x->shape, TENSOR_PLAIN);
    tensor_data(py, copy)->element = step.tensor->element;
    tensor_initialise(py, tensor_data(py, copy)->storage, step.x);
    return copy;
}

void torch_install_shapes(Python *py) {
    static const LayerRow layers[] = {
        LAYER("Flatten", "start_dim=1, end_dim=-1", layer_init, op_flatten, 0),
        LAYER("Unflatten", "dim, unflattened_size", layer_init, op_unflatten, 0),
    };
    static const NativeRow shared[] = {
        {"flatten", "input, start_dim=0, end_dim=-1", op_flatten, 0},
        {"unflatten", "input, dim, sizes", op_unflatten, 0},
        {"squeeze", "input, *dims, dim=None", op_squeeze, 0},
        {"unsqueeze", "input, dim=None, *, axis=None", op_unsqueeze, 0},
        {"transpose", "input, dim0, dim1", op_transpose, true},
        {"swapaxes", "input, dim0, dim1", op_transpose, true},
        {"t", "input", op_transpose, false},
        {"movedim", "input, source, destination", op_movedim, 0},
        {"broadcast_to", "input, size", op_expand, 0},
        {"tile", "input, *repeats", op_repeat, 0},
        {"repeat_interleave", "input, repeats, dim", op_repeat_interleave, 0},
        {"clone", "input, *, memory_format=None", op_clone, false},
    };
    static const NativeRow functions[] = {
        {"reshape", "input, shape", op_reshape, 0},
        {"permute", "input, dims", op_permute, true},
    };
    static const NativeRow methods[] = {
        {"view", "input, *shape", op_reshape, 0},
        {"reshape", "input, *shape", op_reshape, 0},
        {"view_as", "input, other", op_like_other, false},
        {"reshape_as", "input, other", op_like_other, false},
        {"expand_as", "input, other", op_like_other, true},
        {"squeeze_", "input, *dims, dim=None", op_reshape_in_place, false},
        {"unsqueeze_", "input, dim", op_reshape_in_place, true},
        {"permute", "input, *dims", op_permute, false},
        {"expand", "input, *size", op_expand, 0},
        {"repeat", "input, *repeats", op_repeat, 0},
        {"contiguous", "input, memory_format=None", op_clone, true},
    };
    DEFINE_LAYERS(py, torch_of(py)->module, layers);
    DEFINE_OPS(py, IN_TORCH | AS_METHOD, shared);
    DEFINE_OPS(py, IN_TORCH, functions);
    DEFINE_OPS(py, AS_METHOD, methods);
}
