//! Where the name in each position of each place can have been made. A name is made in one place, so a pattern
//! whose uses of it have no origin in common is never reached. This cuts off chains of names that cannot exist.

use rustc_hash::FxHashMap;

use crate::model::Model;
use crate::names::{Name, Token};

/// A bit for each origin. Origins share bits when there are many, which only prunes less.
type Set = u128;

pub struct Origins(FxHashMap<(u32, usize), Set>);

impl Origins {
    pub fn new(model: &Model) -> Origins {
        let mut origins = Origins(FxHashMap::default());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            let mut made = 0;
            for transition in &model.transitions {
                for token in &transition.post {
                    for (position, &name) in token.names.iter().enumerate() {
                        let from = match transition.fresh.iter().position(|&fresh| fresh == name) {
                            Some(index) => 1 << ((made + index) % Set::BITS as usize),
                            None => origins.of(name, &transition.pre),
                        };
                        let known = origins.0.entry((token.place, position)).or_default();
                        changed |= from & !*known != 0;
                        *known |= from;
                    }
                }
                made += transition.fresh.len();
            }
        }
        origins
    }

    fn of(&self, name: Name, tokens: &[Token]) -> Set {
        let uses = tokens
            .iter()
            .filter_map(|token| Some((token.place, token.names.iter().position(|&used| used == name)?)));
        uses.fold(Set::MAX, |common, key| common & self.0.get(&key).copied().unwrap_or(0))
    }

    pub fn allow(&self, tokens: &[Token]) -> bool {
        tokens.iter().flat_map(|token| &token.names).all(|&name| self.of(name, tokens) != 0)
    }
}
