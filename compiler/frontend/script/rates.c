// The optimizer and the scheduler of a script, and the rates that it sets by hand.
#include "frontend/script/training.h"
#include "frontend/torch/optim.h"

#include <string.h>

#define BINARY(kind, a, b) scalar_binary(py->arena, SCALAR_##kind, a, b)
#define CONSTANT(value) scalar_constant(py->arena, (double)(value))

static ValueList groups_of(Python *py, Value optimizer) {
    ValueList groups = py_collect(py, py_get_attribute(py, optimizer, "param_groups"));
    FOR_EACH (group, groups)
        if (py_known(py, group).kind != VALUE_DICT || !dict_find_name(py, group.dict, "lr"))
            py_refuse(py, "a parameter group must stay a dict with an lr");
    return groups;
}

static Value *rate_of(Python *py, Value group) {
    return dict_find_name(py, group.dict, "lr");
}

// Of all but the rates.
static uint64_t fingerprint_settings(Python *py, ValueList groups) {
    uint64_t hash = 0;
    FOR_EACH (group, groups) {
        Value rate = *rate_of(py, group);
        *rate_of(py, group) = NONE;
        hash = fingerprint_value(py, hash, group);
        *rate_of(py, group) = rate;
    }
    return hash;
}

// Reads it with the rates that it started from.
static void read_optimizer(Python *py, Value optimizer, ValueList groups) {
    Training *training = training_of(py);
    Reader *reader = training->reader;
    Value scheduler = recipe_scheduler_of(reader, optimizer);
    Value given = py_get_item(py, py_get_attribute(py, optimizer, "defaults"), py_str("lr"));
    Value *present = NEW_ARRAY(py->arena, Value, groups.count);
    for (int at = 0; at < groups.count; at++) {
        Value *rate = rate_of(py, groups.items[at]);
        present[at] = *rate;
        *rate = !is_none(scheduler)                        ? scheduler_first_rate(py, scheduler, at)
                : is_number(*rate) && number_of(*rate) > 0 ? *rate
                                                           : given;
    }
    recipe_read_optimizer(reader, optimizer, false);
    if (!is_none(scheduler)) {
        training->schedule_clock = NEW(py->arena, Scalar);
        training->schedule_clock->kind = SCALAR_EPOCH;
        training->schedule_reads.birth = py->births;
        py->at.reads = &training->schedule_reads;
        training->schedule_end =
            recipe_apply_scheduler(reader, scheduler, training->schedule_clock);
        py->at.reads = NULL;
        training->scheduler_text = torch_object_text(py, scheduler);
    }
    for (int at = 0; at < groups.count; at++)
        *rate_of(py, groups.items[at]) = present[at];
    if (!is_none(training->scheduler) && !py_identical(training->scheduler, scheduler))
        py_refuse_at(py, training->scheduler.instance->definition,
                     "this scheduler belongs to another optimizer; pass it the one that trains");
    recipe_describe_frozen(reader);
    training->scheduler = scheduler;
    training->optimizer = optimizer;
    training->settings = fingerprint_settings(py, groups);
    training->schedule_inputs = fingerprint_terms(py, (TermList){0}, &training->schedule_reads);
}

static const Scalar **hand_set_rates(Python *py, ValueList groups) {
    Reader *reader = training_of(py)->reader;
    const Scalar **rates = NEW_ARRAY(py->arena, const Scalar *, groups.count);
    for (int at = 0; at < groups.count; at++) {
        Value rate = py_current(*rate_of(py, groups.items[at]));
        rates[at] = value_scalar(py, rate, recipe_batch_index(reader));
        if (rates[at] && (rates[at]->kind != SCALAR_CONSTANT || rates[at]->value >= 0)) {
            feed_check_counts(py, &reader->train, rates[at]);
            continue;
        }
        Failure *failure = py_failure(py, py->at.span,
                                      "gradcc cannot compute this step's learning rate; set it "
                                      "from the epoch and enumerate's index, or use a scheduler");
        if (is_unknown(rate))
            py_note(py, failure, rate.unknown->span, "%s", rate.unknown->reason);
        py_throw(py, failure);
    }
    return rates;
}

static bool same_rates(const Epoch *a, const Epoch *b, int groups) {
    for (int at = 0; a->rates && at < groups; at++)
        if (!scalar_equal(a->rates[at], b->rates[at]))
            return false;
    return true;
}

bool is_retired(Python *py, Value optimizer) {
    FOR_EACH (retired, training_of(py)->retired)
        if (py_identical(retired, optimizer))
            return true;
    return false;
}

// Between epochs, an optimizer may give way to a new one that differs only in its rates.
static void replace_optimizer(Python *py, Value optimizer) {
    Training *training = training_of(py);
    const char *message = NULL;
    if (training->pass->trains || is_retired(py, optimizer) ||
        optimizer.object->type != training->optimizer.object->type ||
        fingerprint_settings(py, groups_of(py, optimizer)) != training->settings)
        message = "this is a second optimizer; gradcc trains with one, so merge them as parameter "
                  "groups, or give each a script";
    else if (!is_none(training->scheduler) || training->rhythm.accumulation.batches > 1 ||
             !is_none(recipe_scheduler_of(training->reader, optimizer)))
        message = "under a scheduler or accumulation, the optimizer cannot be made anew; keep the "
                  "first, or run each stage as a script of its own and pass --weights";
    if (message) {
        Failure *failure = py_failure(py, py->at.span, "%s", message);
        py_note(py, failure, training->optimizer.instance->definition, "the first is made here");
        py_throw(py, failure);
    }
    PUSH(py->arena, training->retired, training->optimizer);
    training->optimizer = optimizer;
    training->fresh_since = training->epochs.count;
}

void rates_update(Python *py, Value optimizer) {
    Training *training = training_of(py);
    Span span = py->at.span;
    if (has_updated(training) && !py_identical(optimizer, training->optimizer))
        replace_optimizer(py, optimizer);
    ValueList groups = groups_of(py, optimizer);
    if (!has_updated(training))
        read_optimizer(py, optimizer, groups);
    else if (!py_identical(recipe_scheduler_of(training->reader, optimizer), training->scheduler))
        py_refuse(py,
                  "the scheduler is made after the training has begun; make it before the loop");
    py->at.span = span;
    if (fingerprint_settings(py, groups) != training->settings)
        py_refuse(py, "the optimizer's groups or their parameters' requires_grad change during "
                      "the training, but only lr may; run each stage as a script of its own, and "
                      "pass --weights");
    if (fingerprint_terms(py, (TermList){0}, &training->schedule_reads) !=
        training->schedule_inputs)
        py_refuse_at(py, training->scheduler.instance->definition,
                     "this schedule reads a variable that changes during the training; compute "
                     "the rate from the scheduler's own count");
    Epoch epoch = {.ticks = training->ticks, .fresh_since = training->fresh_since};
    if (is_none(training->scheduler))
        epoch.rates = hand_set_rates(py, groups);
    else
        scheduler_require_own_rates(py, training->scheduler);
    if (!training->pass->trains)
        PUSH(py->arena, training->epochs, epoch);
    else if (!same_rates(&epoch, &training->epochs.items[training->epochs.count - 1], groups.count))
        py_refuse(py, "the learning rate changes after an epoch's first batch; set it before the "
                      "step, from enumerate's index");
}

static void watch(Python *py, Value figure) {
    Training *training = training_of(py);
    if (training->pass || training->ticks + 1 != training->epochs.count)
        py_refuse(py, "ReduceLROnPlateau must step once after each epoch; move this there");
    unsigned sources = is_unknown(figure) ? figure.unknown->sources : 0;
    unsigned kind = sources & (FROM_LOSS | FROM_HITS);
    Source *watched = NULL;
    FOR_EACH (source, training->sources)
        if (sources / FROM_FIRST_LOADER * FROM_FIRST_LOADER == source->bit)
            watched = source;
    if (!watched || !kind || kind == (FROM_LOSS | FROM_HITS) || !(sources & FROM_SUM) ||
        (sources & FROM_REVERSAL) || (training->watched && training->watched != sources))
        py_refuse(py, "gradcc cannot tell what this figure is; pass the loss or the accuracy, "
                      "summed or averaged over all the batches of one loader");
    Recipe *recipe = &training->reader->program->recipe;
    Plateau *plateau = &recipe->plateau;
    plateau->watches_accuracy = kind == FROM_HITS;
    plateau->watches_training = watched == training->training;
    if (!plateau->relative_threshold)
        py_refuse(py, "gradcc cannot tell this figure's scale; use threshold_mode='rel'");
    if (plateau->watches_accuracy ? recipe->task > TASK_BINARY
                                  : !*term_callee(py, training->objective.loss))
        py_refuse(py, "gradcc cannot tell whether this is the loss that is trained; compute that "
                      "in one loss module or function, or watch the accuracy");
    training->watched = sources;
    if (plateau->watches_training)
        return;
    watched->merit = MERIT_WATCHED;
    objective_choose_test(py, NULL);
    if (training->test != watched)
        py_refuse(py, "this figure comes from another pass over the training data; watch the "
                      "training loop's own loss, or another split");
}

void rates_tick(Python *py, Value scheduler, Value argument) {
    Training *training = training_of(py);
    if (is_none(training->scheduler) && !has_updated(training))
        training->scheduler = scheduler;
    if (!py_identical(scheduler, training->scheduler))
        py_refuse(py, "this is not the scheduler that the training began with; keep one, or join "
                      "them in a SequentialLR");
    scheduler_take_rates(py, scheduler);
    if (scheduler_is_plateau(scheduler)) {
        watch(py, argument);
        training->ticks++;
    } else if (is_none(argument)) {
        training->ticks += !training->pass;
    } else if (training->pass) {
        py_refuse(py, "a scheduler's step takes no argument inside an epoch; remove it");
    } else {
        training->ticks = torch_int(py, (Argument){"epoch", argument, py->at.span}, 0, MAX_EPOCHS);
    }
}

// The scheduler's steps between two epochs, if that is always the same; else -1.
static int64_t tick_rate(const Training *training) {
    const Epoch *epochs = training->epochs.items;
    int64_t rate = training->epochs.count > 1 ? epochs[1].ticks - epochs[0].ticks : 0;
    for (int at = 2; at < training->epochs.count; at++)
        if (epochs[at].ticks - epochs[at - 1].ticks != rate)
            return -1;
    return rate;
}

bool rates_are_regular(Python *py) {
    const Training *training = training_of(py);
    FOR_EACH (epoch, training->epochs)
        if (!same_rates(&epoch, training->epochs.items,
                        training->reader->program->recipe.groups.count))
            return false;
    return tick_rate(training) >= 0 && !training->retired.count;
}

static void finish_hand_set(Python *py) {
    const Training *training = training_of(py);
    Recipe *recipe = &training->reader->program->recipe;
    const Scalar **table = NEW_ARRAY(py->arena, const Scalar *, training->epochs.count);
    bool varies = false;
    for (int group = 0; group < recipe->groups.count; group++) {
        for (int at = 0; at < training->epochs.count; at++)
            table[at] = training->epochs.items[at].rates[group];
        const Scalar *rate = epoch_table(py, table, training->epochs.count);
        varies |= !scalar_equal(rate, recipe->groups.items[group].lr);
        recipe->groups.items[group].lr = rate;
    }
    recipe_line(training->reader, "scheduler", false,
                varies ? "the rates that the script sets" : "none");
}

static void finish_fresh_starts(Python *py) {
    const Training *training = training_of(py);
    Reader *reader = training->reader;
    const Scalar **table = NEW_ARRAY(py->arena, const Scalar *, training->epochs.count);
    for (int at = 0; at < training->epochs.count; at++)
        table[at] = CONSTANT(training->epochs.items[at].fresh_since);
    reader->program->recipe.fresh_since = BINARY(
        MUL, epoch_table(py, table, training->epochs.count), feed_batches(py, &reader->train));
    recipe_line(reader, "optimizer", false, "made anew %d time%s, which clears its state",
                training->retired.count, training->retired.count == 1 ? "" : "s");
}

static const Scalar *epoch_ticks(Python *py) {
    const Training *training = training_of(py);
    const Epoch *epochs = training->epochs.items;
    int64_t rate = tick_rate(training);
    if (rate >= 0)
        return BINARY(ADD, CONSTANT(epochs[0].ticks),
                      rate ? BINARY(MUL, CONSTANT(rate), scalar_variable(py->arena, SCALAR_EPOCH))
                           : CONSTANT(0));
    const Scalar **table = NEW_ARRAY(py->arena, const Scalar *, training->epochs.count);
    for (int at = 0; at < training->epochs.count; at++)
        table[at] = CONSTANT(epochs[at].ticks);
    return epoch_table(py, table, training->epochs.count);
}

void rates_finish(Python *py) {
    Training *training = training_of(py);
    Reader *reader = training->reader;
    Recipe *recipe = &reader->program->recipe;
    if (training->retired.count)
        finish_fresh_starts(py);
    if (is_none(training->scheduler)) {
        finish_hand_set(py);
        return;
    }
    const Rhythm *rhythm = &training->rhythm;
    const Scalar *clock = epoch_ticks(py), *batches = scalar_variable(py->arena, SCALAR_STEP);
    const char *interval = scalar_is(clock, 0)        ? "never stepped"
                           : tick_rate(training) == 1 ? "every epoch"
                                                      : "in some epochs";
    if (rhythm->ticking) {
        bool by_update = rhythm->ticking == TICK_EACH_UPDATE && recipe->accumulation.updates_done;
        clock = BINARY(ADD, BINARY(ADD, clock, CONSTANT(rhythm->ticks_first)),
                       by_update ? recipe->accumulation.updates_done : batches);
        interval = by_update || !recipe->accumulation.updates ? "every step" : "every batch";
    }
    if (training->schedule_end && (clock == batches || clock->kind == SCALAR_EPOCH))
        recipe->step_limit = clock == batches ? training->schedule_end
                                              : BINARY(MUL, training->schedule_end,
                                                       feed_batches(py, &reader->train));
    *training->schedule_clock = *clock;
    if (recipe->plateau.present && training->epochs.count > 1 &&
        (tick_rate(training) != 1 || rhythm->ticking))
        py_refuse_at(py, training->scheduler.instance->definition,
                     "ReduceLROnPlateau must step once after each epoch; step it, or remove it");
    recipe_line(reader, "scheduler", false, "%s, %s", training->scheduler_text,
                recipe->plateau.present ? recipe_plateau_text(reader) : interval);
}
