// Builds the model fused and unfused, and has the two programs' `bench --paced` take turns.
#include "driver/build.h"
#include "driver/compiling.h"
#include "driver/inspect_commands.h"
#include "inspect/comparison.h"
#include "inspect/peak.h"
#include "runtime/program/options.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// A program's threads must stay awake between its calls, as they do in training, but not spin
// through the other's turn. LLVM's OpenMP is told so; GCC's stops sooner by itself.
#define SPINNING_MILLISECONDS "5"
static const struct timespec pause_between_turns = {.tv_nsec = 15000000};

typedef struct {
    Contender *contender;
    const char *name;
    char *const *arguments;
    const char *path;
    pid_t process; // 0 unless it is running
    FILE *to, *from;
} Runner;

typedef struct {
    Runner runners[2];
    Contender contenders[2];
    const Options *options;
    GcPeak peak;
} Match;

static char *const paced_bench[] = {"bench", "--json", "--paced", NULL};

void check_bench_arguments(Session *session, const Options *options) {
    LIST(char *) arguments = {0};
    PUSH(session->arena, arguments, "gradcc");
    PUSH(session->arena, arguments, paced_bench[0]);
    for (char *const *argument = options->program_arguments; *argument; argument++)
        PUSH(session->arena, arguments, *argument);
    GcOptions asked;
    GcError error;
    if (!gc_options_parse(&asked, options->backend.target != TARGET_CPU, arguments.count,
                          arguments.items, &error))
        fail_at(session, (Span){0}, "after '--': %s", error.text);
    if (asked.help)
        fail_at(session, (Span){0}, "`gradcc run MODEL.py -- --help` lists the options of bench");
}

static void start(Session *session, Runner *runner) {
    int to[2], from[2];
    if (pipe2(to, O_CLOEXEC) != 0 || pipe2(from, O_CLOEXEC) != 0)
        fail_at(session, (Span){0}, "cannot make a pipe: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, to[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, from[1], STDOUT_FILENO);
    int reason =
        posix_spawn(&runner->process, runner->path, &actions, NULL, runner->arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(to[0]);
    close(from[1]);
    runner->to = fdopen(to[1], "w");
    runner->from = fdopen(from[0], "r");
    if (reason)
        runner->process = 0;
    if (reason || !runner->to || !runner->from)
        fail_at(session, (Span){0}, "cannot run %s: %s", runner->path,
                strerror(reason ? reason : errno));
}

static void end_input(Runner *runner) {
    if (runner->to)
        fclose(runner->to);
    runner->to = NULL;
}

// Returns its status, as waitpid gives it.
static int finish(Runner *runner) {
    int status = 0;
    end_input(runner);
    if (runner->from)
        fclose(runner->from);
    runner->from = NULL;
    if (runner->process)
        (void)TEMP_FAILURE_RETRY(waitpid(runner->process, &status, 0));
    runner->process = 0;
    return status;
}

static json_t *await(Session *session, Runner *runner, const char *event) {
    char *line = NULL;
    size_t capacity = 0;
    json_t *reply = getline(&line, &capacity, runner->from) > 0 ? json_loads(line, 0, NULL) : NULL;
    free(line);
    if (text_at(reply, "event") && strcmp(text_at(reply, "event"), event) == 0)
        return reply;
    int status = finish(runner);
    if (WIFSIGNALED(status))
        fail_at(session, (Span){0}, "the %s program was ended by a signal: %s", runner->name,
                strsignal(WTERMSIG(status)));
    fail_at(session, (Span){0}, "the %s program failed", runner->name);
}

// Returns the milliseconds of a step.
static json_t *take_turn(Session *session, Runner *runner, const char *what, double steps) {
    nanosleep(&pause_between_turns, NULL);
    fprintf(runner->to, "%s %.0f\n", what, steps);
    fflush(runner->to);
    return json_object_get(await(session, runner, "round"), "step_ms");
}

static void take_turns(Session *session, Match *match) {
    enum { LEAST_ROUNDS = 3, MOST_ROUNDS = 11, ROUNDS_FOR_A_PROFILE = 3, MILLISECONDS = 4000 };
    Contender *both = match->contenders;
    double steps = fmin(number_at(both[0].start, "round_steps"),
                        number_at(both[1].start, "round_steps")),
           spent = 0;
    for (int round = 0; round < MOST_ROUNDS && (round < LEAST_ROUNDS || spent < MILLISECONDS);
         round++) {
        for (int turn = 0; turn < 2; turn++) {
            Runner *runner = &match->runners[(turn + round) % 2]; // neither always goes first
            json_t *milliseconds = take_turn(session, runner, "time", steps);
            json_array_append(runner->contender->rounds, milliseconds);
            spent += steps * json_number_value(milliseconds);
            if (round % ROUNDS_FOR_A_PROFILE == 1)
                take_turn(session, runner, "profile", steps);
        }
    }
    for (Runner *runner = match->runners; runner < match->runners + 2; runner++) {
        end_input(runner);
        runner->contender->profile = await(session, runner, "profile");
        if (finish(runner) != 0)
            fail_at(session, (Span){0}, "the %s program failed", runner->name);
    }
}

static void play(Session *session, void *argument) {
    Match *match = argument;
    for (Runner *runner = match->runners; runner < match->runners + 2; runner++) {
        start(session, runner);
        runner->contender->start = await(session, runner, "start");
    }
    const Contender *fused = &match->contenders[0];
    require_agreement(session, fused, &match->contenders[1]);
    take_turns(session, match);
    const json_t *peak = json_object_get(fused->start, "peak");
    match->peak = fused->step.on_gpu ? (GcPeak){number_at(peak, "flops"), number_at(peak, "bytes")}
                                     : measure_cpu_peak(match->options->backend.cpu.lanes,
                                                        (int)number_at(fused->profile, "threads"));
}

// A timing is not worth a download. Returns whether there were any.
static bool forget_absent_weights(Program *program) {
    int count = program->init.count, kept = 0;
    FOR_EACH (step, program->init)
        if (step.kind != INIT_LOAD || step.source->view)
            program->init.items[kept++] = step;
    program->init.count = kept;
    return kept < count;
}

void bench_command(Session *session, const Options *options) {
    Arena *arena = session->arena;
    keep_json_in(arena);
    check_page_path(session, options);
    Match match = {.options = options};
    for (int i = 0; i < 2; i++) {
        Options own = *options;
        own.backend.no_fuse = i == 1;
        Contender *contender = &match.contenders[i];
        Program *program = read_model(session, &own);
        if (forget_absent_weights(program) && i == 0 && !program_option(options, "--weights"))
            report(session, SEVERITY_NOTE, (Span){0},
                   "the pretrained weights are not at hand, so the model starts from random ones");
        *contender =
            (Contender){.step = begin_step(session, &own, program), .rounds = json_array()};
        SourceFolder sources = compile_sources(session, &own, program, &contender->step.emitted);
        int count;
        match.runners[i] = (Runner){contender, i ? "unfused" : "fused",
                                    program_arguments(session, options, paced_bench, &count),
                                    .path = build_program(session, &sources).path};
    }
    setenv("KMP_BLOCKTIME", SPINNING_MILLISECONDS, 1);
    unsetenv("OMP_WAIT_POLICY");
    signal(SIGPIPE, SIG_IGN);
    bool played = session_try(session, play, &match);
    signal(SIGPIPE, SIG_DFL);
    for (int i = 0; i < 2; i++) {
        if (match.runners[i].process)
            kill(match.runners[i].process, SIGKILL);
        finish(&match.runners[i]);
    }
    if (!played)
        session_fail(session);
    json_t *document = compare_steps(arena, &match.contenders[0], &match.contenders[1], match.peak);
    if (!options->json)
        fputs(comparison_text(arena, document), stdout);
    deliver(session, options, "bench", document);
}
