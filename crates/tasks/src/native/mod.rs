//! Programs in C that run an event loop. The library is a model in C over the primitives of `quod/model.h`, and is
//! linked into the program. Read `state` first, then `machine`.
//!
//! ```text
//! cfg ── machine ──┬─► search: real runs, with the library's queues and a clock ──► every counterexample
//!                  └─► prove: a core and its tokens ──► safety, bounds, and `termination`
//! ```

mod canonical;
mod code;
mod growth;
mod machine;
mod memory;
mod precision;
mod prove;
mod search;
mod shares;
mod state;
mod summary;
mod table;
mod termination;
mod trace;

use std::time::Instant;

use quod_cfg::{FunctionId, Position, Program};
use quod_report::{Finding, Run, Sources, Span, Verdict};
use rustc_hash::FxHashMap;
use serde_json::json;

use self::code::{Code, Site};
use self::machine::{Context, Fault, Mode};
use self::prove::{Graph, Limits, Obstacle};
use self::search::{Counterexample, Search, Shown};
use self::state::{LARGE, Pause, State, flag};
use crate::{Method, Property};

/// Functions with variable arguments, which C cannot read here, each with the function of a model that takes its place.
pub const STAND_INS: [(&str, &str); 3] =
    [("evbuffer_add_printf", "quod_append"), ("dprintf", "quod_print"), ("fcntl", "quod_control")];

/// A program with its models. The spans of the user's functions and instructions are lines of the user's files.
pub struct Input {
    /// The flat form.
    pub program: Program,
    /// The function of the model that calls `main`.
    pub start: FunctionId,
    /// The models' functions of [`STAND_INS`].
    pub stand_ins: [Option<FunctionId>; 3],
    /// What results are called, and where they are shown.
    pub name: String,
    /// Where the user's `main` is written.
    pub main: Span,
    /// By function.
    pub is_model: Vec<bool>,
    /// By function: a model that acts for its library, and that no other thread interrupts.
    pub is_atomic: Vec<bool>,
    /// What the instructions that take an address show of their first operands.
    pub pointees: FxHashMap<(FunctionId, Position), Pointee>,
    /// Why no verdict could be trusted.
    pub refusal: Option<String>,
}

/// What a pointer is the start of.
#[derive(Clone, Copy)]
pub enum Pointee {
    /// An array of so many bytes.
    Array(u32),
    /// One that is the first member of a structure.
    FirstArray(u32),
    /// A structure.
    Record,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Question {
    Safety,
    Bounded,
    FairTermination,
}

/// Those that can be checked of C.
pub const PROPERTIES: [Property; 3] = [Property::Safety, Property::Bounded, Property::FairTermination];

/// The work of each round, in which the search and each kind of proof get a turn.
const ROUNDS: [u64; 5] = [1 << 19, 1 << 22, 1 << 24, 1 << 26, 1 << 28];

const fn proof(has_tokens: bool, has_shares: bool, orders_timers: bool) -> Mode {
    Mode::Proof { has_tokens, has_shares, orders_timers }
}

/// The cheapest first, each with how many values a location may have before they are joined.
const PROOFS: [(Mode, usize); 6] = [
    (proof(true, false, false), 12),
    (proof(true, true, false), 12),
    (proof(false, false, false), 12),
    (proof(true, true, true), 12),
    (proof(false, false, true), 140),
    (proof(true, true, true), 140),
];

const PILING: &str = "may pile up without bound";

const ALWAYS_ASSUMED: [&str; 3] =
    ["allocation succeeds", "accesses to data stay inside their arrays", "arithmetic is defined"];

/// One finding for each of the [`PROPERTIES`] that is asked for.
pub fn analyse(
    input: &Input,
    sources: &Sources,
    properties: &[Property],
    method: Method,
    run: &Run,
) -> Vec<Finding> {
    let code = Code::new(input);
    let questions =
        PROPERTIES.into_iter().zip([Question::Safety, Question::Bounded, Question::FairTermination]);
    let questions: Vec<_> = questions.filter(|pair| properties.contains(&pair.0)).collect();
    run.observer.planned(questions.len());
    run.map(&questions, |&(property, question)| {
        let blank = Finding::new(sources, input.main, &input.name, property.name(), Verdict::Unknown);
        let (started, bytes) = (Instant::now(), (run.memory_bytes / 4) as usize / questions.len());
        let finding = match &input.refusal {
            Some(why) => blank.because(why),
            None => Case { code: &code, sources, question, blank, bytes }.decide(method, run),
        };
        let finding = Finding { seconds: started.elapsed().as_secs_f64(), ..finding };
        run.observer.found(&finding);
        finding
    })
}

struct Case<'a> {
    code: &'a Code<'a>,
    sources: &'a Sources,
    question: Question,
    blank: Finding,
    /// For one search or one graph.
    bytes: usize,
}

impl Case<'_> {
    fn decide(&self, method: Method, run: &Run) -> Finding {
        let deadline = run.deadline();
        let real = Context::new(self.code, Mode::Real, &deadline);
        let mut search = Search::new(&real, self.question);
        // A loop may repeat but for a counter that only other runs look at.
        let mut frozen = Context::new(self.code, Mode::Real, &deadline);
        frozen.is_frozen = true;
        let mut loops = Search::new(&frozen, self.question);
        let kinds = PROOFS.into_iter().filter(|(mode, _)| {
            let has_tokens = matches!(mode, Mode::Proof { has_tokens: true, .. });
            method != Method::Explore && !(has_tokens && self.question == Question::Bounded)
        });
        let mut proofs: Vec<_> =
            kinds.map(|(mode, values)| (Context::new(self.code, mode, &deadline), values)).collect();
        let mut reason = None;
        for (round, work) in ROUNDS.into_iter().enumerate() {
            run.observer.status("exploring schedules");
            if method != Method::Nets
                && let Err(found) = search.advance(work, self.bytes)
            {
                return self.refuted(&real, &found);
            }
            if self.question != Question::Safety
                && !real.precision.borrow().kept.is_empty()
                && let Err(found) = loops.advance(work.min(ROUNDS[2]) / 2, self.bytes / 4)
            {
                return self.refuted(&frozen, &found);
            }
            run.observer.status("looking for a proof");
            let mut at = 0;
            // A kind gets its first turn a round after the one before it, unless that has failed.
            while let Some((context, most_values)) = proofs.get(at).filter(|_| at <= round) {
                let limits =
                    Limits { work: (4 * work) >> at.min(2), bytes: self.bytes, most_values: *most_values };
                match self.prove(context, &limits) {
                    Ok(finding) => return finding,
                    Err(None) => at += 1,
                    Err(why) => {
                        // The most precise proof gives the best reason, unless it has only run into too many objects.
                        reason = why.filter(|why| reason.is_none() || !why.ends_with(PILING)).or(reason);
                        proofs.remove(at);
                    }
                }
            }
            let is_suspect = reason.as_ref().is_some_and(|reason| reason.starts_with("cannot rule out"));
            if deadline.expired()
                || proofs.is_empty()
                    && (search.is_exhausted()
                        || method == Method::Nets
                        || round + 2 == ROUNDS.len() && !is_suspect)
            {
                break;
            }
        }
        let crowded = proofs.first().and_then(|proof| proof.0.crowded.get());
        let most = crowded
            .map_or(String::new(), |site| format!(", most of them in the loop at {}", self.place(site)));
        let mut reasons =
            vec![reason.unwrap_or_else(|| format!("the program has too many states for a proof{most}"))];
        reasons.extend(search.lost.as_ref().map(|(site, why)| format!("{}: {why}", self.place(*site))));
        reasons.dedup();
        reasons.extend(deadline.check().err().map(|limit| limit.to_string()));
        reasons.extend(
            (search.states.len() > 1)
                .then(|| format!("no counterexample among {} states", search.states.len())),
        );
        self.blank.clone().because(reasons.join("\n"))
    }

    fn place(&self, site: Site) -> String {
        self.sources.place(self.code.instruction(site).span, self.code.input.main)
    }

    fn describe(&self, fault: &Fault) -> String {
        let function = &self.code.program[self.code.function(fault.site)].name;
        let released = fault.released.map(|site| format!("; it was released at {}", self.place(site)));
        format!(
            "{} in `{function}`, at {}{}",
            fault.message,
            self.place(fault.site),
            released.unwrap_or_default()
        )
    }

    /// Fails with no reason if more work could help.
    fn prove(&self, context: &Context, limits: &Limits) -> Result<Finding, Option<String>> {
        let mut graph =
            Graph::build(context, self.question == Question::Safety, limits).map_err(|obstacle| {
                match obstacle {
                    Obstacle::Budget => None,
                    Obstacle::Fault(fault) => Some(format!("cannot rule out that {}", self.describe(&fault))),
                    Obstacle::Lost(site, why) => Some(format!("{}: {why}", self.place(site))),
                    Obstacle::Grows(site) => {
                        Some(format!("{}: the objects that are made here {PILING}", self.place(site)))
                    }
                }
            })?;
        let mut finding = Finding { verdict: Verdict::Proved, ..self.blank.clone() };
        match self.question {
            Question::Safety => {}
            Question::Bounded => {
                let counts = |state: &State| -> i64 {
                    let counted = state.tasks.iter().filter(|task| task.flags & flag::COUNTED != 0);
                    counted
                        .filter_map(|task| state.bounds(task.count))
                        .map(|bounds| bounds.1.min(LARGE))
                        .sum()
                };
                let bound = graph.cores.states.iter().map(counts).max().unwrap_or(0);
                if bound >= LARGE - 1 {
                    return Err(Some("cannot rule out that requests or events pile up".into()));
                }
                finding.details.push(format!("at most {bound} handles, events and requests at once"));
                finding = finding.with("bound", bound);
            }
            Question::FairTermination => {
                if let Some(core) = termination::recurrent_core(&mut graph).map_err(|_| None)? {
                    let state = &graph.cores.states[core as usize];
                    return Err(Some(format!(
                        "cannot rule out that {} goes on for ever",
                        self.stuck_at(state)
                    )));
                }
            }
        }
        let (cores, tokens) = (graph.cores.states.len(), graph.tokens.states.len());
        let beside = if tokens == 0 {
            String::new()
        } else {
            format!(", each beside any number of tokens in {tokens} states")
        };
        finding.assumptions =
            context.assumptions.borrow().iter().cloned().chain(ALWAYS_ASSUMED.map(String::from)).collect();
        if self.question == Question::FairTermination {
            finding.assumptions.push("opening a file and writing to standard output or error return".into());
            let has_pool = self.code.program.find("quod_spawn").is_some();
            finding
                .assumptions
                .extend(has_pool.then(|| "queued work gets a thread, whatever other work waits".into()));
        }
        finding
            .assumptions
            .extend(graph.fault.map(|fault| format!("a run ends where {}", self.describe(&fault))));
        Ok(finding.with("method", format!("an invariant of {cores} states{beside}")))
    }

    /// Where the main thread is.
    fn stuck_at(&self, state: &State) -> String {
        let sites = state.main.frames.iter().rev().zip(0..).map(|(frame, depth)| frame.site - depth.min(1));
        let site = sites.into_iter().find(|&site| !self.code.routine(site).is_model);
        let what = if state.main.pause == Pause::Loop { "the loop" } else { "the call" };
        site.map_or("the program".into(), |site| format!("{what} at {}", self.place(site)))
    }

    fn refuted(&self, context: &Context, found: &Counterexample) -> Finding {
        let (sources, blank) = (self.sources, self.blank.clone());
        let Some([stem, round]) = trace::turns(context, found) else {
            return blank.because("a counterexample was found, but it does not replay");
        };
        let mut finding =
            Finding { verdict: Verdict::Refuted, details: trace::text(context, sources, &stem, 1), ..blank };
        finding = finding.with("trace", trace::json(context, sources, &stem));
        if let Shown::Endless(_) | Shown::Growth(..) = found.shown {
            finding.details.push(
                if round.is_empty() { "then the loop turns for ever" } else { "then again and again:" }
                    .into(),
            );
            finding.details.extend(trace::text(context, sources, &round, stem.len() + 1));
            finding = finding.with("loop", trace::json(context, sources, &round));
        }
        match &found.shown {
            Shown::Failure(fault) => {
                let span = self.code.instruction(fault.site).span;
                let (file, line) = (&sources[span.file].name, sources.line(span));
                let failure =
                    json!({"file": file, "line": line, "kind": fault.kind, "message": fault.message});
                finding.because(self.describe(fault)).with("failure", failure)
            }
            Shown::Hang => finding
                .because("the program waits for ever, unless something comes from outside")
                .with("kind", "hang"),
            Shown::Endless(_) => finding.because("a fair run goes on for ever").with("kind", "schedule"),
            Shown::Growth(_, what) => {
                finding.because(format!("each round of a loop adds {what}")).with("kind", "growth")
            }
        }
    }
}
