//! What has been read of a dialog.

use super::layout::join_lines;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialog {
    /// The dialog's words apart from its rows and key hints, or all of its words if it has no rows.
    pub text: String,
    pub rows: Vec<DialogRow>,
    /// The index of the row that Enter would choose.
    pub pointer: Option<usize>,
    /// The shape proves that this is a dialog. Otherwise it is only what stands in the place of the input box.
    pub is_certain: bool,
    /// The part of the words that stays the same while the person moves about in the dialog.
    pub heading: String,
    /// A list has these at its foot, such as `enter select · esc back`.
    pub key_hints: String,
    /// The top of a list's dialog is out of sight, so nobody can know all that it asks.
    pub is_cut: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DialogRow {
    pub label: String,
    pub description: String,
}

impl Dialog {
    /// A dialog of which only the words are known. Its heading is its letters, since a clock or spinner may run in it.
    pub fn raw(lines: &[String], is_certain: bool) -> Option<Self> {
        let text = join_lines(lines);
        let heading: String = text.chars().filter(|c| c.is_alphabetic()).collect();
        (!heading.is_empty()).then(|| Self { text, heading, is_certain, ..Self::default() })
    }

    /// Whether its rows and its pointer are known.
    pub fn is_list(&self) -> bool {
        self.pointed_row().is_some()
    }

    pub fn pointed_row(&self) -> Option<&DialogRow> {
        self.rows.get(self.pointer?)
    }

    /// How many rows that one is below the pointer.
    pub fn offset_of(&self, wanted: &DialogRow) -> Option<isize> {
        Some(self.rows.iter().position(|row| row == wanted)?.cast_signed() - self.pointer?.cast_signed())
    }

    /// A long list scrolls as the pointer moves, so it is enough that the two have a row in common.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_shared = |row: &DialogRow| other.rows.iter().any(|known| known.label == row.label);
        let have_no_rows = self.rows.is_empty() && other.rows.is_empty();
        self.heading.split_whitespace().eq(other.heading.split_whitespace())
            && (have_no_rows || self.rows.iter().any(is_shared))
    }
}
