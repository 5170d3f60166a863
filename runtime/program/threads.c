#define _GNU_SOURCE
#include "runtime/program/threads.h"

#include "runtime/io/files.h"
#include "runtime/program/options.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static int smaller(int a, long long b) {
    return b < a ? (int)b : a;
}

// Word number `index` of a file's first line; 0 if it is missing or no number.
static long long read_number(const char *folder, const char *name, int index) {
    GcPath path = gc_path("%s/%s", folder, name);
    FILE *file = fopen(path.text, "r");
    if (!file)
        return 0;
    char line[64], *next = fgets(line, sizeof line, file);
    fclose(file);
    long long number = 0;
    for (int i = 0; next && i <= index; i++)
        number = strtoll(next, &next, 10);
    return number;
}

// Every ancestor's quota binds too. In a container only the top of the path may be mounted.
static int quota_along(const char *mount, char *group, bool unified) {
    int cpus = INT_MAX;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        GcPath folder = gc_path("%s%s%s", mount, unified ? "" : "/cpu", group);
        long long quota = read_number(folder.text, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
        long long period = unified ? read_number(folder.text, "cpu.max", 1)
                                   : read_number(folder.text, "cpu.cfs_period_us", 0);
        if (quota > 0 && period > 0) // round down: a throttled thread holds up all the others
            cpus = smaller(cpus, quota < period ? 1 : quota / period);
    }
    return cpus;
}

int gc_cgroup_cpus(const char *membership, const char *mount) {
    FILE *file = fopen(membership, "r");
    if (!file)
        return INT_MAX;
    int cpus = INT_MAX;
    // Lines read "ID:CONTROLLERS:PATH". Version 2 lists no controllers.
    for (GcPath line; fgets(line.text, sizeof line.text, file);) {
        char *rest = line.text;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        for (char *name; group && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0)
                cpus = smaller(cpus, quota_along(mount, group, !*name));
    }
    fclose(file);
    return cpus;
}

int gc_available_threads(void) {
    const char *setting = getenv("OMP_NUM_THREADS");
    long long asked = setting ? strtoll(setting, NULL, 10) : 0;
    if (asked > 0)
        return smaller(GC_MAX_THREADS, asked);
    cpu_set_t allowed[8]; // room for the 8192 CPUs that Linux supports
    int cpus = sched_getaffinity(0, sizeof allowed, allowed) == 0
                   ? CPU_COUNT_S(sizeof allowed, allowed)
                   : 1;
    return smaller(smaller(GC_MAX_THREADS, cpus),
                   gc_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}

int gc_default_threads(const GcModel *model) {
    return smaller(gc_available_threads(), model->useful_threads > 1 ? model->useful_threads : 1);
}
