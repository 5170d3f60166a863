#include "tests/syntax/dump.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

typedef struct {
    Text text;
    bool with_spans;
} Dump;

static void put_word(Dump *dump, const char *word) {
    size_t length = dump->text.length;
    if (length && !strchr("([", dump->text.bytes[length - 1]))
        text_puts(&dump->text, " ");
    text_puts(&dump->text, word ? word : "_");
}

static void begin(Dump *dump, const char *head) {
    put_word(dump, "(");
    text_puts(&dump->text, head);
}

static void end(Dump *dump) {
    text_puts(&dump->text, ")");
}

#define PUT_LIST(dump, list, put_item)                                                             \
    do {                                                                                           \
        put_word(dump, "[");                                                                       \
        for (int i = 0; i < (list).count; i++)                                                     \
            put_item(dump, (list).items[i]);                                                       \
        text_puts(&(dump)->text, "]");                                                             \
    } while (0)

static void put_span(Dump *dump, Span span) {
    assert(span.offset >= 0 && span.length > 0 && span.offset + span.length <= span.file->length);
    if (dump->with_spans)
        text_printf(&dump->text, "@%d:%d", span.offset, span.offset + span.length);
}

static void put_quoted(Dump *dump, const char *opener, Constant constant) {
    put_word(dump, opener);
    for (int i = 0; i < constant.length; i++) {
        unsigned char byte = (unsigned char)constant.text[i];
        bool is_plain = byte >= ' ' && byte <= '~' && byte != '\'' && byte != '<';
        text_printf(&dump->text, is_plain ? "%c" : "<%02x>", byte);
    }
    text_puts(&dump->text, "'");
}

static void put_constant(Dump *dump, Constant constant) {
    Arena *arena = dump->text.arena;
    switch (constant.kind) {
    case CONSTANT_NONE:
        put_word(dump, "None");
        break;
    case CONSTANT_ELLIPSIS:
        put_word(dump, "...");
        break;
    case CONSTANT_BOOL:
        put_word(dump, constant.integer ? "True" : "False");
        break;
    case CONSTANT_INT:
        put_word(dump, arena_printf(arena, "%" PRId64, constant.integer));
        break;
    case CONSTANT_BIG_INT:
        put_word(dump, "#big");
        break;
    case CONSTANT_FLOAT:
    case CONSTANT_IMAGINARY:
        put_word(dump, arena_printf(arena, "%.17g%c", constant.real,
                                    constant.kind == CONSTANT_FLOAT ? 'f' : 'j'));
        break;
    case CONSTANT_STRING:
    case CONSTANT_BYTES:
        put_quoted(dump, constant.kind == CONSTANT_STRING ? "'" : "b'", constant);
        break;
    }
}

static void put_expr(Dump *dump, const Expr *expr);

static void put_exprs(Dump *dump, ExprList exprs) {
    PUT_LIST(dump, exprs, put_expr);
}

static void put_pair(Dump *dump, const char *head, const Expr *first, const Expr *second) {
    begin(dump, head);
    put_expr(dump, first);
    put_expr(dump, second);
}

static void put_single(Dump *dump, const char *head, const Expr *value) {
    begin(dump, head);
    put_expr(dump, value);
}

static void put_keyword(Dump *dump, Keyword keyword) {
    put_single(dump, keyword.name ? keyword.name : "**", keyword.value);
    end(dump);
}

static void put_arguments(Dump *dump, Arguments arguments) {
    put_exprs(dump, arguments.positional);
    PUT_LIST(dump, arguments.keywords, put_keyword);
}

static void put_named(Dump *dump, const char *prefix, const char *name, const Expr *annotation,
                      const Expr *default_value) {
    const char *head = arena_printf(dump->text.arena, "%s%s", prefix, name);
    if (!annotation && !default_value) {
        put_word(dump, head);
        return;
    }
    put_pair(dump, head, annotation, default_value);
    end(dump);
}

static void put_parameter(Dump *dump, Parameter parameter) {
    static const char *const prefixes[] = {"pos:", "", "*", "kw:", "**"};
    put_named(dump, prefixes[parameter.kind], parameter.name, parameter.annotation,
              parameter.default_value);
}

static void put_type_parameter(Dump *dump, TypeParameter parameter) {
    static const char *const prefixes[] = {"", "*", "**"};
    put_named(dump, prefixes[parameter.kind], parameter.name, parameter.bound,
              parameter.default_value);
}

static void put_comparison(Dump *dump, Comparison comparison) {
    put_word(dump, compare_operator_text(comparison.op));
    put_expr(dump, comparison.right);
}

static void put_entry(Dump *dump, DictEntry entry) {
    put_expr(dump, entry.key);
    put_expr(dump, entry.value);
}

static void put_clause(Dump *dump, ForClause clause) {
    put_pair(dump, clause.is_async ? "async-for" : "for", clause.target, clause.iterable);
    put_exprs(dump, clause.conditions);
    end(dump);
}

// Leaves the closing parenthesis to the caller.
static void put_compound_expr(Dump *dump, const Expr *expr) {
    static const char *const heads[] = {
        [EXPR_AND] = "and",
        [EXPR_OR] = "or",
        [EXPR_TUPLE] = "tuple",
        [EXPR_LIST] = "list",
        [EXPR_SET] = "set",
        [EXPR_FSTRING] = "f",
        [EXPR_LIST_COMP] = "listcomp",
        [EXPR_SET_COMP] = "setcomp",
        [EXPR_DICT_COMP] = "dictcomp",
        [EXPR_GENERATOR] = "generator",
        [EXPR_STARRED] = "star",
        [EXPR_AWAIT] = "await",
        [EXPR_YIELD] = "yield",
        [EXPR_YIELD_FROM] = "yield-from",
    };
    switch (expr->kind) {
    case EXPR_ATTRIBUTE:
        put_single(dump, ".", expr->attribute.object);
        put_word(dump, expr->attribute.name);
        break;
    case EXPR_SUBSCRIPT:
        put_pair(dump, "index", expr->subscript.object, expr->subscript.index);
        break;
    case EXPR_SLICE:
        put_pair(dump, "slice", expr->slice.lower, expr->slice.upper);
        put_expr(dump, expr->slice.step);
        break;
    case EXPR_CALL:
        put_single(dump, "call", expr->call.callee);
        put_arguments(dump, expr->call.arguments);
        break;
    case EXPR_UNARY:
        put_single(dump, unary_operator_text(expr->unary.op), expr->unary.operand);
        break;
    case EXPR_BINARY:
        put_pair(dump, binary_operator_text(expr->binary.op), expr->binary.left,
                 expr->binary.right);
        break;
    case EXPR_COMPARE:
        put_single(dump, "compare", expr->compare.left);
        PUT_LIST(dump, expr->compare.comparisons, put_comparison);
        break;
    case EXPR_CONDITIONAL:
        put_pair(dump, "?", expr->conditional.test, expr->conditional.body);
        put_expr(dump, expr->conditional.orelse);
        break;
    case EXPR_NAMED:
        put_pair(dump, ":=", expr->named.target, expr->named.value);
        break;
    case EXPR_LAMBDA:
        begin(dump, "lambda");
        PUT_LIST(dump, expr->lambda.parameters, put_parameter);
        put_expr(dump, expr->lambda.body);
        break;
    case EXPR_DICT:
        begin(dump, "dict");
        PUT_LIST(dump, expr->entries, put_entry);
        break;
    case EXPR_LIST_COMP:
    case EXPR_SET_COMP:
    case EXPR_DICT_COMP:
    case EXPR_GENERATOR:
        put_pair(dump, heads[expr->kind], expr->comprehension.key, expr->comprehension.element);
        PUT_LIST(dump, expr->comprehension.clauses, put_clause);
        break;
    case EXPR_STARRED:
    case EXPR_AWAIT:
    case EXPR_YIELD:
    case EXPR_YIELD_FROM:
        put_single(dump, heads[expr->kind], expr->value);
        break;
    case EXPR_FORMATTED:
        put_single(dump, "field", expr->formatted.value);
        put_word(dump, expr->formatted.conversion ? (char[]){expr->formatted.conversion, 0} : NULL);
        put_expr(dump, expr->formatted.spec);
        break;
    default:
        begin(dump, heads[expr->kind]);
        FOR_EACH (item, expr->items)
            put_expr(dump, item);
    }
}

static void put_expr(Dump *dump, const Expr *expr) {
    if (!expr) {
        put_word(dump, NULL);
        return;
    }
    if (expr->kind == EXPR_CONSTANT) {
        put_constant(dump, expr->constant);
    } else if (expr->kind == EXPR_NAME) {
        put_word(dump, expr->name);
    } else {
        put_compound_expr(dump, expr);
        end(dump);
    }
    put_span(dump, expr->span);
}

static void put_pattern(Dump *dump, const Pattern *pattern) {
    static const char *const heads[] = {"value", "sequence", "mapping", "class",
                                        "star",  "as",       "or"};
    begin(dump, heads[pattern->kind]);
    if (pattern->value)
        put_expr(dump, pattern->value);
    if (pattern->keys.count)
        put_exprs(dump, pattern->keys);
    FOR_EACH (inner, pattern->patterns)
        put_pattern(dump, inner);
    if (pattern->keywords.count)
        PUT_LIST(dump, pattern->keywords, put_word);
    if (pattern->name)
        put_word(dump, pattern->name);
    end(dump);
    put_span(dump, pattern->span);
}

static void put_stmt(Dump *dump, const Stmt *stmt);

static void put_block(Dump *dump, StmtList block) {
    PUT_LIST(dump, block, put_stmt);
}

static void put_alias(Dump *dump, Alias alias) {
    put_word(dump, alias.name);
    if (alias.as_name)
        text_printf(&dump->text, ":%s", alias.as_name);
}

static void put_with_item(Dump *dump, WithItem item) {
    put_expr(dump, item.context);
    put_expr(dump, item.target);
}

static void put_handler(Dump *dump, ExceptHandler handler) {
    put_single(dump, "except", handler.type);
    put_word(dump, handler.name);
    put_block(dump, handler.body);
    end(dump);
}

static void put_case(Dump *dump, MatchCase match_case) {
    begin(dump, "case");
    put_pattern(dump, match_case.pattern);
    put_expr(dump, match_case.guard);
    put_block(dump, match_case.body);
    end(dump);
}

static void put_stmt(Dump *dump, const Stmt *stmt) {
    Arena *arena = dump->text.arena;
    switch (stmt->kind) {
    case STMT_EXPR:
    case STMT_RETURN:
        put_single(dump, stmt->kind == STMT_EXPR ? "do" : "return", stmt->value);
        break;
    case STMT_ASSIGN:
        begin(dump, "=");
        put_exprs(dump, stmt->assign.targets);
        put_expr(dump, stmt->assign.value);
        break;
    case STMT_AUG_ASSIGN:
        put_pair(dump, arena_printf(arena, "%s=", binary_operator_text(stmt->aug_assign.op)),
                 stmt->aug_assign.target, stmt->aug_assign.value);
        break;
    case STMT_ANN_ASSIGN:
        put_pair(dump, ":", stmt->ann_assign.target, stmt->ann_assign.annotation);
        put_expr(dump, stmt->ann_assign.value);
        break;
    case STMT_TYPE_ALIAS:
        begin(dump, "type");
        put_word(dump, stmt->type_alias.name);
        PUT_LIST(dump, stmt->type_alias.type_parameters, put_type_parameter);
        put_expr(dump, stmt->type_alias.value);
        break;
    case STMT_DELETE:
        begin(dump, "del");
        put_exprs(dump, stmt->targets);
        break;
    case STMT_RAISE:
        put_pair(dump, "raise", stmt->raise.exception, stmt->raise.cause);
        break;
    case STMT_ASSERT:
        put_pair(dump, "assert", stmt->assertion.test, stmt->assertion.message);
        break;
    case STMT_IMPORT:
        begin(dump, "import");
        PUT_LIST(dump, stmt->import.aliases, put_alias);
        break;
    case STMT_IMPORT_FROM:
        begin(dump, arena_printf(arena, "from %d", stmt->import.level));
        put_word(dump, stmt->import.module);
        PUT_LIST(dump, stmt->import.aliases, put_alias);
        break;
    case STMT_GLOBAL:
    case STMT_NONLOCAL:
        begin(dump, stmt->kind == STMT_GLOBAL ? "global" : "nonlocal");
        PUT_LIST(dump, stmt->names, put_word);
        break;
    case STMT_PASS:
        begin(dump, "pass");
        break;
    case STMT_BREAK:
    case STMT_CONTINUE:
        begin(dump, stmt->kind == STMT_BREAK ? "break" : "continue");
        break;
    case STMT_FUNCTION:
        begin(dump, stmt->is_async ? "async-def" : "def");
        text_puts(&dump->text, stmt->function.is_generator ? "*" : "");
        put_word(dump, stmt->function.name);
        put_exprs(dump, stmt->function.decorators);
        PUT_LIST(dump, stmt->function.type_parameters, put_type_parameter);
        PUT_LIST(dump, stmt->function.parameters, put_parameter);
        put_expr(dump, stmt->function.returns);
        put_block(dump, stmt->function.body);
        break;
    case STMT_CLASS:
        begin(dump, "class");
        put_word(dump, stmt->class_def.name);
        put_exprs(dump, stmt->class_def.decorators);
        PUT_LIST(dump, stmt->class_def.type_parameters, put_type_parameter);
        put_arguments(dump, stmt->class_def.bases);
        put_block(dump, stmt->class_def.body);
        break;
    case STMT_IF:
    case STMT_WHILE:
        put_single(dump, stmt->kind == STMT_IF ? "if" : "while", stmt->branch.test);
        put_block(dump, stmt->branch.body);
        put_block(dump, stmt->branch.orelse);
        break;
    case STMT_FOR:
        put_pair(dump, stmt->is_async ? "async-for" : "for", stmt->for_loop.target,
                 stmt->for_loop.iterable);
        put_block(dump, stmt->for_loop.body);
        put_block(dump, stmt->for_loop.orelse);
        break;
    case STMT_WITH:
        begin(dump, stmt->is_async ? "async-with" : "with");
        PUT_LIST(dump, stmt->with.items, put_with_item);
        put_block(dump, stmt->with.body);
        break;
    case STMT_TRY:
        begin(dump, stmt->try_block.is_star ? "try*" : "try");
        put_block(dump, stmt->try_block.body);
        PUT_LIST(dump, stmt->try_block.handlers, put_handler);
        put_block(dump, stmt->try_block.orelse);
        put_block(dump, stmt->try_block.finally);
        break;
    case STMT_MATCH:
        put_single(dump, "match", stmt->match.subject);
        PUT_LIST(dump, stmt->match.cases, put_case);
        break;
    }
    end(dump);
    put_span(dump, stmt->span);
}

const char *dump_statements(Arena *arena, StmtList statements, bool with_spans) {
    Dump dump = {{.arena = arena}, with_spans};
    FOR_EACH (stmt, statements)
        put_stmt(&dump, stmt);
    return text_string(&dump.text);
}

const char *dump_expression(Arena *arena, const Expr *expr) {
    Dump dump = {.text = {.arena = arena}};
    put_expr(&dump, expr);
    return text_string(&dump.text);
}
