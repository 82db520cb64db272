//! A section's ready-made kernels, and the sizes that tell its selector where each of them is good.

use super::Request;
use super::catalogue::{RowSource, TunedSize};
use crate::export::programs::Programs;
use crate::kernel::{self, ReadyMade};
use crate::model::diagnostic::Diagnostic;
use crate::model::problem::{Dimensions, GemmSignature, ProblemType, Size};
use crate::model::solution::Solution;
use crate::model::target::Target;

/// A ready-made row is dropped within this squared distance of a tuned size, in log2 of the extents. One that has times
/// may lie nearer, since a run times only some of the ready-made kernels at each of its sizes.
const REACH_OF_LISTED: f64 = 3.0;
const REACH_OF_TIMED: f64 = 0.25;
/// Where a kernel is listed for a size but was not timed, it is taken to beat the model by this, in log2 of its time.
const LISTED_ERROR: f32 = -0.5;

/// The types that get ready-made kernels. All of them together are several hundred programs.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadyMadeTypes {
    None,
    /// Those of the logic, and any other whose kernels need no compiling.
    TunedOrCached,
    All,
}

/// The signatures that get ready-made kernels.
pub fn signatures(
    request: &Request<'_>,
    programs: &Programs,
    tell: &mut dyn FnMut(Diagnostic),
) -> Result<Vec<GemmSignature>, Diagnostic> {
    let target = &request.placement.target;
    let mut signatures = chosen_signatures()?;
    signatures.retain(|_| request.ready_made != ReadyMadeTypes::None && target.gpu().is_some());
    let tuned: Vec<usize> =
        request.logics.iter().filter_map(|logic| Some(GemmSignature::of(&logic.problem)?.code)).collect();
    let is_cached = |signature: &GemmSignature| {
        let problem = signature.problem();
        let solutions = built_in_solutions(*signature, target).into_iter();
        let mut kernels = solutions.flat_map(|solution| kernel::generate(&problem, &solution, target));
        kernels.all(|kernel| programs.is_cached(&problem, &kernel.program))
    };
    let is_left_out = |signature: &mut GemmSignature| {
        request.ready_made == ReadyMadeTypes::TunedOrCached && !tuned.contains(&signature.code) && !is_cached(signature)
    };
    let mut left_out: Vec<String> =
        signatures.extract_if(.., is_left_out).map(|signature| signature.type_name().into()).collect();
    left_out.dedup();
    if !left_out.is_empty() {
        let message = format!(
            "the library runs {} slowly, since their ready-made kernels are not compiled yet",
            left_out.join(", ")
        );
        let help = "`tensile library create OUT -o OUT/4_LibraryClient` adds them; later runs then have them too";
        tell(Diagnostic::notice(message, help));
    }
    Ok(signatures)
}

/// The kernels that a library has for a tuned signature beside its winners.
pub fn built_in_solutions(signature: GemmSignature, target: &Target) -> Vec<Solution> {
    let problem = signature.problem();
    let is_chosen = chosen_signatures().is_ok_and(|chosen| chosen.contains(&signature.without_epilogue()));
    let ready_made = if is_chosen { kernel::ready_made(&problem, target) } else { Vec::new() };
    ready_made.into_iter().map(|ready| ready.solution).chain([kernel::general_solution(&problem, target)]).collect()
}

/// All signatures, or those of the types in `TENSILE_READY_MADE`.
fn chosen_signatures() -> Result<Vec<GemmSignature>, Diagnostic> {
    let chosen = std::env::var("TENSILE_READY_MADE").unwrap_or_default().to_uppercase();
    let names: Vec<&str> = chosen.split([',', ' ']).filter(|name| !name.is_empty()).collect();
    let is_known = |name: &str| name == "0" || GemmSignature::all().any(|signature| signature.type_name() == name);
    if let Some(name) = names.iter().find(|name| !is_known(name)) {
        let help = "list types as in S,HHS,I8II; 0 means none, and without the variable every type has them";
        return Err(Diagnostic::error(
            format!("TENSILE_READY_MADE has `{name}`, which is not a type of the library"),
            help,
        ));
    }
    Ok(GemmSignature::all().filter(|signature| names.is_empty() || names.contains(&signature.type_name())).collect())
}

/// Kernels are given by their positions among a plan's candidates.
#[derive(Default)]
pub struct ReadyMadeSizes {
    /// The compute units of the GPU that the kernels were timed on.
    pub units: Option<u32>,
    winners: Vec<(Dimensions, usize)>,
    microseconds: Vec<(Dimensions, usize, f32)>,
}

/// A row of the selector's table, with each kernel's microseconds if they are known.
pub struct Row {
    pub size: TunedSize,
    pub microseconds: Vec<f32>,
}

impl ReadyMadeSizes {
    pub fn add(&mut self, candidate: usize, kernel: &ReadyMade) {
        self.winners.extend(kernel.sizes.iter().map(|&size| (size, candidate)));
        if let Some(measured) = &kernel.measured {
            self.units = Some(measured.units);
            self.microseconds.extend(measured.microseconds.iter().map(|&(size, time)| (size, candidate, time)));
        }
    }

    /// The best speed of one compute unit, or 0 if the kernels were not timed.
    pub fn unit_gflops(&self, problem: &ProblemType) -> f64 {
        let gflops = |&(Dimensions { m, n, batch, k }, _, time): &(Dimensions, usize, f32)| {
            problem.gflops(&problem.with_leading(&[m, n, batch, k]), time.into())
        };
        self.microseconds.iter().map(gflops).fold(0.0, f64::max) / f64::from(self.units.unwrap_or(1))
    }

    /// `places` has each candidate's position among the section's kernels. Times from a GPU with other `units` are not used.
    pub fn rows(&self, problem: &ProblemType, places: &[Option<usize>], units: u32) -> Vec<Row> {
        let row = |&(dimensions, winner): &(Dimensions, usize)| {
            let mut microseconds = Vec::new();
            for &(size, candidate, time) in self.microseconds.iter().filter(|_| self.units == Some(units)) {
                if let Some(place) = places[candidate].filter(|_| size == dimensions) {
                    microseconds.resize(places.iter().flatten().count(), 0.0);
                    microseconds[place] = time;
                }
            }
            let Dimensions { m, n, batch, k } = dimensions;
            let size = problem.size_from_key(&[m, n, batch, k])?;
            Some(Row {
                size: TunedSize { size, winner: places[winner]?, source: RowSource::ReadyMade, errors: Vec::new() },
                microseconds,
            })
        };
        self.winners.iter().filter_map(row).collect()
    }
}

/// Drops the ready-made rows near tuned ones. If any row has the errors of measurements, the ready-made rows without
/// them get an error that favours their kernel, since the selector then reads nothing else.
pub fn yield_to_tuned(rows: &mut Vec<TunedSize>) {
    let is_ready_made = |row: &TunedSize| row.source == RowSource::ReadyMade;
    let tuned: Vec<Size> = rows.iter().filter(|row| !is_ready_made(row)).map(|row| row.size.clone()).collect();
    rows.retain(|row| {
        let reach = if row.errors.is_empty() { REACH_OF_LISTED } else { REACH_OF_TIMED };
        !is_ready_made(row) || tuned.iter().all(|tuned| squared_distance(tuned, &row.size) > reach)
    });
    if rows.iter().any(|row| !row.errors.is_empty()) {
        for row in rows.iter_mut().filter(|row| is_ready_made(row) && row.errors.is_empty()) {
            row.errors = vec![None; row.winner];
            row.errors.push(Some(LISTED_ERROR));
        }
    }
}

fn squared_distance(one: &Size, other: &Size) -> f64 {
    one.extents.iter().zip(&other.extents).map(|(&a, &b)| (a as f64 / b as f64).log2().powi(2)).sum()
}

#[test]
fn listed_sizes_give_way_to_tuned_ones_and_favour_their_kernels_elsewhere() {
    let problem = GemmSignature { code: 0, layouts: [0, 0], epilogue: Default::default() }.problem();
    let row = |m: u64, winner, source, errors| TunedSize {
        size: problem.size_from_key(&[m, 512, 1, 512]).unwrap(),
        winner,
        source,
        errors,
    };
    let mut rows = vec![
        row(512, 0, RowSource::Logic, vec![Some(0.0)]),
        row(1024, 1, RowSource::ReadyMade, vec![]),
        row(4096, 2, RowSource::ReadyMade, vec![]),
        row(576, 3, RowSource::ReadyMade, vec![Some(0.0)]),
        row(1024, 4, RowSource::ReadyMade, vec![Some(0.0)]),
    ];
    yield_to_tuned(&mut rows);
    assert_eq!(rows.iter().map(|row| row.winner).collect::<Vec<_>>(), [0, 2, 4]);
    assert_eq!(rows[1].errors, [None, None, Some(LISTED_ERROR)]);
}
