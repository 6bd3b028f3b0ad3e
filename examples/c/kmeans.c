/* K-means over a file with a point on each line. The first K points are the first centres.
 *
 *     ./kmeans PATH K */
#include <vonk/vonk.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_DIMENSIONS = 16, MOST_CENTRES = 64, MOST_ROUNDS = 100 };

/* A point, or the sum of `weight` of them. Coordinates that a file lacks are 0. */
typedef struct point {
    double weight;
    double at[MOST_DIMENSIONS];
    size_t dimensions;
} point;

typedef struct centres {
    size_t count;
    point of[MOST_CENTRES];
} centres;

static void parse_point(vonk_call *call, vonk_record line)
{
    point parsed = {.weight = 1};
    for (vonk_bytes word; vonk_next_word(&line.value, &word); parsed.dimensions++) {
        char text[64], *end;
        snprintf(text, sizeof text, "%.*s", (int)word.size, word.data);
        double coordinate = strtod(text, &end);
        if (*end || parsed.dimensions == MOST_DIMENSIONS) {
            vonk_fail(call, "\"%s\" is not one of at most %d numbers", text, MOST_DIMENSIONS);
            return;
        }
        parsed.at[parsed.dimensions] = coordinate;
    }
    if (parsed.dimensions) vonk_emit(call, VONK_EMPTY, VONK_BYTES_OF(parsed));
}
VONK_REGISTER(map, parse_point);

static double squared_distance(const point *a, const point *b)
{
    double sum = 0;
    for (int i = 0; i < MOST_DIMENSIONS; i++) sum += (a->at[i] - b->at[i]) * (a->at[i] - b->at[i]);
    return sum;
}

static void key_by_nearest(vonk_call *call, vonk_record record)
{
    const centres *current = vonk_captured(call, NULL);
    point here;
    VONK_LOAD(record.value, here);
    size_t nearest = 0;
    double least = INFINITY;
    for (size_t i = 0; i < current->count; i++) {
        double distance = squared_distance(&here, &current->of[i]);
        if (distance < least) nearest = i, least = distance;
    }
    vonk_emit(call, vonk_i64(nearest), record.value);
}
VONK_REGISTER(map, key_by_nearest);

static void add_points(vonk_call *call, vonk_total *total, vonk_bytes value)
{
    (void)call;
    point *sum = total->data, more;
    VONK_LOAD(value, more);
    sum->weight += more.weight;
    for (int i = 0; i < MOST_DIMENSIONS; i++) sum->at[i] += more.at[i];
}
VONK_REGISTER(reduce, add_points);

/* Moves each centre to the mean of its points, and says how far they went in all. */
static vonk_error *improve(vonk_rdd *points, centres *current, double *moved)
{
    vonk_rdd *assigned = vonk_map(points, VONK_FN_WITH(key_by_nearest, *current));
    vonk_rdd *summed = vonk_reduce_by_key(assigned, VONK_FN(add_points), 0);
    vonk_records *sums;
    vonk_error *error = vonk_collect(summed, &sums);
    *moved = 0;
    for (size_t i = 0; i < vonk_records_count(sums); i++) {
        vonk_record sum = vonk_records_at(sums, i);
        point mean, *centre = &current->of[vonk_to_i64(sum.key)];
        VONK_LOAD(sum.value, mean);
        for (int d = 0; d < MOST_DIMENSIONS; d++) mean.at[d] /= mean.weight;
        *moved += squared_distance(centre, &mean);
        *centre = mean;
    }
    vonk_records_free(sums);
    vonk_release(summed);
    vonk_release(assigned);
    return error;
}

int main(int argc, char **argv)
{
    vonk_init();
    size_t k = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (k < 1 || k > MOST_CENTRES) {
        fprintf(stderr, "usage: %s PATH K, with K from 1 to %d\n", argv[0], MOST_CENTRES);
        return 2;
    }

    vonk_context *context = vonk_start(NULL);
    vonk_rdd *points =
        vonk_cache(vonk_flat_map(vonk_text_file(context, argv[1], 0), VONK_FN(parse_point)));
    vonk_records *first;
    vonk_error *error = vonk_take(points, k, &first);
    centres current = {.count = vonk_records_count(first)};
    for (size_t i = 0; i < current.count; i++)
        VONK_LOAD(vonk_records_at(first, i).value, current.of[i]);
    vonk_records_free(first);

    double moved = 1;
    for (int round = 0; !error && moved > 1e-12 && round < MOST_ROUNDS; round++)
        error = improve(points, &current, &moved);

    for (const point *centre = current.of; !error && centre < current.of + current.count; centre++)
        for (size_t d = 0; d < centre->dimensions; d++)
            printf("%.6f%c", centre->at[d], d + 1 < centre->dimensions ? ' ' : '\n');
    if (error) fprintf(stderr, "%s\n", vonk_error_message(error));
    int status = error ? 1 : 0;
    vonk_error_free(error);
    vonk_stop(context);
    return status;
}
