// Values that cannot be computed, and code that may or may not run.
//
// Both arms of a branch on an unknown are run, each in a region that logs what it changes; when the
// region closes, those names and containers become unknown. A guarded object (the model, the
// optimizer, the data) never becomes unknown silently: what may change one unseen is refused.
#include "frontend/python/python.h"

#include <string.h>

typedef struct {
    Value container;
    const char *name; // in that namespace; null if the container changed as a whole
    Value before;
    bool existed;
} Change;

struct Region {
    Region *outer;
    int64_t birth;
    Doubt doubt;
    bool doubtful;
    LIST(Change) changes;
};

Unknown *py_unknown(Python *py, const char *format, ...) {
    Unknown *unknown = NEW(py->arena, Unknown);
    va_list arguments;
    va_start(arguments, format);
    unknown->reason = arena_vprintf(py->arena, format, arguments);
    va_end(arguments);
    unknown->span = py->at.span;
    unknown->name = unknown->attribute = "";
    return unknown;
}

Value py_unknown_name(Python *py, const char *name, bool unsupported) {
    Unknown *unknown =
        unsupported
            ? py_unknown(py, "%s is not supported; docs/supported.md lists what to use", name)
            : py_unknown(py, "gradcc cannot compute %s; write the value out, or give it with --set",
                         name);
    const char *dot = strrchr(name, '.');
    unknown->name = name;
    unknown->attribute = dot ? dot + 1 : name;
    unknown->is_name = true;
    unknown->unsupported = unsupported;
    return UNKNOWN_VALUE(unknown);
}

static Unknown *derive(Python *py, const Unknown *unknown, AliasLevel alias) {
    Unknown *derived = NEW(py->arena, Unknown);
    *derived = *unknown;
    derived->is_name = false;
    derived->attribute = "";
    derived->alias = alias;
    derived->term = NULL;
    return derived;
}

Value py_derived(Python *py, const Unknown *unknown, AliasLevel alias) {
    return UNKNOWN_VALUE(derive(py, unknown, alias));
}

Value py_unknown_attribute(Python *py, const Unknown *unknown, const char *name) {
    if (unknown->is_name)
        return py_unknown_name(py, arena_printf(py->arena, "%s.%s", unknown->name, name),
                               unknown->unsupported);
    Unknown *derived = derive(py, unknown, unknown->alias);
    derived->attribute = name;
    return UNKNOWN_VALUE(derived);
}

// What some values give access to.
typedef struct {
    const char *guarded; // the first guarded object
    AliasLevel alias;
    unsigned sources;
    ValueList mutables;
} Reach;

static Reach reach(Python *py, ValueList pending) {
    Reach found = {0};
    int64_t search = ++py->searches;
    for (int at = 0; at < pending.count; at++) {
        Value value = pending.items[at];
        py_spend(py, 1);
        if (is_unknown(value) && value.unknown->alias > found.alias)
            found.alias = value.unknown->alias;
        if (is_unknown(py_current(value)))
            found.sources |= py_current(value).unknown->sources;
        if (value.kind == VALUE_VIEW)
            PUSH(py->arena, pending, DICT_VALUE(value.view->dict));
        if (value.kind == VALUE_BOUND)
            FOR_EACH (argument, value.bound->arguments)
                PUSH(py->arena, pending, argument.value);
        if (!is_object(value) || value.kind == VALUE_CLASS || value.object->visited == search ||
            value.object->type == py->module_type || value.object->type->immutable)
            continue;
        value.object->visited = search;
        if (value.kind == VALUE_INSTANCE && value.instance->guarded) {
            found.guarded = found.guarded ? found.guarded : value.instance->guarded;
            found.alias = ALIAS_OBJECT;
            continue;
        }
        if (value.kind != VALUE_TUPLE && value.kind != VALUE_SLICE)
            PUSH(py->arena, found.mutables, value);
        if (is_sequence(value)) {
            FOR_EACH (item, value.list->values)
                PUSH(py->arena, pending, item);
        } else if (value.kind == VALUE_ITERATOR) {
            PUSH(py->arena, pending, value.iterator->source);
        } else if (value.kind != VALUE_SLICE) {
            Dict *dict = value.kind == VALUE_INSTANCE ? value.instance->attributes : value.dict;
            FOR_EACH_ENTRY(entry, dict) {
                PUSH(py->arena, pending, entry.key);
                PUSH(py->arena, pending, entry.value);
            }
        }
    }
    return found;
}

Value py_unknown_among(Python *py, const Unknown *unknown, Value candidate) {
    ValueList candidates = {0};
    PUSH(py->arena, candidates, candidate);
    PUSH(py->arena, candidates, UNKNOWN_VALUE(unknown));
    Reach found = reach(py, candidates);
    Unknown *among = derive(py, unknown, found.alias);
    among->sources = found.sources;
    return UNKNOWN_VALUE(among);
}

bool py_is_distinct(const Python *py, Value value) {
    return is_unknown(value) && py->host.is_distinct && py->host.is_distinct(value.unknown);
}

void py_unfollowed(Python *py, const Unknown *unknown) {
    py->unfollowed++;
    py->last_unfollowed = unknown;
}

void py_change_unknown(Python *py, const Unknown *unknown) {
    if (unknown->alias == ALIAS_NOTHING)
        return;
    Failure *failure = py_failure(py, py->at.span,
                                  "this may change the model or its training in a way that gradcc "
                                  "cannot follow; remove it");
    py_note(py, failure, unknown->span, "%s", unknown->reason);
    py_throw(py, failure);
}

bool py_names_in_place_operation(const char *name) {
    size_t length = strlen(name);
    return length > 1 && name[length - 1] == '_' && name[length - 2] != '_';
}

Value py_call_unknown(Python *py, const Unknown *callee, ArgumentList arguments) {
    if (callee->is_name)
        callee = py_unknown_name(py, callee->name, callee->unsupported).unknown; // as of this call
    py_unfollowed(py, callee);
    ValueList values = {0};
    FOR_EACH (argument, arguments)
        PUSH(py->arena, values, argument.value);
    Reach given = reach(py, values);
    Unknown *result = derive(py, callee, ALIAS_NOTHING);
    result->sources |= given.sources;
    if (py->host.is_harmless && py->host.is_harmless(py, callee) && callee->alias == ALIAS_NOTHING)
        return UNKNOWN_VALUE(result);

    if (given.guarded && callee->is_name && !callee->unsupported)
        py_refuse(py,
                  "gradcc cannot follow %s, which receives %s and may change it; remove the call",
                  callee->name, given.guarded);
    if (given.guarded) {
        py->at.lazy = false;
        py_depend(py, callee);
    }
    bool in_place = py_names_in_place_operation(callee->attribute);
    if (callee->alias == ALIAS_OBJECT || in_place)
        py_change_unknown(py, callee);
    if (given.alias == ALIAS_OBJECT || in_place)
        py_change_unknown(py, derive(py, callee, given.alias));
    if (given.mutables.count) {
        Unknown *changed =
            py_unknown(py, "gradcc cannot follow this call, which may change what it "
                           "is given; give it a copy");
        FOR_EACH (value, given.mutables)
            value.object->lost = changed;
    }
    result->alias = callee->alias > given.alias ? callee->alias : given.alias;
    return UNKNOWN_VALUE(result);
}

void py_depend(Python *py, const Unknown *unknown) {
    Failure *failure = py_failure(py, unknown->span, "%s", unknown->reason);
    failure->unknown = unknown;
    Span use = py->at.span;
    if (py->at.lazy)
        failure->kind = FAILURE_UNKNOWN;
    else if (!unknown->span.file)
        failure->span = use;
    else if (use.file &&
             (use.file != unknown->span.file || span_line(use) != span_line(unknown->span)))
        py_note(py, failure, use, "the value is needed here");
    py_throw(py, failure);
}

Value py_current(Value value) {
    return is_object(value) && value.object->lost ? UNKNOWN_VALUE(value.object->lost) : value;
}

Value py_concrete(Python *py, Value value) {
    return value.kind == VALUE_SYMBOL ? py->host.resolve(py, value.symbol) : py_current(value);
}

Value py_known(Python *py, Value value) {
    value = py_concrete(py, value);
    if (is_unknown(value))
        py_depend(py, value.unknown);
    return value;
}

const Unknown *py_lazily(Python *py, void (*work)(Python *, void *), void *argument) {
    bool was_lazy = py->at.lazy;
    py->at.lazy = true;
    Failure *failure = py_attempt(py, work, argument);
    py->at.lazy = was_lazy;
    if (failure && failure->kind != FAILURE_UNKNOWN)
        py_throw(py, failure);
    return failure ? failure->unknown : NULL;
}

void py_open_region(Python *py, const Unknown *cause, bool doubtful) {
    Region *region = NEW(py->arena, Region);
    *region = (Region){py->at.region, ++py->births, {.cause = cause}, doubtful, {0}};
    py->at.region = region;
}

void py_explain_doubt(Python *py, Doubt doubt) {
    doubt.cause = py->at.region->doubt.cause;
    py->at.region->doubt = doubt;
}

static void log_change(Python *py, Change change) {
    Region *region = py->at.region;
    if (region && change.container.object->birth < region->birth)
        PUSH(py->arena, region->changes, change);
}

void py_changing(Python *py, Value container) {
    if (is_object(container))
        log_change(py, (Change){.container = container});
}

void py_lose(Python *py, Value container, const Unknown *cause) {
    if (is_object(container) && !container.object->lost)
        container.object->lost = py_unknown_among(py, cause, container).unknown;
}

static void log_name(Python *py, Dict *names, const char *name) {
    if (!py->at.region)
        return;
    Value *before = dict_find_name(py, names, name);
    log_change(py, (Change){DICT_VALUE(names), name, before ? *before : NONE, before != NULL});
}

void py_set_name(Python *py, Dict *names, const char *name, Value value) {
    log_name(py, names, name);
    dict_set(py, names, py_str(name), value);
}

bool py_remove_name(Python *py, Dict *names, const char *name) {
    log_name(py, names, name);
    return dict_remove(py, names, py_str(name));
}

static bool forget(Python *py, Change change, const Unknown *cause) {
    if (!change.name) {
        bool was_known = !change.container.object->lost;
        py_lose(py, change.container, cause);
        return was_known;
    }
    Value *now = dict_find_name(py, change.container.dict, change.name);
    if (now ? change.existed && py_identical(*now, change.before) : !change.existed)
        return false;
    Value either = PY_TUPLE(py, change.before, now ? *now : NONE);
    Value merged = py_unknown_among(py, cause, either);
    log_change(py, change); // for the region around this one
    py_define(py, change.container.dict, change.name, merged);
    const Unknown *before = is_unknown(change.before) ? change.before.unknown : NULL;
    return !before || before->term || before->is_name || before->alias != merged.unknown->alias ||
           before->sources != merged.unknown->sources;
}

static bool is_first_change(Python *py, Dict *seen, Change change) {
    Value key = PY_TUPLE(py, INT_VALUE(change.container.object->birth), py_str(change.name));
    int count = seen->count;
    dict_set(py, seen, key, NONE);
    return seen->count > count;
}

bool py_close_regions(Python *py, const Region *down_to) {
    bool changed = false;
    while (py->at.region && py->at.region != down_to) {
        Region *region = py->at.region;
        py->at.region = region->outer;
        // Only a name's first change tells what it held before the region.
        Dict *seen = region->changes.count ? py_dict(py) : NULL;
        FOR_EACH (change, region->changes)
            if (!change.name || is_first_change(py, seen, change))
                changed |= forget(py, change, region->doubt.cause);
    }
    return changed;
}

const Unknown *py_doubt(const Python *py, int64_t birth) {
    for (Region *region = py->at.region; region && region->birth > birth; region = region->outer)
        if (region->doubtful)
            return region->doubt.cause;
    return NULL;
}

DoubtList py_doubts(Python *py, int64_t birth) {
    DoubtList doubts = {0};
    for (Region *region = py->at.region; region && region->birth > birth; region = region->outer)
        if (region->doubtful)
            PUSH(py->arena, doubts, region->doubt);
    return doubts;
}

void py_speculate(Python *py, const Unknown *cause, void (*work)(Python *, void *),
                  void *argument) {
    if (py->at.certain) {
        Failure *failure = py_failure(py, py->at.span,
                                      "a branch or loop on a value that is known only when the "
                                      "model runs cannot be compiled; make it unconditional");
        py_note(py, failure, cause->span, "%s", cause->reason);
        py_throw(py, failure);
    }
    py_unfollowed(py, cause);
    Context before = py->at;
    py_open_region(py, derive(py, cause, ALIAS_NOTHING), true);
    Failure *failure = py_attempt(py, work, argument);
    if (failure && failure->kind != FAILURE_EXCEPTION)
        py_throw(py, failure);
    if (failure && py->host.dismiss)
        py->host.dismiss(py, failure);
    py_close_regions(py, before.region);
    py->at.span = before.span;
}
