// The calls that make up an update: zero_grad, backward, clipping, and the two steps.
#include "frontend/script/training.h"
#include "frontend/torch/optim.h"

#include <math.h>
#include <string.h>

static _Noreturn void refuse_doubt(Python *py, Doubt doubt, const char *what) {
    const char *fix =
        doubt.test
            ? "make it unconditional, or let it depend only on the epoch or on enumerate's index"
            : "put it in plain `for` loops, over a range with a known end and over a DataLoader";
    Failure *failure =
        doubt.jump.file
            ? py_failure(py, doubt.jump,
                         "this may skip or end the training, on a value that is known only when "
                         "the program runs; remove it, and stop with --epochs or --steps")
            : py_failure(py, py->at.span, "gradcc cannot tell when %s runs; %s", what, fix);
    py_note(py, failure, doubt.cause->span, "%s", doubt.cause->reason);
    py_throw(py, failure);
}

// For which batches the code now running runs.
static const Scalar *running_for(Python *py, const char *what) {
    const Pass *pass = training_of(py)->pass;
    Arena *arena = py->arena;
    const Scalar *when = scalar_constant(arena, 1), *never = scalar_constant(arena, 0);
    DoubtList doubts = py_doubts(py, 0);
    int in_pass = pass ? py_doubts(py, pass->birth).count : 0;
    for (int at = 0; at < doubts.count; at++) {
        Doubt doubt = doubts.items[at];
        const Scalar *test =
            at < in_pass && doubt.test
                ? value_scalar(py, UNKNOWN_VALUE(doubt.test), scalar_variable(arena, SCALAR_STEP))
                : NULL;
        if (!test || scalar_uses(test, SCALAR_EPOCHS))
            refuse_doubt(py, doubt, what);
        when = scalar_select(arena, test, doubt.holds ? when : never, doubt.holds ? never : when);
    }
    return when;
}

// False outside a loop over a loader.
static bool add_event(Python *py, EventKind kind, const char *what) {
    Pass *pass = training_of(py)->pass;
    const Scalar *when = running_for(py, what);
    mark_line(py, py->at.span, ROLE_TRAINING);
    if (pass)
        PUSH(py->arena, pass->events, (Event){kind, py->at.span, when});
    return pass != NULL;
}

static void add_batch_event(Python *py, EventKind kind, const char *what) {
    const Training *training = training_of(py);
    if (!training->reader->follows_loops || torch_of(py)->tracing)
        py_refuse(py, "%s is not followed %s", what,
                  torch_of(py)->tracing ? "in forward; move it to the loop" : "with --model");
    if (!add_event(py, kind, what))
        py_refuse(py,
                  "%s must be inside a loop over a DataLoader's batches; write the loop as `for "
                  "inputs, labels in loader`, with enumerate or tqdm if you like",
                  what);
    if (training->pass->outer)
        py_refuse(py, "this trains inside two loops over loaders; keep one");
}

static Value zero_gradients(Python *py, const Call *call) {
    Training *training = training_of(py);
    if (!training->pass && !has_updated(training))
        return NONE;
    if (!add_event(py, EVENT_ZERO, "zero_grad()"))
        training->zeroed = true;
    FOR_EACH (zeroer, training->zeroers)
        if (py_identical(zeroer.value, ARG(0)))
            return NONE;
    PUSH(py->arena, training->zeroers, (Argument){NULL, ARG(0), py->at.span});
    return NONE;
}

static void backward(Python *py, Value loss, ArgumentList arguments) {
    FOR_EACH (argument, arguments)
        if (!argument.name || strcmp(argument.name, "retain_graph") != 0)
            py_refuse_at(py, argument.span,
                         "backward() takes only retain_graph here; scale the loss instead");
    add_batch_event(py, EVENT_BACKWARD, "backward()");
    objective_backward(py, loss);
}

static Value tensor_backward(Python *py, const Call *call) {
    backward(py, ARG(0), py_spread(py, ARG(1), ARG(2)));
    return NONE;
}

static bool is_trained(const Tensor *tensor) {
    return tensor->role == ROLE_PARAMETER && tensor->requires_grad;
}

static Value clip_gradients(Python *py, const Call *call) {
    Training *training = training_of(py);
    Program *program = training->reader->program;
    add_batch_event(py, EVENT_CLIP, "clipping");
    if (!training->training)
        py_refuse(py, "there are no gradients to clip yet; move this after backward()");
    if (!VARIANT && torch_float(py, py_argument(call, "norm_type"), 0, INFINITY) != 2)
        py_refuse(py, "only the 2-norm is supported; remove norm_type");
    double limit =
        torch_float(py, py_argument(call, VARIANT ? "clip_value" : "max_norm"), 0, INFINITY);
    if (limit == 0)
        py_refuse(py, "clipping at 0 would erase every gradient; remove the call");
    double *own = VARIANT ? &program->recipe.max_grad_value : &program->recipe.max_grad_norm;
    double other = VARIANT ? program->recipe.max_grad_norm : program->recipe.max_grad_value;
    if (other > 0 || (*own != limit && (*own > 0 || has_updated(training))))
        py_refuse(py, "the clipping differs between updates, or is done twice; clip once, at one "
                      "limit throughout");
    *own = limit;

    bool *given = NEW_ARRAY(py->arena, bool, program->tensors.count);
    ValueList parameters =
        tensor_data(py, ARG(0)) ? (ValueList){&ARG(0), 1, 1} : py_collect(py, ARG(0));
    FOR_EACH (parameter, parameters) {
        const Tensor *tensor =
            tensor_argument(py, (Argument){"a parameter", parameter, call->spans[0]})
                ->storage->stored;
        if (tensor && tensor->names.count)
            given[tensor->index] = true;
    }
    training->clipped = given;
    training->clipping = py->at.span;
    return UNKNOWN_VALUE(py_unknown(py, "the gradients' norm is known only when the program runs"));
}

// The norm is over the gradients that are given, and gradcc computes only those that it applies.
static void check_clipped(Python *py) {
    const Training *training = training_of(py);
    const Program *program = training->reader->program;
    FOR_EACH (node, program->train->nodes) {
        const Tensor *tensor = node->op == OP_TENSOR ? node->attr.tensor : NULL;
        if (!training->clipped || !tensor || !is_trained(tensor))
            continue;
        bool given = training->clipped[tensor->index];
        if (tensor->group >= 0 ? !given : given && program->recipe.max_grad_norm > 0)
            py_refuse_at(py, training->clipping,
                         "%s is %s; clip exactly the parameters that the optimizer has, or set "
                         "requires_grad = False on the others",
                         tensor->names.items[0],
                         given ? "clipped but not trained" : "trained but not clipped");
    }
}

static bool holds_all_trained(Python *py, Value module) {
    MemberList parameters = module_parameters(py, module);
    int missing = 0;
    FOR_EACH (tensor, training_of(py)->reader->program->tensors)
        missing += is_trained(tensor) && tensor->group >= 0;
    FOR_EACH (parameter, parameters) {
        const Tensor *tensor = tensor_data(py, parameter.value)->storage->stored;
        missing -= is_trained(tensor) && tensor->group >= 0 && tensor->names.count;
    }
    return !missing;
}

static void check_zeroers(Python *py, Value optimizer) {
    Training *training = training_of(py);
    FOR_EACH (zeroer, training->zeroers) {
        bool is_optimizer = py_is_instance(zeroer.value, torch_of(py)->optimizer);
        if (is_optimizer && !py_identical(zeroer.value, optimizer) && !is_retired(py, zeroer.value))
            py_refuse_at(py, zeroer.span,
                         "this is a second optimizer; gradcc trains with one, so "
                         "merge them as parameter groups");
        if (!is_optimizer && !py_identical(zeroer.value, training->reader->model) &&
            !holds_all_trained(py, zeroer.value))
            py_refuse_at(py, zeroer.span,
                         "this clears only some gradients; use optimizer.zero_grad()");
    }
    training->zeroers.count = 0;
}

int count_initializers(Python *py) {
    int count = 0;
    FOR_EACH (initializer, torch_of(py)->initializers)
        count += initializer.step.tensor && initializer.step.tensor->names.count;
    return count;
}

static Value optimizer_step(Python *py, const Call *call) {
    Training *training = training_of(py);
    training->is_updating = true;
    if (training->epoch_count)
        unroll_epochs(py);
    if (training->pending)
        py_throw(py, training->pending);
    torch_require_none(py, py_argument(call, "closure"));
    add_batch_event(py, EVENT_STEP, "optimizer.step()");
    if (!training->training)
        py_refuse(py, "there are no gradients to apply yet; call loss.backward() first");
    Span span = py->at.span;
    if (count_initializers(py) != training->initializers)
        py_refuse(
            py, "a weight is initialised again before this update; do that once, before the loop");
    rates_update(py, ARG(0));
    check_zeroers(py, ARG(0));
    check_clipped(py);
    training->pass->trains = true;
    py->host.pass_over = pass_over;
    py->at.span = span;
    objective_choose_test(py, NULL);
    training->is_updating = false;
    return NONE;
}

static Value scheduler_step(Python *py, const Call *call) {
    if (!training_of(py)->reader->follows_loops)
        return NONE;
    add_event(py, EVENT_SCHEDULE, "scheduler.step()");
    rates_tick(py, ARG(0), is_none(ARG(1)) ? ARG(2) : ARG(1));
    return NONE;
}

bool event_take(Python *py, const Operation *call, Value *result) {
    if (!is_unknown(call->first) || strcmp(call->first.unknown->attribute, "backward") != 0)
        return false;
    const Term *method = term_of(call->first);
    backward(py, method ? method->operation.first : call->first, call->arguments);
    *result = NONE;
    return true;
}

void events_install(Python *py) {
    static const NativeRow zero[] = {{"zero_grad", "self, set_to_none=True", zero_gradients, 0}};
    static const NativeRow tensor[] = {{"backward", "self, *args, **kwargs", tensor_backward, 0}};
    static const NativeRow optimizer[] = {{"step", "self, closure=None", optimizer_step, 0}};
    static const NativeRow scheduler[] = {
        {"step", "self, metrics=None, epoch=None", scheduler_step, 0}};
#define NORM_OPTIONS "parameters, max_norm, norm_type=2.0, error_if_nonfinite=False, foreach=None"
    static const NativeRow clipping[] = {
        {"clip_grad_norm_", NORM_OPTIONS, clip_gradients, false},
        {"clip_grad_norm", NORM_OPTIONS, clip_gradients, false},
        {"clip_grad_value_", "parameters, clip_value, foreach=None", clip_gradients, true},
    };
    Torch *torch = torch_of(py);
    PY_METHODS(py, torch->module, zero, NATIVE_STRICT);
    PY_METHODS(py, torch->optimizer, zero, NATIVE_STRICT);
    PY_METHODS(py, torch->tensor, tensor, NATIVE_STRICT);
    PY_METHODS(py, torch->optimizer, optimizer, NATIVE_STRICT);
    PY_METHODS(py, torch->scheduler, scheduler, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "torch.nn.utils"), clipping, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "torch.nn.utils.clip_grad"), clipping, NATIVE_STRICT);
}
