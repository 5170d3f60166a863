// Runs the front end for tests. Results stay valid until the next read.
#ifndef GRADCC_TESTS_FRONTEND_READING_H
#define GRADCC_TESTS_FRONTEND_READING_H

#include "frontend/frontend.h"
#include "tests/support/support.h"

// Imports, and `loader(train, ...)` over MNIST. It is one line, so a snippet starts on line 2.
#define PRELUDE "from prelude import *\n"
#define LOADERS "train_loader, test_loader = loader(True, 32, shuffle=True), loader(False, 1000); "
#define LINEAR "model = nn.Sequential(nn.Flatten(), nn.Linear(784, 10)); "

typedef struct {
    Program *program; // null if the file was refused
    const char *messages;
} Reading;

// Makes a scratch folder, which holds prelude.py, the working one.
int enter_scratch_folder(void **state);

Reading read_path(FrontendOptions options);
// As net.py, after PRELUDE. `options.path` is ignored.
Reading read_snippet(const char *snippet, FrontendOptions options);
// For `build`; fails the test if the snippet is refused.
Program *must_read(const char *snippet);
Program *must_succeed(Reading reading);

// A model whose forward is `body`, a run of statements on one line, after `setup` in __init__.
const char *model_with(const char *setup, const char *body);
Tensor *find_tensor(const Program *program, const char *name);
// "topic: text" lines, with " (default)" after a default.
const char *recipe_text(const Program *program);

#define assert_near(actual, expected, tolerance)                                                   \
    check_near(actual, expected, tolerance, __FILE__, __LINE__)
void check_near(double actual, double expected, double tolerance, const char *file, int line);

#endif
