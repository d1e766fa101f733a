#include "cmd/convert/jobs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backends/offers/range.h"
#include "base/duration.h"
#include "base/text.h"
#include "reconcilers/api/fleet.h"

/* Leaves *out alone if the key is absent. */
static bool read_count(const json_t *mapping, const char *key, int64_t *out)
{
    json_t *value = conversion_get(mapping, key);
    AUTO_FREE char *text = conversion_scalar(value);
    return !value || (text_to_int(text, out) && *out >= 0);
}

static bool read_nodes(const json_t *value, struct range *range, int64_t *target)
{
    AUTO_FREE char *text = conversion_scalar(value);
    struct err err;
    *range = RANGE_ANY;
    bool read =
        json_is_object(value)
            ? read_count(value, "min", &range->min) && read_count(value, "max", &range->max)
            : text && (text_equal(text, "..") || range_parse(text, RANGE_COUNT, range, &err) == 0);
    *target = range->min;
    return read && read_count(value, "target", target) && range_holds(*range, *target);
}

void convert_nodes(struct conversion *c, const char *path, json_t *value)
{
    struct range range;
    int64_t target;

    conversion_check_keys(c, path, value, "min target max");
    if (!read_nodes(value, &range, &target)) {
        conversion_refuse(c, path,
                          "expected a count, a range such as 1..4, or {min, target, max}, "
                          "with 0 <= min <= target <= max");
        return;
    }
    if (target > FLEET_MOST_NODES)
        conversion_refuse(c, path, "a Fleet holds at most %d machines", FLEET_MOST_NODES);
    if (range.min != range.max)
        conversion_warn(c, path,
                        "no jobs grow or shrink a Fleet within %s, so it stays at %" PRId64
                        "%s; use `kubectl scale gfleet %s --replicas=N` or an autoscaler",
                        range_format(range, RANGE_COUNT).text, target,
                        target ? "" : " and starts nothing", c->name);
    json_object_set_new(c->fleet, "nodes", json_integer(target));
}

static bool is_duration(const json_t *value)
{
    AUTO_FREE char *text = conversion_scalar(value);
    int64_t amount;
    struct err err;
    return text && (text_to_int(text, &amount) || duration_parse(text, &amount, &err) == 0);
}

void convert_idle_duration(struct conversion *c, const char *path, json_t *value)
{
    AUTO_FREE char *text = conversion_scalar(value);
    bool never = json_is_false(value) || text_equal(text, "off") ||
                 (is_duration(value) && text_starts_with(text, "-"));
    if (never)
        return;
    if (json_is_true(value) || is_duration(value))
        conversion_warn(c, path,
                        "left out; idle machines keep running, and billing, until nodes is "
                        "lowered or expiresAt is reached");
    else
        conversion_refuse(c, path, "expected a duration such as 90s, 30m or 3d, or off");
}

static bool are_retry_events(json_t *events)
{
    JSON_EACH(event, events)
        if (!conversion_is_among(json_string_value(event), "no-capacity interruption error"))
            return false;
    return json_array_size(events) > 0;
}

void convert_retry(struct conversion *c, const char *path, json_t *value)
{
    json_t *events = conversion_get(value, "on_events");
    json_t *duration = conversion_get(value, "duration");

    conversion_check_keys(c, path, value, "on_events duration");
    if (!json_is_boolean(value) && !json_is_object(value))
        conversion_refuse(c, path, "expected true, false or {on_events, duration}");
    if (events && !are_retry_events(events))
        conversion_refuse(c, "retry.on_events",
                          "expected a list of one or more of no-capacity, interruption and error");
    if (duration && !is_duration(duration))
        conversion_refuse(c, "retry.duration", "expected a duration such as 90s, 30m or 3d");
    if (!json_is_false(value))
        conversion_warn(c, path, "left out; a Fleet keeps trying until it has its machines");
}

void convert_blocks(struct conversion *c, const char *path, json_t *value)
{
    AUTO_FREE char *text = conversion_scalar(value);
    int64_t count = 0;
    if (!text_equal(text, "auto") && (!text_to_int(text, &count) || count < 1))
        conversion_refuse(c, path, "expected a count from 1, or auto");
    else if (count != 1)
        conversion_warn(c, path, "left out; sharing a machine is up to the cluster that it joins");
}
