//! Parsing of MOTChallenge text.

use crossview_geometry::PixelBox;
use crossview_site::mot::{self, MotLineParser, MotRow};
use proptest::prelude::*;

use crate::support::{assert_error_contains, build_proptest_config};

const STANDARD_TEXT: &str = "1,-1,10.5,20,30,80.25,0.9,-1,-1,-1\n2,7,-4,21,31,81,1,-1,-1,-1\n";

fn parse_valid_rows(text: &str) -> Vec<MotRow> {
    mot::parse_rows("boxes.txt", text).unwrap()
}

#[test]
fn standard_format_is_parsed() {
    let bounds = PixelBox { left: 10.5, top: 20.0, width: 30.0, height: 80.25 };
    assert_eq!(parse_valid_rows(STANDARD_TEXT)[0], MotRow { frame: 1, id: None, bounds, score: 0.9 });
    assert_eq!(parse_valid_rows(STANDARD_TEXT)[1].id, Some(7));
    assert_eq!(parse_valid_rows(""), []);
    assert_eq!(parse_valid_rows("frame,id,left,top,width,height\n"), []);
}

#[test]
fn all_dialects_give_the_same_rows() {
    for text in [
        format!(
            "\u{feff}Porch camera\r\n\r\n\
             <frame>,<id>,<bb_left>,<bb_top>,<bb_width>,<bb_height>,<conf>,<x>,<y>,<z>\r\n{STANDARD_TEXT},,,\n"
        ),
        format!("# boxes\n{}", STANDARD_TEXT.replace(',', ", ")),
        format!("```csv\n{}```", STANDARD_TEXT.replace('-', "−")),
        STANDARD_TEXT.replace(',', "  "),
        STANDARD_TEXT.replace(',', "\t"),
        STANDARD_TEXT.replace('\n', "\r"),
        STANDARD_TEXT.replace(',', ";").replace('.', ","),
        STANDARD_TEXT.replace(',', " ").replace('.', ","),
        STANDARD_TEXT.lines().rev().collect::<Vec<_>>().join("\n"),
        "1,7,-4,21,31,81,1\n0,-1,\"10,5\",20,30,\"80,25\",0.9".to_owned(),
        "1.0e+00 -1.0e+00 1.05e+01 20 30 80.25 0.9\n2.0 7.0 -4 21 31 81 1".to_owned(),
        ",Score,Frame,X,Y,W,H,Track ID\n0,0.9,1,10.5,20,30,80.25,\n1,1,2,-4,21,31,81,7".to_owned(),
        "frame,id,x,y,w,h,det_conf,class\n1,,10.5,20,30,80.25,0.9,Person\n1,,1,2,3,4,1,car\n2,7,-4,21,31,81,1,person"
            .to_owned(),
    ] {
        assert_eq!(parse_valid_rows(&text), parse_valid_rows(STANDARD_TEXT), "{text}");
    }
    for text in ["1,-1,1,2,3,4", "1,-1,1,2,3,4,-1,-1,-1,-1"] {
        assert_eq!(parse_valid_rows(text)[0].score, 1.0);
    }
}

#[test]
fn ambiguous_or_invalid_input_is_rejected_with_its_line_number() {
    for (row, expected_text) in [
        ("3,-1,10,5,20,0,30,0,80,25,0,9", "decimals with a point"),
        ("3,-1,1,2,3,4,87", "from 0 to 1"),
        ("3,-1,1,2,3,4,-1", "some rows have a score"),
        ("3,-1,1,2,3", "5 values"),
        ("3,-1,NaN,2,3,4,1", "left is \"NaN\""),
        ("3,-1,1,2,-3,4,1", "negative"),
        ("1,000;-1;1;2;3;4;1", "frame is"),
        ("3.5,-1,1,2,3,4,1", "frame is"),
    ] {
        assert_error_contains(mot::parse_rows("boxes.txt", &format!("{STANDARD_TEXT}\n{row}")), "boxes.txt: line 4: ");
        assert_error_contains(mot::parse_rows("boxes.txt", &format!("{STANDARD_TEXT}\n{row}")), expected_text);
    }
    assert_error_contains(mot::parse_rows("a", "frame,id,x1,y1,x2,y2\n1,1,1,2,3,4"), "no width column");
    assert_error_contains(
        mot::parse_rows("a", "frame,x,y,w,h,class\n1,1,2,3,4,0\n1,1,2,3,4,2"),
        "several numeric classes",
    );
    assert_error_contains(mot::parse_rows("a", "frame,x,y,w,h,class\n1,1,2,3,4,car"), "no box has the class person");
    assert_error_contains(mot::parse_rows("a", "frame,x,y,w,h,obj_conf,cls_conf"), "could be the score");
    assert_error_contains(mot::parse_rows("a", "1,-1,a,b,c,d"), "line 1");
    assert_error_contains(mot::parse_rows("a", "not boxes at all"), "not MOTChallenge text");
}

#[test]
fn stream_frames_are_renumbered_from_one_and_out_of_order_rows_are_rejected() {
    let mut parser = MotLineParser::new("standard input");
    let mut parse_frame = |line| parser.parse_line(line).map(|row| row.map(|row| row.frame));
    assert_eq!(parse_frame("frame id left top width height").unwrap(), None);
    assert_eq!(parse_frame("0 -1 1 2 3 4").unwrap(), Some(1));
    assert_eq!(parse_frame("5 -1 1 2 3 4").unwrap(), Some(6));
    assert_error_contains(parse_frame("4 -1 1 2 3 4"), "standard input: line 4: frame 4 follows frame 5");
    assert_eq!(parse_frame("4 -1 1 2 3 4").unwrap(), Some(7));
}

proptest! {
    #![proptest_config(build_proptest_config())]

    #[test]
    fn arbitrary_text_gives_valid_rows_or_an_error(
        text in "(([01]|-1|0[.,]5|1e999|é|\")[,; \t]){5,8}(\n[0-9,;. ]{0,30}){0,2}",
    ) {
        for MotRow { frame, bounds, score, .. } in mot::parse_rows("a", &text).unwrap_or_default() {
            prop_assert!(frame >= 1 && bounds.compute_area().is_finite() && (0.0..=1.0).contains(&score));
        }
    }
}
