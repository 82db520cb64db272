//! The family for NVIDIA's `mma.sync`: half and bfloat16 from sm_80, and double where the chip has it at full rate.

use super::shape::{self, LDS, Layout, REGISTERS, Shape, round_up};
use super::{template, tiles};
use crate::kernel::{Derived, Family};
use crate::problem::{DataType, ProblemType};
use crate::solution::{Rule, Solution, Space, default_solution};
use crate::target::{Platform, Target};

pub static MMA: Family = Family {
    name: "Mma",
    template: template!["slab.h", "mma.h", "schedule.h", "entry.h"],
    reads: &[
        ("WorkGroup", "threads along M and N, of which a warp takes 4 by 8, and slices of them that share K"),
        ("ThreadTile", "sums that one thread keeps along M and N"),
        ("MatrixInstruction", "gives the macro tile and the waves; the instruction is the chip's own"),
        ("DepthU", "length of K in one pass through shared memory"),
        ("GlobalReadVectorWidth", "elements in one copy of A or B"),
        ("GlobalLoadVectorWidthA", "elements in one copy of A"),
        ("GlobalLoadVectorWidthB", "elements in one copy of B"),
        ("LdsStages", "passes that shared memory holds at once"),
        super::EARLY_START,
    ],
    serves,
    claims: |problem, solution, target| {
        let asks_for_matrices = !solution.ints("MatrixInstruction").is_empty();
        asks_for_matrices && problem.input != DataType::Single && derive(problem, solution, target).is_ok()
    },
    derive,
    explore,
};

static WARP_TILE: Rule = Rule {
    name: "mma-warp-tile",
    cause: "the tile cannot be shared among whole warps in blocks of 8 by 16",
    fix: "make WorkGroup a multiple of [4, 8, 1] with at most 1024 threads, and both sides of ThreadTile even",
    parameters: &["WorkGroup", "ThreadTile", "MatrixInstruction"],
};

/// Registers for addresses and counters.
const SPARE_REGISTERS: i64 = 24;

fn serves(problem: &ProblemType, target: &Target) -> bool {
    let Some(gpu) = target.gpu().filter(|gpu| gpu.platform == Platform::Cuda && gpu.matrix.is_some()) else {
        return false;
    };
    problem.is_plain_gemm()
        && match problem.input {
            DataType::Half | DataType::BFloat16 => true,
            DataType::Double => matches!(gpu.generation, 80 | 90 | 100),
            // Only these chips multiply doubles on their tensor cores as fast as singles on their vector units.
            DataType::Single => matches!(gpu.generation, 80 | 90),
            _ => false,
        }
}

fn derive(problem: &ProblemType, solution: &Solution, target: &Target) -> Result<Derived, &'static Rule> {
    let (gpu, shape) = (target.gpu().ok_or(&LDS)?, Shape::of(solution)?);
    let Shape { tile, local_split, .. } = shape;
    let bytes = problem.input.bytes() as i64;
    let (step_k, sum_registers) = if bytes == 2 { (16, 1) } else { (4, 2) };
    let warps = warps(&shape, sum_registers)?;
    let threads = 32 * warps[0] * warps[1] * local_split;
    let depth = shape.depth(problem, solution, step_k * local_split);
    let [a, b] = [0, 1].map(|operand| {
        let k_fastest = shape::k_fastest(problem)[operand];
        let (length, lines) = if k_fastest { (depth, tile[operand]) } else { (tile[operand], depth) };
        let width = shape::load_width(problem, solution, operand, length).max(4 / bytes);
        // The lines that one read touches fall in different banks if they are an odd number of these apart.
        let unit = if bytes == 2 || bytes == 4 && !k_fastest { 8 } else { 4 };
        let stride = ((length / unit) | 1) * unit;
        (width, stride, lines * stride * bytes, round_up(lines * length / width, threads) / threads)
    });

    let [warp_m, warp_n] = [tile[0] / warps[0], tile[1] / warps[1]];
    let fragments = (warp_m + warp_n) * step_k * bytes.max(sum_registers * 4 * i64::from(bytes > 2)) / 128;
    let registers = warp_m * warp_n / 32 * sum_registers + 2 * fragments + a.3 + b.3 + SPARE_REGISTERS;
    let groups_in_registers = 65536 / (round_up(threads, 128) * registers.max(64));
    REGISTERS.require(registers <= 255 && groups_in_registers > 0)?;

    let (available, stage) = (i64::from(gpu.lds_bytes), a.2 + b.2);
    let stages = match solution.int("LdsStages") {
        ..=0 => (available / groups_in_registers.min(2) / stage).clamp(3, 4),
        asked => asked.clamp(2, 16),
    };
    let stages = stages.min(available / stage);
    let [epilogue_least, epilogue] = shape::epilogue_lds_bytes(problem, tile, local_split);
    LDS.require(stages >= 2 && epilogue_least <= available)?;
    let lds_bytes = (stages * stage).max(epilogue);
    let constants = vec![
        ("TILE_M", tile[0]),
        ("TILE_N", tile[1]),
        ("DEPTH", depth),
        ("THREADS", threads),
        ("WARPS_M", warps[0]),
        ("WARPS_N", warps[1]),
        ("LOCAL_SPLIT", local_split),
        ("STEP_K", step_k),
        ("LOAD_A", a.0),
        ("LOAD_B", b.0),
        ("STRIDE_A", a.1),
        ("STRIDE_B", b.1),
        ("STAGES", stages),
        ("LDS_BYTES", lds_bytes),
        ("MIN_GROUPS", groups_in_registers.min(available / lds_bytes)),
    ];
    let launch = super::for_chip(shape::launch(problem, tile, depth, threads), solution, gpu, lds_bytes);
    Ok(Derived { constants, launch })
}

/// Warps along M and N. A MatrixInstruction's waves are halved until a thread's sums fit its registers.
fn warps(shape: &Shape, sum_registers: i64) -> Result<[i64; 2], &'static Rule> {
    let tile = shape.tile;
    let warps = match shape.layout {
        Layout::ThreadTile(sides) => {
            WARP_TILE.require(sides[0] % 2 == 0 && sides[1] % 2 == 0)?;
            WARP_TILE.require(tile[0] / sides[0] % 4 == 0 && tile[1] / sides[1] % 8 == 0)?;
            [tile[0] / sides[0] / 4, tile[1] / sides[1] / 8]
        }
        Layout::Matrix { mut waves, .. } => {
            while tile[0] / waves[0] * (tile[1] / waves[1]) * sum_registers > 32 * 128 {
                waves[usize::from(tile[1] / waves[1] > tile[0] / waves[0])] *= 2;
            }
            waves
        }
    };
    WARP_TILE.require(tile[0] % (8 * warps[0]) == 0 && tile[1] % (16 * warps[1]) == 0)?;
    WARP_TILE.require(warps[0] * warps[1] * shape.local_split <= 32)?;
    Ok(warps)
}

fn explore(_problem: &ProblemType, _target: &Target) -> Vec<Space> {
    vec![tiles([default_solution()].into_iter())]
}
