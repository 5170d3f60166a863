// Sums, means, norms and extremes along axes, and the softmax.
#include "frontend/torch/ops.h"
#include "ir/statistics.h"

#include <math.h>
#include <string.h>

typedef struct {
    Step step;
    Shape kept;  // the node's shape with a 1 for each reduced axis
    Sizes sizes; // the result's
    bool takes_batch;
} Reduction;

static Reduction reduction_begin(Python *py, const Call *call, Argument dim) {
    Reduction reduction = {.step = step_begin_anywhere(py, call)};
    Step *step = &reduction.step;
    torch_require_float32(py, py_argument(call, "dtype"));
    dim = is_none(py_argument(call, "axis").value) ? dim : py_argument(call, "axis");
    bool keeps = torch_flag(py, py_argument(call, "keepdim")) ||
                 torch_flag(py, py_argument(call, "keepdims"));
    Sizes sizes = tensor_sizes(step->tensor);
    ValueList axes = is_none(dim.value) ? (ValueList){0} : torch_sizes(py, PY_TUPLE(py, dim.value));
    bool is_named[MAX_RANK] = {0};
    FOR_EACH (axis, axes)
        is_named[step_axis(step, (Argument){dim.name, axis, dim.span}, sizes.rank + !sizes.rank)] =
            true;
    reduction.kept = step->x->shape;
    for (int axis = sizes.rank - 1; axis >= 0; axis--) {
        if (axes.count && !is_named[axis])
            continue;
        reduction.takes_batch |= sizes.dims[axis] == BATCH_SIZE;
        reduction.kept.dims[tensor_node_axis(step->tensor, axis)] = sizes.dims[axis] = 1;
        sizes = keeps ? sizes : sizes_remove(sizes, axis);
    }
    reduction.sizes = sizes;
    if (reduction.takes_batch && sizes.fold)
        reduction.kept.dims[1] = 1;
    reduction.kept.batched &= !reduction.takes_batch;
    if (reduction.takes_batch)
        step->reduced = TENSOR_MEAN_LOSS;
    return reduction;
}

static Value reduction_end(Reduction *reduction, Node *result) {
    return step_result_as(&reduction->step, result, reduction->sizes);
}

static Node *total(const Reduction *reduction, Node *x) {
    return build_sum_to(reduction->step.graph, x, reduction->kept);
}

static Node *average(const Reduction *reduction, Node *x, double correction) {
    Graph *graph = reduction->step.graph;
    const Scalar *count = statistic_count(graph->arena, x->shape, reduction->kept);
    if (correction != 0)
        count = scalar_binary(graph->arena, SCALAR_SUB, count,
                              scalar_constant(graph->arena, correction));
    return build_binary(graph, OP_DIV, total(reduction, x), build_scalar(graph, NULL, count));
}

static Value op_sum(Python *py, const Call *call) {
    Reduction reduction = reduction_begin(py, call, py_argument(call, "dim"));
    Step *step = &reduction.step;
    if (reduction.takes_batch)
        step->reduced = TENSOR_SUM_LOSS;
    if (step->tensor->element != ELEMENT_FLOAT && is_none(py_argument(call, "dtype").value))
        step->element = ELEMENT_WHOLE;
    return reduction_end(&reduction, total(&reduction, step->x));
}

static Value op_mean(Python *py, const Call *call) {
    Reduction reduction = reduction_begin(py, call, py_argument(call, "dim"));
    return reduction_end(&reduction, average(&reduction, reduction.step.x, 0));
}

// The variant is true for its root.
static Value op_variance(Python *py, const Call *call) {
    Argument dim = py_argument(call, "dim"), unbiased = py_argument(call, "unbiased");
    if (dim.value.kind == VALUE_BOOL)
        unbiased = dim, dim.value = NONE;
    Reduction reduction = reduction_begin(py, call, dim);
    Step *step = &reduction.step;
    double correction = is_none(unbiased.value)
                            ? torch_float(py, py_argument(call, "correction"), 0, INFINITY)
                            : torch_flag(py, unbiased);
    Node *squares = FORMULA(step, "(x - detach(mean)) ** 2", TERM("x", step->x),
                            TERM("mean", average(&reduction, step->x, 0)));
    Node *variance = average(&reduction, squares, correction);
    return reduction_end(&reduction, FORMULA(step, VARIANT ? "root(v)" : "v", TERM("v", variance)));
}

static Node *extreme(const Reduction *reduction, Node *x, bool least) {
    Graph *graph = reduction->step.graph;
    x = least ? build_unary(graph, OP_NEG, x) : x;
    for (int axis = x->shape.rank - 1; axis >= x->shape.batched; axis--)
        if (reduction->kept.dims[axis] == 1)
            x = build_greatest(graph, x, axis);
    return least ? build_unary(graph, OP_NEG, x) : x;
}

// Equal extremes share the gradient.
static Node *shared_extreme(Reduction *reduction, Node *x, bool least) {
    Step *step = &reduction->step;
    Node *best = extreme(reduction, build_unary(step->graph, OP_DETACH, x), least);
    Node *marks = FORMULA(step, "x == best", TERM("x", x), TERM("best", best));
    Node *moves = FORMULA(step, "x - best if marks else 0", TERM("x", x), TERM("best", best),
                          TERM("marks", marks));
    return FORMULA(step, "best + moves / count", TERM("best", best),
                   TERM("moves", total(reduction, moves)), TERM("count", total(reduction, marks)));
}

static Value unknown_extreme(const Step *step) {
    return tensor_unknown(
        step->py, "%s over the samples of a batch is not supported; give it a dim", step->name);
}

static Value op_amax(Python *py, const Call *call) {
    Reduction reduction = reduction_begin(py, call, py_argument(call, "dim"));
    if (reduction.takes_batch)
        return unknown_extreme(&reduction.step);
    reduction.step.element = reduction.step.tensor->element;
    return reduction_end(&reduction, shared_extreme(&reduction, reduction.step.x, VARIANT));
}

static Value pair_member(Python *py, const Call *call) {
    return py_get_item(py, ARG(0), INT_VALUE(VARIANT));
}

// The variant is true for the minimum.
static Value op_max(Python *py, const Call *call) {
    Argument dim = py_argument(call, "dim");
    if (tensor_data(py, dim.value))
        return op_maximum(py, call, VARIANT);
    if (is_none(dim.value) && is_none(py_argument(call, "axis").value))
        return op_amax(py, call);
    Reduction reduction = reduction_begin(py, call, dim);
    Step *step = &reduction.step;
    step->element = step->tensor->element;
    Value pair = PY_TUPLE(
        py,
        reduction.takes_batch ? unknown_extreme(step)
                              : reduction_end(&reduction, extreme(&reduction, step->x, VARIANT)),
        tensor_unknown(py, "the indices of %s are not supported in a model", step->name));
    pair.object->type = torch_of(py)->extremes;
    return pair;
}

static Value op_norm(Python *py, const Call *call) {
    Reduction reduction = reduction_begin(py, call, py_argument(call, "dim"));
    Step *step = &reduction.step;
    Value order = py_known(py, ARG(1));
    bool is_usual = is_none(order) || (order.kind == VALUE_STR && !strcmp(order.text, "fro"));
    double p = is_usual ? 2 : py_float(py, order, "the order");
    int axes = tensor_rank(step->tensor) - reduction.sizes.rank;
    if (VARIANT && !is_usual &&
        (axes > 1 || is_sequence(ARG(2)) || (is_none(ARG(2)) && step->x->shape.rank > 1)))
        return tensor_unknown(py, "a matrix norm is not supported; use torch.linalg.vector_norm");
    if (!(p > 0))
        return tensor_unknown(py, "a norm's order must be above 0");
    Term x = TERM("x", step->x), power = {.name = "p", .value = FLOAT_VALUE(p)};
    if (isinf(p))
        return reduction.takes_batch
                   ? unknown_extreme(step)
                   : reduction_end(&reduction,
                                   shared_extreme(&reduction, FORMULA(step, "abs(x)", x), false));
    x.node = total(&reduction, FORMULA(step, "x * x if p == 2 else abs(x) ** p", x, power));
    return reduction_end(&reduction,
                         FORMULA(step, "root(x) if p == 2 else x ** (1 / p)", x, power));
}

static Value op_logsumexp(Python *py, const Call *call) {
    Reduction reduction = reduction_begin(py, call, py_argument(call, "dim"));
    Step *step = &reduction.step;
    if (reduction.takes_batch)
        return unknown_extreme(step);
    Term best =
        TERM("best", extreme(&reduction, build_unary(step->graph, OP_DETACH, step->x), false));
    Node *sum = total(&reduction, FORMULA(step, "exp(x - best)", TERM("x", step->x), best));
    return reduction_end(&reduction, FORMULA(step, "log(sum) + best", TERM("sum", sum), best));
}

// For sizes: torch.prod(torch.tensor(x.shape[1:])).
static Value op_prod(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    const float *values = constant_values(py, step.x);
    if (!values || !is_none(ARG(1)))
        return tensor_unknown(py, "prod is supported only of a whole tensor of constants");
    double product = 1;
    for (int64_t at = 0; at < shape_elements(step.x->shape); at++)
        product *= values[at];
    step.element = step.tensor->element;
    return step_result(&step, build_constant(step.graph, product), false);
}

// The variant is true for its logarithm.
static Value op_softmax(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    torch_require_float32(py, py_argument(call, "dtype"));
    Argument dim = step_dim(&step);
    int rank = tensor_rank(step.tensor), last = step.x->shape.rank - 1;
    if (is_none(dim.value)) // PyTorch's old rule
        dim.value = INT_VALUE(rank == 2 || rank > 3);
    int axis = tensor_node_axis(step.tensor, step_axis(&step, dim, rank));
    if (axis == 0 && step.x->shape.batched)
        step_refuse_mixing(&step, "dim", "take it over the classes: dim=1");
    Node *y = build_log_softmax(step.graph, move_axis(step.graph, step.x, axis, last));
    y = VARIANT ? y : build_unary(step.graph, OP_EXP, y);
    return step_result(&step, move_axis(step.graph, y, last, axis), false);
}

static void install_pair(Python *py) {
    static const NativeRow members[] = {{"values", "self", pair_member, 0},
                                        {"indices", "self", pair_member, 1}};
    Class *type = torch_of(py)->extremes =
        py_native_class(py, NULL, "return_types", py->types[VALUE_TUPLE]);
    for (int at = 0; at < COUNT_OF(members); at++) {
        Descriptor *property = NEW(py->arena, Descriptor);
        property->function = py_native(py, &members[at], NATIVE_PURE);
        py_define(py, type->attributes, members[at].name,
                  (Value){.kind = VALUE_DESCRIPTOR, .descriptor = property});
    }
}

#define ALONG "dim=None, keepdim=False, *, axis=None, keepdims=False"
#define SPREAD                                                                                     \
    "input, dim=None, unbiased=None, keepdim=False, *, correction=1, axis=None, keepdims=False"

void torch_install_reductions(Python *py) {
    static const LayerRow layers[] = {
        LAYER("Softmax", "dim=None", layer_init, op_softmax, false),
        LAYER("LogSoftmax", "dim=None", layer_init, op_softmax, true),
    };
    static const NativeRow softmaxes[] = {
        {"softmax", "input, dim=None, dtype=None, *, axis=None", op_softmax, false},
        {"log_softmax", "input, dim=None, dtype=None, *, axis=None", op_softmax, true},
    };
    static const NativeRow shared[] = {
        {"sum", "input, " ALONG ", dtype=None", op_sum, 0},
        {"mean", "input, " ALONG ", dtype=None", op_mean, 0},
        {"var", SPREAD, op_variance, false},
        {"std", SPREAD, op_variance, true},
        {"max", "input, " ALONG, op_max, false},
        {"min", "input, " ALONG, op_max, true},
        {"amax", "input, " ALONG, op_amax, false},
        {"amin", "input, " ALONG, op_amax, true},
        {"norm", "input, p='fro', " ALONG, op_norm, false},
        {"logsumexp", "input, " ALONG, op_logsumexp, 0},
        {"prod", "input, dim=None, keepdim=False", op_prod, 0},
    };
    static const NativeRow linalg[] = {
        {"vector_norm", "input, ord=2, " ALONG, op_norm, false},
        {"norm", "input, ord=None, " ALONG, op_norm, true},
    };
    install_pair(py);
    DEFINE_LAYERS(py, torch_of(py)->module, layers);
    DEFINE_OPS(py, EVERYWHERE, softmaxes);
    DEFINE_OPS(py, IN_TORCH | AS_METHOD, shared);
    PY_DEFINE(py, py_native_module(py, "torch.linalg"), linalg, NATIVE_PURE);
}
