// What every tensor operation shares: its origin, its operands, and shape errors.
#include "frontend/torch/ops.h"

#include <assert.h>
#include <string.h>

enum { SHOWN_TRAIL_ENDS = 12 };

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
        name += (name[2] == 'r' || name[2] == 'i') && strcmp(name, "__invert__") != 0 ? 3 : 2;
    size_t length = strlen(name);
    while (name[length - 1] == '_')
        length--;
    return arena_strndup(py->arena, name, length);
}

Step step_begin_on(Python *py, const Call *call, Argument input) {
    Torch *torch = torch_of(py);
    Step step = {.py = py, .call = call, .graph = torch->graph, .origin = NEW(py->arena, Origin)};
    py->at.lazy &= !torch->tracing;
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
    if (input.name) {
        step.input = input.value;
        step.x = step_operand(&step, input);
        step.tensor = tensor_data(py, input.value);
    }
    return step;
}

Step step_begin_anywhere(Python *py, const Call *call) {
    return step_begin_on(py, call, py_argument(call, "input"));
}

Step step_begin(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    assert(step.tensor);
    if (step.tensor->is_folded)
        step_fail(
            &step,
            step_failure(&step, "%s expects one row for each sample but receives %s, with %lld",
                         step.name, step_input_text(&step), (long long)step.x->shape.dims[1]),
            NULL, "check the sizes of the view before it, and give it x.size(0) as the first");
    if (step.tensor->batch_axis)
        step_fail(&step,
                  step_failure(&step, "%s expects the batch first but receives %s", step.name,
                               step_input_text(&step)),
                  NULL, "move the batch back with x.transpose(0, %d)", step.tensor->batch_axis);
    return step;
}

Argument step_option(const Step *step, const char *name) {
    Argument argument = py_argument(step->call, name);
    return argument.name || is_none(step->module) ? argument
                                                  : torch_option(step->py, step->module, name);
}

Argument step_dim(const Step *step) {
    Argument axis = py_argument(step->call, "axis");
    return is_none(axis.value) ? step_option(step, "dim") : axis;
}

Node *step_operand(Step *step, Argument tensor) {
    TensorData *data = tensor_argument(step->py, tensor);
    if (data->kind == TENSOR_PARAMETER)
        step->parameters += shape_elements(data->shape);
    if (data->kind == TENSOR_SUM_LOSS || (data->kind == TENSOR_MEAN_LOSS && !step->reduced))
        step->reduced = data->kind;
    step->graph->origin = step->origin;
    return tensor_node(step->py, data);
}

Node *step_weight(Step *step, const char *name, int rank) {
    Node *weight = step_operand(step, step_option(step, name));
    if (weight->shape.batched || weight->shape.rank != rank)
        py_refuse(step->py, "the %s of %s must be a parameter with %d dimensions, not %s", name,
                  step->name, rank, shape_text(step->py->arena, weight->shape));
    return weight;
}

// Lists the layer, and returns its result's trail.
static const Trail *finish(Step *step, Shape shape) {
    Python *py = step->py;
    Torch *torch = torch_of(py);
    const TensorData *input = step->tensor;
    torch_check_size(py, shape, arena_printf(py->arena, "the output of %s", step->name));
    // Evaluation runs batches of a size of its own.
    if (step->reduced && shape.batched && !torch->training)
        step_refuse_mixing(step, NULL, "keep dimension 0 out of the sum or mean that it is given");
    if (torch->tracing && (shape.batched || step->parameters))
        PUSH(py->arena, torch->layers, (Layer){step->origin, shape, step->parameters});
    if (!input)
        return NULL;
    const Trail *trail = input->trail ? input->trail : trail_add(py, NULL, "input", input->shape);
    bool matters = step->parameters || !shape_equal(shape, input->shape);
    return matters ? trail_add(py, trail, step->name, shape) : trail;
}

static Value new_result(Step *step, Node *result, Sizes like) {
    TensorData data = tensor_holding(step->py, result);
    data.trail = finish(step, result->shape);
    data.element = step->element;
    data.kind = result->shape.batched ? TENSOR_PLAIN : step->reduced;
    if (result->shape.batched)
        tensor_place_batch(&data, like);
    return tensor_object(step->py, data);
}

Value step_result_as(Step *step, Node *result, Sizes sizes) {
    return new_result(step, build_reshape(step->graph, result, sizes_shape(step->py, sizes)),
                      sizes);
}

Value step_result(Step *step, Node *result, bool in_place) {
    Python *py = step->py;
    TensorData *input = step->tensor;
    if (!in_place)
        return new_result(step, result, tensor_sizes(input));
    if (!shape_equal(result->shape, input->shape))
        py_throw(py, step_failure(step, "%s in place cannot change the shape from %s to %s",
                                  step->name, shape_text(py->arena, input->shape),
                                  shape_text(py->arena, result->shape)));
    finish(step, result->shape);
    tensor_write(py, input, result);
    if (!tensor_root(input)->stored && input->kind != TENSOR_DETACHED)
        input->kind = result->shape.batched ? TENSOR_PLAIN : step->reduced;
    return step->input;
}

Value step_view(Step *step, TensorData view) {
    Torch *torch = torch_of(step->py);
    view.trail = finish(step, view.shape);
    if (torch->tracing && torch->no_grad_depth && !tensor_root(&view)->no_grad)
        view.kind = TENSOR_DETACHED;
    tensor_node(step->py, &view); // so that its nodes have this origin
    return tensor_object(step->py, view);
}

Failure *step_failure(const Step *step, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(step->py->arena, format, arguments);
    va_end(arguments);
    Failure *failure = py_failure(step->py, step->origin->call, "%s", message);
    trail_note(step->py, failure, step->tensor ? step->tensor->trail : NULL);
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

int step_sample_axis(const Step *step, Argument axis) {
    int at = step_axis(step, axis, tensor_rank(step->tensor));
    if (step->x->shape.batched && at == step->tensor->batch_axis)
        step_refuse_mixing(step, axis.name, "give it a dimension other than the batch's");
    return at;
}

void step_refuse_mixing(const Step *step, const char *option, const char *fix) {
    step_fail(step, step_failure(step, "%s would mix the samples of a batch", step->name), option,
              "%s", fix);
}

void step_suggest_size(const Step *step, Failure *failure, const char *prefix, const char *option,
                       int64_t size) {
    bool is_layer = !is_none(step->module);
    step_fail(step, failure, is_layer ? option : "weight", "%schange %s to %lld", prefix,
              is_layer ? option : "the weight's size", (long long)size);
}

const char *step_input_text(const Step *step) {
    return sizes_text(step->py, tensor_sizes(step->tensor));
}

void step_require_samples(const Step *step) {
    if (torch_of(step->py)->tracing && !step->x->shape.batched)
        py_refuse(step->py, "%s of a parameter is not supported; apply it to the samples",
                  step->name);
}

Sizes step_broadcast(const Step *step, Sizes sizes, const TensorData *other, Sizes other_sizes) {
    Python *py = step->py;
    Sizes result;
    bool mixes;
    if (sizes_broadcast(sizes, other_sizes, &result, &mixes))
        return result;
    Failure *failure =
        step_failure(step, "%s receives %s and %s, which %s", step->name, step_input_text(step),
                     sizes_text(py, tensor_sizes(other)),
                     mixes ? "would mix the samples of a batch" : "do not broadcast");
    trail_note(py, failure, other->trail);
    step_fail(step, failure, NULL, "give both the same shape, with the batch first");
}
