//! Prints Markdown tables whose first column holds the row names.

pub fn print_header(title: &str, columns: impl IntoIterator<Item = impl ToString>) {
    let columns: Vec<String> = columns.into_iter().map(|column| column.to_string()).collect();
    println!("\n{title}\n\n| | {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len() + 1));
}

pub fn print_row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}
