#include <string.h>

int count_spaces(const char *s) {
    int spaces = 0;
    for (size_t i = 0; i < strlen(s); i++)
        spaces += s[i] == ' ';
    return spaces;
}

int find(const int *sorted, int n, int key) {
    int low = 0, high = n;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

unsigned checksum(const unsigned *words, unsigned n) {
    unsigned sum = 0;
    for (unsigned char i = 0; i < n; i++)
        sum += words[i];
    return sum;
}
