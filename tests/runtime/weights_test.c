#include "runtime/io/pickle.h"
#include "runtime/io/weights.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static GcError error;

// A transposed matrix with two names, and its optimizer state.
static const GcTensor TENSORS[] = {
    {"a.weight", GC_PARAMETER, 0, 2, {2, 2}, 2, {2, 2}, {1, 2}, false},
    {"b.weight", GC_PARAMETER, 0, 2, {2, 2}, 2, {2, 2}, {1, 2}, false},
    {"a.weight.exp_avg", GC_OPTIMIZER_STATE, 16, 2, {2, 2}, 1, {4}, {1}, false},
};
static const GcModel MODEL = {.name = "Net", .tensors = TENSORS, .tensor_count = 3};
static float loaded[8];

// The message, or "".
static const char *load(const char *path) {
    memset(loaded, 0, sizeof loaded);
    return gc_weights_load(path, &MODEL, (char *)loaded, &error) ? "" : error.text;
}

static const char *load_raw(const char *entries, const void *data, size_t size) {
    char bytes[512];
    uint64_t length = (uint64_t)snprintf(bytes + 8, 400, "{%s}", entries);
    memcpy(bytes, &length, 8);
    memcpy(bytes + 8 + length, data, size);
    return load(write_bytes("raw", bytes, 8 + length + size));
}

static const char *entry(const char *name, const char *dtype, const char *shape, int begin,
                         int end) {
    return formatted("\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%d,%d]}", name, dtype,
                     shape, begin, end);
}

static void files_hold_pytorchs_order(void **state) {
    (void)state;
    const float values[8] = {1, 3, 2, 4, 5, 6, 7, 8}, in_file[8] = {1, 2, 3, 4, 1, 2, 3, 4};
    assert_true(gc_weights_save("w", &MODEL, (const char *)values, GC_STATE_DICT, NULL, &error));
    size_t size;
    const char *bytes = read_bytes("w", &size);
    assert_int_equal(size % 8, 0);
    assert_memory_equal(bytes + size - sizeof in_file, in_file, sizeof in_file);
    assert_contains(bytes + 8, entry("b.weight", "F32", "[2,2]", 16, 32));
    assert_lacks(bytes + 8, "exp_avg");
    assert_int_equal(count_entries("."), 1);
    assert_string_equal(load("w"), "");
    assert_memory_equal(loaded, values, 4 * sizeof(float));
    for (size_t length = 0; length < size; length++)
        assert_contains(load(write_bytes("cut", bytes, length)), "cut is truncated");
}

static void a_checkpoint_gives_only_its_weights(void **state) {
    (void)state;
    const float values[8] = {1, 3, 2, 4, 5, 6, 7, 8}, wanted[8] = {1, 3, 2, 4};
    json_t *metadata = json_pack("{s:s}", GC_CHECKPOINT_KEY, "1");
    assert_true(
        gc_weights_save("c", &MODEL, (const char *)values, GC_WHOLE_STATE, metadata, &error));
    json_decref(metadata);
    assert_string_equal(load("c"), "");
    assert_memory_equal(loaded, wanted, sizeof wanted);
}

static void other_float_types_are_converted(void **state) {
    (void)state;
    const uint16_t half[] = {0x3e00, 0x8001, 0x7bff, 0xfc00}, brain[] = {0x3fc0, 0xc000, 0x3b80, 0};
    const double wide[] = {0.1, -2, 1e-3, 7};
    assert_string_equal(load_raw(entry("a.weight", "F16", "[2,2]", 0, 8), half, 8), "");
    assert_memory_equal(loaded, ((float[]){1.5F, 65504, -0x1p-24F, -INFINITY}), 16);
    assert_string_equal(load_raw(entry("b.weight", "BF16", "[2,2]", 0, 8), brain, 8), "");
    assert_memory_equal(loaded, ((float[]){1.5F, 0x1p-8F, -2, 0}), 16);
    assert_string_equal(load_raw(entry("a.weight", "F64", "[2,2]", 0, 32), wide, 32), "");
    assert_memory_equal(loaded, ((float[]){0.1F, 1e-3F, -2, 7}), 16);
    assert_contains(load_raw(entry("a.weight", "I8", "[2,2]", 0, 4), wide, 4), "the type I8");
}

static void mismatches_are_listed(void **state) {
    (void)state;
    const float data[8] = {1};
    const char *message = load_raw(entry("head.weight", "F32", "[4,1]", 0, 16), data, 16);
    assert_contains(message, "missing: a.weight [2,2]");
    assert_contains(message, "unexpected: head.weight [4,1]");
    assert_contains(load_raw(entry("a.weight", "F32", "[4]", 0, 16), data, 16),
                    "a.weight is [4] in the file but [2,2] in the model");
    const char *both = formatted("%s,%s", entry("a.weight", "F32", "[2,2]", 0, 16),
                                 entry("b.weight", "F32", "[2,2]", 16, 32));
    assert_contains(load_raw(both, data, 32), "different values for a.weight and b.weight");
}

static void malformed_files_are_refused(void **state) {
    (void)state;
    const float data[8] = {0};
    const char *const shapes[] = {
        "[2,3]", "[-2,-2]", "[2,2.0]", "4", "[4611686018427387905,4]", "[1,1,1,1,1,1,1,2,2]"};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        assert_contains(load_raw(entry("a.weight", "F32", shapes[i], 0, 16), data, 16),
                        "malformed");
    assert_contains(load_raw(entry("a.weight", "F32", "[2,2]", -8, 8), data, 16), "malformed");
    assert_contains(load_raw(entry("a.weight", "F32", "[2,2]", 0, 16), data, 20), "do not add up");
    assert_contains(load_raw("\"a\":", data, 0), "no JSON object");
    assert_contains(load(write_text("model.pt", "no weights in here")), "not a safetensors file");
    assert_contains(load("absent"), "cannot open absent");
    assert_contains(load("."), "cannot read .");
}

// Pieces of torch.save's older stream, whose one storage "k" holds floats.
#define PIECE(text) text, sizeof(text) - 1
#define STREAM_START                                                                               \
    "\x80\x02\x8a\x0a"                                                                             \
    "0123456789."                                                                                  \
    "\x80\x02M\xe9\x03."                                                                           \
    "\x80\x02}."                                                                                   \
    "\x80\x02"
#define TENSOR(offset, shape, strides)                                                             \
    "ctorch._utils\n_rebuild_tensor_v2\n((U\7storagectorch\nFloatStorage\nU\1kU\3cpuK\6NtQ" offset \
        shape strides "tR"
#define SQUARE "K\2K\2\x86"
#define UNUSED_TENSOR TENSOR("K\0", ")", ")") "0"
#define STATE_DICT(tensor) "}U\10a.weight" tensor "s."

static const char *stream_of(const char *root, size_t size) {
    static const float storage[6] = {0, 1, 2, 3, 4, 5};
    FILE *file = fopen("stream", "wb");
    assert_non_null(file);
    fwrite(STREAM_START, 1, sizeof STREAM_START - 1, file);
    fwrite(root, 1, size, file);
    fputs("]U\1ka.", file);
    fwrite(&(int64_t){6}, sizeof(int64_t), 1, file);
    fwrite(storage, sizeof storage, 1, file);
    fclose(file);
    return "stream";
}

static void a_view_stays_inside_its_storage(void **state) {
    (void)state;
    assert_string_equal(load(stream_of(PIECE(STATE_DICT(TENSOR("K\1", SQUARE, "K\1K\3\x86"))))),
                        "");
    assert_memory_equal(loaded, ((float[]){1, 2, 4, 5}), 16);
    size_t size;
    const char *bytes = read_bytes("stream", &size);
    for (size_t length = 0; length < size; length++)
        assert_contains(load(write_bytes("cut", bytes, length)), "cut is truncated");

    const struct {
        const char *root;
        size_t size;
    } outside[] = {
        {PIECE(STATE_DICT(TENSOR("K\2", SQUARE, "K\1K\3\x86")))},
        {PIECE(STATE_DICT(TENSOR("J\xff\xff\xff\xff", SQUARE, "K\1K\1\x86")))},
        {PIECE(STATE_DICT(TENSOR("K\5", SQUARE, "K\0J\xff\xff\xff\xff\x86")))},
        {PIECE(
            STATE_DICT(TENSOR("K\1", SQUARE, "K\1\x8a\x08\xff\xff\xff\xff\xff\xff\xff\x7f\x86")))},
        {PIECE(STATE_DICT(TENSOR("K\0", SQUARE, "K\1\x85")))},
    };
    for (size_t i = 0; i < sizeof outside / sizeof *outside; i++)
        assert_contains(load(stream_of(outside[i].root, outside[i].size)), "lies outside its data");
}

static void hostile_pickles_end_in_a_message(void **state) {
    (void)state;
    assert_contains(load(stream_of(PIECE("X\xff\xff\xff\x7f"))), "is truncated");
    assert_contains(load(stream_of(PIECE("Nr\xff\xff\xff\x7f."))), "malformed");
    assert_contains(load(stream_of(PIECE("h\1."))), "malformed");
    assert_contains(load(stream_of(PIECE("(R."))), "malformed");
    // A dict that holds itself, and a module that is its own child.
    assert_contains(load(stream_of(PIECE(UNUSED_TENSOR "}q\0(U\1ah\0U\1bh\0u."))),
                    "holds no state_dict");
    assert_contains(load(stream_of(PIECE(
                        UNUSED_TENSOR "cm\nM\n)Rq\0}(U\13_parameters}U\10_modules}U\1mh\0sub."))),
                    "cannot be listed");

    size_t size = GC_MOST_PICKLE_OPERATIONS + 1;
    char *marks = memset(test_malloc(size), '(', size);
    assert_contains(load(stream_of(marks, size)), "which is the limit");
    test_free(marks);
}

static void counts_are_int64_in_files(void **state) {
    (void)state;
    const GcTensor count = {"n",          GC_BUFFER,      .split_rank = 1,
                            .split = {1}, .strides = {1}, .is_count = true};
    const GcModel model = {.tensors = &count, .tensor_count = 1};
    assert_true(
        gc_weights_save("w", &model, (const char *)&(float){70000}, GC_STATE_DICT, NULL, &error));
    size_t size;
    const char *bytes = read_bytes("w", &size);
    assert_contains(bytes + 8, entry("n", "I64", "[]", 0, 8));
    assert_memory_equal(bytes + size - 8, &(int64_t){70000}, 8);
    assert_true(gc_weights_load("w", &model, (char *)loaded, &error));
    assert_true(loaded[0] == 70000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(files_hold_pytorchs_order, enter_temp_folder),
        cmocka_unit_test_setup(a_checkpoint_gives_only_its_weights, enter_temp_folder),
        cmocka_unit_test_setup(other_float_types_are_converted, enter_temp_folder),
        cmocka_unit_test_setup(mismatches_are_listed, enter_temp_folder),
        cmocka_unit_test_setup(malformed_files_are_refused, enter_temp_folder),
        cmocka_unit_test_setup(a_view_stays_inside_its_storage, enter_temp_folder),
        cmocka_unit_test_setup(hostile_pickles_end_in_a_message, enter_temp_folder),
        cmocka_unit_test_setup(counts_are_int64_in_files, enter_temp_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
