// A pass gives the same samples however it is cut up, and whoever makes them.
#include "runtime/data/data.h"
#include "runtime/data/transform.h"
#include "tests/support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 1300, BATCH = 50, SIDE = 6, BYTES = SIDE * SIDE * 3 };

static GcError error;
static const GcTransform AUGMENT[] = {
    {.kind = GC_RESIZE, .height = 8, .filter = GC_BILINEAR, .chance = 1},
    {.kind = GC_RANDOM_CROP, .height = SIDE, .width = SIDE, .edges = {1, 1, 1, 1}, .chance = 1},
    {.kind = GC_FLIP_HORIZONTAL, .chance = 0.5},
};
static const GcModel MODEL = {.name = "Net",
                              .sample_rank = 3,
                              .sample_shape = {SIDE, SIDE, 3},
                              .classes = 2,
                              .train_batch = BATCH,
                              .evaluate_batch = BATCH,
                              .train = {.present = true,
                                        .dataset = "ImageFolder",
                                        .root = "photos",
                                        .train_files = true,
                                        .shuffle = true,
                                        .transforms = AUGMENT,
                                        .transform_count = COUNT_OF(AUGMENT)}};

static int write_photographs(void **state) {
    (void)state;
    assert_int_equal(chdir(temp_folder()), 0);
    uint8_t pixels[12 * 12 * 3], *png;
    size_t size;
    for (unsigned i = 0, bits = 1; i < COUNT; i++) {
        for (size_t at = 0; at < sizeof pixels; at++)
            pixels[at] = (uint8_t)((bits = bits * 1103515245U + 12345U) >> 16);
        GcImage image = {.height = 9 + i % 4, .width = 12, .channels = 3, .pixels = pixels};
        assert_true(gc_image_encode_png(&image, &png, &size, &error));
        write_bytes(formatted("photos/%u/%u.png", i % 2, i), png, size);
        free(png);
    }
    return 0;
}

typedef struct {
    int cpus, threads, batches, rank, ranks;
    int64_t cache_bytes, first, epoch;
} Way;

// By place, from the second of two passes. The caller frees them.
static uint8_t *take_pass(Way way) {
    GcData data;
    GcDataRequest request = {.cpus = way.cpus, .cache_bytes = way.cache_bytes};
    assert_true(gc_data_open(&data, &MODEL, &request, &error));
    gc_data_set_threads(&data, way.threads);
    data.train.rank = way.rank;
    data.train.ranks = way.ranks;
    uint8_t *taken = calloc(COUNT, BYTES + 1);
    GcSamples samples;
    gc_dataset_start(&data.train, 3, 9);
    assert_true(gc_dataset_take(&data.train, 0, BATCH, &samples, &error));
    gc_dataset_start(&data.train, 3, way.epoch);
    for (int64_t first = way.first; first < COUNT; first += samples.count) {
        assert_true(
            gc_dataset_take(&data.train, first, (int64_t)way.batches * BATCH, &samples, &error));
        assert_true(samples.count > 0 && samples.count % BATCH == 0);
        for (int64_t i = 0; i < samples.count; i++) {
            uint8_t *place = taken + (first + i) * (BYTES + 1);
            memcpy(place, samples.samples + (size_t)samples.indices[i] * BYTES, BYTES);
            place[BYTES] = (uint8_t)samples.labels[samples.indices[i]];
        }
    }
    gc_data_close(&data);
    return taken;
}

static void threads_caches_ranks_and_resuming_agree(void **state) {
    (void)state;
    const Way ways[] = {
        {.cpus = 4, .threads = 1, .batches = 3, .cache_bytes = 1 << 30},
        {.cpus = 3, .threads = 0, .batches = 99, .cache_bytes = 40000},
        {.cpus = 2, .threads = 2, .batches = 1, .first = (int64_t)7 * BATCH},
        {.cpus = 1, .threads = 1, .batches = 2, .rank = 1, .ranks = 2},
    };
    uint8_t *wanted = take_pass((Way){.cpus = 1, .threads = 1, .batches = 1});
    for (int at = 0; at < COUNT_OF(ways); at++) {
        uint8_t *found = take_pass(ways[at]);
        for (int64_t i = ways[at].first; i < COUNT; i++)
            if (!ways[at].ranks || i % BATCH >= BATCH / 2)
                assert_memory_equal(found + i * (BYTES + 1), wanted + i * (BYTES + 1), BYTES + 1);
        free(found);
    }
    uint8_t *later = take_pass((Way){.cpus = 1, .threads = 1, .batches = 1, .epoch = 1});
    assert_memory_not_equal(later, wanted, (size_t)COUNT * (BYTES + 1));
    free(later);
    free(wanted);
}

// The share of draws in which the first pixel comes from each place of a 1x4 image; the fill is 4.
static void count_first_pixels(GcTransform transform, double shares[5]) {
    enum { DRAWS = 4000 };
    uint8_t pixels[] = {0, 1, 2, 3};
    GcEasel easel = {0};
    transform.fill[0] = 4;
    memset(shares, 0, 5 * sizeof *shares);
    for (uint64_t key = 0; key < DRAWS; key++) {
        easel.image = (GcImage){.height = 1, .width = 4, .channels = 1, .pixels = pixels};
        assert_true(gc_transform(&easel, &transform, 0, 1, &key, &error));
        shares[easel.image.pixels[0]] += 1.0 / DRAWS;
    }
    gc_easel_free(&easel);
}

static void draws_have_torchvisions_odds(void **state) {
    (void)state;
    const struct {
        GcTransform transform;
        double shares[5];
    } cases[] = {
        {{.kind = GC_FLIP_HORIZONTAL, .chance = 0.2}, {0.8, 0, 0, 0.2, 0}},
        {{.kind = GC_RANDOM_CROP, .height = 1, .width = 2, .edges = {1}, .chance = 1},
         {0.25, 0.25, 0.25, 0, 0.25}},
        {{.kind = GC_RANDOM_CROP, .height = 1, .width = 6, .pads_if_needed = true, .chance = 1},
         {1.0 / 3, 0, 0, 0, 2.0 / 3}},
        {{.kind = GC_AFFINE, .chance = 1, .ranges = {[1] = {-0.5, 0.5}, [3] = {1, 1}}},
         {0.25, 0.25, 0.125, 0, 0.375}},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        double shares[5];
        count_first_pixels(cases[at].transform, shares);
        for (int i = 0; i < 5; i++)
            assert_true(fabs(shares[i] - cases[at].shares[i]) < 0.03);
    }
}

static void a_wrong_image_is_named(void **state) {
    (void)state;
    GcModel model = MODEL;
    GcData data;
    model.train.transform_count = 0;
    assert_false(gc_data_open(&data, &model, &(GcDataRequest){0}, &error));
    assert_contains(error.text, "photos/0/0.png has the shape [9,12,3], but Net takes [6,6,3]");
    gc_data_close(&data);

    model = MODEL;
    model.sample_shape[2] = 1;
    assert_false(gc_data_open(&data, &model, &(GcDataRequest){0}, &error));
    assert_contains(error.text, "it is in colour");
    gc_data_close(&data);

    assert_int_equal(symlink("..", "photos/1/loop"), 0);
    assert_false(gc_data_open(&data, &MODEL, &(GcDataRequest){0}, &error));
    assert_contains(error.text, "links to a folder that holds it");
    gc_data_close(&data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_caches_ranks_and_resuming_agree),
        cmocka_unit_test(draws_have_torchvisions_odds),
        cmocka_unit_test(a_wrong_image_is_named),
    };
    return cmocka_run_group_tests(tests, write_photographs, NULL);
}
