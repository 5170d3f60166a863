// Reads a Python pickle (protocols 2 to 5) as a tree of data. Nothing is executed: a call stays in
// the tree as its callee's name and its arguments.
#ifndef GRADCC_RUNTIME_IO_PICKLE_H
#define GRADCC_RUNTIME_IO_PICKLE_H

#include "runtime/core/error.h"

#include <stdint.h>
#include <stdio.h>

enum { GC_MOST_PICKLE_OPERATIONS = 4000000 };

typedef enum {
    GC_OBJECT_NONE,
    GC_OBJECT_BOOL,       // integer
    GC_OBJECT_INT,        // integer
    GC_OBJECT_FLOAT,      // real
    GC_OBJECT_TEXT,       // text and size. Python 2's str is this too; it may not be UTF-8
    GC_OBJECT_BYTES,      // text and size. So is an integer past 64 bits
    GC_OBJECT_TUPLE,      // items
    GC_OBJECT_LIST,       // items. So is a set
    GC_OBJECT_DICT,       // items: key, value, key, value. So is an OrderedDict
    GC_OBJECT_GLOBAL,     // text: "module.name"
    GC_OBJECT_CALL,       // text: the callee, or "". Its arguments, then any state and items
    GC_OBJECT_PERSISTENT, // arguments: the id
    GC_OBJECT_TENSOR,     // view. Only tensor_file.h makes these
} GcObjectKind;

// Objects may be shared, and may form cycles.
typedef struct GcObject {
    GcObjectKind kind;
    int count; // of items
    union {
        int64_t integer, size;
        double real;
        const struct GcView *view;
    };
    const char *text; // terminated; never null
    struct GcObject **items, *arguments, *state;
} GcObject;

// Owns objects. Start from zeros.
typedef struct {
    struct GcPickleBlock *blocks;
    GcObject calls; // its items are all calls and persistent objects, in the order of their making
} GcPickle;

// Reads one pickle from the stream's position, and no more than `most_bytes`. `path` is for
// messages. Null on failure.
GcObject *gc_pickle_read(GcPickle *pickle, FILE *stream, int64_t most_bytes, const char *path,
                         GcError *error);
// Zeroed memory that lives as long as the objects; null if there is none.
void *gc_pickle_allocate(GcPickle *pickle, size_t bytes);
void gc_pickle_free(GcPickle *pickle);

// Both take a null object, and give null if there is no such item.
GcObject *gc_object_at(const GcObject *sequence, int index);
GcObject *gc_object_get(const GcObject *dict, const char *key);

static inline bool gc_object_is(const GcObject *object, GcObjectKind kind) {
    return object && object->kind == kind;
}

#endif
