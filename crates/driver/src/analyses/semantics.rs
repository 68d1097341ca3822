//! The options that `bounds` and `run` share.

use std::collections::BTreeMap;
use std::path::Path;

use quod_bounds::Options;
use quod_ir::CostModel;
use quod_report::{Diagnostic, Span};

use crate::job::Job;
use crate::request::Semantics;

pub fn options(job: &mut Job, semantics: &Semantics) -> Result<Options, Diagnostic> {
    Ok(Options {
        assume_termination: semantics.assume_termination,
        shared_lazy_vals: semantics.shared_lazy_vals,
        costs: semantics.cost_model.as_ref().map(|path| costs(job, path)).transpose()?.unwrap_or_default(),
        ..Options::default()
    })
}

fn costs(job: &mut Job, path: &Path) -> Result<CostModel, Diagnostic> {
    let (mut costs, file) = (CostModel::default(), job.read_path(path)?);
    let charges: BTreeMap<String, BTreeMap<toml::Spanned<String>, u32>> =
        toml::from_str(&job.sources[file].text).map_err(|error| {
            Diagnostic::at(Span::new(file, error.span().unwrap_or_default()), error.message())
        })?;
    for (resource, table) in &charges {
        for (charge, &amount) in table {
            costs
                .set(resource, charge.get_ref(), amount)
                .map_err(|cause| Diagnostic::at(Span::new(file, charge.span()), cause))?;
        }
    }
    Ok(costs)
}
