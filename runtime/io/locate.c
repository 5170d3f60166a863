#define _DEFAULT_SOURCE
#include "runtime/io/locate.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

// What the two splits are called, in order of preference.
static const char *const TRAIN_NAMES[] = {"train", NULL};
static const char *const TEST_NAMES[] = {"t10k", "test", "val", NULL};

typedef struct {
    char text[256];
} Key;

// "Fashion-MNIST" and "FashionMNIST" have one key. Bytes past ASCII are kept as they are.
static Key key_of(const char *name) {
    Key key = {""};
    size_t length = 0;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if ((isalnum(*c) || *c >= 0x80) && length + 1 < sizeof key.text)
            key.text[length++] = (char)tolower(*c);
    return key;
}

typedef struct {
    struct dirent **entries;
    int count;
} Listing;

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

// Sorted, so that a choice among equals is the same on every file system.
static Listing list_folder(const char *folder) {
    Listing listing = {0};
    listing.count = scandir(folder, &listing.entries, is_visible, alphasort);
    return listing;
}

static void free_listing(Listing listing) {
    for (int i = 0; i < listing.count; i++)
        free(listing.entries[i]);
    free(listing.entries);
}

static bool find_subfolder(const char *folder, const char *name, GcPath *path) {
    Key wanted = key_of(name);
    Listing listing = list_folder(folder);
    *path = gc_path("%s/%s", folder, name);
    bool found = gc_is_folder(path->text);
    for (int i = 0; i < listing.count && !found; i++) {
        Key key = key_of(listing.entries[i]->d_name);
        *path = gc_path("%s/%s", folder, listing.entries[i]->d_name);
        found = strcmp(key.text, wanted.text) == 0 && gc_is_folder(path->text);
    }
    free_listing(listing);
    return found;
}

static bool skip(const char **text, const char *prefix) {
    bool present = strncmp(*text, prefix, strlen(prefix)) == 0;
    if (present)
        *text += strlen(prefix);
    return present;
}

// key: SPLIT KIND ["idx" [rank]] ["ubyte"] ["gz"]
static bool is_named(const char *name, const char *split, const char *kind, bool gzip) {
    Key key = key_of(name);
    const char *rest = key.text;
    if (!skip(&rest, split) || !skip(&rest, kind))
        return false;
    if (skip(&rest, "idx") && *rest >= '1' && *rest <= '4')
        rest++;
    skip(&rest, "ubyte");
    return strcmp(rest, gzip ? "gz" : "") == 0;
}

// Prefers the plain file, which torchvision leaves beside its download. Some archives unpack each
// file into a folder of the same name.
static bool find_file(const char *folder, const char *split, const char *kind, bool nested,
                      GcPath *path) {
    Listing listing = list_folder(folder);
    bool found = false;
    for (int gzip = 0; gzip <= 1; gzip++)
        for (int i = 0; i < listing.count && !found; i++) {
            if (!is_named(listing.entries[i]->d_name, split, kind, gzip))
                continue;
            GcPath entry = gc_path("%s/%s", folder, listing.entries[i]->d_name);
            *path = entry;
            found = !gc_is_folder(entry.text) ||
                    (!nested && find_file(entry.text, split, kind, true, path));
        }
    free_listing(listing);
    return found;
}

static GcLocated find_pair(const char *folder, const char *split, GcDataFiles *files,
                           GcError *error) {
    bool images = find_file(folder, split, "images", false, &files->images);
    bool labels = find_file(folder, split, "labels", false, &files->labels);
    if (images == labels)
        return images ? GC_FOUND : GC_ABSENT;
    gc_error_set(error, "%s has no %s file beside it",
                 images ? files->images.text : files->labels.text, images ? "labels" : "images");
    return GC_LOCATE_FAILED;
}

// The files lie in the folder, or in a subfolder named for the split, where they need no prefix.
static GcLocated find_split(const char *folder, const char *const *names, GcDataFiles *files,
                            GcError *error) {
    GcLocated result = GC_ABSENT;
    for (int i = 0; names[i] && result == GC_ABSENT; i++)
        result = find_pair(folder, names[i], files, error);
    for (int i = 0; names[i] && result == GC_ABSENT; i++) {
        GcPath inner;
        if (!find_subfolder(folder, names[i], &inner))
            continue;
        result = find_pair(inner.text, "", files, error);
        for (int j = 0; names[j] && result == GC_ABSENT; j++)
            result = find_pair(inner.text, names[j], files, error);
    }
    return result;
}

static bool holds_data(const char *folder) {
    GcDataFiles files;
    GcError unused;
    return find_split(folder, TRAIN_NAMES, &files, &unused) != GC_ABSENT ||
           find_split(folder, TEST_NAMES, &files, &unused) != GC_ABSENT;
}

static bool find_data_in(const char *folder, GcPath *home) {
    if (find_subfolder(folder, "raw", home) && holds_data(home->text))
        return true;
    *home = gc_path("%s", folder);
    return holds_data(folder);
}

// Counts the data sets one level down, and offers each in the message.
static int offer_data_sets(const char *root, GcPath *last, GcError *error) {
    Listing listing = list_folder(root);
    int count = 0;
    for (int i = 0; i < listing.count; i++) {
        GcPath folder = gc_path("%s/%s", root, listing.entries[i]->d_name), home;
        if (find_data_in(folder.text, &home)) {
            gc_error_append(error, "\nnote: to use the files in %s, pass it as --data",
                            folder.text);
            *last = home;
            count++;
        }
    }
    free_listing(listing);
    return count;
}

GcPath gc_expand_home(const char *root) {
    const char *home = getenv("HOME");
    if (home && root[0] == '~' && (!root[1] || root[1] == '/'))
        return gc_path("%s%s", home, root + 1);
    return gc_path("%s", root);
}

// MNIST and its look-alikes share their file names, so only a folder's name or the user's --data
// can say which is which. Both splits come from the one folder that is chosen here.
static bool find_home(const GcSplit *split, const char *data, GcPath *home, GcError *error) {
    GcPath own_root = gc_expand_home(split->root ? split->root : "");
    const char *root = data ? data : split->root ? own_root.text : NULL;
    if (!root || (!data && !split->dataset))
        return GC_FAIL(error, "the model file names no data set; pass --data PATH");
    if (data && !gc_is_folder(data))
        return GC_FAIL(error, "--data %s %s", data,
                       gc_exists(data) ? "is not a folder; name the one that holds the IDX files"
                                       : "does not exist");
    GcPath named;
    if (split->dataset && find_subfolder(root, split->dataset, &named) &&
        find_data_in(named.text, home))
        return true;
    if (data && find_data_in(data, home))
        return true;

    if (!split->dataset) {
        gc_error_set(error, "%s holds no IDX files such as train-images-idx3-ubyte", root);
        return offer_data_sets(root, home, error) == 1;
    }
    gc_error_set(error,
                 "cannot find %s under %s: expected %s/%s/raw/train-images-idx3-ubyte and the "
                 "like; download it with `gradcc data fetch`, or pass --data PATH",
                 split->dataset, root, root, split->dataset);
    offer_data_sets(root, home, error);
    return false;
}

GcLocated gc_locate_split(const GcSplit *split, const char *data, GcDataFiles *files,
                          GcError *error) {
    GcPath home;
    if (!find_home(split, data, &home, error))
        return GC_LOCATE_FAILED;
    const char *const *names = split->train_files ? TRAIN_NAMES : TEST_NAMES;
    GcLocated result = find_split(home.text, names, files, error);
    if (result == GC_ABSENT)
        gc_error_set(error, "%s has no %s split: expected %s-images-idx3-ubyte and its labels",
                     home.text, split->train_files ? "training" : "test", names[0]);
    return result;
}
