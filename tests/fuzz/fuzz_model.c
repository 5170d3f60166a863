// The whole front end: the evaluator and torch. The input is a model file after its imports.
#include "frontend/frontend.h"
#include "tests/fuzz/input.h"

#include <assert.h>

static void read_model(Session *session, void *path) {
    read_model_file(session, &(FrontendOptions){.path = path, .input = SHAPE(3, 8, 8)});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Session *session = session_create();
    Text source = {.arena = session->arena};
    text_puts(&source, "import torch, torch.nn.functional as F; from torch import nn, optim\n");
    text_append(&source, (const char *)data, size);
    bool read = session_try(session, read_model, (void *)input_file(source.bytes, source.length));
    assert(read || session->messages.length);
    session_destroy(session);
    return 0;
}
