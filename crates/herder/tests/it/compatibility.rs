//! `docs/compatibility.md` and the product, compared in both directions.

use std::collections::{BTreeMap, BTreeSet};

use herder_config::{Diagnostics, Draft, Flags, Source};
use herder_model::job::JobSpec;
use herder_model::job::schema::{InFile, Schema, Shape};

use crate::harness::{Agent, Job, Sandbox};

const PAGE: &str = include_str!("../../../../docs/compatibility.md");
const REFUSED_FEATURES: &str = include_str!("../../../core/model/src/job/unsupported.rs");

type Names = BTreeSet<String>;

/// The names in the first column of a section's table.
struct Listed {
    present: Names,
    missing: Names,
}

fn listed(heading: &str) -> Listed {
    let section = PAGE.split("\n## ").find(|it| it.lines().next() == Some(heading)).unwrap();
    let (mut present, mut missing) = (Names::new(), Names::new());
    for row in section.lines().filter(|line| line.starts_with("| `")) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let ["", names, status, note, ""] = cells[..] else { panic!("not three cells: {row}") };
        assert!(["same", "different", "missing", "own"].contains(&status), "{row}");
        assert!(status != "different" || !note.is_empty(), "how does it differ? {row}");
        for name in names.split('`').skip(1).step_by(2).flat_map(expand) {
            assert!(!present.contains(&name) && !missing.contains(&name), "{name} is there twice");
            if status == "missing" { &mut missing } else { &mut present }.insert(name);
        }
    }
    Listed { present, missing }
}

/// `a.{b, c}.d` stands for `a.b.d` and `a.c.d`.
fn expand(names: &str) -> Vec<String> {
    let Some((head, rest)) = names.split_once('{') else { return vec![names.to_owned()] };
    let (choices, tail) = rest.split_once('}').unwrap();
    choices.split(", ").flat_map(|choice| expand(&format!("{head}{choice}{tail}"))).collect()
}

#[track_caller]
fn assert_same(page: &Names, product: &Names) {
    let untrue = Vec::from_iter(page.difference(product));
    let omitted = Vec::from_iter(product.difference(page));
    assert!(untrue.is_empty() && omitted.is_empty(), "untrue: {untrue:?}\nomitted: {omitted:?}");
}

/// Notes each `BLOCK.FIELD` under `block`, and whether that field is a block in its turn.
fn walk(block: &str, schema: Schema, missing: &Names, found: &mut BTreeMap<String, bool>) {
    for field in schema {
        let InFile::Named(name) = field.in_file else { continue };
        let path = format!("{block}.{name}");
        if missing.contains(&path) {
            continue;
        }
        let is_block = match field.shape {
            Shape::Block(inner)
            | Shape::List(&Shape::Block(inner))
            | Shape::Map(&Shape::Block(inner)) => {
                walk(name, inner, missing, found);
                true
            }
            Shape::Map(_) | Shape::Free => true,
            Shape::List(_) | Shape::Text | Shape::Integer | Shape::Bool | Shape::Duration => false,
        };
        found.insert(path, is_block);
    }
}

#[test]
fn every_job_block_is_listed() {
    let (Listed { present, missing }, mut fields) = (listed("Job files"), BTreeMap::new());
    walk("job", JobSpec::SCHEMA, &missing, &mut fields);
    let blocks = fields.iter().filter(|(_, is_block)| **is_block);
    let blocks = blocks.map(|(path, _)| path.split_once('.').unwrap().1.to_owned());
    // Of the settings, the page names only those about which it has something to say.
    let settings = fields.keys().filter(|path| present.contains(*path)).cloned();
    assert_same(&present, &blocks.chain(settings).chain(["job".to_owned()]).collect());
}

/// For each missing part of a job, a job that is valid but for using it.
fn uses_of_what_is_missing() -> Vec<(&'static str, Job)> {
    let base = || Job::service("a", "true");
    let [job, group, task] = [Job::with, Job::in_group, Job::in_task]
        .map(|add| move |lines: &str| add(base(), &lines.replace("; ", "\n")));
    let resources = |lines| base().in_resources(lines);
    let service = |lines| group(&format!("service {{; name = \"s\"; {lines}; }}"));
    let volume = |lines| group(&format!("volume \"v\" {{; source = \"v\"; {lines}; }}"));
    let csi =
        r#"type = "csi"; access_mode = "single-node-writer"; attachment_mode = "file-system""#;
    let mount = "volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\nselinux_label = \"z\"\n}";
    vec![
        ("consul.cluster", group(r#"consul { cluster = "b" }"#)),
        ("consul.namespace", group(r#"consul { namespace = "b" }"#)),
        ("consul.partition", group(r#"consul { partition = "b" }"#)),
        ("job.multiregion", job(r#"multiregion {; region "a" { datacenters = ["a"] }; }"#)),
        ("resources.device", resources(r#"device "gpu" {}"#)),
        ("resources.numa", resources(r#"numa { affinity = "prefer" }"#)),
        ("service.address_mode = alloc_ipv6", service(r#"address_mode = "alloc_ipv6""#)),
        ("service.cluster", service(r#"cluster = "b""#)),
        ("service.connect", service(r#"task = "main"; connect { native = true }"#)),
        ("service.kind", service(r#"kind = "api-gateway""#)),
        ("task.consul", task(r#"consul { namespace = "b" }"#)),
        ("task.csi_plugin", task(r#"csi_plugin {; id = "a"; type = "node"; }"#)),
        ("task.driver = qemu", base().driver("qemu")),
        ("task.kind", task(r#"kind = "mesh""#)),
        ("task.scaling", task(r#"scaling "cpu" { max = 100 }"#)),
        ("task.schedule", task("schedule {}")),
        ("vault.cluster", task(r#"vault { cluster = "b" }"#)),
        ("volume.mount_options", volume(r#"type = "host"; mount_options { fs_type = "ext4" }"#)),
        ("volume.type = csi", volume(csi)),
        ("volume_mount.selinux_label", volume(r#"type = "host""#).in_task(mount)),
    ]
}

#[test]
fn a_job_that_uses_what_is_missing_is_refused_by_name() {
    let (server, uses) = (Agent::server(), uses_of_what_is_missing());
    let tried = uses.iter().map(|(name, _)| (*name).to_owned());
    assert_same(&listed("Job files").missing, &tried.collect());

    let mut refusals = String::new();
    for (name, job) in &uses {
        let body = serde_json::json!({"JobHCL": job.to_string()}).to_string();
        let reply = server.request("PUT", "jobs/parse?validate", &body);
        // The rest quotes the file.
        let errors = String::from_iter(reply.body.lines().filter(|it| it.starts_with("error")));
        let word = name.rsplit(['.', ' ']).next().unwrap();
        assert!(reply.status == 400 && errors.to_lowercase().contains(word), "{name}: {reply:?}");
        refusals += &errors;
    }
    let rows = REFUSED_FEATURES.lines().filter(|line| line.contains("\", In::"));
    let features = Vec::from_iter(rows.map(|row| row.split('"').nth(1).unwrap()));
    assert!(features.len() > 10);
    for feature in features {
        assert!(refusals.contains(&format!("support {feature} yet")), "{feature} is not listed");
    }
}

/// What an agent says of a file that sets this key, with a value of each type in turn.
fn said_of_key(path: &str) -> Vec<String> {
    let path = path.replace("sentinel.import", "sentinel.import.label");
    let (blocks, key) = path.rsplit_once('.').unwrap_or(("", &path));
    let mut diagnostics = Diagnostics::new();
    for value in ["\"1s\"", "1", "true", "[\"a\"]", "{ a = 1 }"] {
        let blocks = blocks.rsplit('.').filter(|block| !block.is_empty());
        let text = blocks.fold(format!("{key} = {value}"), |all, it| format!("{it} {{\n{all}\n}}"));
        let files = ["server { enabled = true }\nclient { enabled = true }", &text];
        let files = files.map(|text| Source::new("agent.hcl", text).unwrap());
        Draft::new(&files, &Flags::default(), &mut diagnostics);
    }
    let without_place = |message: &str| match message.strip_prefix("agent.hcl:") {
        Some(rest) => rest.split_once(' ').unwrap().1.to_owned(),
        None => message.to_owned(),
    };
    diagnostics.iter().map(|it| without_place(&it.message)).collect()
}

#[test]
fn every_agent_setting_is_listed_and_a_missing_one_is_named() {
    let (Listed { present, missing }, keys) =
        (listed("Agent configuration"), herder_config::catalogue());
    let those = |is_ignored| {
        Names::from_iter(
            keys.iter().filter(|it| it.is_ignored == is_ignored).map(|it| it.path.clone()),
        )
    };
    assert_same(&present, &those(false));
    let ignored = those(true);
    assert_same(&(&missing & &ignored), &ignored);
    for path in &missing {
        let said = said_of_key(path);
        let names_it = |message: &String| match ignored.contains(path) {
            true => [" is ignored", " has no effect"].iter().any(|verdict| {
                message.split_once(verdict).is_some_and(|(key, _)| path.starts_with(key))
            }),
            false => message.starts_with(&format!("{path} is refused: herder does not implement")),
        };
        assert!(said.iter().any(names_it), "{path}: {said:?}");
    }
}

/// The commands under `group` that a program's help leads to.
fn commands(sandbox: &Sandbox, program: &str, group: &str) -> Names {
    let mut asked = sandbox.command(program);
    let help =
        sandbox.spawn(asked.args(group.split_whitespace()).arg("-help"), "").exits(0).output();
    let headings = ["Commands:", "Subcommands:", "Common commands:", "Other commands:"];
    let lists = headings.iter().filter_map(|heading| help.split_once(&format!("\n{heading}\n")));
    let lines = lists.flat_map(|(_, rest)| rest.lines().take_while(|line| !line.is_empty()));
    let words = lines.filter_map(|line| line.strip_prefix("    ")?.split(' ').next());
    let words = words.filter(|word| !word.is_empty());
    let below = words.flat_map(|word| commands(sandbox, program, format!("{group} {word}").trim()));
    Some(Names::from_iter(below)).filter(|it| !it.is_empty()).unwrap_or([group.to_owned()].into())
}

#[test]
fn every_command_is_listed_and_a_missing_one_is_refused() {
    let (Listed { present, missing }, sandbox) = (listed("Commands"), Sandbox::new());
    let shown = commands(&sandbox, Sandbox::HERDER, "");
    assert_same(&(&present & &shown), &shown);
    for alias in present.difference(&shown) {
        let mut help = sandbox.herder(alias.split(' ').chain(["-help"]));
        help.exits(0).says(&format!("Alias: herder {alias}\n"));
    }
    for name in &missing {
        let mut refused = sandbox.herder(name.split(' '));
        match name.rsplit_once(' ').filter(|(command, _)| shown.contains(*command)) {
            Some((_, argument)) => refused.exits(1).says(argument),
            None => refused.exits(127).says("there is no command"),
        };
    }
}

#[test]
#[ignore = "needs Nomad 1.6.3"]
fn no_command_of_nomads_is_left_out() {
    let Listed { present, missing } = listed("Commands");
    let nomads = commands(&Sandbox::new(), "nomad", "");
    assert!(nomads.len() > 100, "{nomads:?}");
    assert_same(&(&(&present | &missing) & &nomads), &nomads);
}

#[test]
fn every_route_is_listed_and_a_missing_one_is_refused() {
    let Listed { present, missing } = listed("Routes");
    let as_written = |route: &herder_api::Route| {
        route.path.trim_start_matches("/v1/").replace('{', ":").replace(['*', '}'], "")
    };
    assert_same(&present, &herder_api::catalogue().iter().map(as_written).collect());

    let server = Agent::server();
    for route in &missing {
        if let Some((method, path)) = route.split_once(' ') {
            assert_eq!(server.request(method, path, "").status, 405, "{route}");
        } else {
            let reply = server.request("GET", route, "");
            assert_eq!(
                (reply.status, reply.body),
                (404, format!("herder has no route /v1/{route}"))
            );
        }
    }
}
