// The simulator's stand-in for the part of NCCL that --mpi uses. MPI does the sums.
//
// It takes its input once the stream has reached it, and its result arrives only when something
// waits for the stream. So a missing wait, on either side, gives wrong numbers.
#ifndef GRADCC_SIM_NCCL_H
#define GRADCC_SIM_NCCL_H

#include "cuda_runtime.h"

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <stdlib.h>

enum ncclResult_t { ncclSuccess, ncclUnhandledCudaError, ncclInvalidArgument };
enum ncclDataType_t { ncclFloat };
enum ncclRedOp_t { ncclSum };

struct ncclUniqueId {
    int word;
};

typedef struct SimCommunicator {
    float *staged; // pinned
} * ncclComm_t;

enum { SIM_NCCL_ID = 0x4E43434C };

inline const char *ncclGetErrorString(ncclResult_t status) {
    return status == ncclInvalidArgument ? "invalid argument" : "unhandled cuda error";
}

inline ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    id->word = SIM_NCCL_ID;
    return ncclSuccess;
}

inline ncclResult_t ncclCommInitRank(ncclComm_t *communicator, int count, ncclUniqueId id,
                                     int rank) {
    int true_count, true_rank;
    MPI_Comm_size(MPI_COMM_WORLD, &true_count);
    MPI_Comm_rank(MPI_COMM_WORLD, &true_rank);
    *communicator = (ncclComm_t)calloc(1, sizeof(SimCommunicator));
    bool fits = *communicator && id.word == SIM_NCCL_ID && count == true_count && rank == true_rank;
    return fits ? ncclSuccess : ncclInvalidArgument;
}

inline ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t,
                                  ncclRedOp_t, ncclComm_t communicator, cudaStream_t stream) {
    size_t bytes = count * sizeof(float);
    float *&staged = communicator->staged;
    bool failed =
        cudaStreamSynchronize(stream) || (staged && cudaFreeHost(staged)) ||
        cudaMallocHost(&staged, bytes) ||
        cudaMemcpyAsync(staged, from, bytes, cudaMemcpyDeviceToHost, stream) ||
        cudaStreamSynchronize(stream) ||
        MPI_Allreduce(MPI_IN_PLACE, staged, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD) ||
        cudaMemcpyAsync(to, staged, bytes, cudaMemcpyHostToDevice, stream);
    return failed ? ncclUnhandledCudaError : ncclSuccess;
}

inline ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
    bool failed = communicator->staged && cudaFreeHost(communicator->staged);
    free(communicator);
    return failed ? ncclUnhandledCudaError : ncclSuccess;
}

#endif
