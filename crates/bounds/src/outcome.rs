//! What the analysis concluded about one function, before it is put into words.

use quod_ir::Resource;
use quod_report::Expired;
use quod_smt::SolverError;

use crate::knowledge::HoleValues;
use crate::refute::Counterexample;
use crate::subject::Claim;

#[derive(Clone, Default)]
pub enum Status {
    #[default]
    Proved,
    Refuted(Box<Counterexample>),
    Unknown(Doubt),
}

#[derive(Clone, Default)]
pub struct Doubt {
    pub reason: String,
    /// The lines of the path on which the proof breaks.
    pub path: Vec<usize>,
    pub suggestion: Option<String>,
    /// Trying harder would not help.
    pub is_final: bool,
    pub is_out_of_time: bool,
}

impl Status {
    pub fn refuted(counterexample: Counterexample) -> Status {
        Status::Refuted(Box::new(counterexample))
    }

    pub fn unknown(reason: impl Into<String>) -> Status {
        Status::Unknown(Doubt { reason: reason.into(), ..Doubt::default() })
    }

    pub fn hopeless(reason: impl Into<String>) -> Status {
        Status::Unknown(Doubt { reason: reason.into(), is_final: true, ..Doubt::default() })
    }

    pub fn is_proved(&self) -> bool {
        matches!(self, Status::Proved)
    }

    /// Keeps the worse of the two.
    pub fn merge(&mut self, other: Status) {
        if matches!((&self, &other), (Status::Proved, _) | (Status::Unknown(_), Status::Refuted(_))) {
            *self = other;
        }
    }
}

impl From<SolverError> for Status {
    fn from(error: SolverError) -> Status {
        let is_out_of_time = error == SolverError::Expired(Expired::Time);
        Status::Unknown(Doubt {
            reason: error.to_string(),
            is_final: true,
            is_out_of_time,
            ..Doubt::default()
        })
    }
}

/// Clauses that share resources or holes, and so are solved as one.
#[derive(Clone)]
pub struct Bound {
    /// Empty for a template on plain values.
    pub resources: Vec<Resource>,
    pub clauses: Vec<usize>,
    pub status: Status,
    pub holes: HoleValues,
    /// Beyond those of its function.
    pub assumptions: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Outcome {
    /// That no check in the body fails. Every bound rests on this.
    pub safety: Status,
    /// The rest of the contract.
    pub contract: Status,
    pub termination: Status,
    pub assumes_termination: bool,
    /// Its `termination` is shown only of the runs in which no integer overflows.
    pub may_wrap_for_ever: bool,
    /// Beyond the assumptions of its function.
    pub termination_assumes: Vec<String>,
    /// What falls on each recursive call.
    pub measures: Vec<String>,
    /// Facts that the user left out.
    pub inferred: Vec<String>,
    pub bounds: Vec<Bound>,
    pub broken_claims: Vec<Claim>,
    /// No arguments meet the precondition.
    pub vacuous: bool,
    pub seconds: f64,
}

impl Outcome {
    /// A measure is shown to fall only on runs that pass their checks, and the JVM goes on after an overflow.
    pub fn ends_only_if_safe(&self) -> bool {
        self.termination.is_proved() && !self.assumes_termination && !self.safety.is_proved()
    }

    pub fn is_out_of_time(&self) -> bool {
        self.statuses().any(|status| matches!(status, Status::Unknown(doubt) if doubt.is_out_of_time))
    }

    /// Says so in each doubt that more time might have settled, beside its own reason.
    pub fn note_time_limit(&mut self) {
        let bounds = self.bounds.iter_mut().map(|bound| &mut bound.status);
        for status in [&mut self.safety, &mut self.contract, &mut self.termination].into_iter().chain(bounds)
        {
            if let Status::Unknown(doubt @ Doubt { is_final: false, is_out_of_time: false, .. }) = status {
                doubt.reason += "; a part of the search reached the time limit";
                doubt.is_out_of_time = true;
            }
        }
    }

    pub fn statuses(&self) -> impl Iterator<Item = &Status> {
        [&self.safety, &self.contract, &self.termination]
            .into_iter()
            .chain(self.bounds.iter().map(|bound| &bound.status))
    }
}
