/* What tells this build of the program from any other, since functions travel only by name. */
#include "api/handles.h"

#include "base/io/file.h"

#include <link.h>
#include <stdio.h>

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

/* The first object is the program itself. */
static int read_program_notes(struct dl_phdr_info *program, size_t size, void *out)
{
    (void)size;
    for (const ElfW(Phdr) *header = program->dlpi_phdr;
         header < program->dlpi_phdr + program->dlpi_phnum; header++) {
        vk_bytes notes = {(const uint8_t *)(program->dlpi_addr + header->p_vaddr), header->p_memsz};
        if (header->p_type == PT_NOTE)
            put_build_id(vk_cursor_over(notes), header->p_align == 8 ? 8 : 4, out);
    }
    return 1;
}

static char identity[96];

/* A program that was linked without a build id goes by the hash of its file. */
static void find_identity(void)
{
    vk_buf id = {0}, file = {0};
    vk_error unused;
    dl_iterate_phdr(read_program_notes, &id);
    if (!id.size && vk_file_read("/proc/self/exe", SIZE_MAX, &file, &unused))
        vk_buf_printf(&id, "%016llx", (unsigned long long)vk_hash_bytes(vk_buf_bytes(&file)));
    snprintf(identity, sizeof identity, "build %s", vk_buf_text(&id));
    vk_buf_free(&id);
    vk_buf_free(&file);
}

const char *vk_c_identity(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_identity);
    return identity;
}
