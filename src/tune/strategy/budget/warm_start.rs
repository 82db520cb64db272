//! Starts a group's search from what the store knows of earlier runs, earlier groups and other devices, and from
//! the ready-made kernels.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::group::Group;
use super::search_space::{Descriptor, SearchSpace};
use super::sizes::Position;
use crate::kernel;
use crate::measure::halt::Flow;
use crate::model::problem::{Dimensions, ProblemType, Size};
use crate::store::GroupResult;
use crate::tune::session::Session;

/// The number of stored sizes that give a search its seeds.
const NEAREST_SIZES: usize = 3;

pub struct WarmStart(Vec<KnownSize>);

struct KnownSize {
    /// As it is shown. It is empty for a ready-made kernel, which has no time at its size.
    size: Vec<u64>,
    position: Option<Position>,
    is_of_this_device: bool,
    /// This group's kernels that are most like the stored leaders, fastest first.
    kernels: Vec<Rc<Descriptor>>,
}

impl WarmStart {
    pub fn read(session: &Session<'_>, space: &mut SearchSpace) -> Flow<Self> {
        let stored = if session.job.fresh { Vec::new() } else { session.store.top_kernels(&space.problem.name())? };
        let mut nearest = HashMap::new();
        let mut sizes = Vec::new();
        for top in stored {
            let kernels = top.kernels.iter();
            let position = |[m, n, batch, k]: [u64; 4]| Position::new(Dimensions { m, n, batch, k }, 0);
            sizes.push(KnownSize {
                kernels: kernels
                    .filter_map(|(id, solution)| nearest.entry(*id).or_insert_with(|| space.nearest(solution)).clone())
                    .collect(),
                position: top.size[..].try_into().ok().map(position),
                is_of_this_device: top.device == session.device_id,
                size: top.size,
            });
        }
        for ready_made in kernel::ready_made(&space.problem, &session.device.target) {
            let kernels: Vec<_> = space.nearest(&ready_made.solution).into_iter().collect();
            sizes.extend(ready_made.sizes.into_iter().map(|size| KnownSize {
                size: Vec::new(),
                position: Some(Position::new(size, 0)),
                is_of_this_device: false,
                kernels: kernels.clone(),
            }));
        }
        Ok(Self(sizes))
    }

    /// All the stored leaders at this very size, and the best kernel at each of the nearest others.
    pub fn seeds(&self, problem: &ProblemType, size: &Size) -> Vec<Rc<Descriptor>> {
        let position = Position::new(problem.dimensions(size), 0);
        let size = problem.shown(size);
        let distance = |stored: &KnownSize| {
            if stored.size == size { Some(0.0) } else { Some(stored.position?.distance(&position)) }
        };
        let mut near: Vec<_> = self.0.iter().filter_map(|stored| Some((distance(stored)?, stored))).collect();
        near.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let near = near.iter().take(NEAREST_SIZES);
        near.flat_map(|(_, stored)| stored.kernels.iter().take(if stored.size == size { usize::MAX } else { 1 }))
            .cloned()
            .collect()
    }

    /// Gives the group the times and the winners that the store has for its very sizes. Nothing is measured. The
    /// winners in `results` are compiled however long that takes; the others get half of a turn of `seconds`.
    pub fn restore(&self, session: &mut Session<'_>, group: &mut Group, results: &[GroupResult], seconds: f64) -> Flow {
        let end = session.now() + seconds / 2.0 + 0.5;
        let mut leaders: HashMap<&[u64], Vec<&Rc<Descriptor>>> = HashMap::new();
        for stored in self.0.iter().filter(|stored| stored.is_of_this_device) {
            leaders.entry(&stored.size).or_default().extend(&stored.kernels);
        }
        let evaluator = &group.evaluator;
        let leaders_at = |row: usize| leaders.get(&evaluator.problem().shown(evaluator.size(row))[..]);
        let rows: Vec<usize> = evaluator
            .table
            .rows()
            .filter(|&row| group.sizes[row].first_row == row && leaders_at(row).is_some())
            .collect();
        if rows.is_empty() {
            return Ok(());
        }
        let mut seen = HashSet::new();
        let earlier = results.iter().filter(|result| result.problem == *evaluator.problem());
        let winners = earlier.flat_map(|result| &result.solutions);
        let winners: Vec<_> = winners.filter_map(|winner| group.space.exactly(&winner.parameters)).collect();
        let all_leaders = winners.iter().chain(rows.iter().filter_map(|&row| leaders_at(row)).flatten().copied());
        let mut kernels: Vec<_> = all_leaders.filter(|kernel| seen.insert(Rc::as_ptr(kernel))).cloned().collect();
        // The other kernels are taken up only if the cache still has them.
        for solution in session.store.passed(session.device_id, &evaluator.problem().name())? {
            if evaluator.candidates.is_cached(&solution) {
                kernels.extend(group.space.exactly(&solution));
            }
        }
        for kernel in &kernels {
            group.submit(session, kernel)?;
        }
        group.collect(session)?;
        let lacks_a_winner =
            |group: &Group| winners.iter().any(|winner| group.pool.compiling.contains_key(&winner.program));
        while group.compiling() > 0 && (session.now() < end || lacks_a_winner(group)) {
            group.sleep_and_collect(session)?;
        }
        for row in rows {
            group.evaluator.load_stored(session, row, &group.pool.ready)?;
            group.evaluator.restore_winner(session, row);
        }
        Ok(())
    }
}
