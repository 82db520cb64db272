//! `tensile doctor`, on logs and on this machine.

mod common;

use std::fs::File;
use std::process::Stdio;

use common::{Sandbox, finish};

const FAILED_RUN: &str = "\
#  Tensile v4.26.0
#  Config: /src/Configs/rocblas_sgemm_asm_only.yaml
\x1b[31mERROR: 2 GPU[0]: od volt: RSMI_STATUS_NOT_SUPPORTED: This function is not supported.\x1b[0m
FileNotFoundError: [Errno 2] No such file or directory: 'Data/00_Final.csv'
";

#[test]
fn a_log_gives_its_cause_and_the_next_command_however_it_arrives() {
    let sandbox = Sandbox::new();
    let plain = sandbox.write("plain.log", FAILED_RUN);
    let windows = format!("\u{feff}{}", FAILED_RUN.replace('\n', "\r\n"));
    let wide = sandbox.write("wide.log", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    let expected = sandbox.run(&["doctor", "--json", "plain.log"]).exits(0).json();
    let findings = expected[0]["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 1, "the missing CSV is a consequence");
    assert_eq!((&findings[0]["rule"], &findings[0]["line"]), (&"clocks-not-supported".into(), &3.into()));
    assert_eq!(findings[0]["command"], "tensile tune /src/Configs/rocblas_sgemm_asm_only.yaml -o out");

    assert_eq!(sandbox.run(&["doctor", "--json", "wide.log"]).exits(0).json(), expected);
    for (arguments, file) in [(&["doctor", "--json", "-"][..], wide), (&["doctor", "--json"], plain)] {
        assert_eq!(finish(sandbox.command(arguments).stdin(File::open(file).unwrap())).exits(0).json(), expected);
    }
    sandbox.run(&["doctor", "plain.log"]).says("PinClocks").says("next: tensile tune");
}

#[test]
fn the_gpu_of_a_rocblas_error_goes_into_the_command() {
    let sandbox = Sandbox::new();
    sandbox.write("log", "rocBLAS error: Cannot read /l/TensileLibrary.dat: \nIllegal seek for GPU arch : gfx1150\n");
    sandbox.run(&["doctor", "log"]).exits(0).says("tensile library create --rocblas --target gfx1150");
}

#[test]
fn an_applications_error_gives_its_library_its_gpu_and_its_systems_command() {
    let cases = [
        (
            "rocblaslt error: Cannot read \"TensileLibrary_lazy_gfx1032.dat\"",
            "no-hipblaslt-for-gpu",
            "ROCBLAS_USE_HIPBLASLT=0",
        ),
        (
            "Attempting to use hipBLASLt on an unsupported architecture!",
            "no-hipblaslt-for-gpu",
            "TORCH_BLAS_PREFER_HIPBLASLT=0",
        ),
        (
            r#"msg="amdgpu is not supported (supported types:[gfx1030])" gpu_type=gfx1152 library=D:\My Apps\ollama\rocm"#,
            "ollama-lacks-gpu",
            r#"library install --target gfx1152 --into "D:\My Apps\ollama\rocm\rocblas\library""#,
        ),
        (
            "AMD Radeon RX 6700 XT [ZLUDA]\nCUDA error: CUBLAS_STATUS_NOT_SUPPORTED",
            "zluda-libraries",
            "--target gfx1031",
        ),
        (
            "Device 0: AMD Radeon, gfx1034 (0x1034)\nROCm error: CUBLAS_STATUS_INTERNAL_ERROR",
            "gemm-failed",
            "--rocblas --target gfx1034",
        ),
        ("HIP error: no kernel image is available for execution", "code-for-another-gpu", "tensile doctor"),
        (
            "CUDA error: device kernel image is invalid\n`hipErrorInvalidImage'",
            "code-for-another-gpu",
            "tensile doctor",
        ),
        ("Radeon [ZLUDA]\nCUDA error: no kernel image is available", "code-for-another-gpu", "tensile doctor"),
        ("found 1 ROCm devices\nCUDA error: invalid device function", "code-for-another-gpu", "tensile doctor"),
        ("GPU: AMD Radeon RX 6700 XT\nCUDA error: invalid device function", "code-for-another-gpu", "tensile doctor"),
        ("HIP_VISIBLE_DEVICES: rocm\nCUDA error: no kernel image is available", "code-for-another-gpu", "nvidia-smi"),
        ("ERROR: CUDA kernel f has no device code compatible with CUDA arch 700", "code-for-another-gpu", "nvidia-smi"),
        ("HW Exception by GPU node-1 reason :GPU Hang", "gpu-hang", "tensile doctor"),
        (
            r"rocBLAS error: Could not load C:\HIP SDK\bin\/rocblas/library/TensileLibrary_lazy_gfx1035.dat",
            "library-not-loaded",
            r#"install --target gfx1035 --into "C:\HIP SDK\bin\rocblas\library""#,
        ),
        (
            "client --problem-size=64,32,16\nContraction identifier (Cij_Aik_Bkj) must start with 'Contraction_'.",
            "client-arguments",
            "--problem-size 64,32,16",
        ),
        (
            "rocBLAS error: Cannot read /l/TensileLibrary.dat: for GPU arch : gfx1036",
            "integrated-gpu",
            "tensile doctor",
        ),
    ];
    let sandbox = Sandbox::new();
    for (log, rule, command) in cases {
        sandbox.write("log", log);
        let report = sandbox.run(&["doctor", "log", "--json"]).exits(0).json().remove(0);
        let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
        assert!(finding["rule"] == rule && finding["command"].as_str().unwrap().contains(command), "{report}");
    }
}

#[test]
fn an_unknown_log_is_not_guessed_at() {
    let sandbox = Sandbox::new();
    sandbox.write("log", b"Segmentation fault\n\xff\x00\x1b]0;title\x07");
    sandbox.run(&["doctor", "log"]).exits(1).says("not recognised");
    assert_eq!(sandbox.run(&["doctor", "log", "--json"]).exits(1).json()[0]["recognised"], false);
    sandbox.run(&["doctor", "absent.log"]).exits(1).says("cannot read absent.log");
    sandbox.run(&["doctor", "/dev/zero"]).exits(1).says("over 64 MB").says("tail -c");
}

#[test]
fn the_machine_is_examined_and_each_lack_has_a_fix() {
    let sandbox = Sandbox::new();
    let checks = sandbox.run(&["doctor", "--json"]).exits(0).json();
    for subject in ["compiler", "device"] {
        let check =
            |platform: &str| checks.iter().find(|c| c["platform"] == platform && c["subject"] == subject).unwrap();
        assert_eq!(check("cpu")["ok"], true);
        assert!(["hip", "cuda"].map(check).iter().all(|check| check["ok"] == true || check["help"] != ""));
    }
}

#[test]
fn a_silent_pipe_is_not_waited_for() {
    let sandbox = Sandbox::new();
    let mut child = sandbox
        .command(&["doctor"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _open = child.stdin.take();
    assert!(
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap().contains("The CPU (--target cpu): ready")
    );
}

#[test]
fn the_self_test_checks_each_type_on_the_cpu() {
    let lines = Sandbox::new().run(&["doctor", "--self-test", "--target", "cpu", "--json"]).exits(0).json();
    let (summary, verdicts) = lines.split_last().unwrap();
    assert_eq!(summary["failed"], 0);
    assert!(summary["setting"]["compiler"].is_string());
    assert_eq!(verdicts[0]["outcome"], "passed");
    for suffix in ["_SB", "_DB_GB", "_HHS_BH_GB", "_I8II_BH_GB"] {
        assert!(verdicts.iter().any(|verdict| verdict["problem"].as_str().unwrap().ends_with(suffix)), "{suffix}");
    }
}

#[test]
fn the_self_test_fails_with_a_compiler_that_makes_wrong_code() {
    let sandbox = Sandbox::new();
    // It has the version of the real one, so its kernels must stay out of the shared cache.
    let compiler = sandbox.script(
        "cc",
        "for word; do case $word in *.c) grep -q 'define TYPE_A 0' $word || exit 1
           sed -i 's/define TRANSPOSE_B [02]/define TRANSPOSE_B 1/' $word; esac; done; exec cc \"$@\" -O0",
    );
    let mut command = sandbox.command(&["doctor", "--self-test", "--target", "cpu"]);
    let outcome = finish(command.env("CC", compiler).env("TENSILE_CACHE_DIR", sandbox.path("cache"))).exits(1);
    let line = outcome.stdout.lines().find(|line| line.contains("Cijk_Ailk_Bljk_SB ")).unwrap();
    assert!(line.starts_with("FAILED"), "{line}");
    outcome.says("it did not compile");
}
