/*
 * Lists that come in pages. One page is in memory at a time.
 *
 * A listing is whole or it fails, and never with ERR_NOT_FOUND: that a list is missing says nothing
 * about what would be in it. Fields of replies are named by paths, as in base/json.h.
 */
#pragma once

#include "backends/call.h"
#include "backends/fields.h"
#include "backends/machine.h"

#define LISTING_MOST_PAGES 1000

enum paging_style {
    PAGING_NONE,
    PAGING_NUMBER, /* pages count from 1, while `next` is present or else while they are full */
    PAGING_TOKEN,  /* `next` or `next_header` holds what to send as `parameter` */
    PAGING_LINK,   /* `next` holds a URL, which must be on the same origin */
};

struct paging {
    enum paging_style style;
    const char *parameter; /* goes into the call's JSON or form if it has one, else its query */
    const char *next, *next_header;
    const char *size_parameter; /* sent with `size`; or NULL */
    int size;
    bool omits_empty; /* a page with no items may lack the array; otherwise that is a failure */
};

struct listing {
    const char *url;
    const char *items;           /* the array in each page; "" if the page is the array */
    const struct paging *paging; /* NULL: the protocol's */
    const struct call *call;     /* for more than a plain GET; `url` may then be NULL */
};

/* Items are borrowed from their page. A failure of `visit` ends the listing. */
int cloud_each(struct cloud *c, const struct listing *listing,
               int (*visit)(const json_t *item, void *context, struct err *err), void *context,
               struct err *err);
/* An array of the items whose string at `field` is `value`; of all items if `field` is NULL. */
int cloud_select(struct cloud *c, const struct listing *listing, const char *field,
                 const char *value, json_t **items, struct err *err);

/*
 * Appends what `read` makes of each item, but no id that `out` already has. `read` gets a zeroed
 * machine, and skips an item by succeeding without setting an id.
 */
int cloud_list_machines(struct cloud *c, const struct listing *listing,
                        int (*read)(const json_t *item, struct machine *out, struct err *err),
                        struct machine_list *out, struct err *err);

/* Where the items of a listing keep what describes a part. */
struct part_layout {
    enum part_kind kind;
    const char *detail;
    const char *id, *name;
    const char *region, *zone;       /* or NULL */
    const char *in_region, *in_zone; /* no paths, but the place itself, for a listing of only one */
};

/* Appends the items whose names carry marks. */
int cloud_list_parts(struct cloud *c, const struct listing *listing,
                     const struct part_layout *layout, struct part_list *out, struct err *err);
/* Does so for one item, under a name that the driver has had to work out. `name` may be NULL. */
int part_list_add(struct part_list *out, const struct part_layout *layout, const json_t *item,
                  const char *name, struct err *err);
