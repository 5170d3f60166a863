// What stands behind a data set: its stored samples, and the making of what the model takes.
#ifndef GRADCC_RUNTIME_DATA_SUPPLY_H
#define GRADCC_RUNTIME_DATA_SUPPLY_H

#include "runtime/data/dataset.h"
#include "runtime/data/source.h"
#include "runtime/data/transform.h"

#include <pthread.h>
#include <stdatomic.h>

enum { GC_MOST_HELPERS = 64 };

// How a data set reads its source.
typedef struct {
    const GcModel *model;
    const GcSplit *split; // for its transforms
    int batch;
    bool shuffles, drops_last;
    bool is_plain; // its random transforms leave nothing to chance
    int cpus;
    int64_t cache_bytes; // for decoded files
} GcFeeding;

// The samples of a stretch of the pass, in its order.
typedef struct {
    int64_t first, count;
    uint8_t *samples;
    int32_t *labels;
} GcStretch;

// An image that need not be decoded again, after its first `transforms`.
typedef struct {
    GcImage image;
    int transforms;
} GcKept;

struct GcSupply {
    GcFeeding feeding;
    GcSource source;
    size_t sample_bytes; // as the model takes one
    GcKept *kept;        // by index; null unless the source is files
    _Atomic int64_t room_to_keep;

    int threads;
    uint64_t key;     // of the pass's random transforms
    int64_t capacity; // of a stretch
    int32_t *places;  // 0, 1, 2...
    GcStretch ready, ahead;

    // The making of `ahead`, which any number of threads share.
    _Atomic int64_t next;
    atomic_bool failed;
    GcError error;
    pthread_t helpers[GC_MOST_HELPERS];
    int helper_count;
};

// ---- dataset.c

// Of the source's samples at `indices`, which it copies; or of all, if that is null, which it
// takes. Free the data set even if this fails.
bool gc_dataset_create(GcDataset *dataset, GcSource *source, const int32_t *indices, int32_t count,
                       const GcFeeding *feeding, GcError *error);

// ---- sample.c

// Whether the stored samples are already what the model takes.
bool gc_supply_is_direct(const GcSupply *supply);
// Leaves the image on the easel. `key` is as for gc_transform.
bool gc_draw_sample(GcSupply *supply, int32_t index, const uint64_t *key, GcEasel *easel,
                    GcError *error);
bool gc_make_sample(GcSupply *supply, int32_t index, const uint64_t *key, GcEasel *easel,
                    uint8_t *sample, GcError *error);

// ---- pass.c

// Makes every sample, in the order of their indices.
bool gc_make_all_samples(GcDataset *dataset, GcError *error);
// Ends any work in the background, and forgets what it made.
void gc_supply_stop(GcSupply *supply);
void gc_supply_free_stretches(GcSupply *supply);

#endif
