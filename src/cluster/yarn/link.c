#include "cluster/yarn/link.h"

#include "cluster/remote.h"
#include "fs/hadoop_conf.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 16 << 10, CLASSPATH_TIMEOUT_MS = 60000 };

/* The caller frees it. NULL for `vonk_path` is the running command. */
static char *find_jar(const vk_conf *conf, const char *vonk_path, vk_error *err)
{
    char *jar = vk_strdup(vk_conf_text(conf, VK_SET_YARN_JAR));
    char *command = realpath(vonk_path ? vonk_path : "/proc/self/exe", NULL);
    if (!jar && command)
        jar = vk_format("%.*s/../share/vonk/vonk-yarn.jar", (int)(strrchr(command, '/') - command),
                        command);
    free(command);
    if (jar && access(jar, R_OK) == 0) return jar;
    vk_fail(err, VK_UNSUPPORTED,
            "YARN needs %s, which is missing: install Vonk where javac and the hadoop command are "
            "on PATH, or name the jar in %s",
            jar ? jar : "vonk-yarn.jar", vk_settings[VK_SET_YARN_JAR].key);
    free(jar);
    return NULL;
}

/* The caller frees it. Falls back on a search of PATH. */
static char *program_under(const char *variable, const char *name)
{
    const char *home = getenv(variable);
    return home && *home ? vk_format("%s/bin/%s", home, name) : vk_strdup(name);
}

static bool add_hadoop_jars(const vk_conf *conf, vk_buf *classpath, vk_error *err)
{
    const char *given = vk_conf_text(conf, VK_SET_YARN_CLASSPATH);
    if (given) {
        vk_buf_puts(classpath, given);
        return true;
    }
    char *hadoop = program_under("HADOOP_HOME", "hadoop");
    vk_process_options options = {.argv = (const char *const[]){hadoop, "classpath", NULL}};
    bool ok = vk_process_run(&options, CLASSPATH_TIMEOUT_MS, classpath, err) ||
              vk_error_wrap(err, "cannot find Hadoop's jars; set HADOOP_HOME or %s",
                            vk_settings[VK_SET_YARN_CLASSPATH].key);
    classpath->size = vk_trim(vk_buf_bytes(classpath)).size;
    free(hadoop);
    return ok;
}

static bool spawn(vk_yarn_link *link, const char *classpath_variable, bool serves, vk_error *err)
{
    int pair[2];
    link->log = memfd_create("vonk-yarn-log", MFD_CLOEXEC);
    if (link->log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return vk_fail_errno(err, "cannot make a line to YARN's client");
    char *java = program_under("JAVA_HOME", "java");
    vk_process_options options = {
        .argv =
            (const char *const[]){java, "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
                                  "vonk.yarn.Main", VK_YARN_LINK_VERSION, NULL},
        /* Java decodes file names by the locale. */
        .env = (const char *const[]){classpath_variable, "LC_ALL=C.UTF-8", NULL},
        .stdin_fd = pair[1],
        .stdout_fd = pair[1],
        .stderr_fd = link->log,
        .outlives_parent = serves,
    };
    pid_t pid = vk_spawn(&options, err);
    link->java = VK_MAX(pid, 0);
    link->in = link->out = pair[0];
    close(pair[1]);
    free(java);
    return pid > 0;
}

bool vk_yarn_link_start(vk_yarn_link *link, const vk_conf *conf, const char *vonk_path, bool serves,
                        vk_error *err)
{
    *link = (vk_yarn_link){-1, -1, -1};
    const char *folder = vk_hadoop_conf_folder();
    if (!folder)
        return vk_fail(err, VK_INVALID, "the master yarn needs HADOOP_CONF_DIR or YARN_CONF_DIR");
    char *jar = find_jar(conf, vonk_path, err);
    if (!jar) return false;
    vk_buf variable = {0};
    vk_buf_printf(&variable, "CLASSPATH=%s:%s:", jar, folder);
    bool ok =
        add_hadoop_jars(conf, &variable, err) && spawn(link, vk_buf_text(&variable), serves, err);
    vk_buf_free(&variable);
    free(jar);
    VK_STRMAP_EACH (entry, &conf->entries)
        if (ok && vk_starts_with(entry->key, VK_HADOOP_PREFIX))
            VK_YARN_SEND(link, "set", entry->key + strlen(VK_HADOOP_PREFIX), entry->value);
    if (ok) VK_YARN_SEND(link, "set", "vonk.stagingDir", vk_conf_text(conf, VK_SET_YARN_STAGING));
    if (ok && vk_conf_bool(conf, VK_SET_SUPERVISE))
        VK_YARN_SEND(link, "set", "vonk.supervise", "true");
    return ok;
}

/* Opened both ways, a pipe raises no SIGPIPE. If the parent dies, YARN ends this process too. */
static int open_pipe(const char *folder, const char *name)
{
    char *path = vk_format("%s/%s", folder, name);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    free(path);
    return fd;
}

bool vk_yarn_link_join(vk_yarn_link *link, const char *folder, vk_error *err)
{
    *link =
        (vk_yarn_link){open_pipe(folder, "vonk-events"), open_pipe(folder, "vonk-requests"), -1};
    return (link->in >= 0 && link->out >= 0) ||
           vk_fail_errno(err, "cannot reach the ApplicationMaster in %s", folder);
}

void vk_yarn_link_close(vk_yarn_link *link, int patience_ms)
{
    if (link->java) {
        shutdown(link->out, SHUT_WR);
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){link->in, POLLHUP}, 1, patience_ms));
        kill(link->java, SIGKILL);
        vk_reap(link->java);
    }
    if (link->out >= 0 && link->out != link->in) close(link->out);
    if (link->in >= 0) close(link->in);
    if (link->log >= 0) close(link->log);
    vk_buf_free(&link->received);
}

void vk_yarn_send(vk_yarn_link *link, const char *const *fields, size_t count)
{
    vk_buf line = {0};
    for (size_t i = 0; i < count; i++) {
        vk_url_escape(&line, fields[i] ? fields[i] : "", NULL);
        vk_buf_put_u8(&line, i + 1 < count ? '\t' : '\n');
    }
    for (size_t done = 0; done < line.size;) {
        ssize_t sent = link->in == link->out
                           ? send(link->out, line.data + done, line.size - done, MSG_NOSIGNAL)
                           : write(link->out, line.data + done, line.size - done);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno == EAGAIN) /* A loop that watches the socket has made it non-blocking. */
            poll(&(struct pollfd){link->out, POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    vk_buf_free(&line);
}

void vk_yarn_send_application(vk_yarn_link *link, const vk_conf *conf, const char *command,
                              const char *const more[3])
{
    char *priority = vk_format("%d", (int)vk_conf_int(conf, VK_SET_YARN_PRIORITY));
    VK_YARN_SEND(link, command, vk_conf_text(conf, VK_SET_APP_NAME),
                 vk_conf_text(conf, VK_SET_QUEUE), vk_conf_text(conf, VK_SET_YARN_TAGS), priority,
                 more[0], more[1], more[2]);
    free(priority);
}

static bool report_death(const vk_yarn_link *link, vk_error *err)
{
    vk_buf words = {0};
    vk_remote_log_tail(link->log, &words);
    vk_fail(err, VK_IO, "the Java process that speaks to YARN has ended: %s", vk_buf_text(&words));
    vk_buf_free(&words);
    return false;
}

bool vk_yarn_read(vk_yarn_link *link, vk_error *err)
{
    vk_buf_drop_front(&link->received, link->taken);
    link->taken = 0;
    ssize_t got = read(link->in, vk_buf_reserve(&link->received, READ_SIZE), READ_SIZE);
    if (got > 0) link->received.size += (size_t)got;
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)) || report_death(link, err);
}

bool vk_yarn_next(vk_yarn_link *link, vk_yarn_event *event)
{
    char *line = (char *)vk_buf_text(&link->received) + link->taken;
    char *end = memchr(line, '\n', link->received.size - link->taken);
    if (!end) return false;
    *end = '\0';
    link->taken += (size_t)(end - line) + 1;
    event->kind = strsep(&line, "\t");
    event->id = line ? strsep(&line, "\t") : "";
    event->text = line ? line : "";
    return true;
}

void vk_yarn_put_word(vk_buf *script, const char *word)
{
    vk_buf_puts(script, " '");
    for (; *word; word++) vk_buf_put(script, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    vk_buf_put_u8(script, '\'');
}

void vk_yarn_put_exports(vk_buf *script, const vk_conf *conf, const char *prefix)
{
    VK_STRMAP_EACH (entry, &conf->entries) {
        if (!vk_starts_with(entry->key, prefix)) continue;
        char *assignment =
            vk_format("%s=%s", entry->key + strlen(prefix), (const char *)entry->value);
        vk_buf_puts(script, "export");
        vk_yarn_put_word(script, assignment);
        vk_buf_put_u8(script, '\n');
        free(assignment);
    }
}
