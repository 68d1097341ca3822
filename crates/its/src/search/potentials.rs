//! Finds the functions of a [`Potential`]. The edges that must keep to them come first. Each other edge, the most
//! frequent first, is then asked to keep to them too, or to raise them only by a constant. That finds amortised bounds.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use quod_math::Ratio;

use super::Search;
use super::component::Component;
use super::sizes::price;
use super::synthesis::{Goal, Synthesis, Template, Unknowns};
use crate::check::Step;
use crate::check::graph::{Edge, EdgeId, NodeId};
use crate::check::measure::{Demand, Direction, Measure, Part};
use crate::check::potential::Potential;
use crate::check::size::Place;
use crate::check::total::Scope;
use crate::poly::Monomial;
use crate::{Growth, Poly};

/// What to find functions for.
#[derive(Clone)]
pub struct Plan<'p> {
    pub scope: Scope,
    pub measure: Measure,
    pub component: &'p Component,
    /// These edges must keep to the functions.
    pub bound: &'p [EdgeId],
    pub counted: BTreeMap<EdgeId, Poly>,
    /// Whether the region is the whole component, or only the nodes of the edges above.
    pub is_wide: bool,
    /// Whether to avoid variables that are large at the entries, which takes finding their sizes.
    pub is_priced: bool,
}

/// The templates of a region, and the search for their coefficients.
struct Sketch<'m> {
    functions: BTreeMap<NodeId, Vec<Template>>,
    /// A constant for each edge that may need one.
    allowances: BTreeMap<EdgeId, Template>,
    synthesis: Synthesis<'m>,
}

/// The price of a variable with no size. A sum of such variables may still have one.
const UNSIZED: i64 = 1 << 28;
const MOST_PRODUCTS: usize = 6;

impl Sketch<'_> {
    /// `weight` is what stands for [`Part::Weight`].
    fn goals(&self, edge: &Edge, demands: Vec<Demand>, weight: &Template) -> Option<Vec<Rc<Goal>>> {
        let add = |sum: Template, (factor, part): (Ratio, Part)| {
            Some(match part {
                Part::Before(at) => sum.plus(&factor, &self.functions[&edge.from][at]),
                Part::After(at) => {
                    sum.plus(&factor, &self.functions[&edge.to][at].map(|part| edge.after(part))?)
                }
                Part::Weight => sum.plus(&factor, weight),
                Part::One => sum.plus(&factor, &Template::fixed(Poly::ONE)),
            })
        };
        let goal = |demand: Demand| {
            Some(Goal::new(&edge.guard, demand.into_iter().try_fold(Template::fixed(Poly::ZERO), add)?))
        };
        demands.into_iter().map(goal).collect()
    }

    fn holding(&self, measure: &Measure, edge: &Edge) -> Option<Vec<Rc<Goal>>> {
        self.goals(edge, measure.holding(), &Template::fixed(Poly::ZERO))
    }

    fn counting(&self, measure: &Measure, edge: &Edge, weight: &Poly) -> Option<Vec<Rc<Goal>>> {
        let (mut demands, weight) = (measure.floors(), measure.weight(weight));
        demands
            .extend(measure.progress(weight).into_iter().filter(|_| self.functions.contains_key(&edge.to)));
        self.goals(edge, demands, &Template::fixed(weight.clone()))
    }

    /// After the edge, the first function is at most a constant more than `base`.
    fn allowing(&self, id: EdgeId, edge: &Edge, base: Option<Part>) -> Option<Vec<Rc<Goal>>> {
        let limit = base.into_iter().chain([Part::Weight]).map(|part| (Ratio::ONE, part));
        self.goals(
            edge,
            vec![limit.chain([(Ratio::NEG_ONE, Part::After(0))]).collect()],
            &self.allowances[&id],
        )
    }

    fn values(&self) -> BTreeMap<NodeId, Vec<Poly>> {
        let values =
            |templates: &Vec<Template>| templates.iter().map(|it| self.synthesis.value(it)).collect();
        self.functions.iter().map(|(node, templates)| (*node, values(templates))).collect()
    }
}

impl<'a> Search<'a> {
    fn sketch(&mut self, plan: &Plan, nodes: &[NodeId]) -> Sketch<'a> {
        let (mut unknowns, mut functions) = (Unknowns::default(), BTreeMap::new());
        let guards =
            plan.bound.iter().chain(plan.counted.keys()).flat_map(|&id| self.graph()[id].guard.atoms());
        let terms = guards.chain(plan.counted.values()).flat_map(Poly::terms);
        let products: BTreeSet<Monomial> =
            terms.map(|term| term.0.clone()).filter(|product| product.len() > 1).collect();
        let weighed: Vec<_> = plan.counted.values().flat_map(Poly::variables).collect();
        for &node in nodes {
            let own = &self.graph()[node];
            let variables =
                own.live.iter().filter(|var| plan.component.mentioned.contains(var) || weighed.contains(var));
            let products =
                products.iter().filter(|product| product.len() <= 3 && own.has_live(&Poly::of(product)));
            let basis: Vec<Monomial> = variables
                .map(|&var| Monomial::from_slice(&[var]))
                .chain(products.take(MOST_PRODUCTS).cloned())
                .collect();
            let is_entry =
                |id: &&EdgeId| plan.is_priced && !plan.bound.contains(id) && !plan.counted.contains_key(id);
            let is_outer = |id: &&EdgeId| !plan.is_wide || !plan.component.has(self.graph()[**id].from);
            let entries: Vec<EdgeId> = own.ins.iter().filter(is_entry).filter(is_outer).copied().collect();
            let mut dearest = |term: &Poly| {
                let plain = 1 + 4 * (term.degree() as i64 - 1);
                let at_entry = |&id: &EdgeId| {
                    self.graph()[id].after(term).and_then(|after| price(self.size(Place::Edge(id), &after)))
                };
                Some(
                    entries.iter().map(at_entry).map(|price| price.unwrap_or(UNSIZED)).max().unwrap_or(plain),
                )
            };
            functions.insert(
                node,
                (0..plan.measure.functions()).map(|_| unknowns.function(&basis, &mut dearest)).collect(),
            );
        }
        let ins =
            nodes.iter().flat_map(|&node| &self.graph()[node].ins).filter(|id| !plan.bound.contains(id));
        let allowances = ins.map(|&id| (id, unknowns.allowance())).collect();
        Sketch { functions, allowances, synthesis: Synthesis::new(unknowns, self.meter) }
    }

    /// Asks the other edges of the region to keep to the functions. Drops the nodes of the loops that cannot, and have
    /// no count to make up for it.
    fn extend(&self, plan: &Plan, sketch: &mut Sketch) -> Option<()> {
        let graph = self.graph();
        let is_within = |sketch: &Sketch, id: EdgeId| {
            [graph[id].from, graph[id].to].iter().all(|it| sketch.functions.contains_key(it))
        };
        let is_other = |id: &EdgeId| {
            !plan.bound.contains(id) && !plan.counted.contains_key(id) && is_within(sketch, *id)
        };
        let mut others: Vec<EdgeId> = plan.component.edges.iter().copied().filter(is_other).collect();
        others.sort_by_cached_key(|&id| {
            std::cmp::Reverse(
                self.checker.count(plan.scope, id).map_or((1, Growth::CONSTANT), |it| (0, it.growth())),
            )
        });
        let goals =
            others.iter().map(|&id| sketch.holding(&plan.measure, &graph[id])).collect::<Option<Vec<_>>>()?;
        if others.len() > 1 && sketch.synthesis.prefer(goals.concat()) {
            return Some(());
        }
        for (id, goals) in others.into_iter().zip(goals) {
            let (edge, is_counted) = (&graph[id], self.checker.count(plan.scope, id).is_some());
            if !is_within(sketch, id) || sketch.synthesis.prefer(goals) {
                continue;
            }
            if !is_counted {
                let is_needed =
                    |node| plan.bound.iter().chain(plan.counted.keys()).any(|&id| graph[id].from == node);
                sketch.functions.retain(|&node, _| node != edge.to || is_needed(node));
            } else if plan.measure == Measure::Linear {
                let rising = sketch.allowing(id, edge, Some(Part::Before(0)))?;
                sketch.synthesis.prefer(rising);
            }
        }
        Some(())
    }

    /// Asks that the first function be at most a constant after each entry, which would make the bound a constant.
    fn prefer_constant(&self, plan: &Plan, sketch: &mut Sketch) -> Option<()> {
        let entries =
            plan.component.entries.iter().filter(|&&id| sketch.functions.contains_key(&self.graph()[id].to));
        let goals =
            entries.map(|&id| sketch.allowing(id, &self.graph()[id], None)).collect::<Option<Vec<_>>>()?;
        sketch.synthesis.prefer(goals.concat());
        Some(())
    }

    /// What the branches of each fork must meet.
    fn sharing(&self, plan: &Plan, sketch: &Sketch) -> Option<Vec<Rc<Goal>>> {
        let (graph, mut goals) = (self.graph(), vec![]);
        for (&node, functions) in
            sketch.functions.iter().filter(|it| plan.scope == Scope::Tree && graph[*it.0].is_fork)
        {
            let branches: Vec<&Edge> = graph[node]
                .outs
                .iter()
                .map(|&id| &graph[id])
                .filter(|edge| sketch.functions.contains_key(&edge.to))
                .collect();
            if let [first, _, ..] = branches[..] {
                plan.measure.divides().then_some(())?;
                let (guard, mut left) =
                    (first.guard.and(branches.iter().flat_map(|it| it.guard.atoms())), functions[0].clone());
                for edge in branches {
                    let share = sketch.functions[&edge.to][0].map(|part| edge.after(part))?;
                    left = left.plus(&Ratio::NEG_ONE, &share);
                    goals.push(Goal::new(&guard, share));
                }
                goals.push(Goal::new(&guard, left));
            }
        }
        Some(goals)
    }

    /// Gives `None` if there are no such functions, and otherwise whether their total was proved.
    pub(super) fn find_potential(&mut self, plan: &Plan) -> Option<bool> {
        let Plan { scope, measure, component, .. } = plan;
        let own = plan.bound.iter().chain(plan.counted.keys()).map(|&id| self.graph()[id].from);
        let nodes =
            if plan.is_wide { component.nodes.clone() } else { Vec::from_iter(BTreeSet::from_iter(own)) };
        let mut sketch = self.sketch(plan, &nodes);
        let graph = self.graph();
        let mut goals = self.sharing(plan, &sketch)?;
        for &id in plan.bound.iter().filter(|id| !plan.counted.contains_key(id)) {
            goals.extend(sketch.holding(measure, &graph[id])?);
        }
        for (&id, weight) in &plan.counted {
            goals.extend(sketch.counting(measure, &graph[id], weight)?);
        }
        self.meter.charge(goals.len() * (40 + 16 * component.mentioned.len()));
        sketch.synthesis.require(goals).then_some(())?;
        if plan.is_wide {
            self.extend(plan, &mut sketch)?;
        }
        let only_counts = !matches!(measure, Measure::Levels(_))
            && plan.counted.values().all(|weight| *weight == Poly::ONE);
        if measure.sized_at_entry() == 1 && only_counts {
            self.prefer_constant(plan, &mut sketch)?;
        }
        let mut counted = plan.counted.clone();
        if !matches!(measure, Measure::Quotient(..) | Measure::Root) {
            sketch.synthesis.tighten();
        }
        for &id in plan.bound.iter().filter(|&&id| only_counts && !graph[graph[id].from].is_fork) {
            if !counted.contains_key(&id)
                && sketch.synthesis.meets(&sketch.counting(measure, &graph[id], &Poly::ONE)?)
            {
                counted.insert(id, Poly::ONE);
            }
        }
        let mut potential = Potential {
            scope: *scope,
            measure: measure.clone(),
            region: sketch.values(),
            counted,
            rises: BTreeMap::new(),
        };
        for id in Vec::from_iter(potential.region.keys().flat_map(|&node| self.graph()[node].ins.clone())) {
            let edge = self.edge(id);
            let after = potential.region[&edge.to]
                .iter()
                .map(|function| edge.after(function))
                .collect::<Option<Vec<_>>>()?;
            if let Some(before) = potential.region.get(&edge.from) {
                let holds =
                    || sketch.holding(measure, &edge).is_some_and(|goals| sketch.synthesis.meets(&goals));
                if plan.bound.contains(&id) || potential.counted.contains_key(&id) || holds() {
                    continue;
                }
                let rise = if *measure == Measure::Linear {
                    self.rise(*scope, id, &before[0], &after[0], true)
                } else {
                    None
                };
                if let Some(rise) = potential.rises.entry(id).or_insert(rise) {
                    self.series(*scope, id, rise);
                    continue;
                }
            }
            for value in after.iter().take(measure.sized_at_entry()) {
                if self.size(Place::Edge(id), value).is_none() {
                    return Some(false);
                }
                match measure {
                    Measure::Linear => self.series(*scope, id, value),
                    Measure::Strides(stride) => self.harmonic(*scope, id, &edge.after(stride)?),
                    _ => {}
                }
            }
        }
        for &id in potential.counted.keys().filter(|_| measure.direction() == Direction::Up) {
            self.size(Place::Edge(id), &potential.region[&self.graph()[id].from][0]);
        }
        Some(self.attempt(Step::Potential(potential)))
    }

    /// By how much an edge raises a function, unless it is better seen as setting it afresh. That is paid for at each
    /// firing if `resets_add_up`, and else only once.
    pub(super) fn rise(
        &mut self,
        scope: Scope,
        id: EdgeId,
        before: &Poly,
        after: &Poly,
        resets_add_up: bool,
    ) -> Option<Poly> {
        let (place, rise) = (Place::Edge(id), after - before);
        let most = self.ceiling(&self.graph()[id].guard, &rise);
        if most.as_ref().is_some_and(|most| most.sign() <= 0) {
            return Some(Poly::ZERO);
        }
        let count = self.checker.count(scope, id)?.clone();
        let rise = most.map_or(rise, Poly::from);
        let step = self.size(place, &rise)?;
        let step = if resets_add_up { step } else { step * count };
        let is_reset = step.growth() > Growth::CONSTANT
            && self.size(place, after).is_some_and(|reset| !step.is_better_than(&reset));
        (!is_reset).then_some(rise)
    }

    /// A function for some nodes of the component, which is at least `poly` at `node`, and rises as rarely as can be.
    pub(super) fn dominating(
        &mut self,
        component: &Component,
        node: NodeId,
        poly: &Poly,
    ) -> Option<BTreeMap<NodeId, Poly>> {
        let is_open = |id: &EdgeId| self.checker.count(Scope::Path, *id).is_none();
        let bound: Vec<EdgeId> = component.edges.iter().copied().filter(is_open).collect();
        let (scope, measure, counted) = (Scope::Path, Measure::Linear, BTreeMap::new());
        let plan =
            Plan { scope, measure, component, bound: &bound, counted, is_wide: true, is_priced: false };
        let mut sketch = self.sketch(&plan, &component.nodes);
        let own = poly
            .filtered(|product| component.mentioned.contains(&product[0]))
            .with_constant(poly.constant().clone());
        let mut goals = vec![Goal::new(
            &self.graph()[node].invariant,
            Template::fixed(-&own).plus(&Ratio::ONE, &sketch.functions[&node][0]),
        )];
        for &id in &bound {
            goals.extend(sketch.holding(&plan.measure, &self.graph()[id])?);
        }
        self.meter.charge(component.edges.len() * (40 + 16 * component.mentioned.len()));
        sketch.synthesis.require(goals).then_some(())?;
        self.extend(&plan, &mut sketch)?;
        sketch.synthesis.tighten();
        Some(
            sketch
                .values()
                .into_iter()
                .map(|(node, functions)| (node, &functions[0] + poly - &own))
                .collect(),
        )
    }
}
