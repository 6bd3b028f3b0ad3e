/* Estimates pi by throwing darts at a square.
 *
 *     ./pi [PARTITIONS] */
#include <vonk/vonk.h>

#include <stdio.h>
#include <stdlib.h>

enum { DARTS_PER_PARTITION = 1000000 };

static double next_coordinate(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-53;
}

/* Seeded by its partition, so that a retried task throws the same darts. */
static void throw_darts(vonk_call *call)
{
    uint64_t state = (vonk_partition(call) + 1) * 0x9e3779b97f4a7c15U;
    int64_t hits = 0;
    for (int i = 0; i < DARTS_PER_PARTITION; i++) {
        double x = next_coordinate(&state), y = next_coordinate(&state);
        hits += x * x + y * y < 1;
    }
    vonk_emit(call, VONK_EMPTY, vonk_i64(hits));
}
VONK_REGISTER(partition, throw_darts);

int main(int argc, char **argv)
{
    vonk_init();
    uint32_t partitions = argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 16;

    vonk_context *context = vonk_start(NULL);
    vonk_rdd *hits = vonk_source(context, VONK_FN(throw_darts), partitions, NULL);
    vonk_records *total;
    vonk_error *error = vonk_reduce(hits, VONK_SUM_I64, &total);
    if (error) {
        fprintf(stderr, "%s\n", vonk_error_message(error));
    } else {
        double darts = (double)vonk_partition_count(hits) * DARTS_PER_PARTITION;
        printf("Pi is roughly %f\n",
               4 * (double)vonk_to_i64(vonk_records_at(total, 0).value) / darts);
    }
    int status = error ? 1 : 0;
    vonk_records_free(total);
    vonk_error_free(error);
    vonk_stop(context);
    return status;
}
