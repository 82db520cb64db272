//! Fits the selector's model to what a run measured: each kernel's weights for the terms of `assets/runtime/model.c`,
//! and the error that is left at each tuned size.

use std::collections::HashMap;

use crate::backend::{Args, TERMS};
use crate::measure::time_model::TimeModel;
use crate::model::solution::{Launch, Traits};
use crate::model::target::Platform;

type Terms = [f64; TERMS];

/// Each fit is pulled towards a broader one with the weight of so many measurements. That of all kernels together is
/// pulled towards weights of 1, that of a code object towards all kernels', and a kernel's towards its code object's.
const COMMON_PRIOR: f64 = 0.05;
/// For a code object and for a kernel. The GPU's model needs less correcting.
const GPU_PRIORS: [f64; 2] = [0.5, 1.0];
const CPU_PRIORS: [f64; 2] = [0.05, 0.2];
/// A relative error beyond this is noise or a cost that the model lacks, and counts for less.
const OUTLIER_ERROR: f64 = 0.1;
const REWEIGHTINGS: usize = 3;
const DESCENT_SWEEPS: usize = 40;
/// More measurements of a kernel would hardly change its weights.
const MAX_SAMPLES: usize = 256;
/// On a CPU, a larger error is more likely a launch that was disturbed.
const MAX_CPU_ERROR: f32 = 0.15;

pub struct FittedKernel {
    /// Equal for kernels that share a code object.
    pub code: usize,
    pub launch: Launch,
    pub traits: Traits,
}

pub struct MeasuredSize {
    pub call: Args,
    /// For each kernel, or 0 where it has no time. It is empty if only the winner is known.
    pub microseconds: Vec<f32>,
}

/// Each kernel's weights.
pub fn weights(model: &TimeModel, kernels: &[FittedKernel], sizes: &[MeasuredSize]) -> Vec<Terms> {
    // A sample is the terms over the time, so its weighted sum should be 1.
    let samples_of = |(position, kernel): (usize, &FittedKernel)| -> Vec<Terms> {
        let timed = sizes.iter().filter(|size| size.microseconds.get(position).is_some_and(|&time| time > 0.0));
        let step = timed.clone().count().div_ceil(MAX_SAMPLES).max(1);
        let sample = |size: &MeasuredSize| {
            model
                .terms(&kernel.launch, &kernel.traits, &size.call)
                .map(|term| term / f64::from(size.microseconds[position]))
        };
        timed.step_by(step).map(sample).collect()
    };
    let samples: Vec<Vec<Terms>> = kernels.iter().enumerate().map(samples_of).collect();
    let common = regress(&samples.iter().flatten().collect::<Vec<_>>(), [1.0; TERMS], [COMMON_PRIOR; TERMS]);
    let strength = |prior: f64| common.map(|weight| prior / weight.max(0.5).powi(2));
    let [code_prior, kernel_prior] = if model.platform() == Platform::Cpu { CPU_PRIORS } else { GPU_PRIORS };
    let mut by_code = HashMap::new();
    let weights_of = |(kernel, own): (&FittedKernel, &Vec<Terms>)| {
        let shared = *by_code.entry(kernel.code).or_insert_with(|| {
            let same_code = kernels.iter().zip(&samples).filter(|(other, _)| other.code == kernel.code);
            regress(&same_code.flat_map(|(_, samples)| samples).collect::<Vec<_>>(), common, strength(code_prior))
        });
        regress(&own.iter().collect::<Vec<_>>(), shared, strength(kernel_prior))
    };
    kernels.iter().zip(&samples).map(weights_of).collect()
}

/// A kernel's microseconds by its weighted terms.
pub fn predict(model: &TimeModel, kernel: &FittedKernel, weights: &Terms, call: &Args) -> f64 {
    dot(&model.terms(&kernel.launch, &kernel.traits, call), weights)
}

/// For each kernel, log2 of its measured time over its weighted terms, less the median of those at the size.
pub fn errors(model: &TimeModel, kernels: &[FittedKernel], weights: &[Terms], size: &MeasuredSize) -> Vec<Option<f32>> {
    let error = |((kernel, weights), &time): ((&FittedKernel, &Terms), &f32)| {
        let predicted = || predict(model, kernel, weights, &size.call) as f32;
        (time > 0.0).then(|| (time / predicted()).log2()).filter(|error| error.is_finite())
    };
    let errors: Vec<Option<f32>> = kernels.iter().zip(weights).zip(&size.microseconds).map(error).collect();
    let mut known: Vec<f32> = errors.iter().flatten().copied().collect();
    known.sort_by(f32::total_cmp);
    let Some(upper) = known.get(known.len() / 2) else { return Vec::new() };
    let median = (upper + known[(known.len() - 1) / 2]) / 2.0;
    let limit = if model.platform() == Platform::Cpu { MAX_CPU_ERROR } else { f32::INFINITY };
    errors.into_iter().map(|error| Some((error? - median).clamp(-limit, limit))).collect()
}

/// Ridge regression, reweighted against outliers: the weights, none negative, that bring each sample's sum nearest to 1
/// while staying near `prior`.
fn regress(samples: &[&Terms], prior: Terms, strength: Terms) -> Terms {
    let mut weights = prior;
    for round in 0..if samples.is_empty() { 0 } else { REWEIGHTINGS } {
        let mut products = [[0.0; TERMS]; TERMS];
        let mut sums = [0.0; TERMS];
        for sample in samples {
            let trust = if round == 0 { 1.0 } else { (OUTLIER_ERROR / (dot(sample, &weights) - 1.0).abs()).min(1.0) };
            for (term, &value) in sample.iter().enumerate().filter(|(_, value)| **value > 0.0) {
                sums[term] += trust * value;
                products[term].iter_mut().zip(*sample).for_each(|(product, other)| *product += trust * value * other);
            }
        }
        // Coordinate descent, which converges since the problem is convex.
        for term in (0..TERMS).cycle().take(DESCENT_SWEEPS * TERMS) {
            let slope = sums[term] - dot(&products[term], &weights) + strength[term] * (prior[term] - weights[term]);
            weights[term] = (weights[term] + slope / (products[term][term] + strength[term])).max(0.0);
        }
    }
    if weights.iter().all(|weight| weight.is_finite()) { weights } else { prior }
}

fn dot(one: &Terms, other: &Terms) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

#[test]
fn weights_are_recovered_in_spite_of_outliers() {
    let mut random = fastrand::Rng::with_seed(0);
    let sample = |number: usize| {
        let terms: Terms = std::array::from_fn(|term| if term < 3 { random.f64().powi(3) } else { 0.0 });
        let time = (5.0 * terms[0] + 0.5 * terms[2]) * if number % 20 == 19 { 3.0 } else { 1.0 };
        terms.map(|term| term / time)
    };
    let samples: Vec<Terms> = (0..200).map(sample).collect();
    let weights = regress(&samples.iter().collect::<Vec<_>>(), [1.0; TERMS], [0.001; TERMS]);
    for (weight, expected) in weights.into_iter().zip([5.0, 0.0, 0.5, 1.0]) {
        assert!((weight - expected).abs() <= 0.03 * expected + 0.01, "{weights:?}");
    }
}

/// The times are those of an H200's ready-made kernels. Each kernel in turn keeps only those with few columns.
#[test]
fn times_that_memory_bounds_do_not_make_a_kernel_seem_fast_at_large_sizes() {
    use crate::model::problem::{DataType, Dimensions, ProblemType};
    use crate::{kernel, model::target::Target};

    let problem = ProblemType::gemm([DataType::Half, DataType::Half, DataType::Single], true, false, true);
    let target = Target::named("sm_90").unwrap();
    let model = TimeModel::new(&problem, &target, 132, Some(8100.0));
    let set = kernel::ready_made(&problem, &target);
    let fitted = |(code, ready): (usize, &kernel::ReadyMade)| {
        let kernel = kernel::generate(&problem, &ready.solution, &target).unwrap();
        FittedKernel { code, launch: kernel.launch, traits: model.traits(&kernel, None) }
    };
    let kernels: Vec<FittedKernel> = set.iter().enumerate().map(fitted).collect();
    let times = |kernel: usize| set[kernel].measured.as_ref().unwrap().microseconds.iter().copied();
    let call = |Dimensions { m, n, batch, k }| Args { m, n, batch, k, leading: [m, m, k, k], ..Args::default() };
    let mut errors = Vec::new();
    for limited in 0..set.len() {
        let mut sizes = Vec::new();
        for kernel in 0..set.len() {
            for (size, time) in times(kernel).filter(|(size, _)| kernel != limited || size.n <= 128) {
                sizes.push(MeasuredSize { call: call(size), microseconds: [vec![0.0; kernel], vec![time]].concat() });
            }
        }
        let weights = weights(&model, &kernels, &sizes)[limited];
        for (size, time) in times(limited).filter(|(size, _)| size.n >= 300 && size.m * size.n * size.k > 20 << 30) {
            errors.push((predict(&model, &kernels[limited], &weights, &call(size)) / f64::from(time)).ln());
        }
    }
    let ratio = (errors.iter().sum::<f64>() / errors.len() as f64).exp();
    assert!((0.85..1.15).contains(&ratio), "the predictions are {ratio} of the times");
}
