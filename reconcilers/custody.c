#include "reconcilers/custody.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "reconcilers/api/names.h"
#include "reconcilers/fate.h"

/* Time for the rest of one `kubectl delete -f` to arrive. */
#define GRACE_MS (3 * SECOND_MS)
#define RECHECK_MS MINUTE_MS

static char *finalizer_of(const struct kube_object *holder)
{
    return xasprintf("%s." API_GROUP "/%s", holder->kind->resource->plural, holder->name);
}

/* A Secret that is deleted alone is being rotated, and must not hang. */
static int is_rotation(struct controller *ctl, const struct custody *custody,
                       const struct secret *secret, bool *rotation, struct task_result *result)
{
    /* The time of deletion is rounded down to a second. */
    int64_t wait_ms = secret->object.deleted_ms + GRACE_MS + SECOND_MS / 2 - clock_wall_ms();
    bool going = wait_ms > 0;
    if (!going &&
        object_is_going(ctl, kube_object_address(custody->holder), &going, &result->err) < 0)
        return -1;
    if (!going && namespace_is_going(ctl, custody->holder->namespace, &going, &result->err) < 0)
        return -1;
    if (going)
        task_again(result, wait_ms > 0 ? wait_ms : RECHECK_MS);
    *rotation = !going;
    return 0;
}

/*
 * A holder that has been let go stays in the cache if the reply was lost, and nothing would ever
 * take off a finalizer that was put back for it.
 */
static int hold(struct controller *ctl, const struct kube_object *holder, struct kube_table table,
                const struct kube_object *secret, struct err *err)
{
    AUTO_FREE char *finalizer = finalizer_of(holder);
    if (holder->deleted_ms && !strlist_has(&secret->finalizers, finalizer)) {
        json_auto_t *fresh = NULL;
        if (kube_get_metadata(ctl->options.client, kube_object_address(holder), &fresh, err) < 0)
            return err->kind == ERR_NOT_FOUND ? 0 : -1;
        AUTO_CLEAR(strlist) struct strlist finalizers = { 0 };
        json_strings_at(fresh, "metadata.finalizers", &finalizers);
        if (!strlist_has(&finalizers, FINALIZER))
            return 0;
    }
    return kube_edit_add_finalizer(table, secret, finalizer, err);
}

static int keep_one(struct controller *ctl, struct custody *custody, const char *name,
                    struct task_result *result)
{
    const char *namespace = custody->holder->namespace;
    bool is_wanted = strlist_has(&custody->wanted, name);
    AUTO(secret) struct secret *secret = NULL;
    struct err why;
    if (secrets_get(ctl->secrets, namespace, name, &secret, &why) < 0) {
        custody->is_complete &= !is_wanted;
        if (why.kind == ERR_RETRY)
            strlist_add_once(&custody->to_record, name);
        return 0;
    }

    struct kube_table table = secrets_table(ctl->secrets, namespace, name);
    AUTO_FREE char *finalizer = finalizer_of(custody->holder);
    bool let_go = !is_wanted;
    if (is_wanted && secret->object.deleted_ms &&
        strlist_has(&secret->object.finalizers, finalizer) &&
        is_rotation(ctl, custody, secret, &let_go, result) < 0)
        return -1;

    bool may_hold = strlist_has(&custody->recorded, name) && !secret->object.deleted_ms;
    custody->is_complete &= !is_wanted || may_hold;
    if (is_wanted && secret->object.deleted_ms)
        text_replace(&custody->leaving, name);
    if (let_go)
        return kube_edit_remove_finalizer(table, &secret->object, finalizer, &result->err);
    return may_hold ? hold(ctl, custody->holder, table, &secret->object, &result->err) : 0;
}

int custody_keep(struct controller *ctl, struct custody *custody, struct task_result *result)
{
    AUTO_CLEAR(strlist) struct strlist names = { 0 };
    EACH(name, &custody->wanted) {
        strlist_add_once(&names, *name);
        strlist_add_once(&custody->to_record, *name);
    }
    EACH(name, &custody->recorded)
        strlist_add_once(&names, *name);
    secrets_subscribe(ctl->secrets, custody->reader, &names);

    custody->is_complete = true;
    EACH(name, &names)
        if (keep_one(ctl, custody, *name, result) < 0)
            return err_wrap(&result->err, "Secret %s", *name);
    return 0;
}

void custody_judge(const struct custody *custody, struct readiness *fault)
{
    if (custody->leaving && !custody->holder->deleted_ms && !fault->standing)
        readiness_set(fault, STANDING_RECONCILING, REASON_CREDENTIALS_MISSING,
                      "Secret %s is being deleted, so nothing is launched; create it again once "
                      "it has gone",
                      custody->leaving);
}

void custody_clear(struct custody *custody)
{
    free(custody->leaving);
    strlist_clear(&custody->wanted);
    strlist_clear(&custody->recorded);
    strlist_clear(&custody->to_record);
}
