//! The Petri net of a model. It forgets dynamic names, so it has more runs if there are any.

use std::collections::BTreeMap;

use quod_nets::{Initial, Move, Net, Rule, bag};

use rustc_hash::FxHashMap;

use super::{Cell, Kind, Model, Place};
use crate::names::{self, Call, Name, Named, Token};
use crate::subject::Subject;

impl Model {
    pub fn place(&self, token: &Token) -> &Place {
        &self.places[token.place as usize]
    }

    /// The tokens without their names. Those that only say something of a name go too.
    pub fn project(&self, tokens: &[Token]) -> quod_nets::Bag {
        let counts = |token: &&Token| !matches!(self.place(token), Place::Fired(name) | Place::Idle(name) if names::is_dynamic(*name));
        bag(tokens.iter().filter(counts).map(|token| (token.place, 1)))
    }

    /// The places of each call, whatever its tasks wait for.
    pub fn places_by_call(&self) -> FxHashMap<&Call, Vec<u32>> {
        let mut by_call: FxHashMap<&Call, Vec<u32>> = FxHashMap::default();
        for (index, place) in (0..).zip(&self.places) {
            if let Place::Pending(task) = place {
                by_call.entry(&task.call).or_default().push(index);
            }
        }
        by_call
    }

    pub fn symbols(&self) -> impl Iterator<Item = u32> {
        (0..)
            .zip(&self.places)
            .filter(|(_, place)| matches!(place, Place::Symbol(..)))
            .map(|(index, _)| index)
    }

    /// Its places and rules have the model's numbers. With `lazy`, symbols need not be expanded before a call returns.
    pub fn net(&self, lazy: bool) -> Net {
        let mut net = Net::default();
        (0..self.places.len()).for_each(|index| _ = net.add_place(format!("p{index}"), Initial::exactly(0)));
        self.initial.iter().for_each(|&place| net.initial[place as usize] = Initial::exactly(1));
        net.hints = self.one_token_sets();
        let by_call = self.places_by_call();
        // A post that a symbol still owes must not outlive a later cancel.
        let dropped: Vec<u32> = if lazy && self.has_cancels() { self.symbols().collect() } else { vec![] };
        for (index, transition) in self.transitions.iter().enumerate() {
            // A cancel of a call with names spares the tasks with other names, so here it spares all.
            let nameless = transition.cancels.iter().filter(|call| (*call).clone().normalise().is_empty());
            let mut emptied: Vec<u32> =
                nameless.filter_map(|call| by_call.get(call)).flatten().copied().collect();
            emptied.extend(if transition.kind == Kind::Return { &dropped[..] } else { &[] });
            emptied.sort_unstable();
            emptied.dedup();
            let rule = Rule::new(
                format!("r{}", index + 1),
                self.project(&transition.pre),
                self.project(&transition.post),
            );
            net.rules.push(Rule { moves: emptied.into_iter().map(Move::reset).collect(), ..rule });
        }
        net
    }

    /// A cell has one value, and a fixed buffer has one thread.
    fn one_token_sets(&self) -> Vec<Vec<u32>> {
        let mut sets: BTreeMap<Result<Cell, Name>, Vec<u32>> = BTreeMap::new();
        for (index, place) in (0..).zip(&self.places) {
            let owner = match place {
                Place::Holds(cell, _) => Some(Ok(*cell)),
                Place::Idle(buffer) => Some(Err(*buffer)),
                _ => place.busy_buffer().map(Err),
            };
            owner.into_iter().for_each(|owner| sets.entry(owner).or_default().push(index));
        }
        sets.into_values().collect()
    }

    /// How many resets of symbols the lazy net has: each return has one for each.
    pub fn symbol_resets(&self) -> u64 {
        let returns = self.transitions.iter().filter(|transition| transition.kind == Kind::Return).count();
        if self.has_cancels() { returns as u64 * self.symbols().count() as u64 } else { 0 }
    }

    pub fn has_cancels(&self) -> bool {
        self.transitions.iter().any(|transition| !transition.cancels.is_empty())
    }

    pub fn describe(&self, subject: &Subject, index: u32) -> String {
        let of = |what: &str, buffer: &u64| match *buffer {
            names::MAIN_BUFFER => what.to_owned(),
            _ => format!("{} {what}", subject.show_name(*buffer)),
        };
        match &self.places[index as usize] {
            Place::Holds(Cell::Global(global), value) => {
                format!(
                    "{} is {}",
                    subject.program[*global].name,
                    subject.show_value(value, &subject.program[*global].ty)
                )
            }
            Place::Holds(Cell::Event(event), fired) => format!(
                "{} {}",
                subject.show_name(*event),
                if fired.is_true() { "fired" } else { "not fired" }
            ),
            Place::Holds(Cell::Head(queue) | Cell::Tail(queue), _) | Place::Follows(queue, ..) => {
                of(&format!("order {index}"), queue)
            }
            Place::Pending(task) => subject.show_task(task),
            Place::Fired(_) => "an event fired".into(),
            Place::Idle(buffer) => of("idle", buffer),
            Place::Running(control) => {
                of(&format!("in {} at {index}", subject.program[control.function].name), &control.buffer)
            }
            Place::Calling(buffer, _) => of(&format!("in call {index}"), buffer),
            Place::Over(buffer) => of("over", buffer),
            Place::Diverging { buffer, .. } => of("diverging", buffer),
            Place::Symbol(..) => format!("posts of call {index}"),
            Place::Unlocked => "outside atomic".into(),
            Place::Failed => "failed".into(),
            Place::Stuck(_) => format!("not followed {index}"),
        }
    }
}
