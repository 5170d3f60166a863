#include "frontend/reader.h"
#include "frontend/torch/weights.h"

#include <string.h>

Program *read_model_file(Session *session, const FrontendOptions *options) {
    Reader *reader = NEW(session->arena, Reader);
    Program *program = NEW(session->arena, Program);
    *reader = (Reader){.py = py_create(session), .options = options, .program = program};
    const char *slash = strrchr(options->path, '/');
    program->file_name = slash ? slash + 1 : options->path;

    torch_install(reader->py, options->has_cuda);
    torch_install_weights(reader->py, &options->weights);
    script_run(reader);
    model_read(reader);
    recipe_read(reader);
    const char *weights = weights_finish(reader->py, reader->model, program);
    if (weights)
        recipe_line(reader, "weights", false, "%s", weights);
    model_trace(reader);
    recipe_finish(reader);
    FOR_EACH (source, reader->py->sources)
        PUSH(session->arena, program->sources, source);
    return program;
}
