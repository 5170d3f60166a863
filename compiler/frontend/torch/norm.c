// The normalising layers.
#include "frontend/torch/ops.h"
#include "ir/statistics.h"

#include <math.h>

static Node *channel_operand(Step *step, const char *name) {
    if (is_none(step_option(step, name).value))
        return NULL;
    Node *values = step_weight(step, name, 1);
    int64_t expected = values->shape.dims[0], received = step->x->shape.dims[1];
    if (expected != received)
        step_suggest_size(step,
                          step_failure(step, "%s expects %lld channels but receives %lld",
                                       step->name, (long long)expected, (long long)received),
                          "", "num_features", received);
    return values;
}

static Node *scale_and_shift(Graph *graph, Node *x, Node *scale, Node *shift) {
    x = scale ? build_binary(graph, OP_MUL, x, scale) : x;
    return shift ? build_binary(graph, OP_ADD, x, shift) : x;
}

// The share of the running statistics that this batch replaces. Also counts the batch.
static Node *next_momentum(Step *step) {
    Graph *graph = step->graph;
    Argument momentum = step_option(step, "momentum");
    if (!is_none(step->module)) {
        Argument tracked = step_option(step, "num_batches_tracked");
        Node *one = build_constant(graph, 1);
        Node *count = build_binary(graph, OP_ADD, step_operand(step, tracked), one);
        tensor_update(step->py, tensor_data(step->py, tracked.value), count);
        if (is_none(momentum.value))
            return build_binary(graph, OP_DIV, one, count);
    }
    return build_constant(graph, torch_float(step->py, momentum, 0, 1));
}

static void update_running(Step *step, const char *name, Node *seen, Node *momentum) {
    Graph *graph = step->graph;
    Node *old = channel_operand(step, name);
    Node *rest = build_binary(graph, OP_SUB, build_constant(graph, 1), momentum);
    Node *share = build_binary(graph, OP_MUL, build_reshape(graph, seen, old->shape), momentum);
    tensor_update(step->py, tensor_data(step->py, step_option(step, name).value),
                  scale_and_shift(graph, old, rest, share));
}

static void require_several_values(const Step *step) {
    Torch *torch = torch_of(step->py);
    Shape shape = step->x->shape;
    if (!torch->tracing || shape_product(shape, 2, shape.rank) > 1)
        return;
    if (!torch->training)
        step_fail(
            step,
            step_failure(step, "%s would evaluate with the statistics of a batch", step->name),
            NULL, "let it keep running statistics");
    if (shape.dims[0] == 1)
        step_fail(step, step_failure(step, "%s sees one value for each channel", step->name), NULL,
                  "use a batch size of at least 2");
    torch->needs_two_rows = step->name;
}

static Node *batch_standardized(Step *step, Node *x, double eps, bool tracks) {
    Graph *graph = step->graph;
    Arena *arena = graph->arena;
    require_several_values(step);
    Shape kept = shape_with_rank(SHAPE(shape_columns(x->shape)), x->shape.rank);
    Standardized batch = build_standardize(graph, x, kept, eps);
    if (tracks) {
        const Scalar *count = statistic_count(arena, x->shape, kept);
        const Scalar *freedom = scalar_binary(arena, SCALAR_SUB, count, scalar_constant(arena, 1));
        Node *unbias =
            build_scalar(graph, "unbias", scalar_binary(arena, SCALAR_DIV, count, freedom));
        Node *momentum = next_momentum(step);
        update_running(step, "running_mean", batch.mean, momentum);
        update_running(step, "running_var", build_binary(graph, OP_MUL, batch.variance, unbias),
                       momentum);
    }
    return batch.value;
}

// The variant is a layer's number of spatial axes.
static Value op_batch_norm(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Graph *graph = step.graph;
    int rank = step.x->shape.rank;
    step_require_samples(&step);
    if (rank < 2 || (VARIANT && rank != VARIANT + 2 && (VARIANT > 1 || rank != 2)))
        step_fail(&step,
                  step_failure(&step, "%s expects %s but receives %s", step.name,
                               VARIANT == 2 ? "images, [N,C,H,W]," : "[N,C] or [N,C,L]",
                               step_shape_text(&step, step.x->shape)),
                  NULL, "use nn.BatchNorm%dd", rank == 4 ? 2 : 1);
    double eps = torch_float(py, step_option(&step, "eps"), 0, INFINITY);
    Node *scale = channel_operand(&step, "weight"), *shift = channel_operand(&step, "bias");
    Node *mean = channel_operand(&step, "running_mean");
    Node *variance = channel_operand(&step, "running_var");
    Node *x = move_axis(graph, step.x, 1, rank - 1);
    if (!mean || !variance || torch_flag(py, step_option(&step, "training"))) {
        bool tracks = mean && variance &&
                      (!VARIANT || torch_flag(py, step_option(&step, "track_running_stats")));
        x = batch_standardized(&step, x, eps, tracks);
    } else {
        // One product and one sum for each element, which join the layer before.
        Node *spread = build_binary(graph, OP_ADD, variance, build_constant(graph, eps));
        scale = build_binary(graph, OP_DIV, scale ? scale : build_constant(graph, 1),
                             build_unary(graph, OP_SQRT, spread));
        shift = build_binary(graph, OP_SUB, shift ? shift : build_constant(graph, 0),
                             build_binary(graph, OP_MUL, mean, scale));
    }
    x = scale_and_shift(graph, x, scale, shift);
    return step_result(&step, move_axis(graph, x, rank - 1, 1), false);
}

static void add_filled(Python *py, Value layer, const char *name, bool present, Shape shape,
                       TensorKind kind, double value) {
    Value tensor = present ? torch_stored_tensor(py, shape, kind) : NONE;
    py_set_name(py, module_registry(py, layer, kind == TENSOR_BUFFER ? "_buffers" : "_parameters"),
                name, tensor);
    if (present) {
        tensor_data(py, tensor)->storage->stored->is_count = !shape.rank;
        py_call_method(py, tensor, "fill_", VALUES(FLOAT_VALUE(value)));
    }
}

static Value batch_norm_init(Python *py, const Call *call) {
    layer_init(py, call);
    Shape shape = SHAPE(layer_size(py, call, "num_features"));
    bool affine = torch_flag(py, py_argument(call, "affine"));
    bool tracks = torch_flag(py, py_argument(call, "track_running_stats"));
    add_filled(py, ARG(0), "weight", affine, shape, TENSOR_PARAMETER, 1);
    add_filled(py, ARG(0), "bias", affine, shape, TENSOR_PARAMETER, 0);
    add_filled(py, ARG(0), "running_mean", tracks, shape, TENSOR_BUFFER, 0);
    add_filled(py, ARG(0), "running_var", tracks, shape, TENSOR_BUFFER, 1);
    add_filled(py, ARG(0), "num_batches_tracked", tracks, (Shape){0}, TENSOR_BUFFER, 0);
    return NONE;
}

#define BATCH_NORM_OPTIONS                                                                         \
    "num_features, eps=1e-5, momentum=0.1, affine=True, track_running_stats=True, device=None, "   \
    "dtype=None"

void torch_install_norms(Python *py) {
    static const LayerRow batch_norms[] = {
        LAYER("BatchNorm1d", BATCH_NORM_OPTIONS, batch_norm_init, op_batch_norm, 1),
        LAYER("BatchNorm2d", BATCH_NORM_OPTIONS, batch_norm_init, op_batch_norm, 2),
    };
    static const NativeRow functions[] = {
        {"batch_norm",
         "input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, "
         "eps=1e-5",
         op_batch_norm, 0},
    };
    Class *base = py_native_class(py, py_native_module(py, "torch.nn.modules.batchnorm"),
                                  "_BatchNorm", torch_of(py)->module);
    torch_define_layers(py, base, batch_norms, COUNT_OF(batch_norms));
    PY_DEFINE(py, py_native_module(py, "torch.nn.functional"), functions, NATIVE_PURE);
}
