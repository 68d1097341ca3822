/* The functions of the C library that `quod prob` runs as it runs the user's, in the C locale. They give way to the
   user's own. The interpreter that replays examples has models of its own, which check these. */

typedef __SIZE_TYPE__ size_t;
typedef unsigned long long natural;
typedef int (*order)(const void *, const void *);

size_t strlen(const char *);
void *malloc(size_t);
void *memcpy(void *, const void *, size_t);

enum { EINVAL = 22, ERANGE = 34 };

int *__errno_location(void) {
    static int error;
    return &error;
}

static int within(int c, unsigned first, unsigned last) { return (unsigned)c - first <= last - first; }

/* glibc's table has a row for each `char` of either sign. */
static int row(int c) {
    if (!within(c, -128, 255)) __builtin_unreachable();
    return c;
}

/* Each gives its bit in that table, which a `char` may be too narrow to keep. */
int isupper(int c) { return within(row(c), 'A', 'Z') << 8; }
int islower(int c) { return within(row(c), 'a', 'z') << 9; }
int isalpha(int c) { return (isupper(c) || islower(c)) << 10; }
int isdigit(int c) { return within(row(c), '0', '9') << 11; }
int isxdigit(int c) { return (isdigit(c) || within(c, 'a', 'f') || within(c, 'A', 'F')) << 12; }
int isspace(int c) { return (row(c) == ' ' || within(c, '\t', '\r')) << 13; }
int isprint(int c) { return within(row(c), ' ', '~') << 14; }
int isgraph(int c) { return within(row(c), '!', '~') << 15; }
int isblank(int c) { return row(c) == ' ' || c == '\t'; }
int iscntrl(int c) { return (within(row(c), 0, 31) || c == 127) << 1; }
int isalnum(int c) { return (isalpha(c) || isdigit(c)) << 3; }
int ispunct(int c) { return (isgraph(c) && !isalnum(c)) << 2; }
int isascii(int c) { return within(c, 0, 127); }
/* glibc gives a negative `char` its unsigned value. */
static int unsign(int c) { return within(c, -128, -2) ? c + 256 : c; }
int tolower(int c) { return within(row(c), 'A', 'Z') ? c + 32 : unsign(c); }
int toupper(int c) { return within(row(c), 'a', 'z') ? c - 32 : unsign(c); }

size_t strnlen(const char *text, size_t most) {
    size_t length = 0;
    while (length < most && text[length]) length++;
    return length;
}

static int compare(const char *a, const char *b, size_t most, int folds) {
    for (size_t at = 0; at < most; at++) {
        int x = (unsigned char)a[at], y = (unsigned char)b[at];
        if (folds) x = tolower(x), y = tolower(y);
        if (x != y || x == 0) return x - y;
    }
    return 0;
}

int strcmp(const char *a, const char *b) { return compare(a, b, -1, 0); }
int strncmp(const char *a, const char *b, size_t most) { return compare(a, b, most, 0); }
int strcasecmp(const char *a, const char *b) { return compare(a, b, -1, 1); }
int strncasecmp(const char *a, const char *b, size_t most) { return compare(a, b, most, 1); }

char *strchr(const char *text, int wanted) {
    for (; *text != (char)wanted; text++)
        if (!*text) return 0;
    return (char *)text;
}

void *memrchr(const void *start, int wanted, size_t count) {
    while (count-- > 0)
        if (((const char *)start)[count] == (char)wanted) return (char *)start + count;
    return 0;
}

char *strrchr(const char *text, int wanted) { return memrchr(text, wanted, strlen(text) + 1); }

char *strstr(const char *text, const char *part) {
    for (size_t length = strlen(part); strncmp(text, part, length) != 0; text++)
        if (!*text) return 0;
    return (char *)text;
}

static size_t span(const char *text, const char *set, int is_inside) {
    size_t length = 0;
    for (; text[length]; length++) {
        int is_member = 0;
        for (const char *member = set; *member; member++) is_member |= *member == text[length];
        if (is_member != is_inside) break;
    }
    return length;
}

size_t strspn(const char *text, const char *set) { return span(text, set, 1); }
size_t strcspn(const char *text, const char *set) { return span(text, set, 0); }

char *strpbrk(const char *text, const char *set) {
    text += strcspn(text, set);
    return *text ? (char *)text : 0;
}

char *strtok_r(char *text, const char *separators, char **rest) {
    if (!text) text = *rest;
    text += strspn(text, separators);
    *rest = text + strcspn(text, separators);
    if (!*text) return 0;
    if (**rest) *(*rest)++ = 0;
    return text;
}

char *strtok(char *text, const char *separators) {
    static char *rest;
    return strtok_r(text, separators, &rest);
}

/* No function may write what it reads: here a string of this `length`, and its end if that is within `most` bytes. */
static void keep_apart(const char *to, size_t count, const char *from, size_t length, size_t most) {
    if (count && most && to < from + length + (length < most) && from < to + count) __builtin_unreachable();
}

char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

char *strncpy(char *to, const char *from, size_t count) {
    size_t length = strnlen(from, count);
    keep_apart(to, count, from, length, count);
    memcpy(to, from, length);
    while (length < count) to[length++] = 0;
    return to;
}

char *strncat(char *to, const char *from, size_t most) {
    size_t length = strnlen(from, most);
    char *end = memcpy(to + strlen(to), from, length);
    keep_apart(end, length + 1, from, length, most);
    end[length] = 0;
    return to;
}

char *strcat(char *to, const char *from) { return strncat(to, from, -1); }

char *strndup(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    char *copy = memcpy(malloc(length + 1), text, length);
    copy[length] = 0;
    return copy;
}

char *strdup(const char *text) { return strndup(text, -1); }

static unsigned digit(int c) { return isdigit(c) ? c - '0' : isalpha(c) ? tolower(c) - 'a' + 10 : 36; }

/* A number of at most `greatest`, or of one more if it is negative and `is_signed`. */
static natural parse(const char *text, char **end, unsigned base, natural greatest, int is_signed, int *error) {
    const char *at = text;
    natural size = 0;
    int is_beyond = 0;
    if (base == 1 || base > 36) return *error = EINVAL, 0;
    while (isspace(*at)) at++;
    int is_negative = *at == '-';
    if (*at == '-' || *at == '+') at++;
    if ((base == 0 || base == 16) && at[0] == '0' && tolower(at[1]) == 'x' && isxdigit(at[2])) at += 2, base = 16;
    if (base == 0) base = *at == '0' ? 8 : 10;
    if (is_negative && is_signed) greatest++;
    for (unsigned next; (next = digit(*at)) < base; text = ++at) {
        if (size >= greatest / base && (size > greatest / base || next > greatest % base)) is_beyond = 1;
        size = size * base + next;
    }
    if (end) *end = (char *)text;
    if (is_beyond) return *error = ERANGE, greatest;
    return is_negative ? -size : size;
}

long long strtoll(const char *text, char **end, int base) {
    return parse(text, end, base, __LONG_LONG_MAX__, 1, __errno_location());
}

natural strtoull(const char *text, char **end, int base) { return parse(text, end, base, -1, 0, __errno_location()); }
long strtol(const char *text, char **end, int base) { return strtoll(text, end, base); }
unsigned long strtoul(const char *text, char **end, int base) { return strtoull(text, end, base); }

/* The result is undefined if it does not fit. */
static long long decimal(const char *text, natural greatest) {
    int error = 0;
    long long number = parse(text, 0, 10, greatest, 1, &error);
    if (error) __builtin_unreachable();
    return number;
}

int atoi(const char *text) { return decimal(text, __INT_MAX__); }
long atol(const char *text) { return decimal(text, __LONG_MAX__); }
long long atoll(const char *text) { return decimal(text, __LONG_LONG_MAX__); }

static long long size(long long number, long long greatest) {
    if (number < -greatest) __builtin_unreachable();
    return number < 0 ? -number : number;
}

int abs(int number) { return size(number, __INT_MAX__); }
long labs(long number) { return size(number, __LONG_MAX__); }
long long llabs(long long number) { return size(number, __LONG_LONG_MAX__); }

/* By insertion, which keeps equal elements in their order. */
void qsort(void *start, size_t count, size_t size, order is_after) {
    for (size_t next = 1; next < count; next++)
        for (char *at = (char *)start + next * size; at > (char *)start && is_after(at - size, at) > 0; at -= size) {
            char kept[size];
            memcpy(kept, at, size);
            memcpy(at, at - size, size);
            memcpy(at - size, kept, size);
        }
}

void *bsearch(const void *key, const void *start, size_t count, size_t size, order compare) {
    for (size_t low = 0; low < count;) {
        size_t middle = (low + count) / 2;
        int side = compare(key, (const char *)start + middle * size);
        if (side == 0) return (char *)start + middle * size;
        if (side < 0) count = middle;
        else low = middle + 1;
    }
    return 0;
}

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
unsigned short htons(unsigned short word) { return __builtin_bswap16(word); }
unsigned short ntohs(unsigned short word) { return __builtin_bswap16(word); }
unsigned htonl(unsigned word) { return __builtin_bswap32(word); }
unsigned ntohl(unsigned word) { return __builtin_bswap32(word); }
#endif

double fmin(double a, double b) { return a < b || b != b ? a : b; }
double fmax(double a, double b) { return a > b || b != b ? a : b; }
double trunc(double x) { return __builtin_trunc(x); }
double round(double x) { return __builtin_round(x); }
long lround(double x) { return round(x); }
float fminf(float a, float b) { return fmin(a, b); }
float fmaxf(float a, float b) { return fmax(a, b); }
float truncf(float x) { return trunc(x); }
float roundf(float x) { return round(x); }
long lroundf(float x) { return round(x); }
