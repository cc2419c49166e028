/* OpenMP's library for a team of one, linked with a user's file that is compiled without OpenMP. */
#include <time.h>

#define ANSWER(name, value)                    \
    __attribute__((weak)) int omp_##name(void) \
    {                                          \
        return value;                          \
    }
#define IGNORE(name)                            \
    __attribute__((weak)) void omp_##name(void) \
    {                                           \
    }

ANSWER(get_thread_num, 0)
ANSWER(get_num_threads, 1)
ANSWER(get_max_threads, 1)
ANSWER(get_thread_limit, 1)
ANSWER(get_num_procs, 1)
ANSWER(in_parallel, 0)
ANSWER(in_final, 0)
ANSWER(get_dynamic, 0)
ANSWER(get_nested, 0)
ANSWER(get_level, 0)
ANSWER(get_active_level, 0)
ANSWER(get_max_active_levels, 1)
ANSWER(get_ancestor_thread_num, 0)
ANSWER(get_team_size, 1)
ANSWER(get_team_num, 0)
ANSWER(get_num_teams, 1)
ANSWER(get_num_devices, 0)
ANSWER(get_default_device, 0)
ANSWER(get_initial_device, 0)
ANSWER(is_initial_device, 1)
ANSWER(get_cancellation, 0)
ANSWER(test_lock, 1)
ANSWER(test_nest_lock, 1)
IGNORE(set_num_threads)
IGNORE(set_dynamic)
IGNORE(set_nested)
IGNORE(set_schedule)
IGNORE(set_max_active_levels)
IGNORE(set_default_device)
IGNORE(init_lock)
IGNORE(set_lock)
IGNORE(unset_lock)
IGNORE(destroy_lock)
IGNORE(init_nest_lock)
IGNORE(set_nest_lock)
IGNORE(unset_nest_lock)
IGNORE(destroy_nest_lock)

__attribute__((weak)) double omp_get_wtime(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

__attribute__((weak)) double omp_get_wtick(void)
{
    return 1e-9;
}
