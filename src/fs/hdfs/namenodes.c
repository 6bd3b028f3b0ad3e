/* From a path to the web addresses of its NameNodes. */
#include "fs/hdfs/webhdfs.h"

#include "base/text/text.h"
#include "fs/hadoop_conf.h"

#include <strings.h>

#define RPC_ADDRESS VK_HADOOP_PREFIX "dfs.namenode.rpc-address."

/* Without any port. The caller frees it. */
static char *host_of(const char *address)
{
    return vk_text_of(vk_url_parse(address).host);
}

static const char *usual_address(const char *scheme)
{
    return strcmp(scheme, "https") == 0 ? "0.0.0.0:9871" : "0.0.0.0:9870";
}

static void add_server(vk_strings *servers, const char *scheme, const char *address,
                       const char *host)
{
    bool any_host = vk_starts_with(address, "0.0.0.0:");
    VK_PUSH(servers, vk_format("%s://%s%s", scheme, any_host ? host : "",
                               address + (any_host ? strlen("0.0.0.0") : 0)));
}

static void add_name_service(vk_strings *servers, const vk_conf *conf, const char *scheme,
                             const char *service)
{
    const char *listed = vk_hadoop_get(conf, "dfs.ha.namenodes.%s", service);
    const char *single = vk_hadoop_get(conf, "dfs.namenode.%s-address.%s", scheme, service);
    vk_strings nodes = {0};
    if (listed) vk_split(listed, ',', &nodes);
    VK_EACH (node, &nodes) {
        const char *web =
            vk_hadoop_get(conf, "dfs.namenode.%s-address.%s.%s", scheme, service, *node);
        const char *rpc = vk_hadoop_get(conf, "dfs.namenode.rpc-address.%s.%s", service, *node);
        if (!web && !rpc) continue;
        char *host = host_of(rpc ? rpc : web);
        add_server(servers, scheme, web ? web : usual_address(scheme), host);
        free(host);
    }
    if (!listed && single) add_server(servers, scheme, single, service);
    vk_strings_free(&nodes);
}

/* The setting describes the default file system. A path on another host is another cluster's. */
static bool is_described_by(const vk_conf *conf, const char *address, const char *authority)
{
    const char *home = vk_conf_text(conf, VK_SET_DEFAULT_FS);
    if (vk_store_of(home) != &vk_hdfs_store) return true;
    char *own = vk_path_authority(home), *own_host = host_of(own);
    char *named = host_of(address), *host = host_of(authority);
    bool same = strcasecmp(host, own_host) == 0 || strcasecmp(host, named) == 0 ||
                strcmp(named, "0.0.0.0") == 0;
    free(own);
    free(own_host);
    free(named);
    free(host);
    return same;
}

/* One NameNode of several may be named by its own address. */
static const char *web_address_of(const vk_conf *conf, const char *scheme, const char *rpc_address)
{
    VK_STRMAP_EACH (entry, &conf->entries)
        if (vk_starts_with(entry->key, RPC_ADDRESS) && strcasecmp(entry->value, rpc_address) == 0)
            return vk_hadoop_get(conf, "dfs.namenode.%s-address.%s", scheme,
                                 entry->key + strlen(RPC_ADDRESS));
    const char *set = strcmp(scheme, "http") == 0
                          ? vk_conf_text(conf, VK_SET_HDFS_HTTP_ADDRESS)
                          : vk_hadoop_get(conf, "dfs.namenode.https-address");
    return set && is_described_by(conf, set, rpc_address) ? set : NULL;
}

void vk_webhdfs_find_namenodes(const vk_conf *conf, const char *path, vk_strings *servers)
{
    const char *policy = vk_hadoop_get(conf, "dfs.http.policy");
    bool by_rpc_address = vk_starts_with(path, "hdfs:");
    bool tls = by_rpc_address ? policy && strcasecmp(policy, "HTTPS_ONLY") == 0
                              : vk_starts_with(path, "swebhdfs:");
    const char *scheme = tls ? "https" : "http";
    char *authority = vk_path_authority(path), *host = host_of(authority);
    add_name_service(servers, conf, scheme, authority);
    const char *address = by_rpc_address                 ? web_address_of(conf, scheme, authority)
                          : strcmp(authority, host) != 0 ? authority
                                                         : NULL;
    if (!servers->count)
        add_server(servers, scheme, address ? address : usual_address(scheme), host);
    free(authority);
    free(host);
}
