//! The families for sizes with one short side. They read the long operand once, and never pack it.

use super::{Choice, Options, VectorUnit, depth_or, general, has_plain_input, packed};
use crate::kernel::{Derived, Family};
use crate::model::problem::ProblemType;
use crate::model::solution::{Factor, Rule, Solution, Space};
use crate::model::target::Target;

/// For a long operand that has its free index fastest.
pub static STREAM: Family = Family {
    name: "Stream",
    template: template!["fetch", "sides", "stream"],
    reads: &[
        ("RegisterTile", "the vectors and columns of sums that are held in registers"),
        ("DepthU", "the columns that are read side by side"),
        ("PrefetchGlobalRead", "whether the long operand is prefetched"),
        ("MaxThreads", "the most threads to use"),
    ],
    serves: |problem, _| has_plain_input(problem) && (!problem.transpose_a() || problem.transpose_b()),
    claims: |_, _, _| false,
    derive: derive_stream,
    explore: explore_stream,
};

/// For a long operand that has K fastest.
pub static DOT: Family = Family {
    name: "Dot",
    template: template!["strided", "sides", "dot"],
    reads: &[
        ("RegisterTile", "the lines of the long and the short operand whose products are held in registers"),
        ("DepthU", "the cache lines of K in one pass"),
        ("MaxThreads", "the most threads to use"),
    ],
    serves: |problem, _| has_plain_input(problem) && (problem.transpose_a() || !problem.transpose_b()),
    claims: |_, _, _| false,
    derive: derive_dot,
    explore: explore_dot,
};

/// A packed kernel that hands skinny sizes to the stream or the dot method. It is good at sizes that nobody tuned for.
pub static ADAPTIVE: Family = Family {
    name: "Adaptive",
    template: template![
        "fetch",
        "strided",
        "tile",
        "pack",
        "edge_rows",
        "step",
        "prefetch_plan",
        "packed",
        "shared",
        "sides",
        "stream",
        "dot"
    ],
    reads: packed::FAMILY.reads,
    serves: |problem, _| has_plain_input(problem),
    claims: |_, _, _| false,
    derive: derive_adaptive,
    explore: |problem, target| vec![Space { factors: vec![Factor::of_solutions([&general(problem, target)])] }],
};

fn derive_stream(problem: &ProblemType, solution: &Solution, target: &Target) -> Result<Derived, &'static Rule> {
    let unit = VectorUnit::of(problem, target);
    let tile = unit.register_tile(solution, stream_tiles(unit)[0])?;
    let block = [tile[0] * unit.lanes(), tile[1], depth_or(solution, 16).min(64)];
    let options = Options { prefetch: Choice::of(solution, "PrefetchGlobalRead"), ..Options::default() };
    Ok(unit.derived(solution, &[("STREAM_VECTORS", tile[0]), ("STREAM_COLUMNS", tile[1])], block, options))
}

fn derive_dot(problem: &ProblemType, solution: &Solution, target: &Target) -> Result<Derived, &'static Rule> {
    let unit = VectorUnit::of(problem, target);
    let tile = unit.register_tile(solution, dot_tiles(unit)[0])?;
    let depth = depth_or(solution, 256).min(1024) * 64 / unit.real_bytes;
    Ok(unit.derived(
        solution,
        &[("DOT_ROWS", tile[0]), ("DOT_COLUMNS", tile[1])],
        [tile[0], tile[1], depth],
        Options::default(),
    ))
}

/// The positions of `transpose_a` and `transpose_b` among the options, in `options_of` of the templates.
const TRANSPOSE_SHIFTS: [u32; 2] = [8, 10];

fn derive_adaptive(problem: &ProblemType, solution: &Solution, target: &Target) -> Result<Derived, &'static Rule> {
    let unit = VectorUnit::of(problem, target);
    let mut derived = packed::derive(problem, solution, target)?;
    derived.constants.extend(["STREAM_VECTORS", "STREAM_COLUMNS"].into_iter().zip(stream_tiles(unit)[0]));
    derived.constants.extend(["DOT_ROWS", "DOT_COLUMNS"].into_iter().zip(dot_tiles(unit)[0]));
    // One program serves all four layouts, so that a library has few general kernels to compile.
    derived.constants.extend([("TRANSPOSE_A", 2), ("TRANSPOSE_B", 2)]);
    for (is_transposed, shift) in [problem.transpose_a(), problem.transpose_b()].into_iter().zip(TRANSPOSE_SHIFTS) {
        let choice = if is_transposed { Choice::Always } else { Choice::Never };
        derived.launch.mapping |= (choice as i32) << shift;
    }
    Ok(derived)
}

fn stream_tiles(unit: VectorUnit) -> [[i64; 2]; 2] {
    if unit.has_many_registers() { [[4, 4], [3, 8]] } else { [[3, 4], [2, 6]] }
}

/// The second tile reads more lines of the long operand at once, which helps when memory is the bottleneck.
fn dot_tiles(unit: VectorUnit) -> [[i64; 2]; 2] {
    if unit.has_many_registers() { [[4, 4], [5, 5]] } else { [[3, 4], [6, 1]] }
}

fn explore_stream(problem: &ProblemType, target: &Target) -> Vec<Space> {
    let tiles = stream_tiles(VectorUnit::of(problem, target)).map(Vec::from);
    let unfetched = Space::default().with("DepthU", [8, 4]).with("PrefetchGlobalRead", [0]);
    let split = Space::default().with("DepthU", [16, 24]).with("GlobalSplitU", [2, 8]);
    vec![Space::default().with("RegisterTile", tiles).with("DepthU", [16, 8, 24, 32]), unfetched, split]
}

fn explore_dot(problem: &ProblemType, target: &Target) -> Vec<Space> {
    let tiles = dot_tiles(VectorUnit::of(problem, target)).map(Vec::from);
    vec![Space::default().with("RegisterTile", tiles).with("DepthU", [256, 64, 1024])]
}
