#include "api/handles.h"

struct vonk_error {
    vonk_code code;
    char *message;
};

static vonk_error *make(vonk_code code, char *message)
{
    vonk_error *error = vk_alloc(sizeof *error);
    *error = (vonk_error){code, message};
    return error;
}

static vonk_code public_code(vk_code code)
{
    switch (code) {
    case VK_INVALID:
    case VK_UNSUPPORTED: return VONK_INVALID;
    case VK_NOT_FOUND: return VONK_NOT_FOUND;
    case VK_EXISTS: return VONK_EXISTS;
    case VK_LIMIT: return VONK_LIMIT;
    case VK_CANCELLED: return VONK_CANCELLED;
    case VK_USER:
    case VK_FETCH:
    case VK_JOB: return VONK_JOB_FAILED;
    case VK_OK:
    case VK_DENIED:
    case VK_IO:
    case VK_CORRUPT:
    case VK_TIMEOUT: break;
    }
    return VONK_SYSTEM;
}

vonk_error *vk_error_export(const char *function, const vk_error *err)
{
    return make(public_code(err->code), vk_format("%s: %s", function, err->message));
}

vonk_error *vk_error_of_job(const vk_job *job)
{
    vk_error err;
    return vk_job_succeeded(job, &err)
               ? NULL
               : make(public_code(err.code), vk_strdup(vk_job_failure(job)));
}

vonk_error *vk_error_null(const char *function, const char *argument)
{
    return make(VONK_INVALID, vk_format("%s: %s is NULL", function, argument));
}

vonk_error *vk_error_copy(const vonk_error *error)
{
    return error ? make(error->code, vk_strdup(error->message)) : NULL;
}

vonk_code vonk_error_code(const vonk_error *error)
{
    return error ? error->code : VONK_OK;
}

const char *vonk_error_message(const vonk_error *error)
{
    return error ? error->message : "";
}

void vonk_error_free(vonk_error *error)
{
    if (error) free(error->message);
    free(error);
}
