// The table of CPU targets, and the choice of the row that fits this machine.
#include "backend/cpu/target.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define KIB 1024
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_NAMES ((const char *const[]){NULL})
#define V2_FEATURES "ssse3", "sse4.1", "sse4.2", "popcnt"
#define V3_FEATURES "avx", "avx2", "fma", "bmi", "bmi2"
#define V4_FEATURES "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"
#define V4_FLAGS "-march=x86-64-v4 -mprfchw -mprefer-vector-width=512"

typedef struct {
    CpuTarget target;
    const char *const *llvm_features; // also required, but unknown to __builtin_cpu_supports
} Row;

// A later row is faster. The cache sizes are ordinary ones, so that a named target gives the same
// source on every machine. The few AVX2 processors that lack prefetchw ignore it.
static const Row rows[] = {
    {{"x86-64", 4, 16, 32 * KIB, 256 * KIB, "-march=x86-64", NAMES("sse2"), false}, NO_NAMES},
    {{"x86-64-v2", 4, 16, 32 * KIB, 256 * KIB, "-march=x86-64-v2", NAMES(V2_FEATURES), false},
     NAMES("cx16", "sahf")},
    {{"x86-64-v3", 8, 16, 32 * KIB, 512 * KIB, "-march=x86-64-v3 -mprfchw",
      NAMES(V2_FEATURES, V3_FEATURES), false},
     NAMES("f16c", "lzcnt", "movbe")},
    {{"x86-64-v4", 16, 32, 32 * KIB, 1024 * KIB, V4_FLAGS,
      NAMES(V2_FEATURES, V3_FEATURES, V4_FEATURES), false},
     NAMES("f16c", "lzcnt", "movbe")},
    // It runs wherever the row above does. Only Zen 5 and its heirs have both of those features.
    {{"znver5", 16, 32, 48 * KIB, 1024 * KIB, V4_FLAGS,
      NAMES(V2_FEATURES, V3_FEATURES, V4_FEATURES), true},
     NAMES("sse4a", "avx512vp2intersect")},
    {{"aarch64", 4, 32, 64 * KIB, 512 * KIB, "-march=armv8-a", NO_NAMES, false}, NAMES("neon")},
};

// `host` reads ",+avx,-avx512f,".
static bool has_all(Arena *arena, const char *host, const char *const *features) {
    for (; *features; features++)
        if (!strstr(host, arena_printf(arena, ",+%s,", *features)))
            return false;
    return true;
}

// Some kernels and virtual machines do not tell.
static int cache_bytes(int sysconf_name, int ordinary) {
    long bytes = sysconf(sysconf_name);
    return bytes > 0 ? (int)bytes : ordinary;
}

static CpuTarget host_target(Session *session) {
    char *features = LLVMGetHostCPUFeatures();
    const char *host = arena_printf(session->arena, ",%s,", features);
    LLVMDisposeMessage(features);

    for (int at = COUNT_OF(rows) - 1; at >= 0; at--) {
        CpuTarget target = rows[at].target;
        if (has_all(session->arena, host, target.features) &&
            has_all(session->arena, host, rows[at].llvm_features)) {
            target.l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, target.l1_bytes);
            target.l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, target.l2_bytes);
            return target;
        }
    }
    fail_at(session, (Span){0},
            "this machine is neither x86-64 nor AArch64; name a target with --cpu");
}

CpuTarget cpu_target(Session *session, const char *name) {
    if (!name || strcasecmp(name, "native") == 0)
        return host_target(session);
    Text known = {.arena = session->arena};
    for (int at = 0; at < COUNT_OF(rows); at++) {
        if (strcasecmp(name, rows[at].target.name) == 0)
            return rows[at].target;
        text_printf(&known, ", %s", rows[at].target.name);
    }
    fail_at(session, (Span){0}, "unknown CPU '%s'; --cpu takes native%s", name,
            text_string(&known));
}
