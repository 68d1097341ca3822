/* A program on the loop of jobs.h. It relies on the order of its jobs. */
#include <assert.h>

#include "jobs.h"

static int is_open;

static void open_log(struct job *job) { is_open = 1; }
static void write_log(struct job *job) { assert(is_open); }

int main(void) {
    struct job first = {open_log}, second = {write_log};
    defer(&first);
    defer(&second);
    run_jobs();
}
