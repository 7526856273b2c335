use herder_hcl::Inputs;
use serde_json::json;

use crate::{assert_errors, run, source};

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[test]
fn later_sources_of_a_variable_win_and_take_its_type() {
    let text = r#"
        variables {
          a = 0
          b = 0
          c = 0
          d = 0
          e = 0
        }
        variable "list" { type = list(string) }
        variable "untyped" {}
        x = var
    "#;
    let inputs = Inputs {
        env: pairs(&[
            ("NOMAD_VAR_b", "1"),
            ("NOMAD_VAR_c", "1"),
            ("NOMAD_VAR_other", ""),
            ("a", "9"),
        ]),
        var_files: vec![
            source("v.hcl", "c = \"2\"\nd = 2"),
            source("v.json", r#"{"d": 3, "e": 3}"#),
        ],
        vars: pairs(&[("e", "4"), ("list", "[1, true]"), ("untyped", "[1]")]),
        strict: true,
        ..Inputs::default()
    };
    let wanted =
        json!({"a": 0, "b": 1, "c": 2, "d": 3, "e": 4, "list": ["1", "true"], "untyped": "[1]"});
    assert_eq!(run(text, &inputs).unwrap()["x"], wanted);
}

#[test]
fn the_environment_sets_what_is_declared_and_set_nowhere_else() {
    let file =
        source("j.hcl", "variables {\na = 0\nc = 0\nd = 0\ne = 0\nf = 0\n}\nvariable \"b\" {}");
    let names = ["a", "b", "c", "d", "e", "other"];
    let inputs = Inputs {
        env: names.map(|name| (format!("NOMAD_VAR_{name}"), name.to_uppercase())).into(),
        var_files: vec![source("v.hcl", "c = 2"), source("v.json", r#"{"d": 3}"#)],
        vars: pairs(&[("e", "4")]),
        ..Inputs::default()
    };
    let found = Vec::from_iter(herder_hcl::set_by_environment(&file, &inputs));
    assert_eq!(found, pairs(&[("a", "A"), ("b", "B")]));
}

#[test]
fn an_undeclared_variable_is_an_error_only_when_strict() {
    let text = "variables { image = 1 }";
    let inputs = Inputs { vars: pairs(&[("imgae", "2")]), ..Inputs::default() };
    assert_eq!(run(text, &inputs).unwrap(), json!({}));
    assert_errors(
        text,
        &Inputs { strict: true, ..inputs },
        &["not declared; did you mean \"image\"?"],
    );
}

#[test]
fn locals_come_in_any_order_and_chains_may_be_long() {
    let chain: String = (0..5_000).map(|n| format!("a{n} = local.a{} + 1\n", n + 1)).collect();
    let text = format!("x = local.a0\nlocals {{\n{chain}}}\nlocals {{ a5000 = 0 }}");
    assert_eq!(run(&text, &Inputs::default()).unwrap()["x"], 5_000);
}

#[test]
fn dynamic_blocks_expand_in_place() {
    let text = r#"
        port "first" {}
        dynamic "port" {
          for_each = { b = [2], a = [] }
          labels   = [port.key]
          content {
            dynamic "to" {
              for_each = port.value
              iterator = each
              content { n = "${port.key}${each.key}${each.value}" }
            }
          }
        }
    "#;
    let wanted = json!([{"first": [{}]}, {"a": [{}]}, {"b": [{"to": [{"n": "b02"}]}]}]);
    assert_eq!(run(text, &Inputs::default()).unwrap()["port"], wanted);
}

#[test]
fn mistakes_are_reported_together_and_once() {
    let cases: &[(&str, &[&str])] = &[
        (
            "a = uper(1)\nb = 1 / 0",
            &[":1:5 there is no function \"uper\"; did you mean \"upper\"?", ":2:7 "],
        ),
        ("variable \"a\" {}\nx = var.a\ny = try(var.a, 1)", &[":1:10 variable \"a\" has no value"]),
        (
            "variables { image = 1 }\nx = var.imag",
            &["var.imag is not declared; did you mean \"image\"?"],
        ),
        ("variable \"a\" { defualt = 1 }", &["did you mean \"default\"?", "has no value"]),
        ("variable \"a\" {\ntype = \"string\"\ndefault = 1\n}", &["this is not a type"]),
        (
            "variable \"a\" {\ntype = list(number)\ndefault = [1, \"x\"]\n}",
            &["element 1: expected a number"],
        ),
        ("variable \"a\" { default = \"${attr.x}\" }", &["cannot hold a reference"]),
        (
            "variables { a = 1 }\nvariable \"a\" {}",
            &["declared twice; the first is at job.hcl:1:13"],
        ),
        (
            "variable \"a\" {\ndefault = 1\nvalidation {\ncondition = var.a > 1\nerror_message = \"Too low.\"\n}\n}",
            &[":4:13 invalid value for variable \"a\": Too low."],
        ),
        ("locals {\na = local.b\nb = local.a\n}\nx = local.b", &["local.a -> local.b -> local.a"]),
        (
            "dynamic \"a\" { for_each = [] }\nx = [][0]",
            &["needs one `content` block", "outside a list of 0"],
        ),
        (
            "dynamic \"a\" {\nfor_each = [1, 2]\ncontent { x = a.vaule }\n}",
            &["did you mean \"value\"?"],
        ),
    ];
    for (text, wanted) in cases {
        assert_errors(text, &Inputs::default(), wanted);
    }
}

#[test]
fn a_value_from_the_command_line_is_never_shown() {
    let text = "variable \"a\" { type = list(string) }\nvariable \"b\" { type = number }";
    let inputs =
        Inputs { vars: pairs(&[("a", "[hunter2]"), ("b", "hunter2")]), ..Inputs::default() };
    let diagnostics = run(text, &inputs).unwrap_err();
    assert_eq!(diagnostics.errors().count(), 2);
    assert!(!diagnostics.to_string().contains("hunter2"), "{diagnostics}");
}
