//! From transitions fired to a script: the expansions of each symbol move to where its call was made.

use rustc_hash::FxHashMap;

use super::{Act, Deed, Kind, Model};
use crate::names::{Name, Named};

/// A transition, and what each of its names stands for.
pub struct Firing {
    pub transition: usize,
    pub names: Vec<(Name, Name)>,
}

const MAX_ACTS: usize = 1_000_000;

impl Model {
    /// `None` if it is too long.
    pub fn script(&self, firings: impl Iterator<Item = Firing>) -> Option<Vec<Act>> {
        // Script 0 is the run. `chosen` leads from a `Derive`, by script and position, to the script that expands it.
        let mut scripts: Vec<Vec<Act>> = vec![vec![]];
        let mut chosen: FxHashMap<(usize, usize), usize> = FxHashMap::default();
        let mut open: FxHashMap<u32, Vec<(usize, usize)>> = FxHashMap::default();
        for (count, Firing { transition, names }) in firings.enumerate() {
            let transition = (count < MAX_ACTS).then(|| &self.transitions[transition])?;
            let mut into = 0;
            if transition.kind == Kind::Expand {
                into = scripts.len();
                scripts.push(vec![]);
                chosen.insert(open.get_mut(&transition.pre[0].place)?.pop()?, into);
            }
            let mut real = |name: Name| names.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1);
            for act in &transition.script {
                let deed = match act.deed.clone() {
                    Deed::Start(call) => Deed::Start(call.renamed(&mut real)),
                    Deed::Create(name) => Deed::Create(real(name)),
                    deed => deed,
                };
                if let Deed::Derive { symbol: Some(symbol), .. } = deed {
                    open.entry(symbol).or_default().push((into, scripts[into].len()));
                }
                scripts[into].push(Act { buffer: act.buffer.renamed(&mut real), deed });
            }
        }
        let first_default = scripts.len();
        let (mut whole, mut stack) = (vec![], vec![(0, 0)]);
        for _ in 0..4 * MAX_ACTS {
            let Some((script, position)) = stack.pop() else { return Some(whole) };
            let acts = scripts.get(script).unwrap_or_else(|| &self.derivations[script - first_default]);
            let Some(act) = acts.get(position) else { continue };
            stack.push((script, position + 1));
            match act.deed {
                Deed::Derive { item, .. } => {
                    stack.push((chosen.get(&(script, position)).copied().unwrap_or(first_default + item), 0))
                }
                _ => whole.push(act.clone()),
            }
        }
        None
    }

    pub fn script_of_rules(&self, rules: impl Iterator<Item = usize>) -> Option<Vec<Act>> {
        self.script(rules.map(|transition| Firing { transition, names: vec![] }))
    }
}
