// Scopes, assignment, and the statements that do not branch.
#include "frontend/python/python.h"

#include <string.h>

Scope *py_scope(Python *py, ScopeKind kind, Scope *parent) {
    Scope *scope = NEW(py->arena, Scope);
    scope->kind = kind;
    scope->parent = parent;
    scope->names = py_dict(py);
    return scope;
}

Scope *py_module_scope(Scope *scope) {
    while (scope->parent)
        scope = scope->parent;
    return scope;
}

static bool is_listed(NameList names, const char *name) {
    FOR_EACH (listed, names)
        if (!strcmp(listed, name))
            return true;
    return false;
}

const char *py_mangled(Python *py, const char *name) {
    if (strncmp(name, "__", 2) != 0 || !strcmp(name + strlen(name) - 2, "__"))
        return name;
    for (const Scope *scope = py->at.scope; scope; scope = scope->parent)
        if (scope->class_name)
            return arena_printf(py->arena, "_%s%s",
                                scope->class_name + strspn(scope->class_name, "_"), name);
    return name;
}

Value py_load(Python *py, const char *name) {
    Scope *module = py_module_scope(py->at.scope);
    for (Scope *scope = py->at.scope; scope; scope = scope->parent) {
        if (is_listed(scope->globals, name))
            scope = module;
        if (scope->kind == SCOPE_CLASS && scope != py->at.scope)
            continue;
        Value *found =
            dict_find_name(py, scope->names, scope->class_name ? py_mangled(py, name) : name);
        if (found && py->at.reads && scope->names->object.birth <= py->at.reads->birth)
            PUSH(py->arena, py->at.reads->names, (NameRead){scope->names, name});
        if (found)
            return scope->names->object.lost ? UNKNOWN_VALUE(scope->names->object.lost) : *found;
    }
    Value *builtin = dict_find_name(py, py->builtins, name);
    if (builtin)
        return *builtin;
    if (module->wildcard)
        return py_unknown_attribute(py, module->wildcard, name);
    py_raise(py, "NameError", "name '%s' is not defined", name);
}

static Scope *owning_scope(Python *py, Scope *scope, const char *name) {
    if (is_listed(scope->globals, name))
        return py_module_scope(scope);
    if (!is_listed(scope->nonlocals, name))
        return scope;
    for (Scope *outer = scope->parent; outer; outer = outer->parent)
        if (outer->kind == SCOPE_FUNCTION && dict_find_name(py, outer->names, name))
            return outer;
    py_refuse(py, "nonlocal '%s' has no value yet; assign it first in the outer function", name);
}

// A pinned name has its value whichever way a branch went, so the store is not logged.
static bool store_pinned(Python *py, Scope *scope, const char *name) {
    Value value;
    if (scope != py->main || !py->bindings.pinned || !py->bindings.pinned(py, name, &value))
        return false;
    py_define(py, scope->names, name, value);
    return true;
}

void py_store(Python *py, Scope *scope, const char *name, Value value) {
    scope = owning_scope(py, scope, name);
    if (store_pinned(py, scope, name))
        return;
    if (scope == py->main && py->bindings.stored)
        value = py->bindings.stored(py, name, value);
    py_set_name(py, scope->names, scope->class_name ? py_mangled(py, name) : name, value);
}

static void assign_each(Python *py, ExprList targets, Value source) {
    int star = -1;
    for (int at = 0; at < targets.count; at++)
        if (targets.items[at]->kind == EXPR_STARRED)
            star = at;
    if (is_unknown(source) && source.unknown->term && star < 0) {
        for (int at = 0; at < targets.count; at++)
            py_assign(py, targets.items[at], py_get_item(py, source, INT_VALUE(at)));
        return;
    }
    Value all = PY_CALL(py, CLASS_VALUE(py->types[VALUE_TUPLE]), source);
    if (is_unknown(all)) {
        FOR_EACH (target, targets)
            py_assign(py, target->kind == EXPR_STARRED ? target->value : target, all);
        return;
    }
    ValueList values = all.list->values;
    int extra = values.count - targets.count;
    if (star < 0 ? extra != 0 : extra < -1)
        py_raise(py, "ValueError", "%s values to unpack (expected %d, got %d)",
                 extra < 0 ? "not enough" : "too many", targets.count - (star >= 0), values.count);
    for (int at = 0; at < targets.count; at++)
        if (at == star)
            py_assign(py, targets.items[at]->value,
                      py_sequence(py, VALUE_LIST, extra < 0 ? NULL : values.items + at, extra + 1));
        else
            py_assign(py, targets.items[at], values.items[at > star ? at + extra : at]);
}

// A name, attribute or subscript whose operands are evaluated.
typedef struct {
    const Expr *target;
    Value object, index;
    const char *attribute;
} Place;

static Place locate(Python *py, const Expr *target) {
    Place place = {.target = target};
    if (target->kind == EXPR_ATTRIBUTE) {
        place.object = py_evaluate(py, target->attribute.object);
        place.attribute = py_mangled(py, target->attribute.name);
    }
    if (target->kind == EXPR_SUBSCRIPT) {
        place.object = py_evaluate(py, target->subscript.object);
        place.index = py_evaluate(py, target->subscript.index);
    }
    py->at.span = target->span;
    return place;
}

// Such a store is logged as a name's is, so that doubt about it spares the dict's other entries.
static bool replaces_entry(Python *py, Place place) {
    Value dict = py_current(place.object), key = place.index;
    return dict.kind == VALUE_DICT && dict.object->type == py->types[VALUE_DICT] &&
           key.kind == VALUE_STR && strlen(key.text) == (size_t)key.length &&
           dict_find(py, dict.dict, key);
}

static void store_at(Python *py, Place place, Value value) {
    Value part = place.attribute ? py_str(place.attribute) : NONE;
    if (!is_none(place.object) &&
        py_offer(py, (Operation){OPERATION_STORE, 0, place.object, part, {0}}, &part))
        return;
    if (place.target->kind == EXPR_NAME)
        py_store(py, py->at.scope, place.target->name, value);
    else if (replaces_entry(py, place))
        py_set_name(py, place.object.dict, place.index.text, value);
    else if (place.target->kind == EXPR_ATTRIBUTE)
        py_set_attribute(py, place.object, place.attribute, value);
    else if (place.target->kind == EXPR_SUBSCRIPT)
        py_set_item(py, place.object, place.index, value);
    else
        assign_each(py, place.target->items, value);
}

void py_assign(Python *py, const Expr *target, Value value) {
    store_at(py, locate(py, target), value);
}

static void execute_assignment(Python *py, Expr *const *targets, int count, const Expr *source) {
    if (count == 1 && targets[0]->kind == EXPR_NAME &&
        store_pinned(py, py->at.scope, targets[0]->name))
        return;
    Value value = py_evaluate(py, source);
    for (int at = 0; at < count; at++)
        py_assign(py, targets[at], value);
}

static void execute_augmented(Python *py, const Stmt *stmt) {
    const Expr *target = stmt->aug_assign.target;
    Place place = locate(py, target);
    Value before = target->kind == EXPR_NAME ? py_load(py, target->name)
                   : target->kind == EXPR_ATTRIBUTE
                       ? py_get_attribute(py, place.object, place.attribute)
                       : py_get_item(py, place.object, place.index);
    Value operand = py_evaluate(py, stmt->aug_assign.value);
    py->at.span = stmt->aug_assign.op_span;
    Operation change = {OPERATION_IN_PLACE, stmt->aug_assign.op, py_current(before), operand, {0}};
    Value after;
    if (!py_offer(py, change, &after))
        after = py_in_place(py, stmt->aug_assign.op, change.first, operand);
    store_at(py, place, after);
}

static void execute_delete(Python *py, ExprList targets) {
    FOR_EACH (target, targets) {
        Place place = locate(py, target);
        if (target->kind == EXPR_ATTRIBUTE)
            py_delete_attribute(py, place.object, place.attribute);
        else if (target->kind == EXPR_SUBSCRIPT)
            py_delete_item(py, place.object, place.index);
        else if (target->kind != EXPR_NAME)
            execute_delete(py, target->items);
        else if (!py_remove_name(py, owning_scope(py, py->at.scope, target->name)->names,
                                 target->name))
            py_raise(py, "NameError", "name '%s' is not defined", target->name);
    }
}

static _Noreturn void execute_raise(Python *py, const Stmt *stmt) {
    if (!stmt->raise.exception && py->at.handling)
        py_throw(py, py->at.handling);
    if (!stmt->raise.exception)
        py_raise(py, "RuntimeError", "no active exception to raise again");
    Value exception = py_evaluate(py, stmt->raise.exception);
    if (exception.kind == VALUE_CLASS)
        exception = py_call_values(py, exception, NULL, 0);
    if (is_unknown(exception))
        py_raise(py, "Exception", "the file raises an exception here");
    if (!py_is_instance(exception, dict_find_name(py, py->builtins, "BaseException")->type))
        py_raise(py, "TypeError", "exceptions must derive from BaseException");
    py_raise_value(py, exception);
}

// An assertion that cannot be decided is taken to hold: if it did not, nothing would be trained.
static void execute_assert(Python *py, const Stmt *stmt) {
    bool holds, was_asserting = py->at.asserting;
    py->at.asserting = true;
    const Unknown *unknown = py_decide(py, py_evaluate(py, stmt->assertion.test), &holds);
    py->at.asserting = was_asserting;
    if (unknown || holds)
        return;
    Value message = stmt->assertion.message ? py_evaluate(py, stmt->assertion.message) : NONE;
    py_raise_value(py, py_call_values(py, *dict_find_name(py, py->builtins, "AssertionError"),
                                      &message, stmt->assertion.message ? 1 : 0));
}

static Value define_class(Python *py, const Stmt *stmt) {
    ArgumentList bases = {0};
    py_evaluate_arguments(py, &stmt->class_def.bases, &bases);
    Scope *outer = py->at.scope, *body = py_scope(py, SCOPE_CLASS, outer);
    body->class_name = stmt->class_def.name;
    py_define(py, body->names, "__module__", py_load(py, "__name__"));
    py->at.scope = body;
    py_execute(py, stmt->class_def.body);
    py->at.scope = outer;
    py->at.span = stmt->class_def.name_span;
    return py_make_class(py, stmt->class_def.name, bases, body);
}

static void execute_definition(Python *py, const Stmt *stmt) {
    bool is_class = stmt->kind == STMT_CLASS;
    const char *name = is_class ? stmt->class_def.name : stmt->function.name;
    ExprList decorators = is_class ? stmt->class_def.decorators : stmt->function.decorators;
    ValueList wrappers = {0};
    FOR_EACH (decorator, decorators)
        PUSH(py->arena, wrappers, py_evaluate(py, decorator));
    Value value = is_class ? define_class(py, stmt)
                           : py_make_function(py, name, stmt->function.parameters,
                                              (Function){.definition = stmt});
    for (int at = wrappers.count - 1; at >= 0; at--) {
        py->at.span = decorators.items[at]->span;
        value = PY_CALL(py, wrappers.items[at], value);
        // Calling it would run the file's own code, unseen.
        if (is_unknown(value) && !is_class)
            value = py_derived(py, value.unknown, ALIAS_OBJECT);
    }
    py_store(py, py->at.scope, name, value);
}

static Flow execute_statement(Python *py, const Stmt *stmt) {
    Scope *scope = py->at.scope;
    switch (stmt->kind) {
    case STMT_EXPR:
        py_evaluate(py, stmt->value);
        break;
    case STMT_ASSIGN:
        execute_assignment(py, stmt->assign.targets.items, stmt->assign.targets.count,
                           stmt->assign.value);
        break;
    case STMT_ANN_ASSIGN:
        if (scope->kind == SCOPE_CLASS && stmt->ann_assign.target->kind == EXPR_NAME)
            PUSH(py->arena, scope->annotated, stmt->ann_assign.target->name);
        if (stmt->ann_assign.value)
            execute_assignment(py, &stmt->ann_assign.target, 1, stmt->ann_assign.value);
        break;
    case STMT_AUG_ASSIGN:
        execute_augmented(py, stmt);
        break;
    case STMT_TYPE_ALIAS:
        py_store(py, scope, stmt->type_alias.name,
                 UNKNOWN_VALUE(py_unknown(py, "a type alias has no value here")));
        break;
    case STMT_DELETE:
        execute_delete(py, stmt->targets);
        break;
    case STMT_RETURN: {
        Value result = stmt->value ? py_evaluate(py, stmt->value) : NONE;
        // Keeps every candidate where an earlier return may have been the real one.
        scope->result =
            py_doubt(py, scope->names->object.birth) ? PY_TUPLE(py, scope->result, result) : result;
        scope->last_jump = stmt->span;
        return FLOW_RETURN;
    }
    case STMT_RAISE:
        execute_raise(py, stmt);
    case STMT_ASSERT:
        execute_assert(py, stmt);
        break;
    case STMT_IMPORT:
    case STMT_IMPORT_FROM:
        py_import(py, stmt);
        break;
    case STMT_GLOBAL:
    case STMT_NONLOCAL:
        FOR_EACH (name, stmt->names) {
            NameList *names = stmt->kind == STMT_GLOBAL ? &scope->globals : &scope->nonlocals;
            if (!is_listed(*names, name))
                PUSH(py->arena, *names, name);
        }
        break;
    case STMT_PASS:
        break;
    case STMT_BREAK:
    case STMT_CONTINUE:
        scope->last_jump = stmt->span;
        return stmt->kind == STMT_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
    case STMT_FUNCTION:
    case STMT_CLASS:
        execute_definition(py, stmt);
        break;
    default:
        return py_execute_compound(py, stmt);
    }
    return FLOW_NEXT;
}

typedef struct {
    const Stmt *stmt;
    Flow flow;
} Attempt;

static void attempt_statement(Python *py, void *argument) {
    Attempt *attempt = argument;
    attempt->flow = execute_statement(py, attempt->stmt);
}

static Flow execute_or_pass_over(Python *py, const Stmt *stmt) {
    Attempt attempt = {stmt, FLOW_NEXT};
    Failure *failure = py_attempt(py, attempt_statement, &attempt);
    if (failure && !py->host.pass_over(py, stmt, failure))
        py_throw(py, failure);
    if (failure && stmt->kind == STMT_RETURN) {
        py->at.scope->result = UNKNOWN_VALUE(py_unknown(py, "%s", failure->message));
        return FLOW_RETURN;
    }
    return attempt.flow;
}

Flow py_execute(Python *py, StmtList block) {
    Span outer = py->at.span;
    Flow flow = FLOW_NEXT;
    for (int at = 0; at < block.count && flow == FLOW_NEXT; at++) {
        py->at.span = block.items[at]->span;
        py_enter(py);
        flow = py->host.pass_over ? execute_or_pass_over(py, block.items[at])
                                  : execute_statement(py, block.items[at]);
        py_leave(py);
    }
    py->at.span = outer;
    return flow;
}

void py_visit_statements(const Stmt *stmt, bool into_definitions,
                         void (*visit)(const Stmt *, void *), void *argument) {
#define VISIT(block)                                                                               \
    FOR_EACH (inner, block)                                                                        \
    py_visit_statements(inner, into_definitions, visit, argument)
    visit(stmt, argument);
    if (into_definitions && stmt->kind == STMT_FUNCTION) {
        VISIT(stmt->function.body);
    } else if (into_definitions && stmt->kind == STMT_CLASS) {
        VISIT(stmt->class_def.body);
    } else if (stmt->kind == STMT_IF || stmt->kind == STMT_WHILE) {
        VISIT(stmt->branch.body);
        VISIT(stmt->branch.orelse);
    } else if (stmt->kind == STMT_FOR) {
        VISIT(stmt->for_loop.body);
        VISIT(stmt->for_loop.orelse);
    } else if (stmt->kind == STMT_WITH) {
        VISIT(stmt->with.body);
    } else if (stmt->kind == STMT_TRY) {
        VISIT(stmt->try_block.body);
        FOR_EACH (handler, stmt->try_block.handlers)
            VISIT(handler.body);
        VISIT(stmt->try_block.orelse);
        VISIT(stmt->try_block.finally);
    } else if (stmt->kind == STMT_MATCH) {
        FOR_EACH (branch, stmt->match.cases)
            VISIT(branch.body);
    }
#undef VISIT
}
