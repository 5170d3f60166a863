#include "driver/library_folder.h"

#include "backend/names.h"
#include "backend/state_tables.h"
#include "driver/files.h"
#include "support/resources.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define TEMPLATES "templates/library/"
#define SYMBOLS_FILE "symbols.h"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *choose_name(Session *session, const char *asked, const Program *program) {
    const char *file = program->file_name;
    char *stem = arena_strndup(session->arena, file, strcspn(file, "."));
    for (char *letter = stem; *letter; letter++)
        if (*letter == '-' || *letter == ' ')
            *letter = '_';
    const char *name = asked ? asked : stem;
    bool is_taken = strncasecmp(name, "gc", 2) == 0 && (!name[2] || name[2] == '_');
    if (!isalpha((unsigned char)*name) || name[strspn(name, NAME_CHARACTERS)] || is_taken)
        fail_at(session, (Span){0},
                "'%s' can't start the library's names; give --name a C identifier that starts with "
                "a letter, and not with gc_",
                name);
    return name;
}

static const char *replace_all(Arena *arena, const char *text, const char *old, const char *new) {
    Text out = {.arena = arena};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        text_printf(&out, "%.*s%s", (int)(at - text), text, new);
    text_puts(&out, text);
    return text_string(&out);
}

// In one pass, since the name may itself hold the placeholder.
static const char *with_name(Arena *arena, const char *text, const char *name) {
    static const char PLACEHOLDER[] = "instance";
    Text out = {.arena = arena};
    for (const char *at; (at = strcasestr(text, PLACEHOLDER)); text = at + strlen(PLACEHOLDER)) {
        text_append(&out, text, (size_t)(at - text));
        for (const char *letter = name; *letter; letter++)
            text_printf(&out, "%c", isupper((unsigned char)*at) ? toupper(*letter) : *letter);
    }
    text_puts(&out, text);
    return text_string(&out);
}

static bool needs_train_samples(const Program *program) {
    FOR_EACH (node, program->train->nodes)
        if (node->attr.scalar && scalar_uses(node->attr.scalar, SCALAR_TRAIN_SAMPLES))
            return true;
    const Scalar *limit = program->recipe.step_limit;
    return limit && scalar_uses(limit, SCALAR_TRAIN_SAMPLES);
}

static const char *describe_sample(Arena *arena, const Recipe *recipe) {
    const int64_t *dims = recipe->sample.dims;
    if (recipe->sample_is_float)
        return "floats, which the model takes as they are";
    const char *shape =
        recipe->sample.rank == 1
            ? "a grey image"
            : arena_printf(arena, "[%" PRId64 " rows][%" PRId64 " columns][%" PRId64 " channels]",
                           dims[0], dims[1], dims[2]);
    return arena_printf(arena,
                        "bytes, as %s.\n// ToTensor and Normalize are part of the model; other "
                        "transforms are left to the caller",
                        shape);
}

static const char *print_header(Arena *arena, const char *name, const Program *program) {
    static const char *const labels[] = {[TASK_CLASSIFY] = "is a class, from 0",
                                         [TASK_BINARY] = "is 0 or 1",
                                         [TASK_REGRESS] = "is the value to be estimated",
                                         [TASK_RECONSTRUCT] = "is not needed"};
    const Recipe *recipe = &program->recipe;
    const char *text = resource_text(TEMPLATES "include/instance.h");
    const char *begin = strstr(text, "// BEGIN model\n"), *end = strstr(text, "// END model\n");
    assert(begin && end);
    const char *rest = arena_printf(
        arena,
        "// A sample is %s.\ntypedef %s instance_value;\n// A label %s.\ntypedef %s "
        "instance_label;\n"
        "enum {\n    INSTANCE_SAMPLE_VALUES = %" PRId64 ",\n    INSTANCE_OUTPUTS = %d,\n"
        "    INSTANCE_BATCH = %d,\n    INSTANCE_NEEDS_TRAIN_SAMPLES = %d,\n};\n%s",
        describe_sample(arena, recipe), recipe->sample_is_float ? "float" : "uint8_t",
        labels[recipe->task], recipe->task == TASK_REGRESS ? "float" : "int32_t",
        shape_elements(recipe->sample), recipe->classes, program->train->batch,
        needs_train_samples(program), strchr(end, '\n') + 1);
    return arena_printf(arena, "// %s, from %s.\n%s%s", comment_text(arena, program->name),
                        comment_text(arena, program->file_name),
                        with_name(arena, arena_strndup(arena, text, (size_t)(begin - text)), name),
                        with_name(arena, rest, name));
}

static void add_if_resource(Arena *arena, FileList *files, const char *path) {
    FOR_EACH (file, *files)
        if (strcmp(file.path, path) == 0)
            return;
    for (int at = 0; at < resource_count; at++)
        if (strcmp(resources[at].path, path) == 0)
            PUSH(arena, *files, (EmittedFile){path, resources[at].text});
}

// Adds the runtime's headers that the files include, the source beside each, and so on.
static void add_what_is_included(Arena *arena, FileList *files) {
    static const char OPENING[] = "\n#include \"runtime/";
    FOR_EACH (file, *files) {
        for (const char *at = file.text; (at = strstr(at, OPENING));) {
            at = strchr(at, '"') + 1;
            int stem = (int)strcspn(at, ".");
            add_if_resource(arena, files, arena_printf(arena, "%.*s.h", stem, at));
            add_if_resource(arena, files, arena_printf(arena, "%.*s.c", stem, at));
        }
    }
}

static void add_template(Arena *arena, FileList *files, const char *path, const char *name) {
    const char *text = resource_text(arena_printf(arena, TEMPLATES "%s", path));
    PUSH(arena, *files, (EmittedFile){path, with_name(arena, text, name)});
}

// Everything that the sources share among themselves starts with gc_.
static const char *print_symbols(Arena *arena, FileList files, const char *name) {
    Text out = {.arena = arena};
    text_puts(&out,
              "// Keeps this library's inner names apart from another's. Written by gradcc.\n");
    FOR_EACH (file, files) {
        if (object_path(arena, file))
            continue;
        for (const char *at = file.text; (at = strstr(at + 1, "gc_"));) {
            const char *symbol = arena_strndup(arena, at, strspn(at, NAME_CHARACTERS));
            if (!strchr(NAME_CHARACTERS, at[-1]) && !mentions(text_string(&out), symbol))
                text_printf(&out, "#define %s %s_%s\n", symbol, name, symbol);
        }
    }
    return text_string(&out);
}

// Where the files of one kind lie in the list.
typedef struct {
    const char *marker;
    int first, end;
} Group;

static const char *print_build_file(Arena *arena, const char *resource, const char *separator,
                                    FileList files, const Group *groups, const char *flags,
                                    const char *name) {
    const char *text = replace_all(arena, resource_text(resource), "@TARGET_FLAGS@", flags);
    for (const Group *group = groups; group->marker; group++) {
        Text list = {.arena = arena};
        for (int at = group->first; at < group->end; at++)
            if (object_path(arena, files.items[at]))
                text_printf(&list, "%s%s", separator, files.items[at].path);
        text = replace_all(arena, text, group->marker, text_string(&list));
    }
    return replace_all(arena, text, "@NAME@", name);
}

static void require_loaded_weights(Session *session, const Program *program) {
    const bool *lasts = lasting_steps(session->arena, program);
    FOR_EACH (step, program->init)
        if (lasts[step_at] && step.kind == INIT_LOAD && !step.source->pack)
            fail_at(session, (Span){0},
                    "a library needs the weights that %s loads; provide them, or have the model "
                    "start without",
                    program->file_name);
}

// For a build system to watch. Those of gradcc's own library are in no file.
static const char *list_inputs(Arena *arena, const Program *program) {
    Text out = {.arena = arena};
    FOR_EACH (source, program->sources)
        if (path_exists(source->path))
            text_printf(&out, "%s\n", source->path);
    return text_string(&out);
}

SourceFolder gather_library(Session *session, const char *name, const Program *program,
                            const Emitted *emitted, const BackendOptions *options) {
    Arena *arena = session->arena;
    if (options->target != TARGET_CPU)
        fail_at(session, (Span){0}, "--library needs --target cpu");
    name = choose_name(session, name, program);
    require_loaded_weights(session, program);
    FileList files = {0};
    FOR_EACH (file, emitted->files)
        if (strcmp(file.path, "model.c") != 0)
            PUSH(arena, files, file);
    int kernels = files.count;
    FOR_EACH (file, emitted->files)
        if (strcmp(file.path, "model.c") == 0)
            PUSH(arena, files, file);
    add_template(arena, &files, "handle.h", name);
    add_template(arena, &files, "library.c", name);
    add_template(arena, &files, "batches.c", name);
    add_what_is_included(arena, &files);
    int plain = files.count;
    add_template(arena, &files, "weights_files.c", name);
    add_what_is_included(arena, &files);
    const Group groups[] = {{"@KERNELS@", 0, kernels},
                            {"@PLAIN@", kernels, plain},
                            {"@FILE_SOURCES@", plain, files.count},
                            {0}};

    const char *flags = options->cpu.flags;
    const char *rules = print_build_file(arena, "compiler/driver/library.mk", " \\\n    ", files,
                                         groups, flags, name);
    SourceFolder sources = {
        .makefile = {"Makefile", arena_printf(arena, "%s%s", rules,
                                              resource_text("compiler/driver/rules.mk"))}};
    const EmittedFile others[] = {
        sources.makefile,
        {"CMakeLists.txt", print_build_file(arena, "compiler/driver/library.cmake", "\n  ", files,
                                            groups, flags, name)},
        {arena_printf(arena, "include/%s.h", name), print_header(arena, name, program)},
        {SYMBOLS_FILE, print_symbols(arena, files, name)},
        {"inputs.txt", list_inputs(arena, program)},
    };
    for (int at = 0; at < COUNT_OF(others); at++)
        PUSH(arena, sources.all, others[at]);
    FOR_EACH (file, files) {
        if (object_path(arena, file))
            file.text = arena_printf(arena, "#include \"" SYMBOLS_FILE "\"\n%s", file.text);
        PUSH(arena, sources.all, file);
    }
    return sources;
}
