// What the fuzzers share.
#ifndef GRADCC_TESTS_FUZZ_INPUT_H
#define GRADCC_TESTS_FUZZ_INPUT_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The path of a file in memory that holds the bytes, until the next call.
const char *input_file(const void *data, size_t size);

// Opens a weights file, and reads the start and the end of each tensor of its state_dict.
void read_weights_file(const char *path);

#endif
