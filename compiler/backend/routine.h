// A routine is one template as a stage uses it: its constants, and what it is called with.
#ifndef GRADCC_BACKEND_ROUTINE_H
#define GRADCC_BACKEND_ROUTINE_H

#include "backend/names.h"

typedef enum {
    ARGUMENT_READ,       // `node` in memory
    ARGUMENT_WRITE,      // likewise
    ARGUMENT_SCRATCH,    // `scratch`
    ARGUMENT_SCALAR,     // `node` at this step
    ARGUMENT_RANDOM_KEY, // of `node`'s stream at this step
    ARGUMENT_INDICES,    // of the band's samples in the data set
    ARGUMENT_FIRST,      // the band's first sample in the batch
    ARGUMENT_IS_FIRST,   // whether partial sums start with this band
    ARGUMENT_PARTS,      // how many partial sums there are
    ARGUMENT_PART_BYTES, // and how far apart
} ArgumentKind;

// A field of the template's `instance_args`.
typedef struct {
    ArgumentKind kind;
    const char *name;
    const char *type; // ready for the name to follow: "const float *"
    const Node *node;
    const Buffer *scratch; // null if the template won't use it
} Argument;

typedef struct {
    const char *template_name; // "matmul"; null for no routine
    Text constants;
    LIST(Argument) arguments;
    Names argument_names;
    int64_t rows_without_batch; // what to pass as the band's rows; 0 for the batch's

    int64_t load_columns, store_columns; // how the template walks each hook; 0 if it has none
    bool hook_computes_anchor;           // the template passes it no value
    bool hook_takes_winner;
    bool prefetches;       // the template calls instance_prefetch ahead of the store hook
    bool stores_part_once; // rather than once for each band
} Routine;

Routine routine_create(Arena *arena, const char *template_name);
// `inputs` names the stage's inputs in order, and "" skips one.
Routine routine_for_stage(Arena *arena, const char *template_name, const Stage *stage,
                          const char *const *inputs);
#define INPUTS(...) ((const char *const[]){__VA_ARGS__, NULL})
// Adds `enum { ... };` around the formatted text.
void routine_define(Routine *routine, const char *format, ...) PRINTF_LIKE(2, 3);
// Returns the field's name, which differs from the one asked for only if that is taken.
const char *routine_add(Routine *routine, Argument argument);
const char *routine_add_value(Routine *routine, ArgumentKind kind, const char *name,
                              const Node *value);

// "float", "uint8_t"
const char *c_type(DType dtype);

#endif
