//! Asks the solver for a counterexample, and unfolds the calls that its model makes, until there is none.

use quod_ir::{FunctionId, Value};
use quod_math::Integer;
use quod_report::Deadline;
use quod_smt::logic::{Products, Question, Relation, Session, Term, Tree};
use quod_smt::{Answer, SolverError};

use crate::encode::{Encoder, LEVEL, Root, Task};
use crate::inputs::Input;
use crate::knowledge::Knowledge;

/// The solver's work on one question, in its own units: a few seconds.
pub const EFFORT: u64 = 8_000_000;
/// Up to this many calls, cheap unfoldings are made without asking the solver whether they matter.
const EAGER_INSTANCES: usize = 800;
const FEW_TASKS: usize = 30;
const MAX_INSTANCES: usize = 2500;
/// After this much, a proof that has not come is unlikely to.
const MAX_WORK: usize = 9000;
const MAX_LEMMA_ROUNDS: usize = 60;
/// The first search unfolds only what constructors and the root's own matches drive.
pub const FIRST_DEPTH: u32 = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Search {
    /// The goal cannot hold.
    Impossible,
    /// It holds in a model, where every call within the limit is unfolded.
    Model {
        can_go_deeper: bool,
    },
    GaveUp,
}

pub struct Prover<'k> {
    pub encoder: Encoder<'k>,
    session: Session<'k>,
    pub deadline: Deadline,
    /// How many speculative unfoldings deep it may go.
    pub depth: u32,
    pub effort: u64,
    products: Products,
    /// The sizes of all questions so far, in calls.
    work: usize,
    /// Where lemmas leave a model's products wrong, ask the solver to multiply.
    pub multiplies: bool,
    /// Leave alone the products that stand in no bound.
    pub only_products_in_bounds: bool,
}

impl<'k> Prover<'k> {
    pub fn new(
        knowledge: &'k Knowledge<'k>,
        function: FunctionId,
        purpose: &str,
        deadline: &Deadline,
    ) -> Self {
        let session =
            Session::new(knowledge.pool, format!("{}-{purpose}", knowledge.subject.program[function].name));
        Prover {
            encoder: Encoder::new(knowledge, function),
            session,
            deadline: deadline.clone(),
            depth: FIRST_DEPTH,
            effort: EFFORT,
            products: Products::default(),
            work: 0,
            multiplies: true,
            only_products_in_bounds: false,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.work > MAX_WORK
    }

    fn focus(&self) -> Option<Vec<Term>> {
        let sides = self.encoder.inequalities.iter().flat_map(|inequality| {
            inequality.factors.iter().map(|&(_, factor)| factor).chain([inequality.rest])
        });
        self.only_products_in_bounds.then(|| sides.collect())
    }

    pub fn park(&mut self) {
        self.session.park();
    }

    pub fn search(&mut self, goal: Term) -> Result<Search, SolverError> {
        self.search_with(goal, &|_| vec![])
    }

    /// `relations` give meaning to the comparisons that have unknown holes.
    pub fn search_with(
        &mut self,
        goal: Term,
        relations: &dyn Fn(&Encoder) -> Vec<Relation>,
    ) -> Result<Search, SolverError> {
        if goal == Term::FALSE {
            return Ok(Search::Impossible);
        }
        let (mut lemma_rounds, mut exact, mut may_multiply) = (0, false, self.multiplies);
        loop {
            while self.encoder.instances.len() < EAGER_INSTANCES && self.perform(|_, is_cheap| is_cheap)? {}
            self.assert_facts();
            let (watched, relations) =
                (self.products.watched(&self.encoder.terms, self.focus()), relations(&self.encoder));
            let (exact_products, effort) =
                if exact { (&self.products.original[..], self.effort / 8) } else { (&[][..], self.effort) };
            self.work += self.encoder.instances.len();
            let question = Question { goal, relations: &relations, exact_products, effort };
            let answer = self.session.check(&self.encoder.terms, question, &self.deadline)?;
            match answer {
                Answer::Unsat => return Ok(Search::Impossible),
                Answer::Unknown if exact => (exact, may_multiply) = (false, false),
                Answer::Unknown => return Ok(Search::GaveUp),
                Answer::Sat => {
                    let made = self.calls_made(true)?;
                    // Later models would reach most of the others, each at the price of another question.
                    let waiting =
                        self.encoder.pending.iter().filter(|&&task| self.is_within_limit(task)).count();
                    let all = !made.is_empty() && waiting <= FEW_TASKS.max(4 * made.len());
                    if self.perform(|task, _| all || made.binary_search(&task.instance).is_ok())? {
                        exact = false;
                        continue;
                    }
                    self.prefetch(watched.iter().copied())?;
                    let values = watched
                        .into_iter()
                        .map(|term| Ok((term, self.number(term)?)))
                        .collect::<Result<_, SolverError>>()?;
                    // Lemmas add terms that the model does not know, so this is asked first.
                    let has_room = self.encoder.instances.len() < MAX_INSTANCES && !self.is_exhausted();
                    let model =
                        Search::Model { can_go_deeper: has_room && !self.calls_made(false)?.is_empty() };
                    if exact || self.products.is_consistent(&self.encoder.terms, &values) {
                        return Ok(model);
                    }
                    lemma_rounds += 1;
                    if lemma_rounds <= MAX_LEMMA_ROUNDS {
                        self.encoder.facts = self.products.lemmas(&mut self.encoder.terms, &values);
                    }
                    if self.encoder.facts.is_empty() {
                        if !may_multiply {
                            return Ok(model);
                        }
                        exact = true;
                    }
                }
            }
        }
    }

    /// Asks with no more unfolding, and with little effort.
    pub fn is_impossible_as_it_stands(&mut self, goal: Term) -> bool {
        self.assert_facts();
        let question = Question { goal, relations: &[], exact_products: &[], effort: EFFORT / 400 };
        self.session.check(&self.encoder.terms, question, &self.deadline) == Ok(Answer::Unsat)
    }

    fn assert_facts(&mut self) {
        for fact in std::mem::take(&mut self.encoder.facts) {
            self.session.assert(fact);
        }
    }

    /// The lines of the root's branches that the model takes.
    pub fn path(&mut self) -> Result<Vec<usize>, SolverError> {
        let branches = self.encoder.branches.clone();
        self.prefetch(branches.iter().map(|&(_, taken)| taken))?;
        let mut lines = vec![];
        // Inlined code can come from another file.
        let home = self.encoder.subject.program[self.encoder.root].span.file;
        for (span, taken) in
            branches.into_iter().filter(|(span, _)| *span != Default::default() && span.file == home)
        {
            let line = self.encoder.subject.sources.line(span);
            lines.extend((self.holds(taken)? && !lines.contains(&line)).then_some(line));
        }
        Ok(lines)
    }

    fn is_within_limit(&self, task: Task) -> bool {
        self.encoder.level_of(task) < (self.depth + 1) * LEVEL && self.encoder.instances.len() < MAX_INSTANCES
    }

    /// The instances with pending tasks, within the limit or beyond it, that the model reaches.
    fn calls_made(&mut self, within_limit: bool) -> Result<Vec<usize>, SolverError> {
        self.encoder.weigh_clauses();
        let tasks = self.encoder.pending.iter().filter(|&&task| self.is_within_limit(task) == within_limit);
        let mut candidates: Vec<usize> = tasks.map(|task| task.instance).collect();
        candidates.sort();
        candidates.dedup();
        let guards: Vec<(usize, Term)> = candidates
            .iter()
            .flat_map(|&index| self.encoder.instances[index].guards.iter().map(move |&guard| (index, guard)))
            .collect();
        self.prefetch(guards.iter().map(|&(_, guard)| guard))?;
        // The root has no guard: it is the call that is always made.
        let mut made: Vec<usize> =
            candidates.into_iter().filter(|&index| self.encoder.instances[index].guards.is_empty()).collect();
        for (index, guard) in guards {
            made.extend(self.holds(guard)?.then_some(index));
        }
        made.sort();
        Ok(made)
    }

    /// Returns whether any task was within the limit and wanted. `wanted` also hears whether it is cheap.
    fn perform(&mut self, wanted: impl Fn(Task, bool) -> bool) -> Result<bool, SolverError> {
        self.encoder.weigh_clauses();
        let pending = std::mem::take(&mut self.encoder.pending);
        let (now, later): (Vec<Task>, Vec<Task>) = pending
            .into_iter()
            .partition(|&task| self.is_within_limit(task) && wanted(task, self.encoder.is_cheap(task)));
        self.encoder.pending = later;
        for &task in &now {
            self.deadline.check()?;
            self.encoder.perform(task);
        }
        Ok(!now.is_empty())
    }

    pub fn prefetch(&mut self, terms: impl IntoIterator<Item = Term>) -> Result<(), SolverError> {
        self.session.prefetch(&self.encoder.terms, terms, &self.deadline)
    }

    pub fn holds(&mut self, term: Term) -> Result<bool, SolverError> {
        Ok(self.session.value(&self.encoder.terms, term, &self.deadline)? == Tree::Bool(true))
    }

    pub fn number(&mut self, term: Term) -> Result<Integer, SolverError> {
        match self.session.value(&self.encoder.terms, term, &self.deadline)? {
            Tree::Int(value) => Ok(value),
            _ => Err(SolverError::Failed("gave a model with no number where one was due".into())),
        }
    }

    /// The root's arguments and entry cache in the model. `None` if they are too large to read.
    pub fn input(&mut self, root: &Root) -> Option<Input> {
        let function = self.encoder.instances[root.instance].function;
        Some(Input {
            args: self.values(function, &root.args)?,
            cache: self.cache(root.cache)?,
            arrays: vec![],
        })
    }

    fn cache(&mut self, cache: Term) -> Option<quod_ir::Cache> {
        let mut present = quod_ir::Cache::default();
        let lookups = self.encoder.lookups(cache);
        self.prefetch(lookups.iter().map(|(_, member)| *member)).ok()?;
        for ((function, args), member) in lookups {
            if self.holds(member).ok()? {
                present.insert((function, self.values(function, &args)?));
            }
        }
        Some(present)
    }

    fn values(&mut self, function: FunctionId, args: &[Term]) -> Option<Vec<Value>> {
        let function = &self.encoder.subject.program[function];
        self.prefetch(args.iter().copied()).ok()?;
        let value = |(&param, &arg)| {
            let tree = self.session.value(&self.encoder.terms, arg, &self.deadline).ok()?;
            Some(self.encoder.decode(&tree, &function[param].ty))
        };
        function.params.iter().zip(args).map(value).collect()
    }
}
