#include "driver/source_folder.h"

#include "driver/digest.h"
#include "support/resources.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Lists what gradcc wrote, in the format of sha256sum.
#define MANIFEST_FILE ".gradcc-files"
#define RUNTIME_PREFIX "runtime/"

bool is_c_source(EmittedFile file) {
    const char *extension = strrchr(file.path, '.');
    return extension && strcmp(extension, ".c") == 0;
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

SourceFolder gather_sources(Arena *arena, const Emitted *emitted, const CpuTarget *cpu,
                            bool link_static) {
    SourceFolder sources = {0};
    for (int at = 0; at < resource_count; at++)
        if (strncmp(resources[at].path, RUNTIME_PREFIX, strlen(RUNTIME_PREFIX)) == 0)
            PUSH(arena, sources.runtime, (EmittedFile){resources[at].path, resources[at].text});
    assert(sources.runtime.items);
    qsort(sources.runtime.items, (size_t)sources.runtime.count, sizeof(EmittedFile), longest_first);

    Text runtime_list = {.arena = arena};
    FOR_EACH (file, sources.runtime)
        if (is_c_source(file))
            text_printf(&runtime_list, " \\\n    %s", file.path);
    const char *makefile = resource_text("compiler/driver/program.mk");
    makefile = fill_in(arena, makefile, "@TARGET_FLAGS@", cpu->flags);
    makefile = fill_in(arena, makefile, " @STATIC@", link_static ? " 1" : "");
    makefile = fill_in(arena, makefile, "@RUNTIME@", text_string(&runtime_list));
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

static bool lists(FileList files, const char *path) {
    FOR_EACH (file, files)
        if (strcmp(file.path, path) == 0)
            return true;
    return false;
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
}
