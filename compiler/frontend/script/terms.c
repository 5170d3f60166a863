// Records the operations on a loop's tensors, instead of doing them.
#include "frontend/script/training.h"

#include <string.h>

// These may give their input's own elements.
static const char views[] =
    "view view_as reshape reshape_as flatten unflatten squeeze unsqueeze expand expand_as permute "
    "transpose t movedim swapaxes narrow select split chunk unbind contiguous detach to cuda cpu "
    "float long type type_as numpy as_tensor";
// These change their first argument, which may be a tensor's NumPy view.
static const char changers[] = "random.shuffle numpy.random.shuffle numpy.copyto numpy.put "
                               "numpy.putmask numpy.place numpy.fill_diagonal";
static const char number_tests[] =
    "math.isnan math.isinf math.isfinite numpy.isnan numpy.isinf numpy.isfinite";
// A stored tensor answers these at once.
static const char queries[] = "shape size dim ndim ndimension numel nelement dtype device is_cuda "
                              "requires_grad requires_grad_ to cuda cpu float __class__";

static Value make_term(Python *py, Term fields, unsigned sources, const char *reason) {
    Training *training = training_of(py);
    Term *term = NEW(py->arena, Term);
    *term = fields;
    term->span = py->at.span;
    term->serial = ++training->serials;
    term->no_grad = torch_of(py)->no_grad_depth > 0;
    term->pass = training->pass;
    term->mutations = training->mutations;
    term->owner = term->owner ? term->owner : term;
    Unknown *unknown = NEW(py->arena, Unknown);
    *unknown = (Unknown){term->span, reason, "", "", .term = term, .sources = sources};
    return UNKNOWN_VALUE(unknown);
}

static const char on_tensors[] =
    "this depends on the values of tensors, which are known only when the program runs";

static const char on_index[] = "this changes from one batch to the next";

bool term_was_lost(Value value) {
    return is_unknown(value) && !term_of(value) &&
           (value.unknown->reason == on_tensors || value.unknown->reason == on_index);
}

bool term_is_count(Value value) {
    return term_of(value) && value.unknown->reason == on_index;
}

Value term_leaf(Python *py, Leaf leaf, unsigned sources) {
    return make_term(py, (Term){.leaf = leaf}, sources, leaf == LEAF_INDEX ? on_index : on_tensors);
}

// What the operands hold.
typedef struct {
    TermList terms;
    unsigned sources;
    bool has_tensor, has_module, has_data;
} Contents;

static void survey_value(Python *py, Value value, Contents *contents) {
    value = py_current(value);
    if (term_of(value))
        PUSH(py->arena, contents->terms, term_of(value));
    if (is_unknown(value)) {
        contents->sources |= value.unknown->sources;
        contents->has_data |= value.unknown->reason == on_tensors;
    }
    contents->has_tensor |= tensor_data(py, value) != NULL;
    contents->has_module |= py_is_instance(value, torch_of(py)->module);
    if (!is_sequence(value) && value.kind != VALUE_SLICE)
        return;
    py_enter(py);
    FOR_EACH (item, value.list->values)
        survey_value(py, item, contents);
    py_leave(py);
}

static Contents survey(Python *py, const Operation *operation) {
    Contents contents = {0};
    if (operation->kind != OPERATION_CALL || is_unknown(operation->first))
        survey_value(py, operation->first, &contents);
    survey_value(py, operation->second, &contents);
    FOR_EACH (argument, operation->arguments)
        survey_value(py, argument.value, &contents);
    return contents;
}

TermList term_operands(Python *py, const Operation *operation) {
    return survey(py, operation).terms;
}

// A list may change before the term is replayed.
static Value snapshot(Python *py, Value value) {
    value = py_current(value);
    return value.kind == VALUE_LIST
               ? py_sequence(py, VALUE_LIST, value.list->values.items, value.list->values.count)
               : value;
}

static Value called_module(Python *py, Value callee) {
    if (callee.kind == VALUE_BOUND && callee.bound->arguments.count == 1) {
        Value self = callee.bound->arguments.items[0].value;
        Value *forward = py_is_instance(self, torch_of(py)->module)
                             ? py_class_attribute(py, self.object->type, "forward")
                             : NULL;
        return forward && py_identical(*forward, callee.bound->callee) ? self : NONE;
    }
    return py_is_instance(callee, torch_of(py)->module) ? callee : NONE;
}

Value term_module(Python *py, const Term *term) {
    bool is_call = !term->leaf && term->operation.kind == OPERATION_CALL;
    return is_call ? called_module(py, term->operation.first) : NONE;
}

static const char *callee_name(Python *py, Value callee) {
    Value module = called_module(py, callee);
    return !is_none(module)              ? py_type_name(py, module)
           : is_unknown(callee)          ? callee.unknown->attribute
           : callee.kind == VALUE_NATIVE ? callee.native->row->name
           : callee.kind == VALUE_CLASS  ? callee.type->name
                                         : "";
}

const char *term_callee(Python *py, const Term *term) {
    bool is_call = !term->leaf && term->operation.kind == OPERATION_CALL;
    return is_call ? callee_name(py, term->operation.first) : "";
}

// The tensor that a call works on: a method's own, or a function's first argument.
static Value call_subject(const Operation *call) {
    return term_of(call->first)    ? call->first
           : call->arguments.count ? call->arguments.items[0].value
                                   : NONE;
}

static bool is_in_place_call(Python *py, const Operation *call) {
    Value module = called_module(py, call->first);
    Value *flag =
        is_none(module) ? NULL : dict_find_name(py, module.instance->attributes, "inplace");
    bool in_place =
        py_names_in_place_operation(callee_name(py, call->first)) || (flag && flag->integer);
    FOR_EACH (argument, call->arguments)
        in_place |= argument.name && !strcmp(argument.name, "inplace") && argument.value.integer;
    return in_place;
}

static void change_stored(Python *py, Value tensor, bool is_gradient) {
    const Storage *storage = tensor_data(py, tensor)->storage;
    if (!tensor.instance->guarded && !(storage->stored && storage->stored->names.count)) {
        tensor.object->lost = py_unknown(py, "the loop changes this tensor in place, so gradcc "
                                             "cannot train with it; compute a new one");
        return;
    }
    Training *training = training_of(py);
    if (training->pass && !is_gradient) // after backward(), this is more training
        FOR_EACH (event, training->pass->events)
            training->is_updating |= event.kind == EVENT_BACKWARD;
    training_object(
        py, py_failure(py, py->at.span, "%s",
                       is_gradient ? "this changes a gradient by hand, which gradcc cannot follow; "
                                     "use optimizer.zero_grad(), clip_grad_norm_ or "
                                     "clip_grad_value_"
                                   : "this changes a weight by hand, which gradcc cannot follow; "
                                     "remove it, and leave the update to an optimizer"));
}

static bool is_gradient(Value value) {
    for (const Term *term; (term = term_of(value)) && !term->leaf; value = term->operation.first)
        if (term->operation.kind == OPERATION_ATTRIBUTE &&
            !strcmp(term->operation.second.text, "grad"))
            return true;
    return false;
}

// `term` changes the elements of `target`.
static void mutate(Python *py, Term *term, Value target, const char *obstacle) {
    Training *training = training_of(py);
    if (is_sequence(target)) { // as for torch._foreach_mul_
        py_enter(py);
        FOR_EACH (item, target.list->values)
            mutate(py, term, item, "this changes a list of tensors in place; compute new ones");
        py_leave(py);
        return;
    }
    if (is_unknown(target) && !term_of(target))
        py_change_unknown(py, target.unknown);
    Term *owner = term_of(target) ? term_of(target)->owner : NULL;
    Value stored = owner ? owner->tensor : target;
    if (tensor_data(py, stored))
        change_stored(py, stored, is_gradient(target));
    if (!owner)
        return;
    if (!obstacle && training->pass && py_doubt(py, training->pass->birth))
        obstacle = "this changes a tensor in only some of the batches; make it unconditional";
    Mutation *mutation = NEW(py->arena, Mutation);
    *mutation = (Mutation){training->mutations, term, owner, obstacle};
    training->mutations = mutation;
}

static unsigned call_sources(Python *py, const Operation *call) {
    const char *name = callee_name(py, call->first);
    bool is_loss =
        is_criterion(py, call->first) || strstr(name, "loss") || strstr(name, "cross_entropy");
    return is_loss ? FROM_LOSS : is_one_of(name, "eq equal") ? FROM_HITS : 0;
}

static unsigned added_sources(Python *py, const Operation *operation) {
    Value a = operation->first, b = operation->second;
    if (operation->kind == OPERATION_CALL)
        return call_sources(py, operation);
    if (operation->kind == OPERATION_COMPARE)
        return operation->op == COMPARE_EQ       ? FROM_HITS
               : operation->op == COMPARE_NOT_EQ ? FROM_HITS | FROM_REVERSAL
                                                 : 0;
    if (operation->kind != OPERATION_BINARY && operation->kind != OPERATION_IN_PLACE)
        return 0;
    bool second_is_figure = is_unknown(b) && (b.unknown->sources & (FROM_LOSS | FROM_HITS));
    bool is_negative = (is_number(a) && number_of(a) < 0) || (is_number(b) && number_of(b) < 0);
    if (operation->op == BINARY_ADD)
        return training_of(py)->pass && (!term_of(a) || !term_of(b)) ? FROM_SUM : 0;
    return (operation->op == BINARY_MUL ? is_negative : second_is_figure) ? FROM_REVERSAL : 0;
}

static Value record(Python *py, const Operation *operation, const Contents *contents) {
    Term fields = {.operation = *operation};
    fields.operation.second = snapshot(py, operation->second);
    fields.operation.arguments = (ArgumentList){0};
    FOR_EACH (argument, operation->arguments) {
        argument.value = snapshot(py, argument.value);
        PUSH(py->arena, fields.operation.arguments, argument);
    }
    OperationKind kind = operation->kind;
    bool is_call = kind == OPERATION_CALL;
    bool changes = kind == OPERATION_IN_PLACE || kind == OPERATION_STORE ||
                   (is_call && is_in_place_call(py, operation));
    bool shares = changes || kind == OPERATION_ATTRIBUTE || kind == OPERATION_ITEM ||
                  (is_call && is_one_of(callee_name(py, operation->first), views));
    Value subject = is_call ? call_subject(operation) : operation->first;
    if (shares && term_of(subject))
        fields.owner = term_of(subject)->owner;
    else if (shares && tensor_data(py, subject))
        fields.tensor = subject;

    unsigned sources = contents->sources | added_sources(py, operation);
    bool is_count = contents->terms.count && !contents->has_data && !contents->has_tensor;
    Value result = make_term(py, fields, sources, is_count ? on_index : on_tensors);
    if (kind == OPERATION_ATTRIBUTE)
        ((Unknown *)result.unknown)->attribute = operation->second.text;
    if (changes)
        mutate(py, term_of(result), subject,
               kind == OPERATION_STORE ? "assigning to part of a tensor is not supported; compute "
                                         "a new one, as with torch.where"
                                       : NULL);
    FOR_EACH (argument, operation->arguments)
        if (argument.name && !strcmp(argument.name, "out"))
            mutate(py, term_of(result), argument.value, "out= is not supported; use the result");
    if (training_of(py)->pass && !is_count)
        mark_line(py, py->at.span, ROLE_METRICS);
    return result;
}

// From the first batch on, a stored tensor may differ from what the setup made it.
static bool defers_tensors(Python *py) {
    const Training *training = training_of(py);
    return training->pass || has_updated(training);
}

static void note_forward(Python *py, Term *term, Value module, unsigned sources) {
    Training *training = training_of(py);
    if (!has_updated(training))
        torch_lose_generator(py, py_unknown(py, "%s", on_tensors));
    if (is_criterion(py, module))
        return;
    term->module_state = fingerprint_value(py, 0, module);
    Value *mode = dict_find_name(py, module.instance->attributes, "training");
    term->in_training_mode = mode && mode->kind == VALUE_BOOL && mode->integer;
    if (term->in_training_mode)
        PUSH(py->arena, training->training_forwards, term);
    FOR_EACH (source, training->sources) {
        const Unknown *doubt = py_doubt(py, 0);
        bool is_looped = training->pass && training->pass->source == source;
        bool is_listed = doubt && (doubt->sources & source->bit); // as in a comprehension
        if (!(sources & source->bit) || (!is_looped && !is_listed))
            continue;
        if (is_looped)
            PUSH(py->arena, source->forwards, term);
        else
            source->merit = source->merit ? source->merit : MERIT_PASSED;
        if (term->in_training_mode && !source->forgot_eval.file)
            source->forgot_eval = py->at.span;
    }
}

static bool is_torch_name(const Unknown *callee) {
    return callee->is_name && !strncmp(callee->name, "torch.", strlen("torch."));
}

// A library's function may change a tensor that it is given.
static void suspect_call(Python *py, const Operation *call, const Contents *contents) {
    const Unknown *callee = call->first.unknown;
    ValueList targets = {0};
    FOR_EACH (argument, call->arguments)
        if (argument.name ? !strcmp(argument.name, "out")
                          : !targets.count && is_one_of(callee->name, changers))
            PUSH(py->arena, targets, argument.value);
    if (contents->terms.count && !torch_is_foreign(callee) && !py->host.is_harmless(py, callee))
        FOR_EACH (operand, contents->terms) {
            Unknown *given = NEW(py->arena, Unknown);
            given->term = operand;
            PUSH(py->arena, targets, UNKNOWN_VALUE(given));
        }
    FOR_EACH (target, targets)
        mutate(py, term_of(term_leaf(py, LEAF_NONE, 0)), target,
               arena_printf(py->arena,
                            "gradcc cannot follow %s, which may change the tensor that it is "
                            "given; give it a clone(), or call it after the update",
                            callee->name));
}

static bool record_call(Python *py, const Operation *call, Value *result) {
    Value callee = call->first, module = called_module(py, callee);
    const char *name = callee_name(py, callee);
    Value *kind = callee.kind == VALUE_NATIVE || callee.kind == VALUE_CLASS
                      ? dict_find(py, training_of(py)->deferred, INT_VALUE(callee.integer))
                      : NULL;
    if (!kind && is_none(module) && !is_unknown(callee))
        return false;
    Contents contents = survey(py, call);
    bool has_term = contents.terms.count > 0, defers;
    if (term_of(callee))
        defers = true;
    else if (is_unknown(callee) && is_one_of(callee.unknown->name, number_tests))
        defers = has_term && callee.unknown->is_name;
    else if (is_unknown(callee))
        defers = is_torch_name(callee.unknown) && !contents.has_module &&
                 (has_term || (contents.has_tensor && defers_tensors(py))) &&
                 !py->host.is_harmless(py, callee.unknown);
    else if (kind && !kind->integer) // a function of Python's own
        defers =
            (has_term || (contents.has_tensor && defers_tensors(py) && !strcmp(name, "abs"))) &&
            call->arguments.count && !is_sequence(call->arguments.items[0].value);
    else
        defers =
            has_term || (defers_tensors(py) && !contents.has_module && !is_one_of(name, queries));
    if (!defers && is_unknown(callee))
        suspect_call(py, call, &contents);
    if (!defers)
        return false;
    if (term_of(callee) && is_one_of(name, "register_hook"))
        training_object(
            py, py_failure(py, py->at.span, "a hook may change the gradients; remove the call"));
    if (term_of(callee) && !strcmp(name, "requires_grad_")) { // a batch's gradient is never used
        *result = term_of(callee)->operation.first;
        return true;
    }
    *result = record(py, call, &contents);
    if (!is_none(module))
        note_forward(py, term_of(*result), module, contents.sources);
    else if (strstr(name, "rand") && !has_updated(training_of(py)))
        torch_lose_generator(py, result->unknown);
    return true;
}

static bool is_operand(Python *py, Value value) {
    return is_unknown(value)
               ? value.unknown->alias != ALIAS_OBJECT
               : is_number(value) || value.kind == VALUE_SYMBOL || tensor_data(py, value) != NULL;
}

// No tensor is None; but an attribute of one may be.
static bool compare_with_none(const Operation *operation, Value *result) {
    const Term *term = term_of(operation->first);
    if (!term || !is_none(operation->second) ||
        (operation->op != COMPARE_IS && operation->op != COMPARE_IS_NOT) ||
        (!term->leaf &&
         (term->operation.kind == OPERATION_ATTRIBUTE || term->operation.kind == OPERATION_ITEM)))
        return false;
    *result = BOOL_VALUE(operation->op == COMPARE_IS_NOT);
    return true;
}

bool term_record(Python *py, const Operation *operation, Value *result) {
    if (operation->kind == OPERATION_CALL)
        return record_call(py, operation, result);
    Value a = operation->first, b = operation->second;
    bool is_stored = defers_tensors(py) && tensor_data(py, a), defers;
    switch (operation->kind) {
    case OPERATION_ATTRIBUTE:
        defers = term_of(a) || (is_stored && !is_one_of(b.text, queries) && b.text[0] != '_');
        break;
    case OPERATION_STORE:
        if (b.kind == VALUE_STR && !strcmp(b.text, "requires_grad"))
            return term_of(a) != NULL;
        if (is_stored && b.kind == VALUE_STR && !strcmp(b.text, "grad")) {
            change_stored(py, a, true);
            return true;
        }
        defers = term_of(a) || is_stored;
        break;
    case OPERATION_ITEM:
        defers = term_of(a) || is_stored;
        break;
    case OPERATION_NOT:
    case OPERATION_AND:
    case OPERATION_OR:
        defers = survey(py, operation).terms.count > 0 &&
                 py_unknown_among(py, py_unknown(py, "%s", ""), a).unknown->alias != ALIAS_OBJECT;
        break;
    default:
        if (operation->kind == OPERATION_COMPARE && compare_with_none(operation, result))
            return true;
        if (operation->kind == OPERATION_COMPARE && operation->op >= COMPARE_IS &&
            operation->op <= COMPARE_IS_NOT)
            return false;
        defers =
            is_operand(py, a) &&
            (is_operand(py, b) || (operation->kind == OPERATION_COMPARE && is_sequence(b))) &&
            (is_stored || (defers_tensors(py) && tensor_data(py, b)) || term_of(a) || term_of(b) ||
             (is_unknown(a) && a.unknown->sources) || (is_unknown(b) && b.unknown->sources));
    }
    if (defers) {
        Contents contents = survey(py, operation);
        *result = record(py, operation, &contents);
    }
    return defers;
}

static void defer_function(Python *py, Value function, bool is_torch) {
    dict_set(py, training_of(py)->deferred, INT_VALUE(function.integer), BOOL_VALUE(is_torch));
}

void terms_install(Python *py) {
    static const char *const modules[] = {"torch", "torch.nn.functional", "torch.linalg", "math"};
    static const char setup[] = "manual_seed compile";
    training_of(py)->deferred = py_dict(py);
    for (int at = 0; at < COUNT_OF(modules); at++)
        FOR_EACH_ENTRY(entry, py_native_module(py, modules[at]))
    if (entry.value.kind == VALUE_NATIVE && !is_one_of(entry.key.text, setup))
        defer_function(py, entry.value, strcmp(modules[at], "math") != 0);
    defer_function(py, CLASS_VALUE(torch_of(py)->tensor), true);
    FOR_EACH_ENTRY(entry, py->builtins)
    if (is_one_of(entry.key.text, "len int float abs round min max pow"))
        defer_function(py, entry.value, false);
}
