/* The interface of a tiny event loop. */
struct job {
    void (*run)(struct job *job);
};

void defer(struct job *job);
void run_jobs(void);
