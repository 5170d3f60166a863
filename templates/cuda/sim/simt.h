// What a simulated thread calls: the C functions behind device.cuh.
#ifndef GRADCC_SIM_SIMT_H
#define GRADCC_SIM_SIMT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct uint3 {
    unsigned x, y, z;
} uint3;

extern uint3 threadIdx, blockIdx, blockDim, gridDim;

typedef void (*SimKernel)(void);

typedef struct {
    SimKernel kernel;
    void (*call)(SimKernel kernel, const void *argument); // knows the kernel's real type
    void *argument;
    size_t argument_bytes;
    uint3 grid, block;
    size_t shared_bytes;
} SimLaunch;

// A call in the kernel's source. Threads that must meet have to do so at the same one.
typedef struct {
    const char *file;
    int line;
} SimSite;

char *sim_shared_memory(void);
void sim_check_global(const void *at, size_t bytes, SimSite site);

bool sim_block_barrier(bool vote, SimSite site);

uint32_t sim_ballot(bool vote, SimSite site);
uint32_t sim_shuffle(uint32_t value, int source, SimSite site);
void sim_load_matrices(uint32_t *out, const void *row, int count, bool transposed, SimSite site);
void sim_mma(float *c, const uint32_t *a, const uint32_t *b, bool is_bf16, SimSite site);

void sim_copy_async(void *to, const void *from, int bytes, int valid_bytes, SimSite site);
void sim_commit_copies(void);
void sim_wait_for_copies(int pending_groups);

#ifdef __cplusplus
}
#endif

#endif
