#include "runtime/data/selection.h"

#include "runtime/core/random.h"

#include <math.h>
#include <stdlib.h>

static int32_t *new_indices(int32_t count, GcError *error) {
    int32_t *indices = calloc((size_t)count + 1, sizeof *indices);
    if (!indices)
        gc_error_set(error, "out of memory for the samples' indices");
    return indices;
}

static double bound_of(GcBound bound, int32_t count) {
    return bound.of(bound.context, count);
}

static int32_t *list_places(const GcSubset *subset, int32_t count, const char *path,
                            GcError *error) {
    int32_t *places = new_indices(subset->index_count, error);
    for (int32_t i = 0; places && i < subset->index_count; i++) {
        int32_t index = subset->indices[i];
        if (index >= count || index < -count) {
            gc_error_set(error, "a Subset takes sample %d, but %s has %d", index, path, count);
            free(places);
            return NULL;
        }
        places[i] = index < 0 ? index + count : index;
    }
    return places;
}

static int32_t *stretch_places(const GcSubset *subset, int32_t count, int32_t *taken,
                               const char *path, GcError *error) {
    double first = bound_of(subset->first, count), end = bound_of(subset->end, count);
    if (subset->total.of && !subset->permutes && bound_of(subset->total, count) != count) {
        gc_error_set(error,
                     "the model file computes with its data's length, which was %.0f, but %s has "
                     "%d samples; build it again with that --data",
                     bound_of(subset->total, count), path, count);
        return NULL;
    }
    if (subset->total.of && bound_of(subset->total, count) != count) {
        gc_error_set(error,
                     "random_split's lengths add up to %.0f, but %s has %d samples; give shares, "
                     "such as [0.9, 0.1]",
                     bound_of(subset->total, count), path, count);
        return NULL;
    }
    if (!(first >= 0 && first < end && end <= count)) {
        gc_error_set(error, "a subset runs from sample %.0f to before %.0f, but %s has %d", first,
                     end, path, count);
        return NULL;
    }
    int32_t *places = new_indices(count, error), start = (int32_t)first;
    if (places && subset->permutes)
        gc_torch_permutation(places, count, subset->seed, subset->skipped_words);
    *taken = (int32_t)end - start;
    for (int32_t i = 0; places && i < *taken; i++)
        places[i] = subset->permutes ? places[start + i] : start + i;
    return places;
}

bool gc_select(GcSelection *selection, const GcSplit *split, int32_t count, const char *path,
               GcError *error) {
    *selection = (GcSelection){.count = count};
    for (int at = 0; at < split->subset_count; at++) {
        const GcSubset *subset = &split->subsets[at];
        int32_t taken = subset->index_count;
        int32_t *places = taken ? list_places(subset, selection->count, path, error)
                                : stretch_places(subset, selection->count, &taken, path, error);
        if (!places)
            return false;
        for (int32_t i = 0; selection->indices && i < taken; i++)
            places[i] = selection->indices[places[i]];
        free(selection->indices);
        *selection = (GcSelection){places, taken};
    }
    return true;
}

bool gc_hold_out(GcSelection *kept, GcSelection *held, double share, uint64_t seed,
                 GcError *error) {
    int32_t count = kept->count, wanted = (int32_t)lround(share * count);
    if (wanted < 1 || wanted >= count)
        return GC_FAIL(error, "--holdout %g of %d samples leaves none to %s on", share, count,
                       wanted < 1 ? "test" : "train");
    *held = (GcSelection){.indices = new_indices(wanted, error)};
    int32_t *places = held->indices ? new_indices(count, error) : NULL;
    if (!places)
        return false;
    gc_shuffle(places, count, seed, -1);
    kept->count = 0;
    for (int32_t i = 0; i < count; i++) {
        int32_t index = kept->indices ? kept->indices[i] : i;
        if (places[i] < wanted)
            held->indices[held->count++] = index;
        else
            places[kept->count++] = index;
    }
    free(kept->indices);
    kept->indices = places;
    return true;
}
