#include "base/conf/advice.h"

#include "base/log.h"
#include "base/text/glob.h"
#include "base/text/spelling.h"
#include "base/text/text.h"

enum { SERVERS = VK_FOR_APPLICATION | VK_FOR_DAEMON | VK_FOR_HISTORY };

const vk_lacking_setting vk_lacking_settings[] = {
#include "base/settings/lacking.inc"
    {0},
};

/* Spark's, and of no consequence here. They are common, and so get a "did you mean" too. */
static const char *const jvm_keys[] = {
    "spark.driver.extraClassPath",
    "spark.driver.extraJavaOptions",
    "spark.executor.extraClassPath",
    "spark.executor.extraJavaOptions",
    "spark.jars",
    "spark.jars.packages",
    "spark.kryoserializer.buffer",
    "spark.kryoserializer.buffer.max",
    "spark.kryoserializer.buffer.mb",
    "spark.memory.offHeap.enabled",
    "spark.memory.offHeap.size",
    "spark.rdd.compress",
    "spark.serializer",
    "spark.sql.shuffle.partitions",
    "spark.yarn.jars",
};

/* Genuine keys that are only a slip away from a setting. */
static const char lookalikes[] = "spark.{app.id,executor.id,executor.port,executor.uri,home,"
                                 "master.rest.host}";

/* Settings that wait for a switch. */
static const struct {
    const char *keys;
    vk_setting_id needs;
} dependants[] = {
    {"spark.dynamicAllocation.*", VK_SET_DYNAMIC},
    {"spark.eventLog.*", VK_SET_EVENT_LOG},
    {"spark.python.profile.dump", VK_SET_PROFILE},
    {"spark.speculation.*", VK_SET_SPECULATION},
    {"spark.storage.decommission.*", VK_SET_DECOMMISSION},
};

#define MANAGERS "k8s:*,mesos:*,slurm,yarn"
#define CLUSTERS "local-cluster\\[*],spark:*," MANAGERS

/* Settings that only some masters heed. The first row that covers a key decides. */
static const struct {
    const char *keys, *masters;
} particular[] = {
    {"spark.yarn.queue", "{slurm,yarn}"},
    {"{spark,vonk}.yarn.*", "yarn"},
    {"{spark,vonk}.mesos.*", "mesos:*"},
    {"spark.kubernetes.*", "k8s:*"},
    {"vonk.slurm.*", "slurm"},
    {"vonk.localCluster.*", "local-cluster\\[*]"},
    {"spark.standalone.submit.*", "spark:*"},
    {"vonk.cluster.{command,refusalTimeout}", "{" MANAGERS "}"},
    {"spark.executor.{failuresValidityInterval,maxNumFailures}", "{" MANAGERS "}"},
    {"spark.driver.{memoryOverhead*,minMemoryOverhead}", "{" MANAGERS "}"},
    {"spark.driver.{cores,supervise}", "{spark:*," MANAGERS "}"},
    {"spark.executor.{cores,instances,memoryOverhead*,minMemoryOverhead}", "{" CLUSTERS "}"},
    {"spark.{cores.max,dynamicAllocation.*,locality.*,shuffle.service.*,speculation*}",
     "{" CLUSTERS "}"},
};

static const char for_servers[] =
    "{spark.deploy.*,vonk.deploy.*,spark.history.*,vonk.history.*,spark.worker.cleanup.*,"
    "spark.worker.timeout,spark.worker.ui.port,spark.master.ui.port}";

typedef struct advice {
    char *text; /* To follow the key. NULL if the setting works. */
    bool urgent;
} advice;

static bool is_key(const char *key, vk_setting_id id)
{
    return strcmp(key, vk_settings[id].key) == 0;
}

static bool is_flag(const char *value, bool wanted)
{
    vk_setting flag = {.key = "", .type = VK_TYPE_BOOL, .rule = ""};
    vk_setting_value parsed;
    vk_error not_a_flag;
    return value && vk_setting_parse(&flag, value, &parsed, &not_a_flag) &&
           (parsed.whole != 0) == wanted;
}

bool vk_conf_wants_https(const vk_conf *conf, const char *server)
{
    char *key = vk_format("spark.ssl.%s.enabled", server);
    const char *own = vk_conf_get(conf, key);
    free(key);
    return is_flag(own ? own : vk_conf_get(conf, "spark.ssl.enabled"), true);
}

static const char *nearest_key(const char *key)
{
    vk_spelling spelling = {.word = key};
    for (size_t i = 0; i < VK_SETTING_COUNT; i++) vk_spelling_offer(&spelling, vk_settings[i].key);
    for (size_t i = 0; i < VK_COUNT(jvm_keys); i++) vk_spelling_offer(&spelling, jvm_keys[i]);
    bool genuine = vk_glob_matches(lookalikes, key) ||
                   (spelling.nearest && strcmp(spelling.nearest, key) == 0);
    return genuine ? NULL : spelling.nearest;
}

static advice on_unknown(const char *key, const char *value, vk_audience audience)
{
    for (const vk_lacking_setting *row = vk_lacking_settings; row->key; row++)
        if (vk_glob_matches(row->key, key))
            return (advice){vk_format("has no effect. %s", row->reason),
                            (row->audiences & audience) && *value && !is_flag(value, false)};
    const char *nearest = nearest_key(key);
    if (nearest) return (advice){vk_format("is not a setting; did you mean %s?", nearest), true};
    if (vk_starts_with(key, "vonk."))
        return (advice){vk_strdup("is not a setting; `vonk settings` lists them"), true};
    /* The JVM's, SQL's, or the program's own. Spark's Hadoop keys may reach YARN's client. */
    if (vk_starts_with(key, "spark.hadoop.")) return (advice){0};
    return (advice){vk_strdup("means nothing to Vonk; only the program can read it"), false};
}

static advice under_master(const vk_conf *conf, const char *key)
{
    const char *master = vk_conf_text(conf, VK_SET_MASTER);
    bool local = vk_glob_matches("{local,local\\[*]}", master);
    if (local && is_key(key, VK_SET_TASK_MAX_FAILURES))
        return (advice){
            vk_strdup("has no effect under a local master; local[N,F] allows F attempts"),
            !strchr(master, ',') && vk_conf_int(conf, VK_SET_TASK_MAX_FAILURES) > 1};
    if (is_key(key, VK_SET_SHUFFLE_SERVICE) && vk_glob_matches("{" MANAGERS "}", master))
        return (advice){vk_strdup("has no effect: only a standalone cluster has the service, so "
                                  "dynamic allocation keeps the executors that hold map outputs"),
                        vk_conf_bool(conf, VK_SET_SHUFFLE_SERVICE)};
    for (size_t i = 0; i < VK_COUNT(particular); i++) {
        if (!vk_glob_matches(particular[i].keys, key)) continue;
        if (vk_glob_matches(particular[i].masters, master)) break;
        return (advice){vk_format("has no effect under %s master", local ? "a local" : "this"),
                        false};
    }
    return (advice){0};
}

static advice on_application_setting(const vk_conf *conf, const char *key)
{
    if (vk_glob_matches(for_servers, key))
        return (advice){vk_strdup("is for a master, a worker or the history server"), false};
    for (size_t i = 0; i < VK_COUNT(dependants); i++) {
        vk_setting_id needed = dependants[i].needs;
        if (vk_glob_matches(dependants[i].keys, key) && !is_key(key, needed) &&
            !vk_conf_bool(conf, needed))
            return (advice){vk_format("has no effect without %s=true", vk_settings[needed].key),
                            false};
    }
    if (is_key(key, VK_SET_ALLOCATION_FILE) && !vk_conf_int(conf, VK_SET_SCHEDULER_MODE))
        return (advice){vk_strdup("has no effect without spark.scheduler.mode=FAIR"),
                        !vk_conf_has(conf, VK_SET_SCHEDULER_MODE)};
    return under_master(conf, key);
}

static advice advise(const vk_conf *conf, const char *key, vk_audience audience)
{
    const vk_setting *renamed = vk_setting_formerly(key);
    if (renamed) key = renamed->key;
    if (!vk_setting_covering(key)) return on_unknown(key, vk_conf_get(conf, key), audience);
    return audience == VK_FOR_APPLICATION ? on_application_setting(conf, key) : (advice){0};
}

char *vk_advice_on(const vk_conf *conf, const char *key, vk_audience audience)
{
    return advise(conf, key, audience).text;
}

void vk_apply_log_level(const vk_conf *conf)
{
    const char *name = vk_conf_text(conf, VK_SET_LOG_LEVEL);
    vk_log_level level;
    if (name && vk_log_level_named(name, &level)) vk_log_set_level(level);
}

static void adopt_former_names(vk_conf *conf)
{
    vk_conf renamed = {0};
    VK_STRMAP_EACH (entry, &conf->entries) {
        const vk_setting *now = vk_setting_formerly(entry->key);
        if (now && !vk_conf_get(conf, now->key)) vk_conf_set(&renamed, now->key, entry->value);
    }
    vk_conf_merge(conf, &renamed);
    vk_conf_free(&renamed);
}

bool vk_conf_settle(vk_conf *conf, vk_audience audience, vk_error *err)
{
    adopt_former_names(conf);
    if (!vk_conf_validate(conf, err)) return false;
    if (audience == VK_FOR_APPLICATION &&
        is_flag(vk_conf_get(conf, "spark.io.encryption.enabled"), true))
        return vk_fail(err, VK_UNSUPPORTED,
                       "spark.io.encryption.enabled is true, but Vonk does not encrypt scratch "
                       "files: put spark.local.dir on an encrypted disk, and set it to false");
    if (audience == VK_FOR_APPLICATION) vk_apply_log_level(conf);
    VK_STRMAP_EACH (entry, &conf->entries) {
        advice found = advise(conf, entry->key, audience);
        if (found.text && (found.urgent || audience == VK_FOR_APPLICATION))
            vk_log(found.urgent ? VK_LOG_WARN : VK_LOG_INFO, "%s %s", entry->key, found.text);
        free(found.text);
    }
    return true;
}
