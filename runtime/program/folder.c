#define _DEFAULT_SOURCE
#include "runtime/program/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char RUNS[] = "runs";

static GcPath numbered_path(const char *model, long number) {
    return gc_path("%s/%s-%ld", RUNS, model, number);
}

// 0 if the model has no runs.
static long latest_number(const char *model) {
    DIR *runs = opendir(RUNS);
    if (!runs)
        return 0;
    long latest = 0;
    size_t length = strlen(model);
    for (struct dirent *entry; (entry = readdir(runs));) {
        if (strncmp(entry->d_name, model, length) != 0 || entry->d_name[length] != '-')
            continue;
        char *end;
        long number = strtol(entry->d_name + length + 1, &end, 10);
        if (!*end && number > latest && number < INT32_MAX)
            latest = number;
    }
    closedir(runs);
    return latest;
}

// mkdir settles a race between runs that start together.
static bool create_numbered(const char *model, GcPath *path, GcError *error) {
    if (!gc_make_folders(RUNS, error))
        return false;
    for (long number = latest_number(model) + 1;; number++) {
        *path = numbered_path(model, number);
        if (mkdir(path->text, 0777) == 0)
            return true;
        if (errno != EEXIST)
            return gc_fail_on_file(error, "create the folder", path->text);
    }
}

// The kernel drops the lock when the process ends, however it ends.
static bool lock(GcFolder *folder, GcError *error) {
    const char *path = folder->path.text;
    folder->weights = gc_path("%s/model.safetensors", path);
    folder->best = gc_path("%s/best.safetensors", path);
    folder->page = gc_path("%s/report.html", path);
    folder->checkpoint = gc_path("%s/checkpoint.safetensors", path);
    folder->metrics = gc_path("%s/metrics.jsonl", path);
    folder->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    folder->is_open = folder->descriptor >= 0;
    if (!folder->is_open)
        return gc_fail_on_file(error, "open the run folder", path);
    if (flock(folder->descriptor, LOCK_EX | LOCK_NB) == 0)
        return true;
    return errno == EWOULDBLOCK ? GC_FAIL(error, "another run is using %s", path)
                                : gc_fail_on_file(error, "lock", path);
}

bool gc_folder_claim_new(GcFolder *folder, const char *out, const char *model, GcError *error) {
    *folder = (GcFolder){.path = gc_path("%s", out ? out : "")};
    bool created = out ? gc_make_folders(out, error) : create_numbered(model, &folder->path, error);
    if (!created || !lock(folder, error))
        return false;
    if (gc_exists(folder->checkpoint.text) || gc_exists(folder->weights.text) ||
        gc_exists(folder->best.text) || gc_exists(folder->metrics.text) ||
        gc_exists(folder->page.text))
        return GC_FAIL(error,
                       "%s already holds a run; add --resume to go on with it, or choose another "
                       "--out",
                       folder->path.text);
    return true;
}

bool gc_folder_claim_existing(GcFolder *folder, const char *out, const char *model,
                              GcError *error) {
    long latest = out ? 0 : latest_number(model);
    *folder = (GcFolder){.path = out ? gc_path("%s", out) : numbered_path(model, latest)};
    if (!out && !latest)
        return GC_FAIL(error, "nothing to resume: %s/ holds no run of %s; name a folder with --out",
                       RUNS, model);
    if (gc_exists(folder->path.text) && !lock(folder, error))
        return false;
    return gc_exists(folder->checkpoint.text) ||
           GC_FAIL(error, "nothing to resume: there is no checkpoint in %s", folder->path.text);
}

void gc_folder_release(GcFolder *folder) {
    if (folder->is_open)
        close(folder->descriptor);
    folder->is_open = false;
}
