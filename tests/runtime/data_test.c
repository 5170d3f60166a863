#include "runtime/data/supply.h"
#include "tests/support/support.h"

#include <string.h>
#include <unistd.h>

static GcError error;
static const GcModel GREY = {
    .name = "Net", .sample_rank = 3, .sample_shape = {2, 3, 1}, .classes = 8};
static const uint8_t VALUES[64] = {1, 7, 0, 3, 9, 200, 31, 64, 5, 6, 7, 8};

// The path of the images, or the message.
static const char *locate(const char *dataset, bool train, const char *data) {
    GcSplit split = {.present = true, .dataset = dataset, .root = "data", .train_files = train};
    GcDataFiles files;
    bool found = gc_locate_split(&split, data, &files, &error) == GC_FOUND;
    return formatted("%s", found ? files.images.text : error.text);
}

static const char *touch_pair(const char *pattern) {
    const char *star = strchr(pattern, '*');
    int before = (int)(star - pattern);
    write_text(formatted("%.*slabels%s", before, pattern, star + 1), "");
    return write_text(formatted("%.*simages%s", before, pattern, star + 1), "");
}

static void common_layouts_and_spellings_are_found(void **state) {
    const char *const layouts[] = {
        "d/MNIST/raw/t10k-*-idx3-ubyte",
        "d/mnist/t10k-*-idx3-ubyte.gz",
        "d/raw/t10k-*.idx3-ubyte",
        "d/T10K_*_IDX4_UBYTE.GZ",
        "d/test-*.idx",
        "d/val-*-idx3-ubyte",
        "d/test/t10k-*-idx3-ubyte",
        "d/Val/*.idx.gz",
    };
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        assert_int_equal(enter_temp_folder(state), 0);
        const char *images = touch_pair(layouts[i]);
        assert_string_equal(locate("MNIST", false, "d"), images);
        assert_string_equal(locate(NULL, false, "d"), images);
        assert_contains(locate("MNIST", true, "d"), "has no training split");
    }
    write_text("k/train-labels-idx1-ubyte/train-labels.idx1-ubyte", "");
    const char *nested = write_text("k/train-images-idx3-ubyte/train-images.idx3-ubyte", "");
    assert_string_equal(locate("MNIST", true, "k"), nested);
}

static void look_alike_data_sets_are_kept_apart(void **state) {
    (void)state;
    const char *fashion = touch_pair("data/fashion-mnist/train-*-idx3-ubyte");
    assert_contains(locate("MNIST", true, NULL), "cannot find MNIST under data");
    assert_contains(locate("MNIST", true, "data"), "data/fashion-mnist, pass it as --data");
    assert_string_equal(locate("MNIST", true, "data/fashion-mnist"), fashion);

    const char *digits = touch_pair("data/MNIST/raw/train-*-idx3-ubyte");
    for (const char *const *data = STRINGS("data", "data/MNIST", "data/MNIST/raw"); *data; data++)
        assert_string_equal(locate("MNIST", true, *data), digits);
    assert_string_equal(locate("FashionMNIST", true, NULL), fashion);
    assert_contains(locate(NULL, true, "data"), "data/MNIST, pass it as --data");

    touch_pair("data/t10k-*-idx3-ubyte"); // nothing says which set these are from
    assert_contains(locate("MNIST", false, "data"), "data/MNIST/raw has no test split");
    assert_contains(locate("KMNIST", false, NULL), "cannot find KMNIST");
}

static void what_is_missing_is_named(void **state) {
    (void)state;
    assert_contains(locate(NULL, true, NULL), "pass --data");
    assert_contains(locate("MNIST", true, "nowhere"), "nowhere does not exist");
    const char *images = write_text("d/train-images-idx3-ubyte", "");
    assert_contains(locate("MNIST", true, images), "is not a folder");
    assert_contains(locate("MNIST", true, "d"), "train-images-idx3-ubyte has no labels file");
}

static bool read_pair(GcDataset *dataset, const GcModel *model, const char *images,
                      const char *labels) {
    GcDataFiles files = {.images = gc_path("%s", images), .labels = gc_path("%s", labels)};
    GcFeeding feeding = {.model = model, .split = &model->train, .batch = 1};
    GcSource source;
    *dataset = (GcDataset){0};
    bool ok = gc_source_read(&source, &files, &(GcReading){.model = model}, &error) == GC_FOUND &&
              gc_dataset_create(dataset, &source, NULL, source.count, &feeding, &error);
    gc_source_free(&source);
    return ok;
}

// The message, or "" once the values have been checked.
static const char *load(const GcModel *model, const char *images) {
    GcDataset dataset;
    bool ok = read_pair(&dataset, model, images, "labels");
    for (int i = 0; ok && i < dataset.count; i++)
        assert_int_equal(dataset.labels[i], VALUES[i]);
    if (ok)
        assert_memory_equal(dataset.samples, VALUES, dataset.bytes);
    gc_dataset_free(&dataset);
    return ok ? "" : error.text;
}

static const char *load_shape(const GcModel *model, int rank, const uint32_t *shape) {
    write_idx("labels", 1, shape, VALUES);
    write_idx("images", rank, shape, VALUES);
    return load(model, "images");
}

static void samples_must_have_the_models_shape(void **state) {
    (void)state;
    GcModel colour = GREY, flat = GREY;
    colour.sample_shape[2] = 3;
    flat.sample_rank = 1;
    flat.sample_shape[0] = 6;
    assert_string_equal(load_shape(&GREY, 3, (uint32_t[]){2, 2, 3}), "");
    assert_string_equal(load_shape(&GREY, 4, (uint32_t[]){2, 2, 3, 1}), "");
    assert_string_equal(load_shape(&GREY, 2, (uint32_t[]){2, 6}), "");
    assert_string_equal(load_shape(&colour, 4, (uint32_t[]){2, 2, 3, 3}), "");
    assert_string_equal(load_shape(&flat, 3, (uint32_t[]){2, 3, 2}), "");
    assert_contains(load_shape(&GREY, 3, (uint32_t[]){2, 3, 2}), "[3,2], but Net takes [2,3,1]");
    assert_contains(load_shape(&colour, 3, (uint32_t[]){2, 2, 3}), "Net takes [2,3,3]");
    assert_contains(load_shape(&flat, 4, (uint32_t[]){2, 1, 2, 3}), "Net takes [6]");
    assert_contains(load_shape(&GREY, 1, (uint32_t[]){2}), "images are [N,H,W]");
    assert_contains(load_shape(&GREY, 3, (uint32_t[]){0, 2, 3}), "holds no samples");
}

static void labels_must_match_images_and_outputs(void **state) {
    (void)state;
    assert_contains(load_shape(&GREY, 3, (uint32_t[]){5, 2, 3}),
                    "sample 4 has label 9, but Net has 8 outputs");
    write_idx("labels", 1, (uint32_t[]){4}, VALUES);
    assert_contains(load(&GREY, "images"), "images holds 5 images but labels holds 4 labels");
}

static void a_file_cut_anywhere_is_truncated(void **state) {
    (void)state;
    write_idx("labels", 1, (uint32_t[]){2}, VALUES);
    for (const char *const *name = STRINGS("whole", "whole.gz"); *name; name++) {
        write_idx(*name, 3, (uint32_t[]){2, 2, 3}, VALUES);
        assert_string_equal(load(&GREY, *name), "");
        size_t size;
        const char *bytes = read_bytes(*name, &size);
        for (size_t length = 0; length < size; length++)
            assert_contains(load(&GREY, write_bytes("cut", bytes, length)), "cut is truncated");
    }
}

// zlib inflates a large read straight into the caller's memory, by another path.
static void a_large_file_needs_its_gzip_trailer(void **state) {
    (void)state;
    write_idx_dataset(".", ".gz", 9000, 1, 10);
    GcModel model = {.name = "Net", .sample_rank = 1, .sample_shape = {100}, .classes = 10};
    size_t size;
    const char *bytes = read_bytes("train-images-idx3-ubyte.gz", &size);
    for (size_t missing = 0; missing < 12; missing++) {
        write_bytes("cut", bytes, size - missing);
        GcDataset dataset;
        assert_int_equal(read_pair(&dataset, &model, "cut", "train-labels-idx1-ubyte.gz"),
                         missing == 0);
        gc_dataset_free(&dataset);
    }
}

static void damage_is_named(void **state) {
    (void)state;
    write_idx("labels", 1, (uint32_t[]){2}, VALUES);
    write_idx("a.gz", 3, (uint32_t[]){2, 2, 3}, VALUES);
    size_t size;
    char *bytes = (char *)read_bytes("a.gz", &size);
    bytes[size - 6] ^= 1;
    assert_contains(load(&GREY, write_bytes("a.gz", bytes, size)), "gzip stream is damaged");

    write_idx("a", 3, (uint32_t[]){2, 2, 3}, VALUES);
    bytes = (char *)read_bytes("a", &size);
    assert_contains(load(&GREY, write_bytes("a", bytes, size + 1)), "goes on past");
    memset(bytes + 4, 0x7f, 12);
    assert_contains(load(&GREY, write_bytes("a", bytes, size)), "too large");
    bytes[2] = 0x0d;
    assert_contains(load(&GREY, write_bytes("a", bytes, size)), "IDX type 0x0d");
    assert_contains(load(&GREY, write_text("a", "<html>404</html>")), "not an IDX file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(common_layouts_and_spellings_are_found),
        cmocka_unit_test_setup(look_alike_data_sets_are_kept_apart, enter_temp_folder),
        cmocka_unit_test_setup(what_is_missing_is_named, enter_temp_folder),
        cmocka_unit_test_setup(samples_must_have_the_models_shape, enter_temp_folder),
        cmocka_unit_test_setup(labels_must_match_images_and_outputs, enter_temp_folder),
        cmocka_unit_test_setup(a_file_cut_anywhere_is_truncated, enter_temp_folder),
        cmocka_unit_test_setup(a_large_file_needs_its_gzip_trailer, enter_temp_folder),
        cmocka_unit_test_setup(damage_is_named, enter_temp_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
