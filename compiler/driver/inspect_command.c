#include "driver/build.h"
#include "driver/compiling.h"
#include "driver/inspect_commands.h"
#include "inspect/listing.h"
#include "inspect/machine_code.h"
#include "inspect/source.h"
#include "ir/print.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

CompiledStep begin_step(Session *session, const Options *options, const Program *program) {
    const BackendOptions *backend = &options->backend;
    if (!graph_find_result(program->train, RESULT_LOSS))
        fail_at(session, (Span){0},
                "%s has no training step, since its output is not a row of class scores and the "
                "file gives no loss; `gradcc summary` lists its layers",
                program->name);
    return (CompiledStep){program, trace_layers(session->arena, program),
                          .target = target_text(session->arena, backend),
                          .fused = !backend->no_fuse, .on_gpu = backend->target != TARGET_CPU};
}

static CompiledStep compile_step(Session *session, const Options *options) {
    Program *program = read_model(session, options);
    CompiledStep step = begin_step(session, options, program);
    step.emitted = compile_program(session, program, &options->backend);
    print_messages(session);
    return step;
}

void check_page_path(Session *session, const Options *options) {
    static const char opening[] = "<!doctype html";
    if (!options->html || !path_exists(options->html))
        return;
    Bytes old = read_file(session->arena, options->html);
    if (!old.data || (old.size && strncasecmp(old.data, opening, strlen(opening)) != 0))
        fail_at(session, (Span){0}, "%s exists and is not a web page; give --html another name",
                options->html);
}

void deliver(Session *session, const Options *options, const char *page, const json_t *document) {
    if (options->json)
        puts(document_text(session->arena, document));
    if (!options->html)
        return;
    replace_file(session, options->html, bytes_of(page_text(session->arena, page, document)),
                 PLAIN_FILE);
    fprintf(options->json ? stderr : stdout, "wrote %s\n", options->html);
}

typedef struct {
    const char *wanted, *text;
    Text passes;
} PassWatch;

static void watch_pass(void *observer, const char *pass, const Graph *graph, bool training) {
    PassWatch *watch = observer;
    if (!training)
        return;
    text_printf(&watch->passes, "%s%s", watch->passes.length ? ", " : "", pass);
    if (strcasecmp(pass, watch->wanted) == 0)
        watch->text = graph_text(graph);
}

static void print_ir(Session *session, Options options) {
    PassWatch watch = {.wanted = options.ir, .passes.arena = session->arena};
    options.backend.observe = watch_pass;
    options.backend.observer = &watch;
    compile_step(session, &options);
    if (!watch.text)
        fail_at(session, (Span){0}, "there is no pass '%s'; in order, they are %s", options.ir,
                text_string(&watch.passes));
    fputs(watch.text, stdout);
}

// The emitted functions that the user asked for, each once.
typedef struct {
    json_t *kernels;  // those that hold any of it
    json_t *routines; // what the stages call
    bool whole_kernels;
} Selection;

static void add_name(json_t *names, json_t *seen, const char *name) {
    if (json_object_get(seen, name))
        return;
    json_object_set_new(seen, name, json_true());
    json_array_append_new(names, json_string(name));
}

// "kernel2_fc1_forward" also answers to "kernel2" and "2".
static bool names_kernel(Arena *arena, const char *wanted, const char *name, int number) {
    const char *short_name = arena_printf(arena, "kernel%d", number);
    return !strcasecmp(wanted, name) || !strcasecmp(wanted, short_name) ||
           !strcmp(wanted, short_name + strlen("kernel"));
}

// A stage answers to its own name, and to that of its layer in the model.
static Selection select_functions(Session *session, const Outline *outline, const char *wanted) {
    Selection chosen = {json_array(), json_array(), !wanted};
    json_t *seen = json_object();
    FOR_EACH (kernel, outline->plan->kernels) {
        const char *name = outline->kernels[kernel_at].name;
        bool whole = !wanted || names_kernel(session->arena, wanted, name, kernel_at + 1);
        chosen.whole_kernels |= whole;
        FOR_EACH (stage, kernel->stages) {
            const StageOutline *at = &outline->stages[stage->position];
            if (!whole && strcasecmp(wanted, at->name) != 0 &&
                strcmp(wanted, stage->origin->name) != 0)
                continue;
            add_name(chosen.kernels, seen, kernel_function(outline, kernel_at));
            FOR_EACH (call, at->calls)
                add_name(chosen.routines, seen, call.function);
        }
    }
    if (!json_array_size(chosen.kernels))
        fail_at(
            session, (Span){0},
            "no kernel, stage or layer with a stage of its own is named '%s'; without --kernel, "
            "inspect lists them, such as %s",
            wanted, outline->kernels[0].name);
    return chosen;
}

// On a GPU, the stages are inlined in their kernels.
static json_t *machine_code(Session *session, const Options *options, const SourceFolder *sources,
                            Selection chosen) {
    if (options->backend.target == TARGET_CPU) {
        Bytes object = build_product(session, sources, OBJECTS_FOLDER "/step.o");
        return disassemble(session, object.data, object.size, chosen.routines);
    }
    Bytes ptx = build_product(session, sources, OBJECTS_FOLDER "/step.ptx.txt");
    json_t *functions = split_ptx(session, ptx.data, chosen.kernels);
    add_dynamic_shared_memory(session, sources->all.items, sources->all.count, functions);
    return functions;
}

void inspect_command(Session *session, const Options *options) {
    Arena *arena = session->arena;
    keep_json_in(arena);
    if (options->ir) {
        print_ir(session, *options);
        return;
    }
    check_page_path(session, options);
    CompiledStep step = compile_step(session, options);
    SourceFolder sources =
        gather_sources(arena, &step.emitted, &options->backend, options->link_static);
    Selection chosen = select_functions(session, &step.emitted.step, options->kernel);
    json_t *document = options->kernel ? json_object() : describe_step(arena, &step, options->html);
    json_t *code = NULL, *definitions = NULL;
    if (options->assembly) {
        code = machine_code(session, options, &sources, chosen);
        json_object_set(document, "machine_code", code);
    }
    if (options->html || (options->kernel && !options->assembly)) {
        definitions = find_definitions(session, sources.all.items, sources.all.count, step.on_gpu,
                                       chosen.whole_kernels ? chosen.kernels : chosen.routines);
        json_object_set(document, "definitions", definitions);
    }
    if (options->json || options->html)
        deliver(session, options, "inspect", document);
    else if (code)
        fputs(machine_code_text(arena, code), stdout);
    else if (definitions)
        fputs(definitions_text(arena, definitions,
                               isatty(STDOUT_FILENO) && !environment_value("NO_COLOR")),
              stdout);
    else
        fputs(step_listing(arena, document), stdout);
}
