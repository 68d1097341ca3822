//! `count`

use crate::job::Job;
use crate::{Language, Outcome};

pub fn count(job: &mut Job) -> Outcome {
    let mut findings = vec![];
    for input in job.inputs(&[Language::Latte])? {
        let file = job.read(&input)?;
        findings.push(quod_count::count(job.sources, file, job.run)?);
    }
    Ok(findings)
}
