mod exact;
mod sampled;

use std::time::Duration;

use quod_count::Budget;
use quod_report::Deadline;

fn budget() -> Budget {
    Budget::new(Deadline::after(Duration::from_secs(600)), 1 << 30)
}
