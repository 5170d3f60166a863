// The statements that branch: if, while, for, with, try and match.
#include "frontend/python/packaged.h"

#include <string.h>

typedef struct {
    StmtList body;
    const Expr *target; // optional: assigned `item` first
    Value item;
    Flow flow;
    Doubt doubt; // if more is known of it than its cause
} Block;

static void run_block(Python *py, void *argument) {
    Block *block = argument;
    if (block->doubt.test || block->doubt.jump.file)
        py_explain_doubt(py, block->doubt);
    if (block->target)
        py_assign(py, block->target, block->item);
    block->flow = py_execute(py, block->body);
}

// After a jump that may have been taken, what follows may not run either.
static void continue_in_doubt(Python *py) {
    const Scope *scope = py->at.scope;
    const Unknown *cause =
        scope->may_have_returned ? scope->may_have_returned : scope->may_have_broken;
    if (!cause)
        return;
    py_open_region(py, cause, true);
    py_explain_doubt(py, (Doubt){.jump = scope->doubtful_jump});
}

static void run_in_doubt(Python *py, const Unknown *cause, Block block) {
    py_speculate(py, cause, run_block, &block);
    if (block.flow == FLOW_NEXT)
        return;
    Scope *scope = py->at.scope;
    cause = py_derived(py, cause, ALIAS_NOTHING).unknown;
    scope->doubtful_jump = scope->last_jump;
    *(block.flow == FLOW_RETURN ? &scope->may_have_returned : &scope->may_have_broken) = cause;
    if (block.flow == FLOW_BREAK)
        scope->may_have_left = cause;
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
    run_in_doubt(py, unknown,
                 (Block){stmt->branch.body, .doubt = {.test = unknown, .holds = true}});
    run_in_doubt(py, unknown, (Block){stmt->branch.orelse, .doubt.test = unknown});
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

// A `continue` that may have been taken casts no doubt on the next round, unless it would have
// skipped the way out.
static void end_round(Scope *scope, Flow flow) {
    if (flow == FLOW_BREAK || flow == FLOW_RETURN)
        scope->may_have_left = scope->may_have_broken;
    scope->may_have_broken = scope->may_have_left;
}

bool py_run_round(Python *py, Loop *loop, Value item, const Unknown *cause,
                  void (*finish)(Python *)) {
    const Region *outer = py->at.region;
    Block block = {loop->stmt->for_loop.body, loop->stmt->for_loop.target, .item = item};
    py_open_region(py, cause, false);
    const Region *own = py->at.region;
    run_block(py, &block);
    py_close_regions(py, own);
    if (finish)
        finish(py);
    loop->flow = block.flow;
    loop->rounds_done++;
    end_round(py->at.scope, block.flow);
    return py_close_regions(py, outer);
}

static bool offer_loop(Python *py, Loop *loop, Walk *walk) {
    if (loop->stmt->kind != STMT_FOR || !py->host.take_loop || loop->rounds_done > 1)
        return false;
    py->at.span = loop->stmt->for_loop.iterable->span;
    if (!py_start_walk(py, walk))
        return false;
    loop->iterator = walk->source;
    return py->host.take_loop(py, loop);
}

static Flow execute_loop(Python *py, const Stmt *stmt) {
    bool is_for = stmt->kind == STMT_FOR;
    Walk walk = {.source = is_for ? py_evaluate(py, stmt->for_loop.iterable) : NONE};
    Block block = {.body = is_for ? stmt->for_loop.body : stmt->branch.body,
                   .target = is_for ? stmt->for_loop.target : NULL};
    Block orelse = {.body = is_for ? stmt->for_loop.orelse : stmt->branch.orelse};
    Scope *scope = py->at.scope;
    const Unknown *outer_break = scope->may_have_broken, *outer_leave = scope->may_have_left;
    const Region *outer_region = py->at.region;
    scope->may_have_broken = scope->may_have_left = NULL;

    Loop loop = {.stmt = stmt, .birth = py->births};
    const Unknown *unknown = NULL;
    bool again;
    while (!offer_loop(py, &loop, &walk) && !(unknown = next_round(py, stmt, &walk, &again)) &&
           again) {
        block.item = walk.item;
        run_block(py, &block);
        py_close_regions(py, outer_region);
        loop.flow = block.flow;
        loop.rounds_done++;
        end_round(scope, block.flow);
        if (block.flow == FLOW_BREAK || block.flow == FLOW_RETURN) {
            unknown = scope->may_have_broken; // a `continue` may have skipped the jump
            if (unknown)
                walk.item = py_unknown_among(py, unknown, walk.source);
            break;
        }
        continue_in_doubt(py);
    }
    // Two rounds stand for any number: the second sees all that the first changed as unknown.
    Doubt doubt = {.jump = unknown == scope->may_have_broken ? scope->doubtful_jump : (Span){0}};
    for (int round = 0; unknown && round < 2; round++)
        run_in_doubt(py, unknown, (Block){block.body, block.target, walk.item, .doubt = doubt});
    py_close_regions(py, outer_region);

    const Unknown *may_have_broken = scope->may_have_broken;
    scope->may_have_broken = outer_break;
    scope->may_have_left = outer_leave;
    bool left_early = loop.flow == FLOW_BREAK || loop.flow == FLOW_RETURN;
    if (loop.flow == FLOW_RETURN && !may_have_broken)
        return FLOW_RETURN;
    if (loop.flow == FLOW_RETURN)
        scope->may_have_returned = may_have_broken;
    if (may_have_broken && orelse.body.count)
        run_in_doubt(py, may_have_broken, orelse);
    continue_in_doubt(py);
    return left_early || may_have_broken ? FLOW_NEXT : py_execute(py, orelse.body);
}

typedef struct With {
    const Stmt *stmt;
    int item;
    Flow flow;
    Scope *scope;
    Value generator; // of a @contextmanager
    bool has_run;
} With;

static void run_with(Python *py, void *argument);

bool py_yield_to_with(Python *py, Value value) {
    With *with = py->managed;
    Scope *own = py->at.scope;
    if (!with || with->generator.iterator->source.dict != own->names)
        return false;
    if (with->has_run || py_doubt(py, with->generator.object->birth))
        py_refuse(py, "a context manager must yield once, whatever happens; make it unconditional");
    with->has_run = true;
    py->at.scope = with->scope;
    const Expr *target = with->stmt->with.items.items[with->item - 1].target;
    if (target)
        py_assign(py, target, value);
    With rest = {.stmt = with->stmt, .item = with->item};
    const Region *outer = py->at.region;
    run_with(py, &rest);
    py_close_regions(py, outer); // a jump out of the body does not skip the manager's own end
    with->flow = rest.flow;
    py->at.scope = own;
    return true;
}

static void run_manager(Python *py, void *argument) {
    With *with = argument;
    ValueList ignored;
    if (!py_drain_generator(py, with->generator, &ignored) || !with->has_run)
        py_raise(py, "RuntimeError", "generator didn't yield");
}

static void run_managed(Python *py, With *with, Value generator) {
    With *outer = py->managed;
    with->scope = py->at.scope;
    with->generator = generator;
    py->managed = with;
    Failure *failure = py_attempt(py, run_manager, with);
    py->managed = outer;
    if (failure)
        py_throw(py, failure);
    continue_in_doubt(py);
}

static bool is_generator_manager(Python *py, Value manager) {
    return manager.kind == VALUE_INSTANCE &&
           !strcmp(py_type_name(py, manager), "GeneratorManager") &&
           py_is_instance(
               manager,
               dict_find_name(py, py_library(py, "python/contexts"), "GeneratorManager")->type);
}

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
    if (is_generator_manager(py, manager)) {
        run_managed(py, with, py_get_attribute(py, manager, "gen"));
        return;
    }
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

// What the user does at the keyboard is no part of the file's meaning.
static bool awaits_interrupt(ExceptHandler handler) {
    return handler.type && handler.type->kind == EXPR_NAME &&
           !strcmp(handler.type->name, "KeyboardInterrupt");
}

static void run_try(Python *py, void *argument) {
    Try *attempt = argument;
    const Stmt *stmt = attempt->stmt;
    int64_t unfollowed = py->unfollowed;
    Block body = {.body = stmt->try_block.body};
    bool was_trying = py->at.trying;
    FOR_EACH (handler, stmt->try_block.handlers)
        py->at.trying |= !awaits_interrupt(handler);
    Failure *failure = py_attempt(py, run_block, &body);
    py->at.trying = was_trying;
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
        if (awaits_interrupt(handler))
            continue;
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
