// A Python evaluator with no side effects. It agrees with CPython wherever it answers; what it
// cannot compute is an Unknown or a refusal. It knows no torch: a Host adds modules and rules.
#ifndef GRADCC_FRONTEND_PYTHON_PYTHON_H
#define GRADCC_FRONTEND_PYTHON_PYTHON_H

#include "frontend/python/value.h"

enum {
    MAX_STEPS = 10 * 1000 * 1000,
    MAX_CALL_DEPTH = 200,
    MAX_NESTING = 1500, // of expressions, statements and containers together: bounds the C stack
    MAX_MEMORY_BYTES = 512 << 20,
};

typedef enum {
    FAILURE_EXCEPTION, // Python's own, which `except` may catch
    FAILURE_UNKNOWN,   // an unknown was needed where the result may be unknown too
    FAILURE_REFUSAL,   // the evaluator cannot follow the file
    FAILURE_LIMIT,
} FailureKind;

typedef struct {
    Span span;
    const char *text;
} Note;

typedef struct {
    FailureKind kind;
    Span span;
    const char *message;
    LIST(Note) notes;
    Value exception;
    const Unknown *unknown;
} Failure;

typedef enum {
    OPERATION_CALL,      // the callee, then its arguments
    OPERATION_ATTRIBUTE, // the object, then the name
    OPERATION_ITEM,      // the object, then the index
    OPERATION_STORE,     // to an item or an attribute of the first operand
    OPERATION_BINARY,    // `op` is a BinaryOperator
    OPERATION_IN_PLACE,  // likewise
    OPERATION_COMPARE,   // `op` is a CompareOperator
    OPERATION_NOT,
    OPERATION_AND,
    OPERATION_OR,
} OperationKind;

typedef struct {
    OperationKind kind;
    int op;
    Value first, second;
    ArgumentList arguments; // of a call, in the place of `second`
} Operation;

typedef enum { FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN } Flow;

// A `for` statement under way.
typedef struct {
    const Stmt *stmt;
    Value iterator;
    int64_t birth; // as of an Object, when it started
    int64_t rounds_done;
    Flow flow; // of the last round
} Loop;

typedef struct {
    void *data;
    // Offered a loop before its first round and its second. True if it has stood for all the rounds
    // that are left. Optional.
    bool (*take_loop)(Python *py, Loop *loop);
    // Shown an iterator before it gives an item. It may depend on an unknown instead. Optional.
    void (*preview)(Python *py, Value iterator);
    // Asked about a statement that failed. True to go on without it. Optional.
    bool (*pass_over)(Python *py, const Stmt *stmt, Failure *failure);
    // Told of an exception that is taken not to happen, since it is raised in doubt. Optional.
    void (*dismiss)(Python *py, const Failure *exception);
    // Offered each operation before it is done. True if it gives the result itself. Optional.
    bool (*take)(Python *py, const Operation *operation, Value *result);
    // The value to test in the place of an unknown. Optional.
    Value (*assume)(Python *py, Value unknown);
    // A number, or an unknown, for a symbol that the file needs now.
    Value (*resolve)(Python *py, const Symbol *symbol);
    // Told of each call that is not followed. True if it leaves its arguments alone.
    bool (*is_harmless)(Python *py, const Unknown *callee);
    // True for an unknown class or function that is neither a value that was followed nor a base
    // of one.
    bool (*is_distinct)(const Unknown *unknown);
} Host;

// Lets the owner of the main file decide what its top-level names hold.
typedef struct {
    void *data;
    // True, with the value, if `name` has one that no assignment may replace.
    bool (*pinned)(Python *py, const char *name, Value *value);
    // What to store in the place of `value`.
    Value (*stored)(Python *py, const char *name, Value value);
} Bindings;

typedef enum { SCOPE_MODULE, SCOPE_FUNCTION, SCOPE_CLASS, SCOPE_COMPREHENSION } ScopeKind;

struct Scope {
    ScopeKind kind;
    Scope *parent;
    Dict *names;
    NameList globals, nonlocals, annotated;
    const Unknown *wildcard; // the source of a `from unknown import *`
    const char *class_name;
    Class *defined; // by a class's body, for super()
    Value first_argument, result;
    Value yielded; // a list, while a generator runs
    // A branch on this unknown may have left the function, or the loop's body, already.
    const Unknown *may_have_returned, *may_have_broken;
    const Unknown *may_have_left; // likewise the loop itself, so not by `continue`
    Span last_jump, doubtful_jump;
};

typedef struct Region Region;

// Why some code may not run.
typedef struct {
    const Unknown *cause;
    const Unknown *test; // of an `if`, whose truth must be `holds`; else null
    bool holds;
    Span jump; // the break, continue or return that may have skipped the code; else nowhere
} Doubt;
typedef LIST(Doubt) DoubtList;

typedef struct {
    Dict *names;
    const char *name;
} NameRead;

// The names that were read from scopes older than `birth`.
typedef struct {
    int64_t birth;
    LIST(NameRead) names;
} ReadLog;

// What a caught failure restores.
typedef struct {
    Span span; // of what is being evaluated
    Scope *scope;
    int calls, nesting;
    bool lazy;      // needing an unknown is a FAILURE_UNKNOWN
    bool certain;   // branches on unknowns are refused
    bool asserting; // in the test of an `assert`, which cannot change what is trained
    Region *region;
    Failure *handling;    // in an `except` block
    bool trying;          // in a `try` that has a handler for errors
    bool imports_distant; // a module that is not beside the main file is being run
    ReadLog *reads;       // optional
} Context;

struct Python {
    Session *session;
    Arena *arena;
    Host host;
    Bindings bindings;
    Context at;
    jmp_buf *handler;
    Failure *failure;

    int64_t steps, births, searches;
    int64_t unfollowed; // counts imports, calls and branches that were not followed
    const Unknown *last_unfollowed;
    struct With *managed; // a `with` whose body waits for its manager to yield

    Class *types[VALUE_KIND_COUNT]; // VALUE_INSTANCE's is `object`
    Class *module_type, *ordered_dict_type;
    Dict *builtins, *modules;
    Scope *main;
    LIST(const SourceFile *) sources;

    bool tolerant;          // a top-level statement that fails makes its names unknown
    const Failure *skipped; // the first that did
};

static inline bool py_offer(Python *py, Operation operation, Value *result) {
    return py->host.take && py->host.take(py, &operation, result);
}

// ---- python.c: failures and limits

Python *py_create(Session *session);
// Null if `work` returned.
Failure *py_attempt(Python *py, void (*work)(Python *, void *), void *argument);
Failure *py_failure(Python *py, Span span, const char *format, ...) PRINTF_LIKE(3, 4);
void py_note(Python *py, Failure *failure, Span span, const char *format, ...) PRINTF_LIKE(4, 5);
// With no py_attempt under way, reports the failure and fails the session.
_Noreturn void py_throw(Python *py, Failure *failure);
_Noreturn void py_refuse(Python *py, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void py_refuse_at(Python *py, Span span, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void py_exceed(Python *py, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void py_raise(Python *py, const char *type, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void py_raise_value(Python *py, Value exception);
bool py_failed_with(Python *py, const Failure *failure, const char *type);

void py_spend(Python *py, int64_t steps);
// Call before making something whose size the file chose.
void py_reserve(Python *py, int64_t count, int64_t item_bytes);
void py_enter(Python *py);
void py_leave(Python *py);

// ---- unknown.c: what is not known

Unknown *py_unknown(Python *py, const char *format, ...) PRINTF_LIKE(2, 3);
Value py_unknown_name(Python *py, const char *name, bool unsupported);
Value py_unknown_attribute(Python *py, const Unknown *unknown, const char *name);
// A value computed from `unknown`.
Value py_derived(Python *py, const Unknown *unknown, AliasLevel alias);
// Likewise, where it may be `candidate` or something in it.
Value py_unknown_among(Python *py, const Unknown *unknown, Value candidate);
Value py_call_unknown(Python *py, const Unknown *callee, ArgumentList arguments);
// By PyTorch's convention: "add_".
bool py_names_in_place_operation(const char *name);
void py_change_unknown(Python *py, const Unknown *unknown);
bool py_is_distinct(const Python *py, Value value);
void py_unfollowed(Python *py, const Unknown *unknown);

_Noreturn void py_depend(Python *py, const Unknown *unknown);
// The unknown, for a lost object; else `value`.
Value py_current(Value value);
// Also resolves a symbol.
Value py_concrete(Python *py, Value value);
// Also depends on an unknown.
Value py_known(Python *py, Value value);
// Null if `work` needed no unknown; else that unknown.
const Unknown *py_lazily(Python *py, void (*work)(Python *, void *), void *argument);

// When a region closes, all that was changed in it, of what existed before it, becomes `cause`.
// A doubtful region holds code that may or may not run.
void py_open_region(Python *py, const Unknown *cause, bool doubtful);
// Says more of the innermost region.
void py_explain_doubt(Python *py, Doubt doubt);
// True if anything became unknown, or took in more sources.
bool py_close_regions(Python *py, const Region *down_to);
// Runs `work` in a doubtful region. If it raises, it is taken not to run.
void py_speculate(Python *py, const Unknown *cause, void (*work)(Python *, void *), void *argument);
// Why the code now running may not run, or null. Code older than `birth` is not counted.
const Unknown *py_doubt(const Python *py, int64_t birth);
// All the reasons, innermost first.
DoubtList py_doubts(Python *py, int64_t birth);
void py_changing(Python *py, Value container);
void py_lose(Python *py, Value container, const Unknown *cause);
void py_set_name(Python *py, Dict *names, const char *name, Value value);
bool py_remove_name(Python *py, Dict *names, const char *name);

// ---- expressions.c, comprehensions.c, statements.c, control.c, files.c, imports.c

Value py_evaluate(Python *py, const Expr *expr);
Value py_comprehension(Python *py, const Expr *expr);
// Null, or the unknown that was unpacked among them.
const Unknown *py_evaluate_arguments(Python *py, const Arguments *syntax, ArgumentList *arguments);
Value py_make_function(Python *py, const char *name, ParameterList parameters, Function function);

// Runs a loop's body, and then the optional `finish`, in a region of their own. True if closing it
// made something known unknown.
bool py_run_round(Python *py, Loop *loop, Value item, const Unknown *cause,
                  void (*finish)(Python *));
Flow py_execute(Python *py, StmtList block);
Flow py_execute_compound(Python *py, const Stmt *stmt);
// A generator cannot be suspended, so a @contextmanager's `yield` runs the body of the `with`.
// False in any other generator.
bool py_yield_to_with(Python *py, Value value);
// Includes those in nested blocks, and with `into_definitions` in functions and classes.
void py_visit_statements(const Stmt *stmt, bool into_definitions,
                         void (*visit)(const Stmt *, void *), void *argument);

Scope *py_scope(Python *py, ScopeKind kind, Scope *parent);
Scope *py_module_scope(Scope *scope);
// "_Class__name" for a private name inside a class.
const char *py_mangled(Python *py, const char *name);
Value py_load(Python *py, const char *name);
void py_store(Python *py, Scope *scope, const char *name, Value value);
void py_assign(Python *py, const Expr *target, Value value);

// Absolute and without links, if there is such a file.
const char *py_real_path(Python *py, const char *path);
void py_run_file(Python *py, Scope *scope, const SourceFile *file, StmtList body);
void py_run_main(Python *py, const SourceFile *file, StmtList body, const char *name);
void py_import(Python *py, const Stmt *stmt);
// The namespace of a built-in module, made along with its parents if it is new.
Dict *py_native_module(Python *py, const char *name);
void py_install_modules(Python *py);

// ---- calls.c

Value py_call(Python *py, Value callee, ArgumentList arguments);
// Without offering the call to the host.
Value py_call_plainly(Python *py, Value callee, ArgumentList arguments);
Value py_call_values(Python *py, Value callee, const Value *values, int count);
#define PY_CALL(py, callee, ...) py_call_values(py, callee, VALUES(__VA_ARGS__))
Value py_call_method(Python *py, Value self, const char *name, const Value *values, int count);
// Calls `name` if an instance's class has it.
bool py_call_special(Python *py, Value self, const char *name, const Value *values, int count,
                     Value *result);
// From a native's `*args` and `**kwargs`.
ArgumentList py_spread(Python *py, Value positional, Value keywords);
Value py_bind(Python *py, Value callee, Value first, bool is_method);
bool py_is_callable(Python *py, Value value);
// Runs a generator function's generator to its end. False for any other value.
bool py_drain_generator(Python *py, Value value, ValueList *items);

Value py_native(Python *py, const NativeRow *row, int flags);
void py_define_rows(Python *py, Dict *names, const NativeRow *rows, int count, int flags);
#define PY_DEFINE(py, names, rows, flags) py_define_rows(py, names, rows, COUNT_OF(rows), flags)
#define PY_METHODS(py, type, rows, flags)                                                          \
    PY_DEFINE(py, (type)->attributes, rows, (flags) | NATIVE_METHOD)
void py_define(Python *py, Dict *names, const char *name, Value value);
// Natives that many tables use. The constant is a ValueKind, or VALUE_BOOL for False.
Value native_first_argument(Python *py, const Call *call);
Value native_constant(Python *py, const Call *call);
Value native_identity_decorator(Python *py, const Call *call);
// The argument of that name as the caller or the default gave it; a null name if there is none.
Argument py_argument(const Call *call, const char *name);

int64_t py_int(Python *py, Value value, const char *what);
double py_float(Python *py, Value value, const char *what);
const char *py_text(Python *py, Value value, const char *what);

// ---- objects.c

// `base` is null for a subclass of `object`. The class is stored in `names` unless that is null.
Class *py_native_class(Python *py, Dict *names, const char *name, Class *base);
// For a class whose instances only natives make: calling it or subclassing it is not followed.
void py_seal(Python *py, Class *type);
Value py_make_class(Python *py, const char *name, ArgumentList bases, Scope *body);
Value py_instance(Python *py, Class *type);
Class *py_type(Python *py, Value value);
const char *py_type_name(Python *py, Value value);
bool py_is_subclass(const Class *type, const Class *base);
bool py_is_instance(Value value, const Class *type);
// `types` is a class or a tuple of them.
bool py_matches_class(Python *py, const Class *type, Value types);
Value *py_class_attribute(Python *py, const Class *type, const char *name);
Value py_get_attribute(Python *py, Value object, const char *name);
void py_set_attribute(Python *py, Value object, const char *name, Value value);
// object.__setattr__
void py_store_attribute(Python *py, Value object, const char *name, Value value);
void py_delete_attribute(Python *py, Value object, const char *name);
void py_install_objects(Python *py);

// ---- operators.c, items.c, iterators.c

Value py_unary(Python *py, UnaryOperator op, Value operand);
Value py_binary(Python *py, BinaryOperator op, Value a, Value b);
Value py_in_place(Python *py, BinaryOperator op, Value a, Value b);
Value py_compare(Python *py, CompareOperator op, Value a, Value b);
bool py_truth(Python *py, Value value);
// Null, with the answer in `truth`; or the unknown that hides it.
const Unknown *py_decide(Python *py, Value value, bool *truth);
// The operands are numbers or symbols. `b` is None for a unary `kind`.
Value py_symbolic(Python *py, ScalarKind kind, Value a, Value b, bool integer);
Value py_symbol(Python *py, const Scalar *scalar);
const Scalar *py_scalar(Python *py, Value value, const char *what);
bool py_is_whole(Value value); // an integer, or a symbol for one
int64_t py_whole_float(Python *py, double value);

Value py_length(Python *py, Value value);
// A negative index counts from the end.
int64_t py_index(Python *py, Value index, int64_t length, const char *what);
Value py_get_item(Python *py, Value object, Value index);
void py_set_item(Python *py, Value object, Value index, Value value);
void py_delete_item(Python *py, Value object, Value index);
bool py_contains(Python *py, Value container, Value item);
// Replaces `removed` items, from `at`, with `items`.
void py_splice(Python *py, Value list, int at, int removed, ValueList items);

Value py_iterator(Python *py, bool (*next)(Python *, Iterator *, Value *), Value source);
Value py_iterate(Python *py, Value iterable);
bool py_next(Python *py, Value iterator, Value *item);
// An iteration that may meet an unknown. Start one with only `source` set.
typedef struct {
    Value source, item;
    bool started, has_item;
    const Unknown *unknown; // once set, `item` stands for any number of further items
} Walk;
// Makes `source` an iterator. False if an unknown stands in the way.
bool py_start_walk(Python *py, Walk *walk);
bool py_walk(Python *py, Walk *walk);
// For enumerate's iterator: what it reads, and the index of its next item.
bool py_is_enumeration(Python *py, Value iterator, Value *source, Value *index);
// For a range's iterator: how many items it has in all. Else -1.
int64_t py_range_rounds(Value iterator);
ValueList py_collect(Python *py, Value iterable);
// For a caller to which order does not matter, so that it may take a set.
ValueList py_collect_unordered(Python *py, Value iterable);
void py_install_iterators(Python *py);

// ---- format.c, strings.c, containers.c, builtins.c, library.c, paths.c

// `conversion` is 's' or 'r'.
Value py_to_text(Python *py, Value value, char conversion);
// `conversion` may also be 0.
Value py_format(Python *py, Value value, char conversion, const char *spec);
Value py_percent_format(Python *py, Value format, Value arguments);
Value native_str_format(Python *py, const Call *call);
// Short text for a message; never fails.
const char *py_describe(Python *py, Value value);
int py_character_count(Value text);
ValueList py_characters(Python *py, Value text);
void py_install_strings(Python *py);
void py_sort(Python *py, ValueList items, Value key, bool reverse);
void py_update(Python *py, Dict *dict, Value source);
Value py_set_operation(Python *py, BinaryOperator op, Value a, Value b);
void py_install_containers(Python *py);
// Gives a built-in type its name and the row that calling it runs.
void py_define_type(Python *py, Class *type, const NativeRow *constructor);
void py_install_builtins(Python *py);
void py_install_library(Python *py);
// A string, or a pathlib.Path's text.
const char *py_path(Python *py, Value value, const char *what);
const char *py_expand_user(Python *py, const char *path);
void py_install_paths(Python *py);

#endif
