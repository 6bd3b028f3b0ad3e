#include "support/test.h"

#include "base/conf/conf.h"
#include "base/io/file.h"
#include "base/rng.h"
#include "base/text/text.h"

static void maps_agree_with_an_array(void **state)
{
    (void)state;
    static char marks[500];
    void *model[500] = {0};
    vk_map numbers = {0};
    vk_strmap names = {0};
    vk_rng rng = {1};
    for (int step = 0; step < 50000; step++) {
        uint32_t key = vk_rng_below(&rng, 500);
        char *name = vk_format("key-%u", key);
        assert_ptr_equal(vk_map_get(&numbers, key), model[key]);
        assert_ptr_equal(vk_strmap_get(&names, name), model[key]);
        /* Phases of growth and of shrinking. */
        if (vk_rng_below(&rng, 100) < (step / 5000 % 2 ? 2U : 80U)) {
            assert_ptr_equal(vk_map_put(&numbers, key, &marks[key]), model[key]);
            assert_ptr_equal(vk_strmap_put(&names, name, &marks[key]), model[key]);
            model[key] = &marks[key];
        } else {
            assert_ptr_equal(vk_map_remove(&numbers, key), model[key]);
            assert_ptr_equal(vk_strmap_remove(&names, name), model[key]);
            model[key] = NULL;
        }
        free(name);
    }
    assert_int_equal(numbers.count, names.count);
    vk_map_free(&numbers);
    vk_strmap_free(&names);
}

static void a_cursor_reads_back_and_notices_the_end(void **state)
{
    (void)state;
    vk_buf buf = {0};
    vk_buf_put_signed(&buf, INT64_MIN);
    vk_buf_put_string(&buf, "text");
    vk_buf_put_string(&buf, NULL);
    vk_cursor in = vk_cursor_over(vk_buf_bytes(&buf));
    assert_true(vk_read_signed(&in) == INT64_MIN);
    assert_string_equal(vk_read_string(&in), "text");
    assert_null(vk_read_optional_string(&in));
    assert_false(in.failed);
    assert_int_equal(vk_read_u32(&in), 0);
    assert_true(in.failed);
    vk_buf_free(&buf);
}

static void every_default_is_valid_and_every_key_unique(void **state)
{
    (void)state;
    for (size_t i = 0; i < VK_SETTING_COUNT; i++) {
        const vk_setting *setting = &vk_settings[i];
        vk_setting_value value;
        vk_error err;
        if (vk_setting_find(setting->key) != setting) fail_msg("%s stands twice", setting->key);
        if (setting->fallback)
            assert_ok(vk_setting_parse(setting, setting->fallback, &value, &err));
    }
}

static void settings_take_units_and_name_a_bad_value(void **state)
{
    (void)state;
    vk_conf conf = {0};
    vk_error err;
    vk_conf_set(&conf, "spark.executor.memory", " 2G ");
    vk_conf_set(&conf, "spark.driver.memory", "300");
    vk_conf_set(&conf, "spark.submit.deployMode", "Cluster");
    assert_ok(vk_conf_validate(&conf, &err));
    assert_int_equal(vk_conf_int(&conf, VK_SET_EXECUTOR_MEMORY), 2 * VK_GIB);
    assert_int_equal(vk_conf_int(&conf, VK_SET_DRIVER_MEMORY), 300 * VK_MIB);
    assert_int_equal(vk_conf_int(&conf, VK_SET_DEPLOY_MODE), 1);

    vk_conf_set(&conf, "spark.executor.cores", "0");
    assert_false(vk_conf_validate(&conf, &err));
    assert_string_equal(err.message, "spark.executor.cores is \"0\"; expected a value above 0");
    vk_conf_free(&conf);

    int64_t value;
    assert_true(vk_parse_time("10min", 1, &value) && value == 600000);
    assert_false(vk_parse_size("99999999p", 1, &value));
    assert_false(vk_parse_int("12x", &value));
}

static void files_round_trip_within_their_limit(void **state)
{
    char *folder = vk_format("%s/a/b", (char *)*state), *path = vk_format("%s/file", folder);
    vk_buf content = {0};
    vk_error err;
    assert_ok(vk_make_folders(folder, 0700, &err));
    assert_ok(vk_file_replace(path, vk_bytes_of("hello"), 0600, &err));
    assert_ok(vk_file_read(path, 5, &content, &err));
    assert_string_equal(vk_buf_text(&content), "hello");
    assert_false(vk_file_read(path, 4, &content, &err));
    assert_int_equal(err.code, VK_LIMIT);
    vk_buf_free(&content);
    free(path);
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_agree_with_an_array),
        cmocka_unit_test(a_cursor_reads_back_and_notices_the_end),
        cmocka_unit_test(every_default_is_valid_and_every_key_unique),
        cmocka_unit_test(settings_take_units_and_name_a_bad_value),
        test_with_folder(files_round_trip_within_their_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
