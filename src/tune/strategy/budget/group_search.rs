//! How one group spends a turn: it searches at some sizes, transfers their best kernels to the others, and holds the
//! finals, which race each searched size's leaders at greater length.

use std::collections::HashSet;

use super::group::Group;
use super::size_scheduler::{Phase, SizeScheduler};
use super::warm_start::WarmStart;
use super::{first_pass, transfer};
use crate::measure::halt::Flow;
use crate::store::GroupResult;
use crate::tune::racing::MAX_REPEATS;
use crate::tune::selection;
use crate::tune::session::Session;
use crate::tune::task::{FINAL_STAGE, Task};

/// The most sizes that are searched from the start.
const INITIAL_SEARCHES: usize = 32;
/// A turn longer than this selects winners once early. That shows the user verified winners, and measures how long the
/// last selection will take.
const EARLY_SELECTION_MIN_SECONDS: f64 = 8.0;
const EARLY_SELECTION_SHARE: f64 = 0.4;
/// The most of a turn that is kept for the finals.
const FINALS_SHARE: f64 = 0.2;
/// The finalists that the time for a final is reserved for.
const RESERVED_FINALISTS: usize = 16;

pub struct GroupSearch<'a> {
    pub task: &'a Task<'a>,
    pub group: Group,
    searches: SizeScheduler,
    /// The longest that the finals of a turn have taken.
    finals_seconds: f64,
}

impl<'a> GroupSearch<'a> {
    /// `seconds` is about the length of its first turn.
    pub fn new(session: &Session<'_>, task: &'a Task<'a>, seconds: f64) -> Flow<Self> {
        let mut group = Group::new(session, task);
        let mut searches = SizeScheduler::new(WarmStart::read(session, &mut group.space)?);
        let mut allowance = seconds - transfer::reserve(&group, seconds);
        while group.searched.len() < INITIAL_SEARCHES
            && let Some(cost) = searches.start_one(&mut group, allowance)
        {
            allowance -= cost;
        }
        Ok(Self { task, group, searches, finals_seconds: 0.0 })
    }

    /// Takes up what the store has. No deadline may cut this short, or the earlier winners would be lost.
    pub fn restore(&mut self, session: &mut Session<'_>, results: &[GroupResult], seconds: f64) -> Flow {
        self.announce(session);
        self.searches.warm_start.restore(session, &mut self.group, results, seconds)
    }

    /// Waits for a first kernel.
    pub fn start(&mut self, session: &mut Session<'_>) -> Flow {
        let group = &mut self.group;
        self.searches.submit_seeds(session, group)?;
        if group.searched.is_empty()
            && group.pool.descriptors.is_empty()
            && let Some(kernel) = group.space.tilings.first().cloned()
        {
            group.submit(session, &kernel)?;
        }
        group.prepare_to_measure(session, f64::INFINITY)?;
        while group.compiling() > 0 && group.pool.ready.is_empty() {
            group.sleep_and_collect(session)?;
        }
        Ok(())
    }

    fn announce(&self, session: &Session<'_>) {
        session.reporter.send(self.task.stage(FINAL_STAGE, self.group.space.permutations(), self.group.sizes.len()));
    }

    pub fn could_improve(&self) -> bool {
        !self.group.pool.ready.is_empty() && (!self.searches.is_empty() || self.group.unsearched().next().is_some())
    }

    /// Works for `seconds`, or until nothing is left to try.
    pub fn take_turn(&mut self, session: &mut Session<'_>, seconds: f64) -> Flow {
        self.announce(session);
        let end = session.now() + seconds;
        first_pass::measure(session, &mut self.group, session.now() + first_pass::MAX_SHARE * seconds)?;
        // New times need a new final, so a turn searches only if it has time for one as long as the last.
        if seconds > 1.5 * self.finals_seconds || self.finals_seconds == 0.0 {
            self.search(session, end)?;
        } else {
            self.transfer(session, end)?;
        }
        self.group.cancel_compiling(session);
        self.hold_finals(session, end - self.output_seconds())?;
        transfer::copy_to_duplicates(session, &mut self.group)?;
        selection::compact(session, &mut self.group.evaluator, self.task.min_importance(), end + 0.05)
    }

    fn search(&mut self, session: &mut Session<'_>, end: f64) -> Flow {
        let seconds = end - session.now();
        for share in (seconds > EARLY_SELECTION_MIN_SECONDS).then_some(EARLY_SELECTION_SHARE).into_iter().chain([1.0]) {
            let start = session.now();
            let reserve = transfer::reserve(&self.group, end - start).max(self.finals_reserve(seconds));
            let deadline = end - reserve - self.output_seconds();
            let until = start + share * (deadline - start);
            self.searches.run(session, &mut self.group, until, deadline, Phase::BeforeTransfer)?;
            self.searches.select_winners(session, &mut self.group, end)?;
        }
        self.transfer(session, end)?;
        loop {
            let measured_before = session.measured();
            let deadline = end - self.finals_reserve(seconds) - self.output_seconds();
            self.searches.run(session, &mut self.group, deadline, deadline, Phase::AfterTransfer)?;
            self.searches.select_winners(session, &mut self.group, end)?;
            if session.measured() == measured_before {
                return Ok(());
            }
        }
    }

    fn transfer(&mut self, session: &mut Session<'_>, end: f64) -> Flow {
        let end = end - self.output_seconds();
        transfer::measure(session, &mut self.group, end)
    }

    /// Each final has as many repeats as an equal part of the time allows.
    fn hold_finals(&mut self, session: &mut Session<'_>, end: f64) -> Flow {
        let start = session.now();
        let durations = self.group.durations();
        let mut rows: Vec<(usize, f64)> =
            self.searches.needs_final.iter().map(|&row| (row, durations.select(row))).collect();
        // The quickest come first, and leave their spare time to the others.
        rows.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        while let Some((row, _)) = rows.pop() {
            let allowance = (end - session.now()) / (rows.len() + 1) as f64 - self.group.durations().verify(row);
            let evaluator = &mut self.group.evaluator;
            let fits = |&repeats: &usize| selection::final_seconds(evaluator, row, repeats) <= allowance;
            if let Some(repeats) = (1..=MAX_REPEATS).rev().find(fits) {
                selection::select_after_final(session, evaluator, row, repeats)?;
                self.searches.needs_final.remove(&row);
                self.finals_seconds = self.finals_seconds.max(session.now() - start);
            }
        }
        Ok(())
    }

    /// The part of a turn of `seconds` that is kept for the finals.
    fn finals_reserve(&self, seconds: f64) -> f64 {
        let durations = self.group.durations();
        let longest = |&row: &usize| durations.race(row, RESERVED_FINALISTS, MAX_REPEATS) + durations.verify(row);
        self.group.searched.iter().map(longest).sum::<f64>().min(FINALS_SHARE * seconds).max(self.finals_seconds)
    }

    /// To write this group's results, and to add its winners to the library.
    fn output_seconds(&self) -> f64 {
        let Group { evaluator, searched, .. } = &self.group;
        let leaders = searched.iter().filter_map(|&row| evaluator.table.leader(row));
        let programs: HashSet<usize> = leaders.map(|leader| evaluator.candidates[leader.candidate].build).collect();
        programs.len() as f64 * self.group.seconds_to_add_a_program() + self.group.seconds_to_write()
    }
}
