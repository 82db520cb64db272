//! Windows over a screen: text to read or a question, a line to type, and a list to choose from.

use std::rc::Rc;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;
use tui_input::Input;

use super::app::App;
use super::keys::{Binding, bind};
use super::list::List;
use super::theme;
use super::widgets::{self, Canvas, Column, Table, text};

pub enum Popup {
    Dialog(Dialog),
    Prompt(Prompt),
    Picker(Picker),
}

pub struct Dialog {
    title: String,
    lines: Vec<Line<'static>>,
    /// Each closes the dialog before it acts.
    answers: Vec<Binding>,
    pub scroll: usize,
}

pub struct Prompt {
    title: &'static str,
    help: &'static str,
    pub input: Input,
    pub objection: Option<String>,
    submit: Submit,
}

type Submit = Rc<dyn Fn(&mut App, &str) -> Result<(), String>>;

pub struct Picker {
    title: String,
    choices: Vec<Choice>,
    pub list: List,
    /// Several can be ticked, in place of one being picked.
    checklist: bool,
    choose: Choose,
}

type Choose = Rc<dyn Fn(&mut App, Vec<String>)>;

pub struct Choice {
    pub name: String,
    pub note: String,
    pub ticked: bool,
}

impl Popup {
    pub fn dialog(title: impl Into<String>, lines: Vec<Line<'static>>, answers: Vec<Binding>) -> Self {
        Self::Dialog(Dialog { title: title.into(), lines, answers, scroll: 0 })
    }

    /// `submit` may object to the text, which keeps the prompt open.
    pub fn prompt(
        title: &'static str,
        help: &'static str,
        text: String,
        submit: impl Fn(&mut App, &str) -> Result<(), String> + 'static,
    ) -> Self {
        Self::Prompt(Prompt { title, help, input: Input::new(text), objection: None, submit: Rc::new(submit) })
    }

    /// One choice, found by typing.
    pub fn picker(title: String, choices: Vec<Choice>, choose: impl Fn(&mut App, &str) + 'static) -> Self {
        let selected = choices.iter().position(|choice| choice.ticked).unwrap_or(0);
        let list = List { typing: true, selected, ..List::of(choices.len()) };
        let choose: Choose = Rc::new(move |app, names| names.iter().for_each(|name| choose(app, name)));
        Self::Picker(Picker { title, choices, list, checklist: false, choose })
    }

    pub fn checklist(title: String, choices: Vec<Choice>, choose: impl Fn(&mut App, Vec<String>) + 'static) -> Self {
        let list = List::of(choices.len());
        Self::Picker(Picker { title, choices, list, checklist: true, choose: Rc::new(choose) })
    }

    pub fn bindings(&self) -> Vec<Binding> {
        let close = |keys, label| bind(keys, label, "", |app| app.popup = None);
        match self {
            Self::Dialog(dialog) if dialog.answers.is_empty() => vec![close("esc enter q ?", "close")],
            Self::Dialog(Dialog { answers, .. }) => {
                let cancel = answers.iter().all(|answer| !answer.answers("esc")).then(|| close("esc n q", "cancel"));
                answers.iter().map(closing).chain(cancel).collect()
            }
            Self::Prompt(_) => vec![bind("enter", "accept", "", accept), close("esc", "cancel")],
            Self::Picker(picker) if picker.checklist => {
                vec![bind("space", "tick", "", tick), bind("enter", "accept", "", accept), close("esc q", "cancel")]
            }
            Self::Picker(_) => vec![bind("enter", "choose", "", accept), close("esc", "cancel")],
        }
    }

    /// What a click on the selected row presses.
    pub fn row_key(&self) -> &'static str {
        if matches!(self, Self::Picker(picker) if picker.checklist) { "space" } else { "enter" }
    }

    pub fn draw(&self, canvas: &mut Canvas, screen: Rect) {
        let window = |canvas: &mut Canvas, width: usize, height: usize| {
            let length = |wanted: usize, most: u16| Length(wanted.min(most.into()) as u16);
            let area = screen.centered(length(width, screen.width.saturating_sub(4)), length(height, screen.height));
            canvas.widget(area, Clear);
            area
        };
        match self {
            Self::Dialog(dialog) => {
                let widest = dialog.lines.iter().map(Line::width).max().unwrap_or(0).max(dialog.title.len());
                let width = widest.clamp(44, 120).min(screen.width.saturating_sub(8).into());
                let mut lines: Vec<_> = dialog.lines.iter().flat_map(|line| text::wrap(line.clone(), width)).collect();
                let area = window(canvas, width + 4, lines.len() + 2);
                let inner = canvas.framed(area, &dialog.title, theme::ACCENT);
                let (page, total) = (usize::from(inner.height), lines.len());
                let offset = dialog.scroll.min(total.saturating_sub(page));
                (canvas.layout.offset, canvas.layout.page) = (offset, page);
                canvas.lines(inner, lines.split_off(offset));
                canvas.scrollbar(area, offset, page, total);
                self.draw_answers(canvas, area);
            }
            Self::Prompt(prompt) => {
                let area = window(canvas, 76, 7);
                let inner = canvas.framed(area, prompt.title, theme::ACCENT);
                let [field, _, note] = widgets::rows(inner, [Length(1), Length(1), Fill(1)]);
                let [mark, field] = widgets::columns(field, [Length(2), Fill(1)]);
                canvas.line(mark, Span::styled("›", theme::KEY));
                canvas.input(field, &prompt.input);
                let objection = prompt.objection.as_deref().map(|objection| Line::styled(objection, theme::BAD));
                canvas.lines(note, [objection.unwrap_or_else(|| text::muted(prompt.help))]);
                self.draw_answers(canvas, area);
            }
            Self::Picker(picker) => {
                let widest = |width: fn(&Choice) -> usize| picker.choices.iter().map(width).max().unwrap_or(0);
                let (names, notes) = (widest(|choice| choice.name.len()).min(40), widest(|choice| choice.note.len()));
                let area = window(canvas, (names + notes + 12).clamp(48, 130), picker.choices.len().clamp(3, 24) + 2);
                let columns = [Column::text("", names as u16 + 4), Column::text("", 1).growing(1)];
                Table::new(&picker.title, &columns, &picker.list).draw(canvas, area, |item| {
                    let Choice { name, note, ticked } = &picker.choices[item];
                    let marks = if picker.checklist { ["[ ] ", "[x] "] } else { ["  ", "● "] };
                    vec![format!("{}{name}", marks[usize::from(*ticked)]).into(), text::muted(note)]
                });
            }
        }
    }

    /// On the bottom border, where the eye is.
    fn draw_answers(&self, canvas: &mut Canvas, area: Rect) {
        if let Some(edge) = area.inner(ratatui::layout::Margin::new(1, 0)).rows().next_back() {
            canvas.buttons(edge, self.bindings().iter().map(super::view::key_hint));
        }
    }
}

impl Picker {
    pub fn refilter(&mut self) {
        self.list.show_fuzzy_matches(self.choices.iter().map(|choice| choice.name.clone()));
    }
}

fn closing(answer: &Binding) -> Binding {
    let action = answer.action.clone();
    let close_and_act = move |app: &mut App| {
        app.popup = None;
        action(app);
    };
    Binding { action: Rc::new(close_and_act), ..*answer }
}

fn tick(app: &mut App) {
    if let Some(Popup::Picker(picker)) = &mut app.popup
        && let Some(item) = picker.list.current()
    {
        picker.choices[item].ticked ^= true;
    }
}

fn accept(app: &mut App) {
    match app.popup.take() {
        Some(Popup::Prompt(mut prompt)) => {
            if let Err(objection) = (prompt.submit)(app, prompt.input.value().trim()) {
                prompt.objection = Some(objection);
                app.popup = Some(Popup::Prompt(prompt));
            }
        }
        Some(Popup::Picker(Picker { choices, list, checklist, choose, .. })) => {
            let chosen =
                |item: usize, choice: &Choice| if checklist { choice.ticked } else { list.current() == Some(item) };
            let choices = choices.into_iter().enumerate().filter(|(item, choice)| chosen(*item, choice));
            choose(app, choices.map(|(_, choice)| choice.name).collect());
        }
        Some(Popup::Dialog(_)) | None => {}
    }
}
