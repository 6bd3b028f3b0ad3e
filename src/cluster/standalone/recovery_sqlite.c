#include "cluster/standalone/recovery.h"

#include "base/io/file.h"
#include "base/os/dynlib.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* clang-format off */
#define SQLITE_FUNCTIONS(X) \
    X(sqlite3_open_v2) X(sqlite3_close) X(sqlite3_exec) X(sqlite3_errmsg) X(sqlite3_errcode) \
    X(sqlite3_prepare_v2) X(sqlite3_bind_text) X(sqlite3_bind_blob) X(sqlite3_step) \
    X(sqlite3_finalize) X(sqlite3_column_text) X(sqlite3_column_bytes)
/* clang-format on */
VK_DYNLIB(sqlite, "libsqlite3.so.0", SQLITE_FUNCTIONS);

#define APPLICATION_ID "1450143339" /* "Vonk" in ASCII. */
#define SCHEMA_VERSION "1"

static const char schema[] = "PRAGMA auto_vacuum = FULL;"
                             "PRAGMA application_id = " APPLICATION_ID ";"
                             "PRAGMA user_version = " SCHEMA_VERSION ";"
                             "CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL);";
/* Uploads pass through once, so a cache would only hold memory. */
static const char tuning[] = "PRAGMA cache_size = -256; PRAGMA synchronous = EXTRA;";

typedef struct database {
    vk_recovery base;
    char *path; /* NULL for a temporary one. */
    int folder_lock;
    sqlite3 *handle;
} database;

static bool fail(const database *db, vk_error *err)
{
    int code = sqlite.sqlite3_errcode(db->handle);
    bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    return vk_fail(err, damaged ? VK_CORRUPT : VK_IO, "%s", sqlite.sqlite3_errmsg(db->handle));
}

static bool execute(database *db, const char *sql, vk_error *err)
{
    return sqlite.sqlite3_exec(db->handle, sql, NULL, NULL, NULL) == SQLITE_OK || fail(db, err);
}

/* Binds what `with` has. The first column goes to `rows` or `bytes`, if given. */
static bool run(database *db, const char *sql, vk_change with, vk_strings *rows, vk_buf *bytes,
                vk_error *err)
{
    sqlite3_stmt *statement = NULL;
    int result = sqlite.sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL);
    if (result != SQLITE_OK) return fail(db, err);
    if (with.key) sqlite.sqlite3_bind_text(statement, 1, with.key, -1, SQLITE_STATIC);
    if (with.value.size)
        sqlite.sqlite3_bind_blob(statement, 2, with.value.data, (int)with.value.size,
                                 SQLITE_STATIC);
    while ((result = sqlite.sqlite3_step(statement)) == SQLITE_ROW) {
        const char *value = (const char *)sqlite.sqlite3_column_text(statement, 0);
        if (rows) VK_PUSH(rows, vk_strdup(value ? value : ""));
        if (bytes) vk_buf_put(bytes, value, (size_t)sqlite.sqlite3_column_bytes(statement, 0));
    }
    bool ok = result == SQLITE_DONE || fail(db, err);
    sqlite.sqlite3_finalize(statement);
    return ok;
}

static bool connect_to(database *db, const char *path, vk_error *err)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    return sqlite_load(err) &&
           (sqlite.sqlite3_open_v2(path, &db->handle, flags, NULL) == SQLITE_OK || fail(db, err)) &&
           execute(db, tuning, err);
}

static void disconnect(database *db)
{
    if (db->handle) sqlite.sqlite3_close(db->handle);
    db->handle = NULL;
}

static vk_standing standing(vk_recovery *recovery, vk_error *err)
{
    (void)recovery, (void)err;
    return VK_LEADING;
}

static bool list(vk_recovery *recovery, vk_strings *keys, vk_error *err)
{
    database *db = (database *)recovery;
    return !db->handle ||
           run(db, "SELECT key FROM state ORDER BY key", (vk_change){0}, keys, NULL, err);
}

static bool read_value(vk_recovery *recovery, const char *key, vk_buf *value, vk_error *err)
{
    database *db = (database *)recovery;
    size_t before = value->size;
    if (db->handle &&
        !run(db, "SELECT value FROM state WHERE key = ?", (vk_change){key}, NULL, value, err))
        return false;
    return value->size > before || vk_fail(err, VK_CORRUPT, "the record %s is missing", key);
}

static bool write_changes(vk_recovery *recovery, const vk_change *changes, size_t count,
                          vk_error *err)
{
    database *db = (database *)recovery;
    if (!db->handle && !(connect_to(db, "", err) && execute(db, schema, err))) {
        disconnect(db);
        return false;
    }
    bool ok = execute(db, "BEGIN", err);
    for (size_t i = 0; ok && i < count; i++)
        ok = run(db,
                 changes[i].value.size ? "INSERT OR REPLACE INTO state VALUES (?, ?)"
                                       : "DELETE FROM state WHERE key = ?",
                 changes[i], NULL, NULL, err);
    if (ok && execute(db, "COMMIT", err)) return true;
    sqlite.sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

static void close_database(vk_recovery *recovery)
{
    database *db = (database *)recovery;
    disconnect(db);
    if (db->folder_lock >= 0) close(db->folder_lock);
    free(db->path);
    free(db);
}

static bool lock_folder(database *db, const char *folder, vk_error *err)
{
    if (!vk_make_folders(folder, 0700, err)) return false;
    db->folder_lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (db->folder_lock < 0) return vk_fail_errno(err, "cannot open %s", folder);
    /* Some network file systems cannot lock at all. */
    return flock(db->folder_lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           vk_fail(err, VK_EXISTS, "another master uses it; standby masters need ZOOKEEPER");
}

/* The file appears whole, so one that is empty has been damaged. */
static bool create(database *db, vk_error *err)
{
    char *draft = vk_format("%s.new", db->path);
    bool ok = vk_file_replace(draft, (vk_bytes){0}, 0600, err) && connect_to(db, draft, err) &&
              execute(db, schema, err);
    disconnect(db);
    if (ok && (rename(draft, db->path) != 0 || fsync(db->folder_lock) != 0))
        ok = vk_fail_errno(err, "cannot create it");
    free(draft);
    return ok;
}

static bool verify(database *db, vk_error *err)
{
    vk_strings said = {0};
    bool ok = run(db, "PRAGMA application_id", (vk_change){0}, &said, NULL, err) &&
              run(db, "PRAGMA user_version", (vk_change){0}, &said, NULL, err) &&
              run(db, "PRAGMA integrity_check(1)", (vk_change){0}, &said, NULL, err);
    if (ok && (said.count < 3 || strcmp(said.items[0], APPLICATION_ID) != 0))
        ok = vk_fail(err, VK_CORRUPT, "it is not a master's state");
    else if (ok && strcmp(said.items[1], SCHEMA_VERSION) != 0)
        ok = vk_fail(err, VK_UNSUPPORTED, "its schema has version %s, and this Vonk reads %s",
                     said.items[1], SCHEMA_VERSION);
    else if (ok && strcmp(said.items[2], "ok") != 0)
        ok = vk_fail(err, VK_CORRUPT, "it fails SQLite's integrity check");
    vk_strings_free(&said);
    return ok;
}

vk_recovery *vk_recovery_in_sqlite(const char *folder, vk_error *err)
{
    database *db = VK_NEW(database);
    db->folder_lock = -1;
    db->path = folder ? vk_format("%s/master.db", folder) : NULL;
    db->base = (vk_recovery){
        .name = folder ? db->path : "the master's temporary file",
        .is_durable = folder != NULL,
        .upload_limit = VK_GIB,
        .standing = standing,
        .list = list,
        .read = read_value,
        .write = write_changes,
        .close = close_database,
    };
    if (!folder ||
        (lock_folder(db, folder, err) && (access(db->path, F_OK) == 0 || create(db, err)) &&
         connect_to(db, db->path, err) && verify(db, err)))
        return &db->base;
    vk_error_wrap(err, err->code == VK_CORRUPT ? VK_DAMAGED_STATE : "cannot use %s", db->path);
    close_database(&db->base);
    return NULL;
}
