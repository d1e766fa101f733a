/*
 * The marks by which everything we make in a cloud is found again. They live in names, since some
 * clouds have nothing else. This is stored data: every later release must read these forms.
 *
 *   machine          STEM-INDEX-ATTEMPT         train-prod-3kq7…9xa-2-h4m2zq
 *   part of one      STEM-INDEX-ATTEMPT-ROLE    its disk, address or script
 *   kept volume      STEM-INDEX-kHASH           outlives the machines of its index
 *   shared part      STEM-ROLE                  a Fleet's firewall, a Backend's key
 *
 * STEM is PREFIX-OWNER-HASHES: as much of the name as fits, the owner, and 8 base32 digits (40
 * bits) each for the namespace and the name. ATTEMPT has 6 digits and kHASH 8. A ROLE is 1 to 4
 * letters and digits, and starts with a letter. A name is a DNS label that starts with a letter.
 */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/strlist.h"

#define MARKS_MACHINE_NAME_MAX 58
#define MARKS_NAME_MAX 63

enum marks_form {
    MARKS_MACHINE,
    MARKS_MACHINE_PART,
    MARKS_KEPT_VOLUME,
    MARKS_SHARED_PART,
};

/* Whose something is: one Fleet's or one Backend's, under one owner. */
struct scope {
    char owner[9];
    char hashes[17]; /* the namespace's 8 digits, then the name's */
};

struct marks {
    enum marks_form form;
    struct scope scope;
    int index;                                     /* -1 for a shared part */
    char machine_name[MARKS_MACHINE_NAME_MAX + 1]; /* of a machine or its part; else empty */
};

bool marks_owner_is_valid(const char *owner);
/* The owner that follows from the UID of kube-system. To free. */
char *marks_derive_owner(const char *uid);

/* A Fleet and a Backend of one name have different scopes. The owner "" gives the hashes alone. */
struct scope scope_of_fleet(const char *owner, const char *namespace, const char *fleet);
struct scope scope_of_backend(const char *owner, const char *namespace, const char *backend);
bool scope_equal(const struct scope *a, const struct scope *b);
/* The owner is not compared. */
bool scope_same_namespace(const struct scope *a, const struct scope *b);

/* All to free. The prefix is the same length whatever the index, which is below 10,000. */
char *marks_stem(const struct scope *scope, const char *name);
char *marks_new_machine_name(const char *stem, int index);
char *marks_kept_volume_name(const char *stem, int index, const char *volume);
/* `base` is a machine's name or a stem. */
char *marks_part_name(const char *base, const char *role);

/* False for NULL, and for any name that is not ours in form. */
bool marks_parse(const char *name, struct marks *out);
