#include "driver/compiling.h"

#include <stdio.h>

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

const char *target_text(Arena *arena, const BackendOptions *options) {
    if (options->target == TARGET_CPU)
        return options->cpu.name;
    if (options->target == TARGET_CUDA_SIM)
        return "the CUDA simulator";
    return arena_printf(arena, "sm_%d and later", options->arch ? options->arch : OLDEST_ARCH);
}
