// Tensors' values, and how in-place operations reach all that shares them.
#include "frontend/torch/ops.h"

Value tensor_object(Python *py, TensorData data) {
    Value tensor = py_instance(py, torch_of(py)->tensor);
    tensor.instance->data = NEW(py->arena, TensorData);
    if (data.kind == TENSOR_LABELS && !data.storage->node)
        data.element = ELEMENT_WHOLE;
    *(TensorData *)tensor.instance->data = data;
    if (data.kind == TENSOR_PARAMETER)
        tensor.object->type = torch_of(py)->parameter;
    const Storage *root = tensor_root(&data);
    if (root->has_parameter || root->has_buffer)
        tensor.instance->guarded = "the model's weights";
    else if (torch_of(py)->tracing)
        tensor.instance->guarded = "a tensor";
    return tensor;
}

TensorData tensor_holding(Python *py, Node *node) {
    Torch *torch = torch_of(py);
    Storage *storage = NEW(py->arena, Storage);
    *storage = (Storage){.graph = torch->graph,
                         .node = node,
                         .definition = py->at.span,
                         .birth = py->births,
                         .no_grad = torch->tracing && torch->training && torch->no_grad_depth};
    return (TensorData){.storage = storage, .shape = node->shape};
}

Value tensor_of_node(Python *py, Node *node, const Trail *trail) {
    TensorData data = tensor_holding(py, node);
    data.trail = trail;
    return tensor_object(py, data);
}

TensorData *tensor_data(Python *py, Value value) {
    return py_is_instance(value, torch_of(py)->tensor) ? value.instance->data : NULL;
}

TensorData *tensor_argument(Python *py, Argument argument) {
    TensorData *tensor = tensor_data(py, py_known(py, argument.value));
    if (!tensor)
        py_refuse_at(py, argument.span, "%s must be a tensor, not %s", argument.name,
                     py_describe(py, argument.value));
    return tensor;
}

Value tensor_unknown(Python *py, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Unknown *unknown = py_unknown(py, "%s", arena_vprintf(py->arena, format, arguments));
    va_end(arguments);
    unknown->alias = ALIAS_DATA;
    return UNKNOWN_VALUE(unknown);
}

// What is computed from an unknown does not keep its attribute.
static const char no_elements[] = "<no elements>";

Value tensor_empty(Python *py) {
    Unknown *unknown = py_unknown(py, "a tensor with no elements is supported only in torch.cat");
    unknown->attribute = no_elements;
    return UNKNOWN_VALUE(unknown);
}

bool tensor_is_empty(Value value) {
    return is_unknown(value) && value.unknown->attribute == no_elements;
}

void torch_check_size(Python *py, Shape shape, const char *what) {
    if (shape_elements(shape) > MAX_ELEMENTS)
        py_refuse(py, "%s would be %s, over the limit of %lld elements; make it smaller", what,
                  shape_text(py->arena, shape), (long long)MAX_ELEMENTS);
}

Storage *tensor_root(const TensorData *tensor) {
    while (tensor->storage->derivation)
        tensor = &tensor->storage->derivation->base;
    return tensor->storage;
}

const Storage *storage_read_by(Python *py, const Node *node) {
    const Torch *torch = torch_of(py);
    for (int at = torch->read.count - 1; at >= 0; at--)
        if (torch->read.items[at]->node == node)
            return torch->read.items[at];
    return NULL;
}

static _Noreturn void refuse_outsider(Python *py, const Storage *storage) {
    Failure *failure = py_failure(py, py->at.span,
                                  "this uses a tensor that is not a parameter of the model, so it "
                                  "would be neither trained nor saved");
    py_note(py, failure, storage->definition,
            "it is made here; keep layers in attributes, an nn.ModuleList or an nn.Sequential, "
            "and tensors in an nn.Parameter, all made in __init__");
    py_throw(py, failure);
}

static Node *constant_copy(Python *py, const Storage *storage) {
    Graph *graph = torch_of(py)->graph;
    Shape shape = storage->node->shape;
    double value;
    if (!shape.batched && constant_fill(storage->node, &value))
        return build_filled(graph, shape, value);
    const float *values = constant_values(py, storage->node);
    if (!values)
        refuse_outsider(py, storage);
    return shape_elements(shape) == 1 ? build_filled(graph, shape, values[0])
                                      : build_table(graph, shape, values);
}

// Gives the storage a node in the graph at hand.
static void bring_in(Python *py, const TensorData *tensor) {
    Torch *torch = torch_of(py);
    Graph *graph = torch->graph;
    Storage *storage = tensor->storage;
    if (storage->stored) {
        if (storage->is_lazy)
            py_refuse(py, "this lazy layer has no weights yet; call the model once before");
        if (torch->tracing && !storage->stored->names.count)
            refuse_outsider(py, storage);
        storage->node = build_tensor(graph, storage->stored);
        storage->assignment = NULL;
        if (!torch->tracing)
            PUSH(py->arena, torch->read, storage);
    } else if (!storage->node) {
        storage->node = build_unary(graph, OP_COPY, build_labels(graph));
    } else {
        storage->node = constant_copy(py, storage);
        storage->is_constant = true;
    }
    storage->graph = graph;
}

static void derive(Python *py, Storage *storage) {
    Derivation *derivation = storage->derivation;
    py_enter(py);
    Node *base = tensor_node(py, &derivation->base);
    py_leave(py);
    if (base == derivation->seen)
        return;
    Node node = derivation->recipe;
    node.operands[0] = derivation->seen = base;
    storage->graph = torch_of(py)->graph;
    storage->node = graph_add(storage->graph, node);
}

Node *tensor_node(Python *py, TensorData *tensor) {
    Torch *torch = torch_of(py);
    Storage *storage = tensor->storage;
    if (storage->lost)
        py_depend(py, storage->lost);
    if (storage->derivation)
        derive(py, storage);
    else if (storage->graph != torch->graph)
        bring_in(py, tensor);
    if (!tensor->reshaped || tensor->reshaped->operands[0] != storage->node ||
        tensor->reshaped->op != OP_RESHAPE || !shape_equal(tensor->reshaped->shape, tensor->shape))
        tensor->reshaped = build_reshape(torch->graph, storage->node, tensor->shape);
    // What no_grad computes is cut off as it leaves, so that it fuses as usual within.
    bool is_cut = tensor->kind == TENSOR_DETACHED || (storage->no_grad && !torch->no_grad_depth);
    return is_cut && torch->tracing && torch->training
               ? build_unary(torch->graph, OP_DETACH, tensor->reshaped)
               : tensor->reshaped;
}

// `whole` with `part` in the place of a slice.
static Node *with_slice(Python *py, Node *whole, Attributes slice, Node *part) {
    Graph *graph = torch_of(py)->graph;
    int axis = slice.axis;
    int64_t length = whole->shape.dims[axis], count = part->shape.dims[axis];
    if (slice.step > 1) {
        Shape shape = {.rank = whole->shape.rank - axis};
        for (int at = 0; at < shape.rank; at++)
            shape.dims[at] = at ? 1 : length;
        float *is_part = constant_table(py, length);
        for (int64_t at = 0; at < count; at++)
            is_part[slice.start + at * slice.step] = 1;
        return build_choice(graph, build_table(graph, shape, is_part),
                            build_pad(graph, part, axis, slice.start, slice.step, length), whole);
    }
    int64_t end = slice.start + count;
    if (slice.start)
        part = build_concat(graph, build_slice(graph, whole, axis, 0, 1, slice.start), part, axis);
    if (end < length)
        part =
            build_concat(graph, part, build_slice(graph, whole, axis, end, 1, length - end), axis);
    return part;
}

static void write_through(Python *py, Derivation *derivation, Node *value) {
    Graph *graph = torch_of(py)->graph;
    const Node *recipe = &derivation->recipe;
    value = build_reshape(graph, value, recipe->shape);
    if (recipe->op == OP_COPY)
        py_refuse(py, "an expanded tensor cannot be changed in place; clone it first");
    if (recipe->op == OP_SLICE) {
        value = with_slice(py, tensor_node(py, &derivation->base), recipe->attr, value);
    } else {
        int back[MAX_RANK];
        for (int axis = 0; axis < recipe->shape.rank; axis++)
            back[recipe->attr.order[axis]] = axis;
        value = build_permute(graph, value, back);
    }
    py_enter(py);
    tensor_write(py, &derivation->base, value);
    py_leave(py);
}

static void update_buffer(Python *py, Storage *storage, Node *value) {
    Torch *torch = torch_of(py);
    if (!storage->has_buffer || storage->has_parameter)
        py_refuse(py, "changing a parameter in place is not supported; use nn.init's functions");
    if (!torch->training)
        py_refuse(py, "this changes a buffer in evaluation; do it only if self.training");
    if (storage->assignment)
        graph_retire(storage->assignment);
    storage->graph = torch->graph;
    storage->node = value;
    storage->assignment = build_assign(torch->graph, storage->stored, value);
}

void tensor_write(Python *py, TensorData *tensor, Node *value) {
    Torch *torch = torch_of(py);
    Storage *storage = tensor->storage;
    bool hides_change = tensor->kind == TENSOR_DETACHED ||
                        (torch->no_grad_depth && !storage->no_grad && !storage->derivation);
    if (torch->tracing && torch->training && hides_change && !tensor_root(tensor)->stored)
        py_refuse(py, "changing a tensor behind autograd's back is not supported; compute a new "
                      "one, with detach() for the part that takes no gradient");
    if (storage->derivation) {
        write_through(py, storage->derivation, value);
    } else if (storage->stored) {
        (torch->tracing ? update_buffer : tensor_initialise)(py, storage, value);
    } else if (storage->is_constant && torch->tracing) {
        py_refuse(py, "this changes a tensor that later steps read; make it a buffer, or a copy");
    } else {
        storage->graph = torch->graph;
        storage->node = value;
        storage->no_grad &= torch->no_grad_depth > 0;
    }
}

typedef struct {
    const Call *call;
    Value (*change)(Python *, const Call *);
} Change;

static void run_change(Python *py, void *argument) {
    const Change *change = argument;
    change->change(py, change->call);
}

Value tensor_change(Python *py, const Call *call, Value (*change)(Python *, const Call *)) {
    Torch *torch = torch_of(py);
    py->at.lazy = false;
    Storage *root = tensor_root(tensor_argument(py, (Argument){"input", ARG(0), call->spans[0]}));
    bool is_traced = torch->tracing && (root->graph == torch->graph || !root->node);
    if (root->has_parameter || root->has_buffer || is_traced) {
        change(py, call);
    } else if (torch->tracing) {
        root->lost = py_unknown(py, "this changes a tensor in every step; make it a buffer");
    } else {
        const Unknown *doubt = py_doubt(py, root->birth);
        if (doubt && root->stored)
            torch_lose_generator(py, doubt);
        root->lost = doubt ? doubt : py_lazily(py, run_change, &(Change){call, change});
    }
    return ARG(0);
}
