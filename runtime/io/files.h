// Paths, folders, and files that are replaced whole or not at all.
#ifndef GRADCC_RUNTIME_IO_FILES_H
#define GRADCC_RUNTIME_IO_FILES_H

#include "runtime/core/error.h"

#include <stdint.h>
#include <stdio.h>

// One byte longer than Linux allows, so that a path which had to be cut opens nothing.
typedef struct {
    char text[4097];
} GcPath;

GcPath gc_path(const char *format, ...) GC_PRINTF_LIKE(1, 2);

bool gc_exists(const char *path);
bool gc_is_folder(const char *path);
// Like `mkdir -p`.
bool gc_make_folders(const char *path, GcError *error);

// gradcc's folder under the user's caches, or GRADCC_CACHE. It may not exist.
bool gc_cache_root(GcPath *root, GcError *error);

// Fails with "cannot VERB PATH: " and errno's text.
bool gc_fail_on_file(GcError *error, const char *verb, const char *path);

bool gc_file_crc32(const char *path, int64_t *crc, GcError *error);

// Write to `file`, then commit. Until then the file at `path` is untouched, whatever happens.
typedef struct {
    FILE *file;
    const char *path;
    GcPath partial;
} GcReplacement;

bool gc_replacement_open(GcReplacement *replacement, const char *path, GcError *error);
// For a file that other processes may be replacing at the same time.
bool gc_replacement_open_shared(GcReplacement *replacement, const char *path, GcError *error);
// Reports any write that failed. Closes the file either way.
bool gc_replacement_commit(GcReplacement *replacement, GcError *error);
void gc_replacement_abandon(GcReplacement *replacement);

#endif
