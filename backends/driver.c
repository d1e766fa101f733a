#include "backends/driver.h"

#include "base/text.h"

#define DRIVER(name) extern const struct driver name##_driver;
#include "drivers.def"
#undef DRIVER

static const struct driver *const drivers[] = {
#define DRIVER(name) &name##_driver,
#include "drivers.def"
#undef DRIVER
    NULL,
};

const struct driver *driver_find(const char *type)
{
    for (const struct driver *const *driver = drivers; type && *driver; driver++)
        if (text_equal(type, (*driver)->name) || text_equal(type, (*driver)->alias))
            return *driver;
    return NULL;
}
