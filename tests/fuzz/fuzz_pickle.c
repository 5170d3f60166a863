// Pickles, in the files of torch.save.
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size && (data[0] == 0x80 || data[0] == 'P'))
        read_weights_file(input_file(data, size));
    return 0;
}
