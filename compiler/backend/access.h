// How a hook finds an operand's elements for the vector at `at.row`, `at.col`, or flat index `i`.
#ifndef GRADCC_BACKEND_ACCESS_H
#define GRADCC_BACKEND_ACCESS_H

#include "ir/shape.h"

typedef enum {
    ACCESS_VECTOR, // the lanes are next to each other
    ACCESS_SCALAR, // all lanes have the same element
    ACCESS_SPREAD, // they lie within a vector from the index on, where `spread` says
    ACCESS_LANES,  // none of these: the index is in terms of `i + lane`
} AccessKind;

typedef struct {
    AccessKind kind;
    const char *index, *spread;
    bool is_slow; // shorter rows would be better
} Access;

// A hook walks `shape` as rows of `columns`, in vectors that start at multiples of `lanes`.
typedef struct {
    Shape shape;
    int64_t columns;
    int lanes;
    bool exact; // a load may not read past its lanes
} Walk;

// `indirect` says that the operand's samples are found through `a.indices`.
Access broadcast_access(Arena *arena, Walk walk, Shape operand, bool indirect);
Access permuted_access(Arena *arena, Walk walk, Shape operand, const int *order);

#endif
