//! The `documents` plugin. `interop documents` tries it on files that an office program wrote.

use serde_json::json;
use toolbay_tests::{Scratch, assert_has};

use crate::{err, ok};

/// A PDF with a page for each text. An empty text makes a page that is one picture.
fn pdf(pages: &[&str]) -> String {
    let kids: Vec<_> = (0..pages.len()).map(|page| format!("{} 0 R", 5 + 2 * page)).collect();
    let stream = |head: &str, data: &str| format!("<< {head} /Length {} >>\nstream\n{data}\nendstream", data.len());
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{}] /Count {} >>", kids.join(" "), pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
        stream("/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8", "x"),
    ];
    for text in pages {
        let resources = "/Resources << /Font << /F 3 0 R >> /XObject << /I 4 0 R >> >>";
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {resources} /Contents {} 0 R >>",
            objects.len() + 2
        ));
        let lines: String = text.lines().map(|line| format!("({line}) Tj 0 -14 Td ")).collect();
        let drawn = if text.is_empty() {
            "612 0 0 792 0 0 cm /I Do".to_owned()
        } else {
            format!("BT /F 12 Tf 72 700 Td {lines}ET")
        };
        objects.push(stream("", &drawn));
    }
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = format!("xref\n0 {}\n0000000000 65535 f \n", objects.len() + 1);
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size {} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", objects.len() + 1, file.len())
}

in_each_mode!(a_document_comes_in_parts_and_one_that_cannot_be_read_says_why);
fn a_document_comes_in_parts_and_one_that_cannot_be_read_says_why(s: &Scratch) {
    let words = "The tide comes in twice a day.\nIt goes out as often.\nThe moon is the cause of it.";
    s.write("text.pdf", pdf(&[words, words, words]))
        .write("mixed.pdf", pdf(&[words, ""]))
        .write("scan.pdf", pdf(&["", ""]));
    s.write("cut.pdf", &pdf(&[words])[..200])
        .write("broken.docx", "PK\u{3}\u{4}no more")
        .write("notes.xyz", "hello")
        .write(s.outside("far.pdf"), pdf(&[words]));
    s.write("long.csv", (0..5000).map(|row| format!("item {row},{row}\n")).collect::<String>());
    let host = s.toolkit("documents", "read = ['.']", "").host();
    let read = |path: &str| ok(&host, "read_document", json!({"path": path}));
    assert_eq!(read("text.pdf").matches("The tide comes in").count(), 3);
    assert_has!(read("mixed.pdf"), "need OCR: 2.", "The moon is the cause");
    let first = read("long.csv");
    let offset = first.rsplit("offset=").next().unwrap().trim_end_matches(".]");
    let last_row: usize = first.rsplit("| item ").next().unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(
        ok(&host, "read_document", json!({"path": "long.csv", "offset": offset}))
            .starts_with(&format!("| item {} |", last_row + 1))
    );
    for (path, said) in [
        ("scan.pdf", "scans"),
        ("cut.pdf", "broken"),
        ("broken.docx", "broken"),
        ("notes.xyz", "no PDF"),
        ("../far.pdf", "outside"),
    ] {
        assert_has!(err(&host, "read_document", json!({"path": path})), said);
    }
}

#[test]
fn a_scan_among_many_pages_is_named_and_costs_the_others_no_text() {
    let s = &Scratch::default();
    let words = "The tide comes in twice a day.\nIt goes out as often.\nThe moon is the cause of it.\n7";
    let mut few_scans = [words; 30];
    few_scans[1] = "";
    let mut many_scans = [""; 30];
    many_scans[1] = words;
    s.write("few.pdf", pdf(&few_scans)).write("many.pdf", pdf(&many_scans)).write("old.csv", b"caf\xe9,1");
    let host = s.plugin("documents").host();
    let read = |path: &str| ok(&host, "read_document", json!({"path": path}));
    assert_has!(read("few.pdf"), "need OCR: 2.]");
    assert_eq!(read("few.pdf").matches("The tide").count(), 29);
    assert_has!(read("many.pdf"), "need OCR: 1, 3, 4,", "cause of it.\n7");
    for short in ["x", "A B"] {
        let mut pages = [words; 30];
        pages[1] = short;
        s.write("short.pdf", pdf(&pages));
        let text = read("short.pdf");
        let second_page = text.split("<!-- Page ").find(|page| page.starts_with("2 -->")).unwrap_or_default();
        assert_has!(second_page.trim_start_matches("2 -->"), short);
    }
    assert_has!(read("old.csv"), "Windows-1252", "café");
}
