#include "cluster/standalone/exit_notice.h"

#include "cluster/standalone/session.h"

#include <pthread.h>
#include <unistd.h>

static struct {
    pthread_mutex_t lock;
    _Atomic pid_t process; /* A forked child's exit says nothing about the application. */
    vk_session session;    /* Not connected until the exit. */
    char *app_id;
} notice = {PTHREAD_MUTEX_INITIALIZER};

static void report(int status, void *unused)
{
    (void)unused;
    if (!(status & 0xff) || notice.process != getpid()) return;
    pthread_mutex_lock(&notice.lock);
    char *reason = vk_format("its program exited with status %d", status & 0xff);
    vk_cluster_message message = {VK_CLUSTER_UNREGISTER_APP, notice.app_id, reason,
                                  .state = VK_STATE_FAILED},
                       answer;
    vk_error ignored; /* The program's own failure is what its user needs to see. */
    if (notice.app_id && vk_session_find_master(&notice.session, false, &ignored) &&
        notice.session.wire)
        vk_session_ask(&notice.session, &message, VK_CLUSTER_APP_REMOVED, &answer, &ignored);
    vk_session_close(&notice.session);
    free(reason);
    pthread_mutex_unlock(&notice.lock);
}

void vk_exit_notice_set(const vk_conf *conf, const vk_access *access, const char *app_id)
{
    pthread_mutex_lock(&notice.lock);
    if (!notice.process) on_exit(report, NULL);
    notice.process = getpid();
    vk_session_close(&notice.session);
    notice.session = (vk_session){{.key_file = vk_strdup(access->key_file), .key = access->key},
                                  vk_conf_int(conf, VK_SET_ASK_TIMEOUT)};
    VK_EACH (master, &access->masters) VK_PUSH(&notice.session.access.masters, vk_strdup(*master));
    free(notice.app_id);
    notice.app_id = vk_strdup(app_id);
    pthread_mutex_unlock(&notice.lock);
}
