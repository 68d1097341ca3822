/* What the model of the C library does for the models of loops. */

char *quod_some_text(void);
int quod_is_address(const char *text, int is_four);

/* Whether a handler can be set for the signal. */
int quod_can_catch(int number);

int quod_new_descriptor(void);
/* Whether it is not negative. A real run ends at one that has been closed, whose number may have a new use. */
int quod_is_descriptor(int descriptor);
void quod_close(int descriptor);
/* Only a real run knows. */
int quod_is_closed(int descriptor);
/* In a proof: it may be closed, or a file that epoll refuses. */
int quod_may_not_poll(int descriptor);
/* It may be open only for reading, or only for writing. A real run says so only of what the program has opened. */
int quod_may_be_one_way(int descriptor);
/* Gives 0 or -1, as a call that sets an option does. */
int quod_configure(int descriptor);
