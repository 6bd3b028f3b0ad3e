/* A real master process, and a peer that holds the key but breaks the protocol. */
#include "support/test.h"

#include "cluster/standalone/daemon.h"
#include "cluster/standalone/master_link.h"
#include "cluster/standalone/session.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    vk_conf conf;
    vk_address address;
    pid_t pid;
    vk_session session;
} master;

static void pick_address(void)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    vk_error err;
    vk_listener *probe = vk_listen(&loop, "127.0.0.1:0", NULL, NULL, NULL, &err);
    master.address = vk_address_of("127.0.0.1", vk_listener_port(probe));
    vk_listener_close(probe);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

static int start_master(void **state)
{
    test_folder_setup(state);
    char *key_file = vk_format("%s/key", (char *)*state);
    vk_conf_set(&master.conf, "vonk.cluster.keyFile", key_file);
    vk_conf_set(&master.conf, "spark.master.ui.port", "0");
    vk_conf_set(&master.conf, "spark.master.rest.port", "0");
    free(key_file);
    pick_address();
    vk_error err;
    vk_endpoint at;
    vk_address_split(master.address.text, -1, &at, &err);
    master.pid = fork();
    if (master.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        exit(!vk_master_serve(&(vk_master_options){&master.conf, at.host, at.port}, &err));
    }
    assert_ok(vk_session_open(&master.session, &master.conf, master.address.text, &err));
    for (int tries = 0; !vk_session_find_master(&master.session, true, &err); tries++) {
        assert_true(tries < 6000);
        poll(NULL, 0, 10);
    }
    return 0;
}

/* The master must still serve, and then end without a leak. */
static int stop_master(void **state)
{
    vk_error err;
    assert_ok(vk_session_find_master(&master.session, true, &err));
    vk_session_close(&master.session);
    memset(&master.session, 0, sizeof master.session);
    vk_conf_free(&master.conf);
    int status;
    kill(master.pid, SIGTERM);
    waitpid(master.pid, &status, 0);
    assert_int_equal(status, 0);
    return test_folder_teardown(state);
}

static vk_error refusal_of(vk_cluster_message message)
{
    vk_error err;
    vk_cluster_message answer;
    assert_ok(vk_session_find_master(&master.session, true, &err));
    assert_false(vk_session_ask(&master.session, &message, VK_CLUSTER_STATE, &answer, &err));
    return err;
}

static void another_protocol_is_told_both_versions(void **state)
{
    (void)state;
    vk_error err;
    vk_wire_close(master.session.wire);
    assert_ok(master.session.wire =
                  vk_wire_connect(master.address.text, &master.session.access.key, 60000, &err));
    vk_cluster_message hello = {VK_CLUSTER_HELLO, .handshake = {99, "9.9.9"}}, answer;
    assert_ok(vk_session_ask(&master.session, &hello, VK_CLUSTER_WELCOME, &answer, &err));
    assert_int_equal(answer.handshake.protocol, VK_CLUSTER_PROTOCOL);
    assert_false(vk_session_ask(&master.session, &(vk_cluster_message){VK_CLUSTER_ASK_STATE},
                                VK_CLUSTER_STATE, &answer, &err));
    assert_contains(err.message, "protocol 99 (Vonk 9.9.9)");
    char *ours = vk_format("protocol %d (Vonk " VK_VERSION ")", VK_CLUSTER_PROTOCOL);
    assert_contains(err.message, ours);
    free(ours);
}

static void names_that_leave_their_folder_are_refused(void **state)
{
    (void)state;
    const char *names[] = {"../x", "/etc/x", "a/../../x", "a//b", "", ".", "a/"};
    for (size_t i = 0; i < VK_COUNT(names); i++) {
        vk_buf piece = {0};
        vk_upload_piece_encode(&(vk_upload_piece){names[i], .data = vk_bytes_of("data")}, &piece);
        vk_error err =
            refusal_of((vk_cluster_message){VK_CLUSTER_UPLOAD, .bytes = vk_buf_bytes(&piece)});
        assert_contains(err.message, "would leave its folder");
        vk_buf_free(&piece);
    }
    vk_error err = refusal_of((vk_cluster_message){VK_CLUSTER_REGISTER_APP, "app/../../x"});
    assert_contains(err.message, "malformed");
    err = refusal_of((vk_cluster_message){VK_CLUSTER_LAUNCH, "app-1"});
    assert_contains(err.message, "out of turn");
}

static void bad_frames_end_only_their_connection(void **state)
{
    (void)state;
    static const uint32_t sizes[] = {100, VK_CLUSTER_MESSAGE_LIMIT + 1, UINT32_MAX};
    for (size_t i = 0; i < VK_COUNT(sizes); i++) {
        vk_error err;
        assert_ok(vk_session_find_master(&master.session, true, &err));
        vk_wire *wire = master.session.wire;
        memcpy(vk_wire_begin(wire, VK_CLUSTER_UPLOAD)->data, &sizes[i], sizeof sizes[i]);
        assert_ok(vk_wire_flush(wire, &err));
        if (sizes[i] < VK_CLUSTER_MESSAGE_LIMIT) continue; /* The next search hangs up. */
        vk_frame frame;
        assert_false(vk_wire_receive(wire, &frame, &err));
        assert_int_not_equal(err.code, VK_TIMEOUT);
    }
}

static void an_abandoned_upload_is_dropped(void **state)
{
    (void)state;
    vk_buf piece = {0};
    vk_upload_piece_encode(&(vk_upload_piece){"file", .data = vk_bytes_of("data")}, &piece);
    vk_error err;
    vk_cluster_message upload = {VK_CLUSTER_UPLOAD, .bytes = vk_buf_bytes(&piece)}, answer;
    assert_ok(vk_session_send(&master.session, &upload, &err));
    assert_ok(vk_session_find_master(&master.session, true, &err));
    assert_ok(vk_session_ask(&master.session, &(vk_cluster_message){VK_CLUSTER_ASK_STATE},
                             VK_CLUSTER_STATE, &answer, &err));
    const char *none = "\"activedrivers\":[]";
    assert_non_null(memmem(answer.bytes.data, answer.bytes.size, none, strlen(none)));
    vk_buf_free(&piece);
}

static void keep_failure(void *user, const vk_error *why)
{
    *(vk_error *)user = *why;
}

static void mst_3_rec_4_the_search_for_a_master_ends(void **state)
{
    (void)state;
    static const vk_master_link_handlers handlers = {.on_failed = keep_failure};
    vk_access access = {.key = vk_key_random()};
    pick_address();
    VK_PUSH(&access.masters, vk_strdup(master.address.text));
    uv_loop_t loop;
    uv_loop_init(&loop);
    vk_error err = {0};
    vk_master_link *master_link = vk_master_link_open(&loop, &access, 100, 100, &handlers, &err);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_contains(err.message, "no master took us within");
    assert_contains(err.message, master.address.text);
    vk_master_link_close(master_link);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    vk_access_free(&access);
}

#define test_with_master(test) cmocka_unit_test_setup_teardown(test, start_master, stop_master)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_with_master(another_protocol_is_told_both_versions),
        test_with_master(names_that_leave_their_folder_are_refused),
        test_with_master(bad_frames_end_only_their_connection),
        cmocka_unit_test(mst_3_rec_4_the_search_for_a_master_ends),
        test_with_master(an_abandoned_upload_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
