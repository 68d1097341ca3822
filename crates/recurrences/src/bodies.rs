//! Bounds that are a number of bodies times the dearest body. A memoized recursion runs one for each key that it can
//! reach, and a tree of calls has at most a power of its depth.

use quod_its::{Bound, Poly};
use quod_math::Ratio;

use crate::Unknown;
use crate::ledger::{Ledger, Price, use_of};
use crate::potential::{Factor, Potential};
use crate::relation::{Call, Change, KeyPart, input};
use crate::runs::End;
use crate::scenes::Balance;

impl Ledger<'_, '_> {
    /// For each recursive call: that the potential falls by its weight.
    fn descents(&self, weight: impl Fn(&Call) -> Poly) -> Vec<Balance> {
        let all = self
            .runs
            .iter()
            .enumerate()
            .flat_map(|(member, runs)| runs.iter().map(move |priced| (member, priced)));
        let balances = all.filter(|it| it.1.run.end == End::Calls).filter_map(|(member, priced)| {
            let (made, Price::Member(callee)) = priced.calls().last()? else { return None };
            let uses = vec![
                use_of(2 * member, true, &self.inputs(member)),
                use_of(2 * callee, false, &made.call.args),
            ];
            Some(Balance { uses, cost: weight(&made.call), prices: vec![], ..priced.balance.clone() })
        });
        balances.collect()
    }

    /// At least the sum of the weights along any chain of calls.
    fn farthest(
        &self,
        templates: &[Vec<Factor>],
        weight: impl Fn(&Call) -> Poly,
    ) -> Result<Option<Potential>, Unknown> {
        Ok(self.search(&self.descents(weight), templates, [(1, 0)], None)?.into_iter().next())
    }

    /// The depth of the recursion, and the cost of any of its bodies without the others.
    fn depth_and_body(&self, templates: &[Vec<Factor>]) -> Result<Option<[Potential; 2]>, Unknown> {
        if self.descents(|_| Poly::ONE).is_empty() || self.known().any(|it| it.1.potentials.is_empty()) {
            return Ok(None);
        }
        let Some(depth) = self.farthest(templates, |_| Poly::ONE)? else { return Ok(None) };
        let mut bodies = self.descents(|_| Poly::ZERO);
        for (member, runs) in self.runs.iter().enumerate() {
            let uses = vec![use_of(2 * member, true, &self.inputs(member))];
            bodies.extend(runs.iter().map(|priced| Balance { uses: uses.clone(), ..priced.balance.clone() }));
        }
        Ok(self
            .search(&bodies, templates, self.classes(), None)?
            .into_iter()
            .next()
            .map(|body| [depth, body]))
    }

    /// With k calls in a body, there are fewer than `2 * k^depth` bodies.
    pub fn exponential(&self) -> Result<Option<Bound>, Unknown> {
        let calls = self
            .all_runs()
            .map(|priced| priced.prices.iter().filter(|it| matches!(it, Price::Member(_))).count());
        let Some(calls @ 2..) = calls.max() else { return Ok(None) };
        let total = |[depth, body]: [Potential; 2]| {
            Bound::from(calls as i64).raised_to(&depth.bound()) * body.bound() * Bound::from(2)
        };
        Ok(self.depth_and_body(&self.templates(false))?.map(total))
    }

    pub fn tabled(&self) -> Result<Option<Potential>, Unknown> {
        let [only] = &self.group.members[..] else { return Ok(None) };
        let Some(key) = &only.relation.key else { return Ok(None) };
        let templates = self.templates(false);
        // Without a depth, a key could be asked for while it is computed, and be computed again.
        let Some([_, mut total]) = self.depth_and_body(&templates)? else { return Ok(None) };
        for (position, part) in key.iter().enumerate() {
            let inner = only.relation.calls().filter(|call| call.callee == only.id && !call.is_free);
            let change = inner.map(|call| call.changes.get(position).copied().unwrap_or(Change::Other)).max();
            let values = match (change, part) {
                (None | Some(Change::Same), _) => continue,
                (Some(Change::Part), KeyPart::Data(parts)) => Potential::of(parts),
                (_, &KeyPart::Number(at)) => {
                    let rise = |call: &Call| &call.args[at] - &Poly::from(input(at));
                    let ways =
                        (self.farthest(&templates, rise)?, self.farthest(&templates, |call| -rise(call))?);
                    let (Some(up), Some(down)) = ways else { return Ok(None) };
                    Potential([up.0, down.0, vec![(vec![], Ratio::ONE)]].concat())
                }
                _ => return Ok(None),
            };
            total = total.times(&values);
        }
        Ok(Some(total))
    }
}
