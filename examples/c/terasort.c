/* Makes records of 100 bytes with random keys of 10, sorts them, and checks the result.
 * With an output folder, it saves them there as SequenceFiles and checks what it reads back.
 *
 *     ./terasort RECORDS [OUTPUT] */
#include <vonk/vonk.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEY_SIZE = 10, VALUE_SIZE = 90, RECORDS_PER_PARTITION = 250000 };

static uint64_t scramble(uint64_t number)
{
    number = (number + 1) * 0x9e3779b97f4a7c15U;
    number = (number ^ number >> 29) * 0xbf58476d1ce4e5b9U;
    return number ^ number >> 32;
}

static void generate(vonk_call *call, vonk_record row)
{
    uint64_t number = (uint64_t)vonk_to_i64(row.value);
    uint64_t key[2] = {scramble(number), scramble(~number)};
    char value[VALUE_SIZE] = {0};
    memcpy(value, &number, sizeof number);
    vonk_emit(call, vonk_slice(key, KEY_SIZE), VONK_BYTES_OF(value));
}
VONK_REGISTER(map, generate);

/* What is known of some records in a row. */
typedef struct summary {
    uint64_t count, descents, row_sum;
    char first[KEY_SIZE], last[KEY_SIZE];
} summary;

static void extend(summary *whole, const summary *next)
{
    if (next->count == 0) return;
    if (whole->count == 0) memcpy(whole->first, next->first, KEY_SIZE);
    whole->descents += next->descents + (memcmp(next->first, whole->last, KEY_SIZE) < 0);
    whole->count += next->count;
    whole->row_sum += next->row_sum;
    memcpy(whole->last, next->last, KEY_SIZE);
}

static void summarise(vonk_call *call)
{
    summary whole = {0};
    for (vonk_record record; vonk_next(call, &record);) {
        summary one = {.count = 1};
        memcpy(&one.row_sum, record.value.data, sizeof one.row_sum);
        VONK_LOAD(record.key, one.first);
        VONK_LOAD(record.key, one.last);
        extend(&whole, &one);
    }
    vonk_emit(call, VONK_EMPTY, VONK_BYTES_OF(whole));
}
VONK_REGISTER(partition, summarise);

static bool add_summary(void *whole, vonk_record record)
{
    summary next;
    VONK_LOAD(record.value, next);
    extend(whole, &next);
    return true;
}

int main(int argc, char **argv)
{
    vonk_init();
    if (argc < 2) {
        fprintf(stderr, "usage: %s RECORDS [OUTPUT]\n", argv[0]);
        return 2;
    }
    int64_t count = strtoll(argv[1], NULL, 10);

    vonk_context *context = vonk_start(NULL);
    uint32_t partitions =
        vonk_default_parallelism(context) + (uint32_t)(count / RECORDS_PER_PARTITION);
    vonk_rdd *records = vonk_map(vonk_range(context, 0, count, 1, partitions), VONK_FN(generate));
    vonk_rdd *sorted = vonk_sort_by_key(records, VONK_KEY_BYTES, VONK_ASCENDING, 0);
    vonk_error *error = NULL;
    if (argc > 2) {
        error = vonk_save_sequence_file(sorted, argv[2], NULL);
        sorted = vonk_sequence_file(context, argv[2], 0);
    }
    summary whole = {0};
    if (!error)
        error = vonk_iterate(vonk_map_partitions(sorted, VONK_FN(summarise)), add_summary, &whole);

    uint64_t rows = (uint64_t)count, row_sum = rows % 2 ? rows / 2 * rows : rows / 2 * (rows - 1);
    bool is_right =
        !error && whole.count == rows && whole.row_sum == row_sum && whole.descents == 0;
    if (error)
        fprintf(stderr, "%s\n", vonk_error_message(error));
    else
        printf("%" PRIu64 " records, %s\n", whole.count, is_right ? "all in order" : "WRONG");
    vonk_error_free(error);
    vonk_stop(context);
    return is_right ? 0 : 1;
}
