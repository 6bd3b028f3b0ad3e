#include "net/tls.h"

#include "base/os/dynlib.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <pthread.h>

/* clang-format off */
#define OPENSSL_FUNCTIONS(X) \
    X(OPENSSL_init_ssl) X(TLS_method) X(SSL_CTX_new) X(SSL_CTX_ctrl) X(SSL_CTX_set_options) \
    X(SSL_CTX_set_ciphersuites) X(SSL_CTX_set_num_tickets) X(SSL_set_verify) \
    X(SSL_CTX_set_default_read_buffer_len) X(SSL_CTX_set_psk_use_session_callback) \
    X(SSL_CTX_set_psk_find_session_callback) X(SSL_new) X(SSL_free) X(SSL_set_bio) \
    X(SSL_get_rbio) X(SSL_set_connect_state) X(SSL_set_accept_state) X(SSL_do_handshake) \
    X(SSL_session_reused) X(SSL_read_ex) X(SSL_write_ex) X(SSL_get_error) X(SSL_CIPHER_find) \
    X(SSL_SESSION_new) X(SSL_SESSION_free) X(SSL_SESSION_set1_master_key) \
    X(SSL_SESSION_set_cipher) X(SSL_SESSION_set_protocol_version) X(BIO_meth_new) \
    X(BIO_meth_set_read_ex) X(BIO_meth_set_write_ex) X(BIO_meth_set_ctrl) X(BIO_new) \
    X(BIO_set_data) X(BIO_get_data) X(BIO_set_init) X(BIO_set_flags) X(BIO_clear_flags) \
    X(ERR_clear_error) X(ERR_peek_error) X(ERR_reason_error_string) X(SHA256) X(HMAC) \
    X(EVP_sha256)
/* clang-format on */
VK_DYNLIB(openssl, "libssl.so.3", OPENSSL_FUNCTIONS);

enum { READ_AHEAD_BYTES = 64 * 1024 };

typedef struct key_name {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
} key_name;

struct vk_tls {
    SSL *ssl;
    int fd;
    vk_key key;
    key_name name;
    const vk_keys *accepted; /* A server's, during the handshake. */
    bool named_known_key, named_unknown_key;
    vk_io beneath;    /* The socket's last answer. */
    vk_error *report; /* The error of the call in progress. */
};

/* Made once and kept for the life of the process. */
static SSL_CTX *context;
static BIO_METHOD *socket_method;

static key_name name_of(const vk_key *key)
{
    static const char purpose[] = "vonk key name";
    uint8_t input[sizeof purpose + VK_KEY_SIZE];
    memcpy(input, purpose, sizeof purpose);
    memcpy(input + sizeof purpose, key->bytes, VK_KEY_SIZE);
    key_name name;
    openssl.SHA256(input, sizeof input, name.bytes);
    return name;
}

/* OpenSSL's own socket BIO calls write(), which raises SIGPIPE in the host program. */
static int finish_bio(BIO *bio, vk_io result)
{
    vk_tls *tls = openssl.BIO_get_data(bio);
    tls->beneath = result;
    openssl.BIO_clear_flags(bio, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
    if (result == VK_IO_WANTS_READ)
        openssl.BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    if (result == VK_IO_WANTS_WRITE)
        openssl.BIO_set_flags(bio, BIO_FLAGS_WRITE | BIO_FLAGS_SHOULD_RETRY);
    return result == VK_IO_DONE;
}

static int read_bio(BIO *bio, char *into, size_t size, size_t *got)
{
    vk_tls *tls = openssl.BIO_get_data(bio);
    *got = 0;
    return finish_bio(bio, vk_fd_receive(tls->fd, into, size, got, tls->report));
}

static int write_bio(BIO *bio, const char *data, size_t size, size_t *sent)
{
    vk_tls *tls = openssl.BIO_get_data(bio);
    vk_bytes bytes = {(const uint8_t *)data, size};
    *sent = 0;
    return finish_bio(bio, vk_fd_send(tls->fd, bytes, sent, tls->report));
}

static long control_bio(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static SSL_SESSION *session_with(SSL *ssl, const vk_key *key)
{
    static const uint8_t aes_128_gcm_sha256[] = {0x13, 0x01};
    const SSL_CIPHER *cipher = openssl.SSL_CIPHER_find(ssl, aes_128_gcm_sha256);
    SSL_SESSION *session = openssl.SSL_SESSION_new();
    if (cipher && session &&
        openssl.SSL_SESSION_set1_master_key(session, key->bytes, VK_KEY_SIZE) &&
        openssl.SSL_SESSION_set_cipher(session, cipher) &&
        openssl.SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    openssl.SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *ssl, const EVP_MD *digest, const unsigned char **name, size_t *size,
                     SSL_SESSION **session)
{
    (void)digest;
    vk_tls *tls = openssl.BIO_get_data(openssl.SSL_get_rbio(ssl));
    *name = tls->name.bytes;
    *size = sizeof tls->name.bytes;
    *session = session_with(ssl, &tls->key);
    return *session != NULL;
}

static int find_key(SSL *ssl, const unsigned char *name, size_t size, SSL_SESSION **session)
{
    vk_tls *tls = openssl.BIO_get_data(openssl.SSL_get_rbio(ssl));
    *session = NULL;
    VK_EACH (key, tls->accepted) {
        key_name known = name_of(key);
        if (size != sizeof known.bytes || memcmp(name, known.bytes, size) != 0) continue;
        tls->key = *key;
        tls->named_known_key = true;
        *session = session_with(ssl, key);
        return *session != NULL;
    }
    tls->named_unknown_key = true;
    return 1;
}

static void make_context(void)
{
    /* Its exit handler would free what the engine's thread may still be using. */
    openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    socket_method = openssl.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "vonk socket");
    SSL_CTX *made = openssl.SSL_CTX_new(openssl.TLS_method());
    if (!socket_method || !made ||
        !openssl.SSL_CTX_ctrl(made, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, NULL) ||
        !openssl.SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256"))
        return;
    openssl.BIO_meth_set_read_ex(socket_method, read_bio);
    openssl.BIO_meth_set_write_ex(socket_method, write_bio);
    openssl.BIO_meth_set_ctrl(socket_method, control_bio);

    long modes = SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                 SSL_MODE_RELEASE_BUFFERS;
    openssl.SSL_CTX_ctrl(made, SSL_CTRL_MODE, modes, NULL);
    openssl.SSL_CTX_ctrl(made, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    openssl.SSL_CTX_ctrl(made, SSL_CTRL_SET_READ_AHEAD, 1, NULL);
    openssl.SSL_CTX_set_default_read_buffer_len(made, READ_AHEAD_BYTES);
    openssl.SSL_CTX_set_options(made, SSL_OP_NO_TICKET);
    openssl.SSL_CTX_set_num_tickets(made, 0);
    openssl.SSL_CTX_set_psk_use_session_callback(made, offer_key);
    openssl.SSL_CTX_set_psk_find_session_callback(made, find_key);
    context = made;
}

static bool tls_load(vk_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!openssl_load(err)) return false;
    pthread_once(&once, make_context);
    return context || vk_fail(err, VK_UNSUPPORTED, "OpenSSL is set up to refuse TLS 1.3 with AES");
}

bool vk_key_derive(const vk_key *key, const char *purpose, vk_key *derived, vk_error *err)
{
    return tls_load(err) &&
           (openssl.HMAC(openssl.EVP_sha256(), key->bytes, VK_KEY_SIZE, (const uint8_t *)purpose,
                         strlen(purpose), derived->bytes, NULL) ||
            vk_fail(err, VK_UNSUPPORTED, "OpenSSL is set up to refuse HMAC-SHA256"));
}

static vk_tls *new_session(int fd, vk_error *err)
{
    if (!tls_load(err)) return NULL;
    vk_tls *tls = VK_NEW(vk_tls);
    tls->fd = fd;
    tls->ssl = openssl.SSL_new(context);
    BIO *bio = openssl.BIO_new(socket_method);
    VK_ASSERT(tls->ssl && bio);
    openssl.BIO_set_data(bio, tls);
    openssl.BIO_set_init(bio, 1);
    openssl.SSL_set_bio(tls->ssl, bio, bio);
    return tls;
}

vk_tls *vk_tls_client(int fd, const vk_key *key, vk_error *err)
{
    vk_tls *tls = new_session(fd, err);
    if (!tls) return NULL;
    tls->key = *key;
    tls->name = name_of(key);
    /* No authority is trusted, so a server that answers with a certificate fails. */
    openssl.SSL_set_verify(tls->ssl, SSL_VERIFY_PEER, NULL);
    openssl.SSL_set_connect_state(tls->ssl);
    return tls;
}

vk_tls *vk_tls_server(int fd, const vk_keys *keys, vk_error *err)
{
    vk_tls *tls = new_session(fd, err);
    if (!tls) return NULL;
    tls->accepted = keys;
    openssl.SSL_set_accept_state(tls->ssl);
    return tls;
}

void vk_tls_free(vk_tls *tls)
{
    if (!tls) return;
    openssl.SSL_free(tls->ssl);
    explicit_bzero(tls, sizeof *tls);
    free(tls);
}

/* A client that names a key without holding it fails within the same call. */
bool vk_tls_client_is_known(const vk_tls *tls)
{
    return tls->named_known_key;
}

const vk_key *vk_tls_key(const vk_tls *tls)
{
    return &tls->key;
}

static void begin_call(vk_tls *tls, vk_error *err)
{
    openssl.ERR_clear_error();
    tls->beneath = VK_IO_DONE;
    tls->report = err;
}

static vk_io end_call(vk_tls *tls, int result, vk_error *err)
{
    if (result == 1) return VK_IO_DONE;
    switch (openssl.SSL_get_error(tls->ssl, result)) {
    case SSL_ERROR_WANT_READ: return VK_IO_WANTS_READ;
    case SSL_ERROR_WANT_WRITE: return VK_IO_WANTS_WRITE;
    case SSL_ERROR_ZERO_RETURN: return VK_IO_CLOSED;
    default: break;
    }
    if (tls->beneath == VK_IO_CLOSED || tls->beneath == VK_IO_FAILED) return tls->beneath;

    unsigned long code = openssl.ERR_peek_error();
    const char *reason = openssl.ERR_reason_error_string(code);
    bool alerted = ERR_GET_REASON(code) >= SSL_AD_REASON_OFFSET;
    vk_fail(err, alerted ? VK_DENIED : VK_CORRUPT, "%s", reason ? reason : "TLS failed");
    openssl.ERR_clear_error();
    return VK_IO_FAILED;
}

static void explain_handshake(const vk_tls *tls, vk_io result, vk_error *err)
{
    if (tls->named_unknown_key)
        vk_fail(err, VK_DENIED, "it has the wrong key");
    else if (result == VK_IO_CLOSED)
        vk_fail(err, VK_IO, "it closed the connection during the TLS handshake");
    else if (err->code == VK_DENIED && !tls->accepted)
        vk_fail(err, VK_DENIED, "it refused the key: the two sides hold different keys");
    else if (err->code != VK_IO && !tls->accepted)
        vk_error_wrap(err,
                      "it does not speak Vonk's TLS (is that a web or REST port, or Spark's?)");
    else if (err->code != VK_IO)
        vk_error_wrap(err, "it does not speak Vonk's TLS");
}

vk_io vk_tls_handshake(vk_tls *tls, vk_error *err)
{
    begin_call(tls, err);
    vk_io result = end_call(tls, openssl.SSL_do_handshake(tls->ssl), err);
    if (result == VK_IO_WANTS_READ || result == VK_IO_WANTS_WRITE) return result;
    if (result != VK_IO_DONE) {
        explain_handshake(tls, result, err);
        return VK_IO_FAILED;
    }
    tls->accepted = NULL;
    if (openssl.SSL_session_reused(tls->ssl)) return VK_IO_DONE;
    vk_fail(err, VK_DENIED, "it did not prove that it holds the key");
    return VK_IO_FAILED;
}

vk_io vk_tls_read(vk_tls *tls, void *into, size_t size, size_t *got, vk_error *err)
{
    begin_call(tls, err);
    return end_call(tls, openssl.SSL_read_ex(tls->ssl, into, size, got), err);
}

vk_io vk_tls_write(vk_tls *tls, vk_bytes bytes, size_t *sent, vk_error *err)
{
    begin_call(tls, err);
    return end_call(tls, openssl.SSL_write_ex(tls->ssl, bytes.data, bytes.size, sent), err);
}
