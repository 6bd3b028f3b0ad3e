/* The same job as shuffle.py. */
#include <vonk/vonk.h>

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef struct gate {
    char mark[1024], opened[1024];
} gate;

typedef struct tally {
    int64_t keys, checksum;
} tally;

static void by_last_digits(vonk_call *call, vonk_record number)
{
    vonk_emit(call, vonk_i64(vonk_to_i64(number.value) % 100), number.value);
}
VONK_REGISTER(map, by_last_digits);

static void at_gate(vonk_call *call)
{
    const gate *files = vonk_captured(call, NULL);
    FILE *mark = fopen(files->mark, "w");
    if (mark) fclose(mark);
    while (access(files->opened, F_OK) != 0) usleep(20000);
    for (vonk_record sum; vonk_next(call, &sum);) vonk_emit(call, sum.key, sum.value);
}
VONK_REGISTER(partition, at_gate);

static bool add_up(void *user, vonk_record sum)
{
    tally *so_far = user;
    so_far->keys++;
    so_far->checksum += vonk_to_i64(sum.key) * vonk_to_i64(sum.value);
    return true;
}

static void print_log(void *user, vonk_log_level level, const char *message)
{
    (void)user, (void)level;
    fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv)
{
    vonk_init();
    if (argc != 2) return 2;
    gate files = {0};
    snprintf(files.mark, sizeof files.mark, "%s/reducing", argv[1]);
    snprintf(files.opened, sizeof files.opened, "%s/reduce", argv[1]);

    vonk_set_log_handler(print_log, NULL, VONK_LOG_WARN);
    vonk_context *context = vonk_start(NULL);
    vonk_rdd *pairs = vonk_map(vonk_range(context, 0, 1000, 1, 8), VONK_FN(by_last_digits));
    vonk_rdd *sums = vonk_reduce_by_key(pairs, VONK_SUM_I64, 8);
    tally total = {0};
    vonk_error *error =
        vonk_iterate(vonk_map_partitions(sums, VONK_FN_WITH(at_gate, files)), add_up, &total);
    if (error) fprintf(stderr, "%s\n", vonk_error_message(error));
    printf("answer %" PRId64 " keys, checksum %" PRId64 "\n", total.keys, total.checksum);
    int status = error ? 1 : 0;
    vonk_error_free(error);
    vonk_stop(context);
    return status;
}
