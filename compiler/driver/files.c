#include "driver/files.h"

#include "runtime/io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static _Noreturn void fail_to(Session *session, const char *action, const char *path, int reason) {
    fail_at(session, (Span){0}, "cannot %s %s: %s", action, path, strerror(reason));
}

Bytes bytes_of(const char *text) {
    return (Bytes){text, strlen(text)};
}

const char *join_path(Arena *arena, const char *folder, const char *name) {
    size_t length = strlen(folder);
    return arena_printf(arena, "%s%s%s", folder, length && folder[length - 1] != '/' ? "/" : "",
                        name);
}

const char *environment_value(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

Bytes read_file(Arena *arena, const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return (Bytes){0};
    // The name may have gone to another file since it was looked up.
    bool whole = fstat(fileno(file), &status) == 0;
    size_t size = (size_t)status.st_size;
    char *data = arena_alloc(arena, size + 1);
    whole = whole && fread(data, 1, size, file) == size;
    fclose(file);
    return whole ? (Bytes){data, size} : (Bytes){0};
}

void make_folder(Session *session, const char *path) {
    GcError error;
    if (!gc_make_folders(path, &error))
        fail_at(session, (Span){0}, "%s", error.text);
}

static const char *make_parent_folder(Session *session, const char *path) {
    const char *folder = dirname(arena_strndup(session->arena, path, strlen(path)));
    make_folder(session, folder);
    return folder;
}

static char *temporary_pattern(Arena *arena, const char *folder) {
    return arena_printf(arena, "%s/" TEMPORARY_PREFIX "XXXXXX", folder);
}

const char *make_temporary_folder(Session *session, const char *parent) {
    char *path = temporary_pattern(session->arena, parent);
    if (!mkdtemp(path))
        fail_to(session, "write in", parent, errno);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    enum { OPEN_FOLDERS = 16 };
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

void write_file(Session *session, const char *path, Bytes contents) {
    make_parent_folder(session, path);
    FILE *file = fopen(path, "wbe");
    if (!file)
        fail_to(session, "write", path, errno);
    bool written = fwrite(contents.data, 1, contents.size, file) == contents.size;
    if (fclose(file) != 0 || !written)
        fail_to(session, "write", path, errno);
}

void replace_file(Session *session, const char *path, Bytes contents, int mode) {
    PendingFile file = begin_file(session, path, mode);
    fwrite(contents.data, 1, contents.size, file.stream);
    commit_file(session, file);
}

PendingFile begin_file(Session *session, const char *path, int mode) {
    char *temporary_path = temporary_pattern(session->arena, make_parent_folder(session, path));
    int descriptor = mkostemp(temporary_path, O_CLOEXEC);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (!stream)
        fail_to(session, "write", path, errno);
    mode_t mask = umask(0); // there is no other call that reads it
    umask(mask);
    fchmod(descriptor, (mode_t)mode & ~mask);
    return (PendingFile){path, temporary_path, stream};
}

void commit_file(Session *session, PendingFile file) {
    bool written =
        !ferror(file.stream) && fflush(file.stream) == 0 && fsync(fileno(file.stream)) == 0;
    if (fclose(file.stream) == 0 && written && rename(file.temporary_path, file.path) == 0)
        return;
    int reason = errno;
    unlink(file.temporary_path);
    fail_to(session, "write", file.path, reason);
}

void discard_file(PendingFile file) {
    fclose(file.stream);
    unlink(file.temporary_path);
}
