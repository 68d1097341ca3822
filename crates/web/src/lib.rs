//! quod in the browser: the playground ([`Playground`]) and the HTML report ([`report`]). Both show
//! [`Finding`](quod_report::Finding)s with the scripts in `page/`. Read `server` first, then `page/results.js`.
//!
//! Invariants:
//! - The playground is handed an [`Engine`] that answers the driver's requests. A picture only draws a finding's fields.
//! - Nothing here opens a file. All that is served is compiled in.
//! - Users' text reaches a page as JSON, and enters the document only as text nodes.

#![deny(missing_docs)]

mod assets;
mod http;
mod job;
mod report;
mod runs;
mod server;
mod view;

pub use report::{is_report, report};
pub use runs::Engine;
pub use server::{Limits, Playground};
