// The parts of a recipe that make up the update, whether a file's names give them or its loop.
#include "frontend/reader.h"
#include "frontend/torch/optim.h"

#define UNARY(kind, a) scalar_unary(reader->py->arena, SCALAR_##kind, a)
#define BINARY(kind, a, b) scalar_binary(reader->py->arena, SCALAR_##kind, a, b)
#define CONSTANT(value) scalar_constant(reader->py->arena, (double)(value))
#define VARIABLE(kind) scalar_variable(reader->py->arena, SCALAR_##kind)
#define SELECT(test, a, b) scalar_select(reader->py->arena, test, a, b)

void recipe_read_optimizer(Reader *reader, Value optimizer, bool is_default) {
    Program *program = reader->program;
    optimizer_read(reader->py, optimizer, &program->recipe);
    int groups = program->recipe.groups.count;
    for (int group = 0; group < groups; group++) {
        int tensors = 0;
        FOR_EACH (tensor, program->tensors)
            tensors += tensor->group == group;
        const char *share =
            arena_printf(reader->py->arena, " for %d tensor%s", tensors, tensors == 1 ? "" : "s");
        recipe_line(reader, "optimizer", is_default, "%s%s",
                    optimizer_text(reader->py, optimizer, group), groups > 1 ? share : "");
    }
}

Value recipe_scheduler_of(Reader *reader, Value optimizer) {
    Python *py = reader->py;
    Value found = NONE;
    FOR_EACH (made, torch_of(py)->made) {
        if (!py_is_instance(made.object, torch_of(py)->scheduler) ||
            scheduler_is_part(made.object) ||
            !py_identical(py_get_attribute(py, made.object, "optimizer"), optimizer))
            continue;
        if (made.doubt)
            py_depend(py, made.doubt);
        if (!is_none(found))
            py_refuse_at(py, made.object.instance->definition,
                         "an optimizer can have only one scheduler; remove this one, or join them "
                         "in a SequentialLR");
        found = made.object;
    }
    return found;
}

const Scalar *recipe_apply_scheduler(Reader *reader, Value scheduler, const Scalar *clock) {
    Recipe *recipe = &reader->program->recipe;
    const Scalar *end = scheduler_apply(reader->py, scheduler, clock, recipe);
    FOR_EACH (group, recipe->groups)
        feed_check_counts(reader->py, &reader->train, group.lr);
    return end;
}

const char *recipe_plateau_text(Reader *reader) {
    const Plateau *plateau = &reader->program->recipe.plateau;
    return arena_printf(reader->py->arena, "on the %s %s",
                        plateau->watches_training ? "training" : "test",
                        plateau->watches_accuracy ? "accuracy" : "loss");
}

const Scalar *recipe_batch_index(Reader *reader) {
    return BINARY(SUB, VARIABLE(STEP),
                  BINARY(MUL, VARIABLE(EPOCH), feed_batches(reader->py, &reader->train)));
}

// How many updates an epoch's first `count` batches hold, apart from one at its end.
static const Scalar *updates_within(Reader *reader, AccumulationRule rule, const Scalar *count) {
    const Scalar *shifted =
        BINARY(ADD, count, CONSTANT(rule.starts_at_once ? rule.batches - 1 : 0));
    return UNARY(FLOOR, BINARY(DIV, shifted, CONSTANT(rule.batches)));
}

// Whether the last of an epoch's first `count` batches completes a group.
static const Scalar *completes(Reader *reader, AccumulationRule rule, const Scalar *count) {
    return BINARY(SUB, updates_within(reader, rule, count),
                  updates_within(reader, rule, BINARY(SUB, count, CONSTANT(1))));
}

Accumulation accumulation_of(Reader *reader, AccumulationRule rule) {
    if (rule.batches <= 1)
        return (Accumulation){0};
    const Scalar *one = CONSTANT(1), *zero = CONSTANT(0);
    const Scalar *length = feed_batches(reader->py, &reader->train);
    const Scalar *index = rule.runs_on ? VARIABLE(STEP) : recipe_batch_index(reader);
    const Scalar *next = BINARY(ADD, index, one);
    const Scalar *updates = completes(reader, rule, next);
    const Scalar *each_epoch = updates_within(reader, rule, length), *carried = zero;
    if (rule.runs_on) {
        each_epoch = zero;
    } else if (rule.ends_with_epoch) {
        updates = BINARY(MAX, updates, BINARY(LESS_EQUAL, length, next));
        each_epoch = BINARY(ADD, updates_within(reader, rule, BINARY(SUB, length, one)), one);
    } else if (rule.carries) {
        carried = BINARY(SUB, one, completes(reader, rule, length));
    }
    return (Accumulation){
        .keeps = SELECT(index, BINARY(SUB, one, completes(reader, rule, index)), carried),
        .updates = updates,
        .updates_done = BINARY(ADD, BINARY(MUL, VARIABLE(EPOCH), each_epoch),
                               updates_within(reader, rule, index)),
    };
}

void recipe_accumulate(Reader *reader, AccumulationRule rule) {
    reader->program->recipe.accumulation = accumulation_of(reader, rule);
    if (rule.batches > 1)
        recipe_line(reader, "accumulation", false, "%d batches%s; an epoch's last few %s",
                    rule.batches, rule.starts_at_once ? ", after an update for the first" : "",
                    rule.ends_with_epoch ? "make an update"
                    : rule.runs_on       ? "start the next epoch's first group"
                    : rule.carries       ? "join the next epoch's"
                                         : "are dropped");
}

void recipe_weigh_batches(Reader *reader, int batches) {
    const Split *split = &reader->train.split;
    const Scalar *size = CONSTANT(split->batch_size), *index = recipe_batch_index(reader);
    const Scalar *samples = split->drop_last
                                ? BINARY(MUL, feed_batches(reader->py, &reader->train), size)
                                : VARIABLE(TRAIN_SAMPLES);
    const Scalar *large = CONSTANT((double)split->batch_size * batches);
    const Scalar *group = UNARY(FLOOR, BINARY(DIV, index, CONSTANT(batches)));
    reader->program->recipe.gradient_scale =
        BINARY(DIV, BINARY(MIN, size, BINARY(SUB, samples, BINARY(MUL, index, size))),
               BINARY(MIN, large, BINARY(SUB, samples, BINARY(MUL, group, large))));
}

void recipe_describe_clipping(Reader *reader) {
    const Recipe *recipe = &reader->program->recipe;
    if (recipe->max_grad_norm > 0)
        recipe_line(reader, "max_grad_norm", false, "%g", recipe->max_grad_norm);
    if (recipe->max_grad_value > 0)
        recipe_line(reader, "max_grad_value", false, "%g", recipe->max_grad_value);
}

void recipe_describe_frozen(Reader *reader) {
    Python *py = reader->py;
    int64_t frozen = 0, total = 0;
    FOR_EACH (tensor, reader->program->tensors) {
        if (tensor->role != ROLE_PARAMETER)
            continue;
        total += shape_elements(tensor->shape);
        frozen += tensor->requires_grad && tensor->group >= 0 ? 0 : shape_elements(tensor->shape);
    }
    if (frozen == total && reader->options->needs_recipe)
        py_refuse_at(py, reader->model.instance->definition,
                     "the model has no parameter to train; unfreeze one, or add a layer");
    if (frozen)
        recipe_line(reader, "frozen", false, "%lld of %lld parameters", (long long)frozen,
                    (long long)total);
}
