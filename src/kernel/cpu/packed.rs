//! The packed family, which serves every problem type and gives GPU parameters their meaning on the CPU.

use super::{Choice, Options, VectorUnit, depth_or, has_plain_input};
use crate::kernel::{Derived, Family};
use crate::model::problem::ProblemType;
use crate::model::solution::{Factor, Rule, Solution, Space};
use crate::model::target::{Cpu, Target};

pub static FAMILY: Family = Family {
    name: "Packed",
    template: template!["fetch", "strided", "tile", "pack", "edge_rows", "step", "prefetch_plan", "packed", "shared"],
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
        ("SharePanels", "whether threads share one copy of B"),
        ("MaxThreads", "the most threads to use"),
    ],
    serves: |_, _| true,
    claims: |_, _, _| true,
    derive,
    explore,
};

/// The columns of every cache block that is explored.
const BLOCK_COLUMNS: i64 = 4096;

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

pub fn derive(problem: &ProblemType, solution: &Solution, target: &Target) -> Result<Derived, &'static Rule> {
    let unit = VectorUnit::of(problem, target);
    let (thread_tile, [macro_m, macro_n]) = gpu_tiles(solution)?;
    let [vectors, columns] = unit.register_tile(solution, nearest_tile(unit, thread_tile))?;
    let exact_block = <[i64; 3]>::try_from(solution.ints("CacheBlock")).ok();
    let choice = |name: &str, applies: bool| {
        if applies && has_plain_input(problem) { Choice::of(solution, name) } else { Choice::BySize }
    };
    let options = Options {
        pack_a: choice("PackA", !problem.transpose_a()),
        pack_b: choice("PackB", true),
        share_panels: choice("SharePanels", true),
        prefetch: Choice::of(solution, "PrefetchGlobalRead"),
    };
    let own = [("TILE_VECTORS", vectors), ("TILE_COLUMNS", columns), ("SCALE_BLOCK", exact_block.is_none().into())];
    Ok(unit.derived(solution, &own, exact_block.unwrap_or([macro_m, macro_n, depth_or(solution, 16)]), options))
}

/// The tile of one GPU thread and the macro tile, as upstream works them out.
fn gpu_tiles(solution: &Solution) -> Result<([i64; 2], [i64; 2]), &'static Rule> {
    let [g0, g1, split] = solution.ints("WorkGroup")[..] else { return Err(&WORK_GROUP) };
    WORK_GROUP.require([g0, g1, split].iter().all(|side| (1..=1024).contains(side)))?;
    WORK_GROUP.require_at_most(g0 * g1 * split, 1024)?;
    let [t0, t1] = solution.ints("ThreadTile")[..] else { return Err(&THREAD_TILE) };
    THREAD_TILE.require([t0, t1].iter().all(|side| (1..=256).contains(side)))?;
    let mut instruction = solution.ints("MatrixInstruction");
    instruction.iter_mut().for_each(|number| *number = (*number).clamp(1, 256));
    let [m, n, blocks, along_m, t0, t1, w0, w1] = match instruction[..] {
        [m, n, _, blocks, along_m, t0, t1, w0, w1] => [m, n, blocks, along_m, t0, t1, w0, w1],
        [m, n, _, blocks] => {
            let repeats = g0.max(m) / m;
            let waves = (g0 * g1 / 64).max(1);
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
fn nearest_tile(unit: VectorUnit, [rows, columns]: [i64; 2]) -> [i64; 2] {
    let vectors = match rows {
        ..=2 => 2,
        3..=4 => 2 + i64::from(unit.has_many_registers()),
        _ => 3 + i64::from(unit.has_many_registers()),
    };
    let widest = (columns + 2).clamp(4, 8);
    [vectors, (1..=widest).rev().find(|&columns| unit.fits([vectors, columns])).unwrap_or(1)]
}

/// The best for large sizes comes first. The others divide sizes that it does not, such as powers of two.
pub fn register_tiles(unit: VectorUnit) -> &'static [[i64; 2]] {
    match unit.cpu {
        Cpu::Avx512 => &[[4, 6], [3, 8], [4, 4], [5, 5]],
        Cpu::Neon => &[[3, 8], [4, 6], [4, 4]],
        Cpu::Avx2 => &[[2, 6], [3, 4], [2, 4]],
        // Without FMA, each product needs a temporary register.
        Cpu::Baseline => &[[2, 5], [3, 3], [2, 4]],
    }
}

/// Blocks of A from 100 kB to 800 kB, for second-level caches from 256 kB to 2 MB. The safest comes first.
pub fn cache_blocks(unit: VectorUnit) -> Vec<[i64; 3]> {
    let blocks: &[[i64; 2]] = match unit.cpu {
        Cpu::Avx512 => &[[256, 384], [192, 768], [576, 256], [320, 512], [128, 256]],
        _ => &[[96, 512], [192, 768], [192, 384], [192, 256], [288, 384], [96, 256]],
    };
    blocks.iter().map(|&[rows, depth]| [rows * 4 / unit.real_bytes, BLOCK_COLUMNS, depth]).collect()
}

fn explore(problem: &ProblemType, target: &Target) -> Vec<Space> {
    let unit = VectorUnit::of(problem, target);
    let tiles = register_tiles(unit);
    let blocks = cache_blocks(unit);
    let space = |tiles: &[[i64; 2]], blocks: &[[i64; 3]]| {
        let tiled = Space::default().with("RegisterTile", tiles.iter().map(|tile| tile.to_vec()));
        tiled.with("CacheBlock", blocks.iter().map(|block| block.to_vec()))
    };
    let blocked = space(&tiles[..2], &blocks);
    let one_block = space(tiles, &blocks[..1]);
    let threads = [&[("MaxThreads", 1)][..], &[("MaxThreads", 4)], &[("MaxThreads", 8)], &[("GlobalSplitU", 16)]];
    if !has_plain_input(problem) {
        return vec![blocked, one_of(one_block, &threads)];
    }
    let packing = [&[("PackA", 0), ("PackB", 0)][..], &[("PackA", 1)], &[("PackA", 1), ("PackB", 1)]];
    // A large transposed B is packed in any case.
    let sharing = [&[("SharePanels", 1)][..], &[("SharePanels", 0)], &[("SharePanels", 1), ("PackB", 1)]];
    // With one tile of rows at a time, a small product starts to multiply before most of A has arrived.
    let lowest =
        |tile: &[i64; 2]| space(&[*tile], &[256, 512].map(|depth| [tile[0] * unit.lanes(), BLOCK_COLUMNS, depth]));
    let mut spaces = vec![
        one_of(blocked, &sharing[..if problem.transpose_b() { 2 } else { 3 }]),
        one_of(one_block, &[&packing[..], &threads].concat()),
        one_of(space(&tiles[2..], &blocks[1..2]), &sharing[..2]),
    ];
    spaces.extend(tiles.iter().map(lowest));
    // A shallow block of operands with short lines stays in the first-level cache, and needs no copy.
    let shallow = [64, 128].map(|depth| [blocks[0][0], BLOCK_COLUMNS, depth]);
    spaces.push(one_of(space(&tiles[..2], &shallow), &packing[..1]));
    // Lines that lie a large power of two apart evict each other, and then prefetching only adds traffic.
    let deep = [blocks[1], [blocks[0][0] / 2, BLOCK_COLUMNS, 1536]];
    spaces.push(space(&tiles[..2], &deep).with("PrefetchGlobalRead", [1, 0]));
    spaces
}

/// The space, times alternatives that each set a few parameters together.
fn one_of(mut space: Space, alternatives: &[&[(&str, i64)]]) -> Space {
    let choice = |set: &&[(&str, i64)]| set.iter().map(|&(name, value)| (name.to_owned(), value.into())).collect();
    space.factors.push(Factor { choices: alternatives.iter().map(choice).collect() });
    space
}
