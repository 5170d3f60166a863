// The values of the compile-time Python. All live in the session's arena.
#ifndef GRADCC_FRONTEND_PYTHON_VALUE_H
#define GRADCC_FRONTEND_PYTHON_VALUE_H

#include "frontend/syntax/ast.h"
#include "ir/scalar.h"

typedef struct Python Python;
typedef struct Scope Scope;
typedef struct Call Call;
typedef struct Class Class;

typedef enum {
    VALUE_NONE,
    VALUE_ELLIPSIS, // also a native's "not given"
    VALUE_NOT_IMPLEMENTED,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_STR,
    VALUE_RANGE,
    VALUE_VIEW,
    VALUE_FUNCTION,
    VALUE_NATIVE,
    VALUE_BOUND,
    VALUE_DESCRIPTOR,
    VALUE_SUPER,
    VALUE_SYMBOL,
    VALUE_UNKNOWN,
    // The rest start with an Object.
    VALUE_SLICE, // a List of three
    VALUE_TUPLE,
    VALUE_LIST,
    VALUE_DICT,
    VALUE_SET,
    VALUE_ITERATOR,
    VALUE_CLASS,
    VALUE_INSTANCE,
    VALUE_KIND_COUNT
} ValueKind;

// A zeroed Value is None.
typedef struct {
    ValueKind kind;
    int length; // of a string, in bytes
    union {
        int64_t integer; // of a bool too
        double real;
        const char *text; // UTF-8, terminated
        const struct Range *range;
        const struct View *view;
        struct Function *function;
        struct Native *native;
        const struct Bound *bound;
        const struct Descriptor *descriptor;
        const struct Super *super;
        const struct Symbol *symbol;
        const struct Unknown *unknown;
        struct Object *object;
        struct List *list;
        struct Dict *dict;
        struct Iterator *iterator;
        Class *type;
        struct Instance *instance;
    };
} Value;
typedef LIST(Value) ValueList;

// What an unknown value may stand for, and so what may not be done to it unseen.
typedef enum {
    ALIAS_NOTHING,
    ALIAS_DATA,   // a guarded object's numbers: stores and `name_()` calls are refused
    ALIAS_OBJECT, // a guarded object itself: stores and all calls are refused
} AliasLevel;

// A value that the evaluator cannot compute. It is an error only where it is needed.
typedef struct Unknown {
    Span span;
    const char *reason;    // the error's text
    const char *name;      // the import that it comes from, "numpy.random.rand"; else ""
    const char *attribute; // the last one taken of it; else ""
    bool is_name;          // no more than that dotted name: nothing was called yet
    bool unsupported;      // the name belongs to a module that the evaluator knows in part
    AliasLevel alias;
    const struct Term *term; // how a training loop computes it, if known; see script/terms.h
    unsigned sources;        // what went into it, as bits that the Host defines
} Unknown;

// A number that the compiled program knows, and the compiler does not.
typedef struct Symbol {
    const Scalar *scalar;
    bool is_integer;
    int size; // nodes in `scalar`
} Symbol;

typedef struct Object {
    Class *type;
    int64_t birth;       // objects are numbered as they are made
    int64_t visited;     // the last search that saw it
    const Unknown *lost; // set once code that was not followed may have changed it
} Object;

typedef struct List {
    Object object;
    ValueList values;
} List;

typedef struct {
    Value key, value;
    uint64_t hash;
    bool removed;
} Entry;

// Keeps insertion order. A set is a Dict of Nones; a namespace is a Dict keyed by strings.
typedef struct Dict {
    Object object;
    LIST(Entry) entries;
    int count;
    int *slots; // 1 + an index into `entries`
    int slot_count;
} Dict;

typedef struct Range {
    int64_t start, stop, step;
} Range;

typedef enum { VIEW_KEYS, VIEW_VALUES, VIEW_ITEMS } ViewPart;

typedef struct View {
    Dict *dict;
    ViewPart part;
} View;

typedef struct Iterator {
    Object object;
    bool (*next)(Python *py, struct Iterator *self, Value *item);
    Value source; // all that it reads from
    int64_t position;
    void *state;
} Iterator;

struct Class {
    Object object;
    const char *name;
    LIST(Class *) mro; // itself first
    Dict *attributes;
    NameList annotated; // the names that its body annotates, in order
    Value constructor;  // of a built-in type; None for a class that makes Instances
    bool sealed;        // a subclass would not be followed, so it is unknown
    bool immutable;     // no call changes an instance
    bool partial;       // the real class has attributes that this one lacks
};

typedef struct Instance {
    Object object;
    Dict *attributes;
    void *data; // its native class's own
    // What to call it, "the model", if it must not reach code that is not followed.
    const char *guarded;
    Span definition;
    int64_t finished; // the count of births when its __init__ returned; 0 until then
} Instance;

typedef struct {
    const char *name; // null if positional
    Value value;
    Span span;
} Argument;
typedef LIST(Argument) ArgumentList;

typedef struct {
    const char *name;
    ParameterList parameters;
    Value *defaults; // by parameter
} Signature;

typedef struct Function {
    Signature signature;
    const Stmt *definition; // null for a lambda
    const Expr *lambda_body;
    Scope *closure;
    Dict *attributes; // null until one is set
} Function;

typedef struct {
    const char *name;
    const char *parameters; // as after Python's `lambda`
    Value (*function)(Python *py, const Call *call);
    int variant; // lets rows share a function
} NativeRow;

typedef enum {
    NATIVE_STRICT = 0,  // needing an unknown value is an error
    NATIVE_PURE = 1,    // needing one gives an unknown result
    NATIVE_MUTATOR = 2, // likewise, and its first argument, which it changes, is then lost
    NATIVE_METHOD = 4,  // binds to the instance when found on a class
} NativeFlags;

typedef struct Native {
    const NativeRow *row;
    int flags;
    const void *context;
    Signature signature; // read from the row at the first call
} Native;

// A native's arguments, by parameter, with defaults filled in.
struct Call {
    const Native *native;
    Value *values;
    Span *spans; // the callee's where no argument was given; the last one's for *args
};
#define ARG(index) (call->values[index])
#define VARIANT (call->native->row->variant)

// A bound method or a functools.partial.
typedef struct Bound {
    Value callee;
    ArgumentList arguments;
    bool is_method; // binds in turn, as a wrapped function does
} Bound;

typedef enum { DESCRIPTOR_PROPERTY, DESCRIPTOR_STATIC, DESCRIPTOR_CLASS } DescriptorKind;

typedef struct Descriptor {
    DescriptorKind kind;
    Value function, setter;
} Descriptor;

typedef struct Super {
    Class *after;
    Value self;
} Super;

#define NONE ((Value){.kind = VALUE_NONE})
#define NOT_IMPLEMENTED ((Value){.kind = VALUE_NOT_IMPLEMENTED})
#define BOOL_VALUE(x) ((Value){.kind = VALUE_BOOL, .integer = (x) ? 1 : 0})
#define INT_VALUE(x) ((Value){.kind = VALUE_INT, .integer = (x)})
#define FLOAT_VALUE(x) ((Value){.kind = VALUE_FLOAT, .real = (x)})
#define DICT_VALUE(x) ((Value){.kind = VALUE_DICT, .dict = (x)})
#define CLASS_VALUE(x) ((Value){.kind = VALUE_CLASS, .type = (x)})
#define UNKNOWN_VALUE(x) ((Value){.kind = VALUE_UNKNOWN, .unknown = (x)})

// Expands to an array and its length, as two arguments.
#define VALUES(...) (Value[]){__VA_ARGS__}, COUNT_OF(((Value[]){__VA_ARGS__}))

static inline bool is_none(Value value) {
    return value.kind == VALUE_NONE;
}
static inline bool is_given(Value value) {
    return value.kind != VALUE_ELLIPSIS;
}
static inline bool is_unknown(Value value) {
    return value.kind == VALUE_UNKNOWN;
}
static inline bool is_integer(Value value) {
    return value.kind == VALUE_INT || value.kind == VALUE_BOOL;
}
static inline bool is_number(Value value) {
    return is_integer(value) || value.kind == VALUE_FLOAT;
}
static inline bool is_sequence(Value value) {
    return value.kind == VALUE_TUPLE || value.kind == VALUE_LIST;
}
static inline bool is_object(Value value) {
    return value.kind >= VALUE_SLICE;
}
static inline double number_of(Value value) {
    return value.kind == VALUE_FLOAT ? value.real : (double)value.integer;
}

// Keeps `text`, which must outlive the value.
Value py_str(const char *text);
Value py_str_copy(Python *py, const char *text, size_t length);
Value py_str_of_text(const Text *text);

Object py_object(Python *py, Class *type);
// A slice, tuple or list with a copy of `items`.
Value py_sequence(Python *py, ValueKind kind, const Value *items, int count);
#define PY_TUPLE(py, ...) py_sequence(py, VALUE_TUPLE, VALUES(__VA_ARGS__))
Value py_list(Python *py);
void py_append(Python *py, Value list, Value item);

Dict *py_dict(Python *py);
Value py_set(Python *py);
// Null if absent; valid until the next insertion.
Value *dict_find(Python *py, const Dict *dict, Value key);
Value *dict_find_name(Python *py, const Dict *dict, const char *name);
void dict_set(Python *py, Dict *dict, Value key, Value value);
bool dict_remove(Python *py, Dict *dict, Value key);
// Declares `entry` as each Entry in turn.
#define FOR_EACH_ENTRY(entry, dict)                                                                \
    FOR_EACH (entry, (dict)->entries)                                                              \
        if (!(entry).removed)

bool py_identical(Value a, Value b);
// Where one is unknown.
bool py_surely_differ(const Python *py, Value a, Value b);
bool py_equal(Python *py, Value a, Value b);
int64_t range_length(const Range *range);

#endif
