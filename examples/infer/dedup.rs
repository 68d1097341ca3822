/// Keeps the first of each run of equal items.
pub fn dedup(v: &mut Vec<u32>) {
    let mut i = 1;
    while i < v.len() {
        if v[i] == v[i - 1] {
            v.remove(i);
        } else {
            i += 1;
        }
    }
}

pub fn is_even(n: u32) -> bool {
    n % 2 == 0
}
