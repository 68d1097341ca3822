/* Strings. A proof does not walk text that it does not know, and a real run takes it to be ASCII.
 * Unlike those of any other file, these functions act on the program's behalf, so another thread can interrupt them. */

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
