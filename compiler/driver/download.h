// Downloads one file. It appears whole and checked, or not at all.
#ifndef GRADCC_DRIVER_DOWNLOAD_H
#define GRADCC_DRIVER_DOWNLOAD_H

#include "driver/digest.h"

typedef struct {
    const char *name;        // for messages
    LIST(const char *) urls; // tried in order
    DigestKind digest;
    // The digest's first digits. If null, the SHA-256 that a Hugging Face server announces.
    const char *checksum;
    int largest_mib;
    const char *token;  // sent to the first host only; may be null
    const char *advice; // a note to add if all addresses fail
} Download;

// A file that is already at `path` is checked instead, and never replaced.
void download_checked(Session *session, const Download *download, const char *path);

// What is wrong with the file at `path`, or null. It needs the checksum.
const char *download_fault(Arena *arena, const Download *download, const char *path);

#endif
