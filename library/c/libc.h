/* What the model of the C library does for the models of loops. */

char *quod_some_text(void);
int quod_is_address(const char *text, int is_four);

/* Whether a handler can be set for the signal. */
int quod_can_catch(int number);
/* A library sets its own handler. */
void quod_catch(int number);

/* The facts about a descriptor that the program has made. A proof keeps only the first two. */
enum {
    NONBLOCKING = 1,
    /* No listener or bufferevent has it. */
    IS_UNCLAIMED = QUOD_FLEETING,
    OF_UNIX = 4,
    OF_INET = 8,
    OF_INET6 = 16,
    BOUND = 32,
    LISTENING = 64,
    READABLE = 128,
    WRITABLE = 256,
    /* So much has been written that the kernel may have no room. */
    MAY_BE_FULL = 512,
    HAS_ENDED = 1024,
    IS_BROKEN = 2048,
    IS_CONNECTING = 4096,
    /* It has been found ready, and has not been read, or written, since. */
    CAN_GIVE = 8192,
    CAN_TAKE = 2,
    ANY_FAMILY = OF_UNIX | OF_INET | OF_INET6,
    CONNECTED = BOUND | READABLE | WRITABLE,
};

int quod_new_descriptor(int facts);
void quod_learn(int descriptor, int facts);
/* Gives those that held. */
int quod_forget(int descriptor, int facts);
/* A real run ends unless one of the first facts holds, and none of the second. Any may hold of an inherited descriptor. */
void quod_require(int descriptor, int one_of, int none_of, const char *otherwise);
/* One of the families, in a real run. That ends at an address of another, or with a wrong size. */
int quod_family(const void *address, unsigned size);

/* Whether it is not negative. A real run ends at one that has been closed, whose number may have a new use. */
int quod_is_descriptor(int descriptor);
void quod_close(int descriptor);
/* Only a real run knows. */
int quod_is_closed(int descriptor);
/* In a proof: it may be closed, or a file that epoll refuses. */
int quod_may_not_poll(int descriptor);
/* It may be open only for reading, or only for writing. A real run says so only of what the program has opened. */
int quod_may_be_one_way(int descriptor);
/* Each gives 0 or -1, as a call that sets an option does. */
int quod_configure(int descriptor);
int quod_unblock(int descriptor);
/* A proof may wait here for ever, unless the descriptor is known not to block. */
void quod_may_block(int descriptor);

/* In a real run: whether a write may fill the kernel's buffer, by its size or since it can be repeated without end. */
int quod_may_fill(size_t size, int follows_one_there);
/* In a real run: whether the descriptor has had no such write. The second counts one more. */
int quod_has_room(int descriptor);
int quod_fits(int descriptor, size_t size);
/* Whether two descriptors of a real run are one. To ask decides nothing. */
int quod_is_same(int descriptor, int other);
/* What a read and a write do. With -1 they have set errno. */
enum { GETS_END = 0, GETS_DATA = 1, PUTS_PART = 0, PUTS_ALL = 1 };
int quod_try_read(int descriptor);
int quod_try_write(int descriptor, size_t size);
