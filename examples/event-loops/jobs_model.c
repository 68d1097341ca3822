/* A model of a tiny event loop, which runs deferred jobs in order. */
#include <quod/model.h>

#include "jobs.h"

enum { JOBS = QUOD_QUEUE(0) };

void defer(struct job *job) {
    if (quod_is_posted(JOBS, job)) quod_fail("a job is deferred twice");
    quod_post(JOBS, job, NULL, QUOD_ORDERED | QUOD_OWED | QUOD_COUNTED, "a job that has yet to run");
}

void run_jobs(void) {
    quod_assuming("the loop runs its jobs in order");
    while (quod_exists(JOBS, 0)) {
        quod_wait(0);
        struct job *job = quod_next(JOBS, NULL, 0);
        quod_withdraw(JOBS, job);
        job->run(job);
    }
}
