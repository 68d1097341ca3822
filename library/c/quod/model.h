/* The primitives over which the model of an event loop is written. docs/async-reference.md explains them.
 *
 * Every function of a file that includes this header is library code: it runs atomically, and traces leave it out. */
#ifndef QUOD_MODEL_H
#define QUOD_MODEL_H

#include <stddef.h>

__attribute__((used)) static const char quod_model = 0;

/* Each run is either real, and may become a counterexample, or part of a proof. A real run must do only what the library
 * can do. A proof must be able to do all that it can. */
int quod_proving(void);

/* Choices. The first way should be the most ordinary. */
int quod_choose(int ways);
long quod_any(long least, long most);
/* As quod_any, for a number that differs from all others of its kind, such as a descriptor. */
long quod_name(long least, long most);
/* Gives a name back. Only a real run remembers it. */
void quod_retire(long name);
enum { QUOD_NO_NAME, QUOD_IN_USE, QUOD_RETIRED };
int quod_name_state(long number);
/* 16 bits that go with a name in use, and are 0 for any other number. A proof may clear any of them. */
int quod_facts(long name);
#define QUOD_FLEETING (1 << 14) /* a proof clears it before the copies of the name can come to differ in their facts */
void quod_set_facts(long name, int facts);
/* One of these numbers. A real run ends where it matters which. */
long quod_opaque(long least, long most);
/* A value of which nothing is known. A real run ends where it decides anything. */
long quod_vague(void);
int quod_is_vague(long value);
/* Whether the run has one number for it. To ask decides nothing. */
int quod_is_constant(long value);
/* Whether a real run is back in the state of one of its last two calls, and so can repeat that stretch without end.
 * A call that does not go on forgets the earlier ones. */
int quod_recurs(int goes_on);
void quod_assume(int condition);

/* Messages. */
void quod_fail(const char *misuse);
void quod_unsupported(const char *feature);
void quod_assuming(const char *assumption);
void quod_cause(const char *of_the_next_callback);
void quod_gets(const char *what_the_call_meets);

/* Bytes: they arrive from outside, become vague, or are read. */
void quod_input(void *bytes, size_t size);
void quod_input_line(void *bytes, size_t size); /* with no CR or LF among them */
void quod_scramble(void *bytes, size_t size);
void quod_touch(const void *bytes, size_t size);
int quod_is_known(const char *text);
/* A block from malloc, which only a model may free from now on. */
void *quod_lend(void *block);
/* A pointer into vague bytes that may or may not equal others like it. */
void *quod_blur(void *bytes);

/* A task is a key, which is an address, in a queue, which is one bit. An argument named `queues` may have several bits.
 * The key's memory must last while the task does. `what` names the task in messages. */
#define QUOD_UNSTARTED 1
#define QUOD_RUNNING 2
#define QUOD_QUEUE(number) (4 << (number)) /* from 0 to 28 */
#define QUOD_ALL_QUEUES 0x7fffffff

#define QUOD_KEEPS 1          /* free for the model's use: it keeps the loop alive */
#define QUOD_OWED 2           /* a fair run withdraws it, or posts it again */
#define QUOD_COUNTED 4        /* it counts for `bounded` */
#define QUOD_ORDERED 8        /* it comes after the earlier ordered tasks with its queue and owner */
#define QUOD_FIRST 16         /* or before them */
#define QUOD_EARLY 32         /* a timer that counts from an earlier time, so a proof lets it fire before its delay has passed */
#define QUOD_TIES_IN_ORDER 64 /* a timer that fires after older ones with its deadline */
/* An order that real runs keep, and that proofs need not. */
#define QUOD_REAL_ORDER (quod_proving() ? 0 : QUOD_ORDERED)

void quod_post(int queue, const void *key, const void *owner, int flags, const char *what);
void quod_post_timer(int queue, const void *key, long microseconds, int flags, const char *what);
void quod_hold(int queues, const void *key, const void *more_memory);
/* While a task is in one of these queues, the program may not write these bytes after its key. */
void quod_guard(int queues, size_t start, size_t end);
int quod_withdraw(int queues, const void *key);
void quod_requeue(int queues, const void *key, int to);
void quod_mark(int queues, const void *key, int flags);
/* With 0 for `to`, the tasks are withdrawn. */
void quod_move(int queues, int to);
int quod_is_posted(int queues, const void *key);
int quod_exists(int queues, int with_flags);
/* Exact in a real run. A proof only keeps whether it is zero. */
int quod_owned(int queues, const void *owner);
/* In a real run: the key of each task in turn, in no useful order, and then NULL. */
void *quod_at(int queues, int position);
/* The key of a task that may come next, or NULL. The task stays posted. With 1 for `is_optional` it may give NULL
 * anyway, and in a fair run it does in the end. Where callbacks can keep the phase going for ever, pass QUOD_MAY_GO_ON. */
#define QUOD_MAY_GO_ON 2
void *quod_next(int queues, const void *owner, int is_optional);
int quod_last_queue(void);

/* Time. The loop calls quod_wait once in each turn. */
void quod_wait(int blocks);
void quod_pass_time(int any_amount);
int quod_is_due(int queues);
long quod_remaining(int queues, const void *key);
void quod_sleep(long microseconds);

/* Threads. A thread is a task in QUOD_UNSTARTED, and then in QUOD_RUNNING. */
void quod_spawn(void *key, void (*run)(void *key), int flags, const char *what);
int quod_is_worker(void);
void quod_yield(void);
void quod_await(const int *until_zero);

#endif
