// Samples as their files hold them, before any transform. One reader for each format fills it.
#ifndef GRADCC_RUNTIME_DATA_SOURCE_H
#define GRADCC_RUNTIME_DATA_SOURCE_H

#include "runtime/io/locate.h"

#include <jansson.h>

// What the command line says of the data. Each is null or 0 unless given.
typedef struct {
    const char *path;
    const char *label, *drop, *text, *fill; // of tables
    double holdout;
} GcDataOptions;

typedef struct {
    // Its sample_rank is 0 if the data is only to be looked at.
    const GcModel *model;
    GcDataOptions options;
    json_t *columns;    // of the table that the model was trained on, or null
    bool named_classes; // labels are names, even if they look like numbers
    int cpus;
    bool unlabelled;   // none are wanted
    bool needs_labels; // so a table whose header shows none is refused before its rows are read
} GcReading;

typedef struct GcTable GcTable;

typedef struct {
    GcPath path, labels_path;
    int32_t count;
    float *labels;     // null if there are none
    json_t *classes;   // the name of each label; may be null
    bool by_name;      // the labels mean nothing but these names
    bool is_own_split; // an .npz has it under the split's name
    int32_t *rows;     // of a text file, for messages; may be null
    json_t *ids;       // the name of their column and then each sample's; may be null

    // The samples: a block of images, or files, or a table, which becomes a block of floats.
    uint8_t *block;
    size_t sample_bytes;
    int rank; // of an image: [H*W], [H,W] or [H,W,C]. 0 for floats
    int64_t shape[3];
    char **files;
    GcTable *table;
} GcSource;

// GC_ABSENT if the file has no such split. Free the source even if this fails.
GcLocated gc_source_read(GcSource *source, const GcDataFiles *files, const GcReading *reading,
                         GcError *error);
void gc_source_free(GcSource *source);

// ---- For the readers

// Gives the source room for `count` images, and for their labels if `labelled`.
bool gc_source_allocate(GcSource *source, int64_t count, int rank, const int64_t *shape,
                        bool labelled, GcError *error);
// Reorders each image, which has three axes, from planes to pixels. Planes may be transposed.
bool gc_source_interleave(GcSource *source, bool transposed, GcError *error);
// Takes a flat image's sides from the model, or else as a square's.
void gc_source_unflatten(GcSource *source, const GcModel *model);

bool gc_read_idx(GcSource *source, const GcDataFiles *files, const GcReading *reading,
                 GcError *error);
GcLocated gc_read_numpy(GcSource *source, const GcDataFiles *files, const GcReading *reading,
                        GcError *error);
bool gc_read_csv(GcSource *source, const GcReading *reading, GcError *error);
bool gc_read_cifar(GcSource *source, const GcDataFiles *files, GcError *error);
bool gc_read_stl10(GcSource *source, const GcDataFiles *files, GcError *error);
bool gc_read_class_folders(GcSource *source, bool may_be_empty, GcError *error);
// Appends the file, or the images in the folder and below it, with no labels.
bool gc_add_image_files(GcSource *source, const char *path, GcError *error);

#endif
