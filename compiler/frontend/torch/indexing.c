// Subscripts, and the operations that take a tensor apart or pick from it.
#include "frontend/torch/ops.h"

#include <math.h>

static TensorData view_select(Python *py, TensorData tensor, int axis, int64_t index) {
    Sizes sizes = sizes_remove(tensor_sizes(&tensor), axis);
    return view_reshape(py, view_slice(py, tensor, axis, index, 1, 1), sizes);
}

static TensorData picked(Step *step, TensorData tensor, int axis, const int64_t *indices,
                         int64_t count) {
    Python *py = step->py;
    py_spend(py, count);
    Node *node = build_pick(step->graph, tensor_node(py, &tensor), tensor_node_axis(&tensor, axis),
                            indices, count);
    TensorData result = tensor_holding(py, node);
    result.element = tensor.element;
    tensor_place_batch(&result, tensor_sizes(&tensor));
    return result;
}

static bool is_whole_batch(Value slice, Sizes sizes) {
    if (slice.kind != VALUE_SLICE)
        return false;
    const Value *parts = slice.list->values.items;
    bool ends_at_batch = !sizes.fold && parts[1].kind == VALUE_SYMBOL &&
                         parts[1].symbol->scalar->kind == SCALAR_ROWS;
    return (is_none(parts[0]) || (is_integer(parts[0]) && !parts[0].integer)) &&
           (is_none(parts[1]) || ends_at_batch) && is_none(parts[2]);
}

static const char no_elements[] = "this slice has no elements";

typedef struct {
    TensorData view;
    bool is_copy;
    const char *obstacle; // why there is no result
} Indexed;

static void apply_list(Step *step, Indexed *so_far, int axis, Value list) {
    Python *py = step->py;
    int64_t length = tensor_sizes(&so_far->view).dims[axis];
    ValueList items = list.list->values;
    int64_t *indices = NEW_ARRAY(py->arena, int64_t, items.count);
    bool is_plain = items.count > 0 && !so_far->is_copy;
    for (int at = 0; is_plain && at < items.count; at++) {
        is_plain = py_known(py, items.items[at]).kind == VALUE_INT;
        indices[at] = is_plain ? py_index(py, items.items[at], length, "tensor") : 0;
    }
    if (is_plain)
        *so_far = (Indexed){picked(step, so_far->view, axis, indices, items.count), true, NULL};
    else
        so_far->obstacle = "a subscript may hold one list, of integers";
}

// Returns the next axis.
static int apply_item(Step *step, Indexed *so_far, int axis, Value item) {
    Python *py = step->py;
    Sizes sizes = tensor_sizes(&so_far->view);
    int64_t length = sizes.dims[axis];
    if (is_none(item)) {
        so_far->view = view_reshape(py, so_far->view, sizes_insert(py, sizes, axis, 1));
    } else if (length == BATCH_SIZE) {
        if (!is_whole_batch(item, sizes))
            so_far->obstacle = "indexing the batch would mix its samples; write : for it";
    } else if (item.kind == VALUE_INT) {
        so_far->view = view_select(py, so_far->view, axis, py_index(py, item, length, "tensor"));
        return axis;
    } else if (item.kind == VALUE_SLICE) {
        Value all = PY_CALL(py, CLASS_VALUE(py->types[VALUE_RANGE]), INT_VALUE(length));
        const Range *range = py_known(py, py_get_item(py, all, item)).range;
        if (range->step < 0)
            py_raise(py, "ValueError", "a tensor's slice must have a step above zero");
        if (range_length(range))
            so_far->view =
                view_slice(py, so_far->view, axis, range->start, range->step, range_length(range));
        else
            so_far->obstacle = no_elements;
    } else if (is_sequence(item)) {
        apply_list(step, so_far, axis, item);
    } else {
        so_far->obstacle = "an index must be an integer, a slice, None, ... or a list of integers";
    }
    return axis + 1;
}

static Indexed indexed(Step *step, Value index) {
    Python *py = step->py;
    ValueList items = index.kind == VALUE_TUPLE ? index.list->values : (ValueList){&index, 1, 1};
    int skipped = tensor_rank(step->tensor), axis = 0;
    FOR_EACH (item, items)
        skipped -= !is_none(item) && item.kind != VALUE_ELLIPSIS;
    if (skipped < 0)
        py_raise(py, "IndexError", "too many indices for a tensor of %s", step_input_text(step));
    Indexed result = {.view = *step->tensor};
    FOR_EACH (item, items) {
        item = py_current(item);
        if (tensor_data(py, item))
            item = py_call_method(py, item, "tolist", NULL, 0);
        if (item.kind == VALUE_RANGE)
            item = PY_CALL(py, CLASS_VALUE(py->types[VALUE_LIST]), item);
        if (is_unknown(item))
            result.obstacle = "indexing by values that are known only at run time is not supported";
        if (result.obstacle)
            break;
        if (item.kind == VALUE_ELLIPSIS)
            axis += skipped, skipped = 0;
        else
            axis = apply_item(step, &result, axis, item);
    }
    if (result.view.kind == TENSOR_PARAMETER || result.view.kind == TENSOR_BUFFER)
        result.view.kind = TENSOR_PLAIN;
    return result;
}

// table[index], for indices that the program computes.
static Value look_up(Step *step, Argument index) {
    Python *py = step->py;
    Shape shape = step->x->shape;
    Node *at = step_operand(step, index);
    Sizes sizes = tensor_sizes(tensor_data(py, index.value));
    for (int axis = 1; axis < shape.rank; axis++)
        sizes = sizes_insert(py, sizes, sizes.rank, shape.dims[axis]);
    Node *rows = build_reshape(step->graph, step->x,
                               SHAPE(shape.dims[0], shape_product(shape, 1, shape.rank)));
    Node *hot = build_one_hot(step->graph, at, shape.dims[0]);
    torch_check_size(py, hot->shape, "this lookup");
    step->element = step->tensor->element;
    return step_result_as(step, build_matmul(step->graph, hot, false, rows, false), sizes);
}

static Value op_getitem(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    const TensorData *index = tensor_data(py, py_current(ARG(1)));
    if (index && index->element == ELEMENT_WHOLE && !step.x->shape.batched && step.x->shape.rank &&
        (index->shape.rank > 1 || is_unknown(py_call_method(py, ARG(1), "tolist", NULL, 0))))
        return look_up(&step, py_argument(call, "index"));
    Indexed result = indexed(&step, ARG(1));
    if (result.obstacle == no_elements)
        return tensor_empty(py);
    return result.obstacle ? tensor_unknown(py, "%s", result.obstacle)
                           : step_view(&step, result.view);
}

static void write_broadcast(Step *step, TensorData *target, Argument source) {
    Python *py = step->py;
    Sizes sizes = tensor_sizes(target);
    TensorData *tensor = tensor_data(py, py_known(py, source.value));
    Term term = {.name = "source", .value = py_known(py, source.value)};
    if (tensor) {
        step_operand(step, source);
        TensorData value = *tensor;
        for (Sizes given; (given = tensor_sizes(&value)).rank > sizes.rank && given.dims[0] == 1;)
            value = view_reshape(py, value, sizes_remove(given, 0));
        Sizes joint = step_broadcast(step, sizes, tensor, tensor_sizes(&value));
        if (!shape_equal(sizes_shape(py, joint), target->shape))
            py_throw(py, step_failure(step, "%s cannot store %s in %s", step->name,
                                      sizes_text(py, tensor_sizes(tensor)), sizes_text(py, sizes)));
        term.node = tensor_node_for(py, &value, sizes);
    }
    bool truncates = target->element == ELEMENT_WHOLE && !(tensor && tensor->element);
    Node *node = FORMULA(step, truncates ? "trunc(source)" : "source", term);
    tensor_write(py, target,
                 shape_equal(node->shape, target->shape)
                     ? node
                     : build_expand(step->graph, node, target->shape));
}

static Value set_item(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    const TensorData *mask = tensor_data(py, py_known(py, ARG(1)));
    if (mask && mask->element == ELEMENT_BOOL && shape_equal(mask->shape, step.x->shape) &&
        is_number(tensor_as_number(py, ARG(2))))
        return py_call_method(py, ARG(0), "masked_fill_", &ARG(1), 2);
    Indexed target = indexed(&step, ARG(1));
    if (target.obstacle == no_elements)
        return NONE;
    if (target.obstacle || target.is_copy)
        py_depend(py,
                  py_unknown(py, "%s",
                             target.obstacle ? target.obstacle
                                             : "storing by a list is not supported; use slices"));
    write_broadcast(&step, &target.view, py_argument(call, "value"));
    return NONE;
}

static Value copy_into(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    write_broadcast(&step, step.tensor, py_argument(call, "src"));
    return NONE;
}

static Value op_store(Python *py, const Call *call) {
    return tensor_change(py, call, VARIANT ? copy_into : set_item);
}

static Value parts_of(Step *step, int axis, int64_t size, ValueList sizes) {
    Python *py = step->py;
    Value parts = py_sequence(py, VALUE_TUPLE, NULL, 0);
    int64_t length = tensor_sizes(step->tensor).dims[axis], start = 0;
    for (int at = 0; size ? start < length : at < sizes.count; at++) {
        py_spend(py, 1);
        int64_t part = size ? (size < length - start ? size : length - start)
                            : torch_int(py, (Argument){"a size", sizes.items[at], py->at.span}, 1,
                                        MAX_ELEMENTS);
        if (start + part <= length)
            py_append(py, parts,
                      step_view(step, view_slice(py, *step->tensor, axis, start, 1, part)));
        start += part;
    }
    if (start != length)
        step_fail(step,
                  step_failure(step, "%s expects %lld elements in dimension %d but receives %lld",
                               step->name, (long long)start, axis, (long long)length),
                  NULL, "change the sizes so that they add up to %lld", (long long)length);
    return parts;
}

static Value op_split(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    int axis = step_sample_axis(&step, step_dim(&step));
    Argument given = py_argument(call, call->native->signature.parameters.items[1].name);
    if (is_sequence(py_known(py, given.value)))
        return parts_of(&step, axis, 0, given.value.list->values);
    int64_t count = torch_int(py, given, 1, MAX_ELEMENTS);
    int64_t length = tensor_sizes(step.tensor).dims[axis];
    return parts_of(&step, axis, VARIANT ? (length + count - 1) / count : count, (ValueList){0});
}

static Value unbind(Step *step, int axis) {
    Python *py = step->py;
    Value parts = py_sequence(py, VALUE_TUPLE, NULL, 0);
    for (int64_t at = 0, length = tensor_sizes(step->tensor).dims[axis]; at < length; at++) {
        py_reserve(py, 1, sizeof(Derivation));
        py_append(py, parts, step_view(step, view_select(py, *step->tensor, axis, at)));
    }
    return parts;
}

static Value op_unbind(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    return unbind(&step, step_sample_axis(&step, step_dim(&step)));
}

static Value op_iterate(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Sizes sizes = tensor_sizes(step.tensor);
    if (!sizes.rank)
        py_raise(py, "TypeError", "iteration over a 0-d tensor");
    if (sizes.dims[0] == BATCH_SIZE)
        return tensor_unknown(py,
                              "a loop over a batch's samples is not supported; work on them all");
    return py_iterate(py, unbind(&step, 0));
}

static Value op_narrow(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    int axis = step_sample_axis(&step, step_dim(&step));
    int64_t length = tensor_sizes(step.tensor).dims[axis];
    int64_t start = py_index(py, ARG(2), length, "tensor");
    if (VARIANT)
        return step_view(&step, view_select(py, *step.tensor, axis, start));
    length = torch_int(py, py_argument(call, "length"), 1, length - start);
    return step_view(&step, view_slice(py, *step.tensor, axis, start, 1, length));
}

static Value op_index_select(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    int axis = step_sample_axis(&step, step_dim(&step));
    Indexed result = {.view = *step.tensor};
    Value indices = py_known(py, py_call_method(py, ARG(2), "tolist", NULL, 0));
    apply_list(&step, &result, axis, is_sequence(indices) ? indices : PY_TUPLE(py, indices));
    if (result.obstacle)
        py_refuse(py, "index must be a list of integers");
    return step_view(&step, result.view);
}

// Where `index` says, along the last axis. It holds one index for each row.
static Node *marks_of(Step *step) {
    Python *py = step->py;
    Shape shape = step->x->shape, rows = shape;
    int axis = step_sample_axis(step, step_dim(step));
    Node *index = step_operand(step, py_argument(step->call, "index"));
    rows.dims[axis] = 1;
    if (axis != shape.rank - 1 || !shape_equal(index->shape, rows))
        py_depend(py, py_unknown(
                          py, "%s is supported only with one index a row, along the last dimension",
                          step->name));
    rows.rank--;
    return build_one_hot(step->graph, build_reshape(step->graph, index, rows), shape.dims[axis]);
}

static Value op_gather(Python *py, const Call *call) {
    if (is_unknown(py_current(ARG(2))))
        return native_unknown_data(py, call);
    Step step = step_begin(py, call);
    Node *marks = marks_of(&step);
    Node *chosen = build_choice(step.graph, marks, step.x, build_constant(step.graph, 0));
    int rank = chosen->shape.rank;
    return step_result(&step, build_sum(step.graph, chosen, rank - 1, rank), false);
}

static Value scatter(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Node *marks = marks_of(&step);
    double value = torch_float(py, py_argument(call, "value"), -INFINITY, INFINITY);
    Node *result = build_choice(step.graph, marks, build_constant(step.graph, value), step.x);
    step.element = step.tensor->element;
    return step_result(&step, result, VARIANT);
}

static Value op_scatter_in_place(Python *py, const Call *call) {
    return tensor_change(py, call, scatter);
}

static Value op_one_hot(Python *py, const Call *call) {
    Step step = step_begin_on(py, call, py_argument(call, "tensor"));
    int64_t classes = torch_int(py, py_argument(call, "num_classes"), -1, MAX_ELEMENTS);
    if (classes < 1)
        py_refuse(py, "one_hot's width would change with the batch; give it num_classes");
    Sizes sizes = tensor_sizes(step.tensor);
    step.element = ELEMENT_WHOLE;
    return step_result_as(&step, build_one_hot(step.graph, step.x, classes),
                          sizes_insert(py, sizes, sizes.rank, classes));
}

void torch_install_indexing(Python *py) {
    static const NativeRow shared[] = {
        {"chunk", "input, chunks, dim=0, *, axis=None", op_split, true},
        {"unbind", "input, dim=0", op_unbind, 0},
        {"narrow", "input, dim, start, length", op_narrow, false},
        {"select", "input, dim, index", op_narrow, true},
        {"index_select", "input, dim, index", op_index_select, 0},
        {"gather", "input, dim, index", op_gather, 0},
        {"scatter", "input, dim, index, value", scatter, false},
    };
    static const NativeRow functions[] = {
        {"split", "input, split_size_or_sections, dim=0", op_split, false}};
    static const NativeRow functional[] = {{"one_hot", "tensor, num_classes=-1", op_one_hot, 0}};
    static const NativeRow methods[] = {
        {"split", "input, split_size, dim=0", op_split, false},
        {"scatter_", "input, dim, index, value", op_scatter_in_place, true},
        {"copy_", "input, src, non_blocking=False", op_store, true},
        {"__getitem__", "input, index", op_getitem, 0},
        {"__setitem__", "input, index, value", op_store, false},
        {"__iter__", "input", op_iterate, 0},
    };
    DEFINE_OPS(py, IN_TORCH | AS_METHOD, shared);
    DEFINE_OPS(py, IN_TORCH, functions);
    DEFINE_OPS(py, IN_FUNCTIONAL, functional);
    DEFINE_OPS(py, AS_METHOD, methods);
}
