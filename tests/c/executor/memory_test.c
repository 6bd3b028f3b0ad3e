#include "support/test.h"

#include "base/io/file.h"
#include "base/os/capacity.h"
#include "executor/memory.h"

#include <libgen.h>

/* `settings` has keys and values in turn. */
static vk_memory_plan plan_for(vk_memory_site site, const char *const *settings)
{
    vk_conf conf = {0};
    for (; *settings; settings += 2) vk_conf_set(&conf, settings[0], settings[1]);
    vk_memory_plan plan = vk_plan_memory(&conf, &site);
    vk_conf_free(&conf);
    return plan;
}

#define PLAN(site, master, ...) \
    plan_for(site, (const char *const[]){"spark.master", master, __VA_ARGS__})
#define assert_mib(bytes, mib) assert_int_equal(((bytes) + VK_MIB / 2) / VK_MIB, mib)

static const vk_memory_site wide = {
    .cores = 32, .given_bytes = VK_GIB, .usable_cores = 32, .usable_bytes = 100 * VK_GIB};

static void by_default_an_executor_has_its_cores_share_of_the_machine(void **state)
{
    (void)state;
    vk_memory_plan plan = PLAN(wide, "spark://m:7077", NULL);
    assert_mib(plan.runners_bytes, 90 * 1024);
    assert_mib(plan.task_bytes, 512);

    vk_memory_site quarter = wide;
    quarter.cores = 8;
    quarter.usable_bytes = 20 * VK_GIB;
    plan = PLAN(quarter, "slurm", NULL);
    assert_mib(plan.runners_bytes, 18 * 1024 / 4);
    assert_mib(plan.task_bytes, 18 * 1024 / 4 / 2 / 8);
}

static void a_given_memory_gets_an_overhead_for_each_slot(void **state)
{
    (void)state;
    vk_memory_plan plan = PLAN(wide, "spark://m:7077", "spark.executor.memory", "1g", NULL);
    assert_mib(plan.runners_bytes, 1024 + 32 * 64);
    assert_mib(plan.task_bytes, 19);
}

static void a_booking_or_a_given_overhead_is_kept_to(void **state)
{
    (void)state;
    assert_mib(PLAN(wide, "yarn", "spark.executor.memory", "1g", NULL).runners_bytes, 1024 + 384);
    assert_mib(
        PLAN(wide, "spark://m:7077", "spark.executor.memoryOverhead", "1", NULL).runners_bytes,
        1025);
}

static void a_default_booking_grows_with_the_slots(void **state)
{
    (void)state;
    assert_mib(PLAN(wide, "yarn", NULL).runners_bytes, 32 * 256);
    assert_mib(PLAN(wide, "mesos://https://m:5050", NULL).runners_bytes, 32 * 256);
    assert_mib(PLAN(wide, "k8s://https://api", "spark.task.cpus", "2", NULL).runners_bytes,
               16 * 256);
    assert_mib(PLAN(wide, "k8s://https://api", "spark.task.cpus", "8", NULL).runners_bytes,
               1024 + 409);
}

static void a_local_master_divides_its_container(void **state)
{
    (void)state;
    vk_memory_site small = {true, .cores = 4, .given_bytes = VK_GIB, .usable_bytes = 800 * VK_MIB};
    vk_memory_plan plan = PLAN(small, "local[4]", NULL);
    assert_mib(plan.task_bytes, 100);
    assert_mib(plan.cache_bytes, 480);
    assert_int_equal(plan.runners_bytes, 0);

    plan = PLAN(small, "local[4]", "spark.executor.pyspark.memory", "400m", NULL);
    assert_mib(plan.runners_bytes, 400);
    assert_mib(plan.task_bytes, 50);
    assert_mib(PLAN(small, "local[4]", "spark.python.worker.memory", "1g", NULL).task_bytes, 1024);
}

/* `files` has paths and contents in turn. The one named "self" is the membership. */
static vk_cgroup_limits limits_of(const char *root, const char *const *files)
{
    vk_error err;
    for (; *files; files += 2) {
        char *path = vk_format("%s/%s", root, files[0]), *folder = vk_strdup(path);
        assert_true(vk_make_folders(dirname(folder), 0700, &err));
        assert_true(vk_file_replace(path, vk_bytes_of(files[1]), 0600, &err));
        free(folder);
        free(path);
    }
    char *membership = vk_format("%s/self", root);
    vk_cgroup_limits limits = vk_cgroup_read(membership, root);
    free(membership);
    return limits;
}

#define LIMITS(root, ...) limits_of(root, (const char *const[]){__VA_ARGS__, NULL})

static void the_tightest_version_2_ancestor_counts(void **state)
{
    vk_cgroup_limits limits = LIMITS(*state, "self", "0::/job/step\n", "job/step/memory.max",
                                     "max\n", "job/step/cpu.max", "max 100000\n");
    assert_int_equal(limits.memory_bytes, INT64_MAX);
    assert_int_equal(limits.cores, INT64_MAX);

    limits = LIMITS(*state, "job/memory.max", "3000\n", "memory.max", "5000\n", "job/cpu.max",
                    "250000 100000\n");
    assert_int_equal(limits.memory_bytes, 3000);
    assert_int_equal(limits.cores, 3);
}

static void a_version_1_container_has_its_group_at_the_root(void **state)
{
    vk_cgroup_limits limits =
        LIMITS(*state, "self", "odd\n5:memory:/docker/a:b\n3:cpu,cpuacct:/docker/a:b\n2:cpuset:/\n",
               "memory/memory.limit_in_bytes", "7000\n", "cpu/cpu.cfs_quota_us", "50000\n",
               "cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(limits.memory_bytes, 7000);
    assert_int_equal(limits.cores, 1);
    assert_int_equal(LIMITS(*state, "cpu/cpu.cfs_quota_us", "-1\n").cores, INT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_an_executor_has_its_cores_share_of_the_machine),
        cmocka_unit_test(a_given_memory_gets_an_overhead_for_each_slot),
        cmocka_unit_test(a_booking_or_a_given_overhead_is_kept_to),
        cmocka_unit_test(a_default_booking_grows_with_the_slots),
        cmocka_unit_test(a_local_master_divides_its_container),
        cmocka_unit_test_setup_teardown(the_tightest_version_2_ancestor_counts, test_folder_setup,
                                        test_folder_teardown),
        cmocka_unit_test_setup_teardown(a_version_1_container_has_its_group_at_the_root,
                                        test_folder_setup, test_folder_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
