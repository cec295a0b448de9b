use super::{Line, Table};

impl Table {
    /// The table as CSV. A cell that a spreadsheet would run as a formula gets a leading apostrophe.
    pub(crate) fn to_csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let titles = self.columns.iter().map(|column| inert(&column.title, false));
        writer.write_record(titles).expect("memory takes any record");
        for row in &self.rows {
            let cells =
                row.iter().zip(&self.columns).map(|(cell, column)| inert(cell, column.numeric));
            writer.write_record(cells).expect("memory takes any record");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("memory takes a flush")).into_owned()
    }
}

fn inert(cell: &Line, numeric: bool) -> String {
    let text = cell.plain();
    let is_figure = numeric && text.parse::<f64>().is_ok();
    if text.trim_start().starts_with(['=', '+', '-', '@']) && !is_figure {
        format!("'{text}")
    } else {
        text
    }
}
