#include "tests/frontend/reading.h"

#include "ir/verify.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

int enter_scratch_folder(void **state) {
    (void)state;
    const char *folder = temp_folder();
    write_text(
        path_in(folder, "prelude.py"),
        "import math, torch, torch.nn.functional as F\n"
        "from collections import OrderedDict\n"
        "from torch import nn, optim\n"
        "from torch.optim import lr_scheduler\n"
        "from torch.utils.data import DataLoader\n"
        "from torchvision import datasets, transforms\n"
        "class Clipped(torch.autograd.Function):\n"
        "    forward = staticmethod(lambda ctx, x: x.sign())\n"
        "    backward = staticmethod(lambda ctx, g: g.clamp(-1, 1))\n"
        "def loader(train, *args, transform=transforms.ToTensor(), **kwargs):\n"
        "    return DataLoader(datasets.MNIST('data', train, transform), *args, **kwargs)\n");
    return chdir(folder);
}

typedef struct {
    FrontendOptions options;
    Program *program;
} Job;

static void run_job(Session *session, void *argument) {
    Job *job = argument;
    job->program = read_model_file(session, &job->options);
}

Reading read_path(FrontendOptions options) {
    static Session *session;
    if (session)
        session_destroy(session);
    session = session_create();
    Job job = {options, NULL};
    if (session_try(session, run_job, &job)) {
        assert_null(graph_verify(job.program->train));
        assert_null(graph_verify(job.program->evaluate));
    }
    return (Reading){job.program, text_string(&session->messages)};
}

Reading read_snippet(const char *snippet, FrontendOptions options) {
    options.path = write_text("./net.py", formatted(PRELUDE "%s\n", snippet)) + strlen("./");
    return read_path(options);
}

Program *must_succeed(Reading reading) {
    assert_string_equal(reading.messages, "");
    assert_non_null(reading.program);
    return reading.program;
}

Program *must_read(const char *snippet) {
    return must_succeed(read_snippet(snippet, (FrontendOptions){.needs_recipe = true}));
}

const char *model_with(const char *setup, const char *body) {
    return formatted("class Net(nn.Module):\n"
                     "    def __init__(self): super().__init__(); %s\n"
                     "    def forward(self, x): %s\n" LOADERS "model = Net()\n",
                     setup, body);
}

Tensor *find_tensor(const Program *program, const char *name) {
    FOR_EACH (tensor, program->tensors)
        FOR_EACH (key, tensor->names)
            if (!strcmp(key, name))
                return tensor;
    fail_msg("the model has no %s", name);
    return program->tensors.items[0];
}

const char *recipe_text(const Program *program) {
    const char *text = "";
    FOR_EACH (line, program->recipe.lines)
        text = formatted("%s%s: %s%s\n", text, line.topic, line.text,
                         line.is_default ? " (default)" : "");
    return text;
}

void check_near(double actual, double expected, double tolerance, const char *file, int line) {
    if (!(fabs(actual - expected) <= tolerance))
        fail_msg("%s:%d: %.9g is not within %g of %.9g", file, line, actual, tolerance, expected);
}
