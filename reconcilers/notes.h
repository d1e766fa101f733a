/* What one reconciler tells another about a machine, in memory. Thread-safe. */
#pragma once

#include "reconcilers/state.h"

/* Why a Fleet deleted an Instance. */
enum sentence {
    SENTENCE_NONE,
    SENTENCE_REPLACE,
    SENTENCE_SURPLUS,
    SENTENCE_WITH_FLEET,
};

enum health {
    HEALTH_UNASKED,
    HEALTH_UNREACHABLE,
    HEALTH_FAILING,
    HEALTH_PASSING,
};

struct note {
    /* When this process made the Instance, or 0. Only then do we know that nothing was sent. */
    int64_t made_ms;
    bool has_sent;     /* some call for it may have changed the cloud */
    bool left_nothing; /* everything that was made for it is confirmed gone */
    bool is_vacant;    /* it has no machine, none on its way, and no owner to ask for one */
    enum sentence sentence;
    enum health health;
    int64_t failing_at_ms; /* when the last look began, if it showed the machine to fail; else 0 */
};

/* All zero if there is none. */
struct note note_get(struct controller *ctl, const struct instance *instance);

void note_made(struct controller *ctl, const char *machine_name, const struct offer *offer);
/* The whole offer that was chosen. False, with *offer left alone, unless there is a made_ms. */
bool note_get_offer(struct controller *ctl, const struct instance *instance, struct offer *offer);
void note_sent(struct controller *ctl, const struct instance *instance, bool has_sent);
void note_left_nothing(struct controller *ctl, const struct instance *instance);
void note_vacant(struct controller *ctl, const struct instance *instance, bool is_vacant);
void note_sentence(struct controller *ctl, const struct instance *instance, enum sentence sentence);
void note_failing(struct controller *ctl, const struct instance *instance, int64_t at_ms);
/* Returns whether that is news. A NULL host key leaves the one that was noted. */
bool note_health(struct controller *ctl, const struct instance *instance, enum health health,
                 const char *output, const char *host_key);
/* Each is set to a string to free, or NULL. */
void note_get_health(struct controller *ctl, const struct instance *instance, char **output,
                     char **host_key);
/* Forgets a note that tells of nothing but the launch. */
void note_forget_launch(struct controller *ctl, const struct instance *instance);
void note_forget(struct controller *ctl, const char *machine_name);
void note_free(void *note);

/* Machines confirmed gone are remembered for as long as a lagging list might still show them. */
void gone_add(struct controller *ctl, const char *machine_name, const char *id);
bool gone_has(struct controller *ctl, const char *machine_name, const char *id);
