// Each build has a scratch folder of its own. make runs inside it and is given no path, so nothing
// that the user named is ever read by make or a shell.
#include "driver/build.h"

#include "driver/cache.h"
#include "driver/digest.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMANDS_FILE OBJECTS_FOLDER "/commands"
#define SHARED_RUNTIME "runtime/"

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
typedef LIST(const char *) Words;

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

// `words` ends with null. What make prints goes to the file `output`, or else to standard error.
static bool run_make(Session *session, const char *folder, const char *const *words,
                     const char *output) {
    Arena *arena = session->arena;
    Words arguments = {0};
    PUSH(arena, arguments, "make");
    PUSH(arena, arguments, "--silent");
    PUSH(arena, arguments, arena_printf(arena, "-j%d", usable_cores()));
    do
        PUSH(arena, arguments, *words);
    while (*words++);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder);
    if (output)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT,
                                         PLAIN_FILE);
    else
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    signal(SIGCHLD, SIG_DFL); // if our parent had it ignored, make's status would be lost
    pid_t child;
    int reason = posix_spawnp(&child, "make", &actions, NULL, (char *const *)arguments.items,
                              environment_for_make(arena));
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
    if (!run_make(session, build->scratch, (const char *[]){TOOLCHAIN_FILE, NULL}, NULL))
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

static void make_or_fail(Session *session, const Build *build, const char *const *words,
                         const char *output) {
    if (run_make(session, build->scratch, words, output))
        return;
    report(session, SEVERITY_ERROR, (Span){0}, "the C compiler could not build the program");
    report(session, SEVERITY_NOTE, (Span){0}, "%s", build->sources->needs);
    session_fail(session);
}

// What decides an object besides its command and its sources. The toolchain's last line, of flags,
// is left out: most of them are for the kernels or the linker.
static const char *identify_compilers(Arena *arena, const char *toolchain) {
    static const char *const variables[] = {
        "CPATH",      "C_INCLUDE_PATH",     "CPLUS_INCLUDE_PATH",
        "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"};
    Text text = {.arena = arena};
    const char *last_line = memrchr(toolchain, '\n', strlen(toolchain) - 1);
    text_append(&text, toolchain, last_line ? (size_t)(last_line - toolchain) : 0);
    for (int at = 0; at < COUNT_OF(variables); at++) {
        const char *value = environment_value(variables[at]);
        text_printf(&text, "\n%s", value ? value : "");
    }
    return text_string(&text);
}

// Of all that make would run, the command that writes `object`; null if it has no use for it.
static const char *command_for(Arena *arena, const char *commands, const char *object) {
    const char *begin = strstr(commands, arena_printf(arena, " -o %s ", object));
    if (!begin)
        return NULL;
    const char *end = strchrnul(begin, '\n');
    while (*end && end[-1] == '\\')
        end = strchrnul(end + 1, '\n');
    while (begin > commands + 1 && (begin[-1] != '\n' || begin[-2] == '\\'))
        begin--;
    return arena_strndup(arena, begin, (size_t)(end - begin));
}

static bool is_shared(EmittedFile file) {
    return strncmp(file.path, SHARED_RUNTIME, strlen(SHARED_RUNTIME)) == 0;
}

// The shared runtime includes nothing that a target adds, so one's objects may serve another.
static const char *digest_headers(Arena *arena, const Build *build, const char *compilers,
                                  bool only_shared) {
    FileList headers = {0};
    FOR_EACH (file, build->sources->runtime)
        if (!object_path(arena, file) && (is_shared(file) || !only_shared))
            PUSH(arena, headers, file);
    return digest_inputs(arena, compilers, headers);
}

static Objects runtime_objects(Session *session, const Build *build, const char *toolchain) {
    Arena *arena = session->arena;
    make_or_fail(session, build, (const char *[]){"--dry-run", NULL}, COMMANDS_FILE);
    const char *commands =
        read_product(session, join_path(arena, build->scratch, COMMANDS_FILE)).data;
    const char *compilers = identify_compilers(arena, toolchain);
    const char *shared_headers = digest_headers(arena, build, compilers, true);
    const char *all_headers = digest_headers(arena, build, compilers, false);
    Objects objects = {0};
    FOR_EACH (file, build->sources->runtime) {
        const char *path = object_path(arena, file);
        const char *command = path ? command_for(arena, commands, path) : NULL;
        if (!command)
            continue;
        const char *inputs =
            arena_printf(arena, "%s\n%s\n%s", is_shared(file) ? shared_headers : all_headers,
                         command, file.text);
        PUSH(arena, objects, (Object){path, cache_entry(arena, build->cache, inputs)});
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

static void compile_runtime(Session *session, const Build *build, Objects missing) {
    Arena *arena = session->arena;
    Words goals = {0};
    FOR_EACH (object, missing)
        PUSH(arena, goals, object.path);
    PUSH(arena, goals, NULL);
    make_or_fail(session, build, goals.items, NULL);
    FOR_EACH (object, missing)
        replace_file(session, object.entry,
                     read_product(session, join_path(arena, build->scratch, object.path)),
                     PLAIN_FILE);
}

// Of builds that start together, one compiles the runtime and the others wait for it.
static void provide_runtime(Session *session, Build *build, const char *toolchain) {
    Objects missing = restore(session, build, runtime_objects(session, build, toolchain));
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
    make_or_fail(session, build, (const char *[]){build->goal, NULL}, NULL);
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
