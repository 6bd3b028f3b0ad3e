/* Counts the words of a text and prints them, the most frequent first.
 *
 *     cc wordcount.c -O2 -o wordcount $(vonk config --cflags --libs)
 *     ./wordcount book.txt */
#include <vonk/vonk.h>

#include <inttypes.h>
#include <stdio.h>

static void split_words(vonk_call *call, vonk_record line)
{
    for (vonk_bytes word; vonk_next_word(&line.value, &word);) vonk_emit(call, word, vonk_i64(1));
}
VONK_REGISTER(map, split_words);

static bool print_count(void *user, vonk_record counted)
{
    (void)user;
    fwrite(counted.value.data, 1, counted.value.size, stdout);
    return printf(" %" PRId64 "\n", vonk_to_i64(counted.key)) > 0;
}

int main(int argc, char **argv)
{
    vonk_init();
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH\n", argv[0]);
        return 2;
    }

    vonk_context *context = vonk_start(NULL);
    vonk_rdd *words = vonk_flat_map(vonk_text_file(context, argv[1], 0), VONK_FN(split_words));
    vonk_rdd *counts = vonk_reduce_by_key(words, VONK_SUM_I64, 0);
    vonk_rdd *ranked = vonk_sort_by_key(vonk_swap(counts), VONK_KEY_I64, VONK_DESCENDING, 1);

    /* Whatever went wrong above is reported here. */
    vonk_error *error = vonk_iterate(ranked, print_count, NULL);
    if (error) fprintf(stderr, "%s\n", vonk_error_message(error));
    int status = error ? 1 : 0;
    vonk_error_free(error);
    vonk_stop(context);
    return status;
}
