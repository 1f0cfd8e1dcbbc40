/*
 * PAPI's Fortran subroutines. Arguments come by reference, and the lengths of strings follow them.
 * Each has four names, for the ways in which compilers spell it.
 */
#include "lib/papi/library.h"

// NOLINTBEGIN(readability-non-const-parameter, bugprone-reserved-identifier): Fortran's conventions
#define ALIAS(name, lower, ...) \
    EXPORTED void name(__VA_ARGS__) __attribute__((alias("papif_" #lower)))
#define SUBROUTINE(lower, upper, ...)             \
    EXPORTED void papif_##lower(__VA_ARGS__);     \
    ALIAS(papif_##lower##_, lower, __VA_ARGS__);  \
    ALIAS(papif_##lower##__, lower, __VA_ARGS__); \
    ALIAS(PAPIF_##upper, lower, __VA_ARGS__);     \
    void papif_##lower(__VA_ARGS__)

/* One that puts a call's result into its last argument. */
#define CHECKED(lower, upper, call, ...)                \
    SUBROUTINE(lower, upper, ##__VA_ARGS__, int *check) \
    {                                                   \
        *check = (call);                                \
    }

#define TIMER(lower, upper)                   \
    SUBROUTINE(lower, upper, long long *time) \
    {                                         \
        *time = PAPI_##lower();               \
    }

/* A Fortran string without its padding. It lasts until the end of the statement's block. */
#define TEXT(string, len) terminated((char[PAPI_HUGE_STR_LEN + 1]){0}, string, len)

static const char *terminated(char *text, const char *string, int len)
{
    size_t used = strnlen(string, min_u64((size_t)len, PAPI_HUGE_STR_LEN));
    while (used && string[used - 1] == ' ')
        used--;
    return memcpy(text, string, used);
}

static void put_padded(char *string, int len, const char *text)
{
    size_t used = strnlen(text, (size_t)len);
    memcpy(string, text, used);
    memset(string + used, ' ', (size_t)len - used);
}

// clang-format off
CHECKED(accum, ACCUM, PAPI_accum(*set, values), int *set, long long *values)
CHECKED(add_event, ADD_EVENT, PAPI_add_event(*set, *code), int *set, int *code)
CHECKED(add_events, ADD_EVENTS,
        PAPI_add_events(*set, codes, *number), int *set, int *codes, int *number)
CHECKED(assign_eventset_component, ASSIGN_EVENTSET_COMPONENT,
        PAPI_assign_eventset_component(*set, *component), int *set, int *component)
CHECKED(cleanup_eventset, CLEANUP_EVENTSET, PAPI_cleanup_eventset(*set), int *set)
CHECKED(create_eventset, CREATE_EVENTSET, PAPI_create_eventset(set), int *set)
CHECKED(destroy_eventset, DESTROY_EVENTSET, PAPI_destroy_eventset(set), int *set)
CHECKED(enum_event, ENUM_EVENT, PAPI_enum_event(code, *modifier), int *code, int *modifier)
CHECKED(get_clockrate, GET_CLOCKRATE, PAPI_get_opt(PAPI_CLOCKRATE, NULL))
CHECKED(get_dmem_info, GET_DMEM_INFO, PAPI_get_dmem_info(memory), PAPI_dmem_info_t *memory)
CHECKED(get_multiplex, GET_MULTIPLEX, PAPI_get_multiplex(*set), int *set)
CHECKED(hl_stop, HL_STOP, PAPI_hl_stop())
CHECKED(ipc, IPC,
        PAPI_ipc(rtime, ptime, ins, ipc), float *rtime, float *ptime, long long *ins, float *ipc)
CHECKED(is_initialized, IS_INITIALIZED, PAPI_is_initialized())
CHECKED(library_init, LIBRARY_INIT, PAPI_library_init(*check))
CHECKED(list_events, LIST_EVENTS,
        PAPI_list_events(*set, codes, number), int *set, int *codes, int *number)
CHECKED(lock, LOCK, PAPI_lock(*lock), int *lock)
CHECKED(multiplex_init, MULTIPLEX_INIT, PAPI_multiplex_init())
CHECKED(num_cmp_hwctrs, num_cmp_hwctrs, PAPI_num_cmp_hwctrs(*component), int *component)
CHECKED(num_events, NUM_EVENTS, PAPI_num_events(*set), int *set)
CHECKED(num_hwctrs, num_hwctrs, PAPI_num_hwctrs())
CHECKED(query_event, QUERY_EVENT, PAPI_query_event(*code), int *code)
CHECKED(rate_stop, RATE_STOP, PAPI_rate_stop())
CHECKED(read, READ, PAPI_read(*set, values), int *set, long long *values)
CHECKED(read_ts, READ_TS,
        PAPI_read_ts(*set, values, cycles), int *set, long long *values, long long *cycles)
CHECKED(register_thread, REGISTER_THREAD, PAPI_register_thread())
CHECKED(remove_event, REMOVE_EVENT, PAPI_remove_event(*set, *code), int *set, int *code)
CHECKED(remove_events, REMOVE_EVENTS,
        PAPI_remove_events(*set, codes, *number), int *set, int *codes, int *number)
CHECKED(reset, RESET, PAPI_reset(*set), int *set)
CHECKED(set_cmp_domain, SET_CMP_DOMAIN,
        PAPI_set_cmp_domain(*domain, *component), int *domain, int *component)
CHECKED(set_cmp_granularity, SET_CMP_GRANULARITY,
        PAPI_set_cmp_granularity(*granularity, *component), int *granularity, int *component)
CHECKED(set_debug, SET_DEBUG, PAPI_set_debug(*level), int *level)
CHECKED(set_domain, SET_DOMAIN, PAPI_set_domain(*domain), int *domain)
CHECKED(set_event_domain, SET_EVENT_DOMAIN,
        PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {0, *set, *domain}}),
        int *set, int *domain)
CHECKED(set_granularity, SET_GRANULARITY, PAPI_set_granularity(*granularity), int *granularity)
CHECKED(set_inherit, SET_INHERIT,
        fail_because(PAPI_ENOEVST, "the call names no event set"), int *inherit)
CHECKED(set_multiplex, SET_MULTIPLEX, PAPI_set_multiplex(*set), int *set)
CHECKED(start, START, PAPI_start(*set), int *set)
CHECKED(state, STATE, PAPI_state(*set, status), int *set, int *status)
CHECKED(stop, STOP, PAPI_stop(*set, values), int *set, long long *values)
CHECKED(thread_init, THREAD_INIT, PAPI_thread_init(id), unsigned long (*id)(void))
CHECKED(unlock, unlock, PAPI_unlock(*lock), int *lock)
CHECKED(unregister_thread, UNREGISTER_THREAD, PAPI_unregister_thread())
CHECKED(unregster_thread, UNREGSTER_THREAD, PAPI_unregister_thread())
CHECKED(write, WRITE, PAPI_write(*set, values), int *set, long long *values)

/* PAPI takes the event of these three by value. */
CHECKED(epc, EPC, PAPI_epc(event, rtime, ptime, ref, core, count, epc), int event, float *rtime,
        float *ptime, long long *ref, long long *core, long long *count, float *epc)
CHECKED(flips_rate, FLIPS_RATE, PAPI_flips_rate(event, rtime, ptime, count, rate), int event,
        float *rtime, float *ptime, long long *count, float *rate)
CHECKED(flops_rate, FLOPS_RATE, PAPI_flops_rate(event, rtime, ptime, count, rate), int event,
        float *rtime, float *ptime, long long *count, float *rate)

TIMER(get_real_cyc, GET_REAL_CYC)
TIMER(get_real_nsec, GET_REAL_NSEC)
TIMER(get_real_usec, GET_REAL_USEC)
TIMER(get_virt_cyc, GET_VIRT_CYC)
TIMER(get_virt_usec, GET_VIRT_USEC)
// clang-format on

SUBROUTINE(shutdown, SHUTDOWN, void)
{
    PAPI_shutdown();
}

SUBROUTINE(thread_id, THREAD_ID, unsigned long *id)
{
    *id = PAPI_thread_id();
}

SUBROUTINE(perror, PERROR, char *message, int len)
{
    PAPI_perror(TEXT(message, len));
}

SUBROUTINE(add_named_event, ADD_NAMED_EVENT, int *set, char *name, int *check, int len)
{
    *check = PAPI_add_named_event(*set, TEXT(name, len));
}

SUBROUTINE(remove_named_event, REMOVE_NAMED_EVENT, int *set, char *name, int *check, int len)
{
    *check = PAPI_remove_named_event(*set, TEXT(name, len));
}

SUBROUTINE(query_named_event, QUERY_NAMED_EVENT, char *name, int *check, int len)
{
    *check = PAPI_query_named_event(TEXT(name, len));
}

SUBROUTINE(event_name_to_code, EVENT_NAME_TO_CODE, char *name, int *code, int *check, int len)
{
    *check = PAPI_event_name_to_code(TEXT(name, len), code);
}

SUBROUTINE(hl_region_begin, HL_REGION_BEGIN, char *name, int *check, int len)
{
    *check = PAPI_hl_region_begin(TEXT(name, len));
}

SUBROUTINE(hl_read, HL_READ, char *name, int *check, int len)
{
    *check = PAPI_hl_read(TEXT(name, len));
}

SUBROUTINE(hl_region_end, HL_REGION_END, char *name, int *check, int len)
{
    *check = PAPI_hl_region_end(TEXT(name, len));
}

SUBROUTINE(event_code_to_name, EVENT_CODE_TO_NAME, int *code, char *name, int *check, int len)
{
    char text[PAPI_MAX_STR_LEN] = "";
    *check = PAPI_event_code_to_name(*code, text);
    put_padded(name, len, text);
}

SUBROUTINE(get_event_info, GET_EVENT_INFO, int *code, char *symbol, char *description, char *label,
           int *count, char *note, int *flags, int *check, int symbol_len, int description_len,
           int label_len, int note_len)
{
    PAPI_event_info_t info;
    *check = PAPI_get_event_info(*code, &info);
    if (*check < 0)
        return;
    put_padded(symbol, symbol_len, info.symbol);
    put_padded(description, description_len, info.long_descr);
    put_padded(label, label_len, info.short_descr);
    put_padded(note, note_len, info.note);
    *count = (int)info.count;
    *flags = after_prefix(info.derived, "DERIVED") ? PAPI_DERIVED : 0;
}

SUBROUTINE(get_exe_info, GET_EXE_INFO, char *path, char *name, vptr_t *text_start, vptr_t *text_end,
           vptr_t *data_start, vptr_t *data_end, vptr_t *bss_start, vptr_t *bss_end, int *check,
           int path_len, int name_len)
{
    const PAPI_exe_info_t *info = PAPI_get_executable_info();
    *check = info ? PAPI_OK : PAPI_ESYS;
    if (!info)
        return;
    const PAPI_address_map_t *map = &info->address_info;
    put_padded(path, path_len, info->fullname);
    put_padded(name, name_len, map->name);
    *text_start = map->text_start;
    *text_end = map->text_end;
    *data_start = map->data_start;
    *data_end = map->data_end;
    *bss_start = map->bss_start;
    *bss_end = map->bss_end;
}

SUBROUTINE(get_hardware_info, GET_HARDWARE_INFO, int *cpus, int *nodes, int *total_cpus,
           int *vendor, char *vendor_name, int *model, char *model_name, float *revision,
           float *mhz, int vendor_len, int model_len)
{
    static const PAPI_hw_info_t unknown;
    const PAPI_hw_info_t *info = PAPI_get_hardware_info() ?: &unknown;
    *cpus = info->ncpu;
    *nodes = info->nnodes;
    *total_cpus = info->totalcpus;
    *vendor = info->vendor;
    *model = info->model;
    *revision = info->revision;
    *mhz = info->mhz;
    put_padded(vendor_name, vendor_len, info->vendor_string);
    put_padded(model_name, model_len, info->model_string);
}

SUBROUTINE(get_preload, GET_PRELOAD, char *variable, int *check, int len)
{
    PAPI_option_t option;
    *check = PAPI_get_opt(PAPI_PRELOAD, &option);
    put_padded(variable, len, *check < 0 ? "" : option.preload.lib_preload_env);
}

SUBROUTINE(get_domain, GET_DOMAIN, int *set, int *domain, int *mode, int *check)
{
    PAPI_option_t option = {.domain = {0, *set, PAPI_get_opt(PAPI_DEFDOM, NULL)}};
    *check = *mode == PAPI_DOMAIN   ? PAPI_get_opt(*mode, &option)
             : *mode == PAPI_DEFDOM ? PAPI_OK
                                    : fail(PAPI_EINVAL);
    if (*check == PAPI_OK)
        *domain = option.domain.domain;
}

SUBROUTINE(get_granularity, GET_GRANULARITY, int *set, int *granularity, int *mode, int *check)
{
    PAPI_option_t option = {.granularity = {0, *set, PAPI_get_opt(PAPI_DEFGRN, NULL)}};
    *check = *mode == PAPI_GRANUL   ? PAPI_get_opt(*mode, &option)
             : *mode == PAPI_DEFGRN ? PAPI_OK
                                    : fail(PAPI_EINVAL);
    if (*check == PAPI_OK)
        *granularity = option.granularity.granularity;
}

static void *device_type; /* Fortran's handle for it is 0 */

SUBROUTINE(enum_dev_type, ENUM_DEV_TYPE, int *modifier, int *handle, int *check)
{
    void *type = NULL;
    *check = PAPI_enum_dev_type(*modifier, &type);
    device_type = type ?: device_type;
    *handle = 0;
}

SUBROUTINE(get_dev_type_attr, GET_DEV_TYPE_ATTR, int *handle, int *attribute, int *number,
           char *string, int *check, int len)
{
    const char *text = NULL;
    bool is_text = *attribute == PAPI_DEV_TYPE_ATTR__CHAR_NAME ||
                   *attribute == PAPI_DEV_TYPE_ATTR__CHAR_STATUS;
    *check = PAPI_get_dev_type_attr(*handle ? NULL : device_type, *attribute,
                                    is_text ? (void *)&text : number);
    if (text)
        put_padded(string, len, text);
}

SUBROUTINE(get_dev_attr, GET_DEV_ATTR, int *handle, int *id, int *attribute, int *number,
           char *string, int *check, int len)
{
    const char *text = NULL;
    bool is_text = *attribute == PAPI_DEV_ATTR__CPU_CHAR_NAME;
    *check = PAPI_get_dev_attr(*handle ? NULL : device_type, *id, *attribute,
                               is_text ? (void *)&text : number);
    if (text)
        put_padded(string, len, text);
}
// NOLINTEND(readability-non-const-parameter, bugprone-reserved-identifier)
