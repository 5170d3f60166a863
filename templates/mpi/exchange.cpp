// NCCL sums each bucket on a stream of its own. Events make that stream wait for the launch that
// completes the bucket, and the step's stream wait for the sum.
#include "exchange.h"

#include "host/device.h"

#include <nccl.h>
#include <stdlib.h>
#include <string.h>

namespace {
struct Passage {
    cudaEvent_t completed, summed;
};

ncclComm_t communicator;
cudaStream_t sum_stream;
Passage *passages; // for each bucket
} // namespace

#define NCCL(call) nccl_succeeded(call, #call, error)

static bool nccl_succeeded(ncclResult_t status, const char *call, GcError *error) {
    return status == ncclSuccess ||
           GC_FAIL(
               error,
               "%.*s failed: %s; each rank needs a GPU of its own, and NCCL_DEBUG=WARN says more",
               (int)strcspn(call, "("), call, ncclGetErrorString(status));
}

static bool start_sum(int index, char *workspace, cudaStream_t stream, GcError *error) {
    const GcBucket &bucket = gc_buckets[index];
    const Passage &passage = passages[index];
    char *values = workspace + bucket.offset;
    return CUDA(cudaEventRecord(passage.completed, stream)) &&
           CUDA(cudaStreamWaitEvent(sum_stream, passage.completed, 0)) &&
           NCCL(ncclAllReduce(values, values, bucket.floats, ncclFloat, ncclSum, communicator,
                              sum_stream)) &&
           CUDA(cudaEventRecord(passage.summed, sum_stream));
}

static bool after_launch(int launch, char *workspace, void *step_stream, GcError *error) {
    cudaStream_t stream = (cudaStream_t)step_stream;
    bool ok = true;
    for (int i = 0; ok && i < gc_bucket_count; i++)
        ok = (gc_buckets[i].after != launch || start_sum(i, workspace, stream, error)) &&
             (gc_buckets[i].before != launch + 1 ||
              CUDA(cudaStreamWaitEvent(stream, passages[i].summed, 0)));
    return ok;
}

// A launcher may show each rank only its own GPU.
static bool choose_gpu(int local_rank, GcError *error) {
    int count = 0;
    if (cudaGetDeviceCount(&count) == cudaSuccess && count &&
        !CUDA(cudaSetDevice(local_rank % count)))
        return false;
    return gc_cuda.find(error);
}

bool gc_exchange_open(GcRanks *ranks, int local_rank, GcError *error) {
    ncclUniqueId id;
    if (!choose_gpu(local_rank, error) || (ranks->rank == 0 && !NCCL(ncclGetUniqueId(&id))))
        return false;
    ranks->broadcast(&id, sizeof id, 0);
    ranks->after_launch = after_launch;
    passages = (Passage *)calloc((size_t)gc_bucket_count, sizeof *passages);
    bool ok = (passages || GC_FAIL(error, "out of memory")) &&
              NCCL(ncclCommInitRank(&communicator, ranks->count, id, ranks->rank)) &&
              CUDA(cudaStreamCreateWithFlags(&sum_stream, cudaStreamNonBlocking));
    for (int i = 0; ok && i < gc_bucket_count; i++)
        ok = CUDA(cudaEventCreate(&passages[i].completed)) &&
             CUDA(cudaEventCreate(&passages[i].summed));
    return ok;
}

bool gc_exchange_close(GcError *error) {
    bool ok = CUDA(cudaStreamSynchronize(sum_stream)) && NCCL(ncclCommDestroy(communicator)) &&
              CUDA(cudaStreamDestroy(sum_stream));
    for (int i = 0; ok && i < gc_bucket_count; i++)
        ok = CUDA(cudaEventDestroy(passages[i].completed)) &&
             CUDA(cudaEventDestroy(passages[i].summed));
    free(passages);
    return ok;
}
