/* Wordcount as one would write it without an engine: two threads each count half of the mapped
 * file in an open-addressed table, and one table is then added to the other.
 *
 *     bench_threaded_wordcount FILE */
#include "base/memory/map.h"
#include "base/os/clock.h"

#include <vonk/bytes.h>

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

typedef struct word_count {
    uint64_t hash;
    const char *word;
    uint32_t size, count;
} word_count;

typedef struct counter {
    vonk_bytes text;
    word_count *slots;
    size_t capacity, used;
    vk_arena words; /* Copies, which lie closer together than the originals. */
} counter;

static word_count *slot_of(const counter *self, const word_count *wanted)
{
    for (size_t at = wanted->hash;; at++) {
        word_count *slot = &self->slots[at & (self->capacity - 1)];
        if (!slot->count || (slot->hash == wanted->hash && slot->size == wanted->size &&
                             memcmp(slot->word, wanted->word, wanted->size) == 0))
            return slot;
    }
}

static void grow(counter *self)
{
    counter old = *self;
    self->capacity = old.capacity ? 2 * old.capacity : 1024;
    self->slots = VK_NEW_ARRAY(word_count, self->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].count) *slot_of(self, &old.slots[i]) = old.slots[i];
    free(old.slots);
}

static void add(counter *self, word_count more)
{
    if (2 * self->used >= self->capacity) grow(self);
    word_count *slot = slot_of(self, &more);
    if (slot->count) {
        slot->count += more.count;
    } else {
        *slot = more;
        slot->word = vk_arena_text(&self->words, more.word, more.size);
        self->used++;
    }
}

static void *count_words(void *user)
{
    counter self = *(counter *)user; /* A copy, so that the threads share no cache line. */
    for (vonk_bytes word; vonk_next_word(&self.text, &word);) {
        uint64_t hash = vk_hash_bytes((vk_bytes){(const uint8_t *)word.data, word.size});
        add(&self, (word_count){hash, word.data, (uint32_t)word.size, 1});
    }
    *(counter *)user = self;
    return NULL;
}

int main(int argc, char **argv)
{
    int64_t start = vk_steady_ns();
    int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0) return 2;
    size_t size = (size_t)file.st_size, middle = size / 2;
    const char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (text == MAP_FAILED) return 1;
    while (middle < size && text[middle] != '\n') middle++;

    counter halves[] = {{vonk_slice(text, middle)}, {vonk_slice(text + middle, size - middle)}};
    pthread_t other;
    pthread_create(&other, NULL, count_words, &halves[1]);
    count_words(&halves[0]);
    pthread_join(other, NULL);
    for (size_t i = 0; i < halves[1].capacity; i++)
        if (halves[1].slots[i].count) add(&halves[0], halves[1].slots[i]);

    uint32_t highest = 0;
    for (size_t i = 0; i < halves[0].capacity; i++)
        highest = VK_MAX(highest, halves[0].slots[i].count);
    printf("{\"name\": \"wordcount\", \"seconds\": %.5f, \"answer\": [%zu, %" PRIu32 ", 0]}\n",
           (double)(vk_steady_ns() - start) / 1e9, halves[0].used, highest);
    return 0;
}
