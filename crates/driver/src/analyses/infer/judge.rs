//! The work on one function that follows its summary: proofs of what is stated, and runs.

use quod_infer::{Contract, Resource, Subject, Summary, Trial, Unknown};
use quod_math::Ratio;

pub enum Ruling {
    /// With the values of its holes.
    Proved(Vec<Ratio>),
    Refuted(Trial),
    Open,
}

#[derive(Default)]
pub struct Judged {
    /// By claim.
    pub rulings: Vec<Ruling>,
    /// Arguments on which it never ends.
    pub endless: Option<Vec<String>>,
    /// By resource, if runs were asked for and it has a bound.
    pub measured: [Option<Vec<Trial>>; 4],
    pub seconds: f64,
}

impl Judged {
    /// There is no `subject` if arguments cannot be made for the function.
    pub fn of<'a>(
        summary: &Summary,
        contract: Option<&Contract>,
        subject: &dyn Fn() -> Option<Subject<'a>>,
        sizes: &[usize],
    ) -> Judged {
        let rule = |claim: &quod_infer::Claim| match summary.prove(claim) {
            Some(holes) if !claim.is_trusted => Ruling::Proved(holes),
            proof => {
                let run = claim.holes.is_empty().then(|| subject()?.counterexample(claim)).flatten();
                run.map(Ruling::Refuted).or(proof.map(Ruling::Proved)).unwrap_or(Ruling::Open)
            }
        };
        let may_loop = matches!(summary.costs[Resource::Steps as usize], Err(Unknown::Loop(_)));
        let runs = |resource: Resource| {
            let cost = summary.costs[resource as usize].as_ref().ok().filter(|_| !sizes.is_empty())?;
            let is_shown = resource == Resource::Steps || !cost.bound.is_zero();
            is_shown.then(|| {
                subject().map_or(vec![], |subject| {
                    subject.measure(resource, &cost.bound.rounded(summary), sizes.to_vec())
                })
            })
        };
        Judged {
            rulings: contract.iter().flat_map(|contract| &contract.claims).map(rule).collect(),
            endless: may_loop.then(|| subject()?.endless_run()).flatten(),
            measured: Resource::ALL.map(runs),
            seconds: 0.0,
        }
    }
}
