//! The packed family, which serves every problem type and gives GPU parameters their meaning on the CPU.

use super::{ELEMENTS, Machine, PACK, POOL, TASKS, TILE, Tile, VECTORS, cache_block, has_plain_input};
use crate::kernel::{Derived, Family};
use crate::problem::ProblemType;
use crate::solution::{Rule, Solution, Space};
use crate::target::Target;

pub static FAMILY: Family = Family {
    name: "Packed",
    template: &[POOL, ELEMENTS, VECTORS, TASKS, TILE, PACK, include_str!("../../../assets/kernels/cpu/packed.c")],
    reads: &[
        ("ThreadTile", "the shape of the register tile, and a factor of the cache block"),
        ("WorkGroup", "a factor of the cache block's rows and columns"),
        ("MatrixInstruction", "the shapes of the register tile and the cache block"),
        ("DepthU", "the depth of the cache block"),
        ("PrefetchGlobalRead", "whether operands are prefetched"),
        ("RegisterTile", "the vectors and columns of D that are held in registers"),
        ("CacheBlock", "the rows, columns and depth of the cache block"),
        ("PackA", "whether A is copied into panels"),
        ("PackB", "whether B is copied into panels"),
        ("MaxThreads", "the most threads to use"),
    ],
    serves: |_, _| true,
    claims: |_, _, _| true,
    derive,
    explore,
};

static WORK_GROUP: Rule = Rule {
    name: "work-group-size",
    cause: "WorkGroup must be three numbers whose product is 1 to 1024 threads",
    fix: "use a smaller WorkGroup, such as [16, 16, 1]",
    parameters: &["WorkGroup"],
};

static THREAD_TILE: Rule = Rule {
    name: "thread-tile-size",
    cause: "ThreadTile must be two numbers from 1 to 256",
    fix: "use a ThreadTile such as [4, 4]",
    parameters: &["ThreadTile"],
};

fn derive(problem: &ProblemType, solution: &Solution, target: &Target) -> Result<Derived, &'static Rule> {
    let machine = Machine::of(problem, target);
    let (thread_tile, [macro_m, macro_n]) = gpu_tiles(solution)?;
    let [vectors, columns] = machine.register_tile(solution)?.unwrap_or_else(|| nearest_tile(machine, thread_tile));
    let exact_block = cache_block(solution)?;
    let depth = Some(solution.int("DepthU")).filter(|&depth| depth > 0).unwrap_or(16);
    let packs = |name: &str, has_choice: bool| if has_choice { solution.int(name).signum() } else { 1 };
    let own = [
        ("TILE_VECTORS", vectors),
        ("SCALE_BLOCK", exact_block.is_none().into()),
        ("PACK_A", packs("PackA", has_plain_input(problem) && !problem.transpose_a())),
        ("PACK_B", packs("PackB", has_plain_input(problem))),
    ];
    let tile = Tile { rows: vectors * machine.lanes(), columns, row_unit: machine.lanes() };
    Ok(machine.derived(solution, tile, exact_block.unwrap_or([macro_m, macro_n, depth]), &own))
}

/// The tile of one GPU thread and the macro tile, as upstream works them out.
fn gpu_tiles(solution: &Solution) -> Result<([i64; 2], [i64; 2]), &'static Rule> {
    let [g0, g1, split] = solution.ints("WorkGroup")[..] else { return Err(&WORK_GROUP) };
    WORK_GROUP.require([g0, g1, split].iter().all(|side| (1..=1024).contains(side)) && g0 * g1 * split <= 1024)?;
    let [t0, t1] = solution.ints("ThreadTile")[..] else { return Err(&THREAD_TILE) };
    THREAD_TILE.require([t0, t1].iter().all(|side| (1..=256).contains(side)))?;
    let mut instruction = solution.ints("MatrixInstruction");
    instruction.iter_mut().for_each(|number| *number = (*number).clamp(1, 256));
    let [m, n, blocks, along_m, t0, t1, w0, w1] = match instruction[..] {
        [m, n, _, blocks, along_m, t0, t1, w0, w1] => [m, n, blocks, along_m, t0, t1, w0, w1],
        [m, n, _, blocks] => {
            let (repeats, waves) = (g0.max(m) / m, (g0 * g1 / 64).max(1));
            let along_m = repeats.min(blocks);
            let w0 = (repeats / along_m).min(waves);
            [m, n, blocks, along_m, t0, (t1 / n).max(1), w0, waves / w0]
        }
        _ => return Ok(([t0, t1], [g0 * t0, g1 * t1])),
    };
    let wave = [m * along_m * t0, n * (blocks / along_m).max(1) * t1];
    Ok((wave.map(|side| side / 8), [wave[0] * w0, wave[1] * w1]))
}

/// A register tile that grows with the thread tile, but always has enough sums to keep the FMA pipes busy.
fn nearest_tile(machine: Machine, [rows, columns]: [i64; 2]) -> [i64; 2] {
    let vectors = match rows {
        ..=2 => 2,
        3..=4 => 2 + i64::from(machine.has_many_registers()),
        _ => 3 + i64::from(machine.has_many_registers()),
    };
    let widest = (columns + 2).clamp(4, 8);
    [vectors, (1..=widest).rev().find(|&columns| machine.fits([vectors, columns])).unwrap_or(1)]
}

pub fn explore(problem: &ProblemType, target: &Target) -> Vec<Space> {
    let machine = Machine::of(problem, target);
    let tiles: &[[i64; 2]] = if machine.has_many_registers() { &[[4, 6], [3, 8], [2, 8]] } else { &[[2, 6], [3, 4]] };
    let blocks = [[144, 4096, 256], [96, 4096, 512], [288, 4096, 256]];
    let space = Space::default()
        .with("RegisterTile", tiles.iter().map(|tile| tile.to_vec()))
        .with("CacheBlock", blocks.map(Vec::from));
    vec![space]
}
