/* Intrusive doubly linked lists. A zeroed list is empty, and lists may be moved. */
#pragma once

#include "base/core.h"

typedef struct vk_link {
    struct vk_link *previous;
    struct vk_link *next;
} vk_link;

typedef struct vk_list {
    vk_link *first;
    vk_link *last;
    size_t count;
} vk_list;

/* Puts `link` before `next`, or last if `next` is NULL. */
static inline void vk_list_insert(vk_list *list, vk_link *link, vk_link *next)
{
    *link = (vk_link){next ? next->previous : list->last, next};
    *(link->previous ? &link->previous->next : &list->first) = link;
    *(next ? &next->previous : &list->last) = link;
    list->count++;
}

static inline void vk_list_append(vk_list *list, vk_link *link)
{
    vk_list_insert(list, link, NULL);
}

static inline void vk_list_remove(vk_list *list, vk_link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (vk_link){0};
    list->count--;
}

/* True if `link`, which is in this list or in none, is in it. */
static inline bool vk_list_holds(const vk_list *list, const vk_link *link)
{
    return link->previous || list->first == link;
}

static inline void *vk_link_owner(vk_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The item that holds `link`, or NULL for NULL. */
#define VK_LIST_ITEM(link, type, member) ((type *)vk_link_owner(link, offsetof(type, member)))

/* The body may remove or free `item`, but no other. */
#define VK_LIST_EACH(item, list, type, member)                                        \
    for (type *item = VK_LIST_ITEM((list)->first, type, member), *item##_next = NULL; \
         item && (item##_next = VK_LIST_ITEM(item->member.next, type, member), true); \
         item = item##_next)
