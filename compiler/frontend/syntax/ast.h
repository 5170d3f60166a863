// The syntax tree of a Python file, modelled on Python's `ast` module. It lives in the session's
// arena. Names are terminated UTF-8 in NFKC. Pointers are non-null unless marked optional.
// A node's span covers its own text, without any parentheses that only group it.
#ifndef GRADCC_FRONTEND_SYNTAX_AST_H
#define GRADCC_FRONTEND_SYNTAX_AST_H

#include "support/session.h"

#include <stdint.h>

typedef struct Expr Expr;
typedef struct Stmt Stmt;
typedef struct Pattern Pattern;
typedef LIST(Expr *) ExprList;
typedef LIST(Stmt *) StmtList;
typedef LIST(Pattern *) PatternList;
typedef LIST(const char *) NameList;

typedef enum {
    CONSTANT_NONE,
    CONSTANT_ELLIPSIS,
    CONSTANT_BOOL,      // integer: 0 or 1
    CONSTANT_INT,       // integer; never negative, since `-1` is a unary expression
    CONSTANT_BIG_INT,   // above INT64_MAX; no value is kept
    CONSTANT_FLOAT,     // real
    CONSTANT_IMAGINARY, // real
    CONSTANT_STRING,    // text and length
    CONSTANT_BYTES,     // text and length
} ConstantKind;

typedef struct {
    ConstantKind kind;
    int64_t integer;
    double real;
    // Escapes are decoded. Terminated, but "\0" puts a NUL inside, and `length` counts past it.
    // A string is UTF-8, except that an escaped surrogate takes its three-byte form.
    const char *text;
    int length;
} Constant;

typedef enum { UNARY_PLUS, UNARY_MINUS, UNARY_INVERT, UNARY_NOT } UnaryOperator;

typedef enum {
    BINARY_ADD,
    BINARY_SUB,
    BINARY_MUL,
    BINARY_MATMUL,
    BINARY_DIV,
    BINARY_FLOOR_DIV,
    BINARY_MOD,
    BINARY_POW,
    BINARY_LSHIFT,
    BINARY_RSHIFT,
    BINARY_BIT_OR,
    BINARY_BIT_XOR,
    BINARY_BIT_AND,
} BinaryOperator;

typedef enum {
    COMPARE_EQ,
    COMPARE_NOT_EQ,
    COMPARE_LT,
    COMPARE_LT_EQ,
    COMPARE_GT,
    COMPARE_GT_EQ,
    COMPARE_IS,
    COMPARE_IS_NOT,
    COMPARE_IN,
    COMPARE_NOT_IN,
} CompareOperator;

// As written in Python: "-", "//", "not in".
const char *unary_operator_text(UnaryOperator op);
const char *binary_operator_text(BinaryOperator op);
const char *compare_operator_text(CompareOperator op);

typedef struct {
    CompareOperator op;
    Expr *right;
} Comparison;

// `name=value` in a call; `**value` has a null name.
typedef struct {
    const char *name;
    Expr *value;
    Span span; // of the whole argument
} Keyword;

typedef struct {
    ExprList positional; // `*items` is an EXPR_STARRED
    LIST(Keyword) keywords;
} Arguments;

typedef enum {
    PARAMETER_POSITIONAL_ONLY,
    PARAMETER_ORDINARY,
    PARAMETER_VAR_POSITIONAL, // *args
    PARAMETER_KEYWORD_ONLY,
    PARAMETER_VAR_KEYWORD, // **kwargs
} ParameterKind;

typedef struct {
    ParameterKind kind;
    const char *name;
    Span span;                        // of the name
    Expr *annotation, *default_value; // optional
} Parameter;
typedef LIST(Parameter) ParameterList; // in source order, with no name twice

// `key: value`; `**value` has a null key.
typedef struct {
    Expr *key, *value;
} DictEntry;

// `for target in iterable if condition if condition ...` in a comprehension.
typedef struct {
    Expr *target, *iterable;
    ExprList conditions;
    bool is_async;
} ForClause;

// Each kind's comment names the member of Expr that it uses.
typedef enum {
    EXPR_CONSTANT,    // constant
    EXPR_NAME,        // name
    EXPR_ATTRIBUTE,   // attribute
    EXPR_SUBSCRIPT,   // subscript
    EXPR_SLICE,       // slice; only as an index, or an item of a tuple that is one
    EXPR_CALL,        // call
    EXPR_UNARY,       // unary
    EXPR_BINARY,      // binary
    EXPR_AND,         // items: two or more
    EXPR_OR,          // items: two or more
    EXPR_COMPARE,     // compare
    EXPR_CONDITIONAL, // conditional
    EXPR_NAMED,       // named: `target := value`
    EXPR_LAMBDA,      // lambda
    EXPR_TUPLE,       // items
    EXPR_LIST,        // items
    EXPR_SET,         // items
    EXPR_DICT,        // entries
    EXPR_LIST_COMP,   // comprehension
    EXPR_SET_COMP,    // comprehension
    EXPR_DICT_COMP,   // comprehension, with a key
    EXPR_GENERATOR,   // comprehension
    EXPR_STARRED,     // value
    EXPR_AWAIT,       // value
    EXPR_YIELD,       // value, optional
    EXPR_YIELD_FROM,  // value
    EXPR_FSTRING,     // items: string constants and EXPR_FORMATTED
    EXPR_FORMATTED,   // formatted; `{x=}` arrives as the text "x=" followed by `{x!r}`
} ExprKind;

struct Expr {
    ExprKind kind;
    bool parenthesized; // by parentheses that only group it, or a tuple's own
    Span span;
    union {
        Constant constant;
        const char *name;
        Expr *value;
        ExprList items;
        LIST(DictEntry) entries;
        struct {
            Expr *object;
            const char *name;
            Span name_span;
        } attribute;
        struct {
            Expr *object, *index; // `x[a, b]` has a tuple as its index
        } subscript;
        struct {
            Expr *lower, *upper, *step; // each optional
        } slice;
        struct {
            Expr *callee;
            Arguments arguments;
        } call;
        struct {
            UnaryOperator op;
            Expr *operand;
        } unary;
        struct {
            BinaryOperator op;
            Expr *left, *right;
            Span op_span;
        } binary;
        struct {
            Expr *left;
            LIST(Comparison) comparisons;
        } compare;
        struct {
            Expr *test, *body, *orelse;
        } conditional;
        struct {
            Expr *target, *value;
        } named;
        struct {
            ParameterList parameters;
            Expr *body;
        } lambda;
        struct {
            Expr *key; // null unless EXPR_DICT_COMP
            Expr *element;
            LIST(ForClause) clauses;
        } comprehension;
        struct {
            Expr *value;
            char conversion; // 's', 'r', 'a' or 0
            Expr *spec;      // an EXPR_FSTRING, optional
        } formatted;
    };
};

// What to call a node in a message, with its article: "a list comprehension".
const char *describe_expr(const Expr *expr);

typedef enum {
    PATTERN_VALUE,    // value: a literal or a dotted name; None, True and False match by identity
    PATTERN_SEQUENCE, // patterns
    PATTERN_MAPPING,  // keys and patterns, pairwise; name is the `**rest`, optional
    PATTERN_CLASS,    // value is the class; the last keywords.count patterns are by keyword
    PATTERN_STAR,     // name, null for `*_`
    PATTERN_AS,       // name, null for `_`; patterns holds what precedes `as`, or nothing
    PATTERN_OR,       // patterns
} PatternKind;

struct Pattern {
    PatternKind kind;
    Span span;
    Expr *value;
    const char *name;
    PatternList patterns;
    ExprList keys;
    NameList keywords;
};

typedef struct {
    Pattern *pattern;
    Expr *guard; // optional
    StmtList body;
} MatchCase;

typedef enum { TYPE_PARAMETER_VAR, TYPE_PARAMETER_TUPLE, TYPE_PARAMETER_SPEC } TypeParameterKind;

typedef struct {
    TypeParameterKind kind; // T, *Ts, **P
    const char *name;
    Span span;
    Expr *bound, *default_value; // optional
} TypeParameter;
typedef LIST(TypeParameter) TypeParameterList;

typedef struct {
    const char *name;    // dotted in `import a.b`; "*" in `from a import *`
    const char *as_name; // optional
    Span span;
} Alias;

typedef struct {
    Expr *context;
    Expr *target; // optional
} WithItem;

typedef struct {
    Expr *type;       // optional
    const char *name; // optional
    StmtList body;
    Span span; // of the `except` keyword
} ExceptHandler;

// Each kind's comment names the member of Stmt that it uses.
typedef enum {
    STMT_EXPR,        // value
    STMT_ASSIGN,      // assign
    STMT_AUG_ASSIGN,  // aug_assign
    STMT_ANN_ASSIGN,  // ann_assign
    STMT_TYPE_ALIAS,  // type_alias
    STMT_DELETE,      // targets
    STMT_RETURN,      // value, optional
    STMT_RAISE,       // raise
    STMT_ASSERT,      // assertion
    STMT_IMPORT,      // import
    STMT_IMPORT_FROM, // import
    STMT_GLOBAL,      // names
    STMT_NONLOCAL,    // names
    STMT_PASS,
    STMT_BREAK,
    STMT_CONTINUE,
    STMT_FUNCTION, // function
    STMT_CLASS,    // class_def
    STMT_IF,       // branch; `elif` is an STMT_IF alone in orelse
    STMT_WHILE,    // branch
    STMT_FOR,      // for_loop
    STMT_WITH,     // with
    STMT_TRY,      // try_block
    STMT_MATCH,    // match
} StmtKind;

// A target is a name, attribute or subscript, or a tuple or list of targets with at most one
// starred. `return` and `yield` are inside a function, and `break` and `continue` inside a loop.
struct Stmt {
    StmtKind kind;
    bool is_async; // STMT_FUNCTION, STMT_FOR and STMT_WITH
    Span span;     // from its keyword (after any decorators) to the end of its body
    union {
        Expr *value;
        ExprList targets;
        NameList names;
        struct {
            ExprList targets; // `a = b = 1` has two
            Expr *value;
        } assign;
        struct {
            BinaryOperator op;
            Expr *target, *value;
            Span op_span;
        } aug_assign;
        struct {
            Expr *target, *annotation;
            Expr *value; // optional
        } ann_assign;
        struct {
            const char *name;
            TypeParameterList type_parameters;
            Expr *value;
        } type_alias;
        struct {
            Expr *exception, *cause; // optional
        } raise;
        struct {
            Expr *test;
            Expr *message; // optional
        } assertion;
        struct {
            const char *module; // dotted; null in STMT_IMPORT and in `from . import a`
            int level;          // leading dots
            LIST(Alias) aliases;
        } import;
        struct {
            const char *name;
            Span name_span;
            ExprList decorators;
            TypeParameterList type_parameters;
            ParameterList parameters;
            Expr *returns; // optional
            StmtList body;
            bool is_generator; // its own body has a `yield`
        } function;
        struct {
            const char *name;
            Span name_span;
            ExprList decorators;
            TypeParameterList type_parameters;
            Arguments bases;
            StmtList body;
        } class_def;
        struct {
            Expr *test;
            StmtList body, orelse;
        } branch;
        struct {
            Expr *target, *iterable;
            StmtList body, orelse;
        } for_loop;
        struct {
            LIST(WithItem) items;
            StmtList body;
        } with;
        struct {
            StmtList body, orelse, finally;
            LIST(ExceptHandler) handlers;
            bool is_star; // except*
        } try_block;
        struct {
            Expr *subject;
            LIST(MatchCase) cases;
        } match;
    };
};

#endif
