/// Cuts a label down to five bytes.
pub fn shorten(label: &str) -> &str {
    if label.len() > 5 { &label[..5] } else { label }
}

/// A client backs off for twice as long after each refusal, and counts its wait in milliseconds.
pub fn reconnect() {
    let mut wait: u16 = 100;
    while quod::flip(0.4) {
        wait *= 2;
    }
}
