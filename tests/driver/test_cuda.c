// --target cuda and cuda-sim. The tests that need nvcc are skipped without it, and say so.
#include "tests/driver/fixture.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define FASHION_FILE (GRADCC_SOURCE_DIR "/models/fashion_linear.py")

static const char *model(void) {
    return write_model(path_in(temp_folder(), "net.py"));
}

static void need_nvcc(void) {
    if (RUN("sh", "-c", "command -v nvcc").status != 0) {
        print_message("skipped: there is no nvcc on PATH\n");
        skip();
    }
}

static const char *emitted(const char *const *options) {
    const char *folder = temp_folder();
    const char *words[16] = {GRADCC_PROGRAM, "emit", CNN_FILE, "-o", folder};
    for (int at = 0; options[at]; at++)
        words[5 + at] = options[at];
    assert_status(run_program((Invocation){.arguments = words}), 0);
    return folder;
}

static void the_simulator_gets_the_very_files_that_nvcc_does(void **state) {
    (void)state;
    const char *real = emitted(STRINGS("--target=cuda")),
               *simulated = emitted(STRINGS("--target=CUDA-SIM"));
    assert_status(RUN("diff", "-r", "-x", "Makefile", "-x", ".gradcc-files", real, simulated), 0);
    assert_string_equal(RUN("make", "-sn", "-C", real, "SIM=1").out,
                        RUN("make", "-sn", "-C", simulated).out);
    assert_lacks(RUN("make", "-sn", "-C", simulated).out, "\nnvcc ");
}

static void nvcc_is_always_told_the_architectures(void **state) {
    (void)state;
    assert_contains(RUN("make", "-n", "-C", emitted(STRINGS("--target=cuda"))).out,
                    " -arch=compute_80 -code=sm_80,sm_90,compute_80 ");
    assert_contains(RUN("make", "-n", "-C", emitted(STRINGS("--target=cuda", "--arch=sm_120"))).out,
                    " -arch=compute_120 -code=sm_120,compute_120 ");
}

static void each_precision_has_kernels_of_its_own(void **state) {
    (void)state;
    const char *const choices[] = {NULL, "--precision=fp32", "--precision=tf32",
                                   "--precision=bf16"};
    const char *steps[COUNT_OF(choices)];
    for (int at = 0; at < COUNT_OF(choices); at++) {
        steps[at] = path_in(emitted(STRINGS("--target=cuda", choices[at])), "step.cu");
        for (int earlier = 0; earlier < at; earlier++)
            assert_false(same_contents(steps[at], steps[earlier]));
    }
}

static void the_file_sees_a_gpu_only_on_a_cuda_target(void **state) {
    (void)state;
    const char *width = "width=2 * torch.cuda.is_available() + torch.cuda.device_count() + 1";
    assert_contains(GRADCC("check", model(), "--set", width).out, " 805 parameters");
    for (const char *const *target = STRINGS("cuda", "cuda-sim"); *target; target++)
        assert_contains(GRADCC("check", model(), "--set", width, "--target", *target).out,
                        " 3,190 parameters");
}

static void summary_gives_the_gpus_plan(void **state) {
    (void)state;
    assert_contains(GRADCC("summary", CNN_FILE, "--target=cuda").out, "for the blocks of a launch");
    json_t *summary =
        json_loads(GRADCC("summary", CNN_FILE, "--target=cuda", "--json").out, 0, NULL);
    json_int_t launches, state_bytes, workspace_bytes, block_bytes;
    assert_int_equal(json_unpack(summary, "{s:I, s:{s:I, s:I, s:I!}}", "step_kernels", &launches,
                                 "memory", "state_bytes", &state_bytes, "workspace_bytes",
                                 &workspace_bytes, "block_bytes", &block_bytes),
                     0);
    assert_in_range(launches, 1, 14);
    assert_in_range(state_bytes, 3 * 4 * 1199882, 3 * 4 * 1199882 + 10000); // with Adam's two
    assert_true(workspace_bytes > 50 * 26 * 26 * 32 * 4);
    json_decref(summary);
}

static void without_nvcc_only_build_fails(void **state) {
    (void)state;
    const char *const *no_nvcc = STRINGS("NVCC=/nowhere/nvcc");
    const char *program = path_in(temp_folder(), "train");
    Outcome refused = GRADCC_WITH(no_nvcc, "build", model(), "--target=cuda", "-o", program);
    assert_status(refused, 1);
    assert_contains(refused.err, "--target cuda needs nvcc");
    assert_false(file_exists(program));
    assert_status(GRADCC_WITH(no_nvcc, "emit", model(), "--target=cuda", "-o", temp_folder()), 0);
}

static void a_simulated_program_needs_no_toolkit_and_learns(void **state) {
    (void)state;
    const char *const *settings = STRINGS("NVCC=/nowhere/nvcc", "CFLAGS=-Werror");
    const char *program = path_in(temp_folder(), "train"), *file = model();
    Outcome built = GRADCC_WITH(settings, "build", file, "--target=cuda-sim", "-o", program);
    assert_status(built, 0);
    assert_contains(built.out, "for the CUDA simulator\n");
    assert_learns(program);
    assert_contains(GRADCC_WITH(settings, "build", file, "--target=cuda-sim", "-o", program).out,
                    "(cached)");

    const char *tuned = path_in(temp_folder(), "run"), *later = path_in(temp_folder(), "run");
    assert_status(RUN(program, "--tune", "--steps=3", "--data", small_dataset(), "--out", tuned),
                  0);
    assert_contains(RUN(program, "--steps=3", "--data", small_dataset(), "--out", later).out,
                    "using the tiles");
    assert_true(
        same_contents(path_in(tuned, "model.safetensors"), path_in(later, "model.safetensors")));
}

// Returns the batch size that the refusal suggests; 0 if the model fits.
static int suggested_batch(int batch, const char *limit) {
    const char *program = path_in(temp_folder(), "train");
    assert_status(GRADCC_WITH(STRINGS("CFLAGS=-Werror"), "build", FASHION_FILE, "--target=cuda-sim",
                              "--set", formatted("batch_size=%d", batch), "-o", program),
                  0);
    const char *out = path_in(temp_folder(), "run");
    Outcome tried = run_program((Invocation){
        .arguments = STRINGS(program, "--steps=0", "--data", small_dataset(), "--out", out),
        .environment = STRINGS(limit)});
    if (tried.status == 0)
        return 0;
    assert_contains(tried.err, "were over ");
    return (int)strtol(strrchr(tried.err, ' '), NULL, 10);
}

static void the_suggested_batch_size_fits(void **state) {
    (void)state;
    const char *limit = "GRADCC_GPU_MEMORY=50000000";
    int batch = suggested_batch(60000, limit);
    assert_in_range(batch, 2048, 16384);
    assert_int_equal(suggested_batch(batch, limit), 0);
}

static void a_static_program_needs_only_the_driver_and_says_so(void **state) {
    (void)state;
    need_nvcc();
    const char *program = path_in(temp_folder(), "train"), *out = path_in(temp_folder(), "run");
    Outcome built =
        GRADCC("build", model(), "--target=cuda", "--arch=sm_80", "--static", "-o", program);
    assert_status(built, 0);
    assert_string_equal(built.err, "");
    assert_contains(built.out, "for sm_80 and later");
    const char *libraries = RUN("readelf", "--dynamic", program).out;
    assert_contains(libraries, "libc.so");
    for (const char *const *name = STRINGS("cuda", "libz", "jansson", "stdc++", "gcc_s"); *name;
         name++)
        assert_lacks(libraries, *name);

    // Where there is a driver, this hides its GPUs.
    Outcome refused = run_program(
        (Invocation){.arguments = STRINGS(program, "--data", small_dataset(), "--out", out),
                     .environment = STRINGS("CUDA_VISIBLE_DEVICES=-1")});
    assert_status(refused, 1);
    assert_contains(refused.err, "CUDA driver");
    assert_contains(refused.err, "--target cpu");
    assert_false(file_exists(out));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_simulator_gets_the_very_files_that_nvcc_does),
        cmocka_unit_test(nvcc_is_always_told_the_architectures),
        cmocka_unit_test(each_precision_has_kernels_of_its_own),
        cmocka_unit_test(the_file_sees_a_gpu_only_on_a_cuda_target),
        cmocka_unit_test(summary_gives_the_gpus_plan),
        cmocka_unit_test(without_nvcc_only_build_fails),
        cmocka_unit_test(a_simulated_program_needs_no_toolkit_and_learns),
        cmocka_unit_test(the_suggested_batch_size_fits),
        cmocka_unit_test(a_static_program_needs_only_the_driver_and_says_so),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
