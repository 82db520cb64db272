//! The strategy of `--budget`.

use std::time::Duration;

use super::reporter::Flow;
use super::session::Session;
use super::task::Task;

pub fn tune<'a>(session: &mut Session<'a>, tasks: &'a [Task<'a>], _budget: Duration) -> Flow {
    super::exhaustive::tune(session, tasks)
}
