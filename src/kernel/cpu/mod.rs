//! The CPU kernel families, and what they have in common.

mod packed;

use super::{Derived, Family};
use crate::problem::{DataType, ProblemType};
use crate::solution::{Launch, Rule, Solution, default_solution};
use crate::target::{Chip, Cpu, Target};

pub static FAMILIES: &[&Family] = &[&packed::FAMILY];

pub fn general(problem: &ProblemType, target: &Target) -> Solution {
    packed::explore(problem, target).iter().find_map(|space| space.solutions().next()).unwrap_or_else(default_solution)
}

const POOL: &str = include_str!("../../../assets/runtime/pool.h");
const ELEMENTS: &str = include_str!("../../../assets/kernels/cpu/elements.h");
const VECTORS: &str = include_str!("../../../assets/kernels/cpu/vectors.h");
const TASKS: &str = include_str!("../../../assets/kernels/cpu/tasks.h");
const TILE: &str = include_str!("../../../assets/kernels/cpu/tile.h");
const PACK: &str = include_str!("../../../assets/kernels/cpu/pack.h");

static REGISTER_TILE: Rule = Rule {
    name: "register-tile",
    cause: "RegisterTile is not two numbers, or needs more vector registers than this CPU has",
    fix: "use at most 6 vectors and 12 columns, with vectors * columns + min(vectors, columns) under 16 (32 with AVX-512 or NEON)",
    parameters: &["RegisterTile"],
};

static CACHE_BLOCK: Rule = Rule {
    name: "cache-block",
    cause: "CacheBlock is not three numbers from 1 to 65536",
    fix: "give rows, columns and depth, such as [144, 4096, 256]",
    parameters: &["CacheBlock"],
};

/// The vector unit, as it looks to one problem type.
#[derive(Clone, Copy)]
struct Machine {
    cpu: Cpu,
    /// The size of the type that sums are kept in.
    real_bytes: i64,
}

impl Machine {
    fn of(problem: &ProblemType, target: &Target) -> Self {
        let cpu = if let Chip::Cpu(cpu) = target.chip { cpu } else { Cpu::Baseline };
        let wide = matches!(problem.compute, DataType::Double | DataType::ComplexDouble);
        Self { cpu, real_bytes: if wide { 8 } else { 4 } }
    }

    fn lanes(self) -> i64 {
        i64::from(self.cpu.vector_bytes()) / self.real_bytes
    }

    fn has_many_registers(self) -> bool {
        self.cpu.registers() > 16
    }

    /// Beside the sums, one side of the tile stays in registers while the other passes through one more.
    fn fits(self, [vectors, columns]: [i64; 2]) -> bool {
        (1..=6).contains(&vectors)
            && (1..=12).contains(&columns)
            && vectors * columns + vectors.min(columns) < self.cpu.registers().into()
    }

    fn register_tile(self, solution: &Solution) -> Result<Option<[i64; 2]>, &'static Rule> {
        match solution.ints("RegisterTile")[..] {
            [] => Ok(None),
            [vectors, columns] if self.fits([vectors, columns]) => Ok(Some([vectors, columns])),
            _ => Err(&REGISTER_TILE),
        }
    }

    /// What every family's template needs. `rows` and `row_unit` are the tile's rows and the least that it can make.
    fn derived(self, solution: &Solution, tile: Tile, block: [i64; 3], own: &[(&'static str, i64)]) -> Derived {
        let common = [
            ("VECTOR_BYTES", self.cpu.vector_bytes().into()),
            ("TILE_ROWS", tile.rows),
            ("TILE_COLUMNS", tile.columns),
            ("ROW_UNIT", tile.row_unit),
            ("PREFETCH", solution.flag("PrefetchGlobalRead").into()),
        ];
        let [tile_m, tile_n, depth] = block.map(|side| side.clamp(1, LARGEST_BLOCK) as i32);
        let launch = Launch {
            tile_m,
            tile_n,
            depth,
            threads: solution.int("MaxThreads").clamp(0, 256) as i32,
            accumulator_bytes: self.real_bytes as i32,
            ..Launch::default()
        };
        Derived { constants: [&common, own].concat(), launch }
    }
}

/// The part of D that is held in registers.
struct Tile {
    rows: i64,
    columns: i64,
    /// Rows are shared among threads in multiples of this.
    row_unit: i64,
}

const LARGEST_BLOCK: i64 = 65536;

fn cache_block(solution: &Solution) -> Result<Option<[i64; 3]>, &'static Rule> {
    match solution.ints("CacheBlock")[..] {
        [] => Ok(None),
        [m, n, k] if [m, n, k].iter().all(|side| (1..=LARGEST_BLOCK).contains(side)) => Ok(Some([m, n, k])),
        _ => Err(&CACHE_BLOCK),
    }
}

/// Whether A and B can be multiplied as they lie in memory. `PLAIN_INPUT` in the templates says the same.
fn has_plain_input(problem: &ProblemType) -> bool {
    matches!(problem.input, DataType::Single | DataType::Double | DataType::XFloat32 | DataType::Int32)
        && problem.is_plain_gemm()
}
