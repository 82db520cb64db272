//! The kernels and the tuned sizes of one type and layout, gathered from all the logic that serves it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};

use super::Request;
use super::catalogue::{Entry, RowSource, Section, TunedSize};
use super::ready_made::{self, ReadyMadeSizes};
use crate::backend::Placement;
use crate::export::programs::Programs;
use crate::export::selector_fit::{self, FittedKernel, MeasuredSize};
use crate::formats::logic::Logic;
use crate::formats::results::Table;
use crate::kernel::{self, Kernel};
use crate::measure::time_model::{TimeModel, call_at, is_countable};
use crate::model::diagnostic::Diagnostic;
use crate::model::problem::{Dimensions, GemmSignature, ProblemType, Size, Tensor};
use crate::model::target::Target;
use crate::store::FailedKernel;

/// The predicted time of a general kernel that was never measured is multiplied by one of these. A GPU's may be of a much
/// slower family than the winners. A CPU's adapts itself to the size, so it is often as good as a winner of other sizes.
const UNMEASURED_ON_A_GPU: f64 = 1.6;
const AMONG_WINNERS_ON_A_CPU: f64 = 0.75;
/// The same for a ready-made kernel that was never measured, among winners that were.
const UNMEASURED_READY_MADE: f64 = 1.15;

/// A section before its kernels are compiled.
pub struct Plan {
    signature: GemmSignature,
    problem: ProblemType,
    candidates: Vec<Candidate>,
    positions: HashMap<Kernel, usize>,
    general: usize,
    /// For each size, the candidates that won it and their speeds.
    wins: BTreeMap<Size, Vec<(usize, f64)>>,
    ready_made: ReadyMadeSizes,
    /// How many solutions were left out for each cause.
    refusals: BTreeMap<String, usize>,
}

struct Candidate {
    name: String,
    kernel: Kernel,
    program: usize,
    /// It won a size on this very target, so it is kept even if it spills registers.
    is_proven: bool,
    /// No logic has it, so it is left out silently if it spills.
    is_ready_made: bool,
}

impl Plan {
    pub fn new(signature: GemmSignature, logics: &[&Logic], target: &Target, programs: &mut Programs) -> Result<Self> {
        let mut plan = Self {
            signature,
            problem: signature.problem(),
            candidates: Vec::new(),
            positions: HashMap::new(),
            general: 0,
            wins: BTreeMap::new(),
            ready_made: ReadyMadeSizes::default(),
            refusals: BTreeMap::new(),
        };
        logics.iter().for_each(|logic| plan.add_logic(logic, target, programs));
        let name = plan.problem.name();
        let general = kernel::general_solution(&plan.problem, target);
        let general = kernel::generate(&plan.problem, &general, target)
            .map_err(|rule| anyhow!("there is no general kernel for {name}: {}", rule.cause))?;
        let [m, n, depth] = general.tile();
        plan.general = plan.add(format!("{name}_MT{m}x{n}x{depth}_General"), general, programs);
        Ok(plan)
    }

    /// Adds the target's ready-made kernels, except those that have failed on the device.
    pub fn add_ready_made(&mut self, target: &Target, failed: &[FailedKernel], programs: &mut Programs) {
        let failed = FailedKernel::by_kernel(failed, &self.problem, target);
        for (number, ready) in kernel::ready_made(&self.problem, target).iter().enumerate() {
            let kernel = kernel::generate(&self.problem, &ready.solution, target).ok();
            let Some(kernel) = kernel.filter(|kernel| !failed.contains_key(kernel)) else { continue };
            let [m, n, depth] = kernel.tile();
            let is_new = !self.positions.contains_key(&kernel);
            let candidate =
                self.add(format!("{}_MT{m}x{n}x{depth}_ReadyMade{number}", self.problem.name()), kernel, programs);
            self.candidates[candidate].is_ready_made |= is_new;
            self.ready_made.add(candidate, ready);
        }
    }

    fn add_logic(&mut self, logic: &Logic, target: &Target, programs: &mut Programs) {
        // Range logic and decision trees have no rows, so all of their solutions go to the selector's model.
        let mut is_wanted = vec![logic.rows.is_empty(); logic.solutions.len()];
        logic.rows.iter().for_each(|row| is_wanted[row.solution] = true);
        let mut places = HashMap::new();
        for (position, named) in logic.solutions.iter().enumerate().filter(|(position, _)| is_wanted[*position]) {
            match kernel::generate(&self.problem, &named.parameters, target) {
                Ok(kernel) => drop(places.insert(position, self.add(named.name.clone(), kernel, programs))),
                Err(rule) => *self.refusals.entry(rule.cause.into()).or_default() += 1,
            }
        }
        let is_measured = logic.was_measured_on(&target.name);
        for row in &logic.rows {
            if let (Some(&place), Some(size)) = (places.get(&row.solution), self.as_call(&logic.problem, &row.size)) {
                self.candidates[place].is_proven |= is_measured;
                self.wins.entry(size).or_default().push((place, row.gflops));
            }
        }
    }

    fn add(&mut self, name: String, kernel: Kernel, programs: &mut Programs) -> usize {
        *self.positions.entry(kernel.clone()).or_insert_with(|| {
            let program = programs.add(&self.problem, &kernel.program);
            self.candidates.push(Candidate { name, kernel, program, is_proven: false, is_ready_made: false });
            self.candidates.len() - 1
        })
    }

    /// Converts a size to this signature's problem type. `None` if the library could not be called with it.
    fn as_call(&self, problem: &ProblemType, size: &Size) -> Option<Size> {
        let Dimensions { m, n, batch, k } = Some(problem.dimensions(size)).filter(|&size| is_countable(size))?;
        self.problem.size_from_key(&[[m, n, batch, k], Tensor::LEADING.map(|tensor| size.leading(tensor))].concat())
    }

    /// `programs` must have been compiled.
    pub fn section(
        mut self,
        programs: &mut Programs,
        request: &Request<'_>,
        units: u32,
        tell: &mut dyn FnMut(Diagnostic),
    ) -> Result<Section> {
        let placement = request.placement;
        let target = &placement.target;
        let units = if units == 0 { self.ready_made.units.unwrap_or(0) } else { units };
        let model = TimeModel::new(&self.problem, target, units, self.unit_gflops(placement, units));
        let mut kernels = Vec::new();
        // Each candidate's position among the kernels, unless it is left out.
        let mut places = Vec::new();
        for (position, Candidate { name, kernel, program, is_proven, is_ready_made }) in
            self.candidates.iter().enumerate()
        {
            // A slow general kernel is better than none, and one that does not compile fails the whole library.
            let is_kept = position == self.general || *is_proven && programs.built(*program).is_ok();
            let flaw = programs.flaw(*program).filter(|_| !is_kept);
            places.push(flaw.is_none().then_some(kernels.len()));
            if let Some(cause) = flaw {
                if !is_ready_made {
                    *self.refusals.entry(cause).or_default() += 1;
                }
                continue;
            }
            let traits = model.traits(kernel, programs.built(*program).ok().and_then(|built| built.resources));
            let code = programs.take(*program);
            kernels.push(Entry { name: name.clone(), code, launch: kernel.launch, traits, weights: Vec::new() });
        }
        let tuned = |(size, wins): (&Size, &Vec<(usize, f64)>)| {
            let usable = wins.iter().rev().filter_map(|&(candidate, gflops)| Some((places[candidate]?, gflops)));
            let (winner, _) = usable.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
            Some(TunedSize { size: size.clone(), winner, source: RowSource::Logic, errors: Vec::new() })
        };
        let mut rows: Vec<TunedSize> = self.wins.iter().filter_map(tuned).collect();
        let mut speeds = self.speeds(request.tables.iter().copied(), target);
        let mut samples = self.speeds(request.samples.iter(), target);
        samples.retain(|size, _| !self.wins.contains_key(size));
        rows.extend(samples.iter().filter_map(|(size, speeds)| sample_row(size, speeds, &places)));
        speeds.extend(samples);
        let measured = |row: &TunedSize| {
            let kept = speeds.get(&row.size).into_iter().flatten().zip(&places).filter(|(_, place)| place.is_some());
            let operations = self.problem.operations(&row.size) as f32;
            let times = kept.map(|(&gflops, _)| if gflops > 0.0 { operations / gflops / 1000.0 } else { 0.0 });
            MeasuredSize { call: call_at(&self.problem, &row.size), microseconds: times.collect() }
        };
        let mut sizes: Vec<MeasuredSize> = rows.iter().map(measured).collect();
        for ready_made::Row { size, microseconds } in self.ready_made.rows(&self.problem, &places, units) {
            sizes.push(MeasuredSize { call: call_at(&self.problem, &size.size), microseconds });
            rows.push(size);
        }
        let fitted: Vec<_> =
            kernels.iter().map(|&Entry { code, launch, traits, .. }| FittedKernel { code, launch, traits }).collect();
        let mut weights = selector_fit::weights(&model, &fitted, &sizes);
        for (row, size) in rows.iter_mut().zip(&sizes) {
            row.errors = selector_fit::errors(&model, &fitted, &weights, size);
        }
        for (cause, count) in &self.refusals {
            let message =
                format!("{} on {}: left out {count} of the solutions: {cause}", self.problem.name(), target.name);
            tell(Diagnostic::warning(message, "other kernels take their sizes; `tensile library retarget` lists them"));
        }
        let general = places[self.general].unwrap_or(0);
        let is_measured = |kernel: usize| rows.iter().any(|row| row.errors.get(kernel).is_some_and(Option::is_some));
        let has_times = rows.iter().any(|row| !row.errors.is_empty());
        let factor = match target.gpu() {
            Some(_) if !is_measured(general) && rows.iter().all(|row| row.winner != general) => UNMEASURED_ON_A_GPU,
            None if !has_times => AMONG_WINNERS_ON_A_CPU,
            _ => 1.0,
        };
        weights[general].iter_mut().for_each(|weight| *weight *= factor);
        let ready_made = self
            .candidates
            .iter()
            .zip(&places)
            .filter_map(|(candidate, place)| place.filter(|_| candidate.is_ready_made));
        for place in ready_made.filter(|&place| has_times && !is_measured(place)) {
            weights[place].iter_mut().for_each(|weight| *weight *= UNMEASURED_READY_MADE);
        }
        ready_made::yield_to_tuned(&mut rows);
        for (kernel, weights) in kernels.iter_mut().zip(weights) {
            kernel.weights = weights.map(|weight| weight as f32).into();
        }
        Ok(Section { signature: self.signature, kernels, general, rows })
    }

    /// For each size that a table has, each candidate's speed there, or 0.
    fn speeds<'a>(&self, tables: impl Iterator<Item = &'a Table>, target: &Target) -> BTreeMap<Size, Vec<f32>> {
        let mut speeds = BTreeMap::new();
        for table in tables.filter(|table| GemmSignature::of(&table.problem) == Some(self.signature)) {
            // A table without its partner has no parameters, and says nothing of our kernels.
            let known =
                table.solutions.iter().enumerate().filter(|(_, named)| named.parameters.iter().next().is_some());
            let kernels = known.filter_map(|(column, named)| {
                Some((column, kernel::generate(&self.problem, &named.parameters, target).ok()?))
            });
            let columns: Vec<(usize, usize)> =
                kernels.filter_map(|(column, kernel)| Some((column, *self.positions.get(&kernel)?))).collect();
            for row in &table.rows {
                let Some(size) = self.as_call(&table.problem, &row.size) else { continue };
                let best = speeds.entry(size).or_insert_with(|| vec![0.0_f32; self.candidates.len()]);
                columns
                    .iter()
                    .for_each(|&(column, candidate)| best[candidate] = best[candidate].max(row.gflops[column]));
            }
        }
        speeds
    }

    /// The peak of one compute unit or core. Without the device, the best speed that was measured stands for it.
    fn unit_gflops(&self, placement: &Placement, units: u32) -> Option<f64> {
        let peak = placement
            .device
            .as_ref()
            .and_then(|device| Some(device.peak_gflops(&self.problem)? / f64::from(device.units)));
        let measured = || {
            let best_win = self.wins.values().flatten().map(|win| win.1).fold(0.0, f64::max) / f64::from(units);
            best_win.max(self.ready_made.unit_gflops(&self.problem))
        };
        Some(peak.unwrap_or_else(measured)).filter(|best| (1.0..1e6).contains(best))
    }
}

/// `None` unless the library has at least two of the kernels that were timed at the size.
fn sample_row(size: &Size, speeds: &[f32], places: &[Option<usize>]) -> Option<TunedSize> {
    let kept = speeds.iter().zip(places).filter_map(|(&gflops, &place)| Some((place?, gflops)));
    let timed: Vec<(usize, f32)> = kept.filter(|&(_, gflops)| gflops > 0.0).collect();
    let &(winner, _) = timed.iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).filter(|_| timed.len() >= 2)?;
    Some(TunedSize { size: size.clone(), winner, source: RowSource::Sample, errors: Vec::new() })
}
