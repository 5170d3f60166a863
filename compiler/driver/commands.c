#include "driver/commands.h"

#include "driver/build.h"
#include "driver/compiling.h"
#include "driver/data_commands.h"
#include "driver/inspect_commands.h"
#include "inspect/summary.h"
#include "runtime/program/options.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_FAULT = 1, EXIT_USAGE = 2 };

typedef struct {
    char *const *arguments;
    Options options;
} CommandLine;

static SourceFolder compile_model(Session *session, const Options *options, Program *program,
                                  FILE *recipe_stream) {
    fputs(recipe_text(session->arena, program), recipe_stream);
    return compile_sources(session, options, program, NULL);
}

static void check(Session *session, const Options *options) {
    fputs(recipe_text(session->arena, read_model(session, options)), stdout);
    puts("no errors");
}

static void summary(Session *session, const Options *options) {
    Program *program = read_model(session, options);
    Summary found = summarize(session->arena, program);
    Emitted plan;
    if (graph_find_result(program->train, RESULT_LOSS)) {
        plan = compile_program(session, program, &options->backend);
        found.plan = &plan;
        found.on_gpu = options->backend.target != TARGET_CPU;
    }
    fputs(options->json ? summary_json(session, &found) : summary_table(session->arena, &found),
          stdout);
}

static void emit(Session *session, const Options *options) {
    SourceFolder sources = compile_model(session, options, read_model(session, options), stdout);
    emit_sources(session, &sources, options->output);
    printf("wrote %s; make builds %s there\n", options->output,
           options->library ? "the library" : PROGRAM_FILE);
}

static void build(Session *session, const Options *options) {
    SourceFolder sources = compile_model(session, options, read_model(session, options), stdout);
    BuiltProgram built = build_program(session, &sources);
    install_program(session, &built, options->output);
    printf("built %s for %s%s\n", options->output, target_text(session->arena, &options->backend),
           built.was_cached ? " (cached)" : "");
}

static void run(Session *session, const Options *options) {
    Program *program = read_model(session, options);
    // Standard output belongs to the training program.
    SourceFolder sources = compile_model(session, options, program, stderr);
    BuiltProgram built = build_program(session, &sources);

    int count;
    char **arguments = program_arguments(session, options, (char *const[]){NULL}, &count);

    // The program itself reports wrong usage, with no download first.
    GcOptions asked;
    GcError wrong_usage;
    if (gc_options_parse(&asked, options->backend.target != TARGET_CPU, count, arguments,
                         &wrong_usage) &&
        !asked.help && !asked.data) {
        fetch_if_missing(session, options, &program->recipe.train);
        fetch_if_missing(session, options, &program->recipe.test);
    }
    execv(built.path, arguments);
    fail_at(session, (Span){0}, "cannot run %s: %s", built.path, strerror(errno));
}

static void help(Session *session, const Options *options) {
    (void)options;
    fputs(usage_text(session->arena), stdout);
}

static void version(Session *session, const Options *options) {
    (void)session, (void)options;
    puts("gradcc " GRADCC_VERSION);
}

static void parse(Session *session, void *argument) {
    CommandLine *line = argument;
    line->options = parse_options(session, line->arguments);
    if (line->options.command == COMMAND_BENCH)
        check_bench_arguments(session, &line->options);
}

static void carry_out(Session *session, void *argument) {
    static void (*const commands[])(Session *, const Options *) = {
        [COMMAND_CHECK] = check,
        [COMMAND_SUMMARY] = summary,
        [COMMAND_BUILD] = build,
        [COMMAND_RUN] = run,
        [COMMAND_EMIT] = emit,
        [COMMAND_FETCH] = data_fetch,
        [COMMAND_STATS] = data_stats,
        [COMMAND_SHOW] = data_show,
        [COMMAND_INSPECT] = inspect_command,
        [COMMAND_BENCH] = bench_command,
        [COMMAND_HELP] = help,
        [COMMAND_VERSION] = version,
    };
    const CommandLine *line = argument;
    commands[line->options.command](session, &line->options);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail_at(session, (Span){0}, "cannot write to standard output");
}

int run_command_line(char *const *arguments) {
    Session *session = session_create();
    CommandLine line = {.arguments = arguments};
    int status = 0;
    if (!session_try(session, parse, &line)) {
        report(session, SEVERITY_NOTE, (Span){0}, "'gradcc --help' lists the commands and options");
        status = EXIT_USAGE;
    } else if (!session_try(session, carry_out, &line)) {
        status = EXIT_FAULT;
    }
    print_messages(session);
    session_destroy(session);
    return status;
}
