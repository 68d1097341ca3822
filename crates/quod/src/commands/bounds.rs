//! `quod bounds`

use std::path::PathBuf;

use quod_bounds::Options;
use quod_ir::CostModel;
use quod_report::{Diagnostic, Span};

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The Scala files of one program
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    semantics: Semantics,
}

/// What `run` shares with `bounds`.
#[derive(clap::Args)]
pub struct Semantics {
    /// What to take for granted; each result lists the assumptions that it uses
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    assume: Vec<Assumption>,
    /// A TOML file that overrides the charges for `steps` and `alloc`
    #[arg(long, value_name = "FILE")]
    cost_model: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Assumption {
    /// Every function ends, also with its contracts evaluated
    Termination,
    /// Objects that are equal share their lazy vals, as in Orb
    SharedLazyVals,
}

impl Semantics {
    pub fn options(&self, context: &mut Context) -> Result<Options, Diagnostic> {
        Ok(Options {
            assume_termination: self.assume.contains(&Assumption::Termination),
            shared_lazy_vals: self.assume.contains(&Assumption::SharedLazyVals),
            costs: self.costs(context)?,
            ..Options::default()
        })
    }

    fn costs(&self, context: &mut Context) -> Result<CostModel, Diagnostic> {
        type Charges =
            std::collections::BTreeMap<String, std::collections::BTreeMap<toml::Spanned<String>, u32>>;
        let mut costs = CostModel::default();
        let Some(path) = &self.cost_model else { return Ok(costs) };
        let file = context.read(path)?;
        let charges: Charges = toml::from_str(&context.sources[file].text).map_err(|error| {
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
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let options = args.semantics.options(context)?;
    let files = args.files.iter().map(|path| context.read(path)).collect::<Result<Vec<_>, _>>()?;
    let program = quod_scala::compile(&mut context.sources, &files)?;
    Ok(quod_bounds::check(&context.sources, &program, &context.solvers()?, &options, &context.run))
}
