/* Sending a driver's local files to the master, so that no shared file system is needed. */
#pragma once

#include "cluster/standalone/session.h"

/* Uploads the plan's program and the entries of its lists of files that are local, folders
 * included, and renames them in the plan to what they are called in the driver's folder. */
bool vk_upload_files(vk_session *session, vk_driver_plan *plan, vk_error *err);
