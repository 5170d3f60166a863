#define _GNU_SOURCE
#include "runtime/program/threads.h"
#include "tests/support/support.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static void the_tightest_quota_binds(void **state) {
    (void)state;
    assert_int_equal(chdir(temp_folder()), 0);
    assert_int_equal(gc_cgroup_cpus("absent", "v2"), INT_MAX);
    write_text("self", "0::/pod/job\n");
    write_text("v2/pod/job/cpu.max", "max 100000\n");
    assert_int_equal(gc_cgroup_cpus("self", "v2"), INT_MAX);
    write_text("v2/pod/cpu.max", "350000 100000\n");
    assert_int_equal(gc_cgroup_cpus("self", "v2"), 3);
    write_text("v2/pod/job/cpu.max", "5000 10000\n");
    assert_int_equal(gc_cgroup_cpus("self", "v2"), 1);

    write_text("self", "3:cpuset:/\n2:cpuacct,cpu:/docker/unmounted\n");
    write_text("v1/cpu/cpu.cfs_period_us", "100000\n");
    write_text("v1/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(gc_cgroup_cpus("self", "v1"), INT_MAX);
    write_text("v1/cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(gc_cgroup_cpus("self", "v1"), 2);
}

static void the_default_follows_affinity_and_the_environment(void **state) {
    (void)state;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    const GcModel model = {.useful_threads = 4};
    unsetenv("OMP_NUM_THREADS");
    assert_int_equal(gc_default_threads(&model), 1);
    setenv("OMP_NUM_THREADS", "3,2", 1);
    assert_int_equal(gc_default_threads(&model), 3);
    setenv("OMP_NUM_THREADS", "64", 1);
    assert_int_equal(gc_default_threads(&model), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_quota_binds),
        cmocka_unit_test(the_default_follows_affinity_and_the_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
