//! The smallest changes of text that replace, add or remove one value, and leave comments and layout alone.

use std::ops::Range;

use super::tree::{Form, Node, skip_blanks};
use crate::diagnostic::Replacement;

/// Takes an item out of a list, or an entry out of a map.
pub fn removal(text: &str, parent: &Node, position: usize) -> Replacement {
    let count = parent.items().len() + parent.entries().len();
    let extent = child_extent(text, parent, position);
    let next_start = (position + 1 < count).then(|| child_extent(text, parent, position + 1).start);
    let lead = lead(text, extent.start);
    let whole_lines = extent.start - lead.len()..next_line(text, extent.end);
    let span = match (parent.form, next_start) {
        (Form::Block, _) if lead.trim().is_empty() => whole_lines,
        (_, Some(next_start)) => extent.start..next_start,
        // The item of a list goes with its only entry.
        (Form::Block, None) if lead.trim() == "-" && parent.is_map() => whole_lines,
        (Form::Block, None) => extent,
        _ if position > 0 => child_extent(text, parent, position - 1).end..extent.end,
        _ => return Replacement { span: parent.span.clone(), text: if parent.is_map() { "{}" } else { "[]" }.into() },
    };
    Replacement { span, text: String::new() }
}

/// The bytes of an entry from its key on, or of an item from its dash on.
pub fn child_extent(text: &str, parent: &Node, position: usize) -> Range<usize> {
    if let Some((key, value)) = parent.entries().get(position) {
        return key.span.start..value.span.end.max(key.span.end);
    }
    let items = parent.items();
    let after = position.checked_sub(1).map_or(parent.span.start, |previous| items[previous].span.end);
    let span = &items[position].span;
    if parent.form == Form::Block { skip_blanks(text, after).min(span.start)..span.end } else { span.clone() }
}

/// What stands on a byte's line before it.
pub fn lead(text: &str, offset: usize) -> &str {
    text[..offset].rsplit('\n').next().unwrap_or("")
}

/// The start of the line after a byte's.
pub fn next_line(text: &str, offset: usize) -> usize {
    text[offset..].find('\n').map_or(text.len(), |newline| offset + newline + 1)
}

/// The line break that the text uses.
pub fn newline(text: &str) -> &'static str {
    if text[..next_line(text, 0)].ends_with("\r\n") { "\r\n" } else { "\n" }
}
