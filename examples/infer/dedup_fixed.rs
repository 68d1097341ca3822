/// Keeps the first of each run of equal items.
// quod: steps in O(v.len())
pub fn dedup(v: &mut Vec<u32>) {
    let mut kept = 0;
    for i in 0..v.len() {
        if kept == 0 || v[i] != v[kept - 1] {
            v[kept] = v[i];
            kept += 1;
        }
    }
    v.truncate(kept);
}
