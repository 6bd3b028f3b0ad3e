/* What tells one build of a program or library from any other. */
#include "api/objects.h"

#include "base/io/file.h"
#include "fs/fs.h"

#include <pthread.h>
#include <stdio.h>

typedef struct build {
    char text[96];
} build;

static void put_build_id(vk_cursor notes, size_t alignment, vk_buf *out)
{
    while (notes.left) {
        ElfW(Nhdr) note;
        vk_read_into(&notes, &note, sizeof note);
        vk_bytes name = vk_read_raw(&notes, note.n_namesz);
        vk_read_raw(&notes, -(uintptr_t)notes.at % alignment);
        vk_bytes id = vk_read_raw(&notes, note.n_descsz);
        vk_read_raw(&notes, -(uintptr_t)notes.at % alignment);
        if (note.n_type != NT_GNU_BUILD_ID ||
            !vk_bytes_equal(name, (vk_bytes){(const uint8_t *)"GNU", 4}))
            continue;
        for (size_t i = 0; i < id.size; i++) vk_buf_printf(out, "%02x", id.data[i]);
    }
}

/* One that was linked without a build id goes by the hash of its file. */
static build build_of(const vk_object *object)
{
    vk_buf id = {0}, file = {0};
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        vk_bytes notes = {(const uint8_t *)(object->dlpi_addr + segment->p_vaddr),
                          segment->p_memsz};
        if (segment->p_type == PT_NOTE)
            put_build_id(vk_cursor_over(notes), segment->p_align == 8 ? 8 : 4, &id);
    }
    const char *path = vk_object_is_program(object) ? "/proc/self/exe" : object->dlpi_name;
    vk_error unused;
    if (!id.size && vk_file_read(path, SIZE_MAX, &file, &unused))
        vk_buf_printf(&id, "%016llx", (unsigned long long)vk_hash_bytes(vk_buf_bytes(&file)));
    build found;
    snprintf(found.text, sizeof found.text, "build %s", vk_buf_text(&id));
    vk_buf_free(&id);
    vk_buf_free(&file);
    return found;
}

static build program_build;

static void note_program(const vk_object *object, void *unused)
{
    (void)unused;
    if (vk_object_is_program(object)) program_build = build_of(object);
}

static void find_program_build(void)
{
    vk_each_user_object(note_program, NULL);
}

const char *vk_program_build(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_program_build);
    return program_build.text;
}

static void put_library(const vk_object *object, void *out)
{
    if (vk_object_is_program(object)) return;
    vk_buf_put_string(out, vk_fs_name(object->dlpi_name));
    vk_buf_put_string(out, build_of(object).text);
}

void vk_library_builds_put(vk_buf *out)
{
    vk_each_user_object(put_library, out);
}

typedef struct comparison {
    vk_bytes of_driver;
    vk_error *err;
} comparison;

/* Wherever it lies: here the system may have a copy of a library that was the user's there. */
static int refuse_if_other(vk_object *object, size_t size, void *user)
{
    (void)size;
    const comparison *self = user;
    for (vk_cursor in = vk_cursor_over(self->of_driver); in.left && !in.failed;) {
        const char *name = vk_read_string(&in), *wanted = vk_read_string(&in);
        if (strcmp(name, vk_fs_name(object->dlpi_name)) != 0) continue;
        build found = build_of(object);
        if (strcmp(found.text, wanted) != 0)
            return !vk_fail(self->err, VK_UNSUPPORTED,
                            "the runners loaded %s, which is %s, but the driver has %s; ship the "
                            "driver's copy with --files",
                            object->dlpi_name, found.text, wanted);
    }
    return 0;
}

bool vk_library_builds_check(vk_bytes of_driver, vk_error *err)
{
    return dl_iterate_phdr(refuse_if_other, &(comparison){of_driver, err}) == 0;
}
