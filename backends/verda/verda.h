/* What the files of the Verda driver share. Functions named as in driver.h do as it says. */
#pragma once

#include "backends/driver.h"
#include "backends/listing.h"

#define VERDA_INSTANCES "/instances"
#define VERDA_KEYS "/ssh-keys"
#define VERDA_SCRIPTS "/scripts"
#define VERDA_VOLUMES "/volumes"

/* api.c */
void verda_classify(struct refusal *refusal);
/* What the words of a refused delete mean, or `otherwise`. */
enum err_kind verda_kind_of_words(const char *message, enum err_kind otherwise);
/* A whole list, or a failure, which is never ERR_NOT_FOUND. */
int verda_rows(struct cloud *c, const char *url, json_t **rows, struct err *err);
/* Creates something, and gives its id, to free. */
int verda_make(struct cloud *c, const char *url, const json_t *body, char **id, struct err *err);
/* As many of the tags as Verda takes, in its form. */
json_t *verda_tags(const json_t *tags);

/* offers.c */
int verda_offers(struct cloud *c, struct offer_list *out, struct strlist *notes, struct err *err);

/* images.c. The name or id of the image that suits an offer, as a JSON string. */
int verda_default_image(struct cloud *c, const struct offer *offer, json_t **image,
                        struct err *err);

/* instances.c */
int verda_list(struct cloud *c, const char *region, struct machine_list *out, struct err *err);
int verda_get(struct cloud *c, struct machine *machine, struct err *err);
int verda_destroy(struct cloud *c, struct machine *machine, struct err *err);

/* launch.c */
int verda_create(struct cloud *c, const struct launch *launch, struct machine *machine,
                 struct err *err);

/* volumes.c. Adds the OS volume and the others to a create, and makes missing kept volumes. */
int verda_add_volumes(struct cloud *c, const struct launch *launch, json_t *request,
                      struct err *err);
/* An array of the ids of the volumes that go with an instance: attached, and named after it. */
int verda_volumes_of(struct cloud *c, const json_t *instance, json_t **ids, struct err *err);
/* Deletes a volume for good. It does nothing to one that is going, and refuses one in use. */
int verda_volume_destroy(struct cloud *c, const char *id, struct err *err);
/* The same for one in the trash. */
int verda_volume_purge(struct cloud *c, const char *id, struct err *err);
bool verda_volume_is_deleted(const json_t *volume);

/* parts.c */
int verda_list_parts(struct cloud *c, const char *region, struct part_list *out, struct err *err);
int verda_destroy_part(struct cloud *c, const struct part *part, struct err *err);
/* A step of removal, as `destroy`, for the parts of an instance that is gone. */
int verda_parts_destroy(struct cloud *c, const struct machine *machine, struct err *err);
/* Deletes a key or script by its id. */
int verda_delete(struct cloud *c, const char *collection, const char *id, struct err *err);
