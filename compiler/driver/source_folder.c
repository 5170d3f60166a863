#include "driver/source_folder.h"

#include "driver/digest.h"
#include "support/resources.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Lists what gradcc wrote, in the format of sha256sum.
#define MANIFEST_FILE ".gradcc-files"
#define DEFAULT_ARCHS "80 90"

const char *object_path(Arena *arena, EmittedFile file) {
    const char *extension = strrchr(file.path, '.');
    if (extension && strcmp(extension, ".c") == 0)
        return arena_printf(arena, OBJECTS_FOLDER "/%.*s.o", (int)(extension - file.path),
                            file.path);
    if (extension && strcmp(extension, ".cpp") == 0)
        return arena_printf(arena, OBJECTS_FOLDER "/%s.o", file.path);
    return NULL;
}

static int longest_first(const void *left, const void *right) {
    const EmittedFile *a = left, *b = right;
    size_t a_length = strlen(a->text), b_length = strlen(b->text);
    return a_length != b_length ? (a_length < b_length ? 1 : -1) : strcmp(a->path, b->path);
}

static const char *fill_in(Arena *arena, const char *text, const char *marker, const char *value) {
    const char *at = strstr(text, marker);
    assert(at);
    return arena_printf(arena, "%.*s%s%s", (int)(at - text), text, value, at + strlen(marker));
}

static bool lists(FileList files, const char *path) {
    FOR_EACH (file, files)
        if (strcmp(file.path, path) == 0)
            return true;
    return false;
}

// Adds the resources whose paths start with `root` and then `prefix`, and takes `root` off.
static void add_resources(Arena *arena, FileList *files, const char *root, const char *prefix) {
    const char *start = arena_printf(arena, "%s%s", root, prefix);
    for (int at = 0; at < resource_count; at++)
        if (strncmp(resources[at].path, start, strlen(start)) == 0)
            PUSH(arena, *files,
                 (EmittedFile){resources[at].path + strlen(root), resources[at].text});
}

// The files that are compiled, as the value of a variable of make's. Sorts them.
static const char *list_for_make(Arena *arena, FileList files) {
    assert(files.items);
    qsort(files.items, (size_t)files.count, sizeof(EmittedFile), longest_first);
    Text list = {.arena = arena};
    FOR_EACH (file, files)
        if (object_path(arena, file))
            text_printf(&list, " \\\n    %s", file.path);
    return text_string(&list);
}

static const char *prepare_for_cpu(Arena *arena, SourceFolder *sources, const Emitted *emitted,
                                   const CpuTarget *cpu) {
    FileList kernels = {0};
    FOR_EACH (file, emitted->files)
        if (strcmp(file.path, "model.c") != 0)
            PUSH(arena, kernels, file);
    sources->no_compiler =
        "cannot run the C compiler; install clang or gcc, or name a compiler in CC";
    sources->needs =
        "it needs OpenMP, zlib and Jansson (Debian: libomp-dev zlib1g-dev libjansson-dev); "
        "--static needs gcc, and a --cpu of another family needs a cross-compiler in CC";
    const char *makefile = resource_text("compiler/driver/program.mk");
    makefile = fill_in(arena, makefile, "@KERNELS@", list_for_make(arena, kernels));
    return fill_in(arena, makefile, "@TARGET_FLAGS@", cpu->flags);
}

// The folder serves both nvcc and the simulator; the target sets which its Makefile starts with.
static const char *prepare_for_cuda(Arena *arena, SourceFolder *sources,
                                    const BackendOptions *options) {
    add_resources(arena, &sources->runtime, "templates/cuda/", "host/");
    add_resources(arena, &sources->runtime, "templates/cuda/", "sim/");
    bool simulates = options->target == TARGET_CUDA_SIM;
    sources->no_compiler =
        simulates ? "cannot run the C++ compiler; install clang or g++, or name a compiler in CC"
                  : "--target cuda needs nvcc and gcc; install the CUDA toolkit, or name its nvcc "
                    "in NVCC. Without them, emit writes the sources to build elsewhere, and "
                    "--target cuda-sim runs the kernels on the CPU";
    sources->needs =
        simulates ? "it needs a C++17 compiler, zlib and Jansson (Debian: clang or g++, "
                    "zlib1g-dev libjansson-dev)"
                  : "it needs CUDA 12 or later, whose nvcc must know the --arch, and g++, zlib and "
                    "Jansson (Debian: g++ zlib1g-dev libjansson-dev)";
    const char *makefile = resource_text("compiler/driver/program_cuda.mk");
    makefile = fill_in(arena, makefile, " @SIM@", simulates ? " 1" : "");
    return fill_in(arena, makefile, "@ARCHS@",
                   options->arch ? arena_printf(arena, "%d", options->arch) : DEFAULT_ARCHS);
}

SourceFolder gather_sources(Arena *arena, const Emitted *emitted, const BackendOptions *options,
                            bool link_static) {
    SourceFolder sources = {0};
    add_resources(arena, &sources.runtime, "", "runtime/");
    const char *makefile = options->target == TARGET_CPU
                               ? prepare_for_cpu(arena, &sources, emitted, &options->cpu)
                               : prepare_for_cuda(arena, &sources, options);
    makefile = fill_in(arena, makefile, " @STATIC@", link_static ? " 1" : "");
    makefile = fill_in(arena, makefile, "@PARTS@", resource_text("compiler/driver/parts.mk"));
    makefile = fill_in(arena, makefile, "@RUNTIME@", list_for_make(arena, sources.runtime));
    makefile = arena_printf(arena, "%s%s", makefile, resource_text("compiler/driver/rules.mk"));
    sources.makefile = (EmittedFile){"Makefile", makefile};

    PUSH(arena, sources.all, sources.makefile);
    FOR_EACH (file, emitted->files)
        PUSH(arena, sources.all, file);
    FOR_EACH (file, sources.runtime)
        PUSH(arena, sources.all, file);
    return sources;
}

static bool holds(Arena *arena, const char *path, const char *text) {
    Bytes found = read_file(arena, path);
    return found.data && found.size == strlen(text) && memcmp(found.data, text, found.size) == 0;
}

// The files of the folder's manifest that are still as gradcc wrote them.
static FileList find_own_files(Arena *arena, const char *folder) {
    FileList own = {0};
    Bytes manifest = read_file(arena, join_path(arena, folder, MANIFEST_FILE));
    char *rest = arena_strndup(arena, manifest.data, manifest.size);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        if (strlen(line) <= SHA256_DIGITS + 2)
            continue;
        const char *path = line + SHA256_DIGITS + 2;
        if (strstr(path, ".."))
            continue;
        Bytes found = read_file(arena, join_path(arena, folder, path));
        if (found.data && strncmp(sha256_text(arena, found), line, SHA256_DIGITS) == 0)
            PUSH(arena, own, (EmittedFile){path, found.data});
    }
    return own;
}

static void refuse_to_overwrite(Session *session, const char *path) {
    fail_at(session, (Span){0},
            "%s is in the way, and gradcc did not write it as it is; move it, or emit into another "
            "folder",
            path);
}

void emit_sources(Session *session, const SourceFolder *sources, const char *folder) {
    Arena *arena = session->arena;
    const char *manifest_path = join_path(arena, folder, MANIFEST_FILE);
    FileList own = find_own_files(arena, folder);

    // make overwrites or removes the first two, and reads the others in place of the Makefile.
    static const char *const reserved[] = {PROGRAM_FILE, OBJECTS_FOLDER, "GNUmakefile", "makefile"};
    for (int at = 0; at < COUNT_OF(reserved) && !path_exists(manifest_path); at++)
        if (path_exists(join_path(arena, folder, reserved[at])))
            refuse_to_overwrite(session, join_path(arena, folder, reserved[at]));

    // Leaving the others untouched saves make from compiling them again.
    FileList changed = {0};
    Text manifest = {.arena = arena};
    FOR_EACH (file, sources->all) {
        text_printf(&manifest, "%s  %s\n", sha256_text(arena, bytes_of(file.text)), file.path);
        const char *path = join_path(arena, folder, file.path);
        if (holds(arena, path, file.text))
            continue;
        if (path_exists(path) && !lists(own, file.path))
            refuse_to_overwrite(session, path);
        PUSH(arena, changed, (EmittedFile){path, file.text});
    }

    FOR_EACH (file, changed)
        replace_file(session, file.path, bytes_of(file.text), PLAIN_FILE);
    FOR_EACH (file, own)
        if (!lists(sources->all, file.path))
            unlink(join_path(arena, folder, file.path));
    replace_file(session, manifest_path, bytes_of(text_string(&manifest)), PLAIN_FILE);
    write_pack(session, &sources->weights, folder);
}
