#include "lib/papi/own_set.h"

#include "lib/papi/component.h"
#include "lib/papi/event_set.h"

static struct papi_event_set *set_of(const struct papi_own_set *own)
{
    struct papi_event_set *set;
    bool found = own->serial && event_set_find(own->handle, &set) == PAPI_OK;
    return found && set->own_serial == own->serial ? set : NULL;
}

int own_set_create(struct papi_own_set *own)
{
    static uint64_t serials;
    LOCKED;
    own_set_destroy(own);
    own->handle = PAPI_NULL;
    struct papi_event_set *set;
    TRY(PAPI_create_eventset(&own->handle));
    TRY(event_set_find(own->handle, &set));
    own->serial = set->own_serial = ++serials;
    return PAPI_assign_eventset_component(own->handle, COMPONENT_EVENTS);
}

bool own_set_is_running(const struct papi_own_set *own)
{
    const struct papi_event_set *set = set_of(own);
    return set && set->running;
}

void own_set_destroy(struct papi_own_set *own)
{
    LOCKED;
    struct papi_event_set *set = set_of(own);
    own->serial = 0;
    if (!set)
        return;
    set->running = false;
    PAPI_cleanup_eventset(own->handle);
    PAPI_destroy_eventset(&own->handle);
}
