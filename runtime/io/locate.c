#include "runtime/io/locate.h"

#include "runtime/data/known_sets.h"

#include <stdlib.h>
#include <string.h>

// What the splits are called, in order of preference.
static const char *const SPLIT_NAMES[][8] = {
    [GC_ANY_SPLIT] = {""},
    [GC_TRAIN_SPLIT] = {"train", "training"},
    [GC_TEST_SPLIT] = {"t10k", "test", "val", "testing", "valid", "validation"},
};
static const char TABLE_EXTENSIONS[] = "csv tsv";

// key: SPLIT KIND ["idx" [rank]] ["ubyte"] ["gz"]
static bool is_idx_name(const char *name, const char *split, const char *kind, bool gzip) {
    GcKey key = gc_key_of(name);
    const char *rest = key.text;
    if (!gc_skip_prefix(&rest, split) || !gc_skip_prefix(&rest, kind))
        return false;
    if (gc_skip_prefix(&rest, "idx") && *rest >= '1' && *rest <= '4')
        rest++;
    gc_skip_prefix(&rest, "ubyte");
    return strcmp(rest, gzip ? "gz" : "") == 0;
}

// Prefers the plain file, which torchvision leaves beside its download. Some archives unpack each
// file into a folder of the same name.
static bool find_idx_file(const char *folder, const char *split, const char *kind, bool nested,
                          GcPath *path) {
    GcListing listing = gc_list_folder(folder);
    bool found = false;
    for (int gzip = 0; gzip <= 1; gzip++)
        for (int i = 0; i < listing.count && !found; i++) {
            if (!is_idx_name(gc_listed_name(listing, i), split, kind, gzip))
                continue;
            GcPath entry = gc_path("%s/%s", folder, gc_listed_name(listing, i));
            *path = entry;
            found = !gc_is_folder(entry.text) ||
                    (!nested && find_idx_file(entry.text, split, kind, true, path));
        }
    gc_listing_free(listing);
    return found;
}

static GcLocated find_idx(const char *folder, const char *split, GcDataFiles *files,
                          GcError *error) {
    files->format = GC_IDX;
    bool images = find_idx_file(folder, split, "images", false, &files->images);
    bool labels = find_idx_file(folder, split, "labels", false, &files->labels);
    if (images == labels)
        return images ? GC_FOUND : GC_ABSENT;
    gc_error_set(error, "%s has no %s file beside it",
                 images ? files->images.text : files->labels.text, images ? "labels" : "images");
    return GC_LOCATE_FAILED;
}

// key: SPLIT KIND | KIND SPLIT
int gc_array_name_fit(const char *key, GcSplitName split, bool labels) {
    const char *kinds =
        labels ? "y label labels target targets arr1" : "x image images data features inputs arr0";
    for (int i = 0; SPLIT_NAMES[split][i]; i++) {
        const char *name = SPLIT_NAMES[split][i], *after = key;
        size_t length = strlen(key), before = length - strlen(name);
        GcPath start = gc_path("%.*s", before <= length ? (int)before : 0, key);
        if ((gc_skip_prefix(&after, name) && gc_is_among(after, kinds)) ||
            (before <= length && strcmp(key + before, name) == 0 && gc_is_among(start.text, kinds)))
            return (int)(sizeof *SPLIT_NAMES / sizeof **SPLIT_NAMES) - i;
    }
    return 0;
}

static GcKey stem_key(const char *name) {
    GcPath stem = gc_path("%.*s", (int)strcspn(name, "."), name);
    return gc_key_of(stem.text);
}

static bool find_npy(const char *folder, GcSplitName split, bool labels, int *fit, GcPath *path) {
    GcListing listing = gc_list_folder(folder);
    int best = 0;
    for (int i = 0; i < listing.count; i++) {
        const char *name = gc_listed_name(listing, i);
        GcKey key = stem_key(name);
        int found = gc_has_extension(name, "npy") ? gc_array_name_fit(key.text, split, labels) : 0;
        if (found > best && (!*fit || found == *fit)) {
            best = found;
            *path = gc_path("%s/%s", folder, name);
        }
    }
    gc_listing_free(listing);
    *fit = best;
    return best;
}

static bool find_arrays(const char *folder, GcSplitName split, GcDataFiles *files) {
    int fit = 0;
    files->format = GC_NPY;
    files->labels.text[0] = '\0';
    if (!find_npy(folder, split, false, &fit, &files->images))
        return false;
    find_npy(folder, split, true, &fit, &files->labels);
    return true;
}

static bool find_exactly(const char *folder, const char *name, GcPath *path) {
    *path = gc_path("%s/%s", folder, name);
    return gc_exists(path->text) && !gc_is_folder(path->text);
}

// CIFAR-10, CIFAR-100 and STL-10, under the names that their makers gave.
static bool find_published(const char *folder, bool train, GcDataFiles *files) {
    static const char *const cifar[][2] = {{"test_batch", "data_batch_1"},
                                           {"test_batch.bin", "data_batch_1.bin"},
                                           {"test", "train"},
                                           {"test.bin", "train.bin"}};
    files->format = GC_CIFAR;
    files->labels.text[0] = '\0';
    for (size_t i = 0; i < sizeof cifar / sizeof *cifar; i++)
        if (find_exactly(folder, cifar[i][train], &files->images))
            return true;
    files->format = GC_STL10;
    files->labels = gc_path("%s/%s_y.bin", folder, train ? "train" : "test");
    return find_exactly(folder, train ? "train_X.bin" : "test_X.bin", &files->images);
}

// A table or an .npz whose name starts or ends with `split`: train.csv, mnist_train.csv.
static GcLocated find_single(const char *folder, const char *split, GcDataFiles *files,
                             GcError *error) {
    GcListing listing = gc_list_folder(folder);
    int found = 0, exact = 0;
    for (int i = 0; i < listing.count; i++) {
        const char *name = gc_listed_name(listing, i);
        GcKey key = stem_key(name);
        size_t length = strlen(key.text), wanted = strlen(split);
        if (exact || length < wanted ||
            !(gc_has_extension(name, TABLE_EXTENSIONS) || gc_has_extension(name, "npz")) ||
            (strncmp(key.text, split, wanted) != 0 &&
             strcmp(key.text + length - wanted, split) != 0))
            continue;
        exact = length == wanted;
        if (found++ && !exact)
            gc_error_set(error, "both %s and %s could be the data; pass one of them as --data",
                         files->images.text, name);
        GcPath path = gc_path("%s/%s", folder, name);
        gc_locate_file(path.text, files);
    }
    gc_listing_free(listing);
    return found > 1 && !exact ? GC_LOCATE_FAILED : found ? GC_FOUND : GC_ABSENT;
}

static bool holds_images(const char *folder, int depth) {
    GcListing listing = gc_list_folder(folder);
    bool found = false;
    for (int i = 0; i < listing.count && !found; i++) {
        GcPath path = gc_path("%s/%s", folder, gc_listed_name(listing, i));
        found = gc_is_folder(path.text) ? depth < 4 && holds_images(path.text, depth + 1)
                                        : depth > 0 && gc_is_image_name(path.text);
    }
    gc_listing_free(listing);
    return found;
}

static bool find_class_folders(const char *folder, GcDataFiles *files) {
    files->format = GC_CLASS_FOLDERS;
    files->images = gc_path("%s", folder);
    files->labels.text[0] = '\0';
    return holds_images(folder, 0);
}

// What needs no split's name: the only data in the folder.
static GcLocated find_unnamed(const char *folder, GcDataFiles *files, GcError *error) {
    if (find_class_folders(folder, files) || find_arrays(folder, GC_ANY_SPLIT, files))
        return GC_FOUND;
    GcLocated result = find_idx(folder, "", files, error);
    return result == GC_ABSENT ? find_single(folder, "", files, error) : result;
}

// The files lie in the folder, or in a subfolder named for the split, where they need no prefix.
static GcLocated find_split(const char *folder, bool train, GcDataFiles *files, GcError *error) {
    GcSplitName split = train ? GC_TRAIN_SPLIT : GC_TEST_SPLIT;
    const char *const *names = SPLIT_NAMES[split];
    GcLocated result = GC_ABSENT;
    for (int i = 0; names[i] && result == GC_ABSENT; i++)
        result = find_idx(folder, names[i], files, error);
    if (result == GC_ABSENT &&
        (find_published(folder, train, files) || find_arrays(folder, split, files)))
        return GC_FOUND;
    for (int i = 0; names[i] && result == GC_ABSENT; i++) {
        GcPath inner;
        if (!gc_find_subfolder(folder, names[i], &inner))
            continue;
        for (int j = 0; names[j] && result == GC_ABSENT; j++)
            result = find_idx(inner.text, names[j], files, error);
        if (result == GC_ABSENT)
            result = find_unnamed(inner.text, files, error);
    }
    for (int i = 0; names[i] && result == GC_ABSENT; i++)
        result = find_single(folder, names[i], files, error);
    return result;
}

static bool holds_splits(const char *folder) {
    GcDataFiles files;
    GcError unused;
    return find_split(folder, true, &files, &unused) != GC_ABSENT ||
           find_split(folder, false, &files, &unused) != GC_ABSENT;
}

static bool find_splits_in(const char *folder, GcPath *home) {
    if (gc_find_subfolder(folder, "raw", home) && holds_splits(home->text))
        return true;
    *home = gc_path("%s", folder);
    return holds_splits(folder);
}

// Counts the data sets one level down, and offers each in the message.
static int offer_data_sets(const char *root, GcPath *last, GcError *error) {
    GcListing listing = gc_list_folder(root);
    int count = 0;
    for (int i = 0; i < listing.count; i++) {
        GcPath folder = gc_path("%s/%s", root, gc_listed_name(listing, i)), home;
        if (find_splits_in(folder.text, &home)) {
            gc_error_append(error, "\nnote: to use the files in %s, pass it as --data",
                            folder.text);
            *last = home;
            count++;
        }
    }
    gc_listing_free(listing);
    return count;
}

GcPath gc_expand_home(const char *root) {
    const char *home = getenv("HOME");
    if (home && root[0] == '~' && (!root[1] || root[1] == '/'))
        return gc_path("%s%s", home, root + 1);
    return gc_path("%s", root);
}

static const char *last_part(const char *path) {
    const char *end = strchr(path, '\0');
    while (end > path && end[-1] == '/')
        end--;
    while (end > path && end[-1] != '/')
        end--;
    return end;
}

bool gc_locate_file(const char *path, GcDataFiles *files) {
    const char *name = last_part(path);
    GcKey key = gc_key_of(name), stem = stem_key(name);
    files->images = gc_path("%s", path);
    files->labels.text[0] = '\0';
    files->format = gc_has_extension(name, "npy")   ? GC_NPY
                    : gc_has_extension(name, "npz") ? GC_NPZ
                                                    : GC_CSV;
    if (files->format == GC_NPY) {
        GcPath folder =
            gc_path("%.*s", name > path ? (int)(name - path - 1) : 1, name > path ? path : ".");
        for (GcSplitName split = GC_ANY_SPLIT; split <= GC_TEST_SPLIT; split++) {
            int fit = gc_array_name_fit(stem.text, split, false);
            if (fit)
                find_npy(folder.text, split, true, &fit, &files->labels);
        }
    }
    if (files->format != GC_CSV || gc_has_extension(name, TABLE_EXTENSIONS) ||
        gc_has_extension(name, "txt data tab"))
        return true;
    files->format = GC_IDX;
    return !gc_is_image_name(name) && (strstr(key.text, "ubyte") || gc_has_extension(name, "idx"));
}

static GcLocated locate_one_file(const char *data, GcDataFiles *files, GcError *error) {
    files->undivided = true;
    if (!gc_exists(data))
        gc_error_set(error, "--data %s does not exist", data);
    else if (!gc_locate_file(data, files))
        gc_error_set(error, "--data %s is neither a folder nor a .csv, .tsv, .npy or .npz file",
                     data);
    else if (files->format == GC_IDX)
        gc_error_set(error, "--data %s is not a folder; name the one that holds the IDX files",
                     data);
    else
        return GC_FOUND;
    return GC_LOCATE_FAILED;
}

static GcLocated locate_in_home(const char *home, GcDataFiles *files, GcError *error) {
    GcLocated result = find_split(home, files->train, files, error);
    if (result == GC_ABSENT)
        gc_error_set(error,
                     "%s has no %s split: expected %s-images-idx3-ubyte and its labels, "
                     "%s.csv, a folder %s/ or the like",
                     home, files->train ? "training" : "test", files->train ? "train" : "t10k",
                     files->train ? "train" : "test", files->train ? "train" : "test");
    return result;
}

// MNIST and its look-alikes share their file names, so only a folder's name or the user's --data
// can say which is which. Both splits come from the one folder that is chosen here.
static GcLocated locate_under(const char *root, const GcKnownSet *known, bool is_given,
                              GcDataFiles *files, GcError *error) {
    GcPath named, home;
    for (int i = 0; known && i < 2 && known->folders[i]; i++)
        if (gc_find_subfolder(root, known->folders[i], &named) &&
            find_splits_in(named.text, &home)) {
            files->known = known;
            return locate_in_home(home.text, files, error);
        }
    if (is_given && find_splits_in(root, &home))
        return locate_in_home(home.text, files, error);

    if (known)
        gc_error_set(error,
                     "cannot find %s under %s: expected %s/%s/%s and the like; download it with "
                     "`gradcc data fetch`, or pass --data PATH",
                     known->name, root, root, known->folders[0], known->example);
    else
        gc_error_set(error,
                     "%s holds no data: no folder of images for each class, no table, no arrays "
                     "such as X.npy, and no IDX files such as train-images-idx3-ubyte",
                     root);
    int offered = offer_data_sets(root, &home, error);
    if (offered == 1 && !known)
        return locate_in_home(home.text, files, error);
    files->undivided = true;
    return !offered && is_given && find_unnamed(root, files, error) == GC_FOUND ? GC_FOUND
                                                                                : GC_LOCATE_FAILED;
}

GcLocated gc_locate_split(const GcSplit *split, const char *data, GcDataFiles *files,
                          GcError *error) {
    *files = (GcDataFiles){.train = split->train_files};
    if (data && !gc_is_folder(data))
        return locate_one_file(data, files, error);
    if (!data && !(split->root && split->dataset)) {
        gc_error_set(error, "the model file names no data set; pass --data PATH");
        return GC_LOCATE_FAILED;
    }
    GcPath root = data ? gc_path("%s", data) : gc_expand_home(split->root);
    const GcKnownSet *known = gc_known_set(split->dataset);
    if (known || !split->dataset || !split->root)
        return locate_under(root.text, known, data, files, error);

    // An ImageFolder. Under another root it keeps its name, if there is such a folder.
    GcPath own = data ? gc_path("%s/%s", data, last_part(split->root)) : root;
    bool is_named = !data || (*last_part(split->root) != '.' && *last_part(split->root));
    if (is_named && !(data && holds_splits(own.text)) && find_class_folders(own.text, files))
        return GC_FOUND;
    if (data)
        return locate_under(data, NULL, true, files, error);
    gc_error_set(error, "%s %s; correct the ImageFolder's path, or pass --data PATH", own.text,
                 gc_exists(own.text) ? "has no folder of images for each class" : "does not exist");
    return GC_LOCATE_FAILED;
}
