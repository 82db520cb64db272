//! The strategy of `--budget`: it searches instead of enumerating, and ends on time.
//!
//! Each group gets a share of the time that is left, and spends it in a `Campaign`. That hunts for the best kernel at
//! some representative sizes, tries the hunts' few best at each other size, and gives the sizes that it never reached
//! the kernel of a neighbour.

mod campaign;
mod catalogue;
mod closing;
mod hunt;
mod model;
mod serving;
mod sizes;

use std::time::Duration;

use self::campaign::Campaign;
use self::closing::Closing;
use self::model::CostModel;
use super::publish;
use super::reporter::{Flow, Halt};
use super::session::Session;
use super::task::Task;
use crate::diagnostic::Diagnostic;
use crate::target::Platform;

/// Seconds past the end of the tuning time at which even a kernel that is still running is cut off.
const GRACE: f64 = 1.5;

/// The seconds in which a group can compile and try its first kernels. Each has these before the rest is shared, and
/// time that later groups did not need goes back to as many earlier ones as can have them.
const LEAST_TURN: f64 = 3.0;

pub fn tune<'a>(session: &mut Session<'a>, tasks: &'a [Task<'a>], budget: Duration) -> Flow {
    let mut closing = Closing::start(session, tasks, budget)?;
    let mut unfinished: Vec<&Task<'_>> = tasks.iter().collect();
    let outcome = loop {
        unfinished = match take_turns(session, &unfinished, &mut closing) {
            Ok(unfinished) => unfinished,
            Err(halt) => break Err(halt),
        };
        let turns = ((closing.tuning_ends() - now(session)) / LEAST_TURN) as usize;
        unfinished.truncate(turns);
        if unfinished.is_empty() {
            break Ok(());
        }
    };
    session.reporter.deadline = None;
    outcome
}

/// Gives each group its share of the time. Returns those that could use more.
fn take_turns<'a>(session: &mut Session<'a>, tasks: &[&'a Task<'a>], closing: &mut Closing) -> Flow<Vec<&'a Task<'a>>> {
    let shares = shares(session, tasks);
    let turn = |index: usize, start: f64, end: f64| {
        let (left, groups) = ((end - start).max(0.0), (tasks.len() - index) as f64);
        let least = LEAST_TURN.min(left / groups);
        least + (left - least * groups) * shares[index] / shares[index..].iter().sum::<f64>()
    };
    let (mut unfinished, mut next) = (Vec::new(), None);
    for (index, &task) in tasks.iter().enumerate() {
        let (start, last_moment) = (now(session), closing.tuning_ends());
        let end = start + turn(index, start, last_moment);
        let mut campaign = next.take().map_or_else(|| Campaign::new(session, task, end - start), Ok)?;
        session.reporter.deadline = Some(Duration::from_secs_f64(last_moment.max(0.0) + GRACE));
        let outcome = campaign.explore(session, end).and_then(|()| {
            // The compilers have nothing more to do for this group, and on a GPU they disturb nothing.
            if let Some(task) = tasks.get(index + 1).filter(|_| session.device.target.platform() != Platform::Cpu) {
                next.insert(Campaign::new(session, task, turn(index + 1, end, last_moment))?).order_seeds(session);
            }
            campaign.complete(session, end)
        });
        let is_overdue =
            session.reporter.deadline.take().is_some_and(|deadline| session.reporter.elapsed() >= deadline);
        let outcome = match outcome {
            Err(Halt::SkipGroup) if is_overdue => Ok(()),
            outcome => outcome,
        };
        let outcome = outcome.map(|()| campaign.presume_the_rest(session));
        closing.add_winners(&campaign);
        match publish::conclude(session, &mut campaign.contest, outcome) {
            Ok(()) => unfinished.extend(campaign.could_improve().then_some(task)),
            Err(Halt::SkipGroup) => {
                session.reporter.report(Diagnostic::notice(format!("skipped the rest of {}", task.label()), ""))
            }
            Err(halt) => return Err(halt),
        }
    }
    Ok(unfinished)
}

/// Sizes of one group share their compiled kernels, so a group's even part grows only with the root of their number.
fn shares(session: &Session<'_>, tasks: &[&Task<'_>]) -> Vec<f64> {
    let work = |task: &&Task<'_>| {
        let (group, model) = (task.group, CostModel::new(&task.group.problem, session.device));
        group
            .sizes
            .iter()
            .zip(&group.calls)
            .map(|(size, &calls)| calls as f64 * model.typical(&group.problem, size))
            .sum()
    };
    let even: Vec<f64> = tasks.iter().map(|task| (task.group.sizes.len().max(1) as f64).sqrt()).collect();
    sizes::blend(&even, &tasks.iter().map(work).collect::<Vec<_>>())
}

/// Seconds since the run began, without its pauses.
fn now(session: &Session<'_>) -> f64 {
    session.reporter.elapsed().as_secs_f64()
}
