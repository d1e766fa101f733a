#include "reconcilers/report.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/event.h"
#include "reconcilers/api/names.h"

static bool is_new_state(const struct report *report)
{
    const struct readiness *before = &report->before->readiness;
    return before->standing != report->readiness->standing ||
           !text_equal(before->reason, report->readiness->reason);
}

static bool is_routine(const struct readiness *readiness)
{
    static const char *const reasons[] = {
        REASON_READY, REASON_PROVISIONING, REASON_UPDATING, REASON_DRAINING, REASON_PAUSED,
    };
    for (size_t i = 0; i < ARRAY_LEN(reasons); i++)
        if (text_equal(readiness->reason, reasons[i]))
            return true;
    return false;
}

bool report_is_news(const struct report *report)
{
    return is_new_state(report) ||
           report->object->generation !=
               json_int_at(report->before->status, "observedGeneration", -1);
}

bool report_complete(const struct report *report)
{
    int64_t generation = report->object->generation;
    readiness_date(report->readiness, &report->before->readiness, clock_wall_ms());
    json_object_set_new(report->status, "observedGeneration", json_integer(generation));
    json_object_set_new(report->status, "conditions",
                        readiness_encode(report->readiness, generation));
    return !json_equal(report->status, report->before->status);
}

int report_write(const struct report *report, struct err *err)
{
    if (!report_complete(report))
        return 0;
    if (kube_edit_status(report->table, report->object, report->status, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : err_wrap(err, "write status");
    if (!is_new_state(report))
        return 0;

    const struct readiness *readiness = report->readiness;
    log_write(is_routine(readiness) ? LEVEL_INFO : LEVEL_WARN, "state changed", "kind",
              report->object->kind->resource->kind, "object", report->object->key, "reason",
              readiness->reason, "message", readiness->message, NULL);
    kube_event(report->table.client, report->object,
               is_routine(readiness) ? EVENT_NORMAL : EVENT_WARNING, readiness->reason,
               readiness->message);
    return 0;
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
