/* Small XML documents as a tree: pool files, Hadoop's settings, S3's replies. Any thread.
 * Loads expat at first use. Text is UTF-8, whatever the document's encoding. Nothing outside the
 * document is ever read. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

enum { VK_XML_MAX_BYTES = 32 << 20, VK_XML_MAX_DEPTH = 64 };

/* An element. The root owns the whole tree. */
typedef struct vk_xml {
    const char *name;
    const char *text;              /* Its own characters, without those of its children. */
    const char *trimmed;           /* The same without white space around them. */
    const char *const *attributes; /* Name, value, name, value..., then NULL. */
    int line;
    struct vk_xml *children, *next;
} vk_xml;

/* Errors read "NAME:LINE: cause". */
vk_xml *vk_xml_parse(vk_bytes document, const char *name, vk_error *err);
void vk_xml_free(vk_xml *root);

/* These give NULL if there is no such thing, or if `element` is NULL. */
const vk_xml *vk_xml_child(const vk_xml *element, const char *name);
const vk_xml *vk_xml_sibling(const vk_xml *element);                    /* The next so named. */
const char *vk_xml_child_text(const vk_xml *element, const char *name); /* Trimmed. */
const char *vk_xml_attribute(const vk_xml *element, const char *name);

#define VK_XML_EACH(child, element, name) \
    for (const vk_xml *child = vk_xml_child(element, name); child; child = vk_xml_sibling(child))

/* Appends `text`, made safe for an element or an attribute. */
void vk_xml_escape(vk_buf *out, const char *text);
