#include "executor/template.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXECUTOR_ENV "spark.executorEnv."

typedef union fd_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(VK_NOTE_FDS * sizeof(int))];
} fd_space;

int vk_note_send(int socket, const vk_note *note, const vk_note_fds *fds)
{
    fd_space space = {0};
    struct iovec body = {(void *)note, sizeof *note};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (fds && fds->count) {
        size_t size = fds->count * sizeof(int);
        space.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(space.bytes + CMSG_LEN(0), fds->items, size);
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(size);
    }
    if (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return 1;
    bool no_room = errno == EAGAIN || errno == EINTR || errno == ETOOMANYREFS || errno == ENOBUFS ||
                   errno == ENOMEM;
    return no_room ? 0 : -1;
}

int vk_note_receive(int socket, vk_note *note, vk_note_fds *fds)
{
    fd_space space = {0};
    struct iovec body = {note, sizeof *note};
    struct msghdr message = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
    ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    if (got != sizeof *note) return -1;
    note->identity[sizeof note->identity - 1] = '\0';
    size_t size = space.header.cmsg_len ? space.header.cmsg_len - CMSG_LEN(0) : 0;
    fds->count = VK_MIN(size / sizeof(int), (size_t)VK_NOTE_FDS);
    memcpy(fds->items, space.bytes + CMSG_LEN(0), fds->count * sizeof(int));
    return 1;
}

void vk_note_fds_close(vk_note_fds *fds)
{
    while (fds->count) close(fds->items[--fds->count]);
}

/* Later entries win. */
static void gather_variables(const vk_runner_spec *spec, const vk_conf *conf, vk_strings *out)
{
    static const vk_conf no_settings;
    if (!conf) conf = &no_settings;
    VK_PUSH(out, vk_strdup(VK_ENV_TEMPLATE "=1"));
    if (!getenv("OMP_NUM_THREADS"))
        VK_PUSH(out, vk_format("OMP_NUM_THREADS=%d", (int)vk_conf_int(conf, VK_SET_TASK_CPUS)));
    for (const char *const *each = spec->env; each && *each; each++) VK_PUSH(out, vk_strdup(*each));

    VK_STRMAP_EACH (entry, &conf->entries) {
        if (!vk_starts_with(entry->key, EXECUTOR_ENV)) continue;
        const char *name = entry->key + strlen(EXECUTOR_ENV), *value = entry->value;
        /* The language's own entries in a search path must stay. */
        const char *kept = "";
        for (const char *const *each = spec->env; each && *each; each++)
            if (vk_ends_with(name, "PATH") && vk_starts_with(*each, name) &&
                (*each)[strlen(name)] == '=')
                kept = *each + strlen(name) + 1;
        VK_PUSH(out, vk_format("%s=%s%s%s", name, kept, *kept ? ":" : "", value));
    }
    const char *libraries = vk_conf_text(conf, VK_SET_EXECUTOR_LIBRARY_PATH);
    if (libraries && *libraries) {
        const char *rest = vk_conf_get(conf, EXECUTOR_ENV "LD_LIBRARY_PATH");
        if (!rest) rest = getenv("LD_LIBRARY_PATH");
        if (!rest) rest = "";
        VK_PUSH(out, vk_format("LD_LIBRARY_PATH=%s%s%s", libraries, *rest ? ":" : "", rest));
    }
    VK_PUSH(out, NULL);
}

static uint64_t hash_words(uint64_t hash, const char *const *words)
{
    for (; words && *words; words++) hash = vk_mix(hash) ^ vk_hash_bytes(vk_bytes_of(*words));
    return vk_mix(hash);
}

static uint64_t recipe_of(const vk_process_options *options)
{
    char here[PATH_MAX];
    const char *folder[] = {options->folder ? options->folder : getcwd(here, sizeof here), NULL};
    uint64_t hash = hash_words(hash_words(0, options->argv), options->env);
    return hash_words(hash_words(hash, (const char *const *)environ), folder);
}

static bool spawn(vk_template *template, vk_process_options *options, vk_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return vk_fail_errno(err, "cannot create a socket");
    options->passed_fd = ends[1];
    pid_t pid = vk_spawn(options, err);
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *template = (vk_template){pid, ends[0], recipe_of(options)};
    return pid > 0;
}

bool vk_template_start(vk_template *template, const vk_runner_spec *spec, const vk_conf *conf,
                       const char *folder, vk_error *err)
{
    vk_strings variables = {0};
    gather_variables(spec, conf, &variables);
    /* It watches its parent itself: killed outright, it would leave its runners' children. */
    vk_process_options options = {.argv = spec->argv,
                                  .env = (const char *const *)variables.items,
                                  .folder = folder,
                                  .stdout_fd = STDERR_FILENO,
                                  .outlives_parent = true};
    if (template->pid && template->recipe != recipe_of(&options)) vk_template_discard(template);
    bool ok = template->pid || spawn(template, &options, err);
    vk_strings_free(&variables);
    return ok;
}

bool vk_template_is_alive(const vk_template *template)
{
    struct pollfd end = {template->socket, 0, 0};
    return poll(&end, 1, 0) == 0;
}

void vk_template_discard(vk_template *template)
{
    if (!template->pid) return;
    kill(template->pid, SIGKILL);
    vk_reap(template->pid);
    close(template->socket);
    *template = (vk_template){0};
}
