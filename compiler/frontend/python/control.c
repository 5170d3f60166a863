// The statements that branch: if, while, for, with, try and match.
#include "frontend/python/python.h"

typedef struct {
    StmtList body;
    const Expr *target; // optional: assigned `item` first
    Value item;
    Flow flow;
} Block;

static void run_block(Python *py, void *argument) {
    Block *block = argument;
    if (block->target)
        py_assign(py, block->target, block->item);
    block->flow = py_execute(py, block->body);
}

// After a jump that may have been taken, what follows may not run either.
static void continue_in_doubt(Python *py) {
    const Scope *scope = py->at.scope;
    const Unknown *cause =
        scope->may_have_returned ? scope->may_have_returned : scope->may_have_broken;
    if (cause)
        py_open_region(py, cause, true);
}

static void run_in_doubt(Python *py, const Unknown *cause, Block block) {
    py_speculate(py, cause, run_block, &block);
    if (block.flow == FLOW_RETURN)
        py->at.scope->may_have_returned = py_derived(py, cause, ALIAS_NOTHING).unknown;
    else if (block.flow != FLOW_NEXT)
        py->at.scope->may_have_broken = py_derived(py, cause, ALIAS_NOTHING).unknown;
}

static const Unknown *test(Python *py, const Expr *condition, bool *truth) {
    py->at.span = condition->span;
    return py_decide(py, py_evaluate(py, condition), truth);
}

static Flow execute_if(Python *py, const Stmt *stmt) {
    bool truth;
    const Unknown *unknown = test(py, stmt->branch.test, &truth);
    if (!unknown)
        return py_execute(py, truth ? stmt->branch.body : stmt->branch.orelse);
    run_in_doubt(py, unknown, (Block){.body = stmt->branch.body});
    run_in_doubt(py, unknown, (Block){.body = stmt->branch.orelse});
    continue_in_doubt(py);
    return FLOW_NEXT;
}

// Decides whether a loop goes round again. Returns the unknown that hides the answer, or null.
static const Unknown *next_round(Python *py, const Stmt *stmt, Walk *walk, bool *again) {
    if (stmt->kind == STMT_FOR) {
        py->at.span = stmt->for_loop.iterable->span;
        *again = py_walk(py, walk);
        return walk->unknown;
    }
    const Unknown *unknown = test(py, stmt->branch.test, again);
    if (unknown || !*again)
        return unknown;
    // Such a jump may be the loop's only way out.
    return py->at.scope->may_have_broken ? py->at.scope->may_have_broken
                                         : py->at.scope->may_have_returned;
}

static Flow execute_loop(Python *py, const Stmt *stmt) {
    bool is_for = stmt->kind == STMT_FOR;
    Walk walk = {.source = is_for ? py_evaluate(py, stmt->for_loop.iterable) : NONE};
    Block block = {.body = is_for ? stmt->for_loop.body : stmt->branch.body,
                   .target = is_for ? stmt->for_loop.target : NULL};
    Block orelse = {.body = is_for ? stmt->for_loop.orelse : stmt->branch.orelse};
    Scope *scope = py->at.scope;
    const Unknown *outer_break = scope->may_have_broken, *unknown;
    const Region *outer_region = py->at.region;
    scope->may_have_broken = NULL;

    bool again;
    while (!(unknown = next_round(py, stmt, &walk, &again)) && again) {
        block.item = walk.item;
        run_block(py, &block);
        py_close_regions(py, outer_region);
        if (block.flow == FLOW_BREAK || block.flow == FLOW_RETURN)
            break;
        continue_in_doubt(py);
    }
    // Two rounds stand for any number: the second sees all that the first changed as unknown.
    for (int round = 0; unknown && round < 2; round++)
        run_in_doubt(py, unknown, (Block){block.body, block.target, walk.item, FLOW_NEXT});
    py_close_regions(py, outer_region);

    const Unknown *may_have_broken = scope->may_have_broken;
    scope->may_have_broken = outer_break;
    bool left_early = !unknown && again;
    if (left_early && block.flow == FLOW_RETURN && !may_have_broken)
        return FLOW_RETURN;
    if (left_early && block.flow == FLOW_RETURN)
        scope->may_have_returned = may_have_broken;
    if (may_have_broken && orelse.body.count)
        run_in_doubt(py, may_have_broken, orelse);
    continue_in_doubt(py);
    return left_early || may_have_broken ? FLOW_NEXT : py_execute(py, orelse.body);
}

typedef struct {
    const Stmt *stmt;
    int item;
    Flow flow;
} With;

static void run_with(Python *py, void *argument) {
    With *with = argument;
    if (with->item == with->stmt->with.items.count) {
        with->flow = py_execute(py, with->stmt->with.body);
        return;
    }
    WithItem item = with->stmt->with.items.items[with->item++];
    Value manager = py_evaluate(py, item.context);
    py->at.span = item.context->span;
    if (is_unknown(manager) && py->at.certain) // it may change what the body computes
        py_depend(py, manager.unknown);
    Value entered = py_call_method(py, manager, "__enter__", NULL, 0);
    if (item.target)
        py_assign(py, item.target, entered);
    py_enter(py);
    Failure *failure = py_attempt(py, run_with, with);
    py_leave(py);
    if (failure && failure->kind != FAILURE_EXCEPTION)
        py_throw(py, failure);
    Value exception = failure ? failure->exception : NONE;
    Value type = failure ? CLASS_VALUE(py_type(py, exception)) : NONE;
    Value handled = py_call_method(py, manager, "__exit__", VALUES(type, exception, NONE));
    if (failure && (is_unknown(handled) || !py_truth(py, handled)))
        py_throw(py, failure);
}

typedef struct {
    const Stmt *stmt;
    Flow flow;
} Try;

static Flow handle(Python *py, const Stmt *stmt, Failure *failure) {
    FOR_EACH (handler, stmt->try_block.handlers) {
        if (handler.type &&
            !py_matches_class(py, py_type(py, failure->exception), py_evaluate(py, handler.type)))
            continue;
        if (handler.name)
            py_store(py, py->at.scope, handler.name, failure->exception);
        Failure *outer = py->at.handling;
        py->at.handling = failure;
        Flow flow = py_execute(py, handler.body);
        py->at.handling = outer;
        return flow;
    }
    py_throw(py, failure);
}

static void run_try(Python *py, void *argument) {
    Try *attempt = argument;
    const Stmt *stmt = attempt->stmt;
    int64_t unfollowed = py->unfollowed;
    Block body = {.body = stmt->try_block.body};
    Failure *failure = py_attempt(py, run_block, &body);
    if (failure && failure->kind != FAILURE_EXCEPTION)
        py_throw(py, failure);
    // What was not followed may have raised anything.
    const Unknown *cause = py->unfollowed != unfollowed ? py->last_unfollowed : NULL;
    if (failure)
        attempt->flow = handle(py, stmt, failure);
    else
        attempt->flow = body.flow == FLOW_NEXT ? py_execute(py, stmt->try_block.orelse) : body.flow;
    if (!cause)
        return;
    FOR_EACH (handler, stmt->try_block.handlers) {
        if (handler.name)
            py_store(py, py->at.scope, handler.name, py_derived(py, cause, ALIAS_NOTHING));
        run_in_doubt(py, cause, (Block){.body = handler.body});
    }
    continue_in_doubt(py);
}

static Flow execute_try(Python *py, const Stmt *stmt) {
    if (stmt->try_block.is_star)
        py_refuse(py, "except* is not supported; use except");
    Try attempt = {stmt, FLOW_NEXT};
    Failure *failure = py_attempt(py, run_try, &attempt);
    if (failure && failure->kind != FAILURE_EXCEPTION)
        py_throw(py, failure);
    Flow final = py_execute(py, stmt->try_block.finally);
    if (final != FLOW_NEXT)
        return final;
    if (failure)
        py_throw(py, failure);
    return attempt.flow;
}

static bool matches(Python *py, const Pattern *pattern, Value subject) {
    if (pattern->kind == PATTERN_VALUE) {
        Value value = py_evaluate(py, pattern->value);
        return is_none(value) || value.kind == VALUE_BOOL
                   ? py_identical(py_known(py, subject), value)
                   : py_equal(py, subject, value);
    }
    if (pattern->kind != PATTERN_OR && pattern->kind != PATTERN_AS)
        py_refuse_at(py, pattern->span,
                     "only values, names and | are supported as patterns; use if");
    bool matched = !pattern->patterns.count;
    FOR_EACH (choice, pattern->patterns)
        matched = matched || matches(py, choice, subject);
    if (matched && pattern->name)
        py_store(py, py->at.scope, pattern->name, subject);
    return matched;
}

static Flow execute_match(Python *py, const Stmt *stmt) {
    Value subject = py_evaluate(py, stmt->match.subject);
    FOR_EACH (branch, stmt->match.cases)
        if (matches(py, branch.pattern, subject) &&
            (!branch.guard || py_truth(py, py_evaluate(py, branch.guard))))
            return py_execute(py, branch.body);
    return FLOW_NEXT;
}

Flow py_execute_compound(Python *py, const Stmt *stmt) {
    With with = {.stmt = stmt};
    switch (stmt->kind) {
    case STMT_IF:
        return execute_if(py, stmt);
    case STMT_WITH:
        run_with(py, &with);
        return with.flow;
    case STMT_TRY:
        return execute_try(py, stmt);
    case STMT_MATCH:
        return execute_match(py, stmt);
    default:
        return execute_loop(py, stmt);
    }
}
