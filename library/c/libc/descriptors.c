/* Descriptors and sockets. In a proof any call may succeed or fail. A real run follows only the uses that are listed here. */

enum { SOCKET_NONBLOCK = 04000, SOCKET_CLOEXEC = 02000000, STANDARD_OUTPUT = 1, STANDARD_ERROR = 2 };

/* A bit for each descriptor that the program started with: in a real run if it has closed it, and in a proof if it does not block. */
static unsigned long closed_descriptors, unblocked_descriptors;
static char has_closed_standard;
/* In a real run: MAY_BE_FULL holds of one that the program started with. */
static char inherited_may_be_full;
/* In a proof: the program has opened a file or closed a descriptor; it may have made one block again. */
static char has_unpollable, has_reblocked;

int quod_new_descriptor(int facts) {
    if (has_closed_standard && !quod_proving()) quod_unsupported("opening a descriptor after a standard one is closed");
    int descriptor = quod_name(has_closed_standard ? 0 : 3, quod_proving() ? MOST_DESCRIPTOR : 1023);
    return quod_set_facts(descriptor, IS_UNCLAIMED), quod_learn(descriptor, facts), descriptor;
}

static int is_own(int descriptor) { return quod_name_state(descriptor) == QUOD_IN_USE; }
static int is_socket(int descriptor) { return quod_facts(descriptor) & ANY_FAMILY; }
void quod_learn(int descriptor, int facts) { quod_set_facts(descriptor, quod_facts(descriptor) | (quod_proving() ? facts & NONBLOCKING : facts)); }

int quod_forget(int descriptor, int facts) {
    int before = quod_facts(descriptor);
    return quod_set_facts(descriptor, before & ~facts), before & facts;
}

void quod_require(int descriptor, int one_of, int none_of, const char *otherwise) {
    int facts = quod_facts(descriptor);
    if (!quod_proving() && is_own(descriptor) && (!(facts & one_of) || facts & none_of)) quod_unsupported(otherwise);
}

int quod_family(const void *address, unsigned size) {
    if (quod_proving()) return 0;
    int family = address ? *(const unsigned short *)address : 0;
    if (family == INET && size >= 16 && size <= 128) return OF_INET;
    if (family == INET6 && size >= 24 && size <= 128) return OF_INET6;
    if (family != UNIX || size <= 2 || size > 110) quod_unsupported("an address of this family or size");
    return OF_UNIX;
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
    if (quod_proving()) return quod_set_facts(descriptor, 0), (void)(unblocked_descriptors = 0);
    if (is_own(descriptor)) return quod_retire(descriptor);
    if (descriptor >= 64) quod_unsupported("closing a descriptor with so high a fixed number");
    closed_descriptors |= 1UL << descriptor;
}

int quod_may_not_poll(int descriptor) { return quod_is_descriptor(descriptor) && quod_proving() && (has_unpollable || !is_own(descriptor)); }
int quod_may_be_one_way(int descriptor) { return quod_proving() || (is_own(descriptor) && (~quod_facts(descriptor) & (READABLE | WRITABLE))); }
int quod_configure(int descriptor) { return quod_is_descriptor(descriptor) ? seldom_fails() : failure(EBADF); }
static int may_fail(int usual) { return quod_choose(2) ? failure(usual) : 0; }

/* Blocking. */

static unsigned long bit(int descriptor) { return quod_is_constant(descriptor) && descriptor >= 0 && descriptor < 64 ? 1UL << descriptor : 0; }

static void never_blocks(int descriptor) {
    quod_learn(descriptor, NONBLOCKING);
    if (quod_proving()) unblocked_descriptors |= bit(descriptor);
}

/* As F_GETFL, it fails only for a descriptor that is not open, which does not block either. */
int quod_unblock(int descriptor) { return never_blocks(descriptor), quod_configure(descriptor); }

void quod_may_block(int descriptor) {
    static int never_zero = 1;
    int is_unblocked = !has_reblocked && (quod_facts(descriptor) & NONBLOCKING || unblocked_descriptors & bit(descriptor));
    if (quod_proving() && !is_unblocked && quod_choose(2)) quod_await(&never_zero);
}

/* In a real run: whether it can answer EAGAIN. */
static int may_not_wait(int descriptor) { return !is_own(descriptor) || quod_facts(descriptor) & NONBLOCKING; }

/* fcntl. */
int quod_control(int descriptor, int command, int flags) {
    enum { GET_DESCRIPTOR = 1, GET_STATUS = 3, SET_STATUS = 4, READ_WRITE = 2 };
    if (command < GET_DESCRIPTOR || command > SET_STATUS) quod_unsupported("this command of fcntl");
    if (command == SET_STATUS && (quod_proving() ? quod_is_constant(flags & SOCKET_NONBLOCK) : is_own(descriptor)) && flags & SOCKET_NONBLOCK)
        return quod_unblock(descriptor);
    if (command == SET_STATUS) has_reblocked = quod_proving(), quod_forget(descriptor, NONBLOCKING);
    if (quod_configure(descriptor) < 0) return command == GET_STATUS && quod_proving() ? never_blocks(descriptor), -1 : -1;
    if (command == GET_STATUS && is_socket(descriptor)) return READ_WRITE | (may_not_wait(descriptor) ? SOCKET_NONBLOCK : 0);
    return command == GET_DESCRIPTOR || command == GET_STATUS ? quod_opaque(0, 1 << 24) : 0;
}

/* Reading and writing. */

static int breaks(int descriptor, int facts, int usual) {
    if (is_socket(descriptor)) quod_learn(descriptor, facts);
    return failure(is_own(descriptor) && !is_socket(descriptor) ? EIO : usual);
}

int quod_try_read(int descriptor) {
    if (!quod_is_descriptor(descriptor)) return failure(EBADF);
    quod_require(descriptor, READABLE, 0, "reading a descriptor that is not connected or open for it");
    quod_may_block(descriptor);
    int is_ready = quod_proving() || quod_forget(descriptor, CAN_GIVE);
    switch (quod_facts(descriptor) & HAS_ENDED ? 1 : quod_choose(!is_ready && may_not_wait(descriptor) ? 4 : 3)) {
    case 0: return GETS_DATA;
    case 1: return quod_learn(descriptor, is_socket(descriptor) ? HAS_ENDED : 0), GETS_END;
    case 2: return breaks(descriptor, HAS_ENDED | IS_BROKEN, ECONNRESET);
    default: return failure(EAGAIN);
    }
}

int quod_may_fill(size_t size, int follows_one_there) {
    if (quod_is_vague(size) || size > 1024) return 1;
    if (!size || !quod_recurs(follows_one_there)) return 0;
    return quod_gets("a peer with no room, once the run has repeated such writes for long enough"), 1;
}

int quod_is_same(int descriptor, int other) { return quod_is_constant(descriptor - other) && descriptor - other == 0; }

int quod_has_room(int descriptor) {
    if (quod_proving()) return 0;
    return is_own(descriptor) ? !(quod_facts(descriptor) & MAY_BE_FULL) : quod_is_constant(descriptor) && descriptor >= 0 && !inherited_may_be_full;
}

int quod_fits(int descriptor, size_t size) {
    static int last = -1;
    if (!quod_has_room(descriptor)) return 0;
    int is_same = quod_is_same(descriptor, last);
    if (last = descriptor, !quod_may_fill(size, is_same)) return 1;
    inherited_may_be_full |= !is_own(descriptor);
    return quod_learn(descriptor, MAY_BE_FULL), 0;
}

static void may_wait_to_write(int descriptor) {
    if (bit(descriptor) != 1 << STANDARD_OUTPUT && bit(descriptor) != 1 << STANDARD_ERROR) quod_may_block(descriptor);
}

/* dprintf, given the length of the text. */
int quod_print(int descriptor, long size) { return may_wait_to_write(descriptor), quod_vague(); }

int quod_try_write(int descriptor, size_t size) {
    if (!quod_is_descriptor(descriptor)) return failure(EBADF);
    quod_require(descriptor, WRITABLE, 0, "writing to a descriptor that is not connected or open for it");
    may_wait_to_write(descriptor);
    int is_ready = quod_proving() || quod_forget(descriptor, CAN_TAKE) || quod_has_room(descriptor);
    switch (quod_facts(descriptor) & IS_BROKEN ? 1 : quod_choose(quod_fits(descriptor, size) ? 2 : !is_ready && may_not_wait(descriptor) ? 4 : 3)) {
    case 0: return PUTS_ALL;
    case 1: return breaks(descriptor, HAS_ENDED | IS_BROKEN, EPIPE);
    case 2: return quod_assume((quod_proving() || !quod_is_vague(size)) && size > 1), PUTS_PART;
    default: return quod_assume(quod_is_vague(size) || size > 0), failure(EAGAIN);
    }
}

MODEL long read(int descriptor, void *to, size_t size) {
    if (!size && !quod_proving()) quod_unsupported("reading no bytes");
    int outcome = quod_try_read(descriptor);
    if (outcome != GETS_DATA) return outcome;
    long count = quod_any(1, size);
    return quod_input(to, count), count;
}

MODEL long write(int descriptor, const void *from, size_t size) {
    quod_touch(from, size);
    int outcome = quod_try_write(descriptor, size);
    return outcome == PUTS_ALL ? size : outcome == PUTS_PART ? quod_any(1, size - 1) : -1;
}

enum { PEEK = 2, DONTWAIT = 0x40, WAITALL = 0x100, NOSIGNAL = 0x4000, MORE = 0x8000 };

static void require_socket(int descriptor) { quod_require(descriptor, ANY_FAMILY, 0, "using a file as a socket"); }

MODEL long recv(int descriptor, void *to, size_t size, int flags) {
    if (flags & ~(PEEK | DONTWAIT | WAITALL | NOSIGNAL)) quod_unsupported("a flag of recv other than MSG_PEEK, MSG_DONTWAIT, MSG_WAITALL and MSG_NOSIGNAL");
    if (flags & (PEEK | WAITALL) && !quod_proving()) quod_unsupported("MSG_PEEK or MSG_WAITALL");
    return require_socket(descriptor), read(descriptor, to, size);
}

MODEL long send(int descriptor, const void *from, size_t size, int flags) {
    if (!quod_proving() && flags & ~(DONTWAIT | NOSIGNAL | MORE)) quod_unsupported("a flag of send other than MSG_DONTWAIT, MSG_NOSIGNAL and MSG_MORE");
    return require_socket(descriptor), write(descriptor, from, size);
}

/* Files. */

MODEL int unlink(const char *path) { return quod_touch(path, 1), may_fail(ENOENT); }

MODEL int open(const char *path, int flags, ...) {
    static const int ways[] = {READABLE, WRITABLE, READABLE | WRITABLE, 0};
    quod_touch(path, 1);
    /* What is there is the kernel's, and not any file. */
    if (!quod_proving() && quod_is_known(path) && (!strncmp(path, "/dev/", 5) || !strncmp(path, "/proc/", 6) || !strncmp(path, "/sys/", 5)))
        quod_unsupported("in a counterexample, a device or a file of the kernel's");
    has_unpollable = quod_proving();
    return may_fail(EMFILE) ?: quod_new_descriptor(quod_proving() ? 0 : ways[flags & 3] | (flags & SOCKET_NONBLOCK ? NONBLOCKING : 0));
}

MODEL int close(int descriptor) {
    if (descriptor < 0) return failure(EBADF);
    has_unpollable = quod_proving();
    return quod_close(descriptor), seldom_fails();
}

/* Sockets. */

static int blocking(int flags) { return (!quod_proving() || quod_is_constant(flags)) && flags & SOCKET_NONBLOCK ? NONBLOCKING : 0; }

MODEL int socket(int domain, int type, int protocol) {
    enum { STREAM = 1, TCP = 6 };
    int family = quod_proving() ? 0 : domain == UNIX ? OF_UNIX : domain == INET ? OF_INET : domain == INET6 ? OF_INET6 : 0;
    if (!quod_proving() && (!family || (type & ~(SOCKET_NONBLOCK | SOCKET_CLOEXEC)) != STREAM || (protocol && (protocol != TCP || domain == UNIX))))
        quod_unsupported("a socket that is neither of TCP nor a Unix stream");
    return may_fail(EMFILE) ?: quod_new_descriptor(family | blocking(type));
}

/* It gives the socket these facts if it succeeds. */
static int change(int descriptor, int facts, int usual) {
    return !quod_is_descriptor(descriptor) ? failure(EBADF) : may_fail(usual) ?: (quod_learn(descriptor, facts), 0);
}

MODEL int bind(int descriptor, const void *address, unsigned size) {
    quod_touch(address, size);
    quod_require(descriptor, quod_family(address, size), BOUND, "binding a socket twice, or to an address of another family");
    return change(descriptor, BOUND, EADDRINUSE);
}

MODEL int listen(int descriptor, int backlog) {
    quod_require(descriptor, BOUND | OF_INET | OF_INET6, LISTENING | WRITABLE, "listening on a socket that is in use, or has no address");
    return change(descriptor, BOUND | LISTENING, EADDRINUSE);
}

/* TCP gives up by itself, and only a Unix socket can wait for ever. */
MODEL int connect(int descriptor, const void *address, unsigned size) {
    quod_touch(address, size);
    quod_require(descriptor, quod_family(address, size), LISTENING | WRITABLE, "connecting a socket that is in use, or to another family");
    int family = quod_is_constant(size) && size >= 2 ? *(const unsigned short *)address : UNIX;
    if (!quod_is_constant(family) || family == UNIX) quod_may_block(descriptor);
    int is_later = quod_facts(descriptor) & NONBLOCKING && quod_facts(descriptor) & (OF_INET | OF_INET6);
    return change(descriptor, CONNECTED | (is_later ? IS_CONNECTING : 0), is_later ? ENETUNREACH : ECONNREFUSED) ?: is_later ? failure(EINPROGRESS) : 0;
}

MODEL int shutdown(int descriptor, int how) {
    if (!quod_proving() && (how < 0 || how > 2)) quod_unsupported("this way to shut a socket down");
    require_socket(descriptor), quod_require(descriptor, WRITABLE, 0, "shutting down a socket that is not connected");
    if (!quod_is_descriptor(descriptor)) return failure(EBADF);
    if (!(quod_facts(descriptor) & OF_UNIX) && quod_choose(2)) return breaks(descriptor, HAS_ENDED | IS_BROKEN, ENOTCONN);
    if (!quod_proving()) quod_learn(descriptor, (how != 1 ? HAS_ENDED : 0) | (how != 0 ? IS_BROKEN : 0));
    return 0;
}

static void require_option(int descriptor, int level, int name, const void *value, unsigned size, int is_read) {
    enum { SOCKET = 1, TCP = 6, IPV6 = 41, NODELAY = 1, V6ONLY = 26 };
    enum { REUSEADDR = 2, ERROR = 4, SNDBUF = 7, RCVBUF = 8, KEEPALIVE = 9, LINGER = 13, REUSEPORT = 15, RCVTIMEO = 20, SNDTIMEO = 21 };
    if (quod_proving()) return;
    int families = 0, least = 4;
    if (level == SOCKET) {
        least = name == LINGER ? 8 : name == RCVTIMEO || name == SNDTIMEO ? 16 : 4;
        if (least > 4 || name == REUSEADDR || name == SNDBUF || name == RCVBUF || name == KEEPALIVE || (name == ERROR && is_read)) families = ANY_FAMILY;
    }
    if ((level == SOCKET && name == REUSEPORT) || (level == TCP && name == NODELAY)) families = OF_INET | OF_INET6;
    if (level == IPV6 && name == V6ONLY) families = OF_INET6;
    if (!families || !value || size < least) quod_unsupported("this option of a socket, with this size,");
    quod_require(descriptor, families, level == IPV6 ? BOUND : 0, "this option of such a descriptor");
}

MODEL int setsockopt(int descriptor, int level, int name, const void *value, unsigned size) {
    quod_touch(value, value ? size : 0), require_option(descriptor, level, name, value, size, 0);
    return quod_configure(descriptor);
}

static int describe(int descriptor, void *to, unsigned *size) {
    if (to) quod_scramble(to, *size), *size = quod_vague();
    return quod_configure(descriptor);
}

MODEL int getsockopt(int descriptor, int level, int name, void *value, unsigned *size) {
    return require_option(descriptor, level, name, value, *size, 1), describe(descriptor, value, size);
}

MODEL int getsockname(int descriptor, void *address, unsigned *size) { return require_socket(descriptor), describe(descriptor, address, size); }

MODEL int getpeername(int descriptor, void *address, unsigned *size) {
    quod_require(descriptor, WRITABLE, IS_BROKEN, "asking for the peer of a socket that is not connected");
    if (getsockname(descriptor, address, size) < 0) return -1;
    return !(quod_facts(descriptor) & OF_UNIX) && quod_choose(2) ? breaks(descriptor, HAS_ENDED | IS_BROKEN, ENOTCONN) : 0;
}

MODEL int accept4(int descriptor, void *address, unsigned *size, int flags) {
    if (!quod_proving() && flags & ~(SOCKET_NONBLOCK | SOCKET_CLOEXEC)) quod_unsupported("this flag of accept4");
    quod_require(descriptor, LISTENING, 0, "accepting on a descriptor that does not listen");
    if (describe(descriptor, address, size) < 0) return -1;
    quod_may_block(descriptor);
    return may_fail(may_not_wait(descriptor) ? EAGAIN : EMFILE) ?: quod_new_descriptor((is_socket(descriptor) ?: OF_INET) | CONNECTED | blocking(flags));
}

MODEL int accept(int descriptor, void *address, unsigned *size) { return accept4(descriptor, address, size, 0); }
