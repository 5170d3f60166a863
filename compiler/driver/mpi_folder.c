#include "driver/mpi_folder.h"

#include "backend/exchange_text.h"
#include "support/resources.h"

#include <assert.h>
#include <string.h>

#define LONE_MAIN "runtime/program/main.c"

static FileList without_main(Arena *arena, FileList files) {
    FileList kept = {0};
    FOR_EACH (file, files)
        if (strcmp(file.path, LONE_MAIN) != 0)
            PUSH(arena, kept, file);
    return kept;
}

SourceFolder add_mpi(Arena *arena, SourceFolder sources, const Emitted *emitted,
                     const BackendOptions *options) {
    if (!options->mpi)
        return sources;
    const char *exchange = options->target == TARGET_CPU ? "mpi/exchange.c" : "mpi/exchange.cpp";
    const char *rules = sources.makefile.text, *listed = strstr(rules, LONE_MAIN);
    assert(listed && sources.all.items[0].text == rules);
    sources.makefile.text = arena_printf(
        arena, "%s%.*smpi/main.c %s mpi/buckets.c%s", resource_text("compiler/driver/mpi.mk"),
        (int)(listed - rules), rules, exchange, listed + strlen(LONE_MAIN));
    sources.runtime = without_main(arena, sources.runtime);
    sources.all = without_main(arena, sources.all);
    assert(sources.all.items);
    sources.all.items[0] = sources.makefile;

    const char *const paths[] = {"mpi/main.c", "mpi/exchange.h", exchange};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        EmittedFile file = {paths[i], resource_text(arena_printf(arena, "templates/%s", paths[i]))};
        PUSH(arena, sources.runtime, file);
        PUSH(arena, sources.all, file);
    }
    PUSH(arena, sources.all,
         (EmittedFile){"mpi/buckets.c", print_buckets_file(arena, emitted->step.plan)});
    const char *needs = "--mpi also needs MPI's wrapper mpicc, or the one that MPICC names "
                        "(Debian: libopenmpi-dev), and for --target cuda, NCCL";
    sources.no_compiler = arena_printf(arena, "%s; %s", sources.no_compiler, needs);
    sources.needs = arena_printf(arena, "%s; %s", sources.needs, needs);
    return sources;
}
