// Folders of image files, in the order of torchvision's ImageFolder. Unlike it, this passes over
// what is hidden, so that a stray .ipynb_checkpoints makes no class.
#define _DEFAULT_SOURCE
#include "runtime/data/source.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

static bool out_of_memory(GcError *error) {
    return GC_FAIL(error, "out of memory for the list of images");
}

static bool append_file(GcSource *source, const char *path, GcError *error) {
    int32_t count = source->count;
    if (count == INT32_MAX)
        return GC_FAIL(error, "there are more than 2,147,483,647 images");
    if (!(count & (count - 1))) { // full at each power of two
        char **grown = realloc(source->files, (count ? 2 * (size_t)count : 1) * sizeof *grown);
        if (!grown)
            return out_of_memory(error);
        source->files = grown;
    }
    source->files[count] = strdup(path);
    return source->files[source->count++] || out_of_memory(error);
}

static bool visit(GcSource *source, FTS *walk, FTSENT *entry, GcError *error) {
    if (entry->fts_level > 0 && gc_is_hidden(entry->fts_name)) {
        fts_set(walk, entry, FTS_SKIP);
        return true;
    }
    if (entry->fts_info == FTS_DC)
        return GC_FAIL(error, "%s links to a folder that holds it; remove the link",
                       entry->fts_path);
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS) {
        errno = entry->fts_errno;
        return gc_fail_on_file(error, "read", entry->fts_path);
    }
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
        (entry->fts_level > 0 && !gc_is_image_name(entry->fts_name)))
        return true;
    if (entry->fts_info != FTS_F)
        return GC_FAIL(error, "cannot read the image %s: it is %s", entry->fts_path,
                       entry->fts_info == FTS_SLNONE ? "a broken link" : "not a plain file");
    return append_file(source, entry->fts_path, error);
}

// By folder, then by name.
static int compare_paths(const void *left, const void *right) {
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    size_t a_folder = (size_t)(strrchr(a, '/') - a), b_folder = (size_t)(strrchr(b, '/') - b);
    if (a_folder == b_folder)
        return strcmp(a, b);
    int order = memcmp(a, b, a_folder < b_folder ? a_folder : b_folder);
    return order ? order : a_folder < b_folder ? -1 : 1;
}

bool gc_add_image_files(GcSource *source, const char *path, GcError *error) {
    GcPath root = gc_path("%s", path);
    FTS *walk = fts_open((char *[]){root.text, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return gc_fail_on_file(error, "read", path);
    int32_t first = source->count;
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));)
        ok = visit(source, walk, entry, error);
    fts_close(walk);
    if (ok && source->count > first)
        qsort(source->files + first, (size_t)(source->count - first), sizeof(char *),
              compare_paths);
    return ok;
}

static bool add_class(GcSource *source, const char *name, bool may_be_empty, GcError *error) {
    GcPath folder = gc_path("%s/%s", source->path.text, name);
    int32_t first = source->count;
    if (!gc_is_folder(folder.text))
        return true;
    if (!gc_add_image_files(source, folder.text, error))
        return false;
    if (source->count == first)
        return may_be_empty ||
               GC_FAIL(error, "%s holds no images; remove the folder, or add some", folder.text);
    float *labels = realloc(source->labels, (size_t)source->count * sizeof *labels);
    if (!labels)
        return out_of_memory(error);
    source->labels = labels;
    for (int32_t i = first; i < source->count; i++)
        labels[i] = (float)json_array_size(source->classes);
    return json_array_append_new(source->classes, json_string(name)) == 0 ||
           GC_FAIL(error, "the name of %s is not UTF-8; rename it", folder.text);
}

bool gc_read_class_folders(GcSource *source, bool may_be_empty, GcError *error) {
    GcListing listing = gc_list_folder(source->path.text);
    if (listing.count < 0)
        return gc_fail_on_file(error, "read", source->path.text);
    source->classes = json_array();
    source->by_name = true;
    bool ok = true;
    for (int i = 0; ok && i < listing.count; i++)
        ok = add_class(source, gc_listed_name(listing, i), may_be_empty, error);
    gc_listing_free(listing);
    return ok && (source->count ||
                  GC_FAIL(error, "%s has no folder of images for each class", source->path.text));
}
