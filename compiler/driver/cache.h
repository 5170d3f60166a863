// The build cache: one flat folder of files, each named by a digest of all that it was made from.
// An entry appears whole and never changes, so concurrent builds need no lock to be right.
#ifndef GRADCC_DRIVER_CACHE_H
#define GRADCC_DRIVER_CACHE_H

#include "driver/files.h"

// The folder, created if it is missing.
const char *open_cache(Session *session);

// Where the entry made from `inputs` lies, or would.
const char *cache_entry(Arena *arena, const char *cache, const char *inputs);

// The entry's contents, if it is there. It then counts as just used.
Bytes use_cache_entry(Arena *arena, const char *entry);

// Only to spare work. It returns -1 rather than wait long, since the holder may be suspended.
int lock_cache(const char *cache);
// Leaves -1, which it also accepts.
void unlock_cache(int *lock);

// Removes the entries least lately used until the rest fit the limit, and what killed builds left.
void trim_cache(Arena *arena, const char *cache);

#endif
