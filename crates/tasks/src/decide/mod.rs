//! One module a property. Each turns to the model for a proof, and to the interpreter for a counterexample.

pub mod bounded;
mod counters;
mod data_net;
pub mod hang;
pub mod liveness;
mod origins;
mod ranking;
mod relations;
pub mod safety;
mod wrapping;

use quod_ir::FunctionId;
use quod_nets::{Coverability, Net, Target};
use quod_report::{Deadline, Diagnostic, Run, Sources};

use crate::analysis::Method;
use crate::concrete::explore::Explorer;
use crate::concrete::lasso::Lasso;
use crate::concrete::{History, Runner, replay};
use crate::model::{self, Act, Family, Gap, Limits, Model, Place, Purpose, Sliced};
use crate::names::Task;
use crate::subject::Subject;

pub enum Answer {
    Proved(Proof),
    Fails(History),
    Hangs(History),
    Loops(Lasso),
    /// A run in which a recursion posts `task`. `peaks` are the most tasks pending in it and in its shallower twins.
    Deepens {
        history: History,
        task: Option<Task>,
        peaks: Vec<u64>,
    },
    Unknown(String),
}

#[derive(Default)]
pub struct Proof {
    pub method: String,
    /// The most instances of each call that can be pending.
    pub bounds: Vec<(String, u64)>,
    pub rankings: Vec<String>,
    /// The globals that the proof looked at, unless it looked at all.
    pub tracked: Option<Vec<String>>,
}

/// One question about one program.
pub struct Case<'a> {
    pub subject: &'a Subject,
    pub runner: &'a Runner<'a>,
    pub sources: &'a Sources,
    pub run: &'a Run,
    pub deadline: Deadline,
    pub method: Method,
}

pub struct Built {
    pub sliced: Sliced,
    pub model: Model,
    pub net: Net,
}

/// What the model says of its gaps and, for safety, of failures.
pub enum Settled {
    /// None can be reached, as this method shows.
    Closed(String),
    Fails(Option<Vec<Act>>),
    Open(String),
}

enum Reach {
    Never(String),
    Run(u32, Option<Vec<Act>>),
    Unknown(String),
}

const FIRST_LOOK: usize = 1 << 20;

impl<'a> Case<'a> {
    fn explorer(&self) -> Explorer<'a> {
        Explorer::new(self.runner, History::new(self.runner))
    }

    /// The memory for exploring schedules when nothing else has worked.
    fn last_look(&self) -> usize {
        (self.run.memory_bytes / if self.method == Method::Explore { 2 } else { 16 }) as usize
    }

    fn exhausted(&self, explorer: &Explorer) -> Option<Proof> {
        let method = format!("all {} configurations explored", explorer.configs.len());
        (explorer.is_complete() && self.method != Method::Nets).then(|| Proof { method, ..Proof::default() })
    }

    /// `why` the model gave no answer, if it was asked, and what exploring came to.
    fn unknown(&self, why: Option<String>, explorer: &Explorer) -> Answer {
        let explored = format!("no counterexample among {} configurations", explorer.configs.len());
        let mut reasons: Vec<String> = why.into_iter().collect();
        let timeout = self.deadline.check().err().map(|limit| limit.to_string());
        for reason in explorer.obstacle.iter().map(|obstacle| self.cite(obstacle)).chain(timeout) {
            if reasons.iter().all(|known| !known.contains(&reason)) {
                reasons.push(reason);
            }
        }
        reasons.extend((explorer.configs.len() > 1).then_some(explored));
        Answer::Unknown(reasons.join("\n"))
    }

    pub fn place(&self, span: quod_report::Span) -> String {
        self.subject.place(self.sources, span)
    }

    pub fn cite(&self, why: &Diagnostic) -> String {
        why.span.map_or_else(|| why.message.clone(), |span| format!("{}: {}", self.place(span), why.message))
    }

    fn proof(&self, built: &Built, method: String) -> Proof {
        let globals = self.subject.program.globals.iter().zip(&built.sliced.tracked);
        let tracked = globals
            .filter(|(global, tracked)| global.mutable && **tracked)
            .map(|(global, _)| global.name.clone());
        Proof { method, tracked: Some(tracked.collect()), ..Proof::default() }
    }

    fn replay(&self, built: &Built, script: &[Act]) -> (History, bool) {
        replay::script(
            self.runner,
            &built.sliced.tracked,
            script,
            (self.run.memory_bytes / 4) as usize,
            &self.deadline,
        )
    }

    /// Builds the model, and raises its limits for as long as a run reaches one.
    pub fn settle(&self, purpose: Purpose) -> Result<(Built, Settled), String> {
        self.settle_unless(purpose, true, &mut || false)
    }

    /// Before it raises the limit of one family for the second time, it asks once whether to stop.
    fn settle_unless(
        &self,
        purpose: Purpose,
        by_names: bool,
        stops: &mut dyn FnMut() -> bool,
    ) -> Result<(Built, Settled), String> {
        let (sliced, mut stops) = (Sliced::new(self.subject, purpose), Some(stops));
        let (mut limits, mut raised) = (Limits::default(), None);
        loop {
            self.run.observer.status("building the net");
            let growing = |why: String| {
                raised.map_or(why.clone(), |family| format!("{}\n{why}", self.explain(&Gap::Limit(family))))
            };
            let model = model::build(self.subject, &sliced, &limits, self.run.memory_bytes, &self.deadline);
            let model = model.map_err(|why| growing(self.cite(&why)))?;
            let net = model.net(true);
            let failed = model.places.get_index_of(&Place::Failed).filter(|_| purpose == Purpose::Safety);
            let failed: Vec<u32> = failed.map(|place| place as u32).into_iter().collect();
            let targets: Vec<u32> =
                failed.iter().copied().chain(model.gaps.iter().map(|gap| gap.0)).collect();
            let settled = match self.reach(&model, &net, &targets, by_names) {
                Reach::Never(method) => Settled::Closed(method),
                Reach::Unknown(why) => Settled::Open(growing(why)),
                Reach::Run(place, script) => {
                    match model.gaps.iter().find(|gap| gap.0 == place).map(|gap| &gap.1) {
                        None => Settled::Fails(script),
                        Some(gap @ &Gap::Limit(family))
                            if stops.take_if(|_| limits.is_raised(family)).is_some_and(|stops| stops()) =>
                        {
                            Settled::Open(self.explain(gap))
                        }
                        Some(&Gap::Limit(family)) if limits.raise(family) => {
                            raised = Some(family);
                            continue;
                        }
                        Some(gap) => match self.reach(&model, &net, &failed, by_names) {
                            Reach::Run(_, script) => Settled::Fails(script),
                            _ => Settled::Open(self.explain(gap)),
                        },
                    }
                }
            };
            return Ok((Built { sliced, model, net }, settled));
        }
    }

    /// A model that has every run.
    fn closed(&self, purpose: Purpose) -> Result<Built, String> {
        self.closed_unless(purpose, false)
    }

    /// With `is_hasty`, names are forgotten, and each limit is raised only once.
    fn closed_unless(&self, purpose: Purpose, is_hasty: bool) -> Result<Built, String> {
        match self.settle_unless(purpose, !is_hasty, &mut || is_hasty)? {
            (built, Settled::Closed(_)) => Ok(built),
            (_, Settled::Open(why)) => Err(why),
            (_, Settled::Fails(_)) => unreachable!("only safety asks for failures"),
        }
    }

    fn reach(&self, model: &Model, net: &Net, places: &[u32], by_names: bool) -> Reach {
        let targets: Vec<Target> = places.iter().map(|&place| Target::covering(vec![(place, 1)])).collect();
        let deadline = self.deadline.within(self.deadline.remaining() * 3 / 4);
        let size = format!("{} places and {} transitions", net.places.len(), net.rules.len());
        match quod_nets::cover(net, &targets, self.run, &deadline) {
            Coverability::Safe(_) => Reach::Never(format!("a checked invariant of a net of {size}")),
            Coverability::Unknown(why) => Reach::Unknown(why),
            Coverability::Covered(_) if by_names && self.subject.has_dynamic_names() => {
                match data_net::cover(model, net, places, self.run, &deadline) {
                    Ok(data_net::Covering::Never { patterns }) => Reach::Never(format!(
                        "backward search of a data net of {size}, closed after {patterns} patterns"
                    )),
                    Ok(data_net::Covering::Run { place, firings }) => {
                        Reach::Run(place, model.script(firings.into_iter()))
                    }
                    Err(why) => Reach::Unknown(
                        self.linked_names(model).map_or(why.clone(), |cause| format!("{cause}\n{why}")),
                    ),
                }
            }
            Coverability::Covered(trace) => {
                let reached = quod_nets::check::trace(net, &targets, &trace).expect("the trace was checked");
                Reach::Run(places[reached], model.script_of_rules(trace.rules()))
            }
        }
    }

    fn linked_names(&self, model: &Model) -> Option<String> {
        let mut tokens = model.transitions.iter().flat_map(|transition| &transition.post);
        let linking =
            tokens.find(|token| token.names.len() > 1 && !matches!(model.place(token), Place::Holds(..)))?;
        let holder = model.describe(self.subject, linking.place);
        Some(format!(
            "`{holder}` links two events or buffers that are made without bound, which is undecidable in general"
        ))
    }

    fn explain(&self, gap: &Gap) -> String {
        let program = &self.subject.program;
        let suspects = |function: FunctionId, parameters_only: bool| {
            let reached = self.subject.reach([function], false);
            let own = program
                .function_ids()
                .filter(|&id| id == function || !parameters_only && reached[id.index()]);
            let variables = own.flat_map(|id| {
                let function = &program[id];
                let is_parameter = |index: usize| function.params.iter().any(|param| param.index() == index);
                let variables = function.variables.iter().enumerate();
                variables.filter(move |(index, variable)| {
                    is_parameter(*index) || variable.mutable && !parameters_only
                })
            });
            let infinite = variables.filter(|(_, variable)| !model::is_finite(program, &variable.ty));
            let names: Vec<String> =
                infinite.take(4).map(|(_, variable)| format!("`{}`", variable.name)).collect();
            if names.is_empty() { "the state".into() } else { names.join(" or ") }
        };
        let (what, span) = match *gap {
            Gap::Stuck(ref why) => return self.cite(why),
            Gap::Limit(Family::Values(global)) => {
                (format!("`{}`", program[global].name), program[global].span)
            }
            Gap::Limit(Family::Tasks(id)) => {
                (format!("{} of `{}`", suspects(id, true), program[id].name), program[id].span)
            }
            Gap::Limit(Family::States(id)) => {
                (format!("{} in `{}`", suspects(id, false), program[id].name), program[id].span)
            }
        };
        format!(
            "{}: {what} takes too many values, and may grow without end; keep it to a few",
            self.place(span)
        )
    }

    /// The feature that takes a question outside what can be decided.
    fn obstacle(&self, model: &Model) -> Option<String> {
        if let Some(function) = model.forgotten {
            let function = &self.subject.program[function];
            let beside = if self.subject.concurrent {
                "beside other threads"
            } else {
                "with events that are made without bound"
            };
            let place = self.place(function.span);
            return Some(format!(
                "{place}: `{}` recurses {beside}, which is undecidable in general",
                function.name
            ));
        }
        let features = [
            (model.has_cancels(), "with `cancel` this property is undecidable in general"),
            (
                self.subject.dynamic_buffers,
                "no method is known to decide this property when buffers are made without bound",
            ),
            (
                self.subject.dynamic_events,
                "no method is known to decide this property when events are made without bound",
            ),
        ];
        features.into_iter().find(|feature| feature.0).map(|feature| feature.1.into())
    }
}
