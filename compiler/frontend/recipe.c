// Reads the training recipe from the file's top-level names, and describes it.
#include "frontend/reader.h"
#include "frontend/torch/data.h"
#include "frontend/torch/optim.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum { DEFAULT_EPOCHS = 10 };

void recipe_line(Reader *reader, const char *topic, bool is_default, const char *format, ...) {
    Arena *arena = reader->py->arena;
    va_list arguments;
    va_start(arguments, format);
    RecipeLine line = {topic, arena_vprintf(arena, format, arguments), is_default};
    va_end(arguments);
    PUSH(arena, reader->program->recipe.lines, line);
}

static bool ends_with(const char *text, const char *end) {
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && !strcmp(text + length - end_length, end);
}

// Takes in the losses that are not supported, so that none is passed over for the default.
bool is_criterion(Python *py, Value value) {
    if (is_unknown(value))
        return !value.unknown->is_name && ends_with(value.unknown->name, "Loss");
    return py_is_instance(value, torch_of(py)->loss) ||
           (py_is_instance(value, torch_of(py)->module) &&
            ends_with(py_type_name(py, value), "Loss"));
}

static bool is_loader(Python *py, Value value) {
    return py_is_instance(value, torch_of(py)->loader);
}

static bool is_dataset(Python *py, Value value) {
    if (is_unknown(value))
        return !value.unknown->is_name &&
               !strncmp(value.unknown->name, "torchvision.datasets.", 21);
    return py_is_instance(value, torch_of(py)->dataset);
}

static bool is_optimizer(Python *py, Value value) {
    return py_is_instance(value, torch_of(py)->optimizer);
}

static bool is_scheduler(Python *py, Value value) {
    return py_is_instance(value, torch_of(py)->scheduler) && !scheduler_is_part(value);
}

static MemberList made_objects(Python *py, bool (*accepts)(Python *, Value)) {
    MemberList members = {0};
    FOR_EACH (made, torch_of(py)->made) {
        Value object = made.object;
        if (made.is_distant || !accepts(py, object))
            continue;
        if (made.doubt)
            py_depend(py, made.doubt);
        Span span = object.instance->definition;
        const char *name =
            arena_printf(py->arena, "the one on line %d", span.file ? span_line(span) : 0);
        PUSH(py->arena, members, (Member){name, object});
    }
    return members;
}

// Those at the top level; or else all that were made, as in a function or a dict.
static MemberList candidates(Reader *reader, bool (*accepts)(Python *, Value)) {
    MemberList members = script_values(reader, accepts);
    return members.count ? members : made_objects(reader->py, accepts);
}

// The value of `name`, or else the only object of its kind; None if there is neither.
static Value find_object(Reader *reader, const char *name, bool (*accepts)(Python *, Value)) {
    Python *py = reader->py;
    Value value = NONE;
    py->at.span = (Span){0};
    if (script_value(reader, name, &value))
        return py_known(py, value);
    MemberList found = candidates(reader, accepts);
    if (found.count > 1)
        py_refuse(py, "%s has several that could be the %s: %s; name one of them %s",
                  reader->options->path, name, member_names(py, found), name);
    return found.count ? py_known(py, found.items[0].value) : NONE;
}

static void require_kind(Python *py, const char *name, Value value, bool is_right,
                         const char *kind) {
    if (!is_none(value) && !is_right)
        py_refuse_at(py, value.kind == VALUE_INSTANCE ? value.instance->definition : (Span){0},
                     "%s must be %s, not %s", name, kind, py_describe(py, value));
}

static Value named_loader(Reader *reader, const char *name) {
    Value loader = NONE;
    if (script_value(reader, name, &loader))
        require_kind(reader->py, name, loader, is_loader(reader->py, py_known(reader->py, loader)),
                     "a DataLoader");
    return loader;
}

static MemberList loaders_over(Python *py, MemberList loaders, bool training, Value other) {
    MemberList found = {0};
    FOR_EACH (loader, loaders)
        if (!py_identical(loader.value, other) && loader_is_training(py, loader.value) == training)
            PUSH(py->arena, found, loader);
    return found;
}

// The only loader, but for `other`, over that split; None if there is none.
static Value loader_by_role(Reader *reader, bool training, Value other) {
    Python *py = reader->py;
    MemberList found = loaders_over(py, script_values(reader, is_loader), training, other);
    if (!found.count)
        found = loaders_over(py, made_objects(py, is_loader), training, other);
    if (found.count > 1)
        py_refuse_at(py, found.items[1].value.instance->definition,
                     "several loaders could be the one for %s: %s; name one of them %s",
                     training ? "training" : "testing", member_names(py, found),
                     training ? "train_loader" : "test_loader");
    return found.count ? found.items[0].value : NONE;
}

static void default_data(Reader *reader) {
    reader->train = default_feed(reader->py, true, reader->options->input);
    reader->test = default_feed(reader->py, false, reader->options->input);
}

static void read_data(Reader *reader) {
    Python *py = reader->py;
    Value train = named_loader(reader, "train_loader"), test = named_loader(reader, "test_loader");
    test = is_none(test) ? named_loader(reader, "val_loader") : test;
    train = is_none(train) ? loader_by_role(reader, true, test) : train;
    bool has_no_test = dict_find_name(py, py->main->names, "test_loader") && is_none(test);
    test = is_none(test) && !has_no_test ? loader_by_role(reader, false, train) : test;
    if (is_none(train) && !is_none(test))
        py_refuse_at(py, test.instance->definition,
                     "this is the only loader, and it is not for training; add a train_loader");
    if (is_none(train)) {
        MemberList datasets = candidates(reader, is_dataset);
        if (datasets.count)
            py_refuse_at(py, py_known(py, datasets.items[0].value).instance->definition,
                         "this data set has no loader; add train_loader = DataLoader(...)");
        default_data(reader);
        return;
    }
    reader->train = loader_feed(py, train);
    if (!is_none(test)) {
        reader->test = loader_feed(py, test);
        return;
    }
    MemberList loaders = script_values(reader, is_loader);
    FOR_EACH (loader, loaders)
        if (!has_no_test && !py_identical(loader.value, train))
            py_refuse_at(py, loader.value.instance->definition,
                         "the role of %s is unclear; name it test_loader, or remove it",
                         loader.name);
}

Value default_criterion(Python *py) {
    return *dict_find_name(py, py_native_module(py, "torch.nn.functional"), "cross_entropy");
}

static void read_criterion(Reader *reader) {
    static const char *const names[] = {"criterion", "loss_fn", "loss_function", "loss_func"};
    Python *py = reader->py;
    Value criterion = NONE;
    int at = 0;
    while (at < COUNT_OF(names) && !script_value(reader, names[at], &criterion))
        at++;
    const char *name = names[at % COUNT_OF(names)];
    criterion = find_object(reader, name, is_criterion);
    require_kind(py, name, criterion,
                 criterion.kind != VALUE_CLASS && py_is_callable(py, criterion),
                 "a loss, such as nn.CrossEntropyLoss()");
    reader->criterion = criterion;
    reader->names_loss = !is_none(criterion);
    if (is_none(criterion))
        recipe_line(reader, "loss", true, "CrossEntropyLoss()");
    else
        recipe_line(reader, "loss", false, "%s",
                    py_is_instance(criterion, torch_of(py)->module) && module_data(py, criterion)
                        ? torch_object_text(py, criterion)
                    : criterion.kind == VALUE_NATIVE ? criterion.native->row->name
                                                     : name);
}

static void no_criterion(Reader *reader) {
    reader->criterion = NONE;
}

static void default_optimizer(Reader *reader) {
    Python *py = reader->py;
    Recipe *recipe = &reader->program->recipe;
    recipe->groups.count = 0;
    recipe->step_limit = NULL;
    FOR_EACH (tensor, reader->program->tensors)
        tensor->group = -1;
    if (!reader->program->tensors.count)
        return;
    Value adam = *dict_find_name(py, py_native_module(py, "torch.optim"), "Adam");
    Value optimizer = PY_CALL(py, adam, py_call_method(py, reader->model, "parameters", NULL, 0));
    recipe_read_optimizer(reader, optimizer, true);
}

static bool steps_each_batch(Reader *reader, Value scheduler) {
    Python *py = reader->py;
    Value interval;
    py->at.span = scheduler.instance->definition;
    if (!script_value(reader, "scheduler_interval", &interval)) {
        if (!scheduler_is_per_step(scheduler) && !scheduler_is_plateau(scheduler))
            py_refuse(py, "the file does not say how often the scheduler steps; add "
                          "scheduler_interval = \"step\" or \"epoch\"");
        return scheduler_is_per_step(scheduler);
    }
    const char *text = py_text(py, interval, "scheduler_interval");
    if (strcmp(text, "step") != 0 && strcmp(text, "epoch") != 0)
        py_refuse(py, "scheduler_interval must be \"step\" or \"epoch\", not \"%s\"", text);
    return !strcmp(text, "step");
}

static void read_scheduler(Reader *reader, Value optimizer) {
    Python *py = reader->py;
    Recipe *recipe = &reader->program->recipe;
    Value scheduler = find_object(reader, "scheduler", is_scheduler);
    require_kind(py, "scheduler", scheduler, is_scheduler(py, scheduler),
                 "a learning-rate scheduler");
    Value own = recipe_scheduler_of(reader, optimizer);
    if (is_none(scheduler)) {
        recipe_line(reader, "scheduler", true, "none");
        return;
    }
    if (!py_identical(own, scheduler))
        py_refuse_at(py, scheduler.instance->definition,
                     "this scheduler belongs to another optimizer; pass it optimizer");
    bool per_step = steps_each_batch(reader, scheduler);
    const Scalar *updates = per_step ? recipe->accumulation.updates_done : NULL;
    const Scalar *end = recipe_apply_scheduler(
        reader, scheduler,
        updates ? updates : scalar_variable(py->arena, per_step ? SCALAR_STEP : SCALAR_EPOCH));
    if (end && !updates)
        recipe->step_limit =
            per_step ? end
                     : scalar_binary(py->arena, SCALAR_MUL, end, feed_batches(py, &reader->train));
    if (recipe->plateau.present && per_step)
        py_refuse(py, "ReduceLROnPlateau steps once an epoch; remove scheduler_interval");
    recipe->plateau.watches_training = recipe->plateau.present && !recipe->test.present;
    recipe->plateau.watches_accuracy = recipe->plateau.maximizes;
    recipe_line(reader, "scheduler", false, "%s, %s", torch_object_text(py, scheduler),
                recipe->plateau.present ? recipe_plateau_text(reader)
                : per_step              ? "every step"
                                        : "every epoch");
}

static void read_optimizer(Reader *reader) {
    Python *py = reader->py;
    Value optimizer = find_object(reader, "optimizer", is_optimizer);
    require_kind(py, "optimizer", optimizer, is_optimizer(py, optimizer), "an optimizer");
    if (is_none(optimizer))
        default_optimizer(reader);
    else
        recipe_read_optimizer(reader, optimizer, false);
    read_scheduler(reader, optimizer);
}

static void default_counts(Reader *reader) {
    reader->program->recipe.epochs = DEFAULT_EPOCHS;
}

static double read_limit(Reader *reader, const char *name) {
    Value value;
    if (!script_value(reader, name, &value))
        return 0;
    double limit = torch_float(reader->py, (Argument){name, value, {0}}, 0, INFINITY);
    if (limit == 0)
        py_refuse(reader->py, "%s = 0 would erase every gradient; use None for no clipping", name);
    return limit;
}

static void read_counts(Reader *reader) {
    Python *py = reader->py;
    Recipe *recipe = &reader->program->recipe;
    Value value;
    py->at.span = (Span){0};
    if (reader->epochs_name && script_value(reader, reader->epochs_name, &value) &&
        is_unknown(value))
        py_depend(py, value.unknown);
    recipe->epochs = reader->epochs_name ? (int)reader->epoch_count : DEFAULT_EPOCHS;
    if (script_value(reader, "accumulate_steps", &value))
        reader->accumulated =
            (int)torch_int(py, (Argument){"accumulate_steps", value, {0}}, 1, MAX_ACCUMULATION);
    recipe_accumulate(reader, (AccumulationRule){reader->accumulated, .ends_with_epoch = true});
    recipe->max_grad_norm = read_limit(reader, "max_grad_norm");
    recipe->max_grad_value = read_limit(reader, "max_grad_value");
    if (recipe->max_grad_norm > 0 && recipe->max_grad_value > 0)
        py_refuse(py, "both max_grad_norm and max_grad_value clip the gradients; keep one");
    recipe_describe_clipping(reader);
}

typedef struct {
    Reader *reader;
    void (*read)(Reader *);
} Part;

static void run_part(Python *py, void *argument) {
    Part *part = argument;
    py->at.span = (Span){0};
    part->read(part->reader);
}

// Where only the model is needed, a part that cannot be read takes its default.
static Failure *read_part(Reader *reader, void (*read)(Reader *), void (*fall_back)(Reader *)) {
    Failure *failure = py_attempt(reader->py, run_part, &(Part){reader, read});
    if (failure && !reader->py->tolerant)
        py_throw(reader->py, failure);
    if (failure) {
        reader->unread = reader->unread ? reader->unread : failure;
        fall_back(reader);
    }
    return failure;
}

void recipe_shape_input(Reader *reader) {
    feed_shapes(reader->py, &reader->train, reader->options->input, &reader->program->recipe.sample,
                &reader->input);
}

void recipe_describe_data(Reader *reader) {
    Python *py = reader->py;
    Recipe *recipe = &reader->program->recipe;
    recipe->train = reader->train.split;
    recipe->test = reader->test.split;
    bool is_default = is_none(reader->train.dataset);
    recipe_line(reader, "input", false, "%s", shape_text(py->arena, reader->input));
    recipe_line(reader, "train data", is_default, "%s", feed_text(py, &reader->train));
    recipe_line(reader, "test data", is_default, "%s",
                recipe->test.present ? feed_text(py, &reader->test) : "none");
}

void recipe_read(Reader *reader) {
    Python *py = reader->py;
    reader->unread = py->skipped;
    Failure *no_data = read_part(reader, read_data, default_data);
    if (no_data && !reader->options->input.rank) {
        py_note(py, no_data, (Span){0},
                "to check the model alone, give its input: --input 1x28x28");
        py_throw(py, no_data);
    }
    recipe_shape_input(reader);
    recipe_describe_data(reader);
    read_part(reader, lightning_read, no_criterion);
    if (!reader->uses_training_step)
        read_part(reader, read_criterion, no_criterion);
    read_part(reader, read_counts, default_counts);
    read_part(reader, read_optimizer, default_optimizer);
    recipe_describe_frozen(reader);
}

// A script gives its recipe piece by piece, in any order.
static void order_lines(Reader *reader) {
    static const char *const topics[] = {
        "input",        "train data",   "test data",     "output_index",   "loss",     "optimizer",
        "scheduler",    "accumulation", "max_grad_norm", "max_grad_value", "frozen",   "weights",
        "in eval mode", "epochs",       "seed",          "note",           "replaced", "left out"};
    Recipe *recipe = &reader->program->recipe;
    __typeof__(recipe->lines) ordered = {0};
    for (int at = 0; at < COUNT_OF(topics); at++)
        FOR_EACH (line, recipe->lines)
            if (!strcmp(line.topic, topics[at]))
                PUSH(reader->py->arena, ordered, line);
    assert(ordered.count == recipe->lines.count);
    recipe->lines = ordered;
}

void recipe_finish(Reader *reader) {
    Python *py = reader->py;
    Recipe *recipe = &reader->program->recipe;
    bool has_loop = training_has_begun(reader);
    if ((reader->own_loop.file && !has_loop) || reader->unread) {
        Span span = reader->own_loop.file ? reader->own_loop : reader->unread->span;
        const char *place =
            span.file ? arena_printf(py->arena, "%s:%d: ", span.file->path, span_line(span)) : "";
        order_lines(reader);
        recipe->lines.count = 1; // the input
        recipe_line(reader, "recipe", false, "not read (%s%s)", place,
                    reader->own_loop.file ? "the script has its own training loop"
                                          : reader->unread->message);
        return;
    }
    const char *fixed = recipe->epochs_fixed_by;
    recipe_line(reader, "epochs", !reader->epochs_name && !has_loop, "%d%s%s", recipe->epochs,
                fixed ? ", fixed by " : "", fixed ? fixed : "");
    recipe_line(reader, "seed", !torch_of(py)->seeded, "%llu", (unsigned long long)recipe->seed);
    order_lines(reader);
}
