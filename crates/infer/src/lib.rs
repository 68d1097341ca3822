//! Bounds on the cost of functions in `cfg`, with no annotation. Read `summary` first, then `explore`.
//!
//! ```text
//! function ── explore ──► transitions ── branches, system ──► its ──► Summary
//!                └─ library, and the summaries of its callees
//! ```
//!
//! Invariants:
//! - Every run of a function is a run of its system, at no less cost. A panic or undefined behaviour ends a run.
//! - The limit of a type never stands in for a size.
//! - A summary depends only on its function and on what that can reach, and work is metered in steps.
#![deny(missing_docs)]

mod branches;
mod contract;
mod explore;
mod expression;
mod forms;
mod library;
mod naming;
mod regions;
mod solve;
mod summary;
mod system;
mod trial;

use std::collections::BTreeSet;
use std::sync::OnceLock;

pub use contract::{Claim, Contract};
pub use explore::is_at_stand_in;
pub use library::{has_summary, plain_name};
use petgraph::graph::DiGraph;
use quod_cfg::{
    Base, Constant, Field, FunctionId, LayoutId, Operation, Program, SlotId, SourceTypes, StaticId,
};
use quod_report::{Deadline, Run};
use rustc_hash::{FxHashMap, FxHashSet};
pub use summary::{Access, Assumption, Cost, Element, Input, Object, Resource, Summary, Trace, Unknown};
pub use trial::{Subject, Trial};

use crate::explore::{Explorer, Policy, Reach};
use crate::library::{Clause, Model};
use crate::regions::{Outline, Region};
use crate::summary::{Effects, Held, Root, Write};
use crate::trial::Runner;

/// An exploration that takes more work than this, and gives no bound, is not tried in another way. With a
/// callee in it that has no bound, a quarter of it is enough.
const LONG: u64 = 60_000;

/// What may be taken for granted.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// No chain of pointers between the nodes of a recursive type comes back to a node.
    pub assume_acyclic: bool,
    /// What is stated of some functions.
    pub contracts: FxHashMap<FunctionId, Contract>,
    /// The functions that are not of Rust's standard library, which may call them back.
    pub custom: FxHashSet<FunctionId>,
    /// Those whose definitions a linker may replace.
    pub weak: FxHashSet<FunctionId>,
    /// The globals that the program defines, and whose contents could not be worked out.
    pub unread: FxHashSet<StaticId>,
    /// Whether code runs as the program is loaded, so that no variable need start as it is written.
    pub has_initialisers: bool,
}

/// A program, and the summaries that have been made of its functions.
pub struct Analyser<'a> {
    program: &'a Program,
    types: &'a SourceTypes,
    contracts: &'a FxHashMap<FunctionId, Contract>,
    options: &'a Options,
    /// See [`Analyser::stored`].
    stored: OnceLock<Vec<FunctionId>>,
    run: &'a Run,
    /// By layout: the pointers that lead to more of a recursive structure, and never back.
    links: Vec<Vec<Field>>,
    /// By function, with `None` for one that is only ever inlined.
    summaries: Vec<Option<OnceLock<Summary>>>,
    /// By function: those of the others, for when the library calls them.
    callbacks: Vec<OnceLock<Box<Summary>>>,
    /// By function: its other summary, if it has one. See [`Analyser::summary_in_lengths`].
    in_lengths: Vec<OnceLock<Option<Box<Summary>>>>,
    solved: solve::Solved,
    /// By function, and by whether it is called or only pointed to.
    reaches: Vec<[OnceLock<Reach>; 2]>,
    outlines: Vec<OnceLock<Outline>>,
    models: Vec<OnceLock<Option<&'static Model>>>,
    /// The one that is not metered, and the one that is.
    runners: [OnceLock<Runner>; 2],
    /// By function. Those with the same number can each lead to the other, by calls or by pointers.
    groups: Vec<usize>,
}

impl<'a> Analyser<'a> {
    /// Only `functions` get summaries. Any other is inlined where it is called.
    pub fn new(
        program: &'a Program,
        types: &'a SourceTypes,
        functions: &[FunctionId],
        options: &'a Options,
        run: &'a Run,
    ) -> Analyser<'a> {
        let mut summaries = vec![None; program.functions.len()];
        functions.iter().for_each(|id| summaries[id.index()] = Some(OnceLock::new()));
        let outlines = program.functions.iter().map(|_| OnceLock::new()).collect();
        let (models, runners) = (vec![OnceLock::new(); program.functions.len()], Default::default());
        let (contracts, links) = (&options.contracts, links(types, options));
        Analyser {
            program,
            types,
            contracts,
            options,
            stored: OnceLock::new(),
            run,
            links,
            summaries,
            callbacks: vec![OnceLock::new(); program.functions.len()],
            in_lengths: vec![OnceLock::new(); program.functions.len()],
            solved: Default::default(),
            reaches: vec![Default::default(); program.functions.len()],
            outlines,
            models,
            runners,
            groups: groups(program),
        }
    }

    /// That of one of its functions. It is made on the first request, from any thread.
    pub fn summary(&self, function: FunctionId) -> &Summary {
        let known = self.summaries[function.index()].as_ref().expect("it is one of the functions");
        known.get_or_init(|| {
            let _span = tracing::info_span!("infer", function = self.program[function].name).entered();
            self.summarise(function, &self.run.deadline())
        })
    }

    /// The names of the items on which a summary can depend though its function does not reach them, in three kinds.
    pub fn context(&self) -> [BTreeSet<&str>; 3] {
        let name = |id: &FunctionId| &*self.program[*id].name;
        let unread = self.options.unread.iter().map(|id| &*self.program[*id].name);
        [
            self.stored().iter().map(name).collect(),
            self.options.weak.iter().map(name).collect(),
            unread.chain(self.options.has_initialisers.then_some("llvm.global_ctors")).collect(),
        ]
    }

    /// Whether its own body has a loop or a recursive call.
    pub fn repeats(&self, function: FunctionId) -> bool {
        let (code, mut regions) = (&self.program[function], self.outline(function).regions.iter().flatten());
        regions.any(|region| matches!(region, Region::Loop(_)))
            || code
                .instructions()
                .filter_map(|it| it.callee())
                .any(|it| self.program[it].component == code.component)
    }

    /// `None` if the callee has none, or could need that of the caller.
    fn summary_below(&self, caller: FunctionId, callee: FunctionId) -> Option<&Summary> {
        let is_below = self.groups[caller.index()] != self.groups[callee.index()];
        (is_below && self.summaries[callee.index()].is_some()).then(|| self.summary(callee))
    }

    /// For a function with a bound: one that does without its [`Summary::counts`], if there is any.
    fn summary_in_lengths(&self, function: FunctionId) -> Option<&Summary> {
        let make = || {
            let (usual, deadline) = (self.summary(function), self.run.deadline());
            let hidden = usual.counts().into_iter().map(|index| usual.inputs[index].name.clone()).collect();
            let has_length = usual.inputs.iter().any(|input| input.name.ends_with("len()"));
            (has_length && !self.contracts.contains_key(&function)).then_some(())?;
            let (summary, _) = self.attempt(function, Policy::Summarise, hidden, &deadline);
            summary.costs[Resource::Steps as usize].is_ok().then(|| summary.into())
        };
        self.in_lengths[function.index()].get_or_init(make).as_deref()
    }

    /// As [`Analyser::summary_below`], for any function with a body.
    fn summary_of_callback(&self, caller: FunctionId, callee: FunctionId) -> Option<&Summary> {
        let make = || self.summarise(callee, &self.run.deadline()).into();
        let is_below = self.groups[caller.index()] != self.groups[callee.index()];
        self.summary_below(caller, callee)
            .or_else(|| is_below.then(|| &**self.callbacks[callee.index()].get_or_init(make)))
    }

    /// Whether every link that can be reached from a layout is fixed while it is shared.
    fn is_rigid(&self, layout: LayoutId) -> bool {
        let (mut reached, mut next) = (vec![layout], 0);
        while let Some(layout) = reached.get(next) {
            for link in &self.links[layout.index()] {
                if link.is_interior || !link.shares(true) {
                    return false;
                }
                reached.extend(link.target.filter(|target| !reached.contains(target)));
            }
            next += 1;
        }
        true
    }

    /// The program's own functions whose addresses it takes.
    fn stored(&self) -> &[FunctionId] {
        self.stored.get_or_init(|| {
            let constants = self.program.functions.iter().flat_map(|function| function.constants.iter());
            let pointers =
                constants.filter_map(|it| if let Constant::Pointer(it) = it { Some(it) } else { None });
            let tables = self.program.statics.iter().flat_map(|object| &object.pointers).map(|held| &held.1);
            let functions = pointers
                .chain(tables)
                .filter_map(|it| if let Base::Function(id) = it.base { Some(id) } else { None });
            functions
                .filter(|id| self.options.custom.contains(id) && !self.program[*id].is_external)
                .collect()
        })
    }

    fn may_hold_pointers(&self, global: StaticId) -> bool {
        const SMALL: u64 = 1 << 10;
        let layout =
            self.types.statics.get(global.index()).and_then(Option::as_ref).map(|it| &self.types[it.1]);
        let (size, word) = (self.program[global].size, u64::from(self.program.pointer_bits / 8));
        // A layout lists only the first fields of a large value.
        size >= word
            && layout.is_none_or(|it| size > SMALL || it.fields.iter().any(|field| field.size == word))
    }

    fn outline(&self, function: FunctionId) -> &Outline {
        self.outlines[function.index()].get_or_init(|| Outline::of(&self.program[function]))
    }

    fn model(&self, function: FunctionId) -> Option<&'static Model> {
        *self.models[function.index()].get_or_init(|| {
            let code = &self.program[function];
            // A name that looks like a panic's may be that of `PanicInfo::location`.
            let returns =
                || !code.is_external && code.instructions().any(|it| it.operation == Operation::Return);
            library::model(&code.name, code.is_external)
                .filter(|model| model.takes(&code.slots[..code.params]))
                .filter(|model| !matches!(model.clauses[..], [Clause::Ends]) || !returns())
                .filter(|_| self.summaries[function.index()].is_none())
        })
    }

    fn runner(&self, is_metered: bool) -> &Runner {
        self.runners[usize::from(is_metered)].get_or_init(|| Runner::new(self, is_metered))
    }

    fn summarise(&self, function: FunctionId, deadline: &Deadline) -> Summary {
        if let Some(summary) = self.like_its_leader(function) {
            return summary;
        }
        let (mut summary, can_inline) = self.attempt(function, Policy::Summarise, vec![], deadline);
        let is_bounded = |summary: &Summary| summary.costs[Resource::Steps as usize].is_ok();
        if can_inline
            && !is_bounded(&summary)
            && (summary.size < if summary.failures > 1 { LONG / 4 } else { LONG }
                || self.contracts.contains_key(&function))
        {
            summary = Some(self.attempt(function, Policy::Inline, vec![], deadline).0)
                .filter(is_bounded)
                .unwrap_or(summary);
        }
        if let Some(contract) =
            self.contracts.get(&function).filter(|_| !matches!(summary.costs[0], Err(Unknown::Name(_))))
        {
            summary.naturals = contract.naturals(&summary.inputs);
            contract
                .claims
                .iter()
                .filter(|claim| claim.is_trusted)
                .for_each(|claim| self.trust(function, claim, &mut summary));
        }
        summary
    }

    /// Functions that call each other are explored together, so one long failure stands for them all.
    fn like_its_leader(&self, function: FunctionId) -> Option<Summary> {
        let is_member = |id: &FunctionId| self.program[*id].component == self.program[function].component;
        let call = self.program[function].instructions().find(|it| it.callee().iter().any(is_member))?;
        let leader =
            self.program.function_ids().filter(is_member).find(|id| self.summaries[id.index()].is_some())?;
        (leader != function && !self.contracts.contains_key(&function)).then_some(())?;
        let known = Some(self.summary(leader)).filter(|it| it.costs[0].is_err() && it.size > LONG)?;
        let trace = Trace { frames: vec![(function, call.span)], callee: call.callee(), ..Trace::default() };
        Some(Summary { size: known.size, ..Summary::failed(Unknown::Callee(trace)) })
    }

    /// With whether inlining more could do better.
    fn attempt(
        &self,
        function: FunctionId,
        policy: Policy,
        hidden: Vec<String>,
        deadline: &Deadline,
    ) -> (Summary, bool) {
        let mut summary = Summary::failed(Unknown::TooLarge);
        let mut explorer = match Explorer::new(self, function, policy, deadline) {
            Ok(explorer) => explorer,
            Err(why) => return (Summary::failed(*why), false),
        };
        explorer.hidden = hidden;
        let explored = tracing::debug_span!("explore").in_scope(|| explorer.explore());
        (summary.inputs, summary.size) = (explorer.entries[0].inputs.clone(), explorer.spent);
        summary.failures = explorer.failures + 1;
        if explored.is_ok() {
            summary.restored = explorer.round.restored.clone();
        }
        summary.is_nominal =
            explored.is_ok() && !explorer.round.does_own_work && explorer.round.violations.is_empty();
        summary.effects = explored.is_ok().then(|| explorer.entries[0].effects.clone());
        match explored.map_err(|why| *why).and_then(|()| solve::check_calls(&explorer, deadline)) {
            Ok(()) => solve::bound(&explorer, self.contracts.contains_key(&function), &mut summary, deadline),
            Err(why) => summary.costs = Summary::failed(why).costs,
        }
        tracing::debug!(size = summary.size, is_bounded = summary.costs[0].is_ok(), "explored");
        (summary, explorer.has_summarised)
    }

    /// A function that could not be explored may do anything to whatever it can reach.
    fn trust(&self, function: FunctionId, claim: &Claim, summary: &mut Summary) {
        summary.costs[claim.resource as usize] =
            summary.stated(claim).map(|bound| Cost { bound, cause: None }).ok_or(Unknown::Untrustworthy);
        summary.assumptions.insert(Assumption::Trusted(function));
        summary.is_nominal = false;
        let params = (0..self.program[function].params as u32).map(|slot| Root::Param {
            entry: 0,
            slot: SlotId(slot),
            is_noalias: false,
        });
        summary.effects.get_or_insert_with(|| Effects {
            writes: [Write { root: Root::Any, bytes: None, class: Default::default() }].into(),
            escaped: params.collect(),
            moves_pointers: true,
            makes_pointers: true,
            exposes_pointers: true,
            calls_back: false,
            supplied: vec![],
            hooks: Held::Stored,
        });
    }
}

/// For each node, a number that it shares with those that it can reach and be reached from.
fn components(nodes: usize, edges: impl Iterator<Item = (u32, u32)>) -> Vec<usize> {
    let mut graph = DiGraph::<(), ()>::new();
    (0..nodes).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges);
    let mut numbers = vec![0; nodes];
    for (number, members) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| numbers[member.index()] = number);
    }
    numbers
}

fn links(types: &SourceTypes, options: &Options) -> Vec<Vec<Field>> {
    let target = |field: &Field| field.target.filter(|_| field.is_owner || options.assume_acyclic);
    let edges =
        types.layouts.iter().zip(0..).flat_map(|(layout, from)| {
            layout.fields.iter().filter_map(move |it| Some((from, target(it)?.0)))
        });
    let numbers = components(types.layouts.len(), edges);
    let of_layout = |(layout, own): (&quod_cfg::Layout, &usize)| {
        layout
            .fields
            .iter()
            .filter(|field| target(field).is_some_and(|it| numbers[it.index()] == *own))
            .cloned()
            .collect()
    };
    types.layouts.iter().zip(&numbers).map(of_layout).collect()
}

fn groups(program: &Program) -> Vec<usize> {
    let functions = program.functions.len() as u32;
    let node = |pointer: &quod_cfg::Pointer| match pointer.base {
        Base::Function(id) => Some(id.0),
        Base::Static(id) => Some(functions + id.0),
        Base::Null | Base::Object(_) => None,
    };
    let of_code = program.functions.iter().zip(0..).flat_map(|(function, from)| {
        let named = function
            .constants
            .iter()
            .filter_map(|it| if let Constant::Pointer(it) = it { node(it) } else { None });
        function.instructions().filter_map(|it| Some(it.callee()?.0)).chain(named).map(move |to| (from, to))
    });
    let of_data = program.statics.iter().zip(functions..).flat_map(|(object, from)| {
        object.pointers.iter().filter_map(move |pointer| Some((from, node(&pointer.1)?)))
    });
    components(program.functions.len() + program.statics.len(), of_code.chain(of_data))
}
