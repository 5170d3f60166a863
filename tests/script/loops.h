// Pieces of the scripts that the tests read. SETUP is line 2, after the prelude.
#ifndef GRADCC_TESTS_SCRIPT_LOOPS_H
#define GRADCC_TESTS_SCRIPT_LOOPS_H

#include "tests/frontend/reading.h"

#define SETUP                                                                                      \
    LOADERS "model = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(784, 10)); "              \
            "opt = optim.SGD(model.parameters(), 1.0); f = nn.CrossEntropyLoss()\n"
// Two lines.
#define LOOPS "for epoch in range(5):\n for i, (x, y) in enumerate(train_loader):\n"
#define UPDATE "  opt.zero_grad(); loss = f(model(x), y); loss.backward(); opt.step()\n"
// One line, at the end of an epoch. It leaves the mean loss in `total`.
#define EVALUATE                                                                                   \
    " total = sum([f(model(x), y).item() for x, y in test_loader]) / len(test_loader)\n"

// For 100 samples, which are 4 batches.
static inline double at_step(const Scalar *scalar, int step, double epochs) {
    double variables[SCALAR_KIND_COUNT] = {[SCALAR_STEP] = step,
                                           [SCALAR_EPOCH] = step >> 2,
                                           [SCALAR_EPOCHS] = epochs,
                                           [SCALAR_TRAIN_SAMPLES] = 100};
    return scalar_evaluate(scalar, variables);
}

#endif
