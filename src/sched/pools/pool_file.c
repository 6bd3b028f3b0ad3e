/* fairscheduler.xml (FAIR-7). */
#include "base/text/text.h"
#include "base/text/xml.h"
#include "sched/config.h"

#include <strings.h>

struct reading {
    const char *path;
    vk_strings *warnings;
    vk_pool_spec pool;
};

static void warn_of_value(const struct reading *reading, const vk_xml *element,
                          const char *expected, const char *fallback)
{
    VK_PUSH(reading->warnings, vk_format("%s:%d: the %s of pool %s is \"%s\", not %s; using %s",
                                         reading->path, element->line, element->name,
                                         reading->pool.name, element->trimmed, expected, fallback));
}

static uint32_t read_count(const struct reading *reading, const vk_xml *element, uint32_t least)
{
    int64_t count;
    if (vk_parse_int(element->trimmed, &count) && count >= least && count <= INT32_MAX)
        return (uint32_t)count;
    warn_of_value(reading, element, least ? "a whole number above 0" : "a whole number",
                  least ? "1" : "0");
    return least;
}

static vk_pool_mode read_mode(const struct reading *reading, const vk_xml *element)
{
    if (strcasecmp(element->trimmed, "FAIR") == 0) return VK_FAIR;
    if (strcasecmp(element->trimmed, "FIFO") != 0)
        warn_of_value(reading, element, "FIFO or FAIR", "FIFO");
    return VK_FIFO;
}

static void warn_of_element(const struct reading *reading, const vk_xml *element)
{
    VK_PUSH(reading->warnings, vk_format("%s:%d: <%s> has no meaning here and is ignored",
                                         reading->path, element->line, element->name));
}

static void read_pool(struct reading *reading, const vk_xml *pool)
{
    for (const char *const *attribute = pool->attributes; *attribute; attribute += 2)
        if (strcmp(*attribute, "name") != 0)
            VK_PUSH(reading->warnings,
                    vk_format("%s:%d: the attribute %s of pool %s is ignored; its settings are "
                              "elements, such as <weight>2</weight>",
                              reading->path, pool->line, *attribute, reading->pool.name));
    for (const vk_xml *child = pool->children; child; child = child->next) {
        if (strcasecmp(child->name, "schedulingMode") == 0)
            reading->pool.mode = read_mode(reading, child);
        else if (strcasecmp(child->name, "minShare") == 0)
            reading->pool.min_share = read_count(reading, child, 0);
        else if (strcasecmp(child->name, "weight") == 0)
            reading->pool.weight = read_count(reading, child, 1);
        else
            warn_of_element(reading, child);
    }
}

static bool read_pools(vk_sched_config *config, struct reading *reading, const vk_xml *root,
                       vk_strmap *seen, vk_error *err)
{
    if (strcasecmp(root->name, "allocations") != 0)
        return vk_fail(err, VK_INVALID, "%s:%d: a pool file holds <allocations>, not <%s>",
                       reading->path, root->line, root->name);
    for (vk_xml *pool = root->children; pool; pool = pool->next) {
        if (strcasecmp(pool->name, "pool") != 0) {
            warn_of_element(reading, pool);
            continue;
        }
        const char *name = vk_xml_attribute(pool, "name");
        if (!name || !*name)
            return vk_fail(err, VK_INVALID, "%s:%d: this <pool> has no name", reading->path,
                           pool->line);
        const vk_xml *earlier = vk_strmap_put(seen, name, pool);
        if (earlier)
            return vk_fail(err, VK_INVALID, "%s:%d: the pool %s is already defined on line %d",
                           reading->path, pool->line, name, earlier->line);
        reading->pool = (vk_pool_spec){vk_strdup(name), VK_FIFO, 0, 1};
        read_pool(reading, pool);
        VK_PUSH(&config->pools, reading->pool);
    }
    return true;
}

bool vk_sched_config_read_pools(vk_sched_config *config, const char *path, vk_bytes xml,
                                vk_strings *warnings, vk_error *err)
{
    vk_xml *root = vk_xml_parse(xml, path, err);
    if (!root) return false;
    struct reading reading = {path, warnings};
    vk_strmap seen = {0};
    config->has_pool_file = true;
    bool ok = read_pools(config, &reading, root, &seen, err);
    vk_strmap_free(&seen);
    vk_xml_free(root);
    return ok;
}
