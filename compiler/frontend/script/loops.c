// The loop over a loader's batches, and the loop over the epochs.
#include "frontend/script/training.h"

#include <string.h>

enum { MAX_ROUNDS = 12, MAX_WRITTEN_EPOCHS = 10000 };

static Source *loader_source(Python *py, Value loader) {
    Training *training = training_of(py);
    Span made = loader.instance->definition;
    FOR_EACH (source, training->sources) {
        Span other = source->loader.instance->definition;
        if (py_identical(source->loader, loader) ||
            (other.file == made.file && other.offset == made.offset &&
             loaders_share_data(py, source->loader, loader))) {
            if (!py_identical(source->loader, loader))
                source->sample.rank = 0;
            source->loader = loader;
            return source;
        }
    }
    Source *source = NEW(py->arena, Source);
    int number = training->sources.count;
    *source =
        (Source){loader, .bit = number < MAX_TOLD_LOADERS ? (unsigned)FROM_FIRST_LOADER << number
                                                          : FROM_REVERSAL};
    PUSH(py->arena, training->sources, source);
    return source;
}

// Its `source` is the loader's own iterator, which makes the generator's draws.
static void draw_batch(Python *py, void *argument) {
    Value ignored;
    ((Iterator *)argument)->position++;
    py_next(py, ((Iterator *)argument)->source, &ignored);
}

// Outside a `for` statement, a batch is only an unknown.
static _Noreturn void depend_on_batch(Python *py, const Source *source) {
    Unknown *batch = py_unknown(py, "a loader's batches are known only when the program runs; "
                                    "write the size out");
    batch->sources = source->bit;
    py_depend(py, batch);
}

static bool batches_next(Python *py, Iterator *self, Value *item) {
    (void)item;
    py_lazily(py, draw_batch, self);
    depend_on_batch(py, self->state);
}

bool take_peek(Python *py, const Operation *call, const char *name, Value *result) {
    Value batches = call->arguments.count == 1 ? call->arguments.items[0].value : NONE;
    if (strcmp(name, "next") != 0 || call->first.kind != VALUE_NATIVE ||
        batches.kind != VALUE_ITERATOR || batches.iterator->next != batches_next)
        return false;
    Pass *pass = training_of(py)->pass;
    if (pass && pass->pulled == batches.iterator) {
        pass->pulls += py_doubt(py, pass->birth) ? 2 : 1; // in doubt, it may not be once
        ValueList parts = pass->batch.list->values;
        *result = py_sequence(py, VALUE_LIST, parts.items, parts.count);
        return true;
    }
    py_lazily(py, draw_batch, batches.iterator);
    *result = batch_of(py, batches.iterator->state);
    return true;
}

static Value loader_batches(Python *py, const Call *call) {
    Value own = PY_CALL(py, training_of(py)->loader_iter, ARG(0));
    Value batches = py_iterator(py, batches_next, own);
    batches.iterator->state = loader_source(py, ARG(0));
    return batches;
}

static Pass *begin_pass(Python *py, Iterator *batches) {
    Training *training = training_of(py);
    if (batches->position)
        return NULL; // another loop has taken some of them
    py_lazily(py, draw_batch, batches);
    Pass *pass = NEW(py->arena, Pass);
    *pass = (Pass){training->pass, batches->state, .span = py->at.span, .birth = py->births};
    training->pass = pass;
    pass->batch = batch_of(py, pass->source);
    pass->index = term_leaf(py, LEAF_INDEX, 0);
    return pass;
}

static _Noreturn void refuse_generator(Python *py) {
    py_refuse(py, "a generator function can only be run to its end, unless it yields once for "
                  "each batch of a loader; wrap the call in list()");
}

typedef struct {
    Value iterator;
    bool is_generator;
    ValueList items;
} Draining;

static void drain(Python *py, void *argument) {
    Draining *job = argument;
    job->is_generator = py_drain_generator(py, job->iterator, &job->items);
}

// Runs a generator that yields once for each batch of a loader, as one that moves them to a device.
// False for any other iterator.
static bool sample_generator(Python *py, Value iterator, Value *item) {
    Training *training = training_of(py);
    if (iterator.iterator->source.kind != VALUE_DICT) // a generator's is its variables
        return false;
    Draining job = {.iterator = iterator};
    bool was_sampling = training->sampling;
    training->sampling = true;
    training->sampled = NULL;
    Failure *failure = py_attempt(py, drain, &job);
    training->sampling = was_sampling;
    if (failure)
        py_throw(py, failure);
    if (!job.is_generator)
        return false;
    if (!training->sampled || job.items.count != 1)
        refuse_generator(py);
    training->pass = training->sampled;
    *item = job.items.items[0];
    return true;
}

static void preview(Python *py, Value iterator) {
    Training *training = training_of(py);
    Pass *outer = training->pass;
    const Mutation *mutations = training->mutations;
    Value item;
    if (!sample_generator(py, iterator, &item))
        return;
    training->pass = outer;
    training->mutations = mutations;
    depend_on_batch(py, training->sampled->source);
}

// Starts a pass if `iterator` gives one item for each batch of a loader, and sets `item`.
static bool open_batches(Python *py, Value iterator, Value *item) {
    Training *training = training_of(py);
    Value source, first;
    if (iterator.object->lost)
        return false;
    if (py_is_enumeration(py, iterator, &source, &first)) {
        if (!open_batches(py, source, item))
            return false;
        *item = PY_TUPLE(py, py_binary(py, BINARY_ADD, training->pass->index, first), *item);
        return true;
    }
    if (iterator.iterator->next != batches_next)
        return sample_generator(py, iterator, item);
    Pass *pass = begin_pass(py, iterator.iterator);
    *item = pass ? pass->batch : NONE;
    return pass != NULL;
}

// Likewise for `for i in range(len(loader))`, if its body calls next() on a new iter(loader).
static bool open_counted(Python *py, const Loop *loop, Value *item) {
    int64_t count = py_range_rounds(loop->iterator);
    if (count < 2 || training_of(py)->pass)
        return false;
    FOR_EACH_ENTRY(entry, py->at.scope->names) {
        Iterator *batches = entry.value.kind == VALUE_ITERATOR ? entry.value.iterator : NULL;
        if (!batches || batches->next != batches_next || batches->position ||
            batches->object.lost ||
            !py_identical(py_length(py, ((Source *)batches->state)->loader), INT_VALUE(count)))
            continue;
        Span span = loop->stmt->span;
        const char *text =
            arena_strndup(py->arena, span.file->text + span.offset, (size_t)span.length);
        Value range = loop->iterator.iterator->source, first = py_get_item(py, range, INT_VALUE(0));
        if (!strstr(text, "next(") ||
            py_get_item(py, range, INT_VALUE(1)).integer != first.integer + 1)
            return false;
        Pass *pass = begin_pass(py, batches);
        pass->pulled = batches;
        *item = py_binary(py, BINARY_ADD, pass->index, first);
        return true;
    }
    return false;
}

// Each round gets lists of its own, since it may change them.
static Value fresh_item(Python *py, Value item) {
    if (!is_sequence(item))
        return item;
    Value copy = py_sequence(py, item.kind, NULL, 0);
    FOR_EACH (part, item.list->values)
        py_append(py, copy, fresh_item(py, part));
    return copy;
}

static void refuse_leaving(Python *py, const Loop *loop) {
    const Scope *scope = py->at.scope;
    const Unknown *cause = scope->may_have_left ? scope->may_have_left : scope->may_have_returned;
    if (cause) {
        Failure *failure = py_failure(py, scope->doubtful_jump,
                                      "this may end an epoch early, but gradcc trains on every "
                                      "batch; remove it, and use --steps to stop early");
        py_note(py, failure, cause->span, "%s", cause->reason);
        py_throw(py, failure);
    }
    if (loop->flow == FLOW_BREAK || loop->flow == FLOW_RETURN)
        py_refuse_at(py, scope->last_jump,
                     "this ends the epoch after its first batch, but gradcc trains on every "
                     "batch; remove it, and use --steps to stop early");
}

typedef struct {
    Loop *loop;
    Value item;
} Rounds;

static void run_batches(Python *py, void *argument) {
    Training *training = training_of(py);
    Rounds *rounds = argument;
    Loop *loop = rounds->loop;
    Pass *pass = training->pass;
    Scope *scope = py->at.scope;
    const Unknown *cause =
        py_unknown(py, "this loop carries a value from one batch to the next, which gradcc does "
                       "not follow; compute it from the batch, or from enumerate's index");
    const Mutation *mutations = training->mutations;
    bool yields = training->sampling && !is_none(scope->yielded);
    Value yielded = scope->yielded; // of the rounds, only the last one's items join it
    counters_begin(py, pass, loop->stmt);
    // A second update meets whatever was done after the first.
    for (bool changed = true; changed || (pass->trains && loop->rounds_done < 2);) {
        if (loop->rounds_done == MAX_ROUNDS)
            py_exceed(py, "this loop's values keep changing; simplify what it carries along");
        training->mutations = mutations;
        pass->events.count = pass->source->forwards.count = pass->pulls = 0;
        Value item = fresh_item(py, rounds->item);
        if (yields) {
            scope->yielded = py_list(py);
            scope->yielded.object->birth++; // as young as the round, so only a doubt loses it
        }
        changed = py_run_round(py, loop, item, cause, counters_check);
        if (pass->trains && pass->pulled && pass->pulls != 1)
            py_refuse_at(py, pass->span,
                         "this loop must take one batch in each round; write it as "
                         "`for inputs, labels in loader`");
        if (pass->trains) {
            refuse_leaving(py, loop);
            rhythm_check(py, pass);
        }
        if (loop->flow == FLOW_BREAK || loop->flow == FLOW_RETURN)
            break;
    }
    bool is_whole = !scope->may_have_left && !scope->may_have_returned &&
                    loop->flow != FLOW_BREAK && loop->flow != FLOW_RETURN;
    counters_end(py, pass, is_whole);
    if (!pass->trains)
        rhythm_check_idle(py, pass);
    if (!yields)
        return;
    if (!is_whole || scope->yielded.object->lost || scope->yielded.list->values.count != 1)
        refuse_generator(py);
    py_in_place(py, BINARY_ADD, yielded, scope->yielded);
    scope->yielded = yielded;
}

static void end_pass(Python *py, Pass *pass, const Loop *loop) {
    Training *training = training_of(py);
    if (pass->trains) {
        training->last_training = pass->birth;
        training->zeroed = false;
        FOR_EACH (source, training->sources)
            if (source->was_evaluated && source->merit < MERIT_BETWEEN_EPOCHS)
                source->merit = MERIT_BETWEEN_EPOCHS;
        if (training->epochs.count > MAX_WRITTEN_EPOCHS)
            py_exceed(py, "there are more than %d epochs; loop over a range, and make them alike",
                      MAX_WRITTEN_EPOCHS);
        training_attempt(py, objective_choose_test, NULL);
        return;
    }
    Source *source = pass->source;
    bool is_whole = loop->flow != FLOW_BREAK && loop->flow != FLOW_RETURN;
    Merit merit = !is_whole                ? MERIT_NONE
                  : source->forwards.count ? MERIT_EVALUATED
                  : has_updated(training)  ? MERIT_PASSED
                                           : MERIT_NONE;
    if (merit > source->merit)
        source->merit = merit;
    if (merit == MERIT_EVALUATED)
        mark_line(py, loop->stmt->span, ROLE_EVALUATION);
    source->was_evaluated |= merit == MERIT_EVALUATED && has_updated(training);
    training_attempt(py, objective_choose_test, NULL);
}

static bool take_batches(Python *py, Loop *loop) {
    Training *training = training_of(py);
    Pass *outer = training->pass;
    const Mutation *mutations = training->mutations;
    Rounds rounds = {loop, NONE};
    if (!open_batches(py, loop->iterator, &rounds.item) && !open_counted(py, loop, &rounds.item))
        return false;
    Pass *pass = training->pass;
    pass->birth = py->births;
    Failure *failure = py_attempt(py, run_batches, &rounds);
    training->pass = outer;
    if (failure)
        py_throw(py, failure);
    if (training->sampling && !is_none(py->at.scope->yielded)) {
        training->sampled = pass;
        return true;
    }
    training->mutations = mutations;
    end_pass(py, pass, loop);
    return true;
}

void unroll_epochs(Python *py) {
    training_of(py)->reader->needs_unrolling = true;
    py_exceed(py, "the epochs differ");
}

static void run_later_epochs(Python *py, void *argument) {
    Training *training = training_of(py);
    Loop *loop = argument;
    const Unknown *epoch = py_unknown(py, "this changes from one epoch to the next");
    for (bool changed = true; changed || loop->rounds_done < 3;) {
        int before = training->epochs.count;
        changed = py_run_round(py, loop, UNKNOWN_VALUE(epoch), epoch, NULL);
        const Scope *scope = py->at.scope;
        if (training->epochs.count != before + 1 || loop->rounds_done > MAX_ROUNDS ||
            (loop->flow != FLOW_NEXT && loop->flow != FLOW_CONTINUE) || scope->may_have_left ||
            scope->may_have_returned || training->pending)
            unroll_epochs(py);
    }
}

// After the first round of a loop over a range, if that round was the first epoch.
static bool take_epochs(Python *py, Loop *loop) {
    Training *training = training_of(py);
    int64_t count = py_range_rounds(loop->iterator);
    if (training->pass || training->epochs.count != 1 || training->last_training < loop->birth ||
        training->epoch_count)
        return false;
    training->epoch_loop = py->at.span;
    if (count < 0 || training->reader->unrolls)
        return false;
    if (py_attempt(py, run_later_epochs, loop) || !rates_are_regular(py))
        unroll_epochs(py);
    py->at.span = training->epoch_loop;
    training->epoch_count =
        torch_int(py, (Argument){"epochs", INT_VALUE(count), py->at.span}, 1, MAX_EPOCHS);
    return true;
}

static bool take_loop(Python *py, Loop *loop) {
    if (torch_of(py)->tracing || !training_of(py)->reader->follows_loops)
        return false;
    return loop->rounds_done ? take_epochs(py, loop) : take_batches(py, loop);
}

static Value iterator_next(Python *py, const Call *call) {
    return PY_CALL(py, *dict_find_name(py, py->builtins, "next"), ARG(0));
}

void loops_install(Python *py) {
    // Older versions of PyTorch gave a loader's iterator the second name too.
    static const NativeRow stepping[] = {{"__next__", "self", iterator_next, 0},
                                         {"next", "self", iterator_next, 0}};
    PY_METHODS(py, py->types[VALUE_ITERATOR], stepping, NATIVE_PURE);
    static const NativeRow methods[] = {{"__iter__", "self", loader_batches, 0}};
    Class *loader = torch_of(py)->loader;
    training_of(py)->loader_iter = *py_class_attribute(py, loader, "__iter__");
    PY_METHODS(py, loader, methods, NATIVE_STRICT);
    py->host.take_loop = take_loop;
    py->host.preview = preview;
}
