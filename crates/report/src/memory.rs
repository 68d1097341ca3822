//! The memory that the process holds, as the kernel counts it. A search's own estimate misses the input, the
//! allocator's waste and the other threads.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

/// To free a million allocations takes about a second, which an answer need not wait for.
pub fn drop_in_background(garbage: impl Send + 'static) {
    _ = std::thread::Builder::new().stack_size(crate::STACK_BYTES).spawn(move || drop(garbage));
}

/// The resident set, in bytes. 0 where the system does not tell.
pub fn resident_bytes() -> u64 {
    let counts = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages: u64 = counts.split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0);
    // SAFETY: it only reads a constant of the system.
    pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64
}

/// The resident set, read again at most once a millisecond, since searches ask far more often.
fn sampled(now: Instant) -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    static DUE: AtomicU64 = AtomicU64::new(0);
    static BYTES: AtomicU64 = AtomicU64::new(0);
    let millisecond = now.saturating_duration_since(*EPOCH).as_millis() as u64;
    if millisecond >= DUE.load(Relaxed) {
        BYTES.store(resident_bytes(), Relaxed);
        DUE.store(millisecond + 1, Relaxed);
    }
    BYTES.load(Relaxed)
}

/// Gives back the pages that earlier questions have freed, unless that was just done.
fn release_free_pages(now: Instant) {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock().expect("nothing here panics");
    if last.is_none_or(|last| now.saturating_duration_since(last) > Duration::from_millis(100)) {
        // SAFETY: it touches only free memory.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        let _ = unsafe { libc::malloc_trim(0) };
        *last = Some(Instant::now());
    }
}

/// Tells one question when the process has no room left for it. It stays full from then on.
#[derive(Debug)]
pub(crate) struct Gauge {
    most: u64,
    full: AtomicBool,
}

impl Gauge {
    pub fn new(limit: u64) -> Gauge {
        // A question that stops needs room for its answer. One that starts while another is still freeing its
        // memory may grow a little too, or every quick question of that moment would be lost.
        let most = (limit / 10 * 9).max(sampled(Instant::now()) + limit / 50);
        Gauge { most: most.min(limit / 20 * 21), full: AtomicBool::new(false) }
    }

    pub fn was_full(&self) -> bool {
        self.full.load(Relaxed)
    }

    pub fn is_full(&self, now: Instant) -> bool {
        if !self.was_full() && sampled(now) > self.most {
            release_free_pages(now);
            self.full.fetch_or(resident_bytes() > self.most, Relaxed);
        }
        self.was_full()
    }
}
