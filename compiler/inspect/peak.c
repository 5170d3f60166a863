#include "inspect/peak.h"

#include "runtime/program/profiler.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// As many independent sums as hide a multiply-add's latency, and still fit in registers.
#define TWELVE(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11)
#define SIXTEEN(F) TWELVE(F) F(12) F(13) F(14) F(15)

// In assembly, so that the figure does not depend on how gradcc itself was compiled. Each returns
// the FLOPs of one of its rounds.
#if defined(__x86_64__)
#define CLEAR(n) "xorps %%xmm" #n ", %%xmm" #n "\n"
#define FUSED(size, n) "vfmadd231ps %%" size "14, %%" size "15, %%" size #n "\n"
#define FUSED_512(n) FUSED("zmm", n)
#define FUSED_256(n) FUSED("ymm", n)
#define MULTIPLY(n) "mulps %%xmm15, %%xmm" #n "\n"
#define ADD(n) "addps %%xmm15, %%xmm" #n "\n"
#define REGISTER(n) "xmm" #n,
#define LOOP(before, body, after)                                                                  \
    __asm__ volatile(before "1:\n" body "dec %0\njnz 1b\n" after                                   \
                     : "+r"(rounds)                                                                \
                     :                                                                             \
                     : SIXTEEN(REGISTER) "cc")

static double multiply_add(int lanes, long rounds) {
    if (lanes == 16)
        LOOP("vzeroall\n", TWELVE(FUSED_512), "vzeroupper");
    else if (lanes == 8)
        LOOP("vzeroall\n", TWELVE(FUSED_256), "vzeroupper");
    else // SSE multiplies and adds apart
        LOOP(SIXTEEN(CLEAR),
             MULTIPLY(0) ADD(1) MULTIPLY(2) ADD(3) MULTIPLY(4) ADD(5) MULTIPLY(6) ADD(7) MULTIPLY(8)
                 ADD(9) MULTIPLY(10) ADD(11),
             "");
    return 12.0 * lanes * (lanes > 4 ? 2 : 1);
}
#elif defined(__aarch64__)
#define CLEAR(n) "movi v" #n ".16b, #0\n"
#define FUSED(n) "fmla v" #n ".4s, v16.4s, v16.4s\n"
#define REGISTER(n) "v" #n,

static double multiply_add(int lanes, long rounds) {
    __asm__ volatile(SIXTEEN(CLEAR) CLEAR(16) "1:\n" SIXTEEN(FUSED) "subs %0, %0, #1\nb.ne 1b"
                     : "+r"(rounds)
                     :
                     : SIXTEEN(REGISTER) "v16", "cc");
    return 16.0 * lanes * 2;
}
#else
static double multiply_add(int lanes, long rounds) {
    (void)lanes, (void)rounds;
    return 0;
}
#endif

typedef struct {
    pthread_t thread;
    int lanes;
    char *memory; // null to do arithmetic instead
    size_t bytes;
    double work;
} Worker;

static void *work(void *argument) {
    enum { ROUNDS = 8000000, LINE = 64 };
    Worker *worker = argument;
    if (worker->memory) {
        memmove(worker->memory, worker->memory + LINE, worker->bytes - LINE);
        worker->work = 2 * (double)worker->bytes;
    } else {
        worker->work = ROUNDS * multiply_add(worker->lanes, ROUNDS);
    }
    return NULL;
}

// The best of a few trials, since other work on the machine can only lower it.
static double best_rate(Worker *workers, int count) {
    enum { TRIALS = 8 };
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = gc_seconds(), total = 0;
        int started = 0;
        while (started < count &&
               pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
            started++;
        for (int i = 0; i < started; i++) {
            pthread_join(workers[i].thread, NULL);
            total += workers[i].work;
        }
        best = fmax(best, started == count ? total / (gc_seconds() - start) : 0);
    }
    return best;
}

GcPeak measure_cpu_peak(int lanes, int threads) {
    enum { LEAST_BYTES = 256 << 20, LEAST_BYTES_EACH = 16 << 20, MOST_BYTES = 1 << 30 };
    GcPeak peak = {0};
    size_t each = (size_t)fmin(fmax((double)LEAST_BYTES / threads, LEAST_BYTES_EACH),
                               (double)MOST_BYTES / threads);
    Worker *workers = calloc((size_t)threads, sizeof *workers);
    char *memory = malloc(each * (size_t)threads);
    for (int i = 0; workers && i < threads; i++)
        workers[i].lanes = lanes;
    if (workers)
        peak.flops = best_rate(workers, threads);
    for (int i = 0; workers && memory && i < threads; i++)
        workers[i] = (Worker){.memory = memset(memory + each * (size_t)i, 1, each), .bytes = each};
    if (workers && memory)
        peak.bytes = best_rate(workers, threads);
    free(memory);
    free(workers);
    return peak;
}
