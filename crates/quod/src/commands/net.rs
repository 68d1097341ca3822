//! `quod net`: coverability and boundedness of Petri nets.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use quod_nets::format::{Format, saved};
use quod_nets::{Net, Options, Problem, Property, Target};
use quod_report::{Diagnostic, Run};

use super::Outcome;
use crate::context::{Context, write};
use crate::folders;

#[derive(clap::Args)]
pub struct Args {
    /// Nets (mist's .spec, BFC's .tts, or a P/T net in .pnml), or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Bad markings, in place of the file's: 'p >= 2, q >= 1'; for .tts, 's|a,b' or a .prop file. Repeat for more
    #[arg(long, value_name = "MARKING")]
    target: Vec<String>,
    /// Initial values, in place of the file's: 'p = 1, q >= 0'; for .tts, 's|a,b/c' [default for .tts: 0/0]
    #[arg(long, value_name = "MARKING")]
    init: Option<String>,
    /// The property to decide
    #[arg(long, value_name = "PROPERTY", default_value = "safety", value_parser = property())]
    check: Property,
    /// Save the evidence for the verdict
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// Check saved evidence, with no search
    #[arg(long, value_name = "FILE", conflicts_with = "certificate")]
    verify: Option<PathBuf>,
    /// Convert the net to .spec, .pnml or .dot, and decide nothing
    #[arg(long, value_name = "FILE", conflicts_with_all = ["certificate", "verify", "check"])]
    emit_net: Option<PathBuf>,
}

fn property() -> impl TypedValueParser<Value = Property> {
    PossibleValuesParser::new(Property::ALL.map(Property::name))
        .map(|name| Property::ALL.into_iter().find(|property| property.name() == name).unwrap_or_default())
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let is_one_net = matches!(&args.files[..], [file] if !file.is_dir());
    if !is_one_net && (args.certificate.is_some() || args.verify.is_some() || args.emit_net.is_some()) {
        return Err(Diagnostic::general(
            "--certificate, --verify and --emit-net take one net, not a folder or several",
        )
        .into());
    }
    let mut findings = vec![];
    for path in folders::expand(&args.files, &["spec", "tts", "pnml"])? {
        findings.extend(run_on(&path, args, context)?);
    }
    Ok(findings)
}

fn run_on(path: &Path, args: &Args, context: &mut Context) -> Outcome {
    let (file, started) = (context.read(path)?, Instant::now());
    let mut targets = vec![];
    for target in &args.target {
        if target.ends_with(".prop") {
            let file = context.read(Path::new(target))?;
            let lines = context.sources[file].text.lines().filter_map(|line| line.split('#').next());
            let before = targets.len();
            targets.extend(lines.filter(|line| !line.trim().is_empty()).map(String::from));
            if targets.len() == before {
                return Err(Diagnostic::general(format!("{target} holds no target")).into());
            }
        } else {
            targets.push(target.clone());
        }
    }
    let options = Options { property: args.check, targets, initial: args.init.clone(), brief: !context.json };
    let problem = Problem::read(&context.sources, file, &options)?;
    if let Some(path) = &args.emit_net {
        emit(context, path, &problem.net, &problem.targets)?;
        context.if_no_findings = format!("wrote {}", path.display());
        return Ok(vec![]);
    }
    // A net is one question, and a large one takes a while to read.
    let run = Run { timeout: context.run.timeout.saturating_sub(started.elapsed()), ..context.run.clone() };
    if let Some(path) = &args.verify {
        let certificate = context.read(path)?;
        return Ok(vec![problem.verify(&context.sources, certificate, &options, &run)?]);
    }
    let (finding, evidence) = problem.decide(&context.sources, &options, &run)?;
    if let (Some(path), Some(evidence)) = (&args.certificate, evidence) {
        write(&context.sources, path, &saved::write(&problem.net, args.check, &evidence))?;
    }
    Ok(vec![finding])
}

/// Writes a net in the format that `path` ends in.
pub fn emit(context: &Context, path: &Path, net: &Net, targets: &[Target]) -> Result<(), Diagnostic> {
    let name = path.to_string_lossy();
    let text = Format::of(&name).ok_or("its name must end in .spec, .pnml or .dot".into());
    let text = text.and_then(|format| format.write(net, targets));
    write(
        &context.sources,
        path,
        &text.map_err(|why| Diagnostic::general(format!("cannot write {name}: {why}")))?,
    )
}
