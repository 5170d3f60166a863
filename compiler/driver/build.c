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

// Adds a goal for the runtime's objects, of which the Makefile may leave some out.
#define RUNTIME_MAKEFILE "runtime.mk"
#define RUNTIME_GOAL "runtime-objects"

typedef struct {
    const SourceFolder *sources;
    const char *goal, *cache, *scratch;
    int lock; // or -1
    BuiltProgram product;
} Build;

typedef struct {
    const char *path; // inside the scratch folder
    const char *entry;
} Object;

typedef LIST(Object) Objects;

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

static bool run_make(Session *session, const char *folder, const char *makefile, const char *goal) {
    char *jobs = arena_printf(session->arena, "-j%d", usable_cores());
    char *arguments[] = {"make", "--silent", jobs, "--file", (char *)makefile, (char *)goal, NULL};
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
    if (!run_make(session, build->scratch, build->sources->makefile.path, TOOLCHAIN_FILE))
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

static void make_or_fail(Session *session, const Build *build, const char *makefile,
                         const char *goal) {
    if (run_make(session, build->scratch, makefile, goal))
        return;
    report(session, SEVERITY_ERROR, (Span){0}, "the C compiler could not build the program");
    report(session, SEVERITY_NOTE, (Span){0}, "%s", build->sources->needs);
    session_fail(session);
}

static Objects runtime_objects(Arena *arena, const Build *build, const char *toolchain) {
    const SourceFolder *sources = build->sources;
    const char *rules = arena_printf(arena, "%s%s", toolchain, sources->makefile.text);
    const char *inputs = digest_inputs(arena, rules, sources->runtime);
    Objects objects = {0};
    FOR_EACH (file, sources->runtime) {
        const char *path = object_path(arena, file);
        if (!path)
            continue;
        const char *key = arena_printf(arena, "%s %s", inputs, path);
        PUSH(arena, objects, (Object){path, cache_entry(arena, build->cache, key)});
    }
    return objects;
}

// Returns those that the cache lacks. Written after the sources, the rest are up to date for make.
static Objects restore(Session *session, const Build *build, Objects objects) {
    Objects missing = {0};
    FOR_EACH (object, objects) {
        Bytes stored = use_cache_entry(session->arena, object.entry);
        if (stored.data)
            write_file(session, join_path(session->arena, build->scratch, object.path), stored);
        else
            PUSH(session->arena, missing, object);
    }
    return missing;
}

// An object that this toolchain doesn't use, as nvcc doesn't the simulator's, gets an empty entry.
static void compile_runtime(Session *session, const Build *build, Objects missing) {
    Arena *arena = session->arena;
    Text rule = {.arena = arena};
    text_printf(&rule, "include %s\n" RUNTIME_GOAL ": $(filter $(OBJECTS),",
                build->sources->makefile.path);
    FOR_EACH (object, missing)
        text_printf(&rule, " %s", object.path);
    text_puts(&rule, ")\n");
    write_source(session, build, (EmittedFile){RUNTIME_MAKEFILE, text_string(&rule)});
    make_or_fail(session, build, RUNTIME_MAKEFILE, RUNTIME_GOAL);
    FOR_EACH (object, missing) {
        const char *path = join_path(arena, build->scratch, object.path);
        replace_file(session, object.entry,
                     path_exists(path) ? read_product(session, path) : bytes_of(""), PLAIN_FILE);
    }
}

// Of builds that start together, one compiles the runtime and the others wait for it.
static void provide_runtime(Session *session, Build *build, const char *toolchain) {
    Objects missing = restore(session, build, runtime_objects(session->arena, build, toolchain));
    if (!missing.count)
        return;
    build->lock = lock_cache(build->cache);
    missing = restore(session, build, missing);
    if (missing.count)
        compile_runtime(session, build, missing);
    unlock_cache(&build->lock);
}

static void build_in_scratch(Session *session, void *argument) {
    Arena *arena = session->arena;
    Build *build = argument;
    BuiltProgram *product = &build->product;
    const char *toolchain = identify_toolchain(session, build);
    const char *inputs = digest_inputs(arena, toolchain, build->sources->all);
    product->path =
        cache_entry(arena, build->cache, arena_printf(arena, "%s %s", inputs, build->goal));
    product->contents = use_cache_entry(arena, product->path);
    product->was_cached = product->contents.data != NULL;
    if (product->was_cached)
        return;

    FOR_EACH (file, build->sources->all)
        write_source(session, build, file);
    write_pack(session, &build->sources->weights, build->scratch);
    bool is_program = strcmp(build->goal, PROGRAM_FILE) == 0;
    if (is_program)
        provide_runtime(session, build, toolchain);
    make_or_fail(session, build, build->sources->makefile.path, build->goal);
    product->contents = read_product(session, join_path(arena, build->scratch, build->goal));
    replace_file(session, product->path, product->contents,
                 is_program ? EXECUTABLE_FILE : PLAIN_FILE);
    trim_cache(arena, build->cache);
}

static BuiltProgram build_goal(Session *session, const SourceFolder *sources, const char *goal) {
    Build build = {.sources = sources, .goal = goal, .cache = open_cache(session), .lock = -1};
    build.scratch = make_temporary_folder(session, build.cache);
    bool built = session_try(session, build_in_scratch, &build);
    unlock_cache(&build.lock);
    remove_tree(build.scratch);
    if (!built)
        session_fail(session);
    return build.product;
}

BuiltProgram build_program(Session *session, const SourceFolder *sources) {
    return build_goal(session, sources, PROGRAM_FILE);
}

Bytes build_product(Session *session, const SourceFolder *sources, const char *goal) {
    return build_goal(session, sources, goal).contents;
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
