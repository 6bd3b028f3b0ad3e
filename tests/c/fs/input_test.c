#include "fs/files.h"

#include "fs/hadoop_conf.h"

#include <sys/stat.h>
#include <unistd.h>

static const char *text_of(const vk_conf *conf, const char *paths)
{
    return read_input(conf, (vk_input_spec){VK_INPUT_LINES, paths}, false);
}

/* Each file holds its own name. */
static void put_files(const char *const *names)
{
    for (; *names; names++) put_file(*names, vk_bytes_of(*names));
}
#define PUT_FILES(...) put_files((const char *const[]){__VA_ARGS__, NULL})

static size_t partitions_of(const vk_conf *conf, vk_input_spec spec)
{
    vk_error err;
    vk_input_partitions partitions = {0};
    assert_ok(vk_input_plan(conf, &spec, &partitions, &err));
    size_t count = partitions.count;
    vk_input_partitions_free(&partitions);
    return count;
}

static void paths_are_qualified_as_hadoop_prints_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/a//b/./c/../d/", "file:/a/b/d"},
        {"file:///a b%20", "file:/a b%20"},
        {"FILE://localhost/../a", "file:/a"},
        {"file:/", "file:/"},
        {"file://a/b", "names the host 'a'"},
        {"gs://bucket/a", "no file system for the scheme 'gs'"},
        {"", "the path is empty"},
    };
    for (size_t i = 0; i < VK_COUNT(cases); i++) {
        vk_error err;
        char *path = vk_fs_qualify(NULL, cases[i][0], &err);
        if (path)
            assert_string_equal(path, cases[i][1]);
        else
            assert_contains(err.message, cases[i][1]);
        free(path);
    }
}

static void globs_lists_and_folders_name_files(void **state)
{
    (void)state;
    PUT_FILES("a1.txt", "a2.txt", "b1.txt", "b1.log", "d/x", "d/_SUCCESS", "d/.crc", "e/f/y");
    assert_string_equal(text_of(NULL, "a?.txt"), "a1.txt,|a2.txt,|");
    assert_string_equal(text_of(NULL, "[^a]*.txt"), "b1.txt,|");
    assert_string_equal(text_of(NULL, "{a2,b[0-9],a{2,3}}.txt"), "a2.txt,|b1.txt,|");
    assert_string_equal(text_of(NULL, "b1.log,d,b1.log"), "b1.log,|d/x,|b1.log,|");
    assert_string_equal(text_of(NULL, "{d,e/f}/"), "d/x,|e/f/y,|");
    assert_string_equal(text_of(NULL, "*/*/y"), "e/f/y,|");
    assert_contains(text_of(NULL, "absent"), "Input path does not exist: file:/");
    assert_contains(text_of(NULL, "a1.txt,*.none"), "/*.none matches 0 files");
    assert_contains(text_of(NULL, "d/_SUCCESS"), "hidden");
    assert_contains(text_of(NULL, "e"), "/e/f is a folder");
}

static void odd_names_are_found_as_they_are_typed(void **state)
{
    (void)state;
    PUT_FILES("a[1].txt", "b, c/d", "e:f", "{g", "[h]/i");
    assert_string_equal(text_of(NULL, "a[1].txt,a\\[1].txt"), "a[1].txt,|a[1].txt,|");
    assert_string_equal(text_of(NULL, "b, c"), "b, c/d,|");
    assert_string_equal(text_of(NULL, "b\\, c/*"), "b, c/d,|");
    assert_string_equal(text_of(NULL, "e:f,{g"), "e:f,|{g,|");
    PUT_FILES("u/é1", "u/e2", "u/E3");
    assert_string_equal(text_of(NULL, "u/?1"), "u/é1,|");
    assert_string_equal(text_of(NULL, "u/[a-zé][0-9]"), "u/e2,|u/é1,|");
    assert_int_equal(chdir("[h]"), 0);
    assert_string_equal(text_of(NULL, "*"), "[h]/i,|");
}

static void endless_globs_links_and_pipes_are_refused(void **state)
{
    (void)state;
    vk_buf pattern = {0};
    for (int i = 0; i < 40; i++) vk_buf_puts(&pattern, "{a,b}");
    assert_contains(text_of(NULL, vk_buf_text(&pattern)), "alternatives");
    vk_buf_free(&pattern);

    PUT_FILES("d/a");
    assert_int_equal(symlink("nowhere", "d/link"), 0);
    assert_contains(text_of(NULL, "d"), "d/link: No such file");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_contains(text_of(NULL, "pipe"), "neither a file nor a folder");
    assert_contains(text_of(NULL, "pip*"), "pipe is a pipe");
    assert_contains(text_of(NULL, "d/a/b"), "Input path does not exist");
}

static void settings_allow_nested_missing_and_corrupt_files(void **state)
{
    (void)state;
    PUT_FILES("d/a", "d/b.gz", "d/sub/c");
    assert_int_equal(symlink("nowhere", "d/link"), 0);
    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.hadoop.mapred.input.dir.recursive", "true");
    assert_contains(text_of(&conf, "d"), "d/b.gz: the gzip data is corrupt");
    vk_conf_set(&conf, "spark.files.ignoreCorruptFiles", "true");
    vk_conf_set(&conf, "spark.files.ignoreMissingFiles", "true");
    assert_string_equal(text_of(&conf, "d"), "d/a,|||d/sub/c,|");
    vk_conf_free(&conf);
}

/* The expected values here are Spark's. */
static void partitions_are_counted_as_in_spark(void **state)
{
    (void)state;
    static const int64_t wanted[] = {1, 2, 3, 4, 8, 50};
    static const size_t small[] = {1, 3, 4, 7, 7, 7}, large[] = {1, 2, 3, 4, 8, 53};
    static const uint8_t zeros[210];
    put_file("small", (vk_bytes){zeros, 7});
    put_file("large", (vk_bytes){zeros, 210});
    put_file("large.gz", (vk_bytes){zeros, 210});
    for (size_t i = 0; i < VK_COUNT(wanted); i++) {
        assert_int_equal(partitions_of(NULL, (vk_input_spec){0, "small", wanted[i]}), small[i]);
        assert_int_equal(partitions_of(NULL, (vk_input_spec){0, "large", wanted[i]}), large[i]);
    }
    assert_int_equal(partitions_of(NULL, (vk_input_spec){0, "large.gz", 8}), 1);
    assert_int_equal(partitions_of(NULL, (vk_input_spec){0, "large", 8, .new_api = true}), 1);
    assert_int_equal(partitions_of(NULL, (vk_input_spec){VK_INPUT_SEQUENCE, "large", 8}), 1);
}

static void whole_files_are_packed_together(void **state)
{
    (void)state;
    PUT_FILES("d/a", "d/b", "d/c", "d/sub/e");
    put_file("d/0", LITERAL(""));
    assert_string_equal(read_input(NULL, (vk_input_spec){VK_INPUT_WHOLE_TEXT, "d", 2}, false),
                        "d/a,d/b,|,d/c,|");
    assert_contains(read_input(NULL, (vk_input_spec){VK_INPUT_WHOLE_BINARY, "d/a"}, true),
                    "/d/a=64 2f 61,|");
}

static void sql_packs_the_largest_files_first(void **state)
{
    (void)state;
    PUT_FILES("d/a", "d/bb", "d/ccc", "d/_x", "d/sub/y", "d/k=1/z");
    vk_input_spec spec = {VK_INPUT_SQL_LINES, "d", .parallelism = 2};
    assert_string_equal(read_input(NULL, spec, false), "d/k=1/z,d/ccc,|d/bb,d/a,|");
}

static void fixed_records_must_be_whole(void **state)
{
    (void)state;
    put_file("in", LITERAL("\1\2\3\4\5\6"));
    vk_conf conf = {0};
    vk_conf_set(&conf, vk_settings[VK_SET_SPLIT_MAX].key, "3");
    vk_input_spec spec = {VK_INPUT_FIXED_RECORDS, "in", .record_length = 2};
    assert_string_equal(read_input(&conf, spec, true), "0=01 02,|1=03 04,|2=05 06,|");
    spec.record_length = 4;
    assert_contains(read_input(&conf, spec, true), "at byte 4, has 2 bytes rather than 4");
    spec.record_length = 0;
    assert_contains(read_input(&conf, spec, true), "record length");
    vk_conf_set(&conf, vk_settings[VK_SET_RECORD_LENGTH].key, "2");
    spec.new_api = true;
    assert_string_equal(read_input(&conf, spec, true), "0=01 02,2=03 04,|4=05 06,|");
    vk_conf_free(&conf);
}

static void a_path_filter_is_refused_rather_than_ignored(void **state)
{
    (void)state;
    vk_conf conf = {0};
    put_file("in", LITERAL("a"));
    vk_conf_set(&conf, "spark.hadoop.mapreduce.input.pathFilter.class", "my.Filter");
    assert_contains(read_input(&conf, (vk_input_spec){.paths = "in"}, false),
                    "my.Filter needs Java");
    vk_conf_free(&conf);
}

static void site_files_lie_beneath_the_settings(void **state)
{
    put_file("core-site.xml",
             LITERAL("<configuration><property><name>a</name><value> ${b}/x </value></property>"
                     "<property><name>b</name><value>site</value></property>"
                     "<property><name>loop</name><value>${loop}</value></property>"
                     "</configuration>"));
    setenv("HADOOP_CONF_DIR", *state, 1);
    vk_error err;
    vk_conf conf = {0}, hadoop = {0};
    vk_conf_set(&conf, "spark.hadoop.b", "user");
    assert_ok(vk_hadoop_conf(&conf, &hadoop, &err));
    assert_string_equal(vk_hadoop_get(&hadoop, "a"), "user/x");
    assert_string_equal(vk_hadoop_get(&hadoop, "b"), "user");
    unsetenv("HADOOP_CONF_DIR");
    vk_conf_free(&conf);
    vk_conf_free(&hadoop);
}

static void site_files_include_others(void **state)
{
    put_file("core-site.xml",
             LITERAL("<configuration xmlns:x='http://www.w3.org/2001/XInclude'>"
                     "<x:include href='more.xml'/><x:include href='absent.xml'><x:fallback>"
                     "<property name='b' value='${env.VONK_UNSET:-${a}}'/></x:fallback></x:include>"
                     "</configuration>"));
    put_file("more.xml", LITERAL("<configuration><property name='a' value='1'/></configuration>"));
    setenv("HADOOP_CONF_DIR", *state, 1);
    vk_error err;
    vk_conf hadoop = {0};
    assert_ok(vk_hadoop_conf(NULL, &hadoop, &err));
    assert_string_equal(vk_hadoop_get(&hadoop, "b"), "1");

    put_file("more.xml", LITERAL("<configuration>\n<include href='gone.xml'/></configuration>"));
    assert_false(vk_hadoop_conf(NULL, &hadoop, &err));
    assert_contains(err.message, "more.xml:2: the included file");
    put_file("more.xml", LITERAL("<configuration><include href='core-site.xml'/></configuration>"));
    assert_false(vk_hadoop_conf(NULL, &hadoop, &err));
    assert_contains(err.message, "is there a cycle?");
    unsetenv("HADOOP_CONF_DIR");
    vk_conf_free(&hadoop);
}

static void folders_are_downloaded_whole(void **state)
{
    (void)state;
    vk_error err;
    PUT_FILES("d/a", "d/sub/b");
    assert_ok(vk_fs_download(NULL, "d", "copy/here", &err));
    assert_string_equal(text_of(NULL, "copy/here/*"), "d/a,|d/sub/b,|");
    assert_string_equal(names_in("copy/here"), "a sub");
    assert_false(vk_fs_rename(NULL, "d", "copy", &err));
    assert_int_equal(err.code, VK_EXISTS);
    assert_ok(vk_fs_delete(NULL, "copy", &err));
    assert_string_equal(names_in("."), "d");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_qualified_as_hadoop_prints_them),
        test_in_folder(globs_lists_and_folders_name_files),
        test_in_folder(odd_names_are_found_as_they_are_typed),
        test_in_folder(endless_globs_links_and_pipes_are_refused),
        test_in_folder(settings_allow_nested_missing_and_corrupt_files),
        test_in_folder(partitions_are_counted_as_in_spark),
        test_in_folder(whole_files_are_packed_together),
        test_in_folder(sql_packs_the_largest_files_first),
        test_in_folder(fixed_records_must_be_whole),
        test_in_folder(a_path_filter_is_refused_rather_than_ignored),
        test_in_folder(site_files_lie_beneath_the_settings),
        test_in_folder(site_files_include_others),
        test_in_folder(folders_are_downloaded_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
