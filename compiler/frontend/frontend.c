#include "frontend/reader.h"
#include "frontend/torch/weights.h"

#include <string.h>

static void read_file(Python *py, void *argument) {
    Reader *reader = argument;
    torch_install(py, reader->options->has_cuda);
    data_set_options(py, reader->options->data, reader->options->table, reader->counting);
    torch_install_weights(py, &reader->options->weights);
    training_install(reader);
    lightning_install(py);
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

// Such a file fails wherever its arrays are first needed, which says little about the way out.
static void advise_on_own_data(Python *py, Failure *failure) {
    if (!failure->unknown)
        return;
    FOR_EACH (source, py->sources)
        if (strstr(source->text, "TensorDataset(") || strstr(source->text, "read_csv(")) {
            py_note(py, failure, (Span){0},
                    "a program can't hold the file's arrays: for a table or arrays, remove the "
                    "loaders and the loop, build with --input, and train with --data FILE");
            return;
        }
}

// A reading that fails is tried again with less left open: the epochs, which files there are, and
// the data's length.
Program *read_model_file(Session *session, const FrontendOptions *options) {
    const char *slash = strrchr(options->path, '/');
    bool unrolls = false, looks_at_files = false;
    for (Counting counting = COUNTS_NONE;;) {
        Program *program = NEW(session->arena, Program);
        program->file_name = slash ? slash + 1 : options->path;
        Reader *reader = NEW(session->arena, Reader);
        *reader = (Reader){py_create(session),
                           options,
                           program,
                           .unrolls = unrolls,
                           .looks_at_files = looks_at_files,
                           .counting = counting};
        Failure *failure = py_attempt(reader->py, read_file, reader);
        if (!failure)
            return program;
        if (reader->needs_unrolling && !unrolls) {
            unrolls = true;
        } else if (!looks_at_files && failed_on_file_test(failure)) {
            looks_at_files = true;
            unrolls = false;
        } else if (reader->wants_counts && counting != COUNTS_ALL &&
                   failure->kind != FAILURE_LIMIT) {
            counting++;
            unrolls = false;
        } else {
            advise_on_own_data(reader->py, failure);
            py_throw(reader->py, failure);
        }
    }
}
