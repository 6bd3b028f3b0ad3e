#include "fs/output.h"

#include "fs/files.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define FIXTURES VK_SOURCE_DIR "/tests/fixtures/formats/hadoop/"
#define INT(number) ((vk_writable){VK_WRITABLE_INT, .whole = (number)})
#define REAL(number) ((vk_writable){VK_WRITABLE_DOUBLE, .real = (number)})
#define TEXT(text) ((vk_writable){VK_WRITABLE_TEXT, .bytes = vk_bytes_of(text)})

static vk_output *begin(const vk_conf *conf, vk_output_spec spec)
{
    vk_error err = {0};
    vk_output *output = vk_output_begin(conf, &spec, &err);
    assert_ok(output && err.code == VK_OK);
    return output;
}

static vk_part *open_part(const vk_output *output, uint32_t partition, uint64_t attempt)
{
    vk_error err;
    vk_part *part = vk_part_open(NULL, vk_output_ticket(output), partition, attempt, &err);
    assert_ok(part);
    return part;
}

/* A NULL `output` never hears of the attempt. */
static void finish(vk_output *output, vk_part *part)
{
    vk_error err;
    vk_buf receipt = {0};
    assert_ok(vk_part_finish(part, &receipt, &err));
    vk_part_close(part);
    if (output) vk_output_add(output, vk_buf_bytes(&receipt));
    vk_buf_free(&receipt);
}

static vk_part *part_with(const vk_output *output, uint32_t partition, uint64_t attempt,
                          const char *line)
{
    vk_error err;
    vk_part *part = open_part(output, partition, attempt);
    assert_ok(vk_part_write_line(part, vk_bytes_of(line), &err));
    return part;
}

static void commit(vk_output *output)
{
    vk_error err;
    assert_ok(vk_output_commit(output, &err));
    vk_output_free(output);
}

static const char *text_of(const char *paths)
{
    return read_input(NULL, (vk_input_spec){VK_INPUT_LINES, paths}, false);
}

static void only_the_chosen_attempts_show(void **state)
{
    (void)state;
    vk_output *output = begin(NULL, (vk_output_spec){.path = "new/out", .codec = "gzip"});
    vk_part_close(part_with(output, 0, 1, "failed"));
    finish(NULL, part_with(output, 0, 2, "lost"));
    finish(output, part_with(output, 0, 3, "won"));
    finish(output, part_with(output, 0, 4, "duplicate"));
    finish(output, part_with(output, 1, 5, "bad\xff"));
    vk_part *straggler = part_with(output, 1, 6, "late");
    assert_contains(text_of("new/*"), "matches 0 files");
    commit(output);
    finish(NULL, straggler);
    assert_string_equal(names_in("new"), "out");
    assert_string_equal(names_in("new/out"), "_SUCCESS part-00000.gz part-00001.gz");
    assert_string_equal(text_of("new/out"), "won,|bad\xef\xbf\xbd,|");
}

static void an_aborted_job_leaves_nothing(void **state)
{
    (void)state;
    vk_error err;
    vk_output *output = begin(NULL, (vk_output_spec){.path = "out"});
    vk_bytes ticket = vk_output_ticket(output);
    ticket.data = vk_memdup(ticket.data, ticket.size);
    finish(output, part_with(output, 0, 1, "a"));
    vk_output_free(output);
    assert_null(vk_part_open(NULL, ticket, 1, 2, &err));
    assert_string_equal(names_in("."), "");
    free((void *)ticket.data);
}

static void of_two_jobs_for_one_folder_the_first_to_commit_wins(void **state)
{
    (void)state;
    vk_error err;
    vk_output *slow = begin(NULL, (vk_output_spec){.path = "out"});
    vk_output *fast = begin(NULL, (vk_output_spec){.path = "out"});
    finish(slow, part_with(slow, 1, 1, "slow"));
    finish(fast, part_with(fast, 0, 1, "fast"));
    commit(fast);
    assert_string_equal(names_in("."), "out"); /* As it would be had the slow one been killed. */
    assert_false(vk_output_commit(slow, &err));
    vk_output_free(slow);
    assert_string_equal(text_of("out"), "fast,|");
}

static void an_existing_folder_is_refused_unless_a_setting_allows_it(void **state)
{
    (void)state;
    vk_error err;
    put_file("out/keep", LITERAL("mine"));
    put_file("out/part-00000", LITERAL("old"));
    assert_null(vk_output_begin(NULL, &(vk_output_spec){.path = "out"}, &err));
    assert_contains(err.message, "/out already exists");

    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.hadoop.validateOutputSpecs", "false");
    vk_output *output = begin(&conf, (vk_output_spec){.path = "out"});
    finish(output, part_with(output, 0, 1, "new"));
    commit(output);
    assert_string_equal(names_in("out"), "_SUCCESS keep part-00000");
    assert_string_equal(text_of("out"), "mine,|new,|");
    vk_conf_free(&conf);
}

static void an_old_success_mark_never_covers_a_mix_of_parts(void **state)
{
    (void)state;
    vk_error err;
    put_file("out/_SUCCESS", LITERAL(""));
    put_file("out/part-00000", LITERAL("old"));
    put_file("out/part-00001/in the way", LITERAL(""));
    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.hadoop.validateOutputSpecs", "false");
    vk_output *output = begin(&conf, (vk_output_spec){.path = "out"});
    finish(output, part_with(output, 0, 1, "new"));
    finish(output, part_with(output, 1, 2, "new"));
    assert_contains(names_in("out"), "_SUCCESS");
    assert_false(vk_output_commit(output, &err));
    vk_output_free(output);
    assert_string_equal(names_in("out"), "part-00000 part-00001");
    vk_conf_free(&conf);
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

static void hadoops_umask_narrows_local_files_unless_a_mode_is_given(void **state)
{
    (void)state;
    vk_error err;
    vk_conf conf = {0};
    mode_t before = umask(022);
    vk_conf_set(&conf, "spark.hadoop.fs.permissions.umask-mode", "u=rwx,g=rx,o=");
    assert_ok(vk_fs_write(&conf, "a/b", LITERAL(""), &err));
    assert_ok(vk_fs_make_folders_with_mode(&conf, "c/d", 0770, &err));
    vk_sink_close(vk_fs_create_with_mode(&conf, "c/d/e", 0660, &err));
    umask(before);
    assert_int_equal(mode_of("a"), 0750);
    assert_int_equal(mode_of("a/b"), 0640);
    assert_int_equal(mode_of("c"), 0750);
    assert_int_equal(mode_of("c/d"), 0770);
    assert_int_equal(mode_of("c/d/e"), 0660);
    vk_conf_set(&conf, "spark.hadoop.fs.permissions.umask-mode", "089");
    assert_false(vk_fs_write(&conf, "f", LITERAL(""), &err));
    assert_contains(err.message, "umask-mode is \"089\"");
    vk_conf_free(&conf);
}

static void a_write_that_fails_names_the_part(void **state)
{
    (void)state;
    vk_error err;
    vk_output *output = begin(NULL, (vk_output_spec){.path = "out"});
    vk_part *part = part_with(output, 7, 1, "more than four bytes");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    vk_buf receipt = {0};
    bool finished = vk_part_finish(part, &receipt, &err);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_false(finished);
    assert_contains(err.message, "/out/part-00007");
    assert_contains(err.message, "File too large");
    vk_part_close(part);
    vk_output_free(output);
    assert_string_equal(names_in("."), "");
}

static void pairs_print_as_in_java(void **state)
{
    (void)state;
    vk_error err;
    const vk_writable none = {VK_WRITABLE_NULL};
    const vk_writable pairs[][2] = {
        {INT(1), REAL(1e7)},
        {none, REAL(1e-4)},
        {TEXT("k"), none},
        {none, none},
        {REAL(-0.0), REAL(1200)},
        {REAL(0.00125), REAL(0.1 + 0.2)},
        {REAL(5e-324), {VK_WRITABLE_FLOAT, .real = 0.1F}},
    };
    vk_output *output = begin(NULL, (vk_output_spec){.path = "out", .new_api = true});
    vk_part *part = open_part(output, 0, 1);
    for (size_t i = 0; i < VK_COUNT(pairs); i++)
        assert_ok(vk_part_write_pair(part, &pairs[i][0], &pairs[i][1], &err));
    finish(output, part);
    commit(output);
    assert_string_equal(text_of("out/part-r-00000"),
                        "1\t1.0E7,1.0E-4,k,-0.0\t1200.0,"
                        "0.00125\t0.30000000000000004,4.9E-324\t0.1,|");
}

static const char *sequence_of(const char *paths, int64_t partitions)
{
    return read_input(NULL, (vk_input_spec){VK_INPUT_SEQUENCE, paths, partitions}, true);
}

static void sequence_files_of_spark_are_read(void **state)
{
    (void)state;
#define THREE "0=v0,1=v1,2=v2,|"
    assert_string_equal(sequence_of(FIXTURES "{block,record}-*.seq", 1),
                        THREE THREE THREE THREE THREE THREE);
    assert_string_equal(sequence_of(FIXTURES "maps.seq", 1), "1={a=1.0, 2={3=(null)}},|");
    assert_contains(sequence_of(FIXTURES "lines.gz", 1), "lines.gz: it is not a SequenceFile");

    size_t batches = 0;
    vk_input_spec spec = {VK_INPUT_PICKLES, FIXTURES "pickles.seq"};
    for (const char *at = read_input(NULL, spec, false); (at = strstr(at, "65 2e,")); at++)
        batches++;
    assert_int_equal(batches, 18);
    spec.paths = FIXTURES "maps.seq";
    assert_contains(read_input(NULL, spec, false), "not one that saveAsPickleFile wrote");
}

static void assert_splits_hold_every_record(const char *codec, int count)
{
    vk_error err;
    vk_buf expected = {0}, found = {0};
    vk_output *output = begin(NULL, (vk_output_spec){VK_OUTPUT_SEQUENCE, codec, codec, false,
                                                     VK_WRITABLE_VLONG, VK_WRITABLE_TEXT});
    vk_part *part = open_part(output, 0, 1);
    for (int i = 0; i < count; i++) {
        int key = (int)(int32_t)vk_mix((uint64_t)i) >> i % 32;
        char *value = vk_format("%0200llx", (unsigned long long)vk_mix((uint64_t)key));
        assert_ok(vk_part_write_pair(part, &INT(key), &TEXT(value), &err));
        vk_buf_printf(&expected, "%d=%s,", key, value);
        free(value);
    }
    assert_false(vk_part_write_pair(part, &REAL(1), &TEXT(""), &err));
    finish(output, part);
    commit(output);
    size_t partitions = 0;
    for (const char *at = sequence_of(codec, 7); *at; partitions += *at++ == '|')
        if (*at != '|') vk_buf_put_u8(&found, (uint8_t)*at);
    assert_true(partitions > 1);
    assert_true(vk_bytes_equal(vk_buf_bytes(&found), vk_buf_bytes(&expected)));
    vk_buf_free(&expected);
    vk_buf_free(&found);
}

static void sequence_files_split_at_their_sync_marks(void **state)
{
    (void)state;
    assert_splits_hold_every_record("none", 2500);
    assert_splits_hold_every_record("snappy", 11000);

    vk_error err;
    vk_buf file = {0};
    assert_ok(vk_fs_read(NULL, "none/part-00000", SIZE_MAX, &file, &err));
    put_file("cut", (vk_bytes){file.data, file.size - 1});
    assert_contains(sequence_of("cut", 3), "/cut: the SequenceFile is cut short");
    vk_buf_free(&file);
}

static void pickles_come_back_in_their_batches(void **state)
{
    (void)state;
    vk_error err;
    vk_output *output = begin(NULL, (vk_output_spec){VK_OUTPUT_PICKLES, "out"});
    vk_part *part = open_part(output, 0, 1);
    assert_ok(vk_part_write_pickle(part, LITERAL("\1\2"), &err));
    assert_ok(vk_part_write_pickle(part, LITERAL("\3"), &err));
    finish(output, part);
    finish(output, open_part(output, 1, 2));
    commit(output);
    assert_string_equal(read_input(NULL, (vk_input_spec){VK_INPUT_PICKLES, "out"}, false),
                        "01 02,03,||");
}

static void named_parts_may_lie_in_folders(void **state)
{
    (void)state;
    vk_error err;
    vk_output *output = begin(NULL, (vk_output_spec){.path = "out", .tag = "job"});
    static const char *const names[] = {"a=1/b=2/job-0", "a=1/b=3/job-1", "a=1/b=3/job-1"};
    for (uint64_t i = 0; i < VK_COUNT(names); i++) {
        vk_part *part = vk_part_open_named(NULL, vk_output_ticket(output), names[i], i, &err);
        assert_ok(part);
        finish(output, part);
    }
    commit(output);
    assert_string_equal(names_in("out"), "_SUCCESS a=1");
    assert_string_equal(names_in("out/a=1"), "b=2 b=3");
    assert_string_equal(names_in("out/a=1/b=3"), "job-1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(only_the_chosen_attempts_show),
        test_in_folder(named_parts_may_lie_in_folders),
        test_in_folder(an_aborted_job_leaves_nothing),
        test_in_folder(of_two_jobs_for_one_folder_the_first_to_commit_wins),
        test_in_folder(an_existing_folder_is_refused_unless_a_setting_allows_it),
        test_in_folder(an_old_success_mark_never_covers_a_mix_of_parts),
        test_in_folder(hadoops_umask_narrows_local_files_unless_a_mode_is_given),
        test_in_folder(a_write_that_fails_names_the_part),
        test_in_folder(pairs_print_as_in_java),
        cmocka_unit_test(sequence_files_of_spark_are_read),
        test_in_folder(sequence_files_split_at_their_sync_marks),
        test_in_folder(pickles_come_back_in_their_batches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
