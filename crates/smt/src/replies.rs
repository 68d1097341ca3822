//! Remembers the solver's replies, for a caller that asks much the same again and again, as an editor and a second pass do.
//!
//! A reply is filed under all that its session has sent so far. So it is only ever given to the same question about
//! the same formulas.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

const MAX_BYTES: u64 = 128 << 20;

/// 128 bits of a keyed hash of a session's commands.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct History([u64; 2]);

pub(crate) struct Replies {
    /// On reaching this many bytes, all is forgotten.
    capacity: usize,
    keys: [RandomState; 2],
    store: Mutex<Store>,
}

#[derive(Default)]
struct Store {
    replies: FxHashMap<History, String>,
    bytes: usize,
}

impl Replies {
    /// They take a small share of `memory_bytes`.
    pub fn new(memory_bytes: u64) -> Replies {
        let capacity = MAX_BYTES.min(memory_bytes / 16) as usize;
        Replies { capacity, keys: Default::default(), store: Mutex::default() }
    }

    pub fn extend(&self, history: History, commands: &str) -> History {
        History(self.keys.each_ref().map(|key| key.hash_one((history, commands))))
    }

    pub fn get(&self, history: History) -> Option<String> {
        self.store().replies.get(&history).cloned()
    }

    pub fn insert(&self, history: History, reply: &str) {
        let mut store = self.store();
        if store.bytes > self.capacity {
            *store = Store::default();
        }
        store.bytes += size_of::<(History, String)>() + reply.len();
        store.replies.insert(history, reply.into());
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
