#include "base/conf/launch.h"

#include "base/conf/properties.h"
#include "base/io/file.h"
#include "base/text/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

const vk_option vk_submit_options[] = {
    {"--master", "URL",
     "local, local[N], local[*] (the default), local[N,FAILURES], local-cluster[N,CORES,MIB], "
     "spark://HOST:PORT, k8s://URL, slurm, yarn or mesos://HOST:PORT.",
     .key = "spark.master"},
    {"--deploy-mode", "MODE", "Run the driver here (client, the default) or on the cluster.",
     .key = "spark.submit.deployMode"},
    {"--name", "NAME", "The application's name.", .key = "spark.app.name"},
    VK_SETTINGS_OPTIONS,
    {"--load-spark-defaults", NULL, "Read spark-defaults.conf beneath --properties-file."},
    {"--py-files", "FILES", ".py, .zip or .egg files for Python's path, separated by commas.",
     .key = "spark.submit.pyFiles"},
    {"--files", "FILES", "Files to place with every executor.", .key = "spark.files"},
    {"--archives", "FILES", "Archives to unpack for every executor.", .key = "spark.archives"},
    {"--executor-memory", "SIZE", "Memory of each executor, such as 2g.",
     .key = "spark.executor.memory"},
    {"--executor-cores", "N", "Cores of each executor.", .key = "spark.executor.cores"},
    {"--num-executors", "N", "Executors to ask for.", .key = "spark.executor.instances"},
    {"--total-executor-cores", "N", "The most cores to take in all.", .key = "spark.cores.max"},
    {"--queue", "NAME", "The YARN queue or Slurm partition.", .key = "spark.yarn.queue"},
    {"--driver-memory", "SIZE", "Memory booked for the driver in cluster mode.",
     .key = "spark.driver.memory"},
    {"--driver-cores", "N", "Cores booked for the driver in cluster mode.",
     .key = "spark.driver.cores"},
    {"--driver-library-path", "FOLDERS", "Where the driver finds shared libraries.",
     .key = "spark.driver.extraLibraryPath"},
    {"--supervise", NULL, "In cluster mode, restart a driver that fails.",
     .key = "spark.driver.supervise"},
    {"--proxy-user", "NAME", "The name that the application goes by."},
    {"--kill", "ID", "Stop a driver that runs in cluster mode."},
    {"--status", "ID", "Show the state of a driver that runs in cluster mode."},
    {"--verbose", NULL, "Print the resolved settings first.", "-v"},
    {"--version", NULL, "Print the version."},

    /* From a cluster manager: run the driver here, and tell it that it is in cluster mode. */
    {"--deployed"},

    /* These concern the JVM. They are accepted so that existing command lines keep working. */
    {"--class", "NAME"},
    {"--jars", "FILES", .key = "spark.jars"},
    {"--packages", "NAMES", .key = "spark.jars.packages"},
    {"--exclude-packages", "NAMES", .key = "spark.jars.excludes"},
    {"--repositories", "URLS", .key = "spark.jars.repositories"},
    {"--driver-class-path", "PATH", .key = "spark.driver.extraClassPath"},
    {"--driver-java-options", "OPTIONS", .key = "spark.driver.extraJavaOptions"},
    {"--principal", "NAME", .key = "spark.kerberos.principal"},
    {"--keytab", "FILE", .key = "spark.kerberos.keytab"},
    {0},
};

/* The variable reads "PID:DESCRIPTOR:INODE", and the file is in the syntax of properties. */
bool vk_launch_hand_over(const vk_conf *conf, vk_error *err)
{
    vk_buf text = {0};
    vk_properties_write(conf, &text);
    int fd = vk_memory_file(vk_buf_bytes(&text), err);
    vk_buf_free(&text);
    if (fd < 0) return false;

    struct stat info;
    if (fcntl(fd, F_SETFD, 0) != 0 || fstat(fd, &info) != 0)
        return vk_fail_errno(err, "cannot pass the settings on");
    char *place = vk_format("%d:%d:%lld", getpid(), fd, (long long)info.st_ino);
    setenv(VK_ENV_SUBMITTED, place, 1);
    free(place);
    return true;
}

static bool is_file(int fd, int64_t inode, struct stat *info)
{
    return fstat(fd, info) == 0 && S_ISREG(info->st_mode) && (int64_t)info->st_ino == inode;
}

/* A driver below the submitted program, such as a notebook's kernel, may not have inherited the
 * descriptor, and borrows its ancestor's. */
static int open_submitted(const char *place, struct stat *info)
{
    vk_strings parts = {0};
    int64_t pid, number, inode;
    vk_split(place, ':', &parts);
    bool valid = parts.count == 3 && vk_parse_int(parts.items[0], &pid) &&
                 vk_parse_int(parts.items[1], &number) && vk_parse_int(parts.items[2], &inode);
    vk_strings_free(&parts);
    if (!valid) return -1;
    if (is_file((int)number, inode, info)) return fcntl((int)number, F_DUPFD_CLOEXEC, 0);

    char *path = vk_format("/proc/%d/fd/%d", (int)pid, (int)number);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    if (fd < 0 || is_file(fd, inode, info)) return fd;
    close(fd);
    return -1;
}

static bool read_submitted(const char *place, vk_conf *conf, vk_error *err)
{
    struct stat info;
    int fd = open_submitted(place, &info);
    if (fd < 0)
        return vk_fail(err, VK_NOT_FOUND,
                       "the settings from `vonk submit` are gone, because the submitted process "
                       "ended or closed its descriptors; unset " VK_ENV_SUBMITTED
                       " to start without them");
    size_t size = (size_t)info.st_size;
    uint8_t *text = vk_alloc(size + 1);
    bool ok = vk_fd_read_at(fd, text, size, 0, "the submitted settings", err) &&
              vk_properties_parse((vk_bytes){text, size}, conf, err);
    free(text);
    close(fd);
    return ok;
}

bool vk_launch_conf(vk_conf *conf, vk_error *err)
{
    const char *place = getenv(VK_ENV_SUBMITTED);
    if (place && *place) return read_submitted(place, conf, err);

    /* The variable customarily ends in the word "pyspark-shell", which says nothing here. */
    const char *line = getenv("PYSPARK_SUBMIT_ARGS");
    vk_strings words = {0};
    vk_args args = {0};
    bool ok = !line ||
              (vk_split_words(line, &words, err) &&
               vk_args_parse(vk_submit_options, false, words.count, words.items, &args, err)) ||
              vk_error_wrap(err, "PYSPARK_SUBMIT_ARGS");
    ok = ok && vk_args_conf(&args, conf, err);
    vk_args_free(&args);
    vk_strings_free(&words);
    return ok;
}
