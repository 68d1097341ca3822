//! Insertion sort, and a median that forgets the empty slice.

pub fn sort(items: &mut [i32]) {
    for next in 1..items.len() {
        let mut at = next;
        while at > 0 && items[at - 1] > items[at] {
            items.swap(at - 1, at);
            at -= 1;
        }
    }
}

pub fn median(mut items: Vec<i32>) -> i32 {
    sort(&mut items);
    items[items.len() / 2]
}
