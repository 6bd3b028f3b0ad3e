#include "base/os/capacity.h"

#include "base/io/file.h"
#include "base/text/text.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CGROUP_FILE_LIMIT = 64 << 10 };

/* One of the words of a group's file. 0 for "max", -1 or a missing file, which all mean no limit.
 */
static int64_t read_number(const char *folder, const char *name, size_t position)
{
    char *path = vk_format("%s/%s", folder, name);
    vk_buf text = {0};
    vk_strings words = {0};
    if (vk_file_read(path, CGROUP_FILE_LIMIT, &text, &(vk_error){0}))
        vk_split(vk_buf_text(&text), ' ', &words);
    int64_t number;
    if (position >= words.count || !vk_parse_int(words.items[position], &number)) number = 0;
    vk_strings_free(&words);
    vk_buf_free(&text);
    free(path);
    return VK_MAX(number, 0);
}

static void limit_memory(vk_cgroup_limits *limits, int64_t bytes)
{
    if (bytes) limits->memory_bytes = VK_MIN(limits->memory_bytes, bytes);
}

static void limit_cores(vk_cgroup_limits *limits, int64_t quota, int64_t period)
{
    if (quota && period) limits->cores = VK_MIN(limits->cores, (quota - 1) / period + 1);
}

static void read_v2(const char *folder, vk_cgroup_limits *limits)
{
    limit_memory(limits, read_number(folder, "memory.max", 0));
    limit_memory(limits, read_number(folder, "memory.high", 0));
    limit_cores(limits, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
}

static void read_v1_memory(const char *folder, vk_cgroup_limits *limits)
{
    limit_memory(limits, read_number(folder, "memory.limit_in_bytes", 0));
}

static void read_v1_cpu(const char *folder, vk_cgroup_limits *limits)
{
    limit_cores(limits, read_number(folder, "cpu.cfs_quota_us", 0),
                read_number(folder, "cpu.cfs_period_us", 0));
}

/* Slurm and systemd limit an ancestor of the process's group. A container may have its own group
 * mounted as the root, while the path is still the host's. Going up to the root covers both. */
static void read_up(const char *mount, const char *hierarchy, const char *group,
                    void (*read_group)(const char *, vk_cgroup_limits *), vk_cgroup_limits *limits)
{
    char *folder = vk_format("%s%s%s/", mount, hierarchy, strcmp(group, "/") == 0 ? "" : group);
    char *below_root = folder + strlen(mount) + strlen(hierarchy);
    for (char *slash; (slash = strrchr(below_root, '/'));) {
        *slash = '\0';
        read_group(folder, limits);
    }
    free(folder);
}

/* A line is "ID:CONTROLLER,CONTROLLER:PATH". Version 2 names no controller. */
static void read_line(char *line, const char *mount, vk_cgroup_limits *limits)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line) return;
    if (!*controllers) read_up(mount, "", line, read_v2, limits);
    for (const char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "memory") == 0) read_up(mount, "/memory", line, read_v1_memory, limits);
        if (strcmp(name, "cpu") == 0) read_up(mount, "/cpu", line, read_v1_cpu, limits);
    }
}

vk_cgroup_limits vk_cgroup_read(const char *membership, const char *mount)
{
    vk_cgroup_limits limits = {INT64_MAX, INT64_MAX};
    vk_buf text = {0};
    vk_strings lines = {0};
    if (vk_file_read(membership, CGROUP_FILE_LIMIT, &text, &(vk_error){0}))
        vk_split(vk_buf_text(&text), '\n', &lines);
    VK_EACH (line, &lines) read_line(*line, mount, &limits);
    vk_strings_free(&lines);
    vk_buf_free(&text);
    return limits;
}

static vk_cgroup_limits own_limits(void)
{
    return vk_cgroup_read("/proc/self/cgroup", "/sys/fs/cgroup");
}

uint32_t vk_usable_cores(void)
{
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    int64_t quota = own_limits().cores;
    return (uint32_t)VK_MAX(VK_MIN(cores, quota), 1);
}

int64_t vk_usable_memory(void)
{
    int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t allowed = own_limits().memory_bytes;
    return VK_MIN(physical, allowed);
}

int64_t vk_allow_descriptors(int64_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {VK_MIN(limit.rlim_max, (rlim_t)wanted), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
    return (int64_t)VK_MIN(limit.rlim_cur, (rlim_t)INT32_MAX);
}
