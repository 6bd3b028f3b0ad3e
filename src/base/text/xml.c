#include "base/text/xml.h"

#include "base/os/dynlib.h"
#include "base/text/text.h"

#include <ctype.h>
#include <expat.h>

#define EXPAT_FUNCTIONS(X)         \
    X(XML_ParserCreate)            \
    X(XML_ParserFree)              \
    X(XML_SetUserData)             \
    X(XML_SetElementHandler)       \
    X(XML_SetCharacterDataHandler) \
    X(XML_SetEntityDeclHandler)    \
    X(XML_Parse)                   \
    X(XML_StopParser)              \
    X(XML_GetErrorCode)            \
    X(XML_ErrorString)             \
    X(XML_GetCurrentLineNumber)
VK_DYNLIB(expat, "libexpat.so.1", EXPAT_FUNCTIONS);

typedef struct tree {
    vk_xml root;
    vk_arena arena;
} tree;

typedef struct open_element {
    vk_xml *element, *last_child;
    size_t text_start;
} open_element;

typedef struct builder {
    XML_Parser parser;
    tree *tree;
    open_element open[VK_XML_MAX_DEPTH];
    size_t depth;
    vk_buf text; /* Of every open element, the innermost last. */
    const char *refusal;
    int skipped_lines;
} builder;

static int current_line(const builder *self)
{
    return self->skipped_lines + (int)expat.XML_GetCurrentLineNumber(self->parser);
}

/* XML allows nothing before its declaration, but people leave blank lines there. */
static vk_bytes skip_blanks(builder *self, vk_bytes document)
{
    size_t start = document.size >= 3 && memcmp(document.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    size_t end = start;
    int lines = 0;
    for (; end < document.size && isspace(document.data[end]); end++)
        lines += document.data[end] == '\n';
    if (end == start || end == document.size || document.data[end] != '<') return document;
    self->skipped_lines = lines;
    return (vk_bytes){document.data + end, document.size - end};
}

static void refuse(builder *self, const char *why)
{
    self->refusal = why;
    expat.XML_StopParser(self->parser, XML_FALSE);
}

static const char *keep(builder *self, vk_bytes text)
{
    return text.size ? vk_arena_text(&self->tree->arena, (const char *)text.data, text.size) : "";
}

static const char *const *keep_attributes(builder *self, const char **attributes)
{
    size_t count = 0;
    while (attributes[count]) count++;
    const char **kept = vk_arena_alloc(&self->tree->arena, (count + 1) * sizeof *kept);
    for (size_t i = 0; i < count; i++) kept[i] = keep(self, vk_bytes_of(attributes[i]));
    kept[count] = NULL;
    return kept;
}

static void on_start(void *user, const char *name, const char **attributes)
{
    builder *self = user;
    if (self->depth == VK_XML_MAX_DEPTH) refuse(self, "elements are nested more than 64 deep");
    if (self->refusal) return;
    vk_xml *element = &self->tree->root;
    if (self->depth) {
        open_element *parent = &self->open[self->depth - 1];
        element = vk_arena_alloc(&self->tree->arena, sizeof *element);
        *(parent->last_child ? &parent->last_child->next : &parent->element->children) = element;
        parent->last_child = element;
    }
    *element = (vk_xml){.name = keep(self, vk_bytes_of(name)),
                        .attributes = keep_attributes(self, attributes),
                        .line = current_line(self)};
    self->open[self->depth++] = (open_element){element, NULL, self->text.size};
}

static void on_end(void *user, const char *name)
{
    (void)name;
    builder *self = user;
    if (self->refusal) return;
    const open_element *open = &self->open[--self->depth];
    vk_bytes text = vk_bytes_of(vk_buf_text(&self->text) + open->text_start);
    vk_bytes trimmed = vk_trim(text);
    open->element->text = keep(self, text);
    open->element->trimmed = trimmed.size == text.size ? open->element->text : keep(self, trimmed);
    self->text.size = open->text_start;
}

static void on_text(void *user, const char *text, int size)
{
    vk_buf_put(&((builder *)user)->text, text, (size_t)size);
}

/* Entities are how a small document grows huge, or names other files. */
static void on_entity(void *user, const char *name, int is_parameter, const char *value, int size,
                      const char *base, const char *system, const char *public, const char *kind)
{
    (void)name, (void)is_parameter, (void)value, (void)size;
    (void)base, (void)system, (void)public, (void)kind;
    refuse(user, "entity declarations are not supported");
}

vk_xml *vk_xml_parse(vk_bytes document, const char *name, vk_error *err)
{
    if (document.size > VK_XML_MAX_BYTES) {
        vk_fail(err, VK_LIMIT, "%s is larger than %s", name, vk_show_size(VK_XML_MAX_BYTES).text);
        return NULL;
    }
    if (!expat_load(err)) return NULL;
    builder self = {.parser = expat.XML_ParserCreate(NULL), .tree = VK_NEW(tree)};
    VK_ASSERT(self.parser);
    expat.XML_SetUserData(self.parser, &self);
    expat.XML_SetElementHandler(self.parser, on_start, on_end);
    expat.XML_SetCharacterDataHandler(self.parser, on_text);
    expat.XML_SetEntityDeclHandler(self.parser, on_entity);
    vk_xml *root = &self.tree->root;
    document = skip_blanks(&self, document);
    if (expat.XML_Parse(self.parser, (const char *)document.data, (int)document.size, XML_TRUE) !=
        XML_STATUS_OK) {
        vk_fail(err, self.refusal ? VK_LIMIT : VK_INVALID, "%s:%d: %s", name, current_line(&self),
                self.refusal ? self.refusal
                             : expat.XML_ErrorString(expat.XML_GetErrorCode(self.parser)));
        vk_xml_free(root);
        root = NULL;
    }
    expat.XML_ParserFree(self.parser);
    vk_buf_free(&self.text);
    return root;
}

void vk_xml_free(vk_xml *root)
{
    if (!root) return;
    tree *whole = VK_CONTAINER(root, tree, root);
    vk_arena_free(&whole->arena);
    free(whole);
}

static const vk_xml *first_named(const vk_xml *element, const char *name)
{
    while (element && strcmp(element->name, name) != 0) element = element->next;
    return element;
}

const vk_xml *vk_xml_child(const vk_xml *element, const char *name)
{
    return element ? first_named(element->children, name) : NULL;
}

const vk_xml *vk_xml_sibling(const vk_xml *element)
{
    return element ? first_named(element->next, element->name) : NULL;
}

const char *vk_xml_child_text(const vk_xml *element, const char *name)
{
    const vk_xml *child = vk_xml_child(element, name);
    return child ? child->trimmed : NULL;
}

const char *vk_xml_attribute(const vk_xml *element, const char *name)
{
    if (!element) return NULL;
    for (const char *const *pair = element->attributes; *pair; pair += 2)
        if (strcmp(pair[0], name) == 0) return pair[1];
    return NULL;
}

void vk_xml_escape(vk_buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'\r\n\t", *text))
            vk_buf_printf(out, "&#%d;", *text);
        else
            vk_buf_put_u8(out, (uint8_t)*text);
    }
}
