// The names of files and folders, as people spell them.
#ifndef GRADCC_RUNTIME_IO_NAMES_H
#define GRADCC_RUNTIME_IO_NAMES_H

#include "runtime/io/files.h"

typedef struct {
    char text[256];
} GcKey;

// "Fashion-MNIST" and "FashionMNIST" have one key. Bytes past ASCII are kept as they are.
GcKey gc_key_of(const char *name);
// Moves past `prefix` if the text starts with it.
bool gc_skip_prefix(const char **text, const char *prefix);
// Whether `word` is among the words of `list`, which spaces part. Letter case does not count.
bool gc_is_among(const char *word, const char *list);
// Whether the name ends with a dot and one of those words, and then perhaps ".gz".
bool gc_has_extension(const char *name, const char *list);
bool gc_is_image_name(const char *name);
// What the system or an archiver leaves behind.
bool gc_is_hidden(const char *name);

// What is not hidden, sorted by its bytes. The count is negative if the folder can't be read.
typedef struct {
    struct dirent **entries;
    int count;
} GcListing;

GcListing gc_list_folder(const char *folder);
const char *gc_listed_name(GcListing listing, int index);
void gc_listing_free(GcListing listing);
// The subfolder of that name, or else one with its key.
bool gc_find_subfolder(const char *folder, const char *name, GcPath *path);

#endif
