// The input is a header, a zero byte and the data, so that a mutation keeps the length right.
#include "tests/fuzz/input.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = memchr(data, 0, size);
    if (!end) {
        read_weights_file(input_file(data, size));
        return 0;
    }
    uint64_t length = (uint64_t)(end - data);
    uint8_t *file = malloc(size + sizeof length);
    if (!file)
        abort();
    memcpy(file, &length, sizeof length);
    memcpy(file + sizeof length, data, length);
    memcpy(file + sizeof length + length, end + 1, size - length - 1);
    read_weights_file(input_file(file, sizeof length + size - 1));
    free(file);
    return 0;
}
