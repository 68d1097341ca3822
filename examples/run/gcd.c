// Euclid's algorithm, and a least common multiple that multiplies too early.

int gcd(int a, int b) {
    while (b != 0) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

int lcm(int a, int b) {
    return a * b / gcd(a, b);
}
