//! Matches.

use quod_ir::{Case, Charge, Comparison, Pattern, Type};

use super::values::Value;
use super::{Explored, Explorer, Outcomes, State, unsupported};

/// The states in which a pattern matches, and those in which it does not.
#[derive(Default)]
struct Ways {
    hits: Vec<State>,
    misses: Vec<State>,
}

impl<'p> Explorer<'_, 'p> {
    pub(super) fn matching(
        &mut self,
        mut state: State,
        value: Value,
        ty: &Type,
        cases: &'p [Case],
    ) -> Explored<Outcomes> {
        self.pay(&mut state, Charge::Match);
        let value = self.known(&mut state, &value, ty);
        let (mut outcomes, mut waiting) = (vec![], vec![state]);
        for case in cases {
            let mut ways = Ways::default();
            for state in waiting {
                self.pattern(state, &value, ty, &case.pattern, &mut ways)?;
            }
            for state in ways.hits {
                let guarded = match &case.guard {
                    Some(guard) => self.branch(state, guard)?,
                    None => vec![(state, true)],
                };
                for (state, holds) in guarded {
                    if holds {
                        outcomes.extend(self.evaluate(state, &case.body)?)
                    } else {
                        ways.misses.push(state)
                    }
                }
            }
            waiting = ways.misses;
            if waiting.len() > super::MOST_PATHS {
                return Err(crate::Unknown::TooLarge);
            }
        }
        waiting.iter().for_each(|state| self.stop(state));
        Ok(outcomes)
    }

    fn pattern(
        &mut self,
        mut state: State,
        value: &Value,
        ty: &Type,
        pattern: &Pattern,
        ways: &mut Ways,
    ) -> Explored<()> {
        let (program, span) = (self.program, self.function().span);
        match pattern {
            Pattern::Any => ways.hits.push(state),
            Pattern::Bind(var, inner) => {
                state.variables[var.index()] = value.clone();
                self.pattern(state, value, ty, inner, ways)?;
            }
            Pattern::Literal(literal) => {
                self.pay(&mut state, Charge::PatternTest);
                for (state, holds) in
                    self.compare(state, Comparison::Equal, [value, &Value::of(literal)], ty, span)
                {
                    if holds { ways.hits.push(state) } else { ways.misses.push(state) }
                }
            }
            Pattern::Either(choices) => {
                let mut waiting = vec![state];
                for choice in choices {
                    let mut inner = Ways::default();
                    waiting
                        .into_iter()
                        .try_for_each(|state| self.pattern(state, value, ty, choice, &mut inner))?;
                    ways.hits.append(&mut inner.hits);
                    waiting = inner.misses;
                }
                ways.misses.append(&mut waiting);
            }
            &Pattern::Constructor(ctor, ref parts) => {
                if program[program[ctor].data].constructors.len() > 1 {
                    self.pay(&mut state, Charge::PatternTest);
                }
                let value = self.known(&mut state, value, ty);
                ways.misses.extend(self.exclude(state.clone(), &value, ctor));
                let Some((state, fields)) = self.open(state, &value, ctor) else { return Ok(()) };
                let mut matched = vec![state];
                for (at, part) in parts.iter().enumerate().filter(|part| !matches!(part.1, Pattern::Any)) {
                    let mut inner = Ways::default();
                    for mut state in matched {
                        self.pay(&mut state, Charge::Field);
                        self.pattern(state, &fields[at], &program[ctor].fields[at].ty, part, &mut inner)?;
                    }
                    ways.misses.append(&mut inner.misses);
                    matched = inner.hits;
                }
                ways.hits.append(&mut matched);
            }
            Pattern::Closure(..) => return unsupported(span, "a match on a closure"),
        }
        Ok(())
    }
}
