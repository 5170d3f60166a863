// Finds how often a loop updates. Its events are played for epochs of several lengths, and what
// happens to the gradients must be what one AccumulationRule would do.
#include "frontend/script/training.h"

#include <math.h>

enum { MAX_CONSTANT = 20000 };

static const char stale_gradients[] = "these gradients are added to those of the last update; call "
                                      "optimizer.zero_grad() before backward()";

// What one batch's events did.
typedef struct {
    bool updated, ticked, ticked_first;
    int64_t from; // the first batch in the sum that was applied
} Played;

typedef struct {
    Python *py;
    const Pass *pass;
    double variables[SCALAR_KIND_COUNT];
    int64_t batches_done;
    int64_t from; // the first batch whose gradient is in the sum; -1 if it is clear
    bool is_applied;
} Player;

static const Event *find_event(const Pass *pass, EventKind kind) {
    for (int at = 0; at < pass->events.count; at++)
        if (pass->events.items[at].kind == kind)
            return &pass->events.items[at];
    return NULL;
}

static Played play_batch(Player *player, int64_t index) {
    Python *py = player->py;
    const Recipe *recipe = &training_of(py)->reader->program->recipe;
    Played played = {0};
    const Event *clipped = NULL;
    bool has_gradient = false;
    player->variables[SCALAR_STEP] = (double)index;
    FOR_EACH (event, player->pass->events) {
        if (scalar_evaluate(event.when, player->variables) == 0)
            continue;
        py->at.span = event.span;
        if (event.kind == EVENT_ZERO) {
            if (has_gradient && !played.updated)
                py_refuse(py, "this erases the gradients before they are applied; move it before "
                              "backward(), or after optimizer.step()");
            player->from = -1;
            player->is_applied = false;
        } else if (event.kind == EVENT_BACKWARD) {
            if (has_gradient)
                py_refuse(py, "this is a second backward() for one batch; add the losses, and "
                              "call it once");
            if (player->is_applied)
                py_refuse(py, "%s", stale_gradients);
            has_gradient = true;
            player->from = player->from < 0 ? player->batches_done : player->from;
        } else if (event.kind == EVENT_CLIP) {
            if (!has_gradient || played.updated || clipped)
                py_refuse(py, "clip once, between backward() and optimizer.step()");
            clipped = find_event(player->pass, EVENT_CLIP);
        } else if (event.kind == EVENT_STEP) {
            if (!has_gradient || played.updated)
                py_refuse(py, "this step has no new gradients; call it once, after backward()");
            if (!clipped && recipe->max_grad_norm + recipe->max_grad_value > 0)
                py_refuse(py, "only some updates are clipped; clip before every step");
            played.updated = player->is_applied = true;
            played.from = player->from;
        } else {
            if (played.ticked)
                py_refuse(py, "the scheduler steps twice for one batch; step it once");
            played.ticked = true;
            played.ticked_first = !played.updated;
        }
    }
    if (!has_gradient)
        py_refuse_at(py, player->pass->span,
                     "backward() runs for only some of these batches; call it for each");
    if (clipped && !played.updated)
        py_refuse_at(py, clipped->span,
                     "this clips gradients that are still being added up; move it next to "
                     "optimizer.step()");
    player->batches_done++;
    return played;
}

static Player start_playing(Python *py, const Pass *pass, int64_t length) {
    Player player = {py, pass, .from = -1};
    player.variables[SCALAR_TRAIN_SAMPLES] =
        (double)(length * training_of(py)->reader->train.split.batch_size);
    return player;
}

// Whether epochs of that length go as `rhythm` says.
static bool plays_as(Python *py, const Pass *pass, const Rhythm *rhythm, int64_t length) {
    const Training *training = training_of(py);
    Accumulation wanted = accumulation_of(training->reader, rhythm->accumulation);
    Player player = start_playing(py, pass, length);
    double *variables = player.variables;
    int64_t from = 0;
    bool runs_on = rhythm->accumulation.runs_on;
    if (runs_on) { // these events are the latest epoch's alone, so the play starts there
        int64_t every = rhythm->accumulation.batches;
        player.batches_done = (training->epochs.count - 1) * length;
        from = player.batches_done -
               (player.batches_done - rhythm->accumulation.starts_at_once) % every;
        player.from = from < player.batches_done ? from : -1;
    }
    for (int epoch = 0; epoch < (rhythm->knows_carry && !runs_on ? 2 : 1); epoch++) {
        for (int64_t index = 0; index < length; index++) {
            Played played = play_batch(&player, index);
            if (runs_on)
                variables[SCALAR_STEP] = (double)(player.batches_done - 1);
            bool keeps = wanted.keeps && scalar_evaluate(wanted.keeps, variables) != 0;
            bool updates = !wanted.updates || scalar_evaluate(wanted.updates, variables) != 0;
            bool ticks = rhythm->ticking == TICK_EACH_BATCH ||
                         (rhythm->ticking == TICK_EACH_UPDATE && updates);
            from = keeps ? from : player.batches_done - 1;
            if (played.updated != updates || played.ticked != ticks ||
                (updates &&
                 (played.from != from || (ticks && played.ticked_first != rhythm->ticks_first))))
                return false;
        }
        if (training->zeroed) {
            player.from = -1;
            player.is_applied = false;
        }
    }
    return true;
}

static double largest_constant(const Scalar *scalar) {
    double largest = fabs(scalar->value);
    for (int at = 0; at < COUNT_OF(scalar->operands) && scalar->operands[at]; at++)
        largest = fmax(largest, largest_constant(scalar->operands[at]));
    return largest;
}

// 0 unless the data's length is fixed, as a Subset's may be.
static int64_t fixed_length(Python *py, const Pass *pass) {
    Value length = py_length(py, pass->source->loader);
    return length.kind == VALUE_INT ? length.integer : 0;
}

// An epoch this long gets past every number that the conditions name.
static int64_t long_epoch(const Pass *pass) {
    double largest = 1;
    FOR_EACH (event, pass->events)
        largest = fmax(largest, largest_constant(event.when));
    return largest <= MAX_CONSTANT ? 3 * (int64_t)largest + 5 : -1;
}

static bool keeps_rhythm(Python *py, const Pass *pass, const Rhythm *rhythm) {
    int64_t every = rhythm->accumulation.batches, fixed = fixed_length(py, pass);
    if (fixed && every > 1)
        return plays_as(py, pass, rhythm, fixed);
    const int64_t lengths[] = {1, 2, every, every + 1, 2 * every - 1, 2 * every, long_epoch(pass)};
    for (int at = 0; at < COUNT_OF(lengths); at++)
        if (lengths[at] < 0 || !plays_as(py, pass, rhythm, lengths[at]))
            return false;
    return true;
}

// Reads the period and the scheduler's place from the start of a long epoch.
static Rhythm guess_rhythm(Python *py, const Pass *pass) {
    int64_t fixed = fixed_length(py, pass), length = fixed > 1 ? fixed : long_epoch(pass);
    int64_t updates[2] = {0};
    Player player = start_playing(py, pass, length);
    Rhythm rhythm = {0};
    for (int index = 0, found = 0; index < length && found < 2; index++) {
        Played played = play_batch(&player, index);
        if (played.ticked && !played.updated)
            rhythm.ticking = TICK_EACH_BATCH;
        if (!played.updated)
            continue;
        updates[found++] = index;
        rhythm.ticks_first = played.ticked_first;
        if (played.ticked && !rhythm.ticking)
            rhythm.ticking = TICK_EACH_UPDATE;
    }
    int every = (int)(updates[0] ? updates[0] + 1 : updates[1] ? updates[1] : 1);
    rhythm.accumulation = (AccumulationRule){every, .starts_at_once = !updates[0] && every > 1};
    rhythm.accumulation.ends_with_epoch = !keeps_rhythm(py, pass, &rhythm);
    return rhythm;
}

static bool is_as_before(const Pass *pass, EventList before) {
    if (pass->events.count != before.count)
        return false;
    for (int at = 0; at < before.count; at++)
        if (pass->events.items[at].kind != before.items[at].kind ||
            !scalar_equal(pass->events.items[at].when, before.items[at].when))
            return false;
    return true;
}

// Of the first zero_grad or backward() among them, or of the last; null if there is none.
static const Event *outermost(EventList events, bool last) {
    const Event *found = NULL;
    for (int at = 0; at < events.count && (last || !found); at++)
        found = events.items[at].kind <= EVENT_BACKWARD ? &events.items[at] : found;
    return found;
}

// A loop that clears the gradients after its step may follow one that clears them before.
static void check_handover(Python *py, const Pass *pass) {
    const Training *training = training_of(py);
    const Event *left = outermost(training->events, true), *next = outermost(pass->events, false);
    if (left && next && left->kind == EVENT_BACKWARD && next->kind == EVENT_BACKWARD &&
        !training->zeroed && training->rhythm.accumulation.batches <= 1)
        py_refuse_at(py, next->span, "%s", stale_gradients);
}

void rhythm_check_idle(Python *py, const Pass *pass) {
    FOR_EACH (event, pass->events) {
        if (event.kind == EVENT_ZERO) {
            training_of(py)->zeroed |= scalar_is(event.when, 1) && !pass->outer;
            if (scalar_is(event.when, 1) && !pass->outer)
                continue;
        }
        training_object(py,
                        py_failure(py, event.span, "%s",
                                   event.kind == EVENT_BACKWARD
                                       ? "no optimizer steps in this loop over the batches; call "
                                         "optimizer.step() after backward()"
                                       : "this is in a loop that does not train; move it out"));
    }
}

void rhythm_check(Python *py, const Pass *pass) {
    Training *training = training_of(py);

    objective_check_forwards(py, pass);
    Rhythm *rhythm = &training->rhythm;
    bool is_later = training->epochs.count > 1;
    if (rhythm->knows_carry == is_later && training->zeroed == training->was_zeroed &&
        is_as_before(pass, training->events))
        return;
    FOR_EACH (event, pass->events) {
        py->at.span = event.span;
        feed_check_counts(py, &training->reader->train, event.when);
    }
    check_handover(py, pass);
    if (!training->events.count)
        *rhythm = guess_rhythm(py, pass);
    if (is_later && !rhythm->knows_carry) {
        rhythm->knows_carry = true;
        AccumulationRule *rule = &rhythm->accumulation;
        rule->carries = !keeps_rhythm(py, pass, rhythm);
        rule->runs_on =
            rule->batches > 1 && !rule->ends_with_epoch && !keeps_rhythm(py, pass, rhythm);
    }
    if (!keeps_rhythm(py, pass, rhythm) || (rhythm->accumulation.runs_on && training->zeroed)) {
        const Event *step = find_event(pass, EVENT_STEP), *tick = find_event(pass, EVENT_SCHEDULE);
        bool blames_tick = tick && (!step || scalar_is(step->when, 1));
        py_refuse_at(py,
                     blames_tick ? tick->span
                     : step      ? step->span
                                 : pass->span,
                     "%s",
                     blames_tick ? "the scheduler steps for only some batches; step it with the "
                                   "optimizer, or once an epoch"
                                 : "gradcc cannot follow when this updates; step and zero_grad on "
                                   "every batch, or in every epoch when (index + 1) % k == 0, with "
                                   "`or index + 1 == len(loader)` if you like");
    }
    training->was_zeroed = training->zeroed;
    training->events.count = 0;
    FOR_EACH (event, pass->events)
        PUSH(py->arena, training->events, event);
}
