#include "tests/backend/compiled.h"

#include "tests/backend/probe.h"
#include "tests/support/reference.h"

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
    BackendOptions options = {cpu_target(current, tools.cpu), tools.no_fuse, tools.no_reuse};
    compiled->emitted = compile_for_cpu(current, compiled->program, &options);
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

static Child start_compiler(const Compiled *compiled, const char *const *own_arguments) {
    Toolchain tools = compiled->toolchain;
    LIST(const char *) words = {0};
    Arena *arena = session->arena;
    PUSH(arena, words, tools.compiler ? tools.compiler : "clang");
    const char *flags = formatted(
        "-std=c11 -O2 -ffp-contract=fast -fno-math-errno -fopenmp -Wall -Wextra -Werror %s %s",
        tools.portable ? "-Wno-psabi" : cpu_target(session, tools.cpu).flags,
        tools.emulator ? "-static" : EMITTED_CODE_FLAGS);
    for (const char *at = flags; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        PUSH(arena, words, arena_strndup(arena, at, length));
        at += length;
    }
    PUSH(arena, words, "-I" GRADCC_SOURCE_DIR);
    do
        PUSH(arena, words, *own_arguments);
    while (*own_arguments++);
    return start_program((Invocation){.arguments = words.items, .folder = compiled->folder});
}

Compiled compile_network(NetworkSpec spec, Toolchain toolchain) {
    Compiled compiled = emit_network(spec, toolchain);
    compiled.folder = temp_folder();
    FOR_EACH (file, compiled.emitted.files)
        write_text(path_in(compiled.folder, file.path), file.text);
    Child step = start_compiler(&compiled, STRINGS("-c", "step.c"));
    Child rest = start_compiler(&compiled, STRINGS("-c", "evaluate.c", "model.c",
                                                   (GRADCC_SOURCE_DIR "/tests/backend/probe.c"),
                                                   (GRADCC_SOURCE_DIR "/runtime/core/random.c"),
                                                   (GRADCC_SOURCE_DIR "/runtime/core/tensor.c")));
    assert_status(finish_program(step), 0);
    assert_status(finish_program(rest), 0);
    Child link = start_compiler(&compiled, STRINGS("step.o", "evaluate.o", "model.o", "probe.o",
                                                   "random.o", "tensor.o", "-lm", "-o", "probe"));
    assert_status(finish_program(link), 0);
    return compiled;
}

Probed probe(const Compiled *compiled, int threads, int percent_blank) {
    const char *path = path_in(compiled->folder, "probed"),
               *emulator = compiled->toolchain.emulator;
    const char *const *arguments =
        STRINGS(emulator, path_in(compiled->folder, "probe"), formatted("%d", threads),
                formatted("%d", percent_blank), path);
    assert_status(run_program((Invocation){.arguments = arguments + !emulator}), 0);
    size_t bytes;
    const void *values = read_bytes(path, &bytes);
    return (Probed){values, bytes / sizeof(float), percent_blank};
}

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
} Comparison;

// `before` is where the values started, or null. A float can't hold a change of less than its own
// rounding, and a sum that should cancel leaves that of its terms.
static void compare_next(Comparison *c, const char *what, const double *expected,
                         const float *before, size_t count) {
    double size = norm(expected, count), change = before ? distance(before, expected, count) : size;
    double error = distance(c->next, expected, count);
    if (!c->fault && !(error <= 1e-4 * change + 2e-7 * (size + 1)))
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
    Comparison c = {program, {.arena = session->arena}, probed.percent_blank, probed.values, NULL};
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
