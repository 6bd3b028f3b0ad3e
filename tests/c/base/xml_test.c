#include "base/text/xml.h"

#include "support/test.h"

static void a_tree_keeps_text_attributes_and_lines(void **state)
{
    (void)state;
    vk_error err;
    vk_xml *root = vk_xml_parse(vk_bytes_of("\xef\xbb\xbf<all>\r\n<pool name='a&amp;b'>\r\n"
                                            "<weight> 2<!-- -->0 </weight></pool><other/>"
                                            "<pool><![CDATA[<x>]]></pool></all>"),
                                "pools.xml", &err);
    assert_ok(root);
    const vk_xml *pool = vk_xml_child(root, "pool");
    assert_string_equal(vk_xml_attribute(pool, "name"), "a&b");
    assert_int_equal(vk_xml_child(pool, "weight")->line, 3);
    assert_string_equal(vk_xml_child(pool, "weight")->text, " 20 ");
    assert_string_equal(vk_xml_child_text(pool, "weight"), "20");
    assert_string_equal(vk_xml_sibling(pool)->text, "<x>");
    assert_null(vk_xml_sibling(vk_xml_sibling(pool)));
    assert_null(vk_xml_child_text(vk_xml_child(root, "absent"), "weight"));
    vk_xml_free(root);
}

static void other_encodings_become_utf8(void **state)
{
    (void)state;
    static const uint8_t utf16[] = {0xff, 0xfe, '<', 0, 0xe9, 0, '/', 0, '>', 0};
    vk_error err;
    vk_xml *root = vk_xml_parse((vk_bytes){utf16, sizeof utf16}, "wide.xml", &err);
    assert_ok(root);
    assert_string_equal(root->name, "\xc3\xa9");
    vk_xml_free(root);
}

static void blank_lines_may_precede_the_declaration(void **state)
{
    (void)state;
    vk_error err;
    vk_xml *root =
        vk_xml_parse(vk_bytes_of("\xef\xbb\xbf\r\n\n <?xml version='1.0'?>\n<a/>"), "f", &err);
    assert_ok(root);
    assert_int_equal(root->line, 4);
    vk_xml_free(root);
    assert_null(vk_xml_parse(vk_bytes_of("\n<a>\n</b>"), "f", &err));
    assert_string_equal(err.message, "f:3: mismatched tag");
}

static void bad_documents_are_refused_with_their_line(void **state)
{
    (void)state;
    vk_error err;
    assert_null(vk_xml_parse(vk_bytes_of("<a>\n<b></a>"), "f.xml", &err));
    assert_string_equal(err.message, "f.xml:2: mismatched tag");
    assert_null(vk_xml_parse(vk_bytes_of("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"), "f", &err));
    assert_contains(err.message, "entity declarations");

    vk_buf deep = {0};
    for (int i = 0; i <= VK_XML_MAX_DEPTH; i++) vk_buf_puts(&deep, "<a>");
    assert_null(vk_xml_parse(vk_buf_bytes(&deep), "f", &err));
    assert_int_equal(err.code, VK_LIMIT);
    vk_buf_free(&deep);
}

static void escaped_text_comes_back_unchanged(void **state)
{
    (void)state;
    const char *text = "a<b>&\"c'\r\n";
    vk_error err;
    vk_buf document = {0};
    vk_buf_puts(&document, "<a>");
    vk_xml_escape(&document, text);
    vk_buf_puts(&document, "</a>");
    vk_xml *root = vk_xml_parse(vk_buf_bytes(&document), "f", &err);
    assert_ok(root);
    assert_string_equal(root->text, text);
    vk_xml_free(root);
    vk_buf_free(&document);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_keeps_text_attributes_and_lines),
        cmocka_unit_test(other_encodings_become_utf8),
        cmocka_unit_test(blank_lines_may_precede_the_declaration),
        cmocka_unit_test(bad_documents_are_refused_with_their_line),
        cmocka_unit_test(escaped_text_comes_back_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
