//! Where in the space of its inputs a program fails, for a picture. Paths are followed without merging, so that
//! each keeps all its conditions. Each is paved with boxes, which are then projected on every pair of inputs.
//! No figure or verdict comes from here.

use std::sync::Arc;

use quod_count::sampled::{Clause, Law, Node, Tape, Terms, Tile, tiles};
use quod_math::{Interval, Rational};
use quod_report::Deadline;
use serde_json::{Value as Json, json};

use crate::Question;
use crate::mass::float;
use crate::schedulers::Policy;
use crate::space::Factor;
use crate::state::{Event, Outcome, Stage, State};
use crate::value::Value;
use crate::walker::{Arrival, Walker};

const MOST_PATHS: usize = 1000;
const MOST_STEPS: u64 = 5_000_000;
const MOST_INPUTS: usize = 5;
/// Shared among the paths, in operations of their tapes.
const WORK_FOR_CUTS: usize = 1_000_000;
const CELLS: usize = 128;
/// A cell's shares are digits in base 36, from 0 to this.
const LEVELS: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Success,
    Failure,
    Grey,
}

/// A parameter or a draw, whose value is `offset + scale * variable`.
#[derive(PartialEq)]
struct Input {
    name: String,
    law: Law,
    offset: f64,
    scale: f64,
}

struct Path {
    /// With the variable that stands for each.
    inputs: Vec<(Input, usize)>,
    /// Each with its probability.
    tiles: Vec<(Ending, Tile)>,
}

/// The part of an input's variable that is shown, in cells.
struct Axis<'a> {
    input: &'a Input,
    range: Interval,
    cells: usize,
}

/// `None` with fewer than two numeric inputs, or if the deadline passes.
pub fn paving(question: &Question, policy: Policy, deadline: &Deadline) -> Option<Json> {
    let mut walker = Walker::new(question, 0.5, false, deadline);
    walker.solver.keeps_variables = true;
    let states = follow(&mut walker, policy)?;
    let work = WORK_FOR_CUTS / states.len().max(1);
    let pave = |(state, ending): &(State, Ending)| {
        deadline.check().ok()?;
        pave(question, &walker.solver.terms, state, *ending, work, deadline)
    };
    let paths: Vec<Path> = states.iter().map(pave).collect::<Option<_>>()?;
    let mut axes: Vec<Axis> = vec![];
    for (input, _) in paths.iter().flat_map(|path| &path.inputs) {
        if axes.len() < MOST_INPUTS && axes.iter().all(|axis| axis.input != input) {
            axes.extend(Axis::of(input, &paths));
        }
    }
    let pairs = (0..axes.len()).flat_map(|y| (0..y).map(move |x| (x, y)));
    let plane = |(x, y): (usize, usize)| {
        deadline.check().ok()?;
        let [failure, grey] = project(&paths, [&axes[x], &axes[y]]);
        Some(json!({"x": x, "y": y, "failure": failure, "grey": grey}))
    };
    let planes: Vec<Json> = pairs.map(plane).collect::<Option<_>>()?;
    let inputs = axes.iter().map(|Axis { input, range, cells }| {
        let [low, high] = [range.low, range.high].map(|end| input.offset + input.scale * end);
        json!({"name": input.name, "low": low, "high": high, "cells": cells})
    });
    (!planes.is_empty())
        .then(|| json!({"inputs": inputs.collect::<Json>(), "levels": LEVELS, "planes": planes}))
}

/// The likeliest path first. What has not ended within the limits is grey.
fn follow(walker: &mut Walker, mut policy: Policy) -> Option<Vec<(State, Ending)>> {
    let (mut pending, mut ended) = (vec![(1.0, State::initial(walker.model))], vec![]);
    while pending.len() + ended.len() < MOST_PATHS
        && walker.solver.budget.spent() < MOST_STEPS
        && let Some((_, state)) = pending.pop()
    {
        walker.solver.budget.deadline.check().ok()?;
        for (state, arrival) in walker.advance(state, &mut policy) {
            match arrival {
                Arrival::Pending => {
                    let mass = float(&state.space.mass.exact);
                    pending.insert(pending.partition_point(|(other, _)| *other < mass), (mass, state));
                }
                Arrival::Accepted | Arrival::Ended(Outcome::Rejected) => {}
                Arrival::Ended(Outcome::Success(_)) => ended.push((state, Ending::Success)),
                Arrival::Ended(Outcome::Failure(..)) => ended.push((state, Ending::Failure)),
                Arrival::Ended(_) => ended.push((state, Ending::Grey)),
            }
        }
    }
    // Until `require` has held, a parameter has no range worth showing.
    let has_ranges = pending.iter().all(|(_, state)| state.machine.stage != Stage::Require);
    ended.extend(pending.into_iter().map(|(_, state)| (state, Ending::Grey)));
    (has_ranges && ended.iter().any(|(_, ending)| *ending != Ending::Grey)).then_some(ended)
}

fn pave(
    question: &Question,
    terms: &Terms,
    state: &State,
    ending: Ending,
    work: usize,
    deadline: &Deadline,
) -> Option<Path> {
    let space = &state.space;
    let laws = (0..).zip(space.domains.iter()).map(|(index, domain)| Some((index, domain.as_ref()?.law())));
    let atoms = space.factors.iter().flat_map(|factor| &factor.atoms).copied().collect();
    let tape = Tape::compile(terms, &Clause { variables: laws.collect::<Option<_>>()?, atoms }).ok()?;
    // The path's mass already has the exact share of each factor's box, which the tiles will account for.
    let of_whole_box = |mass: Rational, factor: &Arc<Factor>| match factor.measure.is_zero() {
        true => mass,
        false => mass * factor.box_size() / &factor.measure,
    };
    let weight = float(&space.factors.iter().fold(space.mass.exact.clone(), of_whole_box));
    let cuts = if ending == Ending::Grey { 0 } else { work / tape.cost().max(20) };
    let weighed = |tile: Tile| {
        (if tile.is_inner { ending } else { Ending::Grey }, Tile { mass: weight * tile.mass, ..tile })
    };
    Some(Path {
        inputs: inputs(question, terms, state),
        tiles: tiles(&tape, cuts, deadline).into_iter().map(weighed).collect(),
    })
}

/// The variable, the offset and the scale of a value that is one variable stretched and shifted.
fn affine(terms: &Terms, value: &Value) -> Option<(usize, f64, f64)> {
    let (term, offset, scale) = match value {
        Value::Integer(sum) if let [(term, scale)] = &sum.form.terms[..] => {
            (*term, sum.form.constant.to_f64(), scale.to_f64())
        }
        Value::Real(sum) if let [(term, scale)] = &sum.form.terms[..] => {
            (*term, float(&sum.form.constant), float(scale))
        }
        _ => return None,
    };
    let Node::Variable { index, .. } = terms[term] else { return None };
    Some((index as usize, offset, scale))
}

fn inputs(question: &Question, terms: &Terms, state: &State) -> Vec<(Input, usize)> {
    let (sources, model) = (question.sources, question.model);
    let history: Vec<&Event> = state.history().collect();
    let (mut introduced, mut inputs) = (vec![], vec![]);
    for event in history.into_iter().rev() {
        let values: Vec<(Option<&str>, &Value)> = match event {
            Event::Introduced(span, law) => {
                introduced.push((*span, *law));
                continue;
            }
            Event::Arguments(args) if !model.is_native() => {
                let entry = &model.tree()[model.entry];
                crate::sequences::plain_parameters(entry, &model.sequences)
                    .map(|param| Some(entry[param].name.as_str()))
                    .zip(args)
                    .collect()
            }
            Event::Drawn(value) => vec![(None, value)],
            _ => continue,
        };
        for (parameter, value) in values {
            let Some((variable, offset, scale)) = affine(terms, value) else { continue };
            let (span, law) = introduced[variable];
            let drawn = || {
                let name = |span| format!("{}: {:.40}", sources.place(span, model.span), sources.text(span));
                let earlier =
                    introduced[..variable].iter().filter(|(other, _)| name(*other) == name(span)).count();
                let again = if earlier > 0 { format!(", draw {}", earlier + 1) } else { String::new() };
                name(span) + &again
            };
            if inputs.len() < MOST_INPUTS && inputs.iter().all(|(_, known)| *known != variable) {
                inputs.push((
                    Input { name: parameter.map_or_else(drawn, String::from), law, offset, scale },
                    variable,
                ));
            }
        }
    }
    inputs
}

impl Path {
    fn variable(&self, input: &Input) -> Option<usize> {
        self.inputs.iter().find(|(own, _)| own == input).map(|(_, variable)| *variable)
    }
}

impl<'a> Axis<'a> {
    fn of(input: &'a Input, paths: &[Path]) -> Option<Axis<'a>> {
        let sides = paths.iter().filter_map(|path| Some((path, path.variable(input)?)));
        let sides =
            sides.flat_map(|(path, variable)| path.tiles.iter().map(move |(_, tile)| tile.sides[variable]));
        let whole = sides.reduce(Interval::hull)?;
        let likely = match input.law {
            Law::Normal(_) => whole.meet(Interval::new(-5.0, 5.0)),
            Law::Exponential(_) => whole.meet(Interval::new(0.0, 12.0)),
            _ => whole,
        };
        let range = if likely.is_empty() { whole } else { likely };
        let values = if let Law::Integers(..) = input.law { (range.width() + 1.0) as usize } else { CELLS };
        (range.width() > 0.0).then_some(Axis { input, range, cells: values.min(CELLS) })
    }

    /// The value at the middle of each cell, which is what the cell shows.
    fn middles(&self) -> Vec<f64> {
        let middle = |cell: usize| {
            let share = (cell as f64 + 0.5) / self.cells as f64;
            match self.input.law {
                Law::Integers(..) => self.range.low + (share * (self.range.width() + 1.0)).floor(),
                _ => self.range.low + share * self.range.width(),
            }
        };
        (0..self.cells).map(middle).collect()
    }

    /// The probability of a side, before any condition.
    fn chance(&self, side: Interval) -> f64 {
        match self.input.law {
            Law::Integers(low, high) => (side.width() + 1.0) / (high as f64 - low as f64 + 1.0),
            law => law.mass(side),
        }
    }
}

/// Row by row, the shares of failure and of grey given the two inputs. Each is rounded up, so that 0 means none.
/// A cell with no run is a space.
fn project(paths: &[Path], axes: [&Axis; 2]) -> [String; 2] {
    let middles = axes.map(Axis::middles);
    let mut cells = vec![[0.0; 3]; axes[0].cells * axes[1].cells];
    for path in paths {
        let variables = axes.map(|axis| path.variable(axis.input));
        for (ending, tile) in &path.tiles {
            let mut density = tile.mass;
            let [columns, rows] = [0, 1].map(|at| {
                let Some(side) = variables[at].map(|variable| tile.sides[variable]) else {
                    return 0..axes[at].cells;
                };
                density /= axes[at].chance(side);
                middles[at].partition_point(|&middle| middle < side.low)
                    ..middles[at].partition_point(|&middle| middle <= side.high)
            });
            for row in rows.filter(|_| density.is_finite()) {
                cells[row * axes[0].cells..][columns.clone()]
                    .iter_mut()
                    .for_each(|cell| cell[*ending as usize] += density);
            }
        }
    }
    [Ending::Failure, Ending::Grey].map(|ending| {
        let digit = |cell: &[f64; 3]| {
            let share = cell[ending as usize] / cell.iter().sum::<f64>();
            let level = (share * f64::from(LEVELS)).ceil();
            char::from_digit(level as u32, 36).filter(|_| !level.is_nan()).unwrap_or(' ')
        };
        cells.iter().map(digit).collect()
    })
}
