/* What the tasks share about one Instance and its machine, in memory. Thread-safe. */
#pragma once

#include "backends/common/sshclient/health.h"
#include "reconcilers/state/state.h"

/* Why a Fleet deleted an Instance. */
enum delete_reason {
    DELETE_REASON_NONE,
    DELETE_REASON_REPLACE,
    DELETE_REASON_SURPLUS,
    DELETE_REASON_WITH_FLEET,
};

enum health_result {
    HEALTH_UNCHECKED,
    HEALTH_UNREACHABLE,
    HEALTH_FAILING,
    HEALTH_PASSING,
};

/* Whether a Run is on an adopted machine whose Instance is being deleted. */
enum run_trace {
    RUN_TRACE_UNASKED,
    RUN_TRACE_FOUND,
    RUN_TRACE_NONE, /* or the machine cannot be asked */
};

/* Of the volumes of a machine that is about to be destroyed. */
enum flush_result {
    FLUSH_PENDING,
    FLUSH_DONE,
    FLUSH_FAILED,
};

struct instance_state {
    int64_t made_mono_ms;   /* when this process created the Instance; 0 once it has been ready */
    bool is_unsent;         /* its launch is in LAUNCH_NOT_SENT, and no create is in flight */
    bool is_cleaned_up;     /* everything that was made for it is confirmed gone */
    bool is_vacant;         /* it has no owner and no machine, and none can still appear */
    bool is_to_be_retained; /* by a Fleet that went before it could record that on the Backend */
    bool is_silent;         /* Runs have long been unable to log in to it */
    enum run_trace run_trace : 8;
    enum flush_result flush : 8;
    enum delete_reason delete_reason;
    enum health_result health;
    enum startup_progress startup;     /* with HEALTH_FAILING */
    bool hardware_fails;               /* likewise */
    int64_t unreachable_since_mono_ms; /* with HEALTH_UNREACHABLE: when the failed logins began */
    int64_t
        failing_at_mono_ms; /* when the last list or get began, if it showed a failure; else 0 */
    int64_t next_audit_mono_ms; /* after an audit of its configuration has failed; else 0 */
};

struct instance_states *instance_states_new(void);
void instance_states_free(struct instance_states *states);

/* All zero if there is none. */
struct instance_state instance_state_get(struct controller *ctl, const struct instance *instance);

void instance_state_set_created(struct controller *ctl, const char *machine_name,
                                const struct offer *offer);
/* The whole offer that was chosen. False, with *offer left alone, unless made_mono_ms is set. */
bool instance_state_get_offer(struct controller *ctl, const struct instance *instance,
                              struct offer *offer);
void instance_state_set_unsent(struct controller *ctl, const struct instance *instance,
                               bool is_unsent);
void instance_state_set_cleaned_up(struct controller *ctl, const struct instance *instance);
void instance_state_set_vacant(struct controller *ctl, const struct instance *instance,
                               bool is_vacant);
void instance_state_set_to_be_retained(struct controller *ctl, const struct instance *instance,
                                       bool is_to_be_retained);
void instance_state_set_delete_reason(struct controller *ctl, const struct instance *instance,
                                      enum delete_reason delete_reason);
void instance_state_set_run_trace(struct controller *ctl, const struct instance *instance,
                                  enum run_trace run_trace);
void instance_state_set_flush(struct controller *ctl, const struct instance *instance,
                              enum flush_result flush);
void instance_state_set_silent(struct controller *ctl, const struct instance *instance,
                               bool is_silent);
void instance_state_set_failing(struct controller *ctl, const struct instance *instance,
                                int64_t at_mono_ms);
/* Both return whether the result changed. A NULL report means that the machine is not being
 * checked. */
bool instance_state_set_health(struct controller *ctl, const struct instance *instance,
                               const struct health_report *report);
bool instance_state_set_unreachable(struct controller *ctl, const struct instance *instance,
                                    int64_t tried_mono_ms, const char *why);
/* Each is set to a string to free, or NULL. */
void instance_state_get_health(struct controller *ctl, const struct instance *instance,
                               char **output, char **host_key);

/* How a stored configuration record compares with what this process has seen of the machine. */
enum record_match {
    RECORD_UNVERIFIED,
    RECORD_MATCHES, /* it launched the machine, or its last login left this record */
    RECORD_DIFFERS,
};

enum record_match instance_state_compare_configuration(struct controller *ctl,
                                                       const struct instance *instance,
                                                       const char *record);
void instance_state_set_configuration(struct controller *ctl, const struct instance *instance,
                                      const char *record);
void instance_state_set_next_audit(struct controller *ctl, const struct instance *instance,
                                   int64_t at_mono_ms);
/*
 * For a machine that is ready. A restore of etcd may make its Instance look new again, and nothing
 * must then conclude that the machine has never run.
 */
void instance_state_forget_launch(struct controller *ctl, const struct instance *instance);
/* Frees the entry, unless it has a delete reason, a configuration or a result of a login. */
void instance_state_forget_if_idle(struct controller *ctl, const struct instance *instance);
void instance_state_forget(struct controller *ctl, const char *machine_name);
