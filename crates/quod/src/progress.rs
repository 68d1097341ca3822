//! The progress bar. It draws on standard error, and only on a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Progress {
        Progress(ProgressBar::new(0).with_style(style("{spinner} {elapsed} {wide_msg}")))
    }

    pub fn planned(&self, questions: usize) {
        self.0.inc_length(questions as u64);
        if self.0.length() > Some(1) {
            self.0.set_style(style("{bar:30} {pos}/{len} {elapsed} {wide_msg}"));
        }
        if std::io::stderr().is_terminal() {
            self.0.enable_steady_tick(Duration::from_millis(200));
        }
    }

    pub fn status(&self, line: &str) {
        self.0.set_message(line.to_owned());
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }

    pub fn finish(&self) {
        self.0.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are fixed")
}
