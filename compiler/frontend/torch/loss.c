// Cross-entropy and negative log-likelihood, as layers and as functions.
#include "frontend/torch/torch.h"

#include <string.h>

enum { DEFAULT_IGNORE_INDEX = -100 };

static bool is_summed(const Step *step) {
    Python *py = step->py;
    torch_require_none(py, step_option(step, "weight"));
    torch_require_none(py, step_option(step, "size_average"));
    torch_require_none(py, step_option(step, "reduce"));
    Argument ignored = step_option(step, "ignore_index"),
             reduction = step_option(step, "reduction");
    if (torch_int(py, ignored, INT64_MIN, INT64_MAX) != DEFAULT_IGNORE_INDEX)
        py_refuse_at(py, ignored.span, "the argument ignore_index is not supported; remove it");
    const char *name = py_text(py, reduction.value, "reduction");
    if (strcmp(name, "mean") != 0 && strcmp(name, "sum") != 0)
        py_refuse_at(py, reduction.span, "reduction must be 'mean' or 'sum', not '%s'", name);
    return !strcmp(name, "sum");
}

Value op_loss(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    Graph *graph = step.graph;
    Shape shape = step.x->shape;
    step.origin->name = "loss";
    if (!torch_of(py)->tracing)
        return native_unknown_data(py, call);
    const TensorData *target = tensor_argument(py, py_argument(call, "target"));
    if (target->kind != TENSOR_LABELS)
        py_refuse(py, "a loss's target must be the labels; pass them on as they are");
    if (shape.rank != 2 || !shape.batched)
        step_fail(&step,
                  step_failure(&step,
                               "%s expects one score for each class, [N,classes], but "
                               "receives %s",
                               step.name, shape_text(py->arena, shape)),
                  NULL, "end the model with a flatten or a Linear");
    bool summed = is_summed(&step);
    double smoothing = VARIANT ? torch_float(py, step_option(&step, "label_smoothing"), 0, 1) : 0;

    Node *log_p = VARIANT ? build_log_softmax(graph, step.x) : step.x;
    Node *column = build_column(graph, shape);
    Node *hit = build_binary(graph, OP_EQUAL, column, build_labels(graph));
    Node *terms = build_unary(graph, OP_NEG, log_p);
    Node *elsewhere = build_constant(graph, smoothing / (double)shape.dims[1]);
    if (smoothing > 0) {
        Node *on_target = build_constant(graph, 1 - smoothing + smoothing / (double)shape.dims[1]);
        terms = build_binary(graph, OP_MUL, terms, build_select(graph, hit, on_target, elsewhere));
    } else {
        terms = build_select(graph, hit, terms, elsewhere);
    }
    Node *loss = build_sum(graph, build_sum(graph, terms, 1, 2), 0, 1);
    if (!summed)
        loss = build_binary(graph, OP_DIV, loss,
                            build_scalar(graph, "rows", scalar_variable(py->arena, SCALAR_ROWS)));
    Value result = tensor_of_node(py, loss, NULL);
    tensor_data(py, result)->kind = summed ? TENSOR_SUM_LOSS : TENSOR_MEAN_LOSS;
    return result;
}

static Value loss_init(Python *py, const Call *call) {
    module_init(py, ARG(0));
    ARG(0).instance->guarded = "the loss";
    torch_keep_arguments(py, call, "");
    PUSH(py->arena, torch_of(py)->made, (Made){ARG(0), py_doubt(py, 0)});
    return NONE;
}

#define LOSS_OPTIONS                                                                               \
    "weight=None, size_average=None, ignore_index=-100, reduce=None, reduction='mean'"

void torch_install_losses(Python *py) {
    static const LayerRow layers[] = {
        {{"CrossEntropyLoss", "self, " LOSS_OPTIONS ", label_smoothing=0.0", loss_init, 0},
         {"forward", "self, input, target", op_loss, true}},
        {{"NLLLoss", "self, " LOSS_OPTIONS, loss_init, 0},
         {"forward", "self, input, target", op_loss, false}},
    };
    static const NativeRow functions[] = {
        {"cross_entropy", "input, target, " LOSS_OPTIONS ", label_smoothing=0.0", op_loss, true},
        {"nll_loss", "input, target, " LOSS_OPTIONS, op_loss, false},
    };
    Torch *torch = torch_of(py);
    torch->loss = py_native_class(py, NULL, "_Loss", torch->module);
    torch_define_layers(py, torch->loss, layers, COUNT_OF(layers));
    PY_DEFINE(py, py_native_module(py, "torch.nn.functional"), functions, NATIVE_PURE);
}
