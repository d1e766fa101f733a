#include <stdio.h>

#include "base/file.h"
#include "base/yaml.h"
#include "cmd/args.h"
#include "cmd/convert/dstack.h"
#include "cmd/output.h"

static void print_manifests(const struct args *args, json_t *manifests)
{
    json_auto_t *list =
        json_pack("{s:s, s:s, s:O}", "apiVersion", "v1", "kind", "List", "items", manifests);
    if (output_data(args, list))
        return;

    AUTO_CLEAR(buf) struct buf text = { 0 };
    JSON_EACH(manifest, manifests) {
        buf_puts(&text, text.len ? "---\n" : "");
        yaml_write(manifest, &text);
    }
    fputs(buf_text(&text), stdout);
}

static int run_convert(const struct args *args, struct err *err)
{
    const char *path = args->operands.items[0];
    AUTO_CLEAR(buf) struct buf text = { 0 };
    json_auto_t *file = NULL;
    if (file_read(path, &text, err) < 0)
        return -1;
    if (yaml_parse(buf_text(&text), text.len, &file, err) < 0)
        return err_wrap(err, "%s", path);

    AUTO_CLEAR(conversion) struct conversion c = { 0 };
    json_auto_t *manifests = dstack_convert(&c, file, args_text(args, "namespace"));
    if (!manifests) {
        EACH(mistake, &c.mistakes)
            fprintf(stderr, "%s\n", *mistake);
        return err_set(err, ERR_INVALID, "%s was not converted", path);
    }
    EACH(warning, &c.warnings)
        fprintf(stderr, "warning: %s\n", *warning);
    print_manifests(args, manifests);
    return 0;
}

const struct command convert_command = {
    .name = "convert",
    .summary = "Print a dstack fleet file as manifests",
    .operands = "FILE",
    .description =
        "dstack's defaults are written out, and what has no equivalent is reported on\n"
        "standard error. Backends are taken to be named after their types, such as aws.\n"
        "A FILE of - is standard input. No cluster or cloud is contacted.\n",
    .min_operands = 1,
    .max_operands = 1,
    .prints_data = true,
    .run = run_convert,
};
