//! The meaning of an asynchronous program, on the interpreter. Read `config` first.

mod config;
pub mod explore;
pub mod lasso;
pub mod replay;
pub mod trace;

pub use config::{Config, Ending, Move, Note, Pause, Runner, Step, Worker};

/// A run: `configs` has one entry more than `moves` and `steps`.
#[derive(Clone)]
pub struct History {
    pub configs: Vec<Config>,
    pub moves: Vec<Move>,
    pub steps: Vec<Step>,
}

impl History {
    pub fn new(runner: &Runner) -> History {
        History { configs: vec![runner.start()], moves: vec![], steps: vec![] }
    }

    /// `None` if one of the moves is not possible.
    pub fn of<'m>(runner: &Runner, moves: impl IntoIterator<Item = &'m Move>) -> Option<History> {
        let mut history = History::new(runner);
        moves.into_iter().try_for_each(|next| history.push(runner, next.clone()))?;
        Some(history)
    }

    pub fn last(&self) -> &Config {
        &self.configs[self.moves.len()]
    }

    pub fn push(&mut self, runner: &Runner, next: Move) -> Option<()> {
        let (config, step) = runner.step(self.last(), &next, None)?;
        self.configs.push(config);
        self.moves.push(next);
        self.steps.push(step);
        Some(())
    }

    pub fn truncate(&mut self, moves: usize) {
        self.configs.truncate(moves + 1);
        self.moves.truncate(moves);
        self.steps.truncate(moves);
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.steps.last(), Some(Step { ending: Some(Ending::Failed(_)), .. }))
    }
}
