#include "backends/marks.h"

#include <assert.h>
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define DECIMAL "0123456789"
/* Crockford's alphabet, in lower case. */
#define BASE32 DECIMAL "abcdefghjkmnpqrstvwxyz"

/* A role, an attempt, a kept volume's hash and the hashes differ in length, which parsing uses. */
enum {
    OWNER_MAX = 8,
    HASH_LEN = 8,
    HASHES_LEN = 2 * HASH_LEN,
    INDEX_MAX_LEN = 4,
    ATTEMPT_LEN = 6,
    KEPT_LEN = 8,
    ROLE_MAX = 4,
    STEM_MAX = MARKS_MACHINE_NAME_MAX - (1 + INDEX_MAX_LEN) - (1 + ATTEMPT_LEN),
};

/* Forty bits in base32. */
struct digits {
    char text[HASH_LEN + 1];
};

struct field {
    const char *text;
    size_t len;
};

static struct digits digits_of(const unsigned char bytes[static 5])
{
    uint64_t bits = 0;
    for (int i = 0; i < 5; i++)
        bits = bits << 8 | bytes[i];

    struct digits out = { 0 };
    for (int i = HASH_LEN - 1; i >= 0; i--, bits >>= 5)
        out.text[i] = BASE32[bits & 31];
    return out;
}

static struct digits hash_of(const char *kind, const char *name)
{
    AUTO_FREE char *text = xasprintf("%s/%s", kind, name);
    struct digest digest = digest_sha256(text, strlen(text));
    return digits_of(digest.bytes);
}

static struct field whole(const char *text)
{
    return (struct field){ text, strlen(text) };
}

static bool made_of(struct field field, const char *alphabet, size_t least, size_t most)
{
    return field.len >= least && field.len <= most && strspn(field.text, alphabet) >= field.len;
}

static bool is_role(struct field field)
{
    return made_of(field, LETTERS DECIMAL, 1, ROLE_MAX) && islower((unsigned char)field.text[0]);
}

bool marks_owner_is_valid(const char *owner)
{
    return owner && made_of(whole(owner), LETTERS DECIMAL, 1, OWNER_MAX);
}

char *marks_derive_owner(const char *uid)
{
    struct digits owner = hash_of("owner", uid);
    return xstrdup(owner.text);
}

static struct scope scope_of(const char *owner, const char *namespace, struct digits name)
{
    assert(!*owner || marks_owner_is_valid(owner));
    struct digits space = hash_of("namespace", namespace);
    struct scope scope = { 0 };
    snprintf(scope.owner, sizeof(scope.owner), "%s", owner);
    memcpy(scope.hashes, space.text, HASH_LEN);
    memcpy(scope.hashes + HASH_LEN, name.text, HASH_LEN);
    return scope;
}

struct scope scope_of_fleet(const char *owner, const char *namespace, const char *fleet)
{
    return scope_of(owner, namespace, hash_of("fleet", fleet));
}

struct scope scope_of_backend(const char *owner, const char *namespace, const char *backend)
{
    return scope_of(owner, namespace, hash_of("backend", backend));
}

bool scope_equal(const struct scope *a, const struct scope *b)
{
    return strcmp(a->owner, b->owner) == 0 && strcmp(a->hashes, b->hashes) == 0;
}

bool scope_same_namespace(const struct scope *a, const struct scope *b)
{
    return strncmp(a->hashes, b->hashes, HASH_LEN) == 0;
}

char *marks_stem(const struct scope *scope, const char *name)
{
    size_t room = STEM_MAX - (1 + strlen(scope->owner)) - (1 + HASHES_LEN);
    struct buf stem = { 0 };

    /* Kubernetes allows a leading digit and dots; the clouds do not. */
    if (!isalpha((unsigned char)*name))
        buf_putc(&stem, 'g');
    for (; *name && stem.len < room; name++) {
        if (isalnum((unsigned char)*name))
            buf_putc(&stem, (char)tolower((unsigned char)*name));
        else if (!text_ends_with(buf_text(&stem), "-"))
            buf_putc(&stem, '-');
    }
    if (!text_ends_with(buf_text(&stem), "-"))
        buf_putc(&stem, '-');
    buf_printf(&stem, "%s-%s", scope->owner, scope->hashes);
    return buf_take(&stem);
}

char *marks_new_machine_name(const char *stem, int index)
{
    assert(index >= 0 && index < 10000);
    unsigned char bytes[5];
    random_bytes(bytes, sizeof(bytes));
    struct digits attempt = digits_of(bytes);
    return xasprintf("%s-%d-%.*s", stem, index, ATTEMPT_LEN, attempt.text);
}

char *marks_kept_volume_name(const char *stem, int index, const char *volume)
{
    assert(index >= 0 && index < 10000);
    struct digits hash = hash_of("volume", volume);
    return xasprintf("%s-%d-k%.*s", stem, index, KEPT_LEN - 1, hash.text);
}

char *marks_part_name(const char *base, const char *role)
{
    assert(is_role(whole(role)));
    return xasprintf("%s-%s", base, role);
}

/* Cuts off the last hyphen and returns what followed it; an empty field if there is none. */
static struct field take_last(struct field *rest)
{
    const char *hyphen = memrchr(rest->text, '-', rest->len);
    if (!hyphen)
        return whole("");
    struct field last = { hyphen + 1, (size_t)(rest->text + rest->len - hyphen - 1) };
    rest->len -= last.len + 1;
    return last;
}

static bool take_index(struct field *rest, int *index)
{
    struct field field = take_last(rest);
    if (!made_of(field, DECIMAL, 1, INDEX_MAX_LEN) || (field.len > 1 && field.text[0] == '0'))
        return false;
    *index = (int)strtol(field.text, NULL, 10);
    return true;
}

static bool parse_stem(struct field stem, struct scope *scope)
{
    if (!made_of(stem, LETTERS DECIMAL "-", 1, STEM_MAX) || !islower((unsigned char)stem.text[0]))
        return false;
    struct field hashes = take_last(&stem);
    struct field owner = take_last(&stem);
    if (!made_of(hashes, BASE32, HASHES_LEN, HASHES_LEN) ||
        !made_of(owner, LETTERS DECIMAL, 1, OWNER_MAX))
        return false;
    *scope = (struct scope){ 0 };
    memcpy(scope->hashes, hashes.text, hashes.len);
    memcpy(scope->owner, owner.text, owner.len);
    return true;
}

static bool parse_machine(struct field name, struct marks *marks)
{
    struct field rest = name;
    if (!made_of(take_last(&rest), BASE32, ATTEMPT_LEN, ATTEMPT_LEN) ||
        !take_index(&rest, &marks->index) || !parse_stem(rest, &marks->scope))
        return false;
    memcpy(marks->machine_name, name.text, name.len);
    return true;
}

/* From the right, since the prefix is the user's and may look like anything, marks included. */
static bool parse_name(struct field name, struct marks *marks)
{
    struct field rest = name;
    struct field last = take_last(&rest);

    if (is_role(last) && parse_stem(rest, &marks->scope)) {
        marks->form = MARKS_SHARED_PART;
        return true;
    }
    if (is_role(last)) {
        marks->form = MARKS_MACHINE_PART;
        return parse_machine(rest, marks);
    }
    if (made_of(last, BASE32, KEPT_LEN, KEPT_LEN) && last.text[0] == 'k') {
        marks->form = MARKS_KEPT_VOLUME;
        return take_index(&rest, &marks->index) && parse_stem(rest, &marks->scope);
    }
    marks->form = MARKS_MACHINE;
    return parse_machine(name, marks);
}

bool marks_parse(const char *name, struct marks *out)
{
    struct marks marks = { .index = -1 };
    if (!name || !parse_name(whole(name), &marks))
        return false;
    *out = marks;
    return true;
}
