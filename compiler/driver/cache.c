#include "driver/cache.h"

#include "driver/digest.h"
#include "runtime/io/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// A program holds the weights that its model file loads, which may be hundreds of megabytes.
#define LIMIT_BYTES (INT64_C(2) << 30)

enum {
    IN_USE_SECONDS = 10 * 60, // another gradcc may be about to run a program this fresh
    ABANDONED_SECONDS = 24 * 60 * 60,
};

typedef struct {
    const char *path;
    time_t used;
    int64_t bytes;
} Entry;

const char *open_cache(Session *session) {
    GcPath root;
    GcError error;
    if (!gc_cache_root(&root, &error))
        fail_at(session, (Span){0}, "%s", error.text);
    char *cache = arena_printf(session->arena, "%s/builds", root.text);
    if (!gc_make_folders(cache, &error)) {
        report(session, SEVERITY_ERROR, (Span){0}, "%s", error.text);
        report(session, SEVERITY_NOTE, (Span){0}, "GRADCC_CACHE chooses the folder for builds");
        session_fail(session);
    }
    return cache;
}

const char *cache_entry(Arena *arena, const char *cache, const char *inputs) {
    return join_path(arena, cache, sha256_text(arena, bytes_of(inputs)));
}

Bytes use_cache_entry(Arena *arena, const char *entry) {
    utimensat(AT_FDCWD, entry, NULL, 0);
    return read_file(arena, entry);
}

int lock_cache(const char *cache) {
    enum { PAUSE_MICROSECONDS = 20 * 1000, MOST_PAUSES = 50 * 60 };
    int lock = open(cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int pauses = 0; lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0; pauses++) {
        if (errno == EWOULDBLOCK && pauses < MOST_PAUSES)
            usleep(PAUSE_MICROSECONDS);
        else
            unlock_cache(&lock);
    }
    return lock;
}

void unlock_cache(int *lock) {
    if (*lock >= 0)
        close(*lock);
    *lock = -1;
}

static bool is_entry_name(const char *name) {
    return strlen(name) == SHA256_DIGITS && strspn(name, "0123456789abcdef") == SHA256_DIGITS;
}

static int newest_first(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    return (a->used < b->used) - (a->used > b->used);
}

void trim_cache(Arena *arena, const char *cache) {
    DIR *listing = opendir(cache);
    if (!listing)
        return;
    time_t now = time(NULL);
    LIST(Entry) entries = {0};
    for (struct dirent *found; (found = readdir(listing));) {
        const char *path = join_path(arena, cache, found->d_name);
        struct stat status;
        if (lstat(path, &status) != 0)
            continue;
        if (is_entry_name(found->d_name) && S_ISREG(status.st_mode))
            PUSH(arena, entries, (Entry){path, status.st_mtime, status.st_size});
        else if (strncmp(found->d_name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0 &&
                 now - status.st_mtime > ABANDONED_SECONDS)
            remove_tree(path);
    }
    closedir(listing);

    if (entries.items)
        qsort(entries.items, (size_t)entries.count, sizeof(Entry), newest_first);
    int64_t total_bytes = 0;
    FOR_EACH (entry, entries) {
        total_bytes += entry.bytes;
        if (total_bytes > LIMIT_BYTES && now - entry.used > IN_USE_SECONDS)
            remove(entry.path);
    }
}
