//! What a run will take, worked out without running a kernel.

use std::collections::HashSet;

use super::time_left::{Activity, Work};
use super::work::WorkEstimate;
use crate::backend::{Placement, Toolchain};
use crate::formats::config::{Config, Group, Stage};
use crate::kernel::{self, Census, Kernel};
use crate::measure::worker::{self, Settings};
use crate::model::parameter::Values;
use crate::model::problem::{ProblemType, Size};
use crate::model::solution::Space;
use crate::model::target::{Device, Platform, Target};
use crate::sys;
use crate::tune::population::Population;
use crate::tune::racing::TimingPolicy;
use crate::tune::spaces::Spaces;

/// What a job will take.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Forecast {
    pub kernels: u128,
    /// For compiling alone, if the target's device is absent.
    pub seconds: f64,
    /// For the largest size that fits.
    pub device_bytes: u64,
    /// In the output folder and the kernel cache.
    pub disk_bytes: u64,
    pub sizes_too_large: usize,
}

/// One group's part of a run.
#[derive(Default)]
pub struct GroupForecast {
    pub work: Work,
    pub kernels: f64,
    /// Code objects that are not in the cache yet.
    pub programs: f64,
    pub cells: f64,
}

/// On disk, for a code object in the cache.
const PROGRAM_BYTES: f64 = 30e3;
/// For a solution in the store and the YAML file.
const KERNEL_BYTES: f64 = 2e3;
/// For a time in the store and the CSV file.
const CELL_BYTES: f64 = 45.0;
const LIBRARY_BYTES: f64 = 2e6;

/// Legacy steps are simulated only for spaces up to this size.
const MAX_SIMULATED_PERMUTATIONS: u128 = 3000;

/// `censuses` has one entry for each of the config's groups. It runs no kernel, and takes milliseconds.
pub fn forecast(config: &Config, censuses: &[Census], placement: &Placement) -> Forecast {
    let device = placement.device.as_ref();
    let mut forecast = Forecast::default();
    let mut cache = ExpectedCache::new(&placement.target);
    // A CPU's kernel is cached as an object, and again when it is linked.
    let program_bytes = if placement.target.gpu().is_some() { PROGRAM_BYTES } else { 2.0 * PROGRAM_BYTES };
    let mut disk_bytes = LIBRARY_BYTES;
    let mut compiles = false;
    for (group, census) in config.groups.iter().zip(censuses) {
        let part = GroupForecast::new(group, &config.globals, Some(census), group.explore, placement, &mut cache);
        forecast.kernels = forecast.kernels.saturating_add(part.kernels as u128);
        forecast.seconds += if device.is_some() { part.work.total() } else { part.work[Activity::Compile] };
        disk_bytes += part.programs * program_bytes + part.kernels * KERNEL_BYTES + part.cells * CELL_BYTES;
        compiles |= part.programs > 0.0;
        let settings = Settings::new(&config.globals, &group.problem);
        let staged =
            group.stages.iter().flat_map(|stage| if let Stage::Tune { sizes, .. } = stage { &sizes[..] } else { &[] });
        for size in group.sizes.iter().chain(staged) {
            let bytes = worker::footprint(&group.problem, size, &settings, device);
            match device.is_none_or(|device| fits(bytes, device)) {
                true => forecast.device_bytes = forecast.device_bytes.max(bytes),
                false => forecast.sizes_too_large += 1,
            }
        }
    }
    forecast.seconds += device.map_or(0.0, |device| library_seconds(device, compiles));
    Forecast { disk_bytes: disk_bytes as u64, ..forecast }
}

/// For building the library. If the run `compiles` nothing, the library's general kernels are probably cached too.
pub fn library_seconds(device: &Device, compiles: bool) -> f64 {
    let compile_seconds = if device.target.platform() == Platform::Cpu { 14.0 } else { 9.0 };
    0.4 + if compiles { compile_seconds / sys::cores().min(8) as f64 } else { 0.0 }
}

/// The driver, the workspace and, on the CPU, the system need the rest of the memory.
pub fn fits(bytes: u64, device: &Device) -> bool {
    bytes as f64 <= device.memory_bytes as f64 * if device.target.platform() == Platform::Cpu { 0.75 } else { 0.92 }
}

impl GroupForecast {
    pub fn new(
        group: &Group,
        globals: &Values,
        census: Option<&Census>,
        explores: bool,
        placement: &Placement,
        cache: &mut ExpectedCache,
    ) -> Self {
        let problem = &group.problem;
        let target = &placement.target;
        let device = placement.device.as_ref();
        let settings = Settings::new(globals, problem);
        let size_fits =
            |size: &&Size| device.is_none_or(|on| fits(worker::footprint(problem, size, &settings, device), on));
        let mut forecast = Self::default();
        let mut add = |space: Space, census: Option<&Census>, sizes: &[Size], selects: bool| {
            let census = census.cloned().unwrap_or_else(|| kernel::census(problem, &space, target));
            let spaces = Spaces::new(problem, target, space, false);
            let estimate = WorkEstimate::new(&spaces, device, TimingPolicy::new(target.platform(), globals));
            let programs = census.programs as f64 * cache.add(problem, &estimate.sample);
            let kernels = census.kernels as f64;
            forecast.work.add(estimate.work(programs, kernels, sizes.iter().filter(size_fits), selects));
            forecast.programs += programs;
            forecast.kernels += kernels;
            forecast.cells += kernels * sizes.len() as f64;
        };
        if group.stages.is_empty() || group.space.permutations() > MAX_SIMULATED_PERMUTATIONS {
            add(group.space.clone(), census, &group.sizes, true);
        } else {
            // Which members survive is unknown, but how many do is known.
            let mut population = Population::new(problem, target);
            for stage in &group.stages {
                match stage {
                    Stage::Fork(space) => population.fork(space),
                    Stage::Tune { space, sizes, .. } => add(population.times(space), None, sizes, false),
                    Stage::Join(keys) => population.join(keys),
                }
            }
            add(population.times(&Space::default()), None, &group.sizes, true);
        }
        for space in Spaces::new(problem, target, Space::default(), explores).given.into_iter().skip(1) {
            add(space, None, &group.sizes, false);
        }
        forecast
    }
}

/// The code objects that will be in the cache when a group begins.
pub struct ExpectedCache {
    /// Without a compiler, nothing is cached yet.
    toolchain: Option<Toolchain>,
    /// The sampled sources of earlier groups.
    seen: HashSet<blake3::Hash>,
}

impl ExpectedCache {
    pub fn new(target: &Target) -> Self {
        Self { toolchain: Toolchain::find(target).ok(), seen: HashSet::new() }
    }

    /// Returns the share of a group's sample that still has to be compiled.
    fn add(&mut self, problem: &ProblemType, sample: &[Kernel]) -> f64 {
        let Self { toolchain, seen } = self;
        let key =
            |source: String| toolchain.as_ref().map_or_else(|| blake3::hash(source.as_bytes()), |it| it.key(&source));
        let keys: HashSet<_> = sample.iter().map(|kernel| key(kernel.program.source(problem))).collect();
        let is_cached = |key| toolchain.as_ref().is_some_and(|toolchain| toolchain.is_cached(key));
        let uncached = keys.iter().filter(|&key| seen.insert(*key) && !is_cached(key)).count();
        if keys.is_empty() { 1.0 } else { uncached as f64 / keys.len() as f64 }
    }
}
