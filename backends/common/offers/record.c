/*
 * Offers as a record for the cache: a version, a count, then each offer's fields in a fixed order.
 * A number is a zigzag varint. A string is 0 for NULL, or 1 and its bytes up to a NUL.
 */
#include "backends/common/offers/offer.h"

#include <limits.h>

#include "base/text.h"

#define RECORD_VERSION 4

/* After the first error `broken` stays set and every read gives zero, so one check is enough. */
struct record_reader {
    const char *at, *end;
    bool broken;
};

static void put_number(struct buf *out, int64_t number)
{
    uint64_t bits = number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
    for (; bits >= 0x80; bits >>= 7)
        buf_putc(out, (char)(bits | 0x80));
    buf_putc(out, (char)bits);
}

static int64_t get_number(struct record_reader *in, int64_t min, int64_t max)
{
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && !in->broken && in->at < in->end; shift += 7) {
        unsigned char byte = (unsigned char)*in->at++;
        if ((shift > 0 && byte == 0) || (shift == 63 && byte > 1))
            break; /* padded, or too large */
        bits |= (uint64_t)(byte & 0x7F) << shift;
        if (byte & 0x80)
            continue;
        int64_t number = (int64_t)(bits & 1 ? ~(bits >> 1) : bits >> 1);
        if (number < min || number > max)
            break;
        return number;
    }
    in->broken = true;
    return 0;
}

static int get_int(struct record_reader *in)
{
    return (int)get_number(in, INT_MIN, INT_MAX);
}

static void put_text(struct buf *out, const char *text)
{
    put_number(out, text != NULL);
    if (text)
        buf_add(out, text, strlen(text) + 1);
}

static const char *get_text(struct record_reader *in)
{
    if (!get_number(in, 0, 1))
        return NULL;
    const char *text = in->at;
    const char *nul = memchr(text, '\0', (size_t)(in->end - text));
    if (!nul) {
        in->broken = true;
        return NULL;
    }
    in->at = nul + 1;
    return text_intern(text);
}

static void put_hardware(struct buf *out, const struct hardware *hardware)
{
    put_number(out, hardware->cpus);
    put_number(out, hardware->arch);
    put_number(out, hardware->memory_mib);
    put_text(out, hardware->gpu.name);
    put_number(out, hardware->gpu.count);
    put_number(out, hardware->gpu.memory_mib);
    put_number(out, hardware->gpu.vendor);
    put_number(out, hardware->gpu.form);
    put_number(out, hardware->gpu.capability);
    put_number(out, hardware->disk_min_gib);
    put_number(out, hardware->disk_max_gib);
    put_number(out, hardware->fabric);
    put_number(out, hardware->fabric_ports);
}

static void get_hardware(struct record_reader *in, struct hardware *hardware)
{
    hardware->cpus = get_int(in);
    hardware->arch = (enum cpu_arch)get_number(in, 0, ARCH_ARM);
    hardware->memory_mib = get_number(in, INT64_MIN, INT64_MAX);
    hardware->gpu.name = get_text(in);
    hardware->gpu.count = get_int(in);
    hardware->gpu.memory_mib = get_int(in);
    hardware->gpu.vendor = (enum gpu_vendor)get_number(in, 0, VENDOR_TENSTORRENT);
    hardware->gpu.form = (enum form_factor)get_number(in, 0, FORM_PCIE);
    hardware->gpu.capability = get_int(in);
    hardware->disk_min_gib = get_int(in);
    hardware->disk_max_gib = get_int(in);
    hardware->fabric = (enum fabric)get_number(in, 0, FABRIC_TCPXO);
    hardware->fabric_ports = get_int(in);
}

static void put_offer(struct buf *out, const struct offer *offer)
{
    put_text(out, offer->region);
    put_text(out, offer->instance_type);
    put_text(out, offer->zones);
    put_text(out, offer->fabrics);
    put_text(out, offer->detail);
    put_number(out, offer->price);
    put_number(out, offer->spot | offer->flex_start << 1);
    put_number(out, offer->needs_own_gpu_driver | offer->is_container << 1);
    put_number(out, offer->stock);
    put_number(out, offer->minimum_minutes);
    put_number(out, offer->increment_minutes);
    put_number(out, offer->monthly_cap_hours);
    put_hardware(out, &offer->hardware);
}

static void get_offer(struct record_reader *in, struct offer *offer)
{
    offer->region = get_text(in);
    offer->instance_type = get_text(in);
    offer->zones = get_text(in);
    offer->fabrics = get_text(in);
    offer->detail = get_text(in);
    offer->price = get_number(in, INT64_MIN, INT64_MAX);
    int64_t market = get_number(in, 0, 2);
    offer->spot = market & 1;
    offer->flex_start = market & 2;
    int64_t flags = get_number(in, 0, 3);
    offer->needs_own_gpu_driver = flags & 1;
    offer->is_container = flags & 2;
    offer->stock = (enum stock)get_number(in, 0, STOCK_NO_QUOTA);
    offer->minimum_minutes = get_int(in);
    offer->increment_minutes = get_int(in);
    offer->monthly_cap_hours = get_int(in);
    get_hardware(in, &offer->hardware);
}

void offer_list_encode(const struct offer_list *list, struct buf *out)
{
    put_number(out, RECORD_VERSION);
    put_number(out, (int64_t)list->len);
    EACH(offer, list)
        put_offer(out, offer);
}

int offer_list_decode(const char *bytes, size_t len, struct offer_list *out, struct err *err)
{
    if (len == 0)
        return err_set(err, ERR_INVALID, "the record of offers is empty");
    struct record_reader in = { .at = bytes, .end = bytes + len };
    if (get_number(&in, 0, INT_MAX) != RECORD_VERSION)
        return err_set(err, ERR_INVALID, "the record of offers is of another version");

    struct offer_list list = { 0 };
    for (int64_t left = get_number(&in, 0, INT_MAX); left > 0 && !in.broken; left--)
        get_offer(&in, PUSH(&list));
    if (in.broken || in.at != in.end) {
        offer_list_clear(&list);
        return err_set(err, ERR_INVALID, "the record of offers is damaged");
    }
    *out = list;
    return 0;
}
