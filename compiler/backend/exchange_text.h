// What emitted code says of ranks. Without --mpi, nothing.
#ifndef GRADCC_BACKEND_EXCHANGE_TEXT_H
#define GRADCC_BACKEND_EXCHANGE_TEXT_H

#include "passes/exchange.h"

// `key` is an expression for an OP_RANDOM's key. The result makes a rank draw for its rows what a
// lone process would; `clock` is how the expression reaches the fields of the GcClock.
const char *key_for_rank(const Plan *plan, const Node *random, const char *key, const char *clock);

// What a CPU's workers do after the barrier that ends that kernel.
void print_exchange(Text *out, const Plan *plan, int kernel);

// The file that defines gc_buckets.
const char *print_buckets_file(Arena *arena, const Plan *plan);

#endif
