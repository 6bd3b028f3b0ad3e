/* The reference wordcount and sort, and empty tasks, through the C API. Each prints a JSON line.
 *
 *     bench_workloads DATA NAME...      wordcount, sort or tasks, timed without start-up
 *     bench_workloads DATA sort-to DIR  sorts the lines into a new folder */
#include "base/memory/mem.h"
#include "base/os/clock.h"

#include <vonk/vonk.h>

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

enum { PARTITIONS = 8, KEY_SIZE = 16, EMPTY_TASKS = 500000 };

static vonk_context *context;
static const char *data;

static void check(vonk_error *error)
{
    if (!error) return;
    fprintf(stderr, "%s\n", vonk_error_message(error));
    exit(1);
}

static vonk_rdd *lines_of(const char *name)
{
    char *path = vk_format("%s/%s", data, name);
    vonk_rdd *lines = vonk_text_file(context, path, PARTITIONS);
    free(path);
    return lines;
}

static void split_words(vonk_call *call, vonk_record line)
{
    for (vonk_bytes word; vonk_next_word(&line.value, &word);) vonk_emit(call, word, vonk_i64(1));
}
VONK_REGISTER(map, split_words);

/* How many words differ, and the highest count. */
static bool tally_word(void *user, vonk_record counted)
{
    int64_t *answer = user;
    answer[0]++;
    answer[1] = VK_MAX(answer[1], vonk_to_i64(counted.value));
    return true;
}

static void wordcount(int64_t answer[3])
{
    vonk_rdd *words = vonk_flat_map(lines_of("text"), VONK_FN(split_words));
    vonk_records *counts;
    check(vonk_collect(vonk_reduce_by_key(words, VONK_SUM_I64, 0), &counts));
    for (size_t i = 0; i < vonk_records_count(counts); i++)
        tally_word(answer, vonk_records_at(counts, i));
    vonk_records_free(counts);
}

static void cut_key(vonk_call *call, vonk_record line)
{
    vonk_bytes rest = vonk_slice(line.value.data + KEY_SIZE + 1, line.value.size - KEY_SIZE - 1);
    vonk_emit(call, vonk_slice(line.value.data, KEY_SIZE), rest);
}
VONK_REGISTER(map, cut_key);

/* The records, the places where they are out of order, and the sum of the keys' checksums. */
static void digest_order(vonk_call *call)
{
    int64_t digest[3] = {0};
    char last[KEY_SIZE] = {0};
    for (vonk_record record; vonk_next(call, &record); digest[0]++) {
        digest[1] += memcmp(record.key.data, last, KEY_SIZE) < 0;
        digest[2] += (int64_t)crc32(0, (const Bytef *)record.key.data, KEY_SIZE);
        VONK_LOAD(record.key, last);
    }
    vonk_emit(call, VONK_EMPTY, VONK_BYTES_OF(digest));
}
VONK_REGISTER(partition, digest_order);

static vonk_rdd *sorted_records(void)
{
    return vonk_sort_by_key(vonk_map(lines_of("records"), VONK_FN(cut_key)), VONK_KEY_BYTES,
                            VONK_ASCENDING, 0);
}

static void sort(int64_t answer[3])
{
    vonk_records *digests;
    check(vonk_collect(vonk_map_partitions(sorted_records(), VONK_FN(digest_order)), &digests));
    for (size_t i = 0; i < vonk_records_count(digests); i++) {
        int64_t digest[3];
        VONK_LOAD(vonk_records_at(digests, i).value, digest);
        for (int column = 0; column < 3; column++) answer[column] += digest[column];
    }
    vonk_records_free(digests);
}

static void tasks(int64_t answer[3])
{
    uint64_t count;
    check(vonk_count(vonk_range(context, 0, EMPTY_TASKS, 1, EMPTY_TASKS), &count));
    answer[0] = (int64_t)count;
}

static void report(const char *name)
{
    int64_t answer[3] = {0}, start = vk_steady_ns();
    (strcmp(name, "wordcount") == 0 ? wordcount : strcmp(name, "sort") == 0 ? sort : tasks)(answer);
    printf("{\"name\": \"%s\", \"seconds\": %.5f, \"answer\": [%" PRId64 ", %" PRId64 ", %" PRId64
           "]}\n",
           name, (double)(vk_steady_ns() - start) / 1e9, answer[0], answer[1], answer[2]);
}

int main(int argc, char **argv)
{
    vonk_init();
    if (argc < 3) return 2;
    data = argv[1];
    context = vonk_start((const char *[]){"spark.master=local[2]", NULL});
    if (argc == 4 && strcmp(argv[2], "sort-to") == 0) {
        check(vonk_save_text(sorted_records(), argv[3], NULL));
    } else {
        uint64_t warmed_up;
        check(vonk_count(vonk_range(context, 0, 8, 1, 4), &warmed_up));
        for (int i = 2; i < argc; i++) report(argv[i]);
    }
    vonk_stop(context);
    return 0;
}
