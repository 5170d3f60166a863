// Runs the terms that lead to the loss, on symbolic tensors.
#include "frontend/script/training.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    TermList found;
    int explored;
    int64_t search;
    const Term *boundary;
} Search;

static void reach_term(Python *py, Search *search, Term *term, int64_t used_at) {
    Term *reached[] = {term->owner, term};
    for (int at = 0; at < COUNT_OF(reached); at++) {
        if (reached[at]->search == search->search)
            continue;
        reached[at]->search = search->search;
        reached[at]->last_use = 0;
        PUSH(py->arena, search->found, reached[at]);
    }
    if (term->owner->last_use < used_at)
        term->owner->last_use = used_at;
}

static void explore(Python *py, Search *search) {
    for (; search->explored < search->found.count; search->explored++) {
        const Term *term = search->found.items[search->explored];
        py_spend(py, 1);
        if (term->leaf || term == search->boundary)
            continue;
        TermList operands = term_operands(py, &term->operation);
        FOR_EACH (operand, operands)
            reach_term(py, search, operand, term->serial);
    }
}

static int by_serial(const void *a, const void *b) {
    int64_t first = (*(Term *const *)a)->serial, second = (*(Term *const *)b)->serial;
    return (first > second) - (first < second);
}

TermList terms_needed(Python *py, Term *result, const Mutation *mutations, const Term *boundary) {
    Search search = {.search = ++training_of(py)->searches, .boundary = boundary};
    reach_term(py, &search, result, INT64_MAX);
    explore(py, &search);
    for (; mutations; mutations = mutations->earlier) {
        const Term *target = mutations->target;
        if (target->search != search.search || target->last_use <= mutations->term->serial)
            continue;
        if (mutations->obstacle)
            py_refuse_at(py, mutations->term->span, "%s", mutations->obstacle);
        reach_term(py, &search, mutations->term, 0);
        explore(py, &search);
    }
    if (search.found.items)
        qsort((void *)search.found.items, (size_t)search.found.count, sizeof(Term *), by_serial);
    return search.found;
}

void require_traceable(Python *py, Value value) {
    if (term_was_lost(value))
        py_refuse_at(py, value.unknown->span,
                     "the loss depends on a branch or a loop on this value, which is known only "
                     "when the program runs; make it unconditional, or use torch.where");
}

static Value replayed(Python *py, Value value) {
    require_traceable(py, value);
    if (term_of(value))
        return term_of(value)->value;
    if (!is_sequence(value) && value.kind != VALUE_SLICE)
        return value;
    Value copy = py_sequence(py, value.kind, NULL, 0);
    copy.object->type = value.object->type;
    py_enter(py);
    FOR_EACH (item, value.list->values)
        py_append(py, copy, replayed(py, item));
    py_leave(py);
    return copy;
}

static ArgumentList replayed_arguments(Python *py, const Term *call) {
    ArgumentList arguments = {0};
    FOR_EACH (argument, call->operation.arguments) {
        argument.value = replayed(py, argument.value);
        PUSH(py->arena, arguments, argument);
    }
    return arguments;
}

void free_batch_size(Python *py, const Operation *call) {
    const Training *training = training_of(py);
    if (!training->traced_batch || call->first.kind != VALUE_NATIVE || call->arguments.count < 2 ||
        !is_one_of(call->first.native->row->name, "view reshape"))
        return;
    const TensorData *tensor = tensor_data(py, call->arguments.items[0].value);
    Value *size = &call->arguments.items[1].value;
    if (is_sequence(*size) && size->list->values.count) {
        *size = py_sequence(py, VALUE_TUPLE, size->list->values.items, size->list->values.count);
        size = &size->list->values.items[0];
    }
    // The evaluation also replays what the training loop wrote.
    if (tensor && tensor->shape.batched && !tensor->batch_axis && size->kind == VALUE_INT &&

        (size->integer == training->traced_batch ||
         size->integer == training->reader->train.split.batch_size))
        *size = py_symbol(py, scalar_variable(py->arena, SCALAR_ROWS));
}

static Value reshape_in_place(Python *py, const Term *term) {
    const char *name = term_callee(py, term);
    Value tensor = replayed(py, term_of(term->operation.first)->operation.first);
    Value method = py_get_attribute(
        py, tensor,
        !strcmp(name, "resize_") ? "view" : arena_strndup(py->arena, name, strlen(name) - 1));
    Argument view = {name, py_call(py, method, replayed_arguments(py, term)), term->span};
    *tensor_argument(py, (Argument){name, tensor, term->span}) = *tensor_argument(py, view);
    return tensor;
}

static Value compute(Python *py, const Term *term) {
    const Operation *operation = &term->operation;
    if (is_one_of(term_callee(py, term), "resize_ squeeze_ unsqueeze_") &&
        term_of(operation->first))
        return reshape_in_place(py, term);
    Value a = replayed(py, operation->first), b = replayed(py, operation->second);
    switch (operation->kind) {
    case OPERATION_CALL:
        return py_call(py, a, replayed_arguments(py, term));
    case OPERATION_ATTRIBUTE:
        return py_get_attribute(py, a, b.text);
    case OPERATION_ITEM:
        return py_get_item(py, a, b);
    case OPERATION_BINARY:
        return py_binary(py, operation->op, a, b);
    case OPERATION_IN_PLACE:
        return py_in_place(py, operation->op, a, b);
    case OPERATION_COMPARE:
        return py_compare(py, operation->op, a, b);
    default:
        py_refuse(py, "the loss cannot depend on `and`, `or` or `not` of tensors; use torch.where");
    }
}

typedef struct {
    Value input, labels;
    const Term *call; // takes `arguments` in the place of its own
    ArgumentList arguments;
} Inputs;

static void run_terms(Python *py, TermList terms, const Inputs *inputs) {
    Torch *torch = torch_of(py);
    FOR_EACH (term, terms) {
        py->at.span = term->span;
        if (term->operation.kind == OPERATION_ATTRIBUTE &&
            is_one_of(term->operation.second.text, "resize_ squeeze_ unsqueeze_"))
            continue; // the call itself does without the method
        torch->no_grad_depth = term->no_grad && torch->training;
        if (term->leaf == LEAF_INDEX)
            py_refuse(py, "the loss depends on the batch's index, so it differs from one batch to "
                          "the next; use a constant");
        term->value = term->leaf == LEAF_INPUT    ? inputs->input
                      : term->leaf == LEAF_LABELS ? inputs->labels
                      : term == inputs->call ? py_call(py, term->operation.first, inputs->arguments)
                                             : compute(py, term);
        if (term->type_test.file && !tensor_data(py, py_known(py, term->value)))
            py_refuse_at(py, term->type_test,
                         "gradcc cannot branch on the type of a model's output, which is %s; take "
                         "its parts without the test",
                         py_describe(py, term->value));
    }
    torch->no_grad_depth = 0;
}

void terms_replay(Python *py, const Objective *objective, Term *stand_in, Value input,
                  Value labels) {
    Inputs inputs = {input, labels, NULL, {0}};
    if (stand_in) {
        // The test loop gets its own input, since either loop may change it in place.
        inputs.input = py_call_method(py, input, "clone", NULL, 0);
        TermList terms = terms_needed(py, stand_in, stand_in->mutations, NULL);
        terms.count--; // all but the call itself, which is the latest
        run_terms(py, terms, &inputs);
        inputs = (Inputs){input, labels, objective->output, replayed_arguments(py, stand_in)};
    }
    run_terms(py, terms_needed(py, objective->loss, objective->mutations, inputs.call), &inputs);
}
