// What the driver's tests share: the gradcc under test and a small model file.
#ifndef GRADCC_TESTS_DRIVER_FIXTURE_H
#define GRADCC_TESTS_DRIVER_FIXTURE_H

#include "tests/support/support.h"

#define GRADCC(...) RUN(GRADCC_PROGRAM, __VA_ARGS__)
#define GRADCC_IN(where, ...)                                                                      \
    run_program((Invocation){.arguments = STRINGS(GRADCC_PROGRAM, __VA_ARGS__), .folder = where})
#define GRADCC_WITH(variables, ...)                                                                \
    run_program(                                                                                   \
        (Invocation){.arguments = STRINGS(GRADCC_PROGRAM, __VA_ARGS__), .environment = variables})

#define CNN_FILE (GRADCC_SOURCE_DIR "/models/mnist_cnn.py")

// A group's set-up: a cache of its own, the default toolchain, and no way to the real downloads.
int isolate(void **state);

// A 784-`width`-10 network that asks for MNIST under `root`, with download=`download`.
const char *write_model(const char *path);
// A folder of data that the model learns.
const char *small_dataset(void);

// Trains `program` on that data, and checks that it learnt.
void assert_learns(const char *program);

#endif
