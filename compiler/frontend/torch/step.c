// What every tensor operation shares: its origin, its operands, aliasing, and shape errors.
#include "frontend/torch/torch.h"

#include <string.h>

enum { SHOWN_TRAIL_ENDS = 12 };

Value tensor_object(Python *py, TensorData data) {
    Value tensor = py_instance(py, torch_of(py)->tensor);
    tensor.instance->data = NEW(py->arena, TensorData);
    *(TensorData *)tensor.instance->data = data;
    if (data.kind == TENSOR_PARAMETER)
        tensor.object->type = torch_of(py)->parameter;
    if (data.storage->stored && data.kind != TENSOR_PLAIN)
        tensor.instance->guarded = "the model's weights";
    else if (torch_of(py)->tracing)
        tensor.instance->guarded = "a tensor";
    return tensor;
}

Value tensor_of_node(Python *py, Node *node, const Trail *trail) {
    Storage *storage = NEW(py->arena, Storage);
    *storage = (Storage){.graph = torch_of(py)->graph, .node = node, .definition = py->at.span};
    return tensor_object(py, (TensorData){storage, node->shape, trail, TENSOR_PLAIN, NULL});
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

static _Noreturn void refuse_outsider(Python *py, const Storage *storage) {
    Failure *failure = py_failure(py, py->at.span,
                                  "this uses a tensor that is not a parameter of the model, so it "
                                  "would be neither trained nor saved");
    py_note(py, failure, storage->definition,
            "it is made here; keep layers in attributes, an nn.ModuleList or an nn.Sequential, "
            "and tensors in an nn.Parameter, all made in __init__");
    py_throw(py, failure);
}

Node *tensor_node(Python *py, TensorData *tensor) {
    Torch *torch = torch_of(py);
    Storage *storage = tensor->storage;
    if (torch->tracing && tensor->kind == TENSOR_DETACHED)
        py_refuse(py, "a detached tensor in forward is not supported; use the parameter itself");
    if (storage->stored ? torch->tracing && !storage->stored->names.count
                        : storage->graph != torch->graph)
        refuse_outsider(py, storage);
    if (storage->graph != torch->graph) {
        storage->graph = torch->graph;
        storage->assignment = NULL;
        storage->node = build_tensor(torch->graph, storage->stored);
    }
    if (!tensor->reshaped || tensor->reshaped->operands[0] != storage->node ||
        tensor->reshaped->op != OP_RESHAPE)
        tensor->reshaped = build_reshape(torch->graph, storage->node, tensor->shape);
    return tensor->reshaped;
}

void tensor_update(Python *py, TensorData *tensor, Node *value) {
    Torch *torch = torch_of(py);
    Storage *storage = tensor->storage;
    if (!torch->tracing)
        return;
    if (!torch->training || !storage->stored || storage->has_parameter)
        py_refuse(py, "only a buffer can keep statistics, and only in training; call eval() on it");
    if (storage->assignment)
        graph_retire(storage->assignment);
    storage->node = value;
    storage->assignment = build_assign(torch->graph, storage->stored, value);
}

void torch_check_size(Python *py, Shape shape, const char *what) {
    if (shape_elements(shape) > MAX_ELEMENTS)
        py_refuse(py, "%s would be %s, over the limit of %lld elements; make it smaller", what,
                  shape_text(py->arena, shape), (long long)MAX_ELEMENTS);
}

const Trail *trail_add(Python *py, const Trail *trail, const char *name, Shape shape) {
    Trail *added = NEW(py->arena, Trail);
    *added = (Trail){trail, name, shape};
    return added;
}

void trail_note(Python *py, Failure *failure, const Trail *trail) {
    LIST(const Trail *) links = {0};
    for (; trail; trail = trail->previous)
        PUSH(py->arena, links, trail);
    Text text = {.arena = py->arena};
    for (int at = links.count - 1; at >= 0; at--) {
        if (at < SHOWN_TRAIL_ENDS || at >= links.count - SHOWN_TRAIL_ENDS)
            text_printf(&text, "%s%s %s", text.length ? " -> " : "", links.items[at]->name,
                        shape_text(py->arena, links.items[at]->shape));
        else if (at == SHOWN_TRAIL_ENDS)
            text_puts(&text, " -> ...");
    }
    if (links.count)
        py_note(py, failure, (Span){0}, "%s", text_string(&text));
}

// "add" for add_, __add__ and __radd__.
static const char *operation_name(Python *py, const char *name) {
    if (!strncmp(name, "__", 2))
        name += name[2] == 'r' || name[2] == 'i' ? 3 : 2;
    size_t length = strlen(name);
    while (name[length - 1] == '_')
        length--;
    return arena_strndup(py->arena, name, length);
}

Step step_begin(Python *py, const Call *call) {
    Torch *torch = torch_of(py);
    Step step = {.py = py, .call = call, .graph = torch->graph, .origin = NEW(py->arena, Origin)};
    py->at.lazy &= !torch->tracing;
    if (torch->tracing && torch->training && torch->no_grad_depth)
        py_refuse(py, "no_grad in forward is not supported; set requires_grad = False on the "
                      "parameters to freeze");
    if (step.graph->nodes.count > MAX_GRAPH_NODES)
        py_exceed(py, "the model has more than %d operations; make it smaller", MAX_GRAPH_NODES);

    step.name = operation_name(py, call->native->row->name);
    *step.origin = (Origin){.name = step.name, .kind = step.name, .call = py->at.span};
    if (py_is_instance(ARG(0), torch->module) && py_argument(call, "self").name) {
        step.module = ARG(0);
        const char *path = module_data(py, step.module)->path;
        step.origin->kind = py_type_name(py, step.module);
        step.origin->name = step.name = !path ? step.origin->kind : *path ? path : "model";
        step.origin->definition = step.module.instance->definition;
        if (*step.name >= '0' && *step.name <= '9')
            step.name = arena_printf(py->arena, "layer %s", step.name);
    }
    step.graph->origin = step.origin;
    Argument input = py_argument(call, "input");
    step.input = input.value;
    step.x = step_operand(&step, input);
    return step;
}

Argument step_option(const Step *step, const char *name) {
    Argument argument = py_argument(step->call, name);
    return argument.name || is_none(step->module) ? argument
                                                  : torch_option(step->py, step->module, name);
}

Node *step_operand(Step *step, Argument tensor) {
    TensorData *data = tensor_argument(step->py, tensor);
    if (data->kind == TENSOR_LABELS)
        py_refuse(step->py, "the labels can only be a loss's target; pass them on as they are");
    if (data->kind == TENSOR_PARAMETER)
        step->parameters += shape_elements(data->shape);
    step->graph->origin = step->origin;
    return tensor_node(step->py, data);
}

// Lists the layer, and returns its result's trail.
static const Trail *finish(Step *step, Shape shape) {
    Python *py = step->py;
    Torch *torch = torch_of(py);
    const TensorData *input = tensor_data(py, step->input);
    torch_check_size(py, shape, arena_printf(py->arena, "the output of %s", step->name));
    if (torch->tracing)
        PUSH(py->arena, torch->layers, (Layer){step->origin, shape, step->parameters});
    const Trail *trail = input->trail ? input->trail : trail_add(py, NULL, "input", input->shape);
    bool matters = step->parameters || !shape_equal(shape, input->shape);
    return matters ? trail_add(py, trail, step->name, shape) : trail;
}

Value step_result(Step *step, Node *result, bool in_place) {
    Python *py = step->py;
    TensorData *input = tensor_data(py, step->input);
    const Trail *trail = finish(step, result->shape);
    if (!in_place)
        return tensor_of_node(py, result, trail);
    if (input->storage->stored)
        py_refuse(py, "changing a parameter in place is not supported; use nn.init's functions");
    if (!shape_equal(result->shape, input->shape))
        py_throw(py, step_failure(step, "%s in place cannot change the shape from %s to %s",
                                  step->name, shape_text(py->arena, input->shape),
                                  shape_text(py->arena, result->shape)));
    input->storage->node = result;
    input->kind = TENSOR_PLAIN;
    return step->input;
}

Value step_view(Step *step, Shape shape) {
    const TensorData *input = tensor_data(step->py, step->input);
    TensorKind kind = input->kind == TENSOR_DETACHED ? TENSOR_DETACHED : TENSOR_PLAIN;
    Value view = tensor_object(
        step->py, (TensorData){input->storage, shape, finish(step, shape), kind, NULL});
    tensor_node(step->py, tensor_data(step->py, view)); // so that the reshape has this origin
    if (input->storage->stored)
        view.instance->guarded = "the model's weights";
    return view;
}

Failure *step_failure(const Step *step, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(step->py->arena, format, arguments);
    va_end(arguments);
    Failure *failure = py_failure(step->py, step->origin->call, "%s", message);
    trail_note(step->py, failure, tensor_data(step->py, step->input)->trail);
    return failure;
}

void step_fail(const Step *step, Failure *failure, const char *option, const char *format, ...) {
    Python *py = step->py;
    va_list arguments;
    va_start(arguments, format);
    const char *fix = arena_vprintf(py->arena, format, arguments);
    va_end(arguments);
    Span span = option ? step_option(step, option).span : step->origin->definition;
    if (is_none(step->module))
        py_note(py, failure, span, "%s", fix);
    else
        py_note(py, failure, span, "%s is defined here; %s", step->name, fix);
    py_throw(py, failure);
}

int step_axis(const Step *step, Argument axis, int rank) {
    int64_t at = torch_int(step->py, axis, INT64_MIN, INT64_MAX);
    if (at < -rank || at >= rank)
        step_fail(step,
                  step_failure(step, "%s is given %s=%lld but its input has %d dimensions",
                               step->name, axis.name, (long long)at, rank),
                  axis.name, "change %s to one from %d to %d", axis.name, -rank, rank - 1);
    return (int)(at < 0 ? at + rank : at);
}
