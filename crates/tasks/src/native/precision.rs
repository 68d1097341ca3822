//! What the searches have learnt that they must keep, or may forget. It only grows, and a search that makes it grow
//! starts again.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Site;

/// A place that holds a number: a field of the objects from one site, or a slot of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Field(Site, u32),
    Slot(quod_cfg::FunctionId, u32),
    Count,
    Total,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Accessor {
    Loop,
    Worker,
    /// A worker, on its own stack.
    Owner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub bytes: (u32, u32),
    pub writes: bool,
    pub by: Accessor,
}

impl Access {
    fn conflicts(&self, other: &Access) -> bool {
        let overlaps = self.bytes.0 < other.bytes.1 && other.bytes.0 < self.bytes.1;
        overlaps && (self.writes || other.writes) && (self.by != other.by || self.by == Accessor::Worker)
    }
}

#[derive(Default)]
pub struct Precision {
    /// The instructions whose results decide something.
    pub kept: FxHashSet<Site>,
    /// By the site of the object, each with whether it conflicts with any.
    accesses: FxHashMap<Site, Vec<(Access, bool)>>,
    /// The user's calls and returns after which a model makes an access that conflicts.
    pub yielding: FxHashSet<Site>,
    /// The locations with too many values to tell apart.
    pub wide: FxHashSet<Location>,
    /// Where the loops that read bytes of data pause.
    pub data_loops: FxHashSet<Site>,
    /// The sites of the objects that several tokens share.
    pub pinned: FxHashSet<Site>,
    /// The fields of the core that tokens may have shares of.
    pub counters: Vec<Location>,
    /// The queues in which tokens have tasks.
    pub token_queues: u32,
}

impl Precision {
    /// Records an access. Gives whether threads must interleave at it, and whether that is news for an earlier one.
    pub fn access(&mut self, site: Site, access: Access) -> (bool, bool) {
        let known = self.accesses.entry(site).or_default();
        if let Some(found) = known.iter().find(|found| found.0 == access) {
            return (found.1, false);
        }
        let (mut races, mut is_news) = (access.conflicts(&access), false);
        for (_, other_races) in known.iter_mut().filter(|other| other.0.conflicts(&access)) {
            races = true;
            is_news |= !std::mem::replace(other_races, true);
        }
        known.push((access, races));
        (races, is_news)
    }
}
