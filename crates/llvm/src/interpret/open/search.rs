//! Looks for a world in which the two sides differ. Worlds that take the target along new edges are kept and changed,
//! as a fuzzer does with its inputs.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use quod_report::Deadline;
use rustc_hash::FxHashSet;

use super::compare::Trial;
use super::report::Witness;
use super::world::{Genome, Site, World};
use crate::{BlockId, Operation, Program, Symbol, Type};

/// The most choices between two that the source may make in a run that refutes. Each outcome is tried.
const MAX_CHOICES: u32 = 10;
/// Steps for one run, and more for each element of a long one.
const FUEL: u64 = 2_000;
const FUEL_PER_ELEMENT: u64 = 120;
/// What starting a run costs, in steps.
const START: u64 = 150;

/// The elements that long runs may get room for and never reach. Past that, only short ones are tried.
const MAX_WASTE: u64 = 12_000_000;

/// A search that can be taken up again.
pub struct Search<'p> {
    functions: [(&'p Program, Symbol); 2],
    numbers: Rc<[u64]>,
    may_be_long: bool,
    waste: u64,
    /// Whether the world may give undef.
    has_undef: bool,
    /// Whether the source may move 2, 4 or 8 bytes as one integer, which one poison byte makes poison.
    pub copies_integers: bool,
    arguments: Vec<Option<u64>>,
    random: Rng,
    /// Each with the sites that its run asked.
    kept: Vec<(Genome, Vec<Site>)>,
    /// The edges of each side that were taken, with the magnitude of how often.
    seen: FxHashSet<(usize, BlockId, BlockId, u32)>,
    runs: u64,
}

impl<'p> Search<'p> {
    /// For a source and a target of one signature.
    pub fn new(functions: [(&'p Program, Symbol); 2], has_undef: bool) -> Search<'p> {
        let mut numbers = [vec![], vec![]];
        for (side, (program, symbol)) in functions.into_iter().enumerate() {
            let code = program
                .module(symbol.module)
                .body(symbol.global)
                .into_iter()
                .flat_map(|body| &body.instructions);
            for operand in code
                .filter(|one| !matches!(one.operation, Operation::Gep(_) | Operation::Alloca { .. }))
                .flat_map(|one| &one.operands)
            {
                if let (Some(bits), &Type::Int(width @ 2..=64)) = (operand.literal(), &operand.ty) {
                    numbers[side].push(((bits << (64 - width)) as i64 >> (64 - width)) as u64);
                }
            }
            numbers[side].sort_unstable();
            numbers[side].dedup();
        }
        // What only the target mentions is the likeliest to matter.
        let added = numbers[1].iter().filter(|number| !numbers[0].contains(number));
        let numbers = added.flat_map(|&number| [number; 4]).chain(numbers[0].iter().copied()).collect();
        let (arguments, kept, seen) = Default::default();
        Search {
            functions,
            numbers,
            may_be_long: false,
            waste: 0,
            has_undef,
            copies_integers: false,
            arguments,
            random: Rng::with_seed(1),
            kept,
            seen,
            runs: 0,
        }
    }

    /// Gives values for the arguments, and other numbers, that may be worth trying.
    pub fn hint(&mut self, arguments: Vec<Option<u64>>, numbers: &[u64]) {
        self.arguments = arguments;
        self.numbers = self.numbers.iter().chain(numbers.iter().take(8)).copied().collect();
    }

    /// Searches for about so many steps. Only with many does it try runs of hundreds of trips.
    pub fn run(&mut self, steps: u64, deadline: &Deadline) -> Option<Witness> {
        let mut spent = 0;
        while spent < steps && !deadline.expired() {
            self.may_be_long = steps > 100 * FUEL && self.waste < MAX_WASTE;
            let genome = self.next_genome();
            if self.refutes(&genome, &mut spent, deadline) {
                let mut trial = self.trial(&genome, self.world(&genome), 0, deadline)?;
                trial.is_recording = true;
                let (failure, what) = trial.run(self.functions.map(|function| function.1)).err()??;
                return Some(trial.witness(failure, what));
            }
        }
        None
    }

    fn next_genome(&mut self) -> Genome {
        self.runs += 1;
        if self.kept.is_empty() || self.runs.is_multiple_of(2) {
            let arguments = if self.runs.is_multiple_of(8) { self.arguments.clone() } else { vec![] };
            return Genome { seed: self.random.u64(..), changes: vec![], arguments };
        }
        // The later a world was kept, the further it has got.
        let (mut genome, sites) =
            self.kept[self.random.usize(..self.kept.len()).max(self.random.usize(..self.kept.len()))].clone();
        for _ in 0..self.random.usize(1..3) {
            genome.changes.extend(self.random.choice(&sites).map(|&site| (site, self.random.u64(..))));
        }
        genome
    }

    fn world(&self, genome: &Genome) -> Rc<RefCell<World>> {
        let (program, symbol) = self.functions[0];
        let word = program.module(symbol.module).layout.index_bits(0).max(16);
        let mut world = World::new(genome, self.numbers.clone(), word, self.may_be_long, self.has_undef);
        world.copies_integers = self.copies_integers;
        Rc::new(RefCell::new(world))
    }

    fn trial(
        &self,
        genome: &Genome,
        world: Rc<RefCell<World>>,
        choices: u32,
        deadline: &Deadline,
    ) -> Option<Trial<'p>> {
        let fuel = FUEL + FUEL_PER_ELEMENT * world.borrow().length();
        Trial::new(self.functions, world, choices, genome.seed, fuel, deadline)
    }

    fn refutes(&mut self, genome: &Genome, spent: &mut u64, deadline: &Deadline) -> bool {
        let (world, mut choices, mut count) = (self.world(genome), 0, 0);
        while choices >> count == 0 {
            *spent += START;
            let Some(mut trial) = self.trial(genome, world.clone(), choices, deadline) else { return false };
            let fuel = trial.fuel;
            let found = trial.run(self.functions.map(|function| function.1));
            let steps = (0..2).map(|side| fuel[side] - trial.fuel[side]).sum::<u64>();
            *spent += steps;
            self.waste += world.borrow().length().saturating_sub(steps);
            count = count.max(trial.sides[0].side().chosen);
            if !matches!(found, Err(Some(_))) || count > MAX_CHOICES {
                self.keep(genome, &mut trial, found.is_ok());
                return false;
            }
            choices += 1;
        }
        true
    }

    fn keep(&mut self, genome: &Genome, trial: &mut Trial, is_complete: bool) {
        let count = self.seen.len();
        for (side, machine) in trial.sides.iter_mut().enumerate() {
            let edges = machine.side().edges.iter();
            self.seen.extend(
                edges.map(|(&(from, to), &times)| {
                    (side + 2 * usize::from(is_complete), from, to, times.ilog2())
                }),
            );
        }
        if self.seen.len() > count {
            let mut sites: Vec<Site> = trial.world.borrow().sites.keys().copied().collect();
            sites.sort_unstable();
            self.kept.push((genome.clone(), sites));
        }
    }
}
