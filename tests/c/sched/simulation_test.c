/* The seeded fault simulation (see world.h).
 *
 *     VONK_SEEDS=100000 sched_simulation_test    runs seeds 0 to 99,999
 *     VONK_SEED=1234 sched_simulation_test       replays one, and prints its story */
#include "sched/world.h"
#include "support/test.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { USUAL_SEEDS = 2000, ACTION_KINDS = VK_ACTION_LOG + 1 };

static char replay_hint[80];

/* Broken invariants and the scheduler's own assertions abort; AddressSanitizer calls this hook. */
void __asan_on_error(void);

void __asan_on_error(void)
{
    if (write(STDERR_FILENO, replay_hint, strlen(replay_hint)) < 0) _exit(EXIT_FAILURE);
}

static void on_crash(int signal_number)
{
    (void)signal_number;
    __asan_on_error();
    _exit(EXIT_FAILURE);
}

static uint64_t run_seed(uint64_t seed, world_voice voice, uint32_t *seen)
{
    snprintf(replay_hint, sizeof replay_hint, "Seed %llu failed. Replay it with VONK_SEED=%llu\n",
             (unsigned long long)seed, (unsigned long long)seed);
    return world_run(seed, voice, seen);
}

static void invariants_hold_under_faults_and_every_job_ends(void **state)
{
    (void)state;
    const char *wanted = getenv("VONK_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : USUAL_SEEDS;
    uint32_t seen[ACTION_KINDS] = {0};
    signal(SIGSEGV, on_crash);
    for (uint64_t seed = 0; seed < seeds; seed++) run_seed(seed, WORLD_QUIET, seen);

    /* A simulation that no longer reaches some behaviour proves nothing about it. */
    for (int kind = 0; kind < ACTION_KINDS && seeds >= USUAL_SEEDS; kind++)
        if (!seen[kind] && kind != VK_ACTION_PROFILE_MERGED)
            fail_msg("no seed led to an action of kind %d", kind);
}

static void a_seed_replays_exactly_with_or_without_the_log(void **state)
{
    (void)state;
    uint32_t seen[ACTION_KINDS] = {0};
    for (uint64_t seed = 0; seed < 200; seed++)
        assert_int_equal(run_seed(seed, WORLD_QUIET, seen), run_seed(seed, WORLD_LOGS, seen));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invariants_hold_under_faults_and_every_job_ends),
        cmocka_unit_test(a_seed_replays_exactly_with_or_without_the_log),
    };
    signal(SIGABRT, on_crash);
    const char *seed = getenv("VONK_SEED");
    if (!seed) return cmocka_run_group_tests(tests, NULL, NULL);
    uint32_t seen[ACTION_KINDS] = {0};
    setvbuf(stdout, NULL, _IOLBF, 0);
    run_seed(strtoull(seed, NULL, 10), WORLD_PRINTS, seen);
    return 0;
}
