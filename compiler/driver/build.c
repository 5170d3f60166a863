// Each build has a scratch folder of its own. make runs inside it and is given no path, so nothing
// that the user named is ever read by make or a shell.
#include "driver/build.h"

#include "driver/cache.h"
#include "driver/digest.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const SourceFolder *sources;
    const char *cache, *scratch;
    BuiltProgram program;
} Build;

// An object file of the runtime that the cache lacked.
typedef struct {
    const char *path, *entry;
} NewObject;

typedef LIST(NewObject) NewObjects;

static int usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Leaves out what a make that runs gradcc passes down: its -n or -i is not meant for this build.
static char **environment_for_make(Arena *arena) {
    static const char *const inherited[] = {
        "MAKEFLAGS=", "GNUMAKEFLAGS=", "MFLAGS=", "MAKELEVEL=", "MAKEFILES="};
    LIST(char *) kept = {0};
    for (char **variable = environ; *variable; variable++) {
        bool keep = true;
        for (int at = 0; at < COUNT_OF(inherited); at++)
            keep = keep && strncmp(*variable, inherited[at], strlen(inherited[at])) != 0;
        if (keep)
            PUSH(arena, kept, *variable);
    }
    PUSH(arena, kept, NULL);
    return kept.items;
}

static bool run_make(Session *session, const char *folder, char *goal) {
    char *jobs = arena_printf(session->arena, "-j%d", usable_cores());
    char *arguments[] = {"make", "--silent", jobs, goal, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    signal(SIGCHLD, SIG_DFL); // if our parent had it ignored, make's status would be lost
    pid_t child;
    int reason = posix_spawnp(&child, arguments[0], &actions, NULL, arguments,
                              environment_for_make(session->arena));
    posix_spawn_file_actions_destroy(&actions);
    if (reason)
        fail_at(session, (Span){0}, "cannot run make: %s", strerror(reason));
    int status;
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == 0;
}

static Bytes read_product(Session *session, const char *path) {
    Bytes product = read_file(session->arena, path);
    if (!product.data)
        fail_at(session, (Span){0}, "the toolchain reported success but did not write %s", path);
    return product;
}

static void write_source(Session *session, const Build *build, EmittedFile file) {
    write_file(session, join_path(session->arena, build->scratch, file.path), bytes_of(file.text));
}

// The compiler's version and every flag, as the Makefile sees them.
static const char *identify_toolchain(Session *session, const Build *build) {
    write_source(session, build, build->sources->makefile);
    if (!run_make(session, build->scratch, TOOLCHAIN_FILE))
        fail_at(session, (Span){0}, "%s", build->sources->no_compiler);
    return read_product(session, join_path(session->arena, build->scratch, TOOLCHAIN_FILE)).data;
}

static const char *digest_inputs(Arena *arena, const char *toolchain, FileList files) {
    Text inputs = {.arena = arena};
    text_puts(&inputs, toolchain);
    FOR_EACH (file, files)
        text_printf(&inputs, "%s %s\n", sha256_text(arena, bytes_of(file.text)), file.path);
    return sha256_text(arena, bytes_of(text_string(&inputs)));
}

// Written after the sources, the objects are up to date for make.
static NewObjects restore_runtime(Session *session, const Build *build, const char *toolchain) {
    Arena *arena = session->arena;
    const char *inputs = digest_inputs(arena, toolchain, build->sources->runtime);
    NewObjects missing = {0};
    FOR_EACH (file, build->sources->runtime) {
        const char *path = object_path(arena, file);
        if (!path)
            continue;
        path = join_path(arena, build->scratch, path);
        const char *entry =
            cache_entry(arena, build->cache, arena_printf(arena, "%s %s", inputs, file.path));
        Bytes object = use_cache_entry(arena, entry);
        if (object.data)
            write_file(session, path, object);
        else
            PUSH(arena, missing, (NewObject){path, entry});
    }
    return missing;
}

static void build_in_scratch(Session *session, void *argument) {
    Arena *arena = session->arena;
    Build *build = argument;
    BuiltProgram *program = &build->program;
    const char *toolchain = identify_toolchain(session, build);
    program->path =
        cache_entry(arena, build->cache, digest_inputs(arena, toolchain, build->sources->all));
    program->contents = use_cache_entry(arena, program->path);
    program->was_cached = program->contents.data != NULL;
    if (program->was_cached)
        return;

    FOR_EACH (file, build->sources->all)
        write_source(session, build, file);
    NewObjects new_objects = restore_runtime(session, build, toolchain);
    if (!run_make(session, build->scratch, PROGRAM_FILE)) {
        report(session, SEVERITY_ERROR, (Span){0}, "the C compiler could not build the program");
        report(session, SEVERITY_NOTE, (Span){0}, "%s", build->sources->needs);
        session_fail(session);
    }
    FOR_EACH (object, new_objects)
        if (path_exists(object.path)) // nvcc leaves the simulator out
            replace_file(session, object.entry, read_product(session, object.path), PLAIN_FILE);
    program->contents = read_product(session, join_path(arena, build->scratch, PROGRAM_FILE));
    replace_file(session, program->path, program->contents, EXECUTABLE_FILE);
    trim_cache(arena, build->cache);
}

BuiltProgram build_program(Session *session, const SourceFolder *sources) {
    Build build = {.sources = sources, .cache = open_cache(session)};
    build.scratch = make_temporary_folder(session, build.cache);
    bool built = session_try(session, build_in_scratch, &build);
    remove_tree(build.scratch);
    if (!built)
        session_fail(session);
    return build.program;
}

// An empty file counts, since that is what mktemp leaves.
static bool may_be_replaced(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    FILE *file = S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char magic[SELFMAG] = {0};
    size_t size = fread(magic, 1, SELFMAG, file);
    fclose(file);
    return size == 0 || memcmp(magic, ELFMAG, SELFMAG) == 0;
}

void install_program(Session *session, const BuiltProgram *program, const char *path) {
    if (!may_be_replaced(path))
        fail_at(session, (Span){0}, "%s exists and is not a program; choose another name with -o",
                path);
    replace_file(session, path, program->contents, EXECUTABLE_FILE);
}
