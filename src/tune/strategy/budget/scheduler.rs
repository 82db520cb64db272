//! Shares a budget among the groups. Each has a first pass and then a turn, and those that could use more time get what
//! is left.

use std::collections::BTreeMap;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::group_search::GroupSearch;
use super::output_reserve::OutputReserve;
use super::{first_pass, prefetch, selector_samples, sizes, transfer};
use crate::measure::halt::{Flow, Halt};
use crate::measure::time_model::{TimeModel, call_at};
use crate::model::diagnostic::Diagnostic;
use crate::model::target::Platform;
use crate::tune::session::Session;
use crate::tune::task::Task;
use crate::tune::{conclusion, selection};

/// This long after the tuning time has ended, even a kernel that is still running is cut off.
const GRACE_SECONDS: f64 = 1.5;
/// A group needs this long to compile and try its first kernels. Each gets it before the rest of the time is shared.
const MIN_TURN_SECONDS: f64 = 3.0;
/// Those minimum turns together take no more than this part of the time.
const MIN_TURNS_SHARE: f64 = 0.5;
/// The most groups that are kept in memory between their first pass and their first turn.
const MAX_STARTED: usize = 16;
/// The most groups that are kept in memory for another turn.
const MAX_WAITING: usize = 16;
const LISTED_SIZES: usize = 4;

struct Scheduler<'a> {
    reserve: OutputReserve,
    /// Of the time, for each group.
    shares: Vec<f64>,
    /// The groups that have had their first pass and no turn, by number.
    started: BTreeMap<usize, GroupSearch<'a>>,
    /// The groups that have had a turn and could use another.
    waiting: Vec<GroupSearch<'a>>,
    /// The sizes that were given a kernel without a time, as they are shown.
    unmeasured: Vec<Vec<u64>>,
}

pub fn tune<'a>(session: &mut Session<'_>, tasks: &'a [Task<'a>], budget: Duration) -> Flow {
    let mut scheduler = Scheduler {
        reserve: OutputReserve::new(session, tasks, budget),
        shares: shares(session, tasks),
        started: BTreeMap::new(),
        waiting: Vec::new(),
        unmeasured: Vec::new(),
    };
    let (started_groups, current_group) = crossbeam_channel::unbounded();
    let outcome = std::thread::scope(|scope| {
        // On the CPU, compilers would disturb the times.
        if session.device.target.platform() != Platform::Cpu {
            let seconds = budget.as_secs_f64() * session.compile_queue.threads() as f64;
            let allowances: Vec<f64> = (0..tasks.len()).map(|group| turn(seconds, &scheduler.shares, group)).collect();
            let batch = session.compile_queue.prefetch_batch();
            let device = session.device;
            scope.spawn(move || prefetch::run(device, tasks, &allowances, batch, &current_group));
        }
        let scheduler = &mut scheduler;
        let session = &mut *session;
        tasks.chunks(MAX_STARTED).try_for_each(move |tasks| {
            scheduler.first_passes(session, tasks)?;
            scheduler.first_turns(session, &started_groups)
        })
    });
    let mut outcome = outcome.and_then(|()| scheduler.further_turns(session));
    let started = std::mem::take(&mut scheduler.started).into_values();
    for search in std::mem::take(&mut scheduler.waiting).into_iter().chain(started) {
        outcome = outcome.and(scheduler.conclude(session, search, Ok(())));
    }
    if !scheduler.unmeasured.is_empty() {
        session.reporter.report(unmeasured_warning(&scheduler.unmeasured));
    }
    outcome?;
    let end = scheduler.reserve.end_of_samples(session.now());
    if end <= session.now() {
        return Ok(());
    }
    match with_deadline(session, end, |session| selector_samples::measure(session, tasks, end)) {
        Err(Halt::SkipGroup) => Ok(()),
        outcome => outcome,
    }
}

impl<'a> Scheduler<'a> {
    /// Gives the sizes of these groups a measured winner before any of them gets a second kernel.
    fn first_passes(&mut self, session: &mut Session<'_>, tasks: &'a [Task<'a>]) -> Flow {
        let first = tasks[0].number;
        let own_seconds = |scheduler: &Self, session: &Session<'_>, task: &Task<'_>| {
            turn(scheduler.seconds_left(session), &scheduler.shares[first..], task.number - first)
        };
        // The time that a group does not need is added to the later groups' own.
        let mut spare_seconds = 0.0;
        let results = session.store.group_results(session.device_id)?;
        for task in tasks {
            let mut search = GroupSearch::new(session, task, own_seconds(self, session, task))?;
            let restored = search.restore(session, &results, own_seconds(self, session, task));
            let outcome = with_deadline(session, self.reserve.end_of_tuning(), |session| {
                restored?;
                search.start(session)?;
                // This is worked out again, so that all groups share the wait for a driver and first kernels.
                let end = session.now() + first_pass::MAX_SHARE * own_seconds(self, session, task) + spare_seconds;
                first_pass::measure(session, &mut search.group, end)?;
                spare_seconds = (end - session.now()).max(0.0);
                Ok(())
            });
            match outcome {
                Ok(()) => drop(self.started.insert(task.number, search)),
                outcome => self.end_turn(session, search, outcome)?,
            }
        }
        Ok(())
    }

    /// `started_groups` gets the number of each group as its turn begins.
    fn first_turns(&mut self, session: &mut Session<'_>, started_groups: &Sender<usize>) -> Flow {
        while let Some((number, search)) = self.started.pop_first() {
            let _ = started_groups.send(number);
            let seconds = turn(self.seconds_left(session), &self.shares[number..], 0);
            self.give_turn(session, search, seconds)?;
        }
        Ok(())
    }

    fn further_turns(&mut self, session: &mut Session<'_>) -> Flow {
        while !self.waiting.is_empty() && self.seconds_left(session) > 1.0 {
            let count = ((self.seconds_left(session) / MIN_TURN_SECONDS) as usize).clamp(1, self.waiting.len());
            let shares: Vec<f64> = self.waiting[..count].iter().map(|search| self.shares[search.task.number]).collect();
            let measured_before = session.measured();
            for index in 0..count {
                let search = self.waiting.remove(0);
                let seconds = turn(self.seconds_left(session), &shares[index..], 0);
                self.give_turn(session, search, seconds)?;
            }
            // What is left to try does not fit in the time.
            if session.measured() == measured_before {
                break;
            }
        }
        Ok(())
    }

    fn give_turn(&mut self, session: &mut Session<'_>, mut search: GroupSearch<'a>, seconds: f64) -> Flow {
        search.group.evaluator.forget_stored();
        let outcome =
            with_deadline(session, self.reserve.end_of_tuning(), |session| search.take_turn(session, seconds));
        self.end_turn(session, search, outcome)
    }

    fn end_turn(&mut self, session: &mut Session<'_>, mut search: GroupSearch<'a>, outcome: Flow) -> Flow {
        search.group.cancel_compiling(session);
        self.reserve.add_winners(&search.group);
        if outcome.is_ok() && search.could_improve() && self.waiting.len() < MAX_WAITING {
            self.waiting.push(search);
            return Ok(());
        }
        self.conclude(session, search, outcome)
    }

    fn conclude(&mut self, session: &mut Session<'_>, search: GroupSearch<'_>, outcome: Flow) -> Flow {
        let GroupSearch { task, mut group, .. } = search;
        let outcome = outcome.and_then(|()| selection::replace_lost_winners(session, &mut group.evaluator));
        let outcome = outcome.map(|()| self.unmeasured.extend(transfer::assign_unmeasured(session, &mut group)));
        match conclusion::conclude(session, task, &mut group.evaluator, outcome) {
            Err(Halt::SkipGroup) => session.reporter.report(task.skipped_notice()),
            outcome => outcome?,
        }
        Ok(())
    }

    fn seconds_left(&self, session: &Session<'_>) -> f64 {
        let searches = self.waiting.iter().chain(self.started.values());
        let writing: f64 = searches.map(|search| search.group.seconds_to_write()).sum();
        (self.reserve.end_of_tuning() - writing - session.now()).max(0.0)
    }
}

/// Cuts off work that runs well past `end`, which is no error.
fn with_deadline<'a>(session: &mut Session<'a>, end: f64, work: impl FnOnce(&mut Session<'a>) -> Flow) -> Flow {
    let deadline = end + GRACE_SECONDS;
    session.reporter.deadline = Some(deadline);
    let outcome = work(session);
    session.reporter.deadline = None;
    match outcome {
        Err(Halt::SkipGroup) if session.now() >= deadline => Ok(()),
        outcome => outcome,
    }
}

/// The part of `seconds` that goes to one of the groups with these shares.
fn turn(seconds: f64, shares: &[f64], index: usize) -> f64 {
    let groups = shares.len() as f64;
    let minimum = MIN_TURN_SECONDS.min(MIN_TURNS_SHARE * seconds / groups);
    minimum + (seconds - minimum * groups) * shares[index] / shares.iter().sum::<f64>()
}

/// A group's sizes share their compiled kernels, so its base share is only the square root of their number.
fn shares(session: &Session<'_>, tasks: &[Task<'_>]) -> Vec<f64> {
    let work = |Task { group, .. }: &Task<'_>| {
        let model = TimeModel::on_device(&group.problem, session.device);
        let sizes = group.sizes.iter().zip(&group.calls);
        sizes.map(|(size, &calls)| calls as f64 * model.typical(&call_at(&group.problem, size))).sum()
    };
    let base: Vec<f64> = tasks.iter().map(|task| (task.group.sizes.len().max(1) as f64).sqrt()).collect();
    sizes::blend(&base, &tasks.iter().map(work).collect::<Vec<_>>())
}

fn unmeasured_warning(sizes: &[Vec<u64>]) -> Diagnostic {
    let mut listed: Vec<String> = sizes.iter().take(LISTED_SIZES).map(|size| format!("{size:?}")).collect();
    listed.extend((sizes.len() > LISTED_SIZES).then(|| format!("and {} more", sizes.len() - LISTED_SIZES)));
    let message = format!("{} of the sizes were not measured in the time: {}", sizes.len(), listed.join(", "));
    let help =
        "they have the kernels of nearby sizes, and 0 GFLOP/s in the logic; run the same command again to measure more";
    Diagnostic::warning(message, help)
}

#[test]
fn turns_fill_the_time_and_every_group_gets_some() {
    let turns = |seconds: f64| [0, 1].map(|index| turn(seconds, &[1.0, 0.0], index));
    assert_eq!((turns(100.0), turns(4.0)), ([97.0, 3.0], [3.0, 1.0]));
}
