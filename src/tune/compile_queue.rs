//! Threads that keep every core compiling while the run measures.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, select_biased};

use crate::backend::{BuildError, Built, Toolchain, cpu_object};
use crate::kernel::Program;
use crate::model::problem::ProblemType;
use crate::model::target::Platform;

/// A toolchain with its cache, or a stand-in for it in tests.
pub trait Compiler: Send + Sync {
    /// Stands for the code that a source compiles to.
    fn key(&self, source: &str) -> blake3::Hash;
    fn is_cached(&self, key: &blake3::Hash) -> bool;
    fn build(&self, source: &str, cancelled: &AtomicBool) -> Result<Built, BuildError>;
}

pub struct CompileQueue {
    pub compiler: Arc<dyn Compiler>,
    jobs: Option<Sender<CompileJob>>,
    /// It has no buffer, so it takes a job only when a thread is idle.
    prefetches: Option<Sender<CompileJob>>,
    threads: Vec<JoinHandle<()>>,
}

/// Compile jobs whose results go to one place. Dropping it cancels those that are not done.
pub struct CompileBatch {
    pub results: Receiver<Compiled>,
    sender: Sender<Compiled>,
    queue: Option<Sender<CompileJob>>,
    cancelled: Arc<AtomicBool>,
}

pub struct Compiled {
    /// As given to `submit`.
    pub number: usize,
    pub result: Result<Built, BuildError>,
}

struct CompileJob {
    number: usize,
    problem: Arc<ProblemType>,
    program: Program,
    results: Sender<Compiled>,
    cancelled: Arc<AtomicBool>,
}

impl CompileQueue {
    pub fn start(compiler: Arc<dyn Compiler>, threads: usize, paused: &Arc<AtomicBool>) -> Self {
        let (jobs, job_queue) = crossbeam_channel::unbounded::<CompileJob>();
        let (prefetches, prefetch_queue) = crossbeam_channel::bounded::<CompileJob>(0);
        let spawn = |thread: usize| {
            let compiler = compiler.clone();
            let paused = paused.clone();
            let jobs = job_queue.clone();
            // Prefetching leaves one core to the run and its worker.
            let prefetches = if thread == 0 { crossbeam_channel::never() } else { prefetch_queue.clone() };
            std::thread::spawn(move || {
                while let Ok(job) = select_biased! { recv(jobs) -> job => job, recv(prefetches) -> job => job } {
                    job.run(&*compiler, &paused);
                }
            })
        };
        let threads = (0..threads).map(spawn).collect();
        Self { compiler, jobs: Some(jobs), prefetches: Some(prefetches), threads }
    }

    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    pub fn batch(&self) -> CompileBatch {
        CompileBatch::new(self.jobs.clone())
    }

    /// For jobs that only fill the cache, and that no other job should wait behind.
    pub fn prefetch_batch(&self) -> CompileBatch {
        CompileBatch::new(self.prefetches.clone())
    }
}

impl CompileBatch {
    fn new(queue: Option<Sender<CompileJob>>) -> Self {
        let (sender, results) = crossbeam_channel::unbounded();
        Self { results, sender, queue, cancelled: Arc::default() }
    }

    /// False if this is a prefetch batch and no thread is idle.
    pub fn submit(&self, number: usize, problem: &Arc<ProblemType>, program: &Program) -> bool {
        let job = CompileJob {
            number,
            problem: problem.clone(),
            program: program.clone(),
            results: self.sender.clone(),
            cancelled: self.cancelled.clone(),
        };
        self.queue.as_ref().is_some_and(|queue| queue.try_send(job).is_ok())
    }
}

impl CompileJob {
    fn run(self, compiler: &dyn Compiler, paused: &AtomicBool) {
        let is_cancelled = || self.cancelled.load(Ordering::Relaxed);
        while paused.load(Ordering::Relaxed) && !is_cancelled() {
            std::thread::sleep(Duration::from_millis(100));
        }
        if !is_cancelled() {
            let result = compiler.build(&self.program.source(&self.problem), &self.cancelled);
            let _ = self.results.send(Compiled { number: self.number, result });
        }
    }
}

impl Compiler for Toolchain {
    fn key(&self, source: &str) -> blake3::Hash {
        Toolchain::key(self, source)
    }

    fn is_cached(&self, key: &blake3::Hash) -> bool {
        Toolchain::is_cached(self, key)
    }

    fn build(&self, source: &str, cancelled: &AtomicBool) -> Result<Built, BuildError> {
        match self.target.platform() {
            Platform::Cpu => cpu_object::build_and_link(self, source, cancelled),
            _ => self.build_unless(source, cancelled),
        }
    }
}

impl Drop for CompileBatch {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

impl Drop for CompileQueue {
    /// Waits, so that no compiler outlives the run. Every batch must have been dropped by then.
    fn drop(&mut self) {
        self.jobs = None;
        self.prefetches = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
