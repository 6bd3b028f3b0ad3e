/* The address at which executors reach the driver. */
#include "driver/context.h"

#include "base/text/url.h"

#include <stdio.h>
#include <unistd.h>

static bool route_towards(const char *address, vk_endpoint *local)
{
    vk_endpoint remote;
    vk_error ignored;
    if (vk_address_split(address, 1, &remote, &ignored) && !vk_host_is_loopback(remote.host))
        vk_route_to(vk_address_of(remote.host, remote.port).text, local);
    return !vk_host_is_loopback(local->host);
}

/* The address of this machine that faces the master, or failing that the one that its name has.
 * A master on loopback has its executors here too, unless they have networks of their own. */
static vk_endpoint own_endpoint(const char *master, const vk_manager *manager)
{
    vk_endpoint local = {"127.0.0.1"};
    char name[sizeof local.host] = "";
    vk_url url = vk_url_parse(master);
    const char *address = (const char *)url.authority.data;
    if (vk_url_is_http(address)) address = (const char *)vk_url_parse(address).authority.data;
    if (url.scheme.size) {
        snprintf(name, sizeof name, "%.*s", (int)strcspn(address, ",/"), address);
        if (route_towards(name, &local) || !manager->own_networks) return local;
    }
    gethostname(name, sizeof name - 1);
    /* Many machines map their own name to loopback; the default route then knows better. Nothing
     * is sent to this address, which is set aside for documentation. */
    if (!route_towards(name, &local)) route_towards("192.0.2.1", &local);
    return local;
}

static const char *first_given(const char *one, const char *other)
{
    return one && *one ? one : other && *other ? other : NULL;
}

static bool listen_on_tcp(vk_driver *driver, vk_error *err)
{
    const vk_conf *conf = &driver->app.given;
    const char *local_ip = getenv("SPARK_LOCAL_IP");
    const char *bind = first_given(vk_conf_text(conf, VK_SET_DRIVER_BIND_ADDRESS), local_ip);
    const char *name = first_given(vk_conf_text(conf, VK_SET_DRIVER_HOST),
                                   first_given(getenv("SPARK_LOCAL_HOSTNAME"), local_ip));
    vk_endpoint plain_bind, plain_name;
    if (name && !vk_host_read(name, &plain_name, err))
        return vk_error_wrap(err, "spark.driver.host, SPARK_LOCAL_HOSTNAME or SPARK_LOCAL_IP");
    if (bind && !vk_host_read(bind, &plain_bind, err))
        return vk_error_wrap(err, "spark.driver.bindAddress or SPARK_LOCAL_IP");
    if (name) name = plain_name.host;
    if (bind) bind = plain_bind.host;
    if (!name && bind && !vk_host_is_wildcard(bind)) name = bind;
    vk_endpoint own;
    if (!name || vk_host_is_wildcard(name)) {
        own = own_endpoint(driver->cluster.host.master, driver->app.manager);
        name = own.host;
    }
    int64_t port = VK_MIN(vk_conf_int(conf, VK_SET_DRIVER_PORT), INT32_MAX / 2);
    int64_t last = port ? port + vk_conf_int(conf, VK_SET_PORT_RETRIES) : 0;
    do {
        driver->peers.listener =
            vk_listen(&driver->engine.loop, vk_address_of(bind ? bind : name, (int)port).text,
                      &driver->app.key, vk_peers_accept, driver, err);
    } while (!driver->peers.listener && err->code == VK_EXISTS && port++ < last);
    if (!driver->peers.listener)
        return vk_error_wrap(err, "the driver cannot listen (see spark.driver.bindAddress)");

    driver->peers.address =
        vk_strdup(vk_address_of(name, vk_listener_port(driver->peers.listener)).text);
    vk_conf_set(&driver->app.conf, "spark.driver.host", name);
    vk_conf_set(&driver->app.conf, "spark.driver.port", strrchr(driver->peers.address, ':') + 1);
    return true;
}

static bool listen_for_executors(vk_driver *driver, vk_error *err)
{
    if (!driver->app.manager->same_machine) return listen_on_tcp(driver, err);
    vk_conf_set(&driver->app.conf, "spark.driver.host", "localhost");
    driver->peers.address = vk_format("%s/driver.sock", driver->app.scratch.path);
    driver->peers.listener =
        vk_listen(&driver->engine.loop, driver->peers.address, NULL, vk_peers_accept, driver, err);
    return driver->peers.listener != NULL;
}

static void on_doubt(void *user, const char *address)
{
    vk_driver *driver = user;
    if (vk_peers_server_is_gone(driver, address))
        vk_fetcher_give_up(driver->peers.fetcher, address);
}

bool vk_peers_listen(vk_driver *driver, vk_error *err)
{
    if (!listen_for_executors(driver, err)) return false;
    driver->peers.fetcher = vk_fetcher_new(&driver->engine.loop, &driver->app.key,
                                           &driver->app.given, on_doubt, driver);
    return true;
}
