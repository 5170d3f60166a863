#include "tests/backend/compiled.h"

#include "tests/backend/probe.h"
#include "tests/support/reference.h"

#include <glob.h>
#include <math.h>
#include <string.h>

static Session *session;

int end_compilations(void **state) {
    (void)state;
    if (session)
        session_destroy(session);
    session = NULL;
    return 0;
}

static void run_back_end(Session *current, void *argument) {
    Compiled *compiled = argument;
    Toolchain tools = compiled->toolchain;
    BackendOptions options = {.precision = tools.precision,
                              .cpu = cpu_target(current, tools.cpu),
                              .no_fuse = tools.no_fuse,
                              .no_reuse = tools.no_reuse,
                              .rotate_tiles = tools.rotate_tiles};
    compiled->emitted =
        (tools.cuda ? compile_for_cuda : compile_for_cpu)(current, compiled->program, &options);
}

Compiled emit_network(NetworkSpec spec, Toolchain toolchain) {
    session = session ? session : session_create();
    Compiled compiled = {.program = build_network(session, spec), .toolchain = toolchain};
    if (!session_try(session, run_back_end, &compiled))
        fail_msg("%s", text_string(&session->messages));
    return compiled;
}

const char *emitted_text(const Compiled *compiled, const char *path) {
    FOR_EACH (file, compiled->emitted.files)
        if (strcmp(file.path, path) == 0)
            return file.text;
    fail_msg("no %s was emitted", path);
    return "";
}

const char *write_emitted(const Compiled *compiled) {
    const char *folder = temp_folder();
    FOR_EACH (file, compiled->emitted.files)
        write_text(path_in(folder, file.path), file.text);
    return folder;
}

// `command` is words between spaces, and `patterns` name the files that follow them.
static Child start_tool(const char *folder, const char *command, const char *const *patterns) {
    LIST(const char *) words = {0};
    Arena *arena = session->arena;
    for (const char *at = command; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        PUSH(arena, words, arena_strndup(arena, at, length));
        at += length;
    }
    for (; *patterns; patterns++) {
        glob_t found;
        assert_int_equal(glob(*patterns, GLOB_NOCHECK, NULL, &found), 0);
        for (size_t i = 0; i < found.gl_pathc; i++)
            PUSH(arena, words, formatted("%s", found.gl_pathv[i]));
        globfree(&found);
    }
    PUSH(arena, words, "-I" GRADCC_SOURCE_DIR);
    PUSH(arena, words, NULL);
    return start_program((Invocation){.arguments = words.items, .folder = folder});
}

static void finish_both(Child first, Child second) {
    assert_status(finish_program(first), 0);
    assert_status(finish_program(second), 0);
}

#define PROBE_SOURCES                                                                              \
    (GRADCC_SOURCE_DIR "/tests/backend/probe.c"), (GRADCC_SOURCE_DIR "/runtime/core/*.c")
#define CUDA_FOLDER GRADCC_SOURCE_DIR "/templates/cuda"
#define CUDA_INCLUDES ("-I" CUDA_FOLDER), ("-I" CUDA_FOLDER "/sim")

static void build_for_cpu(const Compiled *compiled) {
    Toolchain tools = compiled->toolchain;
    const char *folder = compiled->folder,
               *command =
                   formatted("%s -std=c11 -O2 -ffp-contract=fast -fno-math-errno -fopenmp -Wall "
                             "-Wextra -Werror %s %s",
                             tools.compiler ? tools.compiler : "clang",
                             tools.portable ? "-Wno-psabi" : cpu_target(session, tools.cpu).flags,
                             tools.emulator ? "-static" : EMITTED_CODE_FLAGS);
    finish_both(start_tool(folder, command, STRINGS("-c", "step.c")),
                start_tool(folder, command, STRINGS("-c", "evaluate.c", "model.c", PROBE_SOURCES)));
    Child link = start_tool(folder, command, STRINGS(path_in(folder, "*.o"), "-lm", "-o", "probe"));
    assert_status(finish_program(link), 0);
}

static void build_for_simulator(const Compiled *compiled) {
#define COMMON "clang -O1 -Wall -Wextra -Werror " SIMULATOR_FLAGS
    static const char c[] = COMMON " -c -std=c11", link[] = COMMON " -o probe",
                      cuda[] = COMMON
                      " -c -x c++ -std=c++17 -fno-exceptions -fno-rtti -fno-strict-aliasing";
#undef COMMON
    static const char *library; // all that is the same for every model
    if (!library) {
        const char *folder = temp_folder();
        // The simulator and the host side each have a device.o.
        const char *host = temp_folder();
        finish_both(start_tool(folder, c, STRINGS(PROBE_SOURCES, (CUDA_FOLDER "/sim/*.c"))),
                    start_tool(host, cuda, STRINGS(CUDA_INCLUDES, (CUDA_FOLDER "/host/*.cpp"))));
        Child join = start_tool(folder, "clang -r -nostdlib -Qunused-arguments -o library.o",
                                STRINGS(path_in(folder, "*.o"), path_in(host, "*.o")));
        assert_status(finish_program(join), 0);
        library = path_in(folder, "library.o");
    }
    const char *folder = compiled->folder;
    finish_both(start_tool(folder, cuda, STRINGS(CUDA_INCLUDES, "step.cu")),
                start_tool(folder, cuda, STRINGS(CUDA_INCLUDES, "evaluate.cu")));
    Child linker =
        start_tool(folder, link, STRINGS("model.c", "step.o", "evaluate.o", library, "-lm"));
    assert_status(finish_program(linker), 0);
}

Compiled compile_network(NetworkSpec spec, Toolchain toolchain) {
    Compiled compiled = emit_network(spec, toolchain);
    compiled.folder = write_emitted(&compiled);
    (toolchain.cuda ? build_for_simulator : build_for_cpu)(&compiled);
    return compiled;
}

static Probed run_probe(const Compiled *compiled, int threads, int percent_blank,
                        const char *const *environment) {
    const char *path = path_in(compiled->folder, "probed"),
               *emulator = compiled->toolchain.emulator;
    const char *const *arguments =
        STRINGS(emulator, path_in(compiled->folder, "probe"), formatted("%d", threads),
                formatted("%d", percent_blank), path);
    assert_status(run_program((Invocation){arguments + !emulator, environment, NULL}), 0);
    size_t bytes;
    const void *values = read_bytes(path, &bytes);
    return (Probed){values, bytes / sizeof(float), percent_blank};
}

Probed probe(const Compiled *compiled, int threads, int percent_blank) {
    return run_probe(compiled, threads, percent_blank, NULL);
}

Probed probe_variant(const Compiled *compiled, int variant, bool backwards) {
    return run_probe(compiled, 1, 0,
                     STRINGS(formatted("GRADCC_VARIANT=%d", variant), "GRADCC_SIM_ARCH=sm_86",
                             formatted("GRADCC_SIM_ORDER=%s", backwards ? "reverse" : "forward")));
}

// To so many significant bits. TF32 rounds ties away from zero, and bf16 to even.
static double round_to(int bits, double (*to_integer)(double), double x) {
    int exponent;
    double fraction = frexp((float)x, &exponent);
    return ldexp(to_integer(ldexp(fraction, bits)), exponent - bits);
}

enum { TF32_BITS = 11, BF16_BITS = 8 };

static double all_in_tf32(Op op, double x) {
    (void)op;
    return round_to(TF32_BITS, round, x);
}

static double convolutions_in_tf32(Op op, double x) {
    return op == OP_MATMUL ? x : all_in_tf32(op, x);
}

static double all_in_bf16(Op op, double x) {
    (void)op;
    return round_to(BF16_BITS, nearbyint, x);
}

static const struct {
    double (*round_operand)(Op op, double x);
    double tolerance;
} precisions[] = {[PRECISION_DEFAULT] = {convolutions_in_tf32, 4.0 / (1 << TF32_BITS)},
                  [PRECISION_FP32] = {NULL, 1e-4},
                  [PRECISION_TF32] = {all_in_tf32, 4.0 / (1 << TF32_BITS)},
                  [PRECISION_BF16] = {all_in_bf16, 4.0 / (1 << BF16_BITS)}};

static double norm(const double *values, size_t count) {
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += values[i] * values[i];
    return sqrt(squares);
}

static double distance(const float *actual, const double *expected, size_t count) {
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    return sqrt(squares);
}

double relative_error(const float *actual, const double *expected, size_t count) {
    return distance(actual, expected, count) / norm(expected, count);
}

typedef struct {
    const Program *program;
    Reference reference;
    int percent_blank;
    const float *next;
    const char *fault;
    double tolerance;
} Comparison;

// `before` is where the values started, or null. A float can't hold a change of less than its own
// rounding, and a sum that should cancel leaves that of its terms.
static void compare_next(Comparison *c, const char *what, const double *expected,
                         const float *before, size_t count) {
    double size = norm(expected, count), change = before ? distance(before, expected, count) : size;
    double error = distance(c->next, expected, count);
    if (!c->fault && !(error <= c->tolerance * change + 2e-7 * (size + 1)))
        c->fault = formatted("%s is off by %g in %g", what, error, change);
    c->next += count;
}

// Returns the outputs, if the graph has them.
static const double *run_batch(Comparison *c, const Graph *graph, int index) {
    Arena *arena = session->arena;
    int first = index * graph->batch;
    int rows = index ? probe_samples(graph->batch) - first : graph->batch;
    int64_t size = shape_elements(c->program->recipe.sample);
    double *samples = NEW_ARRAY(arena, double, rows *size),
           *labels = NEW_ARRAY(arena, double, rows);
    for (int row = 0; row < rows; row++) {
        labels[row] = probe_label(first + row, c->program->recipe.classes);
        for (int64_t at = 0; at < size; at++)
            samples[row * size + at] = probe_pixel(first + row, at, c->percent_blank);
    }
    c->reference.samples = samples;
    c->reference.labels = labels;
    c->reference.rows = rows;
    c->reference.variables[SCALAR_STEP] = index;
    double **values = reference_run(&c->reference, graph);
    compare_next(c, "the loss", values[graph_find_result(graph, RESULT_LOSS)->id], NULL, 1);
    compare_next(c, "the correct count", values[graph_find_result(graph, RESULT_CORRECT)->id], NULL,
                 1);
    const Node *output = graph_find_result(graph, RESULT_OUTPUT);
    return output ? values[output->id] : NULL;
}

const char *difference_from_reference(const Compiled *compiled, Probed probed) {
    const Program *program = compiled->program;
    Precision precision = compiled->toolchain.cuda ? compiled->toolchain.precision : PRECISION_FP32;
    Comparison c = {program,
                    {session->arena, .round_operand = precisions[precision].round_operand},
                    probed.percent_blank,
                    probed.values,
                    .tolerance = precisions[precision].tolerance};
    c.reference.variables[SCALAR_LR_SCALE] = 1;
    FOR_EACH (tensor, program->tensors) {
        double *values = reference_tensor(&c.reference, tensor)->values;
        for (int64_t i = 0; i < shape_elements(tensor->shape); i++)
            values[i] = *c.next++;
    }
    for (int index = 0; index < PROBE_BATCHES; index++)
        run_batch(&c, program->train, index);
    const float *before = probed.values;
    FOR_EACH (tensor, program->tensors) {
        size_t count = (size_t)shape_elements(tensor->shape);
        compare_next(&c, tensor->names.items[0], reference_tensor(&c.reference, tensor)->values,
                     before, count);
        before += count;
    }

    const double *full = run_batch(&c, program->evaluate, 0),
                 *rest = run_batch(&c, program->evaluate, 1);
    size_t classes = (size_t)program->recipe.classes;
    compare_next(&c, "the output", full, NULL, classes * (size_t)program->evaluate->batch);
    compare_next(&c, "the short batch's output", rest, NULL, classes * (size_t)c.reference.rows);
    assert_ptr_equal(c.next, probed.values + probed.count);
    return c.fault;
}
