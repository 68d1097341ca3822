// quod: requires n >= 0 && stride >= 1
// quod: steps <= ? * n + ?
long sum(const int *items, int n, int stride) {
    long total = 0;
    for (int i = 0; i < n; i += stride)
        total += items[i];
    return total;
}

// quod: steps <= 2 * n
unsigned pairs(unsigned n) {
    unsigned count = 0;
    for (unsigned i = 0; i < n; i++)
        for (unsigned j = 0; j < i; j++)
            count++;
    return count;
}
