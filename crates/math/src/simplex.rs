//! The simplex method on a sparse tableau of variables with bounds (Dutertre and de Moura, CAV 2006). A constraint on
//! one unknown costs no row, and an equation no more than an inequality. Constraints and objectives may come in turns.

use quod_report::{Deadline, Expired};

use crate::{Linear, Ratio};

/// A form over the unknowns, which are numbered from 0 and may have any sign.
pub type Form = Linear<usize, Ratio>;

/// Is told of all work, and may stop it.
pub trait Pace {
    /// Why it stopped.
    type Stop;

    /// About so many numbers were handled since the last call.
    fn spend(&self, steps: usize) -> Result<(), Self::Stop>;
}

impl Pace for Deadline {
    type Stop = Expired;

    fn spend(&self, _: usize) -> Result<(), Expired> {
        self.check()
    }
}

/// How low an objective goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Least {
    /// To this value, at [`Simplex::point`].
    At(Ratio),
    /// It falls without end in this direction.
    Unbounded(Form),
}

/// A variable's limit on one side. The constraint that sets it has the form `factor * (variable - value)`.
#[derive(Clone)]
struct Bound {
    value: Ratio,
    constraint: usize,
    factor: Ratio,
}

/// Some constraints, and a point that meets them after each [`Simplex::repair`] that succeeds.
#[derive(Clone)]
pub struct Simplex {
    unknowns: usize,
    constraints: usize,
    /// Of the unknowns, and then of a slack for each constraint on several.
    values: Vec<Ratio>,
    /// The lower and the upper.
    bounds: Vec<[Option<Bound>; 2]>,
    /// Each basic variable in terms of the others, which are all within their bounds.
    rows: Vec<(usize, Form)>,
    /// Where each basic variable has its row.
    row_of: Vec<Option<usize>>,
    /// The last objective that had a least value, in terms of the nonbasic variables.
    cost: Form,
    /// The multipliers of two bounds that contradict each other.
    clash: Option<Form>,
    /// The work that no [`Pace`] was told of yet.
    work: usize,
}

/// After so many steps that gain nothing, Bland's rule takes over, which cannot cycle.
const STALLS_BEFORE_BLAND: u32 = 20;

impl Simplex {
    /// No constraint yet, on so many unknowns.
    pub fn new(unknowns: usize) -> Simplex {
        Simplex {
            unknowns,
            constraints: 0,
            values: vec![Ratio::ZERO; unknowns],
            bounds: vec![[None, None]; unknowns],
            rows: vec![],
            row_of: vec![None; unknowns],
            cost: Linear::constant(Ratio::ZERO),
            clash: None,
            work: unknowns,
        }
    }

    /// The unknowns' values.
    pub fn point(&self) -> &[Ratio] {
        &self.values[..self.unknowns]
    }

    /// Asks that the form be at most 0, or exactly 0. Constraints are numbered from 0 as they come.
    pub fn add(&mut self, form: &Form, is_equation: bool) {
        let (variable, factor) = match &form.terms[..] {
            [only] => only.clone(),
            _ => {
                let row = self.over_nonbasic(form);
                self.values.push(row.at(|variable| &self.values[variable]));
                self.bounds.push([None, None]);
                self.row_of.push(Some(self.rows.len()));
                self.rows.push((self.values.len() - 1, row));
                (self.values.len() - 1, Ratio::ONE)
            }
        };
        let bound = Bound { value: -&form.constant / &factor, constraint: self.constraints, factor };
        self.constraints += 1;
        for (is_upper, known) in [false, true].into_iter().zip(&mut self.bounds[variable]) {
            let is_tighter =
                |known: &Bound| known.value != bound.value && is_upper == (bound.value < known.value);
            if (is_equation || is_upper == (bound.factor.sign() > 0)) && known.as_ref().is_none_or(is_tighter)
            {
                *known = Some(bound.clone());
            }
        }
        if let [Some(lower), Some(upper)] = &self.bounds[variable]
            && lower.value > upper.value
        {
            let terms = [
                (lower.constraint, Ratio::NEG_ONE / &lower.factor),
                (upper.constraint, Ratio::ONE / &upper.factor),
            ];
            self.clash = Some(Linear::new(terms, Ratio::ZERO));
        } else if let (None, Some((_, limit))) = (self.row_of[variable], self.violated(variable)) {
            self.shift(variable, &(limit - &self.values[variable]));
        }
    }

    /// The form's terms, without its constant.
    fn over_nonbasic(&mut self, form: &Form) -> Form {
        let free = form.terms.iter().filter(|term| self.row_of[term.0].is_none());
        let mut sum = Linear { terms: free.cloned().collect(), constant: Ratio::ZERO };
        let mut spare = vec![];
        for (variable, factor) in &form.terms {
            if let Some(at) = self.row_of[*variable] {
                sum.add(factor, &self.rows[at].1, &mut spare);
                self.work += sum.terms.len();
            }
        }
        self.work += 4 + form.terms.len();
        sum
    }

    /// Whether the variable must rise, and to what, if it is out of bounds.
    fn violated(&self, variable: usize) -> Option<(bool, &Ratio)> {
        match &self.bounds[variable] {
            [Some(lower), _] if self.values[variable] < lower.value => Some((true, &lower.value)),
            [_, Some(upper)] if self.values[variable] > upper.value => Some((false, &upper.value)),
            _ => None,
        }
    }

    fn limit(&self, variable: usize, rising: bool) -> Option<&Bound> {
        self.bounds[variable][usize::from(rising)].as_ref()
    }

    /// The terms of a form over nonbasic variables whose variable has room to lower it.
    fn lowering<'f>(&self, form: &'f Form) -> impl Iterator<Item = &'f (usize, Ratio)> {
        let has_room = |variable, rising| {
            self.limit(variable, rising).is_none_or(|bound| bound.value != self.values[variable])
        };
        form.terms.iter().filter(move |(variable, slope)| has_room(*variable, slope.sign() < 0))
    }

    /// For a form that no variable can lower: the multiples of the constraints that stop each, which cancel it.
    fn blame(&self, form: &Form) -> Form {
        let multiplier = |(variable, slope): &(usize, Ratio)| {
            let bound = self.limit(*variable, slope.sign() < 0).expect("it has no room");
            (bound.constraint, -slope / &bound.factor)
        };
        Linear::new(form.terms.iter().map(multiplier), Ratio::ZERO)
    }

    /// Right after [`Least::At`]: the objective plus these multiples of the constraints' forms is that constant.
    pub fn duals(&self) -> Form {
        self.blame(&self.cost)
    }

    /// Moves the point within all constraints, or gives multiples of their forms that add up to a positive constant.
    /// Each pivot raises the last objective as little as it can, which is the dual simplex method.
    pub fn repair<P: Pace>(&mut self, pace: &P) -> Result<Option<Form>, P::Stop> {
        if self.clash.is_some() {
            return Ok(self.clash.clone());
        }
        for pivots in 0.. {
            pace.spend(std::mem::take(&mut self.work) + self.rows.len())?;
            let broken =
                self.rows.iter().enumerate().filter_map(|(at, row)| Some((row.0, at, self.violated(row.0)?)));
            // A new bound can spoil the last optimum, and then only Bland's rule is sure to end.
            let is_careful = self.cost.terms.is_empty() || pivots >= 4 * self.values.len();
            let rank = |found: &(usize, usize, _)| {
                (if is_careful { 0 } else { self.rows[found.1].1.terms.len() }, found.0)
            };
            let Some((basic, at, (rising, limit))) = broken.min_by_key(rank) else { break };
            let sign = if rising { Ratio::NEG_ONE } else { Ratio::ONE };
            let (excess, gap) = (self.rows[at].1.scaled(&sign), limit - &self.values[basic]);
            let price = |(variable, slope): &&(usize, Ratio)| {
                self.cost.coefficient(*variable).map_or(Ratio::ZERO, |cost| (cost / slope).abs())
            };
            let entering = if is_careful {
                self.lowering(&excess).next()
            } else {
                self.lowering(&excess).min_by_key(price)
            };
            let Some((entering, slope)) = entering else {
                return Ok(Some(self.blame(&excess.plus(&-sign, &Linear::of(basic)))));
            };
            self.shift(*entering, &(gap * sign / slope));
            self.pivot(at, *entering);
        }
        Ok(None)
    }

    /// The point must meet the constraints.
    pub fn minimise<P: Pace>(&mut self, objective: &Form, pace: &P) -> Result<Least, P::Stop> {
        self.cost = self.over_nonbasic(objective);
        let mut stalls = 0;
        loop {
            pace.spend(std::mem::take(&mut self.work) + self.cost.terms.len())?;
            let steepest = || self.lowering(&self.cost).min_by_key(|(_, slope)| -slope.abs());
            let entering =
                if stalls < STALLS_BEFORE_BLAND { steepest() } else { self.lowering(&self.cost).next() };
            let Some((entering, rising)) = entering.map(|(variable, slope)| (*variable, slope.sign() < 0))
            else {
                return Ok(Least::At(objective.at(|variable| &self.values[variable])));
            };
            // How far the entering variable can move before this one, which moves `slope` times as fast, meets a bound.
            let room = |variable: usize, slope: &Ratio, row: Option<usize>| {
                let bound = self.limit(variable, rising == (slope.sign() > 0))?;
                let change = (&bound.value - &self.values[variable]) / slope;
                Some((if rising { change } else { -change }, variable, row))
            };
            let rows = self.rows.iter().enumerate();
            let rows =
                rows.filter_map(|(at, (basic, row))| room(*basic, row.coefficient(entering)?, Some(at)));
            let nearest = rows.chain(room(entering, &Ratio::ONE, None)).min();
            self.work += self.rows.len();
            let Some((distance, _, row)) = nearest else {
                self.cost.terms.clear();
                return Ok(Least::Unbounded(self.ray(entering, rising)));
            };
            stalls = if distance.is_zero() { stalls + 1 } else { 0 };
            self.shift(entering, &if rising { distance } else { -distance });
            if let Some(at) = row {
                self.pivot(at, entering);
            }
        }
    }

    /// How the unknowns move with a nonbasic variable.
    fn ray(&self, variable: usize, rising: bool) -> Form {
        let basics =
            self.rows.iter().filter_map(|(basic, row)| Some((*basic, row.coefficient(variable)?.clone())));
        let moved = basics.chain([(variable, Ratio::ONE)]).filter(|term| term.0 < self.unknowns);
        Linear::new(moved.map(|(at, speed)| (at, if rising { speed } else { -speed })), Ratio::ZERO)
    }

    /// Moves a nonbasic variable, and the basic ones with it.
    fn shift(&mut self, variable: usize, change: &Ratio) {
        self.values[variable] += change.clone();
        self.work += self.rows.len();
        for (basic, row) in self.rows.iter().filter(|_| !change.is_zero()) {
            row.coefficient(variable).into_iter().for_each(|slope| self.values[*basic] += slope * change);
        }
    }

    fn pivot(&mut self, at: usize, entering: usize) {
        let (leaving, mut row) =
            std::mem::replace(&mut self.rows[at], (entering, Linear::constant(Ratio::ZERO)));
        let inverse = Ratio::NEG_ONE / row.remove(entering).expect("it is in the row");
        row.terms.insert(row.terms.partition_point(|term| term.0 < leaving), (leaving, Ratio::NEG_ONE));
        row.terms.iter_mut().for_each(|term| term.1 = &term.1 * &inverse);
        let mut spare = vec![];
        let weight: usize = row.terms.iter().map(|term| term.1.cost()).sum();
        for form in self.rows.iter_mut().map(|other| &mut other.1).chain([&mut self.cost]) {
            if let Some(factor) = form.remove(entering) {
                form.add(&factor, &row, &mut spare);
                self.work += form.terms.len() + weight;
            }
        }
        self.work += self.rows.len();
        (self.row_of[leaving], self.row_of[entering], self.rows[at].1) = (None, Some(at), row);
    }
}
