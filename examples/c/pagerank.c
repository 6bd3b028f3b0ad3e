/* PageRank over a file with a link on each line: the page that has it, then the page it names.
 *
 *     ./pagerank PATH [ROUNDS] */
#include <vonk/vonk.h>

#include <stdio.h>
#include <stdlib.h>

static void parse_link(vonk_call *call, vonk_record line)
{
    vonk_bytes rest = line.value, from, to;
    if (!vonk_next_word(&rest, &from)) return;
    if (vonk_next_word(&rest, &to))
        vonk_emit(call, from, to);
    else
        vonk_fail(call, "the line \"%.*s\" is not a link", (int)line.value.size, line.value.data);
}
VONK_REGISTER(map, parse_link);

static void first_rank(vonk_call *call, vonk_record page)
{
    vonk_emit(call, page.key, vonk_f64(1));
}
VONK_REGISTER(map, first_rank);

/* The left side is a page's list of links, and the right side its rank. */
static void share_rank(vonk_call *call, vonk_record page)
{
    vonk_bytes link;
    size_t count = 0;
    for (vonk_bytes links = vonk_left(page.value); vonk_next_item(&links, &link);) count++;
    double share = vonk_to_f64(vonk_right(page.value)) / (double)count;
    for (vonk_bytes links = vonk_left(page.value); vonk_next_item(&links, &link);)
        vonk_emit(call, link, vonk_f64(share));
}
VONK_REGISTER(map, share_rank);

static void damp(vonk_call *call, vonk_record page)
{
    vonk_emit(call, page.key, vonk_f64(0.15 + 0.85 * vonk_to_f64(page.value)));
}
VONK_REGISTER(map, damp);

static bool print_rank(void *user, vonk_record page)
{
    (void)user;
    return printf("%.*s %.9f\n", (int)page.key.size, page.key.data, vonk_to_f64(page.value)) > 0;
}

int main(int argc, char **argv)
{
    vonk_init();
    if (argc < 2) {
        fprintf(stderr, "usage: %s PATH [ROUNDS]\n", argv[0]);
        return 2;
    }
    long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 10;

    vonk_context *context = vonk_start(NULL);
    vonk_rdd *edges = vonk_flat_map(vonk_text_file(context, argv[1], 0), VONK_FN(parse_link));
    vonk_rdd *links = vonk_cache(vonk_group_by_key(vonk_distinct(edges, 0), VONK_NO_FN, 0));
    vonk_rdd *ranks = vonk_map_values(links, VONK_FN(first_rank));

    /* Links and ranks are partitioned alike, so only the shares are shuffled. */
    for (long round = 0; round < rounds; round++) {
        vonk_rdd *shares =
            vonk_flat_map(vonk_join(links, ranks, VONK_INNER, 0), VONK_FN(share_rank));
        ranks = vonk_map_values(vonk_reduce_by_key(shares, VONK_SUM_F64, 0), VONK_FN(damp));
    }

    vonk_error *error = vonk_iterate(ranks, print_rank, NULL);
    if (error) fprintf(stderr, "%s\n", vonk_error_message(error));
    int status = error ? 1 : 0;
    vonk_error_free(error);
    vonk_stop(context);
    return status;
}
