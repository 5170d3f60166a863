#include "frontend/reader.h"
#include "frontend/torch/weights.h"

#include <string.h>

static void read_file(Python *py, void *argument) {
    Reader *reader = argument;
    torch_install(py, reader->options->has_cuda);
    data_set_options(py, reader->options->data, reader->options->table);
    torch_install_weights(py, &reader->options->weights);
    training_install(reader);
    script_run(reader);
    if (training_has_begun(reader)) {
        training_finish(reader);
    } else {
        model_read(reader);
        recipe_read(reader);
        model_trace(reader);
    }
    feeds_finish(py, &reader->train, &reader->test, &reader->program->recipe);
    recipe_finish(reader);
    FOR_EACH (source, py->sources)
        PUSH(py->arena, reader->program->sources, source);
}

Program *read_model_file(Session *session, const FrontendOptions *options) {
    const char *slash = strrchr(options->path, '/');
    for (bool unrolls = false;; unrolls = true) {
        Program *program = NEW(session->arena, Program);
        program->file_name = slash ? slash + 1 : options->path;
        Reader *reader = NEW(session->arena, Reader);
        *reader = (Reader){py_create(session), options, program, .unrolls = unrolls};
        Failure *failure = py_attempt(reader->py, read_file, reader);
        if (!failure)
            return program;
        if (unrolls || !reader->needs_unrolling)
            py_throw(reader->py, failure);
    }
}
