//! What the steps of a group's search share: its kernels, its sizes, and estimates of what measuring them takes.
//! A GPU measures while the compilers work. A CPU must wait for them, since they would disturb its times.

use std::rc::Rc;
use std::time::Duration;

use super::kernel_pool::KernelPool;
use super::search_space::{self, Descriptor, SearchSpace};
use super::sizes::{self, SizeProfile};
use crate::measure::halt::Flow;
use crate::measure::sampler::Plan;
use crate::measure::time_model::TimeModel;
use crate::model::problem::GemmSignature;
use crate::model::target::Platform;
use crate::tune::evaluator::Evaluator;
use crate::tune::racing::TYPICAL_FINALISTS;
use crate::tune::session::Session;
use crate::tune::smoke_test;
use crate::tune::task::Task;

const POLL_INTERVAL: Duration = Duration::from_millis(3);
/// The most searched sizes whose times are used to correct the time model.
const CALIBRATION_SIZES: usize = 64;
/// A probed kernel takes about this much longer than the leader.
const PROBE_SLOWDOWN: f64 = 1.3;

pub struct Group {
    pub evaluator: Evaluator,
    pub space: SearchSpace,
    pub pool: KernelPool,
    /// One for each row of the result table.
    pub sizes: Vec<SizeProfile>,
    /// The rows that have or had a search of their own.
    pub searched: Vec<usize>,
    pub is_cpu: bool,
    /// The most programs to have in the compile queue.
    pub queue_length: usize,
}

impl Group {
    pub fn new(session: &Session<'_>, task: &Task<'_>) -> Self {
        let spaces = search_space::spaces(task);
        let evaluator = Evaluator::new(session, task.number, task.globals(), &task.group.sizes, &spaces);
        let space = SearchSpace::new(spaces, task, TimeModel::on_device(&task.group.problem, session.device));
        let cached =
            space.programs.iter().filter(|kernel| evaluator.candidates.is_cached(&space.solution(&kernel.point)));
        let is_cpu = session.device.target.platform() == Platform::Cpu;
        let compilers = session.compile_queue.threads();
        Self {
            pool: KernelPool { built: cached.map(|kernel| kernel.program).collect(), ..KernelPool::default() },
            sizes: sizes::profiles(task.group, &space.model),
            searched: Vec::new(),
            // A GPU's compilers should find more work waiting when they finish.
            queue_length: if is_cpu { compilers } else { compilers + compilers.div_ceil(4) },
            is_cpu,
            evaluator,
            space,
        }
    }

    /// Has a kernel compiled and tested. Returns its candidate, unless a rule refuses it.
    pub fn submit(&mut self, session: &mut Session<'_>, kernel: &Rc<Descriptor>) -> Flow<Option<usize>> {
        let Some(candidate) = self.evaluator.add(&self.space.solution(&kernel.point)) else { return Ok(None) };
        self.pool.descriptors.entry(candidate).or_insert_with(|| kernel.clone());
        session.reporter.progress.counts.compiled += u64::from(self.evaluator.candidates.load_cached(candidate)?);
        self.evaluator.candidates.submit(candidate);
        if self.is_built(candidate) {
            self.pool.built.insert(kernel.program);
        } else {
            self.pool.built.remove(&kernel.program);
            self.pool.compiling.insert(kernel.program, candidate);
        }
        Ok(Some(candidate))
    }

    pub fn is_built(&self, candidate: usize) -> bool {
        self.evaluator.candidates.build_result(candidate).is_some()
    }

    pub fn compiling(&self) -> usize {
        self.evaluator.candidates.compiling()
    }

    pub fn cancel_compiling(&mut self, session: &Session<'_>) {
        self.evaluator.candidates.cancel(&session.compile_queue);
        self.pool.compiling.clear();
    }

    /// Takes in what has compiled, without waiting.
    pub fn collect(&mut self, session: &mut Session<'_>) -> Flow {
        let compiling_before = self.compiling();
        let ready = smoke_test::collect(session, &mut self.evaluator, 0)?;
        let candidates = &self.evaluator.candidates;
        let built = self.pool.compiling.extract_if(|_, candidate| candidates.build_result(*candidate).is_some());
        self.pool.built.extend(built.map(|(program, _)| program));
        self.pool.changes += compiling_before - candidates.compiling() + ready.len();
        self.pool.ready.extend(ready);
        Ok(())
    }

    pub fn sleep_and_collect(&mut self, session: &mut Session<'_>) -> Flow {
        session.reporter.sleep(POLL_INTERVAL);
        self.collect(session)
    }

    /// As `collect`, but a CPU waits for all compilers. It cancels those that are not done a second after `end`.
    pub fn prepare_to_measure(&mut self, session: &mut Session<'_>, end: f64) -> Flow {
        let start = session.now();
        let programs = self.compiling();
        self.collect(session)?;
        if self.is_cpu && programs > 0 {
            while self.compiling() > 0 {
                self.sleep_and_collect(session)?;
                if session.now() > end + 1.0 && !self.pool.ready.is_empty() {
                    self.cancel_compiling(session);
                }
            }
            self.pool.waited_seconds += session.now() - start;
            self.pool.programs_waited_for += programs;
        }
        Ok(())
    }

    /// A search has no total, so the number of cells in the progress grows with the work.
    pub fn probe(&mut self, session: &mut Session<'_>, row: usize, candidates: &[usize]) -> Flow {
        self.evaluator.probe(session, row, candidates)?;
        let progress = &mut session.reporter.progress;
        progress.total = (progress.done as f64 / progress.fraction.max(0.01)) as u64;
        Ok(())
    }

    /// The rows that could get a search of their own, and have not.
    pub fn unsearched(&self) -> impl Iterator<Item = usize> {
        let table = &self.evaluator.table;
        table
            .rows()
            .filter(|&row| self.sizes[row].first_row == row && !self.sizes[row].is_searched && !table.is_too_large(row))
    }

    /// Those of them that have had no choice of kernels yet, or have lost their winner.
    pub fn untransferred(&self) -> impl Iterator<Item = usize> {
        let table = &self.evaluator.table;
        let had_choice = move |row: usize| {
            self.sizes[row].is_transferred
                || table.measured_winner(row).is_some_and(|winner| table.lead(row, winner).is_some())
        };
        self.unsearched().filter(move |&row| table.winner(row).is_none() || !had_choice(row))
    }

    /// Estimates by the times so far.
    pub fn durations(&self) -> Durations<'_> {
        let mut measured = 1.0;
        let mut predicted = 1.0;
        for &row in self.searched.iter().take(CALIBRATION_SIZES) {
            if let Some(leader) = self.evaluator.table.leader(row) {
                measured += leader.microseconds;
                predicted += self.sizes[row].typical_microseconds;
            }
        }
        Durations { group: self, correction: measured / predicted }
    }

    /// A CPU's winner is compiled again if the library has it in another form, such as with strides for its batch.
    pub fn seconds_to_add_a_program(&self) -> f64 {
        if self.is_cpu && GemmSignature::exactly(self.evaluator.problem()).is_none() {
            return self.pool.seconds_per_program().max(self.evaluator.estimate.compile());
        }
        0.002
    }

    /// To write this group's results.
    pub fn seconds_to_write(&self) -> f64 {
        self.sizes.len() as f64 * (20e-6 + 40e-9 * self.evaluator.table.candidates().len() as f64)
    }
}

/// The seconds that measuring at a size takes.
pub struct Durations<'a> {
    group: &'a Group,
    /// The leaders' times over the time model's.
    correction: f64,
}

impl Durations<'_> {
    /// For one kernel.
    pub fn probe(&self, row: usize) -> f64 {
        1e-6 * Plan::ONCE.microseconds(PROBE_SLOWDOWN * self.leader_microseconds(row))
    }

    pub fn verify(&self, row: usize) -> f64 {
        let evaluator = &self.group.evaluator;
        match evaluator.table.leader(row) {
            Some(leader) if evaluator.table.is_verified(row, leader.candidate) => 0.0,
            _ => evaluator.estimate.verify(evaluator.size(row)) + self.probe(row),
        }
    }

    pub fn race(&self, row: usize, finalists: usize, repeats: usize) -> f64 {
        self.group.evaluator.policy.schedule(self.leader_microseconds(row), repeats).seconds(finalists)
    }

    /// A typical race, and the verification of its winner.
    pub fn select(&self, row: usize) -> f64 {
        self.race(row, TYPICAL_FINALISTS, 1) + self.verify(row)
    }

    fn leader_microseconds(&self, row: usize) -> f64 {
        let predicted = self.correction * self.group.sizes[row].typical_microseconds;
        self.group.evaluator.table.leader(row).map_or(predicted, |leader| leader.microseconds)
    }
}
