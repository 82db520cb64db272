//! How one group spends its time: which size is hunted next, and what is compiled meanwhile. Times are the run's
//! seconds.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use super::catalogue::{Catalogue, Description};
use super::hunt::{Hunt, Limits, Outlook};
use super::model::CostModel;
use super::now;
use super::serving::{Precedent, precedents};
use super::sizes::{self, Profile};
use crate::config::Stage;
use crate::engine::contest::{Contest, Standing};
use crate::engine::reporter::Flow;
use crate::engine::session::Session;
use crate::engine::task::Task;
use crate::kernel;
use crate::solution::{Call, Factor, Space};
use crate::target::Platform;
use crate::worker::Settings;

pub struct Campaign<'a> {
    pub contest: Contest<'a>,
    pub(super) catalogue: Catalogue,
    pub(super) model: CostModel,
    pub(super) profiles: Vec<Profile>,
    pub(super) precedents: Vec<Precedent>,
    /// By entry.
    pub(super) kernels: HashMap<usize, Rc<Description>>,
    /// The rows that are or were hunted.
    pub(super) hunted: Vec<usize>,
    hunts: Vec<Hunt>,
    programs: HashSet<u64>,
    call: Call,
    is_cpu: bool,
    compilers: usize,
    /// Seconds of waiting for compilers, the programs that came of it, and seconds of all else in the hunts.
    compiling: (f64, usize),
    measuring: f64,
    /// A hunt was given up with kernels untried, for want of time.
    is_cut_short: bool,
}

/// Sizes hunted from the start, and at any one time.
const FIRST_HUNTS: usize = 32;
const MOST_HUNTS: usize = 200;
/// The least that makes a hunt worth starting: so many probes, and so many seconds of choosing and checking kernels.
const LEAST_HUNT: (f64, f64) = (10.0, 0.25);
/// A visit to a size takes up to so many kernels, or as many as run in so many seconds.
const VISIT: (usize, f64) = (10, 0.2);
/// The early race shows the user checked winners, and tells how long the last race will take.
const BEFORE_EARLY_RACE: f64 = 0.4;
/// On the CPU, where nothing can be timed meanwhile, compiling takes no more than this share while there is a choice.
const COMPILING_SHARE: f64 = 0.45;
const NAP: Duration = Duration::from_millis(5);

impl<'a> Campaign<'a> {
    /// `seconds` is about the time that it will have.
    pub fn new(session: &mut Session<'a>, task: &'a Task<'a>, seconds: f64) -> Flow<Self> {
        let (problem, target) = (&task.group.problem, &session.device.target);
        let general = Space { factors: vec![Factor::of_solutions([&kernel::general_solution(problem, target)])] };
        let explored =
            kernel::explore(problem, target).into_iter().chain([general]).filter(|_| task.explores(session.job));
        let spaces: Vec<Space> = [own_space(task)]
            .into_iter()
            .chain(explored)
            .map(|space| kernel::effective_space(problem, &space, target))
            .collect();
        let (contest, model) =
            (Contest::new(session, task, &task.group.sizes, &spaces), CostModel::new(problem, session.device));
        let mut catalogue = Catalogue::new(problem, target, spaces);
        let mut campaign = Self {
            contest,
            precedents: precedents(session, problem, &mut catalogue)?,
            catalogue,
            model,
            profiles: sizes::profiles(task.group, &model),
            kernels: HashMap::new(),
            hunted: Vec::new(),
            hunts: Vec::new(),
            programs: HashSet::new(),
            call: Settings::new(task.globals(), problem).call(problem),
            is_cpu: target.platform() == Platform::Cpu,
            compilers: session.compilers.count(),
            compiling: (0.0, 0),
            measuring: 0.0,
            is_cut_short: false,
        };
        let mut allowance = seconds - campaign.serving_reserve(seconds);
        while campaign.hunts.len() < FIRST_HUNTS
            && let Some(cost) = campaign.start_hunt(allowance)
        {
            allowance -= cost;
        }
        Ok(campaign)
    }

    /// Sets the compilers to work on every hunt's first seeds.
    pub fn order_seeds(&mut self, session: &Session<'_>) {
        let mut is_dry = false;
        while !std::mem::replace(&mut is_dry, true) {
            for index in 0..self.hunts.len() {
                let (has_room, limits) = (
                    self.contest.compiling() < self.queue_length(),
                    Limits { only: None, microseconds: f64::INFINITY },
                );
                if let Some(seed) = has_room.then(|| self.hunts[index].next_seed(limits)).flatten() {
                    self.assign(session, index, seed);
                    is_dry = false;
                }
            }
        }
    }

    /// Hunts at the representative sizes, leaving the time that the others will need before `end`.
    pub fn explore(&mut self, session: &mut Session<'_>, end: f64) -> Flow {
        session.reporter.send(self.contest.task.stage("Final", self.catalogue.permutations(), self.profiles.len()));
        self.restore(session, end)?;
        self.order_seeds(session);
        self.await_a_kernel(session)?;
        for part in [BEFORE_EARLY_RACE, 1.0] {
            let start = now(session);
            let last_moment = end - self.serving_reserve(end - start) - self.own_closing();
            self.hunt(session, start + part * (last_moment - start), last_moment)?;
            self.settle(session, end)?;
        }
        Ok(())
    }

    /// Serves the other sizes, and goes on hunting if that leaves time.
    pub fn complete(&mut self, session: &mut Session<'_>, end: f64) -> Flow {
        self.serve(session, end - self.own_closing())?;
        loop {
            let (start, last_moment) = (now(session), end - self.own_closing());
            self.hunt(session, last_moment, last_moment)?;
            self.settle(session, end)?;
            if now(session) - start < 0.2 {
                break;
            }
        }
        self.contest.cancel_orders();
        self.serve_duplicates(session)?;
        self.contest.compact(session, Some(Duration::from_secs_f64(end + 0.2)))
    }

    pub fn could_improve(&self) -> bool {
        let is_waiting = |(row, profile): (usize, &Profile)| {
            profile.original == row && !profile.is_hunted && !self.contest.rows[row].too_large
        };
        !self.kernels.is_empty()
            && (self.is_cut_short || !self.hunts.is_empty() || self.profiles.iter().enumerate().any(is_waiting))
    }

    /// A CPU's library compiles its kernels again, as objects to link.
    pub fn seconds_to_add_a_program(&self) -> f64 {
        if self.is_cpu {
            (self.compiling.0 / self.compiling.1.max(1) as f64).max(self.contest.cost.compile())
        } else {
            0.002
        }
    }

    /// To write this group's table, and to add its winners to the library.
    fn own_closing(&self) -> f64 {
        let leaders = self.hunted.iter().filter_map(|&row| self.kernels.get(&self.contest.leader(row)?.0));
        let programs = leaders.map(|kernel| kernel.program).collect::<HashSet<_>>().len();
        programs as f64 * self.seconds_to_add_a_program()
            + 40e-9 * (self.profiles.len() * self.contest.entries.len()) as f64
    }

    /// Starts at the size that would add most, of those that `allowance` is enough for. Returns what it will cost.
    fn start_hunt(&mut self, allowance: f64) -> Option<f64> {
        let pace = self.pace();
        let cost = |row: usize| {
            LEAST_HUNT.0 * self.launch_seconds(row, pace) + LEAST_HUNT.1 + self.crowning_seconds(row, pace)
        };
        let is_free = |&row: &usize| {
            self.profiles[row].original == row && !self.profiles[row].is_hunted && !self.contest.rows[row].too_large
        };
        let free = || (0..self.profiles.len()).filter(is_free);
        let novel = free()
            .filter(|&row| cost(row) <= allowance)
            .max_by(|&a, &b| self.profiles[a].novelty().total_cmp(&self.profiles[b].novelty()));
        // However short the time, the quickest size is tried, if a few launches of it can be had.
        let quickest = || {
            free()
                .min_by(|&a, &b| cost(a).total_cmp(&cost(b)))
                .filter(|&row| 3.0 * self.launch_seconds(row, pace) <= allowance.max(0.5))
        };
        let row = novel.or_else(|| self.hunted.is_empty().then(quickest)?).filter(|_| self.catalogue.grids() > 0)?;
        let (cost, position) = (cost(row), self.profiles[row].position);
        self.profiles
            .iter_mut()
            .for_each(|profile| profile.gap = profile.gap.min(profile.position.distance(&position)));
        self.profiles[row].is_hunted = true;
        self.hunted.push(row);
        let outlook =
            Outlook::new(&self.contest.problem, &self.contest.rows[row].size, self.call, self.model, &self.catalogue);
        let mut hunt = Hunt::new(row, outlook, &self.catalogue);
        self.precedents_near(row).into_iter().rev().for_each(|seed| hunt.seeds.push_front(seed));
        self.hunts.push(hunt);
        Some(cost)
    }

    /// Visits the hunt that is furthest behind its share, until `until`, or until just enough is left before
    /// `last_moment` to crown them all.
    fn hunt(&mut self, session: &mut Session<'_>, until: f64, last_moment: f64) -> Flow {
        loop {
            let pace = self.pace();
            let crowning = |hunt: &Hunt| hunt.crowning.unwrap_or_else(|| self.crowning_seconds(hunt.row, pace));
            let owed: f64 = self.hunts.iter().filter(|hunt| hunt.is_unsettled).map(crowning).sum();
            let left = last_moment - owed - now(session);
            let is_untried = self.hunted.iter().all(|&row| self.contest.leader(row).is_none())
                && self.hunts.iter().any(|hunt| !hunt.pending.is_empty());
            if (now(session) >= until || left <= 0.0) && !is_untried {
                return Ok(());
            }
            if self.hunts.len() < MOST_HUNTS && self.hunts.iter().all(Hunt::is_picked_over) {
                self.start_hunt(left);
            }
            let lag = |hunt: &Hunt| {
                hunt.spent / self.profiles[hunt.row].share * if hunt.is_picked_over() { 8.0 } else { 1.0 }
            };
            let awake = (0..self.hunts.len()).filter(|&index| !self.hunts[index].is_idle);
            match awake.min_by(|&a, &b| lag(&self.hunts[a]).total_cmp(&lag(&self.hunts[b]))) {
                Some(index) => self.visit(session, index, left)?,
                None if self.hunts.is_empty() => return Ok(()),
                None => {
                    std::thread::sleep(NAP);
                    self.collect(session)?;
                }
            }
        }
    }

    /// Chooses a batch, and times those of the hunt's kernels that are ready.
    fn visit(&mut self, session: &mut Session<'_>, index: usize, left: f64) -> Flow {
        let (start, row) = (now(session), self.hunts[index].row);
        let found_none_of_any = self.choose_batch(session, index, left);
        let compiling = self.compiling.0;
        self.await_quiet(session, start + left)?;
        let is_decided = |entry: usize| {
            self.contest.entries[entry].standing != Standing::Ordered && !(self.is_cpu && self.contest.compiling() > 0)
        };
        let batch: Vec<_> = self.hunts[index].pending.extract_if(.., |pending| is_decided(pending.1)).collect();
        self.probe(session, row, &batch.iter().map(|pending| pending.1).collect::<Vec<_>>())?;

        let (hunt, spent) = (&mut self.hunts[index], now(session) - start);
        batch.iter().for_each(|(kernel, entry)| hunt.learn(kernel, self.contest.cell(row, *entry).microseconds()));
        self.measuring += spent - (self.compiling.0 - compiling);
        // Any size may use a compiled kernel, so the one that asked for it pays only a part.
        hunt.spent += spent - 0.7 * (self.compiling.0 - compiling);
        hunt.is_unsettled |= !batch.is_empty();
        hunt.is_idle = batch.is_empty() && self.contest.compiling() > 0;
        let is_exhausted = hunt.is_exhausted(&mut self.catalogue);
        let is_stuck = found_none_of_any && batch.is_empty() && hunt.pending.is_empty() && !hunt.lower_standards();
        if is_exhausted || is_stuck || self.contest.rows[row].too_large {
            self.is_cut_short |= is_stuck && !is_exhausted && self.contest.leader(row).is_some();
            self.hunts.swap_remove(index);
            self.contest.crown(session, row)?;
        }
        Ok(())
    }

    /// Adds to a hunt's pending kernels. True if it found no more, even though it was free to have any compiled.
    fn choose_batch(&mut self, session: &Session<'_>, index: usize, left: f64) -> bool {
        let row = self.hunts[index].row;
        for entry in self.suggestions(row, 4).into_iter().rev() {
            self.hunts[index].seeds.push_front(self.kernels[&entry].clone());
        }
        let launch = self.launch_seconds(row, self.pace());
        let wanted = ((VISIT.1.min(left / 4.0) / launch) as usize).clamp(1, VISIT.0);

        let mut must_compile = false;
        loop {
            let waiting = self.hunts[index].pending.iter().filter(|pending| !self.contest.is_built(pending.1)).count();
            let has_room = self.contest.compiling() < self.queue_length() && waiting < self.most_waiting();
            if self.hunts[index].pending.len() - waiting >= wanted || self.is_cpu && waiting >= self.compilers {
                return false;
            }
            let is_thrifty =
                self.is_cpu && self.compiling.0 > 1.0 + self.measuring * COMPILING_SHARE / (1.0 - COMPILING_SHARE);
            let may_compile = has_room && (must_compile || !is_thrifty || waiting > 0);
            let limits =
                Limits { only: (!may_compile).then_some(&self.programs), microseconds: 1e6 * left.max(0.5) / 3.0 };
            match self.hunts[index].next(&mut self.catalogue, limits) {
                Some(kernel) => self.assign(session, index, kernel),
                None if has_room && !may_compile && self.hunts[index].pending.is_empty() => must_compile = true,
                None => return may_compile,
            }
        }
    }

    fn assign(&mut self, session: &Session<'_>, index: usize, kernel: Rc<Description>) {
        match self.order(session, &kernel) {
            Some(entry) => self.hunts[index].pending.push((kernel, entry)),
            None => self.hunts[index].learn(&kernel, None),
        }
    }

    pub(super) fn order(&mut self, session: &Session<'_>, kernel: &Rc<Description>) -> Option<usize> {
        let entry = self.contest.enter(session, &self.catalogue.solution(&kernel.point)).ok()?;
        self.contest.order(entry);
        self.programs.insert(kernel.program);
        self.kernels.entry(entry).or_insert_with(|| kernel.clone());
        Some(entry)
    }

    /// A search has no total, so the count of cells grows with the work.
    pub(super) fn probe(&mut self, session: &mut Session<'_>, row: usize, entries: &[usize]) -> Flow {
        self.contest.probe(session, row, entries)?;
        let progress = &mut session.reporter.progress;
        progress.total = (progress.done as f64 / progress.fraction.max(0.01)) as u64;
        Ok(())
    }

    /// Crowns the sizes that have new times, the weightiest first. Past `end` there is only time to check them.
    fn settle(&mut self, session: &mut Session<'_>, end: f64) -> Flow {
        self.await_quiet(session, end)?;
        self.hunts.sort_by(|a, b| self.profiles[b.row].share.total_cmp(&self.profiles[a.row].share));
        for hunt in self.hunts.iter_mut().filter(|hunt| hunt.is_unsettled) {
            let start = now(session);
            if start < end { self.contest.crown(session, hunt.row) } else { self.contest.confirm(session, hunt.row) }?;
            let took = now(session) - start;
            (hunt.crowning, hunt.is_unsettled) = (Some(took.max(hunt.crowning.unwrap_or(0.0) / 2.0)), false);
        }
        Ok(())
    }

    /// A group with no kernel has nothing to show, so the first is waited for whatever the group's share.
    fn await_a_kernel(&mut self, session: &mut Session<'_>) -> Flow {
        if self.hunts.is_empty() && self.kernels.is_empty() {
            self.catalogue.tilings.first().cloned().map(|kernel| self.order(session, &kernel));
        }
        self.await_quiet(session, f64::INFINITY)?;
        while self.contest.compiling() > 0 && self.contest.entries.iter().all(|entry| entry.standing != Standing::Ready)
        {
            std::thread::sleep(NAP);
            self.collect(session)?;
        }
        Ok(())
    }

    /// Takes in what has compiled. On the CPU it waits for all, since compilers would disturb the times, and ends
    /// those that are not done by `end`.
    fn await_quiet(&mut self, session: &mut Session<'_>, end: f64) -> Flow {
        let (start, programs) = (now(session), self.contest.compiling());
        self.collect(session)?;
        while self.is_cpu && self.contest.compiling() > 0 {
            std::thread::sleep(NAP);
            self.collect(session)?;
            if now(session) > end + 1.0 {
                self.contest.cancel_orders();
                self.hunts.iter_mut().for_each(|hunt| hunt.pending.retain(|pending| self.contest.is_built(pending.1)));
            }
        }
        if self.is_cpu && programs > 0 {
            self.compiling = (self.compiling.0 + now(session) - start, self.compiling.1 + programs);
        }
        Ok(())
    }

    pub(super) fn collect(&mut self, session: &mut Session<'_>) -> Flow {
        let before = self.contest.compiling();
        self.contest.collect(session, 0)?;
        if self.contest.compiling() < before || before == 0 {
            self.hunts.iter_mut().for_each(|hunt| hunt.is_idle = false);
        }
        Ok(())
    }

    /// The kernels that one hunt may have with the compilers. On a GPU the hunts take turns at filling the queue.
    fn most_waiting(&self) -> usize {
        if self.is_cpu { self.compilers } else { 1 + 2 * self.queue_length() / self.hunts.len() }
    }

    /// A GPU's compilers have work in hand for when they finish.
    fn queue_length(&self) -> usize {
        if self.is_cpu { self.compilers } else { self.compilers + self.compilers.div_ceil(4) }
    }
}

/// Legacy steps exist to avoid trying every combination, as the search does, so it is given the product of them all.
fn own_space(task: &Task<'_>) -> Space {
    let factors = task.group.stages.iter().flat_map(|stage| match stage {
        Stage::Fork(space) | Stage::Tune { space, .. } => space.factors.clone(),
        Stage::Join(_) => Vec::new(),
    });
    if task.group.stages.is_empty() { task.group.space.clone() } else { Space { factors: factors.collect() } }
}
