/* The C library, as far as programs with an event loop use it. Allocation, memcpy and printf are built into quod. */
#include <quod/model.h>

#include "libc.h"

/* A program may have its own function with one of these names. */
#define MODEL __attribute__((weak))

enum { EAGAIN = 11, EBADF = 9, EMFILE = 24, EPIPE = 32, EADDRINUSE = 98, ECONNRESET = 104, ECONNREFUSED = 111 };
enum { INET = 2, INET6 = 10, EAFNOSUPPORT = 97, MOST_BYTES = (1 << 30) - 2 };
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
    char **arguments = malloc(size);
    quod_scramble(arguments, size);
    for (int at = 0; at < known; at++) {
        arguments[at] = malloc(bytes);
        quod_input(arguments[at], bytes - 1);
        arguments[at][bytes - 1] = 0;
    }
    if (known < MOST_KNOWN) arguments[known] = NULL;
    int count = known < MOST_KNOWN ? known : quod_any(known, MOST_ARGUMENTS);
    ((int (*)(int, char **, char **))(void *volatile){&main})(count, arguments, (char **)quod_vague());
    exit(0);
}

/* Errors and system calls. */

/* A worker has its own, of which nothing is kept. */
MODEL int *__errno_location(void) {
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

/* In a real run: a bit for each descriptor that the program started with and has closed. */
static unsigned long closed_descriptors;
static char has_closed_standard;
/* In a proof: the program has opened a file or closed a descriptor. */
static char has_unpollable;
/* In a real run: it has opened a file for one direction. */
static char has_one_way;

int quod_new_descriptor(void) {
    if (quod_proving()) return quod_name(has_closed_standard ? 0 : 3, MOST_DESCRIPTOR);
    if (has_closed_standard) quod_unsupported("opening a descriptor after a standard one is closed");
    return quod_name(3, 1023);
}

int quod_is_closed(int descriptor) {
    int state = quod_name_state(descriptor);
    return state == QUOD_RETIRED || (state == QUOD_NO_NAME && closed_descriptors && descriptor < 64 && closed_descriptors >> descriptor & 1);
}

int quod_is_descriptor(int descriptor) {
    if (descriptor < 0) return 0;
    if (quod_is_closed(descriptor)) quod_unsupported("using a descriptor after it is closed");
    return 1;
}

void quod_close(int descriptor) {
    if (!quod_is_descriptor(descriptor)) return;
    if (descriptor < 3) has_closed_standard = 1;
    if (quod_proving()) return;
    if (quod_name_state(descriptor) == QUOD_IN_USE) return quod_retire(descriptor);
    if (descriptor >= 64) quod_unsupported("closing a descriptor with so high a fixed number");
    closed_descriptors |= 1UL << descriptor;
}

int quod_may_not_poll(int descriptor) {
    return quod_is_descriptor(descriptor) && quod_proving() && (has_unpollable || quod_name_state(descriptor) == QUOD_NO_NAME);
}

int quod_may_be_one_way(int descriptor) { return quod_proving() || (has_one_way && quod_name_state(descriptor) == QUOD_IN_USE); }
int quod_configure(int descriptor) { return quod_is_descriptor(descriptor) ? seldom_fails() : failure(EBADF); }

static int may_fail(int descriptor, int usual) {
    return !quod_is_descriptor(descriptor) ? failure(EBADF) : quod_choose(2) ? failure(usual) : 0;
}

static int new_descriptor(int usual) { return quod_choose(2) ? failure(usual) : quod_new_descriptor(); }

static void may_block(void) { quod_assuming("calls that block return"); }

MODEL long read(int descriptor, void *to, size_t size) {
    may_block();
    if (!quod_is_descriptor(descriptor)) return failure(EBADF);
    if (!size) return seldom_fails();
    switch (quod_choose(quod_proving() ? 3 : 4)) {
    case 0: {
        long count = quod_any(1, size);
        quod_input(to, count);
        return count;
    }
    case 1: return 0;
    case 2: return failure(ECONNRESET);
    default: return failure(EAGAIN);
    }
}

MODEL long write(int descriptor, const void *from, size_t size) {
    may_block(), quod_touch(from, size);
    if (!quod_is_descriptor(descriptor)) return failure(EBADF);
    switch (quod_choose(quod_is_vague(size) && !quod_proving() ? 3 : 4)) {
    case 0: return size;
    case 1: return failure(EPIPE);
    case 2: return failure(EAGAIN);
    default: quod_assume(size > 1); return quod_any(1, size - 1);
    }
}

MODEL long recv(int descriptor, void *to, size_t size, int flags) {
    enum { PEEK = 2, DONTWAIT = 0x40, WAITALL = 0x100, NOSIGNAL = 0x4000 };
    if (flags & ~(PEEK | DONTWAIT | WAITALL | NOSIGNAL)) quod_unsupported("a flag of recv other than MSG_PEEK, MSG_DONTWAIT, MSG_WAITALL and MSG_NOSIGNAL");
    if (flags & PEEK && !quod_proving()) quod_unsupported("MSG_PEEK");
    return read(descriptor, to, size);
}

MODEL long send(int descriptor, const void *from, size_t size, int flags) { return write(descriptor, from, size); }
MODEL int socket(int domain, int type, int protocol) { return new_descriptor(EMFILE); }
MODEL int listen(int descriptor, int backlog) { return may_fail(descriptor, EADDRINUSE); }
MODEL int shutdown(int descriptor, int how) { return may_fail(descriptor, ECONNRESET); }
MODEL int unlink(const char *path) { return quod_touch(path, 1), quod_choose(2) ? failure(2) : 0; }
MODEL int setsockopt(int descriptor, int level, int name, const void *value, unsigned size) {
    return quod_touch(value, value ? size : 0), quod_configure(descriptor);
}

MODEL int open(const char *path, int flags, ...) {
    enum { READ_WRITE = 2 };
    if (quod_proving()) has_unpollable = 1;
    else has_one_way |= !(flags & READ_WRITE);
    return quod_touch(path, 1), new_descriptor(EMFILE);
}

MODEL int close(int descriptor) {
    if (descriptor < 0) return failure(EBADF);
    has_unpollable = quod_proving();
    return quod_close(descriptor), seldom_fails();
}

MODEL int fcntl(int descriptor, int command, ...) {
    enum { GET_DESCRIPTOR = 1, GET_STATUS = 3, SET_STATUS = 4 };
    if (command < GET_DESCRIPTOR || command > SET_STATUS) quod_unsupported("this command of fcntl");
    if (quod_configure(descriptor) < 0) return -1;
    return command == GET_DESCRIPTOR || command == GET_STATUS ? quod_opaque(0, 1 << 24) : 0;
}

MODEL int bind(int descriptor, const void *address, unsigned size) {
    return quod_touch(address, size), may_fail(descriptor, EADDRINUSE);
}

MODEL int connect(int descriptor, const void *address, unsigned size) {
    return may_block(), quod_touch(address, size), may_fail(descriptor, ECONNREFUSED);
}

MODEL int getsockopt(int descriptor, int level, int name, void *value, unsigned *size) {
    return quod_scramble(value, *size), quod_configure(descriptor);
}

MODEL int getsockname(int descriptor, void *address, unsigned *size) {
    if (address) quod_scramble(address, *size), *size = quod_vague();
    return quod_configure(descriptor);
}

MODEL int getpeername(int descriptor, void *address, unsigned *size) {
    return may_fail(descriptor, ECONNRESET) < 0 ? -1 : getsockname(descriptor, address, size);
}

MODEL int accept(int descriptor, void *address, unsigned *size) {
    may_block();
    return getsockname(descriptor, address, size) < 0 ? -1 : new_descriptor(EAGAIN);
}

MODEL int accept4(int descriptor, void *address, unsigned *size, int flags) { return accept(descriptor, address, size); }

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
    rest(time[0] * 1000000 + time[1] / 1000);
    if (!seldom_fails()) return 0;
    if (left) quod_scramble(left, 16);
    return -1;
}

MODEL long time(long *now) { return now ? *now = quod_vague() : quod_vague(); }
MODEL int gettimeofday(void *now, void *zone) { return now ? quod_scramble(now, 16), 0 : 0; }
MODEL int clock_gettime(int clock, void *now) { return quod_scramble(now, 16), 0; }
MODEL int rand(void) { return quod_any(0, 0x7fffffff); }
MODEL long random(void) { return quod_any(0, 0x7fffffff); }
MODEL void srand(unsigned seed) {}
MODEL void srandom(unsigned seed) {}
MODEL int getpid(void) { return quod_name(1, 1 << 22); }

char *quod_some_text(void) {
    static char text[MOST_TEXT];
    quod_scramble(text, sizeof text - 1);
    return text;
}

/* Two calls may give one text, or two. */
MODEL char *getenv(const char *name) {
    int way = quod_proving() ? quod_choose(3) : 0;
    return way == 0 ? NULL : way == 1 ? quod_some_text() : memcpy(malloc(MOST_TEXT), quod_some_text(), MOST_TEXT);
}

MODEL char *strerror(int number) { return quod_some_text(); }
MODEL char *strsignal(int number) { return quod_some_text(); }

/* Output, which decides nothing. */

MODEL int puts(const char *text) { return quod_touch(text, 1), quod_vague(); }
MODEL int fputs(const char *text, void *file) { return quod_touch(text, 1), quod_vague(); }
MODEL int putchar(int byte) { return quod_vague(); }
MODEL int putc(int byte, void *file) { return quod_vague(); }
MODEL int fputc(int byte, void *file) { return quod_vague(); }
MODEL int fflush(void *file) { return quod_vague(); }
MODEL void perror(const char *text) { quod_touch(text, text != NULL); }
MODEL void setbuf(void *file, char *buffer) {}
MODEL int setvbuf(void *file, char *buffer, int mode, size_t size) { return 0; }

MODEL size_t fwrite(const void *from, size_t size, size_t count, void *file) {
    quod_touch(from, size * count);
    return quod_proving() ? quod_vague() : count;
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
    quod_scramble(to, size);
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

/* Whether the text is an address of IPv4, or else of IPv6. It is vague where parsers differ, and for most of IPv6. */
int quod_is_address(const char *text, int is_four) {
    if (!quod_is_known(text)) return quod_choose(2) == 0;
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
MODEL int isdigit(int byte) { return byte >= '0' && byte <= '9'; }
MODEL int isupper(int byte) { return byte >= 'A' && byte <= 'Z'; }
MODEL int islower(int byte) { return byte >= 'a' && byte <= 'z'; }
MODEL int isalpha(int byte) { return isupper(byte) || islower(byte); }
MODEL int isalnum(int byte) { return isalpha(byte) || isdigit(byte); }
MODEL int isprint(int byte) { return byte >= ' ' && byte <= '~'; }
MODEL int isspace(int byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }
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
enum { KIND = 4 };

static void check_kind(int *mutex) {
    if (!quod_is_vague(mutex[KIND]) && mutex[KIND]) quod_unsupported("a mutex with attributes");
}

MODEL int pthread_mutex_init(int *is_held, const void *attributes) {
    if (attributes) quod_unsupported("a mutex with attributes");
    return *is_held = is_held[KIND] = 0;
}

MODEL int pthread_mutex_lock(int *is_held) {
    check_kind(is_held), quod_await(is_held);
    if (*is_held) quod_fail("a mutex is used that is not initialised");
    *is_held = 1;
    return 0;
}

MODEL int pthread_mutex_trylock(int *is_held) {
    enum { EBUSY = 16 };
    check_kind(is_held), quod_yield();
    return *is_held ? EBUSY : !(*is_held = 1);
}

MODEL int pthread_mutex_unlock(int *is_held) {
    check_kind(is_held), quod_yield();
    if (!*is_held) quod_fail("a mutex is unlocked that is not locked");
    return *is_held = 0;
}

MODEL int pthread_mutex_destroy(int *is_held) {
    quod_yield();
    if (*is_held) quod_fail("a mutex is destroyed while it is locked");
    return 0;
}
