// Finds the model, lists its tensors, and traces its two graphs.
#include "frontend/reader.h"
#include "frontend/torch/data.h"

#include <string.h>

// Evaluation gives the same results at any batch size, so a large one would only cost memory.
enum { LEAST_EVALUATION_BATCH = 128 };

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

static void list_initializers(Reader *reader) {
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
}

void model_read(Reader *reader) {
    reader->model = find_model(reader);
    reader->program->name = py_type_name(reader->py, reader->model);
    reader->py->at.span = reader->model.instance->definition;
    list_tensors(reader);
    list_initializers(reader);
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
    MemberList tree = module_tree(py, reader->model, false), resting = {0};
    FOR_EACH (member, tree) {
        const char *last = resting.count ? resting.items[resting.count - 1].name : NULL;
        bool is_inside =
            last && !strncmp(member.name, last, strlen(last)) && member.name[strlen(last)] == '.';
        if (!is_inside && !py_truth(py, py_get_attribute(py, member.value, "training")))
            PUSH(py->arena, resting, member);
    }
    if (resting.count)
        recipe_line(reader, "in eval mode", false, "%s", member_names(py, resting));
}

typedef struct {
    Reader *reader;
    Value output;
} LossJob;

static void trace_loss(Python *py, void *argument) {
    LossJob *job = argument;
    Reader *reader = job->reader;
    Graph *graph = torch_of(py)->graph;
    // Only a loss reads the labels, and it makes its own node for them.
    Storage *storage = NEW(py->arena, Storage);
    Value labels = tensor_object(
        py, (TensorData){storage, BATCH_SHAPE(graph->batch), NULL, TENSOR_LABELS, NULL});
    Value criterion = reader->criterion;
    if (criterion.kind == VALUE_INSTANCE && criterion.instance->definition.file)
        py->at.span = criterion.instance->definition;
    TensorData *loss = tensor_data(py, py_known(py, PY_CALL(py, criterion, job->output, labels)));
    if (!loss || (loss->kind != TENSOR_MEAN_LOSS && loss->kind != TENSOR_SUM_LOSS))
        py_refuse(py, "criterion must return a cross-entropy or NLL loss as it is");
    reader->program->recipe.loss_is_sum = loss->kind == TENSOR_SUM_LOSS;
    build_result(graph, RESULT_LOSS, tensor_node(py, loss));
}

static void add_loss(Reader *reader, Value output) {
    Python *py = reader->py;
    bool is_scores = tensor_data(py, output)->shape.rank == 2;
    if (!is_scores && !reader->options->needs_recipe &&
        (py->tolerant || is_none(reader->criterion)))
        return;
    if (is_none(reader->criterion))
        reader->criterion = default_criterion(py);
    LossJob job = {reader, output};
    Failure *failure = py_attempt(py, trace_loss, &job);
    if (failure && !py->tolerant)
        py_throw(py, failure);
    if (failure) {
        reader->unread = reader->unread ? reader->unread : failure;
        reader->criterion = default_criterion(py);
        trace_loss(py, &job);
    }
}

static Graph *trace_once(Reader *reader, const Feed *feed, int batch) {
    Python *py = reader->py;
    Torch *torch = torch_of(py);
    Graph *graph = torch->graph = graph_create(py->arena, batch);
    torch->streams = torch->layers.count = 0;
    Value input = feed_input(py, feed, reader->program->recipe.sample, reader->input);
    py->at.span = reader->model.instance->definition;
    Value output = py_known(py, PY_CALL(py, reader->model, input));
    TensorData *tensor = tensor_data(py, output);
    if (!tensor || !tensor->shape.batched)
        py_refuse(py, "the model must return one tensor with a row for each sample, not %s",
                  py_describe(py, output));
    reader->program->recipe.classes = (int)shape_sample_elements(tensor->shape);
    build_result(graph, RESULT_OUTPUT, tensor_node(py, tensor));
    int layers = torch->layers.count;
    add_loss(reader, output);
    torch->layers.count = layers;
    return graph;
}

// One trace stands for every step. So if forward changes any state, it is traced again with that
// state unknown, which is an error if it matters.
static Graph *trace(Reader *reader, const Feed *feed, int batch, bool training) {
    Python *py = reader->py;
    Torch *torch = torch_of(py);
    torch->tracing = py->at.certain = true;
    torch->training = training;
    torch->no_grad_depth = 0;
    py->at.span = reader->model.instance->definition;
    const Unknown *state =
        py_unknown(py, "this model's forward changes a value that it also reads, "
                       "so its steps differ; keep no state between calls");
    py_open_region(py, state, false);
    Graph *graph = trace_once(reader, feed, batch);
    if (py_close_regions(py, NULL))
        graph = trace_once(reader, feed, batch);
    torch->tracing = py->at.certain = false;
    return graph;
}

void model_trace(Reader *reader) {
    Python *py = reader->py;
    Program *program = reader->program;
    py->at.span = reader->model.instance->definition;
    enter_training_mode(reader);
    int batch = reader->train.split.batch_size;
    program->train = trace(reader, &reader->train, batch, true);
    FOR_EACH (layer, torch_of(py)->layers)
        PUSH(py->arena, program->layers, layer);
    int classes = program->recipe.classes;
    program->recipe.needs_two_rows = torch_of(py)->needs_two_rows;
    program->recipe.task = torch_of(py)->task;

    const Feed *test = reader->test.split.present ? &reader->test : &reader->train;
    batch = batch > LEAST_EVALUATION_BATCH ? batch : LEAST_EVALUATION_BATCH;
    batch = batch < test->split.batch_size ? batch : test->split.batch_size;
    py->at.span = reader->model.instance->definition;
    py_call_method(py, reader->model, "eval", NULL, 0);
    program->evaluate = trace(reader, test, batch, false);
    if (program->recipe.classes != classes)
        py_refuse(py, "the model has %d outputs in training and %d in evaluation; make them equal",
                  classes, program->recipe.classes);
}
