// Calling: one argument binder serves Python functions and natives alike.
#include "frontend/python/packaged.h"
#include "frontend/syntax/parser.h"

#include <string.h>

Value py_call_plainly(Python *py, Value callee, ArgumentList arguments);

static int find_parameter(ParameterList parameters, ParameterKind kind, const char *name) {
    for (int at = 0; at < parameters.count; at++)
        if (parameters.items[at].kind == kind &&
            (!name || !strcmp(parameters.items[at].name, name)))
            return at;
    return -1;
}

typedef struct {
    Value *values;
    Span *spans;
    bool *filled;
} Binding;

static void fill(Binding *binding, int at, Argument argument) {
    binding->values[at] = argument.value;
    binding->filled[at] = true;
    if (argument.span.file)
        binding->spans[at] = argument.span;
}

static void bind_keyword(Python *py, const Signature *signature, Binding *binding,
                         Argument argument) {
    ParameterList parameters = signature->parameters;
    int at = find_parameter(parameters, PARAMETER_ORDINARY, argument.name);
    if (at < 0)
        at = find_parameter(parameters, PARAMETER_KEYWORD_ONLY, argument.name);
    int rest = find_parameter(parameters, PARAMETER_VAR_KEYWORD, NULL);
    bool repeated =
        at >= 0 ? binding->filled[at]
                : rest >= 0 && dict_find_name(py, binding->values[rest].dict, argument.name);
    if (repeated || (at < 0 && rest < 0)) {
        py->at.span = argument.span.file ? argument.span : py->at.span;
        py_raise(py, "TypeError", "%s() got %s argument '%s'", signature->name,
                 repeated ? "multiple values for" : "an unexpected keyword", argument.name);
    }
    if (at >= 0)
        fill(binding, at, argument);
    else
        dict_set(py, binding->values[rest].dict, py_str(argument.name), argument.value);
}

static Binding bind_arguments(Python *py, const Signature *signature, ArgumentList arguments) {
    ParameterList parameters = signature->parameters;
    Binding binding = {NEW_ARRAY(py->arena, Value, parameters.count),
                       NEW_ARRAY(py->arena, Span, parameters.count),
                       NEW_ARRAY(py->arena, bool, parameters.count)};
    for (int at = 0; at < parameters.count; at++) {
        binding.spans[at] = py->at.span;
        if (parameters.items[at].kind == PARAMETER_VAR_POSITIONAL)
            fill(&binding, at, (Argument){.value = py_sequence(py, VALUE_TUPLE, NULL, 0)});
        if (parameters.items[at].kind == PARAMETER_VAR_KEYWORD)
            fill(&binding, at, (Argument){.value = DICT_VALUE(py_dict(py))});
    }
    int next = 0;
    FOR_EACH (argument, arguments) {
        if (argument.name)
            continue;
        if (next == parameters.count || parameters.items[next].kind > PARAMETER_VAR_POSITIONAL)
            py_raise(py, "TypeError", "%s() got too many positional arguments", signature->name);
        if (parameters.items[next].kind == PARAMETER_VAR_POSITIONAL) {
            py_append(py, binding.values[next], argument.value);
            argument.value = binding.values[next];
        }
        fill(&binding, next, argument);
        next += parameters.items[next].kind != PARAMETER_VAR_POSITIONAL;
    }
    FOR_EACH (argument, arguments)
        if (argument.name)
            bind_keyword(py, signature, &binding, argument);
    for (int at = 0; at < parameters.count; at++) {
        if (binding.filled[at])
            continue;
        if (!parameters.items[at].default_value)
            py_raise(py, "TypeError", "%s() is missing the argument '%s'", signature->name,
                     parameters.items[at].name);
        binding.values[at] = signature->defaults[at];
    }
    return binding;
}

static Signature make_signature(Python *py, const char *name, ParameterList parameters) {
    Signature signature = {name, parameters, NEW_ARRAY(py->arena, Value, parameters.count)};
    for (int at = 0; at < parameters.count; at++)
        if (parameters.items[at].default_value)
            signature.defaults[at] = py_evaluate(py, parameters.items[at].default_value);
    return signature;
}

Value py_make_function(Python *py, const char *name, ParameterList parameters, Function function) {
    Function *made = NEW(py->arena, Function);
    *made = function;
    made->signature = make_signature(py, name, parameters);
    made->closure = py->at.scope;
    return (Value){.kind = VALUE_FUNCTION, .function = made};
}

static Value run_function(Python *py, const Function *function, Scope *scope) {
    Context caller = py->at;
    if (++py->at.calls > MAX_CALL_DEPTH)
        py_exceed(py, "calls nest more than %d deep; is this recursion endless?", MAX_CALL_DEPTH);
    py->at.scope = scope;
    py->at.lazy = false;
    if (function->definition)
        py_execute(py, function->definition->function.body);
    else
        scope->result = py_evaluate(py, function->lambda_body);
    py_close_regions(py, caller.region);
    py->at = caller;
    return scope->may_have_returned ? py_unknown_among(py, scope->may_have_returned, scope->result)
                                    : scope->result;
}

typedef struct {
    const Function *function;
    Scope *scope;
} Generator;

// A generator's body cannot be paused, so it runs only for a caller that takes all its items.
static bool generator_next(Python *py, Iterator *self, Value *item) {
    (void)item;
    if (self->position)
        return false;
    py_refuse(py, "a generator function can only be run to its end; wrap the call in list()");
}

bool py_drain_generator(Python *py, Value value, ValueList *items) {
    if (value.kind != VALUE_ITERATOR || value.iterator->next != generator_next ||
        value.iterator->position)
        return false;
    py_changing(py, value);
    value.iterator->position = 1;
    Generator *generator = value.iterator->state;
    generator->scope->yielded = py_list(py);
    py_known(py, run_function(py, generator->function, generator->scope));
    *items = py_known(py, generator->scope->yielded).list->values;
    return true;
}

static Value call_function(Python *py, const Function *function, ArgumentList arguments) {
    if (function->definition && function->definition->is_async)
        py_refuse(py, "async functions are not supported; use a plain def");
    ParameterList parameters = function->signature.parameters;
    Binding binding = bind_arguments(py, &function->signature, arguments);
    Scope *scope = py_scope(py, SCOPE_FUNCTION, function->closure);
    for (int at = 0; at < parameters.count; at++)
        py_define(py, scope->names, parameters.items[at].name, binding.values[at]);
    if (parameters.count)
        scope->first_argument = binding.values[0];
    if (!function->definition || !function->definition->function.is_generator)
        return run_function(py, function, scope);
    Generator *generator = NEW(py->arena, Generator);
    *generator = (Generator){function, scope};
    Value iterator = py_iterator(py, generator_next, DICT_VALUE(scope->names));
    iterator.iterator->state = generator;
    return iterator;
}

typedef struct {
    Call call;
    Value result;
} NativeRun;

static void run_native(Python *py, void *argument) {
    NativeRun *run = argument;
    if (run->call.native->flags & NATIVE_MUTATOR)
        py_changing(py, py_known(py, run->call.values[0]));
    run->result = run->call.native->row->function(py, &run->call);
}

static Value call_native(Python *py, Native *native, ArgumentList arguments) {
    const NativeRow *row = native->row;
    if (!native->signature.defaults) {
        const char *text = arena_printf(py->arena, "lambda %s: 0", row->parameters);
        const Expr *lambda =
            parse_expression(py->session, source_from_text(py->session, row->name, text));
        native->signature = make_signature(py, row->name, lambda->lambda.parameters);
    }
    Signature signature = native->signature;
    if (!strcmp(row->name, "__init__") && arguments.count)
        signature.name = py_type_name(py, arguments.items[0].value);
    Binding binding = bind_arguments(py, &signature, arguments);
    NativeRun run = {{native, binding.values, binding.spans}, NONE};
    Context caller = py->at;
    if (native->flags & (NATIVE_PURE | NATIVE_MUTATOR)) {
        const Unknown *unknown = py_lazily(py, run_native, &run);
        if (unknown && (native->flags & NATIVE_MUTATOR)) {
            if (is_unknown(binding.values[0]))
                py_change_unknown(py, binding.values[0].unknown);
            py_lose(py, binding.values[0], unknown);
        }
        if (unknown)
            run.result = py_unknown_among(
                py, unknown,
                py_sequence(py, VALUE_TUPLE, binding.values, signature.parameters.count));
    } else {
        py->at.lazy = false;
        run_native(py, &run);
    }
    py->at.lazy = caller.lazy;
    py->at.span = caller.span;
    return run.result;
}

static Value call_bound(Python *py, const Bound *bound, ArgumentList arguments) {
    ArgumentList all = {0};
    FOR_EACH (argument, bound->arguments) {
        bool replaced = false;
        if (argument.name)
            FOR_EACH (given, arguments)
                replaced |= given.name && !strcmp(given.name, argument.name);
        if (!replaced)
            PUSH(py->arena, all, argument);
    }
    FOR_EACH (argument, arguments)
        PUSH(py->arena, all, argument);
    return py_call(py, bound->callee, all);
}

static Value instantiate(Python *py, Class *type, ArgumentList arguments) {
    if (!is_none(type->constructor))
        return py_call(py, type->constructor, arguments);
    const Dict *plain = py->types[VALUE_INSTANCE]->attributes;
    bool has_new = py_class_attribute(py, type, "__new__") != dict_find_name(py, plain, "__new__");
    Value self = has_new ? py_call(py,
                                   py_bind(py, py_get_attribute(py, CLASS_VALUE(type), "__new__"),
                                           CLASS_VALUE(type), false),
                                   arguments)
                         : py_instance(py, type);
    if (!py_is_instance(self, type))
        return self;
    const Value *init = py_class_attribute(py, self.object->type, "__init__");
    if (!has_new || init != dict_find_name(py, plain, "__init__"))
        py_call(py, py_bind(py, *init, self, false), arguments);
    if (self.kind == VALUE_INSTANCE)
        self.instance->finished = py->births;
    return self;
}

static Value dispatch(Python *py, Value callee, ArgumentList arguments) {
    switch (callee.kind) {
    case VALUE_FUNCTION:
        return call_function(py, callee.function, arguments);
    case VALUE_NATIVE:
        return call_native(py, callee.native, arguments);
    case VALUE_BOUND:
        return call_bound(py, callee.bound, arguments);
    case VALUE_CLASS:
        return instantiate(py, callee.type, arguments);
    case VALUE_UNKNOWN:
        return py_call_unknown(py, callee.unknown, arguments);
    default:
        if (!py_is_callable(py, callee))
            py_raise(py, "TypeError", "'%s' object is not callable", py_type_name(py, callee));
        return py_call(py, py_get_attribute(py, callee, "__call__"), arguments);
    }
}

Value py_call_plainly(Python *py, Value callee, ArgumentList arguments) {
    return py_enters_package(py, callee) ? py_call_package(py, dispatch, callee, arguments)
                                         : dispatch(py, callee, arguments);
}

Value py_call(Python *py, Value callee, ArgumentList arguments) {
    py_enter(py);
    Value result;
    callee = py_current(callee);
    if (!py_offer(py, (Operation){OPERATION_CALL, .first = callee, .arguments = arguments},
                  &result))
        result = py_call_plainly(py, callee, arguments);
    py_leave(py);
    return result;
}

bool py_is_callable(Python *py, Value value) {
    if (value.kind == VALUE_INSTANCE)
        return py_class_attribute(py, value.object->type, "__call__") != NULL;
    return value.kind == VALUE_FUNCTION || value.kind == VALUE_NATIVE ||
           value.kind == VALUE_BOUND || value.kind == VALUE_CLASS;
}

Value py_call_values(Python *py, Value callee, const Value *values, int count) {
    ArgumentList arguments = {0};
    for (int at = 0; at < count; at++)
        PUSH(py->arena, arguments, (Argument){.value = values[at]});
    return py_call(py, callee, arguments);
}

Value py_call_method(Python *py, Value self, const char *name, const Value *values, int count) {
    return py_call_values(py, py_get_attribute(py, self, name), values, count);
}

bool py_call_special(Python *py, Value self, const char *name, const Value *values, int count,
                     Value *result) {
    if (self.kind == VALUE_CLASS && !self.type->sealed) { // as __class_getitem__, for every name
        name = arena_printf(py->arena, "__class_%s", name + strspn(name, "_"));
        bool is_defined = py_class_attribute(py, self.type, name) != NULL;
        if (is_defined)
            *result = py_call_method(py, self, name, values, count);
        return is_defined;
    }
    bool may_define =
        self.kind == VALUE_INSTANCE || (self.kind == VALUE_DICT && !self.object->type->sealed);
    Value *method = may_define ? py_class_attribute(py, self.object->type, name) : NULL;
    if (method)
        *result = py_call_values(py, py_bind(py, *method, self, false), values, count);
    return method != NULL;
}

ArgumentList py_spread(Python *py, Value positional, Value keywords) {
    ArgumentList arguments = {0};
    FOR_EACH (value, positional.list->values)
        PUSH(py->arena, arguments, (Argument){.value = value});
    FOR_EACH_ENTRY(entry, keywords.dict)
    PUSH(py->arena, arguments, (Argument){.name = entry.key.text, .value = entry.value});
    return arguments;
}

Value py_bind(Python *py, Value callee, Value first, bool is_method) {
    Bound *bound = NEW(py->arena, Bound);
    *bound = (Bound){callee, {NEW(py->arena, Argument), 1, 1}, is_method};
    bound->arguments.items[0].value = first;
    return (Value){.kind = VALUE_BOUND, .bound = bound};
}

Value py_native(Python *py, const NativeRow *row, int flags) {
    Native *native = NEW(py->arena, Native);
    native->row = row;
    native->flags = flags;
    return (Value){.kind = VALUE_NATIVE, .native = native};
}

void py_define(Python *py, Dict *names, const char *name, Value value) {
    dict_set(py, names, py_str(name), value);
}

void py_define_rows(Python *py, Dict *names, const NativeRow *rows, int count, int flags) {
    for (int at = 0; at < count; at++)
        py_define(py, names, rows[at].name, py_native(py, &rows[at], flags));
}

Value native_first_argument(Python *py, const Call *call) {
    (void)py;
    return ARG(0);
}

Value native_constant(Python *py, const Call *call) {
    (void)py;
    return (Value){.kind = (ValueKind)VARIANT};
}

Argument py_argument(const Call *call, const char *name) {
    ParameterList parameters = call->native->signature.parameters;
    for (int at = 0; at < parameters.count; at++)
        if (!strcmp(parameters.items[at].name, name))
            return (Argument){name, ARG(at), call->spans[at]};
    return (Argument){0};
}

int64_t py_int(Python *py, Value value, const char *what) {
    py_call_special(py, py_current(value), "__index__", NULL, 0, &value);
    value = py_known(py, value);
    if (!is_integer(value))
        py_raise(py, "TypeError", "%s must be an integer, not %s", what, py_describe(py, value));
    return value.integer;
}

double py_float(Python *py, Value value, const char *what) {
    py_call_special(py, py_current(value), "__float__", NULL, 0, &value);
    value = py_known(py, value);
    if (!is_number(value))
        py_raise(py, "TypeError", "%s must be a number, not %s", what, py_describe(py, value));
    return number_of(value);
}

const char *py_text(Python *py, Value value, const char *what) {
    value = py_known(py, value);
    if (value.kind != VALUE_STR)
        py_raise(py, "TypeError", "%s must be a string, not %s", what, py_describe(py, value));
    py_spend(py, value.length / 256);
    if (strlen(value.text) != (size_t)value.length)
        py_depend(py, py_unknown(py, "%s holds a null character; remove it", what));
    return value.text;
}
