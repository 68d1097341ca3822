//! Follows each function through the modules that a pipeline of passes has made, and checks each step that changed it.

use std::time::Instant;

use quod_alive::module::File;
use quod_llvm::debug::{Place, demangle};
use quod_llvm::{GlobalId, Linkage};
use quod_report::{Diagnostic, FileId, Finding, Run, Sources, Verdict};
use quod_smt::Pool;
use serde_json::json;

use crate::{Options, answer, validate};

/// What one pass has made of the module before it.
#[derive(Clone)]
pub struct Step {
    /// The pass, as `opt` takes it.
    pub pass: String,
    /// Its name, without its parameters.
    pub name: String,
    /// The module that it makes.
    pub file: FileId,
    /// Whether it looks at one function at a time. Any other may use what it knows of callers and callees.
    pub is_local: bool,
}

/// The result for one function.
pub struct Followed {
    /// The verdict over all steps.
    pub finding: Finding,
    /// Its name in the IR.
    pub symbol: String,
    /// Where its source is, if the module says.
    pub place: Option<Place>,
    /// The position of the step that was refuted.
    pub guilty: Option<usize>,
}

struct Pipeline<'a> {
    sources: &'a Sources,
    /// The module before each step, and after the last.
    files: Vec<File>,
    steps: &'a [Step],
    options: &'a Options,
    pool: &'a Pool,
    run: &'a Run,
}

/// One result for each function of the first module. `settled` hears of each as soon as it is known.
pub fn check_steps(
    sources: &Sources,
    first: FileId,
    steps: &[Step],
    options: &Options,
    pool: &Pool,
    run: &Run,
    settled: &(dyn Fn(&Followed) + Sync),
) -> Result<Vec<Followed>, Diagnostic> {
    let files =
        [first].into_iter().chain(steps.iter().map(|step| step.file)).map(|file| File::trust(sources, file));
    let pipeline = Pipeline { sources, files: files.collect::<Result<_, _>>()?, steps, options, pool, run };
    let module = pipeline.files[0].module();
    let function = |(id, global): (GlobalId, &quod_llvm::Global)| {
        let place = module.definition(id);
        let name = place.as_ref().map_or_else(|| demangle(&global.name), |place| place.function.clone());
        (options.picks(&name) || options.picks(&global.name)).then_some((id, name, place))
    };
    let functions: Vec<_> = pipeline.files[0].functions().filter_map(function).collect();
    run.observer.planned(functions.len());
    Ok(run.map(&functions, |(id, name, place)| {
        let start = Instant::now();
        run.observer.status(name);
        let (mut finding, guilty) = pipeline.follow(*id, name);
        finding.seconds = start.elapsed().as_secs_f64();
        let followed =
            Followed { finding, symbol: module.globals[*id].name.to_string(), place: place.clone(), guilty };
        settled(&followed);
        followed
    }))
}

/// Whether a function may lose its body: nothing can call it any more, or another module defines it alike.
fn may_go(before: &File, id: GlobalId, after: &File) -> bool {
    let (global, module) = (&before.module().globals[id], after.module());
    match module.find(&global.name) {
        None => matches!(global.linkage, Linkage::Internal | Linkage::Equivalent),
        Some(rest) => global.linkage == Linkage::Equivalent && !module.globals[rest].is_defined,
    }
}

impl Pipeline<'_> {
    fn follow(&self, mut id: GlobalId, name: &str) -> (Finding, Option<usize>) {
        let global = &self.files[0].module().globals[id];
        let mut whole = Finding::new(self.sources, global.span, name, "refinement", Verdict::Proved);
        let (mut rows, mut changed, mut removed) = (vec![], Vec::<&str>::new(), None);
        for (position, step) in self.steps.iter().enumerate() {
            let (before, after) = (&self.files[position], &self.files[position + 1]);
            let Some(next) = after.find(&global.name) else {
                removed = Some(&step.name);
                if whole.verdict == Verdict::Proved && !may_go(before, id, after) {
                    whole = Finding { verdict: Verdict::Unknown, ..whole }
                        .summarised(format!("undecided in {}", step.name))
                        .because(format!(
                            "{}: it removes the body, but the function can still be called",
                            step.name
                        ))
                        .with("pass", &*step.name);
                }
                break;
            };
            let pair = [(before.clone(), std::mem::replace(&mut id, next)), (after.clone(), next)];
            if validate::is_unchanged(&pair) {
                continue;
            }
            let question = before.question(pair[0].1, after, next, &self.run.deadline());
            let options = Options { only_proves: !step.is_local, is_lenient: true, ..self.options.clone() };
            let (mut own, _) = answer(self.sources, &question, 0, &options, self.pool, self.run);
            if own.verdict != Verdict::Proved && !step.is_local {
                own = Finding::new(self.sources, global.span, name, "refinement", Verdict::Unknown)
                    .because("it works across functions, which is not modelled");
            }
            rows.push(json!({"pass": step.name, "verdict": own.verdict.name(), "reason": own.reason}));
            changed.extend((!changed.contains(&&*step.name)).then_some(&*step.name));
            let assumptions: Vec<String> =
                own.assumptions.drain(..).filter(|one| !whole.assumptions.contains(one)).collect();
            whole.assumptions.extend(assumptions);
            let reason = format!("{}: {}", step.name, own.reason.as_deref().unwrap_or_default());
            match own.verdict {
                Verdict::Proved => {}
                Verdict::Refuted => {
                    let summary = format!("{} in {}", own.summary.as_deref().unwrap_or_default(), step.name);
                    let found = Finding {
                        verdict: own.verdict,
                        details: own.details,
                        fields: own.fields,
                        assumptions: vec![],
                        ..whole
                    };
                    return (
                        found
                            .summarised(summary)
                            .because(reason)
                            .with("pass", &*step.name)
                            .with("steps", rows),
                        Some(position),
                    );
                }
                _ if whole.verdict == Verdict::Proved => {
                    whole = Finding { verdict: Verdict::Unknown, ..whole }
                        .summarised(format!("undecided in {}", step.name))
                        .because(reason)
                        .with("pass", &*step.name);
                }
                _ => {}
            }
        }
        if whole.verdict == Verdict::Proved {
            let through = match changed.len() {
                0 => "unchanged".into(),
                1..=4 => format!("through {}", changed.join(", ")),
                _ => format!("through {} steps", rows.len()),
            };
            whole = whole.summarised(
                removed.map_or(through.clone(), |pass| format!("{through}, until {pass} removes it")),
            );
        }
        (whole.with("steps", rows), None)
    }
}
