//! One kernel of the results: its parameters, what it takes from the chip, and its source.

use std::path::Path;

use ratatui::text::{Line, Span};

use super::study::{Placing, Study, parameters};
use crate::diagnostic::Diagnostic;
use crate::engine::Failure;
use crate::solution::Resources;
use crate::store::Store;
use crate::target::Target;
use crate::tui::app::App;
use crate::tui::keys::bind;
use crate::tui::popup::Popup;
use crate::tui::widgets::text;
use crate::tui::{format, theme};

pub fn show(app: &mut App) {
    let Some((study, placing)) = app.results.study.clone().zip(app.results.selected_kernel()) else { return };
    let lines = describe(app, &study, placing);
    let bare = study.solution(placing).parameters.iter().next().is_none();
    let source = bind("s enter", "source", "", move |app| show_source(app, &study, placing))
        .unless(bare, "These results have no YAML partner, so only the kernel's name is known.");
    app.popup = Some(Popup::dialog("Kernel", lines, vec![source]));
}

/// The parameters that set it apart from the table's other kernels come first.
pub fn describe(app: &App, study: &Study, placing: Placing) -> Vec<Line<'static>> {
    let solution = study.solution(placing);
    let mut lines = vec![Line::styled(solution.name.clone(), theme::KERNEL), Line::default()];
    lines.extend(describe_resources(app.run.resources(&solution.name)));
    let influences = &study.tables[placing.table].influences;
    let varies = |name: &str| influences.iter().any(|influence| influence.parameter == name);
    let (varied, fixed): (Vec<_>, Vec<_>) = parameters(solution).into_iter().partition(|(name, _)| varies(name));
    for (parameters, style) in [(varied, theme::PLAIN), (fixed, theme::MUTED)] {
        lines.extend(parameters.into_iter().map(|(name, value)| Line::styled(format!("{name:<30} {value}"), style)));
    }
    lines
}

pub fn describe_resources(resources: Option<Resources>) -> Vec<Line<'static>> {
    let Some(Resources { vector_registers, scalar_registers, lds_bytes, spill_bytes, occupancy }) = resources else {
        return Vec::new();
    };
    let spills = match spill_bytes {
        0 => Span::raw("none"),
        bytes => Span::styled(format!("{bytes} bytes a thread"), theme::BAD),
    };
    vec![
        text::fact("Registers", format!("{vector_registers} vector, {scalar_registers} scalar")),
        text::fact("LDS", format::bytes(lds_bytes.into())),
        text::fact("Spills", spills),
        text::fact("Occupancy", format::counted(occupancy, "wave") + " a SIMD"),
    ]
}

/// What the store of the run that a path lies in adds to its files: the failed kernels, and the target.
pub fn history(path: &Path) -> (Vec<Failure>, Option<Target>) {
    let Some(store) = path.ancestors().take(3).find_map(|folder| Store::read(folder).ok()) else {
        return Default::default();
    };
    let device = store.latest_device().ok().flatten();
    (store.failures().unwrap_or_default(), device.and_then(|(_, target)| Target::named(&target)))
}

fn show_source(app: &mut App, study: &Study, placing: Placing) {
    let chosen = app.target.placement.as_ref().map(|placement| &placement.target);
    let Some(target) = app.results.origin.as_ref().or(chosen) else { return };
    let problem = &study.table(placing.table).problem;
    match crate::kernel::generate(problem, &study.solution(placing).parameters, target) {
        Ok(kernel) => {
            let whose = if app.results.origin.is_some() { "Source" } else { "Our kernel with these parameters" };
            let lines = kernel.program.source(problem).lines().map(colour).collect();
            app.popup = Some(Popup::dialog(format!("{whose}, for {}", target.name), lines, Vec::new()));
        }
        Err(rule) => {
            let message = format!("these parameters make no kernel for {}: {}", target.name, rule.cause);
            app.report(&Diagnostic::error(message, "choose the target that they were tuned for under Target"));
        }
    }
}

fn colour(line: &str) -> Line<'static> {
    let style = match line.trim_start().as_bytes() {
        [b'#', ..] => theme::ACCENT,
        [b'/', b'/' | b'*', ..] | [b'*', b' ' | b'/', ..] => theme::MUTED,
        _ => theme::PLAIN,
    };
    Line::styled(line.to_owned(), style)
}
