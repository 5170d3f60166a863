// Makes a pass's samples, a stretch at a time.
//
// The model's threads split its work statically and wait for each other at barriers, so a thread
// that decoded beside them would hold them all up. They therefore make the samples themselves,
// between the model's calls. Only the CPUs that the model leaves idle work ahead, in the
// background.
#include "runtime/core/context.h"
#include "runtime/core/random.h"
#include "runtime/data/supply.h"

enum {
    STRETCH_BYTES = 2 << 20, // so that the model finds them in the cache
    STRETCH_FILES = 512,     // so that a signal is soon answered
    GPU_BATCHES = 8,         // each call to a GPU first fills its pipeline
    MOST_GPU_BYTES = 256 << 20,
    SAMPLES_AT_ONCE = 4,
};

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

// As the loop shares out a batch's rows.
static bool is_for_this_rank(const GcDataset *dataset, int64_t place) {
    int64_t batch = dataset->supply->feeding.batch, row = place % batch;
    return dataset->ranks <= 1 ||
           row * dataset->ranks / smaller(batch, dataset->length - (place - row)) == dataset->rank;
}

static void *make_samples(void *argument) {
    GcDataset *dataset = argument;
    GcSupply *supply = dataset->supply;
    const GcStretch *stretch = &supply->ahead;
    int64_t at_once = supply->source.files ? 1 : SAMPLES_AT_ONCE;
    GcEasel easel = {0};
    GcError error;
    for (int64_t first; !atomic_load(&supply->failed) &&
                        (first = atomic_fetch_add(&supply->next, at_once)) < stretch->count;)
        for (int64_t i = first; i < smaller(first + at_once, stretch->count); i++) {
            int32_t index = dataset->order[stretch->first + i];
            uint64_t key = gc_keyed_bits(supply->key, (uint64_t)index);
            stretch->labels[i] = dataset->labels[index];
            if (is_for_this_rank(dataset, stretch->first + i) &&
                !gc_make_sample(supply, index, supply->feeding.is_plain ? NULL : &key, &easel,
                                stretch->samples + (size_t)i * supply->sample_bytes, &error) &&
                !atomic_exchange(&supply->failed, true))
                supply->error = error;
        }
    gc_easel_free(&easel);
    return NULL;
}

// The threads of the model that can join in. Only its own OpenMP team can do so at no cost.
static int own_threads(const GcSupply *supply) {
#ifdef _OPENMP
    return supply->threads > 1 ? supply->threads : 1;
#else
    (void)supply;
    return 1;
#endif
}

static void begin_stretch(GcDataset *dataset, int64_t first, int64_t count, int helpers) {
    GcSupply *supply = dataset->supply;
    supply->ahead.first = first;
    supply->ahead.count = count;
    atomic_store(&supply->next, 0);
    atomic_store(&supply->failed, false);
    while (supply->helper_count < smaller(smaller(helpers, GC_MOST_HELPERS), count) &&
           pthread_create(&supply->helpers[supply->helper_count], NULL, make_samples, dataset) == 0)
        supply->helper_count++;
}

static void join_helpers(GcSupply *supply) {
    while (supply->helper_count)
        pthread_join(supply->helpers[--supply->helper_count], NULL);
}

static bool finish_stretch(GcDataset *dataset, GcError *error) {
    GcSupply *supply = dataset->supply;
#ifdef _OPENMP
#pragma omp parallel num_threads(own_threads(supply))
#endif
    make_samples(dataset);
    join_helpers(supply);
    if (!atomic_load(&supply->failed))
        return true;
    *error = supply->error;
    supply->ahead.count = 0;
    return false;
}

void gc_supply_stop(GcSupply *supply) {
    atomic_store(&supply->failed, true);
    join_helpers(supply);
    supply->ahead.count = 0;
}

bool gc_make_all_samples(GcDataset *dataset, GcError *error) {
    GcSupply *supply = dataset->supply;
    supply->ahead = (GcStretch){.samples = dataset->samples, .labels = dataset->labels};
    begin_stretch(dataset, 0, dataset->count, supply->feeding.cpus - 1);
    bool ok = finish_stretch(dataset, error);
    supply->ahead = (GcStretch){0};
    return ok;
}

static bool allocate_stretch(GcSupply *supply, GcStretch *stretch, GcError *error) {
    if (!stretch->samples)
        stretch->samples = gc_block_allocate((size_t)supply->capacity * supply->sample_bytes);
    if (!stretch->labels)
        stretch->labels = gc_block_allocate((size_t)supply->capacity * sizeof(int32_t));
    return (stretch->samples && stretch->labels) || GC_FAIL(error, "out of memory for a batch");
}

static bool allocate_stretches(GcDataset *dataset, GcError *error) {
    GcSupply *supply = dataset->supply;
    int64_t batch = supply->feeding.batch, bytes = (int64_t)supply->sample_bytes;
    int64_t samples = smaller(STRETCH_BYTES / bytes, supply->source.files ? STRETCH_FILES : 4096);
    if (!supply->threads && samples < GPU_BATCHES * batch)
        samples = smaller(GPU_BATCHES * batch, MOST_GPU_BYTES / bytes);
    supply->capacity =
        smaller(samples > batch ? samples - samples % batch : batch, dataset->length);
    supply->places = gc_block_allocate((size_t)supply->capacity * sizeof(int32_t));
    for (int32_t i = 0; supply->places && i < supply->capacity; i++)
        supply->places[i] = i;
    return supply->places || GC_FAIL(error, "out of memory for a batch");
}

void gc_supply_free_stretches(GcSupply *supply) {
    gc_supply_stop(supply);
    size_t count = (size_t)supply->capacity;
    gc_block_free(supply->places, count * sizeof(int32_t));
    for (int i = 0; i < 2; i++) {
        GcStretch *stretch = i ? &supply->ahead : &supply->ready;
        gc_block_free(stretch->samples, count * supply->sample_bytes);
        gc_block_free(stretch->labels, count * sizeof(int32_t));
        *stretch = (GcStretch){0};
    }
    supply->places = NULL;
}

void gc_dataset_start(GcDataset *dataset, uint64_t seed, int64_t epoch) {
    GcSupply *supply = dataset->supply;
    gc_supply_stop(supply);
    supply->ready.count = 0;
    supply->key = gc_keyed_bits(gc_keyed_bits(seed, 1), (uint64_t)epoch);
    if (supply->feeding.shuffles)
        gc_shuffle(dataset->order, dataset->count, seed, epoch);
}

static bool make_ready(GcDataset *dataset, int64_t first, GcError *error) {
    GcSupply *supply = dataset->supply;
    int spare_cpus = supply->feeding.cpus - (supply->threads ? supply->threads : 1);
    if (!supply->places && !allocate_stretches(dataset, error))
        return false;
    if (!supply->ahead.count || supply->ahead.first != first) {
        gc_supply_stop(supply);
        if (!allocate_stretch(supply, &supply->ahead, error))
            return false;
        begin_stretch(dataset, first, smaller(supply->capacity, dataset->length - first),
                      supply->feeding.cpus - own_threads(supply));
    }
    if (!finish_stretch(dataset, error))
        return false;
    GcStretch made = supply->ahead;
    supply->ahead = supply->ready;
    supply->ahead.count = 0;
    supply->ready = made;
    first += made.count;
    GcError no_memory;
    if (spare_cpus > 0 && first < dataset->length &&
        allocate_stretch(supply, &supply->ahead, &no_memory))
        begin_stretch(dataset, first, smaller(supply->capacity, dataset->length - first),
                      spare_cpus);
    return true;
}

bool gc_dataset_take(GcDataset *dataset, int64_t first, int64_t most, GcSamples *samples,
                     GcError *error) {
    most = smaller(most, dataset->length - first);
    if (dataset->samples) {
        *samples = (GcSamples){dataset->samples, dataset->labels, dataset->order + first, most};
        return true;
    }
    GcSupply *supply = dataset->supply;
    const GcStretch *ready = &supply->ready;
    int64_t batch = supply->feeding.batch, left = ready->first + ready->count - first;
    if ((first < ready->first || left < smaller(most, batch)) && !make_ready(dataset, first, error))
        return false;
    left = ready->first + ready->count - first;
    *samples = (GcSamples){ready->samples, ready->labels, supply->places + (first - ready->first),
                           left < most ? left - left % batch : most};
    return true;
}
