/* The C library, as far as programs with an event loop use it. Allocation, memcpy and printf are built into quod. */
#include <quod/model.h>

#include "libc.h"

/* A program may have its own function with one of these names. */
#define MODEL __attribute__((weak))

enum { ENOENT = 2, EIO = 5, EBADF = 9, EAGAIN = 11, EMFILE = 24, EPIPE = 32, EADDRINUSE = 98, ENETUNREACH = 101 };
enum { ECONNRESET = 104, ENOTCONN = 107, ECONNREFUSED = 111, EINPROGRESS = 115 };
enum { UNIX = 1, INET = 2, INET6 = 10, EAFNOSUPPORT = 97, MOST_BYTES = (1 << 30) - 2 };
/* The limits of Linux. The first is for an argument or a variable of the environment. */
enum { MOST_TEXT = 1 << 17, MOST_ARGUMENTS = 1 << 21, MOST_DESCRIPTOR = (1 << 30) - 8 };

void *malloc(size_t size);
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
void exit(int status);
int strncmp(const char *a, const char *b, size_t most);
/* The number at this position that glibc's `random` gives for a seed. */
long quod_random(unsigned seed, int position);
/* It is called through a pointer, since it may have any of three types. */
extern char main;

static int error_number;

void quod_start(void) {
    error_number = quod_vague();
    ((int (*)(void))(void *volatile){&main})();
    exit(0);
}

void quod_start_with_arguments(void) {
    error_number = quod_vague();
    /* The last way of a proof stands for any greater count. The arguments after the known ones are vague. */
    enum { MOST_KNOWN = 9 };
    int known = 1 + quod_choose(quod_proving() ? MOST_KNOWN : 4), bytes = quod_proving() ? MOST_TEXT : 256;
    size_t size = (1 + (known == MOST_KNOWN ? MOST_ARGUMENTS : known)) * sizeof(char *);
    char **arguments = quod_lend(malloc(size));
    quod_scramble(arguments, size);
    for (int at = 0; at < known; at++) {
        arguments[at] = quod_lend(malloc(bytes));
        quod_input(arguments[at], bytes - 1);
        arguments[at][bytes - 1] = 0;
    }
    if (known < MOST_KNOWN) arguments[known] = NULL;
    int count = known < MOST_KNOWN ? known : quod_any(known, MOST_ARGUMENTS);
    ((int (*)(int, char **, char **))(void *volatile){&main})(count, arguments, (char **)quod_vague());
    exit(0);
}

/* Errors and system calls. */

/* A worker has its own, of which nothing is kept. A proof keeps nothing either, since almost any call may set it. */
MODEL int *__errno_location(void) {
    if (quod_proving() && !quod_is_worker()) error_number = quod_vague();
    if (!quod_is_worker()) return &error_number;
    int *own = malloc(sizeof *own);
    return *own = quod_vague(), own;
}

static int failure(int usual) {
    if (!quod_is_worker()) error_number = quod_proving() ? quod_vague() : usual;
    return -1;
}

/* For a call that fails only for reasons that a real run does not know. */
static int seldom_fails(void) { return quod_proving() && quod_choose(2) ? failure(0) : 0; }

#include "libc/descriptors.c"

/* Signals. */

/* A bit for each that has had a library's handler. */
static unsigned long caught_signals;

void quod_catch(int number) { caught_signals |= 1UL << (number - 1); }

/* glibc keeps 32 and 33 for its threads. */
int quod_can_catch(int number) {
    enum { KILL = 9, STOP = 19 };
    return number >= 1 && number <= 64 && number != KILL && number != STOP && number != 32 && number != 33;
}

MODEL void *signal(int number, void *handler) {
    enum { EINVAL = 22 };
    static char is_ignored[65];
    if (handler != (void *)0 && handler != (void *)1) quod_unsupported("a signal handler of the program's own");
    if (!quod_can_catch(number)) return (void *)(long)failure(EINVAL);
    if (caught_signals >> (number - 1) & 1) quod_unsupported("calling `signal` for a signal that the loop has watched");
    /* A program may start with a signal ignored. */
    int was_ignored = quod_proving() ? quod_choose(2) : is_ignored[number];
    if (!quod_proving()) is_ignored[number] = handler != NULL;
    return was_ignored ? (void *)1 : NULL;
}

/* Time, chance and the environment. */

static void rest(long microseconds) {
    quod_sleep(microseconds);
    if (quod_proving() && !quod_is_worker()) quod_pass_time(1);
}

/* A signal can cut a sleep short. */
MODEL unsigned sleep(unsigned seconds) { return rest(seconds * 1000000L), seldom_fails() ? quod_vague() : 0; }
MODEL int usleep(unsigned microseconds) { return rest(microseconds), seldom_fails(); }

MODEL int nanosleep(const long *time, long *left) {
    if (!quod_proving() && (time[0] < 0 || time[1] < 0 || time[1] > 999999999)) quod_unsupported("a time that is out of range");
    rest(time[0] * 1000000 + time[1] / 1000);
    if (!seldom_fails()) return 0;
    if (left) quod_scramble(left, 16);
    return -1;
}

MODEL long time(long *now) { return now ? *now = quod_vague() : quod_vague(); }
MODEL int gettimeofday(void *now, void *zone) { return now ? quod_scramble(now, 16) : (void)0, zone ? quod_scramble(zone, 8) : (void)0, 0; }
MODEL int getpid(void) { return quod_opaque(1, 1 << 22); }

/* A real run has glibc's first numbers for a seed that it knows. For a first seed from the clock it tries a few. */
enum { KNOWN_DRAWS = 32, CLOCK_SEEDS = 12 };
static unsigned seed = 1;
static char draws, is_seed_open;

static long draw(void) {
    if (quod_proving()) return quod_any(0, 0x7fffffff);
    if (is_seed_open) seed = 2 + quod_choose(CLOCK_SEEDS), is_seed_open = 0;
    return draws < KNOWN_DRAWS ? quod_random(seed, draws++) : quod_opaque(0, 0x7fffffff);
}

static void sow(unsigned given) {
    /* A second seed from the clock may be the same. */
    static char has_used_clock;
    if (quod_proving()) return;
    is_seed_open = quod_is_vague(given) && !has_used_clock;
    has_used_clock |= is_seed_open;
    seed = quod_is_constant(given) ? given : 1;
    draws = is_seed_open || quod_is_constant(given) ? 0 : KNOWN_DRAWS;
}

MODEL int rand(void) { return draw(); }
MODEL long random(void) { return draw(); }
MODEL void srand(unsigned given) { sow(given); }
MODEL void srandom(unsigned given) { sow(given); }

MODEL int clock_gettime(int clock, void *now) {
    enum { BOOTTIME = 7 };
    if (clock < 0 || clock > BOOTTIME) quod_unsupported("this clock");
    return quod_scramble(now, 16), 0;
}

/* Two calls may give one text, or two. */
char *quod_some_text(void) {
    static char text[MOST_TEXT];
    quod_scramble(text, sizeof text - 1);
    return quod_blur(text);
}

MODEL char *getenv(const char *name) { return quod_touch(name, 1), quod_proving() && quod_choose(2) ? quod_some_text() : NULL; }
MODEL char *strerror(int number) { return quod_some_text(); }
MODEL char *strsignal(int number) { return quod_some_text(); }

/* Output, which decides nothing. */

static int print_to(const char *file) { return quod_is_vague((long)file) ? quod_vague() : (quod_touch(file, 1), quod_vague()); }

MODEL int puts(const char *text) { return quod_touch(text, 1), quod_vague(); }
MODEL int fputs(const char *text, void *file) { return quod_touch(text, 1), print_to(file); }
MODEL int putchar(int byte) { return quod_vague(); }
MODEL int putc(int byte, void *file) { return print_to(file); }
MODEL int fputc(int byte, void *file) { return print_to(file); }
MODEL int fflush(void *file) { return quod_is_vague((long)file) || file ? print_to(file) : quod_vague(); }
MODEL void perror(const char *text) { quod_touch(text, text != NULL); }

MODEL int setvbuf(void *file, char *buffer, int mode, size_t size) {
    if (buffer || mode < 0 || mode > 2) quod_unsupported("a stream with a buffer of the program's own, or this mode,");
    return print_to(file), 0;
}

MODEL void setbuf(void *file, char *buffer) { setvbuf(file, buffer, 0, 0); }

MODEL size_t fwrite(const void *from, size_t size, size_t count, void *file) {
    quod_touch(from, size * count), print_to(file);
    return quod_proving() ? quod_vague() : size ? count : 0;
}

/* Addresses. */

MODEL unsigned htonl(unsigned number) { return __builtin_bswap32(number); }
MODEL unsigned ntohl(unsigned number) { return __builtin_bswap32(number); }
MODEL unsigned short htons(unsigned short number) { return __builtin_bswap16(number); }
MODEL unsigned short ntohs(unsigned short number) { return __builtin_bswap16(number); }
MODEL unsigned inet_addr(const char *text) { return quod_touch(text, 1), quod_vague(); }
MODEL char *inet_ntoa(unsigned address) { return quod_some_text(); }

/* A family that is vague has come from a socket, so a real run takes it to be one of the two. */
MODEL const char *inet_ntop(int family, const void *address, char *to, unsigned size) {
    int is_known = !quod_is_vague(family);
    if (is_known ? family != INET && family != INET6 : seldom_fails()) return failure(EAFNOSUPPORT), NULL;
    quod_touch(address, 4), quod_scramble(to, size);
    if (size >= (is_known && family == INET ? 16 : 46)) return to;
    return !quod_proving() ? (char *)quod_vague() : seldom_fails() ? NULL : to;
}

static int is_dotted(const char *text) {
    for (int part = 0; part < 4; part++) {
        const char *first = text;
        int number = 0;
        while (*text >= '0' && *text <= '9' && number < 256) number = 10 * number + *text++ - '0';
        if (text == first || number > 255 || (*first == '0' && text > first + 1) || *text++ != (part < 3 ? '.' : 0)) return 0;
    }
    return 1;
}

/* Whether the text is an address of IPv4, or else of IPv6. It is vague where parsers differ, and for most of IPv6.
 * In a real run, a text from outside is the loopback address, or else empty. */
int quod_is_address(const char *text, int is_four) {
    if (!quod_is_known(text)) {
        int is_good = quod_choose(2) == 0;
        const char *sample = !is_good ? "" : is_four ? "127.0.0.1" : "::1";
        for (int at = 0; !quod_proving() && (at == 0 || sample[at - 1]); at++) quod_assume(text[at] == sample[at]);
        return is_good;
    }
    int has_colon = 0;
    for (const char *at = text; *at; at++) has_colon |= *at == ':';
    if (is_four) return is_dotted(text) ? 1 : *text > '9' || *text == 0 ? 0 : quod_vague();
    if (text[0] == ':' && text[1] == ':' && (!text[2] || (text[2] == '1' && !text[3]))) return 1;
    return has_colon ? quod_vague() : 0;
}

MODEL int inet_pton(int family, const char *text, void *address) {
    if (family != INET && family != INET6) return failure(EAFNOSUPPORT);
    return quod_scramble(address, family == INET ? 4 : 16), quod_is_address(text, family == INET) != 0;
}

#include "libc/strings.c"

/* Mutexes of the default kind. */

/* The place of glibc's `__kind`, which a static initialiser can set. */
enum { KIND = 4, DESTROYED = -1 };

static void check_kind(int *mutex) {
    if (quod_is_vague(mutex[KIND]) || !mutex[KIND]) return;
    if (mutex[KIND] == DESTROYED) quod_fail("a mutex is used after it is destroyed");
    quod_unsupported("a mutex with attributes");
}

MODEL int pthread_mutex_init(int *is_held, const void *attributes) {
    if (attributes) quod_unsupported("a mutex with attributes");
    return *is_held = is_held[KIND] = 0;
}

MODEL int pthread_mutex_lock(int *is_held) {
    quod_await(is_held), check_kind(is_held);
    if (*is_held) quod_fail("a mutex is used that is not initialised");
    *is_held = 1;
    return 0;
}

MODEL int pthread_mutex_trylock(int *is_held) {
    enum { EBUSY = 16 };
    quod_yield(), check_kind(is_held);
    return *is_held ? EBUSY : !(*is_held = 1);
}

MODEL int pthread_mutex_unlock(int *is_held) {
    quod_yield(), check_kind(is_held);
    if (!*is_held) quod_fail("a mutex is unlocked that is not locked");
    return *is_held = 0;
}

MODEL int pthread_mutex_destroy(int *is_held) {
    quod_yield();
    if (*is_held) quod_fail("a mutex is destroyed while it is locked");
    return is_held[KIND] = DESTROYED, 0;
}
