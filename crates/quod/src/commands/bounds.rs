//! `quod bounds`

use std::path::PathBuf;

use quod_bounds::Options;
use quod_ir::{CostModel, FunctionId, Program, Type};
use quod_report::{Diagnostic, Span};

use super::Outcome;
use crate::context::Context;
use crate::{fix, folders};

#[derive(clap::Args)]
pub struct Args {
    /// The Scala files of one program, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run the program, report how tight each bound is, and tighten the loose ones
    #[arg(long)]
    measure: bool,
    /// With --measure: a function of one integer, the size, that makes the calls to measure
    #[arg(long, value_name = "FUNCTION", requires = "measure")]
    driver: Option<String>,
    /// Write the inferred constants into the files, in place of the holes
    #[arg(long)]
    fix: bool,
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
    let options = Options { integer_holes: args.fix, ..args.semantics.options(context)? };
    let paths = folders::expand(&args.files, &["scala"])?;
    let files = paths.iter().map(|path| context.read(path)).collect::<Result<Vec<_>, _>>()?;
    let program = quod_scala::compile(&mut context.sources, &files)?;
    let (sources, pool) = (&context.sources, context.solvers()?);
    let findings = if args.measure || context.report.is_some() {
        let driver = args.driver.as_deref().map(|name| find_driver(&program, name)).transpose()?;
        let options = Options { sketch: !args.measure, ..options.clone() };
        quod_bounds::measure(sources, &program, &pool, &options, driver, &context.run)
    } else {
        quod_bounds::check(sources, &program, &pool, &options, &context.run)
    };
    for (path, &file) in paths.iter().zip(&files).filter(|_| args.fix) {
        let edits = quod_report::hole_edits(sources, file, &findings);
        if !edits.is_empty() {
            fix::write(path, &sources[file].text, &edits)
                .map_err(|error| Diagnostic::general(format!("cannot fix {}: {error}", path.display())))?;
        }
    }
    Ok(findings)
}

fn find_driver(program: &Program, name: &str) -> Result<FunctionId, Diagnostic> {
    let takes_size = |id: &FunctionId| matches!(program[*id].params[..], [size] if matches!(program[*id][size].ty, Type::Int(_)));
    let driver = program.find(name).into_iter().find(takes_size);
    driver.ok_or_else(|| {
        Diagnostic::general(format!("there is no function `{name}` that takes one integer"))
            .hint("a driver looks like `def drive(n: BigInt) = sort(descending(n))`")
    })
}
