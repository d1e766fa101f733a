#include "cmd/cp/scripts.h"

#include "base/alloc.h"
#include "base/encode.h"
#include "base/text.h"

/* A word that no program takes for an option. */
static char *path_word(const char *path)
{
    bool in_home = text_equal(path, "~") || text_starts_with(path, "~/");
    AUTO_FREE char *quoted = shell_quote(path + in_home);
    return xasprintf("%s%s", in_home ? "\"$HOME\"" : *path == '/' ? "" : "./", quoted);
}

/* The source's name in the archive, as a word. It is . for a folder's contents. */
static char *member_word(const char *source, char **folder)
{
    AUTO_FREE char *path = xstrdup(source);
    for (size_t len = strlen(path); len > 1 && path[len - 1] == '/';)
        path[--len] = '\0';
    const char *name = basename(path);
    bool is_contents =
        !*name || text_equal(name, ".") || text_equal(name, "..") || text_equal(path, "~");
    AUTO_FREE char *parent = xstrndup(path, is_contents ? strlen(path) : (size_t)(name - path));
    *folder = path_word(parent);
    AUTO_FREE char *quoted = shell_quote(name);
    return is_contents ? xstrdup(".") : xasprintf("./%s", quoted);
}

/* A link to the other computer's files is of no use, so one that is the source is followed. */
char *cp_sender_script(const char *source)
{
    AUTO_FREE char *folder = NULL;
    AUTO_FREE char *member = member_word(source, &folder);
    return xasprintf("cd %s || exit; name=%s\n"
                     "if [ -d \"$name\" ]; then exec tar cf - \"$name/.\"; fi\n"
                     "exec tar chf - \"$name\"",
                     folder, member);
}

/*
 * The archive is unpacked beside the target, and only the one name is taken from it. So a copy that
 * breaks off overwrites nothing, and the other computer cannot choose what else is written. A
 * link, a device or a pipe is written to, because a move would replace it.
 */
char *cp_receiver_script(const char *source, const char *target)
{
    AUTO_FREE char *unused = NULL;
    AUTO_FREE char *member = member_word(source, &unused), *target_word = path_word(target);
    return xasprintf(
        "set -e; name=%s to=%s\n"
        "case $to in */) mkdir -p \"$to\" ;; esac\n"
        "if [ -d \"$to\" ]; then near=$to to=$to/$name; else near=$(dirname \"$to\"); fi\n"
        "is_special=false\n"
        "if [ -h \"$to\" ] || [ -c \"$to\" ] || [ -b \"$to\" ] || [ -p \"$to\" ]; then\n"
        "  [ -d \"$to\" ] || is_special=true near=${TMPDIR:-/tmp}\n"
        "  [ -w \"$near\" ] || near=.\n"
        "fi\n"
        "stage=$(mktemp -d \"$near/.gpufleet-cp.XXXXXX\")\n"
        "trap 'chmod -R u+w \"$stage\"; rm -rf \"$stage\"' EXIT; trap 'exit 1' HUP INT TERM\n"
        "mkdir \"$stage/all\"; tar xof - -C \"$stage/all\"; new=$stage/all/$name\n"
        "if [ -h \"$new\" ]; then echo \"$name arrived as a link\" >&2; exit 1\n"
        "elif $is_special && [ -f \"$new\" ]; then cat \"$new\" >\"$to\"\n"
        "elif [ ! -d \"$to\" ]; then mv -f \"${new%%/.}\" \"$to\"\n"
        "elif [ -d \"$new\" ]; then cp -RPf \"$new/.\" \"$to\"\n"
        "else echo \"$to is a folder, and the source is not\" >&2; exit 1; fi",
        member, target_word);
}
