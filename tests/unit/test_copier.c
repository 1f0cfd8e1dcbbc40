/* Which kernels the BPF sampler keeps off. */
#include <stdio.h>

#include "trace/sources/bpf/copier.h"
#include "unit.h"

static bool can_hang(const char *release, const char *version)
{
    struct utsname system;
    snprintf(system.release, sizeof system.release, "%s", release);
    snprintf(system.version, sizeof system.version, "#1 SMP %s", version);
    return stack_copier_can_hang(&system);
}

static void only_a_kernel_with_the_fix_is_safe(void **state)
{
    static const char *const unsafe[] = {"5.15.0", "6.0.19",           "6.1.9",
                                         "6.1.35", "6.2.0-39-generic", "6.3.9"};
    static const char *const safe[] = {"6.1.36", "6.1.112+", "6.4.0", "6.10.3", "7.0.0-rc1"};
    array_each(release, unsafe)
        assert_true(can_hang(*release, ""));
    array_each(release, safe)
        assert_false(can_hang(*release, ""));
}

static void debian_is_judged_by_its_package(void **state)
{
    assert_true(can_hang("6.1.0-9-amd64", "Debian 6.1.27-1 (2023-05-08)"));
    assert_false(can_hang("6.1.0-10-amd64", "Debian 6.1.37-1 (2023-07-03)"));
    assert_false(can_hang("6.1.0-rpi7-rpi-v8", "Debian 1:6.1.63-1+rpt1 (2023-11-24)"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_kernel_with_the_fix_is_safe),
        cmocka_unit_test(debian_is_judged_by_its_package),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
