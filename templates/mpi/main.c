// The `main` of a program built with --mpi. Rank 0 runs the usual program, and the others join it
// if it trains. MPI ends the whole job if one of its calls fails, or a rank is lost.
#define _GNU_SOURCE
#include "exchange.h"
#include "runtime/program/program.h"
#include "runtime/program/threads.h"
#include "runtime/program/train.h"

#include <mpi.h>
#include <sched.h>
#include <stdio.h>

enum { EXIT_FAULT = 1, EXIT_USAGE = 2 };

static void reduce(void *values, int count, GcReduction how) {
    MPI_Allreduce(MPI_IN_PLACE, values, count, how == GC_SUM_COUNTS ? MPI_INT64_T : MPI_DOUBLE,
                  how == GC_LARGEST_REALS ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
}

static void broadcast(void *bytes, size_t size, int from) {
    enum { MOST_BYTES = 1 << 30 }; // MPI counts in ints
    for (size_t done = 0; done < size; done += MOST_BYTES)
        MPI_Bcast((char *)bytes + done, size - done < MOST_BYTES ? (int)(size - done) : MOST_BYTES,
                  MPI_BYTE, from, MPI_COMM_WORLD);
}

// Limits the model to this rank's share of the machine's CPUs, and returns its number among the
// ranks there. A launcher may bind several to the same CPUs, or none to any.
static int share_machine(GcModel *model) {
    MPI_Comm machine;
    int local_rank, neighbours;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_size(machine, &neighbours);
    cpu_set_t allowed[8] = {0};
    sched_getaffinity(0, sizeof allowed, allowed);
    MPI_Allreduce(MPI_IN_PLACE, allowed, sizeof allowed, MPI_BYTE, MPI_BOR, machine);
    MPI_Comm_free(&machine);
    int cpus = CPU_COUNT_S(sizeof allowed, allowed);
    int quota = gc_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
    int share = (quota < cpus ? quota : cpus) / neighbours;
    if (share < model->useful_threads)
        model->useful_threads = share;
    return local_rank;
}

static int complain(const GcRanks *ranks, const GcError *error) {
    fprintf(stderr, "error: on rank %d: %s\n", ranks->rank, error->text);
    return EXIT_FAULT;
}

// Rank 0's exit status speaks for the job.
static int follow(const GcModel *model, const GcOptions *options) {
    GcError error;
    int stopped_by;
    const char *feature = model->accelerator ? NULL : model->missing_cpu_feature();
    bool ok = feature ? GC_FAIL(&error, "this program uses %s, which this CPU lacks", feature)
                      : gc_train_command(model, options, &stopped_by, &error);
    return ok ? 0 : complain(model->ranks, &error);
}

static int train(GcRanks *ranks, const GcOptions *options, int argc, char **argv) {
    GcError error;
    GcModel model = gc_model;
    model.ranks = ranks;
    if (!gc_exchange_open(ranks, share_machine(&model), &error))
        return complain(ranks, &error);
    int status = ranks->rank == 0 ? gc_program_main(&model, argc, argv) : follow(&model, options);
    return status == EXIT_FAULT || gc_exchange_close(&error) ? status : complain(ranks, &error);
}

int main(int argc, char **argv) {
    int threading, status = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    GcRanks ranks = {.reduce = reduce, .broadcast = broadcast};
    MPI_Comm_rank(MPI_COMM_WORLD, &ranks.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks.count);

    GcOptions options;
    GcError wrong_usage;
    bool is_work =
        gc_options_parse(&options, gc_model.accelerator, argc, argv, &wrong_usage) && !options.help;
    if (is_work && options.command == GC_TRAIN) {
        status = train(&ranks, &options, argc, argv);
        if (status == EXIT_FAULT && ranks.count > 1) // the others may be waiting for this one
            MPI_Abort(MPI_COMM_WORLD, status);
    } else if (ranks.rank == 0 && is_work && options.command == GC_BENCH) {
        fputs("error: bench times one process; build without --mpi, or train with --profile\n",
              stderr);
        status = EXIT_USAGE;
    } else if (ranks.rank == 0) {
        status = gc_program_main(&gc_model, argc, argv);
    }
    MPI_Finalize();
    return status;
}
