//! Threads that keep every core compiling while the engine measures.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use crate::backend::{BuildError, Built, Toolchain};
use crate::kernel::Program;
use crate::problem::ProblemType;

pub struct Compilers {
    pub toolchain: Toolchain,
    orders: Option<Sender<Order>>,
    threads: Vec<JoinHandle<()>>,
}

/// One customer's orders. Dropping it cancels those that are not done.
pub struct Orders {
    /// Each result comes with the number that it was ordered under.
    pub results: Receiver<(usize, Result<Built, BuildError>)>,
    pub outstanding: usize,
    queue: Option<Sender<Order>>,
    customer: Arc<Customer>,
}

struct Customer {
    results: Sender<(usize, Result<Built, BuildError>)>,
    cancelled: AtomicBool,
}

struct Order {
    number: usize,
    problem: Arc<ProblemType>,
    program: Program,
    customer: Arc<Customer>,
}

impl Compilers {
    /// `limit` is CpuThreads: below 1 it means every core.
    pub fn start(toolchain: Toolchain, limit: i64, paused: &Arc<AtomicBool>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (orders, queue) = crossbeam_channel::unbounded::<Order>();
        let start = |_| {
            let (toolchain, queue, paused) = (toolchain.clone(), queue.clone(), paused.clone());
            std::thread::spawn(move || {
                for Order { number, problem, program, customer } in queue {
                    while paused.load(Ordering::Relaxed) && !customer.cancelled.load(Ordering::Relaxed) {
                        std::thread::sleep(Duration::from_millis(100));
                    }
                    if !customer.cancelled.load(Ordering::Relaxed) {
                        let _ = customer
                            .results
                            .send((number, toolchain.build_unless(&program.source(&problem), &customer.cancelled)));
                    }
                }
            })
        };
        let threads =
            (0..usize::try_from(limit).ok().filter(|&limit| limit > 0).map_or(cores, |limit| limit.min(cores)))
                .map(start)
                .collect();
        Self { toolchain, orders: Some(orders), threads }
    }

    pub fn count(&self) -> usize {
        self.threads.len()
    }

    pub fn orders(&self) -> Orders {
        let (sender, results) = crossbeam_channel::unbounded();
        let customer = Arc::new(Customer { results: sender, cancelled: AtomicBool::new(false) });
        Orders { results, outstanding: 0, queue: self.orders.clone(), customer }
    }
}

impl Orders {
    pub fn place(&mut self, number: usize, problem: &Arc<ProblemType>, program: &Program) {
        let order =
            Order { number, problem: problem.clone(), program: program.clone(), customer: self.customer.clone() };
        self.outstanding += usize::from(self.queue.as_ref().is_some_and(|queue| queue.send(order).is_ok()));
    }

    /// Drops the orders that are not done, for good.
    pub fn cancel(&mut self) {
        self.customer.cancelled.store(true, Ordering::Relaxed);
        (self.queue, self.outstanding) = (None, 0);
    }
}

impl Drop for Orders {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Drop for Compilers {
    /// Waits, so that no compiler outlives the run. Every `Orders` must be gone or cancelled by then.
    fn drop(&mut self) {
        self.orders = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
