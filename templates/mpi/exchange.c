#include "exchange.h"

#include <limits.h>
#include <mpi.h>
#include <stdlib.h>

static MPI_Request *requests; // for each bucket

bool gc_exchange_open(GcRanks *ranks, int local_rank, GcError *error) {
    (void)ranks, (void)local_rank;
    requests = calloc((size_t)gc_bucket_count, sizeof(MPI_Request));
    if (!requests)
        return GC_FAIL(error, "out of memory");
    for (int i = 0; i < gc_bucket_count; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (gc_buckets[i].floats > INT_MAX)
            return GC_FAIL(error, "one kernel's gradients are too large for an MPI message");
    }
    return true;
}

bool gc_exchange_close(GcError *error) {
    (void)error;
    free(requests);
    return true;
}

// MPI moves messages along only inside its own calls, so each is tested after every kernel.
void gc_exchange_after(int kernel, char *workspace) {
    for (int i = 0; i < gc_bucket_count; i++)
        if (gc_buckets[i].after == kernel)
            MPI_Iallreduce(MPI_IN_PLACE, workspace + gc_buckets[i].offset,
                           (int)gc_buckets[i].floats, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                           &requests[i]);
    for (int i = 0, done; i < gc_bucket_count; i++) {
        if (gc_buckets[i].before == kernel + 1)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        else
            MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
    }
}
