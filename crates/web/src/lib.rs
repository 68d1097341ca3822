//! quod in the browser: the playground ([`Playground`]) and the HTML report ([`report`]). Both show
//! [`Finding`](quod_report::Finding)s with the scripts in `page/`. Read `server` first, then `page/results.js`.
//!
//! Invariants:
//! - No analysis is known here. The playground is handed an [`Engine`], and a picture only draws a finding's fields.
//! - Nothing here opens a file. All that is served is compiled in.
//! - Users' text reaches a page as JSON, and enters the document only as text nodes.

mod assets;
mod http;
mod report;
mod runs;
mod server;
mod view;

pub use report::{is_report, report};
pub use runs::{Analysis, Answer, Engine, Job};
pub use server::{Limits, Playground};
