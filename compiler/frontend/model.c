// Finds the model and lists its tensors. For a file with no loop, also says what to trace.
#include "frontend/reader.h"
#include "frontend/torch/data.h"
#include "frontend/torch/weights.h"

#include <string.h>

static bool is_model(Python *py, Value value) {
    return py_is_instance(value, torch_of(py)->module) && !is_criterion(py, value);
}

static bool is_model_class(Python *py, Value value) {
    return value.kind == VALUE_CLASS && py_is_subclass(value.type, torch_of(py)->module) &&
           !dict_find_name(py, py_native_module(py, "torch.nn"), value.type->name);
}

static bool may_be_model(Python *py, Value value) {
    (void)py;
    return is_unknown(value) && !value.unknown->is_name && !torch_is_foreign(value.unknown);
}

static Value find_model(Reader *reader) {
    Python *py = reader->py;
    Value model;
    if (script_value(reader, "model", &model)) {
        if (!py_is_instance(py_known(py, model), torch_of(py)->module))
            py_refuse(py, "model must be an nn.Module, not %s", py_describe(py, model));
        return model;
    }
    MemberList models = script_values(reader, is_model);
    if (models.count == 1)
        return models.items[0].value;
    if (models.count)
        py_refuse(py, "%s has several models: %s; name one of them model, or pass --model %s",
                  reader->options->path, member_names(py, models), models.items[0].name);
    MemberList classes = script_values(reader, is_model_class);
    Failure *failure =
        py_failure(py, (Span){0}, "%s makes no model at its top level", reader->options->path);
    if (classes.count)
        py_note(py, failure, (Span){0}, "it defines %s; choose with --model '%s()'",
                member_names(py, classes), classes.items[classes.count - 1].name);
    else
        py_note(py, failure, (Span){0}, "assign an nn.Module to model, or pass --model EXPR");
    MemberList unknowns = script_values(reader, may_be_model);
    if (py->skipped)
        py_note(py, failure, py->skipped->span, "%s", py->skipped->message);
    else if (unknowns.count)
        py_note(py, failure, unknowns.items[0].value.unknown->span, "%s",
                unknowns.items[0].value.unknown->reason);
    py_throw(py, failure);
}

static void list_tensors(Reader *reader) {
    Python *py = reader->py;
    MemberList tree = module_tree(py, reader->model, false);
    FOR_EACH (member, tree)
        module_data(py, member.value)->path = member.name;
    MemberList parameters = module_state(py, reader->model);
    FOR_EACH (parameter, parameters) {
        Tensor *tensor = tensor_data(py, parameter.value)->storage->stored;
        if (!tensor->names.count) {
            tensor->index = reader->program->tensors.count;
            PUSH(py->arena, reader->program->tensors, tensor);
        }
        PUSH(py->arena, tensor->names, parameter.name);
    }
}

static _Noreturn void refuse_lost_generator(Python *py, const Unknown *cause) {
    py_refuse_at(py, cause->span,
                 "this may draw random numbers after manual_seed, so gradcc cannot "
                 "give PyTorch's initial weights; seed again just before the model "
                 "is made");
}

static bool is_loaded(Python *py, const Tensor *tensor) {
    InitKind last = INIT_CONSTANT;
    FOR_EACH (initializer, torch_of(py)->initializers)
        last = initializer.step.tensor == tensor ? initializer.step.kind : last;
    return last == INIT_LOAD;
}

static void note_probe(Reader *reader) {
    MemberList tensors = module_state(reader->py, reader->model);
    FOR_EACH (tensor, tensors) {
        Span call = tensor_data(reader->py, tensor.value)->storage->probed;
        if (call.file) {
            recipe_line(reader, "note", false,
                        "unlike PyTorch's, a call before training leaves %s and the like unchanged",
                        tensor.name);
            return;
        }
    }
}

void model_list_initializers(Reader *reader) {
    Python *py = reader->py;
    Program *program = reader->program;
    bool seeded = false;
    int needed = 0; // later draws change nothing
    FOR_EACH (initializer, torch_of(py)->initializers) {
        InitStep step = initializer.step;
        if (step.tensor && !step.tensor->names.count)
            step.tensor = NULL;
        if (step.kind > INIT_REWIND && !init_draws(step.kind) && !step.tensor)
            continue;
        if (step.tensor && init_draws(step.kind) && initializer.after && !py->tolerant &&
            !is_loaded(py, step.tensor))
            refuse_lost_generator(py, initializer.after);
        if (step.kind == INIT_SEED && !seeded)
            program->recipe.seed = step.seed;
        seeded |= step.kind == INIT_SEED;
        PUSH(py->arena, program->init, step);
        needed = step.tensor ? program->init.count : needed;
    }
    program->init.count = needed;
    note_probe(reader);
    const char *weights = weights_finish(py, reader->model, program);
    if (weights)
        recipe_line(reader, "weights", false, "%s", weights);
}

void model_adopt(Reader *reader, Value model) {
    reader->model = model;
    reader->program->name = py_type_name(reader->py, model);
    reader->py->at.span = model.instance->definition;
    list_tensors(reader);
}

void model_read(Reader *reader) {
    model_adopt(reader, find_model(reader));
}

const char *model_resting(Reader *reader) {
    Python *py = reader->py;
    MemberList tree = module_tree(py, reader->model, false), resting = {0};
    FOR_EACH (member, tree) {
        const char *last = resting.count ? resting.items[resting.count - 1].name : NULL;
        bool is_inside =
            last && !strncmp(member.name, last, strlen(last)) && member.name[strlen(last)] == '.';
        Value mode = py_get_attribute(py, member.value, "training");
        if (is_inside || (!is_unknown(mode) && py_truth(py, mode)))
            continue;
        if (!*member.name)
            return "the whole model";
        PUSH(py->arena, resting, member);
    }
    return member_names(py, resting);
}

// The whole model trains, whatever mode the file left it in; a part keeps the mode it was given.
static void enter_training_mode(Reader *reader) {
    Python *py = reader->py;
    Torch *torch = torch_of(py);
    __typeof__(torch->mode_changes) changes = torch->mode_changes;
    py_call_method(py, reader->model, "train", NULL, 0);
    FOR_EACH (change, changes) {
        bool is_whole = py_identical(change.module, reader->model);
        if (!module_data(py, change.module)->path || (is_whole && !change.training))
            continue;
        if (change.doubt && !is_whole)
            py_depend(py, change.doubt);
        if (!change.doubt)
            py_call_method(py, change.module, "train", VALUES(BOOL_VALUE(change.training)));
    }
    const char *resting = model_resting(reader);
    if (*resting)
        recipe_line(reader, "in eval mode", false, "%s", resting);
}

typedef struct {
    Reader *reader;
    Value labels;
    Outcome outcome;
} LossJob;

static void trace_loss(Python *py, void *argument) {
    LossJob *job = argument;
    Value criterion = job->reader->criterion;
    if (criterion.kind == VALUE_INSTANCE && criterion.instance->definition.file)
        py->at.span = criterion.instance->definition;
    job->outcome.loss = py_known(py, PY_CALL(py, criterion, job->outcome.output, job->labels));
}

// Cross-entropy over one class is always zero, so a single output has other defaults.
static void choose_default_loss(Reader *reader, TensorData *output) {
    Python *py = reader->py;
    reader->criterion = default_criterion(py);
    if (shape_sample_elements(output->shape) != 1)
        return;
    bool is_probability = node_base(tensor_node(py, output))->op == OP_SIGMOID;
    const char *name = is_probability ? "BCELoss" : "MSELoss";
    Value loss = *dict_find_name(py, py_native_module(py, "torch.nn"), name);
    reader->criterion = py_call_values(py, loss, NULL, 0);
    Recipe *recipe = &reader->program->recipe;
    for (int at = 0; at < recipe->lines.count; at++)
        if (!strcmp(recipe->lines.items[at].topic, "loss"))
            recipe->lines.items[at].text = arena_printf(py->arena, "%s()", name);
}

// With no loop, no line of the file shapes the labels, so they may take a single output's shape.
static Failure *attempt_loss(Python *py, LossJob job, Outcome *outcome) {
    Shape shape = tensor_data(py, job.outcome.output)->shape;
    Failure *failure = py_attempt(py, trace_loss, &job);
    if (failure && shape.rank > 1 && shape_sample_elements(shape) == 1) {
        job.labels = py_call_method(py, job.labels, "view_as", VALUES(job.outcome.output));
        failure = py_attempt(py, trace_loss, &job) ? failure : NULL;
    }
    *outcome = job.outcome;
    return failure;
}

static Outcome apply_criterion(Reader *reader, void *data, Value input, Value labels) {
    (void)data;
    Python *py = reader->py;
    py->at.span = reader->model.instance->definition;
    Value results = py_known(py, PY_CALL(py, reader->model, input));
    LossJob job = {reader, labels, {model_scores(reader, results), NONE}};
    TensorData *output = tensor_data(py, job.outcome.output);
    if (!output || !output->shape.batched ||
        (output->shape.rank != 2 && !reader->options->needs_recipe &&
         (py->tolerant || is_none(reader->criterion))))
        return job.outcome;
    int layers = torch_of(py)->layers.count;
    if (is_none(reader->criterion))
        choose_default_loss(reader, output);
    Outcome outcome;
    Failure *failure = attempt_loss(py, job, &outcome);
    if (failure && py_identical(reader->criterion, default_criterion(py)))
        py_note(py, failure, (Span){0},
                "if cross-entropy is not the loss, give one: --set 'criterion=nn.MSELoss()'");
    if (failure && py->tolerant) {
        reader->unread = reader->unread ? reader->unread : failure;
        choose_default_loss(reader, output);
        failure = attempt_loss(py, job, &outcome);
    }
    if (failure)
        py_throw(py, failure);
    torch_of(py)->layers.count = layers;
    return outcome;
}

void model_trace(Reader *reader) {
    reader->py->at.span = reader->model.instance->definition;
    enter_training_mode(reader);
    Forward *forward = reader->uses_training_step ? lightning_step : apply_criterion;
    Trace trace = model_trace_graph(reader, &reader->train, true, forward, NULL);
    model_keep_training(reader, &trace);
    const Feed *test = reader->test.split.present ? &reader->test : &reader->train;
    trace = model_trace_graph(reader, test, false, forward, NULL);
    model_keep_evaluation(reader, &trace);
    FOR_EACH (setting, reader->settings)
        if (!reader->has_several_outputs && !strcmp(setting.name, "output_index"))
            py_refuse(reader->py, "output_index has no results to choose from; remove it");
    if (reader->accumulated > 1 && !reader->program->recipe.loss_is_sum)
        recipe_weigh_batches(reader, reader->accumulated);
}
