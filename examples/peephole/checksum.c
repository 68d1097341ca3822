void report(unsigned sum);

unsigned checksum(const unsigned char *bytes, const unsigned *length) {
    unsigned sum = 0;
    for (unsigned i = 0; i < *length; i++)
        sum = sum * 31 + bytes[i];
    report(sum);
    return sum;
}

void swap(int *a, int *b) {
    int old = *a;
    *a = *b;
    *b = old;
}
