#include "base/os/user.h"

#include "base/memory/mem.h"

#include <pwd.h>
#include <unistd.h>

char *vk_account_name(void)
{
    struct passwd entry, *found = NULL;
    char room[4096];
    getpwuid_r(geteuid(), &entry, room, sizeof room, &found);
    return found ? vk_strdup(found->pw_name) : vk_format("%u", (unsigned)geteuid());
}

/* The environment comes first, because the user database can take milliseconds to load. */
char *vk_user_name(void)
{
    static const char *const variables[] = {"SPARK_USER", "USER", "LOGNAME"};
    for (size_t i = 0; i < VK_COUNT(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && *name) return vk_strdup(name);
    }
    return vk_account_name();
}
