//! Runs an example on the interpreter, which shares no code with symbolic execution.

use quod_cfg::Way;
use quod_cfg::machine::{Machine, Observation, Settings, Stop, Thread, World};
use quod_ir::{Effect, FunctionId, Type, Value, show_call_with, show_typed, type_of_effect};
use quod_report::{Deadline, Span};

use crate::model::Model;
use crate::state::Outcome;

const FUEL: u64 = 50_000_000;
const FUEL_BETWEEN_CHECKS: u64 = 2000;
const MOST_RECORDED: usize = 1000;

#[derive(Clone, Default)]
pub struct Script {
    /// If there are none, the steps have them, after those of the initialisers.
    pub args: Vec<Value>,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub enum Step {
    Drawn(Value),
    Picked(usize),
    Switched(usize, Option<usize>),
}

impl Step {
    pub fn drawn(self) -> Option<Value> {
        if let Step::Drawn(value) = self { Some(value) } else { None }
    }
}

impl Script {
    /// With floats cut to some significant digits, which makes an example easier to read if it still fails.
    pub fn rounded(&self, digits: usize) -> Script {
        let round = |value: &Value| {
            let rounded = value.as_float().and_then(|float| format!("{float:.*e}", digits - 1).parse().ok());
            rounded.map_or_else(|| value.clone(), Value::float)
        };
        let step = |step: &Step| {
            if let Step::Drawn(value) = step { Step::Drawn(round(value)) } else { step.clone() }
        };
        Script { args: self.args.iter().map(round).collect(), steps: self.steps.iter().map(step).collect() }
    }
}

/// A run that the interpreter has seen fail.
pub struct Example {
    pub call: String,
    /// What each draw or choice gave, and each task that was started.
    pub draws: Vec<(Span, String)>,
    pub ways: Vec<(Span, Way)>,
    /// What went wrong, if the interpreter says more than the outcome does.
    pub message: Option<String>,
}

#[derive(Default)]
struct Buffer {
    /// Each task with the events that it waits for.
    pending: Vec<(FunctionId, Vec<Value>, Vec<Value>)>,
    paused: Option<(Thread, Option<Stop>)>,
}

struct Replay<'a> {
    model: &'a Model<'a>,
    machine: &'a Machine,
    world: World,
    steps: std::vec::IntoIter<Step>,
    buffers: Vec<Buffer>,
    current: usize,
    fired: Vec<bool>,
    fuel: u64,
    deadline: &'a Deadline,
    example: Example,
}

/// `None` unless the run fails just as `outcome` says.
pub fn replay(
    model: &Model,
    machine: &Machine,
    script: Script,
    outcome: &Outcome,
    deadline: &Deadline,
) -> Option<Example> {
    let example = Example { call: String::new(), draws: vec![], ways: vec![], message: None };
    let (world, steps) = (World::new(machine), script.steps.into_iter());
    let mut replay = Replay {
        model,
        machine,
        world,
        steps,
        buffers: vec![Buffer::default()],
        current: 0,
        fired: vec![],
        fuel: FUEL,
        deadline,
        example,
    };
    let mut ending = None;
    for &global in &model.globals {
        if ending.is_none() && replay.world.globals[global.index()].is_none() {
            let initialiser = model.tree()[global].initialiser;
            if model.tree()[initialiser].kind == quod_ir::FunctionKind::Start {
                replay.world.globals[global.index()] = Some(Value::Unit);
            }
            match replay.run(initialiser, vec![], false)? {
                Ok(value) => replay.world.globals[global.index()] = Some(value),
                Err(failure) => ending = Some(failure),
            }
        }
    }
    let mut args = script.args;
    let missing = if ending.is_none() { model.shape_counts.parameters.len() - args.len() } else { 0 };
    args.extend((0..missing).map(|_| replay.steps.next()?.drawn()).collect::<Option<Vec<_>>>()?);
    for sequence in &model.sequences {
        let draws: &mut dyn Iterator<Item = Value> = &mut replay.steps.by_ref().map_while(Step::drawn);
        let value = sequence.replayed(ending.is_none().then_some(draws), &mut replay.world.arrays)?;
        args.insert(sequence.position.min(args.len()), value);
    }
    replay.example.call = show_call_with(model.tree(), &replay.world.arrays, model.entry, &args);
    let ending = ending.or_else(|| replay.run(model.entry, args, model.has_tasks)?.err())?;
    (ending == *outcome).then_some(replay.example)
}

impl Replay<'_> {
    fn start(&self, function: FunctionId, args: Vec<Value>) -> Thread {
        Thread::start(self.machine, Settings { observe: true, ..Settings::default() }, function, args)
    }

    /// `None` once the fuel or the time is up.
    fn next_stop(&mut self, thread: &mut Thread) -> Option<Stop> {
        loop {
            self.deadline.check().ok()?;
            let mut left = FUEL_BETWEEN_CHECKS;
            let stop = thread.run(self.machine, &mut self.world, &mut left);
            self.fuel = self.fuel.checked_sub(FUEL_BETWEEN_CHECKS - left)?;
            if !matches!(stop, Stop::OutOfFuel) {
                return Some(stop);
            }
        }
    }

    /// The result or the failure. `None` if the script does not fit the run.
    fn run(
        &mut self,
        function: FunctionId,
        args: Vec<Value>,
        switches: bool,
    ) -> Option<Result<Value, Outcome>> {
        let (mut thread, mut granted, mut atomics, mut is_first) =
            (self.start(function, args), None, 0, true);
        loop {
            let is_granted = granted.is_some();
            let stop = granted.take().or_else(|| self.next_stop(&mut thread))?;
            let is_shared = matches!(
                stop,
                Stop::Seen(
                    Observation::WillRead(_) | Observation::WillWrite(..) | Observation::AtomicBegin,
                    _
                ) | Stop::Effect(Effect::Post(_) | Effect::Cancel(_) | Effect::Sync, ..)
            );
            let has_ended = matches!(stop, Stop::Returned(..));
            if switches && (has_ended || is_shared && !is_granted && atomics == 0) {
                self.buffers[self.current].paused = (!has_ended).then_some((thread, Some(stop)));
                ((thread, granted), is_first) = (self.switch()?, false);
                continue;
            }
            match stop {
                Stop::Returned(value, _) => return Some(Ok(value)),
                Stop::Failed(failure)
                    if is_first
                        && function == self.model.entry
                        && failure.phase == quod_cfg::machine::Phase::Precondition =>
                {
                    return None;
                }
                Stop::Failed(failure) => return Some(Err(Outcome::failure(failure.span, failure.kind))),
                Stop::Effect(effect, args, span) => thread.resume(self.effect(effect, args, span)?),
                Stop::Seen(Observation::AtomicBegin, _) => atomics += 1,
                Stop::Seen(Observation::AtomicEnd, _) => atomics -= 1,
                Stop::Seen(Observation::Took(way), span) if self.example.ways.len() < MOST_RECORDED => {
                    self.example.ways.push((span, way));
                }
                Stop::Seen(..) => {}
                _ => return None,
            }
        }
    }

    fn note(&mut self, span: Span, text: String) {
        if self.example.draws.len() < MOST_RECORDED {
            self.example.draws.push((span, text));
        }
    }

    fn switch(&mut self) -> Option<(Thread, Option<Stop>)> {
        let Step::Switched(buffer, task) = self.steps.next()? else { return None };
        self.current = buffer;
        let buffer = self.buffers.get_mut(buffer)?;
        let Some(task) = task else { return buffer.paused.take() };
        let (function, args, events) =
            (task < buffer.pending.len() && buffer.paused.is_none()).then(|| buffer.pending.remove(task))?;
        let is_ready = events.is_empty()
            || events.iter().any(|event| matches!(event, Value::Name(name) if self.fired[*name as usize]));
        self.note(
            self.model.tree()[function].span,
            format!("start {}", show_call_with(self.model.tree(), &self.world.arrays, function, &args)),
        );
        is_ready.then(|| (self.start(function, args), None))
    }

    fn effect(&mut self, effect: Effect, mut args: Vec<Value>, span: Span) -> Option<Value> {
        let name = |value: &Value| if let Value::Name(name) = value { Some(*name as usize) } else { None };
        match effect {
            Effect::Assume => return args[0].is_true().then_some(Value::Unit),
            Effect::NewBuffer => {
                self.buffers.push(Buffer::default());
                return Some(Value::Name(self.buffers.len() as u64 - 1));
            }
            Effect::NewEvent => {
                self.fired.push(false);
                return Some(Value::Name(self.fired.len() as u64 - 1));
            }
            Effect::CurrentBuffer => return Some(Value::Name(self.current as u64)),
            Effect::Sync => self.fired[name(&args[0])?] = true,
            Effect::Post(task) => {
                let mut places = args.split_off(self.model.tree()[task].params.len());
                let buffer = name(&places.remove(0))?;
                self.buffers[buffer].pending.push((task, args, places));
            }
            Effect::Cancel(task) => {
                let buffer = name(&args.pop()?)?;
                self.buffers[buffer]
                    .pending
                    .retain(|(function, theirs, _)| (*function, theirs) != (task, &args));
            }
            _ => {
                let value = match self.steps.next()? {
                    Step::Picked(index)
                        if effect == Effect::OneOf && args.get(2 * index)?.as_int()? > &0.into() =>
                    {
                        args.swap_remove(2 * index + 1)
                    }
                    Step::Drawn(value) if is_possible(effect, &args, &value) => value,
                    _ => return None,
                };
                if self.example.draws.len() < MOST_RECORDED {
                    let needs_type = matches!(value, Value::Float(_) | Value::Array(_));
                    let ty = if needs_type { type_of_effect(self.model.tree(), span) } else { &Type::Unit };
                    self.note(span, show_typed(self.model.tree(), &self.world.arrays, &value, ty));
                }
                return Some(value);
            }
        }
        Some(Value::Unit)
    }
}

fn is_possible(effect: Effect, args: &[Value], value: &Value) -> bool {
    let between = |low: &Value, high: &Value| match value.as_int() {
        Some(_) => (low.as_int()..=high.as_int()).contains(&value.as_int()),
        None => (low.as_float()..=high.as_float()).contains(&value.as_float()),
    };
    match effect {
        Effect::UniformInt | Effect::NondetInt | Effect::Uniform => between(&args[0], &args[1]),
        Effect::TruncatedNormal => between(&args[2], &args[3]),
        Effect::Exponential => value.as_float() >= Some(0.0),
        Effect::Flip => args[0].as_float() != Some(if value.is_true() { 0.0 } else { 1.0 }),
        _ => effect != Effect::OneOf,
    }
}
