//! Borderless tables for terminal output.

use comfy_table::{Row, Table, presets};

const COLUMN_GAP_CHARS: u16 = 2;

/// Creates a borderless table with one column per cell of `header`.
///
/// Format it with [`Table::trim_fmt`], which removes the padding after the last column.
pub fn create_text_table(header: impl Into<Row>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for column in table.column_iter_mut() {
        column.set_padding((0, COLUMN_GAP_CHARS));
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_left_aligned_and_separated_by_two_spaces() {
        let mut table = create_text_table(["NAME", "FPS"]);
        table.add_rows([["a", "12.50"], ["entrance", "5"]]);
        assert_eq!(table.trim_fmt(), "NAME      FPS\na         12.50\nentrance  5");
    }
}
