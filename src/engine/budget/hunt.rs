//! The search at one size.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use fastrand::Rng;

use super::catalogue::{Catalogue, Description};
use super::model::CostModel;
use crate::backend::{self, Args};
use crate::problem::{Dimensions, ProblemType, Size, Tensor};
use crate::search::{Candidate, Domain, Point, Search};
use crate::solution::Call;

pub struct Hunt {
    pub row: usize,
    /// Kernels to try before the search is asked.
    pub seeds: VecDeque<Rc<Description>>,
    /// Ordered and not yet timed, each with its entry in the contest.
    pub pending: Vec<(Rc<Description>, usize)>,
    pub spent: f64,
    /// The seconds that its last race and check took.
    pub crowning: Option<f64>,
    /// It has been probed since then.
    pub is_unsettled: bool,
    /// It waits for a compiler.
    pub is_idle: bool,
    search: Search,
    outlook: Outlook,
}

/// What the cost model, corrected by the times so far, expects of kernels at the size.
pub struct Outlook {
    problem: ProblemType,
    size: Size,
    dimensions: Dimensions,
    call: Call,
    model: CostModel,
    /// The lowest estimate of any tiling.
    least_estimate: f64,
    /// For each space, the lowest ratio of a time to its estimate, and the lowest time.
    records: Vec<Option<(f64, f64)>>,
    /// How many times slower than the best a kernel may be expected to be, and still be tried.
    tolerance: f64,
}

/// What a hunt may ask for just now.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// The programs that have been ordered, if no other may be.
    pub only: Option<&'a HashSet<u64>>,
    pub microseconds: f64,
}

const FIRST_TOLERANCE: f64 = 2.0;
/// The cost model knows nothing of a family's own tricks, so each has a try unless it is this far out.
const FAMILY_TOLERANCE: f64 = 10.0;
const SEEDS: usize = 12;

impl Hunt {
    pub fn new(row: usize, outlook: Outlook, catalogue: &Catalogue) -> Self {
        let (seeds, search) = (outlook.seeds(catalogue).into(), Search::new(row as u64));
        Self {
            row,
            seeds,
            pending: Vec::new(),
            spent: 0.0,
            crowning: None,
            is_unsettled: false,
            is_idle: false,
            search,
            outlook,
        }
    }

    /// The next seed that the limits allow, or else the search's choice.
    pub fn next(&mut self, catalogue: &mut Catalogue, limits: Limits<'_>) -> Option<Rc<Description>> {
        self.next_seed(limits).or_else(|| {
            let candidate = self.search.ask(&mut Ground { catalogue, outlook: &self.outlook, limits })?;
            catalogue.describe(&candidate.point)
        })
    }

    pub fn next_seed(&mut self, limits: Limits<'_>) -> Option<Rc<Description>> {
        loop {
            let position = self.seeds.iter().position(|seed| limits.allow_program(seed))?;
            let seed = self.seeds.remove(position)?;
            let is_worth_it = self.outlook.takes(&seed) && self.outlook.is_hopeful(&seed, limits);
            if is_worth_it && self.search.reserve(self.outlook.candidate(&seed)) {
                return Some(seed);
            }
        }
    }

    pub fn learn(&mut self, kernel: &Description, microseconds: Option<f64>) {
        self.search.tell(self.outlook.candidate(kernel), microseconds);
        if let Some(time) = microseconds {
            let (ratio, record) = (time / self.outlook.estimate(kernel), &mut self.outlook.records[kernel.point.grid]);
            *record = Some(record.map_or((ratio, time), |record| (record.0.min(ratio), record.1.min(time))));
        }
    }

    /// Lets in kernels that were expected to be slower. False if there are no more of those.
    pub fn lower_standards(&mut self) -> bool {
        let tolerance = self.outlook.tolerance;
        self.outlook.tolerance = if tolerance < 8.0 { 2.0 * tolerance } else { f64::INFINITY };
        tolerance.is_finite()
    }

    /// Whether every kernel that had a fair chance has been tried.
    pub fn is_picked_over(&self) -> bool {
        self.outlook.tolerance > FIRST_TOLERANCE
    }

    pub fn is_exhausted(&self, catalogue: &mut Catalogue) -> bool {
        let limits = Limits { only: None, microseconds: f64::INFINITY };
        self.pending.is_empty() && self.search.is_exhausted(&Ground { catalogue, outlook: &self.outlook, limits })
    }
}

impl Limits<'_> {
    fn allow_program(&self, kernel: &Description) -> bool {
        self.only.is_none_or(|programs| programs.contains(&kernel.program))
    }
}

impl Outlook {
    pub fn new(problem: &ProblemType, size: &Size, call: Call, model: CostModel, catalogue: &Catalogue) -> Self {
        let (dimensions, records) = (problem.dimensions(size), vec![None; catalogue.grids()]);
        let (problem, size) = (problem.clone(), size.clone());
        let mut outlook =
            Self { problem, size, dimensions, call, model, least_estimate: 0.0, records, tolerance: FIRST_TOLERANCE };
        let estimates =
            catalogue.tilings.iter().filter(|kernel| outlook.takes(kernel)).map(|kernel| outlook.estimate(kernel));
        outlook.least_estimate =
            estimates.reduce(f64::min).unwrap_or_else(|| model.typical(&outlook.problem, &outlook.size));
        outlook
    }

    /// Of each space, the tilings with the lowest estimates and the first choice. Every space's best comes first.
    fn seeds(&self, catalogue: &Catalogue) -> Vec<Rc<Description>> {
        let mut seeds = Vec::new();
        for grid in 0..catalogue.grids() {
            let mut tilings: Vec<_> =
                catalogue.tilings.iter().filter(|kernel| kernel.point.grid == grid && self.takes(kernel)).collect();
            let first = tilings.first().copied();
            tilings.sort_by(|a, b| self.estimate(a).total_cmp(&self.estimate(b)));
            // A split that does not help makes little difference to an estimate, and must not crowd out other tiles.
            let mut tiles = HashSet::new();
            tilings.retain(|kernel| {
                tiles.insert((kernel.program, kernel.launch.tile_m, kernel.launch.tile_n, kernel.launch.split > 1))
            });
            tilings.truncate((SEEDS / catalogue.grids()).max(4));
            tilings.splice(tilings.len().min(1)..tilings.len().min(1), first);
            seeds.extend(tilings.into_iter().enumerate());
        }
        seeds.sort_by(|a, b| a.0.cmp(&b.0).then(self.estimate(a.1).total_cmp(&self.estimate(b.1))));
        seeds.into_iter().map(|seed| seed.1.clone()).collect()
    }

    fn estimate(&self, kernel: &Description) -> f64 {
        self.model.estimate(&kernel.launch, self.dimensions)
    }

    fn takes(&self, kernel: &Description) -> bool {
        kernel.requirements.allow(&self.problem, &self.size, self.call)
            && is_aligned(&kernel.launch, &self.size, self.dimensions)
    }

    fn is_hopeful(&self, kernel: &Description, limits: Limits<'_>) -> bool {
        let (estimate, records) = (self.estimate(kernel), || self.records.iter().flatten());
        match self.records[kernel.point.grid] {
            Some((ratio, _)) => {
                let best = records().map(|record| record.1).fold(f64::INFINITY, f64::min);
                estimate * ratio <= (self.tolerance * best).min(limits.microseconds)
            }
            None => {
                let ratio = records().map(|record| record.0).reduce(f64::min).unwrap_or(1.0);
                estimate <= self.tolerance.max(FAMILY_TOLERANCE) * self.least_estimate
                    && estimate * ratio <= limits.microseconds
            }
        }
    }

    /// The model's opinion is one more feature, and counts as several.
    fn candidate(&self, kernel: &Description) -> Candidate {
        let opinion = 3.0 * (self.least_estimate / self.estimate(kernel)).min(1.5) as f32;
        Candidate {
            point: kernel.point.clone(),
            identity: kernel.identity,
            features: [&kernel.features[..], &[opinion]].concat(),
        }
    }
}

/// Whether a size's strides suit a kernel.
pub fn is_aligned(launch: &crate::solution::Launch, size: &Size, dimensions: Dimensions) -> bool {
    let stride = |position: usize| {
        [Tensor::D, Tensor::C, Tensor::A, Tensor::B]
            .map(|tensor| size.strides[tensor as usize].get(position).copied().unwrap_or(0))
    };
    let Dimensions { m, n, batch, k } = dimensions;
    backend::accepts(launch, &Args { m, n, k, batch, leading: stride(1), batch_strides: stride(2), ..Args::default() })
}

/// The catalogue, as the search sees it from one size.
struct Ground<'a> {
    catalogue: &'a mut Catalogue,
    outlook: &'a Outlook,
    limits: Limits<'a>,
}

impl Domain for Ground<'_> {
    fn axes(&self, grid: usize) -> &[usize] {
        self.catalogue.axes(grid)
    }

    fn candidate(&mut self, point: Point) -> Option<Candidate> {
        self.catalogue
            .describe(&point)
            .filter(|kernel| self.outlook.takes(kernel))
            .map(|kernel| self.outlook.candidate(&kernel))
    }

    /// The better of two spaces, and now and then one of its tilings rather than any point.
    fn sample(&mut self, random: &mut Rng) -> Point {
        let best_time = |grid: usize| self.outlook.records[grid].map_or(f64::INFINITY, |record| record.1);
        let [a, b] = [(); 2].map(|()| random.usize(..self.catalogue.grids()));
        let grid = if best_time(a) <= best_time(b) { a } else { b };
        let tiling = random.choice(&self.catalogue.tilings).filter(|kernel| kernel.point.grid == grid);
        tiling
            .filter(|_| random.bool())
            .map_or_else(|| self.catalogue.random_point(grid, random), |kernel| kernel.point.clone())
    }

    fn listed(&self, position: u64) -> Option<Point> {
        self.catalogue.listed(position)
    }

    fn is_open(&mut self, candidate: &Candidate) -> bool {
        let kernel = self.catalogue.describe(&candidate.point);
        kernel.is_some_and(|kernel| self.limits.allow_program(&kernel) && self.outlook.is_hopeful(&kernel, self.limits))
    }
}
