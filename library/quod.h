/* The draws of a usage profile, for `quod prob`. quod defines QUOD, and then knows what each function means.

   Any other compiler gets a sampler. With -DQUOD_ENTRY=f, one file also gets a `main` that runs `void f(void)` as often
   as its argument says, each time in a new process, and counts the runs that do not exit with 0. */
#ifndef QUOD_H
#define QUOD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef QUOD
#define QUOD_DRAW
#else
#define QUOD_DRAW static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* An integer from `lo` to `hi`, both included, each as likely. */
QUOD_DRAW int64_t quod_uniform_int(int64_t lo, int64_t hi);
/* Real numbers. */
QUOD_DRAW double quod_uniform(double lo, double hi);
QUOD_DRAW double quod_normal(double mean, double sd);
QUOD_DRAW double quod_exponential(double rate);
/* True with probability `p`. */
QUOD_DRAW bool quod_flip(double p);
/* Fills memory with bytes, each of any value. */
QUOD_DRAW void quod_bytes(void *to, size_t count);
/* Drops the runs in which the condition is false. */
QUOD_DRAW void quod_assume(bool condition);
/* The scheduler's choice from `lo` to `hi`, both included. The sampler takes each as often. */
QUOD_DRAW int quod_nondet(int lo, int hi);

#ifdef __cplusplus
}
#endif

#ifndef QUOD
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* The status of a run that is dropped. */
#define QUOD_DROPPED 125

/* All files share it. */
__attribute__((weak)) uint64_t quod_counter = 0;

/* Steele, Lea and Flood's SplitMix64. */
static inline uint64_t quod_word(void) {
    static const uint64_t factors[2] = {UINT64_C(0xbf58476d1ce4e5b9), UINT64_C(0x94d049bb133111eb)};
    uint64_t word = quod_counter += UINT64_C(0x9e3779b97f4a7c15);
    for (int round = 0; round < 2; round++) word = (word ^ (word >> (30 - 3 * round))) * factors[round];
    return word ^ (word >> 31);
}

/* Strictly between 0 and 1. */
static inline double quod_unit(void) { return ldexp((double)(quod_word() >> 11 | 1), -53); }

QUOD_DRAW int64_t quod_uniform_int(int64_t lo, int64_t hi) {
    uint64_t greatest = (uint64_t)hi - (uint64_t)lo, offset;
    if (greatest == 0) return lo;
    do offset = quod_word() >> __builtin_clzll(greatest);
    while (offset > greatest);
    return (int64_t)((uint64_t)lo + offset);
}

QUOD_DRAW double quod_uniform(double lo, double hi) { return lo + quod_unit() * (hi - lo); }

QUOD_DRAW double quod_exponential(double rate) { return -log(quod_unit()) / rate; }

/* Marsaglia's polar method. */
QUOD_DRAW double quod_normal(double mean, double sd) {
    for (;;) {
        double x = quod_uniform(-1, 1), y = quod_uniform(-1, 1), square = x * x + y * y;
        if (square < 1) return mean + sd * x * sqrt(-2 * log(square) / square);
    }
}

QUOD_DRAW bool quod_flip(double p) { return quod_unit() < p; }

QUOD_DRAW void quod_bytes(void *to, size_t count) {
    for (uint8_t *byte = (uint8_t *)to; count > 0; count--) *byte++ = (uint8_t)(quod_word() >> 56);
}

QUOD_DRAW void quod_assume(bool condition) {
    if (!condition) _Exit(QUOD_DROPPED);
}

QUOD_DRAW int quod_nondet(int lo, int hi) { return (int)quod_uniform_int(lo, hi); }

#ifdef QUOD_ENTRY
void QUOD_ENTRY(void);

int main(int count, char **arguments) {
    unsigned long left = count > 1 ? strtoul(arguments[1], NULL, 10) : 10000, counted = 0, failures = 0;
    for (; left > 0; left--) {
        int status = 0;
        pid_t run = fork();
        if (run == 0) {
            /* Each run takes its own stretch of the sequence. Only the count of failures is shown. */
            quod_counter = (uint64_t)left << 40;
            if (freopen("/dev/null", "w", stderr)) QUOD_ENTRY();
            else abort();
            _Exit(0);
        } else if (run < 0 || waitpid(run, &status, 0) != run) {
            perror("cannot make a run");
            return 2;
        } else if (!WIFEXITED(status) || WEXITSTATUS(status) != QUOD_DROPPED) {
            counted++;
            failures += status != 0;
        }
    }
    printf("%lu of %lu runs failed\n", failures, counted);
    return 0;
}
#endif
#endif
#endif
