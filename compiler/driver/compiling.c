#include "driver/compiling.h"

#include "driver/library_folder.h"
#include "driver/mpi_folder.h"
#include "driver/weights.h"

void print_messages(Session *session) {
    fflush(stdout);
    fputs(text_string(&session->messages), stderr);
    session->messages = (Text){.arena = session->arena};
}

Program *read_model(Session *session, const Options *options) {
    Program *program = read_model_file(session, &options->frontend);
    print_messages(session);
    return program;
}

Emitted compile_program(Session *session, Program *program, const BackendOptions *options) {
    return options->target == TARGET_CPU ? compile_for_cpu(session, program, options)
                                         : compile_for_cuda(session, program, options);
}

SourceFolder compile_sources(Session *session, const Options *options, Program *program,
                             Emitted *emitted) {
    WeightsPack weights = pack_weights(session, program);
    BackendOptions backend = options->backend;
    backend.in_parts = !options->library; // whose own names are all static or prefixed
    Emitted made = compile_program(session, program, &backend);
    print_messages(session);
    if (emitted)
        *emitted = made;
    SourceFolder sources =
        options->library
            ? gather_library(session, options->name, program, &made, &options->backend)
            : gather_sources(session->arena, &made, &options->backend, options->link_static);
    sources.weights = weights;
    return add_mpi(session->arena, sources, &made, &options->backend);
}

// Of an option that is given twice, the program takes the last.
char **program_arguments(Session *session, const Options *options, char *const *first, int *count) {
    Arena *arena = session->arena;
    LIST(char *) arguments = {0};
    PUSH(arena, arguments,
         arena_printf(arena, "gradcc %s %s --", command_table[options->command].name,
                      options->frontend.path));
    for (; *first; first++)
        PUSH(arena, arguments, *first);
    if (options->frontend.data)
        PUSH(arena, arguments, arena_printf(arena, "--data=%s", options->frontend.data));
    for (char *const *argument = options->program_arguments; *argument; argument++)
        PUSH(arena, arguments, *argument);
    const char *weights = program_option(options, "--weights");
    if (weights && is_weights_address(weights)) {
        WeightsOptions downloading = {.mirror = options->mirror, .may_download = true};
        PUSH(arena, arguments,
             arena_printf(arena, "--weights=%s", find_weights(session, &downloading, weights)));
    }
    *count = arguments.count;
    PUSH(arena, arguments, NULL);
    return arguments.items;
}

const char *target_text(Arena *arena, const BackendOptions *options) {
    if (options->target == TARGET_CPU)
        return options->cpu.name;
    if (options->target == TARGET_CUDA_SIM)
        return "the CUDA simulator";
    return arena_printf(arena, "sm_%d and later", options->arch ? options->arch : OLDEST_ARCH);
}
