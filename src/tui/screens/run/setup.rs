//! A run's settings, and what it will take.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::live::Live;
use crate::config::Document;
use crate::engine::Job;
use crate::tui::app::App;
use crate::tui::keys::{Binding, bind};
use crate::tui::list::List;
use crate::tui::popup::Popup;
use crate::tui::screens::assessment::{Assessment, groups, verdict};
use crate::tui::screens::configs::Source;
use crate::tui::screens::{Tab, edit, sensors};
use crate::tui::services::{Request, Slot};
use crate::tui::widgets::{self, Canvas, Column, Table, text};
use crate::tui::{format, theme};

pub struct Setup {
    pub list: List,
    /// The folder that the user named, and the new one that is used otherwise.
    chosen_output: Option<PathBuf>,
    new_output: PathBuf,
    budget: Option<Duration>,
    explore: bool,
    fresh: bool,
    compile_only: bool,
    /// One for each config; `None` while counting.
    plan: Option<Vec<Assessment>>,
    /// Start was pressed, and waits for the survey or for the configs to be read.
    starting: bool,
}

struct Setting {
    key: &'static str,
    name: &'static str,
    help: &'static str,
    value: fn(&App) -> String,
    change: fn(&mut App),
}

const SETTINGS: [Setting; 6] = [
    Setting { key: "r", name: "Start", help: "start the run", value: start_label, change: start },
    Setting {
        key: "b",
        name: "Budget",
        help: "search for this long, not everything",
        value: |app| app.run.setup.budget.map_or("none".into(), |time| humantime::format_duration(time).to_string()),
        change: ask_for_budget,
    },
    Setting {
        key: "x",
        name: "Explore",
        help: "add our own search space",
        value: |app| tick(app.run.setup.explore),
        change: |app| {
            app.run.setup.explore ^= true;
            plan(app);
        },
    },
    Setting {
        key: "o",
        name: "Output",
        help: "an earlier run's folder resumes it",
        value: |app| format::path(app.run.setup.output(), &app.folder),
        change: ask_for_output,
    },
    Setting {
        key: "f",
        name: "Fresh",
        help: "measure again what the folder has",
        value: |app| tick(app.run.setup.fresh),
        change: |app| app.run.setup.fresh ^= true,
    },
    Setting {
        key: "c",
        name: "Compile only",
        help: "build the kernels and time nothing",
        value: |app| tick(compiles_only(app)),
        change: toggle_compile_only,
    },
];

impl Default for Setup {
    fn default() -> Self {
        Self {
            list: List::of(SETTINGS.len()),
            chosen_output: None,
            new_output: PathBuf::new(),
            budget: None,
            explore: false,
            fresh: false,
            compile_only: false,
            plan: None,
            starting: false,
        }
    }
}

impl Setup {
    fn output(&self) -> &Path {
        self.chosen_output.as_deref().unwrap_or(&self.new_output)
    }
}

pub fn bindings(app: &App) -> Vec<Binding> {
    let selected = app.run.setup.list.selected;
    let change = SETTINGS[selected].change;
    let mut bindings = vec![bind(
        "enter space",
        if selected == 0 { "start" } else { "change" },
        "start, or change the setting",
        change,
    )];
    let labels = [if selected == 0 { "" } else { "start" }, "budget", "explore", "output", "fresh", ""];
    bindings.extend(
        SETTINGS.iter().zip(labels).map(|(setting, label)| bind(setting.key, label, setting.help, setting.change)),
    );
    if app.run.live.is_some() {
        bindings.push(bind("esc", "last run", "back to the last run", |app| app.run.again = false));
    }
    bindings
}

pub fn target_changed(app: &mut App) {
    if app.run.setup.starting {
        start(app);
    } else if app.tab == Tab::Run {
        plan(app);
    }
}

/// Chooses the output folder and counts the work, when the settings come into view.
pub fn plan(app: &mut App) {
    if !app.run.is_setting_up() {
        return;
    }
    crate::tui::screens::target::forget_readings(app);
    let sources = sources(app);
    let stopped = |live: &&Live| live.summary.as_ref().is_some_and(|summary| summary.stopped);
    let resumed = app.run.live.as_ref().filter(stopped).map(|live| live.output.clone());
    app.run.setup.new_output = resumed.unwrap_or_else(|| new_folder(&app.folder));
    app.run.setup.plan = None;
    let Some(placement) = app.target.placement.clone() else { return };
    let (assessor, explore) = (app.assessor, app.run.setup.explore);
    let assess = move |mut document: Document| {
        document.config.groups.iter_mut().for_each(|group| group.explore |= explore);
        assessor.assess(Arc::new(document), &placement)
    };
    let work = move || Source::read_all(&sources).into_iter().map(assess).collect();
    app.spawn(Slot::Plan, work, |app, plan| app.run.setup.plan = Some(plan));
}

fn new_folder(parent: &Path) -> PathBuf {
    let names =
        std::iter::once("tensile-out".to_owned()).chain((2_u32..).map(|number| format!("tensile-out-{number}")));
    names.map(|name| parent.join(name)).find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
}

/// The queue, or else the open config. Unsaved edits run as they stand.
fn sources(app: &App) -> Vec<Source> {
    let open = app.edit.buffer.as_ref();
    let edited =
        |source: &Source| open.filter(|open| open.path == source.path && open.is_dirty()).map(edit::Buffer::source);
    match &app.configs.queue[..] {
        [] => open.map(edit::Buffer::source).into_iter().collect(),
        queue => queue.iter().map(|source| edited(source).unwrap_or_else(|| source.clone())).collect(),
    }
}

fn compiles_only(app: &App) -> bool {
    app.run.setup.compile_only || app.target.placement.as_ref().is_some_and(|placement| placement.device.is_none())
}

fn start(app: &mut App) {
    let sources = sources(app);
    if sources.is_empty() {
        app.go(Tab::Configs);
        return app.warn("Choose a config first.");
    }
    app.run.setup.starting = true;
    if app.target.placement.is_some() {
        app.spawn(Slot::Launch, move || Source::read_all(&sources), launch);
    }
}

fn launch(app: &mut App, documents: Vec<Document>) {
    let wanted = std::mem::take(&mut app.run.setup.starting) && !app.run.is_active();
    let Some(placement) = app.target.placement.clone().filter(|_| wanted) else { return };
    let (documents, unsound): (Vec<_>, Vec<_>) = documents.into_iter().partition(Document::is_sound);
    if documents.is_empty() {
        app.go(Tab::Problems);
        return app.warn("The config has errors to mend before it can run.");
    }
    let Setup { explore, budget, fresh, .. } = app.run.setup;
    let output = app.run.setup.output().to_owned();
    let job =
        Job { explore, budget, compile_only: compiles_only(app), fresh, ..Job::new(documents, placement, output) };
    let mut live = Live::new(&job);
    for document in unsound {
        let message = format!("{} has errors and is left out", format::file_name(&document.path));
        let left_out = crate::diagnostic::Diagnostic::error(message, "open it from Configs to see them");
        live.apply(crate::engine::Event::Diagnostic(left_out), &app.folder);
    }
    (app.run.live, app.run.again) = (Some(live), false);
    app.request(Request::Start(Box::new(job)));
}

fn toggle_compile_only(app: &mut App) {
    match &app.target.placement {
        Some(placement) if placement.device.is_none() => app.warn("This target is not here, so nothing can be timed."),
        _ => app.run.setup.compile_only ^= true,
    }
}

fn ask_for_budget(app: &mut App) {
    let help = "Such as 90s, 8m or 1h 30m. Leave it empty to try every kernel at every size.";
    let current = app.run.setup.budget.map(|time| humantime::format_duration(time).to_string());
    app.popup = Some(Popup::prompt("Budget", help, current.unwrap_or_default(), |app, typed| {
        let time = typed.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(typed)).ok();
        let sensible = time.filter(|time| (1..=365 * 86_400).contains(&time.as_secs()));
        if sensible.is_none() && !typed.is_empty() {
            return Err("Give a time from a second to a year, such as 90s or 8m.".into());
        }
        app.run.setup.budget = sensible;
        Ok(())
    }));
}

fn ask_for_output(app: &mut App) {
    let help = "In an earlier run's folder, only what is missing is measured. Leave it empty for a new folder.";
    let current = format::path(app.run.setup.output(), &app.folder);
    app.popup = Some(Popup::prompt("Output folder", help, current, |app, typed| {
        let path = app.resolve(typed);
        if path.is_file() {
            return Err("That is a file. Name a folder.".into());
        }
        app.run.setup.chosen_output = (!typed.is_empty()).then_some(path);
        app.run.setup.new_output = new_folder(&app.folder);
        Ok(())
    }));
}

fn tick(on: bool) -> String {
    if on { "[x]" } else { "[ ]" }.into()
}

fn start_label(app: &App) -> String {
    match &app.target.placement {
        _ if app.run.setup.starting => "starting…".into(),
        Some(placement) if compiles_only(app) => format!("compile for {}", placement.target.name),
        Some(placement) => format!("tune on {}", placement.target.name),
        None => String::new(),
    }
}

pub fn draw(app: &App, canvas: &mut Canvas, area: Rect) {
    let setup = &app.run.setup;
    let [top, lower] = widgets::rows(area, [Length(SETTINGS.len() as u16 + 2), Fill(1)]);
    let columns = [Column::text("", 14), Column::text("", 19).growing(1), Column::text("", 36).growing(3).optional()];
    Table::new("Ready to run", &columns, &setup.list).draw(canvas, top, |item| {
        let Setting { name, help, value, .. } = SETTINGS[item];
        match item {
            0 => vec![Line::styled(format!("▶ {name}"), theme::GOOD.patch(theme::STRONG)), value(app).into()],
            _ => vec![format!("  {name}").into(), Line::styled(value(app), theme::ACCENT), text::muted(help)],
        }
    });
    let [work, side] = widgets::columns(lower, [Fill(1), Length(if canvas.is_wide() { 54 } else { 32 })]);
    let [forecast, panel] = widgets::rows(side, [Fill(1), Length(sensors::HEIGHT)]);
    let device = crate::tui::screens::target::monitored(app);
    if let Some(device) = device {
        app.target.sensors.draw(canvas, panel, &device.name, false);
    }
    let forecast = canvas.panel(if device.is_some() { forecast } else { side }, "Forecast");
    let work = canvas.panel(work, if app.configs.queue.len() > 1 { "Queue" } else { "Config" });
    match &setup.plan {
        None => canvas.placeholder(work, "Counting kernels…"),
        Some(plan) if plan.is_empty() => canvas.placeholder(work, "No config is chosen yet. Enter goes to Configs."),
        Some(plan) => {
            canvas.lines(work, plan.iter().flat_map(|assessment| describe(assessment, plan.len() == 1)));
            canvas.lines(forecast, totals(setup, plan));
        }
    }
}

fn describe(assessment: &Assessment, in_full: bool) -> Vec<Line<'static>> {
    let name = Span::styled(format::file_name(&assessment.document.path) + "  ", theme::STRONG);
    let mut lines = vec![Line::from(vec![name, verdict(assessment.diagnostics())])];
    if in_full {
        lines.push(Line::default());
        lines.extend(assessment.funnel());
        lines.push(Line::default());
        lines.extend(groups(&assessment.document, 12));
    }
    lines
}

fn totals(setup: &Setup, plan: &[Assessment]) -> Vec<Line<'static>> {
    let forecasts = || plan.iter().map(|assessment| assessment.forecast);

    let seconds: f64 = forecasts().map(|forecast| forecast.seconds).sum();
    let time = match setup.budget.map(|budget| budget.as_secs_f64()) {
        Some(budget) if budget < seconds => format!("{}, searching", format::clock(budget)),
        _ => format!("≈{}", format::clock(seconds)),
    };
    let kernels = forecasts().map(|forecast| forecast.kernels).fold(0, u128::saturating_add);
    let groups = plan.iter().flat_map(|assessment| &assessment.document.config.groups);
    vec![
        text::fact("Time", Span::styled(time, theme::STRONG)),
        text::fact("Kernels", format::count(kernels)),
        text::fact("Sizes", format::count(groups.map(|group| group.sizes.len()).sum::<usize>())),
        text::fact("Memory", format::bytes(forecasts().map(|forecast| forecast.device_bytes).max().unwrap_or(0))),
        text::fact("Disk", format::bytes(forecasts().map(|forecast| forecast.disk_bytes).fold(0, u64::saturating_add))),
    ]
}
