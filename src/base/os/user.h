/* Who runs this process. Any thread. The caller frees the names. */
#pragma once

char *vk_account_name(void); /* Or its number, if it has no name. */
/* What an application goes by: SPARK_USER, or else the login name. */
char *vk_user_name(void);
