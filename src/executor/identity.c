#include "executor/identity.h"

#include "base/text/text.h"

/* The command comes first, since the kernel's answer has left a virtual environment's links. */
char *vk_program_path(const char *command, pid_t pid)
{
    if (*command == '/') return vk_strdup(command);
    char *link = vk_format("/proc/%d/exe", (int)pid), *path = realpath(link, NULL);
    free(link);
    return path ? path : vk_strdup(command);
}

bool vk_identity_check(const char *runners, const char *runners_program, const char *driver,
                       const char *driver_program, vk_error *err)
{
    if (strcmp(runners, driver) == 0) return true;
    return vk_fail(err, VK_UNSUPPORTED,
                   "the runners have %s, but the driver has %s: they run %s, and it runs %s%s",
                   runners, driver, runners_program, driver_program,
                   vk_starts_with(driver, "Python ")
                       ? "; set PYSPARK_PYTHON and PYSPARK_DRIVER_PYTHON to the same version"
                       : "");
}
