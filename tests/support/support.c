#define _GNU_SOURCE
#include "support.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

static Arena arena;
static char *temp_root;

// cmocka's own failures are not declared to end the test, which misleads the static analyser.
static _Noreturn void fail_on(const char *action, const char *subject) {
    fail_msg("cannot %s %s: %s", action, subject, strerror(errno));
    abort();
}

const char *formatted(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(&arena, format, arguments);
    va_end(arguments);
    return text;
}

const char *path_in(const char *folder, const char *name) {
    return formatted("%s/%s", folder, name);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_temp_root(void) {
    nftw(temp_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static char *new_folder_in(const char *parent) {
    char *path = arena_printf(&arena, "%s/gradcc-test-XXXXXX", parent);
    if (!mkdtemp(path))
        fail_on("create", path);
    return path;
}

const char *temp_folder(void) {
    if (!temp_root) {
        const char *parent = getenv("TMPDIR");
        temp_root = new_folder_in(parent && parent[0] == '/' ? parent : "/tmp");
        atexit(remove_temp_root);
    }
    return new_folder_in(temp_root);
}

static void make_parents(const char *path) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(arena_strndup(&arena, path, (size_t)(slash - path)), 0777);
}

int enter_temp_folder(void **state) {
    (void)state;
    return chdir(temp_folder());
}

int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

const char *write_bytes(const char *path, const void *bytes, size_t size) {
    make_parents(path);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        fail_on("write", path);
    return path;
}

const char *write_text(const char *path, const char *text) {
    return write_bytes(path, text, strlen(text));
}

static const char *read_and_close(FILE *file, size_t *size) {
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    size_t length = (size_t)ftell(file);
    rewind(file);
    char *bytes = arena_alloc(&arena, length + 1);
    assert_int_equal(fread(bytes, 1, length, file), length);
    fclose(file);
    if (size)
        *size = length;
    return bytes;
}

const char *read_bytes(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_on("read", path);
    return read_and_close(file, size);
}

const char *read_text(const char *path) {
    return read_bytes(path, NULL);
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool same_contents(const char *path, const char *other_path) {
    size_t size, other_size;
    const char *bytes = read_bytes(path, &size);
    const char *other = read_bytes(other_path, &other_size);
    return size == other_size && memcmp(bytes, other, size) == 0;
}

int count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return 0;
    int count = 0;
    for (struct dirent *entry; (entry = readdir(listing));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(listing);
    return count;
}

static _Noreturn void become(Invocation invocation, Child child) {
    dup2(fileno(child.out), STDOUT_FILENO);
    dup2(fileno(child.err), STDERR_FILENO);
    for (const char *const *entry = invocation.environment; entry && *entry; entry++) {
        if (strchr(*entry, '='))
            putenv((char *)*entry);
        else
            unsetenv(*entry);
    }
    if (!invocation.folder || chdir(invocation.folder) == 0)
        execvp(invocation.arguments[0], (char *const *)invocation.arguments);
    perror(invocation.arguments[0]);
    _exit(127);
}

Child start_program(Invocation invocation) {
    Child child = {.out = tmpfile(), .err = tmpfile()};
    if (!child.out || !child.err || (child.pid = fork()) < 0)
        fail_on("start", invocation.arguments[0]);
    if (child.pid == 0)
        become(invocation, child);
    return child;
}

Outcome finish_program(Child child) {
    int status;
    assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
    return (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                     read_and_close(child.out, NULL), read_and_close(child.err, NULL)};
}

Outcome run_program(Invocation invocation) {
    return finish_program(start_program(invocation));
}

void check_status(Outcome outcome, int status, const char *file, int line) {
    // A sanitizer's report also exits with 1, which must not pass for a refusal.
    if (outcome.status == status && !strstr(outcome.err, "Sanitizer") &&
        !strstr(outcome.err, "runtime error:"))
        return;
    fprintf(stderr, "exit status %d, expected %d\n--- output\n%s--- errors\n%s---\n",
            outcome.status, status, outcome.out, outcome.err);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, bool expected, const char *file, int line) {
    if ((strstr(text, part) != NULL) == expected)
        return;
    fprintf(stderr, "expected %s\"%s\" in:\n%s\n", expected ? "" : "no ", part, text);
    _fail(file, line);
}

void write_idx(const char *path, int rank, const uint32_t *dims, const uint8_t *values) {
    make_parents(path);
    const char *extension = strrchr(path, '.');
    gzFile file = gzopen(path, extension && strcmp(extension, ".gz") == 0 ? "wb1" : "wbT");
    if (!file)
        fail_on("write", path);
    gzwrite(file, (uint8_t[]){0, 0, 8, (uint8_t)rank}, 4);
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        for (int shift = 24; shift >= 0; shift -= 8)
            gzputc(file, (uint8_t)(dims[axis] >> shift));
        count *= dims[axis];
    }
    assert_int_equal(gzfwrite(values, 1, count, file), count);
    assert_int_equal(gzclose(file), Z_OK);
}

static void write_idx_split(const char *prefix, const char *suffix, uint32_t count, uint32_t side) {
    uint8_t *labels = arena_alloc(&arena, count);
    uint8_t *images = arena_alloc(&arena, (size_t)count * side * side);
    uint8_t *pixel = images;
    unsigned seed = count;
    for (uint32_t sample = 0; sample < count; sample++) {
        labels[sample] = (uint8_t)(rand_r(&seed) % 10);
        for (uint32_t at = 0; at < side * side; at++)
            *pixel++ = (uint8_t)(rand_r(&seed) % 64 + (at / side == labels[sample] ? 192 : 0));
    }
    write_idx(formatted("%s-images-idx3-ubyte%s", prefix, suffix), 3,
              (uint32_t[]){count, side, side}, images);
    write_idx(formatted("%s-labels-idx1-ubyte%s", prefix, suffix), 1, &count, labels);
}

void write_idx_dataset(const char *folder, const char *suffix, uint32_t train_count,
                       uint32_t test_count, uint32_t side) {
    write_idx_split(path_in(folder, "train"), suffix, train_count, side);
    write_idx_split(path_in(folder, "t10k"), suffix, test_count, side);
}
