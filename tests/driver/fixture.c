#include "tests/driver/fixture.h"

#include <jansson.h>
#include <stdlib.h>

int isolate(void **state) {
    (void)state;
    for (const char *const *name =
             STRINGS("CC", "CPPFLAGS", "CFLAGS", "LDFLAGS", "MAKEFLAGS", "NVCC", "NVCCFLAGS");
         *name; name++)
        unsetenv(*name);
    setenv("GRADCC_CACHE", temp_folder(), 1);
    setenv("GRADCC_MIRROR", formatted("file://%s", temp_folder()), 1);
    setenv("no_proxy", "*", 1);
    return 0;
}

const char *write_model(const char *path) {
    return write_text(path, read_text(GRADCC_SOURCE_DIR "/tests/driver/small_model.py"));
}

const char *small_dataset(void) {
    static const char *folder;
    if (!folder) {
        folder = temp_folder();
        write_idx_dataset(folder, ".gz", 500, 101, 28);
    }
    return folder;
}

void assert_learns(const char *program) {
    const char *out = path_in(temp_folder(), "run");
    assert_status(RUN(program, "train", "--data", small_dataset(), "--out", out), 0);
    Outcome scored = RUN(program, "eval", "--json", "--data", small_dataset(), "--weights",
                         path_in(out, "model.safetensors"));
    assert_status(scored, 0);
    json_t *score = json_loads(scored.out, 0, NULL);
    assert_int_equal(json_integer_value(json_object_get(score, "samples")), 101);
    assert_true(json_number_value(json_object_get(score, "accuracy")) > 0.95);
    json_decref(score);
}
