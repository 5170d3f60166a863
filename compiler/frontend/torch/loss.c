// The losses, as layers and as functions.
#include "frontend/torch/ops.h"
#include "ir/statistics.h"

#include <string.h>

enum { DEFAULT_IGNORE_INDEX = -100 };

typedef enum { REDUCE_MEAN, REDUCE_SUM, REDUCE_BATCH_MEAN, REDUCE_NONE } Reducing;

static Reducing read_reduction(const Step *step, bool has_batch_mean) {
    static const char *const names[] = {"mean", "sum", "batchmean", "none"};
    Python *py = step->py;
    Argument reduction = step_option(step, "reduction");
    if (is_none(step->module)
            ? py_argument(step->call, "reduce").name != NULL
            : dict_find_name(py, step->module.instance->attributes, "reduce") != NULL) {
        Argument averages = step_option(step, "size_average"),
                 reduces = step_option(step, "reduce");
        if (!is_none(reduces.value) && !torch_flag(py, reduces))
            return REDUCE_NONE;
        if (!is_none(reduces.value) || !is_none(averages.value))
            return is_none(averages.value) || torch_flag(py, averages) ? REDUCE_MEAN : REDUCE_SUM;
    }
    const char *name = py_text(py, reduction.value, "reduction");
    for (int at = 0; at < COUNT_OF(names); at++)
        if (!strcmp(name, names[at]) && (has_batch_mean || at != REDUCE_BATCH_MEAN))
            return at;
    py_refuse_at(py, reduction.span, "reduction must be 'mean', 'sum' or 'none', not '%s'", name);
}

static Node *total(Graph *graph, Node *x) {
    Shape shape = x->shape;
    if (shape.rank > shape.batched)
        x = build_sum(graph, x, shape.batched, shape.rank);
    return build_reshape(graph, shape.batched ? build_sum(graph, x, 0, 1) : x, (Shape){0});
}

// `weights`, if given, are what a mean divides by in the place of the count.
static Value reduce(Step *step, Reducing reducing, Node *terms, Node *weights) {
    Graph *graph = step->graph;
    if (reducing == REDUCE_NONE)
        return step_result(step, terms, false);
    Shape counted = terms->shape;
    counted.rank = reducing == REDUCE_BATCH_MEAN ? 1 : counted.rank;
    Node *loss = total(graph, terms);
    if (reducing != REDUCE_SUM) {
        Node *count = weights ? total(graph, weights)
                              : build_scalar(graph, "rows",
                                             statistic_count(graph->arena, counted, (Shape){0}));
        // A batch with no weight at all has a NaN loss in PyTorch, but no gradient.
        loss = FORMULA(step, weights ? "loss / (1 if count == 0 else count)" : "loss / count",
                       TERM("loss", loss), TERM("count", count));
    }
    step->reduced = reducing == REDUCE_SUM ? TENSOR_SUM_LOSS : TENSOR_MEAN_LOSS;
    return step_result(step, loss, false);
}

static Step loss_begin(Python *py, const Call *call) {
    Step step = step_begin(py, call);
    step.origin->name = "loss";
    return step;
}

static Node *class_weights(Step *step) {
    if (is_none(step_option(step, "weight").value))
        return NULL;
    Node *weights = step_weight(step, "weight", 1);
    long long given = weights->shape.dims[0], classes = step->x->shape.dims[1];
    if (given != classes)
        step_fail(step,
                  step_failure(step, "%s has %lld weights but receives %lld classes", step->name,
                               given, classes),
                  "weight", "give one weight for each class");
    return weights;
}

static Node *row_sums(Graph *graph, Node *x) {
    return build_reshape(graph, build_sum(graph, x, 1, 2), BATCH_SHAPE(graph->batch));
}

// The variant is true if it takes the log-softmax first.
static Value op_class_loss(Python *py, const Call *call) {
    if (!torch_of(py)->tracing)
        return native_unknown_data(py, call);
    Step step = loss_begin(py, call);
    Graph *graph = step.graph;
    Shape shape = step.x->shape;
    if (shape.rank != 2 || !shape.batched)
        step_fail(&step,
                  step_failure(&step,
                               "%s expects one score for each class, [N,classes], but receives %s",
                               step.name, step_input_text(&step)),
                  NULL, "end the model with a flatten or a Linear");
    Node *target = step_operand(&step, py_argument(call, "target"));
    bool is_soft = VARIANT && shape_equal(target->shape, shape) &&
                   tensor_data(py, py_argument(call, "target").value)->element == ELEMENT_FLOAT;
    if (!is_soft && !shape_equal(target->shape, BATCH_SHAPE(graph->batch)))
        step_fail(&step,
                  step_failure(&step,
                               "%s expects one class for each sample, [N], but its target is %s",
                               step.name, shape_text(py->arena, target->shape)),
                  NULL, "pass the labels as they are, or with .view(-1)");
    double smoothing = VARIANT ? torch_float(py, step_option(&step, "label_smoothing"), 0, 1) : 0;
    Term on = {.name = "on", .value = FLOAT_VALUE(1 - smoothing)};
    Term off = {.name = "off", .value = FLOAT_VALUE(smoothing / (double)shape.dims[1])};
    Node *weights = class_weights(&step), *counts = NULL;
    Term w = {.name = "w", .node = weights};
    Term cost =
        TERM("cost", FORMULA(&step, "-log_p if w is None else -log_p * w", w,
                             TERM("log_p", VARIANT ? build_log_softmax(graph, step.x) : step.x)));
    Term hit = TERM("hit", is_soft ? target : build_one_hot(graph, target, shape.dims[1]));
    Node *terms = row_sums(graph, FORMULA(&step,
                                          is_soft         ? "cost * (on * hit + off)"
                                          : smoothing > 0 ? "cost * (on + off if hit else off)"
                                                          : "cost if hit else 0",
                                          cost, hit, on, off));
    if (weights && !is_soft)
        counts = row_sums(graph, FORMULA(&step, "w if hit else 0", w, hit));
    if (!is_soft && torch_int(py, step_option(&step, "ignore_index"), INT64_MIN, INT64_MAX) !=
                        DEFAULT_IGNORE_INDEX) {
        const char *unless_ignored = "0 if label == ignore_index else 1 if x is None else x";
        terms = FORMULA(&step, unless_ignored, TERM("label", target), TERM("x", terms));
        counts = FORMULA(&step, unless_ignored, TERM("label", target), TERM("x", counts));
    }
    return reduce(&step, read_reduction(&step, false), terms, counts);
}

enum { LOSS_MSE, LOSS_L1, LOSS_SMOOTH_L1, LOSS_HUBER, LOSS_KL, LOSS_BCE, LOSS_BCE_LOGITS };

// BCE's logarithms stop at -100 but its gradient does not, so that is given by itself.
static const char *const element_losses[] = {
    [LOSS_MSE] = "(x - t) ** 2",
    [LOSS_L1] = "abs(x - t)",
    [LOSS_SMOOTH_L1] =
        "abs(x - t) if beta == 0 else "
        "0.5 * (x - t) ** 2 / beta if abs(x - t) < beta else abs(x - t) - 0.5 * beta",
    [LOSS_HUBER] =
        "0.5 * (x - t) ** 2 if abs(x - t) < delta else delta * (abs(x - t) - 0.5 * delta)",
    [LOSS_KL] = "exp(t) * (t - x) if log_target else t * (log(1 if t == 0 else t) - x)",
    [LOSS_BCE] = "(t - 1) * detach(at_least(log1p(-x), -100)) - t * detach(at_least(log(x), -100))"
                 " + (x - detach(x)) * detach((x - t) / at_least(x * (1 - x), 1e-12))",
    [LOSS_BCE_LOGITS] = "(1 - t) * softplus(x) + (t if pos_weight is None else t * pos_weight) * "
                        "softplus(-x)",
};

static Term factor(Step *step, const char *name) {
    Argument option = step_option(step, name);
    if (is_none(option.value))
        return TERM(name, NULL);
    Node *node = step_operand(step, option);
    Shape joint;
    if (!shape_broadcast(step->x->shape, node->shape, &joint) ||
        !shape_equal(joint, step->x->shape))
        step_fail(step,
                  step_failure(step, "%s receives %s, which its %s of %s does not fit", step->name,
                               step_input_text(step), name,
                               shape_text(step->py->arena, node->shape)),
                  name, "give one number, or one for each output");
    return TERM(name, node);
}

static Value op_element_loss(Python *py, const Call *call) {
    Torch *torch = torch_of(py);
    if (!torch->tracing)
        return native_unknown_data(py, call);
    Step step = loss_begin(py, call);
    Node *target = step_operand(&step, py_argument(call, "target"));
    const TensorData *given = tensor_data(py, py_argument(call, "target").value);
    if (!shape_equal(target->shape, step.x->shape) || given->batch_axis || given->is_folded)
        step_fail(&step,
                  step_failure(&step, "%s receives %s but its target is %s", step.name,
                               step_input_text(&step), sizes_text(py, tensor_sizes(given))),
                  NULL, "%s",
                  shape_same_size(target->shape, step.x->shape)
                      ? "give both the same shape: end the model with squeeze(1) or nn.Flatten(0), "
                        "or use target.view_as(output)"
                      : "give the model one output for each target");
    Term x = TERM("x", step.x), t = TERM("t", target);
    Node *terms = VARIANT == LOSS_BCE_LOGITS
                      ? FORMULA(&step, element_losses[VARIANT], x, t, factor(&step, "pos_weight"))
                      : FORMULA(&step, element_losses[VARIANT], x, t);
    if (VARIANT >= LOSS_BCE) {
        terms = FORMULA(&step, "x if weight is None else x * weight", TERM("x", terms),
                        factor(&step, "weight"));
        torch->binary_input = step.x;
        torch->binary_threshold = VARIANT == LOSS_BCE ? 0.5 : 0;
    }
    return reduce(&step, read_reduction(&step, VARIANT == LOSS_KL), terms, NULL);
}

static bool is_in(const Graph *graph, const Node *node) {
    return node && node->id < graph->nodes.count && graph->nodes.items[node->id] == node;
}

Task torch_task(Python *py, const Node *loss) {
    const Torch *torch = torch_of(py);
    const Graph *graph = torch->graph;
    bool *is_used = NEW_ARRAY(py->arena, bool, loss->id + 1);
    bool *is_of_labels = NEW_ARRAY(py->arena, bool, loss->id + 1);
    for (int id = 0; id <= loss->id; id++) {
        const Node *node = graph->nodes.items[id];
        is_of_labels[id] = node->op == OP_LABELS;
        for (int i = 0; i < node->operand_count; i++)
            is_of_labels[id] |= is_of_labels[node->operands[i]->id];
    }
    if (!is_of_labels[loss->id])
        return TASK_RECONSTRUCT;
    is_used[loss->id] = true;
    for (int id = loss->id; id >= 0; id--) {
        const Node *node = graph->nodes.items[id];
        if (is_used[id] && node->op == OP_EQUAL && node->operands[0]->op == OP_COLUMN &&
            is_of_labels[id])
            return TASK_CLASSIFY;
        for (int i = 0; is_used[id] && i < node->operand_count; i++)
            is_used[node->operands[i]->id] = true;
    }
    return is_in(graph, torch->binary_input) ? TASK_BINARY : TASK_REGRESS;
}

static Value loss_init(Python *py, const Call *call) {
    module_init(py, ARG(0));
    ARG(0).instance->guarded = "the loss";
    torch_keep_arguments(py, call, "");
    PUSH(py->arena, torch_of(py)->made, (Made){ARG(0), py_doubt(py, 0), py->at.imports_distant});
    return NONE;
}

#define REDUCING "size_average=None, reduce=None, reduction='mean'"
#define CLASSES "weight=None, size_average=None, ignore_index=-100, reduce=None, reduction='mean'"
#define LOSS(layer, function, options, op, variant)                                                \
    {                                                                                              \
        {{layer, "self, " options, loss_init, 0},                                                  \
         {"forward", "self, input, target", op, variant}},                                         \
        {                                                                                          \
            function, "input, target, " options, op, variant                                       \
        }                                                                                          \
    }

void torch_install_losses(Python *py) {
    static const struct {
        LayerRow layer;
        NativeRow function;
    } rows[] = {
        LOSS("CrossEntropyLoss", "cross_entropy", CLASSES ", label_smoothing=0.0", op_class_loss,
             true),
        LOSS("NLLLoss", "nll_loss", CLASSES, op_class_loss, false),
        LOSS("MSELoss", "mse_loss", REDUCING, op_element_loss, LOSS_MSE),
        LOSS("L1Loss", "l1_loss", REDUCING, op_element_loss, LOSS_L1),
        LOSS("SmoothL1Loss", "smooth_l1_loss", REDUCING ", beta=1.0", op_element_loss,
             LOSS_SMOOTH_L1),
        LOSS("HuberLoss", "huber_loss", "reduction='mean', delta=1.0", op_element_loss, LOSS_HUBER),
        LOSS("KLDivLoss", "kl_div", REDUCING ", log_target=False", op_element_loss, LOSS_KL),
        LOSS("BCELoss", "binary_cross_entropy", "weight=None, " REDUCING, op_element_loss,
             LOSS_BCE),
        LOSS("BCEWithLogitsLoss", "binary_cross_entropy_with_logits",
             "weight=None, " REDUCING ", pos_weight=None", op_element_loss, LOSS_BCE_LOGITS),
    };
    Torch *torch = torch_of(py);
    torch->loss = py_native_class(py, NULL, "_Loss", torch->module);
    for (int at = 0; at < COUNT_OF(rows); at++) {
        torch_define_layers(py, torch->loss, &rows[at].layer, 1);
        torch_define_ops(py, IN_FUNCTIONAL, &rows[at].function, 1);
    }
}
