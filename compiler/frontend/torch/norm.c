// The normalising layers.
#include "frontend/torch/ops.h"
#include "ir/statistics.h"

#include <math.h>

static Node *sized_operand(Step *step, const char *name, const char *size_name) {
    if (is_none(step_option(step, name).value))
        return NULL;
    Node *values = step_weight(step, name, 1);
    int64_t expected = values->shape.dims[0], received = step->x->shape.dims[1];
    if (expected != received)
        step_suggest_size(step,
                          step_failure(step, "%s expects %lld channels but receives %lld",
                                       step->name, (long long)expected, (long long)received),
                          "", size_name, received);
    return values;
}

static Node *channel_operand(Step *step, const char *name) {
    return sized_operand(step, name, "num_features");
}

static Node *scale_and_shift(Graph *graph, Node *x, Node *scale, Node *shift) {
    x = scale ? build_binary(graph, OP_MUL, x, scale) : x;
    return shift ? build_binary(graph, OP_ADD, x, shift) : x;
}

static double read_eps(const Step *step) {
    return torch_float(step->py, step_option(step, "eps"), 0, INFINITY);
}

// The share of the running statistics that this batch replaces. Also counts the batch.
static Node *next_momentum(Step *step) {
    Graph *graph = step->graph;
    Argument momentum = step_option(step, "momentum");
    if (!is_none(step->module)) {
        Argument tracked = step_option(step, "num_batches_tracked");
        Node *one = build_constant(graph, 1);
        Node *count = build_binary(graph, OP_ADD, step_operand(step, tracked), one);
        tensor_write(step->py, tensor_data(step->py, tracked.value), count);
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
    tensor_write(step->py, tensor_data(step->py, step_option(step, name).value),
                 scale_and_shift(graph, old, rest, share));
}

static void require_several_values(const Step *step) {
    Torch *torch = torch_of(step->py);
    Shape shape = step->x->shape;
    if (!torch->tracing || shape_product(shape, 2, shape.rank) > 1)
        return;
    if (shape.dims[0] == 1)
        step_fail(step, step_failure(step, "%s sees one value for each channel", step->name), NULL,
                  "use a batch size of at least 2");
    torch->needs_two_rows = step->name;
}

static Storage *running_mean(Step *step) {
    return tensor_data(step->py, step_option(step, "running_mean").value)->storage;
}

static void require_true_statistics(Step *step) {
    const Torch *torch = torch_of(step->py);
    if (torch->tracing && torch->training && running_mean(step)->probed.file)
        py_refuse_at(step->py, running_mean(step)->probed,
                     "a call before training moves the statistics of %s, which then trains in "
                     "evaluation mode; call eval() before it",
                     step->name);
}

static Node *batch_standardized(Step *step, Node *x, double eps, bool tracks) {
    Graph *graph = step->graph;
    Arena *arena = graph->arena;
    require_several_values(step);
    torch_of(step->py)->mixes_in_evaluation |=
        torch_of(step->py)->tracing && !torch_of(step->py)->training;
    Shape kept = shape_with_rank(SHAPE(shape_columns(x->shape)), x->shape.rank);
    Standardized batch = build_standardize(graph, x, kept, eps);
    // A call outside a trace only finds shapes: the weights are not drawn until the program runs.
    if (tracks && !torch_of(step->py)->tracing) {
        running_mean(step)->probed = step->py->at.span;
    } else if (tracks) {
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
                               step_input_text(&step)),
                  NULL, "use nn.BatchNorm%dd", rank == 4 ? 2 : 1);
    layer_materialise(&step, "num_features", step.x->shape.dims[1], 0, step.x->shape.dims[1]);
    double eps = read_eps(&step);
    Node *scale = channel_operand(&step, "weight"), *shift = channel_operand(&step, "bias");
    Node *mean = channel_operand(&step, "running_mean");
    Node *variance = channel_operand(&step, "running_var");
    Node *x = move_axis(graph, step.x, 1, rank - 1);
    if (!mean || !variance || torch_flag(py, step_option(&step, "training"))) {
        bool tracks =
            mean && variance &&
            (is_none(step.module) || torch_flag(py, step_option(&step, "track_running_stats")));
        x = batch_standardized(&step, x, eps, tracks);
    } else {
        require_true_statistics(&step);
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

static Value normalise_groups(Step *step, int64_t groups, const char *size_name) {
    Graph *graph = step->graph;
    Shape shape = step->x->shape;
    Node *scale = sized_operand(step, "weight", size_name);
    Node *shift = sized_operand(step, "bias", size_name);
    if (shape.dims[1] % groups)
        step_fail(step,
                  step_failure(step, "%s cannot divide %lld channels into %lld groups", step->name,
                               (long long)shape.dims[1], (long long)groups),
                  "num_groups", "change num_groups to a divisor of %lld", (long long)shape.dims[1]);
    Node *x = move_axis(graph, step->x, 1, shape.rank - 1);
    Shape split = SHAPE_OF(shape.batched, shape.dims[0], shape_product(shape, 2, shape.rank),
                           groups, shape.dims[1] / groups);
    Shape kept = SHAPE_OF(shape.batched, shape.dims[0], 1, groups, 1);
    Node *y = build_standardize(graph, build_reshape(graph, x, split), kept, read_eps(step)).value;
    y = scale_and_shift(graph, build_reshape(graph, y, x->shape), scale, shift);
    return step_result(step, move_axis(graph, y, shape.rank - 1, 1), false);
}

static void require_rank(const Step *step, int least, int most, const char *expected) {
    if (step->x->shape.rank < least || step->x->shape.rank > most)
        step_fail(step,
                  step_failure(step, "%s expects %s but receives %s", step->name, expected,
                               step_input_text(step)),
                  NULL, "reshape its input, or use nn.LayerNorm");
}

static Value op_group_norm(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    require_rank(&step, 2, MAX_RANK, "channels, [N,C,...],");
    return normalise_groups(&step, torch_int(py, step_option(&step, "num_groups"), 1, MAX_ELEMENTS),
                            "num_channels");
}

static Value op_instance_norm(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    require_rank(&step, VARIANT ? VARIANT + 2 : 3, VARIANT ? VARIANT + 2 : MAX_RANK,
                 VARIANT == 1 ? "sequences, [N,C,L]," : "images, [N,C,H,W],");
    torch_require_none(py, py_argument(call, "running_mean"));
    torch_require_none(py, py_argument(call, "running_var"));
    return normalise_groups(&step, step.x->shape.dims[1], "num_features");
}

static Shape normalised_shape(Python *py, Argument given) {
    ValueList sizes = torch_sizes(py, PY_TUPLE(py, given.value));
    Shape shape = {.rank = sizes.count};
    for (int axis = 0; axis < shape.rank; axis++) {
        given.value = sizes.items[axis];
        shape.dims[axis] = torch_int(py, given, 1, MAX_ELEMENTS);
    }
    return shape;
}

static Node *shaped_operand(Step *step, const char *name, Shape shape) {
    if (is_none(step_option(step, name).value))
        return NULL;
    Node *values = step_weight(step, name, shape.rank);
    if (!shape_equal(values->shape, shape))
        py_refuse(step->py, "the %s of %s must have the shape normalized_shape", name, step->name);
    return values;
}

// The variant is true for RMSNorm, which leaves the mean in.
static Value op_layer_norm(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Shape tail = normalised_shape(py, step_option(&step, "normalized_shape")), kept = step.x->shape;
    Sizes sizes = tensor_sizes(step.tensor);
    for (int back = 1; back <= tail.rank; back++) {
        if (back > sizes.rank || sizes.dims[sizes.rank - back] != tail.dims[tail.rank - back])
            step_fail(&step,
                      step_failure(&step, "%s expects sizes that end in %s but receives %s",
                                   step.name, shape_text(py->arena, tail), step_input_text(&step)),
                      "normalized_shape", "change normalized_shape to its input's last sizes");
        kept.dims[kept.rank - back] = 1;
    }
    Node *y, *scale = shaped_operand(&step, "weight", tail);
    if (VARIANT) {
        Node *squares = build_binary(step.graph, OP_MUL, step.x, step.x);
        Node *mean = build_scaled(step.graph, build_sum_to(step.graph, squares, kept),
                                  1 / (double)shape_elements(tail));
        y = FORMULA(&step, "x * (1 / sqrt(mean + (2 ** -23 if eps is None else eps)))",
                    TERM("x", step.x), TERM("mean", mean));
    } else {
        y = build_standardize(step.graph, step.x, kept, read_eps(&step)).value;
    }
    Node *shift = VARIANT ? NULL : shaped_operand(&step, "bias", tail);
    return step_result(&step, scale_and_shift(step.graph, y, scale, shift), false);
}

enum { RESETS_WEIGHTS = 1, RESETS_STATISTICS = 2 };

static Value reset_norm(Python *py, const Call *call) {
    static const struct {
        const char *name;
        int part;
        double value;
    } tensors[] = {{"weight", RESETS_WEIGHTS, 1},
                   {"bias", RESETS_WEIGHTS, 0},
                   {"running_mean", RESETS_STATISTICS, 0},
                   {"running_var", RESETS_STATISTICS, 1},
                   {"num_batches_tracked", RESETS_STATISTICS, 0}};
    for (int at = 0; at < COUNT_OF(tensors); at++) {
        const char *registry = tensors[at].part == RESETS_WEIGHTS ? "_parameters" : "_buffers";
        Value *tensor = dict_find_name(py, module_registry(py, ARG(0), registry), tensors[at].name);
        if ((VARIANT & tensors[at].part) && tensor && !is_none(*tensor))
            tensor_fill(py, *tensor, (InitStep){.kind = INIT_CONSTANT, .a = tensors[at].value});
    }
    return NONE;
}

static void add_affine(Python *py, const Call *call, const char *flag, Shape shape) {
    bool affine = torch_flag(py, py_argument(call, flag));
    Argument bias = py_argument(call, "bias");
    layer_add(py, ARG(0), "weight", affine, shape, TENSOR_PARAMETER);
    layer_add(py, ARG(0), "bias", affine && (!bias.name || torch_flag(py, bias)), shape,
              TENSOR_PARAMETER);
}

static Value batch_norm_init(Python *py, const Call *call) {
    layer_init(py, call);
    bool is_lazy = !py_argument(call, "num_features").name;
    Shape shape = SHAPE(is_lazy ? 1 : layer_size(py, call, "num_features"));
    bool tracks = torch_flag(py, py_argument(call, "track_running_stats"));
    add_affine(py, call, "affine", shape);
    layer_add(py, ARG(0), "running_mean", tracks, shape, TENSOR_BUFFER);
    layer_add(py, ARG(0), "running_var", tracks, shape, TENSOR_BUFFER);
    Value count = layer_add(py, ARG(0), "num_batches_tracked", tracks, (Shape){0}, TENSOR_BUFFER);
    if (tracks) {
        tensor_data(py, count)->storage->stored->is_count = true;
        tensor_data(py, count)->element = ELEMENT_WHOLE;
    }
    return layer_reset(py, ARG(0), is_lazy);
}

static Value instance_norm_init(Python *py, const Call *call) {
    Argument tracks = py_argument(call, "track_running_stats");
    if (torch_flag(py, tracks))
        py_refuse_at(py, tracks.span,
                     "InstanceNorm with running statistics is not supported; "
                     "remove the argument");
    return batch_norm_init(py, call);
}

static Value group_norm_init(Python *py, const Call *call) {
    layer_init(py, call);
    add_affine(py, call, "affine", SHAPE(layer_size(py, call, "num_channels")));
    return layer_reset(py, ARG(0), false);
}

static Value layer_norm_init(Python *py, const Call *call) {
    layer_init(py, call);
    Argument given = py_argument(call, "normalized_shape");
    ValueList sizes = torch_sizes(py, PY_TUPLE(py, given.value));
    py_store_attribute(py, ARG(0), given.name,
                       py_sequence(py, VALUE_TUPLE, sizes.items, sizes.count));
    if (VARIANT)
        layer_add(py, ARG(0), "weight", torch_flag(py, py_argument(call, "elementwise_affine")),
                  normalised_shape(py, given), TENSOR_PARAMETER);
    else
        add_affine(py, call, "elementwise_affine", normalised_shape(py, given));
    return layer_reset(py, ARG(0), false);
}

#define PLACE ", device=None, dtype=None"
#define TRACKING(on)                                                                               \
    "eps=1e-5, momentum=0.1, affine=" on ", track_running_stats=" on PLACE ", *, bias=True"

void torch_install_norms(Python *py) {
    static const LayerRow batch_norms[] = {
        LAYER("BatchNorm1d", "num_features, " TRACKING("True"), batch_norm_init, op_batch_norm, 1),
        LAYER("BatchNorm2d", "num_features, " TRACKING("True"), batch_norm_init, op_batch_norm, 2),
        LAYER("SyncBatchNorm", "num_features, " TRACKING("True"), batch_norm_init, op_batch_norm,
              0),
    };
    static const LayerRow lazy[] = {
        LAYER("LazyBatchNorm1d", TRACKING("True"), batch_norm_init, op_batch_norm, 1),
        LAYER("LazyBatchNorm2d", TRACKING("True"), batch_norm_init, op_batch_norm, 2),
    };
    static const LayerRow instance_norms[] = {
        LAYER("InstanceNorm1d", "num_features, " TRACKING("False"), instance_norm_init,
              op_instance_norm, 1),
        LAYER("InstanceNorm2d", "num_features, " TRACKING("False"), instance_norm_init,
              op_instance_norm, 2),
    };
    static const LayerRow others[] = {
        LAYER("GroupNorm", "num_groups, num_channels, eps=1e-5, affine=True" PLACE ", *, bias=True",
              group_norm_init, op_group_norm, 0),
        LAYER("LayerNorm", "normalized_shape, eps=1e-5, elementwise_affine=True, bias=True" PLACE,
              layer_norm_init, op_layer_norm, false),
        LAYER("RMSNorm", "normalized_shape, eps=None, elementwise_affine=True" PLACE,
              layer_norm_init, op_layer_norm, true),
    };
    static const NativeRow reset = {"reset_parameters", "self", reset_norm,
                                    RESETS_WEIGHTS | RESETS_STATISTICS};
    static const NativeRow methods[] = {
        {"reset_running_stats", "self", reset_norm, RESETS_STATISTICS}};
    static const NativeRow functional[] = {
        {"batch_norm",
         "input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, "
         "eps=1e-5",
         op_batch_norm, 0},
        {"instance_norm",
         "input, running_mean=None, running_var=None, weight=None, bias=None, *, eps=1e-5",
         op_instance_norm, 0},
        {"group_norm", "input, num_groups, weight=None, bias=None, eps=1e-5", op_group_norm, 0},
        {"layer_norm", "input, normalized_shape, weight=None, bias=None, eps=1e-5", op_layer_norm,
         false},
        {"rms_norm", "input, normalized_shape, weight=None, eps=None", op_layer_norm, true},
    };
    Class *base = layer_base(py, "batchnorm", "_BatchNorm", &reset);
    PY_METHODS(py, base, methods, NATIVE_STRICT);
    DEFINE_LAYERS(py, base, batch_norms);
    torch_define_layers(py, layer_class(py, "BatchNorm1d"), &lazy[0], 1);
    torch_define_layers(py, layer_class(py, "BatchNorm2d"), &lazy[1], 1);
    DEFINE_LAYERS(py, layer_base(py, "instancenorm", "_InstanceNorm", &reset), instance_norms);
    DEFINE_LAYERS(py, layer_base(py, "normalization", "_Norm", &reset), others);
    DEFINE_OPS(py, IN_FUNCTIONAL, functional);
}
