/* The parts of the AWS driver that need no cloud: signing, XML, and where a token may be sent. */
#include "unit.h"

#include "backends/aws/aws.h"
#include "backends/aws/sigv4.h"
#include "backends/aws/xml.h"
#include "base/timestamp.h"

#define SIGNED_BY                                                                                  \
    "Authorization: AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20260102/us-east-1/ec2/aws4_request, " \
    "SignedHeaders=content-type;host;x-amz-date"

static void assert_signed_as(const char *session_token, const char *expected)
{
    struct sigv4 request = {
        .key_id = "AKIDEXAMPLE",
        .secret = "not-a-real-secret",
        .session_token = session_token,
        .region = "us-east-1",
        .service = "ec2",
        .wall_ms = timestamp_or_zero("2026-01-02T03:04:05Z"),
        .host = "ec2.us-east-1.amazonaws.com",
        .content_type = "application/x-www-form-urlencoded; charset=utf-8",
        .body = "Action=DescribeInstances&Version=2016-11-15&Filter.1.Name=tag%3Afleet"
                "&Filter.1.Value.1=a%20b",
    };
    AUTO_CLEAR(strlist) struct strlist headers = { 0 };
    sigv4_sign(&request, &headers);
    AUTO_FREE char *all = strlist_join(&headers, "\n");
    assert_string_equal(all, expected);
}

/* The expected signatures were made by botocore. */
static void signatures_match_the_sdk(void **state)
{
    (void)state;
    assert_signed_as(NULL, "x-amz-date: 20260102T030405Z\n" SIGNED_BY ", Signature="
                           "a12d1569fd96a85d08ac4fef17eeeda95614600bf983ad17a42d71b67184a21b");
    assert_signed_as("tok/EN+1==",
                     "x-amz-date: 20260102T030405Z\nx-amz-security-token: tok/EN+1==\n" SIGNED_BY
                     ";x-amz-security-token, Signature="
                     "27c6a8d3e28acf06a3d07195d91be365939940c9258f4e2f788052bcaf69f219");
}

static void xml_reads_as_json(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "<?xml version='1.0'?><R xmlns='urn:x'><a>1</a></R>", "{\"a\":\"1\"}" },
        { "\xEF\xBB\xBF<R>\r\n <s>\r\n  <item>x</item>\r\n </s>\r\n</R>\r\n", "{\"s\":[\"x\"]}" },
        { "<R><s/><t>\n </t></R>", "{\"s\":null,\"t\":null}" },
        { "<R><s><item><name>in</name></item></s><name>out</name></R>",
          "{\"s\":[{\"name\":\"in\"}],\"name\":\"out\"}" },
        { "<R><a>long text</a><b> x &amp; &#233;<![CDATA[<]]></b></R>",
          "{\"a\":\"long text\",\"b\":\" x & \xC3\xA9<\"}" },
        { "<R><e>first</e><e>second</e></R>", "{\"e\":\"first\"}" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *value = NULL;
        struct err err;
        assert_int_equal(aws_xml_parse(cases[i][0], strlen(cases[i][0]), &value, &err), 0);
        AUTO_FREE char *text = json_text(value);
        assert_string_equal(text, cases[i][1]);
    }
}

static void bad_xml_is_refused(void **state)
{
    (void)state;
    AUTO_CLEAR(buf) struct buf deep = { 0 };
    for (int i = 0; i < JSON_MAX_DEPTH; i++)
        buf_puts(&deep, "<a>");
    buf_puts(&deep, "<a/>");
    const char *const cases[][2] = {
        { "", "no element" },
        { "<R><s><item>cut", "no element" },
        { "<R>\xFF</R>", "not well-formed" },
        { "<!DOCTYPE R [<!ENTITY e 'x'>]><R>&e;</R>", "DOCTYPE" },
        { buf_text(&deep), "nested too deeply" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_t *value = NULL;
        struct err err;
        assert_int_equal(aws_xml_parse(cases[i][0], strlen(cases[i][0]), &value, &err), -1);
        assert_non_null(strstr(err.text, cases[i][1]));
        assert_null(value);
    }
}

/* Only strings are compared: nothing is resolved or sent. */
static void the_pods_token_travels_in_the_clear_only_on_its_node(void **state)
{
    (void)state;
    assert_true(aws_is_credentials_url("http://127.0.0.1:8000/v1/credentials"));
    assert_true(aws_is_credentials_url("https://agent.invalid/v1/credentials"));
    assert_false(aws_is_credentials_url("http://agent.invalid/v1/credentials"));
    assert_false(aws_is_credentials_url("/v1/credentials"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_match_the_sdk),
        cmocka_unit_test(xml_reads_as_json),
        cmocka_unit_test(bad_xml_is_refused),
        cmocka_unit_test(the_pods_token_travels_in_the_clear_only_on_its_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
