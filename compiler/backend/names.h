// The model's own words in emitted C: as identifiers, in comments and in strings.
#ifndef GRADCC_BACKEND_NAMES_H
#define GRADCC_BACKEND_NAMES_H

#include "passes/plan.h"

typedef struct NameEntry NameEntry;

// The identifiers of one scope. Start one with `Names names = {.arena = arena};`.
typedef struct {
    Arena *arena;
    NameEntry *entries;
    size_t count, capacity;
} Names;

// A valid identifier that resembles `wanted` and is new to the scope. Callers end `wanted` with a
// word of their own, such as "_out", which keeps it apart from keywords and the C library.
const char *unique_name(Names *names, const char *wanted);

// "conv2_forward", "conv2_weight_grad", "fc1_bias_update"
const char *stage_label(Arena *arena, const Stage *stage);
// "relu_out", "conv2_weight"
const char *value_label(Arena *arena, const Node *value);
// "weight", "exp_avg"; "tensor" if the model chose the name.
const char *tensor_role_label(const Tensor *tensor);

// Whether `word` is an identifier in the code.
bool mentions(const char *code, const char *word);

// Safe on one line of a // comment.
const char *comment_text(Arena *arena, const char *text);
const char *float_literal(Arena *arena, float value);
// With its quotes; NULL for null.
const char *string_literal(Arena *arena, const char *text);

#endif
