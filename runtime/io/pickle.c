#define _DEFAULT_SOURCE
#include "runtime/io/pickle.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 512, NEWEST_PROTOCOL = 5 };

// Named as in Python's pickletools.
enum {
    MARK = '(',
    STOP = '.',
    POP = '0',
    POP_MARK = '1',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    EMPTY_TUPLE = ')',
    PROTO = 0x80,
    NEWOBJ,
    TUPLE1 = 0x85,
    TUPLE2,
    TUPLE3,
    NEWTRUE,
    NEWFALSE,
    LONG1,
    LONG4,
    SHORT_BINUNICODE,
    BINUNICODE8,
    BINBYTES8,
    EMPTY_SET,
    ADDITEMS,
    FROZENSET,
    NEWOBJ_EX,
    STACK_GLOBAL,
    MEMOIZE,
    FRAME,
    BYTEARRAY8,
};

typedef struct GcPickleBlock {
    struct GcPickleBlock *next;
    max_align_t room[];
} Block;

typedef struct {
    GcPickle *pickle;
    FILE *stream;
    int64_t bytes_left;
    int operations_left;
    GcObject stack, memo; // lists; a null on the stack is a mark
    const char *fault;
} Reader;

void *gc_pickle_allocate(GcPickle *pickle, size_t bytes) {
    Block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = pickle->blocks;
    pickle->blocks = block;
    return block->room;
}

void gc_pickle_free(GcPickle *pickle) {
    while (pickle->blocks) {
        Block *block = pickle->blocks;
        pickle->blocks = block->next;
        free(block);
    }
    *pickle = (GcPickle){0};
}

GcObject *gc_object_at(const GcObject *sequence, int index) {
    bool is_sequence =
        gc_object_is(sequence, GC_OBJECT_TUPLE) || gc_object_is(sequence, GC_OBJECT_LIST);
    return is_sequence && index < sequence->count ? sequence->items[index] : NULL;
}

GcObject *gc_object_get(const GcObject *dict, const char *key) {
    for (int at = gc_object_is(dict, GC_OBJECT_DICT) ? dict->count - 2 : -1; at >= 0; at -= 2)
        if (strcmp(dict->items[at]->text, key) == 0)
            return dict->items[at + 1];
    return NULL;
}

static bool fail(Reader *reader, const char *fault) {
    reader->fault = reader->fault ? reader->fault : fault;
    return false;
}

static bool misuse(Reader *reader) {
    return fail(reader, "is corrupt: its pickle is malformed");
}

static void *allocate(Reader *reader, size_t bytes) {
    void *memory = gc_pickle_allocate(reader->pickle, bytes);
    if (!memory)
        fail(reader, "cannot be read: out of memory");
    return memory;
}

static bool has_bytes(Reader *reader, uint64_t count) {
    return count <= (uint64_t)reader->bytes_left ||
           fail(reader, "is truncated: it ends inside a pickle");
}

static bool take_bytes(Reader *reader, void *bytes, uint64_t count) {
    if (!has_bytes(reader, count))
        return false;
    reader->bytes_left -= (int64_t)count;
    return fread(bytes, 1, count, reader->stream) == count || has_bytes(reader, UINT64_MAX);
}

// Little-endian; 0 after a fault.
static uint64_t take_number(Reader *reader, int bytes) {
    uint64_t number = 0;
    take_bytes(reader, &number, (uint64_t)bytes);
    return number;
}

// `size` is a list's capacity.
static bool append(Reader *reader, GcObject *list, GcObject *item) {
    if (!list->items || list->count == list->size) {
        list->size = 2 * list->size + 4;
        GcObject **items = allocate(reader, (size_t)list->size * sizeof(GcObject *));
        if (!items)
            return false;
        if (list->items)
            memcpy(items, list->items, (size_t)list->count * sizeof(GcObject *));
        list->items = items;
    }
    list->items[list->count++] = item;
    return true;
}

static bool push(Reader *reader, GcObject object) {
    GcObject *made = allocate(reader, sizeof *made);
    if (!made)
        return false;
    *made = object;
    made->text = object.text ? object.text : "";
    bool is_call = object.kind == GC_OBJECT_CALL || object.kind == GC_OBJECT_PERSISTENT;
    return append(reader, &reader->stack, made) &&
           (!is_call || append(reader, &reader->pickle->calls, made));
}

// Whether the stack ends with that many objects.
static bool has_objects(Reader *reader, int count) {
    for (int at = reader->stack.count - count; at < reader->stack.count; at++)
        if (at < 0 || !reader->stack.items[at])
            return misuse(reader);
    return true;
}

// These two need has_objects.
static GcObject *top(const Reader *reader) {
    return reader->stack.items[reader->stack.count - 1];
}

static GcObject *pop(Reader *reader) {
    return reader->stack.items[--reader->stack.count];
}

// Takes the last `count` objects off the stack or, for -1, those since the mark and the mark. They
// stay valid until the next push.
static bool pop_several(Reader *reader, int count, GcObject *several) {
    GcObject *stack = &reader->stack;
    bool marked = count < 0;
    if (marked)
        for (count = 0; count < stack->count && stack->items[stack->count - count - 1];)
            count++;
    if (marked ? count == stack->count : !has_objects(reader, count))
        return misuse(reader);
    *several =
        (GcObject){.count = count, .items = count ? stack->items + stack->count - count : NULL};
    stack->count -= count + marked;
    return true;
}

static bool append_all(Reader *reader, GcObject *list, const GcObject *several) {
    for (int at = 0; at < several->count; at++)
        if (!append(reader, list, several->items[at]))
            return false;
    return true;
}

static bool push_sequence(Reader *reader, GcObjectKind kind, int count) {
    GcObject several, sequence = {.kind = kind};
    return pop_several(reader, count, &several) && append_all(reader, &sequence, &several) &&
           push(reader, sequence);
}

static bool add_items(Reader *reader, GcObjectKind kind, int count) {
    GcObject several;
    if (!pop_several(reader, count, &several) || !has_objects(reader, 1))
        return false;
    if ((top(reader)->kind != kind && top(reader)->kind != GC_OBJECT_CALL) ||
        (kind == GC_OBJECT_DICT && several.count % 2))
        return misuse(reader);
    return append_all(reader, top(reader), &several);
}

static bool push_text(Reader *reader, GcObjectKind kind, int length_bytes) {
    uint64_t size = take_number(reader, length_bytes);
    char *text = has_bytes(reader, size) ? allocate(reader, size + 1) : NULL;
    return text && take_bytes(reader, text, size) &&
           push(reader, (GcObject){kind, .size = (int64_t)size, .text = text});
}

static bool push_integer(Reader *reader, int64_t value) {
    return push(reader, (GcObject){GC_OBJECT_INT, .integer = value});
}

static bool push_long(Reader *reader, int length_bytes) {
    if (!push_text(reader, GC_OBJECT_BYTES, length_bytes))
        return false;
    GcObject *digits = top(reader);
    if (digits->size > (int64_t)sizeof(int64_t))
        return true;
    int64_t value = digits->size && digits->text[digits->size - 1] & 0x80 ? -1 : 0;
    memcpy(&value, digits->text, (size_t)digits->size);
    *digits = (GcObject){GC_OBJECT_INT, .integer = value, .text = ""};
    return true;
}

static bool push_float(Reader *reader) {
    uint64_t bits = __builtin_bswap64(take_number(reader, 8));
    GcObject number = {.kind = GC_OBJECT_FLOAT};
    memcpy(&number.real, &bits, sizeof bits);
    return push(reader, number);
}

static bool push_global(Reader *reader, const char *module, const char *name) {
    size_t size = strnlen(module, LONGEST_NAME) + strnlen(name, LONGEST_NAME) + 2;
    if (size > LONGEST_NAME)
        return misuse(reader);
    char *text = allocate(reader, size);
    return text && snprintf(text, size, "%s.%s", module, name) > 0 &&
           push(reader, (GcObject){GC_OBJECT_GLOBAL, .text = text});
}

static bool take_line(Reader *reader, char line[LONGEST_NAME]) {
    for (int at = 0; at < LONGEST_NAME && take_bytes(reader, &line[at], 1); at++) {
        if (line[at] == '\n') {
            line[at] = '\0';
            return true;
        }
    }
    return misuse(reader);
}

// Python 2 gave an OrderedDict its pairs as an argument.
static bool push_ordered_dict(Reader *reader, const GcObject *pairs) {
    GcObject dict = {.kind = GC_OBJECT_DICT};
    for (int at = 0; gc_object_at(pairs, at); at++) {
        const GcObject *pair = pairs->items[at];
        if (!gc_object_at(pair, 1) || pair->count != 2 || --reader->operations_left < 0)
            return misuse(reader);
        if (!append_all(reader, &dict, pair))
            return false;
    }
    return push(reader, dict);
}

static bool push_call(Reader *reader) {
    if (!has_objects(reader, 2))
        return false;
    GcObject *arguments = pop(reader), *callee = pop(reader);
    const char *name = callee->kind == GC_OBJECT_GLOBAL ? callee->text : "";
    if (strcmp(name, "collections.OrderedDict") == 0)
        return push_ordered_dict(reader, gc_object_at(arguments, 0));
    return push(reader, (GcObject){GC_OBJECT_CALL, .text = name, .arguments = arguments});
}

// Picklers number objects in order, from 0 or from 1.
static bool remember(Reader *reader, uint64_t index) {
    GcObject *memo = &reader->memo;
    if (!has_objects(reader, 1) || index > (uint64_t)memo->count + 1)
        return misuse(reader);
    while ((uint64_t)memo->count <= index)
        if (!append(reader, memo, NULL))
            return false;
    memo->items[index] = top(reader);
    return true;
}

static bool recall(Reader *reader, uint64_t index) {
    if (index >= (uint64_t)reader->memo.count || !reader->memo.items[index])
        return misuse(reader);
    return append(reader, &reader->stack, reader->memo.items[index]);
}

static bool perform(Reader *reader, int operation) {
    char module[LONGEST_NAME], name[LONGEST_NAME];
    GcObject several;
    switch (operation) {
    case PROTO:
        return take_number(reader, 1) <= NEWEST_PROTOCOL || misuse(reader);
    case FRAME:
        return take_bytes(reader, name, 8);
    case MARK:
        return append(reader, &reader->stack, NULL);
    case POP:
    case POP_MARK:
        return pop_several(reader, operation == POP ? 1 : -1, &several);
    case NONE:
        return push(reader, (GcObject){.kind = GC_OBJECT_NONE});
    case NEWTRUE:
    case NEWFALSE:
        return push(reader, (GcObject){GC_OBJECT_BOOL, .integer = operation == NEWTRUE});
    case BININT:
        return push_integer(reader, (int32_t)take_number(reader, 4));
    case BININT1:
    case BININT2:
        return push_integer(reader, (int64_t)take_number(reader, operation == BININT1 ? 1 : 2));
    case LONG1:
    case LONG4:
        return push_long(reader, operation == LONG1 ? 1 : 4);
    case BINFLOAT:
        return push_float(reader);
    case SHORT_BINSTRING:
    case SHORT_BINUNICODE:
        return push_text(reader, GC_OBJECT_TEXT, 1);
    case BINSTRING:
    case BINUNICODE:
    case BINUNICODE8:
        return push_text(reader, GC_OBJECT_TEXT, operation == BINUNICODE8 ? 8 : 4);
    case SHORT_BINBYTES:
    case BINBYTES:
        return push_text(reader, GC_OBJECT_BYTES, operation == BINBYTES ? 4 : 1);
    case BINBYTES8:
    case BYTEARRAY8:
        return push_text(reader, GC_OBJECT_BYTES, 8);
    case EMPTY_TUPLE:
    case TUPLE:
        return push_sequence(reader, GC_OBJECT_TUPLE, operation == TUPLE ? -1 : 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return push_sequence(reader, GC_OBJECT_TUPLE, operation - TUPLE1 + 1);
    case EMPTY_LIST:
    case EMPTY_SET:
    case FROZENSET:
        return push_sequence(reader, GC_OBJECT_LIST, operation == FROZENSET ? -1 : 0);
    case EMPTY_DICT:
        return push_sequence(reader, GC_OBJECT_DICT, 0);
    case APPEND:
    case APPENDS:
    case ADDITEMS:
        return add_items(reader, GC_OBJECT_LIST, operation == APPEND ? 1 : -1);
    case SETITEM:
    case SETITEMS:
        return add_items(reader, GC_OBJECT_DICT, operation == SETITEM ? 2 : -1);
    case BINPUT:
    case LONG_BINPUT:
        return remember(reader, take_number(reader, operation == BINPUT ? 1 : 4));
    case MEMOIZE:
        return remember(reader, (uint64_t)reader->memo.count);
    case BINGET:
    case LONG_BINGET:
        return recall(reader, take_number(reader, operation == BINGET ? 1 : 4));
    case GLOBAL:
        return take_line(reader, module) && take_line(reader, name) &&
               push_global(reader, module, name);
    case STACK_GLOBAL:
        return pop_several(reader, 2, &several) &&
               push_global(reader, several.items[0]->text, several.items[1]->text);
    case NEWOBJ_EX:
        return pop_several(reader, 1, &several) && push_call(reader);
    case REDUCE:
    case NEWOBJ:
        return push_call(reader);
    case BUILD:
        if (!has_objects(reader, 2))
            return false;
        several.state = pop(reader);
        top(reader)->state = several.state;
        return true;
    case BINPERSID:
        return has_objects(reader, 1) &&
               push(reader, (GcObject){GC_OBJECT_PERSISTENT, .arguments = pop(reader)});
    default:
        return fail(reader, "is corrupt, or a pickle of protocol 0 or 1");
    }
}

GcObject *gc_pickle_read(GcPickle *pickle, FILE *stream, int64_t most_bytes, const char *path,
                         GcError *error) {
    Reader reader = {.pickle = pickle,
                     .stream = stream,
                     .bytes_left = most_bytes,
                     .operations_left = GC_MOST_PICKLE_OPERATIONS};
    while (!reader.fault) {
        int operation = (int)take_number(&reader, 1);
        if (operation == STOP && has_objects(&reader, 1))
            return top(&reader);
        if (--reader.operations_left < 0) {
            gc_error_set(error, "%s holds a pickle of more than %d operations, which is the limit",
                         path, GC_MOST_PICKLE_OPERATIONS);
            return NULL;
        }
        if (!reader.fault)
            perform(&reader, operation);
    }
    gc_error_set(error, "%s %s", path, reader.fault);
    return NULL;
}
