//! From logic to a generated library: compiles the winners' kernels for a target, and links them.

mod catalogue;
mod draft;
mod ready_made;
mod section;
mod sources;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

pub use ready_made::{ReadyMadeTypes, built_in_solutions};

use self::catalogue::Catalogue;
use self::draft::Draft;
use self::section::Plan;
pub(super) use self::sources::Sources;
use super::programs::Programs;
use crate::backend::cpu_object::object_toolchain;
use crate::backend::{CCompiler, Placement, Toolchain};
use crate::formats::library::{LIBRARY, client_parameters};
use crate::formats::logic::Logic;
use crate::formats::results::Table;
use crate::model::diagnostic::{Diagnostic, listed};
use crate::model::problem::GemmSignature;
use crate::model::target::Platform;
use crate::store::FailedKernel;
use crate::sys;

pub struct Request<'a> {
    /// With none, the library has only the ready-made kernels.
    pub logics: &'a [Logic],
    pub placement: &'a Placement,
    /// The results that the logic came from. The losers' times in them improve the choice at untuned sizes.
    pub tables: &'a [&'a Table],
    /// Times at sizes that were not tuned, which were taken for the selector alone.
    pub samples: &'a [Table],
    /// The compute units of the device that measured the tables, if that is not the placement's.
    pub tuned_units: Option<u32>,
    /// Kernels that must not be taken from the ready-made ones.
    pub failed: &'a [FailedKernel],
    pub ready_made: ReadyMadeTypes,
}

impl<'a> Request<'a> {
    pub fn new(logics: &'a [Logic], placement: &'a Placement) -> Self {
        let ready_made = ReadyMadeTypes::All;
        Self { logics, placement, tables: &[], samples: &[], tuned_units: None, failed: &[], ready_made }
    }
}

pub enum Event {
    Notice(Diagnostic),
    /// Compiling waits until the listener returns.
    Compiled {
        done: usize,
        total: usize,
    },
}

/// Makes the library in `folder`.
pub fn create(request: &Request<'_>, folder: &Path, listener: &mut dyn FnMut(Event)) -> Result<()> {
    let Request { logics, placement, tuned_units, failed, .. } = *request;
    let target = &placement.target;
    let sources = Sources::of(target);
    let host = host_toolchain()?;
    let mut programs = Programs::new(target)?;
    let ready_made = ready_made::signatures(request, &programs, &mut |notice| listener(Event::Notice(notice)))?;
    let mut plans = Vec::new();
    for (signature, logics) in signatures(request, &ready_made) {
        let mut plan = Plan::new(signature, &logics, target, &mut programs)?;
        if ready_made.contains(&signature.without_epilogue()) {
            plan.add_ready_made(target, failed, &mut programs);
        }
        plans.push(plan);
    }
    let mut draft = Draft::new(folder)?;
    while let Some([done, total]) =
        programs.compile_batch(&mut |name, source| draft.add(&format!("source/kernels/{name}"), source))?
    {
        listener(Event::Compiled { done, total });
    }
    let tell = &mut |notice| listener(Event::Notice(notice));
    let units = tuned_units.or(placement.device.as_ref().map(|device| device.units)).unwrap_or(0);
    // Times say little without the size of the device that gave them.
    let request = if units > 0 { request } else { &Request { tables: &[], samples: &[], ..*request } };
    let sections = plans.into_iter().map(|plan| plan.section(&mut programs, request, units, tell));
    let sections = sections.collect::<Result<_>>()?;
    let codes = programs.into_codes(&sources.converting_kernel())?;

    let objects = object_toolchain(host.clone()).build_all(&sources.host_units());
    let objects = objects.into_iter().map(|built| Ok(built?.path)).collect::<Result<Vec<_>, Diagnostic>>()?;
    add_client_files(&mut draft, logics, tell)?;
    draft.link(&Catalogue { target: target.clone(), units, codes, sections }, &sources, &host, &objects)?;
    let script = draft.destination("build/run.sh");
    draft.publish()?;
    // On a file system without execute permissions, `sh run.sh` still works.
    let _ = sys::make_executable(&script);
    Ok(())
}

/// The signatures that get kernels of their own, each with the logic that serves it. The others use the converting kernel,
/// which on the CPU is built on S and D. On a GPU it is slow, so there every layout of a tuned type gets a kernel, and
/// with the ready-made kernels every type.
fn signatures<'a>(request: &Request<'a>, ready_made: &[GemmSignature]) -> BTreeMap<GemmSignature, Vec<&'a Logic>> {
    let mut signatures = BTreeMap::<GemmSignature, Vec<&Logic>>::new();
    for logic in request.logics {
        if let Some(signature) = GemmSignature::of(&logic.problem) {
            signatures.entry(signature).or_default().push(logic);
        }
    }
    let is_wanted = |signature: &GemmSignature| match request.placement.target.platform() {
        Platform::Cpu => ["S", "D"].contains(&signature.type_name()),
        _ => ready_made.contains(signature) || signatures.keys().any(|tuned| tuned.code == signature.code),
    };
    for signature in GemmSignature::all().filter(is_wanted).collect::<Vec<_>>() {
        signatures.entry(signature).or_default();
    }
    signatures
}

/// The host's part uses no special instructions, so that on another processor it can say what is wrong.
pub fn host_toolchain() -> Result<Toolchain, Diagnostic> {
    Toolchain::find(&CCompiler::baseline())
}

/// The notice for a run that goes without its library. Windows brings no C compiler, and a GPU is tuned without one.
pub fn left_out() -> Option<Diagnostic> {
    let Diagnostic { message, help, .. } = sys::IS_WINDOWS.then(CCompiler::find)?.err()?;
    let help = format!(
        "the logic and the folder for rocBLAS do not need it; for the DLL, {help}; then use `tensile library create`"
    );
    Some(Diagnostic::notice(format!("tensile_gemm.dll is left out, since {message}"), help))
}

/// A problem type that the C API cannot express is run by the client from a copy of its logic.
fn add_client_files(draft: &mut Draft, logics: &[Logic], tell: &mut dyn FnMut(Diagnostic)) -> Result<()> {
    let mut left_out = Vec::new();
    for logic in Logic::combine(logics) {
        let name = logic.problem.name();
        let mut file = LIBRARY.to_owned();
        if GemmSignature::exactly(&logic.problem).is_none() {
            file = format!("source/Logic_{name}.yaml");
            draft.add(&file, logic.text(false))?;
        }
        let sizes: Vec<_> = logic.rows.iter().map(|row| &row.size).collect();
        let text = client_parameters::text(&draft.destination(&file), &logic.problem, &sizes);
        draft.add(&format!("source/ClientParameters_{name}.ini"), text)?;
        left_out.extend(GemmSignature::of(&logic.problem).is_none().then_some(name));
    }
    left_out.sort();
    if !left_out.is_empty() {
        let message =
            format!("tensile_gemm has no such type or layout, so the library leaves out {}", listed(left_out));
        tell(Diagnostic::notice(message, "`tensile client` runs such winners from their logic files"));
    }
    Ok(())
}
