/* A running application's web server: its pages, its API, and the routes that reach the engine. */
#pragma once

#include "status/live.h"

typedef struct vk_driver_ui vk_driver_ui;

/* Borrows `live` and `conf`. Requests are served on threads of its own. */
vk_driver_ui *vk_driver_ui_open(vk_live *live, const vk_conf *conf, const vk_live_options *options,
                                vk_error *err);
const char *vk_driver_ui_address(const vk_driver_ui *ui);
void vk_driver_ui_close(vk_driver_ui *ui); /* Waits for requests in hand. Accepts NULL. */
