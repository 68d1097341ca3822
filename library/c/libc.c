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
MODEL int gettimeofday(void *now, void *zone) { return now ? quod_scramble(now, 16), 0 : 0; }
MODEL int getpid(void) { return quod_opaque(1, 1 << 22); }

/* In a real run the numbers are free only after a seed of the clock's kind. The first of the default seed are known. */
enum { FREE_SEED = -1, KNOWN_DRAWS = 32 };
static int draws;

static long draw(void) {
    static const int first[KNOWN_DRAWS] = {
        1804289383, 846930886, 1681692777, 1714636915, 1957747793, 424238335, 719885386, 1649760492,
        596516649, 1189641421, 1025202362, 1350490027, 783368690, 1102520059, 2044897763, 1967513926,
        1365180540, 1540383426, 304089172, 1303455736, 35005211, 521595368, 294702567, 1726956429,
        336465782, 861021530, 278722862, 233665123, 2145174067, 468703135, 1101513929, 1801979802,
    };
    if (quod_proving() || draws == FREE_SEED) return quod_any(0, 0x7fffffff);
    return draws < KNOWN_DRAWS ? first[draws++] : quod_opaque(0, 0x7fffffff);
}

static void sow(unsigned seed) {
    /* A second seed from the clock may be the same. */
    static char has_used_clock;
    if (quod_proving()) return;
    draws = quod_is_vague(seed) && !has_used_clock ? FREE_SEED : quod_is_constant(seed) && seed == 1 ? 0 : KNOWN_DRAWS;
    has_used_clock |= draws == FREE_SEED;
}

MODEL int rand(void) { return draw(); }
MODEL long random(void) { return draw(); }
MODEL void srand(unsigned seed) { sow(seed); }
MODEL void srandom(unsigned seed) { sow(seed); }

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
MODEL int fflush(void *file) { return quod_vague(); }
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

/* Strings. A proof does not walk text that it does not know, and a real run takes it to be ASCII. */

static int is_skipped(const char *text) { return quod_proving() && !quod_is_known(text); }

static int byte_at(const char *text) {
    char byte = *text;
    quod_assume(quod_proving() || quod_is_known(text) || byte >= 0);
    return (unsigned char)byte;
}

MODEL size_t strnlen(const char *text, size_t most) {
    if (is_skipped(text)) return quod_any(0, most < MOST_BYTES ? most : MOST_BYTES);
    size_t length = 0;
    for (; length < most; length++) {
        if (quod_is_vague(text[length])) return quod_vague();
        if (!byte_at(text + length)) break;
    }
    return length;
}

MODEL size_t strlen(const char *text) { return strnlen(text, MOST_BYTES); }
/* glibc gives a negative `char` its unsigned value. */
static int unsign(int byte) { return byte >= -128 && byte <= -2 ? byte + 256 : byte; }
MODEL int tolower(int byte) { return byte >= 'A' && byte <= 'Z' ? byte + 32 : unsign(byte); }
MODEL int toupper(int byte) { return byte >= 'a' && byte <= 'z' ? byte - 32 : unsign(byte); }
/* glibc gives the bit of each class. */
MODEL int isdigit(int byte) { return byte >= '0' && byte <= '9' ? 2048 : 0; }
MODEL int isupper(int byte) { return byte >= 'A' && byte <= 'Z' ? 256 : 0; }
MODEL int islower(int byte) { return byte >= 'a' && byte <= 'z' ? 512 : 0; }
MODEL int isalpha(int byte) { return isupper(byte) || islower(byte) ? 1024 : 0; }
MODEL int isalnum(int byte) { return isalpha(byte) || isdigit(byte) ? 8 : 0; }
MODEL int isprint(int byte) { return byte >= ' ' && byte <= '~' ? 16384 : 0; }
MODEL int isspace(int byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r') ? 8192 : 0; }
MODEL int abs(int number) { return number < 0 ? -number : number; }
MODEL void bzero(void *to, size_t size) { memset(to, 0, size); }

static int compare(const char *a, const char *b, size_t most, int is_text, int ignores_case) {
    if (most == 0) return 0;
    if (is_skipped(a) | is_skipped(b)) return quod_any(-0x7fffffff, 0x7fffffff);
    for (size_t at = 0; at < most; at++) {
        int first = byte_at(a + at), second = byte_at(b + at);
        if (ignores_case) first = tolower(first), second = tolower(second);
        if (first != second) return !quod_proving() ? first - second : first < second ? quod_any(-255, -1) : quod_any(1, 255);
        if (is_text && !first) break;
    }
    return 0;
}

MODEL int strcmp(const char *a, const char *b) { return compare(a, b, MOST_BYTES, 1, 0); }
MODEL int strncmp(const char *a, const char *b, size_t most) { return compare(a, b, most, 1, 0); }
MODEL int strcasecmp(const char *a, const char *b) { return compare(a, b, MOST_BYTES, 1, 1); }
MODEL int strncasecmp(const char *a, const char *b, size_t most) { return compare(a, b, most, 1, 1); }
MODEL int memcmp(const void *a, const void *b, size_t size) { return compare(a, b, size, 0, 0); }

static char *somewhere(const char *text, size_t size) {
    return quod_choose(2) ? (char *)text + quod_any(0, size < MOST_BYTES ? size - 1 : MOST_BYTES) : NULL;
}

MODEL void *memchr(const void *bytes, int wanted, size_t size) {
    if (size && is_skipped(bytes)) return somewhere(bytes, size);
    for (size_t at = 0; at < size; at++)
        if (byte_at((char *)bytes + at) == (unsigned char)wanted) return (char *)bytes + at;
    return NULL;
}

MODEL char *strchr(const char *text, int wanted) {
    if (is_skipped(text)) return somewhere(text, MOST_BYTES);
    for (; byte_at(text) != (unsigned char)wanted; text++)
        if (!*text) return NULL;
    return (char *)text;
}

MODEL char *strrchr(const char *text, int wanted) {
    if (is_skipped(text)) return somewhere(text, MOST_BYTES);
    char *last = strchr(text, wanted);
    for (char *next = last; next && *next; next = strchr(next + 1, wanted)) last = next;
    return last;
}

MODEL char *strstr(const char *text, const char *part) {
    if (is_skipped(text) | is_skipped(part)) return somewhere(text, MOST_BYTES);
    for (size_t length = strlen(part); strncmp(text, part, length); text++)
        if (!*text) return NULL;
    return (char *)text;
}

MODEL size_t strcspn(const char *text, const char *stops) {
    if (is_skipped(text) | is_skipped(stops)) return quod_any(0, MOST_BYTES);
    size_t length = 0;
    while (!strchr(stops, byte_at(text + length))) length++;
    return length;
}

MODEL char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }
MODEL char *strcat(char *to, const char *from) { return strcpy(to + strlen(to), from), to; }

MODEL char *strncpy(char *to, const char *from, size_t size) {
    size_t length = strnlen(from, size);
    return memcpy(memset(to, 0, size), from, length);
}

MODEL char *strndup(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    char *copy = memcpy(malloc(length + 1), text, length);
    if (!quod_is_vague(length)) copy[length] = 0;
    return copy;
}

MODEL char *strdup(const char *text) { return strndup(text, MOST_BYTES); }

/* A real run reads a number that it does not know as one digit, or as none. */
MODEL long strtol(const char *text, char **end, int base) {
    const char *at = text;
    long number = 0;
    if (quod_proving() && (!quod_is_known(text) || base != 10)) {
        at += quod_any(0, MOST_BYTES);
        number = quod_any(-0x7fffffffffffffff - 1, 0x7fffffffffffffff);
        failure(0);
    } else if (!quod_is_known(text)) {
        if (base != 0 && (base < 10 || base > 36)) quod_unsupported("this base");
        quod_assume(*at >= '0' && *at <= '9' ? at[1] == 0 : *at == 0);
        if (*at) number = *at++ - '0';
    } else {
        if (base != 10) quod_unsupported("a base other than 10");
        const char *digits = at;
        while (isspace(*digits)) digits++;
        int sign = *digits == '-' ? -1 : 1;
        for (digits += *digits == '-' || *digits == '+'; isdigit(*digits); at = ++digits) {
            if (digits > text + 17) quod_unsupported("so long a number");
            number = 10 * number + sign * (*digits - '0');
        }
    }
    if (end) *end = (char *)at;
    return number;
}

MODEL unsigned long strtoul(const char *text, char **end, int base) { return strtol(text, end, base); }
MODEL long strtoll(const char *text, char **end, int base) { return strtol(text, end, base); }
MODEL unsigned long strtoull(const char *text, char **end, int base) { return strtol(text, end, base); }
MODEL long atol(const char *text) { return strtol(text, NULL, 10); }
MODEL int atoi(const char *text) { return strtol(text, NULL, 10); }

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
