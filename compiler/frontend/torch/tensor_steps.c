// The part of a transform that is in the graph.
#include "frontend/torch/datasets.h"
#include "frontend/torch/transforms.h"

#include <math.h>
#include <string.h>

double *normalize_values(Python *py, Value normalize, const char *name, int channels,
                         bool checked) {
    Argument argument = torch_option(py, normalize, name);
    py->at.span = argument.span;
    Value given = py_known(py, argument.value);
    if (tensor_data(py, given))
        given = py_known(py, py_call_method(py, given, "tolist", NULL, 0));
    ValueList items = is_sequence(given) || given.kind == VALUE_INSTANCE
                          ? py_collect(py, given)
                          : (ValueList){&given, 1, 1};
    if (!items.count || (checked && items.count != 1 && items.count != channels))
        py_refuse_at(py, argument.span,
                     "Normalize is given %d values of %s but the images have %d channel%s; give "
                     "one for each",
                     items.count, name, channels, channels == 1 ? "" : "s");
    double *values = NEW_ARRAY(py->arena, double, channels);
    for (int at = 0; at < channels; at++) {
        argument.value = items.items[at % items.count];
        values[at] = torch_float(py, argument, -INFINITY, INFINITY);
        if (!strcmp(name, "std") && (float)values[at] == 0)
            py_refuse_at(py, argument.span, "std must not be zero");
    }
    return values;
}

static Node *channel_values(Python *py, Value normalize, const char *name, const Node *image) {
    int channels = image->shape.rank == 4 ? (int)image->shape.dims[1] : 1;
    const double *values = normalize_values(py, normalize, name, channels, true);
    float *table = NEW_ARRAY(py->arena, float, channels);
    bool all_equal = true;
    for (int at = 0; at < channels; at++) {
        table[at] = (float)values[at];
        all_equal &= table[at] == table[0];
    }
    return all_equal ? build_constant(torch_of(py)->graph, values[0])
                     : build_table(torch_of(py)->graph, SHAPE(channels, 1, 1), table);
}

// A function of the file's is called on one sample, in a graph of its own.
typedef struct {
    Value function;
    Node *sample, *result;
} Probe;

static void call_on_sample(Python *py, void *argument) {
    Probe *probe = argument;
    Span span = py->at.span;
    Value result = PY_CALL(py, probe->function, tensor_of_node(py, probe->sample, NULL));
    TensorData *tensor = tensor_data(py, py_known(py, result));
    if (!tensor)
        py_refuse_at(py, span, "a function in a transform must return a tensor");
    probe->result = tensor_node(py, tensor);
}

static Shape for_batch(const Graph *graph, Shape shape, int rank) {
    Shape batched = shape_with_rank(shape, rank + 1);
    batched.batched = true;
    batched.dims[0] = graph->batch;
    return batched;
}

// The same node for a batch of samples; null if it has no such form.
static Node *widen(Graph *graph, const Node *node, Node *const *mapped) {
    Node wide = *node;
    bool is_batched = false;
    for (int at = 0; at < node->operand_count; at++) {
        Node *operand = wide.operands[at] = mapped[node->operands[at]->id];
        if (!operand)
            return NULL;
        is_batched |= operand->shape.batched;
        if (operand->shape.batched && node_class(node) == CLASS_ELEMENTWISE)
            wide.operands[at] = build_reshape(
                graph, operand, for_batch(graph, node->operands[at]->shape, node->shape.rank));
    }
    bool is_constant = node->op == OP_SCALAR || node->op == OP_TABLE;
    if (!is_constant && node_class(node) != CLASS_ELEMENTWISE && node->op != OP_RESHAPE &&
        node->op != OP_PERMUTE &&
        !(node->op == OP_CONCAT && wide.operands[0]->shape.batched &&
          wide.operands[1]->shape.batched))
        return NULL;
    if (!is_batched)
        return graph_add(graph, wide);
    if (node->shape.rank == MAX_RANK)
        return NULL;
    wide.shape = for_batch(graph, node->shape, node->shape.rank);
    if (node->op == OP_RESHAPE)
        return build_reshape(graph, wide.operands[0], wide.shape);
    wide.attr.axis += node->op == OP_CONCAT;
    for (int axis = 0; node->op == OP_PERMUTE && axis <= node->shape.rank; axis++)
        wide.attr.order[axis] = axis ? node->attr.order[axis - 1] + 1 : 0;
    return graph_add(graph, wide);
}

static Node *build_function(Python *py, Value function, Node *x) {
    Torch *torch = torch_of(py);
    Graph *graph = torch->graph, *alone = graph_create(py->arena, 1);
    Span span = py->at.span;
    Shape shape = {.rank = x->shape.rank - 1};
    memcpy(shape.dims, x->shape.dims + 1, (size_t)shape.rank * sizeof *shape.dims);
    alone->origin = graph->origin;
    Probe probe = {.function = function};
    probe.sample = graph_add(alone, (Node){.op = OP_SAMPLES, .shape = shape});
    int layers = torch->layers.count;
    torch->graph = alone;
    Failure *failure = py_attempt(py, call_on_sample, &probe);
    torch->graph = graph;
    torch->layers.count = layers;
    if (failure)
        py_throw(py, failure);

    Node **mapped = NEW_ARRAY(py->arena, Node *, alone->nodes.count);
    FOR_EACH (node, alone->nodes)
        mapped[node->id] = node == probe.sample ? x : widen(graph, node, mapped);
    Node *result = mapped[probe.result->id];
    if (!result || !result->shape.batched || result->dtype != DTYPE_F32)
        py_refuse_at(py, span,
                     "a function in a transform may only reshape the image, repeat it, or do "
                     "arithmetic on it; move the rest into the model's forward");
    return result;
}

Node *build_tensor_steps(Python *py, const Pipeline *pipeline, Node *bytes) {
    Graph *graph = torch_of(py)->graph;
    Node *x = build_unary(graph, OP_COPY, bytes);
    if (x->shape.rank == 4)
        x = build_permute(graph, x, (const int[]){0, 3, 1, 2});
    if (!pipeline->keeps_range)
        x = build_binary(graph, OP_DIV, x, build_constant(graph, UINT8_MAX));
    FOR_EACH (step, pipeline->tensor_steps) {
        py->at.span = pipeline->span;
        if (!py_is_instance(step, torch_of(py)->data->transform)) {
            x = build_function(py, step, x);
            continue;
        }
        x = build_binary(graph, OP_SUB, x, channel_values(py, step, "mean", x));
        x = build_binary(graph, OP_DIV, x, channel_values(py, step, "std", x));
    }
    return x;
}
