// Files and folders. A function that takes the session fails it with the system's reason.
#ifndef GRADCC_DRIVER_FILES_H
#define GRADCC_DRIVER_FILES_H

#include "support/session.h"

#include <stdio.h>

// What the names of unfinished files and folders start with.
#define TEMPORARY_PREFIX ".gradcc-part-"

enum { PLAIN_FILE = 0666, EXECUTABLE_FILE = 0777 };

typedef struct {
    const char *data; // terminated; null if there was nothing to read
    size_t size;
} Bytes;

Bytes bytes_of(const char *text);
const char *join_path(Arena *arena, const char *folder, const char *name);
// Null if the variable is unset or empty.
const char *environment_value(const char *name);

// Whether anything has that name, even a broken link.
bool path_exists(const char *path);
// No data unless `path` is a readable regular file.
Bytes read_file(Arena *arena, const char *path);

// With its parents.
void make_folder(Session *session, const char *path);
const char *make_temporary_folder(Session *session, const char *parent);
// A file, or a folder and all in it, as far as it can.
void remove_tree(const char *path);

// For scratch files. Makes the folder.
void write_file(Session *session, const char *path, Bytes contents);
// Readers see the old contents or all of the new, even after a crash. Makes the folder.
void replace_file(Session *session, const char *path, Bytes contents, int mode);

// The steps of replace_file, for contents that arrive in pieces.
typedef struct {
    const char *path, *temporary_path;
    FILE *stream;
} PendingFile;

PendingFile begin_file(Session *session, const char *path, int mode);
// Fails if any write to the stream did.
void commit_file(Session *session, PendingFile file);
void discard_file(PendingFile file);

#endif
