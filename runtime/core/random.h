// The runtime's two uses of chance: initial weights and the order of samples.
#ifndef GRADCC_RUNTIME_CORE_RANDOM_H
#define GRADCC_RUNTIME_CORE_RANDOM_H

#include "runtime/core/model.h"

// Replays the model's initialisation on a zeroed state with PyTorch's CPU generator. Uniform
// values are PyTorch's to the bit, and normal ones to rounding. False if memory ran out.
bool gc_initialize(const GcModel *model, GcContext *context);

// torch.randperm, after manual_seed and that many 32-bit draws.
void gc_torch_permutation(int32_t *order, int32_t count, uint64_t seed, int64_t skipped_words);

// MT19937's words after so many others. NumPy seeds it as PyTorch does; Python, `by_array`.
void gc_twister_words(uint32_t *words, int count, uint32_t seed, bool by_array,
                      int64_t skipped_words);

// SplitMix64: draw number `counter` of the stream `key`.
uint64_t gc_keyed_bits(uint64_t key, uint64_t counter);

// Fills `order` with a permutation of 0 to count - 1 that depends on the seed and the epoch alone.
// A checkpoint stores no order, so this function is part of its format.
void gc_shuffle(int32_t *order, int32_t count, uint64_t seed, int64_t epoch);

#endif
