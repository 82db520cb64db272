//! The family for NVIDIA's `mma.sync`: half, bfloat16 and int8 from sm_80, and double and complex double where the
//! chip has them at full rate.

use super::nvidia_tiles::tile_list;
use super::pipeline::{Panel, Pipeline, REGISTER_FILE};
use super::shape::{self, LDS, Layout, REGISTERS, Shape, round_up};
use super::{template, tiles, with_loads_and_launches};
use crate::kernel::{Derived, Family};
use crate::model::problem::{DataType, ProblemType};
use crate::model::solution::{Rule, Solution, Space, default_solution};
use crate::model::target::{Gpu, Platform, Target};

pub static MMA: Family = Family {
    name: "Mma",
    template: template![
        "slab.h",
        "async_panel.h",
        "mma_layout.h",
        "mma_narrow.h",
        "mma_double.h",
        "mma.h",
        "pipeline.h",
        "schedule.h",
        "entry.h"
    ],
    reads: &[
        ("WorkGroup", "threads along M and N, of which a warp takes 4 by 8, and slices of them that share K"),
        ("ThreadTile", "sums that one thread keeps along M and N"),
        ("MatrixInstruction", "gives the macro tile and the waves; the instruction is the chip's own"),
        ("DepthU", "length of K in one pass through shared memory"),
        ("GlobalReadVectorWidth", "elements in one copy of A or B"),
        ("GlobalLoadVectorWidthA", "elements in one copy of A"),
        ("GlobalLoadVectorWidthB", "elements in one copy of B"),
        (
            "InnerUnroll",
            "above 1, from sm_90, uses the longer double-precision instruction, which does the work of two",
        ),
        ("LdsStages", "passes that shared memory holds at once"),
        super::EARLY_START,
    ],
    serves,
    claims: |problem, solution, target| {
        let asks_for_matrices = !solution.ints("MatrixInstruction").is_empty();
        asks_for_matrices && is_preferred(problem, target) && derive(problem, solution, target).is_ok()
    },
    derive,
    explore,
};

static WARP_TILE: Rule = Rule {
    name: "mma-warp-tile",
    cause: "the tile cannot be shared among whole warps in blocks of 8 by 16, or of 16 by 16 for int8 with A not \
            transposed",
    fix: "make WorkGroup a multiple of [4, 8, 1] with at most 1024 threads, and both sides of ThreadTile even; for \
          that int8, make its first side a multiple of 4",
    parameters: &["WorkGroup", "ThreadTile", "MatrixInstruction"],
};

/// Registers for addresses and counters.
const SPARE_REGISTERS: i64 = 30;

/// What one `mma.sync` takes and gives, in elements of the problem's types.
struct Instruction {
    /// Rows and columns that a warp's part of the tile must be a multiple of.
    block: [i64; 2],
    step_k: i64,
    /// The bytes of an element of A or B as the instruction takes it.
    operand_bytes: i64,
    sum_registers: i64,
    /// One instruction takes both parts of a complex A; see mma_double.h.
    joins_parts: bool,
}

impl Instruction {
    fn new(problem: &ProblemType, solution: &Solution, gpu: &Gpu) -> Self {
        let is_long = gpu.generation >= 90 && solution.int("InnerUnroll") > 1;
        let (block, step_k, operand_bytes, sum_registers) = match problem.input {
            // See INTERLEAVED_M in mma_layout.h.
            DataType::Int8 => ([if problem.transpose_a() { 8 } else { 16 }, 16], 32, 1, 1),
            DataType::Half | DataType::BFloat16 => ([8, 16], 16, 2, 1),
            input if input.is_complex() => ([8, 8], 4, 16, 4),
            _ => ([8, 16], if is_long { 8 } else { 4 }, 8, 2),
        };
        Self { block, step_k, operand_bytes, sum_registers, joins_parts: is_long && problem.input.is_complex() }
    }
}

fn serves(problem: &ProblemType, target: &Target) -> bool {
    let Some(gpu) = target.gpu().filter(|gpu| gpu.platform == Platform::Cuda && gpu.matrix.is_some()) else {
        return false;
    };
    problem.is_plain_gemm()
        && match problem.input {
            DataType::Half | DataType::BFloat16 | DataType::Int8 => true,
            DataType::Double | DataType::ComplexDouble => matches!(gpu.generation, 80 | 90 | 100),
            // Only these chips multiply doubles on their tensor cores as fast as singles on their vector units.
            DataType::Single | DataType::ComplexSingle => matches!(gpu.generation, 80 | 90),
            _ => false,
        }
}

/// Whether this family is faster than Simt in the arithmetic that was asked for. It sums singles in double precision,
/// so it serves them only when a config names it.
pub fn is_preferred(problem: &ProblemType, target: &Target) -> bool {
    serves(problem, target) && !matches!(problem.input, DataType::Single | DataType::ComplexSingle)
}

fn derive(problem: &ProblemType, solution: &Solution, target: &Target) -> Result<Derived, &'static Rule> {
    let gpu = target.gpu().ok_or(&LDS)?;
    let shape = Shape::of(solution)?;
    let Shape { tile, local_split, .. } = shape;
    let instruction = Instruction::new(problem, solution, gpu);
    let Instruction { step_k, operand_bytes, sum_registers, joins_parts, .. } = instruction;
    let warps = warps(&shape, &instruction)?;
    let threads = 32 * warps[0] * warps[1] * local_split;
    let depth = shape.depth(problem, solution, step_k * local_split);
    let panels = [0, 1].map(|operand| panel(problem, solution, operand, tile[operand], depth));

    let warp_m = tile[0] / warps[0];
    let warp_n = tile[1] / warps[1];
    let fragments = (warp_m + warp_n * (1 + i64::from(joins_parts))) * step_k * operand_bytes / 128;
    let registers = warp_m * warp_n / 32 * sum_registers + 2 * fragments + SPARE_REGISTERS;
    let groups_in_registers = REGISTER_FILE / (round_up(threads, 128) * round_up(registers, 8).max(64));
    REGISTERS.require_at_most(registers, 256)?;
    REGISTERS.require(groups_in_registers > 0)?;

    let share_of_lds = i64::from(gpu.lds_bytes) / groups_in_registers.min(2);
    let default_stages = (share_of_lds / Pipeline::stage_bytes(problem, &panels)).clamp(3, 4);
    let groups = REGISTER_FILE / (round_up(threads, 128) * (registers + 24));
    let pipeline = Pipeline { shape, threads, depth, step_k, panels, groups, default_stages };
    let constants = [("WARPS_M", warps[0]), ("WARPS_N", warps[1]), ("JOINS_PARTS", joins_parts.into())];
    pipeline.derive(problem, solution, gpu, &constants)
}

fn panel(problem: &ProblemType, solution: &Solution, operand: usize, extent: i64, depth: i64) -> Panel {
    let bytes = problem.input.bytes() as i64;
    let k_fastest = shape::k_fastest(problem)[operand];
    let length = if k_fastest { depth } else { extent };
    let lines = if k_fastest { extent } else { depth };
    // The lines that one read touches fall in different banks if they are an odd multiple of this many elements apart.
    let unit = match bytes {
        1 | 2 => 16 / bytes,
        _ if k_fastest => 4,
        _ => 32 / bytes,
    };
    let width = shape::load_width(problem, solution, operand, length).max(4 / bytes);
    Panel { width, stride: ((length / unit) | 1) * unit, lines, is_transposed: false }
}

/// Warps along M and N. A MatrixInstruction's waves are halved until a thread's sums fit its registers.
fn warps(shape: &Shape, instruction: &Instruction) -> Result<[i64; 2], &'static Rule> {
    let tile = shape.tile;
    let warps = match shape.layout {
        Layout::ThreadTile(sides) => {
            WARP_TILE.require(tile[0] / sides[0] % 4 == 0 && tile[1] / sides[1] % 8 == 0)?;
            [tile[0] / sides[0] / 4, tile[1] / sides[1] / 8]
        }
        Layout::Matrix { mut waves, .. } => {
            while tile[0] / waves[0] * (tile[1] / waves[1]) * instruction.sum_registers > 32 * 128 {
                waves[usize::from(tile[1] / waves[1] > tile[0] / waves[0])] *= 2;
            }
            waves
        }
    };
    WARP_TILE.require((0..2).all(|side| tile[side] % (instruction.block[side] * warps[side]) == 0))?;
    WARP_TILE.require(warps[0] * warps[1] * shape.local_split <= 32)?;
    Ok(warps)
}

fn explore(problem: &ProblemType, target: &Target) -> Vec<Space> {
    let lists: &[_] = match problem.input {
        _ if !is_preferred(problem, target) => return Vec::new(),
        DataType::Double => &["mma-double"],
        DataType::ComplexDouble => &["mma-complex"],
        DataType::Int8 if (super::wgmma::WGMMA.serves)(problem, target) => &["mma-int8-beside-wgmma"],
        DataType::Int8 => &["mma-int8", "mma-int8-beside-wgmma"],
        _ if (super::wgmma::WGMMA.serves)(problem, target) => &["mma-half-beside-wgmma"],
        _ => &["mma-half-beside-wgmma", "mma-half"],
    };
    let solutions = lists.iter().copied().flat_map(tile_list).chain([general(problem)]);
    vec![with_loads_and_launches(tiles(solutions), problem, target)]
}

/// A 64 by 64 tile. With only three stages more work-groups are resident, which hides the stores when K is short.
pub fn general(problem: &ProblemType) -> Solution {
    let depth = 128 / problem.input.bytes() as i64;
    let tile = default_solution().with("ThreadTile", vec![8, 4]).with("WorkGroup", vec![8, 16, 1]);
    tile.with("DepthU", depth).with("InnerUnroll", 1).with("KernelFamily", MMA.name).with("LdsStages", 3)
}
