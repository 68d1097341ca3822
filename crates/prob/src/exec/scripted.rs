//! Runs an example on the reals. The interpreter rounds, so an example that it sees fail may not fail here.

use fastrand::Rng;
use quod_count::sampled::Comparison::{self, AtMost, Equal, Less};
use quod_ir::Effect;
use quod_math::Rational;
use quod_report::Deadline;

use super::draws::whole;
use super::{Executor, Mode, Pause, Results, Step};
use crate::model::Model;
use crate::replay::{self, Script};
use crate::sampling::PRECISIONS;
use crate::state::{Outcome, State};
use crate::value::Value;

const FUEL: i64 = 50_000_000;
const MISFIT: &str = "the example does not fit the run";

/// Whether the run fails just as `outcome` says, if each float of the script is the decimal that is shown for it.
pub fn fails_in_the_reals(model: &Model, script: &Script, outcome: &Outcome, deadline: &Deadline) -> bool {
    // The quickest precision makes its own draws.
    let mut endings = PRECISIONS[1..].iter().map(|&(precision, cost)| {
        let (mut script, mut state, mut fuel) = (script.clone(), State::initial(model), FUEL / cost as i64);
        script.steps.reverse();
        let mode = Mode::Sampled {
            random: &mut Rng::with_seed(0),
            records: false,
            precision,
            script: Some(&mut script),
        };
        let (results, spawned) = (&Results::Ignored, &mut vec![]);
        let mut executor = Executor { model, results, mode, state: &mut state, spawned, deadline };
        loop {
            match executor.run(&mut fuel) {
                Pause::Ended(ending) => return Some(ending),
                Pause::Accepted | Pause::Observed(..) => {}
                _ => return None,
            }
        }
    });
    endings.find(|ending| !ending.as_ref().is_some_and(Outcome::is_too_close)).flatten().as_ref()
        == Some(outcome)
}

fn as_shown(value: &quod_ir::Value) -> Value {
    match value {
        quod_ir::Value::Bool(value) => Value::Bool(*value),
        quod_ir::Value::Int(value) => Value::int(value.clone()),
        quod_ir::Value::Float(float) => {
            Rational::from_str_decimal(&float.0.to_string()).map_or(Value::float(float.0), Value::decimal)
        }
        quod_ir::Value::Object(object) => {
            Value::object(object.tag, object.fields.iter().map(as_shown).collect())
        }
        _ => Value::Unit,
    }
}

/// Each of these gives `None` unless the run has a script.
impl Executor<'_> {
    fn script(&mut self) -> Option<&mut Script> {
        if let Mode::Sampled { script, .. } = &mut self.mode { script.as_deref_mut() } else { None }
    }

    fn next_step<T>(&mut self, read: impl FnOnce(replay::Step) -> Option<T>) -> Step<Option<T>> {
        let step = self.script().map(|script| script.steps.pop().and_then(read));
        step.map(|step| step.ok_or_else(|| self.lost(MISFIT))).transpose()
    }

    pub(super) fn fits(&self, condition: bool) -> Step {
        if condition { Ok(()) } else { Err(self.lost(MISFIT)) }
    }

    pub(super) fn scripted_arguments(&mut self) -> Option<Vec<Value>> {
        Some(self.script()?.args.iter().map(as_shown).collect())
    }

    pub(super) fn scripted_pick(&mut self) -> Step<Option<usize>> {
        self.next_step(|step| if let replay::Step::Picked(index) = step { Some(index) } else { None })
    }

    pub(super) fn scripted_switch(&mut self) -> Step<Option<(usize, Option<usize>)>> {
        self.next_step(
            |step| if let replay::Step::Switched(to, task) = step { Some((to, task)) } else { None },
        )
    }

    pub(super) fn scripted_draw(&mut self, effect: Effect, args: &[Value]) -> Step<Option<Value>> {
        use Effect::*;
        if !matches!(
            effect,
            Nondet | NondetInt | UniformInt | Flip | Uniform | Normal | TruncatedNormal | Exponential
        ) {
            return Ok(None);
        }
        let read = |step| if let replay::Step::Drawn(value) = step { Some(as_shown(&value)) } else { None };
        let Some(drawn) = self.next_step(read)? else { return Ok(None) };
        let is_of_its_type = match effect {
            Nondet | Flip => matches!(drawn, Value::Bool(_)),
            NondetInt | UniformInt => drawn.is_integer(),
            _ => matches!(drawn, Value::Decimal(_)),
        };
        self.fits(is_of_its_type)?;
        let (zero, one) = (&whole(0), &whole(1));
        let conditions: &[(&Value, Comparison, &Value)] = match effect {
            NondetInt | UniformInt | Uniform => &[(&args[0], AtMost, &drawn), (&drawn, AtMost, &args[1])],
            TruncatedNormal => {
                &[(zero, Less, &args[1]), (&args[2], AtMost, &drawn), (&drawn, AtMost, &args[3])]
            }
            Normal if self.compare_floats(zero, Equal, &args[1])? => &[(&args[0], Equal, &drawn)],
            Normal => &[(zero, Less, &args[1])],
            Exponential => &[(zero, Less, &args[0]), (zero, AtMost, &drawn)],
            Flip if drawn.is_true() => &[(zero, Less, &args[0]), (&args[0], AtMost, one)],
            Flip => &[(zero, AtMost, &args[0]), (&args[0], Less, one)],
            _ => &[],
        };
        conditions.iter().try_for_each(|&(a, comparison, b)| self.expect(a, comparison, b, MISFIT))?;
        Ok(Some(drawn))
    }
}
