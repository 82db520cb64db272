//! Stream K, whose shares only come about at a K that is longer than the other tests'.

use crate::machine_code::editing_compiler;
use crate::*;

/// On the stand-in's two compute units, some tiles are made whole, and the rest in shares that cross from one tile to the next.
const NARROW: &str =
    "KernelFamily: Simt, WorkGroup: [8, 4, 1], ThreadTile: [1, 1], DepthU: 16, StreamK: 1, SplitToFill: 7";
/// A tile whose columns do not divide into runs.
const ODD: &str = "KernelFamily: Simt, WorkGroup: [5, 6, 2], ThreadTile: [3, 2], DepthU: 8, StreamK: 3, SplitToFill: 3";
const SIZE: &[&str] = &["[19, 14, 3, 235]"];

#[test]
#[ignore = "needs clang-19"]
fn shared_tiles_are_right() {
    let groups = [
        group_at(&gemm(SINGLE, 0), &[NARROW], SIZE),
        group_at(&gemm(COMPLEX, 1), &[ODD], &["[19, 14, 1, 211]"]),
        group_at(
            &gemm(HALF_IN_SINGLE, 2),
            &[format!("{MATRIX}, StreamK: 1, SplitToFill: 2, PersistentKernel: 1")],
            SIZE,
        ),
    ];
    let sandbox = Sandbox::new();
    assert_all_right(&sandbox, &mut tune(&sandbox, &groups, "gfx1100"), groups.len());
}

#[test]
#[ignore = "needs clang-19"]
fn a_lost_second_piece_fails() {
    let sandbox = Sandbox::new();
    let mut command = tune(&sandbox, &[group_at(&gemm(SINGLE, 0), &[NARROW], SIZE)], "gfx1100");
    command.env("TENSILE_CLANG", editing_compiler(&sandbox, "s/shared_tiles ? count : 0/shared_tiles ? 0 : 0/"));
    assert_eq!(until_the_library(&sandbox, &mut command).events("failure")[0]["reason"], "wrong");
}
