// What backward() is called on: finds the model in it, traces it, and checks that every later batch
// trains the same thing. The evaluation is the same loss, fed as the test loop feeds the model.
#include "frontend/script/training.h"
#include "frontend/torch/optim.h"
#include "ir/print.h"

#include <inttypes.h>
#include <string.h>

static bool has_weights(Python *py, Value module) {
    return !is_none(module) && module_parameters(py, module).count > 0;
}

static bool has_buffers(Python *py, Value module) {
    MemberList state = module_state(py, module);
    FOR_EACH (member, state)
        if (tensor_data(py, member.value)->kind == TENSOR_BUFFER)
            return true;
    return false;
}

static bool holds_all(Python *py, Value candidate, ValueList parts) {
    if (!py_is_instance(candidate, torch_of(py)->module) || !candidate.instance->data)
        return false;
    MemberList tree = module_tree(py, candidate, false);
    int held = 0;
    FOR_EACH (part, parts)
        FOR_EACH (member, tree)
            held += py_identical(member.value, part);
    return held == parts.count;
}

// Among `names`, and the attributes of what they name; else None.
static Value find_holder(Python *py, const Dict *names, ValueList parts, bool looks_inside) {
    FOR_EACH_ENTRY(entry, names) {
        if (holds_all(py, entry.value, parts))
            return entry.value;
        Value inner = looks_inside && entry.value.kind == VALUE_INSTANCE
                          ? find_holder(py, entry.value.instance->attributes, parts, false)
                          : NONE;
        if (!is_none(inner))
            return inner;
    }
    return NONE;
}

// A model of the parts, each under the name of its variable.
static Value make_holder(Python *py, ValueList parts) {
    Value holder = py_instance(py, torch_of(py)->module);
    module_init(py, holder);
    MemberList added = {0};
    FOR_EACH (part, parts) {
        if (holds_all(py, holder, (ValueList){&part, 1, 1}))
            continue;
        const char *name = NULL;
        for (const Scope *scope = py->at.scope; scope; scope = scope->parent)
            FOR_EACH_ENTRY(entry, scope->names)
        if (!name && py_identical(entry.value, part))
            name = entry.key.text;
        if (!name || dict_find_name(py, module_registry(py, holder, "_modules"), name))
            py_refuse(py, "the loss comes from several models; make them parts of one nn.Module");
        module_add(py, holder, name, part);
        PUSH(py->arena, added, (Member){name, part});
    }
    if (!training_of(py)->training)
        training_of(py)->holder = member_names(py, added);
    return holder;
}

// The module that the loss calls, or the one that holds those that it calls.
static Value find_trained(Python *py, TermList terms, Term **output) {
    ValueList parts = {0};
    FOR_EACH (term, terms) {
        if (!has_weights(py, term_module(py, term)))
            continue;
        PUSH(py->arena, parts, term_module(py, term));
        *output = term;
    }
    if (!parts.count)
        py_refuse(py, "this loss does not come from a call of an nn.Module with parameters; put "
                      "the weights in one, and call it on the batch");
    Value model = training_of(py)->reader->model;
    if (holds_all(py, model, parts))
        return model;
    FOR_EACH (part, parts)
        if (holds_all(py, part, parts))
            return part;
    for (const Scope *scope = py->at.scope; scope; scope = scope->parent) {
        Value holder = find_holder(py, scope->names, parts, true);
        if (!is_none(holder))
            return holder;
    }
    py->at.span = (*output)->span;
    return make_holder(py, parts);
}

// A script that accumulates gradients divides its loss, which is not meant for the log.
static void take_off_scale(Objective *objective) {
    const Operation *operation = &objective->loss->operation;
    bool is_arithmetic =
        operation->kind == OPERATION_BINARY || operation->kind == OPERATION_IN_PLACE;
    const Mutation *later = objective->mutations;
    if (later && later->term == objective->loss)
        later = later->earlier;
    if (!is_arithmetic || operation->op != BINARY_DIV || operation->second.kind != VALUE_INT ||
        operation->second.integer < 1 || !term_of(operation->first) ||
        later != objective->loss->mutations ||
        (later != objective->mutations && objective->mutations->obstacle))
        return;
    objective->scale = 1 / (double)operation->second.integer;
    objective->mutations = later;
    objective->loss = term_of(operation->first);
}

typedef struct {
    const Objective *objective;
    Term *stand_in;
} Replay;

static Outcome replay(Reader *reader, void *data, Value input, Value labels) {
    const Replay *job = data;
    Python *py = reader->py;
    terms_replay(py, job->objective, job->stand_in, input, labels);
    py->at.span = job->objective->loss->span;
    Value loss = py_known(py, job->objective->loss->value);
    return (Outcome){choose_prediction(py, job->objective->output->value, loss), loss};
}

static const char *identity_of(Python *py, const Graph *graph, const Feed *feed) {
    Text text = {.arena = py->arena};
    text_printf(&text, "%s%s", feed_text(py, feed), graph_text(graph));
    FOR_EACH (subset, feed->split.subsets) {
        text_printf(&text, " %" PRIu64 " %" PRId64, subset.seed, subset.skipped_words);
        if (subset.permutes && !torch_of(py)->seeded && !subset.seed) // each is another split
            text_printf(&text, " %p", subset.first.context);
        for (int at = 0; at < subset.index_count; at++)
            text_printf(&text, " %d", subset.indices[at]);
    }
    FOR_EACH (node, graph->nodes) {
        for (int64_t at = 0; node->op == OP_TABLE && at < shape_elements(node->shape); at++)
            text_printf(&text, " %a", node->attr.table[at]);
        if (node->op == OP_TENSOR)
            text_printf(&text, " %d", node->attr.tensor->requires_grad);
    }
    return text_string(&text);
}

static const char *describe_loss(Python *py, const Term *loss) {
    Value module = term_module(py, loss);
    if (!is_none(module))
        return py_is_instance(module, torch_of(py)->loss) ? torch_object_text(py, module)
                                                          : py_type_name(py, module);
    if (!term_of(loss->operation.first) && *term_callee(py, loss))
        return term_callee(py, loss);
    return arena_printf(py->arena, "as computed on line %d", span_line(loss->span));
}

typedef struct {
    Objective *objective;
    const Feed *feed;
    Trace trace;
} Tracing;

static void trace_training(Python *py, void *argument) {
    Tracing *job = argument;
    Objective *objective = job->objective;
    ReadLog *reads = NEW(py->arena, ReadLog);
    reads->birth = py->births;
    py->at.reads = reads;
    training_of(py)->traced_batch = job->feed->split.batch_size;
    job->trace = model_trace_graph(training_of(py)->reader, job->feed, true, replay,
                                   &(Replay){objective, NULL});
    py->at.reads = NULL;
    objective->reads = *reads;
    objective->identity = identity_of(py, job->trace.graph, job->feed);
}

static void trace_first(Python *py, Objective *objective, Value model) {
    Training *training = training_of(py);
    Reader *reader = training->reader;
    Span backward = py->at.span;
    reader->train = loader_feed(py, training->pass->source->loader);
    model_adopt(reader, model);
    recipe_shape_input(reader);
    objective->resting = model_resting(reader);
    objective->description = describe_loss(py, objective->loss);
    Tracing job = {objective, &reader->train, {0}};
    trace_training(py, &job);
    model_keep_training(reader, &job.trace);
    training->training = training->pass->source;
    training->initializers = count_initializers(py);
    training->objective = *objective;
    py->at.span = backward;
}

static void trace_again(Python *py, Objective *objective) {
    Training *training = training_of(py);
    Reader *reader = training->reader;
    const Objective *first = &training->objective;
    Span backward = py->at.span;
    Feed feed = loader_feed(py, training->pass->source->loader);
    Tracing job = {objective, &feed, {0}};
    Failure *failure = py_attempt(py, trace_training, &job);
    py->at.span = backward;
    if (!failure && !strcmp(objective->identity, first->identity) &&
        objective->scale == first->scale) {
        training->objective.reads = objective->reads;
        return;
    }
    if (strcmp(model_resting(reader), first->resting) != 0 && training->last_eval.file) {
        failure = py_failure(py, training->last_eval,
                             "the model stays in evaluation mode for the training that follows; "
                             "call model.train() after evaluating, or at the start of each epoch");
        py_note(py, failure, backward, "it trains here");
    } else if (!failure) {
        failure = py_failure(py, backward,
                             "the loss, the model or the data differ between batches or epochs "
                             "here; gradcc trains one step throughout, so make them the same, or "
                             "run each stage as a script of its own and pass --weights");
    }
    py_throw(py, failure);
}

bool moves_statistics(Python *py, const Term *forward) {
    Value module = term_module(py, forward);
    return forward->in_training_mode && module_data(py, module)->path && has_buffers(py, module);
}

void objective_check_forwards(Python *py, const Pass *pass) {
    FOR_EACH (forward, pass->source->forwards) {
        if (!forward->is_trained && moves_statistics(py, forward))
            py_refuse_at(py, forward->span,
                         "this call is not part of the loss, but would move the model's running "
                         "statistics; use the outputs that the loss was computed from");
    }
}

void objective_backward(Python *py, Value loss) {
    Training *training = training_of(py);
    require_traceable(py, loss);
    Term *result = term_of(loss);
    if (!result)
        py_known(py, loss);
    if (!result || result->pass != training->pass)
        py_refuse(py, "this loss is not computed from the batch; compute it inside the loop");
    Objective objective = {.loss = result, .mutations = training->mutations, .scale = 1};
    if (objective.loss->no_grad)
        py_refuse(py, "this loss is computed with gradients off; move it out of torch.no_grad()");
    mark_line(py, objective.loss->span, ROLE_TRAINING);
    take_off_scale(&objective);
    TermList terms = terms_needed(py, objective.loss, objective.mutations, NULL);
    FOR_EACH (term, terms) {
        if (term->pass != training->pass)
            py_refuse_at(py, term->span,
                         "the loss uses this value from outside its batch, when the weights were "
                         "others; compute it inside the loop");
        mark_line(py, term->span, ROLE_TRAINING);
        term->is_trained = true;
        if (term->module_state &&
            term->module_state != fingerprint_value(py, 0, term_module(py, term)))
            py_refuse_at(py, term->span,
                         "the model changes between this call and backward(); "
                         "change it before the call, or after the update");
    }
    Value loader = training->pass->source->loader;
    if (training->training) {
        if (fingerprint_value(py, fingerprint_terms(py, terms, &training->objective.reads),
                              loader) == training->objective.fingerprint &&
            objective.scale == training->objective.scale)
            return;
        if (!py_identical(find_trained(py, terms, &objective.output), training->reader->model))
            py_refuse(py, "this trains a second model; gradcc trains one, so give each a script "
                          "of its own");
        trace_again(py, &objective);
    } else {
        trace_first(py, &objective, find_trained(py, terms, &objective.output));
    }
    training->objective.fingerprint =
        fingerprint_value(py, fingerprint_terms(py, terms, &training->objective.reads), loader);
}

// The test loop's call of the model, or of another of its class that was loaded from it.
static Term *find_stand_in(Python *py, const Source *test) {
    Value trained = term_module(py, training_of(py)->objective.output);
    Term *found = NULL;
    FOR_EACH (forward, test->forwards)
        if (py_identical(term_module(py, forward), trained) ||
            (py_identical(trained, training_of(py)->reader->model) && !found &&
             term_module(py, forward).object->type == trained.object->type))
            found = forward;
    return found;
}

typedef struct {
    Replay replay;
    Feed feed;
} Evaluating;

static void trace_evaluation(Python *py, void *argument) {
    Evaluating *job = argument;
    Reader *reader = training_of(py)->reader;
    training_of(py)->traced_batch = job->feed.split.batch_size;
    Trace trace = model_trace_graph(reader, &job->feed, false, replay, &job->replay);
    model_keep_evaluation(reader, &trace);
}

void objective_choose_test(Python *py, void *unused) {
    (void)unused;
    Training *training = training_of(py);
    Reader *reader = training->reader;
    if (!has_updated(training))
        return;
    const Source *best = NULL;
    FOR_EACH (source, training->sources)
        if (source->merit > (best ? best->merit : 0) &&
            !loaders_share_data(py, source->loader, training->training->loader))
            best = source;
    if (best == training->test && reader->program->evaluate)
        return;
    Span span = py->at.span;
    Evaluating job = {{&training->objective, best ? find_stand_in(py, best) : NULL},
                      best ? loader_feed(py, best->loader) : reader->train};
    Failure *failure = job.replay.stand_in ? py_attempt(py, trace_evaluation, &job) : NULL;
    if (!job.replay.stand_in || failure) {
        job.replay.stand_in = NULL;
        trace_evaluation(py, &job);
    }
    training->test = best;
    training->test_is_traced_alone = failure != NULL;
    reader->test = best ? job.feed : (Feed){0};
    py->at.span = span;
}
