// The simulator must pass each scenario's right code in both orders, and catch its planted fault.
#include "tests/support/support.h"

#include <sys/resource.h>

#define NAN_RESULT "wrong result: NaN"
#define OTHER_RESULT "wrong result: a number"

typedef struct {
    const char *scenario;
    const char *forward, *reverse; // part of the report in that order; null if the fault hides
    const char *setting;
} Fault;

#define ALWAYS(report) report, report, NULL

static const Fault kernel_faults[] = {
    {"missing barrier, first warp reads", NAN_RESULT, NULL, NULL},
    {"missing barrier, last warp reads", NULL, NAN_RESULT, NULL},
    {"early overwrite", ALWAYS(OTHER_RESULT)},
    {"missing warp barrier", ALWAYS(NAN_RESULT)},
    {"stale shared memory", ALWAYS(NAN_RESULT)},
    {"unwritten output", ALWAYS(NAN_RESULT)},
    {"divergent barrier", "thread 0 reached a block barrier at", "thread 31 reached a block", NULL},
    {"return before a barrier", "thread 50 reached the kernel's end", "thread 49 reached a", NULL},
    {"divergent shuffle", ALWAYS("reached a shuffle at")},
    {"partial warp", ALWAYS("a shuffle in a warp of only 16 threads")},
    {"wrong lane", ALWAYS(OTHER_RESULT)},
    {"lane out of range", "a shuffle from lane 32", "a shuffle from lane 63", NULL},
    {"wrong fragment", ALWAYS(OTHER_RESULT)},
    {"read past the end", ALWAYS("at byte 512 of an allocation of 512\n"
                                 "cuda-sim: in thread 63 of block (1, 0, 0)")},
    {"write past shared memory", ALWAYS("cuda-sim: in thread 63 of block")},
    {"misaligned vector", ALWAYS("is not aligned to 16 bytes")},
    {"misaligned matrix row", ALWAYS("of shared memory is not aligned to 16")},
    {"copy with no wait", ALWAYS(NAN_RESULT)},
    {"copy with no commit", ALWAYS(NAN_RESULT)},
    {"wait for the wrong group", ALWAYS(NAN_RESULT)},
    {"wait with no barrier", ALWAYS(NAN_RESULT)},
    {"copy never awaited", ALWAYS("ended without waiting for this copy")},
    {"copy into a stage in use", ALWAYS("wrong result")},
    {"copy from past the end", ALWAYS("is outside device memory")},
    {"misaligned copy", ALWAYS("is not aligned to 8 bytes")},
    {"assumed block order", NULL, OTHER_RESULT, NULL},
#ifdef SANITIZED
    {"read just past the end", ALWAYS("cuda-sim: in thread 6")},
    {"misaligned plain vector", ALWAYS("requires 16 byte alignment")},
#endif
};

static const Fault host_faults[] = {
    {"host reads device memory", ALWAYS("host code touched device memory")},
    {"missing synchronize", ALWAYS(NAN_RESULT)},
    {"pinned memory reused", ALWAYS("while a copy of them was pending")},
    {"upload not awaited", NAN_RESULT, NULL, NULL},
    {"input overwritten in use", NULL, OTHER_RESULT, NULL},
    {"copy past the end", ALWAYS("is not inside one device allocation")},
    {"wrong direction", ALWAYS("is not inside one device allocation")},
    {"double free", ALWAYS("is not its allocation")},
    {"tall grid", ALWAYS("a grid can't be 1 x 65536 x 1")},
    {"empty grid", ALWAYS("a grid can't be 0 x 1 x 1")},
    {"wide block", ALWAYS("not 1025 x 1 x 1")},
    {"missing opt-in", ALWAYS("has opted in to 49152")},
    {"large shared memory", "device's 101376", "device's 101376", "GRADCC_SIM_ARCH=sm_86"},
    {"large shared memory", NULL, NULL, "GRADCC_SIM_ARCH=sm_80"},
    {"frozen argument", ALWAYS(OTHER_RESULT)},
    {"default stream captured", ALWAYS("CUDA error 900")},
    {"allocation in a capture", ALWAYS("cudaMalloc is not allowed during a capture")},
    {"ignored wait in a capture", ALWAYS("CUDA error 901")},
    {"pageable copy in a capture", ALWAYS("CUDA error 900")},
    {"unfinished timing", ALWAYS("CUDA error 600")},
};

// A sanitizer takes long to name the functions in its report.
static Outcome simulate(const char *const *arguments, const char *setting, const char *other) {
    return run_program((Invocation){
        .arguments = arguments,
        .environment = STRINGS("ASAN_OPTIONS=symbolize=0", setting, other),
    });
}

static void check_faults(const char *program, const Fault *faults, size_t count) {
    for (const Fault *fault = faults; fault < faults + count; fault++) {
        print_message("  %s\n", fault->scenario);
        for (int reverse = 0; reverse < 2; reverse++) {
            const char *order = reverse ? "GRADCC_SIM_ORDER=reverse" : "GRADCC_SIM_ORDER=forward";
            const char *report = reverse ? fault->reverse : fault->forward;
            Outcome right = simulate(STRINGS(program, fault->scenario), order, fault->setting);
            assert_status(right, 0);
            assert_string_equal(right.err, "");
            Outcome planted =
                simulate(STRINGS(program, fault->scenario, "planted"), order, fault->setting);
            assert_contains(planted.err, report ? report : "");
            assert_int_equal(planted.status != 0, report != NULL);
        }
    }
}

static void faults_in_kernels_are_caught(void **state) {
    (void)state;
    check_faults(KERNEL_FAULTS, kernel_faults, sizeof kernel_faults / sizeof *kernel_faults);
}

static void faults_in_host_code_are_caught(void **state) {
    (void)state;
    check_faults(HOST_FAULTS, host_faults, sizeof host_faults / sizeof *host_faults);
}

static void settings_shape_the_device(void **state) {
    (void)state;
    const struct {
        const char *setting;
        int status;
        const char *report;
    } cases[] = {
        {"GRADCC_SIM_MISSING=driver", 1, "CUDA error 35,"},
        {"GRADCC_SIM_MISSING=device", 1, "CUDA error 100,"},
        {"GRADCC_SIM_ARCH=sm_75", 1, "CUDA error 209,"},
        {"GRADCC_SIM_MEMORY=7", 1, "CUDA error 2,"},
        {"GRADCC_SIM_MEMORY=8", 0, ""},
        {"GRADCC_SIM_FAIL_CALL=5", 1, "cudaMallocHost(&pinned, 2 * sizeof(float)): CUDA error 999"},
        {"GRADCC_SIM_MEMORY=8GB", 2, "GRADCC_SIM_MEMORY is '8GB', but must be a whole number"},
        {"GRADCC_SIM_ARCH=90", 2, "must be sm_75"},
        {"GRADCC_SIM_ORDER=backward", 2, "must be forward or reverse"},
        {"GRADCC_SIM_MISSING=gpu", 2, "must be driver or device"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Outcome outcome = simulate(STRINGS(HOST_FAULTS, "frozen argument"), cases[i].setting, NULL);
        assert_status(outcome, cases[i].status);
        assert_contains(outcome.err, cases[i].report);
    }
}

static void counters_tell_what_the_host_did(void **state) {
    (void)state;
    const char *path = path_in(temp_folder(), "counters.json");
    const char *setting = formatted("GRADCC_SIM_COUNTERS=%s", path);
    assert_status(simulate(STRINGS(HOST_FAULTS, "frozen argument"), setting, NULL), 0);
    assert_string_equal(read_text(path),
                        "{\"calls\": 18, \"kernel_launches\": 1, \"graph_launches\": 3, "
                        "\"kernels_run\": 4, \"host_waits\": 1, \"bytes_to_device\": 4, "
                        "\"bytes_to_host\": 4, \"device_bytes\": 8, \"peak_device_bytes\": 8, "
                        "\"pinned_bytes\": 8}\n");
}

int main(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); // many of the programs crash
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_in_kernels_are_caught),
        cmocka_unit_test(faults_in_host_code_are_caught),
        cmocka_unit_test(settings_shape_the_device),
        cmocka_unit_test(counters_tell_what_the_host_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
