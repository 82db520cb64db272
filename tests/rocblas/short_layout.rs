//! The arguments of ROCm 6.1 and later. No such rocBLAS is packaged for us, so the tests pack its bytes themselves.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;
use serde_json::Value;

use crate::{CODE_OBJECT, master, standin, tool_output, tuned_folder};

/// sgemm NN, packed, with alpha 1 and beta 0.5.
const M: u32 = 100;
const N: u32 = 70;
const BATCH: u32 = 3;
const K: u32 = 50;

/// The offset of each argument, and the size of them all, as the compiler recorded them.
fn recorded_layout(notes: &str, kernel: &str) -> (Vec<u32>, u32) {
    let note = notes.split("NT_AMDGPU_METADATA").find(|note| note.contains(&format!(" {kernel}.kd"))).unwrap();
    let numbers =
        |key: &str| note.lines().filter_map(|line| line.split_once(key)?.1.trim().parse().ok()).collect::<Vec<u32>>();
    (numbers(".offset:"), numbers(".kernarg_segment_size:")[0])
}

#[test]
#[ignore = "needs clang-19"]
fn the_metadata_has_the_offsets_that_rocblas_packs() {
    let (_sandbox, folder) = tuned_folder(&[]);
    let notes = tool_output("llvm-readelf-19", &["--notes"], &folder.join(CODE_OBJECT));
    for solution in master(&folder)["solutions"].as_array().unwrap() {
        let (name, problem) = (solution["name"].as_str().unwrap(), &solution["problemType"]);
        let (scalar, short_size) = match problem["dType"].as_str().unwrap() {
            "Half" if problem["highPrecisionAccumulate"] == false => (2, 96),
            "Double" | "ComplexFloat" => (8, 108),
            "ComplexDouble" => (16, 124),
            _ => (4, 100),
        };
        let alpha = if name.ends_with("_Short") { 32 } else { 64 };
        let words = (alpha + 2 * scalar..).step_by(4).take(15);
        let offsets = (0..alpha).step_by(8).chain([alpha, alpha + scalar]).chain(words).collect();
        assert_eq!(recorded_layout(&notes, name), (offsets, short_size + alpha - 32), "{name}");
    }
}

#[test]
#[ignore = "needs clang-19"]
fn the_kernels_compute_the_product_from_the_bytes_of_a_new_rocblas() {
    let (_sandbox, folder) = tuned_folder(&[]);
    let (hip, document) = (Hip::with_module(&folder.join(CODE_OBJECT)), master(&folder));
    let numbers = |count: u32, period: u32| (0..count).map(|index| (index % period) as f32 - 3.0).collect::<Vec<_>>();
    let (a, b, c) = (numbers(M * K * BATCH, 7), numbers(K * N * BATCH, 11), numbers(M * N * BATCH, 13));
    let product = |index: u32| {
        let (row, column, batch) = (index % M, index / M % N, index / (M * N));
        let term = |l: u32| a[((batch * K + l) * M + row) as usize] * b[((batch * N + column) * K + l) as usize];
        (0..K).map(term).sum::<f32>() + 0.5 * c[index as usize]
    };
    let expected: Vec<f32> = (0..M * N * BATCH).map(product).collect();
    let [a, b, c, workspace] = [&a, &b, &c, &c.repeat(4)].map(|values| hip.upload(values));
    let fresh_d = || hip.upload(&vec![f32::NAN; expected.len()]);
    let solutions = document["solutions"].as_array().unwrap();
    let name_with = |task: &str| {
        let fits = |solution: &&Value| {
            let name = solution["name"].as_str().unwrap();
            name.starts_with("Cijk_Ailk_Bljk_SB_MT64x32x") && solution["taskPredicate"]["type"] == task
        };
        solutions.iter().find(fits).unwrap()["name"].as_str().unwrap()
    };
    let product_words = [100, 7000, 100, 7000, 100, 5000, 50, 3500, M, N, BATCH, K, 0, 2, 3];

    let d = fresh_d();
    let arguments = pack(&[d, c, a, b], &product_words);
    assert_eq!(arguments.len(), 100);
    hip.launch(name_with("TruePred"), [2, 3, 3], arguments);
    assert_eq!(hip.download(d, expected.len()), expected);

    hip.launch(name_with("WorkspaceCheck"), [2, 3 * 4, 3], pack(&[workspace, workspace, a, b], &product_words));
    for (conversion, elements) in [("Cijk_S_PostGSU4", 1), ("Cijk_S_PostGSU4_VW2", 2)] {
        let d = fresh_d();
        let arguments = pack(&[d, workspace, c], &[100, 7000, 100, 7000, 100, 7000, M, N, BATCH, 4]);
        hip.launch(conversion, [(M * N * BATCH).div_ceil(256 * elements), 1, 1], arguments);
        assert_eq!(hip.download(d, expected.len()), expected, "{conversion}");
    }
}

/// Pointers, then alpha and beta, then words.
fn pack(pointers: &[u64], words: &[u32]) -> Vec<u8> {
    let words = [1.0, 0.5].map(f32::to_bits).into_iter().chain(words.iter().copied());
    pointers.iter().flat_map(|pointer| pointer.to_le_bytes()).chain(words.flat_map(u32::to_le_bytes)).collect()
}

/// The stand-in runtime, in this process.
struct Hip {
    library: &'static Library,
    module: *mut c_void,
}

/// Calls a function with arguments of these types, and expects success.
macro_rules! call {
    ($hip:expr, $name:literal, $($argument:expr => $type:ty),*) => {
        // SAFETY: the types are those of hip_runtime_api.h.
        assert_eq!(unsafe { $hip.library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name).unwrap()($($argument),*) }, 0, $name)
    };
}

impl Hip {
    fn with_module(code_object: &Path) -> Self {
        // SAFETY: the library is our own.
        let library = unsafe { Library::new(standin::root(6).join("lib/libamdhip64.so.6").as_os_str()) }.unwrap();
        let (mut hip, code) =
            (Self { library: Box::leak(Box::new(library)), module: null_mut() }, std::fs::read(code_object).unwrap());
        call!(hip, "hipModuleLoadData", &mut hip.module => *mut *mut c_void, code.as_ptr() => *const u8);
        hip
    }

    fn upload(&self, values: &[f32]) -> u64 {
        let mut address = 0;
        call!(self, "hipMalloc", &mut address => *mut u64, size_of_val(values) => usize);
        call!(self, "hipMemcpyHtoD", address => u64, values.as_ptr() => *const f32, size_of_val(values) => usize);
        address
    }

    fn download(&self, address: u64, count: usize) -> Vec<f32> {
        let mut values = vec![0.0; count];
        call!(self, "hipMemcpyDtoH", values.as_mut_ptr() => *mut f32, address => u64, 4 * count => usize);
        values
    }

    /// With 256 threads in each work-group.
    fn launch(&self, kernel: &str, [x, y, z]: [u32; 3], arguments: Vec<u8>) {
        let (mut function, name, size) = (0, CString::new(kernel).unwrap(), arguments.len());
        call!(self, "hipModuleGetFunction", &mut function => *mut usize, self.module => *mut c_void, name.as_ptr() => *const c_char);
        let extra = [1, arguments.as_ptr() as usize, 2, &raw const size as usize, 3];
        call!(
            self, "hipModuleLaunchKernel", function => usize, x => u32, y => u32, z => u32, 256 => u32, 1 => u32, 1 => u32,
            0 => u32, null() => *const c_void, null() => *const c_void, extra.as_ptr() => *const usize
        );
    }
}
