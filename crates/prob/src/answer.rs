//! Runs the right analysis for a question, and words its findings.

use std::time::Duration;

use quod_report::{Deadline, Diagnostic, Finding, Verdict};
use serde_json::json;

use crate::chain::{Chain, Decided};
use crate::evidence::{Evidence, MOST_DECISIONS};
use crate::figures::{Caveats, nearest, range};
use crate::measurement::{Ending, Measurement};
use crate::portfolio::Portfolio;
use crate::reading::{Figure, Reading};
use crate::replay::Script;
use crate::schedulers::{AIMS, Aim, Policy, Search};
use crate::space::{self, Solver};
use crate::state::Outcome;
use crate::{Method, Question, Scheduler};

const TIME_FOR_EXAMPLES: Duration = Duration::from_secs(5);
const CHAIN: &str = "solving the graph of states";
const TIME_FOR_PAVING: Duration = Duration::from_secs(10);

/// The methods that gave an answer, and what they imply for its figures.
#[derive(Default)]
struct Account {
    caveats: Caveats,
    methods: Vec<&'static str>,

    samples: u64,
    has_reals: bool,
}

impl Account {
    fn used(&mut self, method: &'static str, is_used: bool) {
        if is_used && !self.methods.contains(&method) {
            self.methods.push(method);
        }
    }

    fn add_solver(&mut self, solver: &Solver, question: &Question) {
        self.caveats.rounded |= solver.rounded;
        self.has_reals = question.model.is_real;
        for (method, name) in [
            (space::Method::Counting, "counting"),
            (space::Method::Enumeration, "enumeration"),
            (space::Method::Volume, "exact volume"),
        ] {
            self.used(name, solver.methods.contains(&method));
        }
        for estimator in solver.circuit.estimators() {
            self.used("paving", true);
            self.used("convolution", estimator.is_convolved);
            let sampling = if estimator.used_importance_sampling() {
                "importance sampling"
            } else {
                "stratified sampling"
            };
            self.used(sampling, estimator.looks > 0);
            self.add_samples(if estimator.looks > 0 { estimator.samples } else { 0 }, question);
        }
    }

    fn add_samples(&mut self, samples: u64, question: &Question) {
        self.samples += samples;
        self.caveats.confidence = (self.samples > 0).then_some(question.options.confidence);
    }

    fn add_measurement(&mut self, measurement: &Measurement, question: &Question) {
        if let Some(portfolio) = &measurement.portfolio {
            match portfolio.complete {
                Some(Method::Diagrams) => self.used("decision diagrams", true),
                Some(Method::Runs) => self.used("making every run", true),
                Some(Method::Network) => self.used("variable elimination", true),
                _ => self.used(CHAIN, portfolio.has_looked),
            }
            self.caveats.rounded |= portfolio.is_rounded() && !self.methods.is_empty();
            if measurement.is_from_portfolio {
                return;
            }
        }
        let best = &measurement.explorations[0];
        let is_exact = measurement.readings.values().all(|reading| reading.exact().is_some());
        measurement
            .explorations
            .iter()
            .take(if is_exact { 1 } else { 2 })
            .for_each(|e| self.add_solver(&e.walker.solver, question));
        self.used("merging equal states", best.frontier.has_merged);
        self.used("informed sampling", measurement.sampled_runs > 0 && !is_exact);
        self.add_samples(if is_exact { 0 } else { measurement.sampled_runs }, question);
    }

    fn describe(&self, finding: &mut Finding) {
        let mut line = String::from("by symbolic execution");
        self.methods.iter().for_each(|method| line.push_str(&format!(", {method}")));
        if let Some(confidence) = self.caveats.confidence {
            let percent = (1e8 * confidence + 1e-6).floor() / 1e6;
            line.push_str(&format!("; {} samples, {percent}% confidence", self.samples));
        }
        finding.details.push(line);
        finding
            .fields
            .insert("methods".into(), ["symbolic execution"].iter().chain(&self.methods).copied().collect());
        finding.fields.insert("samples".into(), json!(self.samples));
        finding.assumptions.extend(
            self.has_reals.then(|| "real arithmetic on continuous draws and all other floats".into()),
        );
    }
}

pub fn answer(question: &Question, deadline: &Deadline) -> Result<Vec<Finding>, Diagnostic> {
    if question.model.chooses {
        with_schedulers(question, deadline)
    } else {
        without_schedulers(question, deadline)
    }
}

fn entry_error(question: &Question, message: &str) -> Diagnostic {
    Diagnostic::at(question.model.span, message)
}

const ALL_REJECTED: &str = "`require` and `assume` leave no run, or only runs of probability 0";

fn allow_time_for_examples(measurement: &mut Measurement, question: &Question) {
    for exploration in &mut measurement.explorations {
        exploration.walker.solver.allowance = u64::MAX;
        exploration.walker.solver.budget.deadline = question.last_call.within(TIME_FOR_EXAMPLES);
    }
}

fn add_paving(finding: &mut Finding, question: &Question, policy: Policy) {
    let deadline = question.last_call.within(TIME_FOR_PAVING);
    if question.options.paving
        && let Some(paving) = crate::paving::paving(question, policy, &deadline)
    {
        finding.fields.insert("paving".into(), paving);
    }
}

fn loss(measurement: &Measurement) -> Option<Outcome> {
    let ended = measurement.explorations[0].ended.keys().chain(&measurement.sampled_loss);
    ended
        .chain(measurement.portfolio.as_ref().and_then(Portfolio::loss))
        .find(|outcome| matches!(outcome, Outcome::Lost(..)))
        .cloned()
}

fn without_schedulers(question: &Question, deadline: &Deadline) -> Result<Vec<Finding>, Diagnostic> {
    let prepared = Portfolio::prepare(question);
    let portfolio = prepared.as_ref().map(|prepared| Portfolio::new(question, prepared, deadline));
    let mut measurement =
        Measurement::run(question, Policy::default(), portfolio, 1.0 - question.options.confidence, deadline);
    if let Some(problem) =
        measurement.explorations.iter().find_map(|exploration| exploration.walker.solver.bad_input)
    {
        return Err(entry_error(question, problem));
    } else if measurement.accepted.high.is_zero()
        && (measurement.sampled_runs == 0 || measurement.is_from_portfolio)
    {
        return Err(entry_error(question, ALL_REJECTED));
    }
    let mut account = Account::default();
    account.add_measurement(&measurement, question);
    let evidence = Evidence::new(question, account.caveats);
    let figures = [
        ("failure", Figure::Failure, Figure::EverFailure),
        ("success", Figure::Success, Figure::EverSuccess),
        ("grey", Figure::Grey, Figure::Grey),
    ];
    let [mut failure, mut success, grey] = figures.map(|(property, within, ever)| {
        finding(&evidence, property, &measurement.readings[&within], &measurement.readings[&ever])
    });
    let ever = measurement.readings[&Figure::EverFailure].clone();
    account.describe(&mut failure);
    allow_time_for_examples(&mut measurement, question);
    let has_example = evidence.add_failures(&mut failure, &mut measurement);
    evidence.add_paths(&mut failure, &mut measurement);
    add_paving(&mut failure, question, Policy::default());
    if question.options.distribution {
        evidence.add_distribution(&mut success, &measurement);
    }
    let shortfall = shortfall(&evidence, measurement.ending, loss(&measurement));
    Ok(vec![judged(failure, &evidence, Some((&ever, has_example)), shortfall), success, grey])
}

fn with_schedulers(question: &Question, deadline: &Deadline) -> Result<Vec<Finding>, Diagnostic> {
    let risk = 1.0 - question.options.confidence;
    let options = question.options;
    let is_plain = options.scheduler == Scheduler::Tree && options.unroll.is_none() && options.paths == 0;
    let prepared = Portfolio::prepare(question).filter(|_| is_plain);
    let (mut chain, mut decided) =
        (prepared.as_ref().map(|it| Portfolio::new(question, it, deadline).chain), None);
    let rival = |effort: u64| {
        let Some(graph) = &mut chain else { return false };
        // A graph in which paths meet is far smaller than the tree.
        graph.explore(effort);
        while (graph.is_merging() || !question.allows(Method::Paths))
            && graph.can_grow()
            && graph.is_plain()
            && !deadline.expired()
        {
            graph.explore(effort);
        }
        decided =
            graph.is_closed().then(|| graph.decide(options.precision, options.at_most.as_ref())).flatten();
        chain.take_if(|graph| decided.is_none() && !(graph.can_grow() && graph.is_plain()));
        decided.is_some()
    };
    let search =
        Search::run(question, risk / 2.0, &deadline.within(deadline.remaining().mul_f64(0.7)), rival);
    if let Some((mut chain, decided)) = chain.zip(decided) {
        return AIMS
            .into_iter()
            .map(|aim| by_the_state(question, &mut chain, &decided[aim as usize], aim, deadline))
            .collect();
    }
    if let Some(problem) = search.walker.solver.bad_input {
        return Err(entry_error(question, problem));
    }
    let optima = search.optima.as_ref().ok_or_else(|| entry_error(question, ALL_REJECTED))?;
    let findings = AIMS.map(|aim| {
        let share = if aim == Aim::Least { deadline.remaining() / 2 } else { deadline.remaining() };
        let mut replay =
            Measurement::run(question, search.policy(aim), None, risk / 2.0, &deadline.within(share));
        let mut account = Account::default();
        account.used("backward induction", true);
        account.add_solver(&search.walker.solver, question);
        account.add_measurement(&replay, question);
        let evidence = Evidence::new(question, account.caveats);
        let optimum = &optima[aim as usize];
        let (mut within, mut ever) = (optimum.within.clone(), optimum.ever.clone());
        let replayed = replay.readings[&Figure::Failure].clone();
        let agrees = replayed.low <= within.high && within.low <= replayed.high;
        // No scheduler beats the optimum, so the one that was replayed bounds it from one side.
        for (reading, replayed) in
            [(&mut within, &replayed), (&mut ever, &replay.readings[&Figure::EverFailure])]
        {
            let (low, high) = (reading.low.clone(), reading.high.clone());
            *reading = match aim {
                _ if !agrees || replay.accepted.low.is_zero() => continue,
                Aim::Least => Reading::new(low, high.min(replayed.high.clone()), replayed.estimate),
                Aim::Greatest => Reading::new(low.max(replayed.low.clone()), high, replayed.estimate),
            };
        }
        let property = if aim == Aim::Least { "failure-min" } else { "failure-max" };
        let mut found = finding(&evidence, property, &within, &ever);
        account.describe(&mut found);
        evidence.add_scheduler(
            &mut found,
            search.policy(aim),
            question.options.scheduler == Scheduler::Linear,
        );
        found
            .details
            .push(format!("replayed, it fails with probability {}", account.caveats.text(&replayed)));
        found.fields.insert("replayed".into(), account.caveats.fields(&replayed, &replayed).into());
        allow_time_for_examples(&mut replay, question);
        let has_example = evidence.add_failures(&mut found, &mut replay);
        evidence.add_paths(&mut found, &mut replay);
        add_paving(&mut found, question, search.policy(aim));
        if question.options.distribution {
            evidence.add_distribution(&mut found, &replay);
        }
        let is_precise = within.is_precise(question.options.precision, 0.0)
            || aim == Aim::Least && question.options.at_most.is_some();
        let shortfall =
            shortfall(&evidence, if is_precise { Ending::Done } else { search.ending }, search.loss.clone());
        match agrees || replay.accepted.low.is_zero() {
            true => {
                judged(found, &evidence, (aim == Aim::Greatest).then_some((&ever, has_example)), shortfall)
            }
            false => question.finding(property, Verdict::Unknown).because(DISAGREEMENT),
        }
    });
    Ok(findings.into())
}

const DISAGREEMENT: &str =
    "the scheduler's replay disagrees with the search; try another --seed, and report this if it stays";

/// The finding for one aim of a decision process. The scheduler is replayed by sending mass through the chain that it leaves.
fn by_the_state(
    question: &Question,
    chain: &mut Chain,
    decided: &Decided,
    aim: Aim,
    deadline: &Deadline,
) -> Result<Finding, Diagnostic> {
    let property = if aim == Aim::Least { "failure-min" } else { "failure-max" };
    let Some(ledger) = chain.replay(decided, question.options.precision) else {
        return Ok(question.finding(property, Verdict::Unknown).because(deadline.cause().to_string()));
    };
    let (accepted, readings) = (ledger.accepted(), ledger.readings());
    if accepted.low.is_zero() {
        return Err(entry_error(question, ALL_REJECTED));
    }
    let (low, high, replayed) =
        (&decided.low / accepted.high, &decided.high / accepted.low, &readings[&Figure::Failure]);
    if replayed.low > high || low > replayed.high {
        return Ok(question.finding(property, Verdict::Unknown).because(DISAGREEMENT));
    }
    // No scheduler beats the optimum, so the one that was replayed bounds it from one side.
    let reading = match aim {
        Aim::Least => Reading::new(low, high.min(replayed.high.clone()), replayed.estimate),
        Aim::Greatest => Reading::new(low.max(replayed.low.clone()), high, replayed.estimate),
    };
    let mut account = Account::default();
    account.caveats.rounded = chain.is_rounded();
    account.used(CHAIN, true);
    account.used(if decided.low == decided.high { "policy iteration" } else { "interval iteration" }, true);
    let evidence = Evidence::new(question, account.caveats);
    let mut found = finding(&evidence, property, &reading, &reading);
    account.describe(&mut found);
    let (size, rules) = chain.rules(MOST_DECISIONS);
    evidence.add_rules(&mut found, size, &rules);
    found.details.push(format!("replayed, it fails with probability {}", account.caveats.text(replayed)));
    found.fields.insert("replayed".into(), account.caveats.fields(replayed, replayed).into());
    let for_examples = question.last_call.within(TIME_FOR_EXAMPLES);
    let has_example = evidence.add_lines(&mut found, &readings, |outcome| {
        evidence.confirmed(
            Script { args: vec![], steps: chain.example(outcome, &for_examples)? },
            outcome,
            &for_examples,
        )
    });
    let is_precise = reading.is_precise(question.options.precision, 0.0)
        || aim == Aim::Least && question.options.at_most.is_some();
    let ending = if is_precise { Ending::Done } else { Ending::Expired(deadline.cause()) };
    Ok(judged(
        found,
        &evidence,
        (aim == Aim::Greatest).then_some((&reading, has_example)),
        shortfall(&evidence, ending, None),
    ))
}

fn finding(evidence: &Evidence, property: &str, within: &Reading, ever: &Reading) -> Finding {
    let caveats = evidence.caveats;
    let mut finding = evidence
        .question
        .finding(property, Verdict::Measured)
        .summarised(format!("{property} {}", caveats.text(within)));
    finding.fields = caveats.fields(within, ever);
    if evidence.question.options.unroll.is_some() && (&within.low, &within.high) != (&ever.low, &ever.high) {
        finding.details.push(format!("with no bound it lies in {}", range(ever)));
        finding.fields.insert("within_bound".into(), caveats.fields(within, within).into());
    }
    finding
}

/// Why the answer is less precise than was asked.
fn shortfall(evidence: &Evidence, ending: Ending, loss: Option<Outcome>) -> Option<String> {
    Some(match (ending, loss) {
        (Ending::Done, _) => return None,
        (_, Some(Outcome::Lost(span, why))) => {
            format!("some runs cannot be followed past {}: {why}", evidence.place(span))
        }
        (Ending::Expired(cause), _) => cause.to_string(),
        (Ending::Memory, _) => {
            "there are more paths than fit in memory; try --unroll or --scheduler linear".into()
        }
        (Ending::Stuck, _) if !evidence.question.allows(Method::Paths) => {
            "that --method cannot answer this".into()
        }
        (Ending::Stuck, _) => "the interval cannot be narrowed further".into(),
    })
}

/// Gives the verdict. `limited` is the figure that `--at-most` is about, and whether a failure was replayed.
fn judged(
    mut finding: Finding,
    evidence: &Evidence,
    limited: Option<(&Reading, bool)>,
    shortfall: Option<String>,
) -> Finding {
    if evidence.is_contradicted.get() {
        let reason = "a run that was taken to fail ends well in the interpreter, perhaps since nothing uses an undefined value";
        return Finding { verdict: Verdict::Unknown, ..finding }.because(reason);
    }
    let (Some(limit), Some((reading, has_example))) = (&evidence.question.options.at_most, limited) else {
        return Finding {
            verdict: if shortfall.is_some() { Verdict::Unknown } else { Verdict::Measured },
            reason: shortfall,
            ..finding
        };
    };
    // The interpreter rounds, so it cannot confirm or deny a failure of the reals.
    let (shown, is_confirmed) = (nearest(limit), has_example || evidence.question.model.is_real);
    let (verdict, relation, reason) = match () {
        () if reading.high <= *limit => (Verdict::Proved, "at most", None),
        () if reading.low > *limit && is_confirmed => (Verdict::Refuted, "above", None),
        () if reading.low > *limit => {
            (Verdict::Unknown, "above", Some("no failing input could be replayed".into()))
        }
        () => (
            Verdict::Unknown,
            "not known to be at most",
            shortfall.or(Some("the limit lies within the interval".into())),
        ),
    };
    let confidence = evidence.caveats.confidence_of(reading);
    finding
        .assumptions
        .extend((confidence < 1.0).then(|| format!("typical samples (confidence {confidence})")));
    if verdict == Verdict::Refuted && !has_example {
        finding.details.push("no example was found that also fails in floating point".into());
    }
    let summary = finding.summary.take().map(|summary| format!("{summary}, {relation} {shown}"));
    Finding { verdict, reason, summary, ..finding.with("at_most", limit.to_string()) }
}
