#define _DEFAULT_SOURCE
#include "runtime/io/names.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

GcKey gc_key_of(const char *name) {
    GcKey key = {""};
    size_t length = 0;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if ((isalnum(*c) || *c >= 0x80) && length + 1 < sizeof key.text)
            key.text[length++] = (char)tolower(*c);
    return key;
}

bool gc_skip_prefix(const char **text, const char *prefix) {
    bool present = strncmp(*text, prefix, strlen(prefix)) == 0;
    if (present)
        *text += strlen(prefix);
    return present;
}

bool gc_is_among(const char *word, const char *list) {
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (strncasecmp(word, list, length) == 0 && !word[length])
            return true;
    }
    return false;
}

bool gc_has_extension(const char *name, const char *list) {
    const char *dot = strrchr(name, '.');
    if (!dot || strcasecmp(dot, ".gz") != 0)
        return dot && gc_is_among(dot + 1, list);
    GcPath unpacked = gc_path("%.*s", (int)(dot - name), name);
    dot = strrchr(unpacked.text, '.');
    return dot && gc_is_among(dot + 1, list);
}

// ImageFolder's list. One of a kind that can't be decoded is an error, rather than left out.
bool gc_is_image_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && gc_is_among(dot + 1, "jpg jpeg png ppm bmp pgm tif tiff webp");
}

bool gc_is_hidden(const char *name) {
    return name[0] == '.' || strcmp(name, "__MACOSX") == 0;
}

static int is_visible(const struct dirent *entry) {
    return !gc_is_hidden(entry->d_name);
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

GcListing gc_list_folder(const char *folder) {
    GcListing listing = {0};
    listing.count = scandir(folder, &listing.entries, is_visible, by_bytes);
    return listing;
}

const char *gc_listed_name(GcListing listing, int index) {
    return listing.entries[index]->d_name;
}

void gc_listing_free(GcListing listing) {
    for (int i = 0; i < listing.count; i++)
        free(listing.entries[i]);
    free(listing.entries);
}

bool gc_find_subfolder(const char *folder, const char *name, GcPath *path) {
    *path = gc_path("%s/%s", folder, name);
    if (gc_is_folder(path->text))
        return true;
    GcKey wanted = gc_key_of(name);
    GcListing listing = gc_list_folder(folder);
    bool found = false;
    for (int i = 0; i < listing.count && !found; i++) {
        GcKey key = gc_key_of(gc_listed_name(listing, i));
        if (strcmp(key.text, wanted.text) != 0)
            continue;
        *path = gc_path("%s/%s", folder, gc_listed_name(listing, i));
        found = gc_is_folder(path->text);
    }
    gc_listing_free(listing);
    return found;
}
