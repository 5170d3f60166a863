#define _DEFAULT_SOURCE
#include "runtime/io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

GcPath gc_path(const char *format, ...) {
    GcPath path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

bool gc_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool gc_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool gc_cache_root(GcPath *root, GcError *error) {
    const char *chosen = getenv("GRADCC_CACHE"), *shared = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (chosen && *chosen)
        *root = gc_path("%s", chosen);
    else if (shared && shared[0] == '/') // XDG has relative paths ignored
        *root = gc_path("%s/gradcc", shared);
    else if (home && *home)
        *root = gc_path("%s/.cache/gradcc", home);
    else
        return GC_FAIL(error, "HOME is not set; set GRADCC_CACHE to a folder for gradcc's cache");
    return true;
}

bool gc_fail_on_file(GcError *error, const char *verb, const char *path) {
    return GC_FAIL(error, "cannot %s %s: %s", verb, path, strerror(errno));
}

bool gc_make_folders(const char *path, GcError *error) {
    size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        GcPath folder = gc_path("%.*s", (int)end, path);
        if (mkdir(folder.text, 0777) == 0)
            continue;
        int reason = errno == EEXIST ? ENOTDIR : errno;
        if (!gc_is_folder(folder.text))
            return GC_FAIL(error, "cannot create the folder %s: %s", folder.text, strerror(reason));
    }
    return true;
}

bool gc_file_crc32(const char *path, int64_t *crc, GcError *error) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return gc_fail_on_file(error, "open", path);
    unsigned char bytes[1 << 14];
    uLong sum = 0;
    for (size_t count; (count = fread(bytes, 1, sizeof bytes, file));)
        sum = crc32_z(sum, bytes, count);
    *crc = (int64_t)sum;
    bool ok = !ferror(file) || gc_fail_on_file(error, "read", path);
    fclose(file);
    return ok;
}

static bool open_partial(GcReplacement *replacement, const char *path, GcError *error) {
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return GC_FAIL(error, "cannot replace %s: it is not a plain file", path);
    replacement->path = path;
    replacement->file = fopen(replacement->partial.text, "wb");
    return replacement->file || gc_fail_on_file(error, "write", path);
}

bool gc_replacement_open(GcReplacement *replacement, const char *path, GcError *error) {
    replacement->partial = gc_path("%s.partial", path);
    return open_partial(replacement, path, error);
}

bool gc_replacement_open_shared(GcReplacement *replacement, const char *path, GcError *error) {
    replacement->partial = gc_path("%s.%ld.partial", path, (long)getpid());
    return open_partial(replacement, path, error);
}

// Makes a rename last through a power cut, on the file systems that can.
static void sync_folder_of(const char *path) {
    GcPath copy = gc_path("%s", path);
    int folder = open(dirname(copy.text), O_RDONLY | O_DIRECTORY);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

bool gc_replacement_commit(GcReplacement *replacement, GcError *error) {
    FILE *file = replacement->file;
    if (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) != 0 ||
        rename(replacement->partial.text, replacement->path) != 0) {
        gc_fail_on_file(error, "write", replacement->path);
        gc_replacement_abandon(replacement);
        return false;
    }
    fclose(file);
    sync_folder_of(replacement->path);
    return true;
}

void gc_replacement_abandon(GcReplacement *replacement) {
    fclose(replacement->file);
    unlink(replacement->partial.text);
}
